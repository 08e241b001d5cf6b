"""Rerun SR4-Fit's experiments: 14 standard tables and the House elections, in 30 trials."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd
import studies
from matplotlib.figure import Figure
from studies import markdown, number

from rulemill import evaluate
from rulemill.evaluate import Dataset
from rulemill.evaluate.results import MEASURES
from rulemill.evaluate.summary import over_tables

OURS = ("sr4fit", "sr4fit-published")
RULE_PEERS = ("rulefit", "figs", "sirus", "tree")
MODELS = (*OURS, *RULE_PEERS, "forest", "xgboost", "svm", "linear")
SLOW = {"rulefit": 3, "sirus": 3, "figs": 10}
QUICK = ("pima", "prostate")
ELECTIONS = "house_elections"

NOISE = 0.005
"""A smaller margin is called level."""


class Setting(NamedTuple):
    title: str
    measure: str
    tables: Sequence[str]
    paper: dict[str, float]


def _paper(*figures: float) -> dict[str, float]:
    return dict(zip(("sr4fit-published", "rulefit", "tree", "forest"), figures, strict=True))


CLASSIFICATION = Setting(
    "Classification, F1",
    "f1",
    ("breast_cancer", "ecoli", "page_blocks", "pima", "vehicle", "yeast"),
    _paper(0.8164, 0.8119, 0.7754, 0.8316),
)
REGRESSION = Setting(
    "Regression, R²",
    "r2",
    ("abalone", "bone", "diabetes", "housing", "machine", "mpg", "ozone", "prostate"),
    _paper(0.6369, 0.5960, 0.5481, 0.6441),
)
WINNER = Setting(
    "Election winner, F1",
    "f1",
    ("winner_with", "winner_without"),
    _paper(0.9149, 0.8870, 0.9114, 0.9443),
)
SHARE = Setting(
    "Vote share, R²",
    "r2",
    ("dem_pct_with", "rep_pct_with", "dem_pct_without", "rep_pct_without"),
    _paper(0.6733, 0.6719, 0.6456, 0.7579),
)

Parts = list[tuple[Setting, pd.DataFrame]]


def election_tables(house: Dataset) -> Iterator[Dataset]:
    """Yield the winner and each party's share, with and without that election's percentages."""
    shares = ["dem_pct", "rep_pct"]
    counted = house.X[shares].notna().all(axis=1)
    for setting, hidden in (("with", []), ("without", shares)):
        yield Dataset(f"winner_{setting}", house.X.drop(columns=hidden), house.y, "classification")
        for share in shares:
            X = house.X[counted].drop(columns=[share, *hidden])
            yield Dataset(f"{share}_{setting}", X, house.X.loc[counted, share], "regression")


def lead(rows: pd.DataFrame, measure: str, model: str, other: str) -> float:
    """Return one model's mean measure less another's, on the splits that both ran."""
    first, second = studies.shared_means(rows, measure, model, other)
    return first - second


def claims(parts: Parts, model: str) -> str:
    def cell(margin: float, noise: float = NOISE) -> str:
        return f"{studies.verdict(margin, noise)} ({number(margin, '+.3f')})"

    columns = []
    for setting, rows in parts:
        means = over_tables(evaluate.summarize(rows))
        gap = lead(rows, setting.measure, model, "forest")
        papers_gap = setting.paper["sr4fit-published"] - setting.paper["forest"]
        over_rulefit = means.loc[model] - means.loc["rulefit"]
        columns.append(
            {
                "More accurate than RuleFit": cell(lead(rows, setting.measure, model, "rulefit")),
                "More accurate than a tree": cell(lead(rows, setting.measure, model, "tree")),
                "As near the forest as in the paper": cell(gap - papers_gap),
                "More stable than RuleFit": cell(over_rulefit["stability"], noise=0.02),
                "The same, by deciles": cell(over_rulefit["decile_stability"], noise=0.02),
                "RUS above RuleFit's": cell(over_rulefit["understandability"], noise=0.02),
                "E-IPS above RuleFit's": cell(over_rulefit["interpretability"], noise=0.02),
            }
        )
    headings = [f"Claim, for `{model}`", *(setting.title for setting, _ in parts)]
    return markdown(headings, pd.DataFrame(columns).T.itertuples())


def means_table(setting: Setting, rows: pd.DataFrame) -> str:
    means = over_tables(evaluate.summarize(rows))
    ranking = evaluate.friedman(rows, setting.measure)
    n_tables, paper = rows["table"].nunique(), pd.Series(setting.paper).reindex(MODELS)
    gaps = pd.Series({model: lead(rows, setting.measure, model, "forest") for model in MODELS})
    columns = {
        "Mean": (means[setting.measure], ".3f"),
        "Less forest": (gaps, "+.3f"),
        "Paper": (paper, ".3f"),
        "Paper, less forest": (paper - paper["forest"], "+.3f"),
        "AUC": (means["auc"], ".3f"),
        "Rank": (ranking.ranks, ".1f"),
        "Rules": (means["rules"], ".1f"),
        "Conditions per rule": (means["conditions_per_rule"], ".2f"),
        "Stability": (means["stability"], ".2f"),
        "Decile stability": (means["decile_stability"], ".2f"),
        "RUS": (means["understandability"], ".2f"),
        "E-IPS": (means["interpretability"], ".2f"),
        "CPU s": (means["fit_seconds"], ".3f"),
    }
    columns = {title: column for title, column in columns.items() if column[0].notna().any()}
    lines = [
        [model, *(number(values.get(model), spec) for values, spec in columns.values())]
        for model in MODELS
    ]
    test = "" if pd.isna(ranking.p_value) else f"; Friedman's p = {ranking.p_value:.1g}"
    return f"**{setting.title}** ({n_tables} tables{test})\n\n" + markdown(
        ["Model", *columns], lines
    )


def by_table(parts: Parts) -> str:
    lines = []
    for setting, rows in parts:
        significant = studies.peers_ahead(rows, setting.measure, "sr4fit")
        for table, trials in rows.groupby("table", sort=False):
            means = trials.groupby("model")[setting.measure].mean()
            leads = pd.Series(
                {peer: lead(trials, setting.measure, peer, "sr4fit") for peer in MODELS[2:]}
            ).sort_values(ascending=False)
            ahead = leads[leads >= NOISE]
            lines.append(
                [
                    table,
                    *(number(means[model]) for model in (*OURS, "forest")),
                    _listed(ahead[ahead.index.isin(RULE_PEERS)]),
                    _listed(ahead[~ahead.index.isin(RULE_PEERS)]),
                    significant.get(table, "none"),
                ]
            )
    ahead = ["Rule learners ahead of sr4fit", "Other peers ahead", "Significantly"]
    return markdown(["Table", *OURS, "forest", *ahead], lines)


def _listed(leads: pd.Series) -> str:
    return ", ".join(f"{peer} {margin:+.3f}" for peer, margin in leads.items()) or "none"


def other_measures(parts: Parts) -> str:
    """Return the peers whose mean is better than the default's by a twentieth or more."""
    names = ("rules", "conditions_per_rule", "stability", "decile_stability", "fit_seconds")
    columns = []
    for _, rows in parts:
        means = over_tables(evaluate.summarize(rows))
        ratios = means.loc[list(MODELS[2:]), list(names)] / means.loc["sr4fit", list(names)]
        columns.append({})
        for name, ratio in ratios.items():
            title, higher_is_better = MEASURES[name]
            ahead = ratio[ratio > 1.05 if higher_is_better else ratio < 0.95]
            columns[-1][title] = ", ".join(ahead.index) or "none"
    headings = ["Better than sr4fit in", *(setting.title.split(",")[0] for setting, _ in parts)]
    return markdown(headings, pd.DataFrame(columns).T.itertuples())


def pareto_figure(parts: Parts) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    for position, (setting, rows) in enumerate(parts, 1):
        ax = evaluate.plot_pareto(rows, setting.measure, ax=figure.add_subplot(2, 2, position))
        ax.set_title(setting.title, loc="left", fontsize=11)
    return figure


def trials_figure(parts: Parts) -> Figure:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    grid = figure.subplots(2, 2, width_ratios=(2, 3))
    for (setting, rows), (left, right) in zip(parts[:2], grid, strict=True):
        evaluate.plot_violins(rows, setting.measure, ax=left)
        evaluate.plot_trials(rows[rows["model"].isin(MODELS[:7])], setting.measure, ax=right)
        left.set_title(setting.title, loc="left", fontsize=11)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    arguments = studies.parse_arguments(__doc__, argv)
    names = QUICK if arguments.quick else (*CLASSIFICATION.tables, *REGRESSION.tables, ELECTIONS)
    tables = [
        table
        for found in studies.find_tables(studies.data_folder(arguments, names), names)
        for table in (election_tables(found) if found.name == ELECTIONS else [found])
    ]
    trials = 2 if arguments.quick else 30
    results = studies.run(
        arguments, "SR4-Fit's study", MODELS, tables, trials=trials, max_trials=SLOW
    )
    parts = [
        (setting, rows)
        for setting in (CLASSIFICATION, REGRESSION, WINNER, SHARE)
        if len(rows := results[results["table"].isin(setting.tables)])
    ]
    sections = {
        "sr4fit claims": "\n\n".join(claims(parts, model) for model in reversed(OURS)),
        "sr4fit tables": by_table(parts),
        "sr4fit others": other_measures(parts),
        "sr4fit means": "\n\n".join(means_table(*part) for part in parts),
        "sr4fit run": studies.conditions_of_run(results, ("scikit-learn", "imodels", "sirus")),
    }
    figures = {
        "study-sr4fit-pareto": lambda: pareto_figure(parts),
        "study-sr4fit-trials": lambda: trials_figure(parts),
    }
    studies.publish(sections, figures, arguments.docs)


if __name__ == "__main__":
    main()
