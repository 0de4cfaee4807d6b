"""Training on Dask input, with worker processes of one thread on this machine.

python benchmarks/cluster.py speed                       two workers beside one, and estimates
python benchmarks/cluster.py memory                      data four times a cap on memory (Linux)
python benchmarks/cluster.py drift                       what 2 and 8 workers lose on a hard target
python benchmarks/cluster.py accuracy letter.csv:lettr   rows sorted by label, beside one machine
"""

import argparse
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import dask.array as da
import dask.dataframe as dd
import numpy as np
from distributed import Client, get_task_stream
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from deltarule import MLPClassifier, MLPRegressor, TabularClassifier, TabularRegressor, read_table
from deltarule.distributed.blocks import BLOCK_BYTES
from deltarule.distributed.rounds import CALLS_IN_A_ROUND, run_task
from deltarule.engines import engine_for
from deltarule.engines.interface import UPDATE_COST

COLUMNS, HIDDEN, BATCH = 100, (256, 256, 256), 256


def cluster(workers):
    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def synthetic(rows, seed=0, chunk=20_000):
    """Lazy float32 rows, and a noisy class that depends on a few of their columns."""
    random = da.random.default_rng(seed)
    X = random.random((rows, COLUMNS), np.float32, chunks=(chunk, COLUMNS)) - np.float32(0.5)
    return X, 8 * X[:, 0] * X[:, 1] + X[:, 2] + random.normal(0, 0.3, rows, chunks=chunk) > 0


def timed_fit(X, y, **settings):
    """The model, and when each epoch ended."""
    ends = []
    settings |= {"learning_rate": "cosine", "callbacks": [lambda _: ends.append(time.time())]}
    return MLPClassifier(HIDDEN, random_state=0, **settings).fit(X, y), ends


def speed(rows=320_000, epochs=4):
    (X, y), (X_test, y_test) = synthetic(rows), da.compute(*synthetic(50_000, 1))
    seconds = {}
    for workers in 1, 2:
        with cluster(workers), get_task_stream() as stream:
            started = time.time()
            model, ends = timed_fit(X, y, batch_size=BATCH, max_iter=epochs)
        spans = [
            span["stop"] - span["start"]
            for task in stream.data
            for span in task["startstops"]
            if run_task.__name__ in str(task["key"])
            and span["action"] == "compute"
            and span["stop"] > ends[0]
        ]
        rounds, seconds[workers] = len(spans) / workers, (ends[-1] - ends[0]) / (epochs - 1)
        sending = (ends[-1] - ends[0]) / rounds - np.mean(spans)
        loss = log_loss(y_test, model.predict_proba(X_test))
        print(
            f"{workers} workers: {seconds[workers]:.2f} s an epoch after the first, which ended at "
            f"{ends[0] - started:.1f} s. A round computes for {np.mean(spans):.3f} s, and the rest "
            f"takes {sending:.3f} s. Test log loss {loss:.4f}."
        )
    print(f"Two workers are {seconds[1] / seconds[2]:.2f} times as fast as one.")
    estimate(X_test, y_test, sending)


def estimate(X, y, sending):
    """`sending` is a round's cost with two workers. It grows with log₂ of their number if they pass
    parameters on as a tree, and at worst with their number.
    """

    @cache
    def round_of(share):
        """A worker's rows and seconds of computing in a round, given its share of a batch."""
        some = slice(min(len(X), 100 * share))
        model, ends = timed_fit(X[some], y[some], batch_size=share, max_iter=4, n_threads=1)
        work = model.model_.net.n_parameters * (share + UPDATE_COST)
        steps = CALLS_IN_A_ROUND * engine_for().operations_per_call / work
        rows = min(steps * share, BLOCK_BYTES / (4 * COLUMNS))
        return rows, rows * min(np.diff(ends)) / some.stop

    def rows_a_second(workers, batch):
        rows, computing = round_of(-(-batch // workers))
        growth = np.array([workers / 2, max(1 / 2, np.log2(workers))])
        return workers * rows / (computing + sending * growth)

    for workers in 2, 10, 100:
        for batch in BATCH, BATCH * workers:
            low, high = rows_a_second(workers, batch) / rows_a_second(1, BATCH)
            print(
                f"Estimate for {workers} workers, batch {batch}: {low:.1f} to {high:.1f} times one."
            )


def memory(cap=600 << 20):
    # Arrow's own allocator reserves a gigabyte on import, which would count though it is unused.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(capped_fit, cap).result()


def capped_fit(cap):
    X, y = synthetic(-(-4 * cap // (4 * COLUMNS)))
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    started = time.time()
    model = MLPClassifier(32, learning_rate="cosine", max_iter=1, random_state=0).fit(X, y)
    print(
        f"{X.nbytes >> 20} MiB under a cap of {cap >> 20} MiB: {time.time() - started:.0f} s"
        f", at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB resident, test "
        f"accuracy {model.score(*da.compute(*synthetic(20_000, 1), scheduler='sync')):.3f}."
    )


def drift(rows=300_000):
    """A hard target and few epochs: the worst case that we know for training apart."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + 40_000, 12))
    y = np.sin(X @ random.normal(size=(12, 30)) / 2.5).sum(axis=1) + random.normal(0, 0.5, len(X))
    order = y[:rows].argsort()
    parts = da.from_array(X[order], (30_000, 12)), da.from_array(y[order], 30_000)
    schedule = {"learning_rate": "cosine", "learning_rate_init": 0.003, "max_iter": 8}
    for model in (
        MLPRegressor(hidden_layer_sizes=(128, 128), random_state=0, **schedule),
        TabularRegressor(n_folds=2, recipes=[{"epochs": 8}], random_state=0),
    ):
        errors = {"in memory": model.fit(X[:rows], y[:rows]).predict(X[rows:]) - y[rows:]}
        for workers in 2, 8:
            with cluster(workers):
                errors[f"{workers} workers"] = model.fit(*parts).predict(X[rows:]) - y[rows:]
        rmse = (f"{how} {np.mean(error**2) ** 0.5:.4f}" for how, error in errors.items())
        print(f"{type(model).__name__}: test RMSE {', '.join(rmse)}.")


def tabular_error(table, seed, arrange=lambda rows, target: rows):
    """A one-recipe model's RMSE or log loss on a fifth of `table`, which is FILE:TARGET."""
    path, target = table.rsplit(":", 1)
    rows, test = train_test_split(read_table(path), test_size=0.2, random_state=seed)
    rows, true = arrange(rows, target), test.pop(target)
    kind = TabularRegressor if true.dtype.kind in "iuf" else TabularClassifier
    model = kind(recipes=[{}], random_state=seed)
    model.fit(rows.drop(columns=target), rows[target])
    if kind is TabularRegressor:
        return root_mean_squared_error(true, model.predict(test))
    return log_loss(true, model.predict_proba(test))


def accuracy(tables, seeds):
    def sorted_parts(rows, target):
        return dd.from_pandas(rows.sort_values(target, ignore_index=True), npartitions=8)

    def mean_error(table, **how):
        return np.mean([tabular_error(table, seed, **how) for seed in range(seeds)])

    for table in tables:
        whole, streamed = mean_error(table), mean_error(table, arrange=sorted_parts)
        with cluster(2):
            shared = mean_error(table, arrange=sorted_parts)
        print(
            f"{table}: in memory {whole:.5g}; streamed {streamed:.5g} ({streamed / whole:.3f}); "
            f"two workers {shared:.5g} ({shared / whole:.3f})."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "memory", "drift", "accuracy"])
    parser.add_argument("tables", nargs="*", metavar="FILE:TARGET")
    parser.add_argument("--seeds", type=int, default=3, help="Each has its own split.")
    arguments = parser.parse_args()
    if arguments.what == "accuracy":
        accuracy(arguments.tables, arguments.seeds)
    else:
        {"speed": speed, "memory": memory, "drift": drift}[arguments.what]()
