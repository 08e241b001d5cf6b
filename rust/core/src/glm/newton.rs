//! Minimises `loss(Z b) + sum_j ridge_j / 2 * (b_j - centre_j)^2`, some `b_j` held to one sign.
//!
//! Newton steps come from conjugate gradients, preconditioned by a Cholesky factor for each
//! output. With one output and a fresh factor that is one exact step; with many classes the
//! full Hessian is never formed. Factors are kept until they cost more steps than making new ones.

use ndarray::Array2;

use super::products::{combination, dots, gram};
use super::{Feature, Outputs, Target};
use crate::Result;
use crate::cholesky::Cholesky;
use crate::loss::multiply;
use crate::workers::Workers;

const MAX_NEWTON_STEPS: usize = 100;
const MAX_GRADIENT_STEPS: usize = 50;
const MAX_HALVINGS: usize = 40;
/// The share of the expected curvature below which the observed one gives no usable step.
const FLAT: f64 = 1e-4;
/// A step that promises less than this share of the tolerance is not worth a pass over the rows.
const SETTLED: f64 = 0.05;

/// What is believed of one feature's coefficients before the data.
#[derive(Debug, Clone, Copy, Default)]
pub struct Prior {
    /// The weight of their squared distance from the centre.
    pub ridge: f64,
    /// 1 or -1 if they may not have the opposite sign, otherwise 0.
    pub sign: f64,
}

/// Coefficients, and how well they do.
#[derive(Debug, Clone)]
pub struct Fit {
    /// One run of coefficients for each output, a value for each feature.
    pub coefficients: Vec<f64>,
    /// The predicted means.
    pub means: Outputs,
    /// The weighted sum of the loss.
    pub loss: f64,
    /// The ridge penalty.
    pub penalty: f64,
}

impl Fit {
    /// What the solver minimises.
    pub fn objective(&self) -> f64 {
        self.loss + self.penalty
    }
}

/// What another fit of the same target made of each row, as a start for a fit of like terms.
#[derive(Debug, Clone)]
pub struct Pilot {
    /// The scores, without any offset.
    pub scores: Outputs,
    /// The predicted means.
    pub means: Outputs,
}

/// A design matrix and target, ready to be solved for any centre.
pub struct Solver<'a> {
    target: &'a Target,
    features: &'a [&'a Feature],
    priors: Vec<Prior>,
    workers: Workers<'a>,
    /// For each output, the features' products under the curvatures of some recent fit. Those of
    /// a like problem may be set before solving, and then only steer the steps.
    pub grams: Vec<Array2<f64>>,
    factors: Vec<Cholesky>,
    /// The coefficients that were held at zero when the factors were made.
    held: Vec<bool>,
    wasted_steps: usize,
}

impl<'a> Solver<'a> {
    /// There is one prior for each feature.
    pub fn new(
        target: &'a Target,
        features: &'a [&'a Feature],
        priors: Vec<Prior>,
        workers: Workers<'a>,
    ) -> Self {
        let (grams, factors, held) = (Vec::new(), Vec::new(), Vec::new());
        Self { target, features, priors, workers, grams, factors, held, wasted_steps: 0 }
    }

    /// The coefficients of the best constant model, given that the first feature is the intercept.
    fn null_start(&self) -> Vec<f64> {
        let Target { offset, weights, .. } = self.target;
        let mean =
            |offset: &Vec<f64>| self.workers.isa.dot(offset, weights) / self.target.total_weight();
        let shift = offset.as_ref().map_or(0.0, mean);
        let run =
            |score: f64| std::iter::once(score - shift).chain(vec![0.0; self.features.len() - 1]);
        self.target.loss.constant_scores(self.target).into_iter().flat_map(run).collect()
    }

    /// The coefficients whose scores lie nearest to some `scores` of another fit, in its curvatures.
    pub fn nearest(&mut self, Pilot { scores, means }: &Pilot) -> Result<Vec<f64>> {
        self.refresh(means)?;
        self.factorize(vec![false; scores.len() * self.features.len()])?;
        let weighted = |output: usize| {
            let mut weighted = self.target.curvatures(&means[output]);
            multiply(&mut weighted, &scores[output]);
            weighted
        };
        Ok(self.precondition(&self.products(weighted)?))
    }

    /// Iterates until the Newton decrement is under `tolerance`. By default it starts from the
    /// best constant model, and the centre is zero.
    pub fn minimize(
        &mut self,
        start: Option<Vec<f64>>,
        centre: Option<&[f64]>,
        tolerance: f64,
    ) -> Result<Fit> {
        let start = start.unwrap_or_else(|| self.null_start());
        let zeros = vec![0.0; start.len()];
        let centre = centre.unwrap_or(&zeros);
        let mut fit = self.evaluate(start, centre)?;
        for _ in 0..MAX_NEWTON_STEPS {
            let Some((step, decrement)) = self.newton_step(&fit, centre, tolerance)? else { break };
            let mut better = None;
            for halvings in 0..if decrement > tolerance { MAX_HALVINGS } else { 1 } {
                let mut moved = fit.coefficients.clone();
                self.workers.isa.add_scaled(0.5f64.powi(halvings as i32), &step, &mut moved);
                better = Some(self.evaluate(moved, centre)?)
                    .filter(|new| new.objective() < fit.objective());
                if better.is_some() {
                    break;
                }
            }
            let Some(better) = better else { break };
            fit = better;
            if decrement <= tolerance {
                break;
            }
        }
        Ok(fit)
    }

    fn prior(&self, position: usize) -> Prior {
        self.priors[position % self.priors.len()]
    }

    fn each_output<T: Send>(
        &self,
        task: impl Fn(usize, Workers) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let outputs = self.target.outputs();
        let workers = self.workers.for_work(outputs * self.features.len() * self.target.rows / 4);
        workers.map(0..outputs, |output| task(output, workers))?.into_iter().collect()
    }

    fn scores(&self, coefficients: &[f64]) -> Result<Outputs> {
        self.each_output(|output, workers| {
            let weights = &coefficients[output * self.features.len()..];
            combination(self.features, weights, self.target.weights.len(), workers)
        })
    }

    /// The features' products with a vector for each output, in the layout of the coefficients.
    fn products<V: AsRef<[f64]>>(&self, vector: impl Fn(usize) -> V + Sync) -> Result<Vec<f64>> {
        let run = |output, workers: Workers| dots(self.features, vector(output).as_ref(), workers);
        Ok(self.each_output(run)?.concat())
    }

    fn evaluate(&self, mut coefficients: Vec<f64>, centre: &[f64]) -> Result<Fit> {
        let mut penalty = 0.0;
        for (position, (value, centre)) in coefficients.iter_mut().zip(centre).enumerate() {
            let prior = self.prior(position);
            if prior.sign * *value < 0.0 {
                *value = 0.0;
            }
            penalty += 0.5 * prior.ridge * (*value - centre).powi(2);
        }
        let mut means = self.scores(&coefficients)?;
        if let Some(offset) = &self.target.offset {
            self.workers.isa.add_scaled(1.0, offset, &mut means[0]);
        }
        let loss = self.target.loss.evaluate(self.workers, self.target, &mut means)?;
        Ok(Fit { coefficients, means, loss, penalty })
    }

    /// The step, and the fall in the objective that it predicts: the Newton decrement. None if
    /// that is plainly under the tolerance.
    fn newton_step(
        &mut self,
        fit: &Fit,
        centre: &[f64],
        tolerance: f64,
    ) -> Result<Option<(Vec<f64>, f64)>> {
        let mut descent =
            self.products(|output| self.target.residuals(output, &fit.means[output]))?;
        for (position, gradient) in descent.iter_mut().enumerate() {
            *gradient -=
                self.prior(position).ridge * (fit.coefficients[position] - centre[position]);
        }
        // A coefficient on its bound stays there if the gradient, or else the step, leads outside.
        let leaves = |solver: &Self, position: usize, direction: &[f64]| {
            fit.coefficients[position] == 0.0
                && solver.prior(position).sign * direction[position] < 0.0
        };
        let mut held: Vec<bool> = (0..descent.len()).map(|at| leaves(self, at, &descent)).collect();
        loop {
            // So many gradient steps cost as much as new factors.
            let patience = self.features.len() / 4;
            let is_stale = self.grams.is_empty() || self.wasted_steps > patience;
            if is_stale {
                self.refresh(&fit.means)?;
            }
            if is_stale || held != self.held {
                self.factorize(held.clone())?;
            }
            let mut step = self.precondition(&descent);
            if self.workers.isa.dot(&descent, &step) < SETTLED * tolerance {
                return Ok(None);
            }
            let loss = &self.target.loss;
            if !(loss.has_exact_curvatures() && (is_stale || loss.has_unit_curvature())) {
                let most_steps = if is_stale { MAX_GRADIENT_STEPS } else { patience + 1 };
                step = self.conjugate_gradients(&fit.means, &descent, most_steps)?;
            }
            match (0..step.len()).find(|&at| !held[at] && leaves(self, at, &step)) {
                Some(position) => held[position] = true,
                None => {
                    let decrement = 0.5 * self.workers.isa.dot(&step, &descent);
                    return Ok(Some((step, decrement)));
                }
            }
        }
    }

    /// Makes the Gram matrices those of the curvatures at some means.
    fn refresh(&mut self, means: &Outputs) -> Result<()> {
        self.grams = self.each_output(|output, workers| {
            let curvatures = self.target.curvatures(&means[output]);
            gram(self.features, self.target.weighing(&curvatures), workers)
        })?;
        self.wasted_steps = 0;
        Ok(())
    }

    fn factorize(&mut self, held: Vec<bool>) -> Result<()> {
        let size = self.features.len();
        self.factors.clear();
        for (mut matrix, held) in self.grams.iter().cloned().zip(held.chunks_exact(size)) {
            for (position, prior) in self.priors.iter().enumerate() {
                if held[position] {
                    matrix.row_mut(position).fill(0.0);
                    matrix.column_mut(position).fill(0.0);
                }
                // The excess keeps collinear features factorable; the gradient steps undo its bias.
                matrix[(position, position)] =
                    matrix[(position, position)] * (1.0 + 1e-10) + prior.ridge + 1e-12;
            }
            self.factors.push(Cholesky::new(matrix, self.workers.isa)?);
        }
        self.held = held;
        Ok(())
    }

    fn conjugate_gradients(
        &mut self,
        means: &Outputs,
        descent: &[f64],
        most_steps: usize,
    ) -> Result<Vec<f64>> {
        let mut step = vec![0.0; descent.len()];
        let mut residual = descent.to_vec();
        let mut direction = self.precondition(&residual);
        let mut size = self.workers.isa.dot(&residual, &direction);
        let small_enough = 1e-2 * size;
        for taken in 0..most_steps {
            let product = self.hessian_times(means, &direction)?;
            let curvature = self.workers.isa.dot(&direction, &product);
            if size <= 0.0 {
                break;
            }
            // Far from the optimum a robust loss is flat, and only its expected curvature can lead.
            if curvature <= FLAT * size {
                return Ok(if taken == 0 { direction } else { step });
            }
            self.workers.isa.add_scaled(size / curvature, &direction, &mut step);
            self.workers.isa.add_scaled(-size / curvature, &product, &mut residual);
            let mut next = self.precondition(&residual);
            let next_size = self.workers.isa.dot(&residual, &next);
            if next_size <= small_enough {
                break;
            }
            self.workers.isa.add_scaled(next_size / size, &direction, &mut next);
            (direction, size) = (next, next_size);
            self.wasted_steps += 1;
        }
        Ok(step)
    }

    fn precondition(&self, vector: &[f64]) -> Vec<f64> {
        let size = self.features.len();
        let free =
            vector.iter().zip(&self.held).map(|(&value, &held)| if held { 0.0 } else { value });
        let mut result: Vec<f64> = free.collect();
        for (run, factor) in result.chunks_exact_mut(size).zip(&self.factors) {
            factor.solve(run);
        }
        self.target.loss.identify(&mut result);
        result
    }

    fn hessian_times(&self, means: &Outputs, direction: &[f64]) -> Result<Vec<f64>> {
        let mut changes = self.scores(direction)?;
        self.target.loss.hessian_times(self.target, means, &mut changes);
        let mut product = self.products(|output| &changes[output])?;
        for (position, value) in product.iter_mut().enumerate() {
            *value += self.prior(position).ridge * direction[position];
        }
        Ok(product)
    }
}
