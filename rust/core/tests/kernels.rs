//! Each kernel against an obvious reference, on every instruction set of this processor.

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rulemill_core::bits;
use rulemill_core::cholesky::Cholesky;
use rulemill_core::glm::products::{Weights, combination, dots, gram};
use rulemill_core::glm::{Feature, Target, padded};
use rulemill_core::loss::{FAMILIES, Family};
use rulemill_core::score::{Input, Rows, Scorer};
use rulemill_core::simd::Isa;
use rulemill_core::term::{Clip, Condition, Term, Values};
use rulemill_core::workers::Workers;

/// Runs `check` on each instruction set at sizes around the edges of words and blocks.
fn everywhere(check: impl Fn(Isa, usize, &mut Xoshiro256PlusPlus)) {
    for isa in Isa::available() {
        for rows in [1, 31, 63, 64, 65, 128, 129, 513, 1500, 2500] {
            check(isa, rows, &mut Xoshiro256PlusPlus::seed_from_u64(rows as u64));
        }
    }
}

fn numbers(rows: usize, random: &mut impl Rng) -> Vec<f64> {
    padded((0..rows).map(|_| random.random_range(-3.0..3.0)))
}

fn set(rows: usize, random: &mut impl Rng) -> Vec<u64> {
    bits::pack((0..rows).map(|_| random.random()))
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-10 * (1.0 + expected.abs()), "{actual} != {expected}");
}

#[test]
fn reductions_match_plain_sums_and_each_other_exactly() {
    let portable = Isa::available().next().unwrap();
    everywhere(|isa, rows, random| {
        let (a, b) = (set(rows, random), set(rows, random));
        let (x, y) = (numbers(rows, random), numbers(rows, random));
        let both = bits::rows(&a).filter(|&row| bits::contains(&b, row)).count();
        assert_eq!(isa.count_both(&a, &b), both as u64);
        assert_close(isa.sum_where(&a, &x), bits::rows(&a).map(|row| x[row]).sum());
        assert_eq!(isa.sum_where(&a, &x), portable.sum_where(&a, &x));
        let (x, y) = (&x[..rows], &y[..rows]);
        assert_close(isa.dot(x, y), x.iter().zip(y).map(|(x, y)| x * y).sum());
        assert_eq!(isa.dot(x, y), portable.dot(x, y));
    });
}

#[test]
fn a_sparse_set_sums_to_the_same_bits_as_its_dense_product() {
    everywhere(|isa, rows, random| {
        let (x, few) = (numbers(rows, random), bits::pack((0..rows).map(|row| row % 47 == 9)));
        let ones = padded((0..rows).map(|row| f64::from(bits::contains(&few, row))));
        assert_eq!(isa.sum_where(&few, &x), isa.dot(&ones, &x));
    });
}

#[test]
fn products_over_many_blocks_are_right_and_the_same_on_any_threads() {
    let (rows, random) = (70_001, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let sets: Vec<Vec<u64>> = (0..35).map(|_| set(rows, random)).collect();
    let features: Vec<Feature> = sets.iter().cloned().map(Feature::Bits).collect();
    let (features, x): (Vec<&Feature>, _) = (features.iter().collect(), numbers(rows, random));
    let [one, three] = [1, 3].map(Workers::uninterrupted).map(|workers| {
        (
            gram(&features, Weights { values: &x, uniform: false }, workers).unwrap(),
            dots(&features, &x, workers).unwrap(),
            combination(&features, &x, x.len(), workers).unwrap(),
        )
    });
    assert_eq!(one, three);
    for (at, own) in sets.iter().enumerate() {
        let both = bits::both(own, &sets[33]);
        assert_close(one.0[(at, 33)], bits::rows(&both).map(|row| x[row]).sum());
        assert_close(one.1[at], bits::rows(own).map(|row| x[row]).sum());
    }
    for row in 0..rows {
        let weights = sets.iter().zip(&x).filter(|(set, _)| bits::contains(set, row));
        assert_close(one.2[row], weights.map(|(_, weight)| weight).sum());
    }
}

#[test]
fn updates_touch_the_right_rows() {
    everywhere(|isa, rows, random| {
        let (chosen, x, y) = (set(rows, random), numbers(rows, random), numbers(rows, random));
        let mut totals = x.clone();
        isa.add_where(&chosen, 0.3, &mut totals);
        isa.add_scaled(-2.0, &y, &mut totals);
        for row in 0..rows {
            let added = if bits::contains(&chosen, row) { 0.3 } else { 0.0 };
            assert_eq!(totals[row], x[row] + added - 2.0 * y[row]);
        }
    });
}

#[test]
fn gram_products_match_a_dense_matrix() {
    everywhere(|isa, rows, random| {
        let sets = [set(rows, random), set(rows, random)];
        let indicator =
            |set: &Vec<u64>| padded((0..rows).map(|row| f64::from(bits::contains(set, row))));
        let dense = [indicator(&sets[0]), numbers(rows, random), indicator(&sets[1])];
        let [first, last] = sets.map(Feature::Bits);
        let features = [&first, &Feature::Dense(dense[1].clone()), &last];
        for (weights, uniform) in
            [(padded(vec![1.0; rows].into_iter()), true), (numbers(rows, random), false)]
        {
            let mut workers = Workers::uninterrupted(1);
            workers.isa = isa;
            let products = gram(&features, Weights { values: &weights, uniform }, workers).unwrap();
            for (i, j) in (0..9).map(|entry| (entry / 3, entry % 3)) {
                let expected = (0..rows).map(|row| dense[i][row] * weights[row] * dense[j][row]);
                assert_close(products[(i, j)], expected.sum());
            }
        }
    });
}

#[test]
fn losses_and_means_match_their_formulas() {
    everywhere(|isa, rows, random| {
        for name in ["squared_error", "logistic", "poisson", "softmax"] {
            let classes = if name == "logistic" { 2 } else { 3 };
            let y: Vec<f64> =
                (0..rows).map(|_| f64::from(random.random_range(0..classes))).collect();
            let weights: Vec<f64> = (0..rows).map(|_| random.random()).collect();
            let target = Target::new(name, 3.0, &y, Some(&weights)).unwrap();
            let scores: Vec<_> = (0..target.outputs()).map(|_| numbers(rows, random)).collect();
            let mut means = scores.clone();
            let loss = target
                .loss
                .evaluate(Workers::uninterrupted(1).on(isa), &target, &mut means)
                .unwrap();
            let mut expected_loss = 0.0;
            for (row, (y, weight)) in y.into_iter().zip(weights).enumerate() {
                let (score, odds) = (scores[0][row], scores[0][row].exp());
                let total: f64 = scores.iter().map(|scores| scores[row].exp()).sum();
                let (mean, loss) = match name {
                    "squared_error" => (score, (score - y).powi(2) / 2.0),
                    "logistic" => (odds / (1.0 + odds), odds.ln_1p() - y * score),
                    "poisson" => (odds, odds - y * score),
                    "softmax" => (odds / total, total.ln() - scores[y as usize][row]),
                    other => panic!("{other} has no formula here"),
                };
                assert_close(means[0][row], mean);
                expected_loss += weight * loss;
            }
            assert_close(loss, expected_loss);
        }
    });
}

#[test]
fn scoring_matches_a_row_by_row_reading() {
    let between =
        |low, high, missing| Condition { column: 0, values: Values::Between(low, high), missing };
    let values = Values::Categories(vec![true, false, true, false]);
    let terms = vec![
        Term::rule([between(-1.0, 1.0, false), Condition { column: 1, values, missing: true }]),
        Term::rule([between(0.0, f64::INFINITY, true)]),
        Term::linear(0, Clip::linear((-1.0, 0.0), -0.5)),
    ];
    everywhere(|isa, count, random| {
        let choices = [f64::NAN, -1.0, 0.0, 1.0, 2.0];
        let table = Array2::from_shape_fn((count, 2), |_| choices[random.random_range(0..5)]);
        let rows = Rows { columns: &[table.column(0), table.column(1)].map(Input::Double), count };
        let scorer = Scorer::new(terms.clone(), isa);
        let (mut scores, mut firsts) = (vec![0.0; count], vec![0; count]);
        let mut sets = vec![0; 3 * bits::words_for(count)];
        let found = scorer.sum(rows, &[7.0], &[100.0, 10.0, 1.0], &mut scores).unwrap();
        scorer.first(rows, &mut firsts).unwrap();
        scorer.cover(rows, &mut sets).unwrap();
        assert_eq!(found[0], table.column(0).iter().any(|value| value.is_nan()));
        for row in 0..count {
            let (x, code) = (table[(row, 0)], table[(row, 1)]);
            let meets =
                [(x == 0.0 || x == 1.0) && code != 0.0 && code != 2.0, x.is_nan() || x > 0.0, true];
            let held = if x.is_nan() { -0.5 } else { x.min(0.0) };
            assert_eq!(
                scores[row],
                7.0 + 100.0 * f64::from(meets[0]) + 10.0 * f64::from(meets[1]) + held
            );
            assert_eq!(Some(firsts[row] as usize), meets.iter().position(|&met| met));
            assert!(
                sets.chunks(bits::words_for(count)).map(|set| bits::contains(set, row)).eq(meets)
            );
        }
    });
}

#[test]
fn each_losses_derivatives_match_finite_differences() {
    let (isa, rows, step) = (Isa::best(), 50, 1e-5);
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    for &Family { name, .. } in FAMILIES {
        let (values, parameter) = match name {
            "cox" => (-4..5, 0.0),
            "huber" | "quantile" => (-3..4, 0.8),
            "tweedie" => (0..4, 1.4),
            _ => (0..2, 3.0),
        };
        let y: Vec<f64> =
            (0..rows).map(|_| f64::from(random.random_range(values.clone()))).collect();
        let weights: Vec<f64> = (0..rows).map(|_| random.random()).collect();
        let target = Target::new(name, parameter, &y, Some(&weights)).unwrap();
        let mut draw = || -> Vec<Vec<f64>> {
            let mut output = || padded((0..rows).map(|_| random.random_range(-1.0..1.0)));
            (0..target.outputs()).map(|_| output()).collect()
        };
        let (scores, direction) = (draw(), draw());
        let along = |vectors: &[Vec<f64>]| -> f64 {
            vectors.iter().zip(&direction).map(|(a, b)| isa.dot(a, b)).sum()
        };
        let at = |distance: f64| {
            let mut means = scores.clone();
            means.iter_mut().zip(&direction).for_each(|(to, by)| isa.add_scaled(distance, by, to));
            let loss = target
                .loss
                .evaluate(Workers::uninterrupted(1).on(isa), &target, &mut means)
                .unwrap();
            let residuals: Vec<_> =
                means.iter().enumerate().map(|(at, means)| target.residuals(at, means)).collect();
            (loss, -along(&residuals), means)
        };
        let (before, (_, slope, means), after) = (at(-step), at(0.0), at(step));
        let mut product = direction.clone();
        target.loss.hessian_times(&target, &means, &mut product);
        assert!(((after.0 - before.0) / (2.0 * step) - slope).abs() < 1e-6, "{name}");
        assert!(((after.1 - before.1) / (2.0 * step) - along(&product)).abs() < 1e-6, "{name}");
        let parts = |(at, values): (usize, &Vec<f64>)| {
            target.sum(&target.loss.row_scores(&target, at, &means, values))
        };
        assert_close(direction.iter().enumerate().map(parts).sum(), -slope);
    }
}

#[test]
fn cholesky_solves_and_inverts() {
    everywhere(|isa, rows, random| {
        let size = rows % 70;
        let factor = Array2::from_shape_fn((size, size), |_| random.random::<f64>());
        let matrix = factor.t().dot(&factor) + Array2::<f64>::eye(size);
        let cholesky = Cholesky::new(matrix.clone(), isa).unwrap();
        for (at, row) in cholesky.inverse().into_iter().enumerate() {
            let mut solved = matrix.row(at).to_vec();
            cholesky.solve(&mut solved);
            let product = matrix.dot(&ndarray::Array1::from(row));
            for (other, values) in solved.into_iter().zip(product).enumerate() {
                let expected = f64::from(other == at);
                assert!((values.0 - expected).abs() < 1e-9 && (values.1 - expected).abs() < 1e-9);
            }
        }
        assert!(Cholesky::new(-matrix, isa).is_err());
    });
}
