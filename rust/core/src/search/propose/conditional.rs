//! Proposes slopes that hold under a condition, as that of a dose may in one arm of a trial.

use super::knots::{Best, Knots};
use super::resting::{Kind, Resting};
use super::scan::{Edit, Scan};
use super::{Proposer, Round};
use crate::search::candidate::Candidate;
use crate::search::rule::{Rule, Test};
use crate::search::slope::Slope;
use crate::term::Clip;
use crate::tuning::moves::{MOST_COLUMNS, NEGLIGIBLE};
use crate::tuning::terms::LINEAR_SPREAD;
use crate::{Result, bits};

/// Offers each of the model's chief number columns its best condition, and then the best bounds.
pub struct ConditionalSlopes<'a> {
    /// The columns that conditions may test, the most useful first.
    pub columns: &'a [usize],
    /// Those that may have slopes.
    pub sloped: &'a [usize],
}

impl Proposer for ConditionalSlopes<'_> {
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>> {
        let Round { members, projection, factory, workers, .. } = *round;
        let hopeful = resting.hopeful(&Kind::ConditionalSlopes);
        let is_read =
            |column: usize| members.iter().any(|term| term.columns().any(|it| it == column));
        let columns =
            self.columns.iter().copied().filter(|it| self.sloped.contains(it) && is_read(*it));
        let columns = columns.take(MOST_COLUMNS.0);
        let columns: Vec<usize> =
            columns.filter(|column| hopeful.is_none_or(|it| it.contains(column))).collect();
        let work = columns.len() * MOST_COLUMNS.1 * factory.sample.rows() * projection.stride;
        let found = workers.for_work(work).map(columns, |column| self.on_column(column, round))?;
        let found: Vec<Candidate> = found.into_iter().flatten().collect();
        let slopes = found.iter().chain(members).filter_map(Candidate::slope);
        let columns = slopes.filter(|slope| !slope.is_lone()).map(|slope| slope.column);
        resting.note(Kind::ConditionalSlopes, columns.collect());
        Ok(found)
    }

    fn makes_rules(&self) -> bool {
        false
    }
}

impl ConditionalSlopes<'_> {
    fn on_column(&self, column: usize, round: &Round) -> Vec<Candidate> {
        let Round { members, factory, .. } = *round;
        let binned = &factory.sample.binned[column];
        let slopes = || {
            let numbered = members.iter().enumerate();
            let slopes = numbered.filter_map(|(at, term)| Some((at, term.slope()?)));
            slopes.filter(|(_, slope)| slope.column == column)
        };
        // A column is read on one scale throughout, which a slope that is its only one may change.
        let is_log = slopes().any(|(_, slope)| slope.clip.is_log());
        let (line, log) =
            (binned.line(), binned.logarithm().filter(|_| factory.demands[column].may_log));
        let (whole, other) = if is_log { (log.or(line), line) } else { (line, log) };
        let Some(whole) = whole else { return Vec::new() };
        let old = slopes().filter(|(_, slope)| !slope.is_lone());
        let old: Vec<Start> = old.map(|(at, slope)| (Some(at), slope.rule.clone())).collect();
        let tests = self.best_tests((column, whole), round);
        let new = tests.into_iter().map(|test| (None, Rule::default().and(test)));
        let mut found =
            with_best_bounds((column, whole), old.iter().cloned().chain(new).collect(), round);
        if let (Some(other), 1) = (other, slopes().count()) {
            found.extend(with_best_bounds((column, other), old, round));
        }
        found
    }

    /// The two tests, and their opposites, under which a column's slope gains the most.
    fn best_tests(&self, (column, whole): (usize, Clip), round: &Round) -> Vec<Test> {
        let Round { projection, factory, .. } = *round;
        let sample = factory.sample;
        let (mut values, mean, spread) = sample.standardized(column, whole);
        let origin = (whole.extent().0 - mean) / spread;
        values.iter_mut().for_each(|value| *value = LINEAR_SPREAD * (*value - origin));
        let scaled = sample.isa.vectorize(
            #[inline(always)]
            || projection.times(&values),
        );
        let others =
            self.columns.iter().filter(|&&it| it != column && factory.may_join(it, column));
        let edits: Vec<Edit> = others.take(MOST_COLUMNS.1).map(|&it| (it, None, None)).collect();
        let rows = Vec::from_iter(0..sample.rows() as u32);
        let bests = sample.isa.vectorize(
            #[inline(always)]
            || Scan::new(&scaled, factory, &rows).columns(&edits),
        );
        // Better bounds can gain much more, so a test need only pay for itself here.
        let least = projection.price;
        let net = |(gain, test): (f32, Test)| {
            (gain - factory.penalties.further(test.column).total() as f32, test)
        };
        let mut tests: Vec<(f32, Test)> =
            bests.into_iter().filter_map(|[added, _]| added).map(net).collect();
        tests.retain(|&(gain, _)| gain > least);
        tests.sort_by(|a, b| b.0.total_cmp(&a.0));
        let sides = |&(_, test): &(f32, Test)| [test, test.opposite(&sample.binned[test.column])];
        tests.iter().take(2).flat_map(sides).collect()
    }
}

/// A rule, and the member whose it is, if it is not new.
type Start = (Option<usize>, Rule);

/// A column's best slope under each of some rules, and those rules alone. A slope counts from its
/// lower bound, so its rows may need a level of their own too.
fn with_best_bounds(
    (column, whole): (usize, Clip),
    starts: Vec<Start>,
    round: &Round,
) -> Vec<Candidate> {
    if starts.is_empty() {
        return Vec::new();
    }
    let factory = round.factory;
    let (knots, mut found) = (Knots::new(column, whole, factory), Vec::new());
    for (member, rule) in starts {
        let least =
            member.map_or(f64::MIN, |_| NEGLIGIBLE + factory.penalties.conditions(&rule).total());
        let (mut best, rows) = (Best(least as f32, None), factory.sample.cover(&rule));
        factory.sample.isa.vectorize(
            #[inline(always)]
            || {
                knots.scan(
                    round,
                    bits::rows(&rows),
                    member.as_slice(),
                    #[inline(always)]
                    |it| best.offer(it.low, it.replacing.first().unwrap_or(&it.added), |_| true),
                )
            },
        );
        found.extend(factory.rule(rule.clone()));
        let clip = best.1.map(|ends| knots.clip(ends));
        found.extend(clip.and_then(|clip| factory.slope(Slope { column, clip, rule })));
    }
    found
}
