"""The `deltarule` command: arguments in, text out.

Each command imports what it needs when it is called, so that `--help` does not wait for NumPy.
"""

from .app import build_app
from .explain import explain
from .predict import predict
from .saved import evaluate, export, info, report
from .train import train
from .tune import tune

app = build_app(train, predict, evaluate, info, explain, report, export, tune)


def main() -> None:
    app(prog_name="deltarule")
