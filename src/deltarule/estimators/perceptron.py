"""The perceptron, with scikit-learn's interface."""

import warnings
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import joblib
import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning

from deltarule.data.splits import lasting_holdout
from deltarule.data.targets import (
    Targets,
    class_targets,
    class_weights,
    rows_that_count,
    sample_weights,
    weighs_nothing,
)
from deltarule.engines.parameters import Parameters
from deltarule.estimators.base import Classifier, column_names, target_name
from deltarule.estimators.rules import NONE, RULES, either
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.model.scaling import as_inputs, check_finite
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.arrays import Array
from deltarule.network.network import Network
from deltarule.training.perceptron import Learner, Lesson, Stopping
from deltarule.training.run import History, Run

# With the pocket, patience lasts for at least this many rows: five epochs of a truth table are too
# few to show that learning has stalled.
PATIENCE_IN_ROWS = 200


class Perceptron(Classifier):
    """One layer of step units, trained by the delta rule: one unit, or one for each class.

    It takes the parameters of scikit-learn's Perceptron, and adds:

    mode : "online" updates at each mistake. "batch" applies their sum once an epoch.
    pocket : keep each unit's weights from the epoch after which it made the fewest mistakes,
        counted on the validation rows if there is early stopping.

    `mistakes_curve_` and `loss_curve_` give the mistakes and J after each epoch, over all units.
    """

    _rules = RULES | {"tol": either(RULES["tol"], NONE)}
    _learner: Learner | None = None

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        mode: str = "online",
        pocket: bool = True,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        return self._fit(X, y, sample_weight, initial=(coef_init, intercept_init))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch. The first call must announce all the `classes`."""
        self._check_partial_fit(classes)
        return self._fit(X, y, sample_weight, classes, incremental=True)

    def decision_function(self, X: Any) -> Array:
        """The weighted sums: (rows,) for two classes, else (rows, classes)."""
        X = self._numeric(X)
        check_finite(X)
        sums = X @ self.coef_.T
        u: Array = (sums.toarray() if scipy.sparse.issparse(sums) else sums) + self.intercept_
        return u[:, 0] if u.shape[1] == 1 else u

    def predict(self, X: Any) -> Array:
        u = self.decision_function(X)
        return self._fitted().output.predictions(u.reshape(len(u), -1))

    def sparsify(self) -> Self:
        self.coef_: Any = scipy.sparse.csr_matrix(self._weights()[:-1].T)
        return self

    def densify(self) -> Self:
        self.coef_ = self._weights()[:-1].T.copy()
        return self

    @property
    def model_(self) -> Model:  # type: ignore[override]
        """The record, with `coef_` and `intercept_` as they are now."""
        weights = self._weights()
        self._model.members[0].assign({"weights.0": weights[:-1], "biases.0": weights[-1]})
        return self._model

    @property
    def network_(self) -> Network:
        weights = self._weights()
        return Network([weights[:-1]], [weights[-1]], "step")

    @property
    def loss_curve_(self) -> list[float]:
        return self._fitted().history.losses

    @property
    def mistakes_curve_(self) -> list[int]:
        return self._fitted().history.mistakes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _fitted(self) -> Model:
        """The record, whose weights may be behind `coef_`."""
        return self._model if hasattr(self, "_model") else super()._fitted()

    def _weights(self) -> Array:
        """(columns + 1, units), with the biases last."""
        if not hasattr(self, "_model"):
            raise self._not_fitted()
        coef = self.coef_.toarray() if scipy.sparse.issparse(self.coef_) else self.coef_
        return np.vstack([np.transpose(coef), self.intercept_], dtype=float)

    def _adopt(self, model: Model, run: Run | None = None) -> None:
        if len(model.members) > 1 or len(model.net.layers) > 1 or model.scaling:
            raise ValueError("A perceptron has one member of one layer, and no scaling.")
        self._model: Model = model
        self._publish_columns(model)
        self._publish_weights()
        self.n_iter_, self.t_ = len(model.history.losses), 1.0 + model.history.samples

    def _publish_weights(self) -> None:
        member = self._model.members[0]
        self.coef_, self.intercept_ = member["weights.0"].T.copy(), member["biases.0"].copy()

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        classes: Any = None,
        initial: tuple[Any, Any] = (None, None),
        incremental: bool = False,
    ) -> Self:
        self._check_parameters(incremental)
        fresh = self._starts_afresh(incremental)
        if incremental and not fresh and weighs_nothing(sample_weight):
            return self
        with self._all_or_nothing():
            columns, X = column_names(X), self._numeric(X, reset=fresh)
            check_finite(X)
            targets = class_targets(y, X.shape[0], None if fresh else self._model.output, classes)
            if targets.classes is None:
                raise ValueError("y should be a 1d array: a perceptron gives one class a row.")
            lesson = self._lesson(X, targets, sample_weights(sample_weight, X.shape[0]))
            rows = rows_that_count(lesson.row_weights, X.shape[0])
            if fresh:
                prior = targets.prior(rows, lesson.row_weights)
                self._model = perceptron_model(X.shape[1], prior, targets.labels)
                self._model.columns, self._model.target = columns, target_name(y)
                self._model.baseline = prior
                self._learner = None
                self._publish_weights()
            self._start_from(*initial)
            self._learner = self._current_learner(incremental)
            with self._learner.undone_on_failure():
                self._train(self._learner, lesson, rows, incremental)
        return self

    def _lesson(self, X: Any, targets: Targets, weights: Array | None) -> Lesson:
        by_class = class_weights(self.class_weight, targets, None)  # scikit-learn counts rows.
        binary, rest = targets.width == 2, np.ones(targets.width)
        l1_share = self.l1_ratio if self.penalty == "elasticnet" else float(self.penalty == "l1")
        alpha = self.alpha if self.penalty else 0.0
        return Lesson(
            as_inputs(X, None, np.dtype("f" if np.can_cast(X.dtype, "f") else "d")),
            targets.values.astype(np.int64),
            weights,
            positive_classes=np.array([1]) if binary else np.arange(targets.width),
            class_weights=by_class[::-1, None] if binary else np.array([by_class, rest]),
            rate=float(self.eta0),
            l1=float(alpha * l1_share),
            l2=float(alpha * (1 - l1_share)),
            fit_intercept=self.fit_intercept,
            online=self.mode == "online",
            shuffle=self.shuffle,
            pocket=self.pocket,
            n_threads=joblib.effective_n_jobs(self.n_jobs),
        )

    def _start_from(self, coef: Any, intercept: Any) -> None:
        for name, given in ("coef_", coef), ("intercept_", intercept):
            if given is not None:
                shape, values = getattr(self, name).shape, np.array(given, float)
                if values.size == shape[-1] == np.prod(shape):  # One unit's may come flat.
                    values = values.reshape(shape)
                if values.shape != shape or not np.isfinite(values).all():
                    raise ValueError(f"Provided {name}init must be finite, with shape {shape}.")
                setattr(self, name, values)

    def _current_learner(self, incremental: bool) -> Learner:
        """`partial_fit` carries on from the last weights, which the pocket may not have kept."""
        weights, last = self._weights(), self._learner
        if incremental and last and np.array_equal(last.kept, weights):
            return last
        return Learner(weights, self._random())

    def _train(self, learner: Learner, lesson: Lesson, rows: Array, incremental: bool) -> None:
        old = self._model.history
        history = old if incremental else History(split_seed=old.split_seed)
        held, stopping = None, None
        if self.early_stopping:
            fraction, random = self.validation_fraction, learner.random
            rows, held = lasting_holdout(rows, fraction, lesson.classes, history, random)
        if self.tol is not None and not incremental:
            least = PATIENCE_IN_ROWS // len(rows) if self.pocket else 0
            stopping = Stopping(self.tol, max(self.n_iter_no_change, least))

        limit, self.n_iter_ = 1 if incremental else self.max_iter, 0
        for mistakes, objective in islice(learner.epochs(lesson, rows, held, stopping), limit):
            self.n_iter_ += 1
            history.mistakes.append(mistakes)
            history.losses.append(objective)
            history.samples += len(lesson.classes)
            if self.verbose:
                print(f"-- Epoch {self.n_iter_}: {mistakes} mistakes, J = {objective:g}")
        if stopping and self.n_iter_ == self.max_iter:
            message = "Maximum number of iteration reached before convergence. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self._model = replace(self._model, settings=self._settings(), history=history)
        self.coef_, self.intercept_ = learner.kept[:-1].T.copy(), learner.kept[-1].copy()
        self.t_ = 1.0 + history.samples


def perceptron_model(n_columns: int, prior: Array, labels: Array | None) -> Model:
    """A record with zero weights. Its outputs are the weighted sums, and its threshold the step."""
    net = Architecture(n_columns, (Layer(1 if len(prior) == 2 else len(prior), "identity"),))
    output = OutputMap("classification", prior, labels, threshold=0.0)
    return Model("Perceptron", {}, [Parameters(net, np.float64)], output)
