//! The whole method: several starts, of which the best is written out as rules.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::augment::Augmented;
use super::data::{Input, Patterns, SortedColumns, Targets, Test};
use super::evidence::Evidence;
use super::layered::{Layers, UnitRules};
use super::literals::{Literal, RuleList};
use super::network::Network;
use super::prune::{Problem, PruningState, Step};
use super::published::{meets, prune_to_floor};
use super::refine::{Limits, Refiner};
use super::retrain::retrain;
use super::select::{Candidate, Discretised, Selector, checkpoints};
use super::strata::Stratifier;
use super::teacher::Teacher;
use super::train::{Decay, Stopping, Trainer};
use crate::error::require;
use crate::simd::Isa;
use crate::simd::math::ln;
use crate::tuning::Tuning;
use crate::workers::Workers;
use crate::{Column, Error, Result, bits};

/// The default network starts with no more inputs than rows, that count being held within these.
const MOST_INPUTS: (usize, usize) = (32, 512);
/// About how much of the work is done once the paths are known.
const SWEEP_SHARE: f64 = 0.75;
/// Starts differ in the decay on size: noisy tables need much, and sharp concepts little.
const DECAY_FACTORS: [f64; 5] = [1.0, 0.25, 2.0, 0.05, 1.0];
/// Training stops early, since each round of pruning goes on from where the last left off.
const TRAINING: Stopping = Stopping { iterations: 40, tolerance: 1e-3 };
const RETRAINING: Stopping = Stopping { iterations: 15, tolerance: 1e-3 };
/// A small table is scored on mixed rows too, each from a row and the nearest of some others.
const MIXED_PER_ROW: usize = 3;
const MAX_MIXED: usize = 3000;
const NEIGHBOUR_CANDIDATES: usize = 30;
/// The paper puts no penalty on rules; under limits, this one only breaks ties.
const TIE_PENALTY: f64 = 0.01;

/// How a network is pruned and chosen.
#[derive(Debug, Clone, Copy)]
pub enum Pruning {
    /// To nothing; then the network is chosen whose rules cost least, with this scale on their penalty.
    Penalised(f64),
    /// As in the paper, while training accuracy meets this floor; the smallest network is chosen.
    Floor(f64),
}

/// The choices of one fit.
#[derive(Debug, Clone, Copy)]
pub struct Settings<'a> {
    /// Hidden units before pruning.
    pub n_units: usize,
    /// Networks trained from different random weights.
    pub n_starts: usize,
    /// Seeds those weights.
    pub seed: u64,
    /// The weight decay.
    pub decay: Decay,
    /// How to prune.
    pub pruning: Pruning,
    /// Whether penalised pruning may move the cuts.
    pub slide: bool,
    /// Whether penalised pruning may refine the rules, and then retrain the network to them.
    pub refine: bool,
    /// The most values that a hidden unit may keep; at least 2.
    pub max_values: usize,
    /// Whether rules go through the hidden layer, as in the paper, or straight to the classes.
    pub layered: bool,
    /// The most that the list may hold.
    pub limits: Limits,
    /// The fewest rows that a rule of penalised pruning may decide, if not the usual.
    pub min_rows: Option<usize>,
    /// For each class, the rows that a unit of its weight stands for. Empty if that is one.
    pub rows_per_weight: &'a [f64],
    /// The tuned numbers.
    pub tuning: Tuning,
}

/// A pruned network and its rules.
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted {
    /// The network. Some of its inputs may be read by rules alone.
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
    /// Whether the network was retrained to refined rules.
    pub refined: bool,
}

/// Learns rules for `targets` from `inputs`, which were coded from `columns`.
///
/// `progress` is told, from any thread, each further share of the work that is done.
pub fn fit(
    inputs: &[Input],
    columns: &[Column],
    targets: Targets,
    settings: Settings,
    workers: Workers,
    progress: &(dyn Fn(f64) -> Result<()> + Sync),
) -> Result<Fitted> {
    check(inputs, columns, targets, settings)?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(settings.seed);
    let seeds: Vec<u64> = (0..settings.n_starts).map(|_| rng.random()).collect();
    let run = Run { targets, settings, workers, seeds, progress };
    match settings.pruning {
        Pruning::Penalised(scale) => run.penalised(inputs, columns, scale, &mut rng),
        Pruning::Floor(floor) => run.published(inputs, floor),
    }
}

/// What the stages of one fit share.
struct Run<'a> {
    targets: Targets<'a>,
    settings: Settings<'a>,
    workers: Workers<'a>,
    seeds: Vec<u64>,
    progress: &'a (dyn Fn(f64) -> Result<()> + Sync),
}

impl Run<'_> {
    fn penalised(
        &self,
        inputs: &[Input],
        columns: &[Column],
        scale: f64,
        rng: &mut impl Rng,
    ) -> Result<Fitted> {
        let Self { workers, targets, settings, .. } = *self;
        let ones = vec![1.0; targets.n_classes];
        // A user who asks for more rules than usual gets them on less evidence.
        let (tuning, leniency) = (&settings.tuning, scale.min(1.0));
        let evidence = Evidence {
            rows_per_weight: if settings.rows_per_weight.is_empty() {
                &ones
            } else {
                settings.rows_per_weight
            },
            literal: leniency * tuning.literal_evidence * ln(2.0 * inputs.len().max(1) as f64),
            rule: leniency * tuning.rule_evidence * (targets.n_classes as f64 - 1.0).sqrt(),
            link: leniency * tuning.link_evidence,
            min_rows: settings.min_rows,
        };
        let inputs = &most_telling(workers.isa, inputs, targets);
        let columns = settings.slide.then(|| SortedColumns::new(columns));
        let paths = self.each_start(|start| self.sweep(start, inputs, columns.as_ref()))?;
        let selector = self.selector(inputs, &paths, scale, &evidence, rng);
        let may_refine = settings.refine && !settings.layered;
        let found = self.each_start(|start| {
            let exact = selector.cheapest_exact(&paths[start])?;
            let refined =
                if may_refine { selector.refined(&paths[start], start)? } else { Vec::new() };
            self.report(1.0 - SWEEP_SHARE).map(|()| ((exact, start), refined))
        })?;
        let (exact, refined): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let (exact, start) = exact
            .into_iter()
            .min_by(|a, b| a.0.cost.total_cmp(&b.0.cost))
            .expect("there is a start");
        let refined = refined.into_iter().flatten().min_by(|a, b| a.cost.total_cmp(&b.cost));

        let refined = refined.filter(|refined| refined.cost < exact.cost);

        let limit = |source: &Discretised, list| selector.limited(source, list, settings.limits);
        let limits = settings.limits;
        let stratifier = Stratifier {
            workers,
            targets,
            evidence: &evidence,
            candidates: inputs,
            limits,
            strictness: scale.max(1.0),
        };
        let own_path = || (self.measure(&paths[start]), exact.step);
        // Any list but the exact one stands only if a network is found that keeps to it.
        for (candidate, is_exact) in refined.iter().map(|it| (it, false)).chain([(&exact, true)]) {
            let Candidate { source, list, .. } = candidate;
            let mut drafts = Vec::new();
            if may_refine && let Some((inputs, list)) = stratifier.split(source, list)? {
                let network = Network { inputs, ..source.network.clone() };
                let wider = Discretised::new(workers, &network, targets, settings.max_values)?;
                if is_exact
                    && list.labels(&wider.literals, wider.patterns.count) == wider.discrete.labels
                {
                    return self.write(wider, Some(list), own_path(), limit);
                }
                drafts.push((wider, list));
            }
            drafts.extend((!is_exact).then(|| (source.clone(), list.clone())));
            for (source, list) in drafts {
                if let Some((source, path)) =
                    retrain(workers, &source, &list, settings.max_values, rng)?
                {
                    let path = (self.measure(&path), path.len() - 1);
                    return Ok(Fitted {
                        refined: true,
                        ..self.write(source, Some(list), path, limit)?
                    });
                }
            }
        }
        self.write(exact.source.clone(), Some(exact.list.clone()), own_path(), limit)
    }

    /// Each start gives the teacher three networks: its full one, and two checkpoints.
    fn selector<'a>(
        &'a self,
        inputs: &[Input],
        paths: &[Vec<Network>],
        scale: f64,
        evidence: &'a Evidence,
        rng: &mut impl Rng,
    ) -> Selector<'a> {
        let Self { workers, targets, settings: Settings { max_values, ref tuning, .. }, .. } =
            *self;
        let ensemble = paths
            .iter()
            .flat_map(|path| checkpoints(path, targets).into_iter().chain([0]).map(|at| &path[at]));
        let n_rows = targets.labels.len();
        let n_mixed = n_rows * MIXED_PER_ROW.min(MAX_MIXED / n_rows);
        let augmented = Augmented::new(inputs, n_rows, (n_mixed, NEIGHBOUR_CANDIDATES), rng);
        let teacher = Teacher::new(
            workers.isa,
            &ensemble.collect::<Vec<_>>(),
            targets,
            augmented,
            scale,
            tuning,
        );
        Selector { tuning, workers, targets, max_values, teacher, evidence }
    }

    /// Every network of one start, from the full one to one without connections.
    fn sweep(
        &self,
        start: usize,
        inputs: &[Input],
        columns: Option<&SortedColumns>,
    ) -> Result<Vec<Network>> {
        let Decay { count, size } = self.settings.decay;
        let size = size * DECAY_FACTORS[start % DECAY_FACTORS.len()];
        let mut trainer = Trainer::new(self.workers, Decay { count, size });
        let mut sweep = PruningState::new(
            &mut trainer,
            self.problem(inputs),
            [TRAINING, RETRAINING],
            &mut self.rng(start),
        )?;
        let size = |network: &Network| (network.n_links() as f64 + 2.0).ln();
        let mut path = vec![sweep.network.clone()];
        while sweep.prune(&mut trainer, columns)? {
            let (full, last) = (size(&path[0]), size(&path[path.len() - 1]));
            self.report(SWEEP_SHARE * (last - size(&sweep.network)) / (full - 2.0_f64.ln()))?;
            path.push(sweep.network.clone());
        }
        Ok(path)
    }

    /// The paper's method. The network with the fewest connections wins, then the most accurate.
    fn published(&self, inputs: &[Input], floor: f64) -> Result<Fitted> {
        let starts = self.each_start(|start| {
            let pruned = prune_to_floor(
                &mut self.trainer(),
                self.problem(inputs),
                floor,
                &mut self.rng(start),
            )?;
            self.report(1.0).map(|()| pruned)
        })?;
        let highest = starts.iter().map(|(_, path)| path[0].accuracy).fold(0.0, f64::max);
        let cost =
            |path: &[Step]| path[path.len() - 1].n_links as f64 - path[path.len() - 1].accuracy;
        let met = starts.into_iter().filter(|(_, path)| meets(path[0].accuracy, floor));
        let (network, path) = met.min_by(|a, b| cost(&a.1).total_cmp(&cost(&b.1))).ok_or_else(|| {
            Error::Invalid(format!(
                "accuracy_floor={floor} cannot be met: the best unpruned network had a training \
                 accuracy of {highest:.4}; lower the floor, or raise n_hidden"
            ))
        })?;
        let source =
            Discretised::new(self.workers, &network, self.targets, self.settings.max_values)?;
        let limit = |source: &Discretised, list| {
            let (cover, utilities) = (&source.cover(self.workers), &source.patterns.class_weights);
            Refiner { cover, utilities, penalty: TIE_PENALTY, limits: self.settings.limits }
                .best_of(cover.drafts(list, self.settings.limits.conditions)?)
        };
        let chosen = path.len() - 1;
        self.write(source, None, (path, chosen), limit)
    }

    /// Explains the units, finds the list if it is not known, and applies `limit` if it is too long.
    fn write(
        &self,
        source: Discretised,
        known: Option<RuleList>,
        (path, chosen): (Vec<Step>, usize),
        limit: impl Fn(&Discretised, RuleList) -> Result<RuleList>,
    ) -> Result<Fitted> {
        let Settings { layered, limits, seed, .. } = self.settings;
        let Discretised { network, patterns, literals, discrete } = &source;
        let cover = source.cover(self.workers);
        let mut layers = Layers {
            trainer: &mut self.trainer(),
            network,
            patterns,
            literals,
            seed: layered.then_some(seed),
        };
        let units = layers.units(discrete)?;
        let list = match known {
            _ if layered => layers.list(discrete, &units)?,
            Some(list) => list,
            None => cover.shortest_list(usize::MAX)?.expect("the search does not give up"),
        };
        let longest = list.rules.iter().map(|rule| cover.n_conditions(&rule.literals)).max();
        let fits = list.rules.len() <= limits.rules && longest.unwrap_or(0) <= limits.conditions;
        let list = if fits { list } else { limit(&source, list)? };
        let Discretised { network, literals, discrete, .. } = source;
        Ok(Fitted {
            network,
            values: discrete.values,
            units,
            literals,
            list,
            path,
            chosen,
            refined: false,
        })
    }

    fn measure(&self, path: &[Network]) -> Vec<Step> {
        let mut trainer = self.trainer();
        let step = |network: &Network| {
            Step::of(&mut trainer, network, &Patterns::new(&network.inputs, self.targets))
        };
        path.iter().map(step).collect()
    }

    fn each_start<T: Send>(&self, task: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.workers.map(0..self.seeds.len(), task)?.into_iter().collect()
    }

    /// Tells of a further share of one start's work.
    fn report(&self, share: f64) -> Result<()> {
        (self.progress)(share / self.seeds.len() as f64)
    }

    fn problem<'a>(&'a self, inputs: &'a [Input]) -> Problem<'a> {
        Problem { inputs, targets: self.targets, n_units: self.settings.n_units }
    }

    fn trainer(&self) -> Trainer<'_> {
        Trainer::new(self.workers, self.settings.decay)
    }

    fn rng(&self, start: usize) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.seeds[start])
    }
}

fn check(inputs: &[Input], columns: &[Column], targets: Targets, settings: Settings) -> Result<()> {
    let n_rows = targets.labels.len();
    require(n_rows > 0 && targets.weights.len() == n_rows, "each row needs a label and a weight")?;
    require(targets.n_classes >= 2, "there must be two classes or more")?;
    require(targets.labels.iter().all(|&label| label < targets.n_classes), "a label is no class")?;
    require(columns.iter().all(|column| column.len() == n_rows), "a column has the wrong length")?;
    let fits = |input: &Input| {
        input.rows.len() == bits::words_for(n_rows)
            && (input.column < columns.len() || input.test == Test::Level || !settings.slide)
    };
    require(inputs.iter().all(fits), "an input does not fit the table")?;
    let scales = settings.rows_per_weight.len();
    require(scales == 0 || scales == targets.n_classes, "each class needs its rows per weight")?;
    let Settings { n_units, n_starts, max_values, .. } = settings;
    require(n_units > 0 && n_starts > 0 && max_values > 1, "a count in the settings is too small")
}

/// The inputs, or if there are too many, those that say most of the class by chi-square.
fn most_telling(isa: Isa, inputs: &[Input], targets: Targets) -> Vec<Input> {
    let most = targets.labels.len().clamp(MOST_INPUTS.0, MOST_INPUTS.1);
    if inputs.len() <= most {
        return inputs.to_vec();
    }
    let patterns = Patterns::new(inputs, targets);
    let totals: Vec<f64> = patterns.class_weights.iter().map(|class| class.iter().sum()).collect();
    let chi_square = |bits: &Vec<u64>| {
        let share = isa.sum_where(bits, &patterns.weights) / patterns.total;
        let cell = |(class, total): (&Vec<f64>, &f64)| {
            (isa.sum_where(bits, class) - share * total).powi(2) / total
        };
        patterns.class_weights.iter().zip(&totals).map(cell).sum::<f64>()
            / (share * (1.0 - share)).max(1e-12)
    };
    let scores: Vec<f64> = patterns.bits.iter().map(chi_square).collect();
    let mut order: Vec<usize> = (0..inputs.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order[..most].sort_unstable();
    order[..most].iter().map(|&at| inputs[at].clone()).collect()
}
