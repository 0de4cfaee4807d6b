"""The user's own folds, validation rows and several targets."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command import normal, predicted, refusal, run, run_json
from numpy.testing import assert_allclose, assert_array_equal
from partitioned import write_parts
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

import deltarule
from deltarule import TabularClassifier, TabularRegressor
from deltarule.training.loop import Loop

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 10}], "random_state": 0}
SUBJECT = np.repeat(np.arange(60), 10)
X = pd.DataFrame(normal(60, 4)[SUBJECT] + normal(600, 4) / 100).add_prefix("x")
OWN = normal(60, seed=1)[SUBJECT] + normal(600, seed=2) / 100  # Only the subject tells it.

pytestmark = pytest.mark.usefixtures("one_recipe")


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_way_to_give_the_same_folds_gives_the_same_honest_model():
    folds = SUBJECT % 3
    model = TabularRegressor(**SMALL, cv=folds).fit(X, OWN)
    assert len(model.model_.members) == 3
    assert np.std(model.out_of_fold_ - OWN) > 0.9 * OWN.std()
    splitter = PredefinedSplit(folds)
    for cv, rows in (splitter, X), ([*splitter.split()], X), ("fold", X.assign(fold=folds)):
        assert_array_equal(
            TabularRegressor(**SMALL, cv=cv).fit(rows, OWN).predict(X), model.predict(X)
        )
    model.save("m")
    assert_array_equal(deltarule.load("m").predict(X), model.predict(X))


def test_a_splitter_is_given_the_groups():
    leaky = TabularRegressor(**SMALL, cv=KFold(4, shuffle=True, random_state=0))
    assert np.std(leaky.fit(X, OWN).out_of_fold_ - OWN) < 0.5 * OWN.std()
    honest = TabularRegressor(**SMALL, cv=GroupKFold(4)).fit(X, OWN, groups=SUBJECT)
    assert np.std(honest.out_of_fold_ - OWN) > 0.9 * OWN.std()


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (TimeSeriesSplit(), "exactly once"),
        ([0, 1], "all 600 rows"),
        (np.ones(600), "two different"),
    ],
)
def test_folds_that_cannot_be_used_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        TabularRegressor(cv=cv).fit(X, OWN)


@pytest.mark.parametrize("n_folds", [2, 4])
@pytest.mark.parametrize("source", ["file", "folder", "array"])
def test_train_scores_by_the_users_folds(source, n_folds):
    table = X.assign(part=SUBJECT % n_folds, y=OWN)
    if source == "array":
        record = {"score": deltarule.train(X.assign(y=OWN), cv=SUBJECT % n_folds).held_out_}
    else:
        table.to_csv(source, index=False) if source == "file" else write_parts(source, table, 2)
        record = run_json("train", source, "--fold", "part", "-o", "m")
        assert record["inputs"] == [*X]
    assert (record["score"]["method"], record["score"]["rows"]) == ("folds", 600 // n_folds)
    assert record["score"]["model"]["r2"] < 0.5  # Random rows would give nearly 1.


@pytest.mark.parametrize("lazy", [False, True])
def test_validation_rows_stop_and_calibrate_but_train_no_weight(lazy, monkeypatch):
    X, noise, trained_on = (
        pd.DataFrame(normal(1500, 2), columns=[*"ab"]),
        normal(1500, seed=1),
        set(),
    )
    y, train = X.a + noise * np.where(X.index < 1000, 0.1, 1), Loop.train
    monkeypatch.setattr(Loop, "train", lambda s, n: trained_on.update(*s.rows) or train(s, n))
    rows = X[:1000].assign(y=y)
    rows = dd.from_pandas(rows, npartitions=2) if lazy else rows
    model = TabularRegressor(**SMALL).fit(rows[["a", "b"]], rows.y, X_val=X[1000:], y_val=y[1000:])
    assert trained_on == set(range(1000))
    assert_allclose(model.out_of_fold_, model.predict(X[1000:]), atol=1e-4)
    assert max(model.model_.history.scores) == pytest.approx(-1, abs=0.2)
    assert np.diff(model.predict_interval(X)).mean() == pytest.approx(2 * 1.645, rel=0.15)


def test_bad_validation_rows_are_refused():
    y = OWN > 0
    for given, message in [
        ({"X_val": X}, "given together"),
        ({"X_val": X[["x0"]], "y_val": y}, "X_val and y_val cannot be used.*'x1'"),
        ({"X_val": X, "y_val": SUBJECT}, "X_val and y_val cannot be used.*class 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            TabularClassifier(**SMALL).fit(X, y, **given)
    with pytest.raises(ValueError, match="Give one of the two"):
        TabularClassifier(cv=KFold()).fit(X, y, X_val=X, y_val=y)


@pytest.mark.parametrize("flags", [(), ("--hidden", 16)])
def test_the_command_validates_on_a_file(flags):
    table = pd.DataFrame({"x": normal(600), "y": np.where(normal(600) > 0, "Up", "Down")})
    table[:400].to_csv("t.csv", index=False)
    table[400:].assign(y=np.where(table.x[400:] > 0, "down", "up")).to_csv("v.csv", index=False)
    run("train", "t.csv", "--valid", "v.csv", "-o", "m", *flags)
    scores = deltarule.load("m").model_.history.scores  # They are of the opposite classes.
    assert scores[-1] < (0.2 if flags else -0.8)
    assert "another file" in refusal("train", "t.csv", "--valid", "t.csv")
    assert "destroy an input" in refusal("train", "t.csv", "--valid", "v.csv", "-o", "v.csv")
    assert "does not apply" in refusal("train", "t.csv", "--valid", "v.csv", "--perceptron")


@pytest.mark.parametrize("flags", [(), ("--hidden", 32)])
@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_several_targets(task, flags):
    a, b = normal(2, 600)
    p, q = (a + b, 100 * a) if task == "regression" else (np.where(a > 0, "yes", "no"), 1 * (b > 0))
    pd.DataFrame({"q": q, "a": a, "p": p, "b": b, "c": "text"}).to_csv("t.csv", index=False)
    record = run_json("train", "t.csv", "--target", "p", "--target", "q", "-o", "m", *flags)
    assert (record["task"], record["targets"], record["inputs"]) == (task, [*"pq"], [*"abc"])
    assert list(predicted("m", "t.csv")) == ["p", "q"]
    for score in record["score"], run_json("evaluate", "m", "t.csv"):
        assert score["model"]["r2" if task == "regression" else "accuracy"] > 0.9
    assert "'c' is neither" in refusal("train", "t.csv", "--target", "p,c")


def test_validation_targets_go_by_name_and_their_slips_are_clipped():
    X = pd.DataFrame(normal(900, 2), columns=[*"ab"])
    Y = pd.DataFrame({"p": X.a, "q": -10 * X.b})
    given = Y[600:][["q", "p"]].assign(p=Y.p.mask(Y.index == 700, 1e6))
    model = TabularRegressor(**SMALL).fit(X[:600], Y[:600], X_val=X[600:], y_val=given)
    assert model.score(X, Y) > 0.95
    assert "1000000 on validation row 101" in str(model.plan_)


def test_splits_of_a_table_count_its_rows_that_lack_a_target():
    table = X.assign(y=np.where(X.index < 10, np.nan, OWN))
    score = deltarule.train(table, cv=PredefinedSplit(SUBJECT % 3)).held_out_
    assert (score["method"], score["rows"]) == ("folds", 190)
