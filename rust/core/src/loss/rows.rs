//! The passes over a target's rows that losses share.

use crate::Result;
use crate::glm::products::BLOCK;
use crate::glm::{Outputs, Target};
use crate::simd::Isa;
use crate::workers::Workers;

/// The median absolute error of a standard normal.
const NORMAL_MEDIAN_ERROR: f64 = 0.6745;
/// A perfect fit still needs a scale. Targets are standardised, so this is relative to their own.
const LEAST_SPREAD: f64 = 0.01;

/// `Loss::evaluate` for one output, from a row's mean and loss given its score and value.
#[inline(always)]
pub fn evaluate_rows(
    workers: Workers,
    target: &Target,
    scores: &mut Outputs,
    row: impl Fn(f64, f64) -> (f64, f64) + Sync,
) -> Result<f64> {
    let blocks = scores[0].chunks_mut(BLOCK).zip(target.values[0].chunks(BLOCK));
    let blocks = blocks.zip(target.weights.chunks(BLOCK));
    let sums = workers.for_work(4 * target.rows).map(blocks, |((scores, values), weights)| {
        let mut losses = vec![0.0; scores.len()];
        workers.isa.vectorize(
            #[inline(always)]
            || {
                for ((score, &y), loss) in scores.iter_mut().zip(values).zip(&mut losses) {
                    (*score, *loss) = row(*score, y);
                }
            },
        );
        workers.isa.dot(&losses, weights)
    })?;
    Ok(sums.into_iter().sum())
}

/// For one output, each row's weight times a function of its mean and value.
#[inline(always)]
pub fn weighted_rows(target: &Target, means: &[f64], row: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut results = target.weights.clone();
    Isa::best().vectorize(
        #[inline(always)]
        || {
            for ((result, &mean), &y) in results.iter_mut().zip(means).zip(&target.values[0]) {
                *result *= row(mean, y);
            }
        },
    );
    results
}

/// Multiplies each value by its factor.
pub fn multiply(values: &mut [f64], factors: &[f64]) {
    values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
}

/// `Loss::residuals` of an exponential family under its canonical link.
pub fn canonical_residuals(target: &Target, output: usize, means: &[f64]) -> Vec<f64> {
    let rows = target.values[output].iter().zip(means).zip(&target.weights);
    rows.map(|((y, mean), weight)| weight * (y - mean)).collect()
}

/// Pearson's estimate of the dispersion of one output.
pub fn pearson_dispersion(target: &Target, means: &Outputs, parameters: usize) -> f64 {
    let freedom = target.rows.saturating_sub(parameters).max(1) as f64;
    let residuals = target.residuals(0, &means[0]);
    let expected = target.sum(&target.curvatures(&means[0])) * freedom / target.rows as f64;
    Isa::best().dot(&residuals, &residuals) / expected
}

/// Each row's weight over the mean weight of its class, which is one of `count`.
pub fn over_class_means(
    target: &Target,
    count: usize,
    class_of: impl Fn(usize) -> usize,
) -> Vec<f64> {
    let classes: Vec<usize> = (0..target.rows).map(class_of).collect();
    let (mut totals, mut sizes) = (vec![f64::MIN_POSITIVE; count], vec![0.0; count]);
    for (&class, weight) in classes.iter().zip(&target.weights) {
        totals[class] += weight;
        sizes[class] += 1.0;
    }
    let rows = classes.into_iter().zip(&target.weights);
    rows.map(|(class, weight)| weight * sizes[class] / totals[class]).collect()
}

/// Weighted curvatures, moved a `share` of the way to their mean, which is kept above zero.
pub fn toward_mean(target: &Target, mut curvatures: Vec<f64>, share: f64) -> Vec<f64> {
    let mean = target.sum(&curvatures).max(1e-2) / target.total_weight();
    let rows = curvatures.iter_mut().zip(&target.weights);
    rows.for_each(|(own, weight)| *own = (1.0 - share) * *own + share * mean * weight);
    curvatures
}

/// The least of the rows' `values` that has a share `level` of the weight at or below it.
pub fn weighted_quantile(target: &Target, values: impl Iterator<Item = f64>, level: f64) -> f64 {
    quantile_of(values.zip(target.weights.iter().copied()).take(target.rows).collect(), level)
}

/// The lower quantile of some values, each with its weight.
pub fn quantile_of(mut rows: Vec<(f64, f64)>, level: f64) -> f64 {
    let mut wanted = level * rows.iter().map(|&(_, weight)| weight).sum::<f64>();
    let mut rest = &mut rows[..];
    while rest.len() > 1 {
        let middle = rest.len() / 2;
        rest.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = rest.split_at_mut(middle);
        let weight: f64 = lower.iter().map(|row| row.1).sum();
        (rest, wanted) = if weight >= wanted { (lower, wanted) } else { (upper, wanted - weight) };
    }
    rest[0].0
}

/// The errors' standard deviation, as their median absolute deviation from the median gives it.
///
/// Rows that tie with the target's median are left out, as those of a target that is mostly zero
/// would make it vanish.
pub fn robust_spread(target: &Target, means: &[f64]) -> f64 {
    let values = &target.values[0][..target.rows];
    let errors = || values.iter().zip(means).map(|(y, mean)| y - mean);
    let middle = weighted_quantile(target, errors(), 0.5);
    let median = weighted_quantile(target, values.iter().copied(), 0.5);
    let has_ties = (2..target.rows).contains(&values.iter().filter(|&&y| y == median).count());
    let deviations =
        errors().map(|error| (error - middle).abs()).zip(target.weights.iter().copied());
    let untied = deviations.zip(values).filter(|&(_, &y)| !has_ties || y != median);
    (quantile_of(untied.map(|(row, _)| row).collect(), 0.5) / NORMAL_MEDIAN_ERROR).max(LEAST_SPREAD)
}
