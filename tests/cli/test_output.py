"""A full disk, a closed stream or a second run loses nothing in silence."""

import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from command import QUICK, refusal, run, run_json, start

import deltarule
from deltarule.cli import finish
from deltarule.search import study
from deltarule.workflow import holdout, training

TRAINERS = [("train", *QUICK), ("tune", *QUICK, "--trials", 1)]
UNBUFFERED = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
# A command that writes its result as `predict` does, and starts in a tenth of the time.
STAND_IN = """
import sys
from deltarule import cli
def flood():
    cli.console.note("Working")
    sys.stdout.buffer.writelines([b"x" * 1000, b"y" * 200_000])
cli.app = cli.build_app(flood)
cli.main()
"""


@contextmanager
def files_limited_to(size):
    """In place of a full disk. Python would cache half of a compiled module, so it may not."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def shell(line):
    """The status and all the output of a line in which `command` is the stand-in."""
    variables = {"PYTHON": sys.executable, "CODE": STAND_IN}
    script = f'set -o pipefail; command() {{ "$PYTHON" -c "$CODE" "$@"; }}; {line}'
    options = {"env": UNBUFFERED | variables, "capture_output": True, "text": True}
    result = subprocess.run(["bash", "-c", script], **options)
    return result.returncode, result.stdout + result.stderr


def test_predictions_that_are_cut_short_are_an_error(classes):
    run("train", classes, *QUICK, "-o", "m")
    with open("out", "w") as file, files_limited_to(1000):
        process = start("predict", "m", classes, stdout=file, env=UNBUFFERED)
    assert process.communicate()[1].endswith("to standard output: File too large.\n")
    assert process.returncode == 1


CUT = "Error: Could not write the whole result to standard output:"
FULL = f"{CUT} No space left on device.\n"


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("PYTHONUNBUFFERED= command flood > /dev/full", 1, f"Working\n{FULL}"),
        ("command --help > /dev/full", 1, FULL),
        ("command flood >&-", 1, f"Working\n{CUT} It is closed.\n"),
        ("command flood | head -c 1", 141, "xWorking\n"),
        ("command flood <&- 2>&- | wc -c", 0, "201000\n"),
        ("command flood 2> /dev/full | wc -c", 0, "201000\n"),
    ],
)
def test_a_stream_that_fails(line, status, said):
    assert shell(line) == (status, said)


def test_a_pipe_that_does_not_block_gets_everything():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with subprocess.Popen([sys.executable, "-c", STAND_IN, "flood"], stdout=writer) as process:
        os.close(writer)
        assert sum(map(len, iter(lambda: os.read(reader, 10), b""))) == 201_000
    os.close(reader)
    assert process.returncode == 0


@pytest.mark.parametrize("command", TRAINERS)
def test_a_name_that_another_run_takes_meanwhile_is_left_to_it(classes, command, monkeypatch):
    theirs, fit = Path("classes.safetensors"), holdout.fit_clone
    monkeypatch.setattr(
        holdout, "fit_clone", lambda *a, **k: theirs.write_text("theirs") and fit(*a, **k)
    )
    assert "Saved classes-2.safetensors," in run(*command, classes).stdout
    assert theirs.read_text() == "theirs"
    assert run_json("info", "classes-2.safetensors")["rows"] == 600


def test_a_model_on_standard_output_is_not_mixed_with_its_score(classes, capfdbinary):
    result = run("train", classes, *QUICK, "-o", "/dev/stdout")
    Path("m").write_bytes(capfdbinary.readouterr().out)
    assert (result.stdout, run_json("info", "m")["rows"]) == ("", 600)
    assert "held-out rows" in result.stderr


def test_a_full_disk_is_found_before_the_work(classes, monkeypatch):
    monkeypatch.delattr(training.Job, "prepare")
    commands = [
        ("train", classes),
        ("tune", classes),
        ("train", classes, "-o", os.devnull, "--checkpoint", "c"),
        ("tune", classes, "-o", os.devnull, "--storage", "s"),
        ("predict", "m", classes, "-o", "out"),
        ("report", "m", classes, "-o", "out"),
        ("export", "m", "-o", "out.h"),
        ("explain", "m", classes, "--html", "out"),
    ]
    with files_limited_to(0):
        messages = [refusal(*command) for command in commands]
        with pytest.raises(OSError, match="File too large"):
            deltarule.train(classes, output="m")
    assert all(message.endswith(": File too large.") for message in messages)
    assert os.listdir() == [classes]


@pytest.mark.parametrize("command", TRAINERS)
def test_the_score_is_shown_though_saving_fails(classes, command):
    expected = run_json(*command, classes, "-o", os.devnull)
    with files_limited_to(500):
        text, as_json = (run(*command, classes, *flag, status=1) for flag in ([], ["--json"]))
    assert "On 120 held-out rows" in text.stdout
    assert "Saved" not in text.stdout
    assert text.stderr.endswith("trained, but not saved. classes.safetensors: File too large.\n")
    assert json.loads(as_json.stdout) == expected | {"file": None}
    assert os.listdir() == [classes]


def test_the_score_goes_to_standard_error_if_nothing_else_takes_it(classes, monkeypatch):
    monkeypatch.setattr(finish.console, "show", lambda *_: Path("/dev/full").write_text("score"))
    with files_limited_to(500):
        result = run("train", classes, *QUICK, status=1)
    assert "On 120 held-out rows" in result.stderr
    assert "not saved" in result.stderr


def test_a_disk_that_fills_up_stops_the_checkpoints_but_not_the_training(classes, monkeypatch):
    run("train", classes, *QUICK, "-o", "whole")
    write, kinds = deltarule.model.file.write, []

    def filling(path, kind, content):
        kinds.append(kind)
        write("/dev/full" if kind == "checkpoint" and kinds[1:] else path, kind, content)

    monkeypatch.setattr(deltarule.model.file, "write", filling)
    result = run("train", classes, *QUICK, "--checkpoint", "c", "-o", "m")
    assert result.stderr.count("checkpoint c could not be updated") == 1
    assert Path("m").read_bytes() == Path("whole").read_bytes()


def test_in_python_a_checkpoint_is_locked_and_an_error_gives_the_score(classes):
    def second_run(progress):
        with pytest.raises(ValueError, match="Another run is using c"):
            deltarule.train(classes, hidden=8, checkpoint="c")

    model = deltarule.MLPRegressor(hidden_layer_sizes=2, max_iter=1, random_state=0)
    model.set_params(callbacks=[deltarule.Checkpoint("c"), second_run]).fit([[0], [1]], [0, 1])
    with files_limited_to(500), pytest.raises(OSError, match=r"Its score was .*'accuracy'"):
        deltarule.train(classes, hidden=8, epochs=3, output="m")
    assert sorted(os.listdir()) == ["c", classes]


def test_storage_that_fails_is_named(classes):
    with files_limited_to(500):
        assert "Cannot keep the search in s:" in refusal("tune", classes, "--storage", "s")


@pytest.mark.parametrize(
    ("command", "flag", "during"),
    [
        (TRAINERS[0], "--checkpoint", (holdout, "fit_clone")),
        (TRAINERS[1], "--storage", (study, "run_trial")),
    ],
)
def test_a_second_run_on_one_file_is_refused(classes, command, flag, during, monkeypatch):
    command, work, messages = (*command, classes, flag, "kept"), getattr(*during), []

    def beside_another(*arguments, **options):
        monkeypatch.setattr(*during, work)
        messages.append(refusal(*command))
        return work(*arguments, **options)

    monkeypatch.setattr(*during, beside_another)
    run(*command, "-o", "m")
    assert messages == [
        "Error: Another run is using kept. Wait for it to end, or name another file."
    ]
    run(*command, "-o", "m")
    assert sorted(os.listdir()) == [classes, "kept", "m"]
