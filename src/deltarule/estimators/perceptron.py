"""The perceptron, with scikit-learn's interface."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import joblib
import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning

from deltarule.data.dataset import Dataset
from deltarule.data.targets import class_weights
from deltarule.engines.parameters import Parameters
from deltarule.fitting.planning import Planned, Wishes, rows_to_train_on
from deltarule.model.folding import raw_layers, with_raw_layers
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.model.scaling import Scaling, as_inputs, check_finite, summarised
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.arrays import Array
from deltarule.network.network import Network
from deltarule.training.perceptron import Problem, Stopping, Trainer
from deltarule.training.run import History, Run
from .base import FitOptions
from .docstrings import with_shared_parts
from .inputs import in_memory
from .rules import NONE, RULES, either
from .tasks import Classifier

# With the pocket, patience lasts for at least this many rows: five epochs of a truth table are too
# few to show that learning has stalled.
PATIENCE_IN_ROWS = 200


@with_shared_parts
class Perceptron(Classifier):
    """One layer of step units, trained by the delta rule: one unit, or one for each class.

    It replaces scikit-learn's Perceptron, and by default keeps the best weights that it has met.

    Parameters
    ----------
    mode : {"online", "batch"}, default="online"
        Update at each mistake, or apply the sum of the updates once an epoch.
    pocket : bool, default=True
        Keep each unit's weights from the epoch after which it made the fewest mistakes, counted
        on the validation rows if there is early stopping.
    eta0 : float, default=1
        The learning rate.
    max_iter : int, default=1000
        The most epochs.
    tol, n_iter_no_change : float or None and int, default=1e-3 and 5
        Stop when the loss has not improved by `tol` for this many epochs.
    early_stopping, validation_fraction : bool and float, default=False and 0.1
        Stop by the mistakes on this share of the rows instead.
    penalty : {"l2", "l1", "elasticnet"}, default=None
    alpha, l1_ratio : float, default=0.0001 and 0.15
        The penalty's strength, and L1's share of "elasticnet".
    fit_intercept, shuffle : bool, default=True
    {class_weight}
    {pos_label}
    {as_table}
    random_state : int or RandomState, default=0
    n_jobs : int, default=None
        Threads, for many classes.
    warm_start, verbose : bool, default=False

    Attributes
    ----------
    coef_, intercept_ : ndarray of shape (units, columns) and (units,)
    classes_ : ndarray
    mistakes_curve_, loss_curve_ : list
        The mistakes, and J = Σ −t·u over them, after each epoch, over all units.
    {fitted}

    Examples
    --------
    >>> Perceptron().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]).predict([[1, 1]])
    array([1])
    """

    _rules = RULES | {"tol": either(RULES["tol"], NONE)}
    _trainer: Trainer | None = None
    _scaling: Scaling | None = None  # Of the tables that it has been trained on.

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
        categorical: Sequence[str] | None = None,
        pos_label: Any = None,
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
        """Train on X (rows, columns) and the classes y, from zero weights or from those given.

        X is an array, a sparse matrix or a frame. A frame that holds text or dates is encoded and
        standardised.
        """
        return self._fit_arguments(X, y, sample_weight, initial=(coef_init, intercept_init))

    def initialize(self, X: Any, y: Any) -> Self:
        """Do all that `fit` does before its first step, and return the estimator.

        The weights of 0 can then be changed, and `partial_fit` trains on from them.
        """
        return self._fit_arguments(X, y, None, trains=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch. The first call must announce all the `classes`."""
        return self._partial_fit(X, y, sample_weight, classes)

    def decision_function(self, X: Any) -> Array:
        """The weighted sums: (rows,) for two classes, else (rows, classes)."""
        X = self._fitted().encode(self._read(X))
        check_finite(X)
        sums = X @ self.coef_.T
        u: Array = (sums.toarray() if scipy.sparse.issparse(sums) else sums) + self.intercept_
        return u[:, 0] if u.shape[1] == 1 else u

    def predict(self, X: Any) -> Array:
        """The class for each row. If the columns had names, X may be dicts too."""
        u = self.decision_function(X)
        return self._fitted().output.predictions(u.reshape(len(u), -1))

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix."""
        self.coef_: Any = scipy.sparse.csr_matrix(self._weights()[:-1].T)
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again."""
        self.coef_ = self._weights()[:-1].T.copy()
        return self

    @property
    def model_(self) -> Model:
        """The record, with `coef_` and `intercept_` as they are now. `_fitted()` may be behind."""
        weights = self._weights()
        self._model.members[0].assign({"weights.0": weights[:-1], "biases.0": weights[-1]})
        return self._model

    @model_.setter
    def model_(self, model: Model) -> None:
        self._model = model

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

    def _weights(self) -> Array:
        """(columns + 1, units), with the biases last."""
        self._fitted()
        coef = self.coef_.toarray() if scipy.sparse.issparse(self.coef_) else self.coef_
        return np.vstack([np.transpose(coef), self.intercept_], dtype=float)

    def _adopt(self, model: Model, run: Run | None = None) -> None:
        if len(model.members) > 1 or len(model.net.layers) > 1 or model.scaling:
            raise ValueError("A perceptron has one member of one layer, and no scaling.")
        self._model = model
        self._publish_columns(model.encoding)
        self._publish_weights()
        self.n_iter_, self.t_ = len(model.history.losses), 1.0 + model.history.samples

    def _publish_weights(self) -> None:
        member = self._model.members[0]
        self.coef_, self.intercept_ = member["weights.0"].T.copy(), member["biases.0"].copy()

    def read_rows(self, X: Any, y: Any, *by_row: Any, **keywords: Any) -> Dataset:
        return super().read_rows(*in_memory(X, y, *by_row), **keywords)  # It does not stream.

    def _wishes(self, data: Dataset) -> Wishes:
        return Wishes("squared_error", {}, holds_rows_out=bool(self.early_stopping))

    def fit_planned(self, planned: Planned, options: FitOptions) -> None:
        data = rows_to_train_on(planned)[0]
        if data.task != "classification":
            raise ValueError("y should be a 1d array: a perceptron gives one class a row.")
        encoding, X = self._encoded(data, options.fitted)
        if options.fitted:
            self._model = self._model.with_more_rows(data)
        else:
            prior = data.prior(data.weights)
            parts = zero_perceptron(encoding.width, prior, data.labels)
            self._adopt(self._assemble(planned.plan, data, encoding, baseline=prior, **parts))
            self._trainer = self._scaling = None
        check_finite(X)
        scaling, is_table = None, data.schema or encoding.schema
        if is_table and isinstance(X, np.ndarray) and all(v is None for v in options.initial):
            X, scaling = self._standardised(np.asarray(X, float), data)
        self._scaling = scaling
        self._start_from(*options.initial)
        self._trainer = self._current_trainer(options.incremental)
        if options.trains:
            with self._trainer.undone_on_failure():
                self._train(self._trainer, self._problem(X, data), data, options)
        if scaling:
            model = with_raw_layers(self._model, *raw_layers(replace(self.model_, scaling=scaling)))
            # The means are for contributions.
            self._model = replace(model, means=scaling.shift) if encoding.encoders else model
            self._publish_weights()

    def _standardised(self, X: Array, data: Dataset) -> tuple[Array, Scaling]:
        """A table's columns are in any units, so it learns on standardised ones, for which this
        converts the weights too."""
        rows, known, model = np.arange(len(X)), self._scaling, self.model_
        X, summary, _ = summarised(X, rows, model.encoding, data, known)
        if known:
            scaling = known.updated(X, rows, len(X) / (len(X) + model.history.samples), summary)
        else:
            scaling = Scaling.fit(X, rows, data.y, summary)
        if not self.fit_intercept:  # The boundary passes through the origin, which must stay put.
            scaling = replace(scaling, shift=None)
        scaled = with_raw_layers(replace(model, scaling=scaling), *raw_layers(model))
        self._publish_weights()
        assert scaled.scaling is not None
        return scaled.scaling.apply(X), scaled.scaling

    def _problem(self, X: Any, data: Dataset) -> Problem:
        by_class = class_weights(self.class_weight, data, None)  # scikit-learn counts rows.
        binary, rest = data.n_outputs == 2, np.ones(data.n_outputs)
        by_class = rest if by_class is None else by_class
        l1_share = self.l1_ratio if self.penalty == "elasticnet" else float(self.penalty == "l1")
        alpha = self.alpha if self.penalty else 0.0
        return Problem(
            as_inputs(X, None, np.dtype("f" if np.can_cast(X.dtype, "f") else "d")),
            data.y.astype(np.int64),
            data.weights,
            positive_classes=np.array([1]) if binary else np.arange(data.n_outputs),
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

    def _current_trainer(self, incremental: bool) -> Trainer:
        """`partial_fit` carries on from the last weights, which the pocket may not have kept."""
        weights, last = self._weights(), self._trainer
        rounding = 1e-9 * np.abs(weights).max() if self._scaling else 0  # Of converting them.
        if incremental and last and np.allclose(last.kept, weights, 0, rounding):
            return last
        return Trainer(weights, self._random())

    def _train(self, trainer: Trainer, problem: Problem, data: Dataset, how: FitOptions) -> None:
        old, incremental = self._model.history, how.incremental
        rows = np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)
        history = old if incremental else History(split_seed=old.split_seed)
        held, stopping = None, None
        if self.early_stopping:
            counted = data if len(rows) == len(data) else data.take(rows)
            rows, held = map(rows.take, self._validation_split(counted, history, trainer.random))
        if self.tol is not None and not incremental:
            least = PATIENCE_IN_ROWS // len(rows) if self.pocket else 0
            stopping = Stopping(self.tol, max(self.n_iter_no_change, least))

        limit, self.n_iter_ = 1 if incremental else self.max_iter, 0
        for mistakes, objective in islice(trainer.epochs(problem, rows, held, stopping), limit):
            self.n_iter_ += 1
            history.mistakes.append(mistakes)
            history.losses.append(objective)
            history.samples += len(problem.classes)
            if self.verbose:
                print(f"-- Epoch {self.n_iter_}: {mistakes} mistakes, J = {objective:g}")
        if stopping and self.n_iter_ == self.max_iter:
            message = "Maximum number of iteration reached before convergence. Raise max_iter."
            how.warn(message, ConvergenceWarning)
        settings = self._settings()
        self._model = replace(self._model, settings=settings, history=history)
        self.coef_, self.intercept_ = trainer.kept[:-1].T.copy(), trainer.kept[-1].copy()
        self.t_ = 1.0 + history.samples


def zero_perceptron(n_inputs: int, prior: Array, labels: Array | None) -> dict[str, Any]:
    """A record's members and output. Its outputs are the sums, and its threshold the step."""
    net = Architecture(n_inputs, (Layer(1 if len(prior) == 2 else len(prior), "identity"),))
    output = OutputMap("classification", prior, labels, threshold=0.0)
    return {"members": [Parameters(net, np.float64)], "output": output}
