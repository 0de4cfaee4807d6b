"""The scikit-learn estimators: they validate, delegate, and publish fitted attributes."""

from deltarule.estimators.convert import from_sklearn, load
from deltarule.estimators.mlp import MLPClassifier, MLPRegressor
from deltarule.estimators.perceptron import Perceptron
from deltarule.estimators.tabular import TabularClassifier, TabularRegressor
