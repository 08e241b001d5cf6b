//! The numbers of `tuning.rs` that Python reads.

use pyo3::prelude::*;
use rulemill_core::neurorule::tuning as neurorule;
use rulemill_core::tuning;

/// Adds the tables of tuned numbers, and each constant under its own name.
pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    macro_rules! add {
        ($owner:path: $($name:ident),+) => {{
            use $owner as owner;
            $(module.add(stringify!($name), owner::$name)?;)+
        }};
    }
    add!(tuning: SURVEYED_ROWS);
    add!(tuning::budgets: BEDSIDE_TERMS, CANDIDATES_PER_TERM, CREDIT_TERMS, MOST_TERMS,
        MOST_VALUES, USUAL_CANDIDATES);
    add!(tuning::counts: MERGED_Z, MOST_ADDED_ROWS);
    add!(tuning::outliers: SURE);
    add!(tuning::printing: CLASS_NOISE);
    add!(tuning::sparse: FALSE_DISCOVERY_RATE, FULL_SHARE, MOST_FULL, MOST_SCREENED,
        SCREENED_FROM, SCREENING_ROUNDS);
    add!(tuning::streamed: AMOUNT_SHARES, CLASS_SHARES, INPUT_SHARES, LEAST_EFFECT, MOST_PASSES,
        NARROWEST_TAIL, SETTLED_STEP, WIDEST_TAIL);
    add!(tuning::terms: LINEAR_SPREAD);
    add!(neurorule: DOMINANT_SHARE, WANTED_RECALL);
    module.add("TUNING", tuning::Tuning::table())?;
    module.add("NEURORULE_TUNING", neurorule::Tuning::table())
}
