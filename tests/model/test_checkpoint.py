"""A fit that is killed and run again ends with the same bits as one left alone."""

import multiprocessing
import os
import signal

import pandas as pd
import pytest
from samples import BINARY, CLASSES, X, classifier, same_bits
from sklearn.base import clone

from deltarule import Callback, Checkpoint, MLPRegressor, TabularClassifier
from deltarule.model import checkpoint

TABLE = pd.DataFrame(X, columns=[*"abcde"]).assign(kind=[*"pqrstuvwxy"] * 15)
RECIPES = [{"width": 16, "depth": 1, "epochs": 2}, {"width": 8, "depth": 2, "epochs": 2}]
TEMPLATES = {
    "dropout": classifier(dropout=0.3, learning_rate="cosine", max_iter=12),
    "early stopping": classifier(early_stopping=True, n_iter_no_change=8, max_iter=99),
    "adaptive": classifier(
        solver="sgd",
        learning_rate="adaptive",
        tol=9,
        n_iter_no_change=1,
        sampling="replacement",
        max_iter=99,
    ),
    "tabular": TabularClassifier(n_folds=2, recipes=RECIPES, random_state=0),
}


def trained(template, folder, callbacks):
    """The bytes of the model's file."""
    rows = TABLE if isinstance(template, TabularClassifier) else X
    clone(template).set_params(callbacks=callbacks).fit(rows, CLASSES).save(folder / "model")
    return (folder / "model").read_bytes()


def be_killed(template, folder, writes):
    """Die by SIGKILL in the middle of a write, after this many whole ones."""

    countdown = iter(range(writes))

    def sync(descriptor):
        if next(countdown, None) is None:
            os.ftruncate(descriptor, 100)
            os.kill(os.getpid(), signal.SIGKILL)

    checkpoint.PATIENCE, os.fsync = 0, sync
    trained(template, folder, [Checkpoint(folder / "checkpoint")])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="No fork here.")
@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
def test_a_killed_fit_resumes_to_the_same_bits(template, tmp_path):
    everything = []
    expected = trained(template, tmp_path, [everything.append])
    half = len(everything) // 2
    for writes in 0, 1, half - 1, 2:  # The third ends a Tabular model's first recipe.
        arguments = template, tmp_path, writes
        child = multiprocessing.get_context("fork").Process(target=be_killed, args=arguments)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL

    for remaining in everything[half + 2 :], []:  # A finished run has nothing left to do.
        seen = []
        callbacks = [Checkpoint(tmp_path / "checkpoint"), seen.append]
        assert trained(template, tmp_path, callbacks) == expected
        assert seen == remaining


def test_resuming_may_use_other_threads_and_go_past_a_callbacks_stop(tmp_path):
    keeper = Checkpoint(tmp_path / "checkpoint")
    classifier(callbacks=[keeper, lambda p: p.epoch == 2]).fit(X, CLASSES)
    resumed = classifier(callbacks=[keeper], n_threads=2).fit(X, CLASSES)
    assert same_bits(resumed, classifier().fit(X, CLASSES))
    assert resumed.n_iter_ == 5


@pytest.mark.parametrize(
    ("changes", "arguments"),
    [
        ({"alpha": 0.1}, {}),
        ({"random_state": 1}, {}),
        ({"max_iter": 6}, {}),
        ({}, {"X": X + (X[70, 3] == X) * 1e-9}),
        ({}, {"y": CLASSES[::-1]}),
        ({}, {"sample_weight": 1 + BINARY}),
        ({}, {"X_val": X, "y_val": CLASSES}),
    ],
)
def test_a_checkpoint_of_other_data_or_settings_is_refused_and_kept(changes, arguments, tmp_path):
    path = tmp_path / "checkpoint"
    model = classifier(callbacks=[Checkpoint(path)]).fit(X, CLASSES)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="from other data or other settings"):
        model.set_params(**changes).fit(**{"X": X, "y": CLASSES} | arguments)
    assert path.read_bytes() == before


def test_a_checkpoint_never_writes_over_another_file(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a deltarule checkpoint"):
        classifier(callbacks=[Checkpoint(path)]).fit(X, CLASSES)
    assert path.read_text() == "a,b\n1,2\n"


def test_partial_fit_takes_no_checkpoint(tmp_path):
    with pytest.raises(ValueError, match="resumable=True"):
        classifier(callbacks=[Checkpoint(tmp_path / "c")]).partial_fit(X, BINARY, classes=[0, 1])


def test_a_checkpoint_works_within_another_callback(tmp_path):
    inner = Checkpoint(tmp_path / "run")

    class Wrapper(Callback):
        on_fit, on_run, __call__ = inner.on_fit, inner.on_run, inner.__call__

    MLPRegressor(max_iter=2, random_state=0, callbacks=[Wrapper()]).fit([[0], [1]], [0, 1])
    assert inner.path.exists()
