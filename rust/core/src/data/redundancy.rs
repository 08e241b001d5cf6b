//! Columns that a learner should pass over: row numbers, and copies of another column.

use rustc_hash::FxHashMap;

use super::input::{Input, Meaning, lower_median, spread_along};
use crate::Column;
use crate::glm::{Feature, padded};
use crate::simd::Isa;
use crate::tuning::copies::{
    NEIGHBOURS, NUMBERED_SPAN, PROBED_ROWS, ROUNDING, ROW_ROUNDING, SORTED_CHANGES,
};

/// The rows in the order of a column, if that holds whole numbers that are all different and skip
/// few. A row number is such a column, and so is a time axis. A measurement would repeat a value.
pub fn numbered_rows(input: &Input) -> Option<Vec<usize>> {
    let values = &input.values;
    if input.meaning != Meaning::Number || !values.iter().all(|value| value.fract() == 0.0) {
        return None;
    }
    let least = values.fold(f64::MAX, |least, &value| least.min(value));
    let mut slots = vec![u32::MAX; NUMBERED_SPAN * values.len() + 1];
    for (row, value) in (0..).zip(values) {
        *slots.get_mut((value - least) as usize).filter(|slot| **slot == u32::MAX)? = row;
    }
    Some(slots.into_iter().filter(|&row| row != u32::MAX).map(|row| row as usize).collect())
}

/// Whether `rows` are in the order of a sort by the target.
///
/// Classes then come in a few runs. Amounts only rise or only fall, and by erratic steps, which a
/// steady trend does not.
pub fn is_sorted_by(target: &Column, rows: &[usize], is_class: bool) -> bool {
    let steps: Vec<f64> = rows.windows(2).map(|pair| target[pair[1]] - target[pair[0]]).collect();
    if is_class {
        let mut counts: FxHashMap<u64, f64> = FxHashMap::default();
        target.iter().for_each(|class| *counts.entry(class.to_bits()).or_default() += 1.0);
        let total = rows.len() as f64;
        let by_chance = total - counts.values().map(|count| count * count).sum::<f64>() / total;
        let changes = steps.iter().filter(|&&step| step != 0.0).count();
        return changes as f64 <= counts.len() as f64 - 1.0 + SORTED_CHANGES * by_chance;
    }
    let is_monotone = steps.iter().all(|&it| it >= 0.0) || steps.iter().all(|&it| it <= 0.0);
    let roughness: f64 = steps.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
    is_monotone && roughness > steps.iter().map(|step| step.abs()).sum::<f64>() / 2.0
}

/// The columns that repeat another in other units, or under other category names.
///
/// Of each set of copies the first is left, as are all that are pinned. One that is barred stands
/// in for no other.
pub fn copies(inputs: &[Input], order: &[u32]) -> Vec<usize> {
    let (isa, probe) = (Isa::best(), spread_along(order, PROBED_ROWS));
    let shapes: Vec<Vec<f64>> = inputs.iter().map(|input| shape(input, &probe)).collect();
    // Copies have the same projection, up to its sign, so sorting by it brings them together.
    let direction =
        padded((0..probe.len()).map(|at| ((at * at) as f64 * 0.618_033_988_7).fract() - 0.5));
    let mut sorted: Vec<(f64, usize)> =
        shapes.iter().map(|shape| isa.dot(shape, &direction).abs()).zip(0..).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut originals: Vec<usize> = (0..inputs.len()).collect();
    let original = |originals: &[usize], mut at: usize| {
        while originals[at] != at {
            at = originals[at];
        }
        at
    };
    for (rank, &(_, one)) in sorted.iter().enumerate() {
        for &(_, other) in sorted[rank + 1..].iter().take(NEIGHBOURS) {
            let likeness = isa.dot(&shapes[one], &shapes[other]).abs() / probe.len() as f64;
            let mut pair = [one, other].map(|at| original(&originals, at));
            pair.sort_by_key(|&at| {
                (!inputs[at].constraints.pinned, inputs[at].constraints.barred, at)
            });
            let [kept, copy] = pair;
            if likeness > 1.0 - ROUNDING * ROUNDING
                && kept != copy
                && is_copy(&inputs[kept], &inputs[copy])
            {
                originals[copy] = kept;
            }
        }
    }
    (0..inputs.len()).filter(|&at| originals[at] != at && !inputs[at].constraints.pinned).collect()
}

fn is_copy(one: &Input, other: &Input) -> bool {
    let rows: Vec<usize> = (0..one.values.len()).collect();
    let are_missing_together =
        one.values.iter().zip(&other.values).all(|(a, b)| a.is_nan() == b.is_nan());
    if !are_missing_together || (one.meaning == Meaning::Date) != (other.meaning == Meaning::Date) {
        return false;
    }
    let (first, second) = (shape(one, &rows), shape(other, &rows));
    if one.has_levels() && other.has_levels() {
        return first == second;
    }
    // Far values inflate a standard deviation, so the bulk of the rows sets the tolerance.
    let own = || first[..rows.len()].iter().copied();
    let median = lower_median(own());
    let tolerance = ROW_ROUNDING * lower_median(own().map(|value| (value - median).abs())) + 3e-6;
    let sign = Isa::best().dot(&first, &second).signum();
    first.iter().zip(&second).all(|(a, b)| (a - sign * b).abs() <= tolerance)
}

/// Some rows of a column, standardised, and zero where they are not finite. A category counts as
/// the first of them that has it, which no renaming changes.
fn shape(input: &Input, rows: &[usize]) -> Vec<f64> {
    let mut values: Vec<f64> = rows.iter().map(|&row| input.values[row]).collect();
    if input.has_levels() {
        let mut firsts = FxHashMap::default();
        for (at, value) in values.iter_mut().enumerate().filter(|(_, value)| !value.is_nan()) {
            *value = *firsts.entry(value.to_bits()).or_insert(at as f64);
        }
    }
    let finite = values.iter().filter(|value| value.is_finite());
    let count = finite.clone().count() as f64;
    let mean: f64 = finite.map(|value| value / count).sum();
    let filled = values.iter().map(|&value| if value.is_finite() { value } else { mean });
    Feature::standardized(filled.collect(), &padded(rows.iter().map(|_| 1.0)), rows.len()).0
}
