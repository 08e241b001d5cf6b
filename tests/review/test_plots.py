import base64
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from review.handmade import HOSTILE, KINDS, QUOTED, draw_target, make_frame, make_model
from tables import trips

from rulemill import SR4FitRegressor
from rulemill.figures import page_axes, plain, to_data_uri
from rulemill.render import plots
from rulemill.review import performance
from rulemill.review.effects import column_effect
from rulemill.review.rows import read_sample, read_weighted

FRAME = make_frame()


def drawn_texts(ax):
    image = ElementTree.fromstring(base64.b64decode(to_data_uri(ax.figure).partition(",")[2]))
    return [node.text for node in image.findall(".//{*}text")]


@pytest.mark.parametrize("kind", KINDS)
def test_importance_bars_are_in_order(kind):
    model = make_model(kind)
    ax = model.plot_importance(ax=page_axes())
    assert [bar.get_width() for bar in ax.patches] == sorted(model.term_importances())[::-1]


@pytest.mark.parametrize("kind", ["identity", "log", "logit", "one-vs-rest"])
@pytest.mark.parametrize("copies", [1, 3])
def test_a_waterfall_leads_from_the_average_to_the_score(kind, copies):
    model = make_model(kind)
    model = replace(model, terms=model.terms * copies)
    bars = model.plot_explanation(FRAME, 7, ax=page_axes()).patches
    scores = model.scores(FRAME)
    shown = scores[:, scores[7].argmax()]
    assert bars[0].get_x() == pytest.approx(shown.mean())
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(shown[7])


def test_a_list_is_drawn_down_to_the_deciding_rule():
    model = make_model("list")
    ax = model.plot_explanation(FRAME, 7, ax=page_axes())
    assert [text.get_text() for text in ax.texts].index("decides") == model.deciding_rule(FRAME)[7]


@pytest.mark.parametrize("kind", ["log", "softmax", "list"])
def test_an_effect_is_the_mean_prediction_with_the_column_set(kind):
    model = make_model(kind)
    predict = model.predict if model.classes is None else model.predict_proba
    effect = column_effect(model, *read_weighted(model, FRAME, None), "income")
    assert {30.1, np.nextafter(30.1, 99)} < set(effect.values)
    assert np.isnan(effect.values[-1])
    expected = [predict(FRAME.assign(income=value)).mean(axis=0) for value in effect.values]
    np.testing.assert_allclose(effect.means.squeeze(), expected)


def test_users_text_is_drawn_as_it_is():
    texts = drawn_texts(make_model("identity").plot_effect(FRAME, QUOTED, ax=page_axes()))
    assert {QUOTED, HOSTILE[2], HOSTILE[3], f"predicted {HOSTILE[2]}"} <= set(texts)
    model = make_model("softmax", ["_low", "税", "\x07"])
    texts = drawn_texts(model.plot_effect(FRAME, "age", ax=page_axes()))
    assert {"_low", "税", '"\\u0007"'} <= set(texts)
    assert plain("a " + "b" * 30, 10, 1) == "a bbbbbbb…"


@pytest.mark.parametrize(
    ("plot", "argument", "message"),
    [
        ("plot_effect", "region", "does not use"),
        ("plot_effect", "height", "'height'"),
        ("plot_explanation", 400, "400 rows"),
    ],
)
def test_bad_arguments_are_named(plot, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(make_model("logit"), plot)(FRAME, argument)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_that_is_right_lies_on_the_line_and_a_wrong_one_does_not(kind):
    model, frame = make_model(kind), make_frame(4000)

    def share_on_line(y):
        sample = read_sample(model, frame, y)
        groups = performance.calibration(model, sample)
        lines = [{"identity": 0, "log": 1}.get(kind, centre) for centre, _ in groups]
        return np.mean(
            [e.low <= line <= e.high for line, (_, e) in zip(lines, groups, strict=True)]
        )

    y = draw_target(model, frame)
    assert share_on_line(y) >= 0.75
    assert share_on_line(y[::-1]) <= 0.4


def test_a_cycle_has_its_own_effect_and_effects_share_a_scale():
    X, score = trips()
    model = SR4FitRegressor(loss="squared_error").fit(X, score).model_
    rows = read_weighted(model, X, None)
    effects = [column_effect(model, *rows, name) for name in ("hour of departs", "grade", "months")]
    hours, grades, months = (effect.means[:, 0] for effect in effects)
    np.testing.assert_allclose(hours - hours[0], 1.5 * (np.arange(24) >= 17), atol=0.1)
    np.testing.assert_allclose(grades - grades[0], 1.5 * (np.arange(9) >= 4), atol=0.1)
    assert months[list(effects[2].values).index(-8)] == pytest.approx(months[0] + 4, abs=0.2)
    by_hour, _, by_months = (plots.plot_effect(model, it, None, effects) for it in effects)
    assert by_hour.get_xlim() == by_months.get_ylim()
    assert [label.get_text() for label in by_hour.get_yticklabels()] == [*map(str, range(24))]
