//! The default pruning: from a full network down to none, with no accuracy floor.
//!
//! Each round holds the least useful connections' sources at their means, retrains, and lets the
//! cuts slide. The caller chooses among the networks met on the way.

use rand::Rng;

use super::coding::Coder;
use super::data::{Input, Patterns, Targets};
use super::network::{Design, Network};
use super::slide::slide_cuts;
use super::train::{Stopping, Trainer, shift_biases};
use super::tuning::{FIRST_WEIGHTS, RETRIES, Tuning};
use crate::Result;

/// One network on a pruning path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    /// Its connections.
    pub n_links: usize,
    /// Its inputs.
    pub n_inputs: usize,
    /// Its hidden units.
    pub n_units: usize,
    /// Its cross-entropy for each unit of weight.
    pub loss: f64,
    /// The share of the training weight that it gets right.
    pub accuracy: f64,
}

impl Step {
    /// Measures a network.
    pub fn of(trainer: &mut Trainer, network: &Network, patterns: &Patterns) -> Self {
        Self {
            n_links: network.n_links(),
            n_inputs: network.inputs.len(),
            n_units: network.hidden_bias.len(),
            loss: trainer.backprop.loss(network, patterns) / patterns.total,
            accuracy: 1.0 - trainer.backprop.errors(network, patterns) / patterns.total,
        }
    }
}

/// What a network is to learn.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The inputs of the full network.
    pub inputs: &'a [Input],
    /// The rows' classes and weights.
    pub targets: Targets<'a>,
    /// The hidden units of the full network.
    pub n_units: usize,
}

/// A network that is being pruned.
pub struct PruningState<'a> {
    /// The network so far.
    pub network: Network,
    /// The patterns of its inputs.
    pub patterns: Patterns,
    targets: Targets<'a>,
    tuning: &'a Tuning,
}

impl<'a> PruningState<'a> {
    /// Trains a full network. If the decay kills every connection, it is weakened and tried again.
    pub fn new(
        trainer: &mut Trainer,
        problem: Problem<'a>,
        tuning: &'a Tuning,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let Problem { inputs, targets, n_units } = problem;
        let patterns = Patterns::new(inputs, targets);
        let spread = (FIRST_WEIGHTS / (inputs.len() as f64).sqrt()).min(1.0);
        let mut retries = 0..RETRIES.0;
        loop {
            let mut network = Network::random(
                Design::Biased,
                inputs.to_vec(),
                (n_units, targets.n_classes),
                spread,
                rng,
            );
            shift_biases(&mut network, &trainer.input_means(&patterns), -1.0);
            trainer.train(&mut network, &patterns, stopping(tuning.training_steps))?;
            let alive = network.magnitudes()[..network.incoming.len()]
                .iter()
                .any(|&size| size > tuning.dead_weight);
            if alive || retries.next().is_none() {
                return Ok(Self { network, patterns, targets, tuning });
            }
            trainer.decay.count *= RETRIES.1;
            trainer.decay.size *= RETRIES.1;
        }
    }

    /// One round, in which cuts slide along their `coders`' bins if given. False if nothing is left to prune.
    pub fn prune(&mut self, trainer: &mut Trainer, coders: Option<&[Coder]>) -> Result<bool> {
        let Self { network, patterns, targets, tuning } = self;
        if network.n_links() == 0 {
            return Ok(false);
        }
        let means = source_means(trainer, network, patterns);
        let weakest = weakest_links(network, &means, tuning);
        weakest.iter().for_each(|&link| hold_at_mean(network, link, means[link]));
        network.remove(&weakest);
        if network.inputs.len() < patterns.bits.len() {
            *patterns = Patterns::new(&network.inputs, *targets);
        }
        trainer.train(network, patterns, stopping(tuning.retraining_steps))?;
        if let Some(coders) = coders
            && slide_cuts(trainer, network, patterns, coders, *targets)?
        {
            trainer.train(network, patterns, stopping(tuning.retraining_steps))?;
        }
        Ok(true)
    }
}

/// Training stops early, since each round of pruning goes on from where the last left off.
fn stopping(steps: f64) -> Stopping {
    Stopping { iterations: steps as usize, tolerance: 1e-3 }
}

/// For each connection, the mean of the input or unit that it reads.
fn source_means(trainer: &mut Trainer, network: &Network, patterns: &Patterns) -> Vec<f64> {
    let inputs = trainer.input_means(patterns);
    let activations = trainer.backprop.activations(network, patterns);
    let mean = |values| trainer.workers.isa.dot(values, &patterns.weights) / patterns.total;
    let units: Vec<f64> = activations.chunks_exact(patterns.padded()).map(mean).collect();
    let incoming = network.incoming.iter().map(|link| inputs[link.from]);
    incoming.chain(network.outgoing.iter().map(|link| units[link.from])).collect()
}

/// Moves what a connection brings on average into the bias at its end.
fn hold_at_mean(network: &mut Network, link: usize, mean: f64) {
    let (link, biases) = match link.checked_sub(network.incoming.len()) {
        None => (&mut network.incoming[link], &mut network.hidden_bias),
        Some(link) => (&mut network.outgoing[link], &mut network.output_bias),
    };
    biases[link.to] += std::mem::take(&mut link.weight) * mean;
}

/// The connections to remove next: the dead ones, or else a share of those that move the scores
/// least. An input moves them by its standard deviation.
fn weakest_links(network: &Network, means: &[f64], tuning: &Tuning) -> Vec<usize> {
    let mut worth = network.magnitudes();
    let dead: Vec<usize> =
        (0..worth.len()).filter(|&link| worth[link] <= tuning.dead_weight).collect();
    let batch = ((tuning.pruned_share * worth.len() as f64) as usize).max(1);
    if dead.len() >= batch {
        return dead;
    }
    for (worth, mean) in worth[..network.incoming.len()].iter_mut().zip(means) {
        *worth *= (mean * (1.0 - mean)).abs().sqrt();
    }
    let mut order: Vec<usize> = (0..worth.len()).collect();
    order.sort_by(|&a, &b| worth[a].total_cmp(&worth[b]));
    order.truncate(batch);
    order
}
