"""Where the estimators hand Dask input to `cluster`, which is imported only then."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

if TYPE_CHECKING:
    from deltarule.distributed.survey import Survey

Method = TypeVar("Method", bound=Callable[..., Any])


def is_lazy(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def surveyed(estimator: Any, X: Any, *by_row: Any) -> "Survey | None":
    """For Dask input, a sample of the arguments of `fit`, and a way to train on all the rows."""
    if not is_lazy(X):
        return None
    from deltarule.distributed.survey import Survey

    return Survey(estimator, X, *by_row)


def mapped(function: Callable[[Any], Any], X: Any) -> Any:
    """`function(X)`, an array with an entry for each row: for Dask input, a Dask array."""
    if not is_lazy(X):
        return function(X)
    from deltarule.distributed.parts import map_rows

    return map_rows(function, X)


def by_partition(method: Method) -> Method:
    """Let a method that predicts take Dask input."""

    @wraps(method)
    def predict(self: Any, X: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_lazy(X):
            return method(self, X, *arguments, **keywords)
        # The result is computed later and elsewhere: after more training, perhaps.
        twin = copy.copy(self)
        twin.model_, twin.callbacks, twin._run = copy.deepcopy(self._fitted()), None, None
        return mapped(lambda rows: getattr(twin, method.__name__)(rows, *arguments, **keywords), X)

    return cast(Method, predict)


def taking_dask(method: Method) -> Method:
    """Let scikit-learn's `score` take Dask input. Only y and the predictions come into memory."""

    @wraps(method)
    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        if not is_lazy(X):
            return method(self, X, y, sample_weight)
        metric = accuracy_score if is_classifier(self) else r2_score
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return metric(np.asarray(y), np.asarray(self.predict(X)), sample_weight=weights)

    return cast(Method, score)
