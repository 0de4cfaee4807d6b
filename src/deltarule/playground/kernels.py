"""Compiling the engine's kernels, or loading them, while the page is already open."""

from queue import Empty, SimpleQueue
from threading import Event

import numpy as np

from deltarule.estimators import MLPClassifier, Perceptron
from .settings import Settings


class Kernels:
    """Any thread may ask for them, and the one that calls `work` makes them."""

    def __init__(self) -> None:
        self._wanted: SimpleQueue[str | None] = SimpleQueue()
        self._made = {kind: Event() for kind in ("perceptron", "sgd", "muon")}

    def are_ready(self, settings: Settings, seconds: float = 0) -> bool:
        """After waiting for at most so long. If they are not, they soon will be."""
        kind = "muon" if settings.solver == "muon" else "sgd"  # Adam shares SGD's.
        kind = "perceptron" if settings.is_perceptron else kind
        if not self._made[kind].is_set():
            self._wanted.put(kind)
        return self._made[kind].wait(seconds)

    def work(self) -> None:
        """Until `stop` is called."""
        while True:
            try:
                kind = self._wanted.get(timeout=0.2)  # On Windows, a wait does not hear Ctrl-C.
            except Empty:
                continue
            if kind is None:
                return
            if not self._made[kind].is_set():
                mlp = MLPClassifier(2, solver=kind, scale=False)
                model = Perceptron() if kind == "perceptron" else mlp
                model.partial_fit(np.eye(2, dtype=np.float32), [0, 1], classes=[0, 1])
                self._made[kind].set()

    def stop(self) -> None:
        self._wanted.put(None)
