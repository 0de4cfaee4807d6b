"""The playground, in this process: as one tab's answers, or on a port of the loopback address."""

import base64
import json
import socket
import threading
from contextlib import contextmanager
from functools import cache

import numpy as np

from deltarule.playground.kernels import Kernels
from deltarule.playground.rows import UserTable
from deltarule.playground.server import Playground
from deltarule.playground.tab import Tab


class _AlwaysReady(Kernels):
    """Whoever trains first then compiles."""

    def are_ready(self, settings, seconds=0):
        return True


def _with_arrays(value):
    if "typed" not in value:
        return value
    dtype = "u1" if value["typed"] == "Uint8Array" else "<f8"
    return np.frombuffer(base64.b64decode(value["base64"]), dtype)


class Visit:
    """Asks what the page would, and keeps the latest `setup` and `frame`."""

    def __init__(self, address="", table=None):
        self.tab = Tab(table, _AlwaysReady())
        self.do("open", address=address)

    def ask(self, action, **arguments):
        reply = self.tab.answer(json.dumps({"do": action} | arguments))
        reply = json.loads(reply, object_hook=_with_arrays)
        self.frame, self.setup = reply["frame"], reply.get("setup") or self.setup
        return reply

    def do(self, action, **arguments):
        reply = self.ask(action, **arguments)
        assert "problem" not in reply, reply["problem"]
        return reply

    def change(self, **values):
        return self.do("change", values={name: str(value) for name, value in values.items()})

    def train(self, steps):
        goal = self.frame["steps"] + steps
        while self.frame["steps"] < goal:
            self.do("train", steps=goal - self.frame["steps"])
        return self.frame

    def losses(self, count, steps=1):
        """The training loss now, and after each of so many stretches."""
        first = self.frame["losses"][0]
        return np.array([first, *(self.train(steps)["losses"][0] for _ in range(count))])

    @property
    def network(self):
        return self.tab._session.network


@cache
def table(path, **options):
    return UserTable(path, options)


@contextmanager
def served(table=None, compiles=True):
    """Yields the address. Unless it `compiles`, the kernels are never ready."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        query = "?key=secret" if table else ""
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{query}"
        server = Playground(table, listener, query)
        if compiles:
            threading.Thread(target=server.kernels.work, daemon=True).start()
        try:
            with server.serving():
                yield address
        finally:
            server.kernels.stop()
