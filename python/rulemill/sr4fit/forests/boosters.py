"""Read XGBoost's and LightGBM's trees from their own dumps, without importing either."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rulemill.model import Condition
from rulemill.sr4fit.forests.axes import Axis
from rulemill.sr4fit.forests.trees import Tree, single_precision_cut


def read_xgboost(forest: Any, axes: Sequence[Axis]) -> Iterator[Tree]:
    """Yield the trees of a fitted XGBoost model or booster."""
    if (missing := getattr(forest, "missing", None)) is not None and not np.isnan(missing):
        raise ValueError(
            f"the forest reads {missing!r} as missing, which a rule cannot; "
            "train it with NaN for missing values"
        )
    booster = forest.get_booster() if hasattr(forest, "get_booster") else forest
    dump = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    model = dump.get("gbtree", dump)["model"]
    if "trees" not in model:
        raise TypeError("forest must be made of decision trees, but this booster is linear")
    categories = [_xgboost_categories(entry) for entry in model.get("cats", {}).get("enc", [])]
    trees = model["trees"]
    # After early stopping an estimator predicts with its best rounds, and a booster with all.
    if booster is not forest and (best := booster.attr("best_iteration")) is not None:
        trees = trees[: model["iteration_indptr"][int(best) + 1]]
    for tree in trees:
        yield _read_xgboost_tree(tree, axes, categories)


def _xgboost_categories(entry: dict[str, Any]) -> list[Any]:
    if "offsets" not in entry:
        return entry["values"]
    text = np.array(entry["values"]).astype(np.uint8).tobytes()
    # XGBoost cuts the names' bytes at offsets counted in characters, which garbles all but ASCII.
    if not text.isascii():
        raise ValueError(
            "XGBoost does not keep category names that are not ASCII; "
            "rename them, or pass the forest unfitted"
        )
    return [text[start:end].decode() for start, end in pairwise(entry["offsets"])]


def _read_xgboost_tree(tree: dict[str, Any], axes: Sequence[Axis], categories: list[Any]) -> Tree:
    spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    sets = dict(zip(tree["categories_nodes"], spans, strict=True))
    left, right = list(tree["left_children"]), list(tree["right_children"])
    tests: dict[int, Condition | bool] = {}

    def cut_of(node: int) -> float:
        return single_precision_cut(float(np.float32(tree["split_conditions"][node])), strict=True)

    def goes_left(node: int) -> Condition | bool:
        if node in tests:
            return tests[node]
        feature, missing = tree["split_indices"][node], bool(tree["default_left"][node])
        if node not in sets:
            return axes[feature].at_most(cut_of(node), missing)
        start, size = sets[node]
        to_right = tree["categories"][start : start + size]
        names = categories[feature] if categories else None
        return axes[feature].among(_named(to_right, names, axes[feature]), missing, unseen=True)

    def add_node(test: Condition | bool, children: tuple[int, int]) -> int:
        tests[len(left)] = test
        left.append(children[0])
        right.append(children[1])
        return len(left) - 1

    # A sparse matrix's zeros are missing to XGBoost. Where that changes their side, the split
    # becomes three: the values below zero, zero, and those above.
    for node, feature in enumerate(tree["split_indices"]):
        axis, default_left = axes[feature], bool(tree["default_left"][node])
        if axis.sparse_values is None or left[node] < 0 or (cut_of(node) >= 0) == default_left:
            continue
        values, cut, children = axis.sparse_values, cut_of(node), (left[node], right[node])
        below, above = (
            add_node(
                axis.at_most(cut, False) if goes.any() != goes.all() else bool(goes.any()), children
            )
            for goes in (values[values < 0] <= cut, values[values > 0] <= cut)
        )
        negative = (values < 0).any() and axis.at_most(values[values < 0].max().item(), False)
        left[node] = add_node(negative or False, (below, children[not default_left]))
        right[node], tests[node] = above, axis.at_most(0.0, True)
    return Tree(left, right, goes_left)


def read_lightgbm(forest: Any, axes: Sequence[Axis]) -> Iterator[Tree]:
    """Yield the trees of a fitted LightGBM model or booster, nodes numbered breadth first."""
    booster = getattr(forest, "booster_", forest)
    dump = booster.dump_model()
    # It lists the categories of a frame's categorical columns in order, without saying whose.
    lists = dump.get("pandas_categorical") or []
    guesses = (
        [at for at, axis in enumerate(axes) if axis.levels is not None],
        [at for at, axis in enumerate(axes) if axis.column.kind == "category"],
        [at for at, axis in enumerate(axes) if axis.column.categories],
    )
    owners = next((guess for guess in guesses if len(guess) == len(lists)), [])
    if len(owners) != len(lists):
        raise ValueError("X must have the same categorical columns as the forest was fitted on")
    categories = dict(zip(owners, lists, strict=False))
    for tree in dump["tree_info"]:
        yield _read_lightgbm_tree(tree["tree_structure"], axes, categories)


def _read_lightgbm_tree(root: Any, axes: Sequence[Axis], categories: dict[int, Any]) -> Tree:
    nodes, left, right = [root], [], []
    for node in nodes:
        is_leaf = "left_child" not in node
        left.append(-1 if is_leaf else len(nodes))
        right.append(-1 if is_leaf else len(nodes) + 1)
        nodes += [] if is_leaf else [node["left_child"], node["right_child"]]

    def goes_left(number: int) -> Condition | bool:
        node = nodes[number]
        axis, names = axes[node["split_feature"]], categories.get(node["split_feature"])
        if node["decision_type"] == "==":
            codes = [int(code) for code in str(node["threshold"]).split("||")]
            return axis.among(_named(codes, names, axis), missing=False, unseen=False)
        if node["missing_type"] == "Zero":
            raise ValueError("the forest reads zero as missing, which a rule cannot; use NaN")
        # Its dump writes infinity as 1e300, and where it saw no gaps it reads one as zero.
        cut = node["threshold"] if abs(node["threshold"]) < 1e300 else node["threshold"] * np.inf
        missing = node["default_left"] if node["missing_type"] == "NaN" else cut >= 0
        if names is not None:
            return axis.among([n for code, n in enumerate(names) if code <= cut], missing, False)
        return axis.at_most(float(cut), missing)

    return Tree(left, right, goes_left)


def _named(codes: list[int], names: list[Any] | None, axis: Axis) -> list[Any]:
    """Return the categories that a booster's codes stand for."""
    known = names or axis.levels  # XGBoost before 3.1 keeps none, and goes by the frame's codes
    if known is not None:
        return [known[code] for code in codes if code < len(known)]
    if any(isinstance(category, str) for category in axis.column.categories):
        raise ValueError(
            f"the forest did not record the categories of {axis.column.name!r}; "
            "pass the frame that it was fitted on, with its categorical types"
        )
    return codes
