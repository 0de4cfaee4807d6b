"""The engine's other figures in docs/speed.md. Name the parts to run, or none for all."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

os.environ.pop("OPENBLAS_CORETYPE", None)  # These would hold scikit-learn back.
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np
import peers
import scipy.sparse
from peers import Case
from sklearn import linear_model, neural_network
from timing import medians, seconds
from training import CASES

import deltarule
from deltarule.network.activations import HIDDEN_ACTIVATIONS

FIRST = CASES[0]._replace(rows=6000)
BLAS_PAUSE = 0.15


def ours(case, data=None, **changes):
    return peers.deltarule(case, *(data or case.data()), "cpu", **changes)


def activations():
    """Time over ReLU's, on the first network."""
    options = [{"activation": name} for name in HIDDEN_ACTIVATIONS if name != "relu"]
    options += [{"dropout": 0.5}, {"dropout": 0.5, "input_dropout": 0.2}]
    data = FIRST.data()
    relu, *others = medians(*(ours(FIRST, data, **o) for o in [{}, *options]), rounds=7)
    for option, taken in zip(options, others, strict=True):
        print(f"{option}: {taken / relu:.2f}")


def late_epochs():
    """Epochs 191 to 200 over epochs 1 to 10, on rows that it soon knows by heart."""
    case = FIRST._replace(rows=2000)
    X, y = case.data()
    X[:, 100:] *= np.random.default_rng(0).random((len(X), 684)) < 0.001  # Moments die away here.
    late = deltarule.MLPClassifier(**case.parameters())
    for _ in range(190):
        late.partial_fit(X, y, classes=range(10))
    early = deltarule.MLPClassifier(**case.parameters()).fit(X[:200], y[:200])
    first, last = medians(*(partial(m.partial_fit, X, y) for m in (early, late)), rounds=9)
    print(f"{last / first:.2f}")


def sweep():
    """GFLOP/s on one thread, for 100-w-w-10 by width w (down) and batch size (across)."""
    batches = 1, 7, 31, 32, 33, 127, 128, 129, 512, 513, 2000
    print("     " + "".join(f"{batch:6}" for batch in batches))
    for width in 31, 32, 33, 64, 65, 100, 127, 128, 129, 255, 256, 257:
        cases = [Case((100, width, width, 10), b, "adam", min(b * 60, 4104)) for b in batches]
        times = medians(*(ours(case, n_threads=1) for case in cases), rounds=3)
        speeds = (case.operations / taken / 1e9 for case, taken in zip(cases, times, strict=True))
        print(f"{width:5}" + "".join(f"{speed:6.0f}" for speed in speeds))


def prediction():
    """One row beside scikit-learn, and 50,000 beside ONNX Runtime running the same model."""
    import onnxruntime

    for case in CASES[:3]:
        X, y = case._replace(rows=50_000).data()
        kinds = deltarule.MLPClassifier, neural_network.MLPClassifier
        model, theirs = (kind(**case.parameters()).fit(X[:500], y[:500]) for kind in kinds)

        def one_by_one(estimator, X=X):
            for i in range(1000):
                estimator.predict(X[i : i + 1])

        us, them = medians(partial(one_by_one, model), partial(one_by_one, theirs))
        print(f"{case.widths}: a row in {us * 1000:.1f} µs, {them / us:.1f} × scikit-learn", end="")

        session = onnxruntime.InferenceSession(_plain_onnx(theirs))
        runs = partial(model.predict_proba, X), partial(session.run, None, {"x0": X})
        us, them = medians(*runs, pause=BLAS_PAUSE)
        print(f"; in bulk {us * 1000:.1f} ms, {them / us:.2f} × ONNX Runtime")


def _plain_onnx(fitted):
    """The leanest graph for this network: float32 Gemm and Relu nodes, and no scaling."""
    from onnx import TensorProto, helper, numpy_helper

    nodes, tensors, last = [], [], len(fitted.coefs_) - 1
    for k, layer in enumerate(zip(fitted.coefs_, fitted.intercepts_, strict=True)):
        tensors += map(numpy_helper.from_array, layer, (f"W{k}", f"b{k}"))
        ending = "Softmax" if fitted.n_outputs_ > 1 else "Sigmoid"
        nodes.append(helper.make_node("Gemm", [f"x{k}", f"W{k}", f"b{k}"], [f"u{k}"]))
        nodes.append(helper.make_node(ending if k == last else "Relu", [f"u{k}"], [f"x{k + 1}"]))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])]
        for name in ("x0", f"x{last + 1}")
    ]
    graph, opset = helper.make_graph(nodes, "mlp", *ends, tensors), helper.make_opsetid("", 17)
    return helper.make_model(graph, opset_imports=[opset], ir_version=8).SerializeToString()


def perceptron():
    """Five epochs of MNIST, if the variable MNIST names its training images."""
    if "MNIST" not in os.environ:
        return
    table = deltarule.read_table(os.environ["MNIST"]).to_numpy()
    X, y = np.ascontiguousarray(table[:, :-1] / np.float32(255)), table[:, -1]
    kinds = deltarule.Perceptron, linear_model.Perceptron
    us, them = medians(*(partial(k(max_iter=5, tol=None).fit, X, y) for k in kinds), rounds=2)
    print(f"{us:.2f} s, {them / us:.1f} × scikit-learn")


def sparse():
    """An epoch of 50000-100-2 on 4,000 rows, 0.1% filled."""
    X = scipy.sparse.random_array((4000, 50_000), density=0.001, format="csr", dtype="f", rng=0)
    y = X[:, :25_000].sum(axis=1) > X[:, 25_000:].sum(axis=1)
    kinds = deltarule.MLPClassifier, neural_network.MLPClassifier
    us, them = medians(*(partial(k(max_iter=1).fit, X, y) for k in kinds), rounds=3, pause=0.15)
    print(f"{us:.2f} s, {them / us:.1f} × scikit-learn")


def threads():
    """The default thread count over one thread, alone and with two fits at once."""
    for case, rows in zip(CASES, (10_000, 10_000, 5000, 1000, 2000, 5000), strict=True):
        case = case._replace(rows=rows)
        fits = [ours(case, n_threads=n) for n in (None, 1)]

        def twice(fit):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda _: fit(), range(2)))

        default, one, both, both_one = medians(*fits, *(partial(twice, fit) for fit in fits))
        print(f"{case}: {one / default:.2f} × one thread; two at once take {both / both_one:.2f} ×")


def start():
    """Seconds in a new process, with an empty cache and then a full one."""
    script = (
        "import time, numpy as np; from deltarule import MLPClassifier;"
        "t = time.perf_counter(); m = MLPClassifier(max_iter=1).fit(np.eye(4), [0, 1, 0, 1]);"
        "print(f'first fit {time.perf_counter() - t:.2f}', end='; ');"
        "m.predict(np.eye(4)); print(f'with a prediction {time.perf_counter() - t:.2f}')"
    )
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            command = [sys.executable, "-W", "ignore", "-c", script]
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    command = [sys.executable, "-m", "deltarule", "--help"]
    print(f"--help {medians(partial(subprocess.run, command, capture_output=True))[0]:.2f}")


def growth():
    """Time and peak memory beyond the data, for 100-64-2, as the rows grow tenfold."""
    for dtype in "float32", "float64":
        for rows in 100_000, 1_000_000:
            case = Case((100, 64, 2), 200, "adam", rows)
            X, y = case.data()
            X, model = X.astype(dtype), deltarule.MLPClassifier(**case.parameters())
            model.fit(X[:500], y[:500]).predict(X[:500])
            figures = []
            for work in partial(model.fit, X, y), partial(model.predict, X):
                taken = seconds(work)
                tracemalloc.start()
                work()
                figures.append(f"{taken:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
                tracemalloc.stop()
            print(f"{X.nbytes / 1e6:.0f} MB of {dtype}: fit {figures[0]}; predict {figures[1]}")


PARTS = activations, late_epochs, sweep, prediction
PARTS += perceptron, sparse, threads, start, growth

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in PARTS:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n{part.__name__}: {part.__doc__}", flush=True)
            part()
