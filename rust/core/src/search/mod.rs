//! The default learner: an L0-penalised local search over rules and linear terms.
//!
//! It samples and bins the rows, and starts from the rules of a forest that SR3 selects.
//! [`local_search`] states the objective, and [`projection`] how a move is scored.

mod candidate;
mod dependence;
mod derive;
mod local_search;
mod merge;
mod overlap;
mod partial;
mod penalty;
mod points;
mod projection;
pub mod propose;
mod quadratic;
mod reading;
mod relevance;
mod rescan;
mod rule;
pub mod sample;
mod settings;
mod simplify;
mod slope;
mod stages;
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
use derive::Discovery;
use local_search::LocalSearch;
use penalty::{Evidence, Penalties};
pub use points::{Points, Scaling};
use propose::forest::Ranking;
use rule::{Rule, Test};
use sample::{Layout, Sample};
pub use settings::Settings;
use slope::Slope;
use stages::{Outcome, Start};

use crate::binning::Kind;
use crate::data::Table;
use crate::error::require;
use crate::glm::{Outputs, Pilot, Target, Trace, robustified};
use crate::sr3::Relaxation;
use crate::term::{Derivation, Factor, Term};
use crate::tuning::penalties::LEAST_UNEXPLAINED;
use crate::workers::Workers;
use crate::{Column, Result};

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
    /// The inputs that they read besides the table's columns, whose positions they follow.
    pub derived: Vec<Derivation>,
    /// A scorecard's points.
    pub points: Option<Points>,
    /// How the local search ended, if it ran.
    pub trace: Option<Trace>,
    /// What its terms paid on the sample.
    pub penalty: f64,
    /// Its fit of all the rows, if a rescan made one.
    pub pilot: Option<Pilot>,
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

/// What a sample's own columns show before any search.
struct Relevance {
    /// For each, the logarithm of the chance that it matters.
    log_chances: Vec<f64>,
    /// For each, how many of its rows count as one.
    design_effects: Vec<f64>,
    /// The share of the squared error that the forest removed.
    explained: f64,
}

impl Warm {
    /// The same without its terms. Under another loss, some would stay that only made up for this.
    pub fn without_terms(&self) -> Self {
        let Self { layout, ranking, sr3, .. } = self.clone();
        Self { layout: layout.without_discoveries(), ranking, shapes: Vec::new(), sr3 }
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
    /// same columns and demands, unless it has no local search.
    pub fn run(
        &self,
        table: Table,
        target: Target,
        warm: Option<&Warm>,
        workers: Workers,
    ) -> Result<Selection> {
        let columns = table.columns;
        self.check(columns, &target)?;
        let is_free = self.settings.is_free();
        let warm = warm.filter(|_| is_free);
        let (mut sample, ranking) = match warm {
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
        let relevance =
            self.relevance(&sample, ranking.explained, &partials, &residuals, workers)?;
        let factory = self.factory(&sample, &relevance);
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
        let found = |terms: &[Candidate], sample: &Sample| -> Vec<Found> {
            terms.iter().filter_map(|term| self.to_found(term, terms, sample)).collect()
        };

        let (chosen, sr3) = if let Some(Warm { shapes, sr3, .. }) = resumed {
            (shapes.iter().filter_map(|shape| factory.shaped(shape)).collect(), sr3.clone())
        } else {
            let (chosen, relaxation) = self.select(&candidates, &sample, workers)?;
            let pays = |line: &&Candidate| {
                let statistic = line.slope().and_then(|slope| partials[slope.column]);
                self.settings.polish
                    && self.settings.lambda.is_none()
                    && 0.5 * statistic.unwrap_or(0.0) > line.penalty.total()
            };
            let straightest = |line: &Candidate| self.straightest(line, &factory);
            let chosen = lines.iter().filter(pays).map(straightest).chain(chosen).collect();
            (chosen, Sr3 { candidates: found(&candidates, &sample), relaxation })
        };
        let members = self.first_members(&factory, &candidates, chosen);
        let outcome = if self.settings.polish {
            let start = Start { members, pool, lines, later, is_resumed: resumed.is_some() };
            self.polish(&mut sample, (&relevance, &ranking.columns), start, workers)?
        } else {
            Outcome::unpolished(members)
        };
        let Outcome { members, coefficients, penalty, mut trace, points, .. } = outcome;
        let (mut terms, is_partial) = (found(&members, &sample), sample.rows() < target.rows);
        let derived = used_derivations(&mut terms, &sample);
        let shapes =
            members.iter().filter(|_| trace.is_some()).map(|it| it.shape.clone()).collect();
        let warm = Warm { layout: sample.into_layout(), ranking, shapes, sr3 };
        drop(candidates);
        let mut pilot = None;
        // A scorecard has no room for the rare rules that a rescan finds.
        if is_partial && is_free && self.settings.scaling.is_none() {
            let (found, sampled) = ((terms, &derived[..]), (members, coefficients));
            let rescan = self.rescan(table, target, &warm.ranking, found, sampled, workers)?;
            (terms, pilot) = (rescan.terms, Some(rescan.pilot));
            if let Some(trace) = &mut trace {
                trace.objective = rescan.objective;
            }
        }
        Ok(Selection { terms, derived, points, trace, penalty, pilot, warm })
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
        let residuals = sample.weighted_residuals();
        let relevance = self.relevance(sample, ranking.explained, partials, &residuals, workers)?;
        let factory = self.factory(sample, &relevance);
        let is_main_effect = |rule: &&Rule| matches!(rule.tests(), [test] if Some(sample.positions[test.column]) != groups.key);
        let rules = ranking.rules.iter().filter(is_main_effect).collect();
        let mut pool = self.rules(&factory, Vec::new(), rules, workers)?;
        pool.extend(self.linear_terms(&factory, &ranking.columns, workers)?);
        let mut search = LocalSearch::among(&factory, &pool, 1 + self.settings.max_terms, workers);
        let (state, _) = search.run(search.start(vec![factory.intercept()], None)?)?;
        let target = robustified(&sample.target, &state.fit, &self.settings.tuning);
        Ok(target.weighted(target.pseudo_residuals(&state.fit.means)))
    }

    /// How likely each column is to matter. If the rows come in groups, `residuals` show their
    /// dependence.
    fn relevance(
        &self,
        sample: &Sample,
        explained: f64,
        partials: &[Option<f64>],
        residuals: &Outputs,
        workers: Workers,
    ) -> Result<Relevance> {
        let tuning = &self.settings.tuning;
        let design_effects = dependence::design_effects(sample, residuals);
        let mut log_chances =
            relevance::log_relevances(sample, partials, &design_effects, tuning, workers)?;
        for (log_chance, &at) in
            log_chances.iter_mut().zip(&sample.positions[..sample.own_columns()])
        {
            *log_chance -= tuning.row_number * f64::from(self.demands[at].doubtful);
        }
        Ok(Relevance { log_chances, design_effects, explained })
    }

    /// What makes the sample's terms.
    fn factory<'a>(&'a self, sample: &'a Sample, relevance: &Relevance) -> Factory<'a> {
        let (tuning, outputs, own) =
            (&self.settings.tuning, sample.target.outputs(), sample.own_columns());
        let rows = (sample.rows() as f64).min(tuning.detail_rows);
        let share = if sample.target.loss.scale().is_event { tuning.event_detail } else { 1.0 };
        // All that the columns explain, in log-likelihood as a Wald test counts it.
        let signal =
            0.5 * rows * relevance.explained / (1.0 - relevance.explained).max(LEAST_UNEXPLAINED);
        let mut demands: Vec<Demands> =
            sample.positions[..own].iter().map(|&at| self.demands[at]).collect();
        let mut log_relevances = relevance.log_chances[..own].to_vec();
        let mut design_effects = relevance.design_effects[..own].to_vec();
        for &Discovery { derivation, columns: [one, other], .. } in &sample.discoveries {
            let direction = derivation.direction(|at| self.demands[at].direction);
            demands.push(Demands {
                direction: direction.expect("its operands agree"),
                alone: demands[one].alone || demands[other].alone,
                may_log: true,
                derivation: Some(derivation),
                ..Demands::default()
            });
            log_relevances.push(log_relevances[one] + log_relevances[other]);
            design_effects.push(design_effects[one].min(design_effects[other]));
        }
        let evidence = Evidence {
            binned: &sample.binned,
            log_relevances: &log_relevances,
            design_effects: &design_effects,
            demands: &demands,
            outputs,
            information: tuning.usual_effect * sample.rows() as f64,
            detail: self.settings.stability * tuning.detail * share * signal,
            discoveries: &sample.discoveries,
            max_length: self.settings.max_length,
        };
        Factory {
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
            min_rows: self.settings.least_rows(sample.rows()),
        }
    }

    fn check(&self, columns: &[Column], target: &Target) -> Result<()> {
        require(
            self.kinds.len() == columns.len() && self.demands.len() == columns.len(),
            "wrong number of columns",
        )?;
        require(columns.iter().all(|column| column.len() == target.rows), "ragged columns")
    }

    /// One of some `terms` on the table's columns; none for the intercept.
    fn to_found(&self, term: &Candidate, terms: &[Candidate], sample: &Sample) -> Option<Found> {
        let Sample { binned, positions, .. } = sample;
        let condition =
            |test: &Test| test.to_condition(&binned[test.column], positions[test.column]);
        Some(match term.shape {
            Shape::Intercept => return None,
            Shape::Given(position) => (self.given[position].term.clone(), Some(position)),
            Shape::Slope(Slope { column, mut clip, ref rule }) => {
                // A product could grow without bound, and the caller's bounds are not to move.
                let is_given = term.is_incumbent || term.required;
                if sample.target.loss.is_additive() && !clip.is_log() && !is_given {
                    let own =
                        terms.iter().filter_map(Candidate::slope).filter(|it| it.column == column);
                    let start = own.fold(clip.bounds.0, |start, it| start.min(it.clip.bounds.0));
                    let headroom = self.settings.tuning.headroom;
                    clip.bounds.1 =
                        binned[column].with_headroom((start, clip.bounds.1), headroom).1;
                }
                let mut term = Term::rule(rule.tests().iter().map(condition));
                term.factors.push(Factor::Clipped(positions[column], clip));
                (term, None)
            }
            Shape::Rule(ref rule) => (Term::rule(rule.tests().iter().map(condition)), None),
        })
    }
}

/// The discoveries that some terms read, which are numbered again to follow the table's columns.
fn used_derivations(terms: &mut [Found], sample: &Sample) -> Vec<Derivation> {
    let (first, mut used) = (sample.table.columns.len(), Vec::new());
    let inputs = terms.iter_mut().flat_map(|(term, _)| &mut term.factors).map(Factor::column_mut);
    for input in inputs.filter(|input| **input >= first) {
        let derivation = sample.discoveries[*input - first].derivation;
        used.extend(Some(derivation).filter(|new| !used.contains(new)));
        *input = first + used.iter().take_while(|&&own| own != derivation).count();
    }
    used
}
