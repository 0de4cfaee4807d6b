"""The Tabular models on a folder of tables: the figures of docs/tabular.md and docs/tuning.md.

The folder's index.csv gives each table's name, file, target, task and any time column.
Pin a run to one core.
"""

import argparse
import resource
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.model_selection import train_test_split
from timing import seconds

from deltarule import TabularClassifier, TabularRegressor, evaluate, train, tune

# Their copies, on both sides of a split, would reward memorising.
WITH_COPIES = {"letter", "spam", "wine_quality", "hotel_rates", "employee_salaries"}


def splits(folder, entry, most):
    """75/25, five times under 2,000 rows, twice under 7,000, and otherwise once. A table in order
    of time is cut once, and its last quarter is the test."""
    X = pd.read_csv(folder / entry.file, keep_default_na=False, na_values=[""])
    X = X.drop_duplicates() if entry.name in WITH_COPIES else X
    y, classify = X.pop(entry.target).to_numpy(), entry.task == "classification"
    kind = TabularClassifier if classify else TabularRegressor
    if pd.notna(entry.time):
        past = is_past(X, entry).to_numpy()
        yield kind(random_state=0), X[past], X[~past], y[past], y[~past], entry.time
        return
    for seed in range(min(most, 1 + (len(y) < 7000) + 3 * (len(y) < 2000))):
        strata = y if classify else None
        parts = train_test_split(X, y, test_size=0.25, random_state=seed, stratify=strata)
        yield kind(random_state=seed), *parts, None


def is_past(table, entry):
    return table[entry.time] < table[entry.time].iloc[len(table) * 3 // 4]


def error(model, X, y):
    """The RMSE; for classes, that of the probabilities."""
    if is_regressor(model):
        return np.sqrt(np.mean((model.predict(X) - y) ** 2))
    return np.linalg.norm(model.predict_proba(X) - (y[:, None] == model.classes_)) / len(y) ** 0.5


def intervals(model, X, y):
    """Of 90% intervals: their coverage, that of the top 5% of predictions, and the interval score,
    which is the width plus 20 times any miss."""
    (low, high), predicted = model.predict_interval(X, 0.9).T, model.predict(X)
    misses = np.abs(y - np.clip(y, low, high))
    return {
        "coverage": np.mean(misses == 0),
        "of top": np.mean(misses[predicted >= np.quantile(predicted, 0.95)] == 0),
        "interval score": np.mean(high - low + 20 * misses),
    }


def measure(model, X, X_test, y, y_test, time, tuning):
    figures = {
        "seconds": seconds(partial(model.fit, X, y, time=time)),
        "error": error(model, X_test, y_test),
    }
    if isinstance(model, TabularRegressor):
        figures |= intervals(model, X_test, y_test)
    if tuning:
        limit, found = tuning * figures["seconds"], []
        figures["of limit"] = seconds(lambda: found.append(tune(model, X, y, limit))) / limit
        figures["tuned"] = error(found[0].estimator, X_test, y_test) / figures["error"]
        figures["trials"] = len(found[0].trials)
    return figures


def forecast(folder, entry):
    """`train`, with no option, on the first three quarters of a table in order of time."""
    table = pd.read_csv(folder / entry.file, keep_default_na=False, na_values=[""])
    past = is_past(table, entry)
    model, future = train(table[past], entry.target, task=entry.task), table[~past]
    key = "rmse" if entry.task == "regression" else "log_loss"
    scores = model.held_out_["other"], model.held_out_, evaluate(model, future)
    figures = dict(
        zip(("random", "latest", "future"), (s["model"][key] for s in scores), strict=True)
    )
    if entry.task == "regression":
        figures |= intervals(model, future, future[entry.target].to_numpy())
    return figures


def growth(n_rows):
    """Time and peak memory on a made-up table of six numbers and two categories."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 6)), columns=list("abcdef"))
    X["few"], X["many"] = (pd.Categorical(rng.integers(0, n, n_rows).astype(str)) for n in (4, 200))
    y = X.a * X.b + np.sin(X.c) + (X.few == "1") + rng.normal(size=n_rows)
    model = TabularRegressor(recipes=[{}], random_state=0).fit(X[:100], y[:100])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    taken = seconds(partial(model.fit, X, y))
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000
    print(f"{n_rows:,} rows: {taken:.1f} s, {megabytes:.0f} MB more at the peak")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--splits", type=int, default=5, help="at most this many of each table")
    parser.add_argument("--tune", type=float, metavar="TIMES", help="the default's fit time")
    parser.add_argument("--growth", type=int, metavar="ROWS", help="in place of a folder")
    parser.add_argument("--forecast", action="store_true", help="printed and future errors")
    args = parser.parse_args()
    if args.growth:
        return growth(args.growth)

    TabularRegressor().fit(np.eye(9), np.arange(9))  # Loads the engine.
    for entry in pd.read_csv(args.folder / "index.csv").itertuples():
        if (args.only and entry.name not in args.only) or (args.forecast and pd.isna(entry.time)):
            continue
        if args.forecast:
            runs = [forecast(args.folder, entry)]
        else:
            runs = [measure(*each, args.tune) for each in splits(args.folder, entry, args.splits)]
        means = pd.DataFrame(runs).mean()
        print(f"{entry.name:20}", *(f"{k} {v:<9.5g}" for k, v in means.items()), flush=True)


if __name__ == "__main__":
    main()
