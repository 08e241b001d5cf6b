//! A network for a refined list.
//!
//! Refined rules no longer say what their network does. So the network starts again with a unit
//! for each rule, is trained on the list's labels, and is pruned for as long as it keeps to them.
//! It also sees rows mixed from the training rows, which leaves it little room to differ on new ones.

use rand::Rng;

use super::augment::Augmented;
use super::cluster::discretise;
use super::data::{Input, Patterns, Targets};
use super::literals::{Literal, RuleList, literals};
use super::network::{Design, Link, Network};
use super::prune::PruningState;
use super::select::Discretised;
use super::train::{Decay, Stopping, Trainer};
use crate::Result;
use crate::workers::Workers;

const DECAY: Decay = Decay { count: 0.2, size: 0.001 };
const TRAINING: Stopping = Stopping { iterations: 200, tolerance: 1e-3 };
const RETRAINING: Stopping = Stopping { iterations: 15, tolerance: 1e-3 };
/// A unit starts at `tanh` of plus or minus this.
const SATURATION: f64 = 3.0;
const MIXED_PER_ROW: usize = 3;
const MAX_MIXED: usize = 5000;
const REAL_WEIGHT: f64 = 4.0;
const MIXED_WEIGHT: f64 = 0.5;
/// The share of the mixed rows that pruning may lose.
const TOLERATED_DISAGREEMENT: f64 = 0.003;

/// A network that gives every training row the list's label, over the inputs of `source`,
/// and the pruning path to it. Nothing if none is found.
pub fn retrain(
    workers: Workers,
    source: &Discretised,
    list: &RuleList,
    max_values: usize,
    rng: &mut impl Rng,
) -> Result<Option<(Discretised, Vec<Network>)>> {
    let n_real = source.patterns.of_row.len();
    let n_mixed = (MIXED_PER_ROW * n_real).min(MAX_MIXED);
    let mut inputs = Augmented::new(&[], n_real, (n_mixed, 1), rng).extend(&source.network.inputs);
    inputs.iter_mut().enumerate().for_each(|(at, input)| input.id = at);
    let sets: Vec<Vec<u64>> = inputs.iter().map(|input| input.rows.to_vec()).collect();
    let labels = list.labels(&literals(&inputs, &sets, n_real + n_mixed), n_real + n_mixed);
    let weights = [vec![REAL_WEIGHT; n_real], vec![MIXED_WEIGHT; n_mixed]].concat();
    let targets = Targets {
        labels: &labels,
        weights: &weights,
        n_classes: source.patterns.class_weights.len(),
    };

    let mut trainer = Trainer::new(workers, DECAY);
    let network = unit_for_each_rule(list, &source.literals, inputs, targets.n_classes);
    let mut sweep = PruningState::resume(network, targets, RETRAINING);
    trainer.train(&mut sweep.network, &sweep.patterns, TRAINING)?;
    let mut path = prune_while_true(&mut trainer, sweep, &labels[..n_real])?;

    let Some(network) = path.last() else { return Ok(None) };
    let patterns = Patterns::new(&network.inputs, targets);
    let errors = trainer.backprop.errors(network, &patterns);
    let discrete =
        discretise(&mut trainer.backprop, network, &patterns, errors, max_values, trainer.workers)?;
    if !keeps_to(&labels[..n_real], &discrete.labels, &patterns) {
        return Ok(None);
    }
    let mut own_pattern = vec![0; source.patterns.count];
    source
        .patterns
        .of_row
        .iter()
        .zip(&patterns.of_row)
        .for_each(|(&at, &own)| own_pattern[at] = own);
    let discrete = discrete.at(&own_pattern);
    let network = on_inputs(network, &source.network.inputs);
    for input in path.iter_mut().flat_map(|network| &mut network.inputs) {
        *input = source.network.inputs[input.id].clone();
    }
    Ok(Some((Discretised { network, discrete, ..source.clone() }, path)))
}

/// The path to the smallest network that gives the first rows their `real` labels, and errs on
/// few more of the others. One bad round is forgiven, since the next retraining may mend it.
fn prune_while_true(
    trainer: &mut Trainer,
    mut sweep: PruningState,
    real: &[usize],
) -> Result<Vec<Network>> {
    let tolerated =
        TOLERATED_DISAGREEMENT * MIXED_WEIGHT * (sweep.patterns.of_row.len() - real.len()) as f64;
    let (mut path, mut n_kept, mut fewest_errors) = (Vec::new(), 0, f64::INFINITY);
    loop {
        let PruningState { network, patterns, .. } = &sweep;
        let activations = trainer.backprop.activations(network, patterns);
        let given = trainer.backprop.labels(network, patterns, &activations);
        let errors = patterns.errors(&given);
        path.push(network.clone());
        if keeps_to(real, &given, patterns) && errors <= fewest_errors + tolerated {
            (n_kept, fewest_errors) = (path.len(), fewest_errors.min(errors));
        }
        if path.len() == n_kept + 2 || !sweep.prune(trainer, None)? {
            path.truncate(n_kept);
            return Ok(path);
        }
    }
}

/// Whether the first rows' patterns were `given` their `real` labels.
fn keeps_to(real: &[usize], given: &[usize], patterns: &Patterns) -> bool {
    real.iter().zip(&patterns.of_row).all(|(&label, &pattern)| given[pattern] == label)
}

/// A network whose units each fire when one rule holds. Its outputs are yet to be learned.
fn unit_for_each_rule(
    list: &RuleList,
    literals: &[Literal],
    inputs: Vec<Input>,
    n_classes: usize,
) -> Network {
    let (mut incoming, mut hidden_bias) = (Vec::new(), Vec::new());
    for (to, rule) in list.rules.iter().enumerate() {
        let (mut weights, mut bias) = (vec![0.0; inputs.len()], SATURATION);
        for Literal { inputs, on, .. } in rule.literals.iter().map(|&at| &literals[at]) {
            // Each literal that fails takes twice the saturation away.
            let step = if *on { 2.0 * SATURATION } else { -2.0 * SATURATION };
            inputs.iter().for_each(|&input| weights[input] += step);
            bias -= step.max(0.0);
        }
        let links = weights.into_iter().enumerate().map(|(from, weight)| Link { from, to, weight });
        incoming.extend(links.filter(|link| link.weight != 0.0));
        hidden_bias.push(bias);
    }
    let output_bias = vec![0.0; Network::n_outputs(n_classes)];
    let to_outputs = |from| (0..output_bias.len()).map(move |to| Link { from, to, weight: 0.0 });
    let outgoing = (0..hidden_bias.len()).flat_map(to_outputs).collect();
    let mut network =
        Network { design: Design::Biased, inputs, incoming, outgoing, hidden_bias, output_bias };
    network.remove(&[]);
    network
}

/// The same network over all of `inputs`, whose positions its own are numbered with.
fn on_inputs(network: &Network, inputs: &[Input]) -> Network {
    let mut moved = Network { inputs: inputs.to_vec(), ..network.clone() };
    moved.incoming.iter_mut().for_each(|link| link.from = network.inputs[link.from].id);
    moved
}
