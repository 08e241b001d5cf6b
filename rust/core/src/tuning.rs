//! The numbers that were chosen for how well they work, rather than derived.
//!
//! Each has a value that switches it off. `benches/ablations.py` sets that value, and shows the
//! table that then gets worse. Penalties are in units of log-likelihood.

macro_rules! tuning {
    ($($name:ident = $value:literal, off $off:literal, $doc:literal;)*) => {
        /// The tuned numbers. Counts are rounded down.
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub struct Tuning { $(#[doc = $doc] pub $name: f64,)* }

        impl Tuning {
            /// The values that the estimators use.
            pub const DEFAULT: Self = Self { $($name: $value,)* };

            /// Under each name, the default value and the one that switches it off.
            pub fn table() -> std::collections::BTreeMap<&'static str, (f64, f64)> {
                [$((stringify!($name), ($value, $off)),)*].into()
            }

            /// The default values, with some changed by name.
            pub fn with(changes: &std::collections::BTreeMap<String, f64>) -> $crate::Result<Self> {
                let mut tuning = Self::DEFAULT;
                for (name, &value) in changes {
                    match name.as_str() {
                        $(stringify!($name) => tuning.$name = value,)*
                        _ => return Err($crate::Error::Invalid(format!("nothing tuned is {name}"))),
                    }
                }
                Ok(tuning)
            }
        }
    };
}
pub(crate) use tuning;

tuning! {
    // Which columns matter: `search::relevance`.
    usual_effect = 0.01, off 1.0, "The share of the noise that a relevant column usually explains,";
    large_effect = 10.0, off 1.0, "or, as often, this many times that.";
    signal_odds = 1.4, off 1e-3, "The prior odds that any column is relevant.";
    null_table = 8.0, off 0.0, "Times how far the log-odds of that fall below even, on every column.";
    row_number = 5.0, off 0.0, "On a column that may only number the rows.";
    // What a term pays for its search: `search::penalty`.
    knot = 0.1, off 1e9, "A slope's bound or scale, times the log of the places for it.";
    condition = 2.0, off 0.0, "Each further column, times the log of the number of columns.";
    card_condition = 1.2, off 2.0, "The same on a scorecard, which has few lines and no curves.";
    small_table = 1.0, off 0.0, "The factor on each such log is up to this much more in a small table.";
    set_allowance = 4.0, off 0.0, "What a long list is let off, in a relevant column.";
    // What it pays for its description, in units of detail, which `stability` scales.
    detail = 2e-4, off 0.0, "The unit, as a share of the variance that the forest explains.";
    event_detail = 0.33, off 1.0, "The share of that unit for classes and events, whose rows tell less.";
    line = 0.17, off 0.0, "Any term, times Occam's factor.";
    term_detail = 2.0, off 0.0, "Any term.";
    value = 0.15, off 0.0, "Each printed value, when the model is at half its budget of them.";
    patch = 0.6, off 0.0, "A bend or a step beside a slope, times the unit plus Occam's factor.";
    doubtful_sum = 40.0, off 0.0, "A sum or difference of two columns that do not go together.";
    condition_detail = 7.5, off 0.0, "Each further column.";
    list_detail = 8.0, off 0.0, "A list of categories, times the log of its length.";
    plain_resolution = 0.8, off 1e3, "A cut pays the log of how much finer than the roundest it is, less this.";
    suppressor = 1.0, off 0.0, "A term whose weight belies its correlation with the target.";
    incumbent = 5.5, off 0.0, "What a term of the model to start from is paid to stay.";
    // The ridge, an empirical-Bayes normal prior on the weights: `glm::shrinkage`.
    precision = 8.0, off 1e-3, "The usual precision of a rule's weight, in rows.";
    first_precision = 0.1, off 1.0, "The share of it with which a first fit is made.";
    hyperprior_weights = 6.0, off 1e9, "The usual precision counts for as many fitted weights as this.";
    selection_bias = 2.2, off 1.0, "A chosen term looks stronger than it is, and counts for this many.";
    linear_ridge_share = 0.25, off 1.0, "A linear term's ridge beside a rule's: it had fewer rivals.";
    separation = 32.0, off 0.0, "The extra penalty on each term of a perfect fit.";
    // Outliers: `data::outliers` and `glm::robust`.
    outlier_gap = 3.0, off 1e100, "An outlier lies at least this many times as far out as the rest.";
    headroom = 4.0, off 1.0, "A linear term on the heaviest of tails reaches this many times as far.";
    winsor_limit = 4.0, off 1e9, "Residuals of amounts are cut at this many standard deviations,";
    winsor_rows = 0.5, off 1e9, "but no more of them than this times the root of the rows above the least.";
    excess_evidence = 2.0, off 1e9, "The squared statistic from which a term takes up what was cut.";
    // Few rows: `search::support`.
    min_rows = 7.0, off 1.0, "The fewest rows that a rule covers, and leaves.";
    prior_rows = 3.0, off 1e9, "The rows that the model's variance counts for beside a term's own.";
    // The link: `fit::link`.
    link_lead = 1.3, off 0.0, "The standard errors by which the log link must lead.";
    // The start, and the reach of the search.
    trees = 16.0, off 0.0, "Boosted trees, times the root of the number of outputs.";
    learning_rate = 0.25, off 1.0, "Their learning rate.";
    proposals_per_term = 4.0, off 0.1, "New rules that a round considers, for each term of the budget.";
    rounds = 8.0, off 1.0, "The most rounds of the last stage of the search.";
}
