//! Times to an event. A time is negative, or minus zero, where it was censored.

/// The rows by time, the events first among ties.
pub fn time_order(times: &[f64]) -> Vec<u32> {
    // Rotating moves the sign below the magnitude, and sorts as the magnitude does.
    let mut sorted: Vec<(u64, u32)> =
        times.iter().map(|time| time.to_bits().rotate_left(1)).zip(0..).collect();
    sorted.sort_unstable();
    sorted.into_iter().map(|(_, row)| row).collect()
}

/// Some of a table's rows.
pub struct Lifetimes<'a> {
    /// The table's times.
    pub times: &'a [f64],
    /// Its weights.
    pub weights: &'a [f64],
    /// The rows, in their [`time_order`].
    pub order: &'a [u32],
}

impl Lifetimes<'_> {
    /// The share that lasts beyond each of some times; NaN where it cannot be known.
    pub fn kaplan_meier(&self, at: &[f64]) -> Vec<f64> {
        let (mut curve, mut at_risk) = (vec![1.0; self.order.len() + 1], 0.0);
        // Tied events can be taken one at a time, since their factors telescope.
        for (factor, &row) in curve[1..].iter_mut().zip(self.order).rev() {
            let (time, weight) = (self.times[row as usize], self.weights[row as usize]);
            at_risk += weight;
            *factor -= f64::from(time.is_sign_positive()) * weight / at_risk;
        }
        (1..curve.len()).for_each(|at| curve[at] *= curve[at - 1]);
        let time = |row: &u32| self.times[*row as usize].abs();
        let share = |&at: &f64| {
            let share = curve[self.order.partition_point(|row| time(row) <= at)];
            if at > self.order.last().map_or(-1.0, time) && share > 0.0 { f64::NAN } else { share }
        };
        at.iter().map(share).collect()
    }
}

/// Harrell's concordance: the weighted share of comparable pairs in which the earlier event had the
/// higher risk. With no such pair the result is NaN.
pub fn concordance(times: &[f64], risks: &[f64], weights: &[f64]) -> f64 {
    let total = |sums: Vec<f64>| sums.iter().zip(weights).map(|(sum, by)| sum * by).sum::<f64>();
    let [concordant, comparable] = pair_sums(times, risks, weights).map(total);
    concordant / comparable
}

/// For each row, the weight of the rows that it is concordant with, and of those that it is
/// comparable with. A Fenwick tree over the ranks of the risks makes it `n log n`.
///
/// An event is comparable with each row that lasts longer, or is censored at its time. Equal risks
/// count half.
pub fn pair_sums(times: &[f64], risks: &[f64], weights: &[f64]) -> [Vec<f64>; 2] {
    let mut levels = risks.to_vec();
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    let rank = |risk: &f64| levels.partition_point(|level| level < risk);
    let ranks: Vec<usize> = risks.iter().map(rank).collect();
    let order: Vec<usize> = time_order(times).into_iter().map(|row| row as usize).collect();
    let ties = || order.chunk_by(|&a, &b| times[a].to_bits() == times[b].to_bits());
    let (mut concordant, mut comparable) = (vec![0.0; times.len()], vec![0.0; times.len()]);

    let mut later = Fenwick(vec![0.0; levels.len() + 2]);
    for tie in ties().rev() {
        for &row in tie.iter().filter(|&&row| times[row].is_sign_positive()) {
            concordant[row] = later.lower(ranks[row]);
            comparable[row] = later.below(levels.len());
        }
        tie.iter().for_each(|&row| later.add(ranks[row], weights[row]));
    }
    let mut earlier = Fenwick(vec![0.0; levels.len() + 2]);
    for tie in ties() {
        let events = earlier.below(levels.len());
        for &row in tie {
            concordant[row] += events - earlier.lower(ranks[row]);
            comparable[row] += events;
        }
        for &row in tie.iter().filter(|&&row| times[row].is_sign_positive()) {
            earlier.add(ranks[row], weights[row]);
        }
    }
    [concordant, comparable]
}

struct Fenwick(Vec<f64>);

impl Fenwick {
    fn add(&mut self, rank: usize, weight: f64) {
        let mut node = rank + 1;
        while node < self.0.len() {
            self.0[node] += weight;
            node += node & node.wrapping_neg();
        }
    }

    /// The weight of the ranks below `rank`, and half of that of `rank` itself.
    fn lower(&self, rank: usize) -> f64 {
        (self.below(rank) + self.below(rank + 1)) / 2.0
    }

    /// The weight of the ranks below `rank`.
    fn below(&self, rank: usize) -> f64 {
        let nodes =
            std::iter::successors(Some(rank), |&node| (node > 0).then(|| node & (node - 1)));
        nodes.map(|node| self.0[node]).sum()
    }
}
