"""Keeping cached values out of an object's saved state."""

from functools import cached_property
from typing import Any


class Cacheless:
    """A base class whose `cached_property` values are left out by pickle, skops and `copy`.

    They can be worked out again, and may hold what a serialiser cannot write, such as a function
    or a dict with objects for keys. Any class that has one and is part of an estimator needs this.
    """

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
