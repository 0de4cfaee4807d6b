"""How the estimators take their rows: frames as tables, and Dask input lazily."""

import copy
import logging
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset, by_row
from deltarule.data.encoding import Encoding
from deltarule.data.exposure import PASSED, with_exposure_column
from deltarule.data.targets import for_scoring
from deltarule.distributed import is_lazy
from deltarule.model.drift import Monitor
from deltarule.model.record import Model
from deltarule.model.target import TargetReader
from deltarule.notes import quote
from deltarule.tables import ReadOptions, Table, load_table
from deltarule.tables.frames import (
    as_frame,
    as_rows,
    check_two_dimensions,
    check_width,
    column_names,
    is_frame,
)
from deltarule.tables.options import AmbiguousColumnError

Method = TypeVar("Method", bound=Callable[..., Any])

_log = logging.getLogger("deltarule")


def checked_rows(X: Any) -> Any:
    check_two_dimensions(X := as_rows(X))
    if 0 in X.shape:
        counted = "feature(s)" if X.shape[0] else "sample(s)"
        raise ValueError(f"X has 0 {counted} (shape={X.shape}) while a minimum of 1 is required.")
    return X


def holds_only_numbers(frame: pd.DataFrame) -> bool:
    """Whether scikit-learn could convert it."""
    others = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biufc"]
    try:
        frame[others].to_numpy(object, na_value=0).astype(float)
    except (TypeError, ValueError):
        return False
    return not any(frame[name].dtype.kind in "Mm" for name in others)


def read_training_frame(frame: pd.DataFrame, categorical: list[str]) -> Table:
    """A frame, read as a file would be. `fit` has none of the reader's options to settle a doubt
    with, so a column that needs one stays text."""
    if unknown := [name for name in categorical if name not in frame]:
        raise ValueError(f"There is no column {unknown[0]!r} to treat as categorical.")
    try:
        table = load_table(frame, ReadOptions(text=categorical))
    except AmbiguousColumnError as error:
        _log.warning("%s That is an option of deltarule.train. Here it is a category.", error)
        return read_training_frame(frame, [*categorical, error.column])
    for note in table.notes:
        name = quote(note.column)  # To `fit`, a column is kept as it is written by `categorical`.
        _log.warning(note.replace(f"`text={name}`", f"`categorical=[{name}]`"))
    return table


def validation_pair(X_val: Any, y_val: Any) -> tuple[Any, Any] | None:
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be given together.")
    return None if X_val is None else (X_val, y_val)


def read_like(training: Dataset, rows: Dataset) -> Dataset:
    """Validation rows, read as those of a training table were."""
    target = TargetReader.of(training)
    names, given = training.output_names, rows.output_names
    if training.task != "classification" and given != names and {*given} == {*names}:
        rows = replace(rows, y=rows.y[:, [given.index(name) for name in names]], output_names=names)
    X = rows.X if hasattr(rows.X, "tocsr") else as_frame(rows.X)
    rows = target.parsed(replace(rows, X=target.encoding.read(X), columns=training.columns))
    if len(rows) < 2:
        raise ValueError("Validation needs at least 2 rows.")
    rows = for_scoring(rows, training)
    if rows.labels is not None and len(new := rows.labels[training.n_outputs :]):
        raise ValueError(f"The training rows lack its class {new.tolist()[0]!r}.")
    return with_exposure_column(rows, training.exposure)


def with_exposure(X: Any, exposure: Any) -> tuple[Any, str | None]:
    """X with a column that holds the exposure, and that column's name."""
    if exposure is None or isinstance(exposure, str):
        return X, exposure
    if is_lazy(X):
        if not (is_frame(X) and (is_lazy(exposure) or np.isscalar(exposure))):
            raise ValueError("With Dask, `exposure` must be a column of a Dask frame.")
        return X.assign(**{PASSED: exposure}), PASSED
    frame = as_frame(checked_rows(X))
    if np.shape(exposure) not in ((), (len(frame),)):
        raise ValueError(f"exposure needs a column's name, or a value for all {len(frame)} rows.")
    return frame.assign(**{PASSED: np.broadcast_to(exposure, len(frame))}), PASSED


def with_model_exposure(X: Any, exposure: Any, encoding: Encoding) -> Any:
    """Rows to predict, with any `exposure` that is given in the column that the model reads."""
    if encoding.exposure is None:
        if exposure is not None:
            raise ValueError("This model was fitted without an `exposure`, so it takes none.")
        return X
    name = encoding.exposure.column
    if exposure is None:
        if name == PASSED and PASSED not in (column_names(X) or ()):
            raise ValueError(
                "This model was fitted with values for `exposure`, so it needs them here too: 1 "
                "gives the rate. A model fitted with a column's name finds that column by itself. "
                "scikit-learn's scorers pass no exposure: name a column, or turn metadata routing "
                "on and score with deltarule.exposure_scorer."
            )
        return X
    if not is_frame(X := X if is_lazy(X) else checked_rows(X)):
        names = [each for each in encoding.names if each != PASSED]
        check_width(X.shape[1], len(names))
        X = as_frame(X).set_axis(names, axis=1)
    X, given = with_exposure(X if is_lazy(X) else as_frame(X), exposure)
    if given not in X.columns:
        raise ValueError(f"There is no column {given!r} to use for exposure.")
    return X.assign(**{name: X[given]})


def by_partition(method: Method) -> Method:
    """Let a method that predicts take Dask input, and give a Dask array for it."""

    @wraps(method)
    def predict(self: Any, X: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_lazy(X):
            return method(self, X, *arguments, **keywords)
        from deltarule.distributed.parts import map_rows

        bound = getattr(detached(self), method.__name__)
        return map_rows(lambda rows: bound(rows, *arguments, **keywords), X)

    return cast(Method, predict)


class _ModelForParts(Model):
    """It predicts one part of a table at a time, which changes what counts as drift."""

    @cached_property
    def monitor(self) -> Monitor:
        return super().monitor.for_parts()


def detached(estimator: Any) -> Any:
    """A copy to predict with later and elsewhere: after more training, perhaps."""
    twin = copy.copy(estimator)
    twin.callbacks = twin._run = None
    twin = copy.deepcopy(twin)
    model = twin._fitted()
    twin._model = _ModelForParts(**{each.name: getattr(model, each.name) for each in fields(model)})
    # In this process the two share what they have warned of. A worker makes a monitor of its own.
    vars(twin._model)["monitor"] = estimator._fitted().monitor.for_parts()
    return twin


def in_memory(X: Any, y: Any, sample_weight: Any, predict: Any = None) -> tuple[Any, Any, Any]:
    """X, or what `predict` makes of it, with its y and weights. Dask's are computed together."""
    if not is_lazy(X):
        return predict(X) if predict else X, y, sample_weight
    from deltarule.distributed.parts import collected

    data = collected(X, y, sample_weight, predict)
    return data.X, pd.Series(data.y, name=data.target) if data.target else data.y, data.weights


def segment_columns(X: Any, by: Any) -> list["pd.Series[Any]"]:
    """From a name, a list of names, or an array with a value for each row."""
    if by is None:
        return []
    columns = []
    for each in by if isinstance(by, list | tuple) else [by]:
        column = by_row(as_rows(X), each, "by")
        columns.append(column.rename(str(getattr(each, "name", None) or column.name)))
    return columns
