//! The search's shortcuts against the slow way, on every instruction set.

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Search;
use super::candidate::{Candidate, Factory};
use super::local_search::LocalSearch;
use super::projection::Projection;
use super::propose::knots::Knots;
use super::propose::split::{Node, Sums};
use super::quadratic::Quadratic;
use super::rule::{Bins, Rule, Test};
use super::sample::Sample;
use super::slope::Slope;
use super::stepwise::Stepwise;
use crate::binning::Grid;
use crate::binning::{Kind, Roundness};
use crate::data::Table;
use crate::glm::{Feature, Fit, Prior, Shrinkage, Solver, Target};
use crate::score::cover;
use crate::simd::Isa;
use crate::term::Term;
use crate::tuning::Tuning;
use crate::tuning::forest::SHRINKAGE;
use crate::workers::Workers;
use crate::{Column, bits};

const ROWS: usize = 700;
const CATEGORIES: usize = 6;

/// Two number columns, the second with gaps, and a category; a target that follows all three.
struct Problem {
    table: Array2<f64>,
    y: Vec<f64>,
    workers: Workers<'static>,
}

impl Problem {
    fn on_each_instruction_set() -> impl Iterator<Item = Self> {
        Isa::available().map(|isa| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
            let table = Array2::from_shape_fn((ROWS, 3), |(_, column)| match column {
                1 if random.random_bool(0.1) => f64::NAN,
                2 => random.random_range(0..CATEGORIES) as f64,
                _ => f64::from(random.random_range(-200..200)) / 100.0,
            });
            let signal = |row: Column| {
                row[0].min(0.5) + f64::from(row[1] > 1.0) + f64::from(row[0] > 0.0) * (row[2] % 2.0)
            };
            let y =
                table.rows().into_iter().map(|row| signal(row) + random.random::<f64>()).collect();
            Self { table, y, workers: Workers::uninterrupted(1).on(isa) }
        })
    }

    fn kinds() -> Vec<Option<Kind>> {
        let number = Kind::Ordered(Roundness::Decimal);
        [number.clone(), number, Kind::Categories(CATEGORIES)].map(Some).into()
    }

    fn with_factory(&self, check: impl FnOnce(&Factory)) {
        let columns: Vec<Column> = self.table.columns().into_iter().collect();
        let target = Target::new("squared_error", 1.0, &self.y, None).unwrap();
        let (search, order) = (Search::new(Self::kinds()), as_they_stand(ROWS));
        let table = Table { columns: &columns, order: &order, groups: None };
        let (sample, _) = search.sample_and_forest(table, &target, self.workers).unwrap();
        let relevance = search.relevance(&sample, 0.5, &[None; 3], &Vec::new(), self.workers);
        let mut factory = search.factory(&sample, &relevance.unwrap());
        // These tests are of the quadratic model, to which a suppressor's step is an exception.
        factory.trend = None;
        check(&factory);
    }

    fn fit(&self, members: &[&Candidate], target: &Target) -> Fit {
        let features: Vec<&Feature> = members.iter().map(|term| &*term.feature).collect();
        let shrinkage = Shrinkage::usual(target, &Tuning::DEFAULT);
        let priors = members.iter().map(|term| Prior { ridge: term.ridge(&shrinkage), sign: 0.0 });

        Solver::new(target, &features, priors.collect(), self.workers)
            .minimize(None, None, 1e-12)
            .unwrap()
    }
}

pub fn as_they_stand(rows: usize) -> Vec<u32> {
    (0..rows as u32).collect()
}

/// Every test that a column's coarse bins allow.
fn tests_of(sample: &Sample, column: usize) -> Vec<Test> {
    let binned = &sample.binned[column];
    let bins: Vec<Bins> = if binned.is_ordered() {
        binned.coarse.ends[..binned.coarse.ends.len() - 1]
            .iter()
            .map(|&end| Bins::AtMost(end))
            .collect()
    } else {
        (1..1 << CATEGORIES).map(|set| Bins::Among(set << 2)).collect()
    };
    bins.into_iter()
        .flat_map(|bins| [false, binned.has_gaps].map(|missing| Test { column, bins, missing }))
        .collect()
}

/// The intercept, a linear term, and rules of one test.
fn pool(factory: &Factory) -> Vec<Candidate> {
    let tests = (0..3).flat_map(|column| tests_of(factory.sample, column)).step_by(14);
    let linear = (0..3).find_map(|column| factory.line(column)).unwrap();
    let rules = tests.filter_map(|test| factory.rule(Rule::default().and(test)));
    [factory.intercept(), linear].into_iter().chain(rules).collect()
}

#[test]
fn a_test_on_bins_covers_the_rows_that_its_condition_does_on_values() {
    for problem in Problem::on_each_instruction_set() {
        let columns: Vec<Column> = problem.table.columns().into_iter().collect();
        problem.with_factory(|Factory { sample, .. }| {
            for test in (0..3).flat_map(|column| tests_of(sample, column)) {
                let binned = &sample.binned[test.column];
                for test in [test, test.opposite(binned)] {
                    let rule =
                        Term::rule([test.to_condition(binned, sample.positions[test.column])]);
                    let rows = cover(&[rule], &columns, ROWS, problem.workers).unwrap().remove(0);
                    assert_eq!(sample.cover(&Rule::default().and(test)), rows);
                }
            }
        });
    }
}

#[test]
fn the_split_search_finds_the_best_of_all_tests() {
    for problem in Problem::on_each_instruction_set() {
        problem.with_factory(|Factory { sample, .. }| {
            let mean = problem.y.iter().sum::<f64>() / ROWS as f64;
            let node = Node::new(
                (0..ROWS)
                    .map(|row| (row as u32, Sums((problem.y[row] - mean) as f32, 1.0)))
                    .collect(),
            );
            let gain = |test: Test| {
                let rows = sample.cover(&Rule::default().and(test));
                let (sum, count) = bits::rows(&rows).fold((0.0, 0.0), |(sum, count), row| {
                    (sum + problem.y[row] - mean, count + 1.0)
                });
                [count, ROWS as f64 - count]
                    .map(|count| sum * sum / (count + f64::from(SHRINKAGE)))
                    .iter()
                    .sum::<f64>()
            };
            for column in 0..3 {
                let (found, test) =
                    node.splits(&[column], sample, problem.workers).unwrap()[0].unwrap();
                let best = tests_of(sample, column).into_iter().map(gain).fold(0.0, f64::max);
                assert!((f64::from(found) / best - 1.0).abs() < 1e-3 && gain(test) > 0.999 * best);
            }
        });
    }
}

#[test]
fn moves_track_an_exact_refit_and_each_gains() {
    for problem in Problem::on_each_instruction_set() {
        problem.with_factory(|factory| {
            let (terms, target) = (pool(factory), &factory.sample.target);
            let pool: Vec<&Candidate> = terms.iter().collect();
            let fit = problem.fit(&pool[..6], target);
            let quadratic = Quadratic::new(
                target,
                &terms[..6],
                &fit,
                Shrinkage::usual(target, &Tuning::DEFAULT),
                problem.workers,
            )
            .unwrap();
            let mut stepwise =
                Stepwise::new(&pool, 6, &quadratic, factory, problem.workers).unwrap();
            let (mut last, mut moves) = (f64::INFINITY, 0);
            while let Some(step) = stepwise.best_move(6) {
                let before = stepwise.members().len();
                stepwise.apply(step).unwrap();
                stepwise.apply(step.reversed()).unwrap();
                assert_eq!(stepwise.members().len(), before);
                stepwise.apply(step).unwrap();
                let members: Vec<&Candidate> =
                    stepwise.members().iter().map(|&at| pool[at]).collect();
                let exact = problem.fit(&members, target);
                assert!(
                    stepwise
                        .guess()
                        .coefficients
                        .iter()
                        .zip(&exact.coefficients)
                        .all(|(a, b)| (a - b).abs() < 1e-7)
                );
                let objective = exact.objective()
                    + members.iter().map(|term| term.penalty.total()).sum::<f64>();
                assert!(objective < last);
                (last, moves) = (objective, moves + 1);
            }
            assert!(moves >= 3);
        });
    }
}

#[test]
fn projected_gains_are_those_of_an_exact_refit() {
    for problem in Problem::on_each_instruction_set() {
        problem.with_factory(|factory| {
            let (terms, sample) = (pool(factory), factory.sample);
            let (members, target) = (&terms[..8], &sample.target);
            let fit = problem.fit(&members.iter().collect::<Vec<_>>(), target);
            let quadratic = Quadratic::new(
                target,
                members,
                &fit,
                Shrinkage::usual(target, &Tuning::DEFAULT),
                problem.workers,
            )
            .unwrap();
            let projection =
                Projection::new(members, &fit, &quadratic, (false, 0.0), problem.workers).unwrap();
            let exact_gain = |new: &Candidate, leaves: Option<usize>| {
                let kept = members.iter().enumerate().filter(|&(at, _)| Some(at) != leaves);
                let changed: Vec<&Candidate> = kept.map(|(_, term)| term).chain([new]).collect();
                fit.objective() - problem.fit(&changed, target).objective()
                    + leaves.map_or(0.0, |at| members[at].penalty.total())
            };
            for new in &terms[8..] {
                let Feature::Bits(set) = &*new.feature else { unreachable!() };
                let rows: Vec<u32> = bits::rows(set).map(|row| row as u32).collect();
                let (whole, mut sums) =
                    (Grid { bins: vec![0; ROWS].into(), ends: vec![0] }, [Vec::new()]);
                projection.histograms(&rows, [&whole], &mut sums);
                let [sum] = sums;
                let (added, replacing) =
                    projection.gains(&sum, |_| (rows.len() as f32, projection.ridges.0), Some(3));
                assert!((f64::from(added) - exact_gain(new, None)).abs() < 1e-2);
                assert!((f64::from(replacing) - exact_gain(new, Some(3))).abs() < 1e-2);
            }
            let column = (0..3).find(|&at| sample.binned[at].is_ordered()).unwrap();
            let knots = Knots::new(column, sample.binned[column].line().unwrap(), factory);
            let search = LocalSearch::among(factory, &[], 20, problem.workers);
            let mut checked = 0;
            knots.scan(&search.round_of(members, &projection), 0..ROWS, &[1], |gains| {
                let high = gains.low + 5;
                if gains.added.get(high).is_some_and(|gain| gain.is_finite()) {
                    let new = factory.slope(Slope::lone(column, knots.clip((gains.low, high))));
                    let new = new.unwrap();
                    for (gain, leaves) in [(gains.added, None), (gains.replacing[0], Some(1))] {
                        let exact = exact_gain(&new, leaves) - new.penalty.total();
                        assert!((f64::from(gain[high]) - exact).abs() < 0.05, "{exact}");
                    }
                    checked += 1;
                }
            });
            assert!(checked > 10);
        });
    }
}

#[test]
fn the_search_gives_the_same_result_on_every_instruction_set() {
    let search = Search::new(Problem::kinds());
    let run = |problem: Problem| {
        let columns: Vec<Column> = problem.table.columns().into_iter().collect();
        let classes: Vec<f64> = problem.y.iter().map(|y| y.round().clamp(0.0, 2.0)).collect();
        let target = Target::new("softmax", 3.0, &classes, None).unwrap();
        let selection = search
            .run(
                Table { columns: &columns, order: &as_they_stand(ROWS), groups: None },
                target,
                None,
                problem.workers,
            )
            .unwrap();
        assert!(selection.terms.len() >= 3);
        format!("{selection:?}")
    };
    let results: Vec<String> = Problem::on_each_instruction_set().map(run).collect();
    assert!(results.iter().all(|result| *result == results[0]));
}
