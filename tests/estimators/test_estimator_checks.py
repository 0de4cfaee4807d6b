"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor

SMALL = {"n_folds": 2, "recipes": [{"width": 32, "depth": 1, "epochs": 8}]}
ESTIMATORS = [
    MLPClassifier(max_iter=100),
    MLPRegressor(max_iter=100),
    Perceptron(),
    TabularClassifier(**SMALL),
    TabularRegressor(**SMALL),
]
# Repeating a row changes the batches, and so the path that training takes.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Weights are not repeated rows."
    for kind in ("dense", "sparse")
}
CHECKS = parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXPECTED_FAILURES)


# scikit-learn 1.6 gives a generator, which pytest refuses.
@pytest.mark.parametrize(CHECKS.args[0], list(CHECKS.args[1]), **CHECKS.kwargs)
@pytest.mark.filterwarnings("ignore")
def test_estimator(estimator, check):
    check(estimator)
