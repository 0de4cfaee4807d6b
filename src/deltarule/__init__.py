"""Train perceptrons and fully connected networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `deltarule --help` does not wait for scikit-learn.
_HOMES = {
    "read_table": "tables",
}
__all__ = ["read_table"]

if TYPE_CHECKING:
    from deltarule.tables import read_table


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'deltarule' has no attribute {name!r}")
    return getattr(import_module(f"deltarule.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
