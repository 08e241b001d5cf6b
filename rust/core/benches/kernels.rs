//! The shared and SR4-Fit kernels on each instruction set, from the portable one to the widest.
//!
//! The `ceiling` group gives what this processor can do at best: bytes read from cache and from
//! memory, and bytes popcounted. Compare the `bit_sets` and `rows` groups' throughput with those.

use divan::{Bencher, black_box};
use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rulemill_core::binning::{Kind, Roundness};
use rulemill_core::data::Table;
use rulemill_core::glm::{Feature, Target};
use rulemill_core::score::{Input, Rows, Scorer};
use rulemill_core::search::Search;
use rulemill_core::search::propose::forest;
use rulemill_core::search::sample::Sample;
use rulemill_core::simd::Isa;
use rulemill_core::sr3::path::{Path, Penalty};
use rulemill_core::term::{Condition, Term, Values};
use rulemill_core::tuning::Tuning;
use rulemill_core::workers::Workers;
use rulemill_core::{Column, bits};

/// As in the extension module, so that vectors are aligned as they are there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Doubles that fit in the first cache twice over.
const CACHED: usize = 2048;
/// Rows of 20 doubles that fit in no cache.
const MANY: usize = 1 << 20;
const FITTED: usize = 4096;

fn main() {
    divan::main();
}

fn random(seed: u64) -> impl Rng {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn words(count: usize, seed: u64) -> Vec<u64> {
    random(seed).random_iter().take(count).collect()
}

fn numbers(count: usize, seed: u64) -> Vec<f64> {
    random(seed).random_iter().take(count).collect()
}

fn table(rows: usize) -> Array2<f64> {
    Array2::from_shape_vec((rows, 20), numbers(rows * 20, 0)).unwrap()
}

fn over<'a, 'b>(bencher: Bencher<'a, 'b>, words: usize) -> Bencher<'a, 'b> {
    bencher.counter(divan::counter::BytesCount::of_many::<u64>(words))
}

fn workers(isa: Isa) -> Workers<'static> {
    Workers::uninterrupted(1).on(isa)
}

mod ceiling {
    use super::*;

    #[divan::bench(args = [CACHED, 20 * MANY], sample_count = 20)]
    fn read(bencher: Bencher, count: usize) {
        let words = words(count, 0);
        over(bencher, count).bench(|| {
            Isa::best().vectorize(
                #[inline(always)]
                || black_box(&words).iter().fold(0, |all, word| all ^ word),
            )
        });
    }

    #[divan::bench]
    fn popcount(bencher: Bencher) {
        let words = words(CACHED, 0);
        over(bencher, CACHED).bench(|| {
            Isa::best().vectorize(
                #[inline(always)]
                || black_box(&words).iter().map(|word| u64::from(word.count_ones())).sum::<u64>(),
            )
        });
    }
}

mod bit_sets {
    use super::*;

    #[divan::bench(args = Isa::available())]
    fn count_both(bencher: Bencher, isa: Isa) {
        let (a, b) = (words(CACHED, 0), words(CACHED, 1));
        over(bencher, CACHED).bench(|| isa.count_both(black_box(&a), &b));
    }

    #[divan::bench(args = Isa::available())]
    fn sum_where(bencher: Bencher, isa: Isa) {
        let (set, values) = (words(CACHED / 64, 0), numbers(CACHED, 1));
        over(bencher, CACHED).bench(|| isa.sum_where(black_box(&set), &values));
    }

    #[divan::bench(args = Isa::available())]
    fn add_where(bencher: Bencher, isa: Isa) {
        let (set, mut values) = (words(CACHED / 64, 0), numbers(CACHED, 1));
        over(bencher, CACHED).bench_local(|| isa.add_where(&set, 1.0, black_box(&mut values)));
    }

    #[divan::bench(args = Isa::available())]
    fn keep_between(bencher: Bencher, isa: Isa) {
        let (mut set, values) = (bits::all(CACHED), numbers(CACHED, 1));
        over(bencher, CACHED)
            .bench_local(|| isa.keep_between(&values, 0.2, 0.7, false, black_box(&mut set)));
    }
}

mod rows {
    use super::*;

    #[divan::bench(args = Isa::available())]
    fn dot(bencher: Bencher, isa: Isa) {
        let (x, y) = (numbers(CACHED, 0), numbers(CACHED, 1));
        over(bencher, 2 * CACHED).bench(|| isa.dot(black_box(&x), &y));
    }

    #[divan::bench(args = Isa::available())]
    fn logistic_loss(bencher: Bencher, isa: Isa) {
        let target = Target::new("logistic", 1.0, &[1.0; CACHED], None).unwrap();
        let mut scores = vec![numbers(CACHED, 0)];
        over(bencher, CACHED)
            .bench_local(|| target.loss.evaluate(workers(isa), &target, &mut scores));
    }

    #[divan::bench(args = Isa::available(), sample_count = 10)]
    fn score_twenty_rules(bencher: Bencher, isa: Isa) {
        let above = |column: usize| Condition {
            column: column % 20,
            values: Values::Between(0.4, 2.0),
            missing: false,
        };
        let rules = (0..20).map(|column| Term::rule([above(column), above(column + 7)]));
        let (scorer, table) = (Scorer::new(rules.collect(), isa), table(MANY));
        let columns: Vec<_> = table.columns().into_iter().map(Input::Double).collect();
        let (rows, mut scores) = (Rows { columns: &columns, count: MANY }, vec![0.0; MANY]);
        over(bencher, 20 * MANY).bench_local(|| scorer.sum(rows, &[0.0], &[1.0; 20], &mut scores));
    }
}

#[divan::bench_group(sample_count = 10)]
mod stages {
    use super::*;

    fn with_problem(run: impl FnOnce(Table, Vec<Option<Kind>>, Target)) {
        let table = table(FITTED);
        let signal = |row: Column| {
            f64::from(row[0] * row[1] + (row[2] - row[3]).abs() > row[4] + 0.5 * row[5])
        };
        let y: Vec<f64> = table.rows().into_iter().map(signal).collect();
        let columns: Vec<Column> = table.columns().into_iter().collect();
        run(
            Table { columns: &columns, order: &Vec::from_iter(0..FITTED as u32), groups: None },
            vec![Some(Kind::Ordered(Roundness::Decimal)); 20],
            Target::new("logistic", 1.0, &y, None).unwrap(),
        );
    }

    #[divan::bench(args = Isa::available())]
    fn binning(bencher: Bencher, isa: Isa) {
        with_problem(|table, kinds, target| {
            bencher.bench_local(|| {
                Sample::new(table, &kinds, &target, (FITTED, 0), &Tuning::DEFAULT, workers(isa))
            });
        });
    }

    #[divan::bench(args = Isa::available())]
    fn forest(bencher: Bencher, isa: Isa) {
        with_problem(|table, kinds, target| {
            let sample =
                Sample::new(table, &kinds, &target, (FITTED, 0), &Tuning::DEFAULT, workers(isa))
                    .unwrap();
            bencher.bench_local(|| {
                forest::grow(
                    &sample,
                    (0..20).collect(),
                    sample.residuals.clone(),
                    forest::Plan { trees: 40.0, depth: 3, learning_rate: 0.2, seed: Some(0) },
                    workers(isa),
                )
            });
        });
    }

    #[divan::bench(args = Isa::available())]
    fn sr3_path(bencher: Bencher, isa: Isa) {
        let target = Target::new("squared_error", 1.0, &numbers(FITTED, 999), None).unwrap();
        let rules: Vec<Feature> =
            (0..160).map(|seed| Feature::Bits(words(FITTED / 64, seed))).collect();
        let (rules, penalties): (Vec<_>, _) =
            (rules.iter().collect(), [Penalty { factor: 1.0, sign: 0.0 }; 160]);
        bencher.bench_local(|| {
            Path::new(
                &rules,
                (&target, target.null_residuals(workers(isa))?),
                &penalties,
                1.0,
                workers(isa),
            )?
            .descend(20, None, workers(isa))
        });
    }

    /// From SR3's choice on, which is included. The bins and the forest are made beforehand.
    #[divan::bench(args = Isa::available())]
    fn local_search(bencher: Bencher, isa: Isa) {
        with_problem(|table, kinds, target| {
            let search = Search::new(kinds);
            let run = |warm| search.run(table, target.clone(), warm, workers(isa)).unwrap();
            let warm = run(None).warm.without_terms();
            bencher.bench_local(|| run(Some(&warm)));
        });
    }

    #[divan::bench(args = Isa::available())]
    fn whole_search(bencher: Bencher, isa: Isa) {
        with_problem(|table, kinds, target| {
            let search = Search::new(kinds);
            bencher.bench_local(|| search.run(table, target.clone(), None, workers(isa)));
        });
    }
}
