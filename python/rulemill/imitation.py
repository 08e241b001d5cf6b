"""Rules for another model, by distillation: an estimator learns from what that model predicts."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

from rulemill._checks import check_integer, check_number
from rulemill.model.formatting import percent
from rulemill.table import Floats, Table, read_table
from rulemill.table.cells import is_pandas
from rulemill.table.sources import SparseSource, as_array, open_source
from rulemill.table.splits import Rows, draw_share
from rulemill.table.vectors import match_labels, read_labels, read_numbers, read_vector

AMPLE_ROWS = 10_000
MOST_NEW_PER_ROW = 20
NEIGHBOUR_CANDIDATES = 10
PREDICTION = "the given model's prediction"


class Answers(NamedTuple):
    """What a model predicts for some rows and, if it tells them, its classes' probabilities."""

    predicted: NDArray[Any]
    classes: NDArray[Any] | None = None
    probabilities: Floats | None = None


class Imitator:
    """Gives an estimator `from_network` and `fidelity`."""

    @classmethod
    def from_network(
        cls,
        fitted: Any,
        X: Any,
        *,
        held_out: float = 0.2,
        new_rows: int | None = None,
        **parameters: Any,
    ) -> Self:
        """Return an estimator fitted to another model's probabilities, amounts or risks.

        Parameters
        ----------
        fitted : object
            A network, a booster, a pipeline, or anything else with ``predict(X)``. A classifier
            learns its probabilities, from ``predict_proba`` or from a ``predict`` that gives them,
            and otherwise its classes. A survival estimator takes the prediction as the logarithm of
            a hazard ratio, and its times then have no unit.
        X : data frame, array or sparse matrix
            Rows like those that the model will meet, in the form that it takes, without labels.
        held_out : float, default=0.2
            The share of the rows that is kept back to measure `fidelity_`.
        new_rows : int, optional
            Synthetic rows for the model to label, each of which mixes the columns of two similar
            rows. By default, enough to make 10,000 in all, and at most 20 for each row. Such a row
            can be invalid, for example under one-hot encoding, so pass 0 to turn this off.
        **parameters
            Any of the estimator's own.

        Returns
        -------
        estimator
            It keeps `fitted` as `teacher_`. Its `fidelity_` is the `fidelity` on the held-out rows.
            A classifier's printout adds the R² of the probabilities, which is more informative for
            a rare outcome.
        """
        if not callable(getattr(fitted, "predict", None)):
            raise TypeError(
                f"from_network needs a model with a predict method, not {type(fitted).__name__}"
            )
        share = check_number("held_out", held_out, 0, 0.9, above=True)
        estimator: Any = cls(**parameters)
        classifies, rng = is_classifier(estimator), np.random.default_rng(estimator._seed())
        if classifies and "class_weight" not in parameters:
            estimator.set_params(class_weight=None)  # Its decisions are to be the model's own.
        table = read_table(X, estimator.categorical_features)
        answers = _ask(fitted, X, table.n_rows, classifies)
        strata = np.unique(
            answers.predicted if classifies else np.zeros(table.n_rows), return_inverse=True
        )[1]
        seen = draw_share(strata, 1 - share, rng)
        unseen = np.delete(np.arange(table.n_rows), seen)
        if not len(unseen):
            raise ValueError(f"{table.n_rows} rows are too few to hold out {share:.0%} of them")

        if new_rows is None:
            new_rows = min(max(AMPLE_ROWS - len(seen), 0), MOST_NEW_PER_ROW * len(seen))
        sources = _mixed_rows(table, seen, check_integer("new_rows", new_rows, 0, 10**8), rng)
        values = [column[rows] for column, rows in zip(table.values, sources, strict=True)]
        asked = replace(table, values=values, n_rows=sources.shape[1])
        _learn(estimator, asked, _ask(fitted, _gather(X, sources), asked.n_rows, classifies), rng)

        model, tested = estimator.model_, table.take(unseen)
        fidelity = _agreement(estimator, model.predict(tested), answers.predicted[unseen])
        words = _in_words(estimator, fidelity, tested, answers, unseen)
        note = (
            f"The rules imitate a fitted {type(fitted).__name__}. On {len(unseen):,} rows that "
            f"they did not learn from, they {words}."
        )
        model = replace(model, target="prediction", notes=(*model.notes, note))
        estimator.__dict__.update(model_=model, fidelity_=fidelity, teacher_=fitted)
        return estimator

    def fidelity(self: Any, X: Any, *, per_class: bool = False) -> Any:
        """Return how closely the rules follow the model that `from_network` was given.

        Without one, a `NeuroRuleClassifier` compares them with its discretised `network_`.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        per_class : bool, default=False
            Whether to split the rows by the class that the other model gives them.

        Returns
        -------
        float, or dict from class to float
            For classes, the share of rows on which the two agree: NaN if there are none. For
            amounts, R². For survival, the share of pairs of rows that they put in the same order.
        """
        ours, teacher = self.predict(X), getattr(self, "teacher_", getattr(self, "network_", None))
        if teacher is None:
            raise ValueError("fidelity needs an estimator that from_network made")
        theirs = _ask(teacher, X, len(ours), is_classifier(self)).predicted
        if not per_class:
            return _agreement(self, ours, theirs)
        if not is_classifier(self):
            raise ValueError("per_class needs a classifier")
        given = match_labels(theirs, self.classes_)
        labels = enumerate(self.classes_.tolist())
        return {
            label: _agreement(self, ours[given == at], theirs[given == at]) for at, label in labels
        }


def _ask(fitted: Any, X: Any, n_rows: int, classifies: bool) -> Answers:
    raw = as_array(fitted.predict(X))
    if not classifies:
        return Answers(read_numbers(read_vector(raw, PREDICTION, n_rows), PREDICTION))
    if raw.dtype.kind == "f" and ((raw >= 0) & (raw <= 1)).all() and (raw % 1).any():
        # Boosters and networks outside scikit-learn predict probabilities.
        shares = raw.reshape(n_rows, -1).astype(np.float64)
        shares = np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares
        return Answers(shares.argmax(axis=1), np.arange(shares.shape[1]), shares)
    predicted = read_vector(raw, PREDICTION, n_rows)
    if not (hasattr(fitted, "predict_proba") and hasattr(fitted, "classes_")):
        return Answers(predicted)
    return Answers(predicted, np.asarray(fitted.classes_), np.array(fitted.predict_proba(X), float))


def _mixed_rows(table: Table, seen: Rows, n_new: int, rng: np.random.Generator) -> Rows:
    """Return, for each column, the rows that its values come from: those `seen`, and then new ones.

    As in MUNGE (Bucilua et al., 2006), a new row is a uniform crossover of two neighbours.
    """
    first = np.resize(rng.permutation(len(seen)), n_new)
    candidates = (first + rng.integers(1, max(len(seen), 2), (NEIGHBOUR_CANDIDATES, n_new))) % len(
        seen
    )
    distances = np.zeros(candidates.shape)
    for column, values in zip(table.columns, table.values, strict=True):
        ranks = np.sort(values[seen]).searchsorted(values[seen]) / len(seen)
        apart = np.abs(ranks[candidates] - ranks[first])
        distances += apart if column.is_ordered else (apart > 0) / 2
    second = candidates[distances.argmin(axis=0), np.arange(n_new)]
    mixed = np.where(rng.random((len(table.columns), n_new)) < 0.5, seen[first], seen[second])
    return np.hstack([np.tile(seen, (len(mixed), 1)), mixed])


def _gather(X: Any, sources: Rows) -> Any:
    """Return a table of the same kind as `X`, in which each column takes its own rows."""
    source = open_source(X)
    if isinstance(source, SparseSource):
        from scipy.sparse import hstack

        return hstack([source.data[:, [at]][rows] for at, rows in enumerate(sources)], "csr")
    if not source.named:
        return np.take_along_axis(source.data, sources.T, axis=0)
    if is_pandas(X, "DataFrame"):
        import pandas as pd

        columns = [X.iloc[rows, [at]].reset_index(drop=True) for at, rows in enumerate(sources)]
        return pd.concat(columns, axis=1)
    import narwhals.stable.v2 as nw

    columns = [source.data[rows, [at]] for at, rows in enumerate(sources)]
    return nw.concat(columns, how="horizontal").to_native()


def _learn(estimator: Any, table: Table, answers: Answers, rng: np.random.Generator) -> None:
    predicted, classes, shares = answers
    if classes is not None and shares is not None:
        # Each row comes twice: with its likeliest class, and with one of the others, drawn by their
        # probabilities. So its weights are the probabilities, on average if there are many classes.
        rows, likeliest = np.arange(table.n_rows), shares.argmax(axis=1)
        top = shares[rows, likeliest] / shares.sum(axis=1)
        shares[rows, likeliest] = 0
        other = (shares / rng.exponential(size=shares.shape)).argmax(axis=1)
        twice = np.tile(rows, 2)
        # Named as groups, a row's copies cannot make one of its columns look like a key.
        labels, weights = classes[np.r_[likeliest, other]], np.r_[top, 1 - top]
        estimator.fit(table.take(twice), labels, weights, groups=twice)
    elif is_classifier(estimator):
        read_labels(predicted, PREDICTION)
        estimator.fit(table, predicted)
    elif is_regressor(estimator):
        estimator.fit(table, predicted)
    else:  # Cox's likelihood reads only the order of the times, which is drawn by the hazards.
        ranks = (np.log(rng.exponential(size=table.n_rows)) - predicted).argsort().argsort()
        times = (ranks + 1) / table.n_rows
        estimator.fit(
            table, np.rec.fromarrays([times > 0, times], [("event", bool), ("time", float)])
        )


def _agreement(estimator: Any, ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    from scipy.stats import kendalltau
    from sklearn.metrics import r2_score

    if not len(ours):
        return np.nan
    if is_classifier(estimator):
        return float(
            np.mean(
                match_labels(ours, estimator.classes_) == match_labels(theirs, estimator.classes_)
            )
        )
    if is_regressor(estimator):
        return float(r2_score(theirs, ours))
    return float(1 + np.nan_to_num(kendalltau(ours, theirs).statistic)) / 2


def _in_words(estimator: Any, fidelity: float, tested: Table, answers: Answers, rows: Rows) -> str:
    if is_regressor(estimator):
        return f"follow its predictions with an R² of {fidelity:.3f}"
    if not is_classifier(estimator):
        return f"order {percent(fidelity)} of pairs as it does, on a time scale of their own"
    classes = f"give its class on {percent(fidelity)}"
    if answers.classes is None or answers.probabilities is None:
        return classes
    # Two models of a rare outcome agree on nearly every class, however they rank the rows.
    ours = estimator.model_.predict_proba(tested)
    theirs = answers.probabilities[rows][:, match_labels(estimator.classes_, answers.classes)]
    missed = np.square(ours - theirs).sum() / max(
        np.square(theirs - theirs.mean(axis=0)).sum(), 1e-12
    )
    return f"{classes}, and its probabilities with an R² of {1 - missed:.2f}"
