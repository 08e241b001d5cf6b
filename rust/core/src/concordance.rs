//! Harrell's concordance, in `n log n` by a Fenwick tree over the ranks of the risks.

/// The weighted share of comparable pairs in which the earlier event had the higher risk.
///
/// Times are negative where censored. An event is comparable with each row that lasts longer, or
/// is censored at its time. Equal risks count half. With no such pair the result is NaN.
pub fn concordance(times: &[f64], risks: &[f64], weights: &[f64]) -> f64 {
    let mut levels = risks.to_vec();
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    let row = |((time, &risk), &weight): ((&f64, &f64), &f64)| {
        (time.to_bits().rotate_left(1), levels.partition_point(|&level| level < risk), weight)
    };
    let mut rows: Vec<(u64, usize, f64)> = times.iter().zip(risks).zip(weights).map(row).collect();
    rows.sort_unstable_by_key(|row| std::cmp::Reverse(row.0));

    let mut later = Fenwick(vec![0.0; levels.len() + 2]);
    let (mut concordant, mut comparable) = (0.0, 0.0);
    for tie in rows.chunk_by(|a, b| a.0 == b.0) {
        for &(_, rank, weight) in tie.iter().filter(|row| row.0 & 1 == 0) {
            concordant += weight * (later.below(rank) + later.below(rank + 1)) / 2.0;
            comparable += weight * later.below(levels.len());
        }
        tie.iter().for_each(|&(_, rank, weight)| later.add(rank, weight));
    }
    concordant / comparable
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

    /// The weight of the ranks below `rank`.
    fn below(&self, rank: usize) -> f64 {
        let nodes =
            std::iter::successors(Some(rank), |&node| (node > 0).then(|| node & (node - 1)));
        nodes.map(|node| self.0[node]).sum()
    }
}
