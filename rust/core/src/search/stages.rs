//! The order in which the local search meets its candidates: smooth effects, then steps, then
//! inputs of two columns and interactions. Each must beat what came before, so a law is not
//! imitated by a staircase, nor two main effects packed into a conjunction.

use super::candidate::{Candidate, Factory};
use super::derive::{Discovery, discover};
use super::local_search::LocalSearch;
use super::points::Points;
use super::propose::{ConditionalSlopes, Lines, RuleEdits, StraightLines};
use super::rule::Rule;
use super::sample::Sample;
use super::state::Guess;
use super::support::Barred;
use super::{Relevance, Search};
use crate::Result;
use crate::glm::{Trace, robustified};
use crate::tuning::moves::{EDITED_COLUMNS, WARM_SHARE};
use crate::workers::Workers;

/// What the first stage starts from.
pub struct Start<'a> {
    /// The first model.
    pub members: Vec<Candidate>,
    /// The rules that SR3 chose among.
    pub pool: &'a [Candidate],
    /// The linear terms that it chose among. Their columns may have slopes.
    pub lines: &'a [Candidate],
    /// The forest's interactions.
    pub later: Vec<&'a Rule>,
    /// Whether the members are those that another search ended with.
    pub is_resumed: bool,
}

/// What passes from stage to stage.
struct Progress {
    /// The model so far.
    members: Vec<Candidate>,
    /// Near its fit, if it has had one.
    guess: Option<Guess>,
    /// The most members.
    budget: usize,
    /// What lacked support.
    barred: Barred,
    /// The columns that may have slopes.
    sloped: Vec<usize>,
    /// Proposes those slopes.
    lines: Lines,
}

/// Where the last stage ended.
pub struct Outcome {
    pub members: Vec<Candidate>,
    /// Their weights, unless they are a scorecard's.
    pub coefficients: Vec<f64>,
    /// What they paid.
    pub penalty: f64,
    /// Whether they all but separate the classes.
    separates: bool,
    pub trace: Option<Trace>,
    pub points: Option<Points>,
}

impl Progress {
    /// The start, from some `members`. The columns of `lines` may have slopes.
    fn new(
        (members, budget): (Vec<Candidate>, usize),
        lines: &[Candidate],
        factory: &Factory,
        workers: Workers,
    ) -> Result<Self> {
        let mut sloped: Vec<usize> = lines.iter().flat_map(Candidate::columns).collect();
        sloped.dedup();
        let mut lines = Lines::default();
        lines.extend(&sloped, factory, workers)?;
        Ok(Self { members, guess: None, budget, barred: Barred::default(), sloped, lines })
    }
}

impl Outcome {
    /// That of no search.
    pub fn unpolished(members: Vec<Candidate>) -> Self {
        Self {
            members,
            coefficients: Vec::new(),
            penalty: 0.0,
            separates: false,
            trace: None,
            points: None,
        }
    }
}

impl Search {
    /// Runs the stages. The inputs that they work out join the sample.
    pub(super) fn polish(
        &self,
        sample: &mut Sample,
        (relevance, ranked): (&Relevance, &[usize]),
        Start { members, pool, lines, later, is_resumed }: Start,
        workers: Workers,
    ) -> Result<Outcome> {
        let budget = self.settings.lambda.map_or(1 + self.settings.max_terms, |_| members.len());
        let mut factory = self.factory(sample, relevance);
        let mut progress = Progress::new((members, budget), lines, &factory, workers)?;
        let is_staged = self.settings.is_free() && !is_resumed;
        if is_staged {
            let found = self.main_effects(&factory, (pool, ranked), &mut progress, workers)?;
            sample.extend(found, workers)?;
            factory = self.factory(sample, relevance);
        }
        let reserve = self.rules(&factory, Vec::new(), later, workers)?;
        let search = |pool: &[Candidate], progress| {
            self.all_effects(&factory, (pool, &reserve, ranked), (progress, is_resumed), workers)
        };
        let outcome = search(if is_staged { &[] } else { pool }, progress)?;
        if !(is_staged && outcome.separates) {
            return Ok(outcome);
        }
        // Near separation the quadratic model sees no way from one good fit to a plainer one. So a
        // second search starts from nothing, with all the forest's rules and room for a term less.
        let start = self.first_members(&factory, &[pool, lines].concat(), Vec::new());
        let budget = (outcome.members.len() - 1).max(start.len()).max(2);
        let progress = Progress::new((start, budget), lines, &factory, workers)?;
        let rival = search(&[pool, &reserve].concat(), progress)?;
        // The ridge loosens with each round of a perfect fit, so both are judged under the same.
        let judge = LocalSearch::among(&factory, &[], budget, workers);
        let (target, state) = judge.refreshed(judge.start(outcome.members.clone(), None)?)?;
        let judged = judge.fit(&target, rival.members.clone(), None, state.shrinkage)?;
        Ok(if judged.objective() < state.objective() { rival } else { outcome })
    }

    /// Fits each column's own effect, and returns the inputs of two columns that might add to them.
    fn main_effects(
        &self,
        factory: &Factory,
        (pool, ranked): (&[Candidate], &[usize]),
        progress: &mut Progress,
        workers: Workers,
    ) -> Result<Vec<Discovery>> {
        let Progress { members, sloped, lines, .. } = progress;
        let tuning = factory.tuning;
        let is_step = |term: &Candidate| {
            term.own_rule().is_some() && term.columns().all(|column| sloped.contains(&column))
        };
        let (steps, others): (Vec<_>, Vec<_>) = pool.iter().cloned().partition(is_step);
        let chosen: Vec<Candidate> = members.extract_if(.., |term| is_step(term)).collect();
        let edits = RuleEdits { columns: self.edited(ranked), max_conditions: 1 };
        let straight = StraightLines(lines);
        let mut search = LocalSearch {
            proposers: vec![&straight],
            allows_ranges: self.settings.max_conditions > 1,
            rounds: 1,
            ..LocalSearch::among(factory, &others, 1 + self.settings.max_terms, workers)
        };
        let mut state = search.start(std::mem::take(members), None)?;
        // A model to start from has been through these stages.
        let is_new = !state.members.iter().any(|term| term.is_incumbent);
        let slopes_go_first = is_new && !sloped.is_empty();
        if slopes_go_first {
            state = search.run(state)?.0;
            search.proposers = vec![&*lines];
            search.pool_rules = &[];
            state = search.run(state)?.0;
            state = search.with_logarithms(state)?;
            // SR3's steps meet the slopes as equals, and whichever imitates the other drops out.
            let (mut members, before) = (state.members.clone(), state.members.len());
            self.admit(factory, &mut members, &chosen);
            if members.len() > before {
                let guess = state.guess().with_more(members.len() - before, before);
                state = search.start(members, Some(guess))?;
            }
        }
        search.proposers = vec![&*lines, &edits];
        search.pool_rules = if slopes_go_first { &steps } else { pool };
        let (state, _) = search.run(state)?;
        let state = search.with_logarithms(state)?;

        let target = robustified(&factory.sample.target, &state.fit, tuning);
        let found = discover(factory, (&target, &state), ranked, workers)?;
        (progress.barred, progress.guess) = (search.barred, Some(state.guess()));
        progress.members = state.members;
        Ok(found)
    }

    /// Searches among all kinds of term. `reserve` holds the forest's interactions.
    fn all_effects(
        &self,
        factory: &Factory,
        (pool, reserve, ranked): (&[Candidate], &[Candidate], &[usize]),
        (mut progress, is_resumed): (Progress, bool),
        workers: Workers,
    ) -> Result<Outcome> {
        let Search { settings, .. } = self;
        let derived: Vec<usize> = factory.sample.derived().map(|(column, _)| column).collect();
        if settings.linear {
            progress.sloped.extend(&derived);
            progress.lines.extend(&derived, factory, workers)?;
        }
        let edited = self.edited(ranked);
        let (columns, max_conditions) = ([edited, &derived].concat(), settings.max_conditions);
        let edits = RuleEdits { columns: &columns, max_conditions };
        let slopes = ConditionalSlopes { columns: &columns, sloped: &progress.sloped };
        let mut search = LocalSearch {
            reserve,
            barred: progress.barred,
            allows_ranges: max_conditions > 1,
            rounds: (settings.tuning.rounds * if is_resumed { WARM_SHARE } else { 1.0 }).ceil()
                as usize,
            ..LocalSearch::among(factory, pool, progress.budget, workers)
        };
        if !columns.is_empty() {
            search.proposers.push(&edits);
        }
        if !progress.sloped.is_empty() {
            search.proposers.push(&progress.lines);
            if !edited.is_empty() && max_conditions > 1 {
                search.proposers.push(&slopes);
            }
        }

        let mut state = search.start(progress.members, progress.guess)?;
        if settings.linear && !is_resumed {
            state = search.with_derived_slopes(state)?;
        }
        let (state, trace) = search.run(state)?;
        let (mut members, mut points) = (state.members.clone(), None);
        if let Some(scaling) = settings.scaling {
            let card = search.card(members, scaling)?;
            (members, points) = (card.0, Some(card.1));
        }
        let (coefficients, penalty) = (state.fit.coefficients.clone(), state.penalty());
        let separates = state.shrinkage.separation_penalty > 1.0;
        Ok(Outcome { members, coefficients, penalty, separates, trace: Some(trace), points })
    }

    /// The columns on which rules are edited.
    fn edited<'a>(&self, ranked: &'a [usize]) -> &'a [usize] {
        &ranked[..EDITED_COLUMNS.max(self.settings.max_terms).min(ranked.len())]
    }
}
