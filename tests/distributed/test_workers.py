"""A real cluster: two worker processes on the loopback address."""

import os
import signal
from collections import Counter

import pytest
from command import run_json
from distributed import Client, get_task_stream
from numpy.testing import assert_array_equal
from partitioned import in_parts, table, write_parts
from sklearn.base import clone
from sklearn.metrics import log_loss, root_mean_squared_error

from deltarule import MLPClassifier, MLPRegressor, TabularRegressor, tune
from deltarule.training.run import Callback

NUMBERS, INPUTS = ["a", "b", "c"], ["a", "b", "c", "kind"]
TRAIN, TEST = table(12_000), table(5_000, 1)


@pytest.fixture(scope="module")
def client():
    # Even with no dashboard the scheduler serves HTTP, and two test processes cannot share a port.
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    place["scheduler_kwargs"] = {"dashboard": False}
    with Client(n_workers=2, threads_per_worker=1, **place) as client:
        yield client


@pytest.fixture(autouse=True)
def _each_worker_trains(client):
    client.wait_for_workers(2, timeout=60)  # One that a test has killed is soon replaced.
    with get_task_stream(client) as stream:
        yield
    turns = Counter(task["worker"] for task in stream.data if "run_task" in str(task["key"]))
    trials = {task["worker"] for task in stream.data if "run_trial" in str(task["key"])}
    if trials:  # How many each gets depends on how long they take.
        assert len(trials) >= 2
    else:
        assert len(turns) >= 2
        assert turns.most_common(2)[1][1] >= 5


def test_frozen_layers_stay_as_they_are(client):
    source = MLPClassifier(32, max_iter=1, scale=False).fit(TRAIN[NUMBERS], TRAIN.band)
    model = clone(source).set_params(init=source.network_, frozen_layers=1, max_iter=5)
    rows = in_parts(TRAIN, "band")
    assert_array_equal(model.fit(rows[NUMBERS], rows.band).coefs_[0], source.coefs_[0])
    assert model.loss_ < source.loss_


def test_the_average_keeps_within_max_norm(client):
    model = MLPClassifier(32, learning_rate_init=0.02, max_norm=0.5, max_iter=5, random_state=0)
    rows = in_parts(TRAIN, "band")
    weights = model.fit(rows[NUMBERS], rows.band).model_.members[0]["weights.0"]
    assert 0.4 < (weights**2).sum(axis=0).max() ** 0.5 < 0.5001


@pytest.mark.parametrize(("solver", "rate"), [("adam", 0.02), ("muon", 0.001)])
def test_an_mlp_on_sorted_rows_equals_one_machines(client, solver, rate):
    model = MLPClassifier(
        32, solver=solver, learning_rate="cosine", learning_rate_init=rate, max_iter=15
    )
    errors = []
    for rows in TRAIN, in_parts(TRAIN, "band"):
        model.set_params(random_state=0).fit(rows[NUMBERS], rows.band)
        errors.append(log_loss(TEST.band, model.predict_proba(TEST[NUMBERS])))
    assert errors[1] < 1.02 * errors[0] < 0.9
    assert_array_equal(model.predict(rows[NUMBERS]), model.predict(rows[NUMBERS].compute()))


def test_a_tabular_model_on_sorted_rows_equals_one_machines(client):
    recipes, errors = [{"width": 32, "depth": 2, "epochs": 12}], []
    model = TabularRegressor(n_folds=3, recipes=recipes, random_state=0)
    for rows in TRAIN, in_parts(TRAIN):
        model.fit(rows[INPUTS], rows.quantity)
        errors.append(root_mean_squared_error(TEST.quantity, model.predict(TEST[INPUTS])))
    assert errors[1] < 1.02 * errors[0] < 0.6


def test_an_ensembles_members_take_whole_batches_from_every_block(client):
    rows = in_parts(TRAIN)
    recipes, runs = [{"width": 16, "depth": 1, "epochs": 3}], []
    listener = Callback()
    listener.on_run = runs.append
    model = TabularRegressor(n_folds=3, recipes=recipes, callbacks=[listener])
    history = model.fit(rows[INPUTS], rows.quantity).model_.history
    assert history.samples == pytest.approx(3 * 8_000, rel=0.03)
    assert [s.step for s in runs[0].states] == pytest.approx([history.samples / 256] * 3, abs=6)


def test_the_command_trains_on_the_workers(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_parts("parts", TRAIN.sort_values("band").drop(columns="quantity"), 3, "parquet")
    address = client.scheduler.address
    record = run_json("train", "parts", "--hidden", 32, "--epochs", 5, "--scheduler", address)
    assert record["score"]["model"]["accuracy"] > record["score"]["baseline"]["accuracy"] + 0.15


def test_killing_a_worker_midway_changes_nothing(client):
    rows, before = in_parts(TRAIN), client.run(os.getpid)
    model = MLPRegressor(hidden_layer_sizes=16, max_iter=6, dropout=0.1, random_state=0)
    undisturbed = clone(model).fit(rows[NUMBERS], rows.quantity)

    def kill(progress):
        if progress.epoch == 3:
            os.kill(before[min(before)], signal.SIGKILL)

    model.set_params(callbacks=[kill]).fit(rows[NUMBERS], rows.quantity)
    assert min(before) not in client.nthreads()
    assert model.loss_curve_ == undisturbed.loss_curve_
    assert_array_equal(model.coefs_[0], undisturbed.coefs_[0])


def test_tuning_trials_run_on_the_workers(client):
    rows, weak = TRAIN[:1000], MLPClassifier(1, max_iter=3, batch_size=50)
    found = tune(weak, rows[NUMBERS], rows.band, time_limit=600, max_trials=25)
    assert len(found.trials) == 25
    assert found.settings
    assert found.scores.model["log_loss"] < found.scores.baseline["log_loss"]
