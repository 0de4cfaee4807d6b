"""Running exported files, and the models and tables that both formats are held to."""

import ctypes
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from problems import random_parameters

from deltarule import MLPClassifier, MLPRegressor, Perceptron
from deltarule.data.encoding import Encoding
from deltarule.export import export, onnx_inputs
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model, record_of
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.architecture import Architecture, Layer

# No fitted model has a step: a perceptron keeps its sums, and a threshold.
TRAINED_ACTIVATIONS = [name for name in ACTIVATIONS if name != "step"]
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
AWKWARD = [
    *("<script>", "*/", "/*", "$x^$", "[bold]", 'say "hi"', "it's", "기온"),
    *("ends in \\", "what??/", "two\nlines", "{{ x }}", "%s", "\u202eback"),
]
SMALL = {"hidden_layer_sizes": (7, 5), "max_iter": 15, "learning_rate_init": 0.02}


def assert_agrees(got, expected):
    """To 1e-4 of each output's spread, which must be real for the check to mean anything."""
    spread = np.ptp(expected, axis=0)
    assert got.shape == expected.shape
    assert (spread > 0).all()
    assert (np.abs(got - expected) <= 1e-4 * spread).all()


def numbers_of(model, X):
    """Whichever of predictions, probabilities and weighted sums the model gives."""
    model = record_of(model)
    outputs = model.forward(model.encoding.read(X))
    if model.has_probabilities:
        return model.output.probabilities(outputs)
    values = model.output.predictions(outputs) if model.output.task == "regression" else outputs
    return values[:, 0] if values.shape[1:] == (1,) else values


def labels_of(model, X):
    if isinstance(model, Model):
        return model.output.predictions(model.forward(model.encoding.read(X)))
    return model.predict(X)


def onnx_session(model, folder):
    export(record_of(model), folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def check_onnx(model, X, folder):
    *labels, numbers = onnx_session(model, folder).run(None, onnx_inputs(model, X))
    assert_agrees(numbers, numbers_of(model, X))
    if record_of(model).output.task != "regression":
        assert labels[0].tolist() == labels_of(model, X).tolist()


class Compiled:
    """The model's header, compiled strictly and loaded."""

    def __init__(self, model, folder):
        export(record_of(model), folder / "net.h")
        self.text = (folder / "net.h").read_text(encoding="utf-8")
        source = """
            #include "net.h"
            #include "net.h"
            int inputs = NET_INPUTS, outputs = NET_OUTPUTS;
            int predict(const double *x, double *y) { return net_predict(x, y); }
        """
        if record_of(model).output.task == "classification":
            source += "const char *label(int k) { return net_label(k); }\n"
        (folder / "use.c").write_text(source.rstrip(" "))
        command = ["gcc", *STRICT, "-shared", "-fPIC", "use.c", "-o", "use.so", "-lm"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.library = ctypes.CDLL(str(folder / "use.so"))

    def run(self, X):
        X = np.ascontiguousarray(X, float)
        assert X.shape[1] == ctypes.c_int.in_dll(self.library, "inputs").value
        y = np.empty((len(X), ctypes.c_int.in_dll(self.library, "outputs").value))
        results = [self.library.predict(x.ctypes, row.ctypes) for x, row in zip(X, y, strict=True)]
        return results, y[:, 0] if y.shape[1] == 1 else y

    def label(self, number):
        self.library.label.restype = ctypes.c_char_p
        return self.library.label(number).decode()

    def check(self, model, X, inputs=None):
        results, y = self.run(X if inputs is None else inputs)
        assert_agrees(y, numbers_of(model, X))
        if record_of(model).output.task == "classification":
            expected = labels_of(model, X)
            assert [self.label(k) for k in results] == [str(label) for label in expected]
        else:
            assert set(results) == {0}


def with_activation(name, dtype):
    """A random model that uses the activation wherever it may stand, and rows for it."""
    rng = np.random.default_rng(0)
    hidden = Layer.of(9, "tanh" if name == "softmax" else name, 0.7)
    last = Layer.of(3, "identity" if name == "mish" else name, 1.3)
    member = random_parameters(Architecture(4, (hidden, last)), rng, dtype)
    member["biases.1"][:] = 0.1
    model = Model("MLPRegressor", {}, Encoding(4), [member], OutputMap("regression", np.zeros(3)))
    X = rng.normal(size=(200, 4))
    return model, X * (1 if name == "exp" else np.geomspace(0.1, 30, len(X))[:, None])


def numeric_rows(n=300):
    """Unix seconds within an hour, a tiny column, a constant, and an ordinary one; and signals."""
    z = np.random.default_rng(1).normal(size=(n, 3))
    return np.column_stack([1.7e9 + 900 * z[:, 0], 1e-7 * z[:, 1], np.full(n, 5.0), z[:, 2]]), z


def _words(z):
    return np.array(["low", "mid", "high"])[z.argmax(axis=1)]


# An unfitted estimator, and its targets as a function of the signals.
PLAIN_CASES = {
    "binary": (MLPClassifier(**SMALL), lambda z: z[:, 0] > z[:, 1]),
    "classes": (MLPClassifier(**SMALL), _words),
    "float64": (MLPClassifier(**SMALL, dtype="float64"), lambda z: z.argmax(axis=1) * 10 - 10),
    "two softmax": (MLPClassifier(**SMALL, output_activation="softmax"), lambda z: z[:, 0] > 0),
    "squared error": (
        MLPClassifier(**SMALL, loss="squared_error", output_activation="identity"),
        _words,
    ),
    "multilabel": (MLPClassifier(**SMALL), lambda z: (z > 0).astype(int)),
    "regression": (MLPRegressor(**SMALL), lambda z: 1.7e9 + 100 * z[:, 0]),
    "multi-output": (MLPRegressor(**SMALL), lambda z: z * [1e-6, 1, 1e6]),
    "poisson": (MLPRegressor(**SMALL, loss="poisson"), lambda z: np.exp(z[:, 0]).round()),
    "no hidden layer": (MLPRegressor(hidden_layer_sizes=(), max_iter=9), lambda z: z[:, 0]),
    "perceptron": (Perceptron(), lambda z: (z[:, 0] > 0) * 1.0),
    "perceptron of classes": (Perceptron(), _words),
}


def plain_case(name):
    estimator, targets = PLAIN_CASES[name]
    X, z = numeric_rows()
    X = z if isinstance(estimator, Perceptron) else X
    return estimator.set_params(random_state=0).fit(X, targets(z)), X


def table(n=400, seed=0):
    """Every kind of column, and three signals that depend on them."""
    rng = np.random.default_rng(seed)
    moments = pd.Timestamp("1968-06-01") + pd.to_timedelta(rng.integers(0, 10**8, n), "s")
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "seconds": 1.7e9 + rng.uniform(0, 3600, n),
            "few": rng.integers(0, 4, n),
            "same": 1,
            "flag": rng.random(n) > 0.5,
            "when": moments,
            "colour": rng.choice(["red", "green", "파랑"], n),
            "town": rng.choice([f"town {k}" for k in range(12)], n),
            "code": rng.choice([10.0, 20.0, 30.0], n),
        }
    )
    signals = np.column_stack(
        [
            frame["size"] + (frame["colour"] == "red") - frame["few"] / 3,
            (frame["seconds"] - 1.7e9) / 1800 - 1 + frame["flag"] - frame["town"].str.len() % 2,
            moments.day_of_week / 3 - moments.hour / 12 + (frame["code"] == 20),
        ]
    )
    for name in "size", "when", "colour", "town", "code":
        frame[name] = frame[name].mask(rng.random(n) < 0.1)
    return frame, signals


def later_table():
    """New rows, with what training never saw."""
    frame = table(200, seed=1)[0].drop(columns="same").astype({"few": float})
    frame.loc[:9, "colour"], frame.loc[5:14, "town"], frame.loc[15:19, "code"] = "pink", "new", 7
    frame.loc[20:24, "few"], frame.loc[25:29, "seconds"] = np.nan, np.nan
    frame.loc[30:31, "size"], frame.loc[32:33, "size"] = [np.inf, -np.inf], [-40, 25]
    return frame
