"""scikit-learn's fitted attributes of an MLP, as views of our one record."""

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any

import numpy as np

from deltarule.model.folding import FittedNetwork, raw_layers, with_raw_layers
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.training.run import Run
from .base import Estimator


class _LayerList(list[Array]):
    """So that `coefs_[0] = W` changes the model, as it does in scikit-learn."""

    def __init__(self, arrays: list[Array], assign: Callable[[list[Array]], None]) -> None:
        super().__init__(arrays)
        self._assign = assign

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        self._assign(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([*self],)


class _Copy(np.ndarray[Any, Any]):
    """Read-only weights, which say how to change the model."""

    def _refuse_if_read_only(self) -> None:
        if not self.flags.writeable:
            raise ValueError(
                "This array is a read-only copy of the weights, with the scaling multiplied in. "
                "Change a copy and assign it: W = model.coefs_[0].copy(); W[0, 0] = 1; "
                "model.coefs_[0] = W. Or fit with scale=False, whose weights can be written into."
            )

    def __setitem__(self, index: Any, value: Any) -> None:
        self._refuse_if_read_only()
        super().__setitem__(index, value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        """So that `W *= 2` is refused likewise, and other results are plain arrays."""
        for each in options.get("out", ()):
            if isinstance(each, _Copy):
                each._refuse_if_read_only()
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, _Copy) else value


def _view(read: Callable[[Model], Any]) -> Any:
    return property(lambda estimator: read(estimator._fitted()))


def _raw(kind: int) -> Any:
    """The weights (0) or the biases (1) of each layer, for raw inputs and targets."""

    def assign(estimator: Estimator, arrays: list[Array]) -> None:
        layers = list(raw_layers(estimator._fitted()))
        layers[kind] = arrays
        estimator.model_ = with_raw_layers(estimator.model_, *layers)

    def read(estimator: Estimator) -> _LayerList:
        arrays = raw_layers(estimator._fitted())[kind]
        arrays = [each if each.flags.writeable else each.view(_Copy) for each in arrays]
        return _LayerList(arrays, partial(assign, estimator))

    return property(read, assign)


class MLPAttributes(Estimator):
    def _adopt(self, model: Model, run: Run | None = None) -> None:
        if len(model.members) > 1 or model.net.embedding:
            raise ValueError("An MLP has one member, and no embedding.")
        if any(layer.activation == "step" for layer in model.net.layers):
            raise ValueError("An MLP cannot be trained through the step activation.")
        if run:
            run.states[0].parameters, run.history = model.members[0], model.history
        super()._adopt(model, run)
        self.n_iter_ = len(model.history.losses)

    coefs_, intercepts_ = _raw(0), _raw(1)
    network_ = _view(FittedNetwork)
    n_layers_ = _view(lambda model: len(model.net.widths))
    n_outputs_ = _view(lambda model: model.net.output.units)
    out_activation_ = _view(lambda model: model.net.output.activation)
    t_ = _view(lambda model: model.history.samples)
    loss_curve_ = _view(lambda model: model.history.losses)
    loss_ = _view(lambda model: (model.history.losses or [nan])[-1])  # Ctrl-C may leave none.
    validation_scores_ = _view(lambda model: model.history.scores or None)
    best_validation_score_ = _view(lambda model: max(model.history.scores, default=None))

    @property
    def best_loss_(self) -> float | None:
        by_score = self.early_stopping and self.validation_scores_
        return None if by_score else min(self.loss_curve_, default=nan)
