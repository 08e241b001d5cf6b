"""The part of their docstrings that the estimators share."""

from typing import TypeVar

_SR4FIT = """max_terms : int, optional
        The most terms, counting linear terms, over all classes. By default the limit is on the
        printout's length instead: about 100 numbers and names, and at most 32 terms. The model is
        smaller if the data supports no more.
    include : {"both", "rules", "linear"}, default="both"
        The kinds of term allowed.
    forest : tree ensemble, optional
        A tree or tree ensemble from scikit-learn, XGBoost or LightGBM, fitted or not, to use in
        place of the built-in forest. SR3 selects among its most frequent rules and does not edit
        them. See the Notes.
    method : {"refined", "published"}, default="refined"
        "refined" is an L0-penalised local search, started from a forest and SR3. For the paper's
        method see `as_published`, which also removes the limits on size.
    r_max : int, optional
        The most forest rules that SR3 selects from; by default 8 for each term, from 160 to 2,000.
    lam : float, optional
        SR3's L1 penalty on w, relative to the mean loss. By default it is lowered until the model
        reaches its size limit.
    kappa : float, default=1.0
        How tightly SR3 ties beta to w. A large value gives the lasso.
    polish : bool, default=True
        Whether the local search runs. If not, the terms are SR3's.
    tol : float, default=1e-4
        The published alternation stops when its objective changes by less than this share."""

_CLASSES = """class_weight : dict or "balanced", optional
        Multiplies each row's weight by its class's. The printout says so.
    pos_label : label, optional
        Of two classes, the one that the weights and `monotone` refer to; by default the second.
        scikit-learn's Voting, Stacking and Bagging recode the labels, so inside them it is 0 or 1.
    threshold : float, optional
        The probability of that class from which it is predicted; see `Model.with_threshold`.
    costs : (float, float), optional
        Sets the threshold from the costs of a false positive and of a false negative."""

_SEARCH = """max_conditions : int, default=3
        The most conditions in a rule. A range counts as two.
    min_rows : int or float, optional
        The fewest rows that a rule covers, and that it leaves out, or their share up to 0.5. The
        default is 7 rows, or fewer in a tiny table. Past 65,536 rows a share holds only on the
        search's sample, except on a credit scorecard, where it is exact.
    stability : float, default=1.0, or 0.5 for a scorecard
        How strongly short rules at round cuts are preferred. Above 1, the same terms recur more
        often from one sample to the next, at some cost in accuracy. 0 seeks accuracy alone.
    derived_features : "auto", list of str or None, default="auto"
        "auto" lets the search find logarithms, and the ratio, product, sum or difference of two
        columns that are not in `no_interactions` or `cuts`. A list such as ``["log(age)", "debt /
        income"]`` gives the only ones allowed, and None allows none.

        Those in `required_rules` need no entry. `drop_terms` keeps a model's derived inputs, and so
        does `start_from`, within any list given here. A scorecard uses them in its conditions. The
        published method does not search for them.
    monotone : dict, optional
        Maps a numeric, date or ordered column to 1 if the score may never fall as it rises, or to
        -1 for the reverse. This holds for new rows too, but not for sentinels. It needs two classes
        or a numeric target. If `pos_label` is unset and the data plainly contradicts the directions
        as a whole, `fit` asks for it, since they were probably meant for the other class.

        A derived input is left out unless it respects its columns' directions; a ratio or product
        respects them wherever neither column is negative. Naming a derived input here, or in
        `cuts`, constrains only its own terms.
    required_rules : list of str, optional
        Terms that the model must have, written as their labels: ``"age > 60 and smoker is true"``.
        The fit estimates their weights, and they count toward the size limits. A condition may also
        use ``<`` and ``>=``, and a missing value meets it only if ``(or missing)`` follows.

        A name such as ``"age"``, ``"log(age)"`` or ``"debt / income"`` requires a slope over that
        input's whole range. A slope may also have bounds or conditions, and the labels of segments
        set a curve's knots.
    no_interactions : list of str or int, optional
        Columns that may not share a term with another column.
    cuts : dict, optional
        The only cuts that a column may have, as in ``{"age": [25, 40, 65]}``. Each is read as
        ``column <= cut``, and the fit uses those that help. The column gets no slope unless one is
        required, and a date gets no hour, weekday or month.
    ordered_features : dict, optional
        A column's categories from low to high. The list must hold every value of the column, and
        may hold others. Ordered categorical types need no entry.
    special_values : dict, optional
        A column's sentinels, such as 999 for "unknown". An entry replaces those that would be
        detected, so ``{"months": []}`` says that the column has none.
    categorical_features : list of str or int, optional
        Columns to treat as unordered categories whatever they hold.
    start_from : model, optional
        A fitted or loaded model whose terms are kept unless the new data contradicts them. All
        weights are refitted, and a new term needs more evidence than usual. An old term loses its
        advantage if its weight changes sign or falls below a third of what it was, and is dropped
        if the new table or settings do not allow it. Pass the model and not its estimator, which
        scikit-learn's `clone` would reset.
    random_state : int, RandomState or None, default=0
    n_jobs : int, default=1
        The number of threads: -1 for all cores, or None to follow `joblib.parallel_config`. The
        model is the same for any number.

    Attributes
    ----------
    model_ : RuleEnsemble
        The whole result: print it, save it, or export it.
    objective_ : float or None
        The value that the search minimised, in units of log-likelihood; as published, SR3's
        objective summed over the classes. None with ``polish=False``.
    n_iter_ : int
        The rounds of the search, or the most alternations for any class.
    converged_ : bool
        Whether the fit converged before its limit on iterations.
    beta_, w_ : ndarray of shape (n_candidates, n_scores)
        SR3's two vectors, for a standardised target and linear terms. By default they describe
        the search's start, not the model.
    selection_ : Selection
        Those two vectors, with the candidates' `labels` and the final penalty `lam`.
    feature_importances_ : ndarray of shape (n_columns,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set when `X` was a frame."""

_NOTES = """Notes
    -----
    With a `forest`, every node within `max_conditions` of the root gives a rule, and only redundant
    conditions are removed. Columns are read without order, sentinels or calendar parts, and the fit
    does not search for derived inputs.

    - An unfitted forest is copied and fitted on ranks and categories, so it accepts any table and
      its cuts become round values. Its constraints and class weights may name your columns and
      labels.
    - A fitted forest has its columns matched by name or position. Each cut splits all inputs
      exactly as its library does, so cuts from float32 libraries have many digits. Its categories
      and its handling of missing values are kept, but rulemill's usual handling applies where `X`
      has no missing values. Cross-validation resets it unless you wrap it in
      `sklearn.frozen.FrozenEstimator`.
    - XGBoost models are read as XGBoost reads them. The zeros of a sparse `X` are missing, early
      stopping limits the trees, and a model from before version 3.1 identifies categories by their
      codes in the frame that you pass.
    - A booster that treats zero or another number as missing is refused. So is an XGBoost model
      with non-ASCII category names, which XGBoost stores wrongly."""

_Class = TypeVar("_Class", bound=type)


def with_shared_docs(estimator: _Class) -> _Class:
    """Put the shared parameters, attributes and notes where a docstring marks their places."""
    parts = {"(sr4fit)": _SR4FIT, "(classes)": _CLASSES, "(search)": _SEARCH, "(notes)": _NOTES}
    for mark, text in parts.items():
        estimator.__doc__ = (estimator.__doc__ or "").replace(mark, text)
    return estimator
