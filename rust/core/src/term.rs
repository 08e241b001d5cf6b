//! A model's terms, as they pass between the learners, the scorer and the caller.

/// The values that meet a condition.
#[derive(Debug, Clone)]
pub enum Values {
    /// Numbers above the first bound, up to and including the second.
    Between(f64, f64),
    /// Category `code` meets the condition if `flags[code + 1]`; -1 codes an unseen category.
    Categories(Vec<bool>),
}

/// A test of one column.
#[derive(Debug, Clone)]
pub struct Condition {
    /// The column's position.
    pub column: usize,
    /// The values that meet it.
    pub values: Values,
    /// Whether a missing value meets it.
    pub missing: bool,
}

/// How a linear term reads its column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Clip {
    /// The least and greatest value.
    pub bounds: (f64, f64),
    /// Stands in for a missing value.
    pub fill: f64,
}

impl Clip {
    /// The term's value. Unlike `clamp`, this vectorises.
    #[inline(always)]
    pub fn apply(self, value: f64) -> f64 {
        let raised = if value < self.bounds.0 { self.bounds.0 } else { value };
        let clipped = if raised > self.bounds.1 { self.bounds.1 } else { raised };
        if value.is_nan() { self.fill } else { clipped }
    }
}

/// A function of a row that a model weighs.
#[derive(Debug, Clone)]
pub enum Term {
    /// One where all the conditions hold, otherwise zero.
    Rule(Vec<Condition>),
    /// The column at this position, clipped (winsorised).
    Linear(usize, Clip),
}

impl Term {
    /// The position of each column that it reads.
    pub fn columns_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Rule(conditions) => conditions.iter_mut().map(|test| &mut test.column).collect(),
            Self::Linear(column, _) => vec![column],
        }
    }
}
