//! Coarse classing: which of a characteristic's bins to give the same points next.

use super::Standing;
use super::bins::{Bin, Bins, is_neutral};
use super::cells::{Cell, Characteristic};
use super::normal::{Constraint, Normal};
use crate::tuning::cards::BIN_COST;

/// Why bins are to be merged, the most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// They run against a monotone input's direction.
    Direction,
    /// One has too few rows.
    Thin,
    /// The evidence for keeping them apart, or for the turn that they make, is too weak.
    Evidence,
    /// The card has too many terms.
    Budget,
}

/// A way to simplify a characteristic.
#[derive(Debug, Clone)]
pub struct Merge {
    pub cause: Cause,
    /// Among those of one cause, the lowest goes first.
    pub rank: f64,
    pub constraints: Vec<Constraint>,
}

/// What a card's bins are held to.
#[derive(Debug, Clone, Copy)]
pub struct Classing {
    /// The log-odds that a point is worth.
    pub step: f64,
    /// Whether points count from each input's average, which missing values then earn.
    pub is_centred: bool,
    /// The fewest rows behind a bin's own points,
    pub least_rows: usize,
    /// and their least share.
    pub least_share: f64,
    /// The log-likelihood that one peak or trough must gain. Each further turn costs twice this.
    pub turn_cost: f64,
}

/// A characteristic under some constraints more than it has now.
#[derive(Clone)]
struct Trial {
    normal: Normal,
    constraints: Vec<Constraint>,
    loss: f64,
}

impl Trial {
    fn with(mut self, constraint: Constraint) -> Self {
        if let Some(loss) = self.normal.impose(&constraint) {
            self.loss += loss;
            self.constraints.push(constraint);
        }
        self
    }
}

/// The constraint that two cells have the same log-odds.
pub fn tie(one: usize, other: usize) -> Constraint {
    vec![(one, 1.0), (other, -1.0)]
}

/// The constraint that a cell has the average log-odds.
pub fn neutral(cell: usize) -> Constraint {
    vec![(cell, 1.0)]
}

impl Classing {
    /// A characteristic's bins at some log-odds.
    pub fn bins(&self, own: &Characteristic, log_odds: &[f64]) -> Bins {
        Bins::new(own, log_odds, self.step, self.is_centred)
    }

    /// Whether some cells have too few rows between them for points of their own.
    pub fn are_thin<'a>(&self, cells: impl Iterator<Item = &'a Cell>) -> bool {
        let add = |(rows, share), cell: &Cell| (rows + cell.rows, share + cell.share);
        let (rows, share) = cells.fold((0, 0.0), add);
        rows < self.least_rows || share < self.least_share * (1.0 - 1e-12)
    }

    /// The merges that have some cause, given the law of the characteristic's cells.
    pub fn merges(&self, own: &Characteristic, normal: Normal) -> Vec<Merge> {
        let now = self.bins(own, &normal.mean);
        let (cost, terms) = (self.cost(own, &now, &normal.mean), now.terms());
        let start = Trial { normal, constraints: Vec::new(), loss: 0.0 };
        let mut merges = Vec::new();
        let mut offer = |trial: &Trial, forced: Option<Cause>| {
            let after = self.bins(own, &trial.normal.mean);
            let change = trial.loss + self.cost(own, &after, &trial.normal.mean) - cost;
            let (cause, rank) = match forced {
                _ if trial.constraints.is_empty() => return,
                Some(Cause::Direction) => (Cause::Direction, -trial.loss),
                Some(cause) => (cause, trial.loss),
                None if change < 0.0 => (Cause::Evidence, change),
                None if after.terms() < terms => {
                    (Cause::Budget, trial.loss / (terms - after.terms()) as f64)
                }
                None => return,
            };
            merges.push(Merge { cause, rank, constraints: trial.constraints.clone() });
        };

        let optional: Vec<usize> = (own.observed..own.cells.len())
            .filter(|&cell| own.isolation(cell) != Standing::Required)
            .collect();
        for &cell in &optional {
            offer(&start.clone().with(neutral(cell)), None);
            if let Some(reference) = now.reference {
                offer(&start.clone().with(tie(cell, reference)), None);
            }
        }
        let joined = |trial: Trial, bin: &Bin, to: usize| {
            bin.cells.iter().fold(trial, |trial, &cell| trial.with(tie(cell, to)))
        };
        let is_thin = |bin: &Bin| self.are_thin(bin.cells.iter().map(|&cell| &own.cells[cell]));
        for (first, bin) in now.observed.iter().enumerate() {
            let anchor = bin.cells[0];
            let (mut trial, mut length) = (joined(start.clone(), bin, anchor), 1);
            for next in &now.observed[first + 1..] {
                let is_against = length == 1 && own.direction * (next.risk - bin.risk) < 0.0;
                if own.border(anchor, next.cells[0]) == Standing::Required && !is_against {
                    // Sets of categories need not be neighbours to merge.
                    if own.is_ordered { break } else { continue }
                }
                let has_thin = length == 1 && (is_thin(bin) || is_thin(next));
                (trial, length) = (joined(trial, next, anchor), length + 1);
                if is_against {
                    offer(&trial, Some(Cause::Direction));
                    break;
                }
                offer(&trial, has_thin.then_some(Cause::Thin));
            }
            if length == now.observed.len() {
                offer(&optional.iter().fold(trial, |trial, &cell| trial.with(neutral(cell))), None);
            }
        }
        merges
    }

    /// The log-likelihood that some bins must gain. What the caller supplied costs nothing.
    fn cost(&self, own: &Characteristic, bins: &Bins, log_odds: &[f64]) -> f64 {
        let is_new = |pair: &&[Bin]| {
            own.border(pair[0].cells[pair[0].cells.len() - 1], pair[1].cells[0]) == Standing::Found
        };
        let fitted = (own.observed..own.cells.len())
            .filter(|&cell| !is_neutral(log_odds[cell]) && own.isolation(cell) == Standing::Found);
        let new_bins = bins.observed.windows(2).filter(is_new).count() + fitted.count();
        BIN_COST * new_bins as f64 + self.turn_cost * (2 * bins.turns()).saturating_sub(1) as f64
    }
}
