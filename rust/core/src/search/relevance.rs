//! How likely each column is to matter, by empirical Bayes (Efron's two-groups model).
//!
//! An unknown share of the columns is relevant. Each column's own Bayes factor speaks both of that
//! share and of the column. So many faint effects lend one another credit, while the best of many
//! columns of noise gets none.

use super::propose::pairs;
use super::propose::split::{Node, Sums};
use super::sample::Sample;
use crate::Result;
use crate::binning::Binned;
use crate::simd::math::{exp, ln};
use crate::tuning::Tuning;
use crate::workers::Workers;

/// For each of the sample's columns, the logarithm of the chance that it is relevant.
/// `partials` are their statistics beside one another, and `design_effects` say how many of a
/// column's rows count as one.
pub fn log_relevances(
    sample: &Sample,
    partials: &[Option<f64>],
    design_effects: &[f64],
    tuning: &Tuning,
    workers: Workers,
) -> Result<Vec<f64>> {
    let target = &sample.target;
    let is_amount = target.loss.scale().is_amount;
    // Where one class has the heavier rows, a bin that lacks them weighs little but varies no less.
    let weights = &target.loss.weights_within_classes(target);
    let of_output = |residuals: Vec<f64>| {
        let squares: Vec<f64> = residuals.iter().map(|residual| residual * residual).collect();
        let noise = target.sum(&squares) / weights.iter().sum::<f64>();
        let histograms = |values| Node::of_all(values, weights).all_histograms(sample, workers);
        Ok((histograms(&residuals)?, is_amount.then(|| histograms(&squares)).transpose()?, noise))
    };
    let outputs: Vec<_> =
        sample.weighted_residuals().into_iter().map(of_output).collect::<Result<_>>()?;
    let workers = workers.for_work(sample.binned.len() * outputs.len() * 1000);
    // An effect of under a standard error cannot be told from none, so a tiny table of noise would
    // never speak against it.
    let information = |effect: f64| (tuning.usual_effect * target.rows as f64).max(1.0) / effect;
    let mut factors = workers.map(sample.binned.iter().enumerate(), |(column, binned)| {
        let effect = design_effects[column];
        let mut tests = Tests::default();
        for (sums, squares, noise) in &outputs {
            let bin = |(at, &Sums(sum, weight)): (usize, &Sums)| {
                let square = squares.as_ref().map_or(0.0, |squares| squares[column][at].0);
                let [sum, weight, square] = [sum, weight, square].map(f64::from);
                // Where an amount's noise is larger than elsewhere, a bin's sum says less.
                let own = square - sum * sum / weight.max(f64::MIN_POSITIVE);
                Bin { sum, weight, variance: effect * own.max(noise * weight) }
            };
            let bins: Vec<Bin> = sums[column].iter().enumerate().map(bin).collect();
            tests.add(binned, &bins, noise * effect);
        }
        let partial =
            partials[column].map(|it| it / effect / (tests.inflation / outputs.len() as f64));
        tests.log_bayes_factor(
            binned,
            partial,
            outputs.len(),
            information(effect),
            tuning.large_effect,
        )
    })?;
    // Where no column seems to matter alone, two still may together. Main effects would pass for
    // such pairs, so they are not sought otherwise.
    if Posterior::new(&factors, tuning).doubt < 0.0 {
        let columns = Vec::from_iter(0..factors.len());
        let choices = ln((columns.len().pow(2) * outputs.len()) as f64 / 2.0);
        for pair in pairs::strongest(sample, &columns, &sample.residuals, workers)? {
            let own = pair.halves.map(|test| test.column);
            let effect = design_effects[own[0]].min(design_effects[own[1]]);
            let paired =
                log_factor(2.0 * pair.gain / effect, 1.0, information(effect), tuning.large_effect);
            // The two columns share one piece of evidence.
            let share = (paired - choices) / 2.0;
            own.iter().for_each(|&at| factors[at] = log_mean_exp(&[factors[at], share]));
        }
    }
    Ok(Posterior::new(&factors, tuning).log_chances)
}

/// A column's chi-squared statistics, summed over the outputs.
#[derive(Default)]
struct Tests {
    /// For a trend in its ranks, or for any difference among its categories.
    overall: f64,
    /// For each cut, or each category against the rest.
    splits: Vec<f64>,
    /// How much the rows' own noise raised the variance of a trend.
    inflation: f64,
}

/// Some rows' weighted residuals.
#[derive(Clone, Copy, Default)]
struct Bin {
    sum: f64,
    weight: f64,
    variance: f64,
}

impl Bin {
    fn plus(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            weight: self.weight + other.weight,
            variance: self.variance + other.variance,
        }
    }
}

impl Tests {
    /// Adds one output, given its bins and the variance of a usual row.
    fn add(&mut self, binned: &Binned, bins: &[Bin], noise: f64) {
        let all = bins.iter().fold(Bin::default(), |all, &bin| all.plus(bin));
        // One more row's variance keeps a row or two of a rare class from passing for evidence.
        let statistic =
            |sum: f64, variance: f64| sum * sum / (variance + noise + f64::MIN_POSITIVE);
        let mut sides = bins.to_vec();
        if binned.is_ordered() {
            let (mut below, mut trend) = (Bin::default(), Bin::default());
            let present = (all.weight - bins[0].weight).max(f64::MIN_POSITIVE);
            for (side, &bin) in sides.iter_mut().zip(bins).skip(1) {
                let rank = 12_f64.sqrt() * ((below.weight + bin.weight / 2.0) / present - 0.5);
                let (weight, variance) = (rank * rank * bin.weight, rank * rank * bin.variance);
                trend = trend.plus(Bin { sum: rank * bin.sum, weight, variance });
                below = below.plus(bin);
                *side = below;
            }
            self.overall += statistic(trend.sum, trend.variance);
            self.inflation += (trend.variance / (noise * trend.weight)).max(1.0);
        } else {
            self.overall += bins.iter().map(|bin| statistic(bin.sum, bin.variance)).sum::<f64>();
            self.inflation += 1.0;
            // Categories share a bin because their residuals are alike, so it would stand out.
            let mut levels = binned.levels.iter();
            sides.retain(|_| levels.next().is_none_or(|&levels| levels <= 1));
        }
        sides.retain(|side| 0.0 < side.weight && side.weight < all.weight);
        self.splits.resize(sides.len(), 0.0);
        for (split, side) in self.splits.iter_mut().zip(sides) {
            let share = side.weight / all.weight;
            let variance = (1.0 - share).powi(2) * side.variance
                + share.powi(2) * (all.variance - side.variance);
            *split += statistic(side.sum, variance);
        }
    }

    /// The evidence for an effect of any of these forms, against none. A usual effect would add
    /// `information` to the statistic of one output; as often, an effect is `larger` times that.
    fn log_bayes_factor(
        &self,
        binned: &Binned,
        partial: Option<f64>,
        outputs: usize,
        information: f64,
        larger: f64,
    ) -> f64 {
        // Classes' residuals sum to zero, so one of them says nothing new.
        let free_outputs = (outputs as f64 - 1.0).max(1.0);
        let of_test = |statistic: f64, freedom: f64| {
            log_factor(statistic * free_outputs / outputs as f64, freedom, information, larger)
        };
        let contrasts = if binned.is_ordered() { 1 } else { binned.own_levels().max(2) - 1 };
        let splits: Vec<f64> = self.splits.iter().map(|&it| of_test(it, free_outputs)).collect();
        let unseen = ln((contrasts as f64 / splits.len().max(1) as f64).max(1.0));
        let overall = of_test(self.overall, free_outputs * contrasts as f64);
        let partial = partial.map(|statistic| of_test(statistic, free_outputs));
        log_mean_exp(
            &[overall, log_mean_exp(&splits) - unseen]
                .into_iter()
                .chain(partial)
                .collect::<Vec<_>>(),
        )
    }
}

/// The log Bayes factor of a chi-squared statistic, under normal priors of two sizes on the effect.
fn log_factor(statistic: f64, freedom: f64, information: f64, larger: f64) -> f64 {
    let of_size = |size: f64| {
        let variance = size * information / freedom.sqrt();
        0.5 * (statistic * variance / (1.0 + variance) - freedom * ln(1.0 + variance))
    };
    log_mean_exp(&[1.0, larger].map(of_size))
}

/// What the columns' Bayes factors say together.
struct Posterior {
    /// The logarithm of each column's chance of relevance.
    log_chances: Vec<f64>,
    /// What all of those lost because the odds favour a table of noise.
    doubt: f64,
}

impl Posterior {
    /// The prior on the share of relevant columns has a point mass at zero, and is otherwise uniform,
    /// on a geometric grid. Where the odds favour zero, every column's chance is lowered steeply.
    fn new(log_factors: &[f64], tuning: &Tuning) -> Self {
        // Stronger evidence than this is certain enough, and would overflow.
        let factors: Vec<f64> = log_factors.iter().map(|&it| exp(it.clamp(-50.0, 50.0))).collect();
        let shares = std::iter::successors(Some(1.0), |share| Some(share * 0.7));
        let shares: Vec<f64> =
            shares.take_while(|share| share * factors.len() as f64 > 0.5).collect();
        let priors: Vec<f64> = shares.iter().map(|&share| ln(share)).collect();
        let likelihood = |share: f64, factor: f64| 1.0 - share + share * factor;
        let joint: Vec<f64> = shares
            .iter()
            .map(|&share| {
                ln(share) + factors.iter().map(|&it| ln(likelihood(share, it))).sum::<f64>()
            })
            .collect();
        let log_odds_of_any = log_mean_exp(&joint) - log_mean_exp(&priors) + ln(tuning.signal_odds);
        let doubt = tuning.null_table * log_odds_of_any.min(0.0);
        let mean = log_mean_exp(&joint);
        let weights: Vec<f64> =
            joint.iter().map(|it| exp(it - mean) / joint.len() as f64).collect();
        let posterior = |&factor: &f64| {
            let given = |(share, weight): (&f64, &f64)| {
                weight * share * factor / likelihood(*share, factor)
            };
            doubt + ln(shares.iter().zip(&weights).map(given).sum::<f64>().min(1.0))
        };
        Self { log_chances: factors.iter().map(posterior).collect(), doubt }
    }
}

/// The logarithm of the mean of the exponentials; zero for none.
fn log_mean_exp(logs: &[f64]) -> f64 {
    let Some(top) = logs.iter().copied().reduce(f64::max) else { return 0.0 };
    top + ln(logs.iter().map(|log| exp(log - top)).sum::<f64>() / logs.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chance_of_first(log_factors: &[f64]) -> f64 {
        exp(Posterior::new(log_factors, &Tuning::DEFAULT).log_chances[0])
    }

    #[test]
    fn faint_effects_lend_one_another_credit() {
        let among = |others: f64| chance_of_first(&[&[0.7][..], &[others; 11]].concat());
        assert!(among(0.7) > 0.8 && among(-0.5) < 0.01);
    }

    #[test]
    fn the_best_of_more_columns_of_noise_needs_more_evidence() {
        let among = |count: usize| chance_of_first(&[vec![5.0], vec![-1.0; count]].concat());
        assert!(among(3) > 0.9 && among(3) > among(30) && among(30) > among(300));
        assert!(chance_of_first(&[vec![40.0], vec![-1.0; 3000]].concat()) > 0.99);
    }
}
