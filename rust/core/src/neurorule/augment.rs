//! Data augmentation, as in MUNGE: a mixed row is a uniform crossover of a training row and a
//! near neighbour.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::data::Input;
use crate::bits::{self, WORD};

/// The training rows, followed by mixed ones.
pub struct Augmented {
    /// Each row's two parents. A training row is both of its own.
    parents: Vec<[usize; 2]>,
    seed: u64,
}

impl Augmented {
    /// Adds `n_mixed` rows. Each training row in turn is paired with the nearest, by `inputs`, of
    /// `n_candidates` random others.
    pub fn new(
        inputs: &[Input],
        n_rows: usize,
        (n_mixed, n_candidates): (usize, usize),
        rng: &mut impl Rng,
    ) -> Self {
        let width = bits::words_for(inputs.len());
        let mut codes = vec![0_u64; n_rows * width];
        for (at, input) in inputs.iter().enumerate() {
            bits::rows(&input.rows)
                .for_each(|row| codes[row * width + at / WORD] |= 1 << (at % WORD));
        }
        let code = |row: usize| &codes[row * width..][..width];
        let distance =
            |a, b| code(a).iter().zip(code(b)).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>();
        let mut pair = |at: usize| {
            let own = at * n_rows / n_mixed;
            let candidates =
                (0..n_candidates).map(|_| (own + rng.random_range(1..n_rows.max(2))) % n_rows);
            [own, candidates.min_by_key(|&other| distance(own, other)).unwrap_or(own)]
        };
        let parents =
            (0..n_rows).map(|row| [row, row]).chain((0..n_mixed).map(&mut pair)).collect();
        Self { parents, seed: rng.random() }
    }

    /// The training row from which each row descends first.
    pub fn origins(&self) -> impl ExactSizeIterator<Item = usize> {
        self.parents.iter().map(|parents| parents[0])
    }

    /// The same inputs over all the rows.
    pub fn extend(&self, inputs: &[Input]) -> Vec<Input> {
        let extend = |input: &Input| {
            // Inputs of one column toss the same coins, so that a mixed row is a possible one.
            let mut coins = Xoshiro256PlusPlus::seed_from_u64(self.seed ^ input.column as u64);
            let word = |parents: &[[usize; 2]]| {
                let tosses: u64 = coins.random();
                parents.iter().enumerate().fold(0, |word, (at, parents)| {
                    word | u64::from(bits::contains(
                        &input.rows,
                        parents[(tosses >> at & 1) as usize],
                    )) << at
                })
            };
            Input { rows: self.parents.chunks(WORD).map(word).collect(), ..*input }
        };
        inputs.iter().map(extend).collect()
    }
}
