"""The time to reach, within 2%, the test error of Adam's 100 epochs at the best of three rates.

Every run has a cosine schedule and batches of 200. An error is the mean of three seeds. Our Muon
has its default rate; Adam and the peers' Muon have the best of three. Each is given longer and
longer schedules until one reaches that error. The peers' Adam is taken to need the same 100 epochs.
"""

import argparse
import os
import time
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from learning_problems import PROBLEMS, problem
from training import worker

BATCH, SEEDS, WITHIN = 200, (0, 1, 2), 1.02
LENGTHS = 1, 2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 56, 80, 100, 140, 200
ADAM_RATES, PEER_MUON_RATES = (0.001, 0.003, 0.01), (0.003, 0.01, 0.03)


def deltarule(task, solver, dtype):
    from deltarule import MLPClassifier, MLPRegressor

    def fit(epochs, rate, seed):
        model = MLPClassifier() if task.has_classes else MLPRegressor()
        model.set_params(hidden_layer_sizes=task.hidden, solver=solver, learning_rate="cosine")
        model.set_params(max_iter=epochs, random_state=seed, dtype=dtype)
        model.set_params(**{"learning_rate_init": rate} if rate else {})
        model.fit(task.X, task.y)
        return lambda: model.predict(task.X_test)

    return fit


def _start(task, seed):
    rng = np.random.default_rng(seed)
    for shape in pairwise(task.widths):
        limit = np.sqrt(6 / sum(shape))
        yield tuple(rng.uniform(-limit, limit, s).astype("f") for s in (shape, shape[1]))


def _epochs(task, epochs, rate, seed):
    """For each, its batches' rows and their rates. The short last batch is dropped."""
    rng, steps = np.random.default_rng(seed), len(task.X) // BATCH
    rates = rate * (1 + np.cos(np.pi * (np.arange(epochs * steps) + 0.5) / (epochs * steps))) / 2
    for its_rates in rates.astype("f").reshape(epochs, steps):
        yield rng.permutation(len(task.X))[: steps * BATCH].reshape(steps, BATCH), its_rates


def _predicted(task, outputs):
    return outputs.argmax(axis=1) if task.has_classes else outputs[:, 0]


def jax(task, solver, dtype):
    """Optax, with a whole epoch in one jitted scan."""
    import jax
    import optax

    optimizer = optax.adam(1.0)
    if solver == "muon":
        muon = optax.contrib.muon(1.0, beta=0.9, consistent_rms=0.2)
        labels = [("muon", "adam")] * len(task.hidden) + [("adam", "adam")]
        optimizer = optax.partition({"muon": muon, "adam": optimizer}, labels)
    X, y = jax.device_put((task.X, task.y))

    def outputs(layers, z):
        for W, b in layers[:-1]:
            z = jax.nn.relu(z @ W + b)
        return z @ layers[-1][0] + layers[-1][1]

    def loss(layers, x, t):
        if task.has_classes:
            return optax.softmax_cross_entropy_with_integer_labels(outputs(layers, x), t).mean()
        return optax.l2_loss(outputs(layers, x)[:, 0], t).mean()

    @jax.jit
    def epoch(state, X, y, steps):
        def step(state, rows_and_rate):
            (layers, moments), (rows, rate) = state, rows_and_rate
            changes, moments = optimizer.update(
                jax.grad(loss)(layers, X[rows], y[rows]), moments, layers
            )
            return (jax.tree.map(lambda w, c: w + rate * c, layers, changes), moments), None

        return jax.lax.scan(step, state, steps)[0]

    def fit(epochs, rate, seed):
        layers = jax.device_put(list(_start(task, seed)))
        state = layers, optimizer.init(layers)
        for steps in _epochs(task, epochs, rate, seed):
            state = epoch(state, X, y, steps)
        jax.block_until_ready(state)
        return lambda: _predicted(task, np.asarray(outputs(state[0], task.X_test)))

    return fit


def pytorch(task, solver, dtype):
    import torch
    from torch.nn import functional

    X, y = torch.from_numpy(task.X), torch.from_numpy(task.y)

    def outputs(layers, z):
        for W, b in layers[:-1]:
            z = functional.linear(z, W, b).relu()
        return functional.linear(z, *layers[-1])

    def fit(epochs, rate, seed):
        layers = [
            [torch.tensor(a.T.copy(), requires_grad=True) for a in layer]
            for layer in _start(task, seed)
        ]
        hidden, rest = [W for W, _ in layers[:-1]], [layers[-1][0], *(b for _, b in layers)]
        optimizers = [torch.optim.Adam(rest if solver == "muon" else rest + hidden, fused=True)]
        if solver == "muon":
            how = {"weight_decay": 0, "momentum": 0.9, "adjust_lr_fn": "match_rms_adamw"}
            optimizers.append(torch.optim.Muon(hidden, **how))
        for batches, rates in _epochs(task, epochs, rate, seed):
            for rows, its_rate in zip(torch.from_numpy(batches), rates.tolist(), strict=True):
                u = outputs(layers, X[rows])
                if task.has_classes:
                    functional.cross_entropy(u, y[rows]).backward()
                else:
                    (functional.mse_loss(u[:, 0], y[rows]) / 2).backward()
                for optimizer in optimizers:
                    optimizer.param_groups[0]["lr"] = its_rate
                    optimizer.step()
                    optimizer.zero_grad()
        return lambda: _predicted(task, outputs(layers, torch.tensor(task.X_test)).detach().numpy())

    return fit


loaded = lru_cache(maxsize=1)(problem)


@lru_cache(maxsize=2)
def prepared(library, solver, dtype, name, folder):
    fit = globals()[library](loaded(name, folder), solver, dtype)
    fit(1, 0.001, 0)  # Compiles.
    return fit


def timed_fit(learner, where, *settings):
    fit, start = prepared(*learner, *where), time.perf_counter()
    predict = fit(*settings)
    seconds = time.perf_counter() - start
    return loaded(*where).error(predict()), seconds


class Runner:
    """A learner on one problem, in one of the workers."""

    def __init__(self, pool, learner, where):
        self.run = lambda *settings: pool.submit(timed_fit, learner, where, *settings).result()

    def result(self, epochs, rate):
        """The seeds' mean error, and their least time."""
        errors, times = zip(*(self.run(epochs, rate, seed) for seed in SEEDS), strict=True)
        return np.mean(errors), min(times)

    def shortest(self, target, rates, lengths=LENGTHS):
        """The epochs and seconds of the first schedule to reach the target, or else the last."""
        for epochs in lengths:
            for rate in rates:
                error, seconds = self.result(epochs, rate)
                if error <= WITHIN * target:
                    return epochs, seconds
        return f"over {epochs}", seconds

    def seconds_an_epoch(self):
        time.sleep(0.15)  # The last library's idle threads are still spinning.
        return min(self.run(2, 0.001, 0)[1] for _ in range(2)) / 2


def measure(where, ours, peers, dtype):
    """The target; and the epochs and seconds of our Muon and of each rival."""
    adam, muon = (Runner(ours, ("deltarule", s, dtype), where) for s in ("adam", "muon"))
    by_rate = {rate: adam.result(100, rate) for rate in ADAM_RATES}
    rates = sorted(by_rate, key=by_rate.get)
    target, seconds = by_rate[rates[0]][0], min(seconds for _, seconds in by_rate.values())
    found = [muon.shortest(target, [None]), (100, seconds)]
    shorter = adam.shortest(target, rates, [n for n in LENGTHS if n < 100])
    found.append(found[-1] if isinstance(shorter[0], str) else shorter)
    for solver in ("adam", "muon") if peers else ():
        runners = [Runner(pool, (library, solver, dtype), where) for library, pool in peers]
        seconds, runner = min(((r.seconds_an_epoch(), r) for r in runners), key=lambda p: p[0])
        if solver == "adam":
            found.append((100, 100 * seconds))
        else:  # On a wide network, longer ones would take most of an hour.
            most = 2 * found[0][0] if isinstance(found[0][0], int) else 100
            found.append(
                runner.shortest(target, PEER_MUON_RATES, [n for n in LENGTHS if n <= most])
            )
    return target, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that holds tables/ and mnist/")
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=PROBLEMS, metavar="NAME")
    parser.add_argument("--bfloat16", action="store_true", help="ours alone, in that precision")
    args = parser.parse_args()

    cores = sorted(os.sched_getaffinity(0))
    libraries = [] if args.bfloat16 else ["jax", "pytorch"]
    peers = [(name, worker(cores[:n])) for name in libraries for n in sorted({1, len(cores)})]
    ours, ratios = worker(cores), []
    print("Problem | error | Muon's epochs, seconds | then each rival's time over ours (epochs):")
    print("our Adam | its shortest schedule | the faster peer's Adam | the faster peer's Muon")
    for name in args.only:
        where = name, args.folder
        target, found = measure(where, ours, peers, "bfloat16" if args.bfloat16 else "float32")
        (epochs, seconds), *rivals = found
        ratios.append([theirs / seconds for _, theirs in rivals])
        cells = [loaded(*where), f"{target:.4f}", f"{epochs}, {seconds:.2f}"]
        cells += [f"{theirs / seconds:.1f} ({length})" for length, theirs in rivals]
        print(*cells, sep=" | ", flush=True)
    print("Geometric means:", np.exp(np.log(ratios).mean(axis=0)).round(1))


if __name__ == "__main__":
    main()
