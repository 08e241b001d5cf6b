//! SR4-Fit: the default search, the refit, and the published solver.

use std::collections::BTreeMap;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rulemill_core::binning::{Kind, Roundness};
use rulemill_core::data::{Groups, Table};
use rulemill_core::glm::{Design, Estimate, Summary, Target};
use rulemill_core::search::{Demands, Found, Given, Scaling, Search, Sr3};
use rulemill_core::sr3::Relaxation;
use rulemill_core::sr3::alternation::Alternation;

use crate::run::{interruptible, to_python, tuning};
use crate::table::Values;
use crate::term::{Term, unwrap};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
/// Beta, w, each term's multiple of lambda, lambda, and the iterations taken.
type RelaxationOutput<'py> = (Floats<'py>, Floats<'py>, Floats<'py>, f64, usize);
/// Each term, with its position among those given if it is one of them.
type Terms = Vec<(Term, Option<usize>)>;
/// Each term's support, mean, spread and outcome.
type Summaries = Vec<(f64, f64, f64, Vec<f64>)>;
/// The objective, the rounds, and whether they converged.
type TraceOutput = (f64, usize, bool);
type SearchOutput<'py> =
    (Terms, Option<(Vec<f64>, f64)>, Option<TraceOutput>, Terms, RelaxationOutput<'py>, Warm, f64);

/// The rows' canonical order, and any groups of theirs with the position of the groups' key.
type Rows<'py> = (PyReadonlyArray1<'py, u32>, Option<(PyReadonlyArray1<'py, u32>, Option<usize>)>);

/// A `rulemill.sr4fit.response.Response`.
#[derive(FromPyObject)]
pub struct Response<'py> {
    loss: String,
    parameter: Option<f64>,
    values: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
}

impl Response<'_> {
    fn target(&self) -> PyResult<Target> {
        let weights = self.weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let (parameter, values) = (self.parameter.unwrap_or_default(), self.values.as_slice()?);
        let target = Target::new(&self.loss, parameter, values, weights).map_err(to_python)?;
        match &self.offsets {
            Some(offsets) => target.with_offset(offsets.as_slice()?).map_err(to_python),
            None => Ok(target),
        }
    }
}

/// A `rulemill.sr4fit.search.Input`.
#[derive(FromPyObject)]
pub struct Input {
    is_usable: bool,
    direction: f64,
    n_categories: Option<usize>,
    round_dates: Option<Vec<Vec<f64>>>,
    cuts: Option<Vec<f64>>,
    least_span: f64,
    stands_alone: bool,
    needs_slope: bool,
    has_codes: bool,
    is_doubtful: bool,
    date: Option<usize>,
}

impl Input {
    fn demands(&self) -> Demands {
        Demands {
            direction: self.direction,
            alone: self.stands_alone,
            slope: self.needs_slope,
            coded: self.has_codes,
            doubtful: self.is_doubtful,
            date: self.date,
            span: self.least_span,
        }
    }

    fn kind(self) -> Option<Kind> {
        let listed = self.cuts.map(Roundness::Only).or(self.round_dates.map(Roundness::Listed));
        let ordered = Kind::Ordered(listed.unwrap_or(Roundness::Decimal));
        self.is_usable.then(|| self.n_categories.map_or(ordered, Kind::Categories))
    }
}

/// A `rulemill.sr4fit.settings.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    grow: bool,
    linear: bool,
    max_terms: usize,
    max_conditions: usize,
    min_rows: Option<usize>,
    r_max: usize,
    lam: Option<f64>,
    kappa: f64,
    stability: f64,
    polish: bool,
    max_points: Option<f64>,
    step: Option<f64>,
    tol: f64,
    seed: u64,
    threads: usize,
    tuning: BTreeMap<String, f64>,
}

/// A `rulemill.sr4fit.search.Offer`.
#[derive(FromPyObject)]
pub struct Offer {
    term: Term,
    conditions: usize,
    sign: f64,
    required: bool,
    incumbent: bool,
}

/// What a search leaves for another of the same table to go on from.
#[pyclass(frozen, module = "rulemill._core")]
pub struct Warm(rulemill_core::search::Warm);

#[pymethods]
impl Warm {
    fn without_terms(&self) -> Self {
        Self(self.0.without_terms())
    }
}

/// Returns the terms chosen, any points and their step, the local search's trace, SR3's
/// candidates, its solution, and a warm start.
#[pyfunction]
pub fn search<'py>(
    py: Python<'py>,
    values: Values<'py>,
    inputs: Vec<Input>,
    response: Response<'py>,
    given: Vec<Offer>,
    settings: Settings,
    warm: Option<&Warm>,
    rows: Rows<'py>,
) -> PyResult<SearchOutput<'py>> {
    let to_given = |Offer { term: Term(term), conditions, sign, required, incumbent }| Given {
        term,
        conditions,
        sign,
        required,
        incumbent,
    };
    let search = Search {
        demands: inputs.iter().map(Input::demands).collect(),
        kinds: inputs.into_iter().map(Input::kind).collect(),
        given: given.into_iter().map(to_given).collect(),
        grow: settings.grow,
        linear: settings.linear,
        max_terms: settings.max_terms,
        max_conditions: settings.max_conditions,
        min_rows: settings.min_rows,
        r_max: settings.r_max,
        lambda: settings.lam,
        kappa: settings.kappa,
        stability: settings.stability,
        polish: settings.polish,
        scaling: settings.step.map(Scaling::Step).or(settings.max_points.map(Scaling::AtMost)),
        seed: settings.seed,
        tuning: tuning(&settings.tuning)?,
    };
    let (columns, target) = (values.doubles()?, response.target()?);
    let (order, groups) = rows;
    let order = order.as_slice()?;
    let labels = groups.as_ref().map(|(labels, _)| labels.as_slice()).transpose()?;
    let key = groups.as_ref().and_then(|(_, key)| *key);
    let found = interruptible(py, (settings.threads, &columns), |workers| {
        let groups = labels.map(|labels| Groups { labels, key });
        search.run(
            Table { columns: &columns, order, groups },
            target,
            warm.map(|warm| &warm.0),
            workers,
        )
    })?;
    let wrap = |terms: Vec<Found>| terms.into_iter().map(|(term, at)| (Term(term), at)).collect();
    let trace = found.trace.map(|trace| (trace.objective, trace.rounds, trace.converged));
    let points = found.points.map(|card| (card.points, card.step));
    let Sr3 { candidates, relaxation } = found.warm.sr3.clone();
    let (terms, candidates) = (wrap(found.terms), wrap(candidates));
    Ok((
        terms,
        points,
        trace,
        candidates,
        to_arrays(py, relaxation),
        Warm(found.warm),
        found.penalty,
    ))
}

fn to_arrays(py: Python<'_>, relaxation: Relaxation) -> RelaxationOutput<'_> {
    let Relaxation { beta, w, factors, lambda, iterations } = relaxation;
    let [beta, w, factors] = [beta, w, factors].map(|vector| PyArray1::from_vec(py, vector));
    (beta, w, factors, lambda, iterations)
}

fn with_design<T: Send>(
    py: Python<'_>,
    (values, terms): (Values, Vec<Term>),
    response: &Response,
    threads: usize,
    solve: impl FnOnce(&Design) -> rulemill_core::Result<T> + Send,
) -> PyResult<(T, Summaries)> {
    let (columns, terms, target) = (values.doubles()?, unwrap(terms), response.target()?);
    interruptible(py, (threads, &columns), |workers| {
        let design = Design::new(&terms, &columns, &target, workers)?;
        let solution = solve(&design)?;
        let plain = |Summary { support, mean, spread, outcome }| (support, mean, spread, outcome);
        Ok((solution, design.summaries.into_iter().map(plain).collect()))
    })
}

/// Returns the ridge weights of standardised terms, the noise, and the terms' summaries.
#[pyfunction]
pub fn refit<'py>(
    py: Python<'py>,
    values: Values<'py>,
    terms: Vec<Term>,
    signs: Vec<f64>,
    response: Response<'py>,
    settings: Settings,
) -> PyResult<(Floats<'py>, f64, Summaries)> {
    let tuning = tuning(&settings.tuning)?;
    let solve = |design: &Design| design.refit(&signs, &tuning);
    let ((weights, noise), summaries) =
        with_design(py, (values, terms), &response, settings.threads, solve)?;
    Ok((PyArray1::from_vec(py, weights), noise, summaries))
}

/// Returns the unpenalised weights of standardised terms, the loss's Hessian, the products of the
/// clusters' scores, and the terms' summaries.
#[pyfunction]
pub fn unpenalized<'py>(
    py: Python<'py>,
    values: Values<'py>,
    terms: Vec<Term>,
    response: Response<'py>,
    clusters: PyReadonlyArray1<'py, usize>,
) -> PyResult<([Floats<'py>; 3], Summaries)> {
    let clusters = clusters.as_slice()?;
    let (Estimate { coefficients, hessian, score_products }, summaries) =
        with_design(py, (values, terms), &response, 1, |design| design.unpenalized(clusters))?;
    let arrays = [coefficients, hessian, score_products].map(|it| PyArray1::from_vec(py, it));
    Ok((arrays, summaries))
}

/// Returns the terms' summaries.
#[pyfunction]
pub fn summarize(
    py: Python<'_>,
    values: Values,
    terms: Vec<Term>,
    response: Response,
    settings: Settings,
) -> PyResult<Summaries> {
    Ok(with_design(py, (values, terms), &response, settings.threads, |_| Ok(()))?.1)
}

/// Returns the published alternation's solution for standardised terms, its trace, and summaries.
#[pyfunction]
pub fn alternate<'py>(
    py: Python<'py>,
    values: Values<'py>,
    terms: Vec<Term>,
    response: Response<'py>,
    settings: Settings,
) -> PyResult<(RelaxationOutput<'py>, TraceOutput, Summaries)> {
    let Settings { lam, kappa, tol, threads, .. } = settings;
    let alternation = Alternation { lambda: lam.unwrap_or(0.0), kappa, tolerance: tol };
    let ((relaxation, trace), summaries) =
        with_design(py, (values, terms), &response, threads, |design| alternation.solve(design))?;
    Ok((to_arrays(py, relaxation), (trace.objective, trace.rounds, trace.converged), summaries))
}
