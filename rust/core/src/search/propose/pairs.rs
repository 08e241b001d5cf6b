//! Finds pairs of columns that interact though neither has an effect alone, which greedy trees
//! pass by. As in GA2M's FAST, each pair is scored on residuals, here with each column halved.

use crate::binning::Binned;
use crate::glm::Outputs;
use crate::search::rule::{Bins, Rule, Test};
use crate::search::sample::Sample;
use crate::simd::math::ln;
use crate::tuning::pairs::{FEWEST_WORDS, MOST_PAIRS, MOST_WORK};
use crate::workers::Workers;
use crate::{Result, bits};

/// Two columns that interact.
pub struct Pair {
    /// The log-likelihood that their interaction gains.
    pub gain: f64,
    /// The test that halves each.
    pub halves: [Test; 2],
}

impl Pair {
    /// The four rules that its halves make.
    pub fn quadrants(&self, sample: &Sample) -> [Rule; 4] {
        let [ones, others] =
            self.halves.map(|test| [test, test.opposite(&sample.binned[test.column])]);
        [0, 1, 2, 3].map(|at| Rule::default().and(ones[at / 2]).and(others[at % 2]))
    }
}

/// The few pairs that stand out, the strongest first.
pub fn strongest(
    sample: &Sample,
    columns: &[usize],
    residuals: &Outputs,
    workers: Workers,
) -> Result<Vec<Pair>> {
    let room = 2 * MOST_WORK / (residuals.len() * bits::WORD);
    let columns = &columns[..columns.len().min((room / FEWEST_WORDS).isqrt())];
    let words = (room / columns.len().pow(2).max(1)).min(bits::words_for(sample.rows()));
    let tests: Vec<Test> =
        columns.iter().map(|&at| halve(&sample.binned[at], at, sample)).collect();
    let half = |&test: &Test| sample.cover(&Rule::default().and(test))[..words].to_vec();
    let (halves, isa): (Vec<_>, _) = (tests.iter().map(half).collect(), sample.isa);

    let everyone = bits::all(sample.rows());
    // The best of so many pairs of noise gains about this.
    let least = ln(columns.len().pow(2).max(2) as f64 * residuals.len() as f64 / 2.0);
    let mut found = Vec::new();
    for residuals in sample.target.weighted(residuals.clone()) {
        let residuals = &residuals[..words * bits::WORD];
        let (total, noise) =
            (isa.sum_where(&everyone[..words], residuals), isa.dot(residuals, residuals));
        let work = columns.len().pow(2) * words * 4;
        let strong = workers.for_work(work).map(0..halves.len(), |first| {
            let mut differ = vec![0; words];
            let mut gain = |second: usize| {
                let both = halves[first].iter().zip(&halves[second]);
                differ.iter_mut().zip(both).for_each(|(word, (a, b))| *word = a ^ b);
                0.5 * (2.0 * isa.sum_where(&differ, residuals) - total).powi(2) / noise
            };
            let gains = (0..first).map(|second| (gain(second), first, second));
            gains.filter(|&(gain, ..)| gain > least).collect::<Vec<_>>()
        })?;
        found.extend(strong.into_iter().flatten());
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let pair = |&(gain, first, second): &(f64, usize, usize)| Pair {
        gain,
        halves: [tests[first], tests[second]],
    };
    Ok(found.iter().take(MOST_PAIRS).map(pair).collect())
}

/// The test that comes nearest to halving the rows, of those that take a column's first bins.
fn halve(binned: &Binned, column: usize, sample: &Sample) -> Test {
    let mut counts = [0; 64];
    binned.coarse.bins[..sample.rows()].iter().for_each(|&bin| counts[usize::from(bin)] += 1);
    let distance =
        |&last: &usize| (2 * counts[1..=last].iter().sum::<usize>()).abs_diff(sample.rows());
    let last = (1..binned.coarse.ends.len() - 1).min_by_key(distance).unwrap_or(0);
    let bins = if binned.is_ordered() {
        Bins::AtMost(binned.coarse.ends[last])
    } else {
        Bins::Among((2 << last) - 2)
    };
    Test { column, bins, missing: false }
}
