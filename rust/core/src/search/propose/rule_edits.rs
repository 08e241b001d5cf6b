//! Proposes rules one edit away from the model's own: a condition added, dropped, moved or changed.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::resting::Resting;
use super::split::{Node, Sums};
use super::{Proposer, Round};
use crate::binning::Binned;
use crate::search::candidate::{Candidate, Factory};
use crate::search::projection::{
    COUNT, CURVATURE, Lanes, Projection, RESIDUAL, add_scaled, combine,
};
use crate::search::rule::{Bins, Rule, Test};
use crate::search::sample::Sample;
use crate::workers::Workers;
use crate::{Result, bits};

/// Up to this many lanes for an output, which hold 21 members, every column is scanned.
const UNSCREENED_SPAN: usize = 3;
/// Past that, the columns scanned times their lanes are about this many,
const SCANNED_LANES: usize = 64;
/// but the columns are never fewer than this.
const LEAST_SCANNED: usize = 2;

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
        let (mut proposals, mut hopeful, kind) = (Vec::new(), Vec::new(), Some(parent.clone()));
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

fn parents(members: &[Candidate], binned: &[Binned], max_conditions: usize) -> Parents {
    let mut parents = Parents::from([(Rule::default(), Vec::new())]);
    for (member, term) in members.iter().enumerate() {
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

/// The best test found so far if its rule is added, and if it takes a member's place.
type Best = [Option<(f32, Test)>; 2];

/// A column, the member that a test of it might replace, and that member's own test of it, whose
/// cut may then move finely.
type Edit = (usize, Option<usize>, Option<Test>);

/// The columns whose histograms are filled in one pass over the rows.
const GROUP: usize = 4;

/// Scores every test of some columns on the rows of one parent.
struct Scan<'a> {
    scorer: TestScorer<'a>,
    rows: &'a [u32],
    histogram: Vec<Lanes>,
    side: Vec<Lanes>,
}

struct TestScorer<'a> {
    projection: &'a Projection,
    factory: &'a Factory<'a>,
    replaced: Option<usize>,
    /// The least and greatest number of rows that a new rule may cover.
    sizes: (f32, f32),
    total: Vec<Lanes>,
    rest: Vec<Lanes>,
    best: Best,
}

impl<'a> Scan<'a> {
    fn new(projection: &'a Projection, factory: &'a Factory<'a>, rows: &'a [u32]) -> Self {
        let zeros = vec![Lanes::default(); projection.stride];
        let least = factory.min_rows();
        let sizes = (
            least as f32,
            factory.sample.rows().saturating_sub(least).min(rows.len().saturating_sub(1)) as f32,
        );
        let scorer = TestScorer {
            projection,
            factory,
            replaced: None,
            sizes,
            total: zeros.clone(),
            rest: zeros.clone(),
            best: [None; 2],
        };
        Self { scorer, rows, histogram: Vec::new(), side: zeros }
    }

    #[inline(always)]
    fn columns(&mut self, edits: &[Edit]) -> Vec<Best> {
        let (projection, sample) = (self.scorer.projection, self.scorer.factory.sample);
        let grid = |(column, _, current): Edit| {
            let binned = &sample.binned[column];
            if current.is_some() { &binned.fine } else { &binned.coarse }
        };
        let (mut bests, mut sums) = (Vec::new(), [const { Vec::new() }; GROUP]);
        for group in edits.chunks(GROUP) {
            match *group {
                [a] => projection.histograms(self.rows, [a].map(grid), &mut sums),
                [a, b] => projection.histograms(self.rows, [a, b].map(grid), &mut sums),
                [a, b, c] => projection.histograms(self.rows, [a, b, c].map(grid), &mut sums),
                [a, b, c, d] => projection.histograms(self.rows, [a, b, c, d].map(grid), &mut sums),
                _ => unreachable!("a group has one to four"),
            }
            for (&edit, sums) in group.iter().zip(&mut sums) {
                std::mem::swap(&mut self.histogram, sums);
                bests.push(self.column(edit, &grid(edit).ends));
            }
        }
        bests
    }

    /// Scores the tests of the column whose histogram it holds.
    #[inline(always)]
    fn column(&mut self, (column, replaced, current): Edit, ends: &[u8]) -> Best {
        let (projection, binned) =
            (self.scorer.projection, &self.scorer.factory.sample.binned[column]);
        self.scorer.total.fill(Lanes::default());
        for bin in self.histogram.chunks_exact(projection.stride) {
            add_scaled(1.0, bin, &mut self.scorer.total);
        }
        self.scorer.replaced = replaced;
        if binned.is_ordered() {
            self.cuts(column, binned, ends, current);
        } else {
            self.sets(column, current);
        }
        std::mem::take(&mut self.scorer.best)
    }

    #[inline(always)]
    fn cuts(&mut self, column: usize, binned: &Binned, ends: &[u8], current: Option<Test>) {
        let stride = self.side.len();
        // Fine cuts are worth scoring only in the coarse bins on each side of the current cut.
        let coarse = &binned.coarse.ends;
        let near = match current.map(|test| test.bins) {
            Some(Bins::Above(cut) | Bins::AtMost(cut)) => {
                coarse[coarse.partition_point(|&end| end < cut).saturating_sub(1)]
                    ..=coarse[coarse.partition_point(|&end| end <= cut)]
            }
            _ => 0..=u8::MAX,
        };
        for missing in [false, true].into_iter().take(1 + usize::from(binned.has_gaps)) {
            self.side.fill(Lanes::default());
            let bins = self.histogram.chunks_exact(stride).zip(&ends[..ends.len() - 1]);
            for (bin, &end) in bins.skip(usize::from(!missing)) {
                add_scaled(1.0, bin, &mut self.side);
                if near.contains(&end) || coarse.contains(&end) {
                    self.scorer
                        .both_sides(&self.side, Test { column, bins: Bins::AtMost(end), missing });
                }
            }
        }
    }

    /// Tries each category alone, each change of one to the current set, and runs by residual.
    #[inline(always)]
    fn sets(&mut self, column: usize, current: Option<Test>) {
        let Self { scorer, histogram, side, .. } = self;
        let (projection, replaced) = (scorer.projection, scorer.replaced);
        let bin = |bin: u8| &histogram[usize::from(bin) * projection.stride..][..projection.stride];
        let test = |set: u64| Test { column, bins: Bins::Among(set & !1), missing: set & 1 == 1 };
        let count = (histogram.len() / projection.stride) as u8;
        let mut present: Vec<u8> =
            (0..count).filter(|&at| projection.scalar(bin(at), 0, COUNT) > 0.0).collect();
        for &at in &present {
            scorer.both_sides(bin(at), test(1 << at));
        }
        if present.len() <= 3 {
            return;
        }
        if let Some(current) = current {
            let mut inside = vec![Lanes::default(); projection.stride];
            let mut set = 0;
            for &at in present.iter().filter(|&&at| current.passes(at)) {
                add_scaled(1.0, bin(at), &mut inside);
                set |= 1 << at;
            }
            for &at in &present {
                combine(&inside, if current.passes(at) { -1.0 } else { 1.0 }, bin(at), side);
                scorer.both_sides(side, test(set ^ 1 << at));
            }
        }
        let residual = |at: u8, output| projection.residual_without(bin(at), output, replaced);
        let mean = |at: u8, output| {
            residual(at, output)
                / (projection.scalar(bin(at), output, CURVATURE) + projection.ridges.0)
        };
        let split_gain =
            |output| present.iter().map(|&at| residual(at, output) * mean(at, output)).sum::<f32>();
        let output = (0..projection.outputs())
            .map(|output| (split_gain(output).to_bits(), output))
            .max()
            .map_or(0, |best| best.1);
        present.sort_by(|&a, &b| mean(a, output).total_cmp(&mean(b, output)));
        side.fill(Lanes::default());
        let mut set = 0;
        for &at in &present[..present.len() - 1] {
            add_scaled(1.0, bin(at), side);
            set |= 1 << at;
            scorer.both_sides(side, test(set));
        }
    }
}

impl TestScorer<'_> {
    /// Scores a test whose rows sum to `side`, and its opposite.
    #[inline(always)]
    fn both_sides(&mut self, side: &[Lanes], test: Test) {
        let (projection, binned) = (self.projection, &self.factory.sample.binned[test.column]);
        combine(&self.total, -1.0, side, &mut self.rest);
        for (sum, test) in [(side, test), (&self.rest, test.opposite(binned))] {
            if !(self.sizes.0..=self.sizes.1).contains(&projection.scalar(sum, 0, COUNT))
                || self.factory.spans_codes(&test)
            {
                continue;
            }
            let square = |output| (projection.scalar(sum, output, CURVATURE), projection.ridges.0);
            let (added, replacing) = projection.gains(sum, square, self.replaced);
            let penalty = self.factory.penalties.choice(&test).total() as f32;
            for (best, gain) in self.best.iter_mut().zip([added - penalty, replacing - penalty]) {
                if best.is_none_or(|(best, _)| gain > best) {
                    *best = Some((gain, test));
                }
            }
        }
    }
}
