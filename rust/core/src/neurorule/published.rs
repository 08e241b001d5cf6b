//! The paper's method: remove small weights and retrain, while accuracy stays above a floor.

use rand::Rng;

use super::cluster::Discretised;
use super::data::{Input, Patterns};
use super::network::{Design, Network};
use super::prune::{Problem, Step};
use super::run::{Fitted, Run};
use super::shorten::Shortener;
use super::train::{Stopping, Trainer};
use crate::error::require;
use crate::{Error, Result, bits};

/// Four times the paper's eta 2: a connection this small moves no sigmoid by more than 0.1.
const SMALL: f64 = 0.4;
const TRAINING: Stopping = Stopping { iterations: 300, tolerance: 1e-5 };
const RETRAINING: Stopping = Stopping { iterations: 100, tolerance: 1e-5 };
/// The paper puts no penalty on rules; under limits, this one only breaks ties.
const TIE_PENALTY: f64 = 0.01;
/// The number of the input that is always on.
const CONSTANT: usize = usize::MAX;

/// Learns rules from some bits. The network with the fewest connections wins, then the most accurate.
pub fn fit(inputs: &[Input], floor: f64, run: Run) -> Result<Fitted> {
    let Run { workers, targets, settings, .. } = run;
    run.check()?;
    let n_words = bits::words_for(targets.labels.len());
    require(
        inputs.iter().all(|input| input.rows.len() == n_words),
        "an input does not fit the rows",
    )?;
    let starts = run.each_start(|_, rng| {
        let problem = Problem { inputs, targets, n_units: run.n_units() };
        let pruned = prune_to_floor(&mut run.trainer(), problem, floor, rng)?;
        run.report(1.0).map(|()| pruned)
    })?;
    let highest = starts.iter().map(|(_, path)| path[0].accuracy).fold(0.0, f64::max);
    let cost = |path: &[Step]| path[path.len() - 1].n_links as f64 - path[path.len() - 1].accuracy;
    let met = starts.into_iter().filter(|(_, path)| meets(path[0].accuracy, floor));
    let (network, path) =
        met.min_by(|a, b| cost(&a.1).total_cmp(&cost(&b.1))).ok_or_else(|| {
            Error::Invalid(format!(
                "accuracy_floor={floor} cannot be met: the best unpruned network had a training \
             accuracy of {highest:.4}; lower the floor, or raise n_hidden"
            ))
        })?;
    let source = Discretised::new(workers, &network, targets, (0.0, settings.max_values))?;
    let (units, mut list) = run.extract(&source, None, usize::MAX)?;
    let (cover, limits) = (&source.cover(workers), settings.limits);
    if !cover.fits(&list, limits) {
        let utilities = &source.patterns.class_weights;
        list = Shortener { cover, utilities, penalty: TIE_PENALTY, limits }
            .best_of(cover.drafts(list, limits.conditions)?)?;
    }
    let (Discretised { literals, discrete, .. }, chosen) = (source, path.len() - 1);
    Ok(Fitted {
        network,
        values: discrete.values,
        units,
        literals,
        list,
        path,
        chosen,
        refined: false,
    })
}

/// Whether an accuracy meets a floor, rounding aside.
pub fn meets(accuracy: f64, floor: f64) -> bool {
    accuracy >= floor - 1e-12
}

/// The last network that met `floor`, and the path to it. If the full network misses the floor,
/// that is the network returned.
pub fn prune_to_floor(
    trainer: &mut Trainer,
    problem: Problem,
    floor: f64,
    rng: &mut impl Rng,
) -> Result<(Network, Vec<Step>)> {
    let targets = problem.targets;
    let rows = bits::all(targets.labels.len()).into();
    let constant = Input::given(CONSTANT, CONSTANT, false, rows);
    let inputs = [problem.inputs, &[constant]].concat();
    let mut patterns = Patterns::new(&inputs, targets);
    let shape = (problem.n_units, targets.n_classes);
    let mut network = Network::random(Design::Published, inputs, shape, 1.0, rng);
    trainer.train(&mut network, &patterns, TRAINING)?;
    let mut path = vec![Step::of(trainer, &network, &patterns)];

    while meets(path[0].accuracy, floor) && network.n_links() > 0 {
        let mut pruned = network.clone();
        pruned.remove(&small_links(&network));
        if pruned.inputs.len() < patterns.bits.len() {
            patterns = Patterns::new(&pruned.inputs, targets);
        }
        trainer.train(&mut pruned, &patterns, RETRAINING)?;
        let step = Step::of(trainer, &pruned, &patterns);
        if !meets(step.accuracy, floor) {
            break;
        }
        network = pruned;
        path.push(step);
    }
    constant_to_bias(&mut network);
    Ok((network, path))
}

/// Every small connection, or else the smallest from an input.
fn small_links(network: &Network) -> Vec<usize> {
    let sizes = network.magnitudes();
    let small: Vec<usize> = (0..sizes.len()).filter(|&link| sizes[link] <= SMALL).collect();
    let smallest = (0..network.incoming.len()).min_by(|&a, &b| sizes[a].total_cmp(&sizes[b]));
    if small.is_empty() { smallest.into_iter().collect() } else { small }
}

/// Rewrites connections from the constant input as biases, so that no later stage meets it.
fn constant_to_bias(network: &mut Network) {
    let mut constant = Vec::new();
    for (at, link) in network.incoming.iter().enumerate() {
        if network.inputs[link.from].id == CONSTANT {
            network.hidden_bias[link.to] = link.weight;
            constant.push(at);
        }
    }
    network.remove(&constant);
}
