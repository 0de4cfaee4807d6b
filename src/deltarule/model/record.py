"""A fitted model as plain data. Estimators, the command, views and exports all work from this."""

from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from deltarule.data.encoding import Encoding
from deltarule.engines import engine_for
from deltarule.engines.parameters import Parameters
from deltarule.model.outputs import OutputMap
from deltarule.model.scaling import Scaling, as_inputs, not_finite
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.tables.frames import numeric_matrix
from deltarule.training.run import History

ROWS_AT_A_TIME = 1 << 14  # So that a converted copy of the input stays small.

_predicting_engine = cache(partial(engine_for, "cpu"))  # By thread count.


@dataclass(eq=False)
class Model:
    """Rows go through `encoding`, `scaling`, each member, a weighted mean, and then `output`."""

    estimator: str  # The class that made it.
    settings: dict[str, Any]  # That estimator's parameters.
    members: list[Parameters]
    output: OutputMap
    member_weights: list[float] = field(default_factory=lambda: [1.0])  # They add up to 1.
    encoding: Encoding | None = None  # From a raw table to numbers.
    scaling: Scaling | None = None
    history: History = field(default_factory=History)
    columns: list[str] | None = None  # The names of the input columns, if they had any.
    target: str | None = None  # The name of the target column, if it had one.
    # The guess to beat: each class's or label's share of the rows, or each target's mean. Unlike
    # the output's prior, it leaves class weights out. A converted model has none.
    baseline: Array | None = None
    source: dict[str, Any] | None = None  # What `read_table` learnt of the training file.

    def __post_init__(self) -> None:
        if not self.members or len(self.members) != len(self.member_weights):
            raise ValueError("A model needs at least one member, and a weight for each.")
        widths = {member.net.n_inputs for member in self.members}
        if self.scaling:
            widths.add(len(self.scaling.spread))
        if self.encoding:
            widths.add(self.encoding.width)
        elif self.columns:
            widths.add(len(self.columns))
        stages = {member.net.embedding for member in self.members}
        if len(widths) > 1 or stages != {self.encoding.embedding if self.encoding else None}:
            raise ValueError("The columns, scaling and members disagree about the inputs.")
        kinds = {(member.net.output.units, member.dtype) for member in self.members}
        if len(kinds) > 1 or not self.output.fits(self.net.output.units):
            raise ValueError("The members and the labels disagree about the outputs.")
        if self.baseline is not None and self.baseline.shape != self.output.prior.shape:
            raise ValueError("The baseline and the labels disagree about the outputs.")

    @property
    def net(self) -> Architecture:
        """The first member's architecture. Members may differ in their hidden layers."""
        return self.members[0].net

    @property
    def n_columns(self) -> int:
        return len(self.encoding.columns) if self.encoding else self.net.n_inputs

    @property
    def has_probabilities(self) -> bool:
        return self.output.task != "regression" and self.estimator != "Perceptron"

    def encode(self, X: Any) -> Any:
        """A frame, array or sparse matrix as numbers, before scaling. Frames go by column name."""
        if self.encoding:
            return self.encoding.transform(X)
        return numeric_matrix(X, self.columns, self.net.n_inputs)

    def outputs(self, X: Any, layer: int = -1, n_threads: int | None = None) -> Array:
        """The weighted mean over the members of a layer's outputs (N, units)."""
        if not hasattr(X, "shape"):
            X = np.asarray(X, object if self.encoding else None)  # Or one text makes all text.
        if X.shape[0] > ROWS_AT_A_TIME:
            X = X.tocsr() if hasattr(X, "tocsr") else X
            rows = getattr(X, "iloc", X)
            parts = (rows[i : i + ROWS_AT_A_TIME] for i in range(0, X.shape[0], ROWS_AT_A_TIME))
            return np.concatenate([self.outputs(part, layer, n_threads) for part in parts])
        encoded, engine = self.encode(X), _predicting_engine(n_threads)
        inputs = as_inputs(encoded, self.scaling, self.members[0].dtype)
        if len(self.members) == 1:
            y = engine.forward(self.members[0], inputs, None, layer)
        else:
            y = np.zeros((len(inputs), self.net.layers[layer].units))
            for member, weight in zip(self.members, self.member_weights, strict=True):
                y += weight * engine.forward(member, inputs, None, layer).astype(np.float64)
        # The engine lets no NaN or infinity in the input vanish. Counting is quicker than `all`.
        if np.count_nonzero(np.isfinite(y)) < y.size:
            raise not_finite(encoded)
        return y

    def predict(self, X: Any, n_threads: int | None = None) -> Array:
        return self.output.predictions(self.outputs(X, -1, n_threads))

    def predict_proba(self, X: Any, n_threads: int | None = None) -> Array:
        if not self.has_probabilities:
            raise ValueError(f"A {self.estimator} gives no probabilities.")
        return self.output.probabilities(self.outputs(X, -1, n_threads))

    def interval(self, predictions: Array, coverage: float) -> Array:
        """Lower and upper bounds, along a new last axis, around what `predict` gave."""
        if self.output.errors is None:
            raise ValueError(
                f"Only a TabularRegressor gives intervals; this is a {self.estimator}."
            )
        if not 0 < coverage < 1:
            raise ValueError(f"The coverage must lie between 0 and 1, such as 0.9; got {coverage}.")
        centre = predictions.reshape(len(predictions), len(self.output.prior))
        tail = (1 - coverage) / 2
        low = centre + np.minimum(self.output.errors.at(centre, tail), 0)
        low = np.maximum(low, 0) if self.output.nonnegative else low
        high = centre + np.maximum(self.output.errors.at(centre, 1 - tail), 0)
        return np.stack([low, high], axis=-1).reshape(*predictions.shape, 2)


def record_of(model: Any) -> Model:
    """The record of a fitted estimator, or the record itself."""
    record = model if isinstance(model, Model) else getattr(model, "model_", None)
    if not isinstance(record, Model):
        raise ValueError(f"Expected a fitted deltarule estimator; got {model!r}. Call `fit` first.")
    return record
