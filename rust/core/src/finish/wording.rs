//! Of the rules that cover the same training rows, the one that a model prints.

use std::sync::OnceLock;

use crate::data::input::{Input, Meaning, Vector, median_of};
use crate::data::inspection::Inspected;
use crate::decimal::roundest;
use crate::term::{Clip, Condition, Factor, Term, Transform, Values};
use crate::tuning::printing::NEEDLESS_SHIFT;
use crate::tuning::quantities::LEAST_FACTOR;

/// The code of a category that training did not have.
const UNSEEN: f64 = -1.0;

/// What must be known of the inputs to write rules on them.
pub struct Wording<'a> {
    inputs: &'a [Input<'a>],
    order: &'a [u32],
    medians: Vec<OnceLock<f64>>,
    /// For each input with too few missing values to learn from, the value that they count as.
    stand_ins: Vec<Option<f64>>,
}

impl<'a> Wording<'a> {
    /// Missing values count as an input's usual value where they are fewer than `support`, unless
    /// it is `spared`. Otherwise a row or two would decide where all later ones go.
    pub fn new(inspected: &'a Inspected, support: usize, spared: impl Fn(usize) -> bool) -> Self {
        let (inputs, order) = (&inspected.data.inputs[..], &inspected.order[..]);
        let stand_in = |(at, input): (usize, &Input)| {
            let missing = || input.values.iter().filter(|value| value.is_nan()).count();
            let are_few =
                input.has_missing && !input.has_sentinels && !spared(at) && missing() < support;
            are_few.then(|| {
                if input.is_ordered() {
                    median_of(&input.values.view(), order)
                } else {
                    mode(input)
                }
            })
        };
        let stand_ins = inputs.iter().enumerate().map(stand_in).collect();
        Self { inputs, order, medians: vec![OnceLock::new(); inputs.len()], stand_ins }
    }

    /// The same for `inspected`, which has some more inputs.
    pub fn extended<'b>(&self, inspected: &'b Inspected, support: usize) -> Wording<'b> {
        let mut wording = Wording::new(inspected, support, |at| at < self.inputs.len());
        wording.stand_ins[..self.inputs.len()].copy_from_slice(&self.stand_ins);
        wording
    }

    /// Each input's values as the search is to see them.
    pub fn filled(&self) -> Vec<Vector<'a>> {
        let fill = |(input, stand_in): (&'a Input, &Option<f64>)| match *stand_in {
            Some(usual) => {
                input.values.mapv(|value| if value.is_nan() { usual } else { value }).into()
            }
            None => input.values.view().into(),
        };
        self.inputs.iter().zip(&self.stand_ins).map(fill).collect()
    }

    /// A term that the search found, in the words that a person would use.
    pub fn plain(&self, term: Term) -> Term {
        let factor = |factor: Factor| match factor {
            Factor::Condition(condition) => Factor::Condition(self.plain_condition(condition)),
            Factor::Clipped(input, clip)
                if self.inputs[input].has_missing
                    && self.inputs[input].meaning != Meaning::Date =>
            {
                Factor::Clipped(input, with_round_fill(clip))
            }
            other => other,
        };
        Term { factors: term.factors.into_iter().map(factor).collect() }
    }

    fn plain_condition(&self, Condition { column, values, missing }: Condition) -> Condition {
        let values = match values {
            Values::Between(low, high) if low >= high => Values::NO_NUMBER,
            Values::Between(low, high) => {
                let [low, high] = [low, high].map(|cut| match self.inputs[column].two_values {
                    Some((one, other)) if (one..other).contains(&cut) => midpoint(one, other),
                    _ => cut,
                });
                Values::Between(low, high)
            }
            categories => categories,
        };
        let condition = Condition { column, values, missing }.by_shorter_side();
        match self.stand_ins[column] {
            Some(usual) => condition.with_missing_as(usual),
            None => condition,
        }
    }

    /// A rule of one condition or its complement, whichever reads better; they fit alike.
    pub fn plainer_side(&self, term: Term) -> Term {
        let Some(condition) = term.only_condition() else { return term };
        let Some(mut complement) = condition.complement() else { return term };
        let is_plainer = match (&condition.values, &mut complement.values) {
            _ if condition.is_bare() => !condition.missing,
            _ if self.inputs[condition.column].has_sentinels => false,
            (Values::Categories(flags), Values::Categories(others)) if !flags[0] => {
                others[0] = false;
                // Of two sides as long, that of the commonest level is the base.
                let commonest = 1 + mode(&self.inputs[condition.column]) as usize;
                let reading =
                    |flags: &[bool]| (flags.iter().filter(|&&flag| flag).count(), flags[commonest]);
                reading(others) < reading(flags)
            }
            _ => condition.interval().0 == f64::NEG_INFINITY,
        };
        if is_plainer { Term::rule([complement]) } else { term }
    }

    /// A term simplified, and saying where the missing values go that training never had: with the
    /// median, or with an unseen category. None if no row could meet it.
    pub fn tidy(&self, mut term: Term) -> Option<Term> {
        for factor in &mut term.factors {
            let (column, input) = (factor.column(), &self.inputs[factor.column()]);
            if let (Factor::Condition(condition), false) = (factor, input.has_missing) {
                let median = || {
                    *self.medians[column]
                        .get_or_init(|| median_of(&input.values.view(), self.order))
                };
                *condition = condition.clone().with_missing_as(if input.is_ordered() {
                    median()
                } else {
                    UNSEEN
                });
            }
        }
        term.simplified()
    }

    /// The same, or the term as it is if no row could meet it.
    pub fn tidied(&self, term: Term) -> Term {
        self.tidy(term.clone()).unwrap_or(term)
    }
}

/// Takes from the logarithms among some terms what their bounds have made idle: the shift, if all of
/// an input's start far above it, and the logarithm itself, if they span less than a doubling.
pub fn plainer_logarithms(terms: &mut [Term], is_fixed: impl Fn(&Term) -> bool) {
    let logarithms = |term: &Term| Vec::from_iter(term.clips().filter(|(_, clip)| clip.is_log()));
    let all: Vec<(usize, Clip)> = terms.iter().flat_map(logarithms).collect();
    let fixed: Vec<(usize, Clip)> =
        terms.iter().filter(|it| is_fixed(it)).flat_map(logarithms).collect();
    for factor in terms.iter_mut().flat_map(|term| &mut term.factors) {
        let Factor::Clipped(input, clip) = factor else { continue };
        let Transform::Log(shift) = clip.transform else { continue };
        if fixed.iter().any(|(at, _)| at == input) {
            continue;
        }
        let own = all.iter().filter(|(at, _)| at == input).map(|(_, clip)| clip.bounds);
        let (low, high) = own.fold(clip.bounds, |all, own| (all.0.min(own.0), all.1.max(own.1)));
        if high + shift < LEAST_FACTOR * (low + shift) {
            clip.transform = Transform::Identity;
        } else if low >= NEEDLESS_SHIFT * shift {
            clip.transform = Transform::Log(0.0);
        }
    }
}

/// The cut between two values, by which any other counts as the nearer.
fn midpoint(low: f64, high: f64) -> f64 {
    Some(low / 2.0 + high / 2.0).filter(|middle| (low..high).contains(middle)).unwrap_or(low)
}

/// The commonest category; of several, the first.
pub(super) fn mode(input: &Input) -> f64 {
    debug_assert!(matches!(input.meaning, Meaning::Category | Meaning::Boolean));
    let codes = || input.values.iter().filter(|code| !code.is_nan()).map(|&code| code as usize);
    let mut counts = vec![0_usize; codes().max().map_or(1, |last| last + 1)];
    codes().for_each(|code| counts[code] += 1);
    (0..counts.len()).rev().max_by_key(|&code| counts[code]).unwrap_or(0) as f64
}

/// A clip with no more digits in its `fill` than matter.
fn with_round_fill(clip: Clip) -> Clip {
    let Clip { bounds: (low, high), fill, .. } = clip;
    let slack = (fill - low).min(high - fill).min(high / 2000.0 - low / 2000.0);
    Clip {
        fill: if fill - slack < fill { roundest(fill - slack, fill + slack) } else { fill },
        ..clip
    }
}
