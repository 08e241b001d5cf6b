//! Where a search starts: the sample, the forest's candidates, and SR3's choice among them.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, Demands, Factory};
use super::projection::Projection;
use super::propose::forest::{self, Plan, Ranking};
use super::propose::pairs;
use super::rule::Rule;
use super::sample::Sample;
use super::{Search, Settings};
use crate::binning::{Binned, Kind, Roundness};
use crate::data::Table;
use crate::glm::{Feature, Outputs, Target};
use crate::score::cover;
use crate::sr3::Relaxation;
use crate::sr3::path::{Path, Penalty};
use crate::term::Term;
use crate::tuning::Tuning;
use crate::tuning::start::{
    LINEAR_COLUMNS, MAX_ROWS, MIN_SAMPLE, STARTING_TERMS, UNPOLISHED_TERMS,
};
use crate::workers::Workers;
use crate::{Column, Result};

impl Search {
    /// The sample, and the forest's rules and ranking of columns, after any that it missed.
    pub(super) fn sample_and_forest<'a>(
        &self,
        table: Table<'a>,
        target: &Target,
        workers: Workers,
    ) -> Result<(Sample<'a>, Ranking)> {
        let fewest = MIN_SAMPLE.0.max(MIN_SAMPLE.1 * target.outputs());
        let limit = Projection::max_rows(self.settings.max_terms, target.outputs())
            .max(fewest)
            .min(MAX_ROWS);
        let mut sample = Sample::new(
            table,
            &self.kinds,
            target,
            (limit, self.settings.seed),
            &self.settings.tuning,
            workers,
        )?;
        if sample.binned.iter().any(Binned::is_grouped) {
            let residuals = self.forest(&sample, |binned| !binned.is_grouped(), workers)?.1;
            sample.regroup(&self.kinds, &residuals);
        }
        if !self.settings.grow {
            return Ok((sample, Ranking::default()));
        }
        let (mut ranking, residuals) = self.forest(&sample, |_| true, workers)?;
        if self.settings.max_conditions > 1 {
            let pairs = pairs::strongest(&sample, &ranking.columns, &residuals, workers)?;
            let missed: Vec<Rule> = pairs.iter().flat_map(|pair| pair.quadrants(&sample)).collect();
            let reads =
                |column: usize| missed.iter().flat_map(Rule::tests).any(|it| it.column == column);
            ranking.columns.sort_by_key(|&column| !reads(column));
            ranking.rules.splice(0..0, missed);
        }
        Ok((sample, ranking))
    }

    /// The intercept, the required terms, and then the incumbents or else those `chosen`.
    pub(super) fn first_members(
        &self,
        factory: &Factory,
        pool: &[Candidate],
        chosen: Vec<Candidate>,
    ) -> Vec<Candidate> {
        let mut members = vec![factory.intercept()];
        members.extend(pool.iter().filter(|term| term.required).cloned());
        let mut optional: Vec<_> = pool.iter().filter(|term| term.is_incumbent).collect();
        if optional.is_empty() {
            optional = chosen.iter().filter(|term| !term.required).collect();
        }
        self.admit(factory, &mut members, optional);
        members
    }

    /// Adds to the `members` each of some terms for which there is room.
    pub(super) fn admit<'a>(
        &self,
        factory: &Factory,
        members: &mut Vec<Candidate>,
        terms: impl IntoIterator<Item = &'a Candidate>,
    ) {
        for term in terms {
            let has_room = members.len() <= self.settings.max_terms;
            if has_room && !members.iter().any(|member| factory.clash(member, term)) {
                members.push(term.clone());
            }
        }
    }

    fn forest(
        &self,
        sample: &Sample,
        uses: impl Fn(&Binned) -> bool,
        workers: Workers,
    ) -> Result<(Ranking, Outputs)> {
        let columns = (0..sample.binned.len()).filter(|&at| uses(&sample.binned[at])).collect();
        let Tuning { trees, learning_rate, .. } = self.settings.tuning;
        let plan = Plan {
            trees,
            depth: self.settings.max_conditions,
            learning_rate,
            seed: Some(self.settings.seed),
        };
        forest::grow(sample, columns, sample.residuals.clone(), plan, workers)
    }

    /// The caller's rules, but for any that divide too few rows from the rest.
    pub(super) fn given(
        &self,
        factory: &Factory,
        columns: &[Column],
        workers: Workers,
    ) -> Result<Vec<Candidate>> {
        let terms: Vec<Term> = self.given.iter().map(|given| given.term.clone()).collect();
        let rows = columns.first().map_or(1, Column::len);
        let sets = cover(&terms, columns, rows, workers)?;
        let given = self.given.iter().zip(&sets).enumerate();
        Ok(given.filter_map(|(at, (given, rows))| factory.given(at, given, rows)).collect())
    }

    /// The first rules that divide the rows in different ways; of those alike, the cheapest.
    pub(super) fn rules(
        &self,
        factory: &Factory,
        given: Vec<Candidate>,
        grown: Vec<&Rule>,
        workers: Workers,
    ) -> Result<Vec<Candidate>> {
        let grown = grown.into_iter().filter_map(|rule| factory.rule(rule.clone()));
        let limit = self.settings.r_max
            + self.given.iter().filter(|it| it.required || it.incumbent).count();
        let mut rules: Vec<Candidate> = Vec::new();
        let mut keys = FxHashMap::default();
        for rule in given.into_iter().chain(grown) {
            workers.check()?;
            let position = *keys.entry(rule.key).or_insert(rules.len());
            if position == rules.len() || rule.required {
                rules.push(rule);
            } else if rule.penalty.total() < rules[position].penalty.total()
                && !rules[position].required
            {
                rules[position] = rule;
            }
            if rules.len() == limit {
                break;
            }
        }
        Ok(rules)
    }

    /// The most columns that may have linear terms.
    pub(super) fn most_linear(&self) -> usize {
        LINEAR_COLUMNS.max(2 * self.settings.max_terms)
    }

    /// A term for each number column; of many, those that the forest used or that follow the target.
    pub(super) fn linear_terms(
        &self,
        factory: &Factory,
        favoured: &[usize],
        workers: Workers,
    ) -> Result<Vec<Candidate>> {
        let Sample { target, binned, positions, .. } = factory.sample;
        // A rule says more plainly what a line through two values would.
        let least_cuts = if self.settings.grow { 2 } else { 1 };
        let is_eligible = |&column: &usize| {
            self.settings.linear
                && matches!(
                    self.kinds[positions[column]],
                    Some(Kind::Ordered(Roundness::Decimal | Roundness::Listed(_)))
                )
                && binned[column].cuts().len() >= least_cuts
        };
        let (required, others): (Vec<usize>, Vec<usize>) = (0..factory.sample.own_columns())
            .partition(|&column| {
                factory.demands[column].linear || factory.demands[column].needs_log
            });
        let mut columns: Vec<usize> = others.into_iter().filter(is_eligible).collect();
        let limit = self.most_linear();
        let workers = workers.for_work(columns.len() * target.rows * 4);
        if columns.len() > limit {
            let mut ranked = workers.map(columns, |column| {
                let covariance = |it: Candidate| factory.sample.covariance_with_target(&it.feature);
                let covariance: f64 = factory.line(column).map_or(0.0, covariance);
                (std::cmp::Reverse((favoured.contains(&column), covariance.to_bits())), column)
            })?;
            ranked.sort_unstable();
            columns = ranked[..limit].iter().map(|&(_, column)| column).collect();
        }
        let mut lines = workers.map(columns, |column| factory.line(column))?;
        for column in required {
            let Demands { linear, needs_log, .. } = factory.demands[column];
            lines.extend(linear.then(|| factory.line(column)));
            lines.extend(needs_log.then(|| factory.logarithm(column)));
        }
        Ok(lines.into_iter().flatten().collect())
    }

    /// A column's line or, if that follows the target more closely, its logarithm.
    pub(super) fn straightest(&self, line: &Candidate, factory: &Factory) -> Candidate {
        let column = line.columns().find(|&it| factory.demands[it].may_log && !line.required);
        let closeness = |term: &Candidate| factory.sample.covariance_with_target(&term.feature);
        let logarithm = column.and_then(|column| factory.logarithm(column));
        logarithm.filter(|it| closeness(it) > closeness(line)).unwrap_or_else(|| line.clone())
    }

    /// The terms that SR3 chooses, the strongest first, and its solution.
    pub(super) fn select(
        &self,
        candidates: &[Candidate],
        sample: &Sample,
        workers: Workers,
    ) -> Result<(Vec<Candidate>, Relaxation)> {
        let features: Vec<&Feature> = candidates.iter().map(|term| &*term.feature).collect();
        let factor = |term: &Candidate| {
            if term.required { 0.0 } else { (1.0 + term.penalty.total().max(0.0)).sqrt() }
        };
        let penalties: Vec<Penalty> = candidates
            .iter()
            .map(|term| Penalty { factor: factor(term), sign: term.sign })
            .collect();
        let response = (&sample.target, sample.weighted_residuals());
        let mut path = Path::new(&features, response, &penalties, self.settings.kappa, workers)?;
        // Under a budget on length the search decides how many terms there are.
        let Settings { max_terms, max_length, polish, lambda, .. } = self.settings;
        let terms = match max_length {
            Some(_) if lambda.is_none() && polish => STARTING_TERMS,
            Some(_) if lambda.is_none() => UNPOLISHED_TERMS,
            _ => max_terms,
        };
        let chosen = path.descend(terms.min(max_terms), lambda, workers)?;
        Ok((chosen.into_iter().map(|at| candidates[at].clone()).collect(), path.relaxation()))
    }
}
