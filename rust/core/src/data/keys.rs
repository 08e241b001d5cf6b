//! Finds a column that names groups of rows, such as the patient in a table of visits.
//!
//! A key repeats, and determines another column: rows that share it also share their age or their
//! sector. A year or an age can determine columns too, but what it determines runs smoothly along
//! its values, which a key's arbitrary numbers do not give.

use rustc_hash::FxHashMap;

use crate::tuning::keys::{
    ABOVE_NOISE, ERRATIC, FEWEST_GROUPS, FEWEST_OTHERS, GROUP_ROWS, MOST_CANDIDATES, PROBED_ROWS,
};
use crate::tuning::time::YEARS;
use crate::{Column, spread_rows};

/// What a column may be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// Categories, which may name groups.
    Names,
    /// Numbers, which may be names if they are whole.
    Numbers,
    /// Anything else, which names nothing but may be determined.
    Other,
}

/// The probed rows of each of a column's values, in the order of those values.
struct Partition {
    position: usize,
    groups: Vec<Vec<usize>>,
}

/// The position of the key, if there plainly is one. `order` is the rows' canonical order.
pub fn find_key(columns: &[(Column, Role)], target: &Column, order: &[u32]) -> Option<usize> {
    let step = order.len().div_ceil(PROBED_ROWS);
    let rows: Vec<usize> = spread_rows(order.len(), step).map(|at| order[at] as usize).collect();
    let partition = |(position, (column, role)): (usize, &(Column, Role))| {
        let rows: Vec<usize> = rows.iter().copied().filter(|&row| !column[row].is_nan()).collect();
        let is_whole = |&row: &usize| column[row].fract() == 0.0;
        // A year determines that year's prices and weather, but is a quantity.
        let is_year = || rows.iter().all(|&row| YEARS.contains(&column[row]));
        let may_name = *role != Role::Other && rows.iter().all(is_whole) && !is_year();
        // A probe of a long table seldom meets a group twice.
        let repeats =
            |it: &Partition| step > 1 || GROUP_ROWS * it.groups.len() as f64 <= rows.len() as f64;
        may_name.then(|| Partition::new(position, column, &rows))?.filter(repeats)
    };
    let mut candidates: Vec<Partition> = columns.iter().enumerate().filter_map(partition).collect();
    // Of columns that divide the rows alike, a name is the likelier key, and then the first.
    let is_number = |candidate: &Partition| columns[candidate.position].1 == Role::Numbers;
    candidates.sort_by_key(|it| (std::cmp::Reverse(it.groups.len()), is_number(it)));
    let is_key = |candidate: &&Partition| {
        let others = columns.iter().enumerate().filter(|&(at, _)| at != candidate.position);
        let mut determined = others.map(|(_, it)| it).filter(|it| candidate.determines(it));
        if !is_number(candidate) {
            return determined.next().is_some();
        }
        let determined: Vec<_> = determined.collect();
        if determined.is_empty() {
            return false;
        }
        let (successive, noise) = candidate.roughness(target);
        let is_erratic = |(column, _): &&(Column, Role)| candidate.roughness(column).0 > ERRATIC;
        successive > ERRATIC
            && (successive > ABOVE_NOISE * noise || determined.iter().any(is_erratic))
    };
    candidates.iter().take(MOST_CANDIDATES).find(is_key).map(|key| key.position)
}

impl Partition {
    fn new(position: usize, column: &Column, rows: &[usize]) -> Option<Self> {
        let mut groups: FxHashMap<i64, Vec<usize>> = FxHashMap::default();
        rows.iter().for_each(|&row| groups.entry(column[row] as i64).or_default().push(row));
        let mut groups: Vec<(i64, Vec<usize>)> = groups.into_iter().collect();
        groups.sort_unstable_by_key(|&(value, _)| value);
        let groups: Vec<Vec<usize>> = groups.into_iter().map(|(_, rows)| rows).collect();
        let repeated = groups.iter().filter(|rows| rows.len() > 1).count();
        (repeated >= FEWEST_GROUPS).then_some(Self { position, groups })
    }

    /// Whether a column is constant in each group, beyond chance, and no mere renaming of them.
    fn determines(&self, (column, role): &(Column, Role)) -> bool {
        let value = |row: usize| {
            if column[row].is_nan() { u64::MAX } else { (column[row] + 0.0).to_bits() }
        };
        if !self.groups.iter().all(|rows| rows.iter().all(|&row| value(row) == value(rows[0]))) {
            return false;
        }
        // One large group with a value of its own, as of those who work no hours, shows nothing.
        let mut counts: FxHashMap<u64, (usize, usize)> = FxHashMap::default();
        for rows in self.groups.iter().filter(|rows| rows.len() > 1) {
            let count = counts.entry(value(rows[0])).or_default();
            *count = (count.0 + 1, count.1 + rows.len() - 1);
        }
        let commonest = counts.values().max().copied().unwrap_or_default();
        let all = counts.values().fold((0, 0), |all, own| (all.0 + own.0, all.1 + own.1));
        let is_name =
            *role == Role::Names || self.groups.iter().all(|rows| column[rows[0]].fract() == 0.0);
        let is_renaming = is_name && commonest.0 == 1;
        all.0 - commonest.0 >= FEWEST_OTHERS && all.1 - commonest.1 >= FEWEST_GROUPS && !is_renaming
    }

    /// Von Neumann's ratio for the groups' means of a column: the mean square of their successive
    /// differences over their variance, which is 2 in a random order and near 0 for a smooth curve.
    /// Then what the noise within the groups alone would make it.
    fn roughness(&self, column: &Column) -> (f64, f64) {
        let value = |row: &usize| if column[*row].is_finite() { column[*row] } else { 0.0 };
        let mean = |rows: &Vec<usize>| rows.iter().map(value).sum::<f64>() / rows.len() as f64;
        let means: Vec<f64> = self.groups.iter().map(mean).collect();
        let overall = means.iter().sum::<f64>() / means.len() as f64;
        let variance: f64 = means.iter().map(|mean| (mean - overall).powi(2)).sum();
        let successive: f64 = means.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
        let (mut within, mut freedom, mut precision) = (0.0, 0.0, 0.0);
        for (rows, mean) in self.groups.iter().zip(&means) {
            within += rows.iter().map(|row| (value(row) - mean).powi(2)).sum::<f64>();
            freedom += rows.len() as f64 - 1.0;
            precision += 1.0 / rows.len() as f64;
        }
        (successive / variance, 2.0 * within / freedom * precision / variance)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// The key of 40 numbered groups of 6 rows, given a column and a target for each number.
    fn key(column: impl Fn(f64, f64) -> f64, target: impl Fn(f64, f64) -> f64) -> Option<usize> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let luck: Vec<[f64; 2]> = (0..40).map(|_| random.random()).collect();
        let numbers: Vec<f64> = (0..240).map(|row| f64::from(row % 40)).collect();
        let column: Vec<f64> = numbers.iter().map(|&it| column(it, luck[it as usize][0])).collect();
        let noisy = |&it: &f64| target(it, luck[it as usize][1]) + 0.3 * random.random::<f64>();
        let target: Vec<f64> = numbers.iter().map(noisy).collect();
        let columns =
            [(Column::from(&column), Role::Numbers), (Column::from(&numbers), Role::Numbers)];
        find_key(&columns, &Column::from(&target), &Vec::from_iter(0..240))
    }

    #[test]
    fn a_number_that_determines_an_erratic_column_is_a_key() {
        assert_eq!(key(|_, luck| (luck * 9.0).round(), |_, _| 0.0), Some(1));
    }

    #[test]
    fn a_number_is_a_key_if_the_target_is_erratic_along_it() {
        assert_eq!(key(|number, _| (number / 10.0).floor(), |_, luck| luck), Some(1));
    }

    #[test]
    fn a_quantity_is_no_key() {
        assert_eq!(key(|age, _| age * age / 7.0, |_, _| 0.0), None);
        assert_eq!(key(|_, luck| luck, |year, _| year), None);
    }
}
