"""The disk cache. These use the smallest entry point, which compiles in a moment."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from problems import random_problem

import deltarule
from deltarule.engines import engine_for
from deltarule.engines.cpu import compiling
from deltarule.engines.cpu.pointers import Reals


def double(x: Reals) -> None:
    x[0] *= 2


@pytest.fixture
def compiles(tmp_path, monkeypatch, caplog):
    """Gets a working kernel as a new process would, and says whether that took a compile."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    caplog.set_level(logging.INFO, "deltarule")

    def attempt():
        caplog.clear()
        x = np.array([21.0])
        compiling.compiled.__wrapped__(double, x.dtype)(x)
        assert x[0] == 42
        return "Compiling" in caplog.text

    return attempt


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[::-1]])
def test_a_damaged_cache_is_rebuilt(compiles, tmp_path, damage):
    assert [compiles(), compiles()] == [True, False]
    (path,) = tmp_path.rglob("*.kernel")
    path.write_bytes(damage(path.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_no_writable_cache_is_needed(compiles, tmp_path):
    (tmp_path / "cache").write_text("A file where the folder should be stops even root.")
    assert [compiles(), compiles()] == [True, True]


def test_an_edit_to_any_kernel_source_changes_the_key(tmp_path, monkeypatch):
    package = shutil.copytree(Path(deltarule.__file__).parent, tmp_path / "deltarule")
    monkeypatch.setattr(compiling, "__file__", str(package / "engines/cpu/compiling.py"))
    keys = [compiling._fingerprint(), compiling._fingerprint.__wrapped__()]
    for name in "engines/cpu/tile.py", "network/dropout.py":
        with (package / name).open("a") as source:
            source.write("# An edit.\n")
        keys.append(compiling._fingerprint.__wrapped__())
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_a_second_process_compiles_nothing():
    script = """
import logging, sys, numpy as np, deltarule
from deltarule import MLPClassifier
assert "numba" not in sys.modules
logging.basicConfig(level=logging.INFO)
MLPClassifier(max_iter=1).fit(np.eye(4), [0, 1, 0, 1]).predict(np.eye(4))
"""
    deltarule.MLPClassifier(max_iter=1).fit(np.eye(4), [0, 1, 0, 1]).predict(np.eye(4))
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Compiling" not in result.stderr


def test_the_callers_floating_point_mode_is_restored():
    problem = random_problem(0, "float32")
    problem.solved_by(engine_for("cpu", 1))
    engine_for("cpu", 1).forward(problem.parameters, problem.data.inputs)
    assert np.float64(sys.float_info.min) / 2 > 0


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_the_default_thread_count_respects_limits(variable, monkeypatch):
    from deltarule.engines.cpu.threads import threads_for

    assert 1 <= threads_for(1000, None) <= os.cpu_count()
    monkeypatch.setenv(variable, "1")  # As joblib sets them in its workers.
    assert threads_for(1000, None) == 1
    assert threads_for(1000, 3) == 3


@pytest.mark.parametrize("fault", ["disabled", "broken"])
def test_models_predict_and_train_without_numba(tmp_path, fault):
    X = np.random.default_rng(0).normal(size=(60, 3))
    models = [
        deltarule.TabularRegressor(n_folds=2, recipes=[{"width": 8, "epochs": 2}], random_state=0),
        deltarule.MLPClassifier(5, max_iter=3, device="numpy", random_state=0),
        deltarule.Perceptron(random_state=0),
    ]
    for number, model in enumerate(models):
        model.fit(X, X[:, 0] > 0).save(tmp_path / str(number))
    np.save(tmp_path / "X.npy", X)
    script = """
import deltarule, numpy as np, pytest
X = np.load("X.npy")
tabular, mlp, perceptron = models = [deltarule.load(name) for name in "012"]
saved = [model.predict(X) for model in models]
tabular.fit(X, X[:, 0] > 0), mlp.set_params(device="numpy").fit(X, X[:, 0] > 0)
np.save("y", [*saved, tabular.predict(X), mlp.predict_proba(X)[:, 1]])
pytest.raises(ValueError, mlp.predict, X * np.inf).match("infinity")
pytest.raises(ValueError, perceptron.fit, X, X[:, 0] > 0).match("needs compiled kernels")
"""
    if fault == "broken":
        (tmp_path / "numba.py").write_text("raise ImportError('Numba needs another NumPy.')")
    env = os.environ | {"NUMBA_DISABLE_JIT": str(int(fault == "disabled"))}
    options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}
    result = subprocess.run([sys.executable, "-c", script], **options)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("so networks run in NumPy") == 1
    expected = [model.predict(X) for model in (*models, models[0])]
    expected.append(models[1].predict_proba(X)[:, 1])
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-4)


def test_no_request_waits_for_a_compile(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = deltarule.TabularRegressor(n_folds=2, random_state=0).fit(X, X[:, 0])
    model.save(tmp_path / "m")
    np.save(tmp_path / "X.npy", X)
    script = """
import deltarule, numpy
model, X = deltarule.load("m"), numpy.load("X.npy")
for _ in range(1500):
    model.predict(X[:1])
numpy.save("y", model.predict(X))
"""
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=cold, check=True)
    assert not [*tmp_path.rglob("*.kernel")]
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), model.predict(X), atol=1e-5)
