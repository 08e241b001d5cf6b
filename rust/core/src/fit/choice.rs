//! Runs the search on a problem, and finishes what it chose.

use super::supplied::{self, Role, Supplied};
use super::{Config, Fitted, Fitter, Method, credit};
use crate::binning::{Kind, Roundness};
use crate::data::input::{Constraints, Input, Meaning};
use crate::data::time::counts_time;
use crate::data::{Groups, Table};
use crate::error::Refusal;
use crate::finish::wording::plainer_logarithms;
use crate::finish::{Ensemble, Finisher};
use crate::search::{Demands, Found, Given, Search, Selection, Sr3};
use crate::term::{DAY, Term};
use crate::tuning::terms::COLLAPSE;
use crate::tuning::time::{LEAST_SPAN, LONG_SPAN_DAYS};
use crate::{Column, Error, Result};

impl Fitter<'_> {
    /// Chooses the terms on a sample, and fits their weights on all the rows.
    pub(super) fn search(&mut self, finisher: &Finisher, config: &Config) -> Result<Fitted> {
        let required = supplied::required(finisher, self.supplied)?;
        let candidates = supplied::candidates(finisher, self.supplied)?;
        let mut incumbents = supplied::incumbents(finisher, self.supplied, &required);
        loop {
            let given = supplied::given(finisher, &required, &incumbents, &candidates);
            let selection = self.select(finisher, given.clone())?;
            let finish = |finisher: &Finisher| -> Result<Option<Fitted>> {
                let terms = in_words(finisher, &selection, &given)?;
                let is_plain_card = selection.points.is_some() && incumbents.is_empty();
                let weighed = (!is_plain_card)
                    .then(|| finisher.weigh(terms.clone(), selection.pilot.as_ref()))
                    .transpose()?;
                let before = incumbents.len();
                incumbents
                    .retain(|old| weighed.as_ref().is_none_or(|(model, _)| stands(old, model)));
                if incumbents.len() < before {
                    return Ok(None);
                }
                let own = (&required[..], &incumbents[..]);
                self.finish(finisher, config, own, &selection, (terms, weighed)).map(Some)
            };
            if let Some(fitted) = finisher.with_derived(&selection.derived, finish)? {
                return Ok(fitted);
            }
        }
    }

    /// The model as it prints, given the required terms and the incumbents that stand.
    fn finish(
        &self,
        finisher: &Finisher,
        config: &Config,
        (required, incumbents): (&[Term], &[(Term, Vec<f64>)]),
        selection: &Selection,
        (terms, weighed): (Vec<Term>, Option<(Ensemble, f64)>),
    ) -> Result<Fitted> {
        // An input whose rules are all as the old model printed them keeps its bins.
        let was_printed = |term: &Term| {
            self.supplied.iter().any(|own| finisher.wording.tidied(own.term.clone()) == *term)
        };
        let kept: Vec<&Term> =
            incumbents.iter().map(|(term, _)| term).filter(|it| was_printed(it)).collect();
        let is_renewed = |term: &Term| {
            terms
                .iter()
                .any(|it| it.is_rule() && it.columns().eq(term.columns()) && !kept.contains(&it))
        };
        let is_fixed = |term: &Term| {
            matches!(config.method, Method::Supplied)
                || required.contains(term)
                || (kept.contains(&term) && !is_renewed(term))
        };
        let (model, card) = match (selection.points.clone(), weighed) {
            (Some(points), _) => {
                let (model, card) = match config.credit {
                    Some(policy) => {
                        let rules = credit::rules(&terms, &points, required, incumbents);
                        finisher.as_credit_card(&rules, points.ridge, policy, false)?
                    }
                    None => finisher.as_card(terms.clone(), points, &is_fixed)?,
                };
                (model, Some(card))
            }
            (None, weighed) => {
                let (model, noise) = weighed.expect("only a scorecard goes unweighed");
                (finisher.as_printed(model, noise, required, &is_fixed)?, None)
            }
        };
        let Sr3 { candidates, relaxation } = selection.warm.sr3.clone();
        let plain = |(term, at): Found| {
            (if at.is_some() { term } else { finisher.wording.plain(term) }, at)
        };
        let sr3 = Sr3 { candidates: candidates.into_iter().map(plain).collect(), relaxation };
        let inputs = &finisher.inspected.data.inputs[self.inspected.data.inputs.len()..];
        let has_missing = inputs.iter().map(|input| input.has_missing);
        Ok(Fitted {
            derived: selection.derived.iter().copied().zip(has_missing).collect(),
            card,
            trace: selection.trace,
            penalty: selection.penalty,
            sr3,
            ..Fitted::new(finisher, model)
        })
    }

    /// One search.
    fn select(&mut self, finisher: &Finisher, given: Vec<Given>) -> Result<Selection> {
        let (inspected, loss) = (self.inspected, finisher.response.family.name);
        let inputs = &inspected.data.inputs;
        let usable = |input: &Input| {
            let is_monotone_cycle = input.is_cycle && finisher.direction(input.origin) != 0.0;
            (!input.constraints.barred && !is_monotone_cycle).then(|| input.kind.clone())
        };
        let demands = |(at, input): (usize, &Input)| Demands {
            direction: input.constraints.direction,
            alone: input.constraints.alone,
            linear: input.constraints.linear,
            may_log: input.constraints.may_log,
            needs_log: input.constraints.needs_log,
            operand: input.constraints.operand && input.derivation.is_none(),
            meaning: input.meaning,
            derivation: input.derivation,
            has_sentinels: input.has_sentinels,
            is_time: counts_time(input),
            doubtful: inspected.doubtful.contains(&at),
            date: input.is_cycle.then_some(input.origin),
            span: least_span(input),
        };
        let search = Search {
            kinds: inputs.iter().map(usable).collect(),
            demands: inputs.iter().enumerate().map(demands).collect(),
            given,
            settings: finisher.settings.clone(),
        };
        let given = &search.given;
        let columns: Vec<Column> = self.filled.iter().map(|values| values.view()).collect();
        let groups =
            inspected.data.groups.as_deref().map(|labels| Groups { labels, key: inspected.key });
        let table = Table { columns: &columns, order: &inspected.order, groups };
        // Another loss's bins and forest serve, but some of its terms would only make up for its link.
        let own = self.starts.iter().find(|(name, _)| *name == loss).map(|(_, warm)| warm.clone());
        let warm = own.or_else(|| Some(self.starts.first()?.1.without_terms()));
        let selection =
            search.run(table, finisher.response.target.clone(), warm.as_ref(), self.workers)?;
        // A search with incumbents starts from those, which may be fewer the next time.
        let has_incumbents = given.iter().any(|given| given.incumbent);
        let warm =
            if has_incumbents { selection.warm.without_terms() } else { selection.warm.clone() };
        self.starts.retain(|(name, _)| *name != loss);
        self.starts.push((loss, warm));
        Ok(selection)
    }
}

/// The terms that a search chose, in plain words.
fn in_words(finisher: &Finisher, selection: &Selection, given: &[Given]) -> Result<Vec<Term>> {
    let (wording, inputs) = (finisher.wording, &finisher.inspected.data.inputs);
    let in_words = |(term, at): &Found| {
        if at.is_some_and(|at| given[at].required || given[at].incumbent) {
            return term.clone();
        }
        let has_its_range = |old: &&Given| {
            (old.incumbent || old.required)
                && old.term.is_like(term)
                && old.term.range() == term.range()
        };
        if let Some(old) = given.iter().find(has_its_range) {
            return old.term.clone();
        }
        let term = if at.is_some() { term.clone() } else { wording.plain(term.clone()) };
        // A scorecard's points are for the side that the search took.
        let term = term.clone().simplified().unwrap_or(term);
        wording.tidied(if selection.points.is_some() { term } else { wording.plainer_side(term) })
    };
    let mut terms: Vec<Term> = selection.terms.iter().map(in_words).collect();
    let is_given = |term: &Term| given.iter().any(|given| given.term == *term);
    plainer_logarithms(&mut terms, |term| is_given(term) || finisher.is_required(term, &[]));
    let lacks_slope = |&input: &usize| {
        let Constraints { linear, needs_log, .. } = inputs[input].constraints;
        let own = terms
            .iter()
            .filter(|term| term.columns().eq([input]) && finisher.is_required(term, &[]));
        own.count() < usize::from(linear) + usize::from(needs_log)
    };
    match (0..inputs.len()).find(lacks_slope) {
        Some(input) => Err(Error::Refused(Refusal::Constant, input)),
        None => Ok(terms),
    }
}

/// The supplied terms, weighed again.
pub fn refit(finisher: &Finisher, supplied: &[Supplied]) -> Result<Fitted> {
    let terms =
        supplied::steps(finisher, supplied, Role::Required).into_iter().map(|(term, _)| term);
    let (model, noise) = finisher.weigh(terms.collect(), None)?;
    // Bands that became steps become bands again.
    let bands = || {
        supplied
            .iter()
            .map(|own| &own.term)
            .filter(|it| it.sign(|at| finisher.direction(at)).is_none())
    };
    let is_fixed = |term: &Term| !bands().any(|band| band.columns().eq(term.columns()));
    let kept: Vec<Term> = model.terms.iter().map(|own| own.term.clone()).filter(is_fixed).collect();
    Ok(Fitted::new(finisher, finisher.as_printed(model, noise, &kept, &is_fixed)?))
}

/// Whether a model lacks an incumbent, or has it with a weight that has not collapsed or reversed.
fn stands((term, old): &(Term, Vec<f64>), model: &Ensemble) -> bool {
    let Some(new) = model.terms.iter().find(|own| own.term.is_like(term)) else { return true };
    // A shift that is common to several classes changes nothing.
    let shift = if old.len() > 1 { old.iter().sum::<f64>() / old.len() as f64 } else { 0.0 };
    let along = |weights: &[f64]| {
        weights.iter().zip(old).map(|(own, old)| own * (old - shift)).sum::<f64>()
    };
    along(&new.weights) >= COLLAPSE * along(old)
}

/// The least time between two cuts of a date.
fn least_span(input: &Input) -> f64 {
    if input.meaning != Meaning::Date || matches!(input.kind, Kind::Ordered(Roundness::Only(_))) {
        return 0.0;
    }
    let span = input.values.fold(f64::MIN, |last, &it| last.max(it))
        - input.values.fold(f64::MAX, |first, &it| first.min(it));
    if span > LONG_SPAN_DAYS * DAY { (LEAST_SPAN.0 * span).min(LEAST_SPAN.1 * DAY) } else { 0.0 }
}
