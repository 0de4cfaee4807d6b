"""TabularClassifier and TabularRegressor: a raw table in, an ensemble of networks out."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.data.counts import expanded
from deltarule.data.dataset import Dataset
from deltarule.data.encoding import Encoding
from deltarule.data.outliers import with_clipped_targets
from deltarule.data.screening import Screen, screen
from deltarule.data.splits import fold_numbers
from deltarule.data.targets import class_weights, weighted
from deltarule.data.thresholds import with_steps
from deltarule.data.timeline import Timeline
from deltarule.engines import engine_for
from deltarule.engines.parameters import Parameters
from deltarule.model.calibration import calibrated
from deltarule.model.evaluation import Evaluation
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.model.scaling import Scaling
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.arrays import Array
from deltarule.training.ensemble import Ensemble, FoldModels, Visible
from deltarule.training.recipes import Recipe
from deltarule.training.run import Callbacks
from . import forecast
from .base import Estimator, FitOptions, ProbabilisticClassifier, Regressor
from .docstrings import with_shared_parts
from .inputs import by_partition, in_memory
from .rules import RECIPE_RULES, check

ROWS_FOR_IMPORTANCES = 5000
PERIODS_FOR_A_FOLD = 5
BACKTEST_SHARE = 0.1  # Of a time limit.


class BaseTabular(Estimator):
    _is_tabular = True

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Train on a table as it is, and return the estimator.

        Parameters
        ----------
        X : pandas, polars, Arrow or Dask frame, array, or list of dicts
            Numbers, categories, free text, dates and missing values. Cells such as "1,197 cc" or
            "31/01/2024" are read as a file's would be.
        y : array of shape (rows,) or (rows, outputs)
        sample_weight : array of shape (rows,), optional
        groups : column name or array of shape (rows,), optional
            The subject of each row. A subject's rows stay within one validation fold. A column of
            groups is not an input.
        time : column name or array of shape (rows,), optional
            Dates or numbers that order the rows. The folds are then made of whole periods, and a
            regression follows a steady trend past them. A column of times is still an input.
        """
        return self._fit_arguments(X, y, sample_weight, groups, time)

    def permutation_importances(self, X: Any, y: Any, n_repeats: int = 3) -> "pd.Series[float]":
        """How much the log loss or RMSE rises when each column is shuffled, the largest first.

        Give it rows that the model was not trained on. It uses up to 5,000 of them, and shuffles
        each column `n_repeats` times.
        """
        evaluation = Evaluation.of(self._fitted(), *in_memory(X, y, None))
        return evaluation.sample(ROWS_FOR_IMPORTANCES).permutation_importances(n_repeats)

    def _check_parameters(self, incremental: bool = False) -> None:
        super()._check_parameters()
        for changes in self.recipes or ():
            if unknown := changes.keys() - RECIPE_RULES.keys():
                known = ", ".join(RECIPE_RULES)
                raise ValueError(f"A recipe has no {unknown.pop()!r}. It has: {known}.")
            check(changes, RECIPE_RULES)

    def _fit(self, data: Dataset, options: FitOptions) -> None:
        given, data = data, expanded(with_clipped_targets(data))
        by_class = class_weights(vars(self).get("class_weight"), data, data.weights)
        baseline, data, mean_weight = data.prior(data.weights), weighted(data, by_class), 1.0
        if len(data) < 2:
            raise ValueError("One sample is too few: with n_samples=1 none is left to validate on.")
        if data.weights is not None:
            mean_weight = data.weights.mean()
            data = replace(data, weights=(data.weights / mean_weight).astype(np.float32))
        # Periods are dealt to the folds in turn, so that every member sees early and late ones.
        n_parts = self.n_folds * (1 if data.times is None else PERIODS_FOR_A_FOLD)
        folds = fold_numbers(data, n_parts, random := self._random()) % self.n_folds
        chosen = screen(data, folds)
        encoding = self._new_encoding(data, chosen and [*chosen.kept], folds)
        encoding, steps = with_steps(encoding, data, folds, random)
        visible = _visible(encoding, steps, chosen)

        # Until there are members, a network with no hidden layer says what they take and give.
        output, layer, loss, biases = _head(data)
        head = Architecture(encoding.width, (layer,), loss, embedding=encoding.embedding)
        parts = {"members": [Parameters(head, np.float32)], "output": output, "baseline": baseline}
        model = self.model_ = self._new_model(data, encoding, **parts)
        timeline = Timeline.of(data)
        is_forecast = data.times is not None or bool(timeline and timeline.is_in_order)
        if timeline and (data.task != "regression" or timeline.column not in encoding.used_columns):
            timeline = None
        model.trend = forecast.trend(data, timeline, model) if timeline and is_forecast else None

        batch = model.engine_data(data, self._training_matrix(encoding, data, None))
        callbacks = self._callbacks(options, data.fingerprint)
        running = random, callbacks, self._partitions(data, folds, by_class, mean_weight)
        engine = engine_for(self.device, self.n_threads)
        ensemble = Ensemble(engine, batch, folds, visible, head, biases, *running)
        limit = min(filter(None, (self.time_limit, options.seconds)), default=None)
        timeline = timeline if options.is_final else None
        deadline = limit and options.started + limit * (1 - BACKTEST_SHARE * bool(timeline))
        # In a forecast, columns may drift apart, and a closer fit to the past does not help.
        is_plain = not (is_forecast or data.is_partitioned)
        fitted = ensemble.fit(
            [Recipe(**changes) for changes in self.recipes or ()],
            deadline,
            n_whitened=encoding.n_values if is_plain and not chosen else 0,
            finish=is_plain and not options.is_trial,
        )
        self._adopt_members(fitted, data)
        if data.is_expanded and not given.is_expanded:  # Each row gets its individuals' mean.
            means = pd.DataFrame(self.out_of_fold_).groupby(data.ids).mean().to_numpy()
            self.out_of_fold_: Array = means.reshape(-1, *self.out_of_fold_.shape[1:])
        if timeline:
            small = partial(self._small_model, random, limit and limit * BACKTEST_SHARE)
            model.output = replace(model.output, horizon=forecast.backtest(data, timeline, small))

    def _small_model(
        self, random: np.random.RandomState, seconds: float | None, data: Dataset
    ) -> Model:
        small = TabularRegressor(n_folds=2, recipes=[{}], random_state=random.randint(2**31))
        small.set_params(categorical=self.categorical, n_threads=self.n_threads, device=self.device)
        small._fit(data, FitOptions(seconds=seconds, is_final=False))
        return small.model_

    def _adopt_members(self, fitted: list[FoldModels], data: Dataset) -> None:
        outputs = np.sum([each.share * each.out_of_fold for each in fitted], axis=0)
        outputs = self.model_.with_trend(outputs, data.X)
        model, leading = self.model_, max(fitted, key=lambda each: each.share)
        model.members = [member for each in fitted for member in each.members]
        model.member_weights = [float(e.share) / len(e.members) for e in fitted for _ in e.members]
        model.output, model.history = calibrated(model.output, outputs, data), leading.history
        self._adopt(model)
        del self._text_scores  # No later fit goes on from this one.
        self.recipes_ = [asdict(each.recipe) for each in fitted]
        read = model.output.probabilities if model.has_probabilities else model.output.predictions
        self.out_of_fold_ = read(outputs)


@with_shared_parts
class TabularClassifier(ProbabilisticClassifier, BaseTabular):
    """An ensemble of networks that predicts a class from a raw table, with no tuning.

    It takes numbers, categories, text, dates and missing values as they are, and its probabilities
    are calibrated on out-of-fold predictions. A y of several columns of 0 and 1 is multilabel.

    Parameters
    ----------
    {categorical}
    {class_weight}
    {tabular}
    {running}

    Attributes
    ----------
    classes_ : ndarray
        The class labels, sorted.
    {tabular_fitted}
    {fitted}

    Examples
    --------
    >>> table = deltarule.read_table("penguins.csv")
    >>> species = table.pop("species")
    >>> model = TabularClassifier(random_state=0).fit(table, species)
    >>> model.predict_proba(table[:2])
    """

    def __init__(
        self,
        *,
        categorical: Sequence[str] | None = None,
        class_weight: dict[Any, float] | str | None = None,
        time_limit: float | None = None,
        n_folds: int = 5,
        recipes: Sequence[dict[str, Any]] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())


@with_shared_parts
class TabularRegressor(Regressor, BaseTabular):
    """An ensemble of networks that predicts a number, or several, from a raw table.

    It takes numbers, categories, text, dates and missing values as they are, needs no tuning, and
    gives prediction intervals. It minimises squared error, and extrapolates only a trend in time.

    Parameters
    ----------
    {categorical}
    {tabular}
    {running}

    Attributes
    ----------
    {tabular_fitted}
    {fitted}

    Examples
    --------
    >>> table = deltarule.read_table("houses.csv")
    >>> price = table.pop("price")
    >>> model = TabularRegressor(random_state=0).fit(table, price)
    >>> model.predict({"rooms": 3, "town": "Leeds"}), model.predict_interval(table[:2], 0.9)
    """

    def __init__(
        self,
        *,
        categorical: Sequence[str] | None = None,
        time_limit: float | None = None,
        n_folds: int = 5,
        recipes: Sequence[dict[str, Any]] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @by_partition
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Lower and upper bounds that should hold the share `coverage` of the true values.

        They come from the out-of-fold errors of predictions of about that size. For a date past
        training's they come from a backtest, and widen with the distance. The shape is (rows, 2),
        or (rows, outputs, 2).
        """
        model, rows = self._fitted(), self._read(X)
        bounds = model.interval(rows, model.forward(rows, n_threads=self.n_threads), coverage)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds


def _visible(encoding: Encoding, steps: Array, chosen: Screen | None) -> Visible:
    """Each fold sees its own thresholds and, of a wide table, its own columns."""
    inputs = np.ones((len(steps), len(encoding.sources)), bool)
    inputs[:, encoding.steps] = steps
    if chosen is None:
        return Visible(inputs)
    return Visible(*(inputs & columns[encoding.sources].to_numpy() for columns in chosen))


def _head(data: Dataset) -> tuple[OutputMap, Layer, str, Array]:
    """The output map, the output layer, the loss, and the biases that predict the prior."""
    output, units = OutputMap(data.task, data.prior(data.weights), data.labels), data.n_outputs
    if data.task == "regression":
        scaling = Scaling.fit(data.y, np.arange(len(data)))
        output = replace(output, scaling=scaling, nonnegative=bool(data.y.min() >= 0))
        return output, Layer(units, "identity"), "squared_error", scaling.apply(output.prior)
    shares = output.prior.clip(1e-6, 1 - 1e-6)
    if data.task == "classification" and units > 2:
        return output, Layer(units, "softmax"), "cross_entropy", np.log(shares)
    shares = shares if data.task == "multilabel" else shares[1:]
    return output, Layer(len(shares), "logistic"), "cross_entropy", np.log(shares / (1 - shares))
