"""Running the command, in this process or in one of its own, on small tables."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from deltarule.cli import app

ROOT = Path(__file__).parents[1]
PENGUINS = ROOT / "examples" / "penguins.csv"
QUICK = "--hidden", 8, "--epochs", 3  # For tests in which the model's quality plays no part.


def run(*arguments, status=0, input=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def predicted(*arguments):
    """The cells that `predict` writes, as text."""
    text = run("predict", *arguments).stdout
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def refusal(*arguments):
    """The one line that a mistake ends with."""
    result = run(*arguments, status=1)
    assert result.stdout == ""
    *_, message = result.stderr.splitlines()
    assert message.startswith("Error: ")
    return message


def start(*arguments, **options):
    command = [sys.executable, "-m", "deltarule", *map(str, arguments)]
    return subprocess.Popen(command, **{"stderr": subprocess.PIPE, "text": True} | options)


def write(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).round(4)
