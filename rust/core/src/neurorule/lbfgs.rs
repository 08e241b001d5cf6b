//! Limited-memory BFGS with a backtracking line search.
//!
//! A fit solves hundreds of problems of a few dozen variables, each in microseconds, so the loop
//! allocates nothing. The objective is not convex: negative curvature clears the memory.

use crate::Result;
use crate::simd::Isa;
use crate::workers::Workers;

const MEMORY: usize = 6;
/// The share of the predicted decrease that a step must achieve (Armijo's condition).
const SUFFICIENT_DECREASE: f64 = 1e-4;
const MAX_BACKTRACKS: usize = 20;
/// Small gains in a row that end the search.
const PATIENCE: usize = 3;

/// When to stop.
#[derive(Debug, Clone, Copy)]
pub struct Stopping {
    /// The most steps to take.
    pub iterations: usize,
    /// The relative gain below which a step counts as small.
    pub tolerance: f64,
}

/// Moves `point` to a local minimum of `objective`, which also writes its gradient.
#[inline(always)]
pub fn minimise(
    isa: Isa,
    workers: Workers,
    stopping: Stopping,
    point: &mut Vec<f64>,
    mut objective: impl FnMut(&[f64], &mut [f64]) -> f64,
) -> Result<f64> {
    let [mut gradient, mut direction, mut trial, mut trial_gradient] =
        std::array::from_fn(|_| vec![0.0; point.len()]);
    let mut history = History::new(point.len());
    let mut value = objective(point, &mut gradient);
    let mut small_gains = 0;
    for _ in 0..stopping.iterations {
        workers.check()?;
        history.descend(isa, &gradient, &mut direction);
        let slope = isa.dot(&gradient, &direction);
        let mut step = 1.0;
        let accepted = (0..MAX_BACKTRACKS).take_while(|_| slope < 0.0).find_map(|_| {
            trial.copy_from_slice(point);
            isa.add_scaled(step, &direction, &mut trial);
            let reached = objective(&trial, &mut trial_gradient);
            let enough = reached <= value + SUFFICIENT_DECREASE * step * slope;
            // The next try is the least point of the parabola through what is now known.
            step *= (0.5 * step * slope / (value + step * slope - reached)).clamp(0.1, 0.5);
            enough.then_some(reached)
        });
        let Some(reached) = accepted else { break };
        history.record(isa, (point, &trial), (&gradient, &trial_gradient));
        std::mem::swap(point, &mut trial);
        std::mem::swap(&mut gradient, &mut trial_gradient);
        small_gains =
            if value - reached < stopping.tolerance * value { small_gains + 1 } else { 0 };
        value = reached;
        if small_gains == PATIENCE {
            break;
        }
    }
    Ok(value)
}

struct Correction {
    step: Vec<f64>,
    change: Vec<f64>,
    inverse_curvature: f64,
}

/// The latest steps and the changes of gradient over them, newest first.
struct History {
    corrections: [Correction; MEMORY],
    count: usize,
    scale: f64,
}

impl History {
    fn new(size: usize) -> Self {
        let empty = |_| Correction {
            step: vec![0.0; size],
            change: vec![0.0; size],
            inverse_curvature: 0.0,
        };
        Self { corrections: std::array::from_fn(empty), count: 0, scale: 0.0 }
    }

    #[inline(always)]
    fn record(&mut self, isa: Isa, points: (&[f64], &[f64]), gradients: (&[f64], &[f64])) {
        self.corrections.rotate_right(1);
        let Correction { step, change, inverse_curvature } = &mut self.corrections[0];
        for (difference, (before, after)) in [(&mut *step, points), (&mut *change, gradients)] {
            difference.copy_from_slice(after);
            isa.add_scaled(-1.0, before, difference);
        }
        let curvature = isa.dot(step, change);
        *inverse_curvature = 1.0 / curvature;
        self.scale = curvature / isa.dot(change, change);
        self.count = if curvature > 1e-12 { MEMORY.min(self.count + 1) } else { 0 };
    }

    /// The two-loop recursion. With nothing remembered, a step of at most 1 down the gradient.
    #[inline(always)]
    fn descend(&self, isa: Isa, gradient: &[f64], direction: &mut [f64]) {
        direction.copy_from_slice(gradient);
        let known = &self.corrections[..self.count];
        let mut shares = [0.0; MEMORY];
        for (correction, share) in known.iter().zip(&mut shares) {
            *share = correction.inverse_curvature * isa.dot(&correction.step, direction);
            isa.add_scaled(-*share, &correction.change, direction);
        }
        let scale = if known.is_empty() {
            1.0 / isa.dot(gradient, gradient).sqrt().max(1.0)
        } else {
            self.scale
        };
        direction.iter_mut().for_each(|value| *value *= -scale);
        for (correction, share) in known.iter().zip(shares).rev() {
            let back = correction.inverse_curvature * isa.dot(&correction.change, direction);
            isa.add_scaled(-share - back, &correction.step, direction);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_bottom_of_rosenbrocks_valley() {
        let mut point = vec![-1.2, 1.0];
        let stopping = Stopping { iterations: 200, tolerance: 0.0 };
        minimise(Isa::best(), Workers::uninterrupted(1), stopping, &mut point, |at, gradient| {
            let (across, along) = (at[1] - at[0] * at[0], 1.0 - at[0]);
            gradient.copy_from_slice(&[-400.0 * at[0] * across - 2.0 * along, 200.0 * across]);
            100.0 * across * across + along * along
        })
        .unwrap();
        assert!(point.iter().all(|value| (value - 1.0).abs() < 1e-5), "{point:?}");
    }
}
