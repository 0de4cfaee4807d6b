"""`deltarule.train` on generated tables of ordinary kinds, beside LightGBM and a linear model.

    python benchmarks/ordinary.py [--seed N] [--only NAME,...]

The error is the RMSE on new rows or, for classes, the root of the Brier score. A table fails if
our error is over 1.5 times the better peer's plus a twentieth of a constant guess's, or if the
printed score is more than three standard errors from that of the new rows.
"""

import argparse
import logging
import sys
import warnings

import numpy as np
import pandas as pd
from generated_tables import GENERATORS
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import deltarule


def inputs_for_peers(case):
    """The known rows and the new ones, with dates as numbers and text as categories."""
    others = ["y", *(case.options[role] for role in ("weight", "group") if role in case.options)]
    X = pd.concat([case.known, case.new], ignore_index=True).drop(columns=others)
    for name, column in X.select_dtypes("datetime").items():
        X[name] = (column - column.min()).dt.days
        X[f"{name}_weekday"] = column.dt.day_of_week
        X[f"{name}_day_of_year"] = column.dt.day_of_year
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return X[: len(case.known)], X[len(case.known) :]


def linear_columns(X):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, list(X.select_dtypes("number"))), (categories, list(X.select_dtypes("category")))
    )


def squared_errors(model, X, y):
    if not hasattr(model, "predict_proba"):
        return (model.predict(X) - y.to_numpy()) ** 2
    return ((model.predict_proba(X) - (y.to_numpy()[:, None] == model.classes_)) ** 2).sum(axis=1)


def weights_of(table, case):
    column = case.options.get("weight")
    return table[column].to_numpy(float) if column else np.ones(len(table))


def peer_errors(case, has_classes):
    """Of LightGBM, the linear model and a constant guess."""
    known, new = inputs_for_peers(case)
    columns = linear_columns(known).fit(known)
    linear = LogisticRegression(max_iter=1000) if has_classes else RidgeCV(np.logspace(-6, 3, 10))
    peers = [
        ((LGBMClassifier if has_classes else LGBMRegressor)(n_jobs=1, verbose=-1), known, new),
        (linear, columns.transform(known), columns.transform(new)),
        ((DummyClassifier if has_classes else DummyRegressor)(), known, new),
    ]
    weights = weights_of(case.known, case)
    errors = []
    for model, X, X_new in peers:
        model.fit(X, case.known.y, sample_weight=weights / weights.mean())
        squares = squared_errors(model, X_new, case.new.y)
        errors.append(np.sqrt(np.average(squares, weights=weights_of(case.new, case))))
    return errors


def standard_errors_off(model, case, has_classes):
    """How far the printed accuracy, or squared error, is from that of the new rows."""
    printed, new = model.held_out_, case.new
    if has_classes:
        claimed, by_row = printed["model"]["accuracy"], model.predict(new) == new.y.to_numpy()
    else:
        claimed, by_row = printed["model"]["rmse"] ** 2, squared_errors(model, new, new.y)
    weights = weights_of(new, case)
    found = np.average(by_row, weights=weights)
    units = np.arange(len(new)) if case.units is None else case.units
    deviations = pd.Series(weights * (by_row - found)).groupby(units).sum()
    variance = np.square(deviations).sum() / weights.sum() ** 2
    if has_classes:  # Even a flawless record leaves room for a mistake.
        variance = max(variance, 1 / len(new) ** 2)
    # A squared error's own error is in proportion to it, so those are compared by their ratio.
    difference = claimed - found if has_classes else found * np.log(claimed / found)
    return difference / np.sqrt(variance * (1 + len(new) / printed["rows"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=lambda names: names.split(","), default=list(GENERATORS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("deltarule").setLevel(logging.ERROR)

    print(f"{'Table':32} {'Ours':>9} {'LightGBM':>9} {'Linear':>9} {'Limit':>9} {'Score off':>9}")
    failures, ratios = [], []
    for name in arguments.only:
        case = GENERATORS[name](np.random.default_rng(arguments.seed))
        has_classes = case.known.y.dtype.kind not in "iuf"
        model = deltarule.train(case.known, "y", **case.options)
        squares = squared_errors(model, case.new, case.new.y)
        ours = np.sqrt(np.average(squares, weights=weights_of(case.new, case)))
        boosted, linear, constant = peer_errors(case, has_classes)
        limit = 1.5 * min(boosted, linear) + constant / 20
        off = standard_errors_off(model, case, has_classes)
        faults = ["error"] * int(ours > limit) + ["score"] * int(abs(off) > 3)
        figures = " ".join(f"{figure:9.4g}" for figure in (ours, boosted, linear, limit))
        print(f"{name:32} {figures} {off:9.1f}  {' '.join(faults)}", flush=True)
        failures += [name] if faults else []
        ratios.append(ours / min(boosted, linear))
    print(f"Median error over the better peer's: {np.median(ratios):.3f}")
    print(f"{len(ratios) - len(failures)} of {len(ratios)} pass. Failing: {failures}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
