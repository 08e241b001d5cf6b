//! Where candidate terms come from: a forest at the start, then edits of the model's own.

pub mod forest;
pub mod knots;
pub mod pairs;
pub(super) mod resting;
pub mod rule_edits;
pub mod split;
