import pickle
from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulemill import NeuroRuleClassifier
from rulemill.figures import page_axes

WEIGHTS = "weights are relative: penalties follow the effective sample size, not the weights' sum"


@parametrize_with_checks(
    [NeuroRuleClassifier()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": WEIGHTS for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted(noisy):
    return NeuroRuleClassifier(n_starts=2).fit(*noisy)


@pytest.mark.parametrize(
    "change",
    [
        {"max_terms": 2},
        {"max_conditions": 1},
        {"condition_cost": 5},
        {"refine": False},
        {"max_values": 2, "refine": False},
        {"n_hidden": 2},
        {"weight_decay": (3, 3)},
        {"chimerge_level": 0.9},
        {"accuracy_floor": 0.6},
        {"extraction": "layered"},
        {"class_weight": {0: 5}},
        {"random_state": 1},
    ],
    ids=str,
)
def test_each_parameter_has_an_effect(noisy, fitted, change):
    assert NeuroRuleClassifier(**{"n_starts": 2, **change}).fit(*noisy).model_ != fitted.model_


def test_a_later_start_can_win(noisy):
    def fit(n_starts, seed):
        return NeuroRuleClassifier(n_starts=n_starts, random_state=seed).fit(*noisy).model_

    assert any(fit(1, seed) != fit(4, seed) for seed in range(5))


def test_categorical_features_has_an_effect():
    x = np.arange(200)[:, None] % 5
    model = NeuroRuleClassifier(categorical_features=[0]).fit(x, x[:, 0] % 2).model_
    assert [rule.label for rule in model.terms] == ["x0 in {1, 3}"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_terms", 0),
        ("max_conditions", 1.5),
        ("condition_cost", 0),
        ("refine", "yes"),
        ("max_values", 1),
        ("n_hidden", 0),
        ("n_starts", None),
        ("weight_decay", 0.1),
        ("weight_decay", (0.1, -1)),
        ("chimerge_level", 95),
        ("accuracy_floor", 97),
        ("extraction", "paper"),
        ("class_weight", "even"),
        ("verbose", "loud"),
    ],
)
def test_a_bad_parameter_is_named(iris, name, value):
    with pytest.raises(ValueError, match=name):
        NeuroRuleClassifier(**{name: value}).fit(*iris)


def test_an_interaction_is_found_with_its_cuts(rng):
    X = rng.random((1600, 6))
    y = (X[:, 0] > 0.3) != (X[:, 1] > 0.6)
    estimator = NeuroRuleClassifier().fit(X[:800], y[:800])
    assert len(estimator.model_.terms) == 2 and estimator.score(X[800:], y[800:]) > 0.99


def test_pure_noise_gives_few_rules(rng):
    assert (
        len(NeuroRuleClassifier().fit(rng.random((500, 6)), rng.random(500) < 0.3).model_.terms)
        <= 2
    )


def test_many_rows_do_not_hide_a_smooth_interaction(rng):
    X = rng.normal(size=(50_000, 4))
    y = rng.random(len(X)) < expit(X[:, 0] + X[:, 1] * X[:, 2])
    estimator = NeuroRuleClassifier(n_starts=2).fit(X[:40_000], y[:40_000])
    # The first column alone gives 0.71.
    assert roc_auc_score(y[40_000:], estimator.predict_proba(X[40_000:])[:, 1]) > 0.75


def test_evidence_is_counted_by_group(rng):
    false, found = np.zeros(2), 0
    for _ in range(5):
        shop = np.arange(900) // 15
        X = np.c_[rng.random((60, 4))[shop], rng.random(900)]
        y = rng.random(900) < expit(rng.normal(0, 1.5, 60)[shop] + 2 * (X[:, 4] > 0.5) - 1)
        for at, groups in enumerate((None, shop)):
            read = {
                it.name for it in NeuroRuleClassifier().fit(X, y, groups=groups).model_.used_columns
            }
            false[at] += len(read - {"x4"})
        found += "x4" in read
    assert found == 5 and false[1] <= 2 and false[0] >= 10


def test_rare_classes_keep_their_rules(rng):
    X = rng.random((2000, 4))
    y = np.select([X[:, 0] > 0.985, X[:, 1] < 0.015, X[:, 2] > 0.5], [3, 2, 1])
    assert (recall_score(y, NeuroRuleClassifier().fit(X, y).predict(X), average=None) > 0.9).all()


def test_balancing_happens_only_where_rare_rows_would_be_missed(rng):
    X = rng.random((3000, 3))
    risky = (X[:, 0] > 0.7) & (X[:, 1] > 0.7)
    y = risky & (rng.random(3000) < 0.3)
    automatic = NeuroRuleClassifier().fit(X, y)
    assert recall_score(y, automatic.predict(X)) > 0.8 and "not missed" in str(automatic.model_)
    assert automatic.predict_proba(X[risky])[:, 1].mean() == pytest.approx(
        y[risky].mean(), abs=0.02
    )
    assert recall_score(y, NeuroRuleClassifier(class_weight=None).fit(X, y).predict(X)) < 0.3
    assert not NeuroRuleClassifier().fit(X, risky).model_.decision_weights
    assert not NeuroRuleClassifier().fit(X, rng.permutation(y)).model_.decision_weights


def test_favouring_rare_classes_moves_no_rule_or_probability(rng):
    X = rng.normal(size=(3000, 3))
    y = rng.random(3000) < expit(1.3 * X[:, 0] - 3.5)
    favoured, plain = (NeuroRuleClassifier(class_weight=how).fit(X, y) for how in ("auto", None))
    # A share that would print as the threshold itself gets a further digit.
    np.testing.assert_allclose(favoured.predict_proba(X), plain.predict_proba(X), atol=0.005)
    assert favoured.predict(X).sum() > plain.predict(X).sum()
    assert favoured.fidelity_ == pytest.approx(favoured.fidelity(X))


def test_a_refined_list_reports_its_true_fidelity_to_a_network_of_the_labels(noisy, fitted):
    X, y = noisy
    ours, theirs = fitted.predict(X), fitted.network_.predict(X)
    assert fitted.refined_ and fitted.fidelity_ == pytest.approx(np.mean(ours == theirs))
    assert f"match the network on {fitted.fidelity_:.0%}" in str(fitted.model_)
    # A network that had learned from the rules would side with them where they are wrong.
    assert np.mean(theirs == y) > np.mean(ours == y)
    bits = {(bit.column, bit.value) for bit in fitted.network_.inputs}
    assert all(
        (it.column, it.value) in bits for rule in fitted.model_.terms for it in rule.conditions
    )


def test_limits_report_the_fidelity_that_they_cost(noisy, fitted):
    X, y = noisy
    limited = NeuroRuleClassifier(n_starts=2, max_terms=2).fit(X, y)
    assert limited.fidelity_ == pytest.approx(limited.fidelity(X))
    assert limited.fidelity_ < fitted.fidelity_
    assert min(limited.fidelity(X, per_class=True).values()) == 0
    assert NeuroRuleClassifier(n_starts=2, max_terms=100).fit(X, y).model_ == fitted.model_


def test_a_concept_of_many_rules_may_pay_for_its_small_network_instead(rng):
    grid = np.array(list(product([False, True], repeat=6)))
    X = grid[rng.permutation(192) % 64]
    estimator = NeuroRuleClassifier().fit(X, X.sum(axis=1) == 2)
    assert estimator.score(grid, grid.sum(axis=1) == 2) == 1 and not estimator.refined_


@pytest.mark.parametrize("parameters", [{}, {"refine": False}, {"accuracy_floor": 0.6}])
def test_the_path_describes_the_exposed_network(noisy, parameters):
    X, y = noisy
    estimator = NeuroRuleClassifier(n_starts=2, **parameters).fit(X, y)
    network, path = estimator.network_, estimator.pruning_path_
    assert estimator.refined_ == (not parameters)
    assert (np.diff([step.connections for step in path]) < 0).all()
    (chosen,) = (step for step in path if step.chosen)
    assert chosen.accuracy == pytest.approx(np.mean(network.predict(X, discrete=False) == y))
    if not network.sigmoid_outputs:
        assert chosen[:3] == (network.n_connections, len(network.inputs), len(network.units))
        own = network.predict_proba(X, discrete=False)[np.arange(len(y)), y]
        assert chosen.log_loss == pytest.approx(-np.log(own).mean())


def test_a_pickle_keeps_the_network(noisy, fitted):
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.fidelity(noisy[0]) == fitted.fidelity(noisy[0]) and str(copy.network_) == str(
        fitted.network_
    )


def test_the_progress_bar_runs_to_its_end(iris, capsys):
    NeuroRuleClassifier(verbose=True, n_jobs=2).fit(*iris)
    assert "NeuroRule: 100%" in capsys.readouterr().err


def test_an_interrupt_inside_the_bar_ends_the_fit(iris, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.update", interrupt)
    estimator = NeuroRuleClassifier(verbose=True, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(*iris)
    with pytest.raises(NotFittedError):
        estimator.plot_network()


def test_the_plot_shows_each_connection_and_keeps_text_as_text(iris):
    X, y = iris
    estimator = NeuroRuleClassifier().fit(X.add_prefix(r"$\bad{$ "), np.char.add(r"$\no$", y))
    ax = estimator.plot_network(page_axes())
    ax.figure.draw_without_rendering()
    assert sum(len(line.get_xdata()) > 0 for line in ax.lines) == estimator.network_.n_connections
    assert sum("bad" in text.get_text() for text in ax.texts) == len(estimator.network_.inputs)
    empty = NeuroRuleClassifier(condition_cost=1e4).fit(X, y).plot_network(page_axes())
    assert "0 connections" in empty.get_title()
