//! What the search's penalties and guards accept and refuse, on tables whose truth is known.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::candidate::{Candidate, Factory};
use super::dependence::design_effects;
use super::local_search::LocalSearch;
use super::rule::{Bins, Rule, Test};
use super::tests::as_they_stand;
use super::{Scaling, Search, Selection, Settings};
use crate::Column;
use crate::binning::{Kind, Roundness};
use crate::data::{Groups, Table};
use crate::glm::Target;
use crate::workers::Workers;

/// Columns that are uniform on the whole numbers below 100, and a target.
struct Planted {
    columns: Vec<Vec<f64>>,
    target: Target,
    groups: Option<Vec<u32>>,
}

impl Planted {
    /// `truth` takes a row's position, its values, and a standard logistic noise.
    fn new(rows: usize, loss: &str, truth: impl Fn(usize, &[f64], f64) -> f64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
        let mut draw = || f64::from(random.random_range(0..100));
        let table: Vec<[f64; 3]> = (0..rows).map(|_| [draw(), draw(), draw()]).collect();
        let mut noise = || random.random_range(1e-6_f64..1.0 - 1e-6);
        let logistic = |share: f64| (share / (1.0 - share)).ln();
        let y: Vec<f64> =
            table.iter().enumerate().map(|(at, row)| truth(at, row, logistic(noise()))).collect();
        let columns = (0..3).map(|column| table.iter().map(|row| row[column]).collect()).collect();
        Self { columns, target: Target::new(loss, 0.0, &y, None).unwrap(), groups: None }
    }

    fn with_table<T>(&self, task: impl FnOnce(Table, Search) -> T) -> T {
        let columns: Vec<Column> = self.columns.iter().map(Column::from).collect();
        let groups = self.groups.as_deref().map(|labels| Groups { labels, key: None });
        let search = Search::new(vec![Some(Kind::Ordered(Roundness::Decimal)); 3]);
        task(Table { columns: &columns, order: &as_they_stand(self.target.rows), groups }, search)
    }

    fn with_factory(&self, check: impl FnOnce(&Factory)) {
        self.with_table(|table, search| {
            let (sample, ranking) =
                search.sample_and_forest(table, &self.target, workers()).unwrap();
            let residuals = sample.weighted_residuals();
            let relevance =
                search.relevance(&sample, ranking.explained, &[None; 3], &residuals, workers());
            check(&search.factory(&sample, &relevance.unwrap()));
        });
    }

    fn search(&self, scaling: Option<Scaling>) -> Selection {
        self.with_table(|table, search| {
            let settings = Settings { scaling, linear: scaling.is_none(), ..Settings::default() };
            let search = Search { settings, ..search };
            search.run(table, self.target.clone(), None, workers()).unwrap()
        })
    }
}

fn workers() -> Workers<'static> {
    Workers::uninterrupted(1)
}

/// The test that a table's column is above a value.
fn above(factory: &Factory, position: usize, value: f64) -> Test {
    let column = factory.sample.positions.iter().position(|&at| at == position).unwrap();
    let cut =
        factory.sample.binned[column].cuts().iter().position(|cut| cut.value == value).unwrap();
    Test { column, bins: Bins::Above(cut as u8 + 1), missing: false }
}

fn rule(factory: &Factory, tests: &[Test]) -> Candidate {
    factory.rule(tests.iter().fold(Rule::default(), |rule, &test| rule.and(test))).unwrap()
}

fn step(holds: bool) -> f64 {
    f64::from(holds)
}

#[test]
fn a_term_pays_more_for_a_finer_cut_a_further_condition_or_a_column_of_noise() {
    let planted =
        Planted::new(3000, "squared_error", |_, x, noise| (x[0] + x[1]) / 50.0 + noise / 4.0);
    planted.with_factory(|factory| {
        let paid = |cuts: &[(usize, f64)]| {
            let tests: Vec<Test> = cuts.iter().map(|&(at, cut)| above(factory, at, cut)).collect();
            rule(factory, &tests).penalty
        };
        let plain = paid(&[(0, 50.0)]);
        for dearer in [paid(&[(0, 47.0)]), paid(&[(0, 50.0), (1, 50.0)])] {
            assert!(dearer.search > plain.search + 1.0 && dearer.description > plain.description);
        }
        assert!(paid(&[(2, 50.0)]).search > plain.search + 1.0);
    });
}

#[test]
fn a_suppressor_pays_only_for_a_weight_against_its_correlation() {
    Planted::new(2000, "squared_error", |_, x, noise| x[0] / 50.0 + noise / 4.0).with_factory(
        |factory| {
            let search = LocalSearch::among(factory, &[], 3, workers());
            let shrinkage = search.start(vec![factory.intercept()], None).unwrap().shrinkage;
            let excess = |position: usize| {
                let term = rule(factory, &[above(factory, position, 50.0)]);
                term.cost(-1.0, &shrinkage) - term.cost(1.0, &shrinkage)
            };
            assert!(excess(0) > 0.99 * factory.penalties.suppressor);
            assert!(excess(2).abs() < 0.5 * factory.penalties.suppressor);
        },
    );
}

#[test]
fn a_step_up_and_back_down_becomes_a_range_that_costs_what_any_such_range_does() {
    let band = |_, x: &[f64], noise: f64| step(x[0] > 20.0 && x[0] <= 70.0) + noise / 4.0;
    Planted::new(2000, "squared_error", band).with_factory(|factory| {
        let (low, high) = (above(factory, 0, 20.0), above(factory, 0, 70.0));
        let search =
            LocalSearch { allows_ranges: true, ..LocalSearch::among(factory, &[], 5, workers()) };
        let steps = vec![factory.intercept(), rule(factory, &[low]), rule(factory, &[high])];
        let before = search.start(steps, None).unwrap();
        let (objective, after) =
            (before.objective(), search.merged(&factory.sample.target, before).unwrap());
        let range = rule(factory, &[low, high.opposite(&factory.sample.binned[high.column])]);
        assert_eq!((after.members.len(), &after.members[1].shape), (2, &range.shape));
        assert!(after.members[1].penalty == range.penalty && after.objective() < objective);
    });
}

#[test]
fn a_rule_that_one_wild_row_made_lacks_support_and_one_that_its_rows_share_has_it() {
    for (is_shared, members) in [(false, 1), (true, 2)] {
        let mut planted = Planted::new(1000, "squared_error", |_, x, noise| {
            noise / 20.0 + step(is_shared && x[0] > 97.0)
        });
        let row = planted.columns[0].iter().position(|&value| value > 97.0).unwrap();
        planted.target.values[0][row] += if is_shared { 0.0 } else { 20.0 };
        planted.with_factory(|factory| {
            let (target, mut search) =
                (&factory.sample.target, LocalSearch::among(factory, &[], 5, workers()));
            let terms = vec![factory.intercept(), rule(factory, &[above(factory, 0, 97.0)])];
            let first = search.start(terms, None).unwrap();
            let state =
                search.fit(target, first.members, None, first.shrinkage.after(&first.fit, target));
            assert_eq!(
                search.without_unsupported(target, state.unwrap()).unwrap().members.len(),
                members
            );
        });
    }
}

#[test]
fn only_a_column_that_is_constant_in_its_groups_has_a_design_effect() {
    let own_level =
        |row: usize, _: &[f64], noise: f64| (row / 10 * 7 % 11) as f64 / 3.0 + noise / 100.0;
    let mut planted = Planted::new(1000, "squared_error", own_level);
    planted.columns[0] = (0..1000).map(|row| planted.columns[0][row / 10]).collect();
    planted.groups = Some((0..1000).map(|row| row / 10).collect());
    planted.with_factory(|Factory { sample, .. }| {
        for (effect, &position) in
            design_effects(sample, &sample.weighted_residuals()).iter().zip(&sample.positions)
        {
            let expected = if position == 0 { 10.0 } else { 1.0 };
            assert!((effect - expected).abs() < 0.4, "column {position} has {effect}");
        }
    });
}

#[test]
fn the_rescan_finds_a_rule_that_the_sample_holds_too_few_rows_of() {
    let is_rare = |row: usize| row.is_multiple_of(10_000);
    let mut planted = Planted::new(400_000, "logistic", |row, x, noise| {
        step(is_rare(row) || x[0] / 25.0 - 3.0 > noise)
    });
    planted.columns[2] = (0..400_000).map(|row| step(is_rare(row))).collect();
    let selection = planted.search(None);
    assert!(selection.terms.iter().any(|(term, _)| term.columns().eq([2])));
    // The objective is that of all the rows: about half a unit for each.
    assert!((150_000.0..250_000.0).contains(&selection.trace.unwrap().objective));
}

#[test]
fn a_scorecards_points_are_whole_and_in_proportion_to_the_effects() {
    let truth =
        |_, x: &[f64], noise: f64| step(2.0 * step(x[0] > 50.0) + step(x[1] > 70.0) - 1.0 > noise);
    let card =
        Planted::new(20_000, "logistic", truth).search(Some(Scaling::AtMost(5.0))).points.unwrap();
    let mut points: Vec<f64> = card.points.iter().map(|points| points.abs()).collect();
    points.sort_by(f64::total_cmp);
    assert!(points == [1.0, 2.0] && (card.step - 1.0).abs() < 0.1, "{card:?}");
}
