"""What is particular to the JAX engine. Its arithmetic is checked in `test_equations`."""

import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import random_problem
from scipy.sparse import csr_array

from deltarule import Checkpoint, MLPRegressor, TabularRegressor, clock
from deltarule.engines import engine_for
from deltarule.engines.interface import HeldRows, State, stacked
from deltarule.training.run import Observer

jax = pytest.importorskip("jax")
from deltarule.engines.jax import compiling, device, engine, programs, trainer  # noqa: E402

X = np.random.default_rng(0).normal(size=(203, 4))
y = X[:, 0] * X[:, 1]


@pytest.fixture
def calls(monkeypatch):
    """How often the host waits for the device, sends it states, and compiles."""
    counts, get, stack = Counter(), jax.device_get, trainer.stacked
    monkeypatch.setattr(jax, "device_get", lambda x: counts.update(["waits"]) or get(x))
    monkeypatch.setattr(trainer, "stacked", lambda x: counts.update(["states"]) or stack(x))
    lower = compiling.lowered
    monkeypatch.setattr(compiling, "lowered", lambda *a: counts.update(["programs"]) or lower(*a))
    return counts


def test_members_train_together_over_several_calls_and_keep_an_earlier_copy():
    parameters, data, rows, schedule = random_problem(38)
    rows, results = np.array([rows, rows[::-1]]), []
    for solver in engine_for("numpy"), engine_for("jax-cpu"):
        states = [State.start(parameters.copy(), seed) for seed in (1, 2)]
        states[1].step, best, members = 7, parameters.copy(), solver.trainer(states)
        members.steps(data, rows, schedule)
        members.keep(1, best)
        losses = members.steps(data, rows[:, : schedule.batch_size], schedule.part(0, 1))
        outcome = members.outcome(losses, HeldRows(data.inputs, [np.arange(5), None]))
        members.release()
        results.append([outcome.losses, *outcome.outputs, best.flat, stacked(states)])
        assert outcome.is_finite
        assert [state.step for state in states] == [5, 12]
    for theirs, ours in zip(*results, strict=True):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


def test_passes_over_all_rows_go_in_pieces(monkeypatch):
    parameters, data, *_ = random_problem(7)
    monkeypatch.setattr(device, "VALUES_AT_A_TIME", 32 * max(parameters.net.widths))
    ours, theirs = engine_for("jax-cpu"), engine_for("numpy")
    (our_loss, our), (loss, their) = (e.gradient(parameters, data, 0.1) for e in (ours, theirs))
    assert_allclose([our_loss, *our.flat], [loss, *their.flat], atol=1e-12)
    assert_allclose(*(e.forward(parameters, data.inputs) for e in (ours, theirs)), atol=1e-12)


SGD = {"solver": "sgd", "dtype": "float64", "max_iter": 6, "early_stopping": True, "dropout": 0.2}
SGD |= {"hidden_layer_sizes": 7, "random_state": 0}


def test_a_fit_waits_once_an_epoch_and_leaves_jax_as_it_was(calls):
    with jax.numpy_rank_promotion("raise"):
        before = dict(jax.config.values), dict(os.environ)
        ours = MLPRegressor(device="jax-cpu", verbose=True, **SGD).fit(X, y)
        assert (dict(jax.config.values), dict(os.environ)) == before
    assert (calls["waits"], calls["states"]) == (6 + 1, 1)
    assert_allclose(ours.predict(X), MLPRegressor(**SGD).fit(X, y).predict(X), atol=1e-9)

    calls.clear()
    other = SGD | {"momentum": 0.0, "learning_rate_init": 0.02, "alpha": 0.0}
    ours = MLPRegressor(device="jax-cpu", **other).fit(X, y)
    assert not calls["programs"]
    assert_allclose(ours.predict(X), MLPRegressor(**other).fit(X, y).predict(X), atol=1e-9)


def test_callbacks_and_checkpoints_see_the_present_weights(tmp_path):
    def weights_by_epoch(name):
        seen, model = [], MLPRegressor(device=name, **SGD)
        model.set_params(callbacks=[lambda _: seen.append(model.coefs_[0].copy())]).fit(X, y)
        return seen

    assert_allclose(weights_by_epoch("jax-cpu"), weights_by_epoch("cpu"), atol=1e-9)

    class Killer(Observer):
        def __call__(self, progress):
            if progress.epoch == 3:
                raise MemoryError

    model = MLPRegressor(device="jax-cpu", **SGD)
    whole = model.fit(X, y).predict(X)
    with pytest.raises(MemoryError):
        model.set_params(callbacks=[Checkpoint(tmp_path / "run"), Killer()]).fit(X, y)
    assert_array_equal(model.set_params(callbacks=model.callbacks[:1]).fit(X, y).predict(X), whole)


def test_compiling_is_kept_on_disk_and_off_the_clock(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    disregarded = []
    monkeypatch.setattr(clock, "disregard", disregarded.append)
    MLPRegressor(hidden_layer_sizes=(), max_iter=1, device="jax-cpu").fit(X[:11], y[:11])
    assert len(disregarded) == len([*tmp_path.glob("deltarule/jax/*-cache")]) == 1


def test_sparse_batches_of_one_size_share_a_program(calls):
    model = MLPRegressor(hidden_layer_sizes=(), device="jax-cpu", scale=False)
    for longest in 9, 10, 12:
        batch = np.eye(20)
        batch[0, :longest] = 1
        model.partial_fit(csr_array(batch), y[:20])
    assert calls["programs"] == 1


def test_a_dask_block_goes_to_the_device_once(monkeypatch):
    da = pytest.importorskip("dask.array")
    sent, put = [], device.Device.put
    monkeypatch.setattr(device.Device, "put", lambda self, x: sent.append(x) or put(self, x))
    model = MLPRegressor(hidden_layer_sizes=(), max_iter=4, device="jax-cpu")
    model.fit(da.from_array(X, (100, 4)), da.from_array(y, 100))
    assert model.n_iter_ == 4
    assert sum(isinstance(each, programs.Source) for each in sent) == 1


def test_data_makes_way_for_more_on_a_device_that_is_half_full(monkeypatch):
    first, second, third = (random_problem(7).data for _ in range(3))
    on = device.Device("cpu")
    kept = on.dataset(first)
    on.dataset(second)
    assert on.dataset(first) is kept
    monkeypatch.setattr(on, "_is_half_full", lambda: True)
    assert on.dataset(third) is on.dataset(third)
    assert on.dataset(first).source is not kept.source


def test_ctrl_c_as_the_weights_come_back_loses_nothing(monkeypatch):
    model = MLPRegressor(device="jax-cpu", **SGD)
    whole, get, waits = model.fit(X, y).predict(X), jax.device_get, count(1)

    def interrupted(arrays):
        if next(waits) == 6 + 1:
            raise KeyboardInterrupt
        return get(arrays)

    monkeypatch.setattr(jax, "device_get", interrupted)
    with pytest.warns(UserWarning, match="interrupted"):
        assert_array_equal(model.fit(X, y).predict(X), whole)


def test_the_clock_never_runs_back_while_threads_compile():
    cpu, before = jax.devices("cpu")[0], clock.now()

    def program(x):
        time.sleep(0.1)  # As it is traced, so that the others must wait.
        return x + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: compiling.run(program, (), cpu, np.ones(n, "f")), range(1, 5)))
    assert clock.now() >= before


def test_the_users_own_xla_flag_is_obeyed(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_deterministic_ops=true")
    assert "WHILE" in compiling.gpu_options()["xla_gpu_enable_command_buffer"]
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_enable_command_buffer=")
    assert compiling.gpu_options() == {}


@pytest.mark.parametrize("kind", [jax.errors.JaxRuntimeError, ValueError])
def test_a_full_device_is_a_memory_error(kind, monkeypatch):
    def full(*_):
        raise kind("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes.")

    monkeypatch.setattr(jax, "device_put", full)
    with pytest.raises(MemoryError, match="device has run out of memory"):
        MLPRegressor(device="jax-cpu").fit(X, y)


@pytest.mark.parametrize(("capability", "is_fast"), [("7.5", False), ("9.0", True), ("12.0", True)])
def test_bfloat16_is_for_cards_whose_tensor_cores_take_it(capability, is_fast, monkeypatch):
    monkeypatch.setattr(jax, "devices", lambda _: [SimpleNamespace(compute_capability=capability)])
    assert engine.JaxEngine("gpu").has_fast_bfloat16 == is_fast


def test_jax_starts_without_taking_the_gpus_memory(monkeypatch):
    monkeypatch.delenv(device.PREALLOCATE, raising=False)
    monkeypatch.setattr(jax, "devices", lambda platform: [os.environ[device.PREALLOCATE]])
    assert device.Device("gpu").handle == "false"
    monkeypatch.setenv(device.PREALLOCATE, "true")
    assert device.Device("gpu").handle == "true"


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
