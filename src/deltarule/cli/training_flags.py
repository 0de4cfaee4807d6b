"""The groups of flags that say what to train, and on which columns."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from deltarule.workflow import parsing
from .options import POSITIVE, THREADS, THRESHOLD, flag, parsed, switch

Switch = bool | None
Number = float | None
OUTPUT = flag("MODEL", "Where to save it (a new file, named after DATA).", "-o", "--output")
TIME_LIMIT = parsed(parsing.seconds, "TIME", "Finish in about this long: 90, 90s, 5m or 1h.")
SCHEDULER = flag("ADDRESS", "Work on this Dask cluster, such as tcp://head:8786.")
_named = partial(parsed, parsing.name)


@dataclass(frozen=True)
class Inputs:
    """The fields of `Roles` that say what is predicted from what."""

    target: list[str] | None = flag(
        "COLUMN", "What to predict, by name or position (the last). Repeat it for several."
    )
    task: Literal["classification", "regression"] | None = flag(None, "By default, inferred.")
    drop: list[str] | None = flag("COLUMN", "Leave it out.")
    use: list[str] | None = flag(
        "COLUMN", "Keep it as it is, though it looks like an ID or has a wild value."
    )
    categorical: list[str] | None = flag("COLUMN", "Its numbers are codes.")


@dataclass(frozen=True)
class Columns(Inputs):
    """All the fields of `Roles`."""

    increasing: list[str] | None = flag("COLUMN", "The prediction may only rise with it.")
    decreasing: list[str] | None = flag("COLUMN", "The prediction may only fall with it.")
    weight: str | None = flag("COLUMN", "Sample weights.")
    exposure: str | None = flag("COLUMN", "The time or size that the target is proportional to.")
    group: str | None = flag("COLUMN", "Score on groups never trained on.")
    fold: str | None = flag("COLUMN", "Each row's fold, for validation and for the score.")
    time: str | None = flag("COLUMN", "Score on the latest rows.")
    no_time: Switch = switch("--no-time", "Score on random rows, though a date orders the file.")


@dataclass(frozen=True)
class Learning:
    """The flags of a `Learner`. Each one's help says which models take it."""

    hidden: Any = parsed(parsing.widths, "N,N", "Train one MLP of these layers, such as 100,50.")
    perceptron: Switch = switch("--perceptron", "Train a perceptron.")
    seed: int = flag("N", "The random seed (0).", default=0, min=0, max=2**32 - 1)
    threads: int | None = THREADS
    device: str | None = flag("NAME", "cpu (default), gpu, jax-cpu or numpy.")
    class_weight: Any = parsed(parsing.class_weights, "HOW", "balanced, or yes=5,no=1.")
    positive: str | None = POSITIVE
    threshold: Any = THRESHOLD
    loss: Any = _named("NAME", "squared_error, absolute_error, poisson, tweedie, gamma, ...")
    tweedie_power: Number = flag("X", "Between 1 and 2 (1.5).")
    preset: Any = _named("NAME", "Default model: fast trains one recipe in place of several.")
    folds: int | None = flag("N", "Default model: cross-validation folds (5).")
    trend: Switch = switch(
        "--trend/--no-trend",
        "Default model: extrapolate a trend in time (if backtests support it).",
    )
    counts: Switch = switch("--counts/--no-counts", "Whether --weight counts individuals.")
    duplicates: Switch = switch(
        "--duplicates/--no-duplicates", "Whether repeated rows are copies made by mistake."
    )

    epochs: int | None = flag("N", "MLP, perceptron: passes over the rows.")
    learning_rate: Number = flag("X", "MLP, perceptron: the initial learning rate.")
    alpha: Number = flag("X", "MLP, perceptron: the regularisation's strength.")
    shuffle: Switch = switch("--shuffle/--no-shuffle", "MLP, perceptron: reorder each epoch (yes).")
    early_stopping: Switch = switch(
        "--early-stopping", "MLP, perceptron: stop by a validation score."
    )
    validation_fraction: Number = flag("X", "The share of rows for that (0.1).")
    patience: int | None = flag("N", "Epochs to wait for an improvement.")
    tol: Number = flag("X", "The least change that counts as one.")

    activation: Any = parsed(parsing.names, "NAME", "MLP: relu (default), gelu, sigmoid, tanh, ...")
    activation_slope: Number = flag("X", "MLP: the activation's slope.")
    output_activation: Any = _named("NAME", "MLP: by default the loss's.")
    label_smoothing: Number = flag("X", "MLP: the share of a target spread over all classes.")
    huber_delta: Number = flag("X", "MLP: the threshold of --loss huber (1).")
    quantile: Number = flag("X", "MLP: the one that --loss quantile predicts (0.5).")
    solver: Any = _named(
        "NAME", "MLP: muon, adam, sgd or lbfgs (muon, or adam if you set how it steps or starts)."
    )
    batch_size: int | None = flag("N", "MLP: rows a step.")
    schedule: Any = _named("NAME", "MLP: cosine (default), constant, adaptive or invscaling.")
    warmup: Number = flag("X", "MLP: the share of the run over which the rate rises.")
    power_t: Number = flag("X", "MLP: the exponent of invscaling (0.5).")
    momentum: Number = flag("X", "MLP: SGD's or Muon's momentum (0.9).")
    nesterov: Switch = switch("--nesterov/--no-nesterov", "MLP: Nesterov's momentum (yes).")
    beta_1: Number = flag("X", "MLP: Adam's first decay rate (0.9).")
    beta_2: Number = flag("X", "MLP: Adam's second decay rate (0.999).")
    epsilon: Number = flag("X", "MLP: Adam's epsilon (1e-8).")
    dropout: Number = flag("X", "MLP: the dropout rate of hidden units.")
    input_dropout: Number = flag("X", "MLP: the dropout rate of inputs.")
    weight_decay: Number = flag("X", "MLP: decoupled weight decay.")
    max_norm: Number = flag("X", "MLP: a max-norm on each unit's weights.")
    init: Any = parsed(
        parsing.init,
        "HOW",
        "MLP: glorot (default), he, LOW,HIGH, or a model or TOML file to start from.",
    )
    frozen_layers: int | None = flag("N", "MLP: leave the first N layers of --init as they are.")
    sampling: Any = _named("HOW", "MLP: shuffle (default), replacement.")
    scale: Switch = switch("--scale/--no-scale", "MLP: standardise (yes).")
    dtype: str | None = flag("TYPE", "MLP: float32 (default), float64 or bfloat16.")

    mode: Any = _named("HOW", "Perceptron: online (default) or batch.")
    pocket: Switch = switch("--pocket/--no-pocket", "Perceptron: keep the best weights (yes).")
    bias: Switch = switch("--bias/--no-bias", "Perceptron: have a bias (yes).")
    penalty: Any = _named("NAME", "Perceptron: l2, l1 or elasticnet.")
    l1_ratio: Number = flag("X", "Perceptron: l1's share of elasticnet (0.15).")
