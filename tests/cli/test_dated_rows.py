"""A table with a date is scored twice, and its intervals allow for the future."""

import numpy as np
import pandas as pd
import pytest
from command import QUICK, normal, predicted, refusal, run, run_json
from partitioned import write_parts

import deltarule
from deltarule.distributed import sample

DAYS = pd.date_range("2020", periods=900)
WALK = pd.DataFrame(
    {"day": DAYS, "x": normal(900), "y": normal(900) + normal(900, seed=1).cumsum()}
)
PAST, FUTURE = WALK[:700], WALK[700:]
SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 20}], "random_state": 0}


def trained(rows, *flags):
    rows.to_csv("t.csv", index=False)
    return run_json("train", "t.csv", "-o", "m", *flags)


@pytest.mark.parametrize(
    ("rows", "flags", "methods"),
    [
        (PAST, (), ["latest", "rows"]),
        (PAST[::-1], (), ["latest", "rows"]),
        (PAST, ("--no-time",), ["rows", "latest"]),
        (PAST.sample(frac=1, random_state=0), (), ["rows", "latest"]),
        (PAST.sample(frac=1, random_state=0), ("--time", "day"), ["latest", "rows"]),
    ],
)
def test_the_main_score_is_on_the_latest_rows_of_a_file_in_order(rows, flags, methods):
    score = trained(rows, *QUICK, *flags)["score"]
    assert [score["method"], score["other"]["method"]] == methods
    latest = score if methods[0] == "latest" else score["other"]
    assert latest["time"] == "day"
    guess = np.sqrt(np.mean((PAST.y[560:] - PAST.y[:560].mean()) ** 2))
    assert latest["baseline"]["rmse"] == pytest.approx(guess)


def test_it_says_which_score_to_believe_and_trains_the_same_model():
    trained(PAST)
    text = run("train", "t.csv", "-o", "m").stdout
    assert text.index("latest") < text.index("held-out")
    assert "Believe the first score for rows whose 'day' is later" in text
    assert "Believe the second" in run("train", "t.csv", "-o", "other", "--no-time").stdout
    pd.testing.assert_frame_equal(predicted("m", "t.csv"), predicted("other", "t.csv"))
    assert "contradict" in refusal("train", "t.csv", "--no-time", "--time", "day")


@pytest.mark.parametrize("sizes", [[175] * 4, [400, 100, 100, 100], [600, 50, 50]])
def test_a_few_uneven_periods_are_enough(sizes):
    rows = PAST.assign(day=np.repeat(DAYS[::90][: len(sizes)], sizes))
    assert trained(rows, *QUICK)["score"]["method"] == "latest"


def test_a_mistyped_year_is_named_and_is_not_the_end_of_training():
    notes = trained(PAST.assign(day=PAST.day.mask(PAST.index == 9, pd.Timestamp("2102"))))["notes"]
    assert "Column 'day' has dates far from the others: line 11." in notes
    assert deltarule.load("m").model_.output.horizon.end == PAST.day.max().timestamp()


def test_a_table_without_a_date_has_one_score():
    assert "other" not in trained(PAST.drop(columns="day"), *QUICK)["score"]


def test_a_folders_latest_rows_are_kept_from_the_fit(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 300)
    write_parts("parts", PAST.assign(y=np.where(PAST.index < 620, PAST.x, 100)), 4)
    score = run_json("train", "parts", "--hidden", 32, "--learning-rate", 0.01)["score"]
    assert score["method"] == "latest"
    assert score["model"]["rmse"] > 65  # The step of 100 is in four sevenths of them.
    assert score["other"]["model"]["rmse"] < 30


def test_intervals_past_training_widen_and_cover():
    covered = []
    for seed in range(6):
        y = WALK.x + normal(900, seed=seed + 1).cumsum()
        fitted = deltarule.TabularRegressor(**SMALL).fit(PAST[["day", "x"]], y[:700])
        low, high = fitted.predict_interval(WALK).T
        covered.append(np.mean(((low <= y) & (y <= high))[700:]))
        assert np.mean((high - low)[:700]) < np.mean((high - low)[700:750])
        assert np.mean((high - low)[700:750]) < np.mean((high - low)[850:])
    assert np.mean(covered) > 0.8


def test_the_command_gives_the_same_intervals_from_the_file():
    trained(PAST)
    FUTURE.to_csv("new.csv", index=False)
    printed = predicted("m", "new.csv", "--interval", 0.9).to_numpy(float)[:, 1:]
    np.testing.assert_allclose(printed, deltarule.load("m").predict_interval(FUTURE), 1e-8)
