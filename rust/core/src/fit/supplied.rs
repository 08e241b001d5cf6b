//! The caller's own terms, checked against the constraints and made ready for the search.

use crate::binning::{Kind, Roundness};
use crate::error::Refusal;
use crate::finish::{Finisher, as_steps};
use crate::score::cover;
use crate::search::Given;
use crate::term::{Condition, Factor, Term, Values};
use crate::{Error, Result, bits};

/// Why the caller supplies a term.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// The model must have it.
    Required,
    /// A model had it, and it stays unless the rows speak against it.
    Incumbent,
    /// Another forest has it. These come in the order of their frequency.
    Candidate,
}

/// One of the caller's terms.
#[derive(Debug, Clone)]
pub struct Supplied {
    /// The term.
    pub term: Term,
    /// Why it is supplied.
    pub role: Role,
    /// Its weights, if it comes from a model.
    pub weights: Vec<f64>,
}

/// The terms in a role, with their weights, each band of a monotone input as a step.
pub fn steps(finisher: &Finisher, supplied: &[Supplied], role: Role) -> Vec<(Term, Vec<f64>)> {
    let own = supplied.iter().filter(|own| own.role == role);
    let (weighted, bare): (Vec<_>, Vec<_>) = own
        .map(|own| (own.term.clone(), own.weights.clone()))
        .partition(|(_, weights)| !weights.is_empty());
    [bare, as_steps(&weighted, |input| finisher.direction(input))].concat()
}

/// The required rules, or the refusal of the first that cannot be had.
pub fn required(finisher: &Finisher, supplied: &[Supplied]) -> Result<Vec<Term>> {
    let rows = finisher.response.target.rows;
    let (mut rules, mut splits): (Vec<Term>, _) = (Vec::new(), Vec::new());
    for (at, (term, _)) in steps(finisher, supplied, Role::Required).into_iter().enumerate() {
        let rule = finisher.wording.tidy(term).unwrap_or_default();
        let inside =
            cover(std::slice::from_ref(&rule), finisher.columns, rows, finisher.workers)?.remove(0);
        let split = bits::without(&bits::all(rows), &inside).min(inside);
        let is_idle = bits::is_empty(&split) && (rule.is_rule() || rule.length() > 0);
        let is_repeated = match rule.is_rule() {
            true => splits.contains(&split),
            false => rules.iter().any(|earlier| rule.is_like(earlier)),
        };
        let refusal = fault(finisher, &rule)
            .or(is_idle.then_some(Refusal::DividesNothing))
            .or(is_repeated.then_some(Refusal::Repeated));
        if let Some(refusal) = refusal {
            return Err(Error::Refused(refusal, at));
        }
        splits.extend(rule.is_rule().then_some(split));
        rules.push(rule);
    }
    Ok(rules)
}

/// The incumbents that the constraints allow, with their weights.
pub fn incumbents(
    finisher: &Finisher,
    supplied: &[Supplied],
    required: &[Term],
) -> Vec<(Term, Vec<f64>)> {
    let inputs = &finisher.inspected.data.inputs;
    let allowed = |(term, weights): (Term, Vec<f64>)| {
        let term = finisher.wording.tidy(term)?;
        let is_barred = term.columns().any(|input| inputs[input].constraints.barred);
        let is_open = !is_barred && !finisher.is_required(&term, required);
        (is_open && fault(finisher, &term).is_none()).then_some((term, weights))
    };
    steps(finisher, supplied, Role::Incumbent).into_iter().filter_map(allowed).collect()
}

/// The most frequent of another forest's rules that the constraints allow, each without any
/// comparison that changes none of its rows.
pub fn candidates(finisher: &Finisher, supplied: &[Supplied]) -> Result<Vec<Term>> {
    let own = supplied.iter().filter(|own| own.role == Role::Candidate).map(|own| &own.term);
    // Complements and repeats go later, so about half of these will be left.
    let allowed =
        own.filter(|term| fault(finisher, term).is_none()).take(3 * finisher.settings.r_max);
    allowed.map(|term| shortest(finisher, term.clone())).collect()
}

/// The three lists as the search takes them.
pub fn given(
    finisher: &Finisher,
    required: &[Term],
    incumbents: &[(Term, Vec<f64>)],
    candidates: &[Term],
) -> Vec<Given> {
    let one = |term: &Term, required, incumbent| {
        let sign = term.sign(|input| finisher.direction(input)).unwrap_or(0.0);
        Given { term: term.clone(), sign, required, incumbent }
    };
    let required = required.iter().map(|term| one(term, true, false));
    let incumbents = incumbents.iter().map(|(term, _)| one(term, false, true));
    required
        .chain(incumbents)
        .chain(candidates.iter().map(|term| one(term, false, false)))
        .collect()
}

/// The constraint that a term breaks, if any.
fn fault(finisher: &Finisher, term: &Term) -> Option<Refusal> {
    let inputs = &finisher.inspected.data.inputs;
    // A score that follows the hour cannot only rise with the date.
    let is_monotone_cycle =
        |at: usize| inputs[at].is_cycle && finisher.direction(inputs[at].origin) != 0.0;
    let is_off_cuts = |condition: &Condition| match &inputs[condition.column].kind {
        Kind::Ordered(Roundness::Only(cuts)) => <[f64; 2]>::from(condition.interval())
            .iter()
            .any(|cut| cut.is_finite() && !cuts.contains(cut)),
        _ => false,
    };
    if term.length() > finisher.settings.max_conditions {
        Some(Refusal::TooLong)
    } else if term.sign(|input| finisher.direction(input)).is_none()
        || term.columns().any(is_monotone_cycle)
    {
        Some(Refusal::NotMonotone)
    } else if term.factors.len() > 1 && term.columns().any(|at| inputs[at].constraints.alone) {
        Some(Refusal::Joined)
    } else {
        term.conditions().any(is_off_cuts).then_some(Refusal::OffCuts)
    }
}

fn shortest(finisher: &Finisher, rule: Term) -> Result<Term> {
    if rule.length() <= 1 {
        return Ok(rule);
    }
    let mut rules = vec![rule.clone()];
    for (at, condition) in rule.conditions().enumerate() {
        let (low, high) = condition.interval();
        let sides = [(f64::NEG_INFINITY, high), (low, f64::INFINITY)];
        let side = |(low, high)| {
            Some(Factor::Condition(Condition { values: Values::Between(low, high), ..*condition }))
        };
        for replacement in
            if condition.length() == 2 { sides.map(side).to_vec() } else { vec![None] }
        {
            let mut shorter = rule.clone();
            shorter.factors.splice(at..=at, replacement);
            rules.push(shorter);
        }
    }
    let sets = cover(&rules, finisher.columns, finisher.response.target.rows, finisher.workers)?;
    match (1..rules.len()).find(|&at| sets[at] == sets[0]) {
        Some(at) => Ok(finisher.wording.tidied(shortest(finisher, rules.swap_remove(at))?)),
        None => Ok(rule),
    }
}
