"""The scikit-learn estimators: they validate, delegate, and publish fitted attributes."""

from .convert import from_sklearn, load
from .mlp import MLPClassifier, MLPRegressor
from .perceptron import Perceptron
from .tabular import TabularClassifier, TabularRegressor
