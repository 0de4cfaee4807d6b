"""Checking an explanation's text as a reader would: with a calculator."""

import math
import re
from statistics import NormalDist

import pytest

FUNCTIONS = {"e": math.e, "ln": math.log, "tanh": math.tanh, "sign": lambda x: (x > 0) - (x < 0)}
FUNCTIONS |= {"Φ": NormalDist().cdf, "φ": NormalDist().pdf}


def calculate(working):
    working = re.sub(r" \[[\d,]+ more\]", "", working)
    working = re.sub(r"\|(.*?)\|", r"abs(\1)", working)
    working = working.replace("×", "*").replace("^", "**").replace("²", "**2")
    return eval(working, dict(FUNCTIONS))


def assert_arithmetic_holds(explanation, at_least):
    """Each `name = working = result` is true, and a name is used only after its own line."""
    _check_lines(explanation.rounded(15), at_least, rel=1e-9, abs=1e-12)
    _check_lines(explanation.rounded(6), at_least, rel=2e-5, abs=0)


def _check_lines(explanation, at_least, **tolerance):
    known, checked = {}, 0
    for line in str(explanation).splitlines():
        if match := re.match(r"(\S+(?: \d+\])?) += (?:(.*?) = )?(\S+)(?:    .*)?$", line):
            name, working, result = match.groups()
            if working and (tolerance["abs"] or "too fine for float64" not in line):
                value = known[working] if working in known else calculate(working)
                assert value == pytest.approx(float(result), **tolerance), line
                checked += 1
            known[name] = float(result)
    assert checked >= at_least
