//! Curves: an input's own slopes, as the segments of one broken line.

use super::{Ensemble, Finisher, Weighted};
use crate::Result;
use crate::term::{Clip, Factor, Term};

impl Finisher<'_> {
    /// The model with each curve's slopes restated so that none overlaps another. No prediction
    /// changes.
    pub(super) fn in_segments(&self, mut model: Ensemble) -> Result<Ensemble> {
        let (mut replaced, mut segments, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for curve in curves(&model.terms) {
            let slope =
                |&at: &usize| Some((lone_clip(&model.terms[at].term)?, &model.terms[at].weights));
            let slopes: Vec<_> = curve.iter().filter_map(slope).collect();
            let clips = || slopes.iter().map(|((_, clip), _)| *clip);
            let mut knots: Vec<f64> =
                clips().flat_map(|clip| <[f64; 2]>::from(clip.bounds)).collect();
            knots.sort_by(f64::total_cmp);
            knots.dedup();
            // Each slope has the one stand-in, held within its own bounds.
            let ((input, first), _) = slopes[0];
            let inner = clips().filter(|clip| clip.fill > clip.bounds.0).map(|clip| clip.fill);
            let whole = Clip { fill: inner.fold(first.fill, f64::max), ..first };
            for ends in knots.windows(2) {
                let segment = whole.within((ends[0], ends[1]));
                let over = slopes.iter().filter(|((_, clip), _)| clip.overlaps(segment));
                let mut sums = vec![0.0; model.intercept.len()];
                for (_, own) in over {
                    sums.iter_mut().zip(*own).for_each(|(sum, weight)| *sum += weight);
                }
                if sums.iter().any(|&sum| sum != 0.0) {
                    segments.push(Term::linear(input, segment));
                    weights.push(sums);
                }
            }
            replaced.extend(curve);
        }
        // The score where every input is least stays as it was.
        let shift = |intercept: &mut [f64], own: &Weighted, sign: f64| {
            let least = sign * own.term.range().0;
            intercept.iter_mut().zip(&own.weights).for_each(|(start, it)| *start += it * least);
        };
        replaced.sort_unstable();
        for at in replaced.into_iter().rev() {
            shift(&mut model.intercept, &model.terms.remove(at), 1.0);
        }
        let summaries = self.design(&segments)?.summaries;
        for ((term, weights), summary) in segments.into_iter().zip(weights).zip(summaries) {
            let own = Weighted { term, weights, summary };
            shift(&mut model.intercept, &own, -1.0);
            model.terms.push(own);
        }
        Ok(model)
    }
}

/// A term's input and clip, if that is all there is to it.
fn lone_clip(term: &Term) -> Option<(usize, Clip)> {
    if let [Factor::Clipped(input, clip)] = term.factors[..] { Some((input, clip)) } else { None }
}

/// For each input with several slopes of its own on one scale, their positions from left to right.
pub(super) fn curves(terms: &[Weighted]) -> Vec<Vec<usize>> {
    let mut slopes: Vec<(usize, (usize, Clip))> = terms
        .iter()
        .enumerate()
        .filter_map(|(at, own)| Some((at, lone_clip(&own.term)?)))
        .collect();
    let line = |&(_, (input, clip)): &(usize, (usize, Clip))| (input, clip.is_log());
    slopes.sort_by(|a, b| line(a).cmp(&line(b)).then(a.1.1.bounds.0.total_cmp(&b.1.1.bounds.0)));
    let runs = slopes.chunk_by(|a, b| line(a) == line(b)).filter(|run| run.len() > 1);
    runs.map(|run| run.iter().map(|&(at, _)| at).collect()).collect()
}
