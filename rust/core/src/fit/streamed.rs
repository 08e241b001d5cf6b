//! The steps of a fit that a table larger than memory takes from its sample.

use super::response::Standardized;
use super::{Config, Fitted, Problem, link};
use crate::Result;
use crate::data::inspection::Inspected;
use crate::error::require;
use crate::finish::wording::Wording;
use crate::finish::{Ensemble, Finisher, Weighted};
use crate::glm::Summary;
use crate::workers::Workers;

/// The least and the greatest target that a fit keeps, once it has left out any gross errors.
pub fn kept_targets(problem: Problem, config: &Config, workers: Workers) -> Result<(f64, f64)> {
    let gap = config.outlier_gap(&problem.data)?;
    let kept = Inspected::new(problem.data, gap, workers)?.data.response.values;
    Ok(kept.fold((f64::MAX, f64::MIN), |(low, high), &y| (y.min(low), y.max(high))))
}

/// The supplied terms as they print, given their weights and `summaries` on all the rows, and the
/// `noise` around their scores.
pub fn printed(
    Problem { data, supplied }: Problem,
    config: &Config,
    (intercept, summaries, noise): (Vec<f64>, Vec<Summary>, f64),
    workers: Workers,
) -> Result<Fitted> {
    let inspected = Inspected::new(data, None, workers)?;
    let raw = &inspected.data.response;
    let response = Standardized::new(raw, &raw.loss)?;
    let scores = response.target.outputs();
    let fits = intercept.len() == scores && supplied.iter().all(|own| own.weights.len() == scores);
    require(fits && summaries.len() == supplied.len(), "wrong number of weights")?;
    let finisher = Finisher {
        inspected: &inspected,
        columns: &inspected.data.columns(),
        wording: &Wording::new(&inspected, 0, |_| true),
        response: &response,
        settings: &config.settings,
        workers,
    };
    let terms = supplied.into_iter().zip(summaries);
    let terms =
        terms.map(|(own, summary)| Weighted { term: own.term, weights: own.weights, summary });
    let model = finisher.rounded(Ensemble { intercept, terms: terms.collect() }, noise)?;
    let mut fitted = Fitted::new(&finisher, model);
    if config.keeps_range && raw.values.iter().all(|&y| y >= 0.0) {
        fitted.limits = link::limits(&fitted, &raw.values);
    }
    Ok(fitted)
}
