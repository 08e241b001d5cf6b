//! Rounds each hidden unit's activations to a few values (epsilon clustering).

use std::hint::select_unpredictable;

use super::backprop::Backprop;
use super::cover::Cover;
use super::data::{Patterns, Targets};
use super::literals::{Literal, literals};
use super::network::Network;
use super::tuning::{MAX_SHRINKS, SHRINK};
use crate::Result;
use crate::workers::Workers;

/// A network whose activations snap to the nearest of a few values.
#[derive(Debug, Clone, PartialEq)]
pub struct Discrete {
    /// Each unit's values, rising.
    pub values: Vec<Vec<f64>>,
    /// For each unit, the position of its value at each pattern.
    pub codes: Vec<Vec<usize>>,
    /// The class that it gives each pattern.
    pub labels: Vec<usize>,
}

impl Discrete {
    /// The same at other patterns, each given by its position among the present ones.
    pub fn at(self, patterns: &[usize]) -> Self {
        let pick = |all: &Vec<usize>| patterns.iter().map(|&at| all[at]).collect();
        Self { codes: self.codes.iter().map(pick).collect(), labels: pick(&self.labels), ..self }
    }
}

/// A network, discretised on the patterns of its inputs.
pub(super) struct Discretised {
    pub network: Network,
    pub patterns: Patterns,
    pub literals: Vec<Literal>,
    pub discrete: Discrete,
}

impl Discretised {
    /// Discretises a network so that its misfit grows by `allowance` at most, if `max_values` lets it.
    pub fn new(
        workers: Workers,
        network: &Network,
        targets: Targets,
        (allowance, max_values): (f64, usize),
    ) -> Result<Self> {
        let (mut backprop, patterns) =
            (Backprop::new(workers.isa), Patterns::new(&network.inputs, targets));
        let activations = backprop.activations(network, &patterns);
        let allowed = backprop.misfit(network, &patterns, &activations) + allowance;
        let discrete = discretise(&mut backprop, network, &patterns, allowed, max_values, workers)?;
        let literals = literals(&network.inputs, &patterns.bits, patterns.count);
        Ok(Self { network: network.clone(), patterns, literals, discrete })
    }

    /// The task of saying in rules what the discretised network does.
    pub fn cover<'a>(&'a self, workers: Workers<'a>) -> Cover<'a> {
        Cover::new(workers, &self.literals, &self.patterns, &self.discrete.labels)
    }
}

/// Shrinks the radius until the [`Backprop::misfit`] is within `allowed`, then widens each unit's
/// again as far as that holds. If `max_values` forbids so close a fit, the best found will do.
pub fn discretise(
    backprop: &mut Backprop,
    network: &Network,
    patterns: &Patterns,
    allowed: f64,
    max_values: usize,
    workers: Workers,
) -> Result<Discrete> {
    let activations = backprop.activations(network, patterns);
    let units: Vec<&[f64]> = activations.chunks_exact(patterns.padded()).collect();
    let sorted: Vec<_> = units.iter().map(|unit| sorted_with_weights(unit, patterns)).collect();
    let (mut snapped, mut snapped_to) = (activations.clone(), vec![Vec::new(); units.len()]);
    let mut evaluate = |values: &[Vec<f64>]| {
        let runs = snapped.chunks_exact_mut(patterns.padded()).zip(&units);
        for ((snapped, unit), (values, before)) in runs.zip(values.iter().zip(&mut snapped_to)) {
            if values != before {
                for (snapped, &activation) in snapped.iter_mut().zip(&unit[..patterns.count]) {
                    *snapped = values[nearest(values, activation)];
                }
                before.clone_from(values);
            }
        }
        let labels = backprop.labels(network, patterns, &snapped);
        workers.check().map(|()| (backprop.misfit(network, patterns, &snapped), labels))
    };
    let slack = 1e-12 * patterns.total;

    let mut tried: Vec<Vec<Vec<f64>>> =
        vec![sorted.iter().map(|unit| cluster(unit, 1.0)).collect()];
    let (mut values, mut outcome) = (tried[0].clone(), evaluate(&tried[0])?);
    for shrinks in 1..=MAX_SHRINKS {
        if outcome.0 <= allowed + slack {
            break;
        }
        let coarser = &tried[tried.len() - 1];
        let finer = sorted.iter().zip(coarser).map(|(unit, coarser)| {
            let finer = cluster(unit, SHRINK.powi(shrinks));
            if finer.len() <= max_values { finer } else { coarser.clone() }
        });
        let finer: Vec<_> = finer.collect();
        if finer != *coarser {
            let reached = evaluate(&finer)?;
            if reached.0 < outcome.0 - slack {
                (values, outcome) = (finer.clone(), reached);
            }
            tried.push(finer);
        }
    }

    let allowed = allowed.max(outcome.0) + slack;
    for unit in 0..units.len() {
        for coarser in tried.iter().map(|values| &values[unit]) {
            if coarser.len() >= values[unit].len() {
                break;
            }
            let finer = std::mem::replace(&mut values[unit], coarser.clone());
            match evaluate(&values)? {
                reached if reached.0 <= allowed => outcome = reached,
                _ => values[unit] = finer,
            }
        }
    }

    let codes = units.iter().zip(&values).map(|(unit, values)| {
        unit[..patterns.count].iter().map(|&activation| nearest(values, activation)).collect()
    });
    Ok(Discrete { codes: codes.collect(), values, labels: outcome.1 })
}

fn sorted_with_weights(activations: &[f64], patterns: &Patterns) -> Vec<(f64, f64)> {
    let weights = patterns.weights[..patterns.count].iter().copied();
    let mut pairs: Vec<_> = activations.iter().copied().zip(weights).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs
}

/// The means of the clusters. An activation beyond `radius` of the last founder founds the next;
/// taking them in sorted order frees the result from the order of the rows.
fn cluster(mut sorted: &[(f64, f64)], radius: f64) -> Vec<f64> {
    let mut means = Vec::new();
    while let Some(&(founder, _)) = sorted.first() {
        let (members, rest) =
            sorted.split_at(sorted.partition_point(|&(value, _)| value - founder <= radius));
        let weight: f64 = members.iter().map(|(_, weight)| weight).sum();
        let excess: f64 = members.iter().map(|(value, weight)| (value - founder) * weight).sum();
        means.push(founder + excess / weight.max(f64::MIN_POSITIVE));
        sorted = rest;
    }
    means
}

/// The position of the nearest value; the lower of two as near.
fn nearest(values: &[f64], activation: f64) -> usize {
    let above = values.partition_point(|&value| value < activation).min(values.len() - 1);
    let below = above.saturating_sub(1);
    select_unpredictable(activation <= (values[below] + values[above]) / 2.0, below, above)
}
