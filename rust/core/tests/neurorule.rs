//! NeuroRule's kernels against plain references, on every instruction set.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rulemill_core::binning::{Kind, Roundness};
use rulemill_core::neurorule::backprop::Backprop;
use rulemill_core::neurorule::cluster::discretise;
use rulemill_core::neurorule::coding::Coder;
use rulemill_core::neurorule::cover::Cover;
use rulemill_core::neurorule::criterion::Criterion;
use rulemill_core::neurorule::data::{Input, Patterns, Targets};
use rulemill_core::neurorule::literals::{Limits, Literal, Rule, RuleList, literals};
use rulemill_core::neurorule::network::{Design, Network};
use rulemill_core::neurorule::refine::Refiner;
use rulemill_core::neurorule::run::{Fitted, Run, Settings};
use rulemill_core::neurorule::train::Decay;
use rulemill_core::neurorule::tuning::Tuning;
use rulemill_core::neurorule::{fit, published};
use rulemill_core::simd::Isa;
use rulemill_core::workers::Workers;
use rulemill_core::{Column, Error, Result, bits};

const SETTINGS: Settings = Settings {
    min_rows: None,
    n_units: Some(4),
    n_starts: 3,
    seed: 0,
    decay: Some(Decay { count: 0.1, size: 0.1 }),
    condition_cost: 1.0,
    refine: true,
    max_values: usize::MAX,
    layered: false,
    tuning: Tuning::DEFAULT,
    limits: Limits::NONE,
};

/// Random bits and weights. The class is the count of the first four bits, capped.
struct Rows {
    inputs: Vec<Input>,
    labels: Vec<usize>,
    weights: Vec<f64>,
    n_classes: usize,
    rng: Xoshiro256PlusPlus,
}

impl Rows {
    fn new(n_rows: usize, n_inputs: usize, n_classes: usize) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(n_rows as u64);
        let mut input = |id| {
            let rows = bits::pack((0..n_rows).map(|_| rng.random())).into();
            Input::given(id, id, false, rows)
        };
        let inputs: Vec<Input> = (0..n_inputs).map(&mut input).collect();
        let on = |row| inputs[..4].iter().filter(|input| bits::contains(&input.rows, row)).count();
        let labels = (0..n_rows).map(|row| on(row).min(n_classes - 1)).collect();
        let weights = (0..n_rows).map(|_| rng.random_range(0.5..1.5)).collect();
        Self { inputs, labels, weights, n_classes, rng }
    }

    fn targets(&self) -> Targets<'_> {
        Targets { labels: &self.labels, weights: &self.weights, n_classes: self.n_classes }
    }

    fn network(&mut self, design: Design) -> (Network, Patterns) {
        let mut network =
            Network::random(design, self.inputs.clone(), (3, self.n_classes), 1.0, &mut self.rng);
        network.parameters().for_each(|value| *value = self.rng.random_range(-1.0..1.0));
        (network, Patterns::new(&self.inputs, self.targets()))
    }

    /// A fit by the paper's method if it has a `floor`, or else by the default one.
    fn fit(&self, floor: Option<f64>, workers: Workers) -> Result<Fitted> {
        let (targets, settings) =
            (self.targets(), Settings { layered: floor.is_some(), ..SETTINGS });
        let run = Run { targets, groups: None, settings, workers, progress: &|_| Ok(()) };
        let coder = |input: &Input| {
            let value = |row| f64::from(bits::contains(&input.rows, row));
            let values: Vec<f64> = (0..self.labels.len()).map(value).collect();
            Coder::new(
                input.column,
                &Column::from(&values),
                &Kind::Ordered(Roundness::Decimal),
                targets,
            )
        };
        match floor {
            Some(floor) => published::fit(&self.inputs, floor, run),
            None => fit::fit(&self.inputs.iter().map(coder).collect::<Vec<_>>(), run),
        }
    }

    /// The cross-entropy, a row at a time and with the standard library's functions.
    fn plain_loss(&self, network: &Network) -> f64 {
        let of_row = |row: usize| {
            let (mut hidden, mut scores) =
                (network.hidden_bias.clone(), network.output_bias.clone());
            for link in &network.incoming {
                hidden[link.to] +=
                    link.weight * f64::from(bits::contains(&network.inputs[link.from].rows, row));
            }
            network
                .outgoing
                .iter()
                .for_each(|link| scores[link.to] += link.weight * hidden[link.from].tanh());
            let own = (self.labels[row] + scores.len())
                .checked_sub(self.n_classes)
                .map_or(0.0, |at| scores[at]);
            if network.design == Design::Biased && self.n_classes > 2 {
                scores.iter().map(|score| score.exp()).sum::<f64>().ln() - own
            } else {
                scores.iter().map(|score| score.exp().ln_1p()).sum::<f64>() - own
            }
        };
        self.weights.iter().enumerate().map(|(row, weight)| weight * of_row(row)).sum()
    }
}

fn holds(rule: &Rule, literals: &[Literal], pattern: usize) -> bool {
    rule.literals.iter().all(|&at| bits::contains(&literals[at].patterns, pattern))
}

#[test]
fn patterns_are_distinct_and_hold_their_rows() {
    for (n_rows, n_inputs) in [(1, 4), (200, 5), (130, 64)] {
        let rows = Rows::new(n_rows, n_inputs, 3);
        let patterns = Patterns::new(&rows.inputs, rows.targets());
        let of_row =
            |row| rows.inputs.iter().map(|input| bits::contains(&input.rows, row)).collect();
        let of_pattern =
            |at| patterns.bits.iter().map(|set| bits::contains(set, at)).collect::<Vec<_>>();
        let distinct: std::collections::HashSet<Vec<bool>> = (0..n_rows).map(of_row).collect();
        assert_eq!(patterns.count, distinct.len());
        assert!((0..n_rows).all(|row| of_pattern(patterns.of_row[row]) == of_row(row)));
    }
}

#[test]
fn the_loss_and_its_gradient_match_a_plain_version() {
    for (n_rows, n_inputs, n_classes) in [(70, 5, 2), (700, 12, 3), (600, 70, 4)] {
        for design in [Design::Biased, Design::Published] {
            let mut rows = Rows::new(n_rows, n_inputs, n_classes);
            let (mut network, patterns) = rows.network(design);
            let moved = |network: &Network, at: usize, step: f64| {
                let mut moved = network.clone();
                *moved.parameters().nth(at).unwrap() += step;
                rows.plain_loss(&moved)
            };
            let size = network.parameters().count();
            let slopes: Vec<f64> = (0..size)
                .map(|at| (moved(&network, at, 1e-5) - moved(&network, at, -1e-5)) / 2e-5)
                .collect();
            for isa in Isa::available() {
                let mut gradient = vec![0.0; size];
                let loss = Backprop::new(isa).gradient(&network, &patterns, &mut gradient);
                assert!((loss - rows.plain_loss(&network)).abs() < 1e-9);
                assert!(
                    gradient.iter().zip(&slopes).all(|(ours, plain)| (ours - plain).abs() < 1e-5)
                );
            }
        }
    }
}

#[test]
fn the_decay_follows_its_formula_and_spares_biases_the_count() {
    let mut gradient = [0.0; 2];
    let penalty = Decay { count: 2.0, size: 0.5 }.add(Isa::best(), &[1.0, 3.0], 1, &mut gradient);
    assert!((penalty - (2.0 * 10.0 / 11.0 + 0.5 * 10.0)).abs() < 1e-12);
    assert!((gradient[0] - (40.0 / 121.0 + 1.0)).abs() < 1e-12 && gradient[1] == 3.0);
}

#[test]
fn a_unit_without_inputs_becomes_part_of_the_output_biases() {
    let mut rows = Rows::new(50, 4, 3);
    let (mut network, _) = rows.network(Design::Biased);
    let into_first: Vec<usize> = (0..12).filter(|&at| network.incoming[at].to == 0).collect();
    into_first.iter().for_each(|&at| network.incoming[at].weight = 0.0);
    let before = rows.plain_loss(&network);
    network.remove(&into_first);
    assert_eq!((network.hidden_bias.len(), network.n_links()), (2, 14));
    assert!((rows.plain_loss(&network) - before).abs() < 1e-9);
}

#[test]
fn clustering_keeps_the_accuracy_unless_values_are_capped() {
    let (network, patterns) = Rows::new(300, 8, 3).network(Design::Published);
    let mut backprop = Backprop::new(Isa::best());
    let errors = backprop.errors(&network, &patterns);
    let free = discretise(
        &mut backprop,
        &network,
        &patterns,
        errors,
        usize::MAX,
        Workers::uninterrupted(1),
    )
    .unwrap();
    assert!(patterns.errors(&free.labels) <= errors + 1e-9);
    let capped =
        discretise(&mut backprop, &network, &patterns, 0.0, 3, Workers::uninterrupted(1)).unwrap();
    assert!(capped.values.iter().all(|values| values.len() <= 3 && values.is_sorted()));
}

#[test]
fn covering_is_exact_even_on_random_labels() {
    for (n_rows, isa) in
        [5, 64, 300].into_iter().flat_map(|n| Isa::available().map(move |isa| (n, isa)))
    {
        let mut rows = Rows::new(n_rows, 9, 3);
        let patterns = Patterns::new(&rows.inputs, rows.targets());
        let labels: Vec<usize> = (0..patterns.count).map(|_| rows.rng.random_range(0..3)).collect();
        let literals = literals(&rows.inputs, &patterns.bits, patterns.count);
        let cover = Cover::new(Workers::uninterrupted(1).on(isa), &literals, &patterns, &labels);
        let (list, unordered) =
            (cover.shortest_list(usize::MAX).unwrap().unwrap(), cover.perfect_rules().unwrap());
        for (at, &label) in labels.iter().enumerate() {
            let first = list.rules.iter().find(|rule| holds(rule, &literals, at));
            assert_eq!(first.map_or(list.default, |rule| rule.label), label);
            let met: Vec<&Rule> =
                unordered.iter().filter(|rule| holds(rule, &literals, at)).collect();
            assert!(!met.is_empty() && met.iter().all(|rule| rule.label == label));
        }
    }
}

#[test]
fn a_refined_list_costs_its_log_loss_and_penalty_and_finds_a_conjunction() {
    let mut rows = Rows::new(400, 9, 2);
    let on = |input: usize, row| bits::contains(&rows.inputs[input].rows, row);
    rows.labels =
        (0..400).map(|row| usize::from((on(2, row) && !on(7, row)) != (row % 20 == 0))).collect();
    let (patterns, prior) = (Patterns::new(&rows.inputs, rows.targets()), rows.targets().shares());
    let criterion = Criterion {
        prior: prior.clone(),
        rule: 1.0,
        shares: 0.25,
        further: 0.25,
        column: 2.0,
        search_factors: vec![3.0; 9],
        description: 0.0,
        link: 1.0,
        min_rows: 3.0,
    };
    let refiner = Refiner::new(
        Workers::uninterrupted(1),
        (&rows.inputs, &patterns),
        &criterion,
        Limits::NONE,
    );
    let (draft, mut literals) = (refiner.refine(Vec::new()).unwrap(), Vec::new());
    let RuleList { rules, default } = refiner.write(&draft, &mut literals);
    let mut read: Vec<_> = literals.iter().map(|literal| (literal.inputs[0], literal.on)).collect();
    read.sort_unstable();
    assert_eq!((read, rules[0].label, default), (vec![(2, true), (7, false)], 1, 0));

    let cell = |row: usize| usize::from(holds(&rules[0], &literals, patterns.of_row[row]));
    let counts = rows.targets().counts((0..400).map(|row| Some(cell(row))), 2);
    let loss = |row: usize| {
        let (counts, label) = (&counts[cell(row)], rows.labels[row]);
        -rows.weights[row] * ((counts[label] + prior[label]) / (counts[0] + counts[1] + 1.0)).ln()
    };
    assert!((refiner.cost(&draft) - (0..400).map(loss).sum::<f64>() - 13.5).abs() < 1e-3);
}

#[test]
fn many_categories_are_grouped_only_where_their_classes_differ() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let codes: Vec<f64> = (0..4000).map(|row| f64::from(row % 40)).collect();
    for (effect, n_bits) in [(0.0, 40), (0.6, 2)] {
        let chance = |code: f64| 0.2 + effect * (code % 2.0);
        let labels: Vec<usize> =
            codes.iter().map(|&code| rng.random_bool(chance(code)).into()).collect();
        let targets = Targets { labels: &labels, weights: &[1.0; 4000], n_classes: 2 };
        let coder = Coder::new(0, &Column::from(&codes), &Kind::Categories(40), targets);
        let inputs = coder.inputs(&Tuning::DEFAULT);
        assert_eq!(inputs.len(), n_bits);
        let (_, first, _) = coder.describe(inputs[0].1.test);
        assert!(first.len() == 40 / n_bits && first.iter().all(|code| code % 2 == first[0] % 2));
    }
}

#[test]
fn a_fit_is_the_same_on_any_instruction_set_and_number_of_threads() {
    let rows = Rows::new(300, 10, 3);
    for floor in [None, Some(0.95)] {
        let first = rows.fit(floor, Workers::uninterrupted(1)).unwrap();
        let read = first.list.rules.iter().flat_map(|rule| &rule.literals);
        let columns = read.map(|&at| first.network.inputs[first.literals[at].inputs[0]].column);
        assert_eq!(columns.collect::<std::collections::BTreeSet<_>>(), [0, 1, 2, 3].into());
        for isa in Isa::available() {
            assert_eq!(rows.fit(floor, Workers::uninterrupted(3).on(isa)).as_ref(), Ok(&first));
        }
    }
}

#[test]
fn a_fit_can_be_stopped_and_refuses_bad_labels() {
    let mut rows = Rows::new(100, 6, 2);
    assert_eq!(rows.fit(None, Workers::new(2, &|| true)), Err(Error::Interrupted));
    rows.labels[0] = 2;
    assert!(matches!(rows.fit(Some(0.9), Workers::uninterrupted(1)), Err(Error::Invalid(_))));
}
