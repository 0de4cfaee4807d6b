"""A fitted model as plain data. Estimators, the command, reports and exports all work from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from deltarule.caches import Cacheless
from deltarule.data.dataset import Dataset
from deltarule.data.encoding import Encoding
from deltarule.data.metrics import METRICS, NamedLoss, Predictions
from deltarule.data.outliers import Limits, clipped
from deltarule.data.profile import Profile
from deltarule.data.targets import rarer
from deltarule.engines.interface import Data
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.training.run import History
from .drift import Monitor
from .ensemble import FittedEnsemble
from .outputs import OutputMap
from .plan import FitPlan
from .scaling import Scaling, as_inputs, check_finite, not_finite
from .target import TargetReader, TargetTransform
from .trend import Cells, Driver, Sizes, Trend

ROWS_AT_A_TIME = 1 << 14  # So that a converted copy of the input stays small.


@dataclass(frozen=True, eq=False)
class Model(Cacheless):
    """Rows go through `encoding`, `limits`, `scaling`, the members' weighted mean, the inverse of
    `target_transform`, and `output`."""

    estimator: str  # The class that made it.
    settings: dict[str, Any]  # That estimator's parameters.
    encoding: Encoding
    members: list[Parameters]
    output: OutputMap
    member_weights: list[float] = field(default_factory=lambda: [1.0])  # They add up to 1.
    scaling: Scaling | None = None
    limits: list[Limits] = field(default_factory=list)  # Of an MLP's inputs that had slips.
    trend: Trend | None = None
    drivers: list[Driver] = field(default_factory=list)
    sizes: list[Sizes] = field(default_factory=list)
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
    plan: FitPlan | None = None  # One that an earlier release saved has none.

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
        self._check_outputs()
        self._check_columns()

    def _check_outputs(self) -> None:
        by_output = [self.baseline, self.class_names, self.target_names, self.output.prior]
        by_output += [
            self.trend.damping if self.trend else None,
            *(each.effect for each in self.drivers),
            *(s.factors.T for s in self.sizes),
        ]
        if len({len(each) for each in by_output if each is not None}) > 1:
            raise ValueError("The baseline, names and labels disagree about the outputs.")
        if not {self.named_class, self.usual_positive} <= {None, *range(self.output.n_outputs)}:
            raise ValueError("The positive class is not one of the labels.")

    def _check_columns(self) -> None:
        if not all(0 <= each.column < self.encoding.width for each in self.limits):
            raise ValueError("There are limits for a column that is not an input.")
        in_time: Sequence[Driver | Trend] = (
            [*self.drivers, self.trend] if self.trend else self.drivers
        )
        if not {name for each in in_time for name in each.columns} <= {*self.encoding.used_columns}:
            raise ValueError("The trend goes by a column that is not an input.")
        by_code = [(each.column, len(each.factors)) for each in self.sizes]
        by_code += [(each.series, len(each.pace)) for each in self.drivers if each.series]
        if self.trend and self.trend.series:
            by_code.append((self.trend.series, len(self.trend.rate)))
        if not {*by_code} <= {(e.column, len(e.levels) + 1) for e in self.encoding.categories}:
            raise ValueError("The trend or the sizes do not match their category's levels.")
        if self.profile and not self.profile.fits(self.encoding):
            raise ValueError("The profile and the encoding disagree about the columns.")

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self.encoding, self.profile)

    @cached_property
    def ensemble(self) -> FittedEnsemble:
        return FittedEnsemble(self.members, self.member_weights)

    @cached_property
    def spread_ensemble(self) -> FittedEnsemble:
        return FittedEnsemble(self.spread, [1 / len(self.spread)] * len(self.spread))

    @cached_property
    def target_transform(self) -> TargetTransform:
        scaling = self.output.scaling
        return TargetTransform(self.encoding, scaling, self.trend, self.drivers, self.sizes)

    @property
    def target_reader(self) -> TargetReader:
        return TargetReader(self.encoding, self.target, self.output.labels, self.class_names)

    def with_more_rows(self, data: Dataset, **changes: Any) -> "Model":
        """A copy to train on these rows too, after which its scores would be out of date."""
        profile = self.profile and self.profile.merged(Profile.of(self.encoding, data.X))
        return replace(self, profile=profile, held_out=None, training_score=None, **changes)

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
    def usual_positive(self) -> int | None:
        """The positive class of two, if the user names none. Earlier releases took the rarer."""
        shares = self.output.prior if self.baseline is None else self.baseline
        if self.output.task != "classification" or len(shares) != 2:
            return None
        return self.plan.positive if self.plan else rarer(shares)

    @property
    def positive(self) -> int | None:
        """The class that precision, recall, the threshold and the reasons are about."""
        return self.usual_positive if self.named_class is None else self.named_class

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

    def encode(self, rows: Any, known: Mapping[str, Array] | None = None) -> Any:
        """Rows that `encoding.read` has given, as a matrix before scaling."""
        return clipped(self.imputed(self.encoding.transform(rows, known)), self.limits)

    def imputed(self, X: Any) -> Any:
        """A matrix of plain numbers, with the training means for any that are missing."""
        dense, fill = isinstance(X, np.ndarray), self.fill_values
        if fill is None or (present := np.isfinite(X if dense else X.data)).all():
            return X
        if dense:
            return np.where(present, X, fill)
        return type(X)((np.where(present, X.data, fill[X.indices]), X.indices, X.indptr), X.shape)

    def forward(
        self,
        rows: Any,
        layer: int = -1,
        n_threads: int | None = None,
        known: Mapping[str, Array] | None = None,
    ) -> Array:
        """A layer's outputs (N, units), for rows as read. `output` takes those of the last.

        `known` take the place of some of the encoding's `fitted_cells`.
        """
        y = self.mean_outputs(rows, layer, n_threads, known=known)
        return self._adjusted(y, self.target_transform.cells(rows)) if layer == -1 else y

    def mean_outputs(
        self,
        rows: Any,
        layer: int = -1,
        n_threads: int | None = None,
        of: FittedEnsemble | None = None,
        known: Mapping[str, Array] | None = None,
    ) -> Array:
        """The weighted mean of the members, or else `of` other networks with the same inputs."""
        if (n_rows := rows.shape[0]) > ROWS_AT_A_TIME:
            rows, parts = getattr(rows, "iloc", rows), []
            for part in (slice(i, i + ROWS_AT_A_TIME) for i in range(0, n_rows, ROWS_AT_A_TIME)):
                cells = {name: each[..., part] for name, each in (known or {}).items()}
                parts.append(self.mean_outputs(rows[part], layer, n_threads, of, cells))
            return np.concatenate(parts)
        encoded = self.encode(rows, known)
        inputs = as_inputs(encoded, self.scaling, self.members[0].dtype)
        y = (of or self.ensemble).outputs(inputs, layer, n_threads)
        # The engine lets no NaN or infinity in the input vanish. Counting is quicker than `all`.
        if np.count_nonzero(np.isfinite(y)) < y.size:
            raise not_finite(encoded)
        return y

    def _adjusted(self, outputs: Array, cells: Cells) -> Array:
        """The members' mean with any adjustments, such as a trend, and still in scaled units."""
        transform = self.target_transform
        if not (transform.adjustments and transform.scaling):
            return outputs
        return transform.scaling.apply(transform.inverse(np, outputs, cells))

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
        t = self.target_transform.targets(data, self.output.n_outputs)
        return t[:, -self.net.output.units :]

    def engine_data(self, data: Dataset, matrix: Any = None) -> Data:
        """In the network's precision, with scaled targets. `matrix` saves encoding X again."""
        dtype, X = self.members[0].dtype, self.encode(data.X) if matrix is None else matrix
        inputs = as_inputs(X, self.scaling, dtype)
        if matrix is None or X.dtype.itemsize > dtype.itemsize:
            check_finite(inputs.X)
        return self.target_transform.engine_data(inputs, data, self.net.output.units)

    def validation_predictions(self, metric: str, outputs: Array, data: Dataset) -> Predictions:
        """The members' outputs beside the targets, in the form that this metric takes."""
        if METRICS[metric].of_outputs:
            weights = self.target_transform.weights(data)
            return Predictions(self.network_targets(data), outputs, weights, loss=self.loss)
        return Predictions(data.y, self.output.decisions(outputs), data.weights)


def record_of(model: Any) -> Model:
    """The record of a fitted estimator, or the record itself."""
    record = model if isinstance(model, Model) else getattr(model, "model_", None)
    if not isinstance(record, Model):
        raise ValueError(f"Expected a fitted deltarule estimator; got {model!r}. Call `fit` first.")
    return record
