"""Monotonic constraints hold on every row, though the data goes against them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command import refusal, run
from exported import onnx_session

import deltarule
from deltarule import TabularClassifier, TabularRegressor
from deltarule.export import onnx_inputs

RECIPES = [{"width": 16, "depth": 2, "epochs": 6}, {"width": 12, "epochs": 4, "solver": "muon"}]
TINY = {"n_folds": 2, "recipes": RECIPES, "random_state": 0}
DIRECTIONS = {"income": -1, "debt": 1, "grade": 1}
VALUES = [-1e30, -1e6, *np.linspace(-6, 6, 25), 10, 40, 101, 1e3, 1e9, 1e30]


def table(seed, n=700):
    """The signal is far from monotonic in each constrained column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["income", "a", "b"])
    X["debt"] = np.exp(X.income / 2 + rng.normal(size=n))
    X["grade"] = rng.choice([1, 2, 5, 40, 101], n)
    X["home"] = rng.choice(["own", "rent", "other"], n)
    signal = np.sin(3 * X.income) - X.income * (1 + X.a) + np.log(X.debt) * (X.home != "own")
    signal += X.b - (X.grade == 5) + rng.normal(size=n) / 3
    X.loc[rng.random(n) < 0.1, rng.choice(["income", "debt", "a"])] = np.nan
    return X, signal


def worst_step(predict, X, directions=DIRECTIONS):
    """The largest change against a direction, as a share of the predictions' size."""
    steps = []
    for name, direction in directions.items():
        rows = X.iloc[np.repeat(np.arange(20), len(VALUES))].assign(**{name: VALUES * 20})
        y = np.reshape(predict(rows), (20, len(VALUES), -1))
        steps.append((-direction * np.diff(y, axis=1) / np.abs(y).max(axis=1, keepdims=True)).max())
    return max(steps)


def holds(*arguments):
    return worst_step(*arguments) < 1e-6  # Sums are rounded to float32.


pytestmark = pytest.mark.filterwarnings("ignore::deltarule.DriftWarning")


@pytest.mark.parametrize(
    ("seed", "loss"), list(enumerate(["squared_error", "absolute_error", "poisson", "gamma"]))
)
def test_a_regressor_and_its_saved_and_exported_copies(seed, loss, tmp_path):
    X, y = table(seed)
    y = np.exp(y / 3) if loss in ("poisson", "gamma") else y
    model = TabularRegressor(loss=loss, monotonic_cst=DIRECTIONS, **TINY).fit(X, y)
    model.save(tmp_path / "model")
    loaded, session = deltarule.load(tmp_path / "model"), onnx_session(model, tmp_path)
    new = table(seed + 10)[0]
    assert holds(model.predict, new)
    assert holds(loaded.predict, new)
    assert holds(lambda rows: session.run(None, onnx_inputs(model, rows))[0], new)
    assert (loaded.monotonic_cst, loaded.plan_.monotonic) == (DIRECTIONS, DIRECTIONS)
    assert model.score(X, y) > 0.15


def test_a_free_model_of_the_same_table_is_not_monotonic():
    X, y = table(0)
    assert worst_step(TabularRegressor(**TINY).fit(X, y).predict, X) > 0.01


@pytest.mark.parametrize(
    ("labels", "pos_label", "rising"), [((0, 1), None, 1), (("good", "bad"), "bad", "bad")]
)
def test_the_direction_is_of_the_positive_class(labels, pos_label, rising):
    X, y = table(1)
    y = np.take(labels, y > 0.5)
    model = TabularClassifier(monotonic_cst=[-1, 0, 0, 1, 1, 0], pos_label=pos_label, **TINY)
    column = model.fit(X, y).classes_.tolist().index(rising)
    assert holds(lambda rows: model.predict_proba(rows)[:, column], X)
    assert f"the probability of '{rising}' never falls with 'debt' and 'grade'" in str(model.plan_)


def test_it_holds_beside_a_linear_score_and_leaves_ratios_to_free_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 4)), columns=[*"abcd"])
    X["b"] = X.a + X.b / 50
    model = TabularRegressor(monotonic_cst={"c": 1}, preset="fast", n_folds=2, random_state=0)
    model.set_params(recipes=[{"width": 8, "depth": 1, "epochs": 1}] * 2)
    model.fit(X, 100 * (X.b - X.a) + X.d - X.c)
    assert model.plan_.linear_score
    assert holds(model.predict, X, {"c": 1})


def test_it_holds_in_a_forecast_on_partitions_and_for_several_targets():
    X, y = table(2)
    dated = X.assign(day=pd.date_range("2015-01-01", periods=len(X), freq="3D"))
    model = TabularRegressor(monotonic_cst=DIRECTIONS, **TINY)
    assert holds(model.fit(dated, y + X.index / 50, time="day").predict, dated)
    assert holds(model.fit(X, np.c_[y, -y]).predict, X)
    parts = dd.from_pandas(X.assign(y=y), npartitions=3)
    assert holds(model.fit(parts[[*X]], parts.y).predict, X)


def test_the_command(tmp_path, one_recipe):
    X, y = table(3)
    X.assign(y=y).to_csv(data := tmp_path / "rows.csv", index=False)
    run("train", data, "--increasing", "debt,5", "--decreasing", "Income", "-o", tmp_path / "model")
    assert holds(deltarule.load(tmp_path / "model").predict, X)
    for flags, words in [
        (["--increasing", "home"], "'home' cannot be constrained, since it holds text"),
        (["--increasing", "a", "--decreasing", "a"], "cannot be --increasing and --decreasing"),
        (["--increasing", "a", "--drop", "a"], "no input column 'a'"),
        (["--increasing", "grade", "--categorical", "grade"], "named as a category"),
        (["--increasing", "a", "--hidden", 4], "do not apply to --hidden"),
        (["--increasing", "a", "--target", "home"], "this target has 3 classes"),
    ]:
        assert words in refusal("train", data, *flags)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"wage": 1}, "no input column 'wage'"),
        ([1, 0], "2 directions, for 6 columns"),
        ({"a": 2}, "a dict that gives columns 1, 0 or -1"),
    ],
)
def test_what_is_refused(given, words):
    with pytest.raises(ValueError, match=words):
        TabularRegressor(monotonic_cst=given).fit(*table(0))
