"""A fitted model as plain data. Estimators, the command, reports and exports all work from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from deltarule.data.dataset import Dataset, as_numbers
from deltarule.data.encoding import Encoding
from deltarule.data.metrics import METRICS, NamedLoss, Predictions
from deltarule.data.one_row import RowEncoder
from deltarule.data.profile import Profile
from deltarule.data.targets import class_numbers, class_values, rarer
from deltarule.engines import engine_for
from deltarule.engines.interface import Data
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix
from deltarule.tables import load_table
from deltarule.tables.schema import Style
from deltarule.training.run import History
from .drift import Monitor
from .outputs import OutputMap
from .scaling import Scaling, as_inputs, check_finite, not_finite
from .trend import Trend

ROWS_AT_A_TIME = 1 << 14  # So that a converted copy of the input stays small.

_predicting_engine = cache(partial(engine_for, "cpu"))  # By thread count.


@dataclass(eq=False)
class Model:
    """Rows go through `encoding`, `scaling`, the members' weighted mean, `adjusted`, `output`."""

    estimator: str  # The class that made it.
    settings: dict[str, Any]  # That estimator's parameters.
    encoding: Encoding
    members: list[Parameters]
    output: OutputMap
    member_weights: list[float] = field(default_factory=lambda: [1.0])  # They add up to 1.
    scaling: Scaling | None = None
    trend: Trend | None = None
    means: Array | None = None  # Of the columns, where there is no `scaling` to hold them.
    history: History = field(default_factory=History)
    target: str | None = None  # The name of the target column, if it had one.
    class_names: list[str] | None = None  # As the training file spelt them.
    target_names: list[str] | None = None  # Of several targets or labels.
    weight_column: str | None = None
    # The guess to beat: each class's or label's share of the rows, or each target's mean. Unlike
    # the output's prior, it leaves class weights out. A converted model has none.
    baseline: Array | None = None
    named_class: int | None = None  # The positive one, if the user named it.
    threshold: float | None = None  # On its probability, if the user asked for one.
    best_thresholds: dict[str, list[float]] | None = None  # By rule, for each of two classes.
    spread: list[Parameters] = field(default_factory=list)  # Networks that scale a row's errors.
    references: Array | None = None  # For contributions: (members, groups, 2, width).
    n_rows: int | None = None  # That `train` or `tune` fitted it to,
    held_out: dict[str, Any] | None = None  # and their score.
    training_score: dict[str, Any] | None = None  # The same, on rows that it was trained on.
    profile: Profile | None = None  # Of the training rows, if they were read as a table.

    def __post_init__(self) -> None:
        if not self.members or len(self.members) != len(self.member_weights):
            raise ValueError("A model needs at least one member, and a weight for each.")
        widths = {self.encoding.width, *(member.net.n_inputs for member in self.members)}
        by_column = self.scaling.scale if self.scaling else None, self.means
        widths |= {len(array) for array in by_column if array is not None}
        stages = {member.net.embedding for member in self.members + self.spread}
        if len(widths) > 1 or stages != {self.encoding.embedding}:
            raise ValueError("The columns, scaling and members disagree about the inputs.")
        if self.references is not None and self.references.shape[2:] != (2, self.net.widths[0]):
            raise ValueError("The references and the members disagree about the inputs.")
        kinds = {(member.net.output.units, member.dtype) for member in self.members}
        if len(kinds) > 1 or not self.output.fits(self.net.output.units):
            raise ValueError("The members and the labels disagree about the outputs.")
        zero = self.trend.zero if self.trend else None
        by_output = self.baseline, self.class_names, self.target_names, self.output.prior, zero
        if len({len(each) for each in by_output if each is not None}) > 1:
            raise ValueError("The baseline, names and labels disagree about the outputs.")
        if self.named_class not in (None, *range(self.output.n_outputs)):
            raise ValueError("The positive class is not one of the labels.")
        if self.trend and self.trend.column not in self.encoding.used_columns:
            raise ValueError("The trend goes by a column that is not an input.")
        if self.profile and not self.profile.fits(self.encoding):
            raise ValueError("The profile and the encoding disagree about the columns.")

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self.encoding, self.profile)

    @cached_property
    def _row_encoder(self) -> RowEncoder:
        return RowEncoder(self.encoding)

    def unscored(self) -> "Model":
        """A copy to train further, after which the scores would be out of date."""
        return replace(self, held_out=None, training_score=None)

    def extend_profile(self, data: Dataset) -> None:
        """With more rows that it has been trained on."""
        if self.profile:
            self.profile = self.profile.merged(Profile.of(self.encoding, data.X))
            self.monitor = replace(self.monitor, profile=self.profile)

    @property
    def net(self) -> Architecture:
        """The first member's architecture. Members may differ in their hidden layers."""
        return self.members[0].net

    @property
    def loss(self) -> NamedLoss:
        return self.net.loss, self.net.loss_parameter

    @property
    def has_probabilities(self) -> bool:
        return self.output.task != "regression" and self.estimator != "Perceptron"

    @property
    def rarer_class(self) -> int | None:
        """Of two."""
        shares = self.output.prior if self.baseline is None else self.baseline
        is_binary = self.output.task == "classification" and len(shares) == 2
        return rarer(shares) if is_binary else None

    @property
    def positive(self) -> int | None:
        """The class that precision, recall, the threshold and the reasons are about."""
        return self.rarer_class if self.named_class is None else self.named_class

    @property
    def output_names(self) -> list[str]:
        """A name for each class, label or target."""
        output, count = self.output, self.output.n_outputs
        if output.task == "classification" and output.labels is not None:
            return self.class_names or [str(label) for label in output.labels.tolist()]
        if count == 1:
            return [self.target or "target"]
        word = "label" if output.task == "multilabel" else "output"
        return self.target_names or [f"{word} {c}" for c in range(count)]

    @property
    def fill_values(self) -> Array | None:
        """A table of plain numbers has no encoders to impute with, so its means stand in."""
        if self.encoding.encoders or self.encoding.schema is None:
            return None
        return self.input_means

    @property
    def input_means(self) -> Array | None:
        """Of the encoded training rows, if the model kept them."""
        return self.scaling.shift if self.means is None and self.scaling else self.means

    def with_parsed_targets(self, data: Dataset) -> Dataset:
        """With y read as the training table's was, and without the rows that then lack it."""
        labels, y = self.output.labels, data.y.ravel()
        if not (self.target_style and y.size == len(data) > 0):
            return data
        if labels is not None and {*pd.unique(y)} <= {*labels}:
            return data
        present = np.flatnonzero((column := self._parsed_target(y)).notna())
        column = column.iloc[present]
        y = as_numbers(column) if labels is None else self.as_labels(column)
        return replace(data.take(present) if len(present) < len(data) else data, y=y)

    def as_labels(self, column: "pd.Series[Any]") -> Array:
        """Parsed cells as the model's classes: 0.05 is the class "5%". Others stay as they are."""
        values, labels = class_values(column), self.output.labels
        if labels is None or labels.dtype != object or not self.target_style:
            return values
        numbers, known = class_numbers(class_values(self._parsed_target(self.output_names)), values)
        return np.append(labels, known[len(labels) :])[numbers]

    @property
    def target_style(self) -> Style | None:
        """How the training table wrote its target, if the model was trained on a whole table."""
        schema, is_input = self.encoding.schema, self.target in self.encoding.names
        return schema.columns.get(self.target) if schema and self.target and not is_input else None

    def _parsed_target(self, cells: Any) -> "pd.Series[Any]":
        frame = pd.DataFrame({self.target: cells})
        return load_table(frame, schema=self.encoding.schema).frame.iloc[:, 0]

    def encode(self, rows: Any, known: Mapping[str, Array] | None = None) -> Any:
        """Rows that `encoding.read` has given, as a matrix before scaling."""
        X, fill = self.encoding.transform(rows, known), self.fill_values
        dense = isinstance(X, np.ndarray)
        if fill is None or (present := np.isfinite(X if dense else X.data)).all():
            return X
        if dense:
            return np.where(present, X, fill)
        return type(X)((np.where(present, X.data, fill[X.indices]), X.indices, X.indptr), X.shape)

    def forward(self, rows: Any, layer: int = -1, n_threads: int | None = None) -> Array:
        """A layer's outputs (N, units), for rows as read."""
        y = self.mean_outputs(rows, layer, n_threads)
        return self.adjusted(y, rows) if layer == -1 else y

    def mean_outputs(self, rows: Any, layer: int = -1, n_threads: int | None = None) -> Array:
        """The members' weighted mean."""
        if (n_rows := rows.shape[0]) > ROWS_AT_A_TIME:
            rows = getattr(rows, "iloc", rows)
            parts = (rows[i : i + ROWS_AT_A_TIME] for i in range(0, n_rows, ROWS_AT_A_TIME))
            return np.concatenate([self.mean_outputs(part, layer, n_threads) for part in parts])
        return self._mean_of_encoded(self.encode(rows), layer, n_threads)

    def forward_row(self, row: Mapping[str, Any]) -> Array | None:
        """`forward` for a user's one row, far more quickly. None unless it is clean, and has not
        drifted."""
        if not (cells := self._row_encoder.cells(row)):
            return None
        if self.monitor.may_have_drifted([row[name] for name in self.encoding.used_columns]):
            return None
        y = self._mean_of_encoded(self._row_encoder.matrix(cells), -1, None)
        outside = [each.column for each in (self.trend, self.encoding.exposure) if each]
        numbers = {name: [cells[self.encoding.encoder(name)]] for name in outside}
        return self.adjusted(y, {name: pd.Series(x, name=name) for name, x in numbers.items()})

    def _mean_of_encoded(self, encoded: Any, layer: int, n_threads: int | None) -> Array:
        engine = _predicting_engine(n_threads)
        inputs = as_inputs(encoded, self.scaling, self.members[0].dtype)
        last = self.net.layers[layer]

        def outputs(member: Parameters) -> Array:
            if layer != -1 or last.activation != "logistic":
                return engine.forward(member, inputs, None, layer)
            # In float32 a sure answer would round to 1, and lose how sure it is.
            sums = engine.forward(member.before_activation, inputs)
            return np.asarray(expit(np.multiply(sums, last.slope, dtype=np.float64)))

        if len(self.members) == 1:
            y = outputs(self.members[0])
        else:
            y = np.zeros((len(inputs), last.units))
            for member, weight in zip(self.members, self.member_weights, strict=True):
                y += weight * outputs(member).astype(np.float64)
        # The engine lets no NaN or infinity in the input vanish. Counting is quicker than `all`.
        if np.count_nonzero(np.isfinite(y)) < y.size:
            raise not_finite(encoded)
        return y

    def adjusted(self, outputs: Array, rows: Any) -> Array:
        """The members' mean, with the trend and the exposure."""
        if self.trend:
            outputs = self.trend.added(np, outputs, as_numbers(rows[self.trend.column])[:, None])
        exposure = self.encoding.exposure
        return outputs * exposure.factors(rows) if exposure else outputs

    def unadjusted(self, outputs: Array, rows: Any) -> Array:
        """The inverse of `adjusted`."""
        if exposure := self.encoding.exposure:
            factors = exposure.factors(rows)
            outputs = outputs / np.where(factors > 0, factors, np.inf)
        if self.trend:
            outputs = self.trend.removed(outputs, as_numbers(rows[self.trend.column])[:, None])
        return outputs

    def estimates(self, outputs: Array) -> Array:
        """Numbers or probabilities (N, C). A perceptron gives 1 to the class that it picks."""
        output = self.output
        if output.task == "regression":
            return output.numbers(outputs)
        if self.has_probabilities:
            return output.probabilities(outputs)
        return np.eye(output.n_outputs)[output.class_numbers(outputs)]

    def network_targets(self, data: Dataset) -> Array:
        """What the outputs should be (N, units). Two classes may share one output."""
        t: Array = target_matrix(np, data.y, self.output.n_outputs).astype(float)
        t = self.output.scaling.apply(t) if self.output.scaling else t
        return self.unadjusted(t, data.X)[:, -self.net.output.units :]

    def network_weights(self, data: Dataset) -> Array | None:
        exposure = self.encoding.exposure
        return exposure.rates(data).weights if exposure else data.weights

    def engine_data(self, data: Dataset, matrix: Any = None) -> Data:
        """In the network's precision, with scaled targets. `matrix` saves encoding X again."""
        dtype, X = self.members[0].dtype, self.encode(data.X) if matrix is None else matrix
        inputs = as_inputs(X, self.scaling, dtype)
        if matrix is None or X.dtype.itemsize > dtype.itemsize:
            check_finite(inputs.X)
        by_number = data.task == "classification" and self.net.output.units > 1
        t = data.y if by_number else self.network_targets(data)
        with np.errstate(over="ignore"):
            targets = np.ascontiguousarray(t, dtype)
        check_finite(targets, "y")
        weights = self.network_weights(data)
        return Data(inputs, targets, None if weights is None else weights.astype(dtype))

    def validation_predictions(self, metric: str, outputs: Array, data: Dataset) -> Predictions:
        """The members' outputs beside the targets, in the form that this metric takes."""
        if METRICS[metric].of_outputs:
            weights = self.network_weights(data)
            return Predictions(self.network_targets(data), outputs, weights, loss=self.loss)
        return Predictions(data.y, self.output.decisions(outputs), data.weights)


def record_of(model: Any) -> Model:
    """The record of a fitted estimator, or the record itself."""
    record = model if isinstance(model, Model) else getattr(model, "model_", None)
    if record is not None and hasattr(model, "_fitted"):
        model._fitted()  # Its threshold may have been changed.
    if not isinstance(record, Model):
        raise ValueError(f"Expected a fitted deltarule estimator; got {model!r}. Call `fit` first.")
    return record
