//! Whole points for a bedside score's rules. Over integers `p` and a step `s` it minimises
//!
//! `(min over b of loss(b + s Z p) + ridge |s p|^2 / 2) / dispersion + sum over p_j != 0 of penalty_j`,
//!
//! the calibrated loss. The real weights are rounded at many steps. From each start, a local search
//! under the quadratic model changes points, and swaps rules for their edits and for other rules.
//! The best few results are then fitted exactly.

use ndarray::Array2;

use super::candidate::Candidate;
use super::local_search::LocalSearch;
use super::projection::Projection;
use super::propose::resting::Resting;
use super::quadratic::Quadratic;
use super::state::State;
use super::stepwise::MIN_GAIN;
use crate::Result;
use crate::glm::products::gram;
use crate::glm::{Feature, Prior, Shrinkage, Solver};
use crate::tuning::cards::{FINALISTS, OVERSHOOT, STARTS};
use crate::tuning::penalties::TIE;

/// What a card's points may be.
#[derive(Debug, Clone, Copy)]
pub enum Scaling {
    /// No rule has more than this many, and the step is fitted.
    AtMost(f64),
    /// A credit scorecard's scale sets them, once its rules have become bins.
    Credit,
}

impl Scaling {
    /// The most points of a rule, if there is a limit.
    pub fn most_points(self) -> Option<f64> {
        if let Self::AtMost(most) = self { Some(most) } else { None }
    }
}

/// A card's points, one for each of its terms, and what one is worth.
#[derive(Debug, Clone)]
pub struct Points {
    /// Whole numbers, on a bedside score.
    pub points: Vec<f64>,
    /// Above zero.
    pub step: f64,
    /// The ridge on a rule's weight that the search estimated.
    pub ridge: f64,
}

/// The quadratic model over a pool of rules, with the intercept profiled out.
struct Problem<'a> {
    search: &'a LocalSearch<'a>,
    pool: Vec<&'a Candidate>,
    gram: Array2<f64>,
    response: Vec<f64>,
    shrinkage: Shrinkage<'a>,
    /// The most points of a rule.
    most: f64,
}

/// Points for the pool, with the sums from which any move's worth follows.
#[derive(Clone)]
struct Card {
    points: Vec<f64>,
    /// The Gram matrix times the points.
    products: Vec<f64>,
    totals: Totals,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    /// The points' product with the response.
    pull: f64,
    /// Their squared norm under the Gram matrix.
    norm: f64,
    penalty: f64,
    rules: usize,
}

impl LocalSearch<'_> {
    /// Returns the rules of the best card near `members`, after the intercept, and their points.
    pub fn card(
        &self,
        members: Vec<Candidate>,
        scaling: Scaling,
    ) -> Result<(Vec<Candidate>, Points)> {
        let (target, tuning) = (&self.factory.sample.target, self.factory.tuning);
        let first = self.fit(target, members, None, Shrinkage::usual(target, tuning))?;
        let shrinkage = first.shrinkage.after(&first.fit, target);
        let state = self.fit(target, first.members.clone(), Some(first.guess()), shrinkage)?;
        let State { members, fit, .. } = &state;
        let ridge = shrinkage.rule();
        let Some(most) = scaling.most_points() else {
            return Ok((
                members.clone(),
                Points { points: fit.coefficients[1..].to_vec(), step: 1.0, ridge },
            ));
        };
        let quadratic = Quadratic::new(target, members, fit, shrinkage, self.workers)?;
        let mut edits = Vec::new();
        if members.len() > 1 && self.proposers.iter().any(|it| it.makes_rules()) {
            let projection = Projection::new(members, fit, &quadratic, (true, 0.0), self.workers)?;
            for proposer in self.proposers.iter().filter(|it| it.makes_rules()) {
                edits.extend(
                    proposer
                        .propose(&self.round_of(members, &projection), &mut Resting::default())?,
                );
            }
            edits.retain(|edit| !self.barred.holds(edit));
        }
        let problem = Problem::new(self, &state, &edits, &quadratic, most)?;

        let mut cards: Vec<Card> =
            problem.starts(&fit.coefficients[1..]).map(|card| problem.descend(card)).collect();
        cards.sort_by(|a, b| problem.worth(b.totals).total_cmp(&problem.worth(a.totals)));
        cards.dedup_by(|a, b| a.points == b.points);
        let mut best = (f64::INFINITY, 1.0, &cards[0]);
        for card in cards.iter().take(FINALISTS) {
            let (objective, step) = problem.calibrate(card)?;
            if objective < best.0 {
                best = (objective, step, card);
            }
        }
        let held = problem.pool.iter().zip(&best.2.points).filter(|(_, points)| **points != 0.0);
        let (rules, points): (Vec<Candidate>, _) =
            held.map(|(&rule, &it)| (rule.clone(), it)).unzip();
        Ok(([vec![members[0].clone()], rules].concat(), Points { points, step: best.1, ridge }))
    }
}

impl<'a> Problem<'a> {
    fn new(
        search: &'a LocalSearch<'a>,
        State { members, shrinkage, .. }: &'a State<'a>,
        edits: &'a [Candidate],
        quadratic: &Quadratic,
        most: f64,
    ) -> Result<Self> {
        let (isa, output) = (search.workers.isa, &quadratic.outputs[0]);
        let all: Vec<&Candidate> = members.iter().chain(edits).collect();
        let features: Vec<&Feature> = all.iter().map(|term| &*term.feature).collect();
        let products =
            gram(&features, quadratic.target.weighing(&output.curvatures), search.workers)?;
        let pulls: Vec<f64> = features.iter().map(|it| it.dot(isa, &output.working)).collect();
        let mean = |at: usize| products[(0, at + 1)] / products[(0, 0)];
        let centred = |(a, b): (usize, usize)| {
            let ridge = if a == b { shrinkage.rule() } else { 0.0 };
            products[(a + 1, b + 1)] - mean(a) * products[(0, b + 1)] + ridge
        };
        let pool = all[1..].to_vec();
        Ok(Self {
            gram: Array2::from_shape_fn((pool.len(), pool.len()), centred),
            response: (0..pool.len()).map(|at| pulls[at + 1] - mean(at) * pulls[0]).collect(),
            shrinkage: *shrinkage,
            search,
            pool,
            most,
        })
    }

    /// The members' real weights, rounded so that the largest gets from one point to past the most.
    fn starts(&self, weights: &'a [f64]) -> impl Iterator<Item = Card> {
        let largest = weights.iter().fold(f64::MIN_POSITIVE, |most, weight| weight.abs().max(most));
        let top = |at: usize| 1.0 + (OVERSHOOT * self.most - 1.0) * at as f64 / (STARTS - 1) as f64;
        (0..STARTS).map(move |at| largest / top(at)).map(move |step| {
            let zeros = vec![0.0; self.pool.len()];
            let mut card =
                Card { points: zeros.clone(), products: zeros, totals: Totals::default() };
            for (rule, weight) in weights.iter().enumerate() {
                self.set(&mut card, rule, self.nearest(rule, weight / step));
            }
            card
        })
    }

    /// The points nearest to some that a rule may have.
    fn nearest(&self, rule: usize, wanted: f64) -> f64 {
        let Candidate { sign, required, .. } = *self.pool[rule];
        let side = if sign == 0.0 { wanted.signum() } else { sign };
        side * (side * wanted).round_ties_even().clamp(f64::from(required), self.most)
    }

    fn penalty(&self, rule: usize, points: f64) -> f64 {
        let size = TIE * points.abs();
        f64::from(points != 0.0) * (self.pool[rule].cost(points, &self.shrinkage) + size)
    }

    /// The totals if a rule went from `old` to `new` points, given its `product` with the card.
    fn moved(&self, totals: Totals, rule: usize, (old, new): (f64, f64), product: f64) -> Totals {
        let change = new - old;
        Totals {
            pull: totals.pull + change * self.response[rule],
            norm: totals.norm + change * (2.0 * product + change * self.gram[(rule, rule)]),
            penalty: totals.penalty + self.penalty(rule, new) - self.penalty(rule, old),
            rules: totals.rules + usize::from(new != 0.0) - usize::from(old != 0.0),
        }
    }

    fn set(&self, card: &mut Card, rule: usize, points: f64) {
        let old = std::mem::replace(&mut card.points[rule], points);
        card.totals = self.moved(card.totals, rule, (old, points), card.products[rule]);
        let column = self.gram.row(rule);
        card.products
            .iter_mut()
            .zip(column)
            .for_each(|(sum, value)| *sum += (points - old) * value);
    }

    fn step(&self, totals: Totals) -> f64 {
        if totals.rules == 0 { 1.0 } else { (totals.pull / totals.norm).max(1e-3) }
    }

    /// The log-likelihood that a card gains under the quadratic model, net of penalties.
    fn worth(&self, totals: Totals) -> f64 {
        let step = self.step(totals);
        step * (totals.pull - 0.5 * step * totals.norm) / self.shrinkage.dispersion - totals.penalty
    }

    /// Makes the best move until none gains. A move takes a rule's points one up or down, or to
    /// none, and may then give another rule those that suit it.
    fn descend(&self, mut card: Card) -> Card {
        loop {
            let (step, mut best) =
                (self.step(card.totals), (self.worth(card.totals) + MIN_GAIN, None));
            for first in (0..self.pool.len()).filter(|&rule| card.points[rule] != 0.0) {
                let old = card.points[first];
                for new in [old - 1.0, old + 1.0, 0.0].map(|wanted| self.nearest(first, wanted)) {
                    let half = self.moved(card.totals, first, (old, new), card.products[first]);
                    if self.worth(half) > best.0 {
                        best = (self.worth(half), Some([(first, new); 2]));
                    }
                    for second in (0..self.pool.len()).filter(|&rule| rule != first) {
                        let held = card.points[second];
                        let product =
                            card.products[second] + (new - old) * self.gram[(first, second)];
                        let lack =
                            (self.response[second] / step - product) / self.gram[(second, second)];
                        let points = self.nearest(second, held + lack);
                        let whole = self.moved(half, second, (held, points), product);
                        let leaves = (new == 0.0).then_some(first);
                        if self.worth(whole) > best.0
                            && whole.rules < self.search.budget
                            && (held != 0.0 || self.has_room(&card, second, leaves))
                        {
                            best = (self.worth(whole), Some([(first, new), (second, points)]));
                        }
                    }
                }
            }
            let Some(changes) = best.1 else { return card };
            changes.into_iter().for_each(|(rule, points)| self.set(&mut card, rule, points));
        }
    }

    fn has_room(&self, card: &Card, rule: usize, leaves: Option<usize>) -> bool {
        let mut staying =
            (0..self.pool.len()).filter(|&at| card.points[at] != 0.0 && Some(at) != leaves);
        staying.all(|other| !self.search.factory.clash(self.pool[other], self.pool[rule]))
    }

    /// The exact objective, and the step that gives it.
    fn calibrate(&self, card: &Card) -> Result<(f64, f64)> {
        let (target, workers) = (&self.search.factory.sample.target, self.search.workers);
        let mut sums = vec![0.0; target.weights.len()];
        for (rule, &points) in self.pool.iter().zip(&card.points).filter(|(_, it)| **it != 0.0) {
            rule.feature.add_to(workers.isa, points, &mut sums);
        }
        let ridge = self.shrinkage.rule() * workers.isa.dot(&card.points, &card.points);
        let features = [&Feature::intercept(target.rows), &Feature::Dense(sums)];
        let priors = vec![Prior::default(), Prior { ridge, sign: 1.0 }];
        let fit = Solver::new(target, &features, priors, workers).minimize(None, None, 1e-2)?;
        let objective = fit.objective() / self.shrinkage.dispersion + card.totals.penalty;
        Ok((objective, fit.coefficients[1].max(1e-3)))
    }
}
