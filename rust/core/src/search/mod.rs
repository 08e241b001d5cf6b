//! The default learner: an L0-penalised local search over rules and linear terms.
//!
//! It samples and bins the rows, and starts from the rules of a forest that SR3 selects.
//! [`local_search`] states the objective, and [`projection`] how a move is scored.

mod candidate;
mod dependence;
mod local_search;
mod merge;
mod overlap;
mod partial;
mod penalty;
mod points;
mod projection;
pub mod propose;
mod quadratic;
mod relevance;
mod rescan;
mod rule;
pub mod sample;
mod settings;
mod start;
mod state;
mod stepwise;
mod support;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_evidence;

use std::borrow::Cow;

use candidate::{Candidate, Factory, Shape};
pub use candidate::{Demands, Given};
use local_search::LocalSearch;
use penalty::{Evidence, Penalties};
pub use points::{Points, Scaling};
use propose::forest::Ranking;
use propose::{Lines, Proposer, RuleEdits};
use rule::{Rule, Test};
use sample::{Layout, Sample};
pub use settings::Settings;

use crate::binning::Kind;
use crate::data::Table;
use crate::error::require;
use crate::glm::{Outputs, Target, Trace, robustified};
use crate::simd::math::ln;
use crate::sr3::Relaxation;
use crate::term::Term;
use crate::workers::Workers;
use crate::{Column, Result};

/// A search that starts from another's terms needs only this share of the rounds.
const WARM_SHARE: f64 = 0.4;

/// What to search for.
#[derive(Debug, Clone)]
pub struct Search {
    /// What each column holds; none for one that terms may not read.
    pub kinds: Vec<Option<Kind>>,
    /// What the caller demands of each column.
    pub demands: Vec<Demands>,
    /// The caller's terms: the required, the incumbent, then another forest's, most frequent first.
    pub given: Vec<Given>,
    /// The budgets and the tuned numbers.
    pub settings: Settings,
}

/// A term, with its position among the caller's rules if it is one of them.
pub type Found = (Term, Option<usize>);

/// What a search found.
#[derive(Debug, Clone)]
pub struct Selection {
    /// The model's terms.
    pub terms: Vec<Found>,
    /// A scorecard's points.
    pub points: Option<Points>,
    /// How the local search ended, if it ran.
    pub trace: Option<Trace>,
    /// What its terms paid on the sample.
    pub penalty: f64,
    /// What another search may go on from.
    pub warm: Warm,
}

/// SR3's part in a search.
#[derive(Debug, Clone, Default)]
pub struct Sr3 {
    /// What it chose among.
    pub candidates: Vec<Found>,
    /// Its solution.
    pub relaxation: Relaxation,
}

/// A warm start for a search of the same table, under another budget or loss.
#[derive(Debug, Clone)]
pub struct Warm {
    layout: Layout,
    ranking: Ranking,
    shapes: Vec<Shape>,
    /// That of the first search.
    pub sr3: Sr3,
}

impl Warm {
    /// The same without its terms. Under another loss, some would stay that only made up for this.
    pub fn without_terms(&self) -> Self {
        Self { shapes: Vec::new(), ..self.clone() }
    }
}

impl Search {
    /// A search of columns of these kinds, with usual settings, for tests and benchmarks.
    pub fn new(kinds: Vec<Option<Kind>>) -> Self {
        Self {
            demands: vec![Demands::default(); kinds.len()],
            kinds,
            given: Vec::new(),
            settings: Settings::default(),
        }
    }

    /// Chooses terms for a standardised `target`. It goes on from `warm`, which must be from the
    /// same columns and demands, unless it has other terms to start from or no local search.
    pub fn run(
        &self,
        table: Table,
        target: Target,
        warm: Option<&Warm>,
        workers: Workers,
    ) -> Result<Selection> {
        let columns = table.columns;
        self.check(columns, &target)?;
        let is_free = self.settings.grow && self.settings.polish && self.settings.lambda.is_none();
        let warm = warm.filter(|_| is_free && self.given.iter().all(|given| given.required));
        let (sample, ranking) = match warm {
            Some(Warm { layout, ranking, .. }) => {
                let sample = Sample::on(
                    table,
                    layout.clone(),
                    Cow::Borrowed(&target),
                    &self.settings.tuning,
                    workers,
                )?;
                (sample, ranking.clone())
            }
            None => self.sample_and_forest(table, &target, workers)?,
        };
        let partials = partial::statistics(&sample, &ranking.columns, self.most_linear(), workers)?;
        let residuals = self.pilot_residuals(&sample, &ranking, &partials, workers)?;
        let factory = self.factory(&sample, ranking.explained, &partials, &residuals, workers)?;
        let resumed = warm.filter(|warm| !warm.shapes.is_empty());
        // Interactions that grow from main effects recur from sample to sample, as a forest's do not.
        let (first, later): (Vec<&Rule>, _) =
            ranking.rules.iter().partition(|rule| !self.settings.polish || rule.tests().len() == 1);
        let first = if resumed.is_some() { Vec::new() } else { first };
        let given = self.given(&factory, columns, workers)?;
        let mut candidates = self.rules(&factory, given, first, workers)?;
        let n_rules = candidates.len();
        // Dense columns come last, so that a Gram row between rules needs only popcounts.
        candidates.extend(self.linear_terms(&factory, &ranking.columns, workers)?);
        let (pool, lines) = candidates.split_at(n_rules);
        let found = |terms: &[Candidate]| -> Vec<Found> {
            terms.iter().filter_map(|term| self.to_found(term, &sample)).collect()
        };

        let (chosen, sr3) = if let Some(Warm { shapes, sr3, .. }) = resumed {
            (shapes.iter().filter_map(|shape| factory.shaped(shape)).collect(), sr3.clone())
        } else {
            let (chosen, relaxation) = self.select(&candidates, &sample, workers)?;
            let pays = |line: &&Candidate| {
                let statistic = line.linear_column().and_then(|column| partials[column]);
                self.settings.polish
                    && self.settings.lambda.is_none()
                    && 0.5 * statistic.unwrap_or(0.0) > line.penalty.total()
            };
            let chosen = lines.iter().filter(pays).cloned().chain(chosen).collect();
            (chosen, Sr3 { candidates: found(&candidates), relaxation })
        };
        let mut members = self.first_members(&factory, &candidates, chosen);
        let (mut trace, mut points, mut shapes) = (None, None, Vec::new());
        let (mut coefficients, mut penalty) = (Vec::new(), 0.0);
        if self.settings.polish {
            let budget = if self.settings.lambda.is_some() {
                members.len()
            } else {
                1 + self.settings.max_terms
            };
            let reserve = self.rules(&factory, Vec::new(), later, workers)?;
            // The number grows with the budget, unless it is zero.
            let edited = self.settings.tuning.edited_columns as usize;
            let edited =
                edited.max(self.settings.max_terms * edited.min(1)).min(ranking.columns.len());
            let rounds =
                self.settings.tuning.rounds * if resumed.is_some() { WARM_SHARE } else { 1.0 };
            let mut proposers: Vec<Box<dyn Proposer>> = Vec::new();
            if edited > 0 {
                let (columns, max_conditions) =
                    (&ranking.columns[..edited], self.settings.max_conditions);
                proposers.push(Box::new(RuleEdits { columns, max_conditions }));
            }
            if !lines.is_empty() {
                proposers.push(Box::new(Lines::new(lines, &factory, workers)?));
            }
            let mut search = LocalSearch {
                reserve: &reserve,
                proposers,
                allows_ranges: self.settings.max_conditions > 1,
                rounds: rounds.ceil() as usize,
                ..LocalSearch::among(&factory, pool, budget, workers)
            };
            let (state, end) = search.run(search.start(members, None)?)?;
            penalty = state.penalty();
            (members, coefficients, trace) = (state.members, state.fit.coefficients, Some(end));
            shapes = members.iter().map(|term| term.shape.clone()).collect();
            if let Some(scaling) = self.settings.scaling {
                let card = search.card(members, scaling)?;
                (members, points) = (card.0, Some(card.1));
            }
        }
        let (mut terms, is_partial) = (found(&members), sample.rows() < target.rows);
        let warm = Warm { layout: sample.into_layout(), ranking, shapes, sr3 };
        drop(candidates);
        // A scorecard has no room for the rare rules that a rescan finds.
        if is_partial && is_free && self.settings.scaling.is_none() {
            let objective;
            (terms, objective) =
                self.rescan(table, target, &warm.ranking, terms, (members, coefficients), workers)?;
            trace = trace.map(|trace| Trace { objective, ..trace });
        }
        Ok(Selection { terms, points, trace, penalty, warm })
    }

    /// The weighted residuals from which to judge how far a group's rows go together.
    ///
    /// Those of the constant model go together also through what the columns explain. So a pilot
    /// fit of main effects, under the cautious penalties that they imply, takes that out.
    fn pilot_residuals(
        &self,
        sample: &Sample,
        ranking: &Ranking,
        partials: &[Option<f64>],
        workers: Workers,
    ) -> Result<Outputs> {
        let Some(groups) = sample.table.groups else { return Ok(Outputs::new()) };
        let factory = self.factory(
            sample,
            ranking.explained,
            partials,
            &sample.weighted_residuals(),
            workers,
        )?;
        let is_main_effect = |rule: &&Rule| matches!(rule.tests(), [test] if Some(sample.positions[test.column]) != groups.key);
        let rules = ranking.rules.iter().filter(is_main_effect).collect();
        let mut pool = self.rules(&factory, Vec::new(), rules, workers)?;
        pool.extend(self.linear_terms(&factory, &ranking.columns, workers)?);
        let mut search = LocalSearch::among(&factory, &pool, 1 + self.settings.max_terms, workers);
        let (state, _) = search.run(search.start(vec![factory.intercept()], None)?)?;
        let target = robustified(&sample.target, &state.fit, &self.settings.tuning);
        Ok(target.weighted(target.pseudo_residuals(&state.fit.means)))
    }

    /// What makes the sample's terms. If its rows come in groups, `residuals` show their dependence.
    fn factory<'a>(
        &'a self,
        sample: &'a Sample,
        explained: f64,
        partials: &[Option<f64>],
        residuals: &Outputs,
        workers: Workers,
    ) -> Result<Factory<'a>> {
        let (tuning, outputs) = (&self.settings.tuning, sample.target.outputs());
        let design_effects = dependence::design_effects(sample, residuals);
        let rows = (sample.rows() as f64).min(tuning.detail_rows);
        let signal = -0.5 * rows * ln((1.0 - explained).max(1e-2));
        let demands: Vec<Demands> = sample.positions.iter().map(|&at| self.demands[at]).collect();
        let mut log_relevances =
            relevance::log_relevances(sample, partials, &design_effects, tuning, workers)?;
        for (log_relevance, demands) in log_relevances.iter_mut().zip(&demands) {
            *log_relevance -= tuning.row_number * f64::from(demands.doubtful);
        }
        let evidence = Evidence {
            binned: &sample.binned,
            log_relevances: &log_relevances,
            design_effects: &design_effects,
            outputs,
            information: tuning.usual_effect * sample.rows() as f64,
            detail: self.settings.stability * sample.target.loss.scale(tuning).detail * signal,
        };
        Ok(Factory {
            sample,
            tuning,
            penalties: Penalties::new(&evidence, tuning),
            trend: (outputs == 1).then(|| {
                let residuals = sample.weighted_residuals().swap_remove(0);
                let length = sample.isa.dot(&residuals, &residuals).sqrt().max(f64::MIN_POSITIVE);
                residuals.into_iter().map(|residual| residual / length).collect()
            }),
            demands,
            few_rows: self.settings.few_rows(sample.rows()),
            min_rows: self.settings.min_rows,
        })
    }

    fn check(&self, columns: &[Column], target: &Target) -> Result<()> {
        require(
            self.kinds.len() == columns.len() && self.demands.len() == columns.len(),
            "wrong number of columns",
        )?;
        require(columns.iter().all(|column| column.len() == target.rows), "ragged columns")
    }

    fn to_found(&self, term: &Candidate, sample: &Sample) -> Option<Found> {
        let Sample { binned, positions, .. } = sample;
        let condition =
            |test: &Test| test.to_condition(&binned[test.column], positions[test.column]);
        Some(match term.shape {
            Shape::Intercept => return None,
            Shape::Given(position) => (self.given[position].term.clone(), Some(position)),
            Shape::Linear(column, mut clip) => {
                // A product could grow without bound, and an old model's bounds are not to move.
                if sample.target.loss.is_additive() && !term.is_incumbent {
                    clip.bounds =
                        binned[column].with_headroom(clip.bounds, self.settings.tuning.headroom);
                }
                (Term::linear(positions[column], clip), None)
            }
            Shape::Rule(ref rule) => (Term::rule(rule.tests().iter().map(condition)), None),
        })
    }
}
