//! The default forest: shallow boosted trees on coarse bins, grown only for their rules.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxHashMap;

use super::split::{Node, Sums};
use crate::glm::Outputs;
use crate::search::rule::{Rule, Test};
use crate::search::sample::Sample;
use crate::tuning::forest::{BAG, MAX_DEPTH, TREE_ROWS};
use crate::workers::Workers;
use crate::{Result, bits};

/// What the trees found, each list from the most squared error removed to the least.
#[derive(Debug, Clone, Default)]
pub struct Ranking {
    /// The rule of each node.
    pub rules: Vec<Rule>,
    /// The columns.
    pub columns: Vec<usize>,
    /// The share of the residuals' squared error that the trees removed.
    pub explained: f64,
}

/// How a forest is grown.
#[derive(Debug, Clone, Copy)]
pub struct Plan {
    /// The number of trees, for one output.
    pub trees: f64,
    /// The most conditions in a rule.
    pub depth: usize,
    /// The share of each leaf's mean that is taken from the residuals.
    pub learning_rate: f64,
    /// Seeds each tree's choice of rows and columns. Without one, each sees them all.
    pub seed: Option<u64>,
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
    /// Those that it began with, times the rows' weights.
    weighted: Vec<f64>,
    rule_gains: &'a mut FxHashMap<Rule, f64>,
    column_gains: &'a mut [f64],
}

/// Boosts trees on the squared `residuals` of each output in turn. A bagged tree sees three quarters
/// of the `columns` and of the rows, halved while those are too many. Also returns the residuals
/// that are left.
pub fn grow(
    sample: &Sample,
    mut columns: Vec<usize>,
    mut residuals: Outputs,
    plan: Plan,
    workers: Workers,
) -> Result<(Ranking, Outputs)> {
    let (target, everyone) = (&sample.target, bits::all(sample.rows()));
    let squared_error = |residuals: &Outputs| -> f64 {
        let weighted = target.weighted(residuals.clone());
        residuals.iter().zip(&weighted).map(|(own, weighted)| sample.isa.dot(own, weighted)).sum()
    };
    let before = squared_error(&residuals);
    let mut random = plan.seed.map(Xoshiro256PlusPlus::seed_from_u64);
    let share = ((BAG.0 * columns.len() as f64).ceil() as usize).max(columns.len().min(BAG.1));
    let (mut rule_gains, mut column_gains) = (FxHashMap::default(), vec![0.0; sample.binned.len()]);
    let trees = (plan.trees * (target.outputs() as f64).sqrt()) as usize;
    let halvings = (sample.rows() / TREE_ROWS).checked_ilog2().unwrap_or(0);
    for output in (0..target.outputs()).cycle().take(trees) {
        let (bag, columns) = match &mut random {
            Some(random) => {
                let mut draw = || random.random::<u64>();
                let word = |_| (0..halvings).fold(draw() | draw(), |bag, _| bag & draw());
                (everyone.iter().map(word).collect(), &*columns.partial_shuffle(random, share).0)
            }
            None => (everyone.clone(), &columns[..]),
        };
        let mut tree = Tree {
            bag,
            sample,
            workers,
            learning_rate: plan.learning_rate,
            columns,
            weighted: residuals[output].iter().zip(&target.weights).map(|(a, b)| a * b).collect(),
            residuals: &mut residuals[output],
            rule_gains: &mut rule_gains,
            column_gains: &mut column_gains,
        };
        tree.grow(&Rule::default(), &everyone, plan.depth.min(MAX_DEPTH))?;
    }
    let mut rules: Vec<(Rule, f64)> = rule_gains.into_iter().collect();
    rules.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    columns.sort_unstable_by(|&a, &b| column_gains[b].total_cmp(&column_gains[a]).then(a.cmp(&b)));
    let rules = rules.into_iter().map(|(rule, _)| rule).collect();
    let explained = (1.0 - squared_error(&residuals) / before).max(0.0);
    Ok((Ranking { rules, columns, explained }, residuals))
}

impl Tree<'_> {
    fn grow(&mut self, rule: &Rule, covered: &[u64], depth: usize) -> Result<()> {
        let (isa, bagged) = (self.sample.isa, bits::both(&self.bag, covered));
        let Some((gain, test)) = (if depth > 0 { self.best_split(&bagged)? } else { None }) else {
            let [sum, weight] = [&self.weighted, &self.sample.target.weights]
                .map(|values| isa.sum_where(&bagged, values) as f32);
            let step = self.learning_rate * f64::from(Sums(sum, weight).mean());
            isa.add_where(covered, -step, self.residuals);
            return Ok(());
        };
        self.column_gains[test.column] += f64::from(gain);
        let binned = &self.sample.binned[test.column];
        for test in [test, test.opposite(binned)] {
            let (child, mut inside) = (rule.and(test), covered.to_vec());
            test.keep(isa, binned, &mut inside);
            self.grow(&child, &inside, depth - 1)?;
            *self.rule_gains.entry(child).or_default() += f64::from(gain);
        }
        Ok(())
    }

    fn best_split(&self, bagged: &[u64]) -> Result<Option<(f32, Test)>> {
        let weights = &self.sample.target.weights;
        let mut rows = Vec::with_capacity(self.sample.isa.count_both(bagged, bagged) as usize);
        bits::rows(bagged).for_each(|row| {
            rows.push((row as u32, Sums(self.weighted[row] as f32, weights[row] as f32)));
        });
        let splits = Node::new(rows).splits(self.columns, self.sample, self.workers)?;
        let splits = splits.into_iter().flatten();
        Ok(splits.reduce(|best, split| if split.0 > best.0 { split } else { best }))
    }
}
