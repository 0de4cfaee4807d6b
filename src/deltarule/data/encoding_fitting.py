"""Choosing and fitting the encoders of a table's columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from deltarule.network.arrays import Array
from deltarule.tables import frames
from deltarule.tables.schema import Schema
from .dataset import Dataset
from .encoders import (
    ENCODERS,
    CategoryEncoder,
    Encoder,
    RankEncoder,
    Settings,
)
from .encoding import Encoding, is_numeric
from .exposure import ExposureEncoder
from .sparse import dense_columns
from .text_columns import Use, could_be_codes, use_of
from .text_scores import OutOfFoldCells, fit_text

# Bin edges come from this many of the rows' quantiles, and as many of the distinct values'.
QUANTILES, ROWS_FOR_A_QUANTILE = (25, 100), 50
MOST_BINNED_VALUES = 3000  # Bins × columns. Wider tables get coarser bins.


def fit_encoding(
    data: Dataset,
    embedded: bool,
    categorical: Collection[str] = (),
    only: list[str] | None = None,
    folds: Array | None = None,
    exposure: ExposureEncoder | None = None,
    inherited: Sequence[Encoder] = (),
    quantities: Collection[str] = (),
) -> tuple[Encoding, OutOfFoldCells]:
    """With `only`, the other columns are left out as if they were constant. Text is scored out of
    `folds`, if the model has its own. `inherited` are another model's encoders, which its columns
    keep. The numbers of `quantities` are never taken for codes."""
    X, schema, encoders, scores = data.X, data.schema, list[Encoder](), OutOfFoldCells()
    if schema is None:
        return Encoding(X.shape[1], data.columns), scores
    if embedded or categorical or inherited or (frames.is_frame(X) and not is_numeric(X)):
        X = dense_columns(X, data.names, only or data.names)
        encoders, scores = _fit_encoders(
            replace(data, X=X), schema, embedded, categorical, quantities, folds
        )
        if inherited:
            encoders = _with_inherited(encoders, inherited)
            own = {e.name for e in encoders if e not in inherited}
            scores = replace(scores, cells={n: c for n, c in scores.cells.items() if n in own})
        if not encoders:
            raise ValueError(
                "No column can help to predict: each is constant, or text that says nothing of the "
                "target."
            )
        encoders.sort(key=lambda e: cast(int, X.columns.get_loc(e.column)))
        encoders += [exposure] if exposure else []
    used = [encoder.column for encoder in encoders] or data.names
    schema = schema.redacted(used, [*data.target_names, data.weight_column])
    schema = _with_spellings_of_levels(schema, encoders)
    return Encoding(data.X.shape[1], data.columns, schema, encoders, embedded), scores


def _fit_encoders(
    data: Dataset,
    schema: Schema,
    embedded: bool,
    categorical: Collection[str],
    quantities: Collection[str],
    folds: Array | None,
) -> tuple[list[Encoder], OutOfFoldCells]:
    X, uses, encoders = data.X, {}, list[Encoder]()
    n_quantiles = quantiles_for(*X.shape) * embedded
    for name in (name for name in X.columns if name != data.exposure):
        style = schema.columns[name]
        kind = "text" if name in categorical else "mixed" if style.mixed else style.kind
        if kind == "text":
            uses[name] = use_of(X[name], embedded, name in data.trusted, name in categorical)
        elif kind == "number" and embedded and name not in quantities and could_be_codes(X[name]):
            uses[name] = Use(category=True, levels=True)
        if kind != "text" or uses[name].category:
            settings = Settings(embedded, n_quantiles, schema.codes(name))
            fitted = (each.fit(X[name], settings) for each in ENCODERS if kind in each.reads)
            encoders += filter(None, fitted)
        if style.order and (ranks := RankEncoder.of(X[name], style.order, n_quantiles)):
            encoders.append(ranks)
    scored, scores = fit_text(data, uses, encoders, folds, n_quantiles)
    return encoders + scored, scores


def quantiles_for(n_rows: int, n_columns: int) -> int:
    """How many to take the edges of a table's bins from."""
    by_rows = int(np.clip(n_rows // ROWS_FOR_A_QUANTILE, *QUANTILES))
    return max(3, min(by_rows, MOST_BINNED_VALUES // (2 * n_columns)))


def _with_inherited(fitted: list[Encoder], inherited: Sequence[Encoder]) -> list[Encoder]:
    """The inherited encoders, with any new levels; and the fitted ones of the other columns."""
    levels = {e.name: e.levels for e in fitted if isinstance(e, CategoryEncoder)}
    kept = [
        replace(e, levels=sorted({*e.levels, *levels.get(e.name, ())}))
        if isinstance(e, CategoryEncoder)
        else e
        for e in inherited
    ]
    columns = {e.column for e in inherited}
    return kept + [e for e in fitted if e.column not in columns]


def _with_spellings_of_levels(schema: Schema, encoders: list[Encoder]) -> Schema:
    """Of free text, or of a text too rare to be a level, not even a usual spelling is kept."""
    levels = {e.column: {*e.levels} for e in encoders if isinstance(e, CategoryEncoder)}
    styles = {
        name: replace(style, spellings=[s for s in style.spellings if s in levels.get(name, ())])
        for name, style in schema.columns.items()
        if style.spellings
    }
    return replace(schema, columns=schema.columns | styles)
