"""Train perceptrons and fully connected networks.

train, evaluate, tune            from a table to a scored model, as the command does
TabularClassifier, TabularRegressor
                                 the default model, an ensemble that takes a raw table
MLPClassifier, MLPRegressor, Perceptron
                                 faster replacements for scikit-learn's
load, from_sklearn, read_table   models and tables from elsewhere
explain, Network, plots          every number of a training step, and pictures of a model
Callback, Checkpoint, Progress   following, stopping and resuming a fit
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `deltarule --help` does not wait for scikit-learn.
_HOMES = {
    "Callback": "training.run",
    "Checkpoint": "model.checkpoint",
    "MLPClassifier": "estimators",
    "MLPRegressor": "estimators",
    "Network": "network.network",
    "Perceptron": "estimators",
    "Progress": "training.run",
    "TabularClassifier": "estimators",
    "TabularRegressor": "estimators",
    "evaluate": "workflow.rows",
    "explain": "explanation",
    "from_sklearn": "estimators",
    "load": "estimators",
    "read_table": "tables",
    "train": "workflow.training",
    "tune": "search.tuning",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from deltarule.estimators import MLPClassifier as MLPClassifier
    from deltarule.estimators import MLPRegressor as MLPRegressor
    from deltarule.estimators import Perceptron as Perceptron
    from deltarule.estimators import TabularClassifier as TabularClassifier
    from deltarule.estimators import TabularRegressor as TabularRegressor
    from deltarule.estimators import from_sklearn as from_sklearn
    from deltarule.estimators import load as load
    from deltarule.explanation import explain as explain
    from deltarule.model.checkpoint import Checkpoint as Checkpoint
    from deltarule.network.network import Network as Network
    from deltarule.search.tuning import tune as tune
    from deltarule.tables import read_table as read_table
    from deltarule.training.run import Callback as Callback
    from deltarule.training.run import Progress as Progress
    from deltarule.workflow.rows import evaluate as evaluate
    from deltarule.workflow.training import train as train


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("deltarule.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'deltarule' has no attribute {name!r}")
    return getattr(import_module(f"deltarule.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
