"""What each parameter of each estimator may be, and the JSON that a model file holds for it."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deltarule.data.ranking import THRESHOLD_RULES
from deltarule.engines import DEVICES
from deltarule.network.activations import HIDDEN_ACTIVATIONS
from deltarule.network.losses import LOSSES
from deltarule.network.network import Network

REGRESSION_LOSSES = [name for name, loss in LOSSES.items() if "regression" in loss.tasks]
CLASS_LOSSES = [name for name, loss in LOSSES.items() if "classification" in loss.tasks]
CLASS_LOSSES += ["log_loss"]  # scikit-learn's name for cross-entropy.


class ParameterError(ValueError, TypeError):
    """Both kinds, as scikit-learn's is."""

    def __init__(self, name: str, requirement: str, value: object) -> None:
        super().__init__(name, requirement, value)
        self.name, self.requirement, self.value = name, requirement, value

    def __str__(self) -> str:
        return f"The {self.name!r} parameter must be {self.requirement}; got {self.value!r}."


class Rule(NamedTuple):
    wording: str
    allows: Callable[[Any], object]


def either(*rules: Rule) -> Rule:
    wording = ", or ".join(rule.wording for rule in rules)
    return Rule(wording, lambda value: any(rule.allows(value) for rule in rules))


def one_of(*options: str) -> Rule:
    wording = ("one of " if len(options) > 1 else "") + ", ".join(map(repr, options))
    return Rule(wording, lambda value: isinstance(value, str) and value in options)


def number(wording: str, test: Callable[[Any], bool]) -> Rule:
    kinds = float, int, Real  # The last is slow to check.
    return Rule(f"a number {wording}", lambda value: isinstance(value, kinds) and test(value))


def whole(least: int) -> Rule:
    wording = f"a whole number from {least}"
    return Rule(wording, lambda value: isinstance(value, Integral) and int(value) >= least)


def list_of(item: Rule, wording: str = "a list of those") -> Rule:
    def allows(value: Any) -> bool:
        listed = isinstance(value, Iterable) and not isinstance(value, str)
        return listed and hasattr(value, "__len__") and all(map(item.allows, value))

    return Rule(wording, allows)


def is_network(init: object) -> bool:
    """Whether an MLP's `init` is a network or its file, and not a way to draw weights."""
    if isinstance(init, str) and init not in ("glorot", "he"):
        return bool(Path(init).suffix) or Path(init).is_file()
    return isinstance(init, Network | os.PathLike)


NONE = Rule("None", lambda value: value is None)
BOOL = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
POSITIVE = number("above 0", lambda value: 0 < value < inf)
NOT_NEGATIVE = number("from 0", lambda value: 0 <= value < inf)
BELOW_ONE = number("from 0 to below 1", lambda value: 0 <= value < 1)
UP_TO_ONE = number("from 0 to 1", lambda value: 0 <= value <= 1)
_SHARE = number("between 0 and 1", lambda value: 0 < value < 1)
_NUMBERS = list_of(number("", lambda value: abs(value) < inf))
_RANGE = Rule("a range (low, high)", lambda v: _NUMBERS.allows(v) and len(v) == 2 and v[0] <= v[1])
_DIRECTIONS = list_of(number("", lambda value: value in (-1, 0, 1)))
_NETWORK = Rule("a file's path, or a Network as from `network_` or `from_torch`", is_network)
_HIDDEN = one_of(*HIDDEN_ACTIVATIONS)
_FLOATS = ("float32", "float64", np.float32, np.float64, np.dtype("f"), np.dtype("d"))

RULES: dict[str, Rule] = {
    **dict.fromkeys(["activation_slope", "max_norm", "time_limit"], either(POSITIVE, NONE)),
    **dict.fromkeys(["alpha", "power_t", "weight_decay"], NOT_NEGATIVE),
    **dict.fromkeys(["beta_1", "beta_2", "dropout", "input_dropout"], BELOW_ONE),
    **dict.fromkeys(["label_smoothing", "validation_fraction", "warmup"], BELOW_ONE),
    **dict.fromkeys(["early_stopping", "fit_intercept", "nesterovs_momentum", "pocket"], BOOL),
    **dict.fromkeys(["scale", "shuffle", "warm_start"], BOOL),
    **dict.fromkeys(["epsilon", "eta0", "huber_delta", "learning_rate_init"], POSITIVE),
    **dict.fromkeys(["l1_ratio", "momentum"], UP_TO_ONE),
    "activation": either(_HIDDEN, list_of(_HIDDEN)),
    "batch_size": either(whole(1), one_of("auto")),
    "callbacks": either(list_of(Rule("", callable), "a list of functions"), NONE),
    "categorical": either(list_of(Rule("", np.isscalar), "a list of column names"), NONE),
    "class_weight": either(Rule("a dict", lambda v: isinstance(v, dict)), one_of("balanced"), NONE),
    **dict.fromkeys(["counts", "duplicates", "trend"], either(BOOL, NONE)),
    "cv": either(
        Rule("a splitter", lambda value: hasattr(value, "split")),  # So is a column's name.
        Rule("a fold for each row", lambda value: isinstance(value, Iterable)),
        whole(2),
        NONE,
    ),
    "device": one_of(*DEVICES),
    "dtype": Rule(
        "'float32', 'float64' or 'bfloat16'",
        lambda value: value is not None and value in (*_FLOATS, "bfloat16"),
    ),
    "frozen_layers": whole(0),
    "hidden_layer_sizes": either(whole(1), list_of(whole(1))),
    "init": either(one_of("glorot", "he"), NOT_NEGATIVE, _RANGE, _NETWORK),
    "learning_rate": one_of("constant", "invscaling", "adaptive", "cosine"),
    "max_fun": whole(1),
    "max_iter": whole(1),
    "mode": one_of("online", "batch"),
    "monotonic_cst": either(
        Rule(
            "a dict that gives columns 1, 0 or -1",
            lambda value: isinstance(value, Mapping) and _DIRECTIONS.allows(value.values()),
        ),
        Rule("a list of those", lambda v: not isinstance(v, Mapping) and _DIRECTIONS.allows(v)),
        NONE,
    ),
    "preset": one_of("default", "fast"),
    "n_folds": whole(2),
    "n_iter_no_change": either(whole(1), Rule("inf", lambda value: value == inf)),
    "n_jobs": either(Rule("a whole number", lambda v: isinstance(v, Integral) and v != 0), NONE),
    "n_threads": either(whole(1), NONE),
    "output_activation": either(one_of(*HIDDEN_ACTIVATIONS, "softmax", "exp"), NONE),
    "penalty": either(one_of("l2", "l1", "elasticnet"), NONE),
    "pos_label": Rule("a class", lambda value: np.ndim(value) == 0),
    "quantile": _SHARE,
    "random_state": either(
        Rule("a whole number from 0 to 2³² − 1", lambda v: whole(0).allows(v) and v < 2**32),
        Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState)),
        NONE,
    ),
    "recipes": either(list_of(Rule("", lambda v: isinstance(v, dict)), "a list of dicts"), NONE),
    "sampling": one_of("shuffle", "replacement"),
    "solver": one_of("adam", "muon", "sgd", "lbfgs"),
    "threshold": either(_SHARE, one_of(*THRESHOLD_RULES), NONE),
    "tol": Rule("a number from 0", lambda value: isinstance(value, Real) and float(value) >= 0),
    "tweedie_power": number("between 1 and 2", lambda value: 1 < value < 2),
    "verbose": either(BOOL, whole(0)),
}
RECIPE_RULES = {
    "width": whole(1),
    "depth": whole(1),
    "activation": one_of("mish", *HIDDEN_ACTIVATIONS),
    "learning_rate": POSITIVE,
    "dropout": BELOW_ONE,
    "input_dropout": BELOW_ONE,
    "weight_decay": NOT_NEGATIVE,
    "epochs": POSITIVE,
    "bin_rate": NOT_NEGATIVE,
    "solver": one_of("adam", "muon"),
    "batch_scale": POSITIVE,
    "gain_rate": NOT_NEGATIVE,
    "frequency": NOT_NEGATIVE,
    "early_stopping": BOOL,
    "screened": BOOL,
}


def check(values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        if name in values and not rule.allows(values[name]):
            raise ParameterError(name, rule.wording, values[name])


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    listed = isinstance(value, Iterable) and not isinstance(value, bytes)
    return list(value) if listed else str(value)  # A class may be named by bytes, or by a date.


def to_json(name: str, value: Any) -> Any:
    if name == "dtype" and not isinstance(value, str):
        return np.dtype(value).name
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, float):
        return "inf" if value == np.inf else float(value)
    if isinstance(value, np.random.RandomState):
        return None
    if name == "monotonic_cst" and isinstance(value, Mapping):
        value = {str(column): direction for column, direction in value.items()}
    if name == "class_weight" and isinstance(value, dict):  # JSON's keys could only be text.
        value = list(value.items())
    return json.loads(json.dumps(value, default=_plain))


def from_json(name: str, value: Any) -> Any:
    if isinstance(value, list) and name in ("class_weight", "hidden_layer_sizes", "init"):
        return dict(value) if name == "class_weight" else tuple(value)
    return np.inf if value == "inf" else value
