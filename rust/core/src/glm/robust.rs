//! Guards against the few rows that would otherwise make a term or bend a weight.

use std::borrow::Cow;

use super::products::{gram, sum_over_blocks};
use super::{Feature, Fit, Part, Prior, Solver, Target};
use crate::Result;
use crate::cholesky::Cholesky;
use crate::simd::math::ln;
use crate::tuning::Tuning;
use crate::workers::Workers;

/// Residuals below this share of the target's spread are the ridge's doing, rather than noise.
const LEAST_SPREAD: f64 = 0.01;

/// The target with its outlying residuals from `fit` winsorised, if it is an amount, or with a
/// robust loss scaled to them.
///
/// The limit on the Pearson residuals spares all but the few largest, so that rare events, each of
/// which is far from its mean, are not all cut down.
pub fn robustified<'a>(target: &'a Target, fit: &Fit, tuning: &Tuning) -> Cow<'a, Target> {
    let mut result = Cow::Borrowed(target);
    if let Some(loss) = target.loss.rescaled(target, &fit.means) {
        result.to_mut().loss = loss;
    }
    if !target.loss.scale().is_amount {
        return result;
    }
    let (means, values) = (&fit.means[0], &target.values[0][..target.rows]);
    let rows = target.residuals(0, means).into_iter().zip(target.curvatures(means));
    let pearson: Vec<f64> =
        rows.take(target.rows).map(|(g, h)| g.abs() / h.sqrt().max(f64::MIN_POSITIVE)).collect();
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let events = values.iter().filter(|&&value| value > least).count();
    let limit =
        winsor_limit(&pearson, (tuning.winsor_rows * (events as f64).sqrt()) as usize, tuning);
    for (row, size) in pearson.into_iter().enumerate().filter(|&(_, size)| size > limit) {
        result.to_mut().values[0][row] = means[row] + (values[row] - means[row]) * limit / size;
    }
    result
}

/// A multiple of the root mean square that some `sizes` have once they are cut at it, as in Huber's
/// proposal 2, so that the outliers cannot inflate it. It leaves at most `most` beyond.
fn winsor_limit(sizes: &[f64], most: usize, tuning: &Tuning) -> f64 {
    let spread = |limit: f64| {
        (sizes.iter().map(|size| size.min(limit).powi(2)).sum::<f64>() / sizes.len() as f64).sqrt()
    };
    let mut limit = tuning.winsor_limit * spread(f64::INFINITY);
    loop {
        let mut beyond: Vec<f64> = sizes.iter().copied().filter(|&size| size > limit).collect();
        if beyond.len() > most {
            limit = *beyond.select_nth_unstable_by(most, |a, b| b.total_cmp(a)).1;
            break;
        }
        match (!beyond.is_empty()).then(|| tuning.winsor_limit * spread(limit)) {
            Some(next) if next < 0.95 * limit && next > LEAST_SPREAD => limit = next,
            _ => break,
        }
    }
    // Where the rest fit exactly there is no noise, and a row that is missed is the model's fault.
    if spread(limit) < LEAST_SPREAD { f64::INFINITY } else { limit }
}

/// A `fit` of the `winsorised` target, with each weight moved toward the fit of the `raw` one as far
/// as the excess is credibly that term's: by `1 - k / t^2`, as in the non-negative garrote.
///
/// So a segment with many large claims pays for them, and one with a single large claim does not.
pub fn with_excess(
    (raw, winsorised): (&Target, &Target),
    (features, mut priors): (&[&Feature], Vec<Prior>),
    fit: Fit,
    tuning: &Tuning,
    workers: Workers,
) -> Result<Fit> {
    let (isa, means) = (workers.isa, &fit.means[0]);
    let is_cut = |&row: &usize| raw.values[0][row] != winsorised.values[0][row];
    let rows: Vec<usize> = (0..raw.rows).filter(is_cut).collect();
    // A statistic cannot exceed the number of rows behind it, unless it is for their absence.
    if rows.len() as f64 <= tuning.excess_evidence {
        return Ok(fit);
    }
    let inverse = covariance(raw, features, priors.iter().map(|it| it.ridge), means, workers)?;
    let (whole, cut) = (raw.residuals(0, means), winsorised.residuals(0, means));
    let values: Vec<Vec<f64>> =
        rows.iter().map(|&row| features.iter().map(|feature| feature.at(row)).collect()).collect();
    let mut is_moved = false;
    for (at, prior) in priors.iter_mut().enumerate().skip(1) {
        let shift = |(&row, values): (&usize, &Vec<f64>)| {
            isa.dot(&inverse[at], values) * (whole[row] - cut[row])
        };
        let shifts: Vec<f64> = rows.iter().zip(&values).map(shift).collect();
        let statistic = shifts.iter().sum::<f64>().powi(2) / isa.dot(&shifts, &shifts);
        let credibility = (1.0 - tuning.excess_evidence / statistic).max(1e-6);
        is_moved |= statistic > tuning.excess_evidence;
        prior.ridge += (1.0 / credibility - 1.0) / inverse[at][at];
    }
    if !is_moved {
        return Ok(fit);
    }
    let start = Some(fit.coefficients.clone());
    Solver::new(raw, features, priors, workers).minimize(start, Some(&fit.coefficients), 1e-4)
}

/// The covariance of one output's weights, in units of the dispersion.
fn covariance(
    target: &Target,
    features: &[&Feature],
    ridges: impl Iterator<Item = f64>,
    means: &[f64],
    workers: Workers,
) -> Result<Vec<Vec<f64>>> {
    let mut matrix = gram(features, target.weighing(&target.curvatures(means)), workers)?;
    ridges.enumerate().for_each(|(at, ridge)| matrix[(at, at)] += ridge + 1e-9);
    Ok(Cholesky::new(matrix, workers.isa)?.inverse())
}

/// What the rows themselves say of one feature's weight, whatever the model assumes of the noise.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sandwich {
    /// The Wald statistic under the model's variance.
    pub statistic: f64,
    /// The jackknife's (HC3) variance, as a multiple of the model's.
    pub inflation: f64,
    /// What the fit itself implies for that multiple: one, unless classes have unequal weights.
    pub implied: f64,
    /// The number of equally influential rows that the weight would rest on (Satterthwaite).
    pub rows: f64,
}

impl Sandwich {
    /// The log-likelihood that the feature gains under a moderated t-test (Smyth, 2004), in which
    /// the model's variance counts for `prior_rows` beside the jackknife's.
    pub fn gain(&self, prior_rows: f64) -> f64 {
        let freedom = prior_rows + self.rows;
        let inflation = (prior_rows * self.implied + self.rows * self.inflation) / freedom;
        0.5 * freedom * ln(1.0 + self.statistic / (inflation * freedom))
    }
}

/// For each output, the sandwich of each feature's weight in `fit`, which had these `ridges`.
///
/// The jackknife judges each row by a fit without it. So a far row supports a slope if it lies
/// along the line that the other rows show, and not if it made the slope alone.
pub fn sandwiches(
    target: &Target,
    (features, ridges): (&[&Feature], &[f64]),
    fit: &Fit,
    dispersion: f64,
    workers: Workers,
) -> Result<Vec<Vec<Sandwich>>> {
    let (isa, size) = (workers.isa, features.len());
    let of_output = |(output, means): (usize, &Vec<f64>)| {
        let (residuals, curvatures) = (target.residuals(output, means), target.curvatures(means));
        let dispersions = target.loss.dispersions(target, output, means);
        let inverse = covariance(target, features, ridges.iter().copied(), means, workers)?;
        let workers = workers.for_work(size * size * target.rows / 4);
        let sums = sum_over_blocks((residuals.len(), 4 * size), workers, |rows, totals| {
            let (residuals, curvatures) = (&residuals[rows.clone()], &curvatures[rows.clone()]);
            // How far each row's residual moves each weight, and so its own score.
            let mut influences = vec![0.0; size * rows.len()];
            let (mut leverages, mut own) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
            for (at, influence) in influences.chunks_exact_mut(rows.len()).enumerate() {
                for (feature, &share) in features.iter().zip(&inverse[at]) {
                    feature.part(&rows).add_to(isa, share, influence);
                }
                features[at].part(&rows).times(isa, influence, &mut own);
                isa.add_scaled(1.0, &own, &mut leverages);
            }
            let left_out = |row: usize| {
                (residuals[row] / (1.0 - curvatures[row] * leverages[row]).max(1e-6)).powi(2)
            };
            let squared_errors: Vec<f64> = (0..rows.len()).map(left_out).collect();
            let runs = influences.chunks_exact_mut(rows.len());
            for (squares, [observed, implied, expected, spread]) in
                runs.zip(totals.as_chunks_mut().0)
            {
                squares.iter_mut().for_each(|influence| *influence *= *influence);
                Part::Dense(squares).times(isa, curvatures, &mut own);
                *observed += isa.dot(squares, &squared_errors);
                let expectation = isa.dot(squares, curvatures);
                *expected += expectation;
                *implied += match &dispersions {
                    Some(dispersions) => isa.dot(&own, &dispersions[rows.clone()]),
                    None => dispersion * expectation,
                };
                *spread += isa.dot(&own, &own);
            }
        })?;
        let sandwich = |(at, [observed, implied, expected, spread]): (usize, &[f64; 4])| Sandwich {
            statistic: fit.coefficients[output * size + at].powi(2) / inverse[at][at] / dispersion,
            inflation: observed / (dispersion * expected).max(f64::MIN_POSITIVE),
            implied: implied / (dispersion * expected).max(f64::MIN_POSITIVE),
            rows: expected * expected / spread.max(f64::MIN_POSITIVE),
        };
        Ok(sums.as_chunks().0.iter().enumerate().map(sandwich).collect())
    };
    fit.means.iter().enumerate().map(of_output).collect()
}
