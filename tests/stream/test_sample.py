import numpy as np
import pandas as pd
import pytest

from rulemill.stream.sample import Roles, read_stream

CLASSES, AMOUNTS = Roles("y", True), Roles("y", False)


def as_frame(rows):
    cells = {name: rows.X.named_column(name).values for name in rows.X.names()}
    return pd.DataFrame(cells).assign(y=rows.y.values, weight=rows.weights)


def test_it_keeps_what_is_rare(accounts, on_disk, rng):
    frame, _ = accounts(60_000)
    frame["y"] = np.where(np.arange(len(frame)) < 40, "fraud", rng.choice(["a", "b"], len(frame)))
    frame.loc[100:103, "region"], frame.loc[200:202, "usage"] = "abroad", np.nan
    sample = as_frame(read_stream(on_disk(frame), CLASSES))
    assert 2000 < len(sample) < 3200
    assert (sample.y == "fraud").sum() == 40
    assert (sample.region == "abroad").sum() == 4
    assert sample.usage.isna().sum() == 3
    assert {*frame.income.nlargest(5), *frame.income.nsmallest(5)} <= {*sample.income}
    totals = sample.groupby("y").weight.sum()
    assert totals.to_dict() == pytest.approx(frame.y.value_counts().to_dict())


def test_its_weighted_means_are_unbiased(accounts, on_disk):
    errors = []
    for seed in range(8):
        frame, score = accounts(12_000, seed)
        frame["y"], frame["w"] = np.exp(score), (frame.cards + 1.0) * (frame.region != "west")
        sample = as_frame(read_stream(on_disk(frame, 4000), AMOUNTS._replace(weights="w")))
        assert "west" not in {*sample.region}
        errors.append(
            np.average(sample.y, weights=sample.weight) / np.average(frame.y, weights=frame.w) - 1
        )
    assert abs(np.mean(errors)) < 3 * np.std(errors, ddof=1) / np.sqrt(len(errors)) < 0.04


@pytest.mark.parametrize("n_distinct", [12, 600, 6000])
@pytest.mark.parametrize("commonest", [0, 0.5])
def test_rows_that_repeat_fill_it_as_others_do(n_distinct, commonest, on_disk, rng):
    """Copies of a row share their hash, so they go in or stay out together."""
    kinds = rng.integers(0, n_distinct, 60_000) * (rng.random(60_000) >= commonest)
    frame = pd.DataFrame({"a": kinds // 3, "y": kinds % 3})
    sample = as_frame(read_stream(on_disk(frame), AMOUNTS))
    assert 2000 < sample.weight.sum() ** 2 / (sample.weight**2).sum() <= len(sample) < 4500
    assert np.average(sample.y, weights=sample.weight) == pytest.approx(frame.y.mean(), abs=0.06)


def test_the_order_of_rows_and_columns_changes_nothing(accounts, on_disk):
    frame, score = accounts()
    frame = frame.assign(y=score.round(1), w=frame.usage + 0.1).round(1)
    shuffled = frame.sample(frac=1, random_state=1).iloc[:, ::-1]
    streams = on_disk(frame), on_disk(shuffled, row_group_size=1700)
    first, second = (as_frame(read_stream(own, AMOUNTS._replace(weights="w"))) for own in streams)
    pd.testing.assert_frame_equal(first, second, check_like=True, check_exact=True)
