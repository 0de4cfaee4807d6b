"""The `deltarule` command: arguments in, text out.

Each command imports what it needs when it is called, so that `--help` does not wait for NumPy.
"""

from . import streams
from .app import build_app, without_tracebacks
from .explain import explain
from .playground import playground
from .predict import predict
from .saved import evaluate, export, info, report
from .train import train
from .tune import tune

app = build_app(train, predict, evaluate, info, explain, playground, report, export, tune)


def main() -> None:
    streams.prepare()
    with without_tracebacks():  # Even the help may meet a full disk.
        app(prog_name="deltarule", windows_expand_args=False)  # A column may be named * or %x%.
