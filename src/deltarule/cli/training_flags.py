"""The groups of flags that say what to train, and on which columns."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from deltarule.cli.options import Device, Seed, Threads, flag, parsed
from deltarule.workflow import parsing

# None means that the flag was not given.
Text = str | None
Texts = list[str] | None
Switch = bool | None
Count = int | None
Number = float | None


@dataclass(frozen=True)
class Columns:
    """The fields of `Roles`."""

    target: Annotated[
        Text, flag(value="COLUMN", help="What to predict: a name, or a position from 1 (the last).")
    ] = None
    task: Annotated[
        Literal["classification", "regression"] | None, flag(help="By default, inferred.")
    ] = None
    drop: Annotated[Texts, flag(value="COLUMN", help="Leave it out.")] = None
    use: Annotated[Texts, flag(value="COLUMN", help="Keep it, though it looks like an ID.")] = None
    categorical: Annotated[Texts, flag(value="COLUMN", help="Its numbers are codes.")] = None
    weight: Annotated[Text, flag(value="COLUMN", help="How much each row counts.")] = None
    group: Annotated[Text, flag(value="COLUMN", help="Score on groups never trained on.")] = None
    time: Annotated[Text, flag(value="COLUMN", help="Score on the latest rows.")] = None


def _number(help: str) -> Any:
    return flag(value="X", help=help)


@dataclass(frozen=True)
class Learning:
    """The flags of a `Learner`. Each one's help says which models take it."""

    hidden: Annotated[
        Any,
        parsed(parsing.widths, "N,N", "Train one MLP with these hidden layers, such as 100,50."),
    ] = None
    perceptron: Annotated[Switch, flag("--perceptron", help="Train a perceptron.")] = None
    seed: Seed = 0
    threads: Threads = None
    device: Device = None
    class_weight: Annotated[
        Any, parsed(parsing.class_weights, "HOW", "balanced, or yes=5,no=1.")
    ] = None
    folds: Annotated[Count, flag(value="N", help="Default model: validation folds (5).")] = None

    epochs: Annotated[Count, flag(value="N", help="MLP, perceptron: passes over the rows.")] = None
    learning_rate: Annotated[Number, _number("MLP, perceptron: the first step size.")] = None
    alpha: Annotated[Number, _number("MLP, perceptron: the penalty's strength.")] = None
    shuffle: Annotated[
        Switch, flag("--shuffle/--no-shuffle", help="MLP, perceptron: reorder each epoch (yes).")
    ] = None
    early_stopping: Annotated[
        Switch, flag("--early-stopping", help="MLP, perceptron: stop by a validation score.")
    ] = None
    validation_fraction: Annotated[Number, _number("The share of rows for that (0.1).")] = None
    patience: Annotated[Count, flag(value="N", help="Epochs to wait for an improvement.")] = None
    tol: Annotated[Number, _number("The least change that counts as one.")] = None

    activation: Annotated[
        Any, parsed(parsing.names, "NAME", "MLP: relu (default), tanh, ...; or one for each layer.")
    ] = None
    activation_slope: Annotated[Number, _number("MLP: the activation's slope.")] = None
    output_activation: Annotated[
        Any, parsed(parsing.name, "NAME", "MLP: by default the loss's.")
    ] = None
    loss: Annotated[
        Any,
        parsed(parsing.name, "NAME", "MLP: squared_error, absolute_error, huber, quantile, ..."),
    ] = None
    huber_delta: Annotated[Number, _number("MLP: where Huber's loss turns straight (1).")] = None
    quantile: Annotated[Number, _number("MLP: the quantile to predict (0.5).")] = None
    solver: Annotated[Any, parsed(parsing.name, "NAME", "MLP: adam (default), sgd or lbfgs.")] = (
        None
    )
    batch_size: Annotated[Count, flag(value="N", help="MLP: rows a step.")] = None
    schedule: Annotated[
        Any,
        parsed(parsing.name, "NAME", "MLP: cosine (default), constant, adaptive or invscaling."),
    ] = None
    power_t: Annotated[Number, _number("MLP: the exponent of invscaling (0.5).")] = None
    momentum: Annotated[Number, _number("MLP: SGD's momentum (0.9).")] = None
    nesterov: Annotated[
        Switch, flag("--nesterov/--no-nesterov", help="MLP: Nesterov's momentum (yes).")
    ] = None
    beta_1: Annotated[Number, _number("MLP: Adam's first decay rate (0.9).")] = None
    beta_2: Annotated[Number, _number("MLP: Adam's second decay rate (0.999).")] = None
    epsilon: Annotated[Number, _number("MLP: Adam's epsilon (1e-8).")] = None
    dropout: Annotated[Number, _number("MLP: the share of hidden units dropped.")] = None
    input_dropout: Annotated[Number, _number("MLP: the share of inputs dropped.")] = None
    weight_decay: Annotated[Number, _number("MLP: decoupled weight decay.")] = None
    max_norm: Annotated[Number, _number("MLP: a limit on each unit's weights' length.")] = None
    init: Annotated[Any, parsed(parsing.init, "HOW", "MLP: glorot (default), he or LOW,HIGH.")] = (
        None
    )
    sampling: Annotated[
        Any, parsed(parsing.name, "HOW", "MLP: shuffle (default), replacement.")
    ] = None
    scale: Annotated[Switch, flag("--scale/--no-scale", help="MLP: standardise (yes).")] = None
    dtype: Annotated[Text, flag(value="TYPE", help="MLP: float32 (default) or float64.")] = None

    mode: Annotated[Any, parsed(parsing.name, "HOW", "Perceptron: online (default) or batch.")] = (
        None
    )
    pocket: Annotated[
        Switch, flag("--pocket/--no-pocket", help="Perceptron: keep the best weights (yes).")
    ] = None
    bias: Annotated[Switch, flag("--bias/--no-bias", help="Perceptron: have a bias (yes).")] = None
    penalty: Annotated[Any, parsed(parsing.name, "NAME", "Perceptron: l2, l1 or elasticnet.")] = (
        None
    )
    l1_ratio: Annotated[Number, _number("Perceptron: l1's share of elasticnet (0.15).")] = None
