//! What a list of rules costs: its expected errors, plus a penalty on its size.
//!
//! Training errors alone reward overfitting. So, as in distillation, most of the weight goes to
//! soft labels from the ensemble of all the starts' networks, on training and augmented rows.

use super::augment::Augmented;
use super::backprop::Backprop;
use super::data::{Input, Patterns, Targets};
use super::literals::{Literal, literals};
use super::network::Network;
use crate::simd::Isa;
use crate::simd::math::exp;
use crate::tuning::Tuning;

/// The gain matrix: what each answer at each row is worth.
pub struct Teacher {
    augmented: Augmented,
    labels: Vec<usize>,
    weights: Vec<f64>,
    /// For each class, what giving it to each row wins.
    utilities: Vec<Vec<f64>>,
    /// The penalty of a condition, and of a rule.
    pub penalty: f64,
}

/// The teacher's rows as some inputs see them.
pub struct View {
    /// The distinct rows.
    pub patterns: Patterns,
    /// The inputs' literals, numbered as on the training rows.
    pub literals: Vec<Literal>,
    /// For each class, what giving it to each pattern wins.
    pub utilities: Vec<Vec<f64>>,
}

impl Teacher {
    /// Labels the rows by an `ensemble`. Its penalty is `scale` times the usual.
    pub fn new(
        isa: Isa,
        ensemble: &[&Network],
        targets: Targets,
        augmented: Augmented,
        scale: f64,
        tuning: &Tuning,
    ) -> Self {
        let labels: Vec<usize> = augmented.origins().map(|row| targets.labels[row]).collect();
        let thinning = targets.labels.len() as f64 / labels.len() as f64;
        let weights: Vec<f64> =
            augmented.origins().map(|row| thinning * targets.weights[row]).collect();
        let mut utilities = vec![vec![0.0; labels.len()]; targets.n_classes];
        for network in ensemble {
            let all = Targets { labels: &labels, weights: &weights, ..targets };
            let patterns = Patterns::new(&augmented.extend(&network.inputs), all);
            let mut soft_labels = Backprop::new(isa).class_losses(network, &patterns);
            soft_labels
                .iter_mut()
                .for_each(|soft_label| *soft_label = exp(-*soft_label) / ensemble.len() as f64);
            for (shares, soft_labels) in
                utilities.iter_mut().zip(soft_labels.chunks_exact(patterns.padded()))
            {
                shares
                    .iter_mut()
                    .zip(&patterns.of_row)
                    .for_each(|(share, &at)| *share += soft_labels[at]);
            }
        }

        let rows = || targets.labels.iter().zip(targets.weights).enumerate();
        let expected_errors: f64 = rows()
            .map(|(row, (&label, weight))| weight * (1.0 - utilities[label][row]).max(0.0))
            .sum();
        for class in &mut utilities {
            class
                .iter_mut()
                .zip(&weights)
                .for_each(|(share, weight)| *share *= (1.0 - tuning.hard_label_share) * weight);
        }
        rows().for_each(|(row, (&label, weight))| {
            utilities[label][row] += tuning.hard_label_share * weight
        });
        // What a useless condition wins by chance grows as the root of the errors.
        let by_chance = tuning.list_condition_per_root_error * expected_errors.sqrt();
        let penalty = scale * (tuning.list_condition + by_chance);
        Self { augmented, labels, weights, utilities, penalty }
    }

    /// Merges the rows that `inputs` cannot tell apart.
    pub fn view(&self, inputs: &[Input]) -> View {
        let targets = Targets {
            labels: &self.labels,
            weights: &self.weights,
            n_classes: self.utilities.len(),
        };
        let patterns = Patterns::new(&self.augmented.extend(inputs), targets);
        let gather = |rows: &Vec<f64>| {
            let mut totals = vec![0.0; patterns.padded()];
            rows.iter().zip(&patterns.of_row).for_each(|(utility, &at)| totals[at] += utility);
            totals
        };
        let utilities = self.utilities.iter().map(gather).collect();
        View { literals: literals(inputs, &patterns.bits, patterns.count), utilities, patterns }
    }

    /// The most that any list could win.
    pub fn perfect(&self) -> f64 {
        (0..self.labels.len())
            .map(|row| self.utilities.iter().map(|class| class[row]).fold(0.0, f64::max))
            .sum()
    }
}
