"""What classifiers share, and what regressors do: their scores, decisions and losses."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import base
from sklearn.metrics import accuracy_score, r2_score

from deltarule.data import targets
from deltarule.model.decision import decided
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from .base import Estimator
from .inputs import by_partition


class Classifier(base.ClassifierMixin, Estimator):  # type: ignore[misc]
    def _fitted(self) -> Model:
        """The record follows `threshold` and `pos_label`, which need no new fit."""
        model, wanted = super()._fitted(), self._decision()
        if wanted == (model.settings.get("threshold"), model.settings.get("pos_label")):
            return model
        self._check_parameters()
        changes = {k: v for k, v in self._settings().items() if k in ("threshold", "pos_label")}
        self._model = decided(replace(model, settings=model.settings | changes), *wanted)
        return self._model

    @property
    def classes_(self) -> Array:
        """The class labels, sorted, in the order of the columns of `predict_proba`."""
        labels = self._fitted().output.labels
        assert labels is not None
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows X, whose true classes are y. Of several labels, all must fit."""
        data = self._predictions_and_targets(X, y, sample_weight)
        both = [data.y, data.X]
        if data.X.ndim == 1:  # Classes are matched as `deltarule.evaluate` matches them.
            both = [targets.class_numbers(self.classes_, each.ravel())[0] for each in both]
        return float(accuracy_score(*both, sample_weight=data.weights))

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if isinstance(self.class_weight, str):
            raise ValueError(
                "class_weight='balanced' is not supported for partial_fit, since one batch does "
                "not show the classes' shares. Give a dict of weights."
            )
        return self._fit_arguments(X, y, sample_weight, classes=classes, incremental=True)


class ProbabilisticClassifier(Classifier):
    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Probabilities (rows, classes), in the order of `classes_`."""
        return self._fitted().output.probabilities(self._outputs(X))

    @property
    def threshold_(self) -> float | None:
        """The probability above which the positive class is predicted; None if none was asked."""
        return self._fitted().threshold

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(base.MultiOutputMixin, base.RegressorMixin, Estimator):  # type: ignore[misc]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows X, whose true values are y: 1 is perfect, and 0 as good as the mean."""
        data = self._predictions_and_targets(X, y, sample_weight)
        return float(r2_score(data.y, data.X, sample_weight=data.weights))
