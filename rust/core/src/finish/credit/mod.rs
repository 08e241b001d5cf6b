//! From the rules that the search chose to a credit scorecard: a table of bins for each input.
//!
//! The rules divide each input into [`cells`], with missing values and each sentinel apart from the
//! ranges. One logistic fit on all the rows gives each cell its log-odds. [`classing`] then merges
//! cells while that lowers
//!
//! `loss + ridge + bins / 2 + (2 turns - 1) ln(rows) / 2`,
//!
//! where a turn is a change in the direction of an input's points, or while a direction, the least
//! size of a bin or the budget demands it. A merge is a linear constraint, judged by Wald's test.

mod bins;
mod cells;
mod classing;
mod normal;

use std::f64::consts::LN_2;
use std::ops::Range;

use ndarray::Array2;

use super::card::Card;
use super::{Ensemble, Finisher};
use crate::Result;
use crate::cholesky::Cholesky;
use crate::glm::Feature;
use crate::glm::products::{combination, dots, gram};
use crate::simd::math::ln;
use crate::term::Term;
use cells::Characteristic;
use classing::{Cause, Classing, Merge, neutral, tie};
use normal::{Constraint, Normal};

const MAX_NEWTON_STEPS: usize = 50;
/// No Newton step moves any log-odds by more than this, so none overshoots far.
const LONGEST_STEP: f64 = 1.5;
/// After a step this short the error is about its square, which is far less than a point.
const SHORT_STEP: f64 = 0.05;

/// What a lender asks of a credit scorecard.
#[derive(Debug, Clone, Copy)]
pub struct CreditPolicy {
    /// The points that double the odds.
    pub pdo: f64,
    /// The odds, to one against the positive class, at a total of `points`.
    pub odds: f64,
    /// See `odds`.
    pub points: f64,
    /// Whether a missing value earns its input's average, whatever its outcomes were.
    pub neutral_missing: bool,
}

impl CreditPolicy {
    /// What a point adds to the positive class's log-odds.
    pub fn step(self) -> f64 {
        -LN_2 / self.pdo
    }

    fn log_odds(self, total: f64) -> f64 {
        (total - self.points) * self.step() - self.odds.ln()
    }
}

/// How firmly a rule's borders hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The search found it, and its bins must earn their place.
    Found,
    /// The model to start from had it, and its bins need earn nothing.
    Kept,
    /// Its bins are never merged with others.
    Required,
}

/// A rule on one input, or on its sentinels.
#[derive(Debug, Clone)]
pub struct Rule {
    /// The rule.
    pub term: Term,
    /// A first guess at its weight.
    pub weight: f64,
    /// How firmly its borders hold.
    pub standing: Standing,
}

/// The fit of all the cells. The intercept comes first, and then each characteristic's cells.
struct CellFit<'a> {
    finisher: &'a Finisher<'a>,
    characteristics: Vec<(Range<usize>, Characteristic<'a>)>,
    classing: Classing,
    constraints: Vec<Constraint>,
    /// The least pressing cause for which bins merge, within the budget.
    merges_for: Cause,
}

impl Finisher<'_> {
    /// The credit scorecard of some rules. Its terms are all of its bins, also those of no points.
    ///
    /// With `only_these`, a value that meets none of the rules gets no points.
    pub fn as_credit_card(
        &self,
        rules: &[Rule],
        ridge: f64,
        policy: CreditPolicy,
        only_these: bool,
    ) -> Result<(Ensemble, Card)> {
        let mut fit = CellFit::new(self, rules, policy)?;
        if only_these {
            fit.tie_cells_without_rules();
            fit.merges_for = Cause::Thin;
        }
        let log_odds = fit.solve(ridge)?;
        let (mut terms, mut weights) = (Vec::new(), vec![0.0]);
        for (range, own) in &fit.characteristics {
            let bins = fit.classing.bins(own, &log_odds[range.clone()]);
            for (rule, risk) in if bins.terms() == 0 { Vec::new() } else { bins.rules(own) } {
                terms.push(self.wording.tidied(rule));
                weights.push(risk * fit.classing.step);
            }
        }
        let summaries = self.design(&terms)?.summaries;
        let model = self.assemble(terms, &weights, summaries)?;
        let start = self.best_intercept(&model)?;
        let base = ((start - policy.log_odds(0.0)) / policy.step()).round_ties_even();
        let intercept = vec![policy.log_odds(base)];
        Ok((Ensemble { intercept, ..model }, Card { step: policy.step(), base }))
    }
}

impl<'a> CellFit<'a> {
    fn new(finisher: &'a Finisher<'a>, rules: &'a [Rule], policy: CreditPolicy) -> Result<Self> {
        let (settings, rows) = (finisher.settings, finisher.response.target.rows);
        let classing = Classing {
            step: -policy.step(),
            is_centred: policy.neutral_missing,
            least_rows: settings.min_rows.unwrap_or(settings.few_rows(rows)),
            least_share: settings.min_share,
            turn_cost: 0.5 * ln(rows as f64),
        };
        let mut fit = Self {
            finisher,
            characteristics: Vec::new(),
            classing,
            constraints: Vec::new(),
            merges_for: Cause::Evidence,
        };
        let mut first = 1;
        for own in finisher.characteristics(rules)? {
            // Log-odds count from the observed values' average.
            fit.constraints.push((first..).zip(own.shares()).collect());
            for (at, cell) in own.cells.iter().enumerate().skip(own.observed) {
                let is_blank = cell.term.conditions().any(|test| test.missing);
                let is_thin = classing.are_thin([cell].into_iter())
                    && own.isolation(at) != Standing::Required;
                if is_thin || (is_blank && policy.neutral_missing) {
                    fit.constraints.push(neutral(first + at));
                }
            }
            let range = first..first + own.cells.len();
            first = range.end;
            fit.characteristics.push((range, own));
        }
        Ok(fit)
    }

    fn tie_cells_without_rules(&mut self) {
        for (range, own) in &self.characteristics {
            let is_bare = |cell: &cells::Cell| cell.rows > 0 && !cell.holds.contains(&true);
            let cells = range.clone().zip(&own.cells);
            let bare: Vec<usize> = cells.filter(|(_, it)| is_bare(it)).map(|(at, _)| at).collect();
            // A thin cell that has lost its rule no longer earns the average.
            self.constraints.retain(|old| bare.iter().all(|&cell| *old != neutral(cell)));
            let is_centred = self.classing.is_centred;
            let of_no_points = |&cell| if is_centred { neutral(cell) } else { tie(cell, bare[0]) };
            self.constraints.extend(bare.iter().map(of_no_points));
        }
    }

    /// The cells' log-odds, once no merge is left to make.
    fn solve(&mut self, ridge: f64) -> Result<Vec<f64>> {
        let (prior, mut guess) = (self.prior(ridge), self.first_guess());
        loop {
            let (mut normal, before) = (self.newton(guess, &prior)?, self.constraints.len());
            while let Some(merge) = self.next_merge(&normal) {
                for constraint in merge.constraints {
                    normal.impose(&constraint);
                    self.constraints.push(constraint);
                }
            }
            if self.constraints.len() == before {
                return Ok(normal.mean);
            }
            guess = normal.mean;
        }
    }

    /// The most pressing merge of any characteristic.
    fn next_merge(&self, normal: &Normal) -> Option<Merge> {
        let (mut merges, mut terms) = (Vec::new(), 0);
        for (range, own) in &self.characteristics {
            terms += self.classing.bins(own, &normal.mean[range.clone()]).terms();
            for mut merge in self.classing.merges(own, normal.marginal(range.clone())) {
                merge.constraints.iter_mut().flatten().for_each(|(at, _)| *at += range.start);
                merges.push(merge);
            }
        }
        let is_over_budget = terms > self.finisher.settings.max_terms;
        let due =
            merges.into_iter().filter(|merge| merge.cause <= self.merges_for || is_over_budget);
        due.min_by(|a, b| a.cause.cmp(&b.cause).then(a.rank.total_cmp(&b.rank)))
    }

    /// The log-odds that the rules' own weights give.
    fn first_guess(&self) -> Vec<f64> {
        let target = &self.finisher.response.target;
        let mut guess = target.loss.constant_scores(target);
        for (_, own) in &self.characteristics {
            let weight = |cell: &cells::Cell| {
                let held = own.rules.iter().zip(&cell.holds).filter(|(_, holds)| **holds);
                held.map(|(rule, _)| rule.weight).sum::<f64>()
            };
            let mean: f64 = own.shares().zip(&own.cells).map(|(by, cell)| by * weight(cell)).sum();
            guess.extend(own.cells.iter().map(|cell| weight(cell) - mean));
        }
        guess
    }

    /// The ridge as a precision matrix. It shrinks the steps between ranges, the differences
    /// between sets of categories, and each other cell's distance from the average.
    fn prior(&self, ridge: f64) -> Array2<f64> {
        let total = self.finisher.response.target.total_weight();
        let size = self.characteristics.last().map_or(1, |(range, _)| range.end);
        let mut precision = Array2::zeros((size, size));
        let mut shrink = |contrast: Constraint, by: f64| {
            for (&(a, one), &(b, other)) in
                contrast.iter().flat_map(|a| contrast.iter().map(move |b| (a, b)))
            {
                precision[(a, b)] += by * one * other;
            }
        };
        for (range, own) in &self.characteristics {
            let observed = range.start..range.start + own.observed;
            for cell in observed.clone().skip(1) {
                if own.is_ordered {
                    shrink(tie(cell - 1, cell), ridge);
                } else {
                    let by = 2.0 * ridge / own.observed as f64;
                    (observed.start..cell).for_each(|other| shrink(tie(other, cell), by));
                }
            }
            (observed.end..range.end).for_each(|cell| shrink(neutral(cell), ridge));
            // A constraint holds the average at zero, so this only makes the matrix invertible.
            shrink(observed.zip(own.shares()).collect(), total);
        }
        precision
    }

    /// The law of the log-odds at their optimum under the constraints so far.
    fn newton(&self, mut guess: Vec<f64>, prior: &Array2<f64>) -> Result<Normal> {
        let (target, workers) = (&self.finisher.response.target, self.finisher.workers);
        let (intercept, isa) = (Feature::intercept(target.rows), workers.isa);
        let cells = self.characteristics.iter().flat_map(|(_, own)| &own.cells);
        let features: Vec<&Feature> =
            [&intercept].into_iter().chain(cells.map(|cell| &cell.feature)).collect();
        for taken in 1.. {
            let mut means = vec![combination(&features, &guess, target.weights.len(), workers)?];
            target.loss.evaluate(workers, target, &mut means)?;
            let mut step = dots(&features, &target.residuals(0, &means[0]), workers)?;
            for (descent, row) in step.iter_mut().zip(prior.rows()) {
                *descent -= row.iter().zip(&guess).map(|(by, own)| by * own).sum::<f64>();
            }
            let curvatures = target.curvatures(&means[0]);
            let hessian = gram(&features, target.weighing(&curvatures), workers)? + prior;
            let factor = Cholesky::new(hessian, isa)?;
            factor.solve(&mut step);
            let mean = guess.iter().zip(step).map(|(own, step)| own + step).collect();
            let mut normal = Normal { mean, covariance: factor.inverse() };
            for constraint in &self.constraints {
                normal.impose(constraint);
            }
            let moves = normal.mean.iter().zip(&guess).map(|(new, old)| (new - old).abs());
            let length = moves.fold(0.0, f64::max);
            if length < SHORT_STEP || taken == MAX_NEWTON_STEPS {
                return Ok(normal);
            }
            let share = (LONGEST_STEP / length).min(1.0);
            guess.iter_mut().zip(&normal.mean).for_each(|(old, new)| *old += share * (new - *old));
        }
        unreachable!("the last step returns")
    }
}
