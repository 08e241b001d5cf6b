"""The part of their docstrings that the estimators share."""

from typing import TypeVar

_SR4FIT = """max_terms : int, optional
        The most terms, counting linear terms, over all classes. By default the limit is on the
        printout's length instead: about 100 numbers and names, and at most 32 terms. The model is
        smaller if the data supports no more.
    include : {"both", "rules", "linear"}, default="both"
        The kinds of term allowed.
    forest : tree ensemble, optional
        The source of rules in place of the built-in forest: from scikit-learn, XGBoost or
        LightGBM, fitted or not. The fit selects among its rules and does not edit them.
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
    threshold : float, optional
        The probability of that class from which it is predicted; see `Model.with_threshold`.
    costs : (float, float), optional
        Sets the threshold from the costs of a false positive and of a false negative."""

_SEARCH = """max_conditions : int, default=3
        The most conditions in a rule. A range counts as two.
    min_rows : int or float, optional
        The fewest rows that a rule covers, and that it leaves, or their share up to 0.5. The
        default is 7 rows, or fewer in a tiny table.
    stability : float, default=1.0, or 0.5 for a scorecard
        How strongly short rules at round cuts are preferred, which makes the same terms recur
        from one sample to the next. 0 seeks accuracy alone.
    derived_features : "auto", list of str or None, default="auto"
        "auto" lets the search find logarithms, and the ratio, product, sum or difference of two
        columns. A list gives the only ones to offer, as in ``["log(age)", "debt / income"]``.
    monotone : dict, optional
        Maps a column or derived input to 1 if the score may never fall as it rises, or to -1 for
        the reverse.
    required_rules : list of str, optional
        Rules that the model must have, written as they print: ``"age > 60 and smoker is true"``.
        A number column's bare name requires its linear term, as ``"debt / income"`` and
        ``"log(age)"`` do theirs. A slope may have bounds or conditions, as its label does.
    no_interactions : list of str or int, optional
        Columns that appear only in terms of their own.
    cuts : dict, optional
        The only cuts that a column may have, as in ``{"age": [25, 40, 65]}``. It gets no linear
        term.
    ordered_features : dict, optional
        A column's categories from low to high. Ordered categorical types need no entry.
    special_values : dict, optional
        A column's sentinels, such as 999 for "unknown". Obvious ones are detected automatically in
        any column without an entry.
    categorical_features : list of str or int, optional
        Columns to treat as categories whatever they hold.
    start_from : model, optional
        A fitted or loaded model, whose terms are kept unless the new data contradicts them.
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

_Class = TypeVar("_Class", bound=type)


def with_shared_docs(estimator: _Class) -> _Class:
    """Put the shared parameters and attributes where a docstring marks their places."""
    for mark, text in {"(sr4fit)": _SR4FIT, "(classes)": _CLASSES, "(search)": _SEARCH}.items():
        estimator.__doc__ = (estimator.__doc__ or "").replace(mark, text)
    return estimator
