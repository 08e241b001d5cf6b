//! A table's rows and columns, and what they show before anything is fitted.

pub mod input;
pub mod inspection;
pub mod keys;
pub mod order;
pub mod outliers;
mod redundancy;
pub mod survey;
pub mod time;

use crate::Column;

/// The columns that a learner reads, and what is known of their rows.
#[derive(Debug, Clone, Copy)]
pub struct Table<'a> {
    /// The columns, all of one length.
    pub columns: &'a [Column<'a>],
    /// The rows in their [`order::canonical`] order, which every random choice follows.
    pub order: &'a [u32],
    /// The rows that are not independent of one another, if any.
    pub groups: Option<Groups<'a>>,
}

/// Rows that belong together, such as the visits of one patient.
#[derive(Debug, Clone, Copy)]
pub struct Groups<'a> {
    /// Each row's group, numbered from zero.
    pub labels: &'a [u32],
    /// The position of the column that names the groups, if it is an input.
    pub key: Option<usize>,
}
