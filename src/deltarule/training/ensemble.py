"""An ensemble: for each recipe a member on each fold, weighted by their out-of-fold errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from deltarule import clock
from deltarule.data.metrics import METRICS, SQUARED_ERROR, Predictions, best_constant
from deltarule.engines.interface import Data, Engine, HeldRows, State
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture, Embedding, Layer
from deltarule.network.arrays import Array
from deltarule.network.losses import MEAN_AND_QUANTILES, target_matrix
from .input_map import InputMap
from .loop import Loop, Partitions, Validation
from .memory import check_training_memory
from .mixing import Criterion, apportioned
from .portfolio import SCREENED, SPREAD, default_recipes
from .recipes import LEVELS, Recipe, initial_member, without_quantiles
from .run import Callbacks, History, Run
from .settings import Settings

NOISY = 0.4  # The share of a constant's loss that is left, above which a target counts as noisy.
FINE_TUNING_EPOCHS, FINE_TUNING_RATE = 0.2, 0.15  # Of the epochs up to the peak, and of the rate.
SPREAD_LOSS, LEAST_SPREAD_GAIN = "gamma", 0.002


class FoldModels(NamedTuple):
    """One recipe's members: at first, one for each fold."""

    recipe: Recipe
    members: list[Parameters]
    out_of_fold: Array  # For each validated row, the outputs of those that never trained on it.
    history: History
    peak: float  # How far through the planned run they scored best.
    was_cut_short: bool  # By the clock or a callback.
    done: float  # The share of the whole fit that was over once they were.
    share: float = 1.0  # In the ensemble.


class Split(NamedTuple):
    """Each member's rows to train on, and to be validated on."""

    training: list[Array]
    held: list[Array]

    @classmethod
    def of_folds(cls, folds: Array) -> "Split":
        masks = [folds == fold for fold in range(folds.max() + 1)]
        return cls([np.flatnonzero(~m) for m in masks], [np.flatnonzero(m) for m in masks])


class FoldFeatureMasks(NamedTuple):
    """Which of the first layer's inputs each fold's members see (folds, inputs). An input that was
    chosen by a fold's validation rows would flatter its out-of-fold errors."""

    inputs: Array
    screened: Array | None = None  # For a screened recipe, if the table is wide.

    def showing(self, places: Array) -> "FoldFeatureMasks":
        """With these inputs seen by all."""
        is_shown = np.isin(np.arange(self.inputs.shape[1]), places)
        screened = None if self.screened is None else self.screened | is_shown
        return FoldFeatureMasks(self.inputs | is_shown, screened)


@dataclass(frozen=True, eq=False)
class Ensemble:
    engine: Engine
    data: Data
    split: Split
    masks: FoldFeatureMasks
    head: Architecture  # The members' input stage, output layer and loss.
    prior: Array  # The outputs that they start with.
    random: np.random.RandomState
    recipes: Sequence[Recipe] = ()  # With none, it takes some to suit the table,
    preset: str = "default"  # under this preset.
    callbacks: Callbacks = ()
    partitions: Partitions | None = None  # All the rows, if `data` is only a sample of them.
    input_map: InputMap | None = None  # That has been applied to the data.
    # If each member must have its own copy of its training rows: the copies, and each one's rows.
    own_rows: tuple[Data, list[Array]] | None = None

    def fit_next(self, fitted: list[FoldModels], deadline: float | None) -> FoldModels:
        """The recipe that follows those that have been `fitted`."""
        left = self._recipes[len(fitted) :]
        costs = [recipe.cost(self._n_rows, self.stage.width) for recipe in left]
        done = fitted[-1].done if fitted else 0.0
        return self._fit_recipe(
            left[0], deadline, (done, done + (1 - done) * costs[0] / sum(costs))
        )

    def fit_again(self, models: FoldModels, deadline: float | None) -> FoldModels:
        """The recipe of another ensemble's `models`."""
        span = models.done, models.done + models.done * (1 - models.done)
        return self._fit_recipe(models.recipe, deadline, span)

    def fit_rest(self, first: FoldModels, deadline: float | None) -> list[FoldModels]:
        fitted = [first]
        while len(fitted) < len(self._recipes) and not fitted[-1].was_cut_short:
            fitted.append(self.fit_next(fitted, deadline))
        return fitted

    def error(self, models: FoldModels) -> float:
        """Out of fold."""
        return self._judge.error(models.out_of_fold - self._judge.true)

    def mixed(self, fitted: list[FoldModels], for_a_fold: int) -> list[FoldModels]:
        """The recipes worth keeping, with the shares that give the least out-of-fold error.

        In all they keep so many members `for_a_fold`, and those with small shares the fewest. Each
        goes on round the folds from where the last left off.
        """
        residuals = [each.out_of_fold - self._judge.true for each in fitted]
        shares, n_folds = self._judge.best_mix(np.array(residuals)), len(self.split.held)
        counts = apportioned(shares, for_a_fold * n_folds, n_folds)
        shares, folds, kept = shares / shares[counts > 0].sum(), cycle(range(n_folds)), []
        for each, share, count in zip(fitted, shares, counts, strict=True):
            if members := [each.members[fold] for fold in sorted(islice(folds, count))]:
                kept.append(each._replace(members=members, share=share))
        return kept

    def fine_tuned(self, models: FoldModels, deadline: float | None) -> FoldModels:
        """The members after a little more training on all the rows, so that their folds count too.

        The number of epochs is in proportion to their best epoch, and they are regularised as they
        were then.
        """
        if models.was_cut_short or (deadline is not None and deadline <= clock.now()):
            return models
        members = [member.copy() for member in models.members]
        full = self._settings(models.recipe, members[0].net, deadline)
        wanted = FINE_TUNING_EPOCHS * models.peak * full.epochs
        epochs, rate = max(1, round(wanted)), FINE_TUNING_RATE * full.rate * min(1, wanted)
        (strength,) = full.strength(np.array([models.peak]))
        settings = replace(
            full,
            epochs=epochs,
            rate=rate,
            keep_best=False,
            dropout=strength * full.dropout,
            input_dropout=strength * full.input_dropout,
            weight_decay=strength * full.weight_decay,
        )
        run = Run(
            [State.start(each, at) for at, each in enumerate(members)], np.random.RandomState(0)
        )
        loop = Loop(self.engine, run, self.data, [self._training] * len(members), settings)
        (self.partitions.take_over(loop, all_rows=True) if self.partitions else loop).train(epochs)
        return models._replace(members=members)

    def mean_outputs(self, fitted: list[FoldModels], rows: Array) -> Array:
        """Of all the members, by their shares."""
        total = np.zeros((len(rows), self.head.output.units))
        for each in fitted:
            for member in each.members:
                total += self._outputs(member, rows) * (each.share / len(each.members))
        return total

    def fit_spread(
        self, sizes: Array, weights: Array | None, deadline: float | None
    ) -> FoldModels | None:
        """Small networks that predict the `sizes` of the errors, which are 1 on average.

        None if they do little better than that.
        """
        ensemble = replace(
            self,
            data=Data(self.data.inputs, np.ascontiguousarray(sizes, np.float32), weights),
            head=replace(
                self.head, layers=(Layer(sizes.shape[1], "exp"),), loss=SPREAD_LOSS, signs=()
            ),
            prior=sizes.mean(axis=0),
            callbacks=(),
            partitions=None,
            own_rows=None,
        )
        models = ensemble._fit_recipe(SPREAD, deadline, (0, 1))
        ours, constant = (
            ensemble._criterion.row_losses(y - sizes) for y in (models.out_of_fold, ensemble.prior)
        )
        gains = constant - ours
        is_clear = gains.mean() > max(gains.std() / len(gains) ** 0.5, LEAST_SPREAD_GAIN)
        return models if is_clear else None

    def for_prediction(self, models: FoldModels) -> list[Parameters]:
        """The members without what served only their training."""
        members = map(without_quantiles, models.members)
        return list(map(self.input_map.folded_into, members) if self.input_map else members)

    def _settings(self, recipe: Recipe, net: Architecture, deadline: float | None) -> Settings:
        seconds = None if deadline is None else max(deadline - clock.now(), 1e-3)
        settings = recipe.settings(net, self._n_rows, seconds)
        return replace(settings, bfloat16=self.engine.has_fast_bfloat16)

    @cached_property
    def _recipes(self) -> Sequence[Recipe]:
        first = [] if self.masks.screened is None else [SCREENED]
        found = self.recipes or first + default_recipes(self.preset, self._n_rows, self.stage.width)
        return [each.for_constraints() for each in found] if self.head.signs else found

    @property
    def _n_rows(self) -> int:
        return self.partitions.n_rows if self.partitions else len(self._training)

    @property
    def stage(self) -> Embedding:
        assert self.head.embedding is not None
        return self.head.embedding

    @cached_property
    def _training(self) -> Array:
        """The rows that any member trains on."""
        return np.flatnonzero(np.bincount(np.concatenate(self.split.training)))

    @cached_property
    def _validated(self) -> Array:
        return np.flatnonzero(np.bincount(np.concatenate(self.split.held)))

    @cached_property
    def _judge(self) -> Criterion:
        """Of out-of-fold outputs."""
        return self._criterion.take(self._validated)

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
        t, weights, loss = self._judge.true, self._judge.weights, self._judge.loss
        constant = Predictions(t, best_constant(t, weights, *loss), weights, loss=loss)
        return METRICS[self._metric].score(constant)

    @cached_property
    def _bin_means(self) -> Array:
        """The mean over the rows of each bin's share, without forming the shares."""
        stage, X = self.stage, self.data.inputs.X[: len(self._training)]
        means = np.zeros((stage.n_bins, stage.n_binned))
        for c in range(stage.n_binned):
            positions = X[:, stage.n_plain + c]
            bins = positions.astype(int)
            counts = np.bincount(bins, minlength=stage.n_bins + 1)
            within = np.bincount(bins, positions - bins, minlength=stage.n_bins + 1)
            means[:, c] = (len(X) - np.cumsum(counts) + within)[:-1] / len(X)
        return means

    def _predictions(self, fold: int, outputs: Array) -> Predictions:
        held, units = self._criterion.take(self.split.held[fold]), self.head.output.units
        return Predictions(held.true, outputs[:, :units], held.weights, loss=held.loss)

    def _outputs(self, member: Parameters, rows: Array) -> Array:
        return self.engine.forward(member, self.data.inputs, rows)[:, : self.head.output.units]

    def _start(self, recipe: Recipe) -> Run:
        net, prior, n_members = recipe.architecture(self.head), self.prior, len(self.split.held)
        if net.loss == MEAN_AND_QUANTILES:
            rows = self._criterion.take(self._training)
            quantiles = np.quantile(
                rows.true[:, 0], LEVELS, weights=rows.weights, method="inverted_cdf"
            )
            prior = np.append(prior, quantiles)
        check_training_memory(net, np.float32, members=n_members, keep_best=True)
        every, few = self.masks
        masks = islice(cycle(few if recipe.screened and few is not None else every), n_members)
        start = partial(initial_member, net, self._bin_means, prior)
        members = [start(mask, recipe.frequency, self.random) for mask in masks]
        states = [State.start(member, self.random.randint(2**31)) for member in members]
        return Run(states, np.random.RandomState(self.random.randint(2**31)))

    def _fit_recipe(
        self, recipe: Recipe, deadline: float | None, span: tuple[float, float]
    ) -> FoldModels:
        run = self._start(recipe)
        members = [state.parameters for state in run.states]
        settings = self._settings(recipe, members[0].net, deadline)
        # A deviance swings too widely at the peak rate to tell that a run is futile.
        if recipe.early_stopping and self.head.output.activation != "exp":
            settings = replace(settings, noisy_score=NOISY * self._constant_score)
        held = HeldRows(self.data.inputs, self.split.held)
        validation = Validation(self._metric, held, self._predictions)
        data, rows = self.own_rows or (self.data, self.split.training)
        loop = Loop(self.engine, run, data, rows, settings, validation, self.callbacks, span)
        (self.partitions.take_over(loop) if self.partitions else loop).train(settings.epochs)
        peak = int(np.argmax(run.history.scores)) / settings.epochs if settings.keep_best else 1
        cut_short = run.stopped and not settings.is_overfitting_noise(run.history)
        out_of_fold = self._out_of_fold(members)
        return FoldModels(recipe, members, out_of_fold, run.history, peak, cut_short, span[1])

    def _out_of_fold(self, members: list[Parameters]) -> Array:
        totals = np.zeros((len(self.data.targets), self.head.output.units), np.float32)
        counts = np.zeros((len(totals), 1), np.float32)
        for member, held in zip(members, self.split.held, strict=True):
            totals[held] += self._outputs(member, held)
            counts[held] += 1
        return np.asarray(totals[self._validated] / counts[self._validated])
