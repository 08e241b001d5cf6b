//! Minimises a network's cross-entropy plus the two-term weight decay
//!
//! ```text
//! sum over connections u of  count * 10 u^2 / (1 + 10 u^2) + size * u^2
//! ```
//!
//! whose first term roughly counts the live weights and whose second bounds them.

use super::backprop::Backprop;
use super::data::Patterns;
pub use super::lbfgs::Stopping;
use super::lbfgs::minimise;
use super::network::{Design, Network};
use super::tuning::SHARPNESS;
use crate::Result;
use crate::simd::Isa;
use crate::workers::Workers;

/// The strengths of the two terms of the weight decay. Biases pay only the second.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decay {
    /// The paper's epsilon 1.
    pub count: f64,
    /// The paper's epsilon 2.
    pub size: f64,
}

impl Decay {
    /// The penalty on `parameters`, of which `n_links` are weights. Its slopes join `gradient`.
    #[inline(always)]
    pub fn add(self, isa: Isa, parameters: &[f64], n_links: usize, gradient: &mut [f64]) -> f64 {
        let mut live = 0.0;
        for (&weight, slope) in parameters[..n_links].iter().zip(&mut *gradient) {
            let dead = 1.0 / (1.0 + SHARPNESS * weight * weight);
            live += 1.0 - dead;
            *slope += 2.0 * self.count * SHARPNESS * weight * dead * dead;
        }
        isa.add_scaled(2.0 * self.size, parameters, gradient);
        self.count * live + self.size * isa.dot(parameters, parameters)
    }
}

/// Trains networks on one thread.
pub struct Trainer<'a> {
    /// Asked now and then whether to stop.
    pub workers: Workers<'a>,
    /// The penalty.
    pub decay: Decay,
    /// The evaluator, which other stages borrow.
    pub backprop: Backprop,
}

impl<'a> Trainer<'a> {
    /// A trainer with empty buffers.
    pub fn new(workers: Workers<'a>, decay: Decay) -> Self {
        Self { workers, decay, backprop: Backprop::new(workers.isa) }
    }

    /// The share of the weight at which each input is on.
    pub fn input_means(&self, patterns: &Patterns) -> Vec<f64> {
        let mean =
            |bits: &Vec<u64>| self.workers.isa.sum_where(bits, &patterns.weights) / patterns.total;
        patterns.bits.iter().map(mean).collect()
    }

    /// Trains from the present weights, and returns the penalised loss.
    ///
    /// A network with biases is trained on centred inputs, which takes far fewer steps.
    pub fn train(
        &mut self,
        network: &mut Network,
        patterns: &Patterns,
        stopping: Stopping,
    ) -> Result<f64> {
        let (isa, workers, n_links) = (self.workers.isa, self.workers, network.n_links());
        let biased = network.design == Design::Biased;
        let means =
            if biased { self.input_means(patterns) } else { vec![0.0; patterns.bits.len()] };
        let load = |network: &mut Network, point: &[f64]| {
            network.parameters().enumerate().for_each(|(at, value)| *value = point[at]);
            shift_biases(network, &means, -1.0);
        };
        shift_biases(network, &means, 1.0);
        let mut point: Vec<f64> = network.parameters().map(|value| *value).collect();
        let value = isa.vectorize(
            #[inline(always)]
            || {
                minimise(isa, workers, stopping, &mut point, |point, gradient| {
                    load(network, point);
                    let loss = self.backprop.gradient(network, patterns, gradient);
                    let (weights, biases) = gradient.split_at_mut(n_links);
                    if !biased {
                        biases.fill(0.0);
                    }
                    for (link, slope) in network.incoming.iter().zip(weights) {
                        *slope -= means[link.from] * biases[link.to];
                    }
                    loss + self.decay.add(isa, point, n_links, gradient)
                })
            },
        )?;
        load(network, &point);
        Ok(value)
    }
}

/// Adds `sign` times what its inputs bring on average to each unit's bias.
pub fn shift_biases(network: &mut Network, means: &[f64], sign: f64) {
    for link in &network.incoming {
        network.hidden_bias[link.to] += sign * link.weight * means[link.from];
    }
}
