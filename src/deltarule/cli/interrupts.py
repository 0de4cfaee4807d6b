"""Ctrl-C while the engine compiles."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interruptible() -> Iterator[None]:
    """Python drops an interrupt that arrives in a callback from C, of which the compiler makes
    many. Within this it is sent again, and a failure that follows from it counts as the interrupt.
    """
    resent: list[threading.Timer] = []
    usual = sys.unraisablehook

    def resend(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            usual(dropped)
            return
        resent.append(threading.Timer(0.05, _thread.interrupt_main))  # Once the callback is over.
        resent[-1].start()

    sys.unraisablehook = resend
    try:
        yield
    except Exception:
        if resent:
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = usual
        for timer in resent:
            timer.cancel()
