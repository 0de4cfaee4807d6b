"""The same network, data, batches and optimizer in each library.

Each function takes a case and its data, and returns a function that trains a fresh network for
`EPOCHS` epochs and gives the last epoch's loss. The peers get their data ready on the device, and
skip input checks, scaling and the L2 penalty; our public `fit` does all of those.
"""

import warnings
from contextlib import nullcontext
from itertools import pairwise
from typing import NamedTuple

import numpy as np

EPOCHS = 5
RATE = 1e-3


class Case(NamedTuple):
    widths: tuple[int, ...]
    batch: int
    optimizer: str
    rows: int
    momentum: float = 0.0

    def __str__(self):
        name = (
            "Adam" if self.optimizer == "adam" else "SGD" + " with momentum" * bool(self.momentum)
        )
        return f"{'-'.join(map(str, self.widths))}, {self.batch}, {name}"

    @property
    def operations(self):
        """In a fit. The first layer passes no deltas back."""
        products = [inputs * units for inputs, units in pairwise(self.widths)]
        return (6 * sum(products) - 2 * products[0]) * self.rows * EPOCHS

    def data(self):
        """Classes from a noisy linear rule, so that there is something to learn."""
        rng = np.random.default_rng(0)
        X = rng.standard_normal((self.rows, self.widths[0]), dtype=np.float32)
        scores = X[:, :16] @ rng.standard_normal((min(16, X.shape[1]), self.widths[-1]))
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)

    def parameters(self):
        """For scikit-learn's MLP, and for ours."""
        return {
            "hidden_layer_sizes": self.widths[1:-1],
            "batch_size": self.batch,
            "solver": self.optimizer,
            "momentum": self.momentum,
            "learning_rate_init": RATE,
            "max_iter": EPOCHS,
            "random_state": 0,
        }

    def initial_layers(self):
        rng = np.random.default_rng(0)
        for shape in pairwise(self.widths):
            limit = np.sqrt(6 / sum(shape))
            yield tuple(rng.uniform(-limit, limit, s).astype("f") for s in (shape, shape[1]))


def _quietly(estimator, X, y):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(X, y).loss_


def deltarule(case, X, y, device, **changes):
    from deltarule import MLPClassifier

    return lambda: _quietly(MLPClassifier(**case.parameters(), device=device, **changes), X, y)


def deltarule_bfloat16(case, X, y, device):
    return deltarule(case, X, y, device, dtype="bfloat16")


def scikit_learn(case, X, y, device):
    from sklearn.neural_network import MLPClassifier

    return lambda: _quietly(MLPClassifier(**case.parameters()), X, y)


def _torch_problem(case, X, y, device):
    """The data and the network on the device, and a function that gives it its first weights."""
    import torch

    device = "cuda" if device == "gpu" else "cpu"
    linears = [torch.nn.Linear(*shape) for shape in pairwise(case.widths)]
    modules = [module for linear in linears for module in (linear, torch.nn.ReLU())]
    network = torch.nn.Sequential(*modules[:-1]).to(device)
    start = [torch.from_numpy(a.T.copy()) for layer in case.initial_layers() for a in layer]

    def reset():
        for parameter, values in zip(network.parameters(), start, strict=True):
            parameter.data.copy_(values)

    return torch.from_numpy(X).to(device), torch.from_numpy(y).to(device), network, reset


def _torch_optimizer(case, network, capturable=False):
    import torch

    if case.optimizer == "adam":
        return torch.optim.Adam(network.parameters(), RATE, fused=True, capturable=capturable)
    momentum = {"momentum": case.momentum, "nesterov": bool(case.momentum)}
    return torch.optim.SGD(network.parameters(), RATE, **momentum, fused=True)


def pytorch(case, X, y, device, bfloat16=False):
    import torch

    X, y, network, reset = _torch_problem(case, X, y, device)

    def batch_loss(x, t):
        with torch.autocast(X.device.type, torch.bfloat16) if bfloat16 else nullcontext():
            return torch.nn.functional.cross_entropy(network(x), t)

    def fit():
        reset()
        optimizer = _torch_optimizer(case, network)
        for _ in range(EPOCHS):
            total = torch.zeros((), device=X.device)
            for rows in torch.randperm(len(X), device=X.device).split(case.batch):
                optimizer.zero_grad()
                loss = batch_loss(X[rows], y[rows])
                loss.backward()
                optimizer.step()
                total += loss.detach() * len(rows)
        return total.item() / len(X)

    return fit


def pytorch_bfloat16(case, X, y, device):
    return pytorch(case, X, y, device, bfloat16=True)


def graphed_pytorch(case, X, y, device):
    """Each step is one CUDA graph, or with no GPU is eager. It drops the short last batch."""
    import torch

    X, y, network, reset = _torch_problem(case, X, y, device)
    optimizer = _torch_optimizer(case, network, capturable=X.is_cuda)
    rows, total = torch.arange(case.batch, device=X.device), torch.zeros((), device=X.device)

    def step():
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(X[rows]), y[rows])
        loss.backward()
        optimizer.step()
        total.add_(loss.detach())

    take_step = _captured(step) if X.is_cuda else step

    def fit():
        reset()
        for state in optimizer.state.values():  # The graph holds their addresses.
            for tensor in filter(torch.is_tensor, state.values()):
                tensor.zero_()
        n_steps = len(X) // case.batch
        for _ in range(EPOCHS):
            total.zero_()
            order = torch.randperm(len(X), device=X.device)
            for batch in order[: n_steps * case.batch].view(n_steps, -1):
                rows.copy_(batch)
                take_step()
        return total.item() / n_steps

    return fit


def _captured(step):
    import torch

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # The optimizer's state must exist before the capture.
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        step()
    # The graph holds only the addresses of the tensors that `step` keeps alive.
    return lambda step=step: graph.replay()


def jax(case, X, y, device):
    """A whole epoch in one jitted scan. It drops the short last batch."""
    import jax
    import jax.numpy as jnp
    from jax.tree import map as each

    X, y, start = jax.device_put((X, y, list(case.initial_layers())))

    def batch_loss(layers, z, t):
        for W, b in layers[:-1]:
            z = jax.nn.relu(z @ W + b)
        logs = jax.nn.log_softmax(z @ layers[-1][0] + layers[-1][1])
        return -jnp.take_along_axis(logs, t[:, None], axis=1).mean()

    def update(layers, m, v, k, g):
        if case.optimizer == "adam":
            m = each(lambda m, g: 0.9 * m + 0.1 * g, m, g)
            v = each(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
            size = RATE * jnp.sqrt(1 - 0.999**k) / (1 - 0.9**k)
            return each(lambda w, m, v: w - size * m / (jnp.sqrt(v) + 1e-8), layers, m, v), m, v
        if case.momentum:
            m = each(lambda m, g: case.momentum * m + g, m, g)
            g = each(lambda m, g: case.momentum * m + g, m, g)
        return each(lambda w, g: w - RATE * g, layers, g), m, v

    @jax.jit
    def epoch(state, X, y, batches):
        def step(state, rows):
            loss, g = jax.value_and_grad(batch_loss)(state[0], X[rows], y[rows])
            return (*update(*state, g), state[3] + 1), loss

        return jax.lax.scan(step, state, batches)

    def fit():
        rng, zeros = np.random.default_rng(0), each(jnp.zeros_like, start)
        state = start, zeros, zeros, jnp.float32(1)
        for _ in range(EPOCHS):
            order = rng.permutation(case.rows)[: case.rows // case.batch * case.batch]
            state, losses = epoch(state, X, y, order.reshape(-1, case.batch))
        return float(losses.mean())

    return fit
