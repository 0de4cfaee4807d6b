"""MLPClassifier and MLPRegressor: scikit-learn's interface, and what it lacks."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from deltarule.data.targets import Targets, class_targets, regression_targets
from deltarule.estimators.base import Classifier
from deltarule.estimators.lazy import by_partition, taking_dask
from deltarule.estimators.mlp_design import Ending
from deltarule.estimators.mlp_fitting import BaseMLP
from deltarule.estimators.rules import CLASS_LOSSES, REGRESSION_LOSSES, RULES, one_of
from deltarule.model.outputs import OutputMap
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.training.initial import Init
from deltarule.training.run import Callbacks


class MLPClassifier(Classifier, BaseMLP):
    """A fully connected network for classes, or for several labels a row.

    It takes the parameters of scikit-learn's MLPClassifier, and adds:

    scale : standardise the columns before they reach the network.
    dtype : "float32" or "float64".
    loss : "cross_entropy", or "squared_error" against one-hot targets.
    output_activation : by default softmax, or logistic for two classes or several labels.
    activation : also "leaky_relu", "elu" or "softplus", or a list with one for each hidden layer.
    activation_slope : the α of logistic, tanh, leaky_relu and elu hidden units.
    learning_rate : also "cosine". Every schedule applies to Adam too.
    init : "glorot" (scikit-learn's), "he", or a uniform range: (low, high), or r for (−r, r).
    dropout, input_dropout : the share of hidden units, and of inputs, dropped at each step.
    weight_decay : at each step the weights shrink by this times the learning rate.
    max_norm : a limit on the length of each unit's incoming weights.
    class_weight : "balanced", or a dict from class to weight.
    sampling : "shuffle", or "replacement" to draw each epoch's rows with replacement.
    n_threads : by default as many as will help. It never changes the result.
    device : "cpu", "gpu", "jax-cpu", or "numpy" for the plain equations.
    callbacks : functions given a `Progress` after each epoch. One that returns True ends the fit.
    """

    _rules = RULES | {"loss": one_of(*CLASS_LOSSES)}
    score = taking_dask(ClassifierMixin.score)

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        scale: bool = True,
        dtype: DTypeLike = "float32",
        output_activation: str | None = None,
        activation_slope: float | None = None,
        init: Init = "glorot",
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        sampling: str = "shuffle",
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        loss: str = "cross_entropy",
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        self._keep(locals())

    @available_if(lambda self: self.solver != "lbfgs")  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch. The first call must announce all the `classes`."""
        self._check_partial_fit(classes)
        return self._fit(X, y, sample_weight, classes, incremental=True)

    @by_partition
    def predict_proba(self, X: Any) -> Array:
        return self._fitted().output.probabilities(self._outputs(X))

    def predict_log_proba(self, X: Any) -> Array:
        return np.log(self.predict_proba(X))

    def _targets(self, y: Any, n_rows: int, fitted: OutputMap | None, classes: Any) -> Targets:
        return class_targets(y, n_rows, fitted, classes)

    def _ending(self, targets: Targets) -> Ending:
        several = targets.task == "classification" and targets.width > 2
        activation = self.output_activation or ("softmax" if several else "logistic")
        if activation == "softmax" and targets.task == "multilabel":
            raise ValueError("softmax picks one class, so it cannot give several labels a row.")
        one_is_enough = targets.task == "classification" and not several and activation != "softmax"
        loss = "cross_entropy" if self.loss == "log_loss" else self.loss
        return Layer.of(1 if one_is_enough else targets.width, activation), loss, 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    """A fully connected network for one number, or for several.

    It takes the parameters of scikit-learn's MLPRegressor, those that `MLPClassifier` adds, and:

    scale : also standardises the targets if the output is linear. `tol`, `loss_curve_` and
        `huber_delta` are then in standard deviations of the target.
    loss : "squared_error", "poisson", "absolute_error", "huber" or "quantile".
    huber_delta : the error at which Huber's loss turns from squared to absolute.
    quantile : the one that the quantile loss predicts.
    """

    _rules = RULES | {"loss": one_of(*REGRESSION_LOSSES)}
    score = taking_dask(RegressorMixin.score)

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        scale: bool = True,
        dtype: DTypeLike = "float32",
        output_activation: str | None = None,
        activation_slope: float | None = None,
        init: Init = "glorot",
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        sampling: str = "shuffle",
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        huber_delta: float = 1.0,
        quantile: float = 0.5,
    ) -> None:
        self._keep(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch or, with L-BFGS, to the end."""
        return self._fit(X, y, sample_weight, incremental=True)

    def _targets(self, y: Any, n_rows: int, fitted: OutputMap | None, classes: Any) -> Targets:
        targets = regression_targets(y, n_rows, fitted)
        if self.loss == "poisson" and targets.values.min() < 0:
            raise ValueError(
                f"Poisson loss takes no negative targets; y has {targets.values.min()}."
            )
        return targets

    def _ending(self, targets: Targets) -> Ending:
        activation = self.output_activation or ("exp" if self.loss == "poisson" else "identity")
        parameter = {"huber": self.huber_delta, "quantile": self.quantile}.get(self.loss, 0)
        return Layer.of(targets.width, activation), self.loss, float(parameter)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
