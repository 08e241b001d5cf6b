//! The `rulemill._core` extension module: arrays in, kernels with the GIL released, arrays out.

mod data;
mod neurorule;
mod review;
mod run;
mod score;
mod sr4fit;
mod stream;
mod table;
mod term;
mod tuning;

use pyo3::prelude::*;

/// A fit makes many short-lived vectors. This allocator is quicker with them than the system's,
/// and starts row-length ones on a cache line, which wide loads need.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _core {
    use std::collections::BTreeMap;

    use pyo3::prelude::*;
    use rulemill_core::loss::FAMILIES;

    #[pymodule_export]
    use crate::{
        data::{inspect, notes_for},
        neurorule::{fit_neurorule, fit_neurorule_as_published},
        review::{distinct_values, pair_sums},
        run::Refusal,
        score::{Scorer, concordance, kaplan_meier},
        sr4fit::{Pool, fit, null_residuals, unpenalized},
        stream::{derivatives, kept_targets, printed, solve, summaries},
        table::{decode, roundest, single_cut, survey, widen},
        term::{conjoin, derive},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::tuning::add_to(module)?;
        let links = FAMILIES
            .iter()
            .map(|family| (family.name, format!("{:?}", family.link).to_lowercase()));
        module.add("LOSS_LINKS", links.collect::<BTreeMap<_, _>>())?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
