"""Ctrl-C is heard even in a callback from C."""

import ctypes
import time

import pytest

from deltarule.cli.interrupts import interruptible


@ctypes.CFUNCTYPE(None)
def interrupted_callback():
    raise KeyboardInterrupt


def go_on():
    for _ in range(1000):
        time.sleep(0.01)


def fail():
    raise RuntimeError("The callback did not do its work.")


@pytest.mark.parametrize("afterwards", [go_on, fail])
def test_a_dropped_interrupt_still_ends_the_work(afterwards):
    def work():
        interrupted_callback()
        afterwards()

    with pytest.raises(KeyboardInterrupt), interruptible():
        work()


def test_any_other_failure_stays_what_it_is():
    with pytest.raises(RuntimeError), interruptible():
        fail()
