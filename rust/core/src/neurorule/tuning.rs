//! Every number that steers NeuroRule's default fit. Penalties are in units of log-likelihood.

use crate::tuning::tuning;

tuning! {
    // The criterion.
    doubtful_search = 1.1, off 0.4, "A condition pays this share of the logarithm of its alternatives,";
    relevant_search = 0.4, off 1.1, "or this share, if its column alone plainly bears on the classes:";
    relevance_margin = 2.0, off 0.0, "that is, if its bits gain this much beyond their search.";
    share_search = 0.2, off 0.0, "A rule pays this for each of its free class shares.";
    further_search = 2.5, off 0.0, "A rule's later conditions pay this, times the share left unexplained.";
    list_description = 8e-4, off 0.0, "A cut or category pays this share of what the networks explain,";
    rule_description = 2.0, off 0.0, "and a rule this many times as much.";
    spare_link = 0.02, off 0.0, "A connection: spare ones part a network from its rules.";
    // The networks.
    first_cuts = 11.0, off 1.0, "The round cuts of a column with which a network starts.";
    network_inputs = 128.0, off 1e9, "The most inputs of a full network.";
    spare_units = 3.0, off 0.0, "Its hidden units beyond one for each class.";
    count_decay = 1.5e-3, off 0.0, "The decay on the number of weights, for each row.";
    size_decay = 3e-3, off 0.0, "That on their size, for each row,";
    most_size_decay = 2.0, off 1e9, "up to this.";
    decay_ratio = 0.25, off 1.0, "Starts take it times 1, this, and its square, in turn.";
    training_steps = 25.0, off 0.0, "Steps of L-BFGS for the full network,";
    retraining_steps = 10.0, off 0.0, "and after each round of pruning.";
    pruned_share = 0.3, off 0.9, "The share of the connections that a round removes.";
    dead_weight = 0.1, off 0.0, "Connections that cannot move a score by more than this go all at once.";
    sliding_inputs = 30.0, off 0.0, "Cuts slide once so few inputs are left.";
    // The lists.
    list_inputs = 32.0, off 0.0, "Lists are read from networks of at most this many inputs,";
    class_inputs = 3.0, off 0.0, "and this many more for each class.";
    soft_share = 0.3, off 0.0, "Refining puts this share of each row's weight on the network's probabilities.";
    exact_conditions = 100.0, off 0.0, "The most conditions of a list that says exactly what a network does.";
}

// Limits on work, and conventions. They have no ablation.

/// The most hidden units of a full network, however many the classes are.
pub const MOST_UNITS: usize = 16;
/// A unit's first weights are at most this over the root of its inputs, or it would start saturated.
pub const FIRST_WEIGHTS: f64 = 3.0;
/// A network whose weights all decay away starts again this many times, each with this share of the decay.
pub const RETRIES: (usize, f64) = (2, 0.25);
/// Refining starts from this many conditions of a network's own rules.
pub const DRAFT_CONDITIONS: usize = 30;
/// The heaviest labels that are each tried as the default.
pub const DEFAULTS: usize = 3;
/// Rules grown, each from a pattern that the others miss, before the best is kept.
pub const TRIES: usize = 6;
/// About how many places in a list are tried for new rules.
pub const PLACES: usize = 6;
/// A unit with more inputs than this gets a sub-network.
pub const MAX_DIRECT_INPUTS: usize = 7;
/// The most conjunctions that multiplying out may hold.
pub const MAX_MERGED_RULES: usize = 20_000;
/// The radius of a cluster of activations starts at 1, which leaves at most two values, and shrinks by this factor.
pub const SHRINK: f64 = 0.8;
/// The most times that it shrinks.
pub const MAX_SHRINKS: i32 = 40;
/// How sharply the decay on the number of weights tells a small weight from a large one.
pub const SHARPNESS: f64 = 10.0;
/// Decisions favour the rare classes if one class has more than this share of the rows,
pub const DOMINANT_SHARE: f64 = 0.9;
/// and the rules find less than this share of the others.
pub const WANTED_RECALL: f64 = 2.0 / 3.0;
