//! Numbers that count time.

use super::input::{Input, Meaning};
use crate::tuning::time::{EARLY_SHARE, LONGEST_CYCLE, YEARS};

/// Whether a column holds dates or the years of a series, or numbers the periods of a series or of
/// a balanced panel: each whole number in its range, and each as often.
pub fn counts_time(input: &Input) -> bool {
    let values = &input.values;
    if input.meaning != Meaning::Number || input.derivation.is_some() {
        return input.meaning == Meaning::Date;
    }
    if values.iter().all(|value| value.is_nan() || YEARS.contains(value)) {
        // The years in which things were built or born trail far back, as those of a series do not.
        let years = || values.iter().copied().filter(|year| !year.is_nan());
        let middle =
            years().fold(f64::MAX, f64::min) / 2.0 + years().fold(f64::MIN, f64::max) / 2.0;
        let early = years().filter(|&year| year <= middle).count();
        return early as f64 >= EARLY_SHARE * years().count() as f64;
    }
    if !values.iter().all(|value| value.fract() == 0.0) {
        return false;
    }
    let first = values.fold(f64::MAX, |first, &it| first.min(it));
    let span = values.fold(f64::MIN, |last, &it| last.max(it)) - first;
    if span >= values.len() as f64 {
        return false;
    }
    let mut counts = vec![0_u32; span as usize + 1];
    values.iter().for_each(|value| counts[(value - first) as usize] += 1);
    counts.iter().all(|&count| count == counts[0])
        && (counts[0] == 1 || counts.len() > LONGEST_CYCLE)
}
