//! Cox's partial likelihood, with Efron's treatment of tied times.
//!
//! Each event has a risk set: the rows that last at least as long, less, for the `l`th of `d` tied
//! events, a share `l / d` of each of those. Sums over all risk sets take one pass in time order.
//! Its `means` are relative risks, and its residuals are martingale residuals.

use std::ops::Range;

use super::*;
use crate::simd::math::exp;
use crate::survival::time_order;

#[derive(Debug)]
pub struct Cox {
    /// Each row's time, negative (or minus zero) if it was censored.
    times: Vec<f64>,
    /// The rows by time, the events first among ties.
    order: Vec<u32>,
    /// For each time that has events, their positions in `order`.
    ties: Vec<Range<usize>>,
    /// For each event, the ends of its tie, and the share of that which is still at risk.
    events: Vec<(u32, u32, f64)>,
}

impl Cox {
    /// For times whose sign is negative where they were censored.
    pub fn new(times: Vec<f64>) -> Self {
        let order = time_order(&times);
        let (mut ties, mut start) = (Vec::new(), 0);
        for run in
            order.chunk_by(|&a, &b| times[a as usize].to_bits() == times[b as usize].to_bits())
        {
            if times[run[0] as usize].is_sign_positive() {
                ties.push(start..start + run.len());
            }
            start += run.len();
        }
        let mut events = Vec::new();
        for tie in &ties {
            let shares = (1..=tie.len()).rev().map(|left| left as f64 / tie.len() as f64);
            events.extend(shares.map(|share| (tie.start as u32, tie.end as u32, share)));
        }
        Self { times, order, ties, events }
    }

    /// For each event, in time order, the sum of `values` over its risk set.
    fn risk_sums(&self, values: &[f64]) -> Vec<f64> {
        let (mut from, mut later) = (vec![0.0; self.order.len() + 1], 0.0);
        for (from, &row) in from.iter_mut().zip(&self.order).rev() {
            later += values[row as usize];
            *from = later;
        }
        let sum = |&(start, end, share): &(u32, u32, f64)| {
            share * from[start as usize] + (1.0 - share) * from[end as usize]
        };
        self.events.iter().map(sum).collect()
    }

    /// For each row, the sum of `amounts` over the events in whose risk sets it is.
    fn accumulate(&self, amounts: &[f64]) -> Vec<f64> {
        let mut steps = vec![0.0; self.order.len() + 1];
        for (&(start, end, share), amount) in self.events.iter().zip(amounts) {
            steps[start as usize] += share * amount;
            steps[end as usize] += (1.0 - share) * amount;
        }
        let (mut totals, mut earlier) = (padded(self.times.iter().map(|_| 0.0)), 0.0);
        for (step, &row) in steps.iter().zip(&self.order) {
            earlier += step;
            totals[row as usize] = earlier;
        }
        totals
    }

    /// For each event, the mean weight of those tied with it.
    fn event_weights(&self, target: &Target) -> Vec<f64> {
        if target.uniform {
            return vec![1.0; self.events.len()];
        }
        let weights = |tie: &Range<usize>| {
            let sum: f64 =
                self.order[tie.clone()].iter().map(|&row| target.weights[row as usize]).sum();
            std::iter::repeat_n(sum / tie.len() as f64, tie.len())
        };
        self.ties.iter().flat_map(weights).collect()
    }

    fn hazards(&self, target: &Target, risks: &[f64]) -> Hazards {
        let risks = weighted_rows(target, risks, |risk, _| risk);
        let (totals, mut jumps) = (self.risk_sums(&risks), self.event_weights(target));
        jumps.iter_mut().zip(&totals).for_each(|(jump, total)| *jump /= total.max(1e-300));
        Hazards { risks, totals, jumps }
    }

    /// For each event, the mean of `values` over its risk set, weighted by risk.
    fn risk_means(&self, hazards: &Hazards, values: &[f64]) -> Vec<f64> {
        let mut weighted = values.to_vec();
        multiply(&mut weighted, &hazards.risks);
        let sums = self.risk_sums(&weighted).into_iter().zip(&hazards.totals);
        sums.map(|(sum, total)| sum / total.max(1e-300)).collect()
    }
}

/// The times of events, each with the baseline's cumulative hazard, given the rows' hazard ratios.
pub fn cumulative_hazard(times: &[f64], target: &Target, ratios: &[f64]) -> Vec<(f64, f64)> {
    let cox = Cox::new(times.to_vec());
    let mut jumps = cox.hazards(target, &padded(ratios.iter().copied())).jumps.into_iter();
    let step = |total: &mut f64, tie: &Range<usize>| {
        *total += jumps.by_ref().take(tie.len()).sum::<f64>();
        Some((times[cox.order[tie.start] as usize], *total))
    };
    cox.ties.iter().scan(0.0, step).collect()
}

struct Hazards {
    /// Each row's weight times its relative risk.
    risks: Vec<f64>,
    /// Their sum over each event's risk set.
    totals: Vec<f64>,
    /// What each event adds to the baseline's cumulative hazard.
    jumps: Vec<f64>,
}

impl Loss for Cox {
    fn constant_scores(&self, _: &Target) -> Vec<f64> {
        vec![0.0]
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        let top = scores[0][..target.rows].iter().copied().fold(f64::MIN, f64::max);
        let own = evaluate_rows(
            workers,
            target,
            scores,
            #[inline(always)]
            |score, event| (exp(score - top), event * (score - top)),
        )?;
        let mut totals = self.risk_sums(&weighted_rows(target, &scores[0], |risk, _| risk));
        workers.isa.vectorize(
            #[inline(always)]
            || totals.iter_mut().for_each(|total| *total = log(*total)),
        );
        Ok(workers.isa.dot(&totals, &self.event_weights(target)) - own)
    }

    fn residuals(&self, target: &Target, _: usize, risks: &[f64]) -> Vec<f64> {
        let rows = self.curvatures(target, risks).into_iter().zip(&target.values[0]);
        rows.zip(&target.weights).map(|((expected, y), weight)| weight * y - expected).collect()
    }

    /// The events expected of each row: the curvature if the baseline were known.
    fn curvatures(&self, target: &Target, risks: &[f64]) -> Vec<f64> {
        let hazards = self.hazards(target, risks);
        let mut expected = self.accumulate(&hazards.jumps);
        multiply(&mut expected, &hazards.risks);
        expected
    }

    fn hessian_times(&self, target: &Target, risks: &Outputs, changes: &mut Outputs) {
        let (hazards, changes) = (self.hazards(target, &risks[0]), &mut changes[0]);
        let mut shared = self.risk_means(&hazards, changes);
        multiply(&mut shared, &hazards.jumps);
        multiply(changes, &self.accumulate(&hazards.jumps));
        Isa::best().add_scaled(-1.0, &self.accumulate(&shared), changes);
        multiply(changes, &hazards.risks);
    }

    /// Events have no noise to estimate: only unequal weights move this from one.
    fn dispersion(&self, target: &Target, risks: &Outputs, _: usize) -> f64 {
        if target.uniform {
            return 1.0;
        }
        let (isa, residuals) = (Isa::best(), self.residuals(target, 0, &risks[0]));
        let events = isa.dot(&target.values[0], &target.weights);
        isa.dot(&residuals, &residuals) / events.max(f64::MIN_POSITIVE)
    }

    fn scale(&self) -> Scale {
        // Halfway between the one of an event and the zero of a row that is censored early.
        Scale { curvature: 0.5, is_event: true, vanishes: false, is_amount: false }
    }

    fn encode(&self, y: &[f64]) -> Outputs {
        vec![padded(y.iter().map(|time| f64::from(time.is_sign_positive())))]
    }

    fn restricted(&self, rows: &[usize]) -> Option<Arc<dyn Loss>> {
        Some(Arc::new(Self::new(rows.iter().map(|&row| self.times[row]).collect())))
    }

    /// Lin and Wei's score residuals.
    fn row_scores(&self, target: &Target, _: usize, risks: &Outputs, values: &[f64]) -> Vec<f64> {
        let mut product = vec![values.to_vec()];
        self.hessian_times(target, risks, &mut product);
        let mut scores: Vec<f64> = product[0].iter().map(|value| -value).collect();
        let mut means = self.risk_means(&self.hazards(target, &risks[0]), values).into_iter();
        for tie in &self.ties {
            let mean = means.by_ref().take(tie.len()).sum::<f64>() / tie.len() as f64;
            for row in self.order[tie.clone()].iter().map(|&row| row as usize) {
                scores[row] += target.weights[row] * (values[row] - mean);
            }
        }
        scores
    }
}
