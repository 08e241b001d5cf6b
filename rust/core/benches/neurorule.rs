//! NeuroRule's kernels on each instruction set, from the portable one to the widest.

use divan::Bencher;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rulemill_core::bits;
use rulemill_core::neurorule::backprop::Backprop;
use rulemill_core::neurorule::cluster::discretise;
use rulemill_core::neurorule::cover::Cover;
use rulemill_core::neurorule::criterion::Criterion;
use rulemill_core::neurorule::data::{Input, Patterns, Targets};
use rulemill_core::neurorule::literals::{Limits, literals};
use rulemill_core::neurorule::network::{Design, Network};
use rulemill_core::neurorule::prune::{Problem, PruningState};
use rulemill_core::neurorule::refine::Refiner;
use rulemill_core::neurorule::train::{Decay, Stopping, Trainer};
use rulemill_core::neurorule::tuning::Tuning;
use rulemill_core::simd::Isa;
use rulemill_core::workers::Workers;

const ROWS: usize = 4000;
const STOPPING: Stopping = Stopping { iterations: 20, tolerance: 0.0 };

/// Random bits, in three classes by how many of the first eight are on, and a random network.
struct Task {
    labels: Vec<usize>,
    weights: Vec<f64>,
    network: Network,
}

impl Task {
    fn new(n_inputs: usize) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut input = |id| {
            let rows = bits::pack((0..ROWS).map(|_| rng.random())).into();
            Input::given(id, id, false, rows)
        };
        let inputs: Vec<Input> = (0..n_inputs).map(&mut input).collect();
        let on = |row| inputs[..8].iter().filter(|input| bits::contains(&input.rows, row)).count();
        let labels = (0..ROWS).map(|row| on(row) / 3).collect();
        let network = Network::random(Design::Biased, inputs, (4, 3), 0.3, &mut rng);
        Self { labels, weights: vec![1.0; ROWS], network }
    }

    fn targets(&self) -> Targets<'_> {
        Targets { labels: &self.labels, weights: &self.weights, n_classes: 3 }
    }

    fn patterns(&self) -> Patterns {
        Patterns::new(&self.network.inputs, self.targets())
    }

    fn with_cover(&self, isa: Isa, run: impl FnOnce(&Cover)) {
        let patterns = self.patterns();
        let mut labels = vec![0; patterns.count];
        patterns.of_row.iter().zip(&self.labels).for_each(|(&at, &label)| labels[at] = label);
        let literals = literals(&self.network.inputs, &patterns.bits, patterns.count);
        run(&Cover::new(Workers::uninterrupted(1).on(isa), &literals, &patterns, &labels));
    }
}

fn trainer(isa: Isa) -> Trainer<'static> {
    Trainer::new(Workers::uninterrupted(1).on(isa), Decay { count: 1.0, size: 0.1 })
}

#[divan::bench(args = Isa::available())]
fn gradient(bencher: Bencher, isa: Isa) {
    let mut task = Task::new(100);
    let (patterns, mut backprop) = (task.patterns(), Backprop::new(isa));
    let mut gradient = vec![0.0; task.network.parameters().count()];
    bencher.bench_local(|| backprop.gradient(&task.network, &patterns, &mut gradient));
}

#[divan::bench(args = Isa::available(), sample_count = 20)]
fn training(bencher: Bencher, isa: Isa) {
    let task = Task::new(100);
    let patterns = task.patterns();
    bencher.bench_local(|| trainer(isa).train(&mut task.network.clone(), &patterns, STOPPING));
}

#[divan::bench(args = Isa::available(), sample_count = 10)]
fn pruning(bencher: Bencher, isa: Isa) {
    let task = Task::new(20);
    bencher.bench_local(|| {
        let (mut trainer, mut rng) = (trainer(isa), Xoshiro256PlusPlus::seed_from_u64(0));
        let problem = Problem { inputs: &task.network.inputs, targets: task.targets(), n_units: 4 };
        let mut state =
            PruningState::new(&mut trainer, problem, &Tuning::DEFAULT, &mut rng).unwrap();
        while state.prune(&mut trainer, None) == Ok(true) {}
    });
}

#[divan::bench(args = Isa::available(), sample_count = 20)]
fn clustering(bencher: Bencher, isa: Isa) {
    let task = Task::new(20);
    let (patterns, mut backprop) = (task.patterns(), Backprop::new(isa));
    bencher.bench_local(|| {
        discretise(&mut backprop, &task.network, &patterns, 0.0, 16, Workers::uninterrupted(1))
    });
}

#[divan::bench(args = Isa::available(), sample_count = 10)]
fn covering(bencher: Bencher, isa: Isa) {
    Task::new(20).with_cover(isa, |cover| bencher.bench_local(|| cover.shortest_list(usize::MAX)));
}

#[divan::bench(args = Isa::available(), sample_count = 10)]
fn refining(bencher: Bencher, isa: Isa) {
    let task = Task::new(20);
    let criterion = Criterion {
        prior: task.targets().shares(),
        rule: 0.0,
        shares: 0.0,
        further: 0.0,
        column: 10.0,
        search_factors: vec![1.0; 20],
        description: 0.0,
        link: 1.0,
        min_rows: 3.0,
    };
    let (patterns, workers) = (task.patterns(), Workers::uninterrupted(1).on(isa));
    bencher.bench_local(|| {
        Refiner::new(workers, (&task.network.inputs, &patterns), &criterion, Limits::NONE)
            .refine(Vec::new())
    });
}

fn main() {
    divan::main();
}
