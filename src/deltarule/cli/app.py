"""From functions to commands, with shared flags and one way of ending on a mistake."""

import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

import typer

from deltarule import __version__
from . import console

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
        app.command()(_with_flag_groups(_without_tracebacks(command)))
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
        command(**arguments)

    console.FLAGS.update(flag.name for flag in flags)
    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])
    vars(gathered)["__signature__"] = signature
    gathered.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return gathered


def _without_tracebacks(command: Command) -> Command:
    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            with console.library_messages():
                command(**arguments)
                sys.stdout.flush()
        except KeyboardInterrupt:
            console.note("Interrupted.")
            raise typer.Exit(130) from None
        except BrokenPipeError:  # The reader, such as `head`, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(141) from None
        except (ValueError, OSError, ModuleNotFoundError, MemoryError) as error:
            console.tell(f"Error: {_cause(error)}")
            raise typer.Exit(1) from None

    return guarded


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a smaller network."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
