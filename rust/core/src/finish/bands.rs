//! Restates each input's own rules so that a row meets at most one. No prediction changes.
//!
//! The rules divide an input into cells, within which the same rules hold. One set of cells, the
//! reference, joins the intercept, and each of the others becomes a rule.

use super::wording::mode;
use super::{Ensemble, Finisher, Weighted};
use crate::Result;
use crate::data::input::Input;
use crate::term::{Condition, Term, Values};
use crate::tuning::printing::{CONTRARY_COST, WRONG_SIGN_COST};

/// What a scorecard asks of a restatement, besides the budgets.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    /// The largest size of a weight.
    pub weight: Option<f64>,
    /// The sign that reads best, or zero.
    pub sign: f64,
}

/// Which of an input's rules hold.
type Holds = Vec<bool>;

impl Finisher<'_> {
    /// The model restated, in each input where that keeps within the budgets and the `limits`.
    pub(super) fn restate(
        &self,
        mut model: Ensemble,
        is_fixed: &dyn Fn(&Term) -> bool,
        limits: Limits,
    ) -> Result<Ensemble> {
        let input_of = |own: &Weighted| {
            own.term.only_condition().filter(|_| !is_fixed(&own.term)).map(|it| it.column)
        };
        let mut inputs: Vec<usize> = Vec::new();
        for input in model.terms.iter().filter_map(input_of) {
            inputs.extend(Some(input).filter(|input| !inputs.contains(input)));
        }
        for input in inputs {
            let (rules, others): (Vec<Weighted>, Vec<Weighted>) =
                model.terms.iter().cloned().partition(|own| input_of(own) == Some(input));
            if rules.len() == 1 && rules[0].weights[0] * limits.sign >= 0.0 {
                continue;
            }
            let cells = self.cells(input, &rules)?;
            let mut references: Vec<&Holds> = Vec::new();
            for (holds, _) in &cells {
                references.extend(Some(holds).filter(|holds| !references.contains(holds)));
            }
            let options =
                references.into_iter().map(|reference| Restatement::new(&cells, reference));
            let is_allowed = |option: &Restatement| {
                let fits = |own: &Weighted| {
                    own.term.length() <= self.settings.max_conditions
                        && own.weights[0].abs() <= limits.weight.unwrap_or(f64::INFINITY)
                };
                others.len() + option.rules.len() <= self.settings.max_terms
                    && option.rules.iter().all(fits)
            };
            // A table's base is the cell of the commonest level or, among bands, the largest.
            let own = &self.inspected.data.inputs[input];
            let commonest = (!own.is_ordered()).then(|| mode(own));
            let cost = |option: &Restatement| {
                let (thin, reading, rest) = self.cost(option, &cells, limits);
                let is_listed = commonest.is_some_and(|level| {
                    option
                        .rules
                        .iter()
                        .flat_map(|it| it.term.conditions())
                        .any(|it| it.admits(level))
                });
                (thin, if limits.sign == 0.0 { usize::from(is_listed) } else { reading }, rest)
            };
            if let Some(best) = options.filter(is_allowed).min_by_key(cost) {
                model
                    .intercept
                    .iter_mut()
                    .zip(best.shift)
                    .for_each(|(start, shift)| *start += shift);
                model.terms = [others, best.rules].concat();
            }
        }
        Ok(model)
    }

    /// The cells of an input's own rules, each as a rule with the sum of the weights that hold in it.
    fn cells(&self, input: usize, rules: &[Weighted]) -> Result<Vec<(Holds, Weighted)>> {
        let conditions: Vec<&Condition> =
            rules.iter().filter_map(|own| own.term.only_condition()).collect();
        // In a table, most of the levels are plainer as all the others. A scorecard lists each.
        let shorter = |cell: Condition| match self.settings.scaling {
            None => cell.by_shorter_side(),
            Some(_) => cell,
        };
        let (holds, terms): (Vec<Holds>, Vec<Term>) =
            divide(&self.inspected.data.inputs[input], &conditions)
                .into_iter()
                .map(|(holds, cell)| (holds, self.wording.tidied(Term::rule([shorter(cell)]))))
                .unzip();
        let summaries = self.design(&terms)?.summaries;
        let cell = |((holds, term), summary): ((Holds, Term), _)| {
            let held = || rules.iter().zip(&holds).filter(|(_, holds)| **holds);
            let weight = |score: usize| held().map(|(own, _)| own.weights[score]).sum();
            let weights = (0..rules[0].weights.len()).map(weight).collect();
            (holds, Weighted { term, weights, summary: self.in_units(summary) })
        };
        Ok(holds.into_iter().zip(terms).zip(summaries).map(cell).collect())
    }

    /// How many rules have too few rows, how much there is to read, and how few rows meet no rule.
    fn cost(
        &self,
        option: &Restatement,
        cells: &[(Holds, Weighted)],
        limits: Limits,
    ) -> (usize, usize, i64) {
        let rows = self.response.target.rows;
        let least_support = self.settings.least_rows(rows).unwrap_or(2) as f64 / rows as f64;
        let overall: f64 =
            cells.iter().map(|(_, cell)| cell.summary.support * cell.summary.outcome[0]).sum();
        let reading = |Weighted { term, weights, summary }: &Weighted| {
            let is_contrary =
                weights.len() == 1 && weights[0] * (summary.outcome[0] - overall) < 0.0;
            1 + term.conditions().map(Condition::printed_values).sum::<usize>()
                + WRONG_SIGN_COST * usize::from(weights[0] * limits.sign < 0.0)
                + CONTRARY_COST * usize::from(is_contrary)
        };
        let thin = option.rules.iter().filter(|own| own.summary.support < least_support).count();
        (thin, option.rules.iter().map(reading).sum(), -(option.support * 1e9).round() as i64)
    }
}

/// An input's rules as they would be with one set of cells as the reference.
struct Restatement {
    rules: Vec<Weighted>,
    /// What the intercept gains.
    shift: Vec<f64>,
    /// The reference's share of the rows.
    support: f64,
}

impl Restatement {
    fn new(cells: &[(Holds, Weighted)], reference: &Holds) -> Self {
        let (inside, outside): (Vec<_>, Vec<_>) =
            cells.iter().partition(|(holds, _)| holds == reference);
        let shift = inside[0].1.weights.clone();
        let relative = |(_, cell): &(Holds, Weighted)| {
            let weights: Vec<f64> =
                cell.weights.iter().zip(&shift).map(|(own, base)| own - base).collect();
            weights
                .iter()
                .any(|&weight| weight != 0.0)
                .then(|| Weighted { weights, ..cell.clone() })
        };
        let rules = outside.into_iter().filter_map(relative).collect();
        Self { rules, shift, support: inside.iter().map(|(_, cell)| cell.summary.support).sum() }
    }
}

/// The cells into which some conditions divide their input. Missing values, unless they were
/// sentinels, join the first cell whose conditions they meet, if there is one.
fn divide(input: &Input, conditions: &[&Condition]) -> Vec<(Holds, Condition)> {
    let holds = |value: f64| -> Holds { conditions.iter().map(|it| it.admits(value)).collect() };
    let mut cells: Vec<(Holds, Values)> = Vec::new();
    let nothing = if let Values::Categories(flags) = &conditions[0].values {
        for code in 0..flags.len() - 1 {
            let key = holds(code as f64);
            let at = cells.iter().position(|(own, _)| *own == key).unwrap_or_else(|| {
                cells.push((key, Values::Categories(vec![false; flags.len()])));
                cells.len() - 1
            });
            if let Values::Categories(own) = &mut cells[at].1 {
                own[code + 1] = true;
            }
        }
        Values::Categories(vec![false; flags.len()])
    } else {
        let cuts = conditions.iter().flat_map(|condition| <[f64; 2]>::from(condition.interval()));
        let mut ends: Vec<f64> = cuts.chain([f64::NEG_INFINITY, f64::INFINITY]).collect();
        ends.sort_by(f64::total_cmp);
        ends.dedup();
        for pair in ends.windows(2) {
            match (holds(pair[1].min(f64::MAX)), cells.last_mut()) {
                (key, Some((last, Values::Between(_, high)))) if key == *last => *high = pair[1],
                (key, _) => cells.push((key, Values::Between(pair[0], pair[1]))),
            }
        }
        Values::NO_NUMBER
    };
    let (column, of_missing) = (conditions[0].column, holds(f64::NAN));
    let mut cells: Vec<(Holds, Condition)> = cells
        .into_iter()
        .map(|(holds, values)| (holds, Condition { column, values, missing: false }))
        .collect();
    if input.has_missing {
        match cells.iter_mut().find(|(holds, _)| *holds == of_missing && !input.has_sentinels) {
            Some((_, cell)) => cell.missing = true,
            None => cells.push((of_missing, Condition { column, values: nothing, missing: true })),
        }
    }
    cells
}

/// Terms and their weights, with each band of a monotone input as the step at its inner end.
///
/// A step's sign can be held in a fit, as the order of bands' weights cannot.
pub fn as_steps(
    terms: &[(Term, Vec<f64>)],
    direction: impl Fn(usize) -> f64,
) -> Vec<(Term, Vec<f64>)> {
    let band = |(term, weights): &(Term, Vec<f64>)| {
        term.only_condition().filter(|it| !it.is_bare()).map(|it| (it.clone(), weights[0]))
    };
    let bands: Vec<(Condition, f64)> = terms.iter().filter_map(band).collect();
    let as_step = |own: &(Term, Vec<f64>)| {
        let (condition, weight) = band(own).filter(|(it, _)| direction(it.column) != 0.0)?;
        let siblings = || bands.iter().filter(|(other, _)| other.column == condition.column);
        siblings().find(|(other, _)| other.length() == 2)?;
        let inner =
            siblings().map(|&(_, other)| other).filter(|it| (0.0..1.0).contains(&(it / weight)));
        let before = inner.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        let values = match condition.interval() {
            _ if condition.length() == 1 => condition.values,
            (low, _) if weight * direction(condition.column) > 0.0 => {
                Values::Between(low, f64::INFINITY)
            }
            (_, high) => Values::Between(f64::NEG_INFINITY, high),
        };
        Some((Term::rule([Condition { values, ..condition }]), vec![weight - before]))
    };
    terms.iter().map(|own| as_step(own).unwrap_or_else(|| own.clone())).collect()
}
