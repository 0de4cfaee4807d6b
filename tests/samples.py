"""Small seeded data, and ways to compare fitted estimators."""

import numpy as np

from deltarule import MLPClassifier, MLPRegressor

_rng = np.random.default_rng(0)
X = _rng.normal(size=(150, 5))
_sums = X @ _rng.normal(size=(5, 3)) + 0.5 * _rng.normal(size=(150, 3))
TARGETS = {
    "binary": (_sums[:, 0] > 0).astype(int),
    "multiclass": _sums.argmax(axis=1),
    "multilabel": (_sums > 0).astype(int),
    "number": _sums[:, 0],
    "numbers": _sums,
    "counts": _rng.poisson(np.exp(_sums[:, 0] / 3)),
}
BINARY, CLASSES, LABELS, NUMBER, NUMBERS, COUNTS = TARGETS.values()
for _array in X, *TARGETS.values():
    _array.flags.writeable = False  # No estimator may change what it is given.

QUICK = {
    "hidden_layer_sizes": (8,),
    "max_iter": 5,
    "batch_size": 32,
    "learning_rate_init": 0.01,
    "random_state": 0,
}


def classifier(**changes):
    return MLPClassifier(**QUICK | changes)


def regressor(**changes):
    return MLPRegressor(**QUICK | changes)


def weights_of(estimator):
    """All the weights and biases of an MLP or a perceptron, ours or scikit-learn's, in a row."""
    if hasattr(estimator, "coefs_"):
        return np.concatenate([np.ravel(a) for a in [*estimator.coefs_, *estimator.intercepts_]])
    return np.append(estimator.coef_, estimator.intercept_)


def same_bits(one, other):
    return np.array_equal(weights_of(one), weights_of(other))
