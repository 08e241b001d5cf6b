//! The rules from which a credit scorecard's bins are made.

use super::{Config, Fitted, Supplied};
use crate::Result;
use crate::finish::Finisher;
use crate::finish::credit::{Rule, Standing};
use crate::glm::Shrinkage;
use crate::search::Points;
use crate::term::Term;

/// The terms that a search chose, each with its weight and its standing.
pub fn rules(
    terms: &[Term],
    Points { points, step, .. }: &Points,
    required: &[Term],
    incumbents: &[(Term, Vec<f64>)],
) -> Vec<Rule> {
    let rule = |(term, points): (&Term, &f64)| {
        let standing = if required.contains(term) {
            Standing::Required
        } else if incumbents.iter().any(|(old, _)| old == term) {
            Standing::Kept
        } else {
            Standing::Found
        };
        Rule { term: term.clone(), weight: points * step, standing }
    };
    terms.iter().zip(points).map(rule).collect()
}

/// The card of just the supplied bins, weighed again.
pub fn refit(finisher: &Finisher, config: &Config, supplied: &[Supplied]) -> Result<Fitted> {
    let policy = config.credit.expect("it is a credit scorecard");
    let rule =
        |own: &Supplied| Rule { term: own.term.clone(), weight: 0.0, standing: Standing::Required };
    let rules: Vec<Rule> = supplied.iter().map(rule).collect();
    let ridge =
        Shrinkage::usual(&finisher.response.target, &config.settings.tuning).usual_precision;
    let (model, card) = finisher.as_credit_card(&rules, ridge, policy, true)?;
    Ok(Fitted { card: Some(card), ..Fitted::new(finisher, model) })
}
