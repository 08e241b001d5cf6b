//! The default forest: shallow boosted trees on coarse bins, grown only for their rules.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxHashMap;

use super::split::{Node, Sums};
use crate::glm::Outputs;
use crate::search::rule::Rule;
use crate::search::sample::Sample;
use crate::tuning::Tuning;
use crate::workers::Workers;
use crate::{Result, bits};

/// Deeper trees would have leaves too small to learn from.
const MAX_DEPTH: usize = 6;

/// What the trees found, each list from the most squared error removed to the least.
#[derive(Debug, Clone, Default)]
pub struct Ranking {
    /// The rule of each node.
    pub rules: Vec<Rule>,
    /// The columns.
    pub columns: Vec<usize>,
}

/// One tree as it grows, and the tallies that it adds to.
struct Tree<'a> {
    sample: &'a Sample<'a>,
    workers: Workers<'a>,
    columns: &'a [usize],
    learning_rate: f64,
    /// The rows that it learns from.
    bag: Vec<u64>,
    residuals: &'a mut [f64],
    rule_gains: &'a mut FxHashMap<Rule, f64>,
    column_gains: &'a mut [f64],
}

/// Boosts trees of depth `max_conditions` on the squared `residuals` of each output in turn.
/// Each sees three quarters of the `columns` and of the rows, halved while those are too many.
/// Also returns the residuals that are left.
pub fn grow(
    sample: &Sample,
    mut columns: Vec<usize>,
    mut residuals: Outputs,
    (max_conditions, seed, tuning): (usize, u64, &Tuning),
    workers: Workers,
) -> Result<(Ranking, Outputs)> {
    let (target, everyone) = (&sample.target, bits::all(sample.rows()));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let share = (3 * columns.len()).div_ceil(4).max(columns.len().min(4));
    let (mut rule_gains, mut column_gains) = (FxHashMap::default(), vec![0.0; sample.binned.len()]);
    let trees = (tuning.trees * (target.outputs() as f64).sqrt()) as usize;
    let halvings = (sample.rows() / tuning.tree_rows as usize).checked_ilog2().unwrap_or(0);
    for output in (0..target.outputs()).cycle().take(trees) {
        let mut draw = || random.random::<u64>();
        let bag =
            everyone.iter().map(|_| (0..halvings).fold(draw() | draw(), |bag, _| bag & draw()));
        let mut tree = Tree {
            bag: bag.collect(),
            sample,
            workers,
            learning_rate: tuning.learning_rate,
            columns: columns.partial_shuffle(&mut random, share).0,
            residuals: &mut residuals[output],
            rule_gains: &mut rule_gains,
            column_gains: &mut column_gains,
        };
        tree.grow(&Rule::default(), &everyone, max_conditions.min(MAX_DEPTH))?;
    }
    let mut rules: Vec<(Rule, f64)> = rule_gains.into_iter().collect();
    rules.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    columns.sort_unstable_by(|&a, &b| column_gains[b].total_cmp(&column_gains[a]).then(a.cmp(&b)));
    Ok((Ranking { rules: rules.into_iter().map(|(rule, _)| rule).collect(), columns }, residuals))
}

impl Tree<'_> {
    fn grow(&mut self, rule: &Rule, covered: &[u64], depth: usize) -> Result<()> {
        let node = self.node(covered);
        let columns = if depth > 0 { self.columns } else { &[] };
        let splits = node.splits(columns, self.sample, self.workers)?.into_iter().flatten();
        let best = splits.reduce(|best, split| if split.0 > best.0 { split } else { best });
        let Some((gain, test)) = best else {
            let step = self.learning_rate * f64::from(node.total.mean());
            self.sample.isa.add_where(covered, -step, self.residuals);
            return Ok(());
        };
        drop(node);
        self.column_gains[test.column] += f64::from(gain);
        let binned = &self.sample.binned[test.column];
        for test in [test, test.opposite(binned)] {
            let (child, mut inside) = (rule.and(test), covered.to_vec());
            test.keep(self.sample.isa, binned, &mut inside);
            self.grow(&child, &inside, depth - 1)?;
            *self.rule_gains.entry(child).or_default() += f64::from(gain);
        }
        Ok(())
    }

    fn node(&self, covered: &[u64]) -> Node {
        let mut bagged = self.bag.clone();
        bits::intersect(&mut bagged, covered);
        let mut rows = Vec::with_capacity(self.sample.isa.count_both(&bagged, &bagged) as usize);
        bits::rows(&bagged).for_each(|row| {
            let weight = self.sample.target.weights[row];
            rows.push((row as u32, Sums((self.residuals[row] * weight) as f32, weight as f32)));
        });
        Node::new(rows)
    }
}
