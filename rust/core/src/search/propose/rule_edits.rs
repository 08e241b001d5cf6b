//! Proposes rules one edit away from the model's own: a condition added, dropped, moved or changed.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::resting::{Kind, Resting};
use super::scan::{Edit, Scan};
use super::split::{Node, Sums};
use super::{Proposer, Round};
use crate::binning::Binned;
use crate::search::candidate::Candidate;
use crate::search::projection::{CURVATURE, Projection, RESIDUAL};
use crate::search::rule::{Bins, Rule, Test};
use crate::search::sample::Sample;
use crate::search::slope::Slope;
use crate::tuning::moves::{LEAST_SCANNED, SCANNED_LANES, STEP_CUTS, UNSCREENED_SPAN};
use crate::workers::Workers;
use crate::{Result, bits};

/// A rule to extend by one test, with the members that an extension might replace: each with
/// the test that it has beyond this rule, if any.
type Parents = BTreeMap<Rule, Vec<(usize, Option<Test>)>>;

/// Offers the most promising rules one edit away from the members.
pub struct RuleEdits<'a> {
    /// The columns on which rules may be edited.
    pub columns: &'a [usize],
    /// The most conditions in a rule.
    pub max_conditions: usize,
}

impl Proposer for RuleEdits<'_> {
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>> {
        let Round { members, factory, budget, workers, .. } = *round;
        let mut rules = scored_edits(self, round, resting)?;
        rules.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut seen: FxHashSet<_> = members.iter().filter_map(Candidate::own_rule).collect();
        let mut fresh = rules.iter().map(|(_, rule)| rule).filter(|&rule| seen.insert(rule));
        let wanted = (factory.tuning.proposals_per_term * budget as f64) as usize;
        let (mut usable, workers) = (Vec::new(), workers.for_work(8 * factory.sample.rows()));
        loop {
            let next = fresh.by_ref().take(wanted - usable.len());
            let made = workers.map(next, |rule| factory.rule(rule.clone()))?;
            if made.is_empty() {
                return Ok(usable);
            }
            usable.extend(made.into_iter().flatten());
        }
    }

    fn makes_rules(&self) -> bool {
        true
    }
}

/// Promising rules, each with the log-likelihood that it is expected to gain, net of penalties.
fn scored_edits(
    &RuleEdits { columns, max_conditions }: &RuleEdits,
    &Round { members, projection, factory, workers, .. }: &Round,
    resting: &mut Resting,
) -> Result<Vec<(f32, Rule)>> {
    let sample = factory.sample;
    let parents = parents(members, &sample.binned, max_conditions);
    let work = parents.len() * columns.len() * sample.rows() * projection.stride / 4;
    let scans = workers.for_work(work).map(&parents, |(parent, replaceable)| {
        let mut rows = Vec::with_capacity(sample.rows());
        bits::rows(&sample.cover(parent)).for_each(|row| rows.push(row as u32));

        let mut scan = Scan::new(projection, factory, &rows);
        let (mut proposals, mut hopeful, kind) =
            (Vec::new(), Vec::new(), Kind::Extensions(parent.clone()));
        let columns = resting.hopeful(&kind).unwrap_or(columns);
        // A replaced member's own test may move. On other columns, a test may replace the first one's.
        let own = replaceable
            .iter()
            .filter_map(|&(member, test)| Some((test?.column, Some(member), test)));
        let first =
            replaceable.first().filter(|_| !parent.tests().is_empty()).map(|&(member, _)| member);
        let is_rest = replaceable.is_empty() && !parent.tests().is_empty();
        let others = columns.iter().filter(|&&column| {
            own.clone().all(|own| own.0 != column)
                && (!is_rest || parent.tests()[0].column == column)
        });
        let mut others: Vec<usize> = others.copied().collect();
        if !parent.tests().is_empty() {
            screen(&mut others, &rows, projection, sample, workers)?;
        }
        let edits = own.clone().chain(others.into_iter().map(|column| (column, first, None)));
        let edits: Vec<Edit> = edits.collect();
        let bests = sample.isa.vectorize(
            #[inline(always)]
            || scan.columns(&edits),
        );
        for (&(column, ..), best) in edits.iter().zip(bests) {
            // A set that only narrows the parent's takes its place.
            let mut kept = parent.tests().to_vec();
            kept.retain(|test| test.column != column || sample.binned[column].is_ordered());
            let parent_penalty = factory.penalties.extension(&kept, column).total() as f32;
            let net = best.into_iter().flatten().map(|(gain, test)| (gain - parent_penalty, test));
            let promising = net.filter(|&(gain, _)| gain > 0.0);
            for (gain, test) in promising {
                proposals.push((gain, parent.and(test)));
                hopeful.push(column);
            }
        }
        if own.count() > 0 && !parent.tests().is_empty() {
            proposals.push((0.0, parent.clone()));
        }
        hopeful.sort_unstable();
        hopeful.dedup();
        Ok((proposals, kind, hopeful))
    })?;
    let mut all = Vec::new();
    for scan in scans {
        let (proposals, kind, hopeful) = scan?;
        all.extend(proposals);
        resting.note(kind, hopeful);
    }
    Ok(all)
}

/// Where a large model makes each scan dear, keeps the columns that best split the residuals of
/// some `rows`. That takes no account of the members, and so costs the same however many they are.
fn screen(
    columns: &mut Vec<usize>,
    rows: &[u32],
    projection: &Projection,
    sample: &Sample,
    workers: Workers,
) -> Result<()> {
    let span = projection.stride / projection.outputs();
    let kept = (SCANNED_LANES / span).max(LEAST_SCANNED);
    if span <= UNSCREENED_SPAN || columns.len() <= kept {
        return Ok(());
    }
    let mut gains = vec![0.0; sample.binned.len()];
    for output in 0..projection.outputs() {
        let sums = |&row: &u32| {
            let scalar = |which| projection.scalar(projection.row(row as usize), output, which);
            (row, Sums(scalar(RESIDUAL), scalar(CURVATURE)))
        };
        let node = Node::new(rows.iter().map(sums).collect());
        for (gain, test) in node.splits(columns, sample, workers)?.into_iter().flatten() {
            gains[test.column] += gain;
        }
    }
    columns.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    columns.truncate(kept);
    Ok(())
}

/// The cut in the middle of a slope, if that is so short that it may stand for a step there.
fn as_step(&Slope { column, clip, .. }: &Slope, binned: &[Binned]) -> Option<Test> {
    let binned = &binned[column];
    let (low, high) = (binned.bin_of(clip.bounds.0), binned.bin_of(clip.bounds.1));
    let inner: Vec<u8> = binned
        .coarse
        .ends
        .iter()
        .copied()
        .filter(|end| (low.saturating_add(1)..high).contains(end))
        .collect();
    let middle = *inner.get(inner.len() / 2).filter(|_| inner.len() <= STEP_CUTS)?;
    Some(Test { column, bins: Bins::Above(middle), missing: false })
}

fn parents(members: &[Candidate], binned: &[Binned], max_conditions: usize) -> Parents {
    let mut parents = Parents::from([(Rule::default(), Vec::new())]);
    for (member, term) in members.iter().enumerate() {
        if let Some(step) = term.lone_slope().and_then(|slope| as_step(slope, binned)) {
            parents.entry(Rule::default()).or_default().push((member, Some(step)));
        }
        let Some(rule) = term.own_rule() else { continue };
        for (position, &test) in rule.tests().iter().enumerate() {
            parents.entry(rule.without(position)).or_default().push((member, Some(test)));
        }
        if rule.tests().len() < max_conditions {
            parents.entry(rule.clone()).or_default().insert(0, (member, None));
        }
    }
    // A new set may not cross a column's own, so it is sought among the categories that they leave.
    let mut unlisted: BTreeMap<usize, Rule> = BTreeMap::new();
    for rule in members.iter().filter_map(Candidate::own_rule) {
        if let [test @ Test { column, bins: Bins::Among(_), .. }] = *rule.tests() {
            let rest = unlisted.entry(column).or_default();
            *rest = rest.and(test.opposite(&binned[column]));
        }
    }
    unlisted.into_values().for_each(|rest| {
        parents.entry(rest).or_default();
    });
    parents
}
