//! What the rows show before and after a fit. Each finding that changes the model has its note.

use super::input::{Data, Input, Meaning, spread_along};
use super::keys::{Role, find_key};
use super::outliers::gross_errors;
use super::redundancy::{copies, is_sorted_by, numbered_rows};
use super::time::counts_time;
use crate::binning::{self, Kind, sort};
use crate::decimal::decimal;
use crate::loss::{Family, Link};
use crate::term::Derivation;
use crate::tuning::copies::FEWEST_ROWS;
use crate::workers::Workers;
use crate::{Column, Result};

/// The rows on which a column is compared with the target.
const LEAK_ROWS: usize = 4096;
const LEAK_BINS: usize = 50;
/// So few rows can all be told apart by luck, and somewhat more need a closer fit.
const LUCKY_ROWS: f64 = 50.0;
/// A column gives the target away if it leaves less than this share of the variance of a class,
const UNEXPLAINED_CLASS: f64 = 0.1;
/// or of an amount's ranks.
const UNEXPLAINED_RANK: f64 = 0.02;
/// The rows from which a column's usual range is taken.
const RANGE_ROWS: usize = 500;
/// At least this many values lie beyond each end of it, so that no end tells of one person's.
const FEWEST_BEYOND: usize = 5;

/// Something that a reader of the model must know. The caller puts it into words.
#[derive(Debug, Clone, PartialEq)]
pub enum Note {
    /// So many rows were left out, as their targets were gross errors.
    GrossErrors(usize),
    /// This column only numbers rows that were sorted by the target.
    RowNumber(usize),
    /// This column names groups of rows. These were its values, for which it now holds codes.
    Key(usize, Vec<f64>),
    /// This column all but gives the target away.
    Leak(usize),
    /// Where this column's numbers usually lie, and whether zero is usual too.
    UsualRange(usize, (f64, f64), bool),
    /// This input counts time, and its slope goes on past the training rows, up to this value.
    Trend(usize, f64),
}

/// Data that has been inspected.
#[derive(Debug)]
pub struct Inspected<'a> {
    /// Redundant inputs are barred, and a key is a category.
    pub data: Data<'a>,
    /// The rows' canonical order.
    pub order: Vec<u32>,
    /// The position of the column that gave the groups.
    pub key: Option<usize>,
    /// The columns that may only number the rows, and so need more evidence.
    pub doubtful: Vec<usize>,
    /// What was found.
    pub notes: Vec<Note>,
}

impl<'a> Inspected<'a> {
    /// Takes the data as it is, but for targets beyond a `gap` that no column explains.
    pub fn new(mut data: Data<'a>, gap: Option<f64>, workers: Workers) -> Result<Self> {
        data.inherit_constraints();
        let mut notes = Vec::new();
        if let Some(gap) = gap {
            let columns: Vec<_> =
                data.inputs.iter().map(|it| (it.values.view(), it.is_ordered())).collect();
            let errors = gross_errors(&data.response.values.view(), &columns, gap);
            if !errors.is_empty() {
                data = data.without_rows(&errors);
                notes.push(Note::GrossErrors(errors.len()));
            }
        }
        Ok(Self { order: data.order(workers)?, data, key: None, doubtful: Vec::new(), notes })
    }

    /// A view of it with some more inputs.
    pub fn with_derived(&self, derivations: &[Derivation]) -> Inspected<'_> {
        Inspected {
            data: self.data.with_derived(derivations),
            order: self.order.clone(),
            key: self.key,
            doubtful: self.doubtful.clone(),
            notes: self.notes.clone(),
        }
    }

    /// Bars row numbers and copies, and looks for a key if no groups were given.
    pub fn screen_columns(&mut self) -> Result<()> {
        let link = Family::named(&self.data.response.loss)?.link;
        let mut target = self.data.response.values.clone();
        if link == Link::Hazard {
            target.mapv_inplace(f64::abs);
        }
        if self.data.rows() >= FEWEST_ROWS {
            self.find_row_numbers(&target.view(), link.is_for_classes());
            for copy in copies(self.data.own_columns(), &self.order) {
                self.bar(copy);
            }
        }
        if self.data.groups.is_none() {
            self.find_groups(&target.view());
        }
        Ok(())
    }

    fn bar(&mut self, column: usize) {
        let own = self.data.inputs.iter_mut().filter(|input| input.origin == column);
        own.for_each(|input| input.constraints.barred = true);
    }

    fn find_row_numbers(&mut self, target: &Column, is_class: bool) {
        let count = self.data.own_columns().len();
        for column in (0..count).filter(|_| self.data.named && count > 1).collect::<Vec<_>>() {
            let input = &self.data.inputs[column];
            let Some(rows) = numbered_rows(input).filter(|_| !input.constraints.pinned) else {
                continue;
            };
            // A count that starts near zero is seldom more than a row number, as a year is.
            if input.values[rows[0]] <= rows.len() as f64 {
                self.doubtful.push(column);
            }
            if is_sorted_by(target, &rows, is_class) {
                self.bar(column);
                self.notes.push(Note::RowNumber(column));
            }
        }
    }

    fn find_groups(&mut self, target: &Column) {
        let role = |input: &Input| match input.meaning {
            _ if input.constraints.pinned || input.has_sentinels => Role::Other,
            Meaning::Category => Role::Names,
            Meaning::Number => Role::Numbers,
            _ => Role::Other,
        };
        let usable = self.data.own_columns().iter().filter(|input| !input.constraints.barred);
        let columns: Vec<_> =
            usable.clone().map(|input| (input.values.view(), role(input))).collect();
        let found = find_key(&columns, target, &self.order);
        let Some(key) = found.and_then(|at| usable.clone().nth(at)).map(|input| input.origin)
        else {
            return;
        };
        let input = &mut self.data.inputs[key];
        let mut labels: Vec<f64> = input.values.iter().copied().filter(|it| !it.is_nan()).collect();
        sort(&mut labels);
        labels.dedup();
        let code = |value: f64| labels.partition_point(|&label| label < value);
        let mut groups: Vec<u32> = input.values.iter().map(|&value| code(value) as u32).collect();
        // A row without a key is a group of its own.
        let alone = self.order.iter().filter(|&&row| input.values[row as usize].is_nan());
        alone.zip(labels.len() as u32..).for_each(|(&row, group)| groups[row as usize] = group);
        self.data.groups = Some(groups);
        if input.meaning == Meaning::Number {
            input.values =
                input.values.mapv(|it| if it.is_nan() { it } else { code(it) as f64 }).into();
            (input.meaning, input.kind) = (Meaning::Category, Kind::Categories(labels.len()));
        }
        self.key = Some(key);
        self.notes.push(Note::Key(key, labels));
    }

    /// All the notes, with those on the `inputs` that a model came to read.
    pub fn notes_for(&self, inputs: impl Iterator<Item = usize>) -> Result<Vec<Note>> {
        let (data, mut notes) = (&self.data, self.notes.clone());
        // An exposure or an offset is read too, though by no term.
        let has_role =
            |&at: &usize| data.inputs[at].constraints.barred && data.inputs[at].constraints.pinned;
        let with_operands = |at: usize| {
            data.inputs[at].derivation.into_iter().flat_map(|it| it.operands).chain([at])
        };
        let mut inputs: Vec<usize> =
            inputs.flat_map(with_operands).chain((0..data.inputs.len()).filter(has_role)).collect();
        inputs.sort_unstable();
        inputs.dedup();
        let (rows, few) =
            (spread_along(&self.order, LEAK_ROWS), spread_along(&self.order, RANGE_ROWS));
        let outcomes = Outcome::all_of(data, &rows)?;
        let gives_away = |bins: Vec<usize>| outcomes.iter().any(|it| it.follows_from(&bins));
        for (at, input) in inputs.into_iter().map(|at| (at, &data.inputs[at])) {
            let leak = Note::Leak(input.origin);
            // Neither operand gives away what only their combination does.
            if input.derivation.is_some() {
                continue;
            }
            // A series may follow its own time closely.
            if !has_role(&at)
                && !notes.contains(&leak)
                && gives_away(bins_of(input, &rows))
                && !counts_time(input)
            {
                notes.push(leak);
            }
            let is_amount = matches!(input.meaning, Meaning::Number | Meaning::Duration);
            if is_amount && input.two_values.is_none() {
                notes.extend(usual_range(at, few.iter().map(|&row| input.values[row]).collect()));
            }
        }
        Ok(notes)
    }
}

/// What a column might give away.
enum Outcome {
    Classes(Vec<usize>),
    Ranks(Vec<f64>),
}

impl Outcome {
    fn all_of(data: &Data, rows: &[usize]) -> Result<Vec<Self>> {
        let values = || rows.iter().map(|&row| data.response.values[row]);
        Ok(match Family::named(&data.response.loss)?.link {
            Link::Hazard => vec![
                Self::Classes(values().map(|time| usize::from(time.is_sign_positive())).collect()),
                Self::Ranks(ranks(&values().map(f64::abs).collect::<Vec<_>>())),
            ],
            link if link.is_for_classes() => {
                vec![Self::Classes(values().map(|it| it as usize).collect())]
            }
            _ => vec![Self::Ranks(ranks(&values().collect::<Vec<_>>()))],
        })
    }

    /// Whether some bins leave hardly any of its variance, allowing for their number.
    fn follows_from(&self, bins: &[usize]) -> bool {
        let mut sizes = vec![0.0; bins.iter().max().map_or(0, |last| last + 1)];
        bins.iter().for_each(|&bin| sizes[bin] += 1.0);
        // The sum of squares of some values, in all and within the bins.
        let squares = |value: &dyn Fn(usize) -> f64| {
            let (mut sums, mut square) = (vec![0.0; sizes.len()], 0.0);
            for (row, &bin) in bins.iter().enumerate() {
                (sums[bin], square) = (sums[bin] + value(row), square + value(row).powi(2));
            }
            let between =
                sums.iter().zip(&sizes).map(|(sum, size)| sum * sum / f64::max(*size, 1.0));
            (
                square - sums.iter().sum::<f64>().powi(2) / bins.len() as f64,
                square - between.sum::<f64>(),
            )
        };
        let ((total, within), most) = match self {
            Self::Ranks(ranks) => (squares(&|row| ranks[row] - 0.5), UNEXPLAINED_RANK),
            Self::Classes(classes) => {
                let each = (0..=classes.iter().copied().max().unwrap_or(0))
                    .map(|class| squares(&|row| f64::from(classes[row] == class)));
                (
                    each.fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1)),
                    UNEXPLAINED_CLASS,
                )
            }
        };
        let (rows, used) =
            (bins.len() as f64, sizes.iter().filter(|&&size| size > 0.0).count() as f64);
        within * (rows - 1.0) < most * (1.0 - LUCKY_ROWS / rows) * total * (rows - used)
    }
}

/// For each value, the share of those below it, counting half of its ties.
fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sort(&mut sorted);
    let rank = |&value: &f64| {
        let below = sorted.partition_point(|&it| it < value);
        let through = sorted.partition_point(|&it| it <= value);
        (below + through) as f64 / (2 * values.len()) as f64
    };
    values.iter().map(rank).collect()
}

/// Each row's category, or its bin of equally many rows. Missing values have bin zero.
fn bins_of(input: &Input, rows: &[usize]) -> Vec<usize> {
    let values: Vec<f64> = rows.iter().map(|&row| input.values[row]).collect();
    if input.has_levels() {
        return values.iter().map(|&it| if it.is_nan() { 0 } else { 1 + it as usize }).collect();
    }
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sort(&mut sorted);
    let count = LEAK_BINS.min(sorted.len() / 4);
    let edges: Vec<f64> = (1..count).map(|at| sorted[at * sorted.len() / count - 1]).collect();
    binning::bins_of(&values, &edges)[..values.len()].iter().map(|&bin| bin.into()).collect()
}

/// The middle nine tenths of some values, rounded outwards. Zero is the same in any unit, so it
/// tells nothing and is passed over.
fn usual_range(column: usize, mut values: Vec<f64>) -> Option<Note> {
    let has_zeros = values.contains(&0.0);
    values.retain(|&value| value.is_finite() && value != 0.0);
    (values.len() >= 4 * FEWEST_BEYOND).then(|| sort(&mut values))?;
    let tail = (values.len() / 20).max(FEWEST_BEYOND);
    let (low, high) = (values[tail], values[values.len() - 1 - tail]);
    let width = if high > low { high - low } else { low.abs() };
    let down = |end: f64| {
        let exponent = width.min(end.abs()).log10().floor() as i32;
        decimal((end / decimal(1.0, exponent) + 1e-9).floor(), exponent)
    };
    let is_ordinary = low.abs().min(high.abs()).min(width) > 1e-300 && high.max(-low) < 1e300;
    is_ordinary.then(|| Note::UsualRange(column, (down(low), -down(-high)), has_zeros))
}
