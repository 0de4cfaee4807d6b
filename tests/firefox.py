"""Pages in real headless Firefox, over WebDriver BiDi. Playwright drives only its own build."""

import json
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager

from browser import installed
from websockets.sync.client import connect

KEYS = {"Escape": "\ue00c", "End": "\ue010", "ArrowRight": "\ue014"}


@contextmanager
def firefox():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = installed("firefox-esr"), "--headless", "--remote-debugging-port=0", "--profile"
        with subprocess.Popen([*command, profile], stderr=subprocess.PIPE, text=True) as process:
            try:
                address = next(m[0] for line in process.stderr if (m := re.search(r"ws:\S+", line)))
                with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                    yield (tab := Tab(socket))
                assert not tab.errors
            finally:
                process.terminate()


class Tab:
    def __init__(self, socket):
        self.socket, self.errors = socket, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(60)))["type"] == "event":
            self.errors += [reply["params"]["text"]] * (reply["params"]["level"] == "error")
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, address, width):
        size = {"width": width, "height": 800}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)
        self.send("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def evaluate(self, expression):
        code = {"expression": f"JSON.stringify({expression}) ?? 'null'", "awaitPromise": False}
        reply = self.send("script.evaluate", target={"context": self.context}, **code)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)

    def click(self, selector):
        box = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect()")
        x, y = int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2)
        buttons = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *buttons])

    def press(self, key):
        self._act("key", [{"type": kind, "value": KEYS[key]} for kind in ("keyDown", "keyUp")])

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])
