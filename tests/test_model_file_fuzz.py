"""`load` gives a working model or a ValueError, whatever the file holds."""

import copy
import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulemill import RuleEnsemble, RuleList, load
from rulemill.limits import MAX_CATEGORIES, MAX_MODEL_BYTES, MAX_TERMS
from rulemill.model import Clipped, Condition, ListRule, Logarithm, Term, Trend
from rulemill.model.file import _checksum, from_json, to_json
from rulemill.table import Column, Table
from rulemill.table.derived import Derived

AGE = Column("age", "number", has_gaps=True)
CITY = Column("city", "category", ("Oslo", "Rome"))
DAY = Column("day", "date", unit="us", zone="Europe/Oslo")
PAID = Column("paid", "boolean", (False, True))
FIELDS = {"columns": (AGE, CITY, DAY, PAID), "named": True, "target": "y"}
FIRST = (Condition(AGE, ">", 40.0, True), Condition(CITY, "in", ("Oslo",), False))
SECOND = (Condition(DAY, "<=", 1.7e15, False), Condition(PAID, "in", (True,), False))


def ensemble(link, classes, outcome):
    terms = (
        Term(FIRST, 0.25, weights=(1.5,), outcome=outcome),
        Term(SECOND, 0.5, weights=(-0.5,), outcome=outcome),
        Term((Clipped(AGE, 18.0, 80.0, 44.0),), 0.9, weights=(0.01,), numeric_moments=(45.0, 12.0)),
    )
    return RuleEnsemble(**FIELDS, classes=classes, link=link, intercept=(0.5,), terms=terms)


def with_further_kinds(model):
    factors = (
        Logarithm(AGE, 0.0, 40.0, 40.0, 1.0),
        Logarithm(AGE, 40.0, 80.0, 44.0, 1.0),
        Trend(DAY, 1.6e15, 1.8e15, 1.7e15),
        Clipped(Derived.of("/", AGE, AGE, True), 0.0, 2.0, 1.0),
    )
    terms = (replace(model.terms[-1], factors=(factor,)) for factor in factors)
    return replace(model, terms=(model.terms[0], *terms))


MODELS = [
    ensemble("identity", None, (3.0,)),
    ensemble("logit", np.array([2, 7]), (0.25, 0.75)),
    RuleList(
        **FIELDS,
        classes=np.array(["no", "yes"]),
        terms=(ListRule(FIRST, 0.25, 0.9, (0.1, 0.9)), ListRule(SECOND, 0.25, 0.8, (0.8, 0.2))),
        default=ListRule((), 0.5, 0.6, (0.6, 0.4)),
    ),
    with_further_kinds(ensemble("log", None, (3.0,))),
]
FILES = [to_json(model) for model in MODELS]


def places(node, path=()):
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    )
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


DOCUMENTS = [json.loads(content) for content in FILES]
PLACES = [(at, path) for at, document in enumerate(DOCUMENTS) for path, _ in places(document)]
# Parts of real files get past the parser far more often than random values do.
BORROWED = [value for document in DOCUMENTS for _, value in places(document)]
EXTREMES = [0, -1, 1e308, -1e308, 5e-324, 2**64, "", "\0", "../x", "int0", "datetime64[x]", [], {}]
WORDS = ["log", "softmax", "one-vs-rest", "not in", "is missing", "is present", "object", "int8"]


def edited(at, path, value):
    document = parent = copy.deepcopy(DOCUMENTS[at])
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return document


def resealed(document):
    """Return a file whose checksum fits its edits, as another program could write it."""
    return json.dumps(document | {"checksum": _checksum(document["model"])}).encode()


def model_or_none(content):
    try:
        return from_json(content)
    except ValueError as error:
        assert "is not a usable rulemill model" in str(error)
        return None


def check_that_it_works(model):
    table = Table(model.columns, [np.array([0.0, np.nan])] * len(model.columns), 2, model.named)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of gaps that training never had
        assert len(model.predict(table)) == 2
        if model.classes is not None:
            assert np.allclose(model.predict_proba(table).sum(axis=1), 1)
    assert str(model)
    assert from_json(to_json(model)) == model


@pytest.mark.parametrize("model", MODELS)
def test_the_unedited_files_load(model):
    assert from_json(resealed(json.loads(to_json(model)))) == model
    check_that_it_works(model)


@given(st.sampled_from(FILES), st.data())
def test_a_truncated_file_is_refused(content, data):
    end = data.draw(st.integers(0, len(content.rstrip()) - 1))
    assert model_or_none(content[:end]) is None


@settings(max_examples=300)
@given(st.sampled_from(FILES), st.data(), st.binary(max_size=4))
def test_changed_bytes_never_give_another_model(content, data, inserted):
    at = data.draw(st.integers(0, len(content) - 1))
    model = model_or_none(content[:at] + inserted + content[at + 1 :])
    assert model is None or to_json(model) == content


VALUES = st.sampled_from(BORROWED + EXTREMES + WORDS) | st.floats() | st.integers() | st.text()


@settings(max_examples=300)
@given(st.sampled_from(PLACES), VALUES)
def test_an_edit_never_gives_another_model(place, value):
    model = model_or_none(json.dumps(edited(*place, value)).encode())
    assert model is None or model == MODELS[place[0]]


@settings(max_examples=1000)
@given(st.sampled_from(PLACES), VALUES)
def test_a_resealed_edit_is_refused_or_works(place, value):
    model = model_or_none(resealed(edited(*place, value)))
    if model is not None:
        check_that_it_works(model)


@pytest.mark.parametrize("value", EXTREMES + WORDS, ids=repr)
def test_an_extreme_in_any_place_is_refused_or_works(value):
    for place in PLACES:
        model = model_or_none(resealed(edited(*place, value)))
        if model is not None:
            check_that_it_works(model)


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
@pytest.mark.parametrize("key", [b'"notes": ', b'"model": ', b'"unit": '])
def test_deep_nesting_is_refused(key, opening):
    assert model_or_none(FILES[0].replace(key, key + opening * 1_000_000, 1)) is None


def test_a_newer_file_asks_for_an_upgrade():
    with pytest.raises(ValueError, match=r"version is 99.*upgrade"):
        from_json(json.dumps({"format": "rulemill", "version": 99, "new": 1}).encode())


def test_too_large_a_file_is_refused(tmp_path):
    with (tmp_path / "large.json").open("wb") as file:
        file.truncate(MAX_MODEL_BYTES + 1)
    with pytest.raises(ValueError, match="past the limit of 64 MiB"):
        load(tmp_path / "large.json")


def test_too_many_categories_or_terms_are_refused():
    categories = ["Oslo", *map(str, range(MAX_CATEGORIES))]
    with pytest.raises(ValueError, match="too many categories"):
        from_json(resealed(edited(0, ("model", "columns", 1, "categories"), categories)))
    wide = edited(0, ("model", "columns", 1, "categories"), categories[:-1])
    wide["model"]["terms"] *= 1001
    with pytest.raises(ValueError, match="span too many categories"):
        from_json(resealed(wide))
    terms = DOCUMENTS[0]["model"]["terms"][-1:] * (MAX_TERMS + 1)
    with pytest.raises(ValueError, match=f"length <= {MAX_TERMS}"):
        from_json(json.dumps(edited(0, ("model", "terms"), terms)).encode())
