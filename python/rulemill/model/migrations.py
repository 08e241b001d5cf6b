"""From each version of the model file to the next, as changes to its JSON."""

from collections.abc import Callable
from typing import Any, TypeAlias

Stored: TypeAlias = dict[str, Any]


def _from_1(model: Stored) -> Stored:
    """Name the loss and each list rule's class. Class weights and directions stay in the notes."""
    losses = {"identity": "squared_error", "log": "poisson", "softmax": "softmax"}
    added: Stored
    terms = [_term_from_1(term) for term in model["terms"]]
    if model.get("type") == "ensemble":
        loss = losses.get(str(model.get("link")), "logistic")
        added = {"terms": terms, "loss": loss, "monotone": [], "floor": None, "ceiling": None}
        added |= {"loss_parameter": None, "offset": None, "offset_mean": 0.0}
    else:
        added = {"terms": terms, "default": _term_from_1(model["default"]), "decision_weights": []}
    return model | added | {"class_weights": None, "positive": 1, "threshold": None}


def _term_from_1(term: Stored) -> Stored:
    if term["type"] == "linear":
        return term | {"within": None}
    term = term | {"conditions": [condition | {"part": None} for condition in term["conditions"]]}
    if term["type"] == "list rule":
        term["class_index"] = term["shares"].index(max(term["shares"]))
    return term


def _from_2(model: Stored) -> Stored:
    """Show the classes as they are sorted. A column's new keys have defaults."""
    added: Stored = {"event_label": None} if model.get("type") == "survival" else {}
    if model.get("type") == "scorecard":
        added = {"zero_bins": [], "n_rows": 0, "neutral_missing": False}
    return model | added | {"class_order": None}


_STEPS: list[Callable[[Stored], Stored]] = [_from_1, _from_2]
VERSION = len(_STEPS) + 1


def migrate(model: Stored, version: int) -> Stored:
    """Return a model that was stored at `version` as the current version stores it."""
    for step in _STEPS[version - 1 :]:
        try:
            model = step(model)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ValueError(f"it is not as version {version} stored models ({error!r})") from None
    return model
