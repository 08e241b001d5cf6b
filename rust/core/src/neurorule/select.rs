//! Chooses among the networks on a pruning path, by what their rules cost.

use super::backprop::Backprop;
use super::cluster::{Discrete, discretise};
use super::cover::{Cover, DEFAULTS, Plan};
use super::data::{Patterns, Targets};
use super::evidence::Evidence;
use super::literals::{Literal, RuleList, literals};
use super::network::Network;
use super::refine::{Limits, Refiner};
use super::teacher::{Teacher, View};
use crate::Result;
use crate::tuning::Tuning;
use crate::workers::Workers;

/// The conditions of a network's exact rules from which refining starts.
const DRAFT_CONDITIONS: usize = 100;
/// Networks in a row whose rules are too long, after which larger ones are not tried.
const PATIENCE: usize = 3;
/// An exact list is given up once its conditions times the patterns pass this,
const EXACT_WORK: usize = 1 << 22;
/// but never at fewer conditions than this.
const EXACT_CONDITIONS: usize = 100;

/// A network, discretised on the patterns of its inputs.
#[derive(Debug, Clone)]
pub struct Discretised {
    pub network: Network,
    pub patterns: Patterns,
    pub literals: Vec<Literal>,
    pub discrete: Discrete,
}

impl Discretised {
    /// Discretises a network so that it makes no more errors, if `max_values` allows.
    pub fn new(
        workers: Workers,
        network: &Network,
        targets: Targets,
        max_values: usize,
    ) -> Result<Self> {
        let (mut backprop, patterns) =
            (Backprop::new(workers.isa), Patterns::new(&network.inputs, targets));
        let errors = backprop.errors(network, &patterns);
        let discrete = discretise(&mut backprop, network, &patterns, errors, max_values, workers)?;
        Ok(Self {
            network: network.clone(),
            literals: literals(&network.inputs, &patterns.bits, patterns.count),
            patterns,
            discrete,
        })
    }

    /// The task of saying in rules what the discretised network does.
    pub fn cover<'a>(&'a self, workers: Workers<'a>) -> Cover<'a> {
        Cover::new(workers, &self.literals, &self.patterns, &self.discrete.labels)
    }
}

/// A list, its cost, and the network that it came from.
pub struct Candidate {
    pub cost: f64,
    pub list: RuleList,
    pub source: Discretised,
    /// The network's position on its path.
    pub step: usize,
}

/// Finds the cheapest lists of a path.
pub struct Selector<'a> {
    pub tuning: &'a Tuning,
    pub workers: Workers<'a>,
    pub targets: Targets<'a>,
    pub max_values: usize,
    pub teacher: Teacher,
    pub evidence: &'a Evidence<'a>,
}

impl Selector<'_> {
    /// The network on a path whose exact rules cost least, of those that the evidence bears out. The search goes up from the empty
    /// network, and ends where rules have grown too long to win.
    pub fn cheapest_exact(&self, path: &[Network]) -> Result<Candidate> {
        let (mut best, mut too_long, perfect) = (None::<Candidate>, 0, self.teacher.perfect());
        for (step, network) in path.iter().enumerate().rev() {
            let least = best.as_ref().map_or(f64::INFINITY, |best| best.cost);
            let n_inputs = network.inputs.len();
            let room = (least + perfect) / self.teacher.penalty
                - self.tuning.network_input * n_inputs as f64;
            // A list that reads every input has at least as many conditions.
            if too_long == PATIENCE || room < n_inputs as f64 {
                break;
            }
            let source = Discretised::new(self.workers, network, self.targets, self.max_values)?;
            let affordable = (EXACT_WORK / source.patterns.count).max(EXACT_CONDITIONS);
            let give_up_at = affordable.min(room as usize);
            let Some(list) = source.cover(self.workers).shortest_list(give_up_at)? else {
                too_long += 1;
                continue;
            };
            let minority = self
                .majorities(&source, &list)
                .into_iter()
                .zip(list.classes())
                .filter(|(a, b)| a != b)
                .count();
            let cost = self.cost(&self.teacher.view(&network.inputs), &list, n_inputs)?
                + self.tuning.minority_rule * minority as f64;
            if cost < least && self.evidence.bears_out(self.workers, &source, &list)? {
                (best, too_long) = (Some(Candidate { cost, list, source, step }), 0);
            }
        }
        Ok(best.expect("the empty network has a list"))
    }

    /// The rules of each of a path's checkpoints, refined. `turn` varies the first draft.
    pub fn refined(&self, path: &[Network], turn: usize) -> Result<Vec<Candidate>> {
        let refine = |(order, step): (usize, usize)| {
            let source =
                Discretised::new(self.workers, &path[step], self.targets, self.max_values)?;
            let (cover, view) =
                (source.cover(self.workers), self.teacher.view(&source.network.inputs));
            let labels = cover.labels_by_weight();
            let default = labels.get((turn + order) % (labels.len().min(DEFAULTS) + 1)).copied();
            let plan = Plan { default, max_conditions: usize::MAX, give_up_at: DRAFT_CONDITIONS };
            let draft = cover.list(plan)?.0;
            let list = self.with_refiner(&view, Limits::NONE, |refiner| {
                // At the full penalty, a first draft would lose rules before they could be mended.
                refiner.refine(Refiner { penalty: refiner.penalty / 2.0, ..refiner }.refine(draft)?)
            })?;
            let list = self.borne_out(&source, list)?;
            let cost = self.cost(&view, &list, list.inputs(&source.literals).len())?;
            Ok(Candidate {
                cost: cost + self.tuning.refined_margin * self.teacher.penalty,
                list,
                source,
                step,
            })
        };
        checkpoints(path, self.targets).into_iter().enumerate().map(refine).collect()
    }

    /// The best list found within `limits`, starting from one that breaks them.
    pub fn limited(
        &self,
        source: &Discretised,
        list: RuleList,
        limits: Limits,
    ) -> Result<RuleList> {
        let drafts = source.cover(self.workers).drafts(list, limits.conditions)?;
        let view = self.teacher.view(&source.network.inputs);
        self.borne_out(source, self.with_refiner(&view, limits, |refiner| refiner.best_of(drafts))?)
    }

    fn cost(&self, view: &View, list: &RuleList, n_inputs: usize) -> Result<f64> {
        let worth = self.with_refiner(view, Limits::NONE, |refiner| Ok(refiner.worth(list)))?;
        Ok(self.tuning.network_input * self.teacher.penalty * n_inputs as f64 - worth)
    }

    fn with_refiner<T>(
        &self,
        view: &View,
        limits: Limits,
        run: impl FnOnce(Refiner) -> Result<T>,
    ) -> Result<T> {
        let cover = Cover::unlabelled(self.workers, &view.literals, &view.patterns);
        run(Refiner {
            cover: &cover,
            utilities: &view.utilities,
            penalty: self.teacher.penalty,
            limits,
        })
    }

    fn borne_out(&self, source: &Discretised, mut list: RuleList) -> Result<RuleList> {
        loop {
            let relabelled = self.relabel(source, list)?;
            list = self.evidence.prune(self.workers, source, relabelled.clone())?;
            if list == relabelled {
                return Ok(list);
            }
        }
    }

    /// Makes a list answer to the training rows, which a reader can check: each rule gets the
    /// class of most of its own, and what matters only on mixed rows is dropped.
    fn relabel(&self, source: &Discretised, mut list: RuleList) -> Result<RuleList> {
        let Discretised { literals, patterns, .. } = source;
        loop {
            let labels = list.labels(literals, patterns.count);
            list = Cover::new(self.workers, literals, patterns, &labels).simplify(list)?;
            let majorities = self.majorities(source, &list);
            if list.classes().eq(majorities.iter().copied()) {
                return Ok(list);
            }
            list.default = majorities[list.rules.len()];
            list.rules.iter_mut().zip(majorities).for_each(|(rule, label)| rule.label = label);
        }
    }

    /// The heaviest class of the training rows that each rule, and the default, decides.
    fn majorities(&self, source: &Discretised, list: &RuleList) -> Vec<usize> {
        let cover = Cover::unlabelled(self.workers, &source.literals, &source.patterns);
        let utilities = &source.patterns.class_weights;
        let refiner = Refiner { cover: &cover, utilities, penalty: 0.0, limits: Limits::NONE };
        let best = |(decided, own): (&Vec<u64>, usize)| refiner.best_label(decided, own);
        cover.decided(list).iter().zip(list.classes()).map(best).collect()
    }
}

/// The inputs of the largest network whose rules are refined.
fn most_inputs(targets: Targets) -> usize {
    40 + 4 * targets.n_classes
}

/// Two networks on a path that have stopped memorising, but are still too large to read.
pub fn checkpoints(path: &[Network], targets: Targets) -> [usize; 2] {
    let first_within = |most: usize| path.partition_point(|network| network.inputs.len() > most);
    let larger = first_within(most_inputs(targets)).max(1).min(path.len() - 1);
    [larger, first_within(path[larger].inputs.len() / 2)]
}
