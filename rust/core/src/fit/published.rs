//! The method as published: SR3 on the supplied terms, for each class against the rest. The terms
//! whose w is not zero keep their beta.

use super::{Fitted, Supplied};
use crate::Result;
use crate::finish::Finisher;
use crate::glm::{Design, Summary, Target, Trace};
use crate::search::Sr3;
use crate::sr3::Relaxation;
use crate::sr3::alternation::Alternation;
use crate::term::Term;

/// The model, and the solution that it was pruned from.
pub fn fit(finisher: &Finisher, supplied: &[Supplied], alternation: Alternation) -> Result<Fitted> {
    let mut terms: Vec<Term> = supplied.iter().map(|own| own.term.clone()).collect();
    let mut solution = Solution::new(finisher, &terms, alternation)?;
    let mut kept = solution.selected();
    if kept.len() > finisher.settings.max_terms {
        // The paper has no budget. To meet one, solve again for the strongest terms alone.
        kept.sort_by(|&a, &b| solution.strength(b).total_cmp(&solution.strength(a)));
        terms = kept[..finisher.settings.max_terms].iter().map(|&at| terms[at].clone()).collect();
        solution = Solution::new(finisher, &terms, alternation)?;
        kept = solution.selected();
    }

    let Solution { runs, summaries, trace } = solution;
    let pruned = |run: &Relaxation| {
        let weights =
            kept.iter().map(|&at| if run.w[at + 1] == 0.0 { 0.0 } else { run.beta[at + 1] });
        [run.beta[0]].into_iter().chain(weights).collect::<Vec<_>>()
    };
    let (chosen, summaries) =
        kept.iter().map(|&at| (terms[at].clone(), summaries[at].clone())).unzip();
    let model =
        finisher.assemble(chosen, &Vec::from_iter(runs.iter().flat_map(pruned)), summaries)?;
    let relaxation = Relaxation {
        beta: runs.iter().flat_map(|run| &run.beta[1..]).copied().collect(),
        w: runs.iter().flat_map(|run| &run.w[1..]).copied().collect(),
        lambda: alternation.lambda,
        factors: vec![1.0; terms.len()],
        iterations: trace.rounds,
    };
    let sr3 = Sr3 { candidates: terms.into_iter().zip((0..).map(Some)).collect(), relaxation };
    Ok(Fitted { trace: Some(trace), sr3, ..Fitted::new(finisher, model) })
}

struct Solution {
    /// One for each score, the intercept first in each.
    runs: Vec<Relaxation>,
    summaries: Vec<Summary>,
    trace: Trace,
}

impl Solution {
    fn new(finisher: &Finisher, terms: &[Term], alternation: Alternation) -> Result<Self> {
        let target = &finisher.response.target;
        let (mut runs, mut trace) =
            (Vec::new(), Trace { objective: 0.0, rounds: 0, converged: true });
        for values in &target.values {
            let weights = (!target.uniform).then(|| &target.weights[..target.rows]);
            let against_rest = (target.outputs() > 1)
                .then(|| Target::new("logistic", 0.0, &values[..target.rows], weights));
            let against_rest = against_rest.transpose()?;
            let design = Design::new(
                terms,
                finisher.columns,
                against_rest.as_ref().unwrap_or(target),
                finisher.workers,
            )?;
            let (run, own) = alternation.solve(&design)?;
            runs.push(run);
            trace.objective += own.objective;
            (trace.rounds, trace.converged) =
                (trace.rounds.max(own.rounds), trace.converged && own.converged);
        }
        Ok(Self { runs, summaries: finisher.design(terms)?.summaries, trace })
    }

    fn strength(&self, term: usize) -> f64 {
        self.runs.iter().map(|run| run.w[term + 1].powi(2)).sum()
    }

    fn selected(&self) -> Vec<usize> {
        (0..self.summaries.len()).filter(|&term| self.strength(term) > 0.0).collect()
    }
}
