"""A model's results within each value of a column, which it need not read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.measures.estimands import estimand_of, predictions
from rulemill.measures.survival import kaplan_meier
from rulemill.model.formatting import format_name, format_value
from rulemill.review import performance
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Table, read_table
from rulemill.table.groups import Columns
from rulemill.table.sources import Raw
from rulemill.table.vectors import read_vector

MOST_SUBGROUPS = 12


def subgroups(model: Any, sample: Sample, X: Any, by: Any) -> tuple[str, pd.DataFrame]:
    """Return the name of a column, or of values given, and the results in its larger groups."""
    n_rows, target = sample.used.n_rows, sample.target
    if target is None:
        raise ValueError("results by subgroup need the rows' outcomes, y")
    if isinstance(by, str):
        name, cells = by, Columns.of(X).named_column(by)
    else:
        name, cells = str(getattr(by, "name", None) or "group"), Raw(read_vector(by, "by", n_rows))
    found = {
        label: {"rows": len(rows), **_results(model, sample.used.take(rows), target[rows])}
        for label, rows in _groups(read_table(Columns({name: cells}, n_rows)))
        if len(rows) >= FEWEST_ROWS
    }
    return name, pd.DataFrame.from_dict(found, orient="index")


def _groups(table: Table) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Yield the commonest values and the rest or, of many numbers, their quarters."""
    column, values = table.columns[0], table.values[0]
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if column.is_ordered and len(distinct) > MOST_SUBGROUPS:
        for rows in performance.like_groups(
            values[present := np.flatnonzero(~np.isnan(values))], 4
        ):
            own = np.sort(values[present[rows]])
            # A group's very ends would each be one row's value.
            yield f"about {format_value(column, own[len(own) // 2])}", present[rows]
    else:
        largest = np.argsort(-counts, kind="stable")[:MOST_SUBGROUPS]
        shown = distinct[np.sort(largest[counts[largest] >= FEWEST_ROWS])]
        for value in shown:
            label = (
                column.categories[int(value)] if column.categories else format_value(column, value)
            )
            yield format_name(label), np.flatnonzero(values == value)
        yield "(all others)", np.flatnonzero(~np.isin(values, shown) & ~np.isnan(values))
    yield "(missing)", np.flatnonzero(np.isnan(values))


def _results(model: Any, table: Table, target: NDArray[Any]) -> dict[str, Any]:
    scores = performance.scores(model, table, target)
    if model.classes is not None and len(model.classes) > 2:
        return {name: scores.get(name, np.nan) for name in ("accuracy", "auc")}
    if model.classes is not None:
        given = model.predict(table) == model.classes[model.positive]
        shares = target == model.positive, model.predict_proba(table)[:, model.positive], given
        means = dict(zip(("observed", "predicted", "given"), map(np.mean, shares), strict=True))
        return means | {"auc": scores.get("auc", np.nan)}
    if not estimand_of(model).is_absolute:
        predicted = model.predict_survival(table, model.horizon).mean()
        return {"observed": kaplan_meier(target, model.horizon), "predicted": predicted, **scores}
    rows = predictions(model, table, target)
    return scores | ({"bias": (rows.y - rows.predicted).mean()} if "r2" in scores else {})
