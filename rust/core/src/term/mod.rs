//! A model's terms, as they pass between the learners, the scorer and the caller.
//!
//! A term is a product of factors. Two terms are the same if their factors are, once each is in the
//! form that [`Term::simplified`] gives.

mod clip;
mod condition;
mod derived;

pub use clip::{Clip, Transform, YEAR};
pub use condition::{Condition, Values};
pub use derived::{DAY, Derivation, Operator};

/// A function of one input.
#[derive(Debug, Clone, PartialEq)]
pub enum Factor {
    /// One where the condition holds, otherwise zero.
    Condition(Condition),
    /// The input at this position, clipped (winsorised), or the logarithm of that.
    Clipped(usize, Clip),
}

impl Factor {
    /// The position of its input.
    pub fn column(&self) -> usize {
        match *self {
            Self::Condition(Condition { column, .. }) | Self::Clipped(column, _) => column,
        }
    }

    /// The same, to be changed.
    pub fn column_mut(&mut self) -> &mut usize {
        match self {
            Self::Condition(Condition { column, .. }) | Self::Clipped(column, _) => column,
        }
    }

    /// Whether it anywhere rises with its input, and whether it anywhere falls.
    fn rises_and_falls(&self) -> (bool, bool) {
        match self {
            Self::Condition(condition) => {
                let (low, high) = condition.interval();
                (low.is_finite(), high.is_finite())
            }
            Self::Clipped(..) => (true, false),
        }
    }
}

/// A function of a row that a model weighs: the product of its factors.
///
/// In a product of several factors each counts from its least value, as a hinge does in MARS.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Term {
    /// The factors. None make the constant one.
    pub factors: Vec<Factor>,
}

impl Term {
    /// One where all the conditions hold, otherwise zero.
    pub fn rule(conditions: impl IntoIterator<Item = Condition>) -> Self {
        Self { factors: conditions.into_iter().map(Factor::Condition).collect() }
    }

    /// One input, clipped.
    pub fn linear(column: usize, clip: Clip) -> Self {
        Self { factors: vec![Factor::Clipped(column, clip)] }
    }

    /// The factors that are conditions.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.factors.iter().filter_map(|factor| match factor {
            Factor::Condition(condition) => Some(condition),
            Factor::Clipped(..) => None,
        })
    }

    /// The other factors, each with its input.
    pub fn clips(&self) -> impl Iterator<Item = (usize, Clip)> {
        self.factors.iter().filter_map(|factor| match *factor {
            Factor::Clipped(column, clip) => Some((column, clip)),
            Factor::Condition(_) => None,
        })
    }

    /// Whether it is only ever zero or one.
    pub fn is_rule(&self) -> bool {
        self.clips().next().is_none()
    }

    /// Its condition, if that is all there is to it.
    pub fn only_condition(&self) -> Option<&Condition> {
        self.conditions().next().filter(|_| self.factors.len() == 1)
    }

    /// The position of each factor's input.
    pub fn columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.factors.iter().map(Factor::column)
    }

    /// The number of its conditions as they print, a range counting as two.
    pub fn length(&self) -> usize {
        self.conditions().map(Condition::length).sum()
    }

    /// The value from which one of its clipped factors counts.
    pub fn origin(&self, clip: Clip) -> f64 {
        if self.factors.len() == 1 { 0.0 } else { clip.extent().0 }
    }

    /// Its least and greatest value.
    pub fn range(&self) -> (f64, f64) {
        match self.factors[..] {
            [Factor::Clipped(_, clip)] => clip.extent(),
            _ => (0.0, self.clips().map(|(_, clip)| clip.extent().1 - clip.extent().0).product()),
        }
    }

    /// Whether another has the same conditions, and slopes over much the same ranges.
    pub fn is_like(&self, other: &Self) -> bool {
        let are_alike = |((_, one), (_, other)): ((_, Clip), (_, Clip))| {
            one.is_log() == other.is_log() && one.overlaps(other)
        };
        self.columns().eq(other.columns())
            && self.conditions().eq(other.conditions())
            && self.clips().zip(other.clips()).all(are_alike)
    }

    /// The sign that its weight must have for the score to follow each input's `direction`: zero
    /// if any sign will do, and none if no sign will.
    pub fn sign(&self, direction: impl Fn(usize) -> f64) -> Option<f64> {
        let (mut positive, mut negative) = (false, false);
        for factor in &self.factors {
            let ((rises, falls), direction) =
                (factor.rises_and_falls(), direction(factor.column()));
            positive |= (rises && direction > 0.0) || (falls && direction < 0.0);
            negative |= (rises && direction < 0.0) || (falls && direction > 0.0);
        }
        (!(positive && negative)).then(|| f64::from(positive) - f64::from(negative))
    }

    /// The same term with its factors in the inputs' order and at most one condition on each, or
    /// none if no row could meet them.
    pub fn simplified(mut self) -> Option<Self> {
        self.factors.sort_by_key(Factor::column);
        let mut factors: Vec<Factor> = Vec::with_capacity(self.factors.len());
        for factor in self.factors {
            match (factors.last_mut(), factor) {
                (Some(Factor::Condition(last)), Factor::Condition(next))
                    if last.column == next.column =>
                {
                    *last = last.and(&next);
                }
                (_, Factor::Condition(next)) => factors.push(Factor::Condition(next.and(&next))),
                (_, other) => factors.push(other),
            }
        }
        Some(Self { factors }).filter(|term| !term.conditions().any(Condition::is_impossible))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(column: usize, low: f64, high: f64) -> Condition {
        Condition { column, values: Values::Between(low, high), missing: false }
    }

    #[test]
    fn terms_that_say_the_same_are_equal_once_simplified() {
        let (up, down) = (f64::INFINITY, f64::NEG_INFINITY);
        let one = Term::rule([between(1, 2.0, up), between(0, down, 5.0), between(1, 0.0, 9.0)]);
        let other = Term::rule([between(0, down, 5.0), between(1, 2.0, 9.0)]);
        assert_eq!(one.simplified(), Some(other));
        assert_eq!(Term::rule([between(0, 2.0, up), between(0, down, 2.0)]).simplified(), None);
    }

    #[test]
    fn a_monotone_input_fixes_the_sign_of_a_step_and_forbids_a_range() {
        let sign =
            |low, high, direction: f64| Term::rule([between(0, low, high)]).sign(|_| direction);
        assert_eq!(sign(1.0, f64::INFINITY, -1.0), Some(-1.0));
        assert_eq!(sign(f64::NEG_INFINITY, 1.0, -1.0), Some(1.0));
        assert_eq!((sign(1.0, 2.0, 1.0), sign(1.0, 2.0, 0.0)), (None, Some(0.0)));
    }
}
