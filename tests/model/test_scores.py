"""Scores, and the guess that they are set beside."""

import numpy as np
import pytest
from samples import BINARY, NUMBER, QUICK, X, classifier
from sklearn import linear_model, neural_network
from sklearn.base import clone

from deltarule import Perceptron, TabularClassifier, from_sklearn
from deltarule.model.evaluation import Evaluation

MOSTLY_LAST = np.repeat([0, 1, 2], [15, 15, 120])
TINY = {"n_folds": 2, "recipes": [{"width": 16, "depth": 1, "epochs": 1}]}


@pytest.mark.parametrize("class_weight", ["balanced", {0: 50, 1: 1, 2: 0}], ids=str)
@pytest.mark.parametrize(
    "template", [classifier(batch_size=9), Perceptron(), TabularClassifier(**TINY)], ids=type
)
def test_the_baseline_goes_by_sample_weights_but_not_by_class_weights(template, class_weight):
    estimator = clone(template).set_params(class_weight=class_weight)
    baseline = Evaluation.of(estimator.fit(X, MOSTLY_LAST), X, MOSTLY_LAST).scores.baseline
    assert baseline["accuracy"] == 0.8
    estimator.fit(X, MOSTLY_LAST, sample_weight=np.where(MOSTLY_LAST == 1, 11, 1))
    assert estimator.model_.baseline == pytest.approx([0.05, 0.55, 0.4])


@pytest.mark.parametrize(
    ("theirs", "y", "measure", "expected"),
    [
        (neural_network.MLPRegressor(**QUICK), NUMBER + 100, "rmse", NUMBER.std()),
        (neural_network.MLPClassifier(**QUICK), MOSTLY_LAST, "accuracy", 0.8),
        (neural_network.MLPClassifier(**QUICK), np.eye(3, dtype=int)[MOSTLY_LAST], "accuracy", 0.8),
        (linear_model.Perceptron(), MOSTLY_LAST == 2, "accuracy", 0.8),
    ],
)
def test_a_converted_model_is_set_beside_the_best_constant(theirs, y, measure, expected):
    model = from_sklearn(theirs.fit(X, y)).model_
    assert model.baseline is None
    assert Evaluation.of(model, X, y).scores.baseline[measure] == pytest.approx(expected)


def test_importances_refuse_targets_that_do_not_match_the_rows():
    with pytest.raises(ValueError, match="X has 50 rows and y has 150"):
        TabularClassifier(**TINY).fit(X, BINARY).permutation_importances(X[:50], BINARY)
