"""A scorer that gives `predict` its exposure. scikit-learn's route metadata only to the metric."""

from dataclasses import dataclass
from typing import Any

from sklearn import base
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

from deltarule.network.arrays import Array


def exposure_scorer(scoring: Any) -> "_ExposureScorer":
    """A scorer for a TabularRegressor, or a pipeline of one, whose `exposure` is given as values.

    It needs scikit-learn's metadata routing, which gives it the exposures of the rows to score.
    A model that is told the name of its exposure's column works with any scorer.

    Parameters
    ----------
    scoring : str or scorer
        The name of one of scikit-learn's scorers, or the result of `make_scorer`.

    Examples
    --------
    >>> sklearn.set_config(enable_metadata_routing=True)
    >>> scoring = exposure_scorer("neg_mean_poisson_deviance")
    >>> cross_val_score(TabularRegressor(), X, y, scoring=scoring, params={"exposure": years})
    """
    return _ExposureScorer(get_scorer(scoring))


@dataclass(frozen=True)
class _ExposureScorer:
    scorer: Any

    def __call__(self, estimator: Any, X: Any, y: Any, exposure: Any = None, **rest: Any) -> float:
        exposed = estimator if exposure is None else _Exposed(estimator, exposure)
        return float(self.scorer(exposed, X, y, **rest))

    def get_metadata_routing(self) -> Any:
        """Whatever the scorer asks for, such as weights, and the exposure."""
        request = get_routing_for_object(self.scorer)  # It is a copy.
        request.score.add_request(param="exposure", alias=True)
        return request


class _Exposed(base.RegressorMixin, base.BaseEstimator):  # type: ignore[misc]
    """A fitted regressor that knows the exposures of the rows that it is about to predict."""

    def __init__(self, estimator: Any, exposure: Any) -> None:
        self.estimator = estimator
        self.exposure = exposure

    def predict(self, X: Any) -> Array:
        predictions: Array = self.estimator.predict(X, exposure=self.exposure)
        return predictions
