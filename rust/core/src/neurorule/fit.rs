//! The default method: prune several networks to nothing, read lists off the networks met on the
//! way, and keep the list of least penalised log loss, with the network that it came from.

use rand::Rng;

use super::backprop::Backprop;
use super::cluster::Discretised;
use super::coding::Coder;
use super::cover::{Cover, DEFAULTS, Plan};
use super::criterion::{Criterion, design_effect};
use super::data::{Input, Patterns};
use super::layered::MAX_DIRECT_INPUTS;
use super::literals::{Limits, RuleList, literals};
use super::network::Network;
use super::prune::{Problem, PruningState, Step};
use super::refine::{Draft, MAX_INPUTS, Refiner};
use super::run::{Fitted, Run, Settings};
use super::tuning::{DRAFT_CONDITIONS, Tuning};
use crate::Result;
use crate::simd::math::{exp, ln};

/// About how much of the work is done once the networks are pruned, for the progress bar.
const PRUNING_SHARE: f64 = 0.6;

/// A list, its cost, and the position of its network on a path.
struct Candidate {
    cost: f64,
    list: Found,
    step: usize,
}

enum Found {
    /// It gives each pattern the discretised network's class.
    Exact(RuleList),
    Refined(Draft),
}

/// Learns rules from the columns that `coders` binned, which are in the table's order.
pub fn fit(coders: &[Coder], run: Run) -> Result<Fitted> {
    run.check()?;
    let scored: Vec<_> =
        coders.iter().flat_map(|coder| coder.inputs(&run.settings.tuning)).collect();
    let inputs = first_inputs(&scored, &run);
    let paths = run.each_start(|start, rng| pruning_path(&run, coders, &inputs, start, rng))?;
    let selector = Selector { run, criterion: criterion(&run, coders, &scored, &paths) };
    let found = run.each_start(|start, _| {
        let best = selector.best_of(&paths[start], start)?;
        run.report(1.0 - PRUNING_SHARE).map(|()| (best, &paths[start]))
    })?;
    let best = found.into_iter().min_by(|a, b| a.0.cost.total_cmp(&b.0.cost));
    let (Candidate { list, step, .. }, path) = best.expect("there is a start");

    let mut source = selector.discretised(&path[step].0)?;
    let list = match list {
        Found::Exact(list) => list,
        Found::Refined(draft) => selector
            .refiner(&source.network, &source.patterns, Limits::NONE)
            .write(&draft, &mut source.literals),
    };
    let refined = !source.cover(run.workers).is_exact(&list);
    let most_inputs = if refined { MAX_DIRECT_INPUTS } else { usize::MAX };
    let (units, mut list) = run.extract(&source, Some(list), most_inputs)?;
    if !source.cover(run.workers).fits(&list, run.settings.limits) {
        list = selector.limited(&mut source, &list)?;
    }
    let Discretised { network, literals, discrete, .. } = source;
    let path = path.iter().map(|(_, step)| *step).collect();
    Ok(Fitted {
        network,
        values: discrete.values,
        units,
        literals,
        list,
        path,
        chosen: step,
        refined,
    })
}

/// The columns' bits or, if they are too many, those that gain most.
fn first_inputs(scored: &[(f64, Input)], run: &Run) -> Vec<Input> {
    let mut order: Vec<usize> = (0..scored.len()).collect();
    order.sort_by(|&a, &b| scored[b].0.total_cmp(&scored[a].0));
    order.truncate(run.settings.tuning.network_inputs as usize);
    order.sort_unstable();
    order.into_iter().map(|at| scored[at].1.clone()).collect()
}

/// Every network of one start, from the full one to one without connections.
fn pruning_path(
    run: &Run,
    coders: &[Coder],
    inputs: &[Input],
    start: usize,
    rng: &mut impl Rng,
) -> Result<Vec<(Network, Step)>> {
    let (tuning, mut trainer) = (&run.settings.tuning, run.trainer());
    // Noisy tables need a strong bound on the weights, and sharp concepts a weak one.
    trainer.decay.size *= tuning.decay_ratio.powi(start as i32 % 3);
    let problem = Problem { inputs, targets: run.targets, n_units: run.n_units() };
    let mut state = PruningState::new(&mut trainer, problem, tuning, rng)?;
    let (mut path, full) = (Vec::new(), state.network.n_links() as f64);
    loop {
        path.push((state.network.clone(), Step::of(&mut trainer, &state.network, &state.patterns)));
        let before = state.network.n_links() as f64;
        let slides = state.network.inputs.len() <= tuning.sliding_inputs as usize;
        if !state.prune(&mut trainer, slides.then_some(coders))? {
            return Ok(path);
        }
        let done = ln((before + 1.0) / (state.network.n_links() as f64 + 1.0)) / ln(full + 1.0);
        run.report(PRUNING_SHARE * done)?;
    }
}

/// The inputs of the largest network that a list is read from. A larger one has memorised its rows.
fn most_inputs(run: &Run) -> usize {
    let Tuning { list_inputs, class_inputs, .. } = run.settings.tuning;
    MAX_INPUTS.min((list_inputs + class_inputs * run.targets.n_classes as f64) as usize)
}

fn criterion(
    run: &Run,
    coders: &[Coder],
    scored: &[(f64, Input)],
    paths: &[Vec<(Network, Step)>],
) -> Criterion {
    let Settings { condition_cost, min_rows, ref tuning, .. } = run.settings;
    let readable = |path: &Vec<(Network, Step)>| {
        path[path.partition_point(|(_, step)| step.n_inputs > most_inputs(run))].1.loss
    };
    let null_loss = paths[0][paths[0].len() - 1].1.loss;
    let loss = paths.iter().map(readable).fold(null_loss, f64::min);
    let explained = (null_loss - loss) * run.targets.weights.iter().sum::<f64>();
    let description = condition_cost * tuning.list_description * explained;
    // The choice of a column that plainly bears on the classes, and of its cuts, owes less to luck.
    let column = ln(coders.len() as f64 + 1.0);
    let mut search_factors = vec![0.0; coders.last().map_or(0, |coder| coder.column + 1)];
    for own in scored.chunk_by(|a, b| a.1.column == b.1.column) {
        let (position, inputs) = (own[0].1.column, own.iter().map(|(_, input)| input));
        // A key's own rules are about these very groups, of which each row is evidence.
        let groups = run.groups.filter(|groups| groups.key != Some(position));
        let effect = groups.map_or(1.0, |groups| design_effect(inputs, run.targets, groups.labels));
        let odds = |(net, input): &(f64, Input)| {
            let search = input.penalty.search;
            exp(((net + search) / effect - search - column - tuning.relevance_margin).min(50.0))
        };
        let odds: f64 = own.iter().map(odds).sum();
        let rate = (tuning.doubtful_search + tuning.relevant_search * odds) / (1.0 + odds);
        search_factors[position] = condition_cost * effect * rate;
    }
    Criterion {
        prior: run.targets.shares(),
        rule: tuning.rule_description * description,
        shares: condition_cost * tuning.share_search * (run.targets.n_classes - 1) as f64,
        further: condition_cost * tuning.further_search * loss / null_loss.max(f64::MIN_POSITIVE),
        column,
        search_factors,
        description,
        link: condition_cost,
        min_rows: min_rows.unwrap_or(0) as f64,
    }
}

/// Finds the best list of a path.
struct Selector<'a> {
    run: Run<'a>,
    criterion: Criterion,
}

impl Selector<'_> {
    fn best_of(&self, path: &[(Network, Step)], start: usize) -> Result<Candidate> {
        let Settings { refine, layered, .. } = self.run.settings;
        let may_refine = refine && !layered;
        let most = most_inputs(&self.run);
        let first = path.partition_point(|(network, _)| network.inputs.len() > most);
        let (mut found, mut next_size) = (Vec::new(), most);
        for (step, (network, _)) in path.iter().enumerate().skip(first).filter(|_| may_refine) {
            // Of the networks with the same inputs, the last is the most pruned.
            let is_last =
                path.get(step + 1).is_none_or(|next| next.1.n_inputs < network.inputs.len());
            if network.inputs.len() <= next_size && is_last {
                let (cost, draft) = self.refined(network, start + found.len())?;
                found.push(self.candidate(cost, Found::Refined(draft), network, step));
                next_size = network.inputs.len() / 2;
            }
        }
        // Exact lists are sought upwards from the empty network, until they grow too long to read.
        for (step, (network, _)) in path.iter().enumerate().skip(first).rev() {
            let least = found.iter().map(|candidate| candidate.cost).fold(f64::INFINITY, f64::min);
            if may_refine && network.n_links() > 0 && self.cost_without_rules(network) > least {
                continue;
            }
            let Some((cost, list)) = self.exact(network)? else { break };
            found.push(self.candidate(cost, Found::Exact(list), network, step));
        }
        let best = found.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost));
        Ok(best.expect("the empty network has a list"))
    }

    /// Spare connections part a network from its rules, so they cost a little too.
    fn candidate(&self, cost: f64, list: Found, network: &Network, step: usize) -> Candidate {
        let tuning = &self.run.settings.tuning;
        let links = tuning.spare_link * network.n_links() as f64;
        Candidate { cost: cost + links, list, step }
    }

    /// The shortest list that says exactly what a network does, if it is short enough, and its cost.
    fn exact(&self, network: &Network) -> Result<Option<(f64, RuleList)>> {
        let Settings { min_rows, ref tuning, .. } = self.run.settings;
        let source = self.discretised(network)?;
        let refiner = self.refiner(network, &source.patterns, Limits::NONE);
        let priced = |list: RuleList| {
            let draft = refiner.read(&list, &source.literals);
            let as_network =
                refiner.cost_as_network(&draft, &source.discrete.labels, network.n_links());
            let cost = refiner.cost(&draft);
            let cost = if min_rows.is_none() { cost.min(as_network) } else { cost };
            (cost + refiner.overruled(&draft, &list), list)
        };
        Ok(source
            .cover(self.run.workers)
            .shortest_list(tuning.exact_conditions as usize)?
            .map(priced))
    }

    /// What a list that pays for its network would cost, but for its own description.
    fn cost_without_rules(&self, network: &Network) -> f64 {
        let (patterns, labels) = self.classified(network);
        self.refiner(network, &patterns, Limits::NONE).cost_as_network(
            &Vec::new(),
            &labels,
            network.n_links(),
        )
    }

    /// The first rules that cover a network's classes, refined. `turn` varies their default.
    fn refined(&self, network: &Network, turn: usize) -> Result<(f64, Draft)> {
        let (patterns, labels) = self.classified(network);
        let literals = literals(&network.inputs, &patterns.bits, patterns.count);
        let cover = Cover::new(self.run.workers, &literals, &patterns, &labels);
        let classes = cover.labels_by_weight();
        let default = classes.get(turn % (classes.len().min(DEFAULTS) + 1)).copied();
        let plan = Plan { default, max_conditions: usize::MAX, give_up_at: DRAFT_CONDITIONS };
        let soft = self.softened(network, &patterns);
        let refiner = self.refiner(network, &soft, Limits::NONE);
        let draft = refiner.refine(refiner.read(&cover.list(plan)?.0, &literals))?;
        Ok((self.refiner(network, &patterns, Limits::NONE).cost(&draft), draft))
    }

    /// The patterns with some of their weight on the network's probabilities, which are less noisy.
    fn softened(&self, network: &Network, patterns: &Patterns) -> Patterns {
        let losses = Backprop::new(self.run.workers.isa).class_losses(network, patterns);
        let mut soft = patterns.clone();
        for (class, losses) in
            soft.class_weights.iter_mut().zip(losses.chunks_exact(patterns.padded()))
        {
            for ((own, weight), loss) in class.iter_mut().zip(&patterns.weights).zip(losses) {
                *own += self.run.settings.tuning.soft_share * (weight * exp(-loss) - *own);
            }
        }
        soft
    }

    /// A network's patterns, and the class that it gives each.
    fn classified(&self, network: &Network) -> (Patterns, Vec<usize>) {
        let patterns = Patterns::new(&network.inputs, self.run.targets);
        let mut backprop = Backprop::new(self.run.workers.isa);
        let activations = backprop.activations(network, &patterns);
        let labels = backprop.labels(network, &patterns, &activations);
        (patterns, labels)
    }

    /// The better list within the limits, of those refined from `list` and from nothing.
    fn limited(&self, source: &mut Discretised, list: &RuleList) -> Result<RuleList> {
        let refiner = self.refiner(&source.network, &source.patterns, self.run.settings.limits);
        let cut = refiner.refine(refiner.read(list, &source.literals))?;
        let grown = refiner.refine(Vec::new())?;
        let best = if refiner.cost(&grown) < refiner.cost(&cut) { grown } else { cut };
        Ok(refiner.write(&best, &mut source.literals))
    }

    /// Rounding the activations may cost as much as one more rule would.
    fn discretised(&self, network: &Network) -> Result<Discretised> {
        let Run { workers, targets, settings, .. } = self.run;
        let allowance = self.criterion.rule + self.criterion.column;
        Discretised::new(workers, network, targets, (allowance, settings.max_values))
    }

    fn refiner<'a>(
        &'a self,
        network: &'a Network,
        patterns: &'a Patterns,
        limits: Limits,
    ) -> Refiner<'a> {
        Refiner::new(self.run.workers, (&network.inputs, patterns), &self.criterion, limits)
    }
}
