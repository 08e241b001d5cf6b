//! The rows on which terms are chosen: all of a small table, a weighted draw from a large one.
//!
//! Real values are rounded here to about seven digits of their spread. A change of unit moves
//! only digits far below those, so the search sees the same bits and makes the same choices.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::rule::Rule;
use crate::binning::{Binned, Kind};
use crate::glm::{Feature, Outputs, Target, padded};
use crate::simd::Isa;
use crate::term::Clip;
use crate::workers::Workers;
use crate::{Column, Result, bits};

/// Rows, their target and their bins.
pub struct Sample<'a> {
    columns: &'a [Column<'a>],
    /// The table's position of each binned column. They are sorted by content, so that the order
    /// of the table's columns changes nothing, and those that never vary are left out.
    pub positions: Vec<usize>,
    /// The rows drawn, unless all were.
    drawn: Option<Vec<usize>>,
    /// The target at those rows.
    pub target: Target,
    /// Its unweighted residuals under the constant model.
    pub residuals: Outputs,
    /// The columns at those rows.
    pub binned: Vec<Binned>,
    /// The instruction set for all work on them.
    pub isa: Isa,
}

/// Rounds a value of about unit size.
pub fn quantize(value: f64) -> f64 {
    const STEPS: f64 = (1 << 22) as f64;
    (value * STEPS).round_ties_even() / STEPS
}

impl<'a> Sample<'a> {
    /// Draws about `limit` rows at the most, and bins the columns that have a kind.
    pub fn new(
        columns: &'a [Column<'a>],
        kinds: &[Option<Kind>],
        mut target: Target,
        (limit, seed): (usize, u64),
        workers: Workers,
    ) -> Result<Self> {
        let reals = target.values.iter_mut().chain(&mut target.offset).flatten();
        reals.for_each(|value| *value = quantize(*value));
        target.weights.iter_mut().for_each(|weight| *weight = f64::from(*weight as f32));
        let drawn =
            (target.rows > limit).then(|| draw(&mut target, limit, seed, workers)).transpose()?;
        let residuals = target.null_residuals(workers)?;
        let (positions, binned) = ((0..columns.len()).collect(), Vec::new());
        let mut sample =
            Self { columns, positions, drawn, target, residuals, binned, isa: workers.isa };
        let work = columns.len() * sample.rows() * 16;
        let usable = kinds.iter().enumerate().filter_map(|(at, kind)| Some((at, kind.as_ref()?)));
        let mut binned = workers.for_work(work).map(usable, |(column, kind)| {
            let values = sample.values(column);
            (
                column,
                Binned::new(&values, kind, || {
                    sample.level_effects(&values, kind, sample.weighted_residuals())
                }),
            )
        })?;
        binned.retain(|(_, binned)| binned.varies);
        binned.sort_by(|a, b| a.1.fine.bins.cmp(&b.1.fine.bins));
        (sample.positions, sample.binned) = binned.into_iter().unzip();
        Ok(sample)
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
                self.binned[column] = Binned::new(&codes, kind, effects);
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

    /// One column's values.
    pub fn values(&self, column: usize) -> Vec<f64> {
        let column = &self.columns[self.positions[column]];
        self.drawn
            .as_ref()
            .map_or_else(|| column.to_vec(), |rows| rows.iter().map(|&row| column[row]).collect())
    }

    /// The part of a bit set over the whole table that falls in the sample.
    pub fn restrict(&self, set: &[u64]) -> Vec<u64> {
        let pick = |rows: &Vec<usize>| bits::pack(rows.iter().map(|&row| bits::contains(set, row)));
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
        let values = self.values(column).into_iter().map(|value| clip.apply(value));
        let (mut values, mean, spread) = Feature::standardized(values, &self.target.weights);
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
            let mut sums = vec![(0.0, 5.0); count];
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

/// Poisson importance sampling, which keeps rare classes and unusual values more often, with
/// inverse-probability weights.
fn draw(target: &mut Target, limit: usize, seed: u64, workers: Workers) -> Result<Vec<usize>> {
    let (rows, influences) =
        (target.rows, target.loss.influences(target, &target.null_residuals(workers)?));
    let weighted = || target.weights.iter().zip(&influences).take(rows);
    let typical = weighted().map(|(weight, by)| weight * by).sum::<f64>() / target.total_weight();
    let importance: Vec<f64> =
        weighted().map(|(weight, by)| weight * (typical + by + 1e-12)).collect();
    let mut scale = limit as f64 / importance.iter().sum::<f64>();
    for _ in 0..4 {
        scale *= limit as f64
            / importance.iter().map(|importance| (importance * scale).min(1.0)).sum::<f64>();
    }
    let chance = |row: usize| (importance[row] * scale).min(1.0);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let drawn: Vec<usize> = (0..rows).filter(|&row| random.random::<f64>() < chance(row)).collect();

    let mut weights = padded(drawn.iter().map(|&row| target.weights[row] / chance(row)));
    let mean = weights.iter().sum::<f64>() / drawn.len() as f64;
    weights.iter_mut().for_each(|weight| *weight /= mean);
    *target = target.restricted(&drawn, weights);
    Ok(drawn)
}
