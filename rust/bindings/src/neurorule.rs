//! NeuroRule.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rulemill_core::Error;
use rulemill_core::neurorule::data::{Input, Targets, Test};
use rulemill_core::neurorule::fit::{Fitted, Pruning, Settings, fit};
use rulemill_core::neurorule::literals::Rule;
use rulemill_core::neurorule::network::Link;
use rulemill_core::neurorule::refine::Limits;
use rulemill_core::neurorule::train::Decay;
use rulemill_core::tuning::Tuning;

use crate::run::{interruptible, tuning};
use crate::table::Values;

/// A cut, and whether a missing value is above it. A level has none.
type Cut = Option<(f64, bool)>;
/// Literals, each as its inputs and whether one of them is on, and a label.
type RuleOutput = (Vec<(Vec<usize>, bool)>, usize);

#[derive(FromPyObject)]
pub struct SettingsInput {
    n_hidden: usize,
    n_starts: usize,
    seed: u64,
    weight_decay: (f64, f64),
    condition_cost: f64,
    refine: bool,
    chimerge_level: Option<f64>,
    accuracy_floor: Option<f64>,
    layered: bool,
    max_values: Option<usize>,
    max_terms: Option<usize>,
    max_conditions: Option<usize>,
    min_rows: Option<usize>,
    rows_per_weight: Vec<f64>,
    threads: usize,
    tuning: BTreeMap<String, f64>,
}

impl<'a> From<&'a SettingsInput> for Settings<'a> {
    fn from(input: &'a SettingsInput) -> Self {
        let limit = |most: Option<usize>| most.unwrap_or(usize::MAX);
        Self {
            n_units: input.n_hidden,
            n_starts: input.n_starts,
            seed: input.seed,
            decay: Decay { count: input.weight_decay.0, size: input.weight_decay.1 },
            pruning: input
                .accuracy_floor
                .map_or(Pruning::Penalised(input.condition_cost), Pruning::Floor),
            slide: input.chimerge_level.is_none(),
            refine: input.refine,
            max_values: limit(input.max_values),
            layered: input.layered,
            min_rows: input.min_rows,
            rows_per_weight: &input.rows_per_weight,
            tuning: Tuning::DEFAULT,
            limits: Limits {
                rules: limit(input.max_terms),
                conditions: limit(input.max_conditions),
            },
        }
    }
}

#[derive(IntoPyObject)]
pub struct Output {
    inputs: Vec<(usize, Cut)>,
    incoming: Vec<(usize, usize, f64)>,
    outgoing: Vec<(usize, usize, f64)>,
    hidden_bias: Vec<f64>,
    output_bias: Vec<f64>,
    values: Vec<Vec<f64>>,
    units: Vec<(Vec<RuleOutput>, usize)>,
    rules: Vec<RuleOutput>,
    default: usize,
    path: Vec<(usize, usize, usize, f64, f64)>,
    chosen: usize,
    refined: bool,
}

impl From<Fitted> for Output {
    fn from(
        Fitted { network, values, units, literals, list, path, chosen, refined }: Fitted,
    ) -> Self {
        let links =
            |links: &[Link]| links.iter().map(|link| (link.from, link.to, link.weight)).collect();
        let literal = |&at: &usize| (literals[at].inputs.clone(), literals[at].on);
        let rules = |rules: &[Rule]| {
            rules
                .iter()
                .map(|rule| (rule.literals.iter().map(literal).collect(), rule.label))
                .collect()
        };
        let input = |input: &Input| match input.test {
            Test::Level => (input.id, None),
            Test::Above { cut, missing } => (input.id, Some((cut, missing))),
        };
        Self {
            inputs: network.inputs.iter().map(input).collect(),
            incoming: links(&network.incoming),
            outgoing: links(&network.outgoing),
            hidden_bias: network.hidden_bias,
            output_bias: network.output_bias,
            values,
            units: units.iter().map(|unit| (rules(&unit.rules), unit.n_subnetworks)).collect(),
            rules: rules(&list.rules),
            default: list.default,
            path: path
                .iter()
                .map(|step| (step.n_links, step.n_inputs, step.n_units, step.loss, step.accuracy))
                .collect(),
            chosen,
            refined,
        }
    }
}

/// `code` is each input's rows, and its column and cut. `rows` is labels, weights and class count.
#[pyfunction]
pub fn fit_neurorule<'py>(
    py: Python<'py>,
    values: Values<'py>,
    code: (PyReadonlyArray2<'py, u64>, Vec<(usize, Cut)>),
    rows: (PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, f64>, usize),
    settings: SettingsInput,
    progress: Option<Py<PyAny>>,
) -> PyResult<Output> {
    let columns = values.doubles()?;
    let sets = code.0.as_array();
    let inputs = sets.outer_iter().zip(code.1).enumerate().map(|(id, (rows, (column, cut)))| {
        let test = cut.map_or(Test::Level, |(cut, missing)| Test::Above { cut, missing });
        Input { id, column, test, rows: rows.iter().copied().collect() }
    });
    let inputs: Vec<Input> = inputs.collect();
    let targets =
        Targets { labels: rows.0.as_slice()?, weights: rows.1.as_slice()?, n_classes: rows.2 };

    // Ctrl-C may land inside the callback, so what that raises must end the fit.
    let raised = OnceLock::new();
    let report = |share: f64| {
        if let Some(progress) = &progress
            && let Err(error) = Python::attach(|py| progress.call1(py, (share,)).map(drop))
        {
            raised.get_or_init(|| error);
        }
        raised.get().map_or(Ok(()), |_| Err(Error::Interrupted))
    };
    let choices = Settings { tuning: tuning(&settings.tuning)?, ..(&settings).into() };
    let fitted = interruptible(py, (settings.threads, &columns), |workers| {
        fit(&inputs, &columns, targets, choices, workers, &report)
    });
    raised.into_inner().map_or_else(|| fitted.map(Output::from), Err)
}
