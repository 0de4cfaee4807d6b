"""A plain MLP or perceptron on a raw table, as the command trains them."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.columns import as_numbers
from deltarule.data.encoding import Encoding
from deltarule.estimators.base import Estimator
from deltarule.estimators.lazy import mapped, surveyed
from deltarule.estimators.perceptron import Perceptron
from deltarule.model.folding import raw_layers, set_raw_layers
from deltarule.model.scaling import Scaling


def is_tidy(frame: pd.DataFrame, categorical: Collection[str]) -> bool:
    """Whether it is all numbers, with no gaps."""
    numeric = not categorical and all(dtype.kind in "biuf" for dtype in frame.dtypes)
    gappy = [name for name, dtype in frame.dtypes.items() if dtype.name not in ("uint8", "int64")]
    return numeric and all(np.isfinite(as_numbers(frame[name])).all() for name in gappy)


def fit_on_table(
    estimator: Estimator,
    frame: pd.DataFrame,
    y: Any,
    categorical: Collection[str] = (),
    tidy: bool | None = None,
    **fit_arguments: Any,
) -> None:
    """Fit, and leave the estimator able to predict from frames like this one.

    A `tidy` table (by default, if `is_tidy`) goes in as it is. Otherwise the model gets an
    encoding, which fills gaps, splits dates and makes categories one-hot. A perceptron learns on
    standardised columns, and its weights are then given for the raw ones.
    """
    X: Any = frame
    survey = surveyed(estimator, frame, y)
    frame = survey.arguments[0] if survey else frame
    tidy = is_tidy(frame, categorical) if tidy is None else tidy
    encoding = None if tidy else Encoding.fit(frame, False, categorical)
    X = mapped(encoding.transform, X) if encoding else X
    if encoding and fit_arguments.get("X_val") is not None:
        fit_arguments["X_val"] = encoding.transform(fit_arguments["X_val"])

    if isinstance(estimator, Perceptron):
        X = np.asarray(X, float)
        # Without a bias the boundary passes through the origin, which must therefore stay put.
        scaling = Scaling.fit(X, np.arange(len(X)))
        scaling = scaling if estimator.fit_intercept else replace(scaling, shift=None)
        model = estimator.fit(scaling.apply(X), y, **fit_arguments).model_
        set_raw_layers(model, *raw_layers(replace(model, scaling=scaling)))
    else:
        model = estimator.fit(X, y, **fit_arguments).model_
    estimator._adopt(replace(model, encoding=encoding, columns=list(frame.columns)), estimator._run)
