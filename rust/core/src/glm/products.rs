//! Products of a design matrix, taken a cache-sized block of rows at a time.
//!
//! How the rows are divided depends on their number alone, so any threads give the same bits.

use std::ops::Range;

use ndarray::Array2;

use super::Feature;
use super::feature::Part;
use crate::Result;
use crate::workers::Workers;

/// Rows in a block: a vector of them leaves most of the first cache to what streams past it.
pub const BLOCK: usize = 1024;
/// The most runs of blocks that are summed apart, and so the most threads that share a sum.
const STRIPS: usize = 16;
/// The features whose products are summed together, which bounds the memory of partial sums.
const PANEL: usize = 32;

/// Adds up the `width` totals to which `task` adds for each block of the (padded) `rows`.
pub fn sum_over_blocks(
    (rows, width): (usize, usize),
    workers: Workers,
    task: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let strip = rows.div_ceil(STRIPS).next_multiple_of(BLOCK);
    let mut sums = workers.map((0..rows).step_by(strip), |first| {
        let mut totals = vec![0.0; width];
        for start in (first..rows.min(first + strip)).step_by(BLOCK) {
            task(start..rows.min(start + BLOCK), &mut totals);
        }
        totals
    })?;
    let mut totals = sums.swap_remove(0);
    sums.iter().for_each(|sum| workers.isa.add_scaled(1.0, sum, &mut totals));
    Ok(totals)
}

/// Each feature's product with `values`.
pub fn dots(features: &[&Feature], values: &[f64], workers: Workers) -> Result<Vec<f64>> {
    let workers = workers.for_work(features.len() * values.len() / 2);
    sum_over_blocks((values.len(), features.len()), workers, |rows, totals| {
        for (total, feature) in totals.iter_mut().zip(features) {
            *total += feature.part(&rows).dot(workers.isa, &values[rows.clone()]);
        }
    })
}

/// The sum of the features, each times its weight, over the (padded) `rows`.
pub fn combination(
    features: &[&Feature],
    weights: &[f64],
    rows: usize,
    workers: Workers,
) -> Result<Vec<f64>> {
    let mut sums = vec![0.0; rows];
    let strip = rows.div_ceil(STRIPS).next_multiple_of(BLOCK);
    let strips = (0..).step_by(strip).zip(sums.chunks_mut(strip));
    workers.for_work(features.len() * rows / 2).map(strips, |(first, sums)| {
        for (start, sums) in (first..).step_by(BLOCK).zip(sums.chunks_mut(BLOCK)) {
            for (feature, &weight) in features.iter().zip(weights) {
                feature.part(&(start..start + sums.len())).add_to(workers.isa, weight, sums);
            }
        }
    })?;
    Ok(sums)
}

/// The rows' weights in a sum of products.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    /// One for each padded row.
    pub values: &'a [f64],
    /// Whether they are all one; two bit sets then need only a popcount.
    pub uniform: bool,
}

/// For each of `left`, its weighted products with all of `right`.
pub fn products(
    left: &[&Feature],
    right: &[&Feature],
    weights: Weights,
    workers: Workers,
) -> Result<Vec<Vec<f64>>> {
    leading_products(left, right, |_| right.len(), weights, workers)
}

/// The matrix of the features' weighted products with one another.
pub fn gram(features: &[&Feature], weights: Weights, workers: Workers) -> Result<Array2<f64>> {
    let rows = leading_products(features, features, |row| row + 1, weights, workers)?;
    let shape = (rows.len(), rows.len());
    Ok(Array2::from_shape_fn(shape, |(row, column)| rows[row.max(column)][row.min(column)]))
}

/// For each position in `left`, the weighted products with the first `count` of `right`.
fn leading_products(
    left: &[&Feature],
    right: &[&Feature],
    count: impl Fn(usize) -> usize + Sync,
    Weights { values: weights, uniform }: Weights,
    workers: Workers,
) -> Result<Vec<Vec<f64>>> {
    let (isa, mut results) = (workers.isa, Vec::with_capacity(left.len()));
    for first in (0..left.len()).step_by(PANEL) {
        let panel = first..left.len().min(first + PANEL);
        let width: usize = panel.clone().map(&count).sum();
        let workers = workers.for_work(width * weights.len() / 4);
        let sums = sum_over_blocks((weights.len(), width), workers, |rows, totals| {
            let others: Vec<Part> = right.iter().map(|feature| feature.part(&rows)).collect();
            let (mut totals, mut weighted) = (totals.iter_mut(), vec![0.0; rows.len()]);
            for at in panel.clone() {
                let (own, mut is_weighted) = (left[at].part(&rows), false);
                for (&other, total) in others[..count(at)].iter().zip(&mut totals) {
                    *total += match (own, other) {
                        (Part::Bits(a), Part::Bits(b)) if uniform => isa.count_both(a, b) as f64,
                        (part, Part::Dense(values)) | (Part::Dense(values), part) if uniform => {
                            part.dot(isa, values)
                        }
                        _ => {
                            if !std::mem::replace(&mut is_weighted, true) {
                                own.times(isa, &weights[rows.clone()], &mut weighted);
                            }
                            other.dot(isa, &weighted)
                        }
                    };
                }
            }
        })?;
        let mut sums = sums.into_iter();
        results.extend(panel.map(|at| sums.by_ref().take(count(at)).collect()));
    }
    Ok(results)
}
