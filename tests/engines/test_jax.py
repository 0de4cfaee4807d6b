"""What is particular to the JAX engine. Its arithmetic is checked in `test_equations`."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import random_problem

from deltarule import MLPRegressor, TabularRegressor
from deltarule.engines import engine_for
from deltarule.engines.interface import State

jax = pytest.importorskip("jax")
from deltarule.engines.jax import engine, programs  # noqa: E402

X = np.random.default_rng(0).normal(size=(203, 4))
y = X[:, 0] * X[:, 1]


def test_members_train_together_over_several_scans_on_data_sent_once(monkeypatch):
    monkeypatch.setattr(engine, "LONGEST_SCAN", 2)
    parameters, data, rows, schedule = random_problem(38)
    rows, results = np.array([rows, rows[::-1]]), []
    for solver in engine_for("numpy"), engine_for("jax-cpu"):
        states = [State.start(parameters.copy(), seed) for seed in (1, 2)]
        states[1].step = 7
        losses = [solver.steps(states, data, rows, schedule)]
        results.append([losses, [state.parameters.flat for state in states]])
    for theirs, ours in zip(*results, strict=True):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)

    sent, put = [], jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda x, device: sent.append(x) or put(x, device))
    solver.steps(states, data, rows, schedule)
    assert [array.shape for array in sent] == [(2, 3, len(parameters.flat))]


def test_passes_over_all_rows_go_in_pieces(monkeypatch):
    parameters, data, *_ = random_problem(7)
    monkeypatch.setattr(engine, "VALUES_AT_A_TIME", 32 * max(parameters.net.widths))
    ours, theirs = engine_for("jax-cpu"), engine_for("numpy")
    (our_loss, our), (loss, their) = (e.gradient(parameters, data, 0.1) for e in (ours, theirs))
    assert_allclose([our_loss, *our.flat], [loss, *their.flat], atol=1e-12)
    assert_allclose(*(e.forward(parameters, data.inputs) for e in (ours, theirs)), atol=1e-12)


def test_a_fit_compiles_once_and_leaves_jax_as_it_was():
    before = dict(jax.config.values), dict(os.environ)
    compiled = programs.train._cache_size()
    settings = {"dtype": "float64", "max_iter": 5, "dropout": 0.2, "random_state": 0}
    ours = MLPRegressor(device="jax-cpu", **settings).fit(X, y)
    assert programs.train._cache_size() == compiled + 1
    assert (dict(jax.config.values), dict(os.environ)) == before
    assert_allclose(ours.predict(X), MLPRegressor(**settings).fit(X, y).predict(X), atol=1e-9)


def test_jax_starts_without_taking_the_gpus_memory(monkeypatch):
    monkeypatch.delenv(engine.PREALLOCATE, raising=False)
    monkeypatch.setattr(jax, "devices", lambda platform: [os.environ[engine.PREALLOCATE]])
    assert engine_for("gpu").device == "false"
    monkeypatch.setenv(engine.PREALLOCATE, "true")
    assert engine_for("gpu").device == "true"


def test_no_gpu_is_an_error():
    if jax.default_backend() == "gpu":
        pytest.skip("This machine has a GPU.")
    for model in MLPRegressor(device="gpu"), TabularRegressor(device="gpu"):
        with pytest.raises(ValueError, match="finds no GPU"):
            model.fit(X, y)


WITHOUT_JAX = """
import sys
sys.modules["jax"] = None
import numpy as np, deltarule
model, X = deltarule.load("model.safetensors"), np.load("X.npy")
np.save("predicted.npy", model.predict(X))
model.set_params(device="gpu").fit(X, X[:, 0])
"""


def test_a_tabular_model_equals_the_cpus_and_predicts_without_jax(tmp_path):
    recipes = [{"width": 16, "depth": 1, "epochs": 2}]
    model = TabularRegressor(n_folds=2, recipes=recipes, random_state=0)
    on_the_cpu = model.fit(X, y).predict(X)
    model.set_params(device="jax-cpu").fit(X, y).save(tmp_path / "model.safetensors")
    assert_allclose(model.predict(X), on_the_cpu, atol=1e-3)

    np.save(tmp_path / "X.npy", X)
    command = [sys.executable, "-c", WITHOUT_JAX]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert_array_equal(np.load(tmp_path / "predicted.npy"), model.predict(X))
    assert 'pip install ".[gpu]"' in result.stderr
