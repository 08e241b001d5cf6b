//! Every number that was chosen for how well it works. `benches/tune.py` chooses them again.
//!
//! Penalties are in units of log-likelihood; `search::complexity` puts them together.

macro_rules! tuning {
    ($($name:ident = $value:literal, $doc:literal;)*) => {
        /// The tuned numbers. Counts are rounded down.
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub struct Tuning { $(#[doc = $doc] pub $name: f64,)* }

        impl Tuning {
            /// The values that the estimators use.
            pub const DEFAULT: Self = Self { $($name: $value,)* };

            /// Each number under its name.
            pub fn entries(&mut self) -> Vec<(&'static str, &mut f64)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

tuning! {
    // The L0 penalty of a term.
    rule = 1.2, "A rule of one condition.";
    rule_per_class = 0.4, "More for each class past two, which gives it one more weight.";
    linear = 0.4, "A linear term; half of it for a condition on a column that can have none.";
    linear_per_class = 0.1, "More for each class past two.";
    knot = 1.0, "Each bound of a linear term that is drawn in from the column's range.";
    condition = 2.0, "Each further condition, in a table of nine columns or more.";
    condition_per_log_column = 0.6, "More for each unit of the logarithm of the columns.";
    range_share = 0.7, "The share of that paid by a condition that only closes a range.";
    lower_side = 0.6, "`<=` rather than `>`, which settles the tie between a cut's sides.";
    given_cut = 2.0, "Each cut of another forest's rule.";
    wide_columns = 24.0, "Past this many columns, each choice pays the log of their excess.";
    cut_choices = 8.0, "Any cut pays half the log of its column's cuts, up to this many.";
    cut_resolution = 1.3, "Times the log of how much less prior mass a cut has than the roundest.";
    set_share = 0.15, "The share of the log of the number of like sets that a set pays.";
    weak_set_share = 0.65, "More of that share in a column without marginal signal.";
    weak_set = 2.0, "Any set of such a column, if it has eight categories or more.";
    set_noise_spread = 0.9, "What noise can gain past its mean, times the root of the categories.";
    long_set_share = 0.95, "The least share for a long list, whose levels could be memorised,";
    set_allowance = 4.0, "less this,";
    allowance_levels = 30.0, "or in proportion less of it, in a column of more levels than this.";
    sparse_slope = 4.0, "A linear term on a column in which nearly all rows have one value.";
    suppressor = 3.0, "A term that works against the score.";
    point = 0.03, "Each point of a bedside score's rule, so that small points win a tie.";
    incumbent = 4.0, "What a term of the model to start from is paid to stay, in place of a penalty,";
    newcomer = 1.5, "and what any other term then pays on top.";
    // The penalty on a model as a whole, so that noise leaves it empty.
    first_term = 0.5, "Any model.";
    null_table = 1.8, "More, times the log of the columns, if even together they show no signal.";
    plain_table = 2.2, "The standard errors of such signal from which none of that is paid.";
    // The prior that a column without marginal signal is null.
    weak_column = 5.0, "Using such a column, times the square of the share of them.";
    weak_column_per_class = 0.9, "More for each class past two.";
    weak_column_per_row = 1e-3, "More for each row, since among many a doubtful term gains little,";
    small_table = 1000.0, "past this many rows.";
    clear_signal = 4.0, "What a column's best split must gain, beyond noise, to pay none of it.";
    // What `stability` scales: a penalty on detail that grows with the evidence.
    amount_detail = 1.2e-3, "For each row of an amount.";
    rate_detail = 8e-4, "For each row of a count, or of an amount that multiplies.";
    quantile_detail = 6e-4, "For each row of a median.";
    event_detail = 1e-4, "For each row of a class, which tells less.";
    detail_rows = 8000.0, "Rows past these add none, so that large tables can afford detail.";
    rule_detail = 0.3, "In units of that: any rule, as a line to read,";
    condition_detail = 2.0, "each further condition,";
    list_detail = 3.0, "a list, times the log of its length,";
    suppressor_detail = 2.0, "and a term that works against the score.";
    plain_resolution = 1.0, "Cuts up to this log resolution count as no detail.";
    // The ridge: an empirical-Bayes normal prior on the weights.
    amount_precision = 10.0, "The usual precision of a rule's weight on a standardised amount.";
    log_odds_precision = 1.0, "That of a weight on log-odds.";
    softmax_precision = 0.5, "That of a weight on one of several classes' scores.";
    hazard_precision = 4.0, "That of a weight on the log of a hazard.";
    hyperprior_weights = 4.0, "The usual precision counts for as many fitted weights as this.";
    selection_bias = 2.4, "Chosen terms look stronger than they are, and shrink this much more.";
    linear_ridge_share = 0.12, "A linear term's ridge beside a rule's: it had fewer rivals.";
    hazard_linear_ridge_share = 0.6, "The same under Cox's loss, where few events tell of many slopes.";
    separation = 16.0, "The extra L0 penalty on each term of a perfect fit.";
    // The guards against a few rows.
    winsor_limit = 4.0, "Residuals of amounts are cut at this many standard deviations,";
    winsor_rows = 0.5, "but no more of them than this times the root of the rows above the least.";
    sandwich_test = 5.0, "The squared score statistic that a term needs under empirical variance,";
    sandwich_per_penalty = 2.0, "or this times its L0 penalty,";
    sandwich_most = 24.0, "up to this and what its long lists pay,";
    sandwich_share = 0.5, "unless it reaches this share of that under the model's variance.";
    // The start, and the reach of the search.
    trees = 40.0, "Boosted trees, times the root of the number of outputs.";
    tree_rows = 6000.0, "Each is grown on about this many rows of a larger sample.";
    learning_rate = 0.2, "Their learning rate.";
    sr3_penalty_unit = 0.7, "SR3 weighs a term by the root of 1 + its L0 penalty in this unit.";
    edited_columns = 32.0, "The fewest columns on which rules are edited.";
    proposals_per_term = 4.0, "New rules that a round considers, for each term of the budget.";
    near_miss = 3.5, "A term that would lose this much is still proposed: swaps may redeem it.";
    rest = 2.0, "A column that gave no such term is passed over for this many rounds.";
    rounds = 10.0, "The most rounds of local search,";
    warm_rounds = 4.0, "and of one that starts from another's terms.";
    // NeuroRule's choice of a list, in errors.
    hard_label_share = 0.3, "A row's weight on its own class, beside the teacher's soft labels.";
    list_condition = 0.22, "The penalty on a rule or condition.";
    list_condition_per_root_error = 0.048, "More for the root of the errors that are expected.";
    network_input = 0.3, "An input, in conditions: spare ones part a network from its rules.";
    refined_margin = 5.0, "The conditions by which refined rules, searched for harder, must win.";
    minority_rule = 3.0, "A rule whose training rows are mostly of another class.";
    // The evidence that NeuroRule's list needs, in log-likelihood.
    literal_evidence = 1.1, "A literal, times the log of the number of inputs.";
    link_evidence = 1.0, "A connection, where the network is a shorter description than its rules.";
    rule_evidence = 1.2, "A rule, times the root of its free shares.";
}
