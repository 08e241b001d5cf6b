//! Guards against the few rows that would otherwise make a term or bend a weight.

use std::borrow::Cow;

use super::products::{BLOCK, gram, sum_over_blocks};
use super::{Feature, Fit, Target};
use crate::Result;
use crate::cholesky::Cholesky;
use crate::simd::Isa;
use crate::tuning::Tuning;
use crate::workers::Workers;

/// Residuals below this share of the target's spread are the ridge's doing, rather than noise.
const LEAST_SPREAD: f64 = 0.01;

/// The target with its outlying residuals from `fit` winsorised, if it is an amount, or with a
/// robust loss scaled to them.
///
/// The limit is a multiple of the Pearson residuals' root mean square. It spares all but the few
/// largest, so that rare events, each of which is far from its mean, are not all cut down.
pub fn robustified<'a>(target: &'a Target, fit: &Fit, tuning: &Tuning) -> Cow<'a, Target> {
    let mut result = Cow::Borrowed(target);
    if let Some(loss) = target.loss.rescaled(target, &fit.means) {
        result.to_mut().loss = loss;
    }
    if !target.loss.scale(tuning).is_amount {
        return result;
    }
    let (means, values) = (&fit.means[0], &target.values[0][..target.rows]);
    let rows = target.residuals(0, means).into_iter().zip(target.curvatures(means));
    let pearson: Vec<f64> =
        rows.take(target.rows).map(|(g, h)| g.abs() / h.sqrt().max(f64::MIN_POSITIVE)).collect();
    let spread = (pearson.iter().map(|size| size * size).sum::<f64>() / target.rows as f64).sqrt();
    let mut limit = tuning.winsor_limit * spread.max(LEAST_SPREAD);
    let mut beyond: Vec<f64> = pearson.iter().copied().filter(|&size| size > limit).collect();
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let events = values.iter().filter(|&&value| value > least).count();
    let most = (tuning.winsor_rows * (events as f64).sqrt()) as usize;
    if beyond.len() > most {
        limit = *beyond.select_nth_unstable_by(most, |a, b| b.total_cmp(a)).1;
    }
    for (row, size) in pearson.into_iter().enumerate().filter(|&(_, size)| size > limit) {
        result.to_mut().values[0][row] = means[row] + (values[row] - means[row]) * limit / size;
    }
    result
}

/// Holds residuals within `limit` times their root mean square, and centres them again.
pub fn clip_outliers(residuals: &mut [f64], limit: f64) {
    let rows = residuals.len() as f64;
    let reach = limit * (Isa::best().dot(residuals, residuals) / rows).sqrt();
    residuals.iter_mut().for_each(|residual| *residual = residual.min(reach).max(-reach));
    let mean = residuals.iter().sum::<f64>() / rows;
    residuals.iter_mut().for_each(|residual| *residual -= mean);
}

/// For each feature, the squared score statistic of the part that the others do not span, were it
/// left out of `fit`: first under the model's variance, then under the empirical (sandwich) one.
///
/// The second is at most the number of rows that the evidence rests on.
pub fn score_tests(
    target: &Target,
    features: &[&Feature],
    ridges: &[f64],
    fit: &Fit,
    dispersion: f64,
    workers: Workers,
) -> Result<Vec<(f64, f64)>> {
    let (isa, size) = (workers.isa, features.len());
    let mut tests = vec![(0.0, 0.0); size];
    for (output, means) in fit.means.iter().enumerate() {
        let (residuals, curvatures) = (target.residuals(output, means), target.curvatures(means));
        let mut matrix = gram(features, target.weighing(&curvatures), workers)?;
        ridges.iter().enumerate().for_each(|(at, ridge)| matrix[(at, at)] += ridge + 1e-9);
        let inverse = Cholesky::new(matrix, isa)?.inverse();
        let workers = workers.for_work(size * size * target.rows / 4);
        let sums = sum_over_blocks((residuals.len(), 2 * size), workers, |rows, totals| {
            let mut scores = vec![0.0; rows.len()];
            for (at, [sum, square]) in totals.as_chunks_mut().0.iter_mut().enumerate() {
                let weight = fit.coefficients[output * size + at];
                scores.fill(0.0);
                for (feature, share) in features.iter().zip(&inverse[at]) {
                    feature.part(&rows).add_to(isa, share / inverse[at][at], &mut scores);
                }
                let model = residuals[rows.clone()].iter().zip(&curvatures[rows.clone()]);
                for (score, (residual, curvature)) in scores.iter_mut().zip(model) {
                    *score *= residual + curvature * *score * weight;
                }
                *sum += isa.dot(&scores, &[1.0; BLOCK][..rows.len()]);
                *square += isa.dot(&scores, &scores);
            }
        })?;
        for (at, (test, [sum, square])) in tests.iter_mut().zip(sums.as_chunks().0).enumerate() {
            test.0 += sum * sum * inverse[at][at] / dispersion;
            test.1 += sum * sum / square.max(f64::MIN_POSITIVE);
        }
    }
    Ok(tests)
}
