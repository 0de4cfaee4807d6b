"""Measure the textbook claims: prints the tables of docs/claims.md, and draws its plots.

python benchmarks/claims.py [NAME ...]
"""

import sys
import time
import timeit
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn import neural_network
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

from deltarule import MLPClassifier, MLPRegressor, Network
from deltarule.network.backprop import Batch, backpropagate, forward, loss
from deltarule.network.numerical import numerical_derivative

PLOTS = Path(__file__).parent.parent / "docs" / "claims"
DIGITS = load_digits(return_X_y=True)
SEEDS = range(3)
EVERY_EPOCH = {"n_iter_no_change": np.inf, "n_threads": 1}


def table(corner, columns, rows):
    for name, cells in {corner: columns, "---": ["---"] * len(columns), **rows}.items():
        texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
        print("|", " | ".join([name, *texts]), "|")


def plot(name, lines, **axis_settings):
    """`lines` maps a label to (x, y), and perhaps a style."""
    figure, ax = plt.subplots(figsize=(4.4, 2.8), layout="constrained")
    for label, line in lines.items():
        ax.plot(*line, label=label)
    ax.set(**axis_settings)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(PLOTS / f"{name}.svg", metadata={"Date": None, "Creator": None})


def seconds(work, number=1, repeat=7):
    work()
    return min(timeit.repeat(work, number=number, repeat=repeat)) / number


def noise(n_rows, n_columns=784):
    rng = np.random.default_rng(0)
    return rng.standard_normal((n_rows, n_columns), np.float32), np.arange(n_rows) % 10


def steepness():
    u = np.linspace(-3, 3, 301)[:, None]
    networks = {a: Network([[[1]]], [[0]], "logistic", slopes=[a]) for a in (1, 3, 10, 100)}
    table("α", networks, {"Output at u = 0.1": [n.forward([0.1])[0] for n in networks.values()]})
    lines = {f"α = {a}": (u, network.forward(u)) for a, network in networks.items()}
    plot("steepness", lines, xlabel="u", ylabel="logistic output")


def xor():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float), np.array([0, 1, 1, 0])
    solved = {}
    for width in 2, 3, 4:
        models = [MLPClassifier(width, "tanh", solver="lbfgs", random_state=s) for s in range(100)]
        solved[width] = [model for model in models if model.fit(X, y).score(X, y) == 1]
    table("Hidden units", solved, {"Solved, of 100 seeds": [*map(len, solved.values())]})
    model, ends = solved[2][0], np.array([-1.2, 1.2])
    hidden, (v1, v2), bias = model.hidden_features(X), model.coefs_[1], model.intercepts_[1]
    lines = {f"XOR = {c}": (*hidden[y == c].T, "os"[c]) for c in (0, 1)}
    lines["output unit"] = ends, -(v1 * ends + bias) / v2, "k--"
    plot("xor", lines, xlabel="hidden unit 1", ylabel="hidden unit 2", xlim=ends, ylim=ends)


def wave(x):
    return np.sin(9 * x[:, 0])


def curve_fitter(width, seed, **changes):
    settings = {"solver": "lbfgs", "alpha": 0, "tol": 1e-7, "max_iter": 500, "dtype": "float64"}
    return MLPRegressor("squared_error", width, "tanh", random_state=seed, **settings | changes)


def rmse(model, x, y):
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


def approximation():
    x, between = np.linspace(-1, 1, 200)[:, None], np.linspace(-0.99, 0.99, 333)[:, None]
    models = {p: [curve_fitter(p, s).fit(x, wave(x)) for s in SEEDS] for p in (1, 2, 4, 8, 16, 32)}
    errors = [np.median([rmse(m, between, wave(between)) for m in ms]) for ms in models.values()]
    table("Hidden units", models, {"RMSE": errors})
    lines = {"sin 9x": (x, wave(x), "k:")} | {
        f"{p} units": (x, models[p][0].predict(x)) for p in (2, 4, 8)
    }
    plot("approximation", lines, xlabel="x", xlim=(-1, 1.8), xticks=[-1, 0, 1])


def overfitting():
    widths, errors = [1, 2, 4, 8, 16, 32, 64], []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (2150, 2))
        y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + rng.normal(0, 0.3, len(X))
        parts = (X[:150], y[:150]), (X[150:], y[150:])
        models = [curve_fitter(width, seed).fit(*parts[0]) for width in widths]
        errors.append([[rmse(model, *part) for model in models] for part in parts])
    rows = dict(zip(["Training", "Validation"], np.median(errors, axis=0), strict=True))
    table("Hidden units", widths, rows)
    lines = {name: (widths, values, "o-") for name, values in rows.items()}
    axis = {"xscale": "log", "xticks": widths, "xticklabels": widths}
    plot("overfitting", lines, xlabel="hidden units", ylabel="RMSE", **axis)


def vanishing():
    rows, layers = {}, range(1, 10)
    for activation, init in ("logistic", "glorot"), ("relu", "glorot"), ("relu", "he"):
        model = MLPClassifier((32,) * 8, activation, init=init, max_iter=1, random_state=0)
        network = model.fit(*DIGITS).network_
        deltas = backpropagate(np, network.architecture, network.parameters, Batch(*DIGITS)).deltas
        rows[f"{activation}, {init}"] = [
            np.linalg.norm(d) / np.linalg.norm(deltas[-1]) for d in deltas
        ]
    table("Layer", layers[::2], {name: sizes[::2] for name, sizes in rows.items()})
    lines = {name: (layers, sizes, "o-") for name, sizes in rows.items()}
    plot("vanishing", lines, xlabel="layer", ylabel="size of δ, over the output's", yscale="log")


def initial_range():
    ranges, (X, y) = [0, 0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30], DIGITS

    def accuracy(r, seed):
        model = MLPClassifier((32, 32), "tanh", solver="sgd", init=r, random_state=seed)
        model.set_params(learning_rate_init=0.05, max_iter=20, **EVERY_EPOCH)
        return model.fit(X[::2], y[::2]).score(X[1::2], y[1::2])

    table(
        "Range ±r", ranges, {"Accuracy": [np.mean([accuracy(r, s) for s in SEEDS]) for r in ranges]}
    )


def plain_sgd(size, rate, epochs=1):
    settings = {"solver": "sgd", "momentum": 0, "alpha": 0, "scale": False, "random_state": 0}
    return MLPClassifier(
        100,
        "tanh",
        batch_size=size,
        learning_rate_init=rate,
        max_iter=epochs,
        **settings,
        **EVERY_EPOCH,
    )


def share_of_steps_uphill(size, X, y):
    """Of 200 steps at a rate of 0.1, after which the loss over all the rows is higher."""
    model, rng, losses = plain_sgd(size, 0.1), np.random.default_rng(0), []
    for _ in range(201):
        rows = rng.permutation(len(X))[:size]
        model.partial_fit(X[rows], y[rows], classes=range(10))
        losses.append(-model.predict_log_proba(X)[np.arange(len(X)), y].mean())
    return f"{np.mean(np.diff(losses) > 0):.0%}"


def batch_sizes():
    """Each size gets the rate, from one grid, that leaves it the lowest loss after 80 ms."""
    X, y, lines, rows = DIGITS[0].astype(np.float32) / 16, DIGITS[1], {}, {}
    for name, size in ("Online", 1), ("Minibatch of 32", 32), ("Batch", len(X)):
        epoch = 1e3 * epoch_seconds(plain_sgd(size, 0.01), X, y, 30)
        rates, epochs = (0.01, 0.03, 0.1, 0.3, 1, 3), round(80 / epoch)
        curves = {rate: plain_sgd(size, rate, epochs).fit(X, y).loss_curve_ for rate in rates}
        rate, losses = min(curves.items(), key=lambda item: item[1][-1])
        rows[name] = [share_of_steps_uphill(size, X, y), epoch, rate, losses[9], losses[-1]]
        lines[name] = epoch * np.arange(1, epochs + 1), losses
    columns = ["Uphill", "ms an epoch", "Best rate", "Loss in epoch 10", "Loss after 80 ms"]
    table("Steps", columns, rows)
    plot("batches", lines, xlabel="milliseconds", ylabel="training loss", yscale="log")


def costs():
    X, y = (part[:32] for part in DIGITS)
    network = MLPClassifier(32, max_iter=1, random_state=0).fit(*DIGITS).network_
    net, batch = network.architecture, Batch(X, y)

    def objective(moved):
        return loss(np, net, moved, batch, forward(np, net, moved, X)[-1])

    def numerical_gradient(blocks):
        places = ((name, at) for name in blocks for at in np.ndindex(blocks[name].shape))
        return [numerical_derivative(objective, blocks, *place) for place in places]

    exact = seconds(lambda: backpropagate(np, net, network.parameters, batch), 100)
    numerical = seconds(lambda: numerical_gradient(network.parameters), repeat=3)
    table(
        "ms",
        ["Backpropagation", "Central differences", "Ratio"],
        {"64-32-10": [1e3 * exact, 1e3 * numerical, round(numerical / exact)]},
    )
    print()
    X, y = noise(20_000)
    model = MLPClassifier(100, batch_size=128, max_iter=1, n_threads=1).fit(X, y)
    predicting, training = seconds(lambda: model.predict(X)), epoch_seconds(model, X, y)
    table(
        "ms",
        ["Predicting", "One epoch", "Ratio"],
        {"784-100-10": [1e3 * predicting, 1e3 * training, training / predicting]},
    )


def epoch_seconds(model, X, y, epochs=6):
    """Between the ends of epochs, so that the fit's preparations are left out."""
    ends = []
    model.set_params(max_iter=epochs, callbacks=[lambda progress: ends.append(time.perf_counter())])
    model.fit(X, y)
    return np.diff(ends).min()


def online_step():
    """A forward pass is a one-row prediction, less that of a network too small to take time."""
    X, y = noise(2000)
    settings = {"solver": "sgd", "momentum": 0, "alpha": 0, "batch_size": 1, "scale": False}
    tiny = MLPClassifier(1, "tanh", max_iter=1, **settings, **EVERY_EPOCH).fit(X[:, :1], y)
    cell, row, rows = X[:1, :1].copy(), X[:1], {}
    for p in 100, 800:
        model = MLPClassifier(p, "tanh", **settings, **EVERY_EPOCH)
        step = epoch_seconds(model, X, y) / len(X)
        forward = seconds(lambda m=model: m.predict(row), 200, 20) - seconds(
            lambda: tiny.predict(cell), 200, 20
        )
        counted = (3 * 784 * p + 5 * p * 10) / (2 * 784 * p + 3 * p * 10)
        rows[f"784-{p}-10"] = [1e6 * forward, 1e6 * (step - forward), step / forward - 1, counted]
    table("µs", ["Forward", "Backward and update", "Ratio", "By counting"], rows)


def growth():
    def fit_seconds(rows=4000, inputs=200, hidden=96, epochs=3):
        X, y = noise(rows, inputs)
        model = MLPClassifier(hidden, max_iter=epochs, scale=False, **EVERY_EPOCH)
        return seconds(lambda: model.fit(X, y), repeat=5)

    tenfold, base = {"rows": 40_000, "epochs": 30, "hidden": 960, "inputs": 2000}, fit_seconds()
    ratios = [fit_seconds(**{name: value}) / base for name, value in tenfold.items()]
    table("Ten times the", tenfold, {f"Time, over {1e3 * base:.1f} ms": ratios})


def unscaled():
    """For docs/scikit-learn.md: R² with default settings on tables in their own units."""
    wine, cancer = load_wine(as_frame=True).data, load_breast_cancer(as_frame=True).data
    tables = {
        "Diabetes": load_diabetes(return_X_y=True, scaled=False),
        "Wine: alcohol": (wine, wine.pop("alcohol")),
        "Breast cancer: mean smoothness": (cancer, cancer.pop("mean smoothness")),
    }
    folds, kinds = (
        KFold(5, shuffle=True, random_state=0),
        [neural_network.MLPRegressor, MLPRegressor],
    )
    rows = {
        name: [cross_val_score(kind(random_state=0), X, y, cv=folds).mean() for kind in kinds]
        for name, (X, y) in tables.items()
    }
    table("R²", ["scikit-learn", "deltarule"], rows)


MEASUREMENTS = [
    *(steepness, xor, approximation, overfitting, vanishing, initial_range, unscaled),
    *(batch_sizes, costs, online_step, growth),  # These are timed.
]

if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "claims", "font.size": 9})
    PLOTS.mkdir(exist_ok=True)
    for measure in MEASUREMENTS:
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n{measure.__name__}\n")
            started = time.perf_counter()
            measure()
            print(f"({time.perf_counter() - started:.1f} s)")
