//! Shares a row's score among the subjects of the terms, and ranks them, a block at a time.

use super::{BLOCK, Block, Gaps, Rows, Scorer};
use crate::Result;
use crate::error::require;

/// The position that stands for no subject.
pub const NONE: i32 = -1;

type Lane = [f64; BLOCK];

/// How a model's terms account for a score.
///
/// The scorer holds those terms, and then the sides of each that has several subjects: for each
/// subject in turn, the rule of the term's conditions on it.
pub struct Attribution<'a> {
    /// For each term, the positions of its subjects.
    pub subjects: &'a [Vec<usize>],
    /// For each term, the value from which its effect counts.
    pub means: &'a [f64],
    /// A run for each score, with a weight for each term.
    pub weights: &'a [f64],
    /// The score that is explained in each row, if that is not always the first.
    pub scores: Option<&'a [usize]>,
    /// Each subject's effect before any term's.
    pub starts: &'a [f64],
    /// What each row adds to the last subject's effect.
    pub offsets: Option<&'a [f64]>,
    /// The sign of the effects that count, or zero for both.
    pub sign: f64,
}

/// An effect's key is the bits of its strength, which are ordered as positive numbers are, with its
/// subject counted down from this mask in the last of them. So keys rank without a branch.
const SUBJECT: i64 = (1 << 20) - 1;

impl Scorer {
    /// Writes a run for each rank: every row's subject, and its effect. Among equals the earlier
    /// subject comes first. A row that has run out of effects gets [`NONE`] and NaN.
    pub fn reasons(
        &self,
        rows: Rows,
        attribution: &Attribution,
        chosen: &mut [i32],
        sizes: &mut [f64],
    ) -> Result<Gaps> {
        attribution.check(self.terms.len(), rows.count)?;
        let n_ranks = sizes.len().checked_div(rows.count).unwrap_or(0);
        require(chosen.len() == sizes.len() && sizes.len() == n_ranks * rows.count, "wrong room")?;
        let mut effects = vec![[0.0; BLOCK]; attribution.starts.len()];
        let mut sides = vec![[0.0; BLOCK]; attribution.starts.len()];
        let mut ranks = vec![[0; BLOCK]; n_ranks];
        self.for_each_block(
            rows,
            #[inline(always)]
            |block| {
                self.share_out(attribution, block, &mut effects, &mut sides);
                ranks.fill([0; BLOCK]);
                for (subject, own) in effects.iter().enumerate() {
                    insert(&mut ranks[..n_ranks.min(subject + 1)], subject, own, attribution.sign);
                }
                for (rank, keys) in ranks.iter().enumerate() {
                    let first = rank * rows.count + block.start;
                    for (row, &key) in keys[..block.rows].iter().enumerate() {
                        let subject = SUBJECT - (key & SUBJECT);
                        (chosen[first + row], sizes[first + row]) = if key > SUBJECT {
                            (subject as i32, effects[subject as usize][row])
                        } else {
                            (NONE, f64::NAN)
                        };
                    }
                }
            },
        )
    }

    /// Sets each subject's effects. A term that holds shares its effect equally, and one that fails
    /// shares it among the subjects that fail it.
    #[inline(always)]
    fn share_out(&self, of: &Attribution, block: &Block, effects: &mut [Lane], sides: &mut [Lane]) {
        effects.iter_mut().zip(of.starts).for_each(|(own, &start)| own.fill(start));
        if let (Some(offsets), Some(last)) = (of.offsets, effects.last_mut()) {
            last.iter_mut().zip(&offsets[block.start..]).for_each(|(own, offset)| *own += offset);
        }
        let mut side_rules = block.terms[of.subjects.len()..].iter();
        for (at, (term, subjects)) in block.terms.iter().zip(of.subjects).enumerate() {
            let mut own = [[-of.means[at]; BLOCK]];
            self.add(term, &[1.0], block, &mut own);
            let [mut own] = own;
            match of.scores {
                None => own.iter_mut().for_each(|value| *value *= of.weights[at]),
                Some(scores) => (own.iter_mut().zip(&scores[block.start..]))
                    .for_each(|(value, score)| *value *= of.weights[score * of.means.len() + at]),
            }
            if let [subject] = subjects[..] {
                effects[subject].iter_mut().zip(own).for_each(|(sum, value)| *sum += value);
                continue;
            }
            let (count, mut failed) = (subjects.len() as f64, [subjects.len() as f64; BLOCK]);
            for (met, rule) in sides[..subjects.len()].iter_mut().zip(&mut side_rules) {
                met.fill(0.0);
                self.add(rule, &[1.0], block, std::slice::from_mut(met));
                failed.iter_mut().zip(&*met).for_each(|(failed, met)| *failed -= met);
            }
            for row in 0..BLOCK {
                own[row] /= if failed[row] == 0.0 { count } else { failed[row] };
            }
            for (&subject, met) in subjects.iter().zip(&*sides) {
                let sums = &mut effects[subject];
                for row in 0..BLOCK {
                    let is_blamed = (met[row] == 0.0) | (failed[row] == 0.0);
                    sums[row] += if is_blamed { own[row] } else { 0.0 };
                }
            }
        }
    }
}

/// Puts a subject in its place among each row's ranks.
#[inline(always)]
fn insert(ranks: &mut [[i64; BLOCK]], subject: usize, effects: &Lane, sign: f64) {
    let (factor, kept) = if sign == 0.0 { (1.0, i64::MAX & !SUBJECT) } else { (sign, !SUBJECT) };
    let mut keys = [SUBJECT - subject as i64; BLOCK];
    for (key, effect) in keys.iter_mut().zip(effects) {
        *key |= (factor * effect).to_bits() as i64 & kept;
    }
    for rank in ranks {
        for (own, key) in rank.iter_mut().zip(&mut keys) {
            (*own, *key) = ((*own).max(*key), (*own).min(*key));
        }
    }
}

impl Attribution<'_> {
    fn check(&self, n_rules: usize, rows: usize) -> Result<()> {
        let Self { subjects, means, weights, scores, starts, offsets, .. } = *self;
        let sides: usize = subjects.iter().map(Vec::len).filter(|&count| count > 1).sum();
        require(subjects.len() == means.len() && means.len() + sides == n_rules, "wrong terms")?;
        let are_known = |own: &Vec<usize>| {
            (1..=starts.len()).contains(&own.len()) && own.iter().all(|&at| at < starts.len())
        };
        require(subjects.iter().all(are_known), "no such subject")?;
        require(starts.len() <= SUBJECT as usize, "too many subjects")?;
        let last = scores.and_then(|scores| scores.iter().max()).map_or(0, |&last| last);
        require((last + 1) * means.len() <= weights.len(), "no such score")?;
        let lengths = [scores.map(<[usize]>::len), offsets.map(<[f64]>::len)];
        require(lengths.iter().flatten().all(|&length| length == rows), "ragged columns")
    }
}
