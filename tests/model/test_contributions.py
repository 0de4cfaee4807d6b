"""Contributions add up, and agree with known parts and with exact Shapley values."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import BINARY, CLASSES, COUNTS, LABELS, NUMBER, NUMBERS, X, classifier, regressor
from scipy.sparse import csr_array
from scipy.special import expit, logit
from sklearn import neural_network

from deltarule import Perceptron, TabularClassifier, TabularRegressor, from_sklearn, load
from deltarule.model.ensemble import Stack
from deltarule.model.references import first_inputs, reference_rows
from deltarule.network.activations import HIDDEN_ACTIVATIONS
from deltarule.network.embedding import embed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SMALL = {"n_folds": 2, "recipes": [{"width": 32, "depth": 2, "epochs": 8}], "random_state": 0}
OLD = Path(__file__).parents[1] / "fixtures" / "format-1"


def totals(model, rows, **choice):
    return model.contributions(rows, **choice).sum(axis=1).to_numpy()


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


@pytest.fixture(scope="module")
def additive():
    """A model, its table with every kind of column, and the target's true parts."""
    rng, n = np.random.default_rng(0), 1500
    x, days = rng.normal(size=(3, n)), rng.integers(0, 700, n)
    levels, mood = rng.integers(0, 12, n), rng.integers(0, 2, n)
    words = rng.choice([f"word{k}" for k in range(200)], (n, 5))
    table = {
        "curved": x[0],
        "gappy": np.where(x[1] > -1, x[1], np.nan),
        "few": np.array(["a", "b", "c"])[(few := rng.integers(0, 3, n))],
        "many": [f"level {k}" for k in levels],
        "when": (when := pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")),
        "text": [" ".join([["awful", "superb"][m], *w]) for m, w in zip(mood, words, strict=True)],
        "noise": x[2],
        "constant": 1,
    }
    parts = {
        "curved": x[0] ** 2,
        "gappy": np.where(x[1] > -1, x[1], 2),
        "few": np.array([0, 2, -1])[few],
        "many": rng.normal(size=12)[levels],
        "when": 2.0 * (when.day_of_week > 4),
        "text": 2.0 * mood,
    }
    table, parts = pd.DataFrame(table, index=range(7, n + 7)), pd.DataFrame(parts)
    y = parts.sum(axis=1).to_numpy() + 0.2 * rng.normal(size=n)
    # The members share the references out, so the baseline needs the default number of folds.
    return TabularRegressor(**SMALL | {"n_folds": 5}).fit(table, y), table, parts - parts.mean()


def test_an_additive_target_is_taken_apart(additive):
    model, table, true = additive
    found = model.contributions(table)
    assert [*found] == [*table, "baseline"]
    assert found.index.equals(table.index)
    assert_allclose(found.sum(axis=1), model.predict(table), atol=1e-12)
    assert correlation(found[true.columns], true) > 0.97
    assert all(correlation(found[name], true[name]) > 0.97 for name in true)
    assert found["noise"].abs().mean() < 0.05 * true.abs().mean(axis=None)
    assert not found["constant"].any()
    assert_allclose(found["baseline"], model.predict(table).mean(), atol=0.3)


def test_a_row_gets_the_same_alone_and_from_a_file(additive, tmp_path):
    model, table, _ = additive
    model.save(tmp_path / "model")
    alone = load(tmp_path / "model").contributions(table.iloc[-1].to_dict())
    assert_allclose(alone, model.contributions(table)[-1:], atol=1e-3)


def test_no_reference_is_a_training_row(additive):
    record, table = additive[0].model_, additive[1]
    rows = first_inputs(Stack(record.members[:1]), record.encode(record.encoding.read(table)))[0]
    assert np.abs(rows[:, None] - reference_rows(record)[0]).max(axis=2).min() > 0.1


def test_the_lookup_gives_the_embedding(additive):
    record, table = additive[0].model_, additive[1]
    X = record.encode(record.encoding.read(table))
    for places, stack in record.ensemble.stacks:
        for at, found in zip(places, stack.first_inputs(X), strict=True):
            member = record.members[at]
            assert_allclose(found, embed(np, stack.stage, member, X) * member["gains"], atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_they_are_near_the_shapley_values(n_classes):
    x = np.random.default_rng(0).normal(size=(1000, 3))
    sums = x[:, 0] * (1 + 0.5 * x[:, 1]) + np.abs(x[:, 2]) + x[::-1, 0]
    model = TabularClassifier(**SMALL).fit(x, np.digitize(sums, [0, 1.5][: n_classes - 1]))
    rows, others, exact = x[:40, None], x[None, 40:240], np.zeros((40, 3))

    def worth(columns):
        mixed = np.where(np.isin(range(3), columns), rows, others).reshape(-1, 3)
        return logit(model.predict_proba(mixed)[:, 0]).reshape(40, -1).mean(axis=1)

    for order in permutations(range(3)):
        exact[:, order] += np.diff([worth(order[:k]) for k in range(4)], axis=0).T / 6
    assert correlation(model.contributions(x[:40], pos_label=0).iloc[:, :3], exact) > 0.95


@pytest.mark.parametrize("activation", HIDDEN_ACTIVATIONS)
@pytest.mark.parametrize("y", [NUMBER, BINARY, CLASSES], ids=["number", "binary", "classes"])
def test_one_network_needs_no_correction(activation, y, monkeypatch):
    monkeypatch.setattr("deltarule.model.contributions._adding_up_to", lambda _, found: found)
    kind = regressor if y is NUMBER else classifier
    model = kind(hidden_layer_sizes=(8, 6), activation=activation).fit(X, y)
    if y is NUMBER:
        assert_allclose(totals(model, X), model.predict(X), atol=1e-3)
    else:
        assert_allclose(
            totals(model, X, pos_label=0), logit(model.predict_proba(X)[:, 0]), atol=1e-3
        )


def test_a_linear_model_gives_its_terms():
    model = regressor(hidden_layer_sizes=()).fit(3 * X + 5, NUMBERS)
    found = model.contributions(3 * X + 5, output=2).iloc[:, :5]
    assert_allclose(found, 3 * (X - X.mean(axis=0)) * model.coefs_[0][:, 2], atol=1e-4)
    found = model.contributions(3 * X + 5, output=2, background=3 * X[:1] + 5).iloc[:, :5]
    assert_allclose(found, 3 * (X - X[0]) * model.coefs_[0][:, 2], atol=1e-4)


def test_a_perceptron_gives_its_terms_even_where_they_cancel():
    model = Perceptron().fit([[0, 1], [1, 0], [0, 2]], [0, 1, 0])
    model.coef_, model.intercept_ = np.array([[2.0, -1.0]]), np.array([0.5])
    assert_allclose(model.contributions([[1, 2], [0, 0]]), [[2, -2, 0.5], [0, 0, 0.5]])
    assert_allclose(model.contributions([[1, 2]], pos_label=0), [[-2, 2, -0.5]])
    model = Perceptron(random_state=0).fit(X, CLASSES)
    assert_allclose(totals(model, X), model.decision_function(X).max(axis=1))


def test_a_date_does_not_swamp_a_perceptron(additive):
    _, table, true = additive
    found = Perceptron(random_state=0).fit(table[["when", "few"]], true["few"] > 0)
    assert_allclose(found.contributions(table)[["when", "few"]].mean(), 0, atol=1e-3)


@pytest.mark.parametrize("make", [classifier, lambda: TabularClassifier(**SMALL)])
def test_which_class_or_label(make):
    rare = np.where(NUMBER > 1, "a", "b")
    model = make().fit(X, rare)
    assert_allclose(expit(totals(model, X)), model.predict_proba(X)[:, 0], atol=1e-4)
    assert_allclose(model.contributions(X, pos_label="b"), -model.contributions(X), atol=1e-9)
    model = make().fit(X, CLASSES)
    assert_allclose(expit(totals(model, X)), model.predict_proba(X).max(axis=1))
    assert_allclose(expit(totals(model, X, pos_label=2)), model.predict_proba(X)[:, 2])
    with pytest.raises(ValueError, match="names 7"):
        model.contributions(X, pos_label=7)
    model = make().fit(X, LABELS)
    assert_allclose(expit(totals(model, X, output=1)), model.predict_proba(X)[:, 1], atol=1e-4)
    with pytest.raises(ValueError, match="`output` to explain: a number from 0 to 2"):
        model.contributions(X)


def test_log_odds_outlast_a_probability_of_1():
    model = classifier(hidden_layer_sizes=()).fit(X, BINARY)
    far = 1000 * np.sign(model.coefs_[0].T)
    assert model.predict_proba(far)[0, 1] == 1
    sums = far @ model.coefs_[0] + model.intercepts_[0]
    assert_allclose(totals(model, far, pos_label=1), sums[0], rtol=1e-4)


@pytest.mark.latest_sklearn
def test_converted_and_sparse():
    theirs = neural_network.MLPRegressor("poisson", 8, max_iter=5, random_state=0)
    assert_allclose(totals(from_sklearn(theirs.fit(X, COUNTS)), X), theirs.predict(X))
    sparse = csr_array(X * (X > 0))
    found = (model := regressor().fit(sparse, NUMBER)).contributions(sparse)
    assert_allclose(found.sum(axis=1), model.predict(sparse))
    assert ((found.iloc[:, :5] != 0) <= (X > 0)).all(axis=None)


def test_a_long_fit_gives_an_mlp_references(additive):
    _, table, true = additive
    table, true = table[["curved", "noise"]], true[["curved"]].assign(noise=0)
    model = regressor(hidden_layer_sizes=32, max_iter=40, tol=0).fit(table, true["curved"])
    assert abs(model.contributions(table)["baseline"].iloc[0]) < 0.5  # At the mean row it is -1.


def test_a_trend_is_its_columns_part():
    rng, time = np.random.default_rng(0), np.arange(400.0)
    table = pd.DataFrame({"time": time, "x": rng.normal(size=400)})
    model = TabularRegressor(**SMALL).fit(table, time / 20 + table["x"] - 30, time="time")
    found = model.contributions(later := table.assign(time=time + 200))
    assert model.model_.trend
    assert_allclose(found.sum(axis=1), model.predict(later))
    assert_allclose(found[["time", "x"]], np.c_[time / 20, table["x"]], atol=1)


def test_an_exposure_shares_the_product():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=800), "hours": rng.uniform(1, 9, 800)})
    y = rng.poisson(table["hours"] * np.exp(table["x"] / 2))
    model = TabularRegressor(**SMALL).fit(table, y, exposure="hours")
    found, factor = model.contributions(table), table["hours"] / table["hours"].mean()
    rate, baseline = model.predict(table) / factor, found["baseline"]
    assert_allclose(found["hours"], (factor - 1) * (rate + baseline) / 2, atol=1e-3)
    assert_allclose(found["x"], (rate - baseline) * (factor + 1) / 2, atol=1e-3)
    assert_allclose(totals(model, table[["x"]], exposure=2), model.predict(table, exposure=2))


def test_a_column_may_be_called_baseline():
    table = pd.DataFrame(X[:, :2], columns=["baseline", "dose"])
    found = regressor().fit(table, NUMBER).contributions(table)
    assert [*found] == ["baseline", "dose", "baseline_"]
    assert found["baseline_"].nunique() == 1 < found["baseline"].nunique()


@pytest.mark.parametrize("name", ["mlp", "perceptron", "tabular-classifier", "tabular-regressor"])
def test_files_of_format_1(name):
    model, rows = load(OLD / f"{name}.safetensors"), pd.read_csv(OLD / "rows.csv")
    rows = rows[model.feature_names_in_]
    if name == "tabular-regressor":
        assert_allclose(totals(model, rows), model.predict(rows))
    elif name == "perceptron":
        assert_allclose(
            totals(model, rows, pos_label=model.classes_[1]), model.decision_function(rows)
        )
    else:
        found = totals(model, rows, pos_label=model.classes_[1])
        assert_allclose(expit(found), model.predict_proba(rows)[:, 1])


def test_a_background_has_its_own_times_and_exposures():
    rng, days = np.random.default_rng(0), np.arange(1000)
    X = pd.DataFrame({"day": pd.date_range("2020", periods=1000), "a": rng.normal(size=1000)})
    X["hours"] = rng.uniform(1, 9, 1000)
    y = rng.poisson(X.hours * np.exp(2 + days / 500 + X.a / 9))
    model = TabularRegressor(**SMALL).fit(X, y, time="day", exposure="hours")
    assert model.model_.trend
    rows = X[-90:].query("hours > 6")
    found, mean = model.contributions(rows, background=rows), model.predict(rows).mean()
    assert_allclose(found.mean(), [0, 0, 0, mean], atol=0.02 * mean)
    assert_allclose(model.contributions(X[-1:], background=X[-1:]).iloc[0, :3], 0, atol=1e-3)
