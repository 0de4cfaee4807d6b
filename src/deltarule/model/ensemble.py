"""A model's members at work: their weighted mean, by the compiled engine or by NumPy.

There are M members in a stack, and N rows.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
from scipy.special import expit

from deltarule.engines import engine_for, has_compiled_prediction
from deltarule.engines.interface import Inputs
from deltarule.engines.parameters import Parameters
from deltarule.engines.reference import dense_rows
from deltarule.network.architecture import BIN_WIDTH, Architecture
from deltarule.network.arrays import Array
from deltarule.network.backprop import Trace, forward

MOST_UNCOMPILED_WORK = 200_000_000  # Multiply-adds, which take NumPy far less time than a compile.

_predicting_engine = cache(partial(engine_for, "cpu"))  # By thread count.


class Stack:
    """Members of one architecture with their blocks stacked, for NumPy to run all at once."""

    def __init__(self, members: list[Parameters]) -> None:
        net = members[0].net
        self.stage, self.dtype = net.embedding, members[0].dtype
        self.net = replace(net, n_inputs=net.widths[0], embedding=None)  # The layers alone.
        self.blocks = {name: _stacked([member[name] for member in members]) for name in net.shapes}
        if stage := self.stage:
            # A binned number's embedding is the sum of the bins below it and a share of its own.
            V = self.blocks["bins"].reshape(len(members), stage.n_bins, stage.n_binned, BIN_WIDTH)
            centres = np.einsum("mjc,mjcv->mcv", self.blocks["bin_means"], V)
            below = np.cumsum(V, axis=1) - V - centres[:, None]
            self._below = below.reshape(len(members), -1, BIN_WIDTH)
            self._rises = V.reshape(self._below.shape)
            self._first_levels = np.cumsum([0, *stage.levels])[:-1]

    def first_inputs(self, X: Array) -> Array:
        """What reaches each member's first layer (M, N, width), as `network.embed` gives it."""
        if not (stage := self.stage):
            return X[None]
        end = stage.n_plain + stage.n_binned
        plain, positions, codes = X[:, : stage.n_plain], X[:, stage.n_plain : end], X[:, end:]
        bins = np.minimum(np.floor(positions), stage.n_bins - 1)
        places = bins.astype(np.intp) * stage.n_binned + np.arange(stage.n_binned)
        shares = (positions - bins)[:, :, None]
        binned = self._below.take(places, axis=1) + shares * self._rises.take(places, axis=1)
        levels = self.blocks["levels"].take(codes.astype(np.intp) + self._first_levels, axis=1)
        flat = (e.reshape(*e.shape[:2], e.shape[2] * e.shape[3]) for e in (binned, levels))
        parts = plain[None].repeat(len(levels), 0), *flat
        return np.asarray(np.concatenate(parts, axis=2) * self.blocks["gains"])

    def traces(self, x: Array) -> list[Trace]:
        """The forward pass from the `first_inputs`."""
        return forward(np, self.net, self.blocks, x)


def _stacked(blocks: list[Array]) -> Array:
    """(M, rows, columns). A lone block stays a view, since `partial_fit` changes it in place."""
    matrices = [np.atleast_2d(block) for block in blocks]
    return matrices[0][None] if len(blocks) == 1 else np.array(matrices)


class FittedEnsemble:
    def __init__(self, members: list[Parameters], weights: list[float]) -> None:
        self.members, self.weights = members, weights
        self._size = sum(member.net.n_parameters for member in members)
        self._is_compiled = False

    @cached_property
    def stacks(self) -> list[tuple[list[int], Stack]]:
        """Each with the places of its members."""
        alike = defaultdict[Architecture, list[int]](list)
        for at, member in enumerate(self.members):
            alike[member.net].append(at)
        return [(places, Stack([self.members[at] for at in places])) for places in alike.values()]

    def warm_up(self) -> None:
        """Do now what the first request would wait for: importing Numba, and loading its code."""
        first = self.members[0]
        self.outputs(Inputs(np.zeros((1, first.net.n_inputs), first.dtype)), -1, None)

    def outputs(self, inputs: Inputs, layer: int, n_threads: int | None) -> Array:
        """The weighted mean of a layer's outputs (N, units). No request waits for a compile."""
        if not self._is_compiled:
            is_large = self._size * len(inputs) > MOST_UNCOMPILED_WORK
            if not (is_large or has_compiled_prediction(self.members[0].dtype)):
                return self._uncompiled(inputs, layer)
            self._is_compiled = True
        engine, last = _predicting_engine(n_threads), self.members[0].net.layers[layer]

        def own(member: Parameters) -> Array:
            if layer == -1 and last.activation == "logistic":
                return _exact_logistic(engine.forward(member.before_activation, inputs), last.slope)
            return engine.forward(member, inputs, None, layer)

        if len(self.members) == 1:
            return own(self.members[0])
        y = np.zeros((len(inputs), last.units))
        for member, weight in zip(self.members, self.weights, strict=True):
            y += np.multiply(own(member), weight, dtype=np.float64)
        return y

    def _uncompiled(self, inputs: Inputs, layer: int) -> Array:
        shares = []
        with np.errstate(all="ignore"):  # As in the kernels, infinity becomes NaN, and stays so.
            X = dense_rows(inputs, slice(None))
            for places, stack in self.stacks:
                last = stack.net.layers[layer]
                _, u, z, *_ = stack.traces(stack.first_inputs(X + X * 0))[layer]
                if layer == -1 and last.activation == "logistic":
                    z = _exact_logistic(u, last.slope)
                if len(self.members) == 1:
                    return np.asarray(z[0])
                shares.append(np.einsum("m,mnc->nc", [self.weights[at] for at in places], z))
        return np.asarray(sum(shares))


def _exact_logistic(sums: Array, slope: float) -> Array:
    """In float32 a sure answer would round to 1, and lose how sure it is."""
    return np.asarray(expit(np.multiply(sums, slope, dtype=np.float64)))
