"""From functions to commands, with shared flags and one way of ending on a mistake."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import typer

from deltarule import __version__
from . import console
from .interrupts import interruptible

Command = Callable[..., None]


def build_app(*commands: Command) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's help takes longer to import than all the rest.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_deltarule)
    for command in commands:
        app.command()(_with_flag_groups(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        console.show(f"deltarule {__version__}")
        raise typer.Exit


def _deltarule(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="The version."),
) -> None:
    """Train perceptrons and fully connected networks on a table, and use them."""


def _with_flag_groups(command: Command) -> Command:
    """A parameter whose type is a dataclass becomes a flag for each of its fields."""
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flags += inspect.signature(groups[name]).parameters.values()
        else:
            flags.append(parameter)

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        for name, group in groups.items():
            given = {field.name: arguments.pop(field.name) for field in dataclasses.fields(group)}
            arguments[name] = group(**given)
        with without_tracebacks(), interruptible(), console.library_messages():
            command(**arguments)

    console.FLAGS.update(flag.name for flag in flags)
    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])
    vars(gathered)["__signature__"] = signature
    gathered.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return gathered


@contextmanager
def without_tracebacks() -> Iterator[None]:
    """End on a failure with one line and its status. Output that cannot be flushed is one."""
    try:
        try:
            yield
        except BaseException:
            with suppress(OSError):  # The first failure is the one to report.
                sys.stdout.flush()
            raise
        sys.stdout.flush()
    except KeyboardInterrupt:
        console.note("Interrupted.")
        sys.exit(130)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        sys.exit(141)
    except (ValueError, OSError, ModuleNotFoundError, MemoryError) as error:
        console.tell(f"Error: {console.cause(error)}")
        sys.exit(1)
