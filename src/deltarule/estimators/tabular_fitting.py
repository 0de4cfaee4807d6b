"""How the Tabular models are fitted: from a raw table to an ensemble of networks."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.data.counts import expanded
from deltarule.data.dataset import Dataset
from deltarule.data.encoding import Encoding
from deltarule.data.exposure import ExposureEncoder
from deltarule.data.metrics import best_constant
from deltarule.data.outliers import with_clipped_targets
from deltarule.data.ranking import THRESHOLD_RULES
from deltarule.data.screening import Screen, screen
from deltarule.data.splits import fold_numbers
from deltarule.data.steps import with_steps
from deltarule.data.targets import class_weights, is_mostly_zero, weighted
from deltarule.data.timeline import Timeline
from deltarule.engines import engine_for
from deltarule.engines.parameters import Parameters
from deltarule.model.calibration import scaled_errors, tempered
from deltarule.model.decision import best_thresholds, decide
from deltarule.model.evaluation import Evaluation, record_training_score
from deltarule.model.record import Model
from deltarule.model.references import fit_references
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.training.ensemble import Ensemble, FoldModels, Visible
from deltarule.training.recipes import Recipe
from . import forecast
from .base import Estimator, FitOptions
from .inputs import in_memory, with_model_exposure
from .rules import RECIPE_RULES, check
from .tabular_head import Head

ROWS_FOR_IMPORTANCES = 5000
PERIODS_FOR_A_FOLD = 5
ROWS_FOR_A_SPREAD = 100
BACKTEST_SHARE, SPREAD_SHARE = 0.1, 0.05  # Of a time limit.
_SHARED_WITH_A_BACKTEST = "categorical", "loss", "tweedie_power", "n_threads", "device"


class BaseTabular(Estimator):
    _is_tabular = True

    def _head(self, data: Dataset, rates: Dataset) -> Head:
        raise NotImplementedError

    def permutation_importances(
        self, X: Any, y: Any, n_repeats: int = 3, exposure: Any = None
    ) -> "pd.Series[float]":
        """How much the error rises when each column is shuffled, the largest first.

        The error is the log loss, or a regressor's RMSE, MAE or deviance, as suits its loss.
        Give it rows that the model was not trained on. It uses up to 5,000 of them, and shuffles
        each column `n_repeats` times.
        """
        X = with_model_exposure(X, exposure, self._fitted().encoding)
        evaluation = Evaluation.of(self.model_, *in_memory(X, y, None))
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
        exposure = ExposureEncoder.of(data)
        rates = exposure.rates(data) if exposure else data
        head, chosen = self._head(data, rates), screen(rates, folds)
        encoding = self._new_encoding(rates, chosen and [*chosen.kept], folds, exposure)
        encoding, steps = with_steps(encoding, rates, folds, random)
        visible = _visible(encoding, steps, chosen)

        # Until there are members, a network with no hidden layer says what they take and give.
        net = Architecture(encoding.width, (head.layer,), *head.loss, encoding.embedding)
        if data.task == "regression":
            baseline = best_constant(rates.y, rates.weights, *head.loss)
        parts: Any = {"members": [Parameters(net, np.float32)], "output": head.output}
        if data.task == "classification" and data.n_outputs == 2:
            parts["best_thresholds"] = dict.fromkeys(THRESHOLD_RULES, (0.5, 0.5))
        model = self.model_ = self._new_model(data, encoding, **parts, baseline=baseline)
        timeline = Timeline.of(data)
        is_forecast = data.times is not None or bool(timeline and timeline.is_in_order)
        if timeline and (data.task != "regression" or timeline.column not in encoding.used_columns):
            timeline = None
        model.trend = forecast.trend(rates, timeline, model) if timeline and is_forecast else None

        batch = model.engine_data(data, self._training_matrix(encoding, data, None))
        callbacks = self._callbacks(options, data.fingerprint)
        running = random, callbacks, self._partitions(data, folds, by_class, mean_weight)
        engine = engine_for(self.device, self.n_threads)
        ensemble = Ensemble(engine, batch, folds, visible, net, head.prior, *running)
        limit = min(filter(None, (self.time_limit, options.seconds)), default=None)
        timeline = timeline if options.is_final else None
        deadline = limit and options.started + limit * (1 - BACKTEST_SHARE * bool(timeline))
        # In a forecast, columns may drift apart, and a closer fit to the past does not help.
        is_plain = not (is_forecast or data.is_partitioned)
        # Nor does it with rare events, where it makes the lowest rates too low.
        has_rare_events = head.layer.activation == "exp" and is_mostly_zero(data)
        fitted = ensemble.fit(
            [Recipe(**changes) for changes in self.recipes or ()],
            deadline,
            n_whitened=encoding.n_values if is_plain and not chosen else 0,
            finish=is_plain and not (options.is_trial or has_rare_events),
        )
        outputs = self._adopt_members(fitted, data)
        if data.task != "regression":
            self._calibrate_classes(outputs, data, by_class)
        else:
            self.out_of_fold_: Array = model.output.predictions(outputs)
            if options.is_final:
                self._calibrate_errors(outputs, data, ensemble, limit and limit * SPREAD_SHARE)
        if data.is_expanded and not given.is_expanded:  # Each row gets its individuals' mean.
            means = pd.DataFrame(self.out_of_fold_).groupby(data.ids).mean().to_numpy()
            self.out_of_fold_ = means.reshape(-1, *self.out_of_fold_.shape[1:])
        if timeline:
            small = partial(self._small_model, random, limit and limit * BACKTEST_SHARE)
            model.output = replace(model.output, horizon=forecast.backtest(data, timeline, small))
        if options.is_final:
            record_training_score(model, given)

    def _small_model(
        self, random: np.random.RandomState, seconds: float | None, data: Dataset
    ) -> Model:
        small: Self = self._own_class()(n_folds=2, recipes=[{}], random_state=random.randint(2**31))
        small.set_params(**{name: getattr(self, name) for name in _SHARED_WITH_A_BACKTEST})
        small._fit(data, FitOptions(seconds=seconds, is_final=False))
        return small.model_

    def _adopt_members(self, fitted: list[FoldModels], data: Dataset) -> Array:
        """Returns their out-of-fold outputs."""
        model, leading = self.model_, max(fitted, key=lambda each: each.share)
        model.members = [member for each in fitted for member in each.members]
        model.member_weights = [float(e.share) / len(e.members) for e in fitted for _ in e.members]
        model.history, self.recipes_ = leading.history, [asdict(each.recipe) for each in fitted]
        model.references = fit_references(model, data.X)
        self._adopt(model)
        del self._text_scores  # No later fit goes on from this one.
        return model.adjusted(np.sum([e.share * e.out_of_fold for e in fitted], axis=0), data.X)

    def _calibrate_classes(self, outputs: Array, data: Dataset, by_class: Array | None) -> None:
        model = self.model_
        model.output = tempered(model.output, outputs, data)
        self.out_of_fold_ = model.output.probabilities(outputs)
        if model.best_thresholds:
            if by_class is not None:  # A threshold is judged on the rows as they come.
                data = replace(data, weights=data.weights / by_class[data.y])
            model.best_thresholds = best_thresholds(self.out_of_fold_, data)
        decide(model, *self._decision())

    def _calibrate_errors(
        self, outputs: Array, data: Dataset, ensemble: Ensemble, seconds: float | None
    ) -> None:
        model = self.model_

        def fit_spread(sizes: Array) -> Array | None:
            is_worthwhile = len(sizes) >= ROWS_FOR_A_SPREAD and np.ptp(sizes) > 0
            found = ensemble.fit_spread(sizes, data.weights, seconds) if is_worthwhile else None
            model.spread = found.members if found else []
            return found.out_of_fold if found else None

        errors = scaled_errors(model.output.numbers(outputs), data, self.n_folds, fit_spread)
        model.output = replace(model.output, errors=errors)


def _visible(encoding: Encoding, steps: Array, chosen: Screen | None) -> Visible:
    """Each fold sees its own thresholds and, of a wide table, its own columns."""
    inputs = np.ones((len(steps), len(encoding.sources)), bool)
    inputs[:, encoding.steps] = steps
    if chosen is None:
        return Visible(inputs)
    return Visible(*(inputs & columns[encoding.sources].to_numpy() for columns in chosen))
