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
    training_steps = 25.0, off 0.0, "Steps of L-BFGS for the full network,";
    retraining_steps = 10.0, off 0.0, "and after each round of pruning.";
    pruned_share = 0.3, off 0.9, "The share of the connections that a round removes.";
    dead_weight = 0.1, off 0.0, "Connections that cannot move a score by more than this go all at once.";
    sliding_inputs = 30.0, off 0.0, "Cuts slide once so few inputs are left.";
    // The lists.
    list_inputs = 32.0, off 0.0, "Lists are read from networks of at most this many inputs,";
    class_inputs = 3.0, off 0.0, "and this many more for each class.";
    soft_share = 0.3, off 0.0, "It puts this share of each row's weight on the network's probabilities.";
    exact_conditions = 100.0, off 0.0, "The most conditions of a list that says exactly what a network does.";
}

// Limits on work.

/// The most hidden units of a full network, however many the classes are.
pub const MOST_UNITS: usize = 16;
/// Refining starts from this many conditions of a network's own rules.
pub const DRAFT_CONDITIONS: usize = 30;
