//! SR4-Fit: one fit, a path of budgets, a pool of fits, and the unpenalised fit of known terms.

use std::collections::BTreeMap;
use std::time::Duration;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rulemill_core::finish::Weighted;
use rulemill_core::finish::credit::CreditPolicy;
use rulemill_core::fit::response::Standardized;
use rulemill_core::fit::{self as fits, Config, Method, Role, Supplied, pool};
use rulemill_core::glm::{Design, Estimate, Summary};
use rulemill_core::search::{self, Scaling};
use rulemill_core::sr3::Relaxation;
use rulemill_core::sr3::alternation::Alternation;
use rulemill_core::term::Derivation;
use rulemill_core::tuning::Tuning;

use crate::data::{Data, Notes, Response, coded};
use crate::run::{interruptible, threads_for, to_python};
use crate::table::Values;
use crate::term::{Term, symbol, unwrap, wrap};

type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// The rows, and the caller's own terms, each with its role and any weights.
#[derive(FromPyObject)]
pub struct Problem<'py>(Data<'py>, Vec<(Term, String, Vec<f64>)>);

impl Problem<'_> {
    pub fn view(&self) -> PyResult<fits::Problem<'_>> {
        Ok(fits::Problem { data: self.0.view()?, supplied: supplied(self.1.clone())? })
    }
}

fn supplied(terms: Vec<(Term, String, Vec<f64>)>) -> PyResult<Vec<Supplied>> {
    let one = |(term, role, weights): (Term, String, Vec<f64>)| {
        let role = match role.as_str() {
            "required" => Role::Required,
            "incumbent" => Role::Incumbent,
            "candidate" => Role::Candidate,
            _ => return Err(PyValueError::new_err(format!("no role is {role}"))),
        };
        Ok(Supplied { term: unwrap(term), role, weights })
    };
    terms.into_iter().map(one).collect()
}

#[derive(FromPyObject)]
struct Scale {
    pdo: f64,
    odds: f64,
    points: f64,
}

/// A `rulemill.sr4fit.settings.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    method: String,
    grow: bool,
    linear: bool,
    max_terms: usize,
    max_length: Option<usize>,
    max_conditions: usize,
    min_rows: Option<usize>,
    min_share: f64,
    r_max: usize,
    lam: Option<f64>,
    kappa: f64,
    stability: f64,
    polish: bool,
    max_points: Option<f64>,
    scale: Option<Scale>,
    neutral_missing: bool,
    keeps_range: bool,
    chooses_link: bool,
    horizon: Option<f64>,
    tol: f64,
    seed: u64,
    threads: usize,
    tuning: BTreeMap<String, f64>,
}

impl Settings {
    pub fn config(&self) -> PyResult<Config> {
        let Self { keeps_range, chooses_link, horizon, kappa, .. } = *self;
        let method = match self.method.as_str() {
            "search" => Method::Search,
            "supplied" => Method::Supplied,
            "refit" => Method::Refit,
            "published" => Method::Published(Alternation {
                lambda: self.lam.unwrap_or(0.0),
                kappa,
                tolerance: self.tol,
            }),
            other => return Err(PyValueError::new_err(format!("no method is {other}"))),
        };
        let credit = self.scale.as_ref().map(|&Scale { pdo, odds, points }| CreditPolicy {
            pdo,
            odds,
            points,
            neutral_missing: self.neutral_missing,
        });
        let settings = search::Settings {
            grow: self.grow,
            linear: self.linear,
            max_terms: self.max_terms,
            max_length: self.max_length,
            max_conditions: self.max_conditions,
            min_rows: self.min_rows,
            min_share: self.min_share,
            r_max: self.r_max,
            lambda: self.lam,
            kappa,
            stability: self.stability,
            polish: self.polish,
            scaling: credit.map(|_| Scaling::Credit).or(self.max_points.map(Scaling::AtMost)),
            seed: self.seed,
            tuning: Tuning::with(&self.tuning).map_err(to_python)?,
        };
        Ok(Config { method, settings, keeps_range, chooses_link, credit, horizon })
    }
}

/// A term, its weights, and its support, mean, spread and outcome.
type WeightedTerm = (Term, Vec<f64>, f64, f64, f64, Vec<f64>);

/// A finished model, as the dictionary that `rulemill.sr4fit.result` reads.
#[derive(IntoPyObject)]
pub struct Fitted<'py> {
    loss: &'static str,
    intercept: Vec<f64>,
    terms: Vec<WeightedTerm>,
    /// Each input that the search worked out: its operator and operands, and if it is ever missing.
    derived: Vec<(&'static str, usize, usize, bool)>,
    offset_mean: f64,
    limits: (Option<f64>, Option<f64>),
    /// A point's step, and the base points.
    card: Option<(f64, f64)>,
    /// The knots, and the horizon.
    baseline: Option<(Vec<(f64, f64)>, f64)>,
    /// The objective, the rounds, and whether they converged.
    trace: Option<(f64, usize, bool)>,
    /// Beta, w, each candidate's multiple of lambda, lambda, and the iterations taken.
    relaxation: (Floats<'py>, Floats<'py>, Floats<'py>, f64, usize),
    candidates: Vec<Term>,
    notes: Notes,
}

impl<'py> Fitted<'py> {
    pub fn new(py: Python<'py>, fitted: fits::Fitted) -> Self {
        let Relaxation { beta, w, factors, lambda, iterations } = fitted.sr3.relaxation;
        let [beta, w, factors] = [beta, w, factors].map(|vector| PyArray1::from_vec(py, vector));
        let plain =
            |Weighted { term, weights, summary: Summary { support, mean, spread, outcome } }| {
                (wrap(term), weights, support, mean, spread, outcome)
            };
        let derived = |(Derivation { operator, operands: [first, second] }, has_missing)| {
            (symbol(operator), first, second, has_missing)
        };
        Self {
            derived: fitted.derived.into_iter().map(derived).collect(),
            loss: fitted.family.name,
            intercept: fitted.model.intercept,
            terms: fitted.model.terms.into_iter().map(plain).collect(),
            offset_mean: fitted.offset_mean,
            limits: fitted.limits,
            card: fitted.card.map(|card| (card.step, card.base)),
            baseline: fitted.baseline.map(|baseline| (baseline.knots, baseline.horizon)),
            trace: fitted.trace.map(|trace| (trace.objective, trace.rounds, trace.converged)),
            relaxation: (beta, w, factors, lambda, iterations),
            candidates: fitted.sr3.candidates.into_iter().map(|(term, _)| wrap(term)).collect(),
            notes: coded(fitted.notes),
        }
    }
}

/// Fits a model under each of some settings, which differ only in their budgets.
#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    problem: Problem<'py>,
    settings: Vec<Settings>,
) -> PyResult<Vec<Fitted<'py>>> {
    let configs = settings.iter().map(Settings::config).collect::<PyResult<Vec<_>>>()?;
    let problem = problem.view()?;
    let threads =
        threads_for(settings.first().map_or(1, |first| first.threads), &problem.data.columns());
    let fitted = interruptible(py, threads, |workers| fits::fit_path(problem, &configs, workers))?;
    Ok(fitted.into_iter().map(|fitted| Fitted::new(py, fitted)).collect())
}

/// Threads that fit the problems given to them, and never take the GIL.
#[pyclass(frozen, module = "rulemill._core")]
pub struct Pool(pool::Pool);

#[pymethods]
impl Pool {
    #[new]
    fn new(threads: usize) -> PyResult<Self> {
        pool::Pool::new(threads).map(Self).map_err(to_python)
    }

    /// Queues a copy of a problem.
    fn submit(&self, ticket: usize, problem: Problem, settings: Settings) -> PyResult<()> {
        let problem =
            fits::Problem { data: problem.0.view()?.to_owned(), supplied: supplied(problem.1)? };
        self.0.submit(ticket, problem, settings.config()?);
        Ok(())
    }

    /// Each finished ticket with its model or its error, after waiting some `seconds` for one.
    fn finished<'py>(
        &self,
        py: Python<'py>,
        seconds: f64,
    ) -> PyResult<Vec<(usize, Bound<'py, PyAny>)>> {
        let outcome = |(ticket, result): pool::Outcome| match result {
            Ok(fitted) => Ok((ticket, Fitted::new(py, fitted).into_bound_py_any(py)?)),
            Err(error) => Ok((ticket, to_python(error).into_bound_py_any(py)?)),
        };
        py.detach(|| self.0.finished(Duration::from_secs_f64(seconds)))
            .into_iter()
            .map(outcome)
            .collect()
    }

    /// Tells the fits that are running or queued to give up.
    fn stop(&self) {
        self.0.stop();
    }
}

/// Returns the unpenalised weights of standardised terms, the loss's Hessian, the products of the
/// clusters' scores, and what one of each term's weights is worth in the model.
#[pyfunction]
pub fn unpenalized<'py>(
    py: Python<'py>,
    values: Values<'py>,
    terms: Vec<Term>,
    response: Response<'py>,
    clusters: PyReadonlyArray1<'py, usize>,
) -> PyResult<[Floats<'py>; 4]> {
    let (columns, response, clusters) = (values.doubles()?, response.view(), clusters.as_slice()?);
    let terms: Vec<_> = terms.into_iter().map(unwrap).collect();
    let vectors = interruptible(py, 1, |workers| {
        let response = Standardized::new(&response, &response.loss)?;
        let design = Design::new(&terms, &columns, &response.target, workers)?;
        let Estimate { coefficients, hessian, score_products } = design.unpenalized(clusters)?;
        let units = terms
            .iter()
            .zip(&design.summaries)
            .map(|(term, summary)| response.per_unit(1.0, term, summary));
        Ok([coefficients, hessian, score_products, units.collect()])
    })?;
    Ok(vectors.map(|vector| PyArray1::from_vec(py, vector)))
}

/// Returns the rows' weights, and each score's residuals from the best constant model.
#[pyfunction]
pub fn null_residuals<'py>(
    py: Python<'py>,
    response: Response<'py>,
) -> PyResult<(Option<Floats<'py>>, Vec<Floats<'py>>)> {
    let response = response.view();
    let (target, residuals) = interruptible(py, 1, |workers| {
        let target = Standardized::new(&response, &response.loss)?.target;
        target.null_residuals(workers).map(|residuals| (target, residuals))
    })?;
    let unpadded = |vector: &Vec<f64>| PyArray1::from_slice(py, &vector[..target.rows]);
    Ok((
        (!target.uniform).then(|| unpadded(&target.weights)),
        residuals.iter().map(unpadded).collect(),
    ))
}
