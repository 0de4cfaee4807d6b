"""Threads, processes and Ctrl-C."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import CLASSES, X, classifier, same_bits, weights_of
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from deltarule import Callback, Perceptron
from deltarule.engines.cpu.threads import in_parallel
from deltarule.estimators.mlp_fitting import TrainingInterrupted

WIDE = {"hidden_layer_sizes": (70, 33), "max_iter": 2}


def fitted(seed=0, n_threads=2):
    model = classifier(**WIDE, dropout=0.2, random_state=seed, n_threads=n_threads)
    return weights_of(model.fit(X, CLASSES))


@pytest.mark.parametrize(
    "changes",
    [
        {"dropout": 0.2, "early_stopping": True},
        {"solver": "sgd", "max_norm": 1},
        {"solver": "lbfgs"},
    ],
    ids=str,
)
def test_the_same_bits_on_any_number_of_threads(changes):
    one, *others = (classifier(**WIDE, **changes, n_threads=n).fit(X, CLASSES) for n in (1, 2, 5))
    for other in others:
        assert same_bits(other, one)
        assert other.loss_curve_ == one.loss_curve_
        assert_array_equal(other.predict_proba(X), one.predict_proba(X))


def test_fitting_and_predicting_from_two_python_threads():
    model = classifier().fit(X, CLASSES)
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal([*pool.map(fitted, range(6))], [*map(fitted, range(6))])
        parts = np.split(X, 50)
        assert_array_equal(
            [*pool.map(model.predict_proba, parts)], [*map(model.predict_proba, parts)]
        )


def test_a_fit_keeps_its_threads_and_leaves_none_behind():
    before, seen = set(threading.enumerate()), []
    watch = [lambda progress: seen.append(set(threading.enumerate()) - before)]
    classifier(max_iter=5, n_threads=3, callbacks=watch).fit(X, CLASSES)
    assert 1 <= len(set().union(*seen)) == len(seen[-1]) <= 2
    assert set(threading.enumerate()) <= before


def test_a_helpers_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: 1 / (2 - number), 3)


def test_overlapping_lbfgs_fits_give_blas_its_threads_back():
    first_in, second_in = threading.Event(), threading.Event()

    def fit(callback):
        classifier(solver="lbfgs", max_iter=1, callbacks=[callback]).fit(X, CLASSES)

    fit(id)  # Loads SciPy's BLAS.
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        before = threadpool_info()
        first = pool.submit(fit, lambda progress: (first_in.set(), second_in.wait(30)))
        first_in.wait(30)
        fit(lambda progress: (second_in.set(), first.result()))
        assert threadpool_info() == before


# Python and JAX both warn of any fork in a process that has had threads.
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="No fork here.")
def test_fitting_in_a_forked_child():
    expected = fitted()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fitted).get(60), expected)


def test_fitting_under_joblib():
    model = classifier(**WIDE, n_threads=2)
    with joblib.parallel_config("loky", idle_worker_timeout=1):
        (theirs,) = joblib.Parallel(2)([joblib.delayed(model.fit)(X, CLASSES)])
    assert theirs is not model
    assert same_bits(theirs, model.fit(X, CLASSES))


@pytest.fixture
def ctrl_c():
    """A real SIGINT, shortly after `start()`. It must leave no thread behind."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    before, timer = (
        set(threading.enumerate()),
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]),
    )
    yield timer
    timer.join()
    signal.signal(signal.SIGINT, handler)
    assert set(threading.enumerate()) <= before


def test_ctrl_c_within_the_first_epoch_returns_the_model_so_far(ctrl_c):
    class Trigger(Callback):
        def on_run(self, run):
            ctrl_c.start()

    model = classifier(hidden_layer_sizes=(600, 600), batch_size=1, n_threads=2)
    clone(model).set_params(max_iter=1).fit(X[:9], CLASSES[:9])  # Loads the kernels.
    rows = np.arange(200_000) % 150
    with pytest.warns(TrainingInterrupted):
        model.set_params(callbacks=[Trigger()]).fit(X[rows], CLASSES[rows])
    assert model.n_iter_ == 0
    assert np.isnan(model.loss_)
    assert np.isfinite(model.predict_proba(X)).all()


def test_ctrl_c_leaves_a_perceptron_as_it_was(ctrl_c):
    many = np.arange(150) % 19
    model = Perceptron(n_jobs=2, warm_start=True).fit(X, many)
    before = weights_of(model)
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(tol=None, max_iter=10**9).fit(X, many)
    assert_array_equal(weights_of(model), before)
