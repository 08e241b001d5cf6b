//! NeuroRule: train a small network on bits, prune it, round its hidden activations to a few
//! values, and write what is left as rules (Setiono and Liu, IJCAI 1995).
//!
//! [`fit::fit`] runs the default method, and [`published::fit`] the paper's. The other modules are
//! their stages.

pub mod backprop;
pub mod cluster;
pub mod coding;
pub mod cover;
pub mod criterion;
pub mod data;
pub mod fit;
pub mod layered;
mod lbfgs;
pub mod literals;
pub mod network;
pub mod prune;
pub mod published;
pub mod refine;
pub mod run;
mod shorten;
mod slide;
pub mod train;
pub mod tuning;
