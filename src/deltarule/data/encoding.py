"""From the user's rows to a matrix of numbers: the schema parses the cells, and encoders follow."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from deltarule.caches import Cacheless
from deltarule.network.architecture import BIN_WIDTH, LEVEL_WIDTH, Embedding
from deltarule.network.arrays import Array, Namespace, Tensor
from deltarule.notes import Note
from deltarule.tables import frames
from deltarule.tables.blocks import is_plain_number, numeric_blocks
from deltarule.tables.parsed import ParsedRows, RowParser
from deltarule.tables.schema import Schema
from deltarule.tables.values.missing import code_values
from . import stacked
from .combinations import Combination
from .dataset import as_numbers
from .encoders import (
    CategoryEncoder,
    Encoder,
    Feature,
    NumberEncoder,
    Numeric,
    Slot,
)
from .exposure import ExposureEncoder
from .sparse import dense_columns, sparse_matrix

# How many values a column of the matrix gives the first layer, if it is embedded.
_WIDTHS = {Slot.BIN: BIN_WIDTH, Slot.LEVEL: LEVEL_WIDTH, Slot.CALENDAR: LEVEL_WIDTH}


@dataclass(frozen=True, eq=False)
class Encoding(Cacheless):
    """A model of plain numbers has no encoders: its columns go in as they are."""

    n_columns: int
    columns: list[str] | None = None  # Their names, if they had any.
    schema: Schema | None = None  # How their cells are written. None if they must be numbers.
    encoders: list[Encoder] = field(default_factory=list)  # One or more for each used column.
    embedded: bool = False  # For a Tabular model, which also wants numbers scaled and clipped.
    combinations: list[Combination] = field(default_factory=list)  # Their bins follow the others.

    def __post_init__(self) -> None:
        if self.columns is not None and len(self.columns) != self.n_columns:
            raise ValueError("The columns and their number disagree about the inputs.")
        if self.schema or self.encoders:
            known = {*self.names} & {*(self.schema.columns if self.schema else ())}
            if not known.issuperset(self.used_columns):
                raise ValueError("The encoding uses a column that it does not list.")
        for each in self.combinations:
            kinds = {self.kind(column) for column in each.columns}
            if not self.embedded or kinds != {"number" if each.is_arithmetic else "category"}:
                raise ValueError(f"The columns of the combination {each.name!r} do not suit it.")

    @cached_property
    def names(self) -> list[str]:
        """Of the columns. An array's are "0", "1", ..."""
        return self.columns or [str(j) for j in range(self.n_columns)]

    @cached_property
    def used_columns(self) -> list[str]:
        """Those that vary. The others need not be there at prediction."""
        return list(dict.fromkeys(encoder.column for encoder in self.encoders)) or self.names

    @cached_property
    def exposure(self) -> ExposureEncoder | None:
        return next((e for e in self.encoders if isinstance(e, ExposureEncoder)), None)

    def encoder(self, column: str) -> Encoder:
        """The column's own or, of a mixed column, that of its numbers."""
        if column not in self.used_columns:
            raise ValueError(f"The model does not use a column {column!r}.")
        return next((e for e in self.encoders if e.column == column), NumberEncoder(column))

    def cells(self, rows: Any, columns: Iterable[str]) -> dict[str, Array]:
        """Of rows as read: for each of these columns, its first encoder's cells (N, 1)."""
        return {name: self.encoder(name).cells(rows[name])[:, None] for name in columns}

    def fitted_cells(self, rows: Any) -> dict[str, Array]:
        """By name, the values that come from a fit to the training rows, as new rows get them."""
        texts = (e for e in self.encoders if e.is_fitted_to_target)
        found = {e.name: e.cells(rows[e.column]) for e in texts}
        for each, parts in self.parts_of.items():
            if not each.is_arithmetic:
                found[each.name] = each.values(np, [e.cells(rows[e.column]) for e in parts])
        return found

    @cached_property
    def parts_of(self) -> dict[Combination, list[Encoder]]:
        """The encoders whose cells each combination takes."""
        return {each: list(map(self.encoder, each.columns)) for each in self.combinations}

    @property
    def categories(self) -> list[CategoryEncoder]:
        return [e for e in self.encoders if isinstance(e, CategoryEncoder) and e.kind == "category"]

    def with_numbers(self, change: Callable[[Encoder, Numeric], Numeric]) -> "Encoding":
        """The same, with each of its encoders' numbers changed."""
        each = [replace(e, numbers=[change(e, n) for n in e.numbers]) for e in self.encoders]
        return replace(self, encoders=each)

    def kind(self, column: str) -> str:
        """How the model takes a column: the `kind` of its first encoder."""
        return self.encoder(column).kind

    def missing_values(self, column: str) -> list[float]:
        """The numbers that stand for a missing value in a column of numbers or dates."""
        schema = self.schema
        return code_values(schema.codes(column), schema.columns[column]) if schema else []

    @cached_property
    def has_missing_values(self) -> bool:
        return self.schema is not None and any(map(self.missing_values, self.used_columns))

    def read(self, X: Any, notes: list[Note] | None = None) -> Any:
        """The user's rows, parsed: a frame of the used columns, or a matrix that needs no parsing.

        Remarks on cells that became missing go to `notes`, or else to the log.
        """
        if not frames.is_frame(X := frames.as_rows(X)) and not self.encoders:
            frames.check_two_dimensions(X)
            frames.check_width(X.shape[1], self.n_columns)
            if X.dtype.kind in "biuf" and not self.has_missing_values:
                return X.tocsr() if hasattr(X, "tocsr") else X
            X = X.toarray() if hasattr(X, "toarray") else X
        elif hasattr(X, "tocsr"):
            frames.check_width(X.shape[1], self.n_columns)
            X = dense_columns(X, self.names, self.used_columns)
        named = self.columns or {*self.used_columns} <= {*(frames.column_names(X) or ())}
        frame = frames.select_columns(X, self.names, self.used_columns, not named)
        is_plain = not (self.encoders or self.has_missing_values)
        if is_plain and (matrix := sparse_matrix(frame)) is not None:
            return matrix
        if self.schema is None:
            return frame
        return _logging_notes(self._parser.with_values, frame, notes)

    def parse(self, X: Any) -> Any:
        """As `read`, but for a prediction, which needs no frame and takes each text only once."""
        rows = self.request(X)
        return self.parsed(self.read(X)) if rows is None else rows

    def parsed(self, rows: Any) -> Any:
        """`parse` for rows that have been read."""
        return self._parser.with_texts(rows) if self.encoders else rows

    def request(self, X: Any) -> Any:
        """`parse` for dicts and short frames that have every column; otherwise None."""
        if not self.columns or (rows := _logging_notes(self._parser.request, X)) is None:
            return None
        return rows if self.encoders else np.array([*map(as_numbers, rows.columns.values())]).T

    @cached_property
    def _parser(self) -> RowParser:
        schema = self.schema or Schema.of_numbers(self.names)
        return RowParser(schema, self.used_columns)

    @cached_property
    def _stacked(self) -> stacked.StackedEncoders:
        return stacked.StackedEncoders(self.encoders, self.parts_of, self.embedded)

    def transform(self, rows: Any, known: Mapping[str, Array] | None = None) -> Any:
        """The matrix for rows that have been read. Its `fitted_cells` may be `known`."""
        if not self.encoders:
            return _matrix(rows) if frames.is_frame(rows) else rows
        if hasattr(rows, "tocsr"):
            rows = dense_columns(rows, self.names, self.used_columns)
        if isinstance(rows, ParsedRows) and len(rows) <= stacked.FEW_ROWS and not known:
            return self._stacked.matrix(rows, self.dtype)
        matrix = np.empty((len(rows), self.width), self.dtype)
        known = known or {}
        combined = dict.fromkeys(chain.from_iterable(self.parts_of.values()), np.empty(0))
        with np.errstate(all="ignore"):  # Such values are clipped, or missing.
            for encoder in self.encoders:  # One at a time, so that only the matrix is large.
                cells = known.get(encoder.name) if encoder.is_fitted_to_target else None
                cells = encoder.cells(rows[encoder.column]) if cells is None else cells
                features = encoder.features(np, cells, self.embedded)
                places = self.places[encoder]
                for place, feature in zip(places, in_matrix_order(features), strict=True):
                    matrix[:, place] = feature.values
                if encoder in combined:
                    combined[encoder] = cells
            for each, parts in self.parts_of.items():
                values = None if each.is_arithmetic else known.get(each.name)
                values = each.values(np, [combined[e] for e in parts]) if values is None else values
                matrix[:, self.places[each][0]] = each.feature(np, values).values
        return matrix

    def features(self, xp: Namespace, cells: Mapping[Encoder, Tensor]) -> list[Feature]:
        """The matrix's columns in order, from each encoder's `cells`."""
        each = (e.features(xp, cells[e], self.embedded) for e in self.encoders)
        pairs = self.parts_of.items()
        combined = (c.feature(xp, c.values(xp, [cells[e] for e in parts])) for c, parts in pairs)
        return in_matrix_order(chain(*each, combined))

    @cached_property
    def _layout(self) -> list[tuple[Feature, Encoder | Combination]]:
        """Each of the matrix's columns, with no rows, and what it comes from."""
        found: list[tuple[Feature, Encoder | Combination]] = [
            (f, e) for e in self.encoders for f in e.features(np, e.no_cells, self.embedded)
        ]
        found += [(each.feature(np, np.empty(0)), each) for each in self.combinations]
        return sorted(found, key=lambda pair: pair[0].slot)

    @cached_property
    def places(self) -> dict[Encoder | Combination, list[int]]:
        """Where each one's features go in the matrix."""
        places = defaultdict(list)
        for place, (_, encoder) in enumerate(self._layout):
            places[encoder].append(place)
        return places

    @property
    def dtype(self) -> np.dtype:
        """Of the matrix, if there are encoders."""
        return np.dtype(np.float32 if self.embedded else np.float64)

    @property
    def width(self) -> int:
        return len(self._layout) or self.n_columns

    @property
    def feature_names(self) -> list[str]:
        """For each column of the matrix; none for an array of plain numbers."""
        return [feature.name for feature, _ in self._layout] or self.columns or []

    @cached_property
    def embedding(self) -> Embedding | None:
        bins = [feature.size for feature, _ in self._layout if feature.slot == Slot.BIN]
        levels = tuple(feature.size for feature, _ in self._layout if feature.slot > Slot.BIN)
        plain = self.width - len(bins) - len(levels)
        return Embedding(plain, len(bins), max(bins, default=1), levels) if self.embedded else None

    @property
    def n_values(self) -> int:
        """How many of the first columns are scaled numbers."""
        return sum(feature.slot == Slot.VALUE for feature, _ in self._layout)

    @property
    def steps(self) -> list[int]:
        """The positions of the inputs that say whether a number is above a threshold."""
        return [at for at, (feature, _) in enumerate(self._layout) if feature.slot == Slot.STEP]

    @cached_property
    def sources(self) -> list[str]:
        """The user's column behind each value that reaches the first layer; of two, the first."""
        sources = [e.column for f, e in self._layout for _ in range(_WIDTHS.get(f.slot, 1))]
        return sources or self.names

    def signs(self, directions: Mapping[str, int]) -> Array:
        """For each of the `sources`, the direction of its column if it is a number's value, step or
        bin, and otherwise 0."""
        signs = [
            directions.get(e.column, 0) * (f.slot != Slot.IS_MISSING)
            for f, e in self._layout
            for _ in range(_WIDTHS.get(f.slot, 1))
        ]
        return np.array(signs, int)

    def last_shares(self, rows: Any, background: Any = None) -> Array:
        """For rows that have been read, each combination's `last_share` (N, combinations).

        With no `background` rows, numbers are compared with their medians in training, and
        categories with an unseen level.
        """
        encoders = {*chain.from_iterable(self.parts_of.values())}

        def cells(X: Any) -> dict[Encoder, Array]:
            if encoders and hasattr(X, "tocsr"):
                X = dense_columns(X, self.names, self.used_columns)
            return {e: e.cells(X[e.column]) for e in encoders}

        own = cells(rows)
        if background is None:
            usual = {e: np.array([e.numbers[0].median if e.numbers else 0]) for e in encoders}
        else:
            usual = cells(background)
        shares = np.empty((rows.shape[0], len(self.combinations)))
        for at, (each, parts) in enumerate(self.parts_of.items()):
            shares[:, at] = each.last_share([own[e] for e in parts], [usual[e] for e in parts])
        return shares

    def by_column(self, values: Array, last_shares: Array) -> Array:
        """Values (N, `sources`), summed for each of the `used_columns`. Those of a combination are
        divided between its columns."""
        sums = np.asarray((self._source_matrix @ values.T).T)
        for each, shares in zip(self.combinations, last_shares.T, strict=True):
            assert self.embedding is not None
            start = BIN_WIDTH * self.places[each][0] - (BIN_WIDTH - 1) * self.embedding.n_plain
            moved = values[:, start : start + BIN_WIDTH].sum(axis=1) * shares
            sums[:, self.used_columns.index(each.columns[0])] -= moved
            sums[:, self.used_columns.index(each.columns[-1])] += moved
        return sums

    @cached_property
    def _source_matrix(self) -> Any:
        places = pd.Index(self.used_columns).get_indexer(pd.Index(self.sources))
        shape = len(self.used_columns), len(places)
        return csr_array((np.ones(len(places)), (places, np.arange(len(places)))), shape)


def _logging_notes(read: Callable[..., Any], X: Any, notes: list[Note] | None = None) -> Any:
    """What `read` gives. Its notes go to `notes`, or else to the log."""
    rows = read(X, found := [] if notes is None else notes)
    for note in found if notes is None else ():
        logging.getLogger("deltarule").warning(note)
    return rows


def in_matrix_order(features: Iterable[Feature]) -> list[Feature]:
    return sorted(features, key=lambda feature: feature.slot)


def is_numeric(frame: pd.DataFrame) -> bool:
    """Whether it is all numbers, with none missing."""
    if not all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return False
    nullable = [at for at, dtype in enumerate(frame.dtypes) if not is_plain_number(dtype)]
    if any(not np.isfinite(as_numbers(frame.iloc[:, at])).all() for at in nullable):
        return False
    return all(
        block.dtype.kind != "f" or np.isfinite(block).all() for _, block in numeric_blocks(frame)
    )


def _matrix(frame: pd.DataFrame) -> Any:
    try:
        matrix = frame.to_numpy()
        return matrix if matrix.dtype.kind in "biuf" else frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"This model takes only numbers ({error}).") from None
