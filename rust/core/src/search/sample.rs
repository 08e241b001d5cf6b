//! The rows on which terms are chosen: all of a small table, a weighted draw from a large one.
//!
//! Real values are rounded here to about seven digits of their spread. A change of unit moves
//! only digits far below those, so the search sees the same bits and makes the same choices.

use std::borrow::Cow;
use std::sync::OnceLock;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::derive::Discovery;
use super::rule::Rule;
use crate::binning::{Binned, Kind, Roundness};
use crate::data::Table;
use crate::glm::{Feature, Outputs, Target, padded};
use crate::simd::Isa;
use crate::term::Clip;
use crate::tuning::Tuning;
use crate::tuning::cuts::{COARSE_CUTS, MAX_CUTS};
use crate::tuning::forest::SHRINKAGE;
use crate::workers::Workers;
use crate::{Column, Result, bits, strided};

const KEPT_COLUMNS: usize = 64;
/// Neighbours in a row-major matrix share cache lines, so this many columns are read at once.
const READ_TOGETHER: usize = 4;

/// Rows, their target and their bins.
pub struct Sample<'a> {
    /// The whole table.
    pub table: Table<'a>,
    /// The table's position of each binned column. They are sorted by content, so that the order
    /// of the table's columns changes nothing, and those that never vary are left out.
    pub positions: Vec<usize>,
    /// The inputs that the search worked out. They are the last binned columns, and their positions
    /// follow the table's.
    pub discoveries: Vec<Discovery>,
    /// The rows drawn, in the table's canonical order, each with the chance that it had. None for
    /// all the rows as they stand.
    drawn: Option<Vec<(usize, f64)>>,
    /// The target at those rows.
    pub target: Target,
    /// Its unweighted residuals under the constant model, the outlying ones winsorised.
    pub residuals: Outputs,
    /// The columns at those rows.
    pub binned: Vec<Binned>,
    /// The first columns' values, kept for linear terms since a draw is dear to gather.
    kept: Vec<OnceLock<Vec<f64>>>,
    /// The instruction set for all work on them.
    pub isa: Isa,
}

/// A sample without its target, to serve for another target of the same table.
#[derive(Debug, Clone)]
pub struct Layout {
    positions: Vec<usize>,
    discoveries: Vec<Discovery>,
    drawn: Option<Vec<(usize, f64)>>,
    binned: Vec<Binned>,
}

impl Layout {
    fn unbinned(columns: &[Column], drawn: Option<Vec<(usize, f64)>>) -> Self {
        let positions = (0..columns.len()).collect();
        Self { positions, discoveries: Vec::new(), drawn, binned: Vec::new() }
    }

    /// The same with only the table's own columns.
    pub fn without_discoveries(mut self) -> Self {
        let own = self.binned.len() - std::mem::take(&mut self.discoveries).len();
        self.positions.truncate(own);
        self.binned.truncate(own);
        self
    }
}

/// Rounds a value of about unit size.
pub fn quantize(value: f64) -> f64 {
    const STEPS: f64 = (1 << 22) as f64;
    (value * STEPS).round_ties_even() / STEPS
}

impl<'a> Sample<'a> {
    /// Draws about `limit` rows at the most, and bins the columns that have a kind.
    pub fn new(
        table: Table<'a>,
        kinds: &[Option<Kind>],
        target: &Target,
        (limit, seed): (usize, u64),
        tuning: &Tuning,
        workers: Workers,
    ) -> Result<Self> {
        let drawn = if target.rows > limit {
            draw(target, table.order, limit, seed, workers)?
        } else {
            table.order.iter().map(|&row| (row as usize, 1.0)).collect()
        };
        let layout = Layout::unbinned(table.columns, Some(drawn));
        Self::on(table, layout, Cow::Borrowed(target), tuning, workers)?
            .binned(kinds, MAX_CUTS, workers)
    }

    /// All the rows, with coarse cuts only.
    pub fn whole(
        table: Table<'a>,
        kinds: &[Option<Kind>],
        target: Target,
        tuning: &Tuning,
        workers: Workers,
    ) -> Result<Self> {
        let layout = Layout::unbinned(table.columns, None);
        Self::on(table, layout, Cow::Owned(target), tuning, workers)?.binned(
            kinds,
            COARSE_CUTS,
            workers,
        )
    }

    /// The rows and bins of a layout, with a target over the whole table.
    pub fn on(
        table: Table<'a>,
        Layout { positions, discoveries, drawn, binned }: Layout,
        whole: Cow<Target>,
        tuning: &Tuning,
        workers: Workers,
    ) -> Result<Self> {
        let mut target = match &drawn {
            Some(drawn) => inversely_weighted(&whole, drawn),
            None => whole.into_owned(),
        };
        workers.isa.vectorize(
            #[inline(always)]
            || {
                for reals in target.values.iter_mut().chain(&mut target.offset) {
                    reals.iter_mut().for_each(|value| *value = quantize(*value));
                }
            },
        );
        target.weights.iter_mut().for_each(|weight| *weight = f64::from(*weight as f32));
        let residuals = target.robust_null_residuals(tuning, workers)?;
        let kept = vec![OnceLock::new(); drawn.as_ref().map_or(0, |_| KEPT_COLUMNS)];
        let isa = workers.isa;
        Ok(Self { table, positions, discoveries, kept, drawn, target, residuals, binned, isa })
    }

    /// What is left without the target.
    pub fn into_layout(self) -> Layout {
        let Self { positions, discoveries, drawn, binned, .. } = self;
        Layout { positions, discoveries, drawn, binned }
    }

    /// Takes in some derived inputs as further columns.
    pub fn extend(&mut self, discoveries: Vec<Discovery>, workers: Workers) -> Result<()> {
        let (first, kind) = (self.binned.len(), Kind::Ordered(Roundness::Decimal));
        for discovery in discoveries {
            self.positions.push(self.table.columns.len() + self.discoveries.len());
            self.discoveries.push(discovery);
        }
        let bin = |column| Binned::new((&self.values(column), None), (&kind, MAX_CUTS), Vec::new);
        let binned = workers.for_work(self.rows() * 64).map(first..self.positions.len(), bin)?;
        self.binned.extend(binned);
        Ok(())
    }

    /// The binned column that has some `position` in the table.
    pub fn column_at(&self, position: usize) -> Option<usize> {
        self.positions.iter().position(|&own| own == position)
    }

    /// The number of binned columns that are the table's own.
    pub fn own_columns(&self) -> usize {
        self.positions.len() - self.discoveries.len()
    }

    /// The other columns, each with what it is.
    pub fn derived(&self) -> impl Iterator<Item = (usize, &Discovery)> {
        (self.own_columns()..).zip(&self.discoveries)
    }

    fn binned(mut self, kinds: &[Option<Kind>], cuts: usize, workers: Workers) -> Result<Self> {
        let usable = kinds.iter().enumerate().filter_map(|(at, kind)| Some((at, kind.as_ref()?)));
        let usable: Vec<(usize, &Kind)> = usable.collect();
        let order = self.drawn.is_none().then_some(self.table.order);
        let bin = |(&(column, kind), values): (&(usize, &Kind), Vec<f64>)| {
            let effects = || self.level_effects(&values, kind, self.weighted_residuals());
            (column, Binned::new((&values, order), (kind, cuts), effects))
        };
        let groups = workers.for_work(kinds.len() * self.rows() * 16).map(
            usable.chunks(READ_TOGETHER),
            |group| {
                let columns: Vec<Column> =
                    group.iter().map(|&(at, _)| self.table.columns[at]).collect();
                group.iter().zip(self.read(&columns)).map(bin).collect::<Vec<_>>()
            },
        )?;
        let mut binned: Vec<_> = groups.into_iter().flatten().collect();
        binned.retain(|(_, binned)| binned.varies);
        binned.sort_by(|(_, first), (_, second)| {
            let (first, second) = (&first.fine.bins, &second.fine.bins);
            let Some(order) = order else { return first.cmp(second) };
            let rows = || order.iter().map(|&row| row as usize);
            rows().map(|row| first[row]).cmp(rows().map(|row| second[row]))
        });
        (self.positions, self.binned) = binned.into_iter().unzip();
        Ok(self)
    }

    /// Groups again the categories that share bins, by `residuals` free of the other columns' effects.
    pub fn regroup(&mut self, kinds: &[Option<Kind>], residuals: &Outputs) {
        for column in 0..self.binned.len() {
            if let (true, Some(kind)) =
                (self.binned[column].is_grouped(), &kinds[self.positions[column]])
            {
                let codes = self.values(column);
                let effects =
                    || self.level_effects(&codes, kind, self.target.weighted(residuals.clone()));
                self.binned[column] = Binned::new((&codes, None), (kind, MAX_CUTS), effects);
            }
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.target.rows
    }

    /// The `residuals` times the rows' weights.
    pub fn weighted_residuals(&self) -> Outputs {
        self.target.weighted(self.residuals.clone())
    }

    /// A feature's squared covariance with the `residuals`, summed over the outputs.
    pub fn covariance_with_target(&self, feature: &Feature) -> f64 {
        self.weighted_residuals().iter().map(|values| feature.dot(self.isa, values).powi(2)).sum()
    }

    /// One column's values.
    pub fn values(&self, column: usize) -> Vec<f64> {
        if let Some(at) = column.checked_sub(self.own_columns()) {
            let Discovery { derivation, columns, .. } = self.discoveries[at];
            let [first, second] = columns.map(|column| self.kept_values(column));
            return derivation.operator.combine(&Column::from(&first), &Column::from(&second));
        }
        self.read(&[self.table.columns[self.positions[column]]]).swap_remove(0)
    }

    /// The same, from those that are kept if it is one of them.
    fn kept_values(&self, column: usize) -> Vec<f64> {
        let kept = self.kept.get(column).map(|kept| kept.get_or_init(|| self.values(column)));
        kept.cloned().unwrap_or_else(|| self.values(column))
    }

    /// Some of the table's columns at its rows.
    fn read(&self, columns: &[Column]) -> Vec<Vec<f64>> {
        let Some(drawn) = &self.drawn else { return strided::to_vecs(columns) };
        let mut copies: Vec<_> = columns.iter().map(|_| Vec::with_capacity(drawn.len())).collect();
        for rows in drawn.chunks(strided::BLOCK) {
            for (copy, column) in copies.iter_mut().zip(columns) {
                copy.extend(rows.iter().map(|&(row, _)| column[row]));
            }
        }
        copies
    }

    /// Each row's group, if the table has groups.
    pub fn groups(&self) -> Option<Vec<u32>> {
        let labels = self.table.groups?.labels;
        let pick = |rows: &Vec<(usize, _)>| rows.iter().map(|&(row, _)| labels[row]).collect();
        Some(self.drawn.as_ref().map_or_else(|| labels.to_vec(), pick))
    }

    /// The part of a bit set over the whole table that falls in the sample.
    pub fn restrict(&self, set: &[u64]) -> Vec<u64> {
        let pick =
            |rows: &Vec<(usize, _)>| bits::pack(rows.iter().map(|it| bits::contains(set, it.0)));
        self.drawn.as_ref().map_or_else(|| set.to_vec(), pick)
    }

    /// The rows that meet `rule`.
    pub fn cover(&self, rule: &Rule) -> Vec<u64> {
        let mut rows = bits::all(self.rows());
        rule.tests()
            .iter()
            .for_each(|test| test.keep(self.isa, &self.binned[test.column], &mut rows));
        rows
    }

    /// A column clipped and standardised, with the mean and deviation removed.
    pub fn standardized(&self, column: usize, clip: Clip) -> (Vec<f64>, f64, f64) {
        let mut values = self.kept_values(column);
        self.isa.vectorize(
            #[inline(always)]
            || clip.apply(&mut values),
        );
        self.standardize(values)
    }

    /// Any values standardised, with the mean and deviation removed.
    pub fn standardize(&self, values: Vec<f64>) -> (Vec<f64>, f64, f64) {
        let (mut values, mean, spread) =
            Feature::standardized(values, &self.target.weights, self.rows());
        self.isa.vectorize(
            #[inline(always)]
            || values.iter_mut().for_each(|value| *value = quantize(*value)),
        );
        (values, mean, spread)
    }

    /// Each category's shrunken mean of the output that they tell most of, and the squared error
    /// that its own means remove from all outputs.
    fn level_effects(&self, codes: &[f64], kind: &Kind, residuals: Outputs) -> Vec<(f64, f64)> {
        let &Kind::Categories(count) = kind else { return Vec::new() };
        let (mut effects, mut most) = (vec![(0.0, 0.0); count], 0.0);
        for residuals in residuals {
            // The extra weight keeps categories of a few rows from crowding out real ones.
            let mut sums = vec![(0.0, f64::from(SHRINKAGE)); count];
            for ((&code, residual), weight) in codes.iter().zip(residuals).zip(&self.target.weights)
            {
                if code >= 0.0 {
                    sums[code as usize].0 += residual;
                    sums[code as usize].1 += weight;
                }
            }
            let gain: f64 = sums.iter().map(|(sum, weight)| sum * sum / weight).sum();
            for (effect, (sum, weight)) in effects.iter_mut().zip(sums) {
                *effect = (
                    if gain > most { sum / weight } else { effect.0 },
                    effect.1 + sum * sum / weight,
                );
            }
            most = gain.max(most);
        }
        effects
    }
}

/// Poisson importance sampling, which keeps rare classes and unusual values more often.
fn draw(
    target: &Target,
    order: &[u32],
    limit: usize,
    seed: u64,
    workers: Workers,
) -> Result<Vec<(usize, f64)>> {
    let mut chances = target.loss.influences(target, &target.null_residuals(workers)?);
    chances.truncate(target.rows);
    let weights = &target.weights[..target.rows];
    let typical = workers.isa.dot(&chances, weights) / target.total_weight();
    chances
        .iter_mut()
        .zip(weights)
        .for_each(|(own, weight)| *own = weight * (typical + *own + 1e-12));
    // Holding chances at one leaves their total short, so it is scaled again until it is not.
    for _ in 0..5 {
        let scale = limit as f64 / chances.iter().sum::<f64>();
        if (scale - 1.0).abs() < 1e-3 && chances.iter().all(|&chance| chance <= 1.0) {
            break;
        }
        chances.iter_mut().for_each(|chance| *chance = (*chance * scale).min(1.0));
    }
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let rows = order.iter().map(|&row| (row as usize, chances[row as usize]));
    Ok(rows.filter(|&(_, chance)| random.random::<f64>() < chance).collect())
}

/// The target at the rows that were drawn, each weighted by the inverse of its chance.
fn inversely_weighted(target: &Target, drawn: &[(usize, f64)]) -> Target {
    let mut weights = padded(drawn.iter().map(|&(row, chance)| target.weights[row] / chance));
    let mean = weights.iter().sum::<f64>() / drawn.len() as f64;
    weights.iter_mut().for_each(|weight| *weight /= mean);
    let rows: Vec<usize> = drawn.iter().map(|&(row, _)| row).collect();
    Target {
        uniform: target.uniform && rows.len() == target.rows,
        ..target.restricted(&rows, weights)
    }
}
