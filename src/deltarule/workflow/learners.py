"""Which estimator to train: from the options of `train` to parameters, with its own defaults."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deltarule import estimators
from deltarule.data.dataset import Dataset
from deltarule.data.targets import named_classes
from deltarule.estimators.base import Estimator
from deltarule.estimators.rules import ParameterError, is_network
from deltarule.estimators.transfer import network_of
from .roles import TrainingTable

# The parameter that each flag sets, where its name differs.
_SHARED = {"seed": "random_state", "epochs": "max_iter", "patience": "n_iter_no_change"}
_SHARED |= {"positive": "pos_label"}
_TABULAR = _SHARED | {"threads": "n_threads", "folds": "n_folds"}
_MLP = _TABULAR | {"hidden": "hidden_layer_sizes", "nesterov": "nesterovs_momentum"}
PARAMETERS = {
    "Tabular": _TABULAR,
    "MLP": _MLP | {"learning_rate": "learning_rate_init", "schedule": "learning_rate"},
    "Perceptron": _SHARED | {"threads": "n_jobs", "learning_rate": "eta0", "bias": "fit_intercept"},
}
_SPOKEN = {"Tabular": "the default model", "MLP": "`hidden`", "Perceptron": "`perceptron=True`"}

_STEP_PARAMETERS = {"learning_rate", "learning_rate_init", "batch_size", "max_iter", "init"}
_STEP_PARAMETERS |= {"beta_1", "beta_2", "epsilon"}

Parameters = Mapping[str, Any]
_IN_STEPS = "a `solver` other than lbfgs", lambda p: p.get("solver") != "lbfgs"
_CAN_STOP = (
    "`early_stopping=True`, or a `schedule` other than cosine",
    lambda p: p["early_stopping"] or p.get("learning_rate") != "cosine",
)
# Flags that have an effect only beside another.
_NEEDS: list[tuple[str, tuple[str, Callable[[Parameters], object]]]] = [
    ("batch_size learning_rate schedule shuffle sampling early_stopping patience", _IN_STEPS),
    ("dropout input_dropout weight_decay max_norm warmup", _IN_STEPS),
    ("patience tol", _CAN_STOP),
    ("momentum nesterov", ('`solver="sgd"` or muon', lambda p: p["solver"] in ("sgd", "muon"))),
    (
        "beta_1 beta_2 epsilon",
        ('`solver="adam"` or muon', lambda p: p["solver"] in ("adam", "muon")),
    ),
    ("power_t", ('`schedule="invscaling"`', lambda p: p["learning_rate"] == "invscaling")),
    ("validation_fraction", ("`early_stopping=True`", lambda p: p["early_stopping"])),
    ("huber_delta", ('`loss="huber"`', lambda p: p["loss"] == "huber")),
    ("quantile", ('`loss="quantile"`', lambda p: p["loss"] == "quantile")),
    ("tweedie_power", ('`loss="tweedie"`', lambda p: p["loss"] == "tweedie")),
    ("alpha", ("`penalty`", lambda p: p.get("penalty", True))),
    ("l1_ratio", ('`penalty="elasticnet"`', lambda p: p["penalty"] == "elasticnet")),
]


@dataclass(frozen=True)
class Learner:
    """A family of models, and the flags given for it, by their names with underscores."""

    family: str = "Tabular"  # Or "MLP" or "Perceptron".
    flags: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Learner":
        flags = dict(options)
        if isinstance(hidden := flags.get("hidden"), int | np.integer):
            flags["hidden"] = (int(hidden),) if hidden else ()
        if not flags.pop("perceptron", False):
            if is_network(flags.get("init")):
                flags["init"] = network = network_of(flags["init"])
                flags.setdefault("hidden", network.architecture.widths[1:-1])
            return cls("MLP" if "hidden" in flags else "Tabular", flags)
        if "hidden" in flags:
            raise ValueError("A perceptron has no hidden layer. Give `hidden` or `perceptron`.")
        return cls("Perceptron", flags)

    def __post_init__(self) -> None:
        """Refuse a flag that is for another family, before any data is read."""
        for name in self.flags:
            takers = [family for family in PARAMETERS if _takes(family, name)]
            if not takers:
                raise TypeError(f"There is no option `{name}`. See help(deltarule.train).")
            if self.family not in takers:
                raise ValueError(
                    f"`{name}` does not apply to {_SPOKEN[self.family]}. "
                    f"It goes with {' or '.join(_SPOKEN[family] for family in takers)}."
                )

    def check_run(self, time_limit: object, checkpoint: object) -> None:
        """Refuse a time limit or a checkpoint that could not be kept."""
        if self.family == "Perceptron" and (time_limit or checkpoint):
            flag = "`time_limit`" if time_limit else "`checkpoint`"
            raise ValueError(f"{flag} does not apply to `perceptron=True`. Limit it with `epochs`.")
        if checkpoint and self.flags.get("solver") == "lbfgs":
            raise ValueError("`checkpoint` needs a `solver` other than lbfgs.")
        if checkpoint and time_limit:
            raise ValueError(
                "A run under `time_limit` depends on the clock, so `checkpoint` could not resume "
                "it exactly. Give one of the two."
            )

    def with_validation(self) -> "Learner":
        """For training beside the user's own validation rows, by which an MLP then stops."""
        if self.family == "Perceptron" or self.flags.get("solver") == "lbfgs":
            flag = "`perceptron=True`" if self.family == "Perceptron" else '`solver="lbfgs"`'
            raise ValueError(f"`valid` does not apply to {flag}.")
        if "validation_fraction" in self.flags:
            raise ValueError("`validation_fraction` has no effect beside `valid`.")
        stops = {"early_stopping": True} if self.family == "MLP" else {}
        return replace(self, flags=stops | dict(self.flags))

    def check_partitioned(self) -> None:
        """Refuse what needs all the rows in memory."""
        if self.family == "Perceptron" or self.flags.get("solver") == "lbfgs":
            flag = "`perceptron=True`" if self.family == "Perceptron" else '`solver="lbfgs"`'
            raise ValueError(f"{flag} trains on one file, with no folder and no `scheduler`.")

    def estimator(self, data: Dataset, table: TrainingTable) -> Estimator:
        """A checked estimator for these rows of the table, not yet fitted."""
        kind, names = _estimator_class(self.family, data.task), PARAMETERS[self.family]
        if kind is None:
            raise ValueError(
                "A perceptron predicts classes, and this is a regression. "
                'Use `hidden`, or give `task="classification"`.'
                if data.task == "regression"
                else "A perceptron gives one class a row, and not several labels. Use `hidden`."
            )
        if data.exposure and self.family != "Tabular":
            raise ValueError(f"`exposure` does not apply to {_SPOKEN[self.family]}.")
        if table.monotonic and self.family != "Tabular":
            raise ValueError(
                f"`increasing` and `decreasing` do not apply to {_SPOKEN[self.family]}."
            )
        estimator = kind()
        for name in self.flags:
            if names.get(name, name) not in estimator.get_params():
                raise ValueError(f"`{name}` does not apply to {data.task}. Leave it out.")
        given = {names.get(name, name): value for name, value in self.flags.items()}
        if isinstance(given.get("class_weight"), dict):
            given["class_weight"] = _by_class(given["class_weight"], data)
        defaults = mlp_defaults(data.n_rows, given) if self.family == "MLP" else {}
        # Even an empty list has an MLP or a perceptron read its next fit's rows as a table too.
        categorical = [name for name, role in table.roles.items() if role == "category"]
        given["categorical"] = categorical or (None if self.family == "Tabular" else [])
        if table.monotonic:
            given["monotonic_cst"] = table.monotonic
        estimator.set_params(**{"random_state": 0} | defaults | given)
        self._check(estimator)
        return estimator

    def _check(self, estimator: Estimator) -> None:
        try:
            estimator._check_parameters()
        except ParameterError as error:
            flags = {parameter: name for name, parameter in PARAMETERS[self.family].items()}
            flag, rule = flags.get(error.name, error.name), error.requirement
            rule = rule.replace(", or None", "")
            raise ValueError(f"`{flag}` must be {rule}; got {error.value!r}.") from None
        parameters = estimator.get_params()
        for names, (needed, holds) in _NEEDS:
            for name in sorted(self.flags.keys() & names.split()):
                if not holds(parameters):
                    raise ValueError(f"`{name}` has no effect without {needed}.")


def mlp_defaults(n_rows: int, given: Parameters) -> dict[str, Any]:
    """A fixed length under a cosine. A small table gets small batches and more epochs."""
    solver = given.get("solver", _default_solver(given))
    if solver == "lbfgs":
        return {}
    batch_size = 32 if n_rows < 10_000 else 128
    fewest_epochs, fewest_steps = (8, 400) if solver == "muon" else (20, 1000)
    return {
        "solver": solver,
        "learning_rate": "cosine",
        "learning_rate_init": 0.001 if solver == "muon" else 0.05 if solver == "sgd" else 0.003,
        "batch_size": batch_size,
        "max_iter": max(fewest_epochs, math.ceil(fewest_steps / math.ceil(n_rows / batch_size))),
    }


def _default_solver(given: Parameters) -> str:
    """Muon, but for whoever sets the steps, their number or the start by hand: those suit one
    solver or another, and are usually written for Adam. In as many epochs, Muon may overfit."""
    by_hand = given.keys() & _STEP_PARAMETERS
    suits_muon = np.size(given["hidden_layer_sizes"]) and given.get("scale", True)
    return "muon" if suits_muon and not by_hand else "adam"


def _estimator_class(family: str, task: str) -> type[Estimator] | None:
    if family == "Perceptron":
        return estimators.Perceptron if task == "classification" else None
    name = family + ("Regressor" if task == "regression" else "Classifier")
    kind: type[Estimator] = getattr(estimators, name)
    return kind


def _takes(family: str, flag: str) -> bool:
    kinds = filter(None, (_estimator_class(family, t) for t in ("classification", "regression")))
    return any(PARAMETERS[family].get(flag, flag) in inspect.signature(k).parameters for k in kinds)


def _by_class(weights: Mapping[Any, float], data: Dataset) -> dict[Any, float]:
    """From the classes as the user spells them."""
    assert data.labels is not None
    labels = data.labels.tolist()
    numbers = named_classes(data.labels, data.output_names, weights, "class_weight")
    given = {labels[n]: float(weight) for n, weight in zip(numbers, weights.values(), strict=True)}
    return dict.fromkeys(labels, 1.0) | given
