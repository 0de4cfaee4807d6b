"""TabularClassifier and TabularRegressor: a raw table in, an ensemble of networks out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from deltarule.model import quantiles
from deltarule.network.arrays import Array
from deltarule.training.run import Callbacks
from .docstrings import with_shared_parts
from .inputs import by_partition, validation_pair, with_exposure, with_model_exposure
from .rules import RULES, one_of
from .tabular_fitting import BaseTabular
from .tasks import ProbabilisticClassifier, Regressor


@with_shared_parts
class TabularClassifier(ProbabilisticClassifier, BaseTabular):
    """An ensemble of networks that predicts a class from a raw table, with no tuning.

    It takes numbers, categories, text, dates and missing values as they are, and its probabilities
    are calibrated on out-of-fold predictions. A y of several columns of 0 and 1 is multilabel.

    Parameters
    ----------
    {categorical}
    {class_weight}
    {pos_label}
    threshold : float, "f1" or "balanced_accuracy", default=None
        The probability above which the positive class of two is predicted, or the measure to
        choose it by on out-of-fold rows. It can be changed after `fit`, and is in `threshold_`.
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
        pos_label: Any = None,
        threshold: float | str | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        preset: str = "default",
        time_limit: float | None = None,
        n_folds: int = 5,
        cv: Any = None,
        counts: bool | None = None,
        duplicates: bool | None = None,
        recipes: Sequence[dict[str, Any]] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @with_shared_parts
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on a table as it is, and return the estimator.

        Parameters
        ----------
        {tabular_rows}
        {validation_rows}
        """
        validation = validation_pair(X_val, y_val)
        return self._fit_arguments(X, y, sample_weight, groups, time, validation=validation)


@with_shared_parts
class TabularRegressor(Regressor, BaseTabular):
    """An ensemble of networks that predicts a number, or several, from a raw table.

    It takes numbers, categories, text, dates and missing values as they are, needs no tuning, and
    gives prediction intervals. Like trees it extrapolates little, except along a trend in time or
    a column that moves with time.

    Parameters
    ----------
    loss : str, default="auto"
        "squared_error"; "absolute_error", for the median; "poisson", for counts; "tweedie", for
        amounts that are often 0; or "gamma", for amounts above 0. "auto" is squared error, unless
        the target is never negative and is mostly 0 or has an exposure.
    {tweedie_power}
    trend : bool, default=None
        Whether a trend in time is carried on past the training rows. By default backtests decide.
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

    _rules = RULES | {
        "loss": one_of("auto", "squared_error", "absolute_error", "poisson", "tweedie", "gamma")
    }
    # An exposure that is given is always meant, so scikit-learn routes it without being asked.
    __metadata_request__fit: ClassVar = {"exposure": True}
    __metadata_request__predict: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}

    def __init__(
        self,
        *,
        loss: str = "auto",
        tweedie_power: float = 1.5,
        trend: bool | None = None,
        categorical: Sequence[str] | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        preset: str = "default",
        time_limit: float | None = None,
        n_folds: int = 5,
        cv: Any = None,
        counts: bool | None = None,
        duplicates: bool | None = None,
        recipes: Sequence[dict[str, Any]] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @with_shared_parts
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        exposure: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on a table as it is, and return the estimator.

        Parameters
        ----------
        {tabular_rows}
        exposure : column name or array of shape (rows,), optional
            The time or size that the target is proportional to. The model learns a rate, and
            multiplies it by each row's exposure. A column of exposures is not an input.
        {validation_rows}
        """
        X, column = with_exposure(X, exposure)
        rows, validation = (X, y, sample_weight, groups, time), validation_pair(X_val, y_val)
        return self._fit_arguments(*rows, exposure=column, validation=validation)

    def predict(self, X: Any, exposure: Any = None) -> Array:
        """The number for each row of a frame or an array, or for a dict or a list of dicts.

        Columns are matched by name. `exposure` is a column's name, a value for each row, or one for
        all; by default it is the column that `fit` was told of.
        """
        return super().predict(self._exposed(X, exposure))

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """R² on the rows X, whose true values are y: 1 is perfect, and 0 as good as the mean."""
        return super().score(self._exposed(X, exposure), y, sample_weight)

    def predict_interval(self, X: Any, coverage: float = 0.9, exposure: Any = None) -> Array:
        """A conformal prediction interval, which should hold `coverage` of the true values.

        Its bounds are the `predict_quantiles` of both tails, widened to hold the prediction.
        The shape is (rows, 2), or (rows, outputs, 2).
        """
        return self._bounds(self._exposed(X, exposure), quantiles.interval, coverage)

    def predict_quantiles(self, X: Any, levels: Sequence[float], exposure: Any = None) -> Array:
        """For each of the `levels`, such as [0.1, 0.5, 0.9], the value that this share of the true
        ones should be under. The shape is (rows, levels), or (rows, outputs, levels).

        They come from out-of-fold errors, scaled to each row's own noise, and never cross. For a
        date past training's they come from a backtest, and widen with the distance.
        """
        return self._bounds(self._exposed(X, exposure), quantiles.quantiles, levels)

    @by_partition
    def _bounds(self, X: Any, method: Callable[..., Array], shares: Any) -> Array:
        model, rows = self._fitted(), self._read(X)
        bounds = method(model, rows, model.forward(rows, n_threads=self.n_threads), shares)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def _exposed(self, X: Any, exposure: Any) -> Any:
        return with_model_exposure(X, exposure, self._fitted().encoding)
