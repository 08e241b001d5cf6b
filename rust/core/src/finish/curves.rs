//! Curves: an input's own slopes, as the segments of one broken line.

use super::Weighted;
use crate::term::{Clip, Factor, Term};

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
    let line = |&(_, (input, clip)): &(usize, (usize, Clip))| (input, clip.log_shift.is_some());
    slopes.sort_by(|a, b| line(a).cmp(&line(b)).then(a.1.1.bounds.0.total_cmp(&b.1.1.bounds.0)));
    let runs = slopes.chunk_by(|a, b| line(a) == line(b)).filter(|run| run.len() > 1);
    runs.map(|run| run.iter().map(|&(at, _)| at).collect()).collect()
}
