//! Finds the terms that a few rows made, or a corner of the table where the noise is large.

use super::candidate::{Candidate, Factory, Shape};
use super::local_search::LocalSearch;
use super::state::State;
use crate::Result;
use crate::glm::{Feature, Target, score_tests};
use crate::simd::math::ln;

/// How many times steeper or flatter than the bulk's a slope may be, and still continue it.
const LIKE_SLOPE: f64 = 2.0;

impl<'a> LocalSearch<'a> {
    /// Drops and bars, the worst first, the members that fail the sandwich score test.
    pub fn without_fragile(&mut self, target: &Target, mut state: State<'a>) -> Result<State<'a>> {
        while let Some(worst) = self.most_fragile(target, &state)? {
            let (guess, fragile) = (state.guess().without(worst), state.members.remove(worst));
            let knots = self.knots.iter_mut().find(|it| it.column as u64 == fragile.key);
            match (&fragile.shape, knots) {
                // Its bounds need not be among today's knots.
                (Shape::Linear(..), _) if fragile.is_incumbent() => {}
                (Shape::Linear(_, clip), Some(knots)) => knots.retreat(clip.bounds),
                _ => self.barred.push(fragile.key),
            }
            state = self.fit(target, state.members, Some(guess), state.shrinkage)?;
        }
        Ok(state)
    }

    fn most_fragile(&self, target: &Target, state: &State<'a>) -> Result<Option<usize>> {
        let support = self.support(target, state)?;
        let mut failing: Vec<usize> = (0..support.len())
            .filter(|&at| !state.members[at].required && support[at] < 1.0)
            .collect();
        failing.sort_by(|&a, &b| support[a].total_cmp(&support[b]));
        for at in failing {
            if !self.continues_bulk(target, state, at)? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// Each member's score statistic under the empirical variance, as a share of what it needs.
    fn support(&self, target: &Target, state: &State) -> Result<Vec<f64>> {
        let Factory { tuning, evidence, sample, .. } = self.factory;
        let State { members, fit, shrinkage, .. } = state;
        let features: Vec<&Feature> = members.iter().map(|term| &*term.feature).collect();
        let ridges: Vec<f64> = members.iter().map(|term| term.ridge(shrinkage)).collect();
        let tests =
            score_tests(target, &features, &ridges, fit, shrinkage.dispersion, self.workers)?;
        // A term picked from among more rivals needs more, as it does under the model's variance.
        let support = |(term, (model, empirical)): (&Candidate, (f64, f64))| {
            let listed = term.own_rule().map_or(0.0, |rule| evidence.long_lists(rule));
            let (empirical, penalty) = match (&*term.feature, term.own_rule()) {
                // A level may have few rows and yet a plain effect. This is not for other rules,
                // as a search among cuts can always find a few rows that agree.
                (Feature::Bits(rows), Some(rule)) if listed > 0.0 && term.only_column.is_some() => {
                    let count = sample.isa.count_both(rows, rows) as usize;
                    (
                        likelihood_ratio(empirical, count.min(target.rows - count)),
                        evidence.rule(rule),
                    )
                }
                _ => (empirical, term.penalty),
            };
            let needed = (tuning.sandwich_per_penalty * penalty)
                .min(tuning.sandwich_most + 2.0 * listed)
                .max(tuning.sandwich_test)
                .min(target.rows as f64 / 4.0);
            empirical / needed.min(tuning.sandwich_share * model)
        };
        Ok(members.iter().zip(tests).map(support).collect())
    }

    /// Whether a member is a slope that the bulk of the rows bear out without the far ones.
    ///
    /// On a skewed column, such as the sizes of towns, a few rows hold nearly all the variance. They
    /// did not make the slope if they only lie along the line that the others show.
    fn continues_bulk(&self, target: &Target, state: &State<'a>, at: usize) -> Result<bool> {
        let Shape::Linear(column, clip) = state.members[at].shape else { return Ok(false) };
        let Some(knots) = self.knots.iter().find(|it| it.column == column) else {
            return Ok(false);
        };
        let ((low, high), (from, to)) = (clip.bounds, knots.bulk());
        let (from, to) = (from.max(low), to.min(high));
        let piece =
            |(from, to)| (from < to).then(|| self.factory.linear(column, Some((from, to))))?;
        let Some(bulk) = piece((from, to)) else { return Ok(false) };
        let mut members = state.members.clone();
        members[at] = bulk;
        members.extend([(low, from), (to, high)].into_iter().filter_map(piece));
        let count = members.len();
        let parted = self.fit(target, members, None, state.shrinkage)?;
        if parted.members.len() < count || self.support(target, &parted)?[at] < 1.0 {
            return Ok(false);
        }
        let (whole, own) = (self.slopes(state, at), self.slopes(&parted, at));
        let along = |slopes: &[f64]| slopes.iter().zip(&whole).map(|(a, b)| a * b).sum::<f64>();
        Ok((1.0 / LIKE_SLOPE..LIKE_SLOPE).contains(&(along(&own) / along(&whole))))
    }

    /// A linear member's weights, in proportion to those per unit of its column.
    fn slopes(&self, state: &State, at: usize) -> Vec<f64> {
        let Shape::Linear(column, clip) = state.members[at].shape else { return Vec::new() };
        let spread = self.factory.sample.standardized(column, clip).2;
        let weights = state.fit.coefficients[at..].iter().step_by(state.members.len());
        weights.map(|weight| weight / spread).collect()
    }
}

/// The likelihood-ratio form of a squared score statistic for the mean of some rows. The score
/// form cannot exceed their number, however closely they agree.
fn likelihood_ratio(score: f64, rows: usize) -> f64 {
    let rows = rows.max(1) as f64;
    score.max(-rows * ln((1.0 - score / rows).max(1e-3)))
}
