"""The clock that time limits go by. It stands still while the engine compiles."""

import time

_stopped_for = 0.0


def now() -> float:
    return time.monotonic() - _stopped_for


def disregard(seconds: float) -> None:
    global _stopped_for
    _stopped_for += seconds
