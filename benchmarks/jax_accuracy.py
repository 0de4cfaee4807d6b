"""The Tabular models' test error on the JAX engine, beside the CPU engine's.

python benchmarks/jax_accuracy.py [--device gpu] concrete.csv:compressive_strength …
"""

import argparse

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from deltarule import TabularClassifier, TabularRegressor, read_table


def error(path, target, device, seed):
    """RMSE for a target of numbers, and otherwise log loss, on a fifth of the rows."""
    X = read_table(path)
    y = X.pop(target)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    settings = {"recipes": [{}], "random_state": seed, "device": device}
    if y.dtype.kind in "iuf":
        model = TabularRegressor(**settings).fit(X, y)
        return root_mean_squared_error(y_test, model.predict(X_test))
    model = TabularClassifier(**settings).fit(X, np.asarray(y))
    return log_loss(y_test, model.predict_proba(X_test))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET")
    parser.add_argument("--device", default="jax-cpu")
    parser.add_argument("--seeds", type=int, default=8, help="Each has its own split.")
    arguments = parser.parse_args()
    for table in arguments.tables:
        ours, cpu = np.array(
            [
                [error(*table.rsplit(":", 1), device, seed) for seed in range(arguments.seeds)]
                for device in (arguments.device, "cpu")
            ]
        )
        ratios = ours / cpu
        print(
            f"{table}: {arguments.device} {ours.mean():.5g}, cpu {cpu.mean():.5g}, ratio "
            f"{ours.mean() / cpu.mean():.4f} (by seed {min(ratios):.4f} to {max(ratios):.4f})"
        )
