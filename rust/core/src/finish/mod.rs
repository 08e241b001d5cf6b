//! From chosen terms to a model as it prints: weighed on all the rows, restated and rounded.

mod bands;
pub mod baseline;
pub mod card;
pub mod credit;
mod curves;
mod outcomes;
mod rounding;
#[cfg(test)]
mod tests;
pub mod trends;
pub mod wording;

pub use bands::{Limits, as_steps};

use ndarray::Axis;

use crate::data::inspection::Inspected;
use crate::error::Refusal;
use crate::fit::response::Standardized;
use crate::glm::{Design, Pilot, Summary};
use crate::loss::Link;
use crate::score::{Input, Rows, Scorer};
use crate::search::Settings;
use crate::term::{Clip, Derivation, Term};
use crate::tuning::printing::CLASS_NOISE;
use crate::workers::Workers;
use crate::{Column, Error, Result};
use wording::Wording;

/// A term of a model.
#[derive(Debug, Clone)]
pub struct Weighted {
    /// The term.
    pub term: Term,
    /// One for each score, in the caller's units.
    pub weights: Vec<f64>,
    /// How it is distributed over the training rows, its outcome in the caller's units.
    pub summary: Summary,
}

/// An intercept plus a weight for each term.
#[derive(Debug, Clone)]
pub struct Ensemble {
    /// One for each score.
    pub intercept: Vec<f64>,
    /// The terms.
    pub terms: Vec<Weighted>,
}

impl Ensemble {
    /// Bounds on the first score, as if each term could take any of its values.
    pub fn score_range(&self) -> (f64, f64) {
        self.terms.iter().fold((self.intercept[0], self.intercept[0]), |(lowest, highest), own| {
            let (low, high) = own.term.range();
            let (one, other) = (own.weights[0] * low, own.weights[0] * high);
            (lowest + one.min(other), highest + one.max(other))
        })
    }

    /// The inputs that its terms read.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().flat_map(|own| own.term.columns())
    }
}

/// Everything that the finishing steps read.
pub struct Finisher<'a> {
    /// The rows.
    pub inspected: &'a Inspected<'a>,
    /// Their inputs' values.
    pub columns: &'a [Column<'a>],
    /// How rules are written.
    pub wording: &'a Wording<'a>,
    /// The target.
    pub response: &'a Standardized,
    /// The budgets and the tuned numbers.
    pub settings: &'a Settings,
    /// The threads.
    pub workers: Workers<'a>,
}

impl Finisher<'_> {
    fn link(&self) -> Link {
        self.response.family.link
    }

    /// The direction that the score must take with an input.
    pub fn direction(&self, input: usize) -> f64 {
        self.inspected.data.inputs[input].constraints.direction
    }

    /// Runs a task with a finisher that also has some `derived` inputs.
    pub fn with_derived<T>(&self, derived: &[Derivation], task: impl FnOnce(&Finisher) -> T) -> T {
        if derived.is_empty() {
            return task(self);
        }
        let inspected = &self.inspected.with_derived(derived);
        let wording =
            &self.wording.extended(inspected, self.settings.few_rows(inspected.data.rows()));
        task(&Finisher { inspected, columns: &inspected.data.columns(), wording, ..*self })
    }

    /// The terms on all the rows.
    pub fn design(&self, terms: &[Term]) -> Result<Design<'_>> {
        Design::new(terms, self.columns, &self.response.target, self.workers)
    }

    /// The model with these terms, fitted under a ridge, and how far a row strays from its score.
    pub fn weigh(&self, terms: Vec<Term>, pilot: Option<&Pilot>) -> Result<(Ensemble, f64)> {
        let sign = |term: &Term| term.sign(|input| self.direction(input)).unwrap_or(0.0);
        let design = self.design(&terms)?;
        let (weights, noise) =
            design.refit(&Vec::from_iter(terms.iter().map(sign)), pilot, &self.settings.tuning)?;
        let noise = match self.link() {
            Link::Identity => noise * self.response.scale,
            Link::Log | Link::Hazard => noise.min(1.0),
            Link::Logit | Link::Softmax => CLASS_NOISE,
        };
        Ok((self.assemble(terms, &weights, design.summaries)?, noise))
    }

    /// The model for the solver's `weights`: a run for each score, the intercept first in each.
    pub fn assemble(
        &self,
        terms: Vec<Term>,
        weights: &[f64],
        summaries: Vec<Summary>,
    ) -> Result<Ensemble> {
        let runs = || weights.chunks_exact(terms.len() + 1);
        let mut intercept: Vec<f64> = runs().map(|run| self.response.intercept(run[0])).collect();
        let mut weighted = Vec::new();
        for (at, (term, summary)) in terms.iter().zip(summaries).enumerate() {
            let mean = if term.is_rule() { 0.0 } else { summary.mean };
            let per_unit = |run: &[f64]| self.response.per_unit(run[at + 1], term, &summary);
            let weights: Vec<f64> = runs().map(per_unit).collect();
            intercept.iter_mut().zip(&weights).for_each(|(start, weight)| *start -= weight * mean);
            weighted.push(Weighted {
                term: term.clone(),
                weights,
                summary: self.in_units(summary),
            });
        }
        let is_finite = intercept.iter().all(|start| start.is_finite());
        is_finite
            .then_some(Ensemble { intercept, terms: weighted })
            .ok_or(Error::Refused(Refusal::Overflow, 0))
    }

    fn in_units(&self, mut summary: Summary) -> Summary {
        let Standardized { centre, scale, .. } = self.response;
        summary.outcome.iter_mut().for_each(|mean| *mean = centre + scale * *mean);
        summary
    }

    /// A weighed model restated and rounded. Terms that are fixed keep their form.
    pub fn as_printed(
        &self,
        mut model: Ensemble,
        noise: f64,
        required: &[Term],
        is_fixed: &dyn Fn(&Term) -> bool,
    ) -> Result<Ensemble> {
        // A constraint can hold at zero, on all the rows, a term that a sample wanted.
        model.terms.retain(|own| {
            own.weights.iter().any(|&it| it != 0.0) || self.is_required(&own.term, required)
        });
        if !model.terms.iter().any(|own| self.is_required(&own.term, required)) {
            model = self.better_constant(&model)?.unwrap_or(model);
        }
        let mut model = self.restate(self.in_segments(model)?, is_fixed, Limits::default())?;
        self.extend_trends(&mut model, required);
        let is_constant = self.link() == Link::Identity
            && self.response.target.values[0].iter().all(|&y| y == 0.0);
        if !is_constant {
            model = self.rounded(model, noise)?;
        }
        self.with_outcomes(model)
    }

    /// Whether the caller demands a term.
    pub fn is_required(&self, term: &Term, required: &[Term]) -> bool {
        let inputs = &self.inspected.data.inputs;
        let is_demanded = |(input, clip): (usize, Clip)| inputs[input].constraints.demands(clip);
        (term.factors.len() == 1 && term.clips().any(is_demanded)) || required.contains(term)
    }

    /// A model's scores, without any offset, at some `rows` or at all. They are row-major.
    pub fn scores(&self, model: &Ensemble, rows: Option<&[usize]>) -> Result<Vec<f64>> {
        let scorer =
            Scorer::new(model.terms.iter().map(|own| own.term.clone()).collect(), self.workers.isa);
        let read = |&at: &usize| match rows {
            Some(rows) => ndarray::CowArray::from(self.columns[at].select(Axis(0), rows)),
            None => self.columns[at].view().into(),
        };
        let values: Vec<_> = scorer.columns.iter().map(read).collect();
        let columns: Vec<Input> =
            values.iter().map(|column| Input::Double(column.view())).collect();
        let count = rows.map_or(self.response.target.rows, <[usize]>::len);
        let weights: Vec<f64> =
            model.terms.iter().flat_map(|own| own.weights.iter().copied()).collect();
        let mut scores = vec![0.0; count * model.intercept.len()];
        scorer.sum(Rows { columns: &columns, count }, &model.intercept, &weights, &mut scores)?;
        Ok(scores)
    }
}
