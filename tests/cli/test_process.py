"""What only a process of its own can show."""

import logging
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from command import QUICK, ROOT, refusal, run, start

from deltarule import cli
from deltarule.workflow import holdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "deltarule", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "rich", "sklearn", "numba", "jinja2"}
    assert "predict" in result.stdout


def test_redirected_text_is_utf8_whatever_the_code_page():
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    options = {"stdout": subprocess.PIPE, "env": env, "encoding": "utf-8"}
    with start("explain", ROOT / "examples" / "xor.toml", **options) as process:
        assert "∂E/∂b = δ" in process.communicate()[0]


def test_arguments_are_not_expanded_on_windows(monkeypatch):
    calls = []
    monkeypatch.setattr(cli.streams, "prepare", lambda: None)
    monkeypatch.setattr(cli, "app", lambda **options: calls.append(options))
    cli.main()
    assert calls[0]["windows_expand_args"] is False


def test_a_terminal_gets_a_bar_and_ctrl_c_leaves_the_earlier_model(classes):
    Path("m").write_text("earlier")
    screen, terminal = pty.openpty()
    flags = "--hidden", 8, "--epochs", 10**6, "-o", "m"
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with start("train", classes, *flags, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while b"loss" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # The terminal closes with the process.
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert process.returncode == 130
    assert "━".encode() in shown
    assert b"Interrupted." in shown
    assert b"Traceback" not in shown
    assert Path("m").read_text() == "earlier"


def test_a_killed_run_resumes_to_the_same_bits(classes):
    command = "train", classes, "--hidden", 64, "--dropout", 0.1, "--epochs", 600
    os.mkfifo("pipe")  # Nothing reads it, so the run cannot end before it is killed.
    with start(*command, "--checkpoint", "c", "-o", "pipe") as process:
        while "Training" not in process.stderr.readline():
            assert process.poll() is None
        process.kill()
    assert "Scoring" not in run(*command, "--checkpoint", "c", "-o", "resumed").stderr
    run(*command, "-o", "whole")
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()
    assert "other settings" in refusal(*command, "--seed", 1, "--checkpoint", "c")


@pytest.mark.parametrize("epochs", [1, 30, 70])
def test_an_ensemble_resumes_in_any_of_its_fits(prices, monkeypatch, epochs):
    Path(prices).write_text("".join(Path(prices).read_text().splitlines(True)[:60]))
    command, left = ("train", prices, "--folds", 2), iter(range(epochs))

    def interrupt(stage, progress):
        if next(left, None) is None:
            raise KeyboardInterrupt

    run(*command, "-o", "whole")
    with monkeypatch.context() as patch:
        patch.setattr(holdout._Stage, "__call__", interrupt)
        run(*command, "--checkpoint", "c", status=130)
    run(*command, "--checkpoint", "c", "-o", "resumed")
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()


def test_what_the_library_logs_is_shown_once(classes, monkeypatch):
    fit, log = holdout.fit_clone, logging.getLogger("deltarule").info
    monkeypatch.setattr(holdout, "fit_clone", lambda *a, **k: log("Compiling") or fit(*a, **k))
    assert run("train", classes, *QUICK).stderr.count("Compiling") == 1
