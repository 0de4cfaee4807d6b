"""One tab's network: its rows, its estimator, and how far it has trained.

Each step is a call of the estimator's `partial_fit` on the next rows, so `script` can repeat it.
"""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.engines.interface import UPDATE_COST
from deltarule.estimators import Perceptron
from deltarule.estimators.base import Estimator
from deltarule.model.folding import raw_layers
from deltarule.network.arrays import Array
from deltarule.network.network import Network
from deltarule.workflow.holdout import fit_clone
from .rows import MLPS, Rows, UserTable, ready_rows
from .script import Script, Stretch
from .settings import NEED_A_NEW_NETWORK, Settings

MOST_EPOCHS = 1_000_000
WORK_AT_A_TIME = 1e8  # Multiply-adds of the forward passes, between looks at the clock.


class Session:
    def __init__(self, settings: Settings, table: UserTable | None) -> None:
        self.settings, self._table = settings, table
        self.rows = self._rows_for(settings)
        kind = Perceptron if settings.is_perceptron else MLPS[self.rows.task]
        self.estimator: Estimator = kind(**self._parameters()).initialize(self.rows.X, self.rows.y)
        self.script = Script(kind.__name__, self._parameters(), self.rows.call)
        self.steps = 0
        self.epochs = 0  # That have ended.
        self.position = 0  # The next row.

    def changed(self, settings: Settings) -> "Session":
        """This session with other settings, if its network can go on; or else a new one."""
        old = self.settings
        needs_new = any(
            getattr(old, name) != getattr(settings, name) for name in NEED_A_NEW_NETWORK
        )
        if needs_new or self.script.is_empty:
            return Session(settings, self._table)
        rows, batch_size = self.rows, self.batch_size
        if (old.size, old.noise, old.points) != (settings.size, settings.noise, settings.points):
            self.rows = self._rows_for(settings)
        self.settings = settings
        if self.position and (self.rows is not rows or self.batch_size != batch_size):
            self.epochs, self.position = self.epochs + 1, 0
        return self

    def _rows_for(self, settings: Settings) -> Rows:
        if self._table and settings.data == "table":
            return self._table.rows(settings.drawn_columns)
        return ready_rows(settings.data, settings.size, settings.noise, settings.points)

    def _parameters(self) -> dict[str, Any]:
        """The settings, as the estimator takes them."""
        settings = self.settings
        if settings.is_perceptron:
            return {"mode": settings.mode, "eta0": settings.rate, "pocket": False, "shuffle": False}
        return {
            "hidden_layer_sizes": settings.hidden,
            "activation": settings.activation,
            "activation_slope": None if "slope" in settings.idle else settings.slope,
            "init": settings.init if settings.init.isalpha() else float(settings.init),
            "random_state": settings.seed,
            "loss": settings.loss,
            "batch_size": self.batch_size,
            "solver": settings.solver,
            "learning_rate_init": settings.rate,
            "momentum": settings.momentum,
            "nesterovs_momentum": settings.solver == "muon",
            "alpha": settings.alpha,
            "dropout": settings.dropout,
            "shuffle": False,
            "scale": False,
        }

    @property
    def batch_size(self) -> int:
        sizes = {"online": 1, "minibatch": self.settings.batch, "batch": len(self.rows.X)}
        return min(sizes[self.settings.mode], len(self.rows.X))

    @property
    def next_rows(self) -> slice:
        """Those of the next step."""
        return slice(self.position, min(self.position + self.batch_size, len(self.rows.X)))

    @property
    def steps_left_in_epoch(self) -> int:
        return math.ceil((len(self.rows.X) - self.position) / self.batch_size)

    def train(self, steps: float, seconds: float) -> None:
        """Take so many steps, or as many as there is time for."""
        goal, deadline = self.steps + steps, time.monotonic() + seconds
        n_weights = sum(W.size for W in self._layers()[0])
        at_a_time = max(1, int(WORK_AT_A_TIME / n_weights / (self.batch_size + UPDATE_COST)))
        parameters = self._parameters()
        self.estimator.set_params(**parameters)
        while self.steps < goal:
            if self.epochs >= MOST_EPOCHS:
                raise ValueError(f"A run ends after {MOST_EPOCHS:,} epochs. Reset it to go on.")
            self._take(int(min(goal - self.steps, self.steps_left_in_epoch, at_a_time)), parameters)
            if time.monotonic() >= deadline:
                break

    def _take(self, steps: int, parameters: dict[str, Any]) -> None:
        """Steps within one epoch. If they diverge, the estimator undoes them."""
        X, y, start = self.rows.X, self.rows.y, self.position
        stop = min(start + steps * self.batch_size, len(X))
        if not self.settings.is_perceptron:  # It would warn of an epoch's short last batch.
            self.estimator.batch_size = min(self.batch_size, stop - start)
        self.estimator.partial_fit(X[start:stop], y[start:stop])
        self.script.trained(Stretch(self.rows.call, len(X), parameters, start, stop - start))
        self.steps += steps
        self.epochs += stop // len(X)
        self.position = stop % len(X)

    def _layers(self) -> tuple[list[Array], list[Array]]:
        """The estimator's own weights and biases, which can be written into."""
        if self.settings.is_perceptron:
            return [self.estimator.coef_.T], [self.estimator.intercept_]
        return self.estimator.coefs_, self.estimator.intercepts_

    @property
    def network(self) -> Network:
        """The present weights, with the activation and the loss that the next step will use."""
        settings, (weights, biases) = self.settings, self._layers()
        if settings.is_perceptron:
            return Network(weights, biases, "step")
        activations = [settings.activation] * len(settings.hidden)
        slopes = [settings.slope] * len(settings.hidden)
        activations.append(self.estimator.out_activation_)
        return Network(weights, biases, activations, settings.loss, slopes=[*slopes, None])

    def edit(self, layer: int, source: int | None, unit: int, value: float) -> None:
        """Set a weight. The one from no source is the bias."""
        weights, biases = self._layers()
        if not 0 <= layer < len(weights):
            raise ValueError("The network has no such layer.")
        n_sources, n_units = weights[layer].shape
        if unit not in range(n_units) or source not in (None, *range(n_sources)):
            raise ValueError("The network has no such weight.")
        is_alone = self.settings.is_perceptron
        if source is None:
            biases[layer][unit] = value
            place = f"intercept_[{unit}]" if is_alone else f"intercepts_[{layer}][{unit}]"
        else:
            weights[layer][source, unit] = value
            place = f"coef_[{unit}, {source}]" if is_alone else f"coefs_[{layer}][{source}, {unit}]"
        self.script.assigned(place, value)

    def model_for_raw_rows(self) -> Estimator:
        """An estimator with these weights that takes rows as the data has them."""
        reader, network = self.rows.reader, self.network
        parameters = self._parameters() | {"categorical": reader.categorical}
        if not self.settings.is_perceptron:
            parameters["scale"] = reader.scale
        model = fit_clone(type(self.estimator)(**parameters), self.rows.planned, trains=False)
        if self.settings.is_perceptron:  # It keeps no scaling, so that goes into its weights.
            member = self.rows.record.members[0].copy()
            member.assign(network.parameters)
            (W,), (b,) = raw_layers(replace(self.rows.record, members=[member]))
            model.coef_, model.intercept_ = np.array(W.T, float), np.array(b, float)
        else:
            model.model_.members[0].assign(network.parameters)
        model.model_.history.samples = self.estimator.model_.history.samples
        return model
