"""Training and held-out rows as a network sees them, from a ready set or from a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset
from deltarule.data.splits import validation_split
from deltarule.engines.reference import dense_rows
from deltarule.estimators import MLPClassifier, MLPRegressor
from deltarule.estimators.base import Estimator
from deltarule.files import PathLike
from deltarule.fitting.planning import Planned, rows_to_train_on
from deltarule.model.record import Model
from deltarule.model.scaling import as_inputs
from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix
from deltarule.notes import Note, in_words, quote
from deltarule.training.initial import seeded
from deltarule.workflow.holdout import fit_clone
from deltarule.workflow.training import Job
from .ready_sets import READY_SETS

Point = tuple[float, float, int]  # Across, up, and the class. On a curve, up is the target.

HELD_OUT_POINTS, HELD_OUT_SHARE = 200, 0.2
FEWEST_TO_HOLD_OUT = 20  # Rows of a table.
MOST_ROWS, MOST_CELLS = 100_000, 50_000_000  # Of a larger table, a sample is taken.
MOST_COLUMNS, MOST_CLASSES = 5000, 50
TREE_ROWS = 2000  # By which the first columns to draw are chosen.
MLPS = {"classification": MLPClassifier, "regression": MLPRegressor}


@dataclass(frozen=True, eq=False)
class Rows:
    """`X` and `y` are for training, in the order in which each epoch visits them. `X_held` and
    `y_held` are held out. Classes are numbered from 0."""

    X: Array
    y: Array
    X_held: Array
    y_held: Array
    call: str  # The Python that gives them.
    planned: Planned  # The training rows as they were read,
    held: Dataset  # and the held-out ones.
    reader: Estimator  # An untrained MLP of those, which encodes and scales others like them.

    @classmethod
    def of(cls, call: str, planned: Planned, held: Dataset, template: Estimator) -> "Rows":
        reader = fit_clone(template, planned, trains=False)
        training = _as_seen(reader, rows_to_train_on(planned)[0], is_training=True)
        return cls(*training, *_as_seen(reader, held), call, planned, held, reader)

    @property
    def task(self) -> str:
        return self.planned.data.task

    @property
    def record(self) -> Model:
        return self.reader.model_

    def targets(self, y: Array) -> Array:
        """What the outputs should be (N, units), for some of `y` or `y_held`."""
        if self.task == "regression":
            return y[:, None]
        t: Array = target_matrix(np, y, self.record.output.n_outputs)
        return t[:, -self.record.net.output.units :]

    def inputs(self, frame: pd.DataFrame) -> Array:
        """Other rows, as the network sees them."""
        return _scaled(self.record, self.record.encode(frame))

    @cached_property
    def image_side(self) -> int | None:
        """Of square images, if the inputs are their pixels: then each is more like the one a line
        later than like the one half a line later, as is true of no list of measurements."""
        side = math.isqrt(self.X.shape[1])
        if side < 8 or side**2 != self.X.shape[1] or self.record.encoding.encoders:
            return None
        X = self.X[:1000]
        below, afar = (np.mean(X[:, lag:] * X[:, :-lag]) for lag in (side, side // 2))
        return side if below - afar > np.mean(X**2) / 10 else None


def _as_seen(reader: Estimator, data: Dataset, is_training: bool = False) -> tuple[Array, Array]:
    model = reader.model_
    if not len(data):
        return np.empty((0, model.net.n_inputs), np.float32), np.empty(0)
    known = reader._out_of_fold_cells.cells if is_training else None
    y = model.network_targets(data)[:, 0] if data.task == "regression" else data.y
    return _scaled(model, model.encode(data.X, known)), y


def _scaled(model: Model, X: Array) -> Array:
    return dense_rows(as_inputs(X, model.scaling, np.dtype(np.float32)), slice(None))


def ready_rows(name: str, size: int, noise: float, points: Sequence[Point] = ()) -> Rows:
    """One of the playground's ready sets, with any `points` that were added to it by hand."""
    ready, random = READY_SETS[name], np.random.default_rng(0)
    X, y = ready.draw(size, noise, random)
    X_held, y_held = ready.draw(HELD_OUT_POINTS, noise, np.random.default_rng(1))
    if len(np.unique(X_held, axis=0)) < HELD_OUT_POINTS:  # They would only repeat the others.
        X_held, y_held = X_held[:0], y_held[:0]
    added = np.reshape(points, (-1, 3))
    X = np.vstack([X, added[:, : X.shape[1]]])
    y = np.append(y, added[:, X.shape[1]].astype(y.dtype))
    order = np.arange(len(X)) if ready.has_order else random.permutation(len(X))

    frame = pd.DataFrame(np.vstack([X, X_held]), columns=["x1", "x2"][: X.shape[1]])
    template = MLPS[ready.task](hidden_layer_sizes=(), scale=False, random_state=0)
    plan, data, *_ = template.plan_rows(
        template.read_rows(frame, pd.Series(np.append(y, y_held), name="y"))
    )
    call = f"ready_rows({name!r}, size={size}, noise={noise}"
    call += f", points={list(points)})" if points else ")"
    held = data.take(np.arange(len(X), len(data)))
    return Rows.of(call, Planned(plan, data.take(order)), held, template)


def table_rows(path: PathLike, columns: Sequence[str] | None = None, **options: Any) -> Rows:
    """A table's rows as the playground trains on them: split, shuffled, encoded and standardised.

    `columns` are the inputs, by default all, and rows that lack one of those named are left out.
    `options` say how to read the table and which column is the target, as for `deltarule.train`.
    """
    return UserTable(path, options).rows(columns)


class UserTable:
    """The file that the user named, which is read once."""

    def __init__(self, path: PathLike, options: dict[str, Any]) -> None:
        if Path(path).is_dir():
            raise ValueError(f"{path} is a folder. Name one file in it.")
        self.path = Path(path)
        self._options = {name: value for name, value in options.items() if value is not None}
        job = Job.of(path, self._options | {"hidden": ()})
        table = job.read()
        _check_limits(table.data)
        self.notes: list[Any] = [*table.notes, *table.choices]
        self._template = job.learner.estimator(table.data, table)
        data = self._sample(table.data)
        self._plan, data, *_ = self._template.plan_rows(data, holds_rows_out=True)

        training, held = np.arange(len(data)), np.arange(0)
        if len(data) >= FEWEST_TO_HOLD_OUT:
            training, held = validation_split(data, HELD_OUT_SHARE, seeded(0))
        random = np.random.default_rng(0)
        self._training, self._held = (data.take(random.permutation(r)) for r in (training, held))
        self.all_columns = self._rows(None)

    def _sample(self, data: Dataset) -> Dataset:
        """Dense, and small enough to hold."""
        most = min(MOST_ROWS, MOST_CELLS // len(data.names))
        if len(data) > most:
            text = f"The playground uses a sample of {most:,} of the {len(data):,} rows."
            self.notes.append(Note("sample", text))
            data = data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:most]))
        if hasattr(data.X, "toarray"):
            return replace(data, X=pd.DataFrame(data.X.toarray(), columns=data.names))
        return data

    @property
    def n_rows(self) -> int:
        return len(self._training) + len(self._held)

    @property
    def task(self) -> str:
        return self._training.task

    @cached_property
    def drawable(self) -> list[str]:
        """The columns that can be an axis: numbers that vary."""
        encoding, X = self.all_columns.record.encoding, self._training.X
        used = {*encoding.used_columns}
        numbers = X.select_dtypes("number")
        varies = numbers.columns[numbers.max() > numbers.min()]
        return [name for name in varies if name in used and encoding.kind(name) == "number"]

    @cached_property
    def first_drawn(self) -> list[str]:
        """The two columns that a small tree finds most telling, preferring those that spread the
        rows out and that few rows lack. There are none if those two cannot be drawn."""
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        if not self.drawable:
            return []
        X, y = self._training.X[self.drawable][:TREE_ROWS], self.all_columns.y[:TREE_ROWS]
        ranks = X.rank()
        is_classes = self.task == "classification"
        tree = (DecisionTreeClassifier if is_classes else DecisionTreeRegressor)(
            max_leaf_nodes=16, random_state=0
        )
        importances = tree.fit(ranks.fillna(ranks.mean()).to_numpy(), y).feature_importances_
        looks_good = (X.nunique() > 10) & (X.notna().mean() > 0.8)
        best = X.columns[np.lexsort([-importances, ~looks_good])[:2]].tolist()
        try:
            self.rows(best)
        except ValueError:
            return []
        return list(best)

    def rows(self, columns: Sequence[str] | None) -> Rows:
        return self._rows(columns) if columns else self.all_columns

    def _rows(self, columns: Sequence[str] | None) -> Rows:
        training, held, template = self._training, self._held, self._template
        given = self._options | ({"columns": list(columns)} if columns else {})
        if "labels" in given:
            given["labels"] = str(Path(self._options["labels"]).absolute())
        keywords = "".join(f", {name}={value!r}" for name, value in given.items())
        call = f"table_rows({str(self.path.absolute())!r}{keywords})"
        plan = self._plan
        if columns:
            training, held = (_only(data, list(columns)) for data in (training, held))
            plan = replace(plan, time_column=None)
            _check_drawable(training, columns)
        return Rows.of(call, Planned(plan, training), held, template)


def _only(data: Dataset, columns: list[str]) -> Dataset:
    """The rows that have a value in each of these columns, and so can be drawn."""
    data = replace(data, X=data.X[columns], columns=columns, copies=None, copy_columns=None)
    return data.take(np.flatnonzero(data.X.notna().all(axis=1)))


def _check_drawable(data: Dataset, columns: Sequence[str]) -> None:
    """`data` has only the training rows that have these columns."""
    having = f"{'both ' * (len(columns) > 1)}{in_words([*map(quote, columns)])}"
    if len(data) < 2:
        raise ValueError(f"Too few rows have {having}.")
    if data.labels is not None and len(absent := np.setdiff1d(range(data.n_outputs), data.y)):
        name = (data.output_names or data.labels)[absent[0]]
        raise ValueError(
            f"No training row of the class {quote(name)} has {having}. Choose another column, or "
            "learn from all."
        )


def _check_limits(data: Dataset) -> None:
    if data.output_names and data.task != "classification":
        raise ValueError("The playground learns one target. Give `target` once.")
    if len(data.names) > MOST_COLUMNS:
        raise ValueError(
            f"The table has {len(data.names):,} input columns, past the playground's limit of "
            f"{MOST_COLUMNS:,}."
        )
    if data.task == "classification" and data.n_outputs > MOST_CLASSES:
        raise ValueError(
            f"The target {quote(data.target)} has {data.n_outputs:,} classes, past the "
            f"playground's limit of {MOST_CLASSES}."
        )
