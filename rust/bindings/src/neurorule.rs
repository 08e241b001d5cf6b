//! NeuroRule.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rulemill_core::binning::{Kind, Roundness};
use rulemill_core::data::Groups;
use rulemill_core::neurorule::coding::Coder;
use rulemill_core::neurorule::data::{Input, Targets};
use rulemill_core::neurorule::literals::{Limits, Rule};
use rulemill_core::neurorule::network::Link;
use rulemill_core::neurorule::run::{Fitted, Run, Settings};
use rulemill_core::neurorule::train::Decay;
use rulemill_core::neurorule::tuning::Tuning;
use rulemill_core::neurorule::{fit, published};
use rulemill_core::{Column, Error, Result};

use crate::run::{interruptible, threads_for, to_python};
use crate::table::Values;

/// Labels, weights and the number of classes.
type Rows<'py> = (PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, f64>, usize);
/// A column's position, its number of categories, its only cuts and its round dates.
type ColumnInput = (usize, Option<usize>, Option<Vec<f64>>, Option<Vec<Vec<f64>>>);
/// A column, and its cut or else its categories, and whether a missing value passes.
type BitOutput = (usize, (Option<f64>, Vec<usize>, bool));
/// Literals, each as its inputs and whether one of them is on, and a label.
type RuleOutput = (Vec<(Vec<usize>, bool)>, usize);

#[derive(FromPyObject)]
pub struct SettingsInput {
    n_hidden: Option<usize>,
    n_starts: usize,
    seed: u64,
    weight_decay: Option<(f64, f64)>,
    condition_cost: f64,
    refine: bool,
    layered: bool,
    max_values: Option<usize>,
    max_terms: Option<usize>,
    max_conditions: Option<usize>,
    min_rows: Option<usize>,
    threads: usize,
    tuning: BTreeMap<String, f64>,
}

impl SettingsInput {
    fn read(&self) -> PyResult<Settings> {
        let tuning = Tuning::with(&self.tuning).map_err(to_python)?;
        let limit = |most: Option<usize>| most.unwrap_or(usize::MAX);
        Ok(Settings {
            n_units: self.n_hidden,
            n_starts: self.n_starts,
            seed: self.seed,
            decay: self.weight_decay.map(|(count, size)| Decay { count, size }),
            condition_cost: self.condition_cost,
            refine: self.refine,
            max_values: limit(self.max_values),
            layered: self.layered,
            min_rows: self.min_rows,
            limits: Limits { rules: limit(self.max_terms), conditions: limit(self.max_conditions) },
            tuning,
        })
    }
}

#[derive(IntoPyObject)]
pub struct Output {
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
        Self {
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

/// The default method. Returns the fit and its network's inputs.
#[pyfunction]
pub fn fit_neurorule<'py>(
    py: Python<'py>,
    values: Values<'py>,
    usable: Vec<ColumnInput>,
    groups: Option<(PyReadonlyArray1<'py, u32>, Option<usize>)>,
    rows: Rows<'py>,
    settings: SettingsInput,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Output, Vec<BitOutput>)> {
    let columns = values.doubles()?;
    let groups = match &groups {
        Some((labels, key)) => Some(Groups { labels: labels.as_slice()?, key: *key }),
        None => None,
    };
    with_run(py, &columns, rows, &settings, progress, |run| {
        let coder = |(at, n_categories, cuts, dates): ColumnInput| {
            let listed = cuts.map(Roundness::Only).or(dates.map(Roundness::Listed));
            let ordered = Kind::Ordered(listed.unwrap_or(Roundness::Decimal));
            Coder::new(
                at,
                &columns[at],
                &n_categories.map_or(ordered, Kind::Categories),
                run.targets,
            )
        };
        let mut coders = run.workers.map(usable, coder)?;
        coders.retain(|coder| coder.binned.varies);
        let fitted = fit::fit(&coders, Run { groups, ..run })?;
        let bit = |input: &Input| (input.column, Coder::of(&coders, input).describe(input.test));
        let bits = fitted.network.inputs.iter().map(bit).collect();
        Ok((fitted.into(), bits))
    })
}

/// The paper's method. `code` is each bit's rows, and its column and whether it is a cut. Returns
/// the fit and the positions of the bits that its network reads.
#[pyfunction]
pub fn fit_neurorule_as_published<'py>(
    py: Python<'py>,
    values: Values<'py>,
    code: (PyReadonlyArray2<'py, u64>, Vec<(usize, bool)>),
    rows: Rows<'py>,
    settings: SettingsInput,
    floor: f64,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Output, Vec<usize>)> {
    let sets = code.0.as_array();
    let inputs = sets.outer_iter().zip(code.1).enumerate().map(|(id, (rows, (column, is_cut)))| {
        Input::given(id, column, is_cut, rows.iter().copied().collect())
    });
    let inputs: Vec<Input> = inputs.collect();
    with_run(py, &values.doubles()?, rows, &settings, progress, |run| {
        let fitted = published::fit(&inputs, floor, run)?;
        let read = fitted.network.inputs.iter().map(|input| input.id).collect();
        Ok((fitted.into(), read))
    })
}

fn with_run<T: Send>(
    py: Python,
    columns: &[Column],
    rows: Rows,
    input: &SettingsInput,
    progress: Option<Py<PyAny>>,
    method: impl FnOnce(Run) -> Result<T> + Send,
) -> PyResult<T> {
    let targets =
        Targets { labels: rows.0.as_slice()?, weights: rows.1.as_slice()?, n_classes: rows.2 };
    let settings = input.read()?;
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
    let fitted = interruptible(py, threads_for(input.threads, columns), |workers| {
        method(Run { targets, groups: None, settings, workers, progress: &report })
    });
    raised.into_inner().map_or(fitted, Err)
}
