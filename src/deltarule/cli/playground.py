"""`deltarule playground`."""

from contextlib import suppress
from pathlib import Path

from typer import Argument

from . import console
from .options import Reading, flag, switch
from .training_flags import Inputs


def playground(
    data: Path | None = Argument(None, metavar="DATA", help="A table to learn from."),
    *,
    inputs: Inputs,
    port: int | None = flag("N", "Listen on this port (8642, or any free one).", min=0, max=65535),
    no_browser: bool = switch("--no-browser", "Only print the page's address.", False),
    reading: Reading,
) -> None:
    """Watch a network learn, on a page that is served on this machine until Ctrl-C."""
    import threading
    import webbrowser

    from deltarule.playground.rows import UserTable
    from deltarule.playground.server import Playground

    options = {
        name: value for name, value in (vars(inputs) | vars(reading)).items() if value is not None
    }
    if options and data is None:
        raise ValueError(f"`{next(iter(options))}` is about a table. Name one as DATA.")
    table = UserTable(data, options) if data else None
    console.tell(*(table.notes if table else ()))
    server = Playground(table, port)
    with suppress(KeyboardInterrupt), server.serving():
        console.show(f"The playground is at {server.address}")
        console.note("Press Ctrl-C to stop it.")
        if not no_browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.kernels.work()  # In the main thread, so that Ctrl-C ends a compile too.
    console.note("The playground has stopped.")
