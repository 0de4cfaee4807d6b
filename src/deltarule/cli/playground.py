"""`deltarule playground`."""

import os
import secrets
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Argument

from . import console
from .interrupts import interruptible
from .options import Reading, flag, switch
from .training_flags import Inputs

if TYPE_CHECKING:
    from deltarule.playground.rows import UserTable

LOOPBACK, USUAL_PORT = "127.0.0.1", 8642


def playground(
    data: Path | None = Argument(None, metavar="DATA", help="A table to learn from."),
    *,
    inputs: Inputs,
    port: int | None = flag(
        "N", f"Listen here ({USUAL_PORT}, or any free port).", min=0, max=65535
    ),
    no_browser: bool = switch("--no-browser", "Only print the page's address.", False),
    reading: Reading,
) -> None:
    """Watch a network learn, on a page that is served on this machine until Ctrl-C."""
    given = (vars(inputs) | vars(reading)).items()
    options = {name: value for name, value in given if value is not None}
    if options and data is None:
        raise ValueError(f"`{next(iter(options))}` is about a table. Name one as DATA.")
    with _listening(port) as listener:
        table = _read(data, options) if data else None
        query = f"?key={secrets.token_hex(16)}" if table else ""
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{query}"
        with suppress(KeyboardInterrupt), interruptible():
            console.show(f"The playground is at {address}")
            console.note("Press Ctrl-C to stop it.")
            if not no_browser:
                _open_browser(address)
            from deltarule.playground.server import Playground  # While the browser starts.

            server = Playground(table, listener, query)
            with server.serving():
                server.kernels.work()  # In the main thread, so that Ctrl-C ends a compile too.
    console.note("The playground has stopped.")


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        cause = os.strerror(error.errno or 0)
        raise ValueError(f"Cannot listen on port {port}: {cause}. Give another `port`.") from None


def _read(data: Path, options: dict[str, Any]) -> "UserTable":
    from deltarule.playground.rows import UserTable

    table = UserTable(data, options)
    console.tell(*table.notes)
    return table


def _open_browser(address: str) -> None:
    """In a thread, since some browsers do not return until they are closed."""
    import webbrowser

    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
