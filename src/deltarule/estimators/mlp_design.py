"""What an MLP's parameters mean: a network, its first weights, and the settings of the loop."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import NamedLoss
from deltarule.engines.parameters import Parameters
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.plan import Choice
from deltarule.model.record import Model
from deltarule.network.activations import ALIASES
from deltarule.network.architecture import Architecture, Layer, is_weights
from deltarule.network.optimizers import Optimizer
from deltarule.training.initial import initial_parameters
from deltarule.training.memory import check_training_memory
from deltarule.training.settings import Settings
from .base import Estimator, FitOptions
from .rules import is_network, to_json

AUTO_BATCH_SIZE = 200
# Muon's rate over `learning_rate_init`, so that scikit-learn's default suits it. Only a rate that
# will fall to 0 can start high. Fitted on validation rows of 13 problems of widths 64 to 512.
MUON_UNDER_COSINE, MUON_OTHERWISE, MUON_FIRST_LAYER = 20.0, 3.0, 0.7
MUON_HIGH_RATE = 0.15


def check_combinations(mlp: Estimator, data: Dataset, options: FitOptions) -> None:
    callbacks = mlp.callbacks if options.callbacks is None else options.callbacks
    checkpointed = any(isinstance(callback, Checkpoint) for callback in callbacks or ())
    if options.incremental and checkpointed:
        raise ValueError(
            "A checkpoint is for fit. Between calls of partial_fit, use save(path, resumable=True)."
        )
    if mlp.solver == "lbfgs":
        names = "dropout", "input_dropout", "weight_decay", "max_norm", "warmup"
        asked = {name: getattr(mlp, name) for name in names}
        asked |= {"Validation data": options.validation is not None, "A checkpoint": checkpointed}
        asked |= {"Data in partitions": data.is_partitioned, "bfloat16": mlp.dtype == "bfloat16"}
        if used := [name for name, on in asked.items() if on]:
            raise ValueError(f"{used[0]} needs the solver 'adam', 'muon' or 'sgd', not 'lbfgs'.")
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


def architecture(
    mlp: Estimator, n_inputs: int, output: Layer, loss: NamedLoss, fitted: Model | None
) -> Architecture:
    sizes = np.atleast_1d(mlp.hidden_layer_sizes).tolist()
    names = [mlp.activation] * len(sizes) if isinstance(mlp.activation, str) else mlp.activation
    if len(names) != len(sizes):
        raise ValueError(f"There are {len(names)} activations for {len(sizes)} hidden layers.")
    hidden = [Layer.of(*pair, mlp.activation_slope) for pair in zip(sizes, names, strict=True)]
    if fitted and [layer.units for layer in fitted.net.layers[:-1]] == sizes:
        # Its activations may have come with `init`, and stay until the user chooses others.
        chosen = ((n, to_json(n, vars(mlp)[n])) for n in ("activation", "activation_slope"))
        if all(fitted.settings.get(name) == value for name, value in chosen):
            hidden = list(fitted.net.layers[:-1])
    if mlp.frozen_layers > len(hidden):
        raise ValueError(
            f"`frozen_layers` is {mlp.frozen_layers}, and only the {len(hidden)} hidden layers "
            "can be frozen."
        )
    return Architecture(
        n_inputs,
        (*hidden, output),
        *loss,
        label_smoothing=float(vars(mlp).get("label_smoothing", 0)),
        n_frozen=int(mlp.frozen_layers),
    )


def initial_member(
    mlp: Estimator, net: Architecture, random: np.random.RandomState, n_rows: int
) -> Parameters:
    """As in scikit-learn, the output layer's range goes by the hidden activation."""
    _check_memory(mlp, net, n_rows)
    names = [layer.activation for layer in net.layers[:-1]]
    names.append(names[-1] if names else str(mlp.activation))
    logistic = [ALIASES.get(name, name) == "logistic" for name in names]
    init = "glorot" if is_network(mlp.init) else mlp.init
    return initial_parameters(net, init, random, _precision(mlp), logistic)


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


def _optimizer(mlp: Estimator, net: Architecture) -> Optimizer:
    momenta = mlp.momentum, mlp.nesterovs_momentum, mlp.beta_1, mlp.beta_2
    optimizer = Optimizer(mlp.solver, *momenta, mlp.epsilon, mlp.max_norm)
    if mlp.solver != "muon":
        return optimizer
    factors = dict.fromkeys(net.shapes, _muon_factor(mlp))
    factors["weights.0"] *= MUON_FIRST_LAYER
    multipliers = ((name, factor, float(is_weights(name))) for name, factor in factors.items())
    return replace(optimizer, multipliers=tuple(multipliers))


def _muon_factor(mlp: Estimator) -> float:
    return MUON_UNDER_COSINE if mlp.learning_rate == "cosine" else MUON_OTHERWISE


def rate_choices(mlp: Estimator) -> list[Choice]:
    """A word for whoever brings the rate that another library's Muon takes."""
    rate = mlp.learning_rate_init * _muon_factor(mlp)
    if mlp.solver != "muon" or rate < MUON_HIGH_RATE:
        return []
    text = (
        f"Muon steps at {_muon_factor(mlp):g} times the learning rate, so "
        f"{mlp.learning_rate_init:g} stands for {rate:g}, which is very high. The default is 0.001."
    )
    return [Choice("learning rate", text)]


def training_settings(
    mlp: Estimator,
    net: Architecture,
    n_rows: int,
    alpha: float,
    warn: Callable[[str, type[Warning]], None],
) -> Settings:
    batch_size = _batch_size(mlp)
    if mlp.batch_size != "auto" and batch_size > n_rows:
        warn("Got `batch_size` larger than sample size. It is going to be clipped.", UserWarning)
    # A cosine needs its whole length, so only a validation score may cut it short.
    runs_out = mlp.learning_rate == "cosine" and not mlp.early_stopping
    return Settings(
        _optimizer(mlp, net),
        epochs=int(mlp.max_iter),
        batch_size=min(batch_size, n_rows),
        rate=float(mlp.learning_rate_init),
        schedule=mlp.learning_rate,
        warmup=float(mlp.warmup),
        alpha=float(alpha),
        sampling="in_order" if mlp.sampling == "shuffle" and not mlp.shuffle else mlp.sampling,
        patience=np.inf if runs_out else mlp.n_iter_no_change,
        keep_best=mlp.early_stopping,
        bfloat16=mlp.dtype == "bfloat16",
        **{n: vars(mlp)[n] for n in ("power_t", "weight_decay", "dropout", "input_dropout", "tol")},
    )
