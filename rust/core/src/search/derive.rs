//! Discovers inputs of two columns: ratios, products, sums, differences and times between dates.
//!
//! On the right scale each is a sum or a difference of its columns. So one small histogram of the
//! residuals along that direction shows whether the main effects left anything there. The few that
//! stand out join the sample, where each pays for all that were looked at.

use super::candidate::{Candidate, Factory};
use super::state::State;
use crate::Result;
use crate::binning::Quantity;
use crate::data::input::Meaning;
use crate::glm::products::BLOCK;
use crate::glm::{Outputs, Target};
use crate::simd::math::{exp, ln};
use crate::term::{Derivation, Operator};
use crate::tuning::derive::{BIN_WIDTH, BINS, CLOSE, MOST};
use crate::workers::Workers;

/// An input that the search worked out.
#[derive(Debug, Clone, Copy)]
pub struct Discovery {
    /// What it is, by positions in the table.
    pub derivation: Derivation,
    /// Its operands' positions in the sample.
    pub columns: [usize; 2],
    /// The logarithm of the number of inputs that it was chosen among.
    pub log_choices: f64,
    /// Whether it adds two columns that nothing but their size shows to be in one unit.
    pub is_doubtful: bool,
}

/// A column on one scale.
struct Axis {
    /// Standardised.
    values: Vec<f32>,
    /// Their standard deviation before that.
    spread: f64,
    /// The first of them as a unit vector. Rows are in a random order, so these give correlations.
    head: Vec<f64>,
}

/// A column that may be combined with another.
struct Operand {
    column: usize,
    meaning: Meaning,
    quantity: Quantity,
    linear: Axis,
    log: Option<Axis>,
}

/// Two operands combined, and how they correlate on the operator's scale.
struct Pair<'a> {
    operator: Operator,
    operands: [&'a Operand; 2],
    correlation: f64,
}

/// For each output, each row's weighted residual and its curvature.
type Residuals = Vec<Vec<[f32; 2]>>;

/// The inputs that are worth offering beside some main effects, among the most useful `columns`.
pub fn discover(
    factory: &Factory,
    (target, state): (&Target, &State),
    columns: &[usize],
    workers: Workers,
) -> Result<Vec<Discovery>> {
    let operands = columns.iter().filter_map(|&column| Operand::new(column, factory));
    let operands: Vec<Operand> = operands.take(MOST.0).collect();
    let pairs: Vec<Pair> = (0..operands.len())
        .flat_map(|one| (0..one).map(move |other| (other, one)))
        .flat_map(|(one, other)| Pair::all([&operands[one], &operands[other]], factory))
        .collect();
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let (log_choices, dispersion) = (ln(pairs.len() as f64), state.shrinkage.dispersion);
    let residuals = residuals_without(target, state, |_| false, workers);
    let surplus = |pair: &Pair| {
        let gain = 0.5 * best_shape(&pair.histograms(&residuals, factory)) / dispersion;
        let surplus = gain - factory.penalties.pair(pair.columns(), log_choices);
        // Two effects that cancel may be one, which the residuals need not show.
        if pair.may_cancel(state) { surplus.max(1e-9) } else { surplus }
    };
    let work = pairs.len() * target.rows * target.outputs();
    let mut ranked: Vec<(f64, &Pair)> =
        workers.for_work(work).map(&pairs, surplus)?.into_iter().zip(&pairs).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut found: Vec<&Pair> = Vec::new();
    for (_, pair) in ranked.into_iter().take_while(|&(surplus, _)| surplus > 0.0) {
        // The histogram is too coarse to choose between a sum and a product.
        let is_rival = |other: &&Pair| {
            other.columns() == pair.columns()
                && other.operator.multiplies() == pair.operator.multiplies()
        };
        if found.len() < MOST.1 && !found.iter().any(is_rival) {
            found.push(pair);
        }
    }
    let discovery = |pair: &Pair| {
        let mut columns = pair.columns();
        if pair.reads_better_reversed(factory, (target, state), workers) {
            columns.reverse();
        }
        let operands = columns.map(|column| factory.sample.positions[column]);
        Discovery {
            derivation: Derivation { operator: pair.operator, operands },
            columns,
            log_choices,
            is_doubtful: matches!(pair.operator, Operator::Sum | Operator::Difference)
                && pair.correlation.abs() < CLOSE,
        }
    };
    Ok(found.into_iter().map(discovery).collect())
}

/// The residuals, with what some members explain put back.
fn residuals_without(
    target: &Target,
    State { members, fit, .. }: &State,
    leaves: impl Fn(&Candidate) -> bool,
    workers: Workers,
) -> Residuals {
    let of_output = |(output, weights): (usize, &[f64])| {
        let means: &Outputs = &fit.means;
        let (residuals, curvatures) =
            (target.residuals(output, &means[output]), target.curvatures(&means[output]));
        let mut scores = vec![0.0; residuals.len()];
        for (term, &weight) in members.iter().zip(weights).filter(|(term, _)| leaves(term)) {
            term.feature.add_to(workers.isa, weight, &mut scores);
        }
        let row = |row: usize| [residuals[row] + curvatures[row] * scores[row], curvatures[row]];
        (0..target.rows).map(|at| row(at).map(|value| value as f32)).collect()
    };
    fit.coefficients.chunks(members.len()).enumerate().map(of_output).collect()
}

impl Operand {
    fn new(column: usize, factory: &Factory) -> Option<Self> {
        let (binned, demands) = (&factory.sample.binned[column], factory.demands[column]);
        let is_usable = demands.operand && !demands.doubtful && binned.cuts().len() > 1;
        let quantity = binned.quantity().filter(|_| is_usable)?;
        let axis = |clip| {
            let (values, _, spread) = factory.sample.standardized(column, clip);
            let values = &values[..factory.sample.rows()];
            let head = &values[..values.len().min(BLOCK)];
            let scale = 1.0 / factory.sample.isa.dot(head, head).sqrt().max(1e-30);
            let head = head.iter().map(|value| scale * value).collect();
            Axis { values: values.iter().map(|&it| it as f32).collect(), spread, head }
        };
        let has_true_zero = match demands.meaning {
            Meaning::Date => false,
            Meaning::Number | Meaning::Duration if !quantity.is_position => {
                quantity.has_true_zero()
            }
            _ => return None,
        };
        let log = binned.logarithm().filter(|_| has_true_zero).map(axis);
        Some(Self { column, meaning: demands.meaning, quantity, linear: axis(binned.line()?), log })
    }

    fn axis(&self, operator: Operator) -> &Axis {
        self.log.as_ref().filter(|_| operator.multiplies()).unwrap_or(&self.linear)
    }

    /// Whether it is hardly ever zero.
    fn may_divide(&self) -> bool {
        self.quantity.bulk.0 > 0.0
    }
}

impl<'a> Pair<'a> {
    /// The ways of combining two operands that make sense, and that the caller has not declared.
    fn all(operands: [&'a Operand; 2], factory: &Factory) -> Vec<Self> {
        let [one, other] = operands;
        let are = |meaning| one.meaning == meaning && other.meaning == meaning;
        let have_zeros = one.log.is_some() && other.log.is_some();
        let are_alike = are(Meaning::Number) && one.quantity.is_like(&other.quantity);
        let operators = [
            (Operator::Ratio, have_zeros && (one.may_divide() || other.may_divide())),
            (Operator::Product, have_zeros),
            (Operator::Sum, are_alike),
            (Operator::Difference, are_alike),
            (Operator::Days, are(Meaning::Date)),
        ];
        let positions = operands.map(|operand| factory.sample.positions[operand.column]);
        let is_open = |operator: Operator| {
            let is_same = |declared: Derivation| {
                declared.operator == operator
                    && positions.iter().all(|position| declared.operands.contains(position))
            };
            let directions = Derivation { operator, operands: [one.column, other.column] }
                .direction(|column| factory.demands[column].direction);
            directions.is_some()
                && !factory.demands.iter().filter_map(|it| it.derivation).any(is_same)
        };
        let pair = |operator: Operator| {
            let [first, second] = operands.map(|operand| &operand.axis(operator).head);
            Self { operator, operands, correlation: factory.sample.isa.dot(first, second) }
        };
        let open = operators.into_iter().filter(|&(operator, fits)| fits && is_open(operator));
        open.map(|(operator, _)| pair(operator)).collect()
    }

    fn columns(&self) -> [usize; 2] {
        self.operands.map(|operand| operand.column)
    }

    /// Each operand's spread on the operator's scale, signed, and that of their combination.
    fn spreads(&self) -> ([f64; 2], f64) {
        let signs = self.operator.directions();
        let [one, other] =
            [0, 1].map(|at| signs[at] * self.operands[at].axis(self.operator).spread);
        let size = one.abs().max(other.abs());
        let (a, b) = (one / size, other / size);
        ([one, other], size * (a * a + b * b + 2.0 * self.correlation * a * b).max(1e-6).sqrt())
    }

    /// For each output, the sums in even bins of the combination.
    fn histograms(&self, residuals: &Residuals, factory: &Factory) -> Vec<[[f32; 2]; BINS]> {
        let (spreads, spread) = self.spreads();
        let [a, b] = spreads.map(|own| (own / spread) as f32 / BIN_WIDTH);
        let [first, second] = self.operands.map(|operand| &operand.axis(self.operator).values);
        let bins: Vec<u8> = factory.sample.isa.vectorize(
            #[inline(always)]
            || {
                let place = |(x, y): (&f32, &f32)| a * x + b * y + BINS as f32 / 2.0;
                // Adding a large power of two leaves the nearest whole number in the low bits.
                let bin = |place: f32| {
                    (place.clamp(0.5, BINS as f32 - 0.5) - 0.5 + 8_388_608.0).to_bits() as u8
                };
                first.iter().zip(second).map(place).map(bin).collect()
            },
        );
        let histogram = |rows: &Vec<[f32; 2]>| {
            let mut sums = [[0.0; 2]; BINS];
            for (&bin, row) in bins.iter().zip(rows) {
                let sum = &mut sums[usize::from(bin) % BINS];
                *sum = [sum[0] + row[0], sum[1] + row[1]];
            }
            sums
        };
        residuals.iter().map(histogram).collect()
    }

    /// Whether it sets two close columns against each other, as their own slopes do.
    fn may_cancel(&self, State { members, fit, .. }: &State) -> bool {
        let slope_of = |column: usize, weights: &[f64]| -> f64 {
            let is_own = |term: &Candidate| term.lone_slope().is_some_and(|it| it.column == column);
            members.iter().zip(weights).filter(|(term, _)| is_own(term)).map(|(_, it)| it).sum()
        };
        let [one, other] = self.columns();
        let product = |weights: &[f64]| slope_of(one, weights) * slope_of(other, weights);
        self.operator.directions()[1] < 0.0
            && self.correlation > CLOSE
            && fit.coefficients.chunks(members.len()).map(product).sum::<f64>() < 0.0
    }

    /// Whether its second operand should come first.
    fn reads_better_reversed(
        &self,
        factory: &Factory,
        (target, state): (&Target, &State),
        workers: Workers,
    ) -> bool {
        let [one, other] = self.operands;
        let middle = |own: &Operand| own.quantity.bulk.0 / 2.0 + own.quantity.bulk.1 / 2.0;
        let position = |own: &Operand| factory.sample.positions[own.column];
        match self.operator {
            Operator::Product | Operator::Sum => position(other) < position(one),
            Operator::Difference | Operator::Days => middle(other) > middle(one),
            Operator::Ratio if !(one.may_divide() && other.may_divide()) => one.may_divide(),
            // A ratio is turned so that the score follows it in a straight line or, if its logarithm
            // fits better, so that the score rises with it.
            Operator::Ratio => {
                let is_left = |term: &Candidate| term.reads_one_of(&self.columns());
                let residuals = residuals_without(target, state, is_left, workers);
                let histograms = self.histograms(&residuals, factory);
                let rate = self.spreads().1 * f64::from(BIN_WIDTH);
                let line = |value: &dyn Fn(f64) -> f64| {
                    let lines = histograms.iter().map(|bins| Moments::of(bins, value).line());
                    lines.fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1))
                };
                let (slope, in_logarithm) = line(&|bin| bin);
                let [ahead, reversed] = [rate, -rate].map(|it| line(&|bin| exp(it * bin)).1);
                let is_straight = ahead.max(reversed) > in_logarithm;
                if is_straight { reversed > ahead } else { slope < 0.0 }
            }
        }
    }
}

/// Sums over some bins of the curvature `h` and the residual `g`, times powers of a value `x`.
#[derive(Clone, Copy, Default)]
struct Moments {
    h: f64,
    hx: f64,
    hxx: f64,
    g: f64,
    gx: f64,
}

impl Moments {
    fn of(bins: &[[f32; 2]; BINS], value: impl Fn(f64) -> f64) -> Self {
        (0..BINS).fold(Self::default(), |sums, bin| sums.plus(bins[bin], value(bin as f64)))
    }

    fn plus(self, [g, h]: [f32; 2], x: f64) -> Self {
        let (g, h) = (f64::from(g), f64::from(h));
        Self {
            h: self.h + h,
            hx: self.hx + h * x,
            hxx: self.hxx + h * x * x,
            g: self.g + g,
            gx: self.gx + g * x,
        }
    }

    /// The sum of squares of `x` around its mean.
    fn variation(self) -> f64 {
        (self.hxx - self.hx * self.hx / self.h).max(1e-30)
    }

    /// The residuals' slope in `x`, and the squared error that it removes.
    fn line(self) -> (f64, f64) {
        let slope = (self.gx - self.g * self.hx / self.h) / self.variation();
        (slope, slope * slope * self.variation())
    }
}

/// The most squared error that a line and one step or bend remove from all outputs.
fn best_shape(histograms: &[[[f32; 2]; BINS]]) -> f64 {
    let (mut lines, mut shapes) = (0.0, [[0.0; 2]; BINS]);
    for bins in histograms {
        let (all, mut above) = (Moments::of(bins, |bin| bin), Moments::default());
        let (slope, gain) = all.line();
        lines += gain;
        // Of a shape `f`, given its sums with `g`, `h`, `h x` and `h f`.
        let beside_line = |g: f64, h: f64, hx: f64, hf: f64| {
            let shared = hx - h * all.hx / all.h;
            let left = hf - h * h / all.h - shared * shared / all.variation();
            (g - h * all.g / all.h - slope * shared).powi(2) / (left.max(0.0) + 1e-3 * all.h)
        };
        for bin in (1..BINS).rev() {
            above = above.plus(bins[bin], bin as f64);
            let (Moments { h, hx, hxx, g, gx }, knot) = (above, bin as f64 - 1.0);
            shapes[bin][0] += beside_line(g, h, hx, h);
            let square = hxx - 2.0 * knot * hx + knot * knot * h;
            shapes[bin][1] += beside_line(gx - knot * g, hx - knot * h, hxx - knot * hx, square);
        }
    }
    lines + shapes.into_iter().flatten().fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_with_a_step_or_a_bend_is_explained_whole_and_a_zigzag_is_not() {
        let share = |mean: fn(f32) -> f32| {
            let weight = |bin: usize| 20.0 + bin as f32;
            let bins: [[f32; 2]; BINS] =
                std::array::from_fn(|bin| [weight(bin) * mean(bin as f32), weight(bin)]);
            let all = Moments::of(&bins, |bin| f64::from(mean(bin as f32)));
            best_shape(&[bins]) / all.variation()
        };
        assert!(share(|x| 0.1 * x + f32::from(x > 9.0)) > 0.98);
        assert!(share(|x| (x - 5.0).abs()) > 0.98);
        assert!(share(|x| x % 2.0) < 0.2);
    }
}
