"""Monotonic constraints: the error beside LightGBM's under the same ones, and what they cost.

python benchmarks/monotonic.py FOLDER [--validation]

The folder is that of tables.py. With --validation, the test rows are left alone, and a quarter of
the training rows is scored.
"""

import argparse
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import train_test_split
from tables import error, splits

# What someone who knew the subject would ask for: the columns that raise the prediction, and those
# that lower it. Of two classes, it is the probability of the one that is last in the alphabet.
CONSTRAINTS = {
    "credit": ("Seniority Income Assets", "Expenses Debt Amount"),
    "lending_club": ("annual_inc", "int_rate delinq_2yrs inq_last_6mths"),
    "credit_default_taiwan": ("PAY_0 PAY_2 PAY_3", "LIMIT_BAL PAY_AMT1 PAY_AMT2"),
    "adult": ("educational-num capital-gain hours-per-week", ""),
    "california_housing": ("MedInc AveRooms", "AveOccup"),
    "concrete": ("cement blast_furnace_slag age", "water"),
    "ames": ("area Lot.Area Overall.Qual Overall.Cond Total.Bsmt.SF", ""),
    "diamonds": ("carat", ""),
    "miami_housing": ("LND_SQFOOT TOT_LVG_AREA SPEC_FEAT_VAL structure_quality", "age"),
    "king_county_houses": ("sqft_living sqft_lot waterfront view condition grade", ""),
}


def boosted(model, X, y, directions):
    kind = lightgbm.LGBMClassifier if is_classifier(model) else lightgbm.LGBMRegressor
    signs = [directions.get(name, 0) for name in X]
    return kind(monotone_constraints=signs, verbose=-1, n_jobs=1).fit(X, y)


def timed_error(model, X, y, X_test, y_test):
    started = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - started, error(model, X_test, y_test)


def compare(folder, entry, is_validation):
    """Ratios: of our error to LightGBM's and to the free model's, and of the two fits' times."""
    rising, falling = CONSTRAINTS[entry.name]
    directions = dict.fromkeys(rising.split(), 1) | dict.fromkeys(falling.split(), -1)
    found = []
    for free, X, X_test, y, y_test, _ in splits(folder, entry, 2):
        if is_validation:
            X, X_test, y, y_test = train_test_split(X, y, random_state=0)
        free.set_params(n_threads=1, **({"pos_label": max(y)} if is_classifier(free) else {}))
        ours = clone(free).set_params(monotonic_cst=directions)
        both = pd.concat([X, X_test])
        both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
        peer = boosted(free, both[: len(X)], y, directions)
        seconds, own = timed_error(ours, X, y, X_test, y_test)
        free_seconds, free_error = timed_error(free, X, y, X_test, y_test)
        theirs = error(peer, both[len(X) :], y_test)
        found.append([own / theirs, own / free_error, seconds / free_seconds])
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validation", action="store_true")
    given = parser.parse_args()
    index = pd.read_csv(given.folder / "index.csv").set_index("name", drop=False)
    print("| Table | Error over LightGBM's | Over the free model's | Fit time over its |")
    print("| --- | --- | --- | --- |")
    ratios = []
    for name in CONSTRAINTS:
        ratios.append(compare(given.folder, next(index.loc[[name]].itertuples()), given.validation))
        print(f"| {name} | {' | '.join(f'{r:.3f}' for r in ratios[-1])} |", flush=True)
    means = np.exp(np.log(ratios).mean(axis=0))
    print(f"| Geometric mean | {' | '.join(f'{r:.3f}' for r in means)} |")


if __name__ == "__main__":
    main()
