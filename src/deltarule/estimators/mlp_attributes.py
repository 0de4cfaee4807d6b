"""scikit-learn's fitted attributes of an MLP, as views of our one record."""

from collections.abc import Callable
from math import nan
from typing import Any

from deltarule.estimators.base import Estimator
from deltarule.model.folding import as_network, raw_layers, set_raw_layers
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.network.network import Network
from deltarule.training.run import Run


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

    def _layers(self, kind: int) -> list[Array]:
        return _LayerList(raw_layers(self._fitted())[kind], lambda new: self._set_layers(kind, new))

    def _set_layers(self, kind: int, arrays: list[Array]) -> None:
        layers = list(raw_layers(self._fitted()))
        layers[kind] = arrays
        set_raw_layers(self.model_, *layers)

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights (inputs, outputs), for raw inputs and targets."""
        return self._layers(0)

    @coefs_.setter
    def coefs_(self, weights: list[Array]) -> None:
        self._set_layers(0, weights)

    @property
    def intercepts_(self) -> list[Array]:
        return self._layers(1)

    @intercepts_.setter
    def intercepts_(self, biases: list[Array]) -> None:
        self._set_layers(1, biases)

    @property
    def network_(self) -> Network:
        """A copy of the fitted network, for raw inputs and targets."""
        return as_network(self._fitted(), raw_layers(self.model_))

    @property
    def n_layers_(self) -> int:
        return len(self._fitted().net.widths)

    @property
    def n_outputs_(self) -> int:
        return self._fitted().net.output.units

    @property
    def out_activation_(self) -> str:
        return self._fitted().net.output.activation

    @property
    def t_(self) -> int:
        return self._fitted().history.samples

    @property
    def loss_curve_(self) -> list[float]:
        return self._fitted().history.losses

    @property
    def loss_(self) -> float:
        """NaN if Ctrl-C came within the first epoch."""
        return self.loss_curve_[-1] if self.loss_curve_ else nan

    @property
    def best_loss_(self) -> float | None:
        by_score = self.early_stopping and self.validation_scores_
        return None if by_score else min(self.loss_curve_, default=nan)

    @property
    def validation_scores_(self) -> list[float] | None:
        return self._fitted().history.scores or None

    @property
    def best_validation_score_(self) -> float | None:
        return max(self._fitted().history.scores, default=None)
