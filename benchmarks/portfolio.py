"""Choose the default recipes of the Tabular models, from candidates, across many tables.

    python benchmarks/portfolio.py FOLDER [FOLDER ...] [--skip NAME,...] [--seeds N] [--cache DIR]

A folder has its tables, and an index.csv with each one's name, file, target and task. Test rows are
never read: those of the folder's test_rows.npz, or else a quarter of each table. Each candidate is
trained on two thirds of the rest, and predicts the other third.

Recipes are then added one at a time: the one that lowers the mix's error most, less a charge for
its time. A table's error is 1 - ROC AUC, log loss or RMSE. It counts in units of how much the good
candidates differ there, so that a noisy table, where a percent is a lot, has its say.
"""

import argparse
import logging
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from deltarule import TabularClassifier, TabularRegressor
from deltarule.engines.interface import Inputs
from deltarule.estimators.base import FitOptions
from deltarule.fitting.members import fit_first
from deltarule.fitting.preprocessing import preprocess
from deltarule.training.mixing import Criterion, apportioned
from deltarule.training.portfolio import BASE, MEMBERS_FOR_A_FOLD

MOST_ROWS, MOST_HELD_OUT = 10_000, 12_000
SPLITS = {1200: 3, 4000: 2}  # Small tables are split more often, by their rows.
N_CHOSEN, CHARGE = 6, 0.012  # Of the score, for each time that the median candidate takes.

SHORT = {"depth": 2, "dropout": 0.1, "learning_rate": 0.7, "epochs": 12, "gain_rate": 4}
DROPPED = {"dropout": 0.3, "input_dropout": 0.1, "weight_decay": 0.02, "gain_rate": 12}
CLOSE = {"early_stopping": False, "dropout": 0.1, "depth": 2, "width": 128, "epochs": 24}
ADAM = {"solver": "adam", "batch_scale": 1}
CHANGES = [
    {},
    {"frequency": 1.5},
    {"frequency": 1.5, "activation": "relu"},
    {"frequency": 0.7, "width": 96, "depth": 2},
    {"frequency": 2, "width": 96},
    {"frequency": 2, "width": 96, "epochs": 56, "dropout": 0.06},
    {"frequency": 5, "width": 96, "depth": 2, "activation": "relu", "dropout": 0.08},
    {"frequency": 1, "epochs": 56, "activation": "relu", "dropout": 0.06},
    {"frequency": 0.5, "bin_rate": 0.02, "activation": "relu"},
    {"activation": "relu", "depth": 4},
    {"gain_rate": 18, "weight_decay": 0.01},
    {"gain_rate": 3, "weight_decay": 0.02, "learning_rate": 0.6, "dropout": 0.08},
    {"width": 192, "depth": 2, "dropout": 0.15, "epochs": 24},
    {"bin_rate": 0, "dropout": 0.1, "epochs": 24},
    {"bin_rate": 1, "depth": 2, "weight_decay": 0.015, "dropout": 0.1, "epochs": 24},
    DROPPED,
    DROPPED | {"width": 96, "depth": 2, "epochs": 24, "frequency": 1},
    DROPPED | {"width": 96, "dropout": 0.2, "input_dropout": 0.03},
    SHORT,
    SHORT | {"bin_rate": 1.5},
    SHORT | {"frequency": 3, "learning_rate": 0.4},
    SHORT | {"frequency": 0.3, "bin_rate": 0.03},
    SHORT | {"depth": 1, "bin_rate": 0.5},
    SHORT | {"epochs": 4, "batch_scale": 1, "width": 96},
    CLOSE | {"frequency": 15, "gain_rate": 1},
    CLOSE | {"frequency": 3},
    ADAM | {"width": 96},
    SHORT | {"solver": "adam", "width": 96, "bin_rate": 1},
    ADAM
    | {
        "width": 96,
        "learning_rate": 0.5,
        "weight_decay": 0.003,
        "epochs": 48,
        "bin_rate": 0.5,
        "gain_rate": 12,
    },
    ADAM | {"frequency": 1.5, "dropout": 0.1, "weight_decay": 0.01, "gain_rate": 12},
    ADAM
    | {
        "frequency": 0.7,
        "width": 96,
        "depth": 2,
        "activation": "relu",
        "dropout": 0.1,
        "learning_rate": 0.6,
    },
    {
        "frequency": 1,
        "width": 128,
        "depth": 2,
        "dropout": 0.1,
        "weight_decay": 0.01,
        "gain_rate": 18,
    },
    {
        "frequency": 1,
        "width": 128,
        "dropout": 0.08,
        "batch_scale": 1,
        "learning_rate": 0.7,
        "weight_decay": 0.01,
        "epochs": 24,
    },
    {"frequency": 3, "gain_rate": 24, "weight_decay": 0.015, "learning_rate": 0.6, "dropout": 0},
    {
        "frequency": 1,
        "activation": "elu",
        "dropout": 0,
        "input_dropout": 0.1,
        "depth": 2,
        "width": 96,
    },
    {
        "frequency": 1,
        "activation": "gelu",
        "learning_rate": 0.4,
        "bin_rate": 0.5,
        "weight_decay": 0.02,
        "batch_scale": 1,
        "epochs": 24,
    },
    {
        "frequency": 0.7,
        "learning_rate": 1.6,
        "depth": 2,
        "width": 96,
        "bin_rate": 0.05,
        "weight_decay": 0.003,
    },
    {
        "frequency": 8,
        "gain_rate": 12,
        "weight_decay": 0.01,
        "depth": 2,
        "width": 96,
        "bin_rate": 0.5,
    },
    {
        "frequency": 2,
        "gain_rate": 0.5,
        "depth": 2,
        "width": 96,
        "dropout": 0.1,
        "activation": "relu",
    },
    {
        "early_stopping": False,
        "dropout": 0.15,
        "width": 96,
        "frequency": 1.5,
        "activation": "relu",
        "gain_rate": 12,
        "weight_decay": 0.01,
    },
]
CANDIDATES = [replace(BASE, **changes) for changes in CHANGES]


class Trial(NamedTuple):
    """Every candidate on one split of a table."""

    table: str
    y: np.ndarray  # Of the held-out rows: numbers, or the numbers of classes.
    criterion: Criterion
    residuals: np.ndarray  # Out of fold (candidates, rows, outputs).
    estimates: np.ndarray  # For the held-out rows (candidates, members, rows, outputs).
    seconds: np.ndarray


def training_tables(folder, skipped):
    index = pd.read_csv(folder / "index.csv", keep_default_na=False)
    for row in index[index.get("kind", index.name.map(lambda _: "plain")) == "plain"].itertuples():
        if row.name in skipped:
            continue
        X = pd.read_csv(folder / row.file, keep_default_na=False, na_values=[""])
        categories = getattr(row, "categorical", "").split(";")
        X = X.astype({name: "category" for name in categories if name in X})
        y, has_classes = X.pop(row.target).to_numpy(), row.task != "regression"
        y = np.unique(y, return_inverse=True)[1] if has_classes else y.astype(float)
        if (path := folder / "test_rows.npz").exists():
            rows = np.flatnonzero(np.unpackbits(np.load(path)[row.name], count=len(X)) == 0)
        else:
            classes = y if has_classes else None
            rows = train_test_split(np.arange(len(y)), random_state=0, stratify=classes)[0]
        yield row.name, X.iloc[rows], y[rows]


def splits(X, y, seed):
    splitter = StratifiedKFold if y.dtype.kind == "i" else KFold
    count = next((count for rows, count in SPLITS.items() if len(y) < rows), 1)
    for known, held in [*splitter(3, shuffle=True, random_state=seed).split(X, y)][:count]:
        known = np.random.default_rng(seed).permutation(known)
        held = np.r_[held, known[MOST_ROWS:]][:MOST_HELD_OUT]
        yield X.iloc[known[:MOST_ROWS]], y[known[:MOST_ROWS]], X.iloc[held], y[held]


def run_trial(table, X, y, X_held, y_held, candidates, seed):
    warnings.simplefilter("ignore")
    logging.getLogger("deltarule").setLevel(logging.ERROR)
    kind = TabularClassifier if y.dtype.kind == "i" else TabularRegressor
    estimator = kind(random_state=seed, n_threads=1)
    planned = estimator.plan_rows(estimator.read_rows(X, y))
    options = estimator.stage_options(planned.data, FitOptions())
    inputs, ensemble, _ = fit_first(preprocess(planned, options), options, None)
    rows = inputs.encoding.read(X_held)
    matrix, cells = Inputs(inputs.encoding.transform(rows)), inputs.transform.cells(rows)

    def estimate(member):
        outputs = ensemble.engine.forward(member, matrix)
        if kind is TabularRegressor:
            outputs = inputs.transform.inverse(np, outputs, cells)
        return outputs.astype(np.float32)

    t, weights = inputs.targets_and_weights(inputs.rows.data)
    residuals, estimates, seconds = [], [], []
    for recipe in candidates:
        start = time.process_time()
        models = replace(ensemble, recipes=[recipe]).fit_next([], None)
        models = ensemble.fine_tuned(models, None) if inputs.plan.fine_tune else models
        seconds.append(time.process_time() - start)
        residuals.append(models.out_of_fold - t)
        estimates.append([*map(estimate, ensemble.for_prediction(models))])
    results = map(np.array, (residuals, estimates, seconds))
    return Trial(table, y_held, Criterion(t, weights), *results)


def error_of_mix(trial, chosen):
    """With the members that a fit would keep."""
    shares, n_folds = trial.criterion.best_mix(trial.residuals[chosen]), trial.estimates.shape[1]
    counts = apportioned(shares, MEMBERS_FOR_A_FOLD * n_folds, n_folds)
    means = [
        trial.estimates[at, (np.arange(count) + end) % n_folds].mean(axis=0)
        for at, count, end in zip(chosen, counts, np.cumsum(counts), strict=True)
        if count
    ]
    p, y = np.average(means, axis=0, weights=shares[counts > 0]), trial.y
    if y.dtype.kind == "f":
        return np.sqrt(np.mean((p[:, 0] - y) ** 2))
    if p.shape[1] > 1:
        return -np.log(p[np.arange(len(y)), y].clip(1e-6)).mean()
    return 1 - (rankdata(p[:, 0])[y == 1].mean() - (y.sum() + 1) / 2) / (y == 0).sum()


def log_errors(trials, chosen):
    errors = pd.Series([error_of_mix(trial, chosen) for trial in trials])
    return np.log(errors.groupby([trial.table for trial in trials]).mean())


def choose(trials):
    alone = pd.DataFrame({at: log_errors(trials, [at]) for at in range(len(CANDIDATES))})
    middle = alone.median(axis=1)
    unit = 3 * (middle - alone.quantile(0.1, axis=1)).clip(lower=0.003)
    seconds = np.sum([trial.seconds for trial in trials], axis=0)

    def score(chosen):
        """The charge is for the last. No table can count for more than 1."""
        errors = np.tanh((log_errors(trials, chosen) - middle) / unit)
        return errors.mean() + CHARGE * seconds[chosen[-1]] / np.median(seconds)

    chosen = []
    for _ in range(N_CHOSEN):
        others = [at for at in alone if at not in chosen]
        chosen.append(min(others, key=lambda at: score([*chosen, at])))
        ratio = np.exp((log_errors(trials, chosen) - alone[chosen[0]]).clip(-0.1, 0.1).mean())
        time_taken = seconds[chosen].sum() / seconds[chosen[0]]
        print(f"error {ratio:.4f}  time {time_taken:.1f}  {CHANGES[chosen[-1]]}", flush=True)


def run_trials(args):
    run = joblib.Memory(args.cache, verbose=0).cache(run_trial)
    return joblib.Parallel(-1)(
        joblib.delayed(run)(name, *split, CANDIDATES, seed)
        for folder in args.folders
        for name, X, y in training_tables(folder, args.skip)
        for seed in range(args.seeds)
        for split in splits(X, y, seed)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--skip", type=lambda names: names.split(","), default=[])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the trials")
    choose(run_trials(parser.parse_args()))
