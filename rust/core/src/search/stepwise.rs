//! Stepwise selection: adds, drops and swaps terms under a quadratic model of the loss.
//!
//! A swept tableau holds every candidate's regression on the members, so the exact effect of any
//! single move, with all other weights refitted, is a few operations and never touches the rows.

use ndarray::Array2;

use super::candidate::{Candidate, Factory};
use super::quadratic::Quadratic;
use super::reading::Reading;
use super::state::Guess;
use crate::Result;
use crate::glm::Feature;
use crate::glm::products::{dots, products};
use crate::simd::Isa;
use crate::workers::Workers;

/// A move must gain this much log-likelihood, so that rounding cannot make moves cycle.
pub const MIN_GAIN: f64 = 1e-2;

/// One term leaves, one enters, or both. Each is a position in the pool.
#[derive(Debug, Clone, Copy)]
pub struct Move {
    leaves: Option<usize>,
    enters: Option<usize>,
}

impl Move {
    /// The move that takes this one back.
    pub fn reversed(self) -> Self {
        Self { leaves: self.enters, enters: self.leaves }
    }
}

/// The normal equations of one output, swept on the members. Vectors span the pool.
struct Tableau {
    /// Each member's products with the pool.
    products: Vec<Vec<f64>>,
    /// Each member's coefficient in the regression of a candidate on the members; at a member,
    /// minus the inverse of their Gram matrix.
    swept: Vec<Vec<f64>>,
    /// A candidate's squared norm less what the members explain; at a member, as in `swept`.
    diagonal: Vec<f64>,
    /// A candidate's product with the residual; at a member, its weight.
    response: Vec<f64>,
}

impl Tableau {
    fn enter(&mut self, isa: Isa, members: &[usize], term: usize, products: Vec<f64>) {
        let mut row = products.clone();
        for (swept, products) in self.swept.iter().zip(&self.products) {
            isa.add_scaled(-products[term], swept, &mut row);
        }
        members.iter().zip(&self.swept).for_each(|(&member, swept)| row[member] = swept[term]);
        self.pivot(isa, term, &mut row, 1.0);
        self.swept.push(row);
        self.products.push(products);
    }

    fn leave(&mut self, isa: Isa, slot: usize, term: usize) {
        self.products.remove(slot);
        let mut row = self.swept.remove(slot);
        self.pivot(isa, term, &mut row, -1.0);
    }

    /// The sweep operator, or with `direction` -1 its inverse.
    fn pivot(&mut self, isa: Isa, term: usize, row: &mut [f64], direction: f64) {
        let inverse = 1.0 / self.diagonal[term];
        for other in self.swept.iter_mut().chain([&mut self.response]) {
            let factor = other[term] * inverse;
            isa.add_scaled(-factor, row, other);
            other[term] = direction * factor;
        }
        for (diagonal, value) in self.diagonal.iter_mut().zip(row.iter_mut()) {
            *diagonal -= *value * *value * inverse;
            *value *= inverse;
        }
        (self.diagonal[term], row[term]) = (-inverse, -inverse);
    }

    /// The weight that a candidate would have, if it came in once a member had left.
    fn entering_weight(&self, leaving: Option<(usize, usize)>, term: usize) -> f64 {
        let (mut pull, mut norm) = (self.response[term], self.diagonal[term]);
        if let Some((slot, member)) = leaving {
            let share = self.swept[slot][term];
            pull -= self.response[member] * share / self.diagonal[member];
            norm -= share * share / self.diagonal[member];
        }
        pull / norm
    }

    /// Adds to `gains` twice the fall in loss if each candidate came in once a member, given by
    /// slot and position, had left. Returns twice the rise in loss from its leaving.
    #[inline(always)]
    fn add_gains(&self, leaving: Option<(usize, usize)>, signs: &[f64], gains: &mut [f64]) -> f64 {
        let (shares, scale, weight) = match leaving {
            Some((slot, term)) => {
                (&self.swept[slot], -1.0 / self.diagonal[term], self.response[term])
            }
            None => (&self.diagonal, 0.0, 0.0),
        };
        let rows = self.response.iter().zip(&self.diagonal).zip(shares).zip(signs);
        for ((((response, diagonal), share), sign), gain) in rows.zip(gains) {
            let pull = response + weight * scale * share;
            let norm = diagonal + scale * share * share;
            *gain += if (sign * pull >= 0.0) & (norm > 0.0) { pull * pull / norm } else { 0.0 };
        }
        weight * weight * scale
    }
}

/// A choice of members from a pool, and what each move would do to it.
pub struct Stepwise<'a> {
    pool: &'a [&'a Candidate],
    features: Vec<&'a Feature>,
    quadratic: &'a Quadratic<'a>,
    tableaus: Vec<Tableau>,
    members: Vec<usize>,
    /// What each term costs at the least, whatever its weight.
    penalties: Vec<f64>,
    signs: Vec<f64>,
    factory: &'a Factory<'a>,
    isa: Isa,
    workers: Workers<'a>,
}

impl<'a> Stepwise<'a> {
    /// Starts with the first `members` of the pool, for which `quadratic` was made.
    pub fn new(
        pool: &'a [&'a Candidate],
        members: usize,
        quadratic: &'a Quadratic<'a>,
        factory: &'a Factory<'a>,
        workers: Workers<'a>,
    ) -> Result<Self> {
        let isa = workers.isa;
        let features: Vec<&Feature> = pool.iter().map(|term| &*term.feature).collect();
        let (outputs, target) = (&quadratic.outputs, quadratic.target);
        let workers = workers.for_work(pool.len() * outputs.len() * target.rows / 4);
        let tableaus = workers.map(outputs, |output| {
            let (inside, outside) = features.split_at(members);
            let squares = workers.map(outside, |it| it.weighted_square(isa, &output.curvatures))?;
            let squares = output.gram.diag().into_iter().chain(&squares).zip(pool);
            let mut tableau = Tableau {
                products: Vec::new(),
                swept: Vec::new(),
                diagonal: squares
                    .map(|(own, term)| own + term.ridge(&quadratic.shrinkage))
                    .collect(),
                response: dots(&features, &output.working, workers)?,
            };
            let rest = products(inside, outside, target.weighing(&output.curvatures), workers)?;
            let entered: Vec<usize> = (0..members).collect();
            for (term, rest) in rest.into_iter().enumerate() {
                let products = output.gram.row(term).into_iter().copied().chain(rest).collect();
                tableau.enter(isa, &entered[..term], term, products);
            }
            Ok(tableau)
        })?;
        let (penalties, signs) =
            pool.iter().map(|term| (term.cost(0.0, &quadratic.shrinkage), term.sign)).unzip();
        Ok(Self {
            pool,
            features,
            quadratic,
            tableaus: tableaus.into_iter().collect::<Result<_>>()?,
            members: (0..members).collect(),
            penalties,
            signs,
            factory,
            isa,
            workers,
        })
    }

    /// The members' positions in the pool.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// The members' weights and products under the quadratic model.
    pub fn guess(&self) -> Guess {
        let (members, tableaus) = (&self.members, self.tableaus.iter());
        let gram = |tableau: &Tableau| {
            let product = |(slot, other): (usize, usize)| tableau.products[slot][members[other]];
            Array2::from_shape_fn((members.len(), members.len()), product)
        };
        let weights = tableaus.clone().flat_map(|it| members.iter().map(|&at| it.response[at]));
        Guess { coefficients: weights.collect(), grams: tableaus.map(gram).collect() }
    }

    /// Carries out a move.
    pub fn apply(&mut self, step: Move) -> Result<()> {
        if let Some(slot) = self.members.iter().position(|&member| Some(member) == step.leaves) {
            let term = self.members.remove(slot);
            self.tableaus.iter_mut().for_each(|tableau| tableau.leave(self.isa, slot, term));
        }
        step.enters.map_or(Ok(()), |term| self.enter(term))
    }

    /// The log-likelihood that would be lost if one term came in and some members left.
    pub fn loss_in_exchange(&mut self, leaving: &[usize], enters: usize) -> Result<f64> {
        let leave = |&term: &usize| Move { leaves: Some(term), enters: None };
        let first = Move { leaves: None, enters: Some(enters) };
        let moves: Vec<Move> = [first].into_iter().chain(leaving.iter().map(leave)).collect();
        let mut lost = 0.0;
        for &step in &moves {
            let term = step.enters.or(step.leaves).expect("a move has a term");
            // The diagonal is negative at a member, so entering gains what leaving loses.
            lost -= self
                .tableaus
                .iter()
                .map(|it| it.response[term].powi(2) / it.diagonal[term])
                .sum::<f64>();
            self.apply(step)?;
        }
        moves.into_iter().rev().try_for_each(|step| self.apply(step.reversed()))?;
        Ok(0.5 * lost / self.quadratic.shrinkage.dispersion)
    }

    /// The move that gains the most, net of penalties, and leaves at most `budget` members.
    pub fn best_move(&self, budget: usize) -> Option<Move> {
        let to_likelihood = 0.5 / self.quadratic.shrinkage.dispersion;
        let first = &self.tableaus[0];
        let (mut best_gain, mut best) = (MIN_GAIN, None);
        let mut gains = vec![0.0; self.pool.len()];
        let reading_without = |leaves: Option<usize>| {
            let staying = self.members.iter().filter(|&&member| Some(member) != leaves);
            Reading::of(staying.map(|&member| self.pool[member]))
        };
        let reading_cost = &self.factory.penalties.reading;
        let read_now = reading_cost.total(&reading_without(None));
        let members = self.members.iter().copied().enumerate();
        let optional = members.filter(|&(_, term)| !self.pool[term].required);
        for leaving in optional.map(Some).chain((self.members.len() < budget).then_some(None)) {
            gains.fill(0.0);
            let mut lost = 0.0;
            self.isa.vectorize(
                #[inline(always)]
                || {
                    for tableau in &self.tableaus {
                        lost += tableau.add_gains(leaving, &self.signs, &mut gains);
                    }
                },
            );
            let leaves = leaving.map(|(_, term)| term);
            let cost =
                |term: usize, weight| self.pool[term].cost(weight, &self.quadratic.shrinkage);
            let paid = |term: usize| cost(term, first.response[term]);
            let left = reading_without(leaves);
            let read_then = reading_cost.total(&left);
            let freed = leaves.map_or(0.0, paid) - lost * to_likelihood + (read_now - read_then);
            let growth = |term: usize| reading_cost.total_with(&left, self.pool[term]) - read_then;
            let mut consider = |gain: f64, enters: Option<usize>| {
                if gain <= best_gain {
                    return;
                }
                let gain = gain
                    - enters.map_or(0.0, |term| {
                        cost(term, first.entering_weight(leaving, term)) - self.penalties[term]
                            + growth(term)
                    });
                if gain > best_gain && enters.is_none_or(|term| self.has_room_for(term, leaves)) {
                    (best_gain, best) = (gain, Some(Move { leaves, enters }));
                }
            };
            consider(freed, None);
            for (term, (gain, penalty)) in gains.iter().zip(&self.penalties).enumerate() {
                consider(freed + gain * to_likelihood - penalty, Some(term));
            }
        }
        best
    }

    /// Whether `term` is new, and no member that clashes with it would be left.
    #[cold]
    fn has_room_for(&self, term: usize, leaves: Option<usize>) -> bool {
        let mut staying = self.members.iter().filter(|&&member| Some(member) != leaves);
        Some(term) != leaves
            && staying.all(|&member| !self.factory.clash(self.pool[member], self.pool[term]))
    }

    fn enter(&mut self, term: usize) -> Result<()> {
        let Quadratic { target, outputs, .. } = self.quadratic;
        let (features, workers) = (&self.features, self.workers);
        let entered =
            self.workers.map(self.tableaus.iter_mut().zip(outputs), |(tableau, output)| {
                let weights = target.weighing(&output.curvatures);
                let mut own = products(&[features[term]], features, weights, workers)?;
                tableau.enter(workers.isa, &self.members, term, own.swap_remove(0));
                Ok(())
            })?;
        entered.into_iter().collect::<Result<()>>()?;
        self.members.push(term);
        Ok(())
    }
}
