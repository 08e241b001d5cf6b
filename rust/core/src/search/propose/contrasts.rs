//! Suppressor pairs: like columns that say nothing alone, though their difference does.

use crate::glm::{Feature, Outputs, Target};
use crate::search::candidate::Candidate;
use crate::simd::Isa;

/// Below this correlation, each column of a pair shows enough of the effect to enter alone.
const LIKENESS: f64 = 0.8;
/// The squared score statistic that a pair needs; it is one of up to some thousands.
const CLEAR_CONTRAST: f64 = 25.0;

/// The pair of `lines` whose difference best follows what `means` leave, if it clearly does.
pub fn best_contrast<'a>(
    lines: &[&'a Candidate],
    target: &Target,
    means: &Outputs,
    isa: Isa,
) -> Option<[&'a Candidate; 2]> {
    let values = |at: usize| match &*lines[at].feature {
        Feature::Dense(values) => &values[..],
        Feature::Bits(_) => unreachable!("a linear term is dense"),
    };
    let norms: Vec<f64> =
        (0..lines.len()).map(|at| isa.dot(values(at), values(at)).sqrt()).collect();
    let standardized = |(output, means): (usize, &Vec<f64>)| {
        let residuals = target.residuals(output, means);
        let spread = (isa.dot(&residuals, &residuals) / target.rows as f64).sqrt();
        let score = |at: usize| isa.dot(values(at), &residuals) / (norms[at] * spread);
        (0..lines.len()).map(score).collect()
    };
    let scores: Vec<Vec<f64>> = means.iter().enumerate().map(standardized).collect();
    let mut best = (CLEAR_CONTRAST, None);
    for (a, b) in (0..lines.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let likeness = isa.dot(values(a), values(b)) / (norms[a] * norms[b]);
        let apart = |own: &Vec<f64>| (own[a] - likeness * own[b]).powi(2);
        let statistic =
            scores.iter().map(apart).fold(0.0, f64::max) / (1.0 - likeness * likeness).max(1e-9);
        if likeness.abs() > LIKENESS && statistic > best.0 {
            best = (statistic, Some([lines[a], lines[b]]));
        }
    }
    best.1
}
