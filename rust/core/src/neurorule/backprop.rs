//! The cross-entropy of a network and its gradient, vectorised over patterns.
//!
//! An input is a bit set, so a connection costs one masked addition going forward and one masked
//! sum going back. A layer's values lie a unit at a time, each as long as the patterns in hand.

use std::ops::Range;

use super::data::Patterns;
use super::network::{Design, Network, tanh};
use crate::bits::WORD;
use crate::simd::Isa;
use crate::simd::math::{exp, ln};

/// Words of patterns taken through the whole network at once, so that its layers stay in cache.
const BLOCK_WORDS: usize = 8;

/// Evaluates networks, reusing its buffers.
pub struct Backprop {
    isa: Isa,
    hidden: Vec<f64>,
    scores: Vec<f64>,
    /// The loss's slope with respect to each score.
    slopes: Vec<f64>,
    first: Vec<f64>,
    second: Vec<f64>,
}

impl Backprop {
    /// An evaluator that uses one instruction set. All give the same bits.
    pub fn new(isa: Isa) -> Self {
        let empty = Vec::new;
        Self {
            isa,
            hidden: empty(),
            scores: empty(),
            slopes: empty(),
            first: empty(),
            second: empty(),
        }
    }

    /// Each unit's activation at every pattern, padding included.
    pub fn activations(&mut self, network: &Network, patterns: &Patterns) -> Vec<f64> {
        self.isa.vectorize(
            #[inline(always)]
            || self.activate(network, patterns, 0..patterns.padded() / WORD),
        );
        self.hidden.clone()
    }

    /// The class that `activations` give each pattern: the first with the highest score.
    pub fn labels(
        &mut self,
        network: &Network,
        patterns: &Patterns,
        activations: &[f64],
    ) -> Vec<usize> {
        let size = patterns.padded();
        activations.clone_into(&mut self.hidden);
        self.score(network, size);
        if network.output_bias.len() == 1 {
            return self.scores[..patterns.count]
                .iter()
                .map(|&score| usize::from(score > 0.0))
                .collect();
        }
        let (highest, others) = self.scores.split_at_mut(size);
        let mut labels = vec![0; patterns.count];
        for (class, scores) in (1..).zip(others.chunks_exact(size)) {
            for ((label, highest), &score) in labels.iter_mut().zip(&mut *highest).zip(scores) {
                (*label, *highest) =
                    if score > *highest { (class, score) } else { (*label, *highest) };
            }
        }
        labels
    }

    /// The weight of the rows that the network gets wrong.
    pub fn errors(&mut self, network: &Network, patterns: &Patterns) -> f64 {
        let activations = self.activations(network, patterns);
        patterns.errors(&self.labels(network, patterns, &activations))
    }

    /// How badly some `activations` fit: by errors in the paper's design, and else by log loss.
    pub fn misfit(&mut self, network: &Network, patterns: &Patterns, activations: &[f64]) -> f64 {
        if network.design == Design::Published {
            return patterns.errors(&self.labels(network, patterns, activations));
        }
        activations.clone_into(&mut self.hidden);
        self.isa.vectorize(
            #[inline(always)]
            || self.output_loss(network, patterns, 0..patterns.padded(), 0.0),
        )
    }

    /// For each class in turn, the loss that a row of that class would have at each pattern.
    pub fn class_losses(&mut self, network: &Network, patterns: &Patterns) -> Vec<f64> {
        let size = patterns.padded();
        self.isa.vectorize(
            #[inline(always)]
            || {
                self.activate(network, patterns, 0..size / WORD);
                self.score(network, size);
                self.normalise(network, size);
            },
        );
        let mut losses = self.first.repeat(patterns.class_weights.len());
        losses
            .iter_mut()
            .rev()
            .zip(self.scores.iter().rev())
            .for_each(|(loss, score)| *loss -= score);
        losses
    }

    /// The cross-entropy, summed over rows.
    pub fn loss(&mut self, network: &Network, patterns: &Patterns) -> f64 {
        self.run(network, patterns, None)
    }

    /// The cross-entropy. Its gradient is written in the order of [`Network::parameters`].
    pub fn gradient(
        &mut self,
        network: &Network,
        patterns: &Patterns,
        gradient: &mut [f64],
    ) -> f64 {
        gradient.fill(0.0);
        self.run(network, patterns, Some(gradient))
    }

    fn run(
        &mut self,
        network: &Network,
        patterns: &Patterns,
        mut gradient: Option<&mut [f64]>,
    ) -> f64 {
        let (isa, n_words) = (self.isa, patterns.padded() / WORD);
        isa.vectorize(
            #[inline(always)]
            || {
                let mut loss = 0.0;
                for start in (0..n_words).step_by(BLOCK_WORDS) {
                    let words = start..n_words.min(start + BLOCK_WORDS);
                    let span = words.start * WORD..words.end * WORD;
                    let (size, weights) = (span.len(), &patterns.weights[span.clone()]);
                    self.activate(network, patterns, words.clone());
                    loss = self.output_loss(network, patterns, span.clone(), loss);
                    let Some(gradient) = gradient.as_deref_mut() else { continue };
                    for (slopes, targets) in
                        self.slopes.chunks_exact_mut(size).zip(scored(network, patterns))
                    {
                        let rows = weights.iter().zip(&targets[span.clone()]);
                        for (slope, (weight, target)) in slopes.iter_mut().zip(rows) {
                            *slope = *slope * weight - target;
                        }
                    }
                    self.propagate(network, patterns, words, gradient);
                }
                loss
            },
        )
    }

    /// Adds to `loss` that of a `span` of patterns, whose activations are in hand.
    #[inline(always)]
    fn output_loss(
        &mut self,
        network: &Network,
        patterns: &Patterns,
        span: Range<usize>,
        mut loss: f64,
    ) -> f64 {
        self.score(network, span.len());
        self.normalise(network, span.len());
        loss += self.isa.dot(&patterns.weights[span.clone()], &self.first);
        for (scores, targets) in self.scores.chunks_exact(span.len()).zip(scored(network, patterns))
        {
            loss -= self.isa.dot(scores, &targets[span.clone()]);
        }
        loss
    }

    #[inline(always)]
    fn activate(&mut self, network: &Network, patterns: &Patterns, words: Range<usize>) {
        let size = words.len() * WORD;
        spread(&network.hidden_bias, size, &mut self.hidden);
        for link in &network.incoming {
            let bits = &patterns.bits[link.from][words.clone()];
            self.isa.add_where(bits, link.weight, &mut self.hidden[link.to * size..]);
        }
        for value in &mut self.hidden {
            *value = tanh(*value);
        }
    }

    #[inline(always)]
    fn score(&mut self, network: &Network, size: usize) {
        spread(&network.output_bias, size, &mut self.scores);
        for link in &network.outgoing {
            let activations = &self.hidden[link.from * size..][..size];
            self.isa.add_scaled(link.weight, activations, &mut self.scores[link.to * size..]);
        }
    }

    /// Puts the probabilities in `slopes`, and in `first` the logarithm of their denominator.
    #[inline(always)]
    fn normalise(&mut self, network: &Network, size: usize) {
        self.slopes.resize(self.scores.len(), 0.0);
        if network.design == Design::Biased && network.output_bias.len() > 1 {
            self.softmax(size);
        } else {
            self.sigmoids(size);
        }
        for (shift, &rest) in self.first.iter_mut().zip(&self.second) {
            *shift += ln(rest);
        }
    }

    #[inline(always)]
    fn softmax(&mut self, size: usize) {
        let (highest, sums) = (&mut self.first, &mut self.second);
        spread(&[f64::MIN], size, highest);
        spread(&[0.0], size, sums);
        for scores in self.scores.chunks_exact(size) {
            for (highest, &score) in highest.iter_mut().zip(scores) {
                *highest = if score > *highest { score } else { *highest };
            }
        }
        for (shares, scores) in
            self.slopes.chunks_exact_mut(size).zip(self.scores.chunks_exact(size))
        {
            for ((share, sum), (score, highest)) in
                shares.iter_mut().zip(&mut *sums).zip(scores.iter().zip(&*highest))
            {
                *share = exp(score - highest);
                *sum += *share;
            }
        }
        for shares in self.slopes.chunks_exact_mut(size) {
            for (share, sum) in shares.iter_mut().zip(&*sums) {
                *share /= sum;
            }
        }
    }

    /// `ln(1 + exp(s))` is `max(s, 0) + ln(1 + exp(-|s|))`, and the logarithms add as one product.
    #[inline(always)]
    fn sigmoids(&mut self, size: usize) {
        let (positive, products) = (&mut self.first, &mut self.second);
        spread(&[0.0], size, positive);
        spread(&[1.0], size, products);
        for (shares, scores) in
            self.slopes.chunks_exact_mut(size).zip(self.scores.chunks_exact(size))
        {
            for ((share, &score), (positive, product)) in
                shares.iter_mut().zip(scores).zip(positive.iter_mut().zip(&mut *products))
            {
                let odds = exp(-score.abs());
                *share = if score > 0.0 { 1.0 } else { odds } / (1.0 + odds);
                *positive += if score > 0.0 { score } else { 0.0 };
                *product *= 1.0 + odds;
            }
        }
    }

    /// Adds one block's part of the gradient, given the slopes at its scores.
    #[inline(always)]
    fn propagate(
        &mut self,
        network: &Network,
        patterns: &Patterns,
        words: Range<usize>,
        gradient: &mut [f64],
    ) {
        let (isa, size) = (self.isa, words.len() * WORD);
        let (incoming, rest) = gradient.split_at_mut(network.incoming.len());
        let (outgoing, biases) = rest.split_at_mut(network.outgoing.len());

        let at_units = &mut self.scores;
        spread(&[0.0], self.hidden.len(), at_units);
        for (link, total) in network.outgoing.iter().zip(outgoing) {
            let slopes = &self.slopes[link.to * size..][..size];
            *total += isa.dot(slopes, &self.hidden[link.from * size..][..size]);
            isa.add_scaled(link.weight, slopes, &mut at_units[link.from * size..]);
        }
        for (slope, activation) in at_units.iter_mut().zip(&self.hidden) {
            *slope *= 1.0 - activation * activation;
        }
        for (link, total) in network.incoming.iter().zip(incoming) {
            let bits = &patterns.bits[link.from][words.clone()];
            *total += isa.sum_where(bits, &at_units[link.to * size..]);
        }
        let everywhere = &[u64::MAX; BLOCK_WORDS][..words.len()];
        for (total, slopes) in
            biases.iter_mut().zip(at_units.chunks_exact(size).chain(self.slopes.chunks_exact(size)))
        {
            *total += isa.sum_where(everywhere, slopes);
        }
    }
}

/// The weights of the classes that have an output.
fn scored<'a>(network: &Network, patterns: &'a Patterns) -> &'a [Vec<f64>] {
    &patterns.class_weights[patterns.class_weights.len() - network.output_bias.len()..]
}

/// Makes `layer` hold `size` copies of each value in turn.
#[inline(always)]
fn spread(values: &[f64], size: usize, layer: &mut Vec<f64>) {
    layer.resize(values.len() * size, 0.0);
    for (at, &value) in values.iter().enumerate() {
        layer[at * size..][..size].fill(value);
    }
}
