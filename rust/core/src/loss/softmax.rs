//! The log loss of several classes, from a score for each.

use super::logistic::Logistic;
use super::*;
use crate::simd::math::exp;

/// For this many classes.
#[derive(Debug)]
pub struct Softmax(pub usize);

impl Loss for Softmax {
    fn constant_scores(&self, target: &Target) -> Vec<f64> {
        target.means().into_iter().map(log).collect()
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        let mut losses = vec![0.0; target.weights.len()];
        workers.isa.vectorize(
            #[inline(always)]
            || softmax(scores, &target.values, &mut losses),
        );
        Ok(workers.isa.dot(&losses, &target.weights))
    }

    fn residuals(&self, target: &Target, output: usize, means: &[f64]) -> Vec<f64> {
        canonical_residuals(target, output, means)
    }

    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        Logistic.curvatures(target, means)
    }

    fn dispersion(&self, target: &Target, means: &Outputs, parameters: usize) -> f64 {
        Logistic.dispersion(target, means, parameters)
    }

    fn weights_within_classes(&self, target: &Target) -> Vec<f64> {
        let class_of = |row: usize| target.values.iter().position(|own| own[row] > 0.5);
        over_class_means(target, self.0, |row| class_of(row).unwrap_or(0))
    }

    fn dispersions(&self, target: &Target, output: usize, means: &[f64]) -> Option<Vec<f64>> {
        Logistic.dispersions(target, output, means)
    }

    fn scale(&self) -> Scale {
        Logistic.scale()
    }

    fn encode(&self, y: &[f64]) -> Outputs {
        (0..self.0).map(|class| padded(y.iter().map(|&y| f64::from(y == class as f64)))).collect()
    }

    fn hessian_times(&self, target: &Target, means: &Outputs, changes: &mut Outputs) {
        let mut average = vec![0.0; target.weights.len()];
        for (changes, means) in changes.iter().zip(means) {
            for ((average, change), mean) in average.iter_mut().zip(changes).zip(means) {
                *average += change * mean;
            }
        }
        for (changes, means) in changes.iter_mut().zip(means) {
            let rows = changes.iter_mut().zip(&average).zip(means).zip(&target.weights);
            for (((change, average), mean), weight) in rows {
                *change = weight * mean * (*change - average);
            }
        }
    }

    /// A shift common to the classes changes nothing, and the ridge wants none.
    fn identify(&self, step: &mut [f64]) {
        let size = step.len() / self.0;
        for feature in 0..size {
            let shift = step[feature..].iter().step_by(size).sum::<f64>() / self.0 as f64;
            step[feature..].iter_mut().step_by(size).for_each(|value| *value -= shift);
        }
    }

    /// One over the share of the row's class.
    fn influences(&self, target: &Target, _: &Outputs) -> Vec<f64> {
        let shares = target.means();
        let classes = || target.values.iter().zip(&shares);
        (0..target.rows).map(|row| classes().map(|(y, share)| y[row] / share).sum()).collect()
    }
}

#[inline(always)]
fn softmax(scores: &mut Outputs, indicators: &Outputs, losses: &mut [f64]) {
    let mut largest = scores[0].clone();
    for scores in scores.iter() {
        for (largest, &score) in largest.iter_mut().zip(scores) {
            *largest = if score > *largest { score } else { *largest };
        }
    }
    let mut totals = vec![0.0; losses.len()];
    for (scores, indicators) in scores.iter_mut().zip(indicators) {
        for (((score, largest), y), loss) in
            scores.iter_mut().zip(&largest).zip(indicators).zip(&mut *losses)
        {
            *score -= largest;
            *loss -= y * *score;
        }
        for (score, total) in scores.iter_mut().zip(&mut totals) {
            *score = exp(*score);
            *total += *score;
        }
    }
    for (loss, total) in losses.iter_mut().zip(&mut totals) {
        *loss += ln(*total);
        *total = 1.0 / *total;
    }
    for scores in scores {
        for (score, scale) in scores.iter_mut().zip(&totals) {
            *score *= scale;
        }
    }
}
