//! Proposes each column's own slopes: a line, a logarithm, and the bends that make a curve.

use super::knots::{Best, Knots};
use super::resting::{Kind, Resting};
use super::{Proposer, Round};
use crate::Result;
use crate::search::candidate::{Candidate, Factory};
use crate::search::local_search::NEGLIGIBLE;
use crate::search::slope::{Slope, form_curve};
use crate::term::Clip;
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

impl Proposer for Lines {
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>> {
        let Round { members, projection, factory, workers, .. } = *round;
        let (sample, hopeful) = (factory.sample, resting.hopeful(&Kind::Lines));
        let work = self.0.len() * sample.rows() * projection.stride;
        let lines = workers.for_work(work).map(&self.0, |knots| {
            let own = |(at, term): (usize, &Candidate)| {
                term.lone_slope().filter(|it| it.column == knots.column).map(|it| (at, it.clip))
            };
            let own: Vec<(usize, Clip)> = members.iter().enumerate().filter_map(own).collect();
            // No one move takes a whole curve to another scale.
            let is_other_curve = own.len() > 1 && own[0].1.log_shift != knots.whole.log_shift;
            if is_other_curve || hopeful.is_some_and(|it| !it.contains(&knots.column)) {
                return Vec::new();
            }
            let clips = sample.isa.vectorize(
                #[inline(always)]
                || best_clips(knots, &own, round),
            );
            clips
                .into_iter()
                .filter_map(|clip| factory.slope(Slope::lone(knots.column, clip)))
                .collect()
        })?;
        let lines: Vec<Candidate> = lines.into_iter().flatten().collect();
        let slopes = lines.iter().chain(members).filter_map(Candidate::lone_slope);
        resting.note(Kind::Lines, slopes.map(|slope| slope.column).collect());
        Ok(lines)
    }

    fn makes_rules(&self) -> bool {
        false
    }
}

/// The promising slopes of a column that has these of its `own` among the members.
#[inline(always)]
fn best_clips(knots: &Knots, own: &[(usize, Clip)], round: &Round) -> Vec<Clip> {
    // A bend is a rise on one side of it or a fall on the other, and only one may be allowed.
    let mut added = [Best(0.0, None); 2];
    let mut replacing = vec![Best(NEGLIGIBLE as f32, None); own.len()];
    let rivals = |clip: Clip| own.iter().filter(move |(_, old)| !form_curve(*old, clip));
    knots.scan(
        round,
        0..round.factory.sample.rows(),
        |clip| rivals(clip).count() <= 1,
        #[inline(always)]
        |bounds| {
            let rival = rivals(bounds.clip).next().map(|&(member, _)| member);
            if rival.is_none() {
                added[usize::from(bounds.rises())].offer(bounds.gains(None).0, bounds.clip);
            }
            for (best, &(member, _)) in replacing.iter_mut().zip(own) {
                if rival.is_none_or(|rival| rival == member) {
                    best.offer(bounds.gains(Some(member)).1, bounds.clip);
                }
            }
        },
    );
    let mut clips: Vec<Clip> = Vec::new();
    for clip in added.into_iter().chain(replacing).filter_map(|best| best.1) {
        clips.extend(Some(clip).filter(|clip| !clips.contains(clip)));
    }
    clips
}
