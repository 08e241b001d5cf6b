//! One SR4-Fit fit, from typed inputs to a model as it prints.
//!
//! [`fit`] inspects the rows, chooses terms on a sample ([`crate::search`]), and weighs, restates
//! and rounds them on all the rows ([`crate::finish`]). [`pool`] runs many fits side by side.

mod choice;
mod credit;
mod link;
pub mod pool;
mod published;
pub mod response;
pub mod streamed;
mod supplied;

pub use supplied::{Role, Supplied};

use crate::data::input::{Data, Vector};
use crate::data::inspection::{Inspected, Note};
use crate::finish::baseline::Baseline;
use crate::finish::card::Card;
use crate::finish::credit::CreditPolicy;
use crate::finish::trends::Trend;
use crate::finish::wording::Wording;
use crate::finish::{Ensemble, Finisher};
use crate::glm::Trace;
use crate::loss::{Family, Link};
use crate::search::{Settings, Sr3, Warm};
use crate::sr3::alternation::Alternation;
use crate::term::Derivation;
use crate::tuning::outliers::CLAIMS_POWER;
use crate::workers::Workers;
use crate::{Column, Result};
use response::Standardized;

/// What to learn from.
#[derive(Debug, Clone)]
pub struct Problem<'a> {
    /// The rows.
    pub data: Data<'a>,
    /// The caller's own terms.
    pub supplied: Vec<Supplied>,
}

/// How the terms are chosen.
#[derive(Debug, Clone, Copy)]
pub enum Method {
    /// By the default search.
    Search,
    /// By that search, among the terms supplied and without a look at the columns first.
    Supplied,
    /// By SR3 alone among the terms supplied, as the paper has it.
    Published(Alternation),
    /// They are those supplied, and are only weighed.
    Refit,
}

/// How to learn.
#[derive(Debug, Clone)]
pub struct Config {
    /// How the terms are chosen.
    pub method: Method,
    /// The budgets and the tuned numbers.
    pub settings: Settings,
    /// Whether a target that is never negative has its predictions held within its range.
    pub keeps_range: bool,
    /// Whether such a target is also tried under the log link.
    pub chooses_link: bool,
    /// What is asked of a credit scorecard.
    pub credit: Option<CreditPolicy>,
    /// The time to which survival is stated, if not one near the middle of follow-up.
    pub horizon: Option<f64>,
}

/// A finished model, and how the fit went.
#[derive(Debug, Clone)]
pub struct Fitted {
    /// The loss that it was fitted under.
    pub family: &'static Family,
    /// Its terms and weights, rounded.
    pub model: Ensemble,
    /// The inputs that the search worked out, each with whether it is ever missing. Their positions
    /// follow those of the problem's inputs.
    pub derived: Vec<(Derivation, bool)>,
    /// Its slopes that go on past the training rows.
    trends: Vec<Trend>,
    /// The mean of the offsets.
    pub offset_mean: f64,
    /// The least and greatest prediction, where a row could pass them.
    pub limits: (Option<f64>, Option<f64>),
    /// A scorecard's points.
    pub card: Option<Card>,
    /// A survival model's baseline.
    pub baseline: Option<Baseline>,
    /// How the search ended, if there was one.
    pub trace: Option<Trace>,
    /// What its terms paid in the search.
    penalty: f64,
    /// SR3's part in it.
    pub sr3: Sr3,
    /// What a reader must know.
    pub notes: Vec<Note>,
}

/// Fits one model.
pub fn fit(problem: Problem, config: &Config, workers: Workers) -> Result<Fitted> {
    Ok(fit_path(problem, std::slice::from_ref(config), workers)?.swap_remove(0))
}

/// Fits a model under each of some configurations, which differ only in their budgets. Each search
/// starts where the last one ended.
pub fn fit_path(
    Problem { data, supplied }: Problem,
    configs: &[Config],
    workers: Workers,
) -> Result<Vec<Fitted>> {
    let Some(first) = configs.first() else { return Ok(Vec::new()) };
    let gap = first.outlier_gap(&data)?;
    let mut inspected = Inspected::new(data, gap, workers)?;
    if matches!(first.method, Method::Search) {
        inspected.screen_columns()?;
    }
    let support = first.settings.few_rows(inspected.data.rows());
    // A required rule says itself where its missing values go.
    let is_spared = |input: usize| {
        supplied
            .iter()
            .any(|own| own.role == Role::Required && own.term.columns().any(|it| it == input))
    };
    let wording = Wording::new(&inspected, support, is_spared);
    let (columns, filled) = (inspected.data.columns(), wording.filled());
    let mut fitter = Fitter {
        inspected: &inspected,
        columns: &columns,
        filled: &filled,
        wording: &wording,
        supplied: &supplied,
        starts: Vec::new(),
        workers,
    };
    configs.iter().map(|config| fitter.fit(config)).collect()
}

/// What the fits of one problem share.
struct Fitter<'a> {
    inspected: &'a Inspected<'a>,
    columns: &'a [Column<'a>],
    /// The columns as the search sees them.
    filled: &'a [Vector<'a>],
    wording: &'a Wording<'a>,
    supplied: &'a [Supplied],
    /// For each loss, where its last search ended.
    starts: Vec<(&'static str, Warm)>,
    workers: Workers<'a>,
}

impl<'a> Fitter<'a> {
    fn fit(&mut self, config: &Config) -> Result<Fitted> {
        let raw = &self.inspected.data.response;
        let response = Standardized::new(raw, &raw.loss)?;
        let finisher = self.finisher(&response, config);
        let mut fitted = self.fit_under(&finisher, config)?;
        if config.keeps_range && raw.values.iter().all(|&y| y >= 0.0) {
            fitted.limits = link::limits(&fitted, &raw.values);
            if config.chooses_link {
                fitted = self.better_link(&finisher, fitted, config)?;
            }
        }
        finisher.with_derived(&fitted.derivations(), |finisher| {
            if fitted.family.link == Link::Hazard {
                let baseline = finisher.baseline(&fitted.model, config.horizon)?;
                fitted.model = finisher.with_survivals(fitted.model, baseline.horizon)?;
                fitted.baseline = Some(baseline);
            }
            fitted.notes = finisher.inspected.notes_for(fitted.model.inputs())?;
            fitted
                .notes
                .extend(fitted.trends.iter().map(|trend| Note::Trend(trend.input, trend.end)));
            Ok(fitted)
        })
    }

    /// The model under the finisher's loss.
    fn fit_under(&mut self, finisher: &Finisher, config: &Config) -> Result<Fitted> {
        match config.method {
            Method::Published(alternation) => published::fit(finisher, self.supplied, alternation),
            Method::Refit if config.credit.is_some() => {
                credit::refit(finisher, config, self.supplied)
            }
            // A bedside score's points come only from a search.
            Method::Refit if config.settings.scaling.is_none() => {
                choice::refit(finisher, self.supplied)
            }
            _ => self.search(finisher, config),
        }
    }

    fn finisher<'b>(&self, response: &'b Standardized, config: &'b Config) -> Finisher<'b>
    where
        'a: 'b,
    {
        let Self { inspected, columns, wording, workers, .. } = *self;
        Finisher { inspected, columns, wording, response, settings: &config.settings, workers }
    }
}

impl Config {
    /// The gap beyond which a target is a gross error, if such rows are to be left out.
    fn outlier_gap(&self, data: &Data) -> Result<Option<f64>> {
        let (family, gap) = (Family::named(&data.response.loss)?, self.settings.tuning.outlier_gap);
        let is_robust = (family.level)(data.response.parameter).is_some();
        Ok(match family.link {
            _ if is_robust || matches!(self.method, Method::Published(_)) => None,
            Link::Log if !self.keeps_range => Some(gap.powi(CLAIMS_POWER)),
            Link::Log | Link::Identity => Some(gap),
            Link::Logit | Link::Softmax | Link::Hazard => None,
        })
    }
}

impl Fitted {
    fn derivations(&self) -> Vec<Derivation> {
        self.derived.iter().map(|&(derivation, _)| derivation).collect()
    }

    fn new(finisher: &Finisher, model: Ensemble) -> Self {
        Self {
            family: finisher.response.family,
            trends: finisher.trends(&model),
            model,
            derived: Vec::new(),
            offset_mean: finisher.response.offset_mean,
            limits: (None, None),
            card: None,
            baseline: None,
            trace: None,
            penalty: 0.0,
            sr3: Sr3::default(),
            notes: Vec::new(),
        }
    }
}
