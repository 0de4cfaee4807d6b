"""Train perceptrons and fully connected networks.

train, evaluate, tune            from a table to a scored model, as the command does
TabularClassifier, TabularRegressor
                                 the default model, an ensemble that takes a raw table
MLPClassifier, MLPRegressor, Perceptron
                                 faster replacements for scikit-learn's
load, from_sklearn, from_torch, read_table
                                 models and tables from elsewhere
explain, Network, plots          every number of a training step, and pictures of a model
Callback, Checkpoint, Progress   following, stopping and resuming a fit
exposure_scorer                  a scikit-learn scorer that passes an exposure on
DriftWarning                     new rows are unlike those of training
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Names load on first use, so that `deltarule --help` does not wait for scikit-learn.
_EXPORTS = {
    "estimators": "MLPClassifier MLPRegressor Perceptron TabularClassifier TabularRegressor",
    "estimators.convert": "from_sklearn from_torch load",
    "estimators.scoring": "exposure_scorer",
    "explanation": "explain",
    "model.checkpoint": "Checkpoint",
    "model.drift": "DriftWarning",
    "network.network": "Network",
    "search.tuning": "tune",
    "tables": "read_table",
    "training.run": "Callback Progress",
    "workflow.rows": "evaluate",
    "workflow.training": "train",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from deltarule.estimators.convert import from_sklearn, from_torch, load
    from deltarule.estimators.mlp import MLPClassifier, MLPRegressor
    from deltarule.estimators.perceptron import Perceptron
    from deltarule.estimators.scoring import exposure_scorer
    from deltarule.estimators.tabular import TabularClassifier, TabularRegressor
    from deltarule.explanation import explain
    from deltarule.model.checkpoint import Checkpoint
    from deltarule.model.drift import DriftWarning
    from deltarule.network.network import Network
    from deltarule.search.tuning import tune
    from deltarule.tables import read_table
    from deltarule.training.run import Callback, Progress
    from deltarule.workflow.rows import evaluate
    from deltarule.workflow.training import train


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("deltarule.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'deltarule' has no attribute {name!r}")
    return getattr(import_module(f"deltarule.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
