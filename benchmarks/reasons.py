"""Contributions on a folder of tables, as in tables.py: the figures of docs/reasons.md.

For each table: the seconds of a default fit and of 10,000 rows' contributions, on one thread, and
how well those correlate with Shapley values that are sampled against the training rows.
"""

import argparse
import warnings
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from deltarule import DriftWarning, TabularClassifier, TabularRegressor, read_table


def explained(model, X):
    """The prediction, or the second class's log-odds."""
    if isinstance(model, TabularRegressor):
        return model.predict(X)
    p = model.predict_proba(X)
    return np.log(p[:, 1] / np.delete(p, 1, axis=1).sum(axis=1))


def shapley_values(model, X, row, random, n_orders=100):
    """Another row takes on this one's cells, a column at a time, in an order and in its reverse."""
    D = X.shape[1]
    ranks = random.random((n_orders, D)).argsort(axis=1)
    ranks, others = np.vstack([ranks, D - 1 - ranks]), np.tile(random.choice(len(X), n_orders), 2)
    sources = np.where(ranks[:, None] < np.arange(D + 1)[:, None], row, others[:, None, None])
    mixed = pd.DataFrame({name: X[name].array[sources[..., j].ravel()] for j, name in enumerate(X)})
    gains = np.diff(explained(model, mixed).reshape(-1, D + 1))
    return np.take_along_axis(gains, ranks, axis=1).mean(axis=0)


def measure(folder, entry):
    X, random = read_table(folder / entry.file), np.random.default_rng(0)
    y, classify = X.pop(entry.target), entry.task == "classification"
    model = (TabularClassifier if classify else TabularRegressor)(random_state=0, n_threads=1)
    many = X.iloc[random.choice(len(X), 10_000)]
    model.fit(X[::10], y[::10])  # So that loading the kernels is not timed.
    start = process_time()
    model.fit(X, y)
    fitted = process_time()
    model.contributions(many)
    seconds = f"fit {fitted - start:5.2f} s, contributions {process_time() - fitted:5.2f} s"
    rows = random.choice(len(X), 40, replace=False)
    ours = model.contributions(X.iloc[rows], pos_label=model.classes_[1] if classify else None)
    theirs = [shapley_values(model, X, row, random) for row in rows]
    r = np.corrcoef(np.ravel(ours.iloc[:, :-1]), np.ravel(theirs))[0, 1]
    print(f"{entry.name:20} {len(X):7,} rows: {seconds}, correlation {r:.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="of the tables; by default, all")
    given = parser.parse_args()
    warnings.simplefilter("ignore", DriftWarning)  # Half of the mixed rows' cells are one row's.
    for entry in pd.read_csv(given.folder / "index.csv").itertuples():
        if entry.name in (given.names or [entry.name]):
            measure(given.folder, entry)
