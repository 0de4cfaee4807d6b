"""Rounding errors, extreme scales and sorted streams."""

import numpy as np
import pandas as pd
import pytest
from command import normal
from exported import Compiled, check_onnx

import deltarule
from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularRegressor

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 20}], "n_folds": 3, "random_state": 0}
REGRESSORS = [
    MLPRegressor(hidden_layer_sizes=32, learning_rate_init=0.01, random_state=0),
    TabularRegressor(**SMALL),
]
X = normal(600, 3)
Y = X @ [1, 2, 3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("constant", [0.2, 0])
def test_rounding_errors_are_no_signal(dtype, constant):
    price = np.random.default_rng(0).uniform(10, 500, 600).astype(dtype)
    margin = (price * dtype(1.2) - price) / price if constant else price * 1.1 / 1.1 - price
    assert np.ptp(margin) > 0
    fitted = REGRESSORS[0].fit(np.column_stack([X.astype(dtype), margin]), Y)
    assert fitted.score(np.column_stack([X, np.full(600, constant + 0.01)]), Y) > 0.99


def test_a_tiny_variation_that_matters_is_learnt():
    X_tiny, y = np.column_stack([(X[:, 0] > 0) * 2.0**-20, 1 + X[:, 1] * 1e-9]), 1 + 1e-12 * X[:, 1]
    assert (
        REGRESSORS[0]
        .fit(X_tiny, y + 1e-12 * (X[:, 0] > 0))
        .score(X_tiny, y + 1e-12 * (X[:, 0] > 0))
        > 0.99
    )


@pytest.mark.parametrize("model", REGRESSORS)
@pytest.mark.parametrize("scale", [1e-35, 1e-42, 1e50])
def test_the_unit_does_not_matter(model, scale, tmp_path):
    fitted = model.fit(X * scale, Y * scale)
    assert np.std(fitted.predict(X * scale) / scale - Y) < 0.15 * Y.std()
    check_onnx(fitted, X * scale, tmp_path)
    if isinstance(fitted, MLPRegressor):
        Compiled(fitted, tmp_path).check(fitted, X * scale)


@pytest.mark.parametrize("is_class", [False, True])
def test_a_stream_sorted_by_an_input_learns_as_much_as_a_shuffled_one(is_class):
    X = np.random.default_rng(0).exponential(size=(6000, 3))
    X = X[np.argsort(X[:, 0])]
    y = X[:, 1] + np.sqrt(X[:, 0] * X[:, 2])
    y, given = (y > 1.5, {"classes": [False, True]}) if is_class else (y, {})
    model = (MLPClassifier if is_class else MLPRegressor)(random_state=0)
    for rows in np.split(np.arange(6000), 60) * 4:
        model.partial_fit(X[rows], y[rows], **given)
    assert model.score(X, y) > 0.9
    assert model.model_.scaling.scale[0] == pytest.approx(1, abs=0.15)


def test_one_pass_over_a_sorted_stream_keeps_its_slope():
    X = normal(5000, 3)
    X, model = X[np.argsort(X[:, 0])], MLPRegressor(random_state=0)
    for rows in np.split(X, 250):
        model.partial_fit(rows, 2 * rows[:, 0] + rows[:, 1])
    assert model.score(X, 2 * X[:, 0] + X[:, 1]) > 0.8


def test_a_stream_resumes_with_its_running_scaling(tmp_path):
    order = np.argsort(X[:, 0])
    first = MLPRegressor(random_state=0)
    for rows in np.split(order[:300], 3):
        first.partial_fit(X[rows], Y[rows])
    first.save(tmp_path / "m", resumable=True)
    models = first, deltarule.load(tmp_path / "m")
    later = (m.partial_fit(X[order[300:]], Y[order[300:]]).predict(X) for m in models)
    np.testing.assert_array_equal(*later)


@pytest.mark.parametrize("size", [5, 100, 600])
def test_a_perceptron_learns_a_table_in_batches(size):
    table = pd.DataFrame({"a": 5000 + 1000 * X[:, 0], "b": X[:, 1] / 100, "c": X[:, 2] > 0})
    table["c"], y = table.c.map({True: "x", False: "y"}), X[:, 0] + X[:, 1] + table.c > 0.5
    model = Perceptron(random_state=0).partial_fit(table[:20], y[:20], classes=[False, True])
    for rows in np.split(np.arange(600), 600 // size) * 3:
        model.partial_fit(table.iloc[rows], y[rows])
    assert model.score(table, y) > 0.93
