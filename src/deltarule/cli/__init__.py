"""The `deltarule` command: arguments in, text out.

Each command imports what it needs when it is called, so that `--help` does not wait for NumPy.
"""

from deltarule.cli.app import build_app
from deltarule.cli.explain import explain
from deltarule.cli.predict import predict
from deltarule.cli.saved import evaluate, export, info, report
from deltarule.cli.train import train
from deltarule.cli.tune import tune

app = build_app(train, predict, evaluate, info, explain, report, export, tune)


def main() -> None:
    app(prog_name="deltarule")
