"""Rerun NeuroRule's experiments: Iris, breast cancer and splice, beside C4.5 and RIPPER."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import protocols
import studies
from matplotlib.figure import Figure
from studies import markdown, number

from rulemill import evaluate
from rulemill.evaluate import Dataset, make_model
from rulemill.evaluate.peers.coding import network_bits

FLOORS = {"iris": 0.97, "breast_cancer": 0.95, "splice": 0.92}
"""The training accuracy that the published method prunes to. Only Iris's is the paper's own."""

QUICK = ("iris", "breast_cancer")
OURS = ("neurorule-published", "neurorule")
PEERS = {"ripper": "RIPPER", "c45": "the C4.5 tree"}


def published(table: Dataset) -> Any:
    return make_model("neurorule-published", table.task, accuracy_floor=FLOORS[table.name])


def paper_split(folder: Path, table: Dataset, trial: int, seed: int) -> Any:
    split = protocols.split(table.name, seed + trial, folder)
    return split.X_train.index, split.X_test.index


def claims(results: pd.DataFrame, model: str) -> str:
    """Return the paper's claims, with this model's figure against the peer's on shared splits."""

    def cell(rows: pd.DataFrame, measure: str, peer: str, sign: int, noise: float) -> str:
        ours, theirs = studies.shared_means(rows, measure, model, peer)
        spec = ".1%" if measure == "accuracy" else ".1f"
        figures = f"{number(ours, spec)} against {number(theirs, spec)}"
        return f"{studies.verdict(sign * (ours - theirs), noise)} ({figures})"

    wording = (
        ("Fewer rules than", "rules", -1, 0.25),
        ("At least as accurate as", "accuracy", 1, 0.005),
    )
    tables = dict(list(results.groupby("table", sort=False)))
    lines = [
        [f"{words} {title}", *(cell(rows, measure, peer, sign, noise) for rows in tables.values())]
        for words, measure, sign, noise in wording
        for peer, title in PEERS.items()
    ]
    longer = (cell(rows, "conditions_per_rule", "ripper", 1, 0.1) for rows in tables.values())
    lines.append(["Longer rules than RIPPER (on two of the three)", *longer])
    return markdown([f"Claim, for `{model}`", *tables], lines)


def means_table(results: pd.DataFrame) -> str:
    columns = {
        "accuracy": ("Accuracy", ".1%"),
        "rules": ("Rules", ".1f"),
        "conditions_per_rule": ("Conditions per rule", ".2f"),
        "stability": ("Stability", ".2f"),
        "fit_seconds": ("CPU s", ".2f"),
    }
    lines = [
        [
            row["table"],
            row["model"],
            *(number(row[key], spec) for key, (_, spec) in columns.items()),
        ]
        for _, row in evaluate.summarize(results).iterrows()
    ]
    return markdown(["Table", "Model", *(title for title, _ in columns.values())], lines)


def figure_of(results: pd.DataFrame) -> Figure:
    tables = results.groupby("table", sort=False)
    figure = Figure(figsize=(11, 2.4 * len(tables)), layout="constrained")
    grid = figure.subplots(len(tables), 2, squeeze=False)
    for (table, rows), (left, right) in zip(tables, grid, strict=True):
        evaluate.plot_violins(rows, "accuracy", ax=left).set_title(table, loc="left", fontsize=11)
        evaluate.plot_pareto(rows, "accuracy", ax=right)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    arguments = studies.parse_arguments(__doc__, argv)
    names = QUICK if arguments.quick else tuple(FLOORS)
    folder = studies.data_folder(arguments, names)
    peers = {name: make_model(name, "multiclass").set_params(coding=network_bits) for name in PEERS}
    results = studies.run(
        arguments,
        "NeuroRule's study",
        {"neurorule": "neurorule", "neurorule-published": published, **peers},
        studies.find_tables(folder, names),
        trials=2 if arguments.quick else 30,
        splitter=partial(paper_split, folder),
    )
    sections = {
        "neurorule claims": "\n\n".join(claims(results, model) for model in OURS),
        "neurorule means": means_table(results),
        "neurorule run": studies.conditions_of_run(results, ("imodels", "wittgenstein")),
    }
    studies.publish(sections, {"study-neurorule": lambda: figure_of(results)}, arguments.docs)


if __name__ == "__main__":
    main()
