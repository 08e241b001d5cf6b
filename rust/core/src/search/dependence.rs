//! How much less the rows of a group say than independent rows would.
//!
//! A column's *design effect* is the factor by which dependence inflates its score's variance
//! (Moulton, 1990): one plus the residuals' correlation within groups, times how far the column's
//! values go together in them. It is one for a column that varies freely within groups, and near
//! the size of a group for one that is constant in each.

use super::sample::Sample;
use crate::binning::Binned;
use crate::glm::Outputs;

/// Each of the sample's columns' design effect, given the weighted `residuals` of some fit.
pub fn design_effects(sample: &Sample, residuals: &Outputs) -> Vec<f64> {
    let Some(labels) = sample.groups() else { return vec![1.0; sample.binned.len()] };
    let groups = Grouping::new(&labels);
    let correlation =
        |residuals: &Vec<f64>| groups.excess(&residuals[..labels.len()]) / groups.peers;
    let correlation = residuals.iter().map(correlation).sum::<f64>() / residuals.len() as f64;
    let key = sample.table.groups.and_then(|groups| groups.key);
    let effect = |(binned, &position): (&Binned, &usize)| {
        // The key's own terms are about these very groups, of which each row is evidence.
        let excess = if Some(position) == key { 0.0 } else { groups.column_excess(binned) };
        1.0 + correlation.clamp(0.0, 1.0) * excess.max(0.0)
    };
    sample.binned.iter().zip(&sample.positions).map(effect).collect()
}

struct Grouping<'a> {
    labels: &'a [u32],
    count: usize,
    /// The other rows in a row's group, on average.
    peers: f64,
}

impl<'a> Grouping<'a> {
    fn new(labels: &'a [u32]) -> Self {
        let count = labels.iter().max().map_or(0, |&last| last as usize + 1);
        let groups = Self { labels, count, peers: 0.0 };
        let peers = groups.squared_totals(labels.iter().map(|_| 1.0)) / labels.len() as f64 - 1.0;
        Self { peers: peers.max(f64::MIN_POSITIVE), ..groups }
    }

    fn squared_totals(&self, values: impl Iterator<Item = f64>) -> f64 {
        let mut totals = vec![0.0; self.count];
        self.labels.iter().zip(values).for_each(|(&group, value)| totals[group as usize] += value);
        totals.iter().map(|total| total * total).sum()
    }

    /// The sum of a row's correlations with the others of its group, on average.
    fn excess(&self, values: &[f64]) -> f64 {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let centred = || values.iter().map(|value| value - mean);
        let squares: f64 = centred().map(|value| value * value).sum();
        self.squared_totals(centred()) / squares.max(f64::MIN_POSITIVE) - 1.0
    }

    /// That of a column's bins. Categories have no order, so each bit of their bins takes a turn.
    fn column_excess(&self, binned: &Binned) -> f64 {
        let bins = &binned.coarse.bins[..self.labels.len()];
        let of = |mask: u8| {
            self.excess(&bins.iter().map(|bin| f64::from(bin & mask)).collect::<Vec<_>>())
        };
        if binned.is_ordered() {
            return of(u8::MAX);
        }
        (0..=binned.coarse.ends.len().ilog2()).map(|bit| of(1 << bit)).fold(0.0, f64::max)
    }
}
