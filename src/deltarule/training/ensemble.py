"""An ensemble: for each recipe a member on each fold, weighted by their out-of-fold errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deltarule import clock
from deltarule.data.metrics import METRICS, SQUARED_ERROR, Predictions, best_constant
from deltarule.engines.interface import Data, Engine, State
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture, Embedding, Layer
from deltarule.network.arrays import Array
from deltarule.network.losses import MEAN_AND_QUANTILES, target_matrix
from .loop import Loop, Partitions, Validation
from .memory import check_training_memory
from .mixing import Criterion
from .recipes import (
    LEVELS,
    SCREENED,
    SPREAD,
    Recipe,
    default_recipes,
    initial_member,
    without_quantiles,
)
from .run import Callbacks, History, Run
from .settings import Settings
from .whitening import Whitening

NOISY = 0.4  # The share of a constant's loss that is left, above which a target counts as noisy.
FINISHING_EPOCHS, FINISHING_RATE = 0.2, 0.15  # Of the epochs up to the peak, and of the rate.
SPREAD_LOSS, LEAST_SPREAD_GAIN = "gamma", 0.002


class FoldModels(NamedTuple):
    """One recipe's members, in the order of their folds."""

    recipe: Recipe
    members: list[Parameters]
    out_of_fold: Array  # (N, C): each row's outputs from the member that never trained on it.
    history: History
    peak: float  # How far through the planned run they scored best.
    was_cut_short: bool  # By the clock or a callback.
    share: float = 1.0  # In the ensemble.


class Visible(NamedTuple):
    """Which of the first layer's inputs each fold's members see (folds, inputs). An input that was
    chosen by a fold's validation rows would flatter its out-of-fold errors."""

    inputs: Array
    screened: Array | None = None  # For a screened recipe, if the table is wide.


@dataclass
class Ensemble:
    engine: Engine
    data: Data
    folds: Array  # (N,)
    visible: Visible
    head: Architecture  # The members' input stage, output layer and loss.
    prior: Array  # The outputs that they start with.
    random: np.random.RandomState
    callbacks: Callbacks = ()
    partitions: Partitions | None = None  # All the rows, if `data` is only a sample of them.
    whitening: Whitening | None = None  # That `fit` has applied to the data.

    def fit(
        self, recipes: Sequence[Recipe], deadline: float | None, n_whitened: int, finish: bool
    ) -> list[FoldModels]:
        """The recipes worth keeping. With no `recipes`, it takes some to suit the table.

        The first `n_whitened` columns of the data may be changed in place.
        """
        self.whitening = Whitening.fit(self.data.inputs.X[:, :n_whitened])
        if self.whitening:
            self.whitening.apply(self.data.inputs.X)
        fitted = self._mix(recipes, deadline)
        for models in fitted:
            if finish and not models.was_cut_short:
                self._finish(models, deadline)
        return list(map(self._for_prediction, fitted))

    def fit_spread(
        self, sizes: Array, weights: Array | None, seconds: float | None
    ) -> FoldModels | None:
        """After `fit`: small networks that predict the sizes of its errors, which are 1 on average.

        None if they do little better than that.
        """
        data = Data(self.data.inputs, np.ascontiguousarray(sizes, np.float32), weights)
        head = replace(self.head, layers=(Layer(sizes.shape[1], "exp"),), loss=SPREAD_LOSS)
        changes: Any = {"prior": sizes.mean(axis=0), "callbacks": (), "partitions": None}
        ensemble = replace(self, data=data, head=head, **changes)
        models = ensemble._fit_recipe(SPREAD, seconds, (0, 1))
        ours, constant = (
            ensemble._criterion.row_losses(y - sizes) for y in (models.out_of_fold, ensemble.prior)
        )
        gains = constant - ours
        is_clear = gains.mean() > max(gains.std() / len(gains) ** 0.5, LEAST_SPREAD_GAIN)
        return self._for_prediction(models) if is_clear else None

    def _for_prediction(self, models: FoldModels) -> FoldModels:
        members = map(without_quantiles, models.members)
        if self.whitening:
            members = map(self.whitening.folded_into, members)
        return models._replace(members=list(members))

    def _mix(self, recipes: Sequence[Recipe], deadline: float | None) -> list[FoldModels]:
        fitted: list[FoldModels] = []
        plan, done = recipes or self._default_plan(fitted), 0.0
        while len(fitted) < len(plan):
            costs = [recipe.cost(self.stage.width) for recipe in plan[len(fitted) :]]
            span = done, (done := done + (1 - done) * costs[0] / sum(costs))
            seconds = None if deadline is None else max(deadline - clock.now(), 1e-3)
            fitted.append(self._fit_recipe(plan[len(fitted)], seconds, span))
            if fitted[-1].was_cut_short:
                break
            plan = recipes or self._default_plan(fitted)
        residuals = [each.out_of_fold - self._criterion.true for each in fitted]
        shares = self._criterion.best_mix(np.array(residuals))
        return [t._replace(share=share) for t, share in zip(fitted, shares, strict=True) if share]

    def _finish(self, models: FoldModels, deadline: float | None) -> None:
        """Train the members a little more on all the rows, so that their own folds count too.

        The sooner they had begun to overfit, the less.
        """
        seconds = None if deadline is None else deadline - clock.now()
        if seconds is not None and seconds <= 0:
            return
        rows, members = np.arange(len(self.folds)), [member.copy() for member in models.members]
        full = self._settings(models.recipe, members[0].net, len(rows), seconds)
        wanted = FINISHING_EPOCHS * models.peak * full.epochs
        epochs, rate = max(1, round(wanted)), FINISHING_RATE * full.rate * min(1, wanted)
        settings = replace(full, epochs=epochs, rate=rate, keep_best=False)
        settings = replace(settings, dropout=0, input_dropout=0, weight_decay=0)
        run = Run([State.start(member, 0) for member in members], np.random.RandomState(0))
        Loop(self.engine, run, self.data, [rows] * len(members), settings).train(epochs)
        models.members[:] = members

    def _settings(
        self, recipe: Recipe, net: Architecture, n_rows: int, seconds: float | None
    ) -> Settings:
        settings = recipe.settings(net, n_rows, seconds)
        return replace(settings, bfloat16=self.engine.has_fast_bfloat16)

    def _default_plan(self, fitted: list[FoldModels]) -> list[Recipe]:
        first = [] if self.visible.screened is None else [SCREENED]
        peak = fitted[len(first)].peak if fitted[len(first) :] else 0.5
        return first + default_recipes(self.head.output.units, peak)

    @property
    def stage(self) -> Embedding:
        assert self.head.embedding is not None
        return self.head.embedding

    @cached_property
    def _held(self) -> list[Array]:
        return [np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1)]

    @cached_property
    def _criterion(self) -> Criterion:
        head, t = self.head, target_matrix(np, self.data.targets, self.head.output.units)
        loss = SQUARED_ERROR if head.loss == "cross_entropy" else (head.loss, head.loss_parameter)
        return Criterion(t, self.data.weights, loss)

    @property
    def _metric(self) -> str:
        return "neg_squared_error" if self._criterion.loss == SQUARED_ERROR else "neg_loss"

    @cached_property
    def _constant_score(self) -> float:
        t, weights, loss = self._criterion.true, self.data.weights, self._criterion.loss
        constant = Predictions(t, best_constant(t, weights, *loss), weights, loss=loss)
        return METRICS[self._metric].score(constant)

    @cached_property
    def _bin_means(self) -> Array:
        """The mean over the rows of each bin's share, without forming the shares."""
        stage, X = self.stage, self.data.inputs.X
        means = np.zeros((stage.n_bins, stage.n_binned))
        for c in range(stage.n_binned):
            positions = X[:, stage.n_plain + c]
            bins = positions.astype(int)
            counts = np.bincount(bins, minlength=stage.n_bins + 1)
            within = np.bincount(bins, positions - bins, minlength=stage.n_bins + 1)
            means[:, c] = (len(X) - np.cumsum(counts) + within)[:-1] / len(X)
        return means

    def _predictions(self, fold: int, member: Parameters) -> Predictions:
        held = self._criterion.take(rows := self._held[fold])
        return Predictions(held.true, self._outputs(member, rows), held.weights, loss=held.loss)

    def _outputs(self, member: Parameters, rows: Array) -> Array:
        return self.engine.forward(member, self.data.inputs, rows)[:, : self.head.output.units]

    def _fit_recipe(
        self, recipe: Recipe, seconds: float | None, span: tuple[float, float]
    ) -> FoldModels:
        engine, random = self.engine, self.random
        net, prior = recipe.architecture(self.head), self.prior
        if net.loss == MEAN_AND_QUANTILES:
            t, weights = self.data.targets[:, 0], self.data.weights
            prior = np.append(prior, np.quantile(t, LEVELS, weights=weights, method="inverted_cdf"))
        check_training_memory(net, np.float32, members=len(self._held), keep_best=True)
        every, few = self.visible
        visible = few if recipe.screened and few is not None else every
        members = [initial_member(net, self._bin_means, prior, v, random) for v in visible]
        states = [State.start(member, random.randint(2**31)) for member in members]
        run = Run(states, np.random.RandomState(random.randint(2**31)))
        rows = [np.flatnonzero(self.folds != fold) for fold in range(len(members))]
        n_rows = self.partitions.n_rows if self.partitions else len(self.folds)
        settings = self._settings(recipe, net, n_rows, seconds)
        if net.output.activation != "exp":  # A deviance swings too widely at the peak rate to tell.
            settings = replace(settings, noisy_score=NOISY * self._constant_score)
        validation = Validation(self._metric, self._predictions)
        loop = Loop(engine, run, self.data, rows, settings, validation, self.callbacks, span)
        (self.partitions.take_over(loop) if self.partitions else loop).train(settings.epochs)
        out_of_fold = np.empty((len(self.folds), self.head.output.units), np.float32)
        for member, held in zip(members, self._held, strict=True):
            out_of_fold[held] = self._outputs(member, held)
        peak = int(np.argmax(run.history.scores)) / settings.epochs
        cut_short = run.stopped and not settings.is_overfitting_noise(run.history)
        return FoldModels(recipe, members, out_of_fold, run.history, peak, cut_short)
