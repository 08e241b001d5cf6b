//! L0-penalised local search. Over sets of at most `budget` terms, the members, it minimises
//!
//! `min over b of (loss(Z b) + sum_j ridge_j b_j^2 / 2) / dispersion + sum_j penalty_j`
//!
//! plus what they cost in [`super::reading`].
//!
//! [`State::objective`] computes it, and [`super::penalty`] sets the penalties. No two members may
//! clash ([`super::overlap`]), and each needs the [`super::support`] of enough rows.
//!
//! A round winsorises outlying residuals, estimates the dispersion and the ridge again, proposes
//! neighbours of the members, makes the best moves among them under a quadratic model, and keeps
//! the result only if an exact refit confirms it.

use std::borrow::Cow;

use super::candidate::{Candidate, Factory};
use super::projection::Projection;
use super::propose::resting::Resting;
use super::propose::{Proposer, Round};
use super::quadratic::Quadratic;
use super::sample::Sample;
use super::state::{Guess, State};
use super::stepwise::{MIN_GAIN, Stepwise};
use super::support::Barred;
use crate::Result;
use crate::glm::{Feature, Prior, Shrinkage, Solver, Target, Trace, robustified};
use crate::tuning::moves::NEGLIGIBLE;
use crate::workers::Workers;

/// What the search may try.
pub struct LocalSearch<'a> {
    /// Makes the terms proposed.
    pub factory: &'a Factory<'a>,
    /// The rules that SR3 chose among.
    pub pool_rules: &'a [Candidate],
    /// The forest's interactions, which are offered once the search has stalled or is nearly over.
    pub reserve: &'a [Candidate],
    /// Where each round's new candidates come from.
    pub proposers: Vec<&'a dyn Proposer>,
    /// The most members, the intercept among them.
    pub budget: usize,
    /// Whether two cuts may merge into a range, which counts as two conditions.
    pub allows_ranges: bool,
    /// The most rounds.
    pub rounds: usize,
    /// What lacked support.
    pub barred: Barred,
    /// The threads.
    pub workers: Workers<'a>,
}

impl<'a> LocalSearch<'a> {
    /// A search that proposes nothing beyond `pool_rules`.
    pub fn among(
        factory: &'a Factory,
        pool_rules: &'a [Candidate],
        budget: usize,
        workers: Workers<'a>,
    ) -> Self {
        Self {
            factory,
            pool_rules,
            reserve: &[],
            proposers: Vec::new(),
            budget,
            allows_ranges: false,
            rounds: factory.tuning.rounds as usize,
            barred: Barred::default(),
            workers,
        }
    }

    /// Some members under the usual ridge.
    pub fn start(&self, members: Vec<Candidate>, guess: Option<Guess>) -> Result<State<'a>> {
        let Factory { sample: Sample { target, .. }, tuning, .. } = self.factory;
        self.fit(target, members, guess, Shrinkage::usual(target, tuning))
    }

    /// Returns better members; the first is the intercept, before and after.
    pub fn run(&mut self, mut state: State<'a>) -> Result<(State<'a>, Trace)> {
        let (mut rounds, mut converged) = (0, false);
        let mut resting = Resting::default();
        while !converged && rounds < self.rounds {
            let target;
            (target, state) = self.refreshed(state)?;
            // Where rules may be edited, edits find all that a second look at SR3's rules would.
            let is_news = rounds == 0 || !self.proposers.iter().any(|it| it.makes_rules());
            let pool = if is_news { self.pool_rules } else { &[] };
            let mut better = self.round(&target, &state, pool, Some(&mut resting))?;
            // The last round is left for replacing any term that lacks support.
            let is_ending = rounds + 2 >= self.rounds;
            if (better.is_none() || is_ending) && !self.reserve.is_empty() {
                let reserve = std::mem::take(&mut self.reserve);
                better = self
                    .round(&target, better.as_ref().unwrap_or(&state), reserve, None)?
                    .or(better);
            }
            (converged, rounds) = (better.is_none(), rounds + 1);
            state = better.unwrap_or(state);
            if converged || is_ending {
                let before = state.members.len();
                state = self.without_unsupported(&target, self.merged(&target, state)?)?;
                converged &= state.members.len() == before;
            }
        }
        let trace = Trace { objective: state.objective(), rounds, converged };
        Ok((state, trace))
    }

    /// The target with a state's outlying residuals winsorised, and the state fitted to that under
    /// new estimates of the dispersion and the ridge.
    pub fn refreshed(&self, state: State<'a>) -> Result<(Cow<'a, Target>, State<'a>)> {
        let target = robustified(&self.factory.sample.target, &state.fit, self.factory.tuning);
        let (shrinkage, guess) = (state.shrinkage.after(&state.fit, &target), state.guess());
        let state = self.fit(&target, state.members, Some(guess), shrinkage)?;
        Ok((target, state))
    }

    /// A better state, if one is found among `pool_rules` and, given `resting`, new proposals.
    fn round(
        &self,
        target: &Target,
        state: &State<'a>,
        pool_rules: &[Candidate],
        resting: Option<&mut Resting>,
    ) -> Result<Option<State<'a>>> {
        let State { members, fit, shrinkage, .. } = state;
        let quadratic = Quadratic::new(target, members, fit, *shrinkage, self.workers)?;
        let mut proposed = Vec::new();
        if let Some(resting) = resting
            && !self.proposers.is_empty()
        {
            let full = members.len() >= self.budget;
            let projection =
                Projection::new(members, fit, &quadratic, (full, state.price()), self.workers)?;
            for proposer in &self.proposers {
                proposed.extend(proposer.propose(&self.round_of(members, &projection), resting)?);
            }
        }
        let is_open = |term: &&Candidate| !term.required && !self.barred.holds(term);
        let others = proposed.iter().chain(pool_rules).filter(is_open);
        let pool: Vec<&Candidate> = members.iter().chain(others).collect();

        let mut stepwise =
            Stepwise::new(&pool, members.len(), &quadratic, self.factory, self.workers)?;
        let mut moves = Vec::new();
        while moves.len() < 2 * self.budget
            && let Some(step) = stepwise.best_move(self.budget)
        {
            stepwise.apply(step)?;
            moves.push(step);
        }
        // The further the moves lead, the less the quadratic model knows: back off by halves.
        while !moves.is_empty() {
            let members = stepwise.members().iter().map(|&term| pool[term].clone()).collect();
            let trial = self.fit(target, members, Some(stepwise.guess()), *shrinkage)?;
            if trial.objective() < state.objective() - MIN_GAIN {
                return Ok(Some(trial));
            }
            for step in moves.split_off(moves.len() / 2).into_iter().rev() {
                stepwise.apply(step.reversed())?;
            }
        }
        Ok(None)
    }

    /// What proposers are to see of some members.
    pub fn round_of<'b>(
        &'b self,
        members: &'b [Candidate],
        projection: &'b Projection,
    ) -> Round<'b> {
        Round {
            members,
            projection,
            factory: self.factory,
            budget: self.budget,
            barred: &self.barred,
            workers: self.workers,
        }
    }

    /// Fits the members, less any that a monotone constraint holds at zero.
    pub fn fit(
        &self,
        target: &Target,
        mut members: Vec<Candidate>,
        guess: Option<Guess>,
        shrinkage: Shrinkage<'a>,
    ) -> Result<State<'a>> {
        let features: Vec<&Feature> = members.iter().map(|term| &*term.feature).collect();
        let prior = |term: &Candidate| Prior { ridge: term.ridge(&shrinkage), sign: term.sign };
        let priors = members.iter().map(prior).collect();
        let mut solver = Solver::new(target, &features, priors, self.workers);
        let (start, grams) = guess.map(|guess| (guess.coefficients, guess.grams)).unzip();
        solver.grams = grams.unwrap_or_default();
        let mut fit = solver.minimize(start, None, NEGLIGIBLE * shrinkage.dispersion)?;
        let mut solution = Guess { coefficients: fit.coefficients, grams: solver.grams };
        for position in (0..members.len()).rev() {
            let Candidate { sign, required, .. } = members[position];
            if sign != 0.0 && !required && solution.coefficients[position] == 0.0 {
                members.remove(position);
                solution = solution.without(position);
            }
        }
        fit.coefficients = solution.coefficients;
        let reading_cost = &self.factory.penalties.reading;
        Ok(State { members, fit, shrinkage, grams: solution.grams, reading_cost })
    }
}
