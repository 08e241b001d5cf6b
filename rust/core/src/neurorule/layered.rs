//! The paper's extraction: rules from hidden values to classes and from inputs to hidden values,
//! multiplied out. A unit with many inputs is first explained by a network of its own.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::cluster::{Discrete, discretise};
use super::cover::{Cover, DEFAULTS};
use super::data::{Input, Patterns, Targets};
use super::literals::{Literal, Rule, RuleList};
use super::network::Network;
use super::prune::Problem;
use super::published::{meets, prune_to_floor};
use super::train::Trainer;
pub use super::tuning::{MAX_DIRECT_INPUTS, MAX_MERGED_RULES};
use crate::bits::{is_empty, without};
use crate::{Error, Result, bits};

/// When a hidden unit takes each of its values.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct UnitRules {
    /// Rules that hold in any order, labelled with positions among the unit's values.
    pub rules: Vec<Rule>,
    /// The sub-networks, at any depth, through which they were found.
    pub n_subnetworks: usize,
}

/// Explains a network and its sub-networks, all in terms of the network's own patterns.
pub struct Layers<'a, 'b> {
    /// Trains the sub-networks.
    pub trainer: &'a mut Trainer<'b>,
    /// The network.
    pub network: &'a Network,
    /// Its patterns.
    pub patterns: &'a Patterns,
    /// The literals of its inputs.
    pub literals: &'a [Literal],
    /// Seeds the sub-networks. Without it there are none.
    pub seed: Option<u64>,
}

impl<'a, 'b: 'a> Layers<'a, 'b> {
    /// The rules of each of the network's units; none for one that has over `most_inputs`.
    pub fn units(&mut self, discrete: &Discrete, most_inputs: usize) -> Result<Vec<UnitRules>> {
        let network = self.network;
        let explain = |(unit, codes): (usize, &Vec<usize>)| match network.inputs_of(unit) {
            inputs if inputs.len() > most_inputs => Ok(UnitRules::default()),
            inputs => self.explain(&inputs, codes, usize::MAX),
        };
        discrete.codes.iter().enumerate().map(explain).collect()
    }

    /// The merged rules as a list, with the default that leaves it shortest.
    pub fn list(&self, discrete: &Discrete, units: &[UnitRules]) -> Result<RuleList> {
        let cover = self.cover(self.literals, &discrete.labels);
        let merged = self.merge(&discrete.codes, &discrete.labels, units)?;
        let size_of = |label| {
            merged
                .iter()
                .filter(|rule| rule.label == label)
                .map(|rule| rule.literals.len())
                .sum::<usize>()
        };
        let lists = cover.labels_by_weight().into_iter().take(DEFAULTS).map(|default| {
            let mut rules: Vec<Rule> =
                merged.iter().filter(|rule| rule.label != default).cloned().collect();
            rules.sort_by_cached_key(|rule| (size_of(rule.label), rule.label));
            cover.simplify(RuleList { rules, default })
        });
        let shortest = lists
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .min_by_key(|list| cover.size(list) + list.rules.len());
        Ok(shortest.expect("some pattern has a label"))
    }

    fn cover<'c>(&'c self, literals: &'c [Literal], labels: &'c [usize]) -> Cover<'c> {
        Cover::new(self.trainer.workers, literals, self.patterns, labels)
    }

    /// Rules from `inputs` to `codes`. Sub-networks nest only while their units get fewer inputs.
    fn explain(
        &mut self,
        inputs: &[usize],
        codes: &[usize],
        parent_inputs: usize,
    ) -> Result<UnitRules> {
        if let Some(seed) = self.seed
            && (MAX_DIRECT_INPUTS + 1..parent_inputs).contains(&inputs.len())
            && let Some(found) = self.through_subnetwork(inputs, codes, seed)?
        {
            return Ok(found);
        }
        let rules = self.cover(self.literals, codes).reading(inputs).perfect_rules()?;
        Ok(UnitRules { rules, n_subnetworks: 0 })
    }

    /// Nothing, unless a sub-network learns `codes` without error.
    fn through_subnetwork(
        &mut self,
        inputs: &[usize],
        codes: &[usize],
        seed: u64,
    ) -> Result<Option<UnitRules>> {
        let n_classes = codes.iter().max().map_or(0, |last| last + 1);
        if n_classes < 2 {
            return Ok(None);
        }
        let targets =
            Targets { labels: codes, weights: &self.patterns.weights[..codes.len()], n_classes };
        let input = |&id: &usize| Input {
            id,
            rows: self.patterns.bits[id].as_slice().into(),
            ..self.network.inputs[id]
        };
        let own_inputs: Vec<Input> = inputs.iter().map(input).collect();
        let problem = Problem { inputs: &own_inputs, targets, n_units: n_classes.clamp(3, 8) };
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (network, path) = prune_to_floor(self.trainer, problem, 1.0, &mut rng)?;
        if !meets(path[0].accuracy, 1.0) {
            return Ok(None);
        }
        let patterns = Patterns::new(&network.inputs, targets);
        let discrete = discretise(
            &mut self.trainer.backprop,
            &network,
            &patterns,
            0.0,
            usize::MAX,
            self.trainer.workers,
        )?;
        let Discrete { codes: hidden, labels, .. } = discrete.at(&patterns.of_row);
        if labels != codes {
            return Ok(None);
        }
        let mut units = Vec::new();
        for (unit, codes) in hidden.iter().enumerate() {
            let read: Vec<usize> =
                network.inputs_of(unit).iter().map(|&at| network.inputs[at].id).collect();
            units.push(self.explain(&read, codes, inputs.len())?);
        }
        let n_subnetworks = 1 + units.iter().map(|unit| unit.n_subnetworks).sum::<usize>();
        Ok(Some(UnitRules { rules: self.merge(&hidden, codes, &units)?, n_subnetworks }))
    }

    /// Finds rules from `hidden` values to `labels`, and substitutes the units' rules into them.
    fn merge(
        &self,
        hidden: &[Vec<usize>],
        labels: &[usize],
        units: &[UnitRules],
    ) -> Result<Vec<Rule>> {
        let (mut meanings, mut has_value) = (Vec::new(), Vec::new());
        for (unit, codes) in hidden.iter().enumerate() {
            for value in 0..codes.iter().max().map_or(0, |last| last + 1) {
                let patterns = bits::pack(codes.iter().map(|&code| code == value));
                has_value.push(Literal {
                    inputs: Vec::new(),
                    on: true,
                    slot: meanings.len(),
                    patterns,
                });
                meanings.push((unit, value));
            }
        }
        let cover = self.cover(self.literals, labels);
        let mut merged = Vec::new();
        for Rule { literals, label } in self.cover(&has_value, labels).perfect_rules()? {
            let mut products = vec![Vec::new()];
            for (unit, value) in literals.into_iter().map(|at| meanings[at]) {
                let ways: Vec<&Rule> =
                    units[unit].rules.iter().filter(|rule| rule.label == value).collect();
                products = multiply(&cover, &products, &ways, MAX_MERGED_RULES - merged.len())?;
            }
            let negatives = without(&cover.everything, &cover.members[label]);
            merged.extend(products.into_iter().map(|mut literals| {
                cover.shorten(&mut literals, &negatives);
                Rule { literals, label }
            }));
        }
        let width =
            |rule: &Rule| bits::rows(&cover.matching(&rule.literals, &cover.everything)).count();
        merged.sort_by_cached_key(|rule| (rule.label, std::cmp::Reverse(width(rule))));
        cover.drop_subsumed(&mut merged);
        Ok(merged)
    }
}

/// Each product joined with each way, less those that no pattern meets.
fn multiply(
    cover: &Cover,
    products: &[Vec<usize>],
    ways: &[&Rule],
    room: usize,
) -> Result<Vec<Vec<usize>>> {
    let mut joined = Vec::new();
    for product in products {
        cover.workers.check()?;
        let matched = cover.matching(product, &cover.everything);
        let possible =
            ways.iter().filter(|way| !is_empty(&cover.matching(&way.literals, &matched)));
        joined.extend(possible.map(|way| [product.as_slice(), &way.literals].concat()));
        if joined.len() > room {
            return Err(Error::Invalid(format!(
                "merging the layers' rules passed the limit of {MAX_MERGED_RULES} conjunctions; \
                 lower accuracy_floor or max_values, or use extraction='direct'"
            )));
        }
    }
    Ok(joined)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workers::Workers;

    #[test]
    fn multiplying_out_drops_impossible_products_and_stops_at_its_limit() {
        let patterns = Patterns::new(&[], Targets { labels: &[0], weights: &[1.0], n_classes: 2 });
        let literal = |set| Literal { inputs: Vec::new(), on: true, slot: 0, patterns: vec![set] };
        let literals = [literal(1), literal(0)];
        let cover = Cover::new(Workers::uninterrupted(1), &literals, &patterns, &[0]);
        let [met, unmet] = [0, 1].map(|at| Rule { literals: vec![at], label: 0 });
        let (products, ways) = (vec![Vec::new(); 3], [&met, &unmet, &met]);
        assert_eq!(multiply(&cover, &products, &ways, 6), Ok(vec![vec![0]; 6]));
        let error = multiply(&cover, &products, &ways, 5).unwrap_err();
        assert!(error.to_string().contains("limit of 20000 conjunctions"));
    }
}
