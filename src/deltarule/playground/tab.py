"""The answers to one page's requests. Training happens only on request, so it ends with the page.

A request is a JSON object whose "do" names a method here, and whose other fields are its arguments.
The reply has the present "frame"; a "setup" if the settings have changed; and any "problem".
"""

import base64
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from deltarule.engines.blas import ONE_BLAS_THREAD
from deltarule.explanation.formulas import Writer, activation_rule
from deltarule.training.run import DivergenceError
from .explaining import explain_next_step
from .kernels import Kernels
from .rows import UserTable
from .session import Session
from .settings import CHOICES, Number, Settings
from .views import Record, Views

SECONDS_A_FRAME = 0.02  # Of training. A control waits for no more than one frame.
WEIGHT = Number("A weight", (-1000.0, 1000.0))
DIVERGED = "Training diverged: the numbers overflowed. Lower the learning rate, and press Reset."


class Tab:
    def __init__(self, table: UserTable | None, kernels: Kernels) -> None:
        self._table, self._kernels = table, kernels
        self._session = Session(Settings.at("", table), table)
        self._views = self._new_views()

    def answer(self, message: str | bytes) -> str:
        reply: Record = {}
        try:
            request = json.loads(message)
            reply = self._ACTIONS[request.pop("do")](self, **request)
        except DivergenceError:
            reply = {"problem": DIVERGED}
        except ValueError as error:
            reply = {"problem": str(error), "setup": self._setup()}
        return json.dumps(reply | {"frame": self._frame()}, default=_typed_array)

    def _open(self, address: str) -> Record:
        return self._use(Session(Settings.at(address, self._table), self._table))

    def _change(self, values: dict[str, str]) -> Record:
        return self._use(self._session.changed(self._session.settings.changed(values, self._table)))

    def _reset(self) -> Record:
        return self._use(Session(self._session.settings, self._table))

    def _wait(self) -> Record:
        self._kernels.are_ready(self._session.settings, SECONDS_A_FRAME * 2)
        return {}

    def _train(self, steps: int) -> Record:
        if self._kernels.are_ready(self._session.settings):
            self._session.train(steps, SECONDS_A_FRAME)
        return {}

    def _edit(self, layer: int, source: int | None, unit: int, value: str) -> Record:
        self._session.edit(layer, source, unit, WEIGHT.parse(value))
        return {}

    def _explain(self) -> Record:
        return {"explanation": explain_next_step(self._session).to_html()}

    def _export(self) -> Record:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.safetensors")
            self._session.model_for_raw_rows().save(path)
            model = np.frombuffer(path.read_bytes(), np.uint8)
        return {"model": model, "python": str(self._session.script)}

    _ACTIONS: ClassVar[dict[str, Callable[..., Record]]] = {
        "open": _open,
        "change": _change,
        "reset": _reset,
        "wait": _wait,
        "train": _train,
        "edit": _edit,
        "explain": _explain,
        "export": _export,
    }

    def _use(self, session: Session) -> Record:
        is_new = session is not self._session
        self._session = session
        if session.rows is not self._views.rows:
            self._views = self._new_views()
        return {"setup": self._setup() | {"is_new": is_new}}

    def _new_views(self) -> Views:
        settings = self._session.settings
        return Views(self._session.rows, settings.data, settings.drawn_columns)

    def _setup(self) -> Record:
        settings, net = self._session.settings, self._session.network.architecture
        return {
            "values": settings.texts,
            "address": settings.address,
            "idle": settings.idle,
            "options": {name: [*settings.options(name, self._table).items()] for name in CHOICES},
            "formulas": [
                activation_rule(Writer(3), each.activation, each.slope) for each in net.layers
            ],
            "table_rows": self._table and self._table.n_rows,
            **self._views.scenery(net.widths),
        }

    def _frame(self) -> Record:
        session = self._session
        with ONE_BLAS_THREAD:  # The browser needs a core too.
            pictures = self._views.frame(session)
        return pictures | {
            "is_ready": self._kernels.are_ready(session.settings),
            "steps": session.steps,
            "epochs": session.epochs + session.position / len(session.rows.X),
            "steps_left": session.steps_left_in_epoch,
            "next_rows": [session.next_rows.start, session.next_rows.stop],
        }


def _typed_array(array: np.ndarray[Any, Any]) -> Record:
    """Flat, as the page's script takes it. Unlike JSON's numbers, these can be NaN or infinite."""
    kind = "Uint8Array" if array.dtype == np.uint8 else "Float64Array"
    content = array.astype(np.uint8 if kind == "Uint8Array" else "<f8").tobytes()
    return {"typed": kind, "base64": base64.b64encode(content).decode()}
