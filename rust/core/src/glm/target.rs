//! What is predicted, and under which loss.

use std::borrow::Cow;
use std::sync::Arc;

use super::products::Weights;
use super::{Feature, Fit, Outputs, Prior, Solver, padded, robustified};
use crate::error::require;
use crate::loss::{Family, Loss};
use crate::simd::Isa;
use crate::tuning::Tuning;
use crate::workers::Workers;
use crate::{Result, bits};

/// The values to predict, and the weight of each row.
#[derive(Debug, Clone)]
pub struct Target {
    /// The loss.
    pub loss: Arc<dyn Loss>,
    /// The number of rows, before padding.
    pub rows: usize,
    /// For each output, the values or the class's 0/1 indicator.
    pub values: Outputs,
    /// The rows' weights.
    pub weights: Vec<f64>,
    /// Whether all of them are one.
    pub uniform: bool,
    /// What each row's first score holds besides the model's terms.
    pub offset: Option<Vec<f64>>,
}

impl Target {
    /// `loss` names a [`Family`], and `y` holds values, class positions or signed times.
    pub fn new(loss: &str, parameter: f64, y: &[f64], weights: Option<&[f64]>) -> Result<Self> {
        require(!y.is_empty(), "there are no rows")?;
        require(weights.is_none_or(|weights| weights.len() == y.len()), "wrong number of weights")?;
        let loss = (Family::named(loss)?.make)(parameter, y);
        Ok(Self {
            values: loss.encode(y),
            loss,
            rows: y.len(),
            weights: padded((0..y.len()).map(|row| weights.map_or(1.0, |weights| weights[row]))),
            uniform: weights.is_none(),
            offset: None,
        })
    }

    /// The same with an offset.
    pub fn with_offset(self, offset: &[f64]) -> Result<Self> {
        require(offset.len() == self.rows, "wrong number of offsets")?;
        Ok(Self { offset: Some(padded(offset.iter().copied())), ..self })
    }

    /// Some of the rows, under new weights.
    pub fn restricted(&self, rows: &[usize], weights: Vec<f64>) -> Self {
        let pick = |values: &Vec<f64>| padded(rows.iter().map(|&row| values[row]));
        Self {
            loss: self.loss.restricted(rows).unwrap_or_else(|| self.loss.clone()),
            rows: rows.len(),
            values: self.values.iter().map(pick).collect(),
            weights,
            uniform: false,
            offset: self.offset.as_ref().map(pick),
        }
    }

    /// The number of scores for each row.
    pub fn outputs(&self) -> usize {
        self.values.len()
    }

    /// The sum of `values` over the rows.
    pub fn sum(&self, values: &[f64]) -> f64 {
        Isa::best().sum_where(&bits::all(self.rows), values)
    }

    /// The sum of the weights.
    pub fn total_weight(&self) -> f64 {
        if self.uniform { self.rows as f64 } else { self.sum(&self.weights) }
    }

    /// The weighted mean of each output.
    pub fn means(&self) -> Vec<f64> {
        let total = self.total_weight();
        self.values.iter().map(|values| Isa::best().dot(values, &self.weights) / total).collect()
    }

    /// Whether every row's curvature is one.
    pub fn has_unit_curvature(&self) -> bool {
        self.uniform && self.loss.has_unit_curvature()
    }

    /// Its `curvatures` as the weights of products.
    pub fn weighing<'a>(&self, curvatures: &'a [f64]) -> Weights<'a> {
        Weights { values: curvatures, uniform: self.has_unit_curvature() }
    }

    /// See [`Loss::residuals`].
    pub fn residuals(&self, output: usize, means: &[f64]) -> Vec<f64> {
        self.loss.residuals(self, output, means)
    }

    /// See [`Loss::curvatures`].
    pub fn curvatures(&self, means: &[f64]) -> Vec<f64> {
        self.loss.curvatures(self, means)
    }

    /// Each output's unweighted residuals at some means.
    pub fn pseudo_residuals(&self, means: &Outputs) -> Outputs {
        let unweighted = |(output, means): (usize, &Vec<f64>)| {
            let rows = self.residuals(output, means).into_iter().zip(&self.weights);
            rows.map(|(residual, weight)| residual / weight.max(f64::MIN_POSITIVE)).collect()
        };
        means.iter().enumerate().map(unweighted).collect()
    }

    /// Those under the best constant model.
    pub fn null_residuals(&self, workers: Workers) -> Result<Outputs> {
        Ok(self.pseudo_residuals(&self.constant_fit(workers)?.means))
    }

    /// The same once outliers are winsorised. The search's start is fitted to these.
    pub fn robust_null_residuals(&self, tuning: &Tuning, workers: Workers) -> Result<Outputs> {
        let fit = self.constant_fit(workers)?;
        match robustified(self, &fit, tuning) {
            Cow::Borrowed(_) => Ok(self.pseudo_residuals(&fit.means)),
            Cow::Owned(robust) => robust.null_residuals(workers),
        }
    }

    fn constant_fit(&self, workers: Workers) -> Result<Fit> {
        let features = [&Feature::intercept(self.rows)];
        Solver::new(self, &features, vec![Prior::default()], workers).minimize(None, None, 1e-6)
    }

    /// Vectors over the rows, times the rows' weights.
    pub fn weighted(&self, mut outputs: Outputs) -> Outputs {
        for values in &mut outputs {
            values.iter_mut().zip(&self.weights).for_each(|(value, weight)| *value *= weight);
        }
        outputs
    }
}
