//! From the log-odds of a characteristic's cells to its bins and their whole points.

use super::Standing;
use super::cells::Characteristic;
use crate::term::{Condition, Term, Values};

/// Log-odds nearer than this to the average were constrained to be the average.
const NEUTRAL: f64 = 1e-9;

/// Cells that print as one line.
#[derive(Debug, Clone)]
pub struct Bin {
    pub cells: Vec<usize>,
    /// Whole points toward the positive class.
    pub risk: f64,
}

/// A characteristic's bins.
pub struct Bins {
    /// Ranges in order, or sets of categories by their risk.
    pub observed: Vec<Bin>,
    /// One for each sentinel, and any for missing values.
    pub special: Vec<Bin>,
    /// The cell from which points count; none if they count from the average.
    pub reference: Option<usize>,
}

impl Bins {
    /// The bins at some `log_odds`, which count from the observed values' average. A point is worth
    /// a `step`. Unless they `are_centred` on that average, points count from the riskiest bin.
    pub fn new(own: &Characteristic, log_odds: &[f64], step: f64, are_centred: bool) -> Self {
        // A required rule keeps its points if it can.
        let rank = |&cell: &usize| {
            (own.standing(|rule| own.cells[cell].holds[rule]) != Standing::Required, log_odds[cell])
        };
        let by_rank = |a: &usize, b: &usize| {
            rank(a).0.cmp(&rank(b).0).then_with(|| rank(a).1.total_cmp(&rank(b).1))
        };
        let reference = (0..own.observed).max_by(by_rank).filter(|_| !are_centred);
        let origin = reference.map_or(0.0, |cell| log_odds[cell]);
        let mut risks: Vec<f64> =
            log_odds.iter().map(|own| ((own - origin) / step).round_ties_even() + 0.0).collect();
        give_required_rules_a_point(own, log_odds, &mut risks);

        let average: f64 = own.shares().zip(&risks).map(|(share, risk)| share * risk).sum();
        let special = |cell: usize| {
            let risk = match log_odds[cell] {
                _ if own.cells[cell].rows == 0 => 0.0,
                own if is_neutral(own) && !is_neutral(origin) => average.round_ties_even(),
                _ => risks[cell],
            };
            Bin { cells: vec![cell], risk }
        };
        let special = (own.observed..own.cells.len()).map(special).collect();

        let mut order: Vec<usize> = (0..own.observed).collect();
        if !own.is_ordered {
            order.sort_by(|&a, &b| risks[a].total_cmp(&risks[b]));
        }
        let are_alike = |&a: &usize, &b: &usize| match own.border(a, b) {
            Standing::Found => risks[a] == risks[b],
            // Bins that readers know stay apart, though they may round to the same points.
            Standing::Kept => risks[a] == risks[b] && is_neutral(log_odds[a] - log_odds[b]),
            Standing::Required => false,
        };
        let bin = |cells: &[usize]| Bin { cells: cells.to_vec(), risk: risks[cells[0]] };
        Self { observed: order.chunk_by(are_alike).map(bin).collect(), special, reference }
    }

    /// How many have points.
    pub fn terms(&self) -> usize {
        self.observed.iter().chain(&self.special).filter(|bin| bin.risk != 0.0).count()
    }

    /// How often the points of ranges change direction.
    pub fn turns(&self) -> usize {
        let changes = self.observed.windows(2).map(|pair| pair[1].risk - pair[0].risk);
        let rises: Vec<bool> = changes.filter(|&by| by != 0.0).map(|by| by > 0.0).collect();
        rises.windows(2).filter(|pair| pair[0] != pair[1]).count()
    }

    /// Each bin's rule and risk. A category that training did not have gets no points.
    pub fn rules(&self, own: &Characteristic) -> Vec<(Term, f64)> {
        let values = |&cell: &usize| {
            own.cells[cell].term.only_condition().expect("it has one condition").values.clone()
        };
        let joined = |bin: &Bin| bin.cells.iter().map(values).reduce(union).expect("it has a cell");
        let mut observed: Vec<(Values, f64)> =
            self.observed.iter().map(|bin| (joined(bin), bin.risk)).collect();
        if let Values::Categories(flags) = &observed[0].0 {
            let unseen = Values::Categories((0..flags.len()).map(|at| at == 0).collect());
            match observed.iter_mut().find(|(_, risk)| *risk == 0.0) {
                Some((values, _)) => *values = union(values.clone(), unseen),
                None => observed.push((unseen, 0.0)),
            }
        }
        let rule = |(values, risk)| {
            (Term::rule([Condition { column: own.input, values, missing: false }]), risk)
        };
        let special = |bin: &Bin| (own.cells[bin.cells[0]].term.clone(), bin.risk);
        observed.into_iter().map(rule).chain(self.special.iter().map(special)).collect()
    }
}

/// Whether some log-odds are those of the average.
pub fn is_neutral(log_odds: f64) -> bool {
    log_odds.abs() < NEUTRAL
}

/// Of two sets, or of two ranges in order.
fn union(one: Values, other: Values) -> Values {
    match (one, other) {
        (Values::Categories(one), Values::Categories(other)) => {
            Values::Categories(one.iter().zip(other).map(|(a, b)| a | b).collect())
        }
        (Values::Between(low, _), Values::Between(_, high)) => Values::Between(low, high),
        _ => unreachable!("an input has ranges or categories"),
    }
}

/// Moves by a point the cells of each required rule that rounding has left without any effect.
fn give_required_rules_a_point(own: &Characteristic, log_odds: &[f64], risks: &mut [f64]) {
    for (at, rule) in own.rules.iter().enumerate() {
        let Some(sign) = rule.term.sign(|_| own.direction) else { continue };
        if rule.standing != Standing::Required {
            continue;
        }
        let inside = || (0..own.cells.len()).filter(|&cell| own.cells[cell].holds[at]);
        let are_neighbours = |a: usize, b: usize| {
            b < own.observed && (!own.is_ordered || a.abs_diff(b) == 1 || a >= own.observed)
        };
        let borders: Vec<(usize, usize)> = inside()
            .flat_map(|a| (0..own.cells.len()).map(move |b| (a, b)))
            .filter(|&(a, b)| !own.cells[b].holds[at] && are_neighbours(a, b))
            .collect();
        // Beside observed values, where its missing values go is no longer the rule's to say.
        let decisive = |&&(a, _): &&(usize, usize)| a < own.observed || borders[0].0 == a;
        let mut borders = borders.iter().filter(decisive).peekable();
        if let Some(&&(a, b)) = borders.peek()
            && borders.all(|&(a, b)| risks[a] == risks[b])
        {
            let way = if sign == 0.0 { (log_odds[a] - log_odds[b]).signum() } else { sign };
            inside().for_each(|cell| risks[cell] += way);
        }
    }
}
