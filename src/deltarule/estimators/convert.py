"""Models from elsewhere: from a file, from scikit-learn or from PyTorch."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from deltarule.data.encoding import Encoding
from deltarule.data.metrics import mlp_metric
from deltarule.data.targets import usual_positive
from deltarule.engines.parameters import Parameters
from deltarule.extras import require
from deltarule.files import PathLike
from deltarule.model import file
from deltarule.model.folding import with_raw_layers
from deltarule.model.outputs import OutputMap
from deltarule.model.plan import FitPlan
from deltarule.model.record import Model
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.network import Network
from deltarule.training.run import History
from .base import Estimator
from .mlp import MLPClassifier, MLPRegressor
from .perceptron import Perceptron, zero_perceptron
from .tabular import TabularClassifier, TabularRegressor

_PLAIN: tuple[type[Estimator], ...] = MLPClassifier, MLPRegressor, Perceptron
_ALL: tuple[type[Estimator], ...] = *_PLAIN, TabularClassifier, TabularRegressor
ESTIMATORS = {kind.__name__: kind for kind in _ALL}


def load(path: PathLike) -> Any:
    """Load the fitted estimator that `save`, `deltarule.train` or the command wrote to `path`.

    It gives the same answers as the command does. The file holds only numbers and JSON, so loading
    runs no code from it. Files of earlier releases load too; one that is damaged, or from a later
    release, raises a `ValueError` that says so.
    """
    saved = file.load(path)
    try:
        if saved.model.estimator not in ESTIMATORS:
            raise ValueError(f"There is no estimator named {saved.model.estimator!r}.")
        estimator = ESTIMATORS[saved.model.estimator].from_model(saved.model, saved.run)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged or inconsistent: {error}") from None
    estimator.model_.ensemble.warm_up()
    return estimator


def from_sklearn(fitted: Any) -> Any:
    """Convert a fitted scikit-learn MLPClassifier, MLPRegressor or Perceptron.

    Returns deltarule's estimator of the same name, with the same weights and parameters, which can
    then be saved, exported, explained or trained on. `fitted` is left as it is.
    """
    ancestors = {k.__name__ for k in type(fitted).__mro__ if k.__module__.startswith("sklearn.")}
    kind = next((kind for kind in _PLAIN if kind.__name__ in ancestors), None)
    if kind is None:
        raise TypeError(
            "from_sklearn takes scikit-learn's MLPClassifier, MLPRegressor or Perceptron; "
            f"got a {type(fitted).__module__}.{type(fitted).__name__}."
        )
    check_is_fitted(fitted)
    if len(getattr(fitted, "classes_", ())) == 1:
        raise ValueError("This model was fitted on one class; classification needs two or more.")
    ours = kind()
    ours.set_params(**{k: v for k, v in vars(fitted).items() if k in ours.get_params()})
    encoding = Encoding(fitted.n_features_in_, [*getattr(fitted, "feature_names_in_", [])] or None)
    if kind is Perceptron:
        count = len(fitted.classes_)
        parts = zero_perceptron(encoding.width, np.full(count, 1 / count), fitted.classes_)
        model = Model("Perceptron", {}, encoding, **parts)
        coef = fitted.coef_.toarray() if hasattr(fitted.coef_, "toarray") else fitted.coef_
        model = with_raw_layers(model, [coef.T], [fitted.intercept_])
        model.history.samples = int(fitted.t_) - 1
    else:
        ours.set_params(scale=False, dtype=fitted.coefs_[0].dtype.name)
        model = _mlp_model(fitted, kind.__name__, encoding)
    output = model.output
    plan = FitPlan(output.task, *model.loss, usual_positive(output.labels, output.prior))
    ours._adopt(replace(model, settings=ours._settings(), plan=plan))
    ours.n_iter_ = fitted.n_iter_
    return ours


def from_torch(module: Any) -> Network:
    """A `torch.nn.Sequential` of linear layers and activations as a `Network`, with its weights.

    Give it to an MLP as `init` to train on from it, or call its `forward` or `explain`. It computes
    what the module does in evaluation mode: dropout is left out, and batch normalisation is
    multiplied into the weights. Any other kind of module raises a `ValueError` that names it.
    """
    require("torch", "torch", "from_torch")
    from deltarule.model.pytorch import from_module

    return from_module(module)


def _mlp_model(fitted: Any, estimator: str, encoding: Encoding) -> Model:
    """scikit-learn keeps no class shares or target means, so the prior only counts the outputs."""
    hidden = [Layer(len(b), fitted.activation) for b in fitted.intercepts_[:-1]]
    last = Layer(int(fitted.n_outputs_), fitted.out_activation_)
    if estimator == "MLPRegressor":
        loss, output = fitted.loss, OutputMap("regression", np.zeros(last.units))
    else:
        multilabel, count = last.activation == "logistic" and last.units > 1, len(fitted.classes_)
        task, share = ("multilabel", 0.5) if multilabel else ("classification", 1 / count)
        loss, output = "cross_entropy", OutputMap(task, np.full(count, share), fitted.classes_)
    net = Architecture(len(fitted.coefs_[0]), (*hidden, last), loss)
    losses = [*map(float, getattr(fitted, "loss_curve_", [fitted.loss_]))]
    scores = [*map(float, getattr(fitted, "validation_scores_", None) or [])]
    history = History(losses, scores, mlp_metric(output.task, loss), samples=int(fitted.t_))
    member = Parameters(net, fitted.coefs_[0].dtype)
    model = Model(estimator, {}, encoding, [member], output, history=history)
    return with_raw_layers(model, fitted.coefs_, fitted.intercepts_)
