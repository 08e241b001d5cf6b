//! Restating and rounding, against the model as it was weighed.

use ndarray::Array1;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::binning::{Kind, Roundness};
use crate::data::input::{self, Constraints, Data, Meaning, Response};
use crate::term::{Clip, Condition, Values};

const ROWS: usize = 600;
const LEVELS: usize = 10;

/// Runs `check` on a weighed model of overlapping rules on a number and a category, and a curve.
fn with_model(seed: u64, loss: &str, unit: f64, check: impl Fn(&Finisher, Ensemble, f64)) {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut input = |origin: usize, meaning: Meaning, kind: Kind| {
        let value = |_| {
            if random.random_bool(0.1) { f64::NAN } else { random.random_range(0..LEVELS) as f64 }
        };
        input::Input {
            values: Array1::from_shape_fn(ROWS, value).into(),
            meaning,
            kind,
            origin,
            derivation: None,
            is_cycle: false,
            has_missing: true,
            has_sentinels: false,
            two_values: None,
            constraints: Constraints::default(),
        }
    };
    let inputs = vec![
        input(0, Meaning::Number, Kind::Ordered(Roundness::Decimal)),
        input(1, Meaning::Category, Kind::Categories(LEVELS)),
    ];
    let slope = |bounds| Term::linear(0, Clip::linear((0.0, 9.0), 4.0).within(bounds));
    let mut terms = [(1.0, 8.0), (1.0, 3.0), (6.0, 8.0)].map(slope).to_vec();
    for cut in [2.0, 4.0, 7.0] {
        let flags = (0..=LEVELS).map(|at| at > 0 && random.random_bool(0.5)).collect();
        let tests =
            [Values::Between(cut, f64::INFINITY), Values::Categories(flags)].into_iter().zip(0..);
        terms.extend(tests.map(|(values, column)| {
            Term::rule([Condition { column, values, missing: random.random() }])
        }));
    }
    let mut y = |row: usize| {
        let level: f64 = inputs.iter().map(|input| input.values[row].max(0.0) / 6.0).sum();
        let value = level + random.random::<f64>();
        if loss == "softmax" { value.floor().min(2.0) } else { unit * value.exp() }
    };
    let values = Array1::from_shape_fn(ROWS, &mut y).into();
    let response = Response {
        loss: loss.into(),
        parameter: 3.0,
        values,
        weights: None,
        offsets: None,
        exposures: None,
    };
    let workers = Workers::uninterrupted(1);
    let inspected =
        &Inspected::new(Data { inputs, response, groups: None, named: true }, None, workers)
            .unwrap();
    let finisher = Finisher {
        inspected,
        columns: &inspected.data.columns(),
        wording: &Wording::new(inspected, 0, |_| false),
        response: &Standardized::new(&inspected.data.response, loss).unwrap(),
        settings: &Settings::default(),
        workers,
    };
    let (model, noise) = finisher.weigh(terms, None).unwrap();
    check(&finisher, model, noise);
}

#[test]
fn restating_rules_changes_no_prediction() {
    for (seed, loss) in (0..30).zip(["squared_error", "poisson", "softmax"].into_iter().cycle()) {
        with_model(seed, loss, 1.0, |finisher, model, _| {
            let restated = finisher.restate(model.clone(), &|_| false, Limits::default()).unwrap();
            assert!(
                restated.terms.iter().any(|new| model.terms.iter().all(|old| old.term != new.term))
            );
            let [before, after] = [model, restated].map(|it| finisher.scores(&it, None).unwrap());
            assert!(before.iter().zip(after).all(|(before, after)| (before - after).abs() < 1e-9));
        });
    }
}

#[test]
fn a_curves_segments_do_not_overlap_and_change_no_prediction() {
    for (seed, loss) in (0..9).zip(["squared_error", "poisson", "softmax"].into_iter().cycle()) {
        with_model(seed, loss, 1.0, |finisher, model, _| {
            let restated = finisher.in_segments(model.clone()).unwrap();
            let clips = restated.terms.iter().flat_map(|own| own.term.clips());
            let bounds: Vec<_> = clips.map(|(_, clip)| clip.bounds).collect();
            assert_eq!(bounds, [(1.0, 3.0), (3.0, 6.0), (6.0, 8.0)]);
            let [before, after] = [model, restated].map(|it| finisher.scores(&it, None).unwrap());
            assert!(before.iter().zip(after).all(|(before, after)| (before - after).abs() < 1e-9));
        });
    }
}

#[test]
fn rounding_costs_no_accuracy_in_any_unit() {
    for (seed, unit) in (0..30).zip([1e-6, 1.0, 1e7].into_iter().cycle()) {
        let loss = if seed % 2 == 0 { "squared_error" } else { "poisson" };
        with_model(seed, loss, unit, |finisher, exact, noise| {
            let exact = finisher.in_segments(exact).unwrap();
            let rounded = finisher.rounded(exact.clone(), noise).unwrap();
            assert_ne!(rounded.terms[0].weights, exact.terms[0].weights);
            let [before, after]: [f64; 2] = [exact, rounded].map(|model| {
                let mut means = finisher.scores(&model, None).unwrap();
                means.chunks_mut(1).for_each(|score| finisher.link().invert(score));
                means
                    .iter()
                    .zip(&finisher.inspected.data.response.values)
                    .map(|(mean, y)| (mean - y).powi(2))
                    .sum()
            });
            assert!(after < 1.01 * before);
        });
    }
}
