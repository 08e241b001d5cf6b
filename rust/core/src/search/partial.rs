//! What each column says beside all the others, in one linear regression.
//!
//! A column may say nothing alone and much beside another, as do two like columns whose difference
//! matters. No single move of the search would bring either in.

use ndarray::Array2;

use super::sample::Sample;
use crate::Result;
use crate::binning::Scale;
use crate::cholesky::Cholesky;
use crate::glm::Feature;
use crate::glm::products::{Weights, dots, gram};
use crate::tuning::start::ROWS_PER_COLUMN;
use crate::workers::Workers;

/// For each of the sample's columns, the chi-squared statistic of its weight, summed over the
/// outputs. It is none but for up to `most` of the `ranked` columns, ordered or of two values.
pub fn statistics(
    sample: &Sample,
    ranked: &[usize],
    most: usize,
    workers: Workers,
) -> Result<Vec<Option<f64>>> {
    let (target, isa) = (&sample.target, sample.isa);
    let feature = |&column: &usize| {
        let binned = &sample.binned[column];
        let values = match binned.scale {
            Scale::Ordered { .. } => sample.standardized(column, binned.line()?).0,
            Scale::Categories(_) if binned.own_levels() == 2 => {
                let is_last = |&bin: &u8| f64::from(usize::from(bin) + 1 == binned.fine.ends.len());
                let flags = binned.fine.bins[..target.rows].iter().map(is_last);
                Feature::standardized(flags.collect(), &target.weights, target.rows).0
            }
            Scale::Categories(_) => return None,
        };
        Some((column, Feature::Dense(values)))
    };
    let (columns, features): (Vec<usize>, Vec<Feature>) =
        ranked.iter().filter_map(feature).take(most.min(target.rows / ROWS_PER_COLUMN)).unzip();
    let mut statistics = vec![None; sample.binned.len()];
    if columns.is_empty() {
        return Ok(statistics);
    }
    let features: Vec<&Feature> = features.iter().collect();
    let weights = Weights { values: &target.weights, uniform: target.uniform };
    // The ridge of one row keeps copies apart.
    let products = gram(&features, weights, workers)? + Array2::<f64>::eye(columns.len());
    let inverse = Cholesky::new(products, isa)?.inverse();
    for residuals in sample.weighted_residuals() {
        let scores = dots(&features, &residuals, workers)?;
        let weights: Vec<f64> = inverse.iter().map(|row| isa.dot(row, &scores)).collect();
        let total = isa.dot(&residuals, &residuals);
        // The forest chose among all the columns, so all of them count against the fit.
        let freedom = target.rows.saturating_sub(sample.binned.len() + 1) as f64;
        let left = (total - isa.dot(&weights, &scores)).max(1e-9 * total);
        let noise = (left / freedom).min(total / target.rows as f64).max(f64::MIN_POSITIVE);
        for (at, &column) in columns.iter().enumerate() {
            *statistics[column].get_or_insert(0.0) += weights[at].powi(2) / inverse[at][at] / noise;
        }
    }
    Ok(statistics)
}
