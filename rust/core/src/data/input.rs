//! What a learner is given: typed inputs, and the raw target.

use ndarray::{ArrayBase, Axis, CowRepr, Ix1};

use super::order;
use crate::binning::{Kind, Roundness};
use crate::term::{Clip, Derivation};
use crate::tuning::SURVEYED_ROWS;
use crate::workers::Workers;
use crate::{Column, Result, spread_rows};

/// One value for each row: the caller's memory, unless it had to be changed.
// `CowArray` spelled out: that alias is invariant in its lifetime.
pub type Vector<'a> = ArrayBase<CowRepr<'a, f64>, Ix1, f64>;

/// What an input's values stand for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Meaning {
    /// Numbers.
    #[default]
    Number,
    /// Numbers that count a unit of time.
    Duration,
    /// Microseconds since 1970.
    Date,
    /// Positions among ordered categories.
    Ordinal,
    /// Positions among categories.
    Category,
    /// Zero and one.
    Boolean,
}

/// What the caller demands of an input.
#[derive(Debug, Clone, Copy, Default)]
pub struct Constraints {
    /// 1 or -1 if scores may only rise or fall with it, otherwise 0.
    pub direction: f64,
    /// Whether it may appear only in terms of its own.
    pub alone: bool,
    /// Whether the model must have its linear term.
    pub linear: bool,
    /// Whether no term may read it.
    pub barred: bool,
    /// Whether the caller named it, so that inspection must leave it as it is.
    pub pinned: bool,
    /// Whether the search may combine it with another, as in a ratio.
    pub operand: bool,
    /// Whether the model may have its logarithm.
    pub may_log: bool,
    /// Whether the model must.
    pub needs_log: bool,
}

impl Constraints {
    /// Whether the model must have a slope on the scale of this one.
    pub fn demands(&self, clip: Clip) -> bool {
        if clip.is_log() { self.needs_log } else { self.linear }
    }
}

/// What terms may read: a column of the caller's table, or something worked out from one or two.
#[derive(Debug, Clone)]
pub struct Input<'a> {
    /// NaN is a missing value.
    pub values: Vector<'a>,
    /// What they stand for.
    pub meaning: Meaning,
    /// How they are binned.
    pub kind: Kind,
    /// The position of the column that it comes from; its own, if it is one.
    pub origin: usize,
    /// How it is worked out from two inputs, if it is. The first is then its origin.
    pub derivation: Option<Derivation>,
    /// Whether it is a date's hour, weekday or month.
    pub is_cycle: bool,
    /// Whether training has a missing value here.
    pub has_missing: bool,
    /// Whether some of those were sentinels, which no range may take in.
    pub has_sentinels: bool,
    /// Its only values, if it holds just two numbers.
    pub two_values: Option<(f64, f64)>,
    /// What the caller demands of it.
    pub constraints: Constraints,
}

impl Input<'_> {
    /// Whether conditions on it are cuts rather than sets.
    pub fn is_ordered(&self) -> bool {
        matches!(self.kind, Kind::Ordered(_))
    }

    /// Whether its values are positions among categories.
    pub fn has_levels(&self) -> bool {
        matches!(self.meaning, Meaning::Ordinal | Meaning::Category | Meaning::Boolean)
    }
}

/// The target as the caller has it, and the loss to fit it under.
#[derive(Debug, Clone)]
pub struct Response<'a> {
    /// A name in [`crate::loss::FAMILIES`].
    pub loss: String,
    /// The loss's power, level or number of classes.
    pub parameter: f64,
    /// Numbers, positions among the classes, or times that are negative where censored.
    pub values: Vector<'a>,
    /// The rows' weights.
    pub weights: Option<Vector<'a>>,
    /// What each row's score holds besides the model's terms.
    pub offsets: Option<Vector<'a>>,
    /// Each row's time or size, of which the model gives the rate.
    pub exposures: Option<Vector<'a>>,
}

/// The rows to learn from.
#[derive(Debug, Clone)]
pub struct Data<'a> {
    /// The table's columns, and then the inputs that are worked out from them.
    pub inputs: Vec<Input<'a>>,
    /// The target.
    pub response: Response<'a>,
    /// For each row, a number that it shares with those it is not independent of.
    pub groups: Option<Vec<u32>>,
    /// Whether the columns have names. An array's hold no row numbers.
    pub named: bool,
}

impl<'a> Data<'a> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.response.values.len()
    }

    /// Each input's values.
    pub fn columns(&self) -> Vec<Column<'_>> {
        self.inputs.iter().map(|input| input.values.view()).collect()
    }

    /// The inputs that are the table's own columns, which come first.
    pub fn own_columns(&self) -> &[Input<'a>] {
        let count =
            self.inputs.iter().enumerate().take_while(|(at, input)| input.origin == *at).count();
        &self.inputs[..count]
    }

    /// Holds each derived input to the directions of its operands, which are to stay as they are.
    pub fn inherit_constraints(&mut self) {
        for at in 0..self.inputs.len() {
            let Some(derivation) = self.inputs[at].derivation else { continue };
            let operands = derivation.operands.map(|operand| &self.inputs[operand]);
            let inherited = derivation.direction(|at| self.inputs[at].constraints.direction);
            // A negative factor or divisor would turn the direction round.
            let may_reverse = || {
                derivation.operator.multiplies()
                    && operands.iter().any(|input| input.values.iter().any(|&value| value < 0.0))
            };
            let own = self.inputs[at].constraints.direction;
            match inherited {
                Some(0.0) => {}
                Some(way) if way * own >= 0.0 && !may_reverse() => {
                    self.inputs[at].constraints.direction = way;
                }
                _ => self.inputs[at].constraints.barred = true,
            }
            derivation.operands.iter().for_each(|&at| self.inputs[at].constraints.pinned = true);
        }
    }

    /// The rows in their canonical order.
    pub fn order(&self, workers: Workers) -> Result<Vec<u32>> {
        let Response { values, weights, .. } = &self.response;
        let tiebreaks: Vec<Column> =
            [values].into_iter().chain(weights).map(|it| it.view()).collect();
        order::canonical(self.rows(), &self.columns(), &tiebreaks, workers)
    }

    /// The same with each vector replaced.
    fn map<'b, 'c>(&'b self, change: impl Fn(&'b Vector<'a>) -> Vector<'c>) -> Data<'c> {
        let input = |input: &'b Input<'a>| Input {
            values: change(&input.values),
            meaning: input.meaning,
            kind: input.kind.clone(),
            origin: input.origin,
            derivation: input.derivation,
            is_cycle: input.is_cycle,
            has_missing: input.has_missing,
            has_sentinels: input.has_sentinels,
            two_values: input.two_values,
            constraints: input.constraints,
        };
        let Response { loss, parameter, values, weights, offsets, exposures } = &self.response;
        let [weights, offsets, exposures] =
            [weights, offsets, exposures].map(|it| it.as_ref().map(&change));
        Data {
            inputs: self.inputs.iter().map(input).collect(),
            response: Response {
                loss: loss.clone(),
                parameter: *parameter,
                values: change(values),
                weights,
                offsets,
                exposures,
            },
            groups: self.groups.clone(),
            named: self.named,
        }
    }

    /// A view of it with some more inputs.
    pub fn with_derived(&self, derivations: &[Derivation]) -> Data<'_> {
        let mut data = self.map(|vector| vector.view().into());
        for &derivation in derivations {
            let values = derivation.values(&self.columns());
            let direction = derivation.direction(|at| self.inputs[at].constraints.direction);
            data.inputs.push(Input {
                has_missing: derivation.operands.iter().any(|&at| self.inputs[at].has_missing)
                    || values.iter().any(|value| value.is_nan()),
                values: ndarray::Array1::from(values).into(),
                meaning: Meaning::Number,
                kind: Kind::Ordered(Roundness::Decimal),
                origin: derivation.operands[0],
                derivation: Some(derivation),
                is_cycle: false,
                has_sentinels: false,
                two_values: None,
                constraints: Constraints {
                    direction: direction.unwrap_or(0.0),
                    ..Default::default()
                },
            });
        }
        data
    }

    /// A copy that borrows nothing, so that another thread may outlive the caller's arrays.
    pub fn to_owned(&self) -> Data<'static> {
        self.map(|vector| vector.to_owned().into())
    }

    /// The same less some `rows`, which are sorted.
    pub fn without_rows(&self, rows: &[usize]) -> Self {
        let kept: Vec<usize> =
            (0..self.rows()).filter(|row| rows.binary_search(row).is_err()).collect();
        let groups =
            self.groups.as_ref().map(|groups| kept.iter().map(|&row| groups[row]).collect());
        Self { groups, ..self.map(|vector| vector.select(Axis(0), &kept).into()) }
    }
}

/// All the rows of `order` or, of over `most`, about that many spread along it.
pub fn spread_along(order: &[u32], most: usize) -> Vec<usize> {
    spread_rows(order.len(), order.len().div_ceil(most).max(1))
        .map(|at| order[at] as usize)
        .collect()
}

/// The lower median of the finite values, or zero if there are none.
pub fn lower_median(values: impl Iterator<Item = f64>) -> f64 {
    let mut finite: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    match finite.len() {
        0 => 0.0,
        count => *finite.select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1,
    }
}

/// That of a column, whatever the order of its rows.
pub fn median_of(column: &Column, order: &[u32]) -> f64 {
    lower_median(spread_along(order, SURVEYED_ROWS).into_iter().map(|row| column[row]))
}
