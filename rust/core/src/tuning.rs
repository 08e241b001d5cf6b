//! The numbers that steer SR4-Fit's default fit, in three parts.
//!
//! [`Tuning`] holds those that were chosen for how well they work. Each has a value that switches it
//! off; `benches/ablations.py` sets that value, and shows the table that then gets worse. Limits on
//! work and conventions follow, among them those that the Python package reads. What stays beside
//! its code is a solver's tolerance or grid, a size of block, a threshold of a warning, how a
//! number or a survival baseline is written, or a robust loss's first scale.
//!
//! Penalties are in units of log-likelihood.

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
    condition = 1.3, off 0.0, "Each further column, times the log of the number of columns.";
    small_table = 1.0, off 0.0, "The factor on each such log is up to this much more in a small table.";
    set_allowance = 4.0, off 0.0, "What a long list is let off, in a relevant column.";
    // What it pays for its description, in units of detail, which `stability` scales.
    detail = 2e-4, off 0.0, "The unit, as a share of the variance that the forest explains.";
    event_detail = 0.33, off 1.0, "The share of that unit for classes and events, whose rows tell less.";
    detail_rows = 30000.0, off 1e9, "Rows past these add none, so that large tables can afford detail.";
    line = 0.17, off 0.0, "Any term, times Occam's factor.";
    term_detail = 2.0, off 0.0, "Any term.";
    value = 0.15, off 0.0, "Each printed value, when the model is at half its budget of them.";
    patch = 0.6, off 0.0, "A bend or a step beside a slope, times the unit plus Occam's factor.";
    doubtful_sum = 40.0, off 0.0, "A sum or difference of two columns that do not go together.";
    condition_detail = 10.0, off 0.0, "Each further column.";
    list_detail = 8.0, off 0.0, "A list of categories, times the log of its length.";
    plain_resolution = 0.8, off 1e3, "A cut pays the log of how much finer than the roundest it is, less this.";
    suppressor = 1.0, off 0.0, "A term whose weight belies its correlation with the target.";
    incumbent = 5.5, off 0.0, "What a term of the model to start from is paid to stay.";
    // The ridge, an empirical-Bayes normal prior on the weights: `glm::shrinkage`.
    precision = 5.0, off 1e-3, "The usual precision of a rule's weight, in rows.";
    first_precision = 0.02, off 1.0, "The share of it with which a first fit is made.";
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

// Limits on work. They were chosen for speed, and say how much a fit looks at.

/// What a long column is like is judged from about this many rows: its median, its sentinels, the
/// cycles of its dates, and which link suits a target.
pub const SURVEYED_ROWS: usize = 20_000;

/// Where a column may be cut.
pub mod cuts {
    /// The most cuts of a fine grid.
    pub const MAX_CUTS: usize = 254;
    /// The most of a coarse one.
    pub const COARSE_CUTS: usize = 27;
    /// A short column has this many fine cuts, and one more for each so many rows.
    pub const SHORT_GRID: (usize, usize) = (32, 8);
    /// Cuts are chosen among about this many of a longer column's values.
    pub const SORTED_ROWS: usize = 1 << 14;
    /// Those also take in all that lie beyond this many of them, at each end.
    pub const END_ROWS: usize = 16;
    /// A linear term's bounds may move out by this share of its range, to be round.
    pub const BOUND_SLACK: f64 = 1.0 / 64.0;
}

/// The sample, and the first model.
pub mod start {
    /// Terms are chosen on at most about this many rows; their weights are then fitted on all.
    pub const MAX_ROWS: usize = 1 << 16;
    /// Many classes or terms lower that number, but not below this many, or this many for each class.
    pub const MIN_SAMPLE: (usize, usize) = (1 << 13, 100);
    /// The terms that SR3 gives a search whose budget is on length.
    pub const STARTING_TERMS: usize = 6;
    /// Those that it gives if no search follows.
    pub const UNPOLISHED_TERMS: usize = 20;
    /// At least this many columns may have linear terms.
    pub const LINEAR_COLUMNS: usize = 64;
    /// The regression that tests columns beside one another has this many rows for each.
    pub const ROWS_PER_COLUMN: usize = 3;
    /// Each of SR3's penalties is this share of the last,
    pub const PENALTY_STEP: f64 = 0.8;
    /// for at most this many steps.
    pub const PATH_LENGTH: usize = 40;
}

/// The boosted trees.
pub mod forest {
    /// The greatest depth. Deeper trees would have leaves too small to learn from.
    pub const MAX_DEPTH: usize = 6;
    /// A bagged tree sees this share of the columns, but no fewer than this many.
    pub const BAG: (f64, usize) = (0.75, 4);
    /// A bagged tree is grown on about this many rows of a larger sample.
    pub const TREE_ROWS: usize = 6000;
    /// Counts as this many rows of residual zero in every node, which discourages tiny ones.
    pub const SHRINKAGE: f32 = 5.0;
}

/// The screen for interactions without main effects.
pub mod pairs {
    /// Rows times pairs times outputs. Past this, fewer rows are looked at, and then fewer columns.
    pub const MOST_WORK: usize = 1 << 31;
    /// The fewest words of rows that are then looked at.
    pub const FEWEST_WORDS: usize = 16;
    /// The most pairs whose rules join the candidates.
    pub const MOST_PAIRS: usize = 4;
}

/// The local search.
pub mod moves {
    /// Rules are edited on this many columns, or on one for each term of a larger budget.
    pub const EDITED_COLUMNS: usize = 32;
    /// A search that goes on from another's terms needs only this share of the rounds.
    pub const WARM_SHARE: f64 = 0.5;
    /// Up to this many lanes for an output, which hold 21 members, every column is scanned.
    pub const UNSCREENED_SPAN: usize = 3;
    /// Past that, the columns scanned times their lanes are about this many,
    pub const SCANNED_LANES: usize = 64;
    /// but the columns are never fewer than this.
    pub const LEAST_SCANNED: usize = 2;
    /// The most columns whose slopes are given a condition, and the most that it may test.
    pub const MOST_COLUMNS: (usize, usize) = (5, 8);
    /// Log-likelihood that is not worth another Newton step, or new bounds.
    pub const NEGLIGIBLE: f64 = 0.1;
    /// A slope over no more coarse cuts than this is also tried as a step.
    pub const STEP_CUTS: usize = 3;
}

/// The search for inputs of two columns.
pub mod derive {
    /// The most columns that are paired, and the most pairs that join the sample.
    pub const MOST: (usize, usize) = (12, 6);
    /// The bins of the histogram on which a pair is scored.
    pub const BINS: usize = 16;
    /// Their width, in standard deviations.
    pub const BIN_WIDTH: f32 = 0.3;
    /// Two columns that correlate this well mostly measure one size.
    pub const CLOSE: f64 = 0.5;
}

/// The second look at a table that was sampled.
pub mod rescan {
    /// The trees that are grown on the residuals, for the rare rules that need several conditions.
    pub const TREES: f64 = 2.0;
    /// A rule on more of the rows than this was plain to the sample, which found it not worth printing.
    pub const RARE: f64 = 0.02;
}

/// The fit of the chosen terms on all the rows.
pub mod refit {
    /// The most fits, each under the ridge and the outliers that the last one showed.
    pub const MAX_FITS: usize = 4;
    /// They end once the ridge changes by less than this share.
    pub const SETTLED_RIDGE: f64 = 0.15;
}

/// The screen of a wide sparse matrix.
pub mod sparse {
    /// A matrix of more columns than this is screened.
    pub const SCREENED_FROM: usize = 1000;
    /// The most columns that are kept,
    pub const MOST_SCREENED: usize = 300;
    /// in so many rounds,
    pub const SCREENING_ROUNDS: usize = 3;
    /// each with this false discovery rate.
    pub const FALSE_DISCOVERY_RATE: f64 = 0.05;
    /// Columns with this share of entries need no test, which would miss a U shape,
    pub const FULL_SHARE: f64 = 0.25;
    /// up to this many.
    pub const MOST_FULL: usize = 50;
}

/// A table that is read in blocks.
pub mod streamed {
    /// The shares of the sample that go to a class target's values alike, and to each of its tails.
    pub const CLASS_SHARES: (f64, f64) = (0.3, 0.0);
    /// Those of an amount. Gross errors must stay under their greatest share of the sample too.
    pub const AMOUNT_SHARES: (f64, f64) = (0.04, 0.015);
    /// Those of all the inputs together.
    pub const INPUT_SHARES: (f64, f64) = (0.1, 0.025);
    /// The scan for rare rules tests tails from this share of the rows,
    pub const WIDEST_TAIL: f64 = 1.0 / 128.0;
    /// down to about this many rows.
    pub const NARROWEST_TAIL: usize = 16;
    /// It wants this effect, in standard deviations of the noise: here every small misfit is evident.
    pub const LEAST_EFFECT: f64 = 0.25;
    /// The most passes that fit the weights.
    pub const MOST_PASSES: usize = 12;
    /// In standard deviations of the noise. A smaller step leaves less error than rounding adds.
    pub const SETTLED_STEP: f64 = 0.025;
}

/// Scorecards.
pub mod cards {
    /// The steps at which the weights are rounded.
    pub const STARTS: usize = 12;
    /// At the finest of them, the largest weight would get this many times the most points.
    pub const OVERSHOOT: f64 = 1.6;
    /// The results that are fitted exactly.
    pub const FINALISTS: usize = 4;
    /// The log-likelihood that a bin must gain: its points must differ by a standard error. The search
    /// has already charged for finding it, and a higher cost loses weak columns that do help.
    pub const BIN_COST: f64 = 0.5;
}

// Conventions. They define what the manual promises, and were not chosen for accuracy.

/// The budgets of an estimator that was given none.
pub mod budgets {
    /// The numbers and category names that the terms print.
    pub const MOST_VALUES: usize = 100;
    /// The terms are then at most this many.
    pub const MOST_TERMS: usize = 32;
    /// Those of a scorecard of small whole points,
    pub const BEDSIDE_TERMS: usize = 10;
    /// and of one on a credit scale.
    pub const CREDIT_TERMS: usize = 40;
    /// SR3 chooses among this many rules for each term,
    pub const CANDIDATES_PER_TERM: usize = 8;
    /// but among no fewer and no more than these.
    pub const USUAL_CANDIDATES: (usize, usize) = (160, 2000);
}

/// How terms are counted and scaled.
pub mod terms {
    /// A list of categories counts as no longer than this, since a long one is looked up in, not read.
    pub const LONGEST_LIST: usize = 24;
    /// A term's weights for many classes count as this many values, since a reader follows one class.
    pub const MOST_WEIGHTS: usize = 5;
    /// Linear terms get about the standard deviation of a typical rule, so one penalty suits both.
    pub const LINEAR_SPREAD: f64 = 0.4;
    /// An incumbent whose weight falls below this share of what it was loses its standing.
    pub const COLLAPSE: f64 = 1.0 / 3.0;
}

/// The shapes of the tuned penalties.
pub mod penalties {
    /// Settles a tie, as between a condition and its complement.
    pub const TIE: f64 = 0.02;
    /// The unit of detail takes the forest to leave at least this share of the variance.
    pub const LEAST_UNEXPLAINED: f64 = 0.01;
    /// A suppressor pays half if its correlation has this chi-squared statistic.
    pub const HALF_SUPPRESSOR: f64 = 4.0;
    /// The penalty near separation follows this power of the ridge's share of the objective.
    pub const SEPARATION_POWER: i32 = 3;
    /// It adds to a linear term's share of the ridge, up to this,
    pub const SEPARATED_RIDGE: f64 = 2.0;
    /// and has taken the place of the penalty on description once it is this large.
    pub const FADED_AT: f64 = 4.0;
    /// In a tiny table, a rule needs only this share of the rows.
    pub const FEW_SHARE: f64 = 0.125;
}

/// The scales of the losses.
pub mod losses {
    /// A row's usual curvature for classes: halfway between a coin's and that of a certain row.
    pub const CLASS_CURVATURE: f64 = 0.125;
    /// Where links are compared, a sum predicts at least this share of the mean amount.
    pub const LEAST_RATE: f64 = 0.05;
    /// For a quantile, a row's curvature is a noisy estimate of the density; the mean is this share.
    pub const POOLED_SHARE: f64 = 0.5;
    /// A quantile is aimed further out by at most this share of its tail.
    pub const MOST_SHORTFALL: f64 = 0.8;
}

/// What an outlier is.
pub mod outliers {
    /// Outliers are at most this share of the rows off the median; more are a population of their own.
    pub const MOST_SHARE: f64 = 0.1;
    /// A tail's index is estimated from this share of the values on its side,
    pub const TAIL_SHARE: f64 = 0.2;
    /// but from no fewer and no more than these.
    pub const IN_TAIL: (usize, usize) = (10, 1000);
    /// Chance makes a gap of this many times its mean in one tail of 50.
    pub const RARE_SPACING: f64 = 4.0;
    /// Evidence of this much log-likelihood, net of its search, comes by chance once in a thousand.
    pub const SURE: f64 = 7.0;
    /// Whoever asks for a loss for claims expects a few large ones, so the gap is raised to this power.
    pub const CLAIMS_POWER: i32 = 3;
    /// In standard deviations. It keeps 95% of least squares' efficiency under normal errors.
    pub const HUBER_THRESHOLD: f64 = 1.345;
}

/// What a sentinel is.
pub mod sentinels {
    /// The most codes at one end of a column.
    pub const MOST_CODES: usize = 4;
    /// The fewest rows that hold the commonest of them.
    pub const CODE_ROWS: usize = 3;
    /// A code such as 99 or 998 is long from this size.
    pub const LONG_CODE: f64 = 99.0;
    /// A long one, or a short one, lies this share of the other values' range beyond them,
    pub const NINES_GAP: (f64, f64) = (0.25, 0.7);
    /// and this many times their last step.
    pub const NINES_STEPS: f64 = 4.0;
    /// Any other spike lies this many times their range beyond them.
    pub const SPIKE_GAP: f64 = 2.0;
    /// The fewest other values beside a code of nines, and beside any other spike.
    pub const FEWEST_VALUES: (usize, usize) = (3, 10);
    /// Negative codes are compared with this many of the least values,
    pub const NEIGHBOURS: usize = 5;
    /// and are this many times as far apart, or as common.
    pub const CONTRAST: usize = 3;
}

/// What a key is.
pub mod keys {
    /// Keys are looked for among about this many rows.
    pub const PROBED_ROWS: usize = 8192;
    /// The columns with the most distinct values are tried, and no more than this many.
    pub const MOST_CANDIDATES: usize = 16;
    /// With fewer groups, or pairs of rows that chance would have told apart, nothing is plain.
    pub const FEWEST_GROUPS: usize = 10;
    /// The fewest groups that differ from the commonest value of a column that they determine.
    pub const FEWEST_OTHERS: usize = 4;
    /// The fewest rows of a group, on average.
    pub const GROUP_ROWS: f64 = 1.5;
    /// Means along a numbered key have a von Neumann ratio above this: halfway from smooth to random.
    pub const ERRATIC: f64 = 1.0;
    /// That of the target is this many times what the noise within the groups would make it.
    pub const ABOVE_NOISE: f64 = 3.0;
}

/// What weights that count rows are.
pub mod counts {
    /// Rows with equal inputs share their target this many standard errors less than by chance.
    pub const MERGED_Z: f64 = 3.0;
    /// Rows are repeated by their counts until they are about this many.
    pub const MOST_ADDED_ROWS: usize = 200_000;
}

/// What a row number is, and a copy of a column.
pub mod copies {
    /// In a table of fewer rows, a measurement can look like a row number, or like a copy, by chance.
    pub const FEWEST_ROWS: usize = 30;
    /// Row numbers span at most this many times the rows.
    pub const NUMBERED_SPAN: usize = 4;
    /// In a table sorted by class, the class changes at most this share as often as by chance.
    pub const SORTED_CHANGES: f64 = 0.05;
    /// Columns are compared on about this many rows.
    pub const PROBED_ROWS: usize = 512;
    /// The columns on each side of one, in the order of their projections, that it is compared with.
    pub const NEIGHBOURS: usize = 4;
    /// How far a copy may differ, in standard deviations: inches and rounded centimetres are copies.
    pub const ROUNDING: f64 = 0.005;
    /// How far one row of it may.
    pub const ROW_ROUNDING: f64 = 3.0 * ROUNDING;
}

/// What kind of quantity a column holds.
pub mod quantities {
    use std::ops::RangeInclusive;

    /// The bulk of a column leaves out this share of its values at each end.
    pub const TAIL: f64 = 0.02;
    /// A bulk that spans less than this factor says nothing of where its zero is, as years do not.
    /// Its logarithm is also near a straight line.
    pub const LEAST_FACTOR: f64 = 2.0;
    /// A logarithm's lower bound may fall to this share of itself, to be round.
    pub const START_SLACK: f64 = 0.7;
    /// Values are evenly spaced if their range holds no more than this many steps for each.
    pub const EVEN_SPAN: f64 = 1.2;
    /// A count's upper half is this many times as wide as its lower, and this many steps wide.
    pub const LONG_TAIL: (f64, f64) = (2.0, 2.5);
    /// The most values of a cycle that is counted from its start, and of one that is seen in part.
    pub const CYCLE_VALUES: (usize, usize) = (366, 31);
    /// Where times of day end, if they have fractions.
    pub const LAST_HOUR: RangeInclusive<f64> = 23.0..=24.0;
    /// In a column of more levels than this, those of one row are pooled: they could only be memorised.
    pub const FEW_LEVELS: usize = 12;
    /// The rows that a level needs to stay out of that pool.
    pub const LEVEL_ROWS: usize = 2;
}

/// What counts time, and how far a model follows it.
pub mod time {
    /// Where the numbers of years lie.
    pub const YEARS: std::ops::RangeInclusive<f64> = 1800.0..=2100.0;
    /// The years of a series have at least this share of the rows in the first half of their range.
    pub const EARLY_SHARE: f64 = 0.25;
    /// No more periods than this may as well be the minutes of an hour, or a shorter cycle.
    pub const LONGEST_CYCLE: usize = 60;
    /// Among dates that span more days than this, a rule on a few days could never hold again.
    pub const LONG_SPAN_DAYS: f64 = 60.0;
    /// Two cuts are then this share of the span apart, or this many days.
    pub const LEAST_SPAN: (f64, f64) = (0.125, 27.0);
    /// A trend goes on for this share of the time that it was seen, and up to this more to be round.
    pub const TREND_REACH: (f64, f64) = (0.8, 0.4);
}

/// How a model is restated and rounded.
pub mod printing {
    /// How far rounding may move what a term adds, in standard deviations of the noise. Twenty such
    /// errors add under a thousandth to the squared error.
    pub const TERM_ERROR: f64 = 0.01;
    /// How far it may move a weight, as a share of it, so that a rare rule keeps its size.
    pub const RELATIVE_ERROR: f64 = 0.05;
    /// How far it may move the start: in log-odds, or in the noise of an amount.
    pub const START_ERROR: f64 = 0.005;
    /// How far it may move a base rate, as a share of it, so that predicted totals still balance.
    pub const RATE_ERROR: f64 = 0.001;
    /// The least standard deviation that one row's evidence has, in log-odds.
    pub const CLASS_NOISE: f64 = 2.0;
    /// A logarithm of values that are all this many times its shift is stated without one.
    pub const NEEDLESS_SHIFT: f64 = 5.0;
    /// The rounded model is balanced on about this many rows.
    pub const BALANCED_ROWS: usize = 5000;
    /// The numbers that are worth reading to avoid a weight whose sign belies its rule's outcome,
    pub const CONTRARY_COST: usize = 2;
    /// and to avoid points that must be subtracted.
    pub const WRONG_SIGN_COST: usize = 4;
}
