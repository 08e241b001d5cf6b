//! What the default method and the paper's share: their settings, their starts and their result.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::cluster::Discretised;
use super::data::Targets;
use super::layered::{Layers, UnitRules};
use super::literals::{Limits, Literal, RuleList};
use super::network::Network;
use super::prune::Step;
use super::train::{Decay, Trainer};
use super::tuning::{MOST_UNITS, Tuning};
use crate::Result;
use crate::data::Groups;
use crate::error::require;
use crate::workers::Workers;

/// The choices of one fit.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// Hidden units before pruning, if not the usual.
    pub n_units: Option<usize>,
    /// Networks trained from different random weights.
    pub n_starts: usize,
    /// Seeds those weights.
    pub seed: u64,
    /// The weight decay, if not the usual.
    pub decay: Option<Decay>,
    /// Scales the penalty on a list.
    pub condition_cost: f64,
    /// Whether a list may be edited, so that it no longer says exactly what its network does.
    pub refine: bool,
    /// The most values that a hidden unit may keep; at least 2.
    pub max_values: usize,
    /// Whether rules go through the hidden layer, as in the paper, or straight to the classes.
    pub layered: bool,
    /// The most that the list may hold.
    pub limits: Limits,
    /// The fewest rows that a rule may decide, if not the usual.
    pub min_rows: Option<usize>,
    /// The tuned numbers.
    pub tuning: Tuning,
}

/// A pruned network and its rules.
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted {
    /// The network, which learned from the labels alone.
    pub network: Network,
    /// Each hidden unit's values.
    pub values: Vec<Vec<f64>>,
    /// Each hidden unit's rules.
    pub units: Vec<UnitRules>,
    /// What the rules' literals mean.
    pub literals: Vec<Literal>,
    /// The rules.
    pub list: RuleList,
    /// The networks of the winning start, largest first.
    pub path: Vec<Step>,
    /// The position of `network` in `path`.
    pub chosen: usize,
    /// Whether the list was refined.
    pub refined: bool,
}

/// One fit.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The rows' classes and weights.
    pub targets: Targets<'a>,
    /// The groups of rows that are not independent, if there are any.
    pub groups: Option<Groups<'a>>,
    /// The choices.
    pub settings: Settings,
    /// The threads.
    pub workers: Workers<'a>,
    /// Is told, from any thread, each further share of the work that is done.
    pub progress: &'a (dyn Fn(f64) -> Result<()> + Sync),
}

impl Run<'_> {
    pub(super) fn check(&self) -> Result<()> {
        let Targets { labels, weights, n_classes } = self.targets;
        require(
            !labels.is_empty() && weights.len() == labels.len(),
            "each row needs a label and a weight",
        )?;
        let are_grouped = self.groups.is_none_or(|groups| groups.labels.len() == labels.len());
        require(are_grouped, "each row needs a group")?;
        require(n_classes >= 2, "there must be two classes or more")?;
        require(labels.iter().all(|&label| label < n_classes), "a label is no class")?;
        let Settings { n_starts, max_values, .. } = self.settings;
        require(
            self.n_units() > 0 && n_starts > 0 && max_values > 1,
            "a count in the settings is too small",
        )
    }

    pub(super) fn n_units(&self) -> usize {
        let tuning = &self.settings.tuning;
        let usual = self.targets.n_classes + tuning.spare_units as usize;
        self.settings.n_units.unwrap_or(usual.min(MOST_UNITS))
    }

    /// The count of weights must matter beside a loss that grows with the rows, and the bound on
    /// their size must not swamp a small table.
    pub(super) fn trainer(&self) -> Trainer<'_> {
        let (tuning, rows) = (&self.settings.tuning, self.targets.weights.iter().sum::<f64>());
        let count = tuning.count_decay * rows;
        let size = (tuning.size_decay * rows).min(tuning.most_size_decay);
        Trainer::new(self.workers, self.settings.decay.unwrap_or(Decay { count, size }))
    }

    /// Runs a task for each start, given its position and its own random numbers.
    pub(super) fn each_start<T: Send>(
        &self,
        task: impl Fn(usize, &mut Xoshiro256PlusPlus) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.settings.seed);
        let seeds: Vec<u64> = (0..self.settings.n_starts).map(|_| rng.random()).collect();
        let run = |start: usize| task(start, &mut Xoshiro256PlusPlus::seed_from_u64(seeds[start]));
        self.workers.map(0..seeds.len(), run)?.into_iter().collect()
    }

    /// Tells of a further share of one start's work.
    pub(super) fn report(&self, share: f64) -> Result<()> {
        (self.progress)(share / self.settings.n_starts as f64)
    }

    /// The rules of the units that have at most `most_inputs`, and the list: `known`, unless it is
    /// to go through the layers or is still to be found.
    pub(super) fn extract(
        &self,
        source: &Discretised,
        known: Option<RuleList>,
        most_inputs: usize,
    ) -> Result<(Vec<UnitRules>, RuleList)> {
        let Settings { layered, seed, .. } = self.settings;
        let Discretised { network, patterns, literals, discrete } = source;
        let (trainer, seed) = (&mut self.trainer(), layered.then_some(seed));
        let mut layers = Layers { trainer, network, patterns, literals, seed };
        let units = layers.units(discrete, most_inputs)?;
        let list = match known {
            _ if layered => layers.list(discrete, &units)?,
            Some(list) => list,
            None => {
                source.cover(self.workers).shortest_list(usize::MAX)?.expect("it does not give up")
            }
        };
        Ok((units, list))
    }
}
