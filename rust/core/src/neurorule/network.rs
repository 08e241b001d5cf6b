//! A sparse network with one hidden layer of tanh units.

use rand::Rng;

use super::data::Input;
use crate::simd::math::exp;

/// The hidden units' activation, in a form that vectorises.
#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    1.0 - 2.0 / (exp(2.0 * x) + 1.0)
}

/// A weighted connection between two layers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Link {
    /// Its position in the earlier layer.
    pub from: usize,
    /// Its position in the later layer.
    pub to: usize,
    /// Its weight.
    pub weight: f64,
}

/// The kind of network. In both, two classes share one sigmoid output, that of the second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Design {
    /// Softmax outputs, and a bias for each unit and output that is never pruned.
    Biased,
    /// The paper's: a sigmoid for each class, and no bias but a constant input.
    Published,
}

/// Inputs, hidden units, outputs, and the connections that are left.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    /// Its kind.
    pub design: Design,
    /// The inputs that some unit reads.
    pub inputs: Vec<Input>,
    /// From inputs to hidden units.
    pub incoming: Vec<Link>,
    /// From hidden units to outputs.
    pub outgoing: Vec<Link>,
    /// One for each hidden unit.
    pub hidden_bias: Vec<f64>,
    /// One for each output.
    pub output_bias: Vec<f64>,
}

impl Network {
    /// A fully connected network with weights uniform within `spread`, and within 1 at the outputs.
    pub fn random(
        design: Design,
        inputs: Vec<Input>,
        (n_units, n_classes): (usize, usize),
        spread: f64,
        rng: &mut impl Rng,
    ) -> Self {
        let n_outputs = Self::n_outputs(n_classes);
        let mut connect = |n_from: usize, n_to: usize, spread: f64| {
            let pairs = (0..n_from).flat_map(|from| (0..n_to).map(move |to| (from, to)));
            let mut weight = || spread * rng.random_range(-1.0..1.0);
            pairs.map(|(from, to)| Link { from, to, weight: weight() }).collect()
        };
        Self {
            design,
            incoming: connect(inputs.len(), n_units, spread),
            outgoing: connect(n_units, n_outputs, 1.0),
            inputs,
            hidden_bias: vec![0.0; n_units],
            output_bias: vec![0.0; n_outputs],
        }
    }

    /// The outputs that some classes need.
    pub fn n_outputs(n_classes: usize) -> usize {
        if n_classes == 2 { 1 } else { n_classes }
    }

    /// The number of connections. They are numbered with the incoming ones first.
    pub fn n_links(&self) -> usize {
        self.incoming.len() + self.outgoing.len()
    }

    /// The weights of the connections, then the hidden biases, then those of the outputs.
    pub fn parameters(&mut self) -> impl Iterator<Item = &mut f64> {
        let links = self.incoming.iter_mut().chain(&mut self.outgoing);
        links.map(|link| &mut link.weight).chain(&mut self.hidden_bias).chain(&mut self.output_bias)
    }

    /// The positions in `inputs` of those that one unit reads.
    pub fn inputs_of(&self, unit: usize) -> Vec<usize> {
        self.incoming.iter().filter(|link| link.to == unit).map(|link| link.from).collect()
    }

    /// For each connection, the most that it can add to an output's score: `max |v w|`, or `|v|`.
    pub fn magnitudes(&self) -> Vec<f64> {
        let mut reach = vec![0.0_f64; self.hidden_bias.len()];
        for link in &self.outgoing {
            reach[link.from] = reach[link.from].max(link.weight.abs());
        }
        let incoming = self.incoming.iter().map(|link| link.weight.abs() * reach[link.to]);
        incoming.chain(self.outgoing.iter().map(|link| link.weight.abs())).collect()
    }

    /// Removes some connections, then the units and inputs that no longer matter.
    pub fn remove(&mut self, links: &[usize]) {
        let mut kept = vec![true; self.n_links()];
        links.iter().for_each(|&link| kept[link] = false);
        let (incoming, outgoing) = kept.split_at(self.incoming.len());
        retain(&mut self.incoming, incoming);
        retain(&mut self.outgoing, outgoing);

        let n_units = self.hidden_bias.len();
        let fed = flags(n_units, self.incoming.iter().map(|link| link.to));
        for link in self.outgoing.extract_if(.., |link| !fed[link.from]) {
            self.output_bias[link.to] += link.weight * tanh(self.hidden_bias[link.from]);
        }
        let live = flags(n_units, self.outgoing.iter().map(|link| link.from));
        self.incoming.retain(|link| live[link.to]);
        let read = flags(self.inputs.len(), self.incoming.iter().map(|link| link.from));

        let (units, inputs) =
            (retain(&mut self.hidden_bias, &live), retain(&mut self.inputs, &read));
        for link in &mut self.incoming {
            (link.from, link.to) = (inputs[link.from], units[link.to]);
        }
        self.outgoing.iter_mut().for_each(|link| link.from = units[link.from]);
    }
}

fn flags(count: usize, set: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut flags = vec![false; count];
    set.for_each(|at| flags[at] = true);
    flags
}

/// Keeps the flagged items, and returns where each has moved to.
fn retain<T>(items: &mut Vec<T>, kept: &[bool]) -> Vec<usize> {
    let mut flags = kept.iter();
    items.retain(|_| flags.next() == Some(&true));
    let position =
        |next: &mut usize, &kept| Some(std::mem::replace(next, *next + usize::from(kept)));
    kept.iter().scan(0, position).collect()
}
