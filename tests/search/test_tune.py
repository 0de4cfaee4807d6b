import json
import signal
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command import run_json
from partitioned import write_parts
from sklearn.base import clone
from typer.testing import CliRunner

import deltarule
from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor
from deltarule.cli import app
from deltarule.search import choice, study, trials
from deltarule.training.recipes import Recipe

WEAK = {"n_folds": 2, "recipes": [{"width": 2, "depth": 1, "epochs": 1}], "random_state": 0}
LONG = 600  # Seconds. These searches end by their number of trials.


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    small = {"width": study.IntDistribution(16, 32), "depth": study.IntDistribution(1, 2)}
    monkeypatch.setattr(study, "MLP_SPACE", study.MLP_SPACE | small)
    monkeypatch.setattr(study, "FIRST_TRIALS", [Recipe(16, 1, epochs=4), Recipe(32, 2, epochs=8)])
    small["epochs"] = study.IntDistribution(4, 8)
    monkeypatch.setattr(study, "TABULAR_SPACE", study.TABULAR_SPACE | small)


def table(n=300, noise=0.1):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)})
    X["kind"] = rng.choice(["x", "y"], n)
    X.loc[7, "a"] = np.nan
    return X, pd.Series(X.b**2 + (X.kind == "x") + noise * rng.normal(size=n), name="y")


@pytest.mark.parametrize(
    "weak",
    [TabularRegressor(**WEAK), MLPRegressor(hidden_layer_sizes=1, max_iter=30, batch_size=16)],
    ids=["tabular", "mlp"],
)
def test_a_weak_default_is_tried_first_and_beaten(weak):
    X, y = table(600)
    found = deltarule.tune(weak, X, y, LONG, max_trials=7)
    assert len(found.trials) == 7
    assert found.trials.iloc[0].drop(["state", "seconds", "error"]).isna().all()
    assert found.settings
    assert found.scores.rows == 120
    assert found.scores.model["rmse"] < found.trials.error[0] / 2
    assert found.estimator.score(X, y) > 0.8
    assert found.estimator.get_params().items() >= found.settings.items()
    assert not hasattr(weak, "model_")


def test_the_portfolio_comes_first_and_the_sampler_models_settings_together(monkeypatch):
    spaces, sample = [], study.optuna.samplers.TPESampler.sample_relative
    monkeypatch.setattr(
        study.optuna.samplers.TPESampler,
        "sample_relative",
        lambda *given: spaces.append({*given[-1]}) or sample(*given),
    )
    found = deltarule.tune(TabularRegressor(**WEAK), *table(), LONG, max_trials=6)
    assert found.trials.width[1:3].tolist() == [16, 32]
    assert spaces[-1] == {*study.TABULAR_SPACE}
    assert len(found.settings["recipes"]) > 1


def test_on_noise_the_score_is_chance():
    X, _ = table()
    y = np.random.default_rng(1).choice(["yes", "no"], len(X))
    found = deltarule.tune(TabularClassifier(**WEAK), X, y, LONG, max_trials=8)
    assert found.scores.model["accuracy"] < 0.65
    assert sum(found.importances.values()) == pytest.approx(1)


def problem_of(estimator, X, y):
    return trials.Problem(estimator, estimator.plan_rows(estimator.read_rows(X, y)))


def test_the_scored_rows_reach_no_trial_and_share_no_group_with_one(monkeypatch):
    X, y = table(1200)
    X["subject"], fitted, fit = X.index // 2, [], TabularRegressor.run_stages
    monkeypatch.setattr(
        TabularRegressor,
        "run_stages",
        lambda self, rows, options: fitted.append({*rows.data.ids}) or fit(self, rows, options),
    )
    found = deltarule.tune(TabularRegressor(**WEAK), X, y, LONG, groups="subject", max_trials=3)
    *searched, last = fitted
    unseen = last.difference(*searched)
    assert len(last) == len(X)
    assert len(unseen) == found.scores.rows == 240
    assert len({row // 2 for row in unseen}) == 120
    assert "subject" not in found.estimator.feature_names_in_


def test_diverging_trials_do_not_end_the_search(monkeypatch):
    wild = {"learning_rate_init": study.FloatDistribution(1e4, 1e5)}
    wild["activation"] = study.CategoricalDistribution(["leaky_relu"])
    monkeypatch.setattr(study, "MLP_SPACE", study.MLP_SPACE | wild)
    found = deltarule.tune(MLPRegressor(solver="sgd", max_iter=20), *table(), LONG, max_trials=4)
    assert [*found.trials.state] == ["complete", "diverged", "diverged", "diverged"]
    assert found.settings == {}


def test_a_trial_under_the_bar_is_pruned_and_a_late_one_ended():
    X, y = table()
    problem = problem_of(TabularRegressor(**WEAK), X, y)
    values = {"width": 16, "epochs": 4}
    states = [
        trials.run_trial(problem, values, seconds, bars).state
        for seconds, bars in [(LONG, [-np.inf] * 3), (LONG, [0.0] * 3), (0, [])]
    ]
    assert states == ["complete", "pruned", "out of time"]


KILLED = """
import os, sys, numpy as np, deltarule
X = np.random.default_rng(0).normal(size=(100, 2))
def die(trials, best):
    if len(trials) == 3:
        os.kill(os.getpid(), 9)
model = deltarule.MLPClassifier(4, max_iter=2)
deltarule.tune(model, X, X[:, 0] > 0, 600, storage=sys.argv[1], on_trial=die)
"""


def test_a_killed_search_resumes_and_refuses_other_data(tmp_path, monkeypatch):
    monkeypatch.undo()  # The other process searches the whole space.
    path = tmp_path / "a search #1?.db"
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == -signal.SIGKILL
    X, counts = np.random.default_rng(0).normal(size=(100, 2)), []
    model, options = MLPClassifier(4, max_iter=2), {"storage": path, "max_trials": 5}
    deltarule.tune(
        model, X, X[:, 0] > 0, LONG, **options, on_trial=lambda t, _: counts.append(len(t))
    )
    assert counts == [3, 4, 5]
    assert [*tmp_path.iterdir()] == [path]
    with pytest.raises(ValueError, match="other data or other settings"):
        deltarule.tune(model, X, X[:, 1] > 0, LONG, **options)


def test_bad_input_is_named(tmp_path):
    X, y = table()
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not a search's storage"):
        deltarule.tune(TabularRegressor(), X, y, 5, storage=notes)
    assert notes.read_text() == "mine"
    with pytest.raises(ValueError, match="Tabular model, or an MLP"):
        deltarule.tune(Perceptron(), X, y > 1, 5)
    with pytest.raises(ValueError, match="at least 25 rows"):
        deltarule.tune(TabularRegressor(), X[:20], y[:20], 5)
    with pytest.raises(ValueError, match="time_limit"):
        deltarule.tune(TabularRegressor(), X, y, 0)


def test_the_command_saves_a_model_that_reads_the_file(tmp_path):
    X, y = table()
    data, model = str(tmp_path / "t.csv"), str(tmp_path / "m.safetensors")
    X.assign(size=np.where(y > 1.2, "big", "small")).to_csv(data, index=False)
    flags = ["--hidden", "1", "--epochs", "10", "--trials", "6", "-o", model]
    result = CliRunner().invoke(app, ["tune", data, *flags])
    assert result.exit_code == 0, result.output
    assert "Trial 6" in result.stderr
    assert "beat the default:" in result.stdout
    assert "On 300 held-out rows" in result.stdout
    result = CliRunner().invoke(app, ["evaluate", model, data, "--json"])
    assert json.loads(result.stdout)["model"]["accuracy"] > 0.75


def test_train_and_tune_score_the_same_rows(tmp_path):
    for n in 300, 700:
        X, y = table(n)
        X.assign(y=y).to_csv(data := tmp_path / "t.csv", index=False)
        flags = data, "--hidden", 4, "--epochs", 3, "-o", tmp_path / "m"
        trained, tuned = run_json("train", *flags), run_json("tune", *flags, "--trials", 1)
        assert tuned["score"] == trained["score"]
        assert tuned["score"]["rows"] == (300 if n == 300 else 140)


@pytest.mark.parametrize("default", [MLPRegressor(), TabularRegressor()])
def test_the_default_stays_if_a_gain_is_within_the_noise(default):
    problem = problem_of(default, np.eye(100), np.ones(100))
    residuals = np.ones((2, 100, 1), "f")
    residuals[1] += np.resize([0.5, -0.8], 100)[:, None] * 0.9 ** np.arange(100)[:, None]
    values = {}, {"width": 4, "depth": 1}
    outcomes = (trials.Outcome("complete", 1, (), each) for each in residuals)
    tried = list(map(choice.TrialRecord, range(2), values, outcomes))
    assert problem.criterion.error(residuals[1]) < problem.criterion.error(residuals[0])
    assert choice.choose(problem, tried).settings == {}


def test_a_scored_folds_own_errors_have_no_say_in_its_settings():
    problem = problem_of(MLPRegressor(), np.ones((100, 1)), np.ones(100))
    fold, residuals = problem.folds[0], np.ones((2, 100, 1), "f")
    residuals[1, np.isin(problem.validated, fold)] = 0  # The second is better only there.
    values = {}, {"width": 4, "depth": 1}
    tried = [
        choice.TrialRecord(k, values[k], trials.Outcome("complete", 1, (), residuals[k]))
        for k in (0, 1)
    ]
    assert choice.choose(problem, tried).settings
    assert not choice.choose(problem, tried, fold).settings


@pytest.mark.parametrize("seed", [np.int64(7), None])
@pytest.mark.parametrize("columns", [["a", "b", "kind"], ["b"]], ids=str)
@pytest.mark.parametrize(
    "given",
    [TabularRegressor(**WEAK), MLPRegressor(hidden_layer_sizes=4, max_iter=5)],
    ids=["tabular", "mlp"],
)
def test_the_estimator_clones_and_refits_like_the_one_given(given, columns, seed):
    X, y = table()
    given, X = clone(given).set_params(random_state=seed), X[columns]
    found = deltarule.tune(given, X, y, LONG, max_trials=3)
    assert found.estimator.get_params() == given.get_params() | found.settings
    refitted = clone(found.estimator).fit(X, y)
    if seed is not None:
        np.testing.assert_array_equal(refitted.predict(X), found.estimator.predict(X))


def test_a_tuned_mlp_refits_numbers_that_have_missing_values():
    X, y = table()
    found = deltarule.tune(
        MLPRegressor(max_iter=3, random_state=0), X[["a", "b"]], y, LONG, max_trials=1
    )
    refitted = clone(found.estimator).fit(X[["a", "b"]], y)
    np.testing.assert_array_equal(refitted.predict(X), found.estimator.predict(X))


@pytest.mark.parametrize(
    "given", [TabularClassifier(**WEAK), MLPClassifier(4, max_iter=3)], ids=type
)
def test_a_class_may_weigh_nothing(given):
    X, y = table()
    classes = np.digitize(y, [0.7, 1.5])
    given = clone(given).set_params(class_weight={0: 1, 1: 1, 2: 0})
    found = deltarule.tune(given, X, classes, LONG, max_trials=3)
    assert found.estimator.classes_.tolist() == [0, 1, 2]
    assert found.estimator.model_.output.prior[2] == 0


def test_a_folder_and_a_dask_frame_are_tuned(tmp_path):
    X, y = table(600)
    write_parts(tmp_path / "parts", X.assign(y=y), 3)
    flags = "--hidden", 16, "--trials", 2, "-o", tmp_path / "m"
    record = run_json("tune", tmp_path / "parts", *flags)
    assert (record["rows"], record["score"]["rows"], record["trials"]) == (600, 120, 2)
    assert record["score"]["model"]["r2"] > 0.7
    rows = dd.from_pandas(X.assign(y=y), npartitions=3)
    found = deltarule.tune(TabularRegressor(**WEAK), rows[list(X)], rows.y, LONG, max_trials=2)
    assert found.scores.rows == 120
