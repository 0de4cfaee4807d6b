"""Optional dependencies."""

from importlib.util import find_spec


def require(package: str, extra: str, purpose: str) -> None:
    """Fail with the install line unless `package`, which comes with `extra`, is installed."""
    if find_spec(package) is None:
        raise ModuleNotFoundError(
            f"{purpose} needs {package}. Install it from a clone of deltarule with: "
            f'pip install ".[{extra}]"',
            name=package,
        )
