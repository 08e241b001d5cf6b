//! NeuroRule: train a small network on bits, prune it, round its hidden activations to a few
//! values, and write what is left as rules (Setiono and Liu, IJCAI 1995).
//!
//! [`fit::fit`] runs the whole method. The modules below it are its stages.

mod augment;
pub mod backprop;
pub mod cluster;
pub mod cover;
pub mod data;
mod evidence;
pub mod fit;
pub mod layered;
mod lbfgs;
pub mod literals;
pub mod network;
pub mod prune;
pub mod published;
pub mod refine;
mod retrain;
mod select;
mod slide;
mod strata;
mod teacher;
pub mod train;
