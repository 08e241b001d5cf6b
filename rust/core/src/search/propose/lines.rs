//! Proposes each column's own slopes: a line, a logarithm, and the bends that make a curve.

use super::knots::{Best, ByKnot, Gains, Knots};
use super::resting::{Kind, Resting};
use super::{Proposer, Round};
use crate::Result;
use crate::search::candidate::{Candidate, Factory};
use crate::search::slope::{Slope, form_curve};
use crate::term::Clip;
use crate::tuning::moves::NEGLIGIBLE;
use crate::workers::Workers;

/// Offers the best slopes to add to each column, and to put in the place of each that it has.
#[derive(Default)]
pub struct Lines(Vec<Knots>);

impl Lines {
    /// Takes on some more columns, but for those whose slope is required as it is.
    pub fn extend(&mut self, columns: &[usize], factory: &Factory, workers: Workers) -> Result<()> {
        let scales = |&column: &usize| {
            let (binned, demands) = (&factory.sample.binned[column], factory.demands[column]);
            let scales = [binned.line(), binned.logarithm().filter(|_| demands.may_log)];
            let is_free = !demands.linear && !demands.needs_log;
            scales.into_iter().flatten().filter(move |_| is_free).map(move |clip| (column, clip))
        };
        let workers = workers.for_work(columns.len() * factory.sample.rows() * 16);
        let scales = columns.iter().flat_map(scales);
        self.0.extend(workers.map(scales, |(column, clip)| Knots::new(column, clip, factory))?);
        Ok(())
    }
}

/// The same without bends, by which a column could pass over the scale that it is straight on.
pub struct StraightLines<'a>(pub &'a Lines);

impl Proposer for StraightLines<'_> {
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>> {
        self.0.slopes(round, resting, false)
    }

    fn makes_rules(&self) -> bool {
        false
    }
}

impl Proposer for Lines {
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>> {
        self.slopes(round, resting, true)
    }

    fn makes_rules(&self) -> bool {
        false
    }
}

impl Lines {
    fn slopes(&self, round: &Round, resting: &mut Resting, bends: bool) -> Result<Vec<Candidate>> {
        let Round { members, projection, factory, workers, .. } = *round;
        let (sample, hopeful) = (factory.sample, resting.hopeful(&Kind::Lines));
        let work = self.0.len() * sample.rows() * projection.stride;
        let lines: Vec<Vec<Candidate>> =
            workers.for_work(work).map(self.0.iter().enumerate(), |(at, knots)| {
                let own = |(at, term): (usize, &Candidate)| {
                    term.lone_slope().filter(|it| it.column == knots.column).map(|it| (at, it.clip))
                };
                let own: Vec<(usize, Clip)> = members.iter().enumerate().filter_map(own).collect();
                // No one move takes a whole curve to another scale.
                let is_other_curve = own.len() > 1 && own[0].1.transform != knots.whole.transform;
                if is_other_curve || hopeful.is_some_and(|it| !it.contains(&at)) {
                    return Vec::new();
                }
                let clips = sample.isa.vectorize(
                    #[inline(always)]
                    || best_clips(knots, &own, round, bends),
                );
                clips
                    .into_iter()
                    .filter_map(|clip| factory.slope(Slope::lone(knots.column, clip)))
                    .collect()
            })?;
        resting.note(Kind::Lines, (0..lines.len()).filter(|&at| !lines[at].is_empty()).collect());
        Ok(lines.concat())
    }
}

/// The promising slopes of a column that has these of its `own` among the members.
#[inline(always)]
fn best_clips(knots: &Knots, own: &[(usize, Clip)], round: &Round, bends: bool) -> Vec<Clip> {
    // A bend is a rise on one side of it or a fall on the other, and only one may be allowed.
    let mut added = [Best(if bends || own.is_empty() { 0.0 } else { f32::MAX }, None); 2];
    let mut replacing = vec![Best(NEGLIGIBLE as f32, None); own.len()];
    let members: Vec<usize> = own.iter().map(|&(member, _)| member).collect();
    let place = |&(_, clip): &(usize, Clip)| {
        // A slope on the other scale is in the way of any.
        let is_same_scale = clip.transform == knots.whole.transform;
        if is_same_scale { knots.places(clip.bounds) } else { (f32::MIN, f32::MAX) }
    };
    let places: Vec<(f32, f32)> = own.iter().map(place).collect();
    knots.scan(
        round,
        0..round.factory.sample.rows(),
        &members,
        #[inline(always)]
        |&Gains { low, added: ref gains, replacing: in_place, ref pulls }| {
            let is_rival =
                |old: (f32, f32), high: usize| !form_curve(old, (low as f32, high as f32));
            let mut rivals: ByKnot = [0.0; _];
            for &old in &places {
                (0..).zip(&mut rivals).for_each(|(high, it)| *it += f32::from(is_rival(old, high)));
            }
            for (best, rises) in added.iter_mut().zip([false, true]) {
                best.offer(low, gains, |high| {
                    (rivals[high] == 0.0) & ((pulls[high] > 0.0) == rises)
                });
            }
            for ((best, gains), &old) in replacing.iter_mut().zip(in_place).zip(&places) {
                best.offer(low, gains, |high| rivals[high] == f32::from(is_rival(old, high)));
            }
        },
    );
    let mut found: Vec<_> = added.into_iter().chain(replacing).filter_map(|best| best.1).collect();
    found.sort_unstable();
    found.dedup();
    found.into_iter().map(|ends| knots.clip(ends)).collect()
}
