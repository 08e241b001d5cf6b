//! Moves a network's cuts to where its penalised loss is least.
//!
//! Cuts start at round values, which know nothing of the classes. With the weights fixed, a row's
//! loss depends only on which side of the cut it falls, so one histogram scores every position.

use super::coding::Coder;
use super::data::{Input, Patterns, Targets, Test};
use super::network::Network;
use super::train::Trainer;
use crate::Result;
use crate::simd::math::ln;

/// A move must gain this much, so that rounding alone never makes one.
const LEAST_GAIN: f64 = 1e-6;

/// Slides each cut in turn, and keeps `patterns` up to date. Returns whether any moved.
pub fn slide_cuts(
    trainer: &mut Trainer,
    network: &mut Network,
    patterns: &mut Patterns,
    coders: &[Coder],
    targets: Targets,
) -> Result<bool> {
    let mut moved = false;
    for at in 0..network.inputs.len() {
        let test = network.inputs[at].test;
        let coder = (!test.is_level()).then(|| Coder::of(coders, &network.inputs[at]));
        let Some(coder) =
            coder.filter(|coder| coder.binned.cuts().len() > 1 || coder.binned.has_gaps)
        else {
            continue;
        };
        trainer.workers.check()?;
        let [off, on] = [0, u64::MAX].map(|word| {
            let forced = vec![word; patterns.bits[at].len()];
            let actual = std::mem::replace(&mut patterns.bits[at], forced);
            let losses = trainer.backprop.class_losses(network, patterns);
            patterns.bits[at] = actual;
            losses
        });
        let mut savings = vec![0.0; coder.binned.fine.ends.len()];
        for (row, &bin) in coder.bins().iter().enumerate() {
            let cell = targets.labels[row] * patterns.padded() + patterns.of_row[row];
            savings[usize::from(bin)] += targets.weights[row] * (off[cell] - on[cell]);
        }
        let best = best_test(&network.inputs, at, coder, &savings);
        if best != test {
            network.inputs[at] = coder.input(best);
            *patterns = Patterns::new(&network.inputs, targets);
            moved = true;
        }
    }
    Ok(moved)
}

/// The best cut between an input's neighbours, with the best side for missing values. `savings`
/// is the loss that each bin's rows save by being on.
fn best_test(inputs: &[Input], at: usize, coder: &Coder, savings: &[f64]) -> Test {
    let Test::Above { bin: now, missing } = inputs[at].test else { return inputs[at].test };
    let cuts = coder.binned.cuts();
    let bin_of = |at: usize| match inputs.get(at)? {
        &Input { column, test: Test::Above { bin, .. }, .. } if column == coder.column => Some(bin),
        _ => None,
    };
    let first = at.checked_sub(1).and_then(bin_of).unwrap_or(0) + 1;
    let (mut lost, mut best) = (0.0, (f64::INFINITY, now));
    for bin in first..bin_of(at + 1).unwrap_or(cuts.len() + 1) {
        lost += savings[bin];
        let cost = lost - ln(cuts[bin - 1].prior_mass) - if bin == now { LEAST_GAIN } else { 0.0 };
        best = if cost < best.0 { (cost, bin) } else { best };
    }
    let missing = if savings[0].abs() > LEAST_GAIN { savings[0] > 0.0 } else { missing };
    Test::Above { bin: best.1, missing }
}
