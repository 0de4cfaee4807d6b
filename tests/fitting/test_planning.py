"""The plan: what it depends on, who is told of it, and how it is overruled."""

import logging
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from command import normal, run, run_json
from numpy.testing import assert_array_equal

import deltarule
from deltarule import MLPClassifier, Perceptron, TabularClassifier, TabularRegressor

SMALL = {"recipes": [{"width": 16, "depth": 2, "epochs": 4}], "n_folds": 3, "random_state": 0}


def some_table(rng):
    """With a random few of the things that a plan has to decide about."""
    n, has = 400, lambda: rng.random() < 0.5
    days, shop = np.arange(n) // 4 * 9, np.arange(n) % 4
    X = pd.DataFrame({"shop": np.array([*"abcd"])[shop], "x": rng.normal(size=n).round(2)})
    X["near x"] = X.x + rng.normal(0, 0.001, n)
    y = 10 + X.x + has() * days / 50 + has() * 3000 * (X["near x"] - X.x) + rng.normal(0, 0.3, n)
    y = np.abs(y) * (8.0**shop if has() else 1) * (rng.random(n) < 0.3 if has() and has() else 1)
    if has():
        X["day"] = pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    if has() and has():
        y[7] = 1e12
    table = X.assign(y=y, w=rng.integers(1, 6, n))
    if has() and has():
        cells = table.assign(y=y > y.median(), x=X.x.round())[["shop", "x", "y"]]
        return cells.value_counts().rename("w").reset_index()
    return table.iloc[np.r_[:n, : n // 2]] if has() else table


def fitted(table):
    kind = TabularClassifier if table.y.dtype == bool else TabularRegressor
    return kind(**SMALL).fit(table.drop(columns=["y", "w"]), table.y, table.w)


@pytest.mark.parametrize("seed", range(16))
def test_neither_the_order_of_the_rows_nor_the_unit_of_the_weights_changes_the_plan(seed):
    table = some_table(np.random.default_rng(seed))
    model, shuffled = fitted(table), fitted(table.sample(frac=1, random_state=seed))
    for other in (
        shuffled,
        fitted(table.assign(w=table.w * 1000)),
        fitted(table.assign(w=table.w / 7)),
    ):
        assert replace(other.plan_, choices=[]) == replace(model.plan_, choices=[])
    assert_array_equal(shuffled.predict(table), model.predict(table))


def test_out_of_fold_predictions_are_in_the_order_of_the_users_rows():
    X = normal(300, 2)
    assert np.corrcoef(TabularRegressor(**SMALL).fit(X, X[:, 0]).out_of_fold_, X[:, 0])[0, 1] > 0.95


def rising_and_doubled():
    days = np.arange(500)
    table = pd.DataFrame({"day": pd.date_range("2020", periods=500), "x": normal(500)})
    table = table.assign(
        note=[f"{n:x}" for n in np.random.default_rng(0).integers(2**40, size=500)],
        y=days / 10 + normal(500, seed=1),
    )
    return pd.concat([table] * 2, ignore_index=True)


def test_fit_logs_its_choices_and_the_model_keeps_them(caplog, tmp_path):
    table = rising_and_doubled()
    with caplog.at_level(logging.INFO, "deltarule"):
        model = TabularRegressor(**SMALL).fit(table[["day", "x", "note"]], table.y)
    assert [c.topic for c in model.plan_.choices] == ["loss", "duplicates", "column", "trend"]
    assert caplog.messages == str(model.plan_).splitlines()
    assert [r.levelname for r in caplog.records] == ["INFO", "WARNING", "WARNING", "WARNING"]
    model.save(tmp_path / "m")
    assert deltarule.load(tmp_path / "m").plan_ == model.plan_
    with pytest.raises(FrozenInstanceError):
        model.model_.plan = None


def test_the_command_shows_each_choice_with_the_flag_that_overrules_it(tmp_path, one_recipe):
    rising_and_doubled().to_csv(path := tmp_path / "t.csv", index=False)
    said = run("train", path, "-o", tmp_path / "m").stderr
    run("report", tmp_path / "m", path, "-o", tmp_path / "r.html")
    for text in said, run("info", tmp_path / "m").stdout, (tmp_path / "r.html").read_text():
        for flag in "--loss", "--no-duplicates", "--no-trend":
            assert text.count(f"give {flag}") == 1
    record = run_json("train", path, "-o", tmp_path / "m", "--no-duplicates", "--no-trend")
    assert [c["topic"] for c in record["plan"] if "as you asked" in c["text"]] == [
        "duplicates",
        "trend",
    ]


@pytest.mark.parametrize("no_and_yes", [(0, 1), (False, True), ("No", "Yes"), (-1, 1), ("0", "1")])
@pytest.mark.parametrize("model", [TabularClassifier(**SMALL), MLPClassifier(), Perceptron()])
def test_yes_is_the_positive_class_though_it_is_the_commoner(model, no_and_yes):
    X = normal(100, 2)
    assert model.fit(X, np.array(no_and_yes)[1 * (X[:, 0] > -1)]).model_.positive == 1
    assert model.fit(X, np.where(X[:, 0] > -1, "stayed", "left")).model_.positive == 0


def test_an_address_that_fixes_the_class_is_used_and_a_serial_number_is_not(caplog):
    section = np.sort(np.random.default_rng(0).choice(["sport", "money", "travel"], 600))
    X = pd.DataFrame({"x": normal(600), "ticket": [f"T-{n:05}" for n in range(600)]})
    X["url"] = [f"https://example.org/{s}/{n}" for n, s in enumerate(section)]
    model = TabularClassifier(**SMALL).fit(X, section)
    assert model.score(X.assign(url=X.url + "9"), section) > 0.95
    assert model.model_.encoding.used_columns == ["x", "url"]
    assert "Left out the column 'ticket'" in caplog.text


def test_rare_remarks_are_not_saved_but_are_still_read_as_they_were(tmp_path):
    table = pd.DataFrame({"x": normal(300), "remark": None, "n": np.arange(300).astype(str)})
    table.loc[[8, 9, 10], "remark"] = "Private: away", "PRIVATE: AWAY", "private matter"
    table.loc[11, "n"] = "private: ask the ward"
    TabularRegressor(**SMALL).fit(table, table.x).save(tmp_path / "m")
    assert b"private" not in (tmp_path / "m").read_bytes().lower()
    model = deltarule.load(tmp_path / "m")
    assert model.predict(table[11:12]) == pytest.approx(model.predict(table)[11])
