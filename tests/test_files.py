"""Writing loses nothing: to streams, beside other runs, and when the process is told to end."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from deltarule.files import check_writable, claimed, locked, write_atomically


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(code, **options):
    prelude = "import os, signal; from pathlib import Path; from deltarule.files import *\n"
    return subprocess.run([sys.executable, "-c", prelude + code], **options).returncode


@pytest.mark.parametrize("mode", ["ab", "r+b"])
@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
def test_a_descriptor_is_written_to_where_it_stands(folder, mode):
    Path("all").write_text("old ")
    with open("all", mode, buffering=0) as file:
        file.seek(0, os.SEEK_END)
        Path("link").symlink_to(name := f"{folder}/{file.fileno()}")
        for path in name, "link":
            check_writable(path)
            write_atomically(path, b"new ")
        file.write(b"last")
    assert Path("all").read_text() == "old new new last"


def test_standard_streams_and_another_processs_are_added_to():
    Path("all").write_text("old ")
    with open("all", "a") as file:
        names = "/dev/stdout", "/dev/stderr", f"/proc/{os.getpid()}/fd/{file.fileno()}"
        code = f"print(end='printed ')\nfor name in {names}: write_atomically(name, b'new ')"
        assert python(code, stdout=file, stderr=file) == 0
    assert Path("all").read_text() == "old printed new new new "


def test_a_file_named_like_a_descriptor_is_replaced():
    Path("dev/fd").mkdir(parents=True)
    for content in b"old", b"new":
        write_atomically("dev/fd/1", content)
    assert Path("dev/fd/1").read_text() == "new"


def test_a_check_finds_what_cannot_be_written_and_changes_nothing():
    Path("kept").write_text("mine")
    os.mkfifo("pipe")  # Opening it would wait for a reader.
    for path in "kept", "new", "pipe", os.devnull:
        check_writable(path)
    with open("kept") as file:
        for path in "/dev/full", f"/dev/fd/{file.fileno()}", "/dev/fd/999", "absent/new":
            with pytest.raises(OSError, match=path):
                check_writable(path)
    assert (sorted(os.listdir()), Path("kept").read_text()) == (["kept", "pipe"], "mine")


def test_a_name_is_claimed_by_one_run_and_freed_if_that_fails():
    names = [*map(Path, "abcd")]
    Path("a").symlink_to("absent")
    with claimed(names) as first, claimed(names) as second:
        assert (first.name, second.name) == ("b", "c")
    with pytest.raises(ZeroDivisionError), claimed(names):
        _ = 1 / 0
    assert sorted(os.listdir()) == ["a", "b", "c"]


TERMINATED = """
def pieces():
    yield b"half"
    os.kill(os.getpid(), {number})
    yield b" and half"
with locked("checkpoint"), claimed([Path("new")]):
    write_atomically("model", pieces())
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_leaves_only_the_earlier_file(number):
    Path("model").write_text("earlier")
    usual = f"signal.signal({number}, signal.SIG_DFL)"
    assert python(usual + TERMINATED.format(number=number)) == -number
    assert (os.listdir(), Path("model").read_text()) == (["model"], "earlier")


@pytest.mark.parametrize("handler", ["signal.SIG_IGN", "lambda *_: None"])
def test_a_signal_that_the_program_has_seen_to_is_left_to_it(handler):
    own = f"signal.signal(signal.SIGHUP, {handler})"
    assert python(own + TERMINATED.format(number=signal.SIGHUP)) == 0
    assert Path("model").read_text() == "half and half"


def test_a_terminated_child_leaves_its_parents_files():
    code = """
with claimed([Path("new")]):
    if not os.fork():
        os.kill(os.getpid(), signal.SIGTERM)
    os.wait()
"""
    assert (python(code), os.listdir()) == (0, ["new"])


def test_writing_keeps_no_handler_and_works_in_any_thread():
    before = signal.getsignal(signal.SIGTERM)
    write_atomically("a", b"")
    with ThreadPoolExecutor() as pool:
        pool.submit(write_atomically, "b", b"").result()
    assert (signal.getsignal(signal.SIGTERM), sorted(os.listdir())) == (before, ["a", "b"])


def test_a_lock_holds_under_any_name_and_ends_with_its_process():
    assert python("with locked('c'): os.kill(os.getpid(), signal.SIGKILL)") == -signal.SIGKILL
    Path("link").symlink_to("c")
    with locked("c"), locked("other"):
        write_atomically("c", b"replaced")
        for name in "c", "link", Path("c").absolute():
            with pytest.raises(ValueError, match="Another run is using"), locked(name):
                pass
    assert sorted(os.listdir()) == ["c", "link"]


def test_a_lock_file_that_is_removed_as_it_is_opened_lets_no_two_runs_in(monkeypatch):
    flock = fcntl.flock

    def late(*arguments):
        monkeypatch.setattr(fcntl, "flock", flock)
        os.remove(".c.lock")
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", late)
    with pytest.raises(ValueError, match="Another run"), locked("c"), locked("c"):
        pass


def test_a_lock_is_taken_on_windows_too(monkeypatch):
    """This shows only that we ask for it. How Windows locks a file is filelock's concern."""
    with locked("c"), monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(ValueError, match="Another run"), locked("c"):
            pass


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_stops_no_run(number, monkeypatch):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with locked("c"):
        pass
    assert os.listdir() == []


def test_a_lock_makes_no_folder():
    with pytest.raises(FileNotFoundError, match="absent/c"), locked("absent/c"):
        pass
