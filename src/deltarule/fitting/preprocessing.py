"""From a Tabular model's rows to what its networks train on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.encoders import Encoder, Numeric
from deltarule.data.encoding import Encoding
from deltarule.data.encoding_fitting import fit_encoding
from deltarule.data.exposure import ExposureEncoder
from deltarule.data.metrics import best_constant
from deltarule.data.screening import Screen, screen
from deltarule.data.splits import fold_numbers, split_method
from deltarule.data.steps import with_steps
from deltarule.data.targets import check_weights, class_weights, row_weights
from deltarule.data.text_scores import OutOfFoldCells
from deltarule.engines.interface import Data, Inputs
from deltarule.model.plan import FitPlan
from deltarule.model.target import TargetTransform
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.training.ensemble import FoldFeatureMasks, Split
from . import head as heads
from .adjustments import fit_adjustments
from .columns import left_out
from .options import TabularOptions
from .planning import Planned, rows_to_train_on, with_validation

PERIODS_FOR_A_FOLD = 5


@dataclass(frozen=True, eq=False)
class Weighted:
    """The rows of a fit, as training weighs them: by their classes too, and 1 on average."""

    data: Dataset
    is_parted: Array  # Whether each row may have a copy in another fold.
    validation: Dataset | None
    by_class: Array | None
    mean_weight: float
    class_shares: Array  # Before any class weights.


@dataclass(frozen=True, eq=False)
class Preprocessed:
    plan: FitPlan  # With what its candidates have come to.
    rows: Weighted
    folds: Array
    transform: TargetTransform
    out_of_fold_cells: OutOfFoldCells
    head: heads.Head
    masks: FoldFeatureMasks
    baseline: Array

    @property
    def encoding(self) -> Encoding:
        return self.transform.encoding

    @property
    def net(self) -> Architecture:
        """A network with no hidden layer, which says what the members take and give."""
        encoding, layers = self.encoding, (self.head.layer,)
        signs = tuple(self.signs.tolist()) if self.signs.any() else ()
        loss = self.plan.named_loss
        return Architecture(encoding.width, layers, *loss, encoding.embedding, signs=signs)

    @property
    def signs(self) -> Array:
        """Of each value that enters the first layer. It is 0 unless the value is monotonic."""
        return self.encoding.signs(self.plan.monotonic)

    @property
    def validated(self) -> Dataset:
        """The rows that get a prediction from members that never trained on them."""
        return self.rows.validation or self.rows.data

    def split(self, n_members: int) -> Split:
        """Of the rows of `engine_data`. With the user's own validation rows, there are no folds."""
        if self.rows.validation is None:
            return Split.of_folds(self.folds)
        rows = np.arange(len(self.folds) + len(self.rows.validation))
        training, held = np.split(rows, [len(self.folds)])
        return Split([training] * n_members, [held] * n_members)

    def engine_data(self) -> Data:
        """The training rows, and then any of the user's validation rows."""
        training = self._encoded(self.rows.data, self.out_of_fold_cells.cells)
        if self.rows.validation is None:
            return training
        both = training, self._encoded(self.rows.validation, {})
        weights = [np.ones(len(d.targets), "f") if d.weights is None else d.weights for d in both]
        X, targets = np.concatenate([d.inputs.X for d in both]), [d.targets for d in both]
        return Data(Inputs(X), np.concatenate(targets), np.concatenate(weights))

    def targets_and_weights(self, data: Dataset) -> tuple[Array, Array]:
        """Of some rows, as the networks' outputs (N, units) are compared with them."""
        t = self.transform.targets(data, data.n_outputs)[:, -self.head.layer.units :]
        weights = self.transform.weights(data)
        return t, np.ones(len(t)) if weights is None else weights.astype(float)

    def _encoded(self, data: Dataset, known: Mapping[str, Array]) -> Data:
        inputs = Inputs(self.encoding.transform(data.X, known))
        return self.transform.engine_data(inputs, data, self.head.layer.units)


def preprocess(planned: Planned, options: TabularOptions) -> Preprocessed:
    plan, validation = with_validation(planned, options.validation)
    rows = _weighted(planned, validation, options.class_weight)
    data = rows.data
    folds = _folds(data, options)
    exposure = ExposureEncoder.of(data)
    rates = exposure.rates(data) if exposure else data

    chosen = screen(rates, folds)
    only = chosen and [*chosen.kept]
    encoding, out_of_fold_cells = fit_encoding(
        rates, True, options.categorical, only, folds, exposure, quantities=plan.monotonic
    )
    plan = plan.decided(*left_out(data, encoding, only))
    if plan.time_column not in encoding.used_columns:
        plan = replace(plan, time_column=None, trend="none")
    encoding = _holding_time(encoding, plan.time_column)

    if data.task == "regression":
        plan, transform = fit_adjustments(plan, rates, encoding)
        learnt = replace(rates, y=transform.forward(data.y, transform.cells(data.X)))
        head = heads.for_numbers(rates, learnt.y, plan.named_loss)
        baseline = best_constant(rates.y, rates.weights, *plan.named_loss)
    else:
        transform, learnt = TargetTransform(encoding), data
        head, baseline = heads.for_classes(data), rows.class_shares

    encoding, steps = with_steps(encoding, learnt, folds, options.random)
    transform = replace(transform, encoding=encoding, scaling=head.output.scaling)
    masks = _masks(encoding, steps, chosen)
    return Preprocessed(plan, rows, folds, transform, out_of_fold_cells, head, masks, baseline)


def _weighted(planned: Planned, validation: Dataset | None, class_weight: Any) -> Weighted:
    data, is_parted = rows_to_train_on(planned)
    by_class = class_weights(class_weight, data, data.weights)

    def normalised(rows: Dataset) -> tuple[Dataset, Array, float]:
        """With the positions of those that have any weight, and their mean weight."""
        weights = row_weights(rows, by_class)
        if weights is None:
            return rows, np.arange(len(rows)), 1.0
        check_weights(weights)
        kept = np.flatnonzero(weights)
        mean = float(weights[kept].mean())
        rows = replace(rows, weights=(weights / mean).astype(np.float32))
        return rows if len(kept) == len(rows) else rows.take(kept), kept, mean

    training, kept, mean = normalised(data)
    if len(training) < 2:
        raise ValueError("One sample is too few: with n_samples=1 none is left to validate on.")
    validation = validation and normalised(validation)[0]
    return Weighted(training, is_parted[kept], validation, by_class, mean, data.prior(data.weights))


def _folds(data: Dataset, options: TabularOptions) -> Array:
    """Blocks of time are assigned to the folds in turn, so each member sees early and late ones."""
    if split_method(data) != "latest":
        return fold_numbers(data, options.n_folds, options.random)
    periods = fold_numbers(data, options.n_folds * PERIODS_FOR_A_FOLD, options.random)
    return np.asarray(periods % options.n_folds)


def _holding_time(encoding: Encoding, column: str | None) -> Encoding:
    """Times past training's are taken as its last, so that only a tested trend goes on.

    Not beside other dates, since what matters may be the time between them.
    """
    if column is None or any(e.kind == "date" and e.column != column for e in encoding.encoders):
        return encoding

    def held(encoder: Encoder, number: Numeric) -> Numeric:
        if encoder.column != column or encoder.is_fitted_to_target or number.edges is None:
            return number
        return replace(number, limits=number.edges[[0, -1]].tolist())

    return encoding.with_numbers(held)


def _masks(encoding: Encoding, steps: Array, chosen: Screen | None) -> FoldFeatureMasks:
    """Each fold sees its own thresholds and, of a wide table, its own columns."""
    inputs = np.ones((len(steps), len(encoding.sources)), bool)
    inputs[:, encoding.steps] = steps
    if chosen is None:
        return FoldFeatureMasks(inputs)
    return FoldFeatureMasks(*(inputs & each[encoding.sources].to_numpy() for each in chosen))
