"""scikit-learn's fitted attributes of an MLP, as views of our one record."""

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any

from deltarule.model.folding import as_network, raw_layers, with_raw_layers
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


def _view(read: Callable[[Model], Any]) -> Any:
    return property(lambda estimator: read(estimator._fitted()))


def _raw(kind: int) -> Any:
    """The weights (0) or the biases (1) of each layer, for raw inputs and targets."""

    def assign(estimator: Estimator, arrays: list[Array]) -> None:
        layers = list(raw_layers(estimator._fitted()))
        layers[kind] = arrays
        estimator.model_ = with_raw_layers(estimator.model_, *layers)

    return property(lambda e: _LayerList(raw_layers(e._fitted())[kind], partial(assign, e)), assign)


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
    network_ = _view(lambda model: as_network(model, raw_layers(model)))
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
