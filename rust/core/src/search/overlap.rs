//! Conditions, and pairs of terms, that nobody would write together.

use super::candidate::{Candidate, Factory};
use super::rule::{Bins, Rule, Test};
use super::sample::Sample;
use crate::bits;
use crate::glm::Feature;

impl Factory<'_> {
    /// Whether a model may hold only one of two terms.
    pub fn clash(&self, first: &Candidate, second: &Candidate) -> bool {
        let slopes_clash = first.slope().zip(second.slope()).is_some_and(|(a, b)| {
            // The caller's own slope is not to be bent, which would be to replace it for free.
            let is_bent = (a.column, &a.rule) == (b.column, &b.rule) && a.clip.overlaps(b.clip);
            a.clashes(b)
                || (is_bent && [first, second].iter().any(|it| it.required || it.is_incumbent))
        });
        first.key == second.key
            || slopes_clash
            || self.cross(first, second)
            || self.crowd(first, second)
    }

    /// Whether one term may read two columns.
    pub fn may_join(&self, one: usize, other: usize) -> bool {
        // A stretch of dates and a weekday would pick out single days again.
        let is_own_date =
            |part: usize, date: usize| self.demands[part].date == Some(self.sample.positions[date]);
        !(self.demands[one].alone
            || self.demands[other].alone
            || is_own_date(one, other)
            || is_own_date(other, one))
    }

    /// Whether a rule on several columns may be offered.
    pub(super) fn may_interact(&self, rule: &Rule) -> bool {
        let Sample { binned, isa, .. } = self.sample;
        // If hardly a row fails both of two tests, their conjunction is only their sum in disguise.
        let is_sum = |pair: [&Test; 2]| {
            let mut neither = bits::all(self.sample.rows());
            for test in pair {
                test.opposite(&binned[test.column]).keep(*isa, &binned[test.column], &mut neither);
            }
            (isa.count_both(&neither, &neither) as usize) < self.few_rows
        };
        let may_join = |one: &Test, other: &Test| {
            one.column >= other.column
                || (self.may_join(one.column, other.column) && !is_sum([one, other]))
        };
        rule.tests().iter().all(|one| rule.tests().iter().all(|other| may_join(one, other)))
    }

    /// Whether two of a column's own rules overlap in part, or differ in too few rows. Those that
    /// are nested or disjoint form a laminar family, which can be restated without overlap.
    fn cross(&self, first: &Candidate, second: &Candidate) -> bool {
        let (Feature::Bits(one), Feature::Bits(other)) = (&*first.feature, &*second.feature) else {
            return false;
        };
        first.only_column.is_some() && first.only_column == second.only_column && {
            let count = |a, b| self.sample.isa.count_both(a, b) as usize;
            let (both, sizes) = (count(one, other), (count(one, one), count(other, other)));
            let neither = self.sample.rows() + both - sizes.0 - sizes.1;
            let cells = [both, sizes.0 - both, sizes.1 - both, neither];
            !cells.contains(&0) || cells.iter().any(|rows| (1..self.min_rows()).contains(rows))
        }
    }

    /// Whether two terms' cuts of one column enclose less than its least span.
    pub(super) fn crowd(&self, first: &Candidate, second: &Candidate) -> bool {
        self.spaced_cuts(first).any(|(column, cut)| {
            let is_near =
                |other: f64| other != cut && (other - cut).abs() < self.demands[column].span;
            self.spaced_cuts(second).any(|(at, other)| at == column && is_near(other))
        })
    }

    fn spaced_cuts(&self, term: &Candidate) -> impl Iterator<Item = (usize, f64)> {
        let tests = term.own_rule().into_iter().flat_map(|rule| rule.tests());
        tests.filter(|test| self.demands[test.column].span > 0.0).filter_map(|test| {
            let (Bins::Above(cut) | Bins::AtMost(cut)) = test.bins else { return None };
            let cuts = self.sample.binned[test.column].cuts();
            Some((test.column, cuts.get(usize::from(cut).checked_sub(1)?)?.value))
        })
    }
}
