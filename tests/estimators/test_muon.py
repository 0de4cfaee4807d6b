"""Muon as its users meet it. `tests/engines` holds its steps to the equations."""

import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import deltarule
from deltarule import MLPRegressor

X = np.random.default_rng(0).random((5000, 6))
y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
MUON = {"hidden_layer_sizes": (48, 48), "solver": "muon", "random_state": 0}


def error(**settings):
    model = MLPRegressor(**MUON | settings).fit(X[:4000], y[:4000])
    return np.std(model.predict(X[4000:]) - y[4000:])


def test_at_its_default_rate_it_needs_a_fraction_of_adams_epochs():
    adam = {"solver": "adam", "learning_rate": "cosine", "max_iter": 100}
    best = min(error(**adam, learning_rate_init=rate) for rate in (0.001, 0.003, 0.01))
    assert error(learning_rate="cosine", max_iter=30) < best


def test_the_default_rate_suits_a_constant_schedule_too():
    assert error() < error(solver="adam")


def test_partial_fit_and_a_resumable_file_carry_on_exactly(tmp_path):
    whole = MLPRegressor(**MUON, max_iter=4, scale=False).fit(X, y)
    model = MLPRegressor(**MUON, scale=False).partial_fit(X, y).partial_fit(X, y)
    model.save(tmp_path / "m", resumable=True)
    model = deltarule.load(tmp_path / "m").partial_fit(X, y).partial_fit(X, y)
    assert_array_equal(model.predict(X), whole.predict(X))


def test_a_checkpoint_resumes_to_the_same_bits(tmp_path):
    def crash(progress):
        if progress.epoch == 3:
            raise RuntimeError

    settings = MUON | {"learning_rate": "cosine", "max_iter": 6, "warmup": 0.3}
    checkpoint, seen = deltarule.Checkpoint(tmp_path / "c"), []
    with pytest.raises(RuntimeError):
        MLPRegressor(**settings, callbacks=[checkpoint, crash]).fit(X, y)
    resumed = MLPRegressor(**settings, callbacks=[checkpoint, seen.append]).fit(X, y)
    assert seen[0].epoch > 1
    assert_array_equal(resumed.predict(X), MLPRegressor(**settings).fit(X, y).predict(X))


def test_another_librarys_rate_gets_a_warning(caplog):
    caplog.set_level(logging.WARNING, "deltarule")
    settings = MUON | {"learning_rate": "cosine", "max_iter": 1}
    MLPRegressor(**settings, learning_rate_init=0.003).fit(X, y)
    assert not caplog.text
    MLPRegressor(**settings, learning_rate_init=0.02).fit(X, y)
    assert "0.02 stands for 0.4" in caplog.text


@pytest.mark.parametrize(
    ("options", "solver"),
    [
        ({"hidden": 8}, "muon"),
        ({"hidden": 8, "dropout": 0.1}, "muon"),
        ({"hidden": 8, "epochs": 2, "solver": "muon"}, "muon"),
        ({"hidden": 8, "epochs": 2}, "adam"),
        ({"hidden": 8, "learning_rate": 0.01}, "adam"),
        ({"hidden": 8, "batch_size": 1, "epochs": 1}, "adam"),
        ({"hidden": 8, "scale": False}, "adam"),
        ({"hidden": 0}, "adam"),
    ],
)
def test_it_is_the_default_of_train_unless_the_steps_are_set_by_hand(options, solver):
    assert deltarule.train(pd.DataFrame(X[:300]).assign(y=y[:300]), **options).solver == solver


def test_tuning_searches_its_own_range_of_rates():
    pytest.importorskip("optuna")
    found = deltarule.tune(MLPRegressor(**MUON, max_iter=2), X[:200], y[:200], 60, max_trials=6)
    assert (
        1e-4
        <= found.trials.learning_rate_init.min()
        < found.trials.learning_rate_init.max()
        <= 4e-3
    )


def test_explain_says_what_it_leaves_out():
    model = MLPRegressor(**MUON, max_iter=1).fit(X, y)
    assert "trained by Muon" in str(deltarule.explain(model, X, y, row=0))


def test_other_solvers_do_not_compile_it():
    script = """
import numpy as np, deltarule
from deltarule.engines.cpu import compiling, muon, steps
compiling._DiskCache.load_overload = lambda *_: None
compiling.compiled(steps.train, np.dtype("f"))
assert not muon.muon_step.signatures
"""
    subprocess.run([sys.executable, "-c", script], check=True)
