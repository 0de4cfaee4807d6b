"""The `deltarule` command: arguments in, text out.

Each command is a function in a file of its name. It imports what it needs when it is called, so
that `--help` does not wait for NumPy.
"""

from deltarule.cli.app import build_app
from deltarule.cli.info import info

app = build_app(
    info,
)


def main() -> None:
    app(prog_name="deltarule")
