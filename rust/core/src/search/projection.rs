//! Scores any new term against the whole model, from one sum over the term's rows.
//!
//! With `Z` the members' columns, `h` the rows' curvatures, `g` their residuals, and `L L'` the
//! Gram matrix `Z' diag(h) Z` plus the ridge, adding a term `x` and refitting every weight gains
//!
//! `(sum x g)^2 / (2 dispersion (sum h x^2 - |sum x h L^-1 z|^2 + ridge))`
//!
//! in log-likelihood, summed over the outputs: a score test, whose denominator is the Schur
//! complement, as in orthogonal least squares. So each row carries `(g, h, 1, h L^-1 z)`. Sums of
//! those add, and a histogram of them scores all of a column's cuts at once. To replace a member,
//! its own direction is first put back into `g` and the complement. Single precision is enough,
//! as the best are checked exactly.

use std::ops::Range;

use ndarray::s;

use super::candidate::Candidate;
use super::quadratic::Quadratic;
use crate::binning::Grid;
use crate::cholesky::Cholesky;
use crate::glm::{Fit, Part};
use crate::simd::Isa;
use crate::workers::Workers;
use crate::{Result, bits};

const WIDTH: usize = 8;
/// The rows' vectors take about 128 MB at the most.
const MOST_FLOATS: usize = 1 << 25;

/// A register's worth of a row's vector.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(32))]
pub struct Lanes(pub [f32; WIDTH]);

/// Where the first lanes of each output keep their scalars; the coordinates follow.
/// The position of the residual among an output's scalars.
pub const RESIDUAL: usize = 0;
/// See `RESIDUAL`.
pub const CURVATURE: usize = 1;
/// See `RESIDUAL`.
pub const COUNT: usize = 2;
const SCALARS: usize = 3;
/// The rows whose vectors are built together, in the first cache.
const BLOCK: usize = 256;
const COORDINATES_ONLY: Lanes = Lanes([0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0]);

impl Lanes {
    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        let mut result = self;
        for lane in 0..WIDTH {
            result.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        result
    }

    #[inline(always)]
    fn total(self) -> f32 {
        let [a, b, c, d, e, f, g, h] = self.0;
        ((a + e) + (c + g)) + ((b + f) + (d + h))
    }
}

/// Adds `factor` times `vector` to `totals`.
#[inline(always)]
pub fn add_scaled(factor: f32, vector: &[Lanes], totals: &mut [Lanes]) {
    for (total, &lanes) in totals.iter_mut().zip(vector) {
        *total = total.zip(lanes, |total, value| total + factor * value);
    }
}

/// Sets `result` to `first` plus `factor` times `second`.
#[inline(always)]
pub fn combine(first: &[Lanes], factor: f32, second: &[Lanes], result: &mut [Lanes]) {
    for ((result, &first), &second) in result.iter_mut().zip(first).zip(second) {
        *result = first.zip(second, |first, second| first + factor * second);
    }
}

/// Calls `task` with a number of lanes. It is compiled once for each usual number, so that its loops
/// over a vector unroll.
#[inline(always)]
pub fn with_constant(lanes: usize, mut task: impl FnMut(usize)) {
    match lanes {
        1 => task(1),
        2 => task(2),
        3 => task(3),
        _ => task(lanes),
    }
}

/// What the model would give up with one member.
#[derive(Clone)]
struct Deletion {
    /// For each output, the unit vector that only this member spans.
    direction: Vec<Lanes>,
    /// For each output, the fit's coordinate along it.
    extents: Vec<f32>,
    /// The member's penalty, less the log-likelihood lost with it.
    freed: f32,
}

/// The rows' vectors, and what is needed to score their sums.
pub struct Projection {
    rows: Vec<Lanes>,
    /// The lanes of one output.
    span: usize,
    /// The lanes of one row.
    pub stride: usize,
    deletions: Vec<Deletion>,
    /// What making room for a new term frees: nothing, unless the weakest member must go.
    room: f32,
    /// The members whose coordinates the vectors hold.
    size: usize,
    /// What a squared error is worth in log-likelihood.
    pub to_likelihood: f32,
    /// The ridge on a rule, and on a linear term.
    pub ridges: (f32, f32),
    /// What one more printed value would cost.
    pub price: f32,
}

impl Projection {
    /// The most rows whose vectors fit in `MOST_FLOATS`.
    pub fn max_rows(terms: usize, outputs: usize) -> usize {
        MOST_FLOATS / (outputs * (SCALARS + 1 + terms).next_multiple_of(WIDTH))
    }

    /// Projects on `members`, which `fit` weighs; `full` says that one must leave for another,
    /// and `price` what a printed value costs.
    pub fn new(
        members: &[Candidate],
        fit: &Fit,
        quadratic: &Quadratic,
        (full, price): (bool, f64),
        workers: Workers,
    ) -> Result<Self> {
        let target = quadratic.target;
        // Where the coordinates of all members do not fit, the later ones' weights stay as they are.
        let lanes = (MOST_FLOATS / (target.rows * target.outputs() * WIDTH)).max(1);
        let size = members.len().min((lanes + 1) * WIDTH - SCALARS);
        let span = (SCALARS + size).div_ceil(WIDTH);
        let stride = span * target.outputs();
        let to_likelihood = (0.5 / quadratic.shrinkage.dispersion) as f32;
        let mut vectors = Vec::new();
        let mut rows = vec![Lanes::default(); target.rows * stride];
        let empty = |term: &Candidate| Deletion {
            direction: Vec::new(),
            extents: Vec::new(),
            freed: if term.required { f32::MIN } else { term.penalty.total() as f32 },
        };
        let mut deletions: Vec<Deletion> = members.iter().map(empty).collect();
        for (index, output) in quadratic.outputs.iter().enumerate() {
            let mut matrix = output.gram.slice(s![..size, ..size]).to_owned();
            members[..size]
                .iter()
                .enumerate()
                .for_each(|(at, term)| matrix[(at, at)] += term.ridge(&quadratic.shrinkage));
            let whitener = Cholesky::new(matrix, workers.isa)?.whitener();
            for (member, deletion) in deletions[..size].iter_mut().enumerate() {
                let length = workers.isa.dot(&whitener[member], &whitener[member]).sqrt();
                let extent = (fit.coefficients[index * members.len() + member] / length) as f32;
                deletion.direction.extend(pack(&whitener[member], 1.0 / length, span));
                deletion.extents.push(extent);
                deletion.freed -= to_likelihood * extent * extent;
            }
            vectors.push(whitener.iter().map(|row| pack(row, 1.0, span)).collect::<Vec<_>>());
        }
        let blocks = (0..).step_by(BLOCK).zip(rows.chunks_mut(BLOCK * stride));
        workers.for_work(size * target.rows * stride).map(blocks, |(start, block)| {
            let range = start..target.weights.len().min(start + BLOCK);
            for (index, (output, vectors)) in quadratic.outputs.iter().zip(&vectors).enumerate() {
                let own = &mut block[index * span..];
                for (term, vector) in members.iter().zip(vectors) {
                    add_feature(workers.isa, term.feature.part(&range), vector, own, stride);
                }
                let model = output.curvatures[start..].iter().zip(&output.residuals[start..]);
                for (row, (&curvature, &residual)) in own.chunks_mut(stride).zip(model) {
                    for lanes in &mut row[..span] {
                        lanes.0 = lanes.0.map(|value| value * curvature as f32);
                    }
                    row[0].0[..SCALARS].copy_from_slice(&[residual as f32, curvature as f32, 1.0]);
                }
            }
        })?;
        for deletion in &mut deletions[size..] {
            *deletion = Deletion {
                direction: vec![Lanes::default(); stride],
                extents: vec![0.0; target.outputs()],
                freed: f32::MIN,
            };
        }
        let weakest = deletions.iter().map(|deletion| deletion.freed).fold(f32::MIN, f32::max);
        let ridges = (quadratic.shrinkage.rule() as f32, quadratic.shrinkage.linear() as f32);
        Ok(Self {
            rows,
            span,
            stride,
            deletions,
            // A new term prints two values at the least.
            room: if full { weakest } else { weakest.max(-2.0 * price as f32).min(0.0) },
            price: price as f32,
            size,
            to_likelihood,
            ridges,
        })
    }

    /// The same for terms that are each row's value times a rule, in place of rules.
    #[inline(always)]
    pub fn times(&self, values: &[f64]) -> Self {
        let mut rows = self.rows.clone();
        for (row, &value) in rows.chunks_exact_mut(self.stride).zip(values) {
            let value = value as f32;
            for output in row.chunks_exact_mut(self.span) {
                output.iter_mut().for_each(|lanes| lanes.0 = lanes.0.map(|own| own * value));
                output[0].0[CURVATURE] *= value;
                output[0].0[COUNT] = 1.0;
            }
        }
        let (deletions, ridges) = (self.deletions.clone(), (self.ridges.1, self.ridges.1));
        Self { rows, deletions, ridges, ..*self }
    }

    /// The rows' vectors, one after another.
    #[inline(always)]
    pub fn rows(&self) -> &[Lanes] {
        &self.rows
    }

    /// One row's vector.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Lanes] {
        &self.rows[row * self.stride..][..self.stride]
    }

    /// One output's scalar, or coordinate, from a sum of rows.
    #[inline(always)]
    pub fn scalar(&self, sum: &[Lanes], output: usize, which: usize) -> f32 {
        sum[output * self.span + which / WIDTH].0[which % WIDTH]
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.stride / self.span
    }

    /// Sums `rows` into the bins of several grids, in one pass over the rows' vectors.
    #[inline(always)]
    pub fn histograms<const N: usize>(
        &self,
        rows: &[u32],
        grids: [&Grid; N],
        sums: &mut [Vec<Lanes>],
    ) {
        for (sums, grid) in sums.iter_mut().zip(grids) {
            sums.clear();
            sums.resize(grid.ends.len() * self.stride, Lanes::default());
        }
        let mut sums = sums.iter_mut();
        let mut columns =
            grids.map(|grid| (&grid.bins[..], &mut sums.next().expect("there is room")[..]));
        with_constant(
            self.stride,
            #[inline(always)]
            |stride| {
                for &row in rows {
                    let vector = &self.rows[row as usize * stride..][..stride];
                    for (bins, sums) in &mut columns {
                        let bin = usize::from(bins[row as usize]);
                        add_scaled(1.0, vector, &mut sums[bin * stride..][..stride]);
                    }
                }
            },
        );
    }

    /// The positions of the coordinates among an output's scalars.
    pub fn coordinates(&self) -> Range<usize> {
        SCALARS..SCALARS + self.size
    }

    /// A sum's coordinate in the direction that only one member spans.
    #[inline(always)]
    pub fn along(&self, sum: &[Lanes], output: usize, member: usize) -> f32 {
        let part = output * self.span..(output + 1) * self.span;
        dot(&sum[part.clone()], &self.deletions[member].direction[part])
    }

    /// The fit's coordinate in that direction.
    #[inline(always)]
    pub fn extent(&self, output: usize, member: usize) -> f32 {
        self.deletions[member].extents[output]
    }

    /// What a new term gains before any of its own: by a member's leaving, or else in making room.
    #[inline(always)]
    pub fn freed(&self, member: Option<usize>) -> f32 {
        member.map_or(self.room, |member| self.deletions[member].freed)
    }

    /// The residual that one output would have over the rows of `sum` if `member` left.
    #[inline(always)]
    pub fn residual_without(&self, sum: &[Lanes], output: usize, member: Option<usize>) -> f32 {
        let restored = member
            .map_or(0.0, |member| self.extent(output, member) * self.along(sum, output, member));
        self.scalar(sum, output, RESIDUAL) + restored
    }

    /// The log-likelihood that a term gains, before its own penalty: first if it is added, then if
    /// it replaces `member`. `square` gives its weighted square and its ridge for each output.
    #[inline(always)]
    pub fn gains(
        &self,
        sum: &[Lanes],
        square: impl Fn(usize) -> (f32, f32),
        member: Option<usize>,
    ) -> (f32, f32) {
        let deletion = &self.deletions[member.unwrap_or(0)];
        let (mut added, mut replacing) = (0.0, 0.0);
        let parts = sum.chunks_exact(self.span).zip(deletion.direction.chunks_exact(self.span));
        for (output, ((part, direction), extent)) in parts.zip(&deletion.extents).enumerate() {
            let first = part[0].zip(COORDINATES_ONLY, |value, keep| value * keep);
            let (mut spanned, mut shared) =
                (first.zip(first, |a, b| a * b), first.zip(direction[0], |a, b| a * b));
            for (&lanes, &direction) in part[1..].iter().zip(&direction[1..]) {
                spanned = spanned.zip(lanes.zip(lanes, |a, b| a * b), |a, b| a + b);
                shared = shared.zip(lanes.zip(direction, |a, b| a * b), |a, b| a + b);
            }
            let ((square, ridge), shared) = (square(output), shared.total());
            let schur = schur_complement(square, spanned.total()) + ridge;
            let (residual, restored) = (part[0].0[RESIDUAL], part[0].0[RESIDUAL] + extent * shared);
            added += residual * residual / schur;
            replacing += restored * restored / (schur + shared * shared);
        }
        (self.to_likelihood * added + self.room, self.to_likelihood * replacing + deletion.freed)
    }
}

/// What a term's weighted `square` holds beyond what the members span, or else its rounding error.
#[inline(always)]
pub fn schur_complement(square: f32, spanned: f32) -> f32 {
    (square - spanned).max(1e-4 * square)
}

#[inline(always)]
fn dot(first: &[Lanes], second: &[Lanes]) -> f32 {
    first.iter().zip(second).map(|(a, &b)| a.zip(b, |a, b| a * b).total()).sum()
}

/// `scale` times some coordinates, laid out after the scalars.
fn pack(coordinates: &[f64], scale: f64, span: usize) -> Vec<Lanes> {
    let mut lanes = vec![Lanes::default(); span];
    for (at, value) in (SCALARS..).zip(coordinates) {
        lanes[at / WIDTH].0[at % WIDTH] = (scale * value) as f32;
    }
    lanes
}

/// Adds to each row's vector the feature's value there times `vector`.
fn add_feature(isa: Isa, feature: Part, vector: &[Lanes], rows: &mut [Lanes], stride: usize) {
    #[inline(always)]
    fn add(feature: Part, vector: &[Lanes], rows: &mut [Lanes], stride: usize) {
        match feature {
            Part::Bits(set) => {
                for (word, rows) in set.iter().zip(rows.chunks_mut(bits::WORD * stride)) {
                    for row in bits::ones(*word) {
                        add_scaled(1.0, vector, &mut rows[row * stride..][..vector.len()]);
                    }
                }
            }
            Part::Dense(values) => {
                for (row, &value) in rows.chunks_mut(stride).zip(values) {
                    add_scaled(value as f32, vector, &mut row[..vector.len()]);
                }
            }
        }
    }
    isa.vectorize(
        #[inline(always)]
        || {
            with_constant(
                vector.len(),
                #[inline(always)]
                |lanes| add(feature, &vector[..lanes], rows, stride),
            )
        },
    );
}
