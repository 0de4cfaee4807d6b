"""The kernels compiled for other processors than this one."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

TARGETS = {"generic": ("generic", "", 16)}
if platform.machine() in ("x86_64", "AMD64"):
    TARGETS["avx2"] = "haswell", "+avx,+avx2,+fma", 32


@pytest.mark.parametrize("target", TARGETS)
def test_equations_hold(target):
    name, features, vector_bytes = TARGETS[target]
    suite = Path(__file__).with_name("test_equations.py")
    script = (
        "import pytest; from deltarule.engines.cpu.target import VECTOR_BYTES;"
        f"assert VECTOR_BYTES == {vector_bytes};"
        f"raise SystemExit(pytest.main([{str(suite)!r}, '-q', '-k', 'not jax']))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    result = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert " passed" in result.stdout
