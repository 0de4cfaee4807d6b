"""MLPClassifier and MLPRegressor: scikit-learn's interface, and what it lacks."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.metaestimators import available_if

from deltarule.data.dataset import Dataset
from deltarule.files import PathLike
from deltarule.network.architecture import Layer
from deltarule.network.losses import LOSSES
from deltarule.network.network import Network
from deltarule.training.initial import Init
from deltarule.training.run import Callbacks
from .docstrings import with_shared_parts
from .mlp_fitting import BaseMLP
from .rules import CLASS_LOSSES, REGRESSION_LOSSES, RULES, one_of
from .tasks import ProbabilisticClassifier, Regressor


@with_shared_parts
class MLPClassifier(ProbabilisticClassifier, BaseMLP):
    """A multilayer perceptron for classes, or for several labels a row.

    It replaces scikit-learn's MLPClassifier, and standardises its inputs by default.

    Parameters
    ----------
    {mlp}
    loss : {"cross_entropy", "squared_error"}, default="cross_entropy"
        Squared error is against one-hot targets.
    label_smoothing : float, default=0
        The share of each target that is spread evenly over the classes, as in PyTorch. It often
        lowers the error, and draws the probabilities away from 0 and 1.
    {class_weight}
    {pos_label}
    threshold : float, default=None
        The probability above which the positive class of two, or each label, is predicted. It can
        be changed after `fit`.
    {as_table}
    {running}

    Attributes
    ----------
    classes_ : ndarray
        The class labels, sorted.
    {mlp_fitted}
    {fitted}

    Examples
    --------
    >>> model = MLPClassifier((64, 32), dropout=0.2, early_stopping=True).fit(X, y)
    >>> model.score(X_test, y_test), model.predict_proba(X_test[:2])
    """

    _rules = RULES | {"loss": one_of(*CLASS_LOSSES)}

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
        init: Init | Network | PathLike = "glorot",
        frozen_layers: int = 0,
        warmup: float = 0.0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        sampling: str = "shuffle",
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        categorical: Sequence[str] | None = None,
        loss: str = "cross_entropy",
        label_smoothing: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        pos_label: Any = None,
        threshold: float | None = None,
    ) -> None:
        self._keep(locals())

    @available_if(lambda self: self.solver != "lbfgs")  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch. The first call must announce all the `classes`."""
        return self._partial_fit(X, y, sample_weight, classes)

    def _output_layer(self, data: Dataset) -> Layer:
        several = data.task == "classification" and data.n_outputs > 2
        activation = self.output_activation or ("softmax" if several else "logistic")
        if activation == "softmax" and data.task == "multilabel":
            raise ValueError("softmax picks one class, so it cannot give several labels a row.")
        one_is_enough = data.task == "classification" and not several and activation != "softmax"
        return Layer.of(1 if one_is_enough else data.n_outputs, activation)


@with_shared_parts
class MLPRegressor(Regressor, BaseMLP):
    """A multilayer perceptron for one number, or for several.

    It replaces scikit-learn's MLPRegressor. By default it standardises its inputs and targets, so
    `tol`, `loss_curve_` and `huber_delta` are in standard deviations of the target.

    Parameters
    ----------
    loss : str, default="squared_error"
        Or "poisson", "tweedie", "gamma", "absolute_error", "huber" or "quantile".
    huber_delta : float, default=1
        The error at which Huber's loss turns from squared to absolute.
    quantile : float, default=0.5
        The one that the quantile loss predicts.
    {tweedie_power}
    {mlp}
    {as_table}
    {running}

    Attributes
    ----------
    {mlp_fitted}
    {fitted}

    Examples
    --------
    >>> model = MLPRegressor(loss="quantile", quantile=0.9, random_state=0).fit(X, y)
    >>> model.predict(X_test[:2])
    """

    _rules = RULES | {"loss": one_of(*REGRESSION_LOSSES)}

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
        init: Init | Network | PathLike = "glorot",
        frozen_layers: int = 0,
        warmup: float = 0.0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        sampling: str = "shuffle",
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        categorical: Sequence[str] | None = None,
        huber_delta: float = 1.0,
        quantile: float = 0.5,
        tweedie_power: float = 1.5,
    ) -> None:
        self._keep(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch or, with L-BFGS, to the end."""
        return self._fit_arguments(X, y, sample_weight, incremental=True)

    def _output_layer(self, data: Dataset) -> Layer:
        activation = self.output_activation or (*LOSSES[self.loss].activations, "identity")[0]
        return Layer.of(data.n_outputs, activation)
