//! Terms that a model could have, with their columns on the sample.

use std::sync::Arc;

use super::penalty::{Penalties, Penalty};
use super::rule::{Bins, Rule, Test};
use super::sample::Sample;
use super::slope::Slope;
use crate::bits;
use crate::data::input::Meaning;
use crate::glm::{Feature, Shrinkage};
use crate::term::{Clip, Condition, Derivation, Factor, Term};
use crate::tuning::Tuning;
use crate::tuning::penalties::{FADED_AT, HALF_SUPPRESSOR};
use crate::tuning::terms::LINEAR_SPREAD;

/// What a term is.
#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    /// The column of ones.
    Intercept,
    /// A rule over our own bins.
    Rule(Rule),
    /// The caller's rule at this position.
    Given(usize),
    /// A binned column's slope.
    Slope(Slope),
}

/// A term that the caller supplies.
#[derive(Debug, Clone)]
pub struct Given {
    /// The term.
    pub term: Term,
    /// The sign that monotone columns demand of its weight, or 0.
    pub sign: f64,
    /// Whether the model must have it.
    pub required: bool,
    /// Whether the model to start from has it.
    pub incumbent: bool,
}

/// What the caller demands of a column.
#[derive(Debug, Clone, Copy, Default)]
pub struct Demands {
    /// 1 or -1 if scores may only rise or fall with it, otherwise 0.
    pub direction: f64,
    /// Whether it may appear only in terms of its own.
    pub alone: bool,
    /// Whether the model must have its linear term.
    pub linear: bool,
    /// Whether it may have its logarithm.
    pub may_log: bool,
    /// Whether it must.
    pub needs_log: bool,
    /// Whether the search may combine it with another, as in a ratio.
    pub operand: bool,
    /// What its values stand for.
    pub meaning: Meaning,
    /// How it is worked out from two of the table's columns, if it is.
    pub derivation: Option<Derivation>,
    /// Whether its missing values were sentinels, which no range may take in.
    pub has_sentinels: bool,
    /// Whether it is a date, or counts time.
    pub is_time: bool,
    /// Whether it may only number the rows.
    pub doubtful: bool,
    /// If it is part of a date, such as the weekday, that date's position in the table.
    pub date: Option<usize>,
    /// The least distance between two of a model's cuts of it.
    pub span: f64,
}

/// A term, ready to be weighed against others.
#[derive(Debug, Clone)]
pub struct Candidate {
    /// What it is.
    pub shape: Shape,
    /// Its values.
    pub feature: Arc<Feature>,
    /// Its L0 penalty: what it must gain to be worth its place.
    pub penalty: Penalty,
    /// The numbers and category names that it prints.
    pub length: usize,
    /// What it pays besides as a suppressor, with the sign of weight that pays nothing. A
    /// suppressor's weight belies its correlation with the target: it takes back what others gave.
    pub suppression: f64,
    /// Whether the model to start from has it.
    pub is_incumbent: bool,
    /// The sign that monotone columns demand of its weight, or 0.
    pub sign: f64,
    /// Whether the model must have it.
    pub required: bool,
    /// Equal for terms of which a model may hold only one: rules that divide the rows alike, and
    /// slopes that are the same.
    pub key: u64,
    /// For a rule on one column, that column's position in the table; none for another forest's.
    pub only_column: Option<usize>,
}

impl Candidate {
    /// Its rule, if that is one of ours.
    pub fn own_rule(&self) -> Option<&Rule> {
        if let Shape::Rule(rule) = &self.shape { Some(rule) } else { None }
    }

    /// What it adds to the objective at a `weight`, besides its ridge.
    #[inline(always)]
    pub fn cost(&self, weight: f64, shrinkage: &Shrinkage) -> f64 {
        let suppression =
            if weight * self.suppression < 0.0 { self.suppression.abs() } else { 0.0 };
        // Where any of several models fits perfectly, the plainest is that of the fewest terms.
        let faded =
            self.penalty.description.max(0.0) * (shrinkage.separation_penalty / FADED_AT).min(1.0);
        self.penalty.total() - faded + shrinkage.separation_penalty + suppression
    }

    /// Its slope, if it is one of ours.
    pub fn slope(&self) -> Option<&Slope> {
        if let Shape::Slope(slope) = &self.shape { Some(slope) } else { None }
    }

    /// The same, unless that holds only under a condition.
    pub fn lone_slope(&self) -> Option<&Slope> {
        self.slope().filter(|slope| slope.is_lone())
    }

    /// The binned columns that it reads, if it is one of ours.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let rule = self.own_rule().or(self.slope().map(|slope| &slope.rule));
        let tested = rule.into_iter().flat_map(|rule| rule.tests()).map(|test| test.column);
        self.slope().map(|slope| slope.column).into_iter().chain(tested)
    }

    /// Its column, if it is a rule of ours that cuts just one.
    pub fn step_column(&self) -> Option<usize> {
        let is_cut = |test: &Test| matches!(test.bins, Bins::Above(1..) | Bins::AtMost(1..));
        self.own_rule().filter(|rule| rule.tests().iter().all(is_cut)).and(the_one(self.columns()))
    }

    /// Whether it reads just one column, which is one of these.
    pub fn reads_one_of(&self, columns: &[usize]) -> bool {
        the_one(self.columns()).is_some_and(|column| columns.contains(&column))
    }

    /// The ridge on its weights.
    pub fn ridge(&self, shrinkage: &Shrinkage) -> f64 {
        match (&self.shape, &*self.feature) {
            (Shape::Intercept, _) => 0.0,
            (_, Feature::Dense(_)) => shrinkage.linear(),
            (_, Feature::Bits(_)) => shrinkage.rule(),
        }
    }
}

/// Makes candidates, and refuses those that would break a promise or a constraint.
pub struct Factory<'a> {
    /// The rows.
    pub sample: &'a Sample<'a>,
    /// The tuned numbers.
    pub tuning: &'a Tuning,
    /// The penalties.
    pub penalties: Penalties,
    /// The weighted residuals of the constant model as a unit vector, if there is one score.
    pub trend: Option<Vec<f64>>,
    /// What the caller demands of each column.
    pub demands: Vec<Demands>,
    /// Fewer rows than this are too few to rest anything on.
    pub few_rows: usize,
    /// The fewest rows behind a term, if the caller has a number.
    pub min_rows: Option<usize>,
}

impl Factory<'_> {
    /// The fewest rows that a rule must cover, and leave.
    pub fn min_rows(&self) -> usize {
        self.min_rows.unwrap_or(self.few_rows)
    }

    /// The column of ones.
    pub fn intercept(&self) -> Candidate {
        let everyone = bits::all(self.sample.rows());
        Candidate {
            required: true,
            ..self.of_rows(Shape::Intercept, everyone, Penalty::default(), 0.0)
        }
    }

    /// A rule of ours, less any test that turns away hardly a row that the others let in.
    pub fn rule(&self, mut rule: Rule) -> Option<Candidate> {
        while let Some(&test) = rule.tests().iter().find(|test| self.spans_codes(test)) {
            rule = rule.and(Test { missing: false, ..test });
        }
        let count = |rows: &[u64]| self.sample.isa.count_both(rows, rows) as usize;
        let mut rows = Some(self.sample.cover(&rule)).filter(|rows| self.divides(rows))?;
        for position in (0..rule.tests().len()).rev() {
            if rule.tests().len() == 1 {
                break;
            }
            let shorter = rule.without(position);
            let wider = self.sample.cover(&shorter);
            if count(&wider) < count(&rows) + self.few_rows && self.divides(&wider) {
                (rule, rows) = (shorter, wider);
            }
        }
        let (penalty, sign) = (self.penalties.rule(&rule), self.sign(&rule)?);
        let columns = rule.tests().iter().map(|test| test.column);
        let only_column = the_one(columns).map(|column| self.sample.positions[column]);
        if only_column.is_none() && !self.may_interact(&rule) {
            return None;
        }
        let length = self.penalties.weights + self.penalties.listed(&rule);
        let term = Candidate {
            only_column,
            length,
            ..self.of_rows(Shape::Rule(rule), rows, penalty, sign)
        };
        (!self.crowd(&term, &term)).then_some(term)
    }

    /// A rule or a slope of ours, from another search on the same bins.
    pub fn shaped(&self, shape: &Shape) -> Option<Candidate> {
        match shape {
            Shape::Rule(rule) => self.rule(rule.clone()),
            Shape::Slope(slope) => self.slope(slope.clone()),
            Shape::Intercept | Shape::Given(_) => None,
        }
    }

    /// Whether a test takes in a column's codes along with some of its amounts.
    #[inline(always)]
    pub fn spans_codes(&self, test: &Test) -> bool {
        test.missing && self.demands[test.column].has_sentinels && test.bins != Bins::AtMost(0)
    }

    /// The caller's term at `position`. A rule covers these `rows` of the whole table.
    pub fn given(&self, position: usize, given: &Given, rows: &[u64]) -> Option<Candidate> {
        let Given { required, incumbent, sign, .. } = *given;
        let mut term = if let [Factor::Clipped(column, clip)] = given.term.factors[..] {
            let column = self.sample.column_at(column)?;
            let fill = self.sample.binned[column].line()?.fill;
            self.slope_as(Slope::lone(column, Clip { fill, ..clip }.within(clip.bounds)), required)?
        } else {
            let rows =
                Some(self.sample.restrict(rows)).filter(|it| required || self.divides(it))?;
            let columns = the_one(given.term.columns());
            let penalty = self.penalties.given_rule(given.term.length());
            let listed: usize = given.term.conditions().map(Condition::printed_values).sum();
            let slope = given.term.clips().next();
            let feature = slope.map(|(position, clip)| {
                self.slope_feature((self.sample.column_at(position)?, clip), Some(&rows))
            });
            let rule = Candidate {
                required,
                only_column: columns.filter(|_| required || incumbent),
                length: self.penalties.weights + listed + 2 * usize::from(slope.is_some()),
                ..self.of_rows(Shape::Given(position), rows, penalty, sign)
            };
            match feature {
                Some(feature) => Candidate { feature: feature?, key: position as u64, ..rule },
                None => rule,
            }
        };
        if incumbent {
            // Its detail is already known to its readers, and a rival's is not.
            let description = -self.tuning.incumbent - self.penalties.detail;
            (term.penalty, term.is_incumbent) = (Penalty { search: 0.0, description }, true);
        }
        if incumbent || required {
            term.suppression = 0.0;
        }
        Some(term)
    }

    /// A rule's key. It and its complement both hash as the one that leaves out the first row.
    pub fn key(&self, feature: &Feature) -> Option<u64> {
        let Feature::Bits(rows) = feature else { return None };
        let mut side = bits::all(if bits::contains(rows, 0) { self.sample.rows() } else { 0 });
        side.resize(rows.len(), 0);
        side.iter_mut().zip(rows).for_each(|(side, word)| *side ^= word);
        Some(bits::hash(&side))
    }

    fn of_rows(&self, shape: Shape, rows: Vec<u64>, penalty: Penalty, sign: f64) -> Candidate {
        let feature = Arc::new(Feature::Bits(rows));
        let key = self.key(&feature).unwrap_or_default();
        Candidate {
            shape,
            suppression: self.suppression(&feature),
            feature,
            penalty,
            length: 0,
            sign,
            required: false,
            is_incumbent: false,
            key,
            only_column: None,
        }
    }

    /// What a term with these values pays as a suppressor; see [`Candidate::suppression`].
    pub fn suppression(&self, feature: &Feature) -> f64 {
        let Some(trend) = &self.trend else { return 0.0 };
        let Sample { isa, target, .. } = self.sample;
        let variance = match feature {
            Feature::Bits(rows) => {
                let support = isa.count_both(rows, rows) as f64 / target.rows as f64;
                support * (1.0 - support)
            }
            Feature::Dense(_) => LINEAR_SPREAD * LINEAR_SPREAD,
        };
        // A correlation within its own noise has hardly a direction to belie.
        let score = feature.dot(*isa, trend);
        let total = score * score + HALF_SUPPRESSOR * variance + 1e-300;
        self.penalties.suppressor * score * score.abs() / total
    }

    fn divides(&self, rows: &[u64]) -> bool {
        let count = self.sample.isa.count_both(rows, rows) as usize;
        count.min(self.sample.rows() - count) >= self.min_rows()
    }

    /// The sign that the rule's weight must have; none if its cuts demand both.
    pub fn sign(&self, rule: &Rule) -> Option<f64> {
        rule.tests().iter().try_fold(0.0, |sign: f64, test| {
            let demanded = match test.bins {
                Bins::Above(1..) => self.demands[test.column].direction,
                Bins::AtMost(1..) => -self.demands[test.column].direction,
                _ => 0.0,
            };
            (sign * demanded >= 0.0).then_some(if demanded == 0.0 { sign } else { demanded })
        })
    }
}

/// The value that all of some have.
fn the_one(mut values: impl Iterator<Item = usize>) -> Option<usize> {
    values.next().filter(|&first| values.all(|value| value == first))
}
