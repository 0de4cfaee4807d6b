"""Bad input and divergence get a clear error, and lose nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import BINARY, CLASSES, LABELS, NUMBER, X, classifier, regressor, same_bits
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from deltarule import Checkpoint, Perceptron

every_estimator = pytest.mark.parametrize(
    "template",
    [classifier(), regressor(), regressor(scale=False, solver="lbfgs"), Perceptron()],
    ids=["classifier", "regressor", "lbfgs", "perceptron"],
)


def spoilt(array, value):
    array = np.array(array, float)
    array.flat[77] = value
    return array


BAD_X = [
    (spoilt(X, np.nan), "X contains NaN"),
    (spoilt(X, -np.inf), "X contains infinity"),
    (scipy.sparse.csr_array(spoilt(X, np.nan)), "X contains NaN"),
    (pd.DataFrame(spoilt(X, np.nan)).astype("Float64"), "X contains NaN"),
    (X[:0], "0 sample"),
    (X[:, :0], "0 feature"),
    (X[:, 0], "Reshape your data"),
    (X[:, :, None], "dim 3"),
    (X.astype(complex), "Complex data"),
    (np.full(X.shape, "a"), "string"),
]
BAD_Y = [
    (spoilt(BINARY, np.nan), "y contains NaN"),
    (spoilt(BINARY, np.inf), "y contains infinity"),
    ([None, *BINARY[1:]], "1 targets are missing"),
    (BINARY[1:], "X has 150 rows and y has 149"),
    (None, "y is None"),
    (np.ones((150, 2, 2)), "for each row"),
]
BAD_WEIGHTS = [
    (spoilt(BINARY, np.nan), "finite"),
    (-BINARY, "negative"),
    (BINARY[1:], "shape"),
    (0 * BINARY, "non-zero"),
]


@every_estimator
@pytest.mark.parametrize("warm_start", [False, True])
def test_bad_input_is_named_and_leaves_the_model_as_it_was(template, warm_start):
    model = clone(template).set_params(warm_start=warm_start).fit(X, BINARY)
    twin = pickle.loads(pickle.dumps(model))
    cases = [({"X": bad}, cause) for bad, cause in BAD_X]
    cases += [({"y": bad}, cause) for bad, cause in BAD_Y]
    cases += [({"sample_weight": bad}, cause) for bad, cause in BAD_WEIGHTS]
    for bad, cause in cases:
        with pytest.raises(ValueError, match=cause):
            model.fit(**{"X": X, "y": BINARY} | bad)
    assert same_bits(model.partial_fit(X, BINARY), twin.partial_fit(X, BINARY))
    assert model.loss_curve_ == twin.loss_curve_


@every_estimator
def test_bad_input_at_prediction(template):
    model = clone(template)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(spoilt(X, np.nan), BINARY)
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.fit(X, BINARY)
    for bad, cause in [*BAD_X, (X[:, :4], "X has 4 features")]:
        with pytest.raises(ValueError, match=cause):
            model.predict(bad)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_no_activation_or_constant_column_hides_bad_input(activation, value):
    wider = np.column_stack([X, np.ones(150)])
    model = classifier(activation=activation).fit(wider, CLASSES)
    for column in 0, 5:
        with pytest.raises(ValueError, match="Input X contains"):
            model.predict(np.where(np.arange(6) == column, value, wider[:1]))


def test_values_too_large_for_float32():
    for bad in {"X": spoilt(X, 1e39)}, {"y": spoilt(NUMBER, 1e39)}:
        with pytest.raises(ValueError, match=f"{next(iter(bad))} contains .* too large"):
            regressor(scale=False).fit(**{"X": X, "y": NUMBER} | bad)


@pytest.mark.parametrize(
    ("size", "dtype"), [(1e-28, "float32"), (1e30, "float32"), (1e100, "float64")]
)
def test_scaling_copes_with_very_small_and_very_large_numbers(size, dtype):
    model = regressor(max_iter=20, dtype=dtype).fit(X * size, NUMBER * size)
    assert np.corrcoef(model.predict(X * size) / size, NUMBER)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden_layer_sizes": (3, 0)}, "'hidden_layer_sizes' parameter must be"),
        ({"activation": "step"}, "'activation' parameter must be one of"),
        ({"activation": ["relu"] * 2}, "2 activations for 1 hidden"),
        ({"dropout": 1}, "from 0 to below 1; got 1"),
        ({"dtype": "float16"}, "'float64' or 'bfloat16'"),
        ({"tol": np.nan}, "'tol' parameter"),
        ({"init": (1, 0)}, "'init' parameter"),
        ({"callbacks": print}, "a list of functions"),
        ({"class_weight": {"x": 2}}, "names 'x', but the classes are"),
        ({"class_weight": {0: -1}}, "not negative"),
        ({"output_activation": "tanh"}, "needs the output activation softmax or logistic"),
        ({"solver": "lbfgs", "dropout": 0.5}, "dropout needs the solver"),
        ({"callbacks": [Checkpoint("unused")], "random_state": None}, "whole number"),
    ],
    ids=str,
)
def test_bad_parameters(changes, cause):
    with pytest.raises(ValueError, match=cause):
        classifier(**changes).fit(X, CLASSES)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": NUMBER}, "y is continuous. Use a regressor"),
        ({"y": LABELS + 1}, "only 0 and 1"),
        ({"X_val": X}, "given together"),
        ({"X_val": X[:1], "y_val": BINARY[:1]}, "at least 2 rows"),
        ({"X_val": X[:, :2], "y_val": BINARY}, "X_val .* 2 features"),
        ({"X_val": spoilt(X, np.nan), "y_val": BINARY}, "X_val .* NaN"),
        ({"X_val": X, "y_val": CLASSES}, "y_val .* the class 2"),
    ],
)
def test_bad_targets_and_validation_rows(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        classifier().fit(**{"X": X, "y": BINARY} | arguments)


@pytest.mark.parametrize(
    "changes", [{"hidden_layer_sizes": 9}, {"scale": False}, {"loss": "poisson"}], ids=str
)
def test_a_warm_start_ignores_no_change(changes):
    model = regressor(warm_start=True).fit(X, CLASSES)
    with pytest.raises(ValueError, match="has changed since the model was fitted"):
        model.set_params(**changes).fit(X, CLASSES)


def test_training_can_go_on_with_another_loss_and_precision():
    model = regressor(max_iter=20).fit(X, NUMBER).set_params(loss="huber", dtype="float64")
    assert model.partial_fit(X, NUMBER).score(X, NUMBER) > 0.8
    assert (model.network_.loss, model.hidden_features(X).dtype) == ("huber", "float64")


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(("solver", "rate"), [("sgd", 1e4), ("adam", 1e30)])
def test_divergence_stops_at_once_and_blames_the_rate(solver, rate, early_stopping):
    model = regressor(solver=solver, learning_rate_init=rate, early_stopping=early_stopping)
    with pytest.raises(ValueError, match=r"diverged in epoch 1: .* the learning rate"):
        model.fit(X, NUMBER)
    assert not hasattr(model, "coefs_")


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("template", "rate"),
    [
        (regressor(dropout=0.1), {"learning_rate_init": 1e30}),
        (regressor(solver="sgd"), {"learning_rate_init": 1e4}),
        (Perceptron(), {"eta0": 1e308}),
    ],
)
def test_a_later_fit_that_diverges_loses_nothing(template, rate, method):
    model, spared = (clone(template).set_params(warm_start=True).fit(X, BINARY) for _ in range(2))
    with pytest.raises(ValueError, match="learning rate"):
        getattr(model.set_params(**rate), method)(X, BINARY)
    assert same_bits(model, spared)
    model.set_params(**spared.get_params())
    assert same_bits(model.partial_fit(X, BINARY), spared.partial_fit(X, BINARY))
    assert (model.loss_curve_, model.t_) == (spared.loss_curve_, spared.t_)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_a_callback_that_fails_loses_nothing(solver):
    model, spared = (regressor(solver=solver, warm_start=True).fit(X, NUMBER) for _ in range(2))
    with pytest.raises(ZeroDivisionError):
        model.set_params(callbacks=[lambda p: 1 / (2 - p.epoch)]).fit(X, NUMBER)
    assert same_bits(model, spared)
    assert model.loss_curve_ == spared.loss_curve_
