"""A comparison as one HTML page."""

import os
from collections.abc import Iterator
from typing import Any

import pandas as pd

from rulemill._atomic import atomic_path
from rulemill._checks import check_choice
from rulemill.evaluate.plots import plot_pareto, plot_trials, plot_violins
from rulemill.evaluate.results import MEASURES, by_main_measure
from rulemill.evaluate.significance import friedman, paired_tests
from rulemill.evaluate.summary import SCORES, Weights, over_tables, summarize
from rulemill.figures import page_axes, to_data_uri
from rulemill.render.pages import render_page

_PREDICTIVE = list(MEASURES)[: list(MEASURES).index("predictivity")]
_GROUPS = {
    "f1": "Classification",
    "r2": "Regression",
    "d2": "Rates and quantiles",
    "concordance": "Survival",
}
_OF_RULES = ("rules", "conditions_per_rule", "values", "stability", "decile_stability", *SCORES)
_TITLES = {
    **{name: measure.title for name, measure in MEASURES.items()},
    "understandability": "Understandability",
    "interpretability": "Interpretability",
    "margot_luta": "Margot–Luta",  # noqa: RUF001
    "difference": "Difference",
    "p_adjusted": "p",
    "rank": "Mean rank",
}
_FORMATS = {"rules": ".1f", "conditions_per_rule": ".2f", "rank": ".2f", "difference": "+.3f"}
_FORMATS |= {"values": ".0f", "rmse": ".4g", "mae": ".4g"}


def write_page(
    results: pd.DataFrame,
    path: str | os.PathLike[str],
    *,
    title: str = "Model comparison",
    reference: str | None = None,
    weights: Weights | None = None,
) -> None:
    """Write ranks, means, tests, plots and failures as one page that needs no other file.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare`.
    path : path
    title : str, default="Model comparison"
    reference : str, optional
        The model that the others are tested against; by default the first.
    weights : Weights, optional
        For the scores of interpretability.
    """
    reference = results["model"].iloc[0] if reference is None else reference
    check_choice("reference", reference, tuple(results["model"].unique()))
    summary = summarize(results, weights=weights)
    unfinished = results[results["status"] != "ok"].fillna({"error": ""})
    problems = unfinished.groupby(["table", "model", "status", "error"], sort=False).size()
    html = render_page(
        "comparison.html",
        title=title,
        reference=reference,
        problems=list(problems.items()),
        groups=[
            _group(rows, measure, summary, reference) for measure, rows in by_main_measure(results)
        ],
    )
    with atomic_path(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def _group(
    results: pd.DataFrame, measure: str, summary: pd.DataFrame, reference: str
) -> dict[str, Any]:
    ranking = friedman(results, measure)
    tests = paired_tests(results, measure, reference=reference).drop(columns="trials")
    summary = summary[summary["table"].isin(results["table"])]
    overall = over_tables(summary).assign(rank=ranking.ranks)
    tested = summary.merge(tests, how="left", on=["table", "model"]).set_index("model")
    return {
        "title": _GROUPS[measure],
        "measure": _TITLES[measure],
        "ranking": ranking,
        "grid": _grid(
            overall.sort_values("rank"), ["rank", measure, *_OF_RULES[:4], "fit_seconds"]
        ),
        "tables": [
            _table(name, rows, measure, tested[tested["table"] == name])
            for name, rows in results.groupby("table", sort=False)
        ],
    }


def _table(name: Any, results: pd.DataFrame, measure: str, means: pd.DataFrame) -> dict[str, Any]:
    with_rules = means[means["rules"].notna()]
    return {
        "name": name,
        "split": results.iloc[0],
        "grids": [
            _grid(means, [*_PREDICTIVE, "difference", "p_adjusted", "fit_seconds"]),
            *([_grid(with_rules, list(_OF_RULES))] if len(with_rules) else []),
        ],
        "figures": list(_figures(results, measure)),
    }


def _grid(means: pd.DataFrame, columns: list[str]) -> dict[str, Any]:
    """Return a table's headings, and each model's count of trials and numbers with their text."""
    shown = means[columns].dropna(axis=1, how="all")
    rows = [
        (
            model,
            means.loc[model, ["finished", "trials"]].astype(int).tolist(),
            [_cell(value, _FORMATS.get(name, ".3f")) for name, value in values.items()],
        )
        for model, values in shown.iterrows()
    ]
    return {"headings": [_TITLES[name] for name in shown], "rows": rows}


def _cell(value: float, spec: str) -> tuple[float, str] | None:
    return None if pd.isna(value) else (value, format(value, spec))


def _figures(results: pd.DataFrame, measure: str) -> Iterator[tuple[str, str]]:
    if results[measure].isna().all():
        return
    plots = {"by model": plot_violins, "by trial": plot_trials}
    if results["rules"].notna().any():
        plots["against the number of rules"] = plot_pareto
    for caption, plot in plots.items():
        ax = plot(results, measure, ax=page_axes((6.0, 3.2)))
        yield f"{_TITLES[measure]} {caption}", to_data_uri(ax.figure)
