"""Weights to and from PyTorch, which is also the oracle for what the two have in common."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deltarule
from deltarule import MLPClassifier, MLPRegressor
from deltarule.network.activations import HIDDEN_ACTIVATIONS

torch = pytest.importorskip("torch")
nn = torch.nn

rng = np.random.default_rng(0)
X = rng.normal(50, 9, (300, 5))
y = np.exp((X[:, 0] - X[:, 1]) / 20)
classes = X[:, :3].argmax(axis=1)


def outputs(module, X):
    return module(torch.tensor(X).to(next(module.parameters()).dtype)).detach().numpy()


@pytest.mark.parametrize("activation", HIDDEN_ACTIVATIONS)
def test_a_module_takes_and_gives_raw_values_and_comes_back(activation):
    model = MLPRegressor("poisson", (7, 4), activation, activation_slope=0.7, dtype="float64")
    module = pickle.loads(pickle.dumps(model.set_params(max_iter=3).fit(X, y).to_torch()))
    assert_allclose(outputs(module, X)[:, 0], model.predict(X), rtol=1e-7)
    assert_allclose(deltarule.from_torch(module).forward(X)[:, 0], model.predict(X))


def test_a_classifiers_module_gives_probabilities():
    frame, state = pd.DataFrame(X, columns=[*"abcde"]), torch.get_rng_state()
    for labels, first in (classes, 0), (classes == 0, 1):
        model = MLPClassifier(8, max_iter=3, categorical=[]).fit(frame, labels)
        assert_allclose(
            outputs(model.to_torch(), X), model.predict_proba(frame)[:, first:], atol=1e-5
        )
    assert torch.equal(torch.get_rng_state(), state)


def test_a_module_is_in_float64_only_if_a_column_needs_it():
    assert next(MLPRegressor(max_iter=3).fit(X, y).to_torch().parameters()).dtype == torch.float32
    times = X + 1.7e9
    model = MLPRegressor(max_iter=3).fit(times, y)
    assert_allclose(outputs(model.to_torch(), times)[:, 0], model.predict(times), atol=1e-4)


def test_a_module_clips_what_the_model_clips():
    slipped = X.copy()
    slipped[0, 3] = 1e7
    model = MLPRegressor(max_iter=3).fit(slipped, y)
    assert model.model_.limits
    assert_allclose(outputs(model.to_torch(), slipped)[:, 0], model.predict(slipped), atol=1e-4)
    assert_allclose(
        deltarule.from_torch(model.to_torch()).forward(X)[:, 0], model.predict(X), atol=1e-4
    )


def test_a_model_that_encodes_is_refused():
    frame = pd.DataFrame({"size": X[:, 0], "town": np.array([*"abc"])[classes]})
    with pytest.raises(ValueError, match="encodes 'town'"):
        MLPRegressor(max_iter=1).fit(frame, y).to_torch()


def test_dropout_batch_normalisation_and_nesting_convert():
    torch.manual_seed(0)
    inner = nn.Sequential(nn.Linear(5, 9, bias=False), nn.BatchNorm1d(9), nn.SiLU(), nn.Dropout())
    rest = nn.BatchNorm1d(9, affine=False), nn.Linear(9, 3)
    module = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(5), inner, *rest).double()
    for part in module.parameters():
        nn.init.normal_(part)
    outputs(module, X)  # Gives the normalisations their running means.
    assert_allclose(deltarule.from_torch(module).forward(X), outputs(module.eval(), X))


@pytest.mark.parametrize(
    "last", [nn.LayerNorm(3), nn.GELU("tanh"), nn.Softplus(2), nn.Softmax(0), nn.PReLU()]
)
def test_any_other_function_is_refused_by_name(last):
    with pytest.raises(ValueError, match=f"Cannot convert {type(last).__name__}"):
        deltarule.from_torch(nn.Sequential(nn.Linear(5, 3), last))


@pytest.mark.parametrize("device", ["cpu", "numpy"])
def test_gelu_silu_smoothing_and_freezing_train_as_in_pytorch(device):
    torch.manual_seed(0)
    layers = nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 9), nn.GELU(), nn.Linear(9, 4), nn.SiLU()
    module, Z = nn.Sequential(*layers, nn.Linear(4, 3)).double(), (X - 50) / 9
    plain = {"solver": "sgd", "momentum": 0, "alpha": 0, "batch_size": 300, "scale": False}
    model = MLPClassifier((6, 9, 4), init=deltarule.from_torch(module), frozen_layers=1, **plain)
    model.set_params(label_smoothing=0.2, learning_rate_init=0.5, dtype="float64", device=device)
    optimizer = torch.optim.SGD(module[2:].parameters(), 0.5)
    for _ in range(5):
        model.partial_fit(Z, classes, classes=[0, 1, 2])
        optimizer.zero_grad()
        loss = nn.CrossEntropyLoss(label_smoothing=0.2)(
            module(torch.tensor(Z)), torch.tensor(classes)
        )
        loss.backward()
        optimizer.step()
        assert model.loss_ == pytest.approx(loss.item(), rel=1e-10)
    for ours, theirs in zip(model.coefs_, module[::2], strict=True):
        assert_allclose(ours, theirs.weight.detach().T, atol=1e-12)
