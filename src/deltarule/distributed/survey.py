"""The first pass over the partitions, and what an estimator does with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed
from sklearn.base import is_classifier

from deltarule.data.encoding import Encoding
from deltarule.data.targets import class_targets, class_weights
from deltarule.distributed.blocks import Blocks
from deltarule.distributed.coding import EVERYBODY, Coding, Folds
from deltarule.distributed.parts import compute, parts_of
from deltarule.distributed.sample import Sample
from deltarule.estimators.base import target_name
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.tables.frames import is_frame


def sampling(parts: Sequence[Delayed], has_classes: bool) -> Any:
    """The task that draws their `Sample`."""
    samples = [delayed(Sample.of)(part, i, has_classes) for i, part in enumerate(parts)]
    while len(samples) > 1:  # In pairs, so that few are in memory at once.
        pairs = zip(samples[::2], samples[1::2], strict=False)
        samples = [delayed(Sample.merged)(*pair) for pair in pairs] + samples[len(samples) & ~1 :]
    return samples[0]


class Survey:
    """`arguments` are those of `fit` for a sample of the rows, in memory."""

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        weights: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> None:
        _check(estimator, X, y, groups, time)
        self._estimator, self._parts = estimator, parts_of(X, y, weights, groups, time)
        self._sample: Sample = compute(sampling(self._parts, is_classifier(estimator)))[0]
        self.n_rows, rows = sum(self._sample.lengths), self._sample.part
        if not self.n_rows:
            raise ValueError("X has no rows, or none that has a weight above 0.")
        if is_frame(X):  # Partitions whose categories differ lose that type when they are joined.
            kinds = {name: "category" for name, kind in X.dtypes.items() if kind == "category"}
            rows = rows._replace(X=rows.X.astype(kinds))
        named = is_frame(X) and rows.y.ndim == 1 and target_name(y)
        self.arguments = (
            rows.X,
            pd.Series(rows.y, name=named) if named else rows.y,
            self._sample.weights(),
            groups if isinstance(groups, str) else rows.groups,
            time if isinstance(time, str) else rows.time,
        )

    def blocks_for_mlp(self, model: Model, held: Array | None, mean_weight: float) -> Blocks:
        """All the rows but those of the sample that are `held` out."""
        factors = self._class_weights(model.output) / mean_weight
        units, dtype = model.net.output.units, model.members[0].dtype
        coding = Coding(model.encode, model.scaling, model.output, units, dtype, factors)
        rows = self._sample.part.take(np.arange(0) if held is None else np.sort(held))
        folds = Folds(rows.ids, np.zeros(len(rows.ids)), [EVERYBODY])
        return self._blocks(coding, folds, model.net.n_inputs, 1)

    def blocks_for_ensemble(
        self, encoding: Encoding, output: OutputMap, layer: Layer, rows: Array, folds: Array
    ) -> Blocks:
        """`folds` are those of these `rows` of the sample."""
        factors, part, weights = self._class_weights(output), self._sample.part, self.arguments[2]
        float32, n_folds = np.dtype(np.float32), int(folds.max()) + 1
        coding = Coding(encoding.transform, None, output, layer.units, float32, factors)
        mean_weight = coding.weights(coding.targets(part.y), weights)[rows].mean()
        coding = coding._replace(weight_factors=factors / mean_weight)
        return self._blocks(coding, Folds.like(part.take(rows), folds), encoding.width, n_folds)

    def _class_weights(self, output: OutputMap) -> Array:
        if (class_weight := getattr(self._estimator, "class_weight", None)) is None:
            return np.ones(1)
        y, weights = self._sample.part.y.ravel(), self.arguments[2]
        return class_weights(class_weight, class_targets(y, len(y), output), weights)

    def _blocks(self, coding: Coding, folds: Folds, width: int, n_members: int) -> Blocks:
        device, n_threads = self._estimator.device, self._estimator.n_threads
        lengths = self._sample.lengths
        return Blocks(self._parts, lengths, coding, folds, width, n_members, device, n_threads)


def _check(estimator: Any, X: Any, y: Any, groups: Any, time: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y must hold the targets. Pass X.drop(columns={y!r}) and X[{y!r}].")
    if X.ndim != 2:
        raise ValueError(f"Expected rows of columns, a 2D array; got {X.ndim} dimensions.")
    for name, given in ("groups", groups), ("time", time):
        if isinstance(given, str) and given not in getattr(X, "columns", ()):
            raise ValueError(f"There is no column {given!r} to use for {name}.")
    if getattr(estimator, "solver", None) == "lbfgs":
        raise ValueError("Data in partitions needs the solver 'adam' or 'sgd', not 'lbfgs'.")
