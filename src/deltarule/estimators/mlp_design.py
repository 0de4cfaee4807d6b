"""What an MLP's parameters mean: a network, its first weights, and the settings of the loop."""

from collections.abc import Callable

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import NamedLoss
from deltarule.engines.parameters import Parameters
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.record import Model
from deltarule.network.activations import ALIASES
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.optimizers import Optimizer
from deltarule.training.initial import initial_parameters
from deltarule.training.memory import check_training_memory
from deltarule.training.settings import Settings
from .base import Estimator, FitOptions

AUTO_BATCH_SIZE = 200


def check_combinations(mlp: Estimator, data: Dataset, options: FitOptions) -> None:
    callbacks = mlp.callbacks if options.callbacks is None else options.callbacks
    checkpointed = any(isinstance(callback, Checkpoint) for callback in callbacks or ())
    if options.incremental and checkpointed:
        raise ValueError(
            "A checkpoint is for fit. Between calls of partial_fit, use save(path, resumable=True)."
        )
    if mlp.solver == "lbfgs":
        names = "dropout", "input_dropout", "weight_decay", "max_norm"
        asked = {name: getattr(mlp, name) for name in names}
        asked |= {"Validation data": options.validation is not None, "A checkpoint": checkpointed}
        asked |= {"Data in partitions": data.is_partitioned, "bfloat16": mlp.dtype == "bfloat16"}
        if used := [name for name, on in asked.items() if on]:
            raise ValueError(f"{used[0]} needs the solver 'adam' or 'sgd', not 'lbfgs'.")
    if options.fitted:  # The copy that would undo a failed fit takes the place of new weights.
        _check_memory(mlp, options.fitted.net, data.n_rows)


def _check_memory(mlp: Estimator, net: Architecture, n_rows: int) -> None:
    check_training_memory(
        net,
        _precision(mlp),
        solver=mlp.solver,
        epochs=int(mlp.max_iter),
        batch_size=n_rows if mlp.solver == "lbfgs" else min(_batch_size(mlp), n_rows),
        keep_best=bool(mlp.early_stopping),
        device=mlp.device,
    )


def _precision(mlp: Estimator) -> np.dtype:
    """Of the weights."""
    return np.dtype("float32" if mlp.dtype == "bfloat16" else mlp.dtype)


def _batch_size(mlp: Estimator) -> int:
    return AUTO_BATCH_SIZE if mlp.batch_size == "auto" else int(mlp.batch_size)


def architecture(mlp: Estimator, n_inputs: int, output: Layer, loss: NamedLoss) -> Architecture:
    sizes = np.atleast_1d(mlp.hidden_layer_sizes).tolist()
    names = [mlp.activation] * len(sizes) if isinstance(mlp.activation, str) else mlp.activation
    if len(names) != len(sizes):
        raise ValueError(f"There are {len(names)} activations for {len(sizes)} hidden layers.")
    hidden = [Layer.of(*pair, mlp.activation_slope) for pair in zip(sizes, names, strict=True)]
    return Architecture(n_inputs, (*hidden, output), *loss)


def initial_member(
    mlp: Estimator, net: Architecture, random: np.random.RandomState, n_rows: int
) -> Parameters:
    """As in scikit-learn, the output layer's range goes by the hidden activation."""
    _check_memory(mlp, net, n_rows)
    names = [layer.activation for layer in net.layers[:-1]]
    names.append(names[-1] if names else str(mlp.activation))
    logistic = [ALIASES.get(name, name) == "logistic" for name in names]
    return initial_parameters(net, mlp.init, random, _precision(mlp), logistic)


def continued_member(mlp: Estimator, net: Architecture, model: Model) -> Parameters:
    """The fitted weights: the live ones, unless an activation, the loss or the dtype changed."""
    member = model.members[0]
    fixed = {
        "hidden_layer_sizes": net.widths[:-1] != member.net.widths[:-1],
        "The output activation": net.output != member.net.output,
        "scale": mlp.scale != (model.scaling is not None),
    }
    if changed := [name for name, differs in fixed.items() if differs]:
        raise ValueError(
            f"{changed[0]} has changed since the model was fitted, so it cannot train on. "
            "Change it back, or fit afresh with warm_start=False."
        )
    same = net == member.net and member.dtype == _precision(mlp)
    return member if same else Parameters(net, _precision(mlp), member)


def training_settings(
    mlp: Estimator, n_rows: int, alpha: float, warn: Callable[[str, type[Warning]], None]
) -> Settings:
    batch_size = _batch_size(mlp)
    if mlp.batch_size != "auto" and batch_size > n_rows:
        warn("Got `batch_size` larger than sample size. It is going to be clipped.", UserWarning)
    momenta = mlp.momentum, mlp.nesterovs_momentum, mlp.beta_1, mlp.beta_2
    # A cosine needs its whole length, so only a validation score may cut it short.
    runs_out = mlp.learning_rate == "cosine" and not mlp.early_stopping
    return Settings(
        Optimizer(mlp.solver, *momenta, mlp.epsilon, mlp.max_norm),
        epochs=int(mlp.max_iter),
        batch_size=min(batch_size, n_rows),
        rate=float(mlp.learning_rate_init),
        schedule=mlp.learning_rate,
        alpha=float(alpha),
        sampling="in_order" if mlp.sampling == "shuffle" and not mlp.shuffle else mlp.sampling,
        patience=np.inf if runs_out else mlp.n_iter_no_change,
        keep_best=mlp.early_stopping,
        bfloat16=mlp.dtype == "bfloat16",
        **{n: vars(mlp)[n] for n in ("power_t", "weight_decay", "dropout", "input_dropout", "tol")},
    )
