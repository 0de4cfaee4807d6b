"""Single-file HTML pages, from the templates beside this module."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from deltarule.text import wrapped

# Every value is escaped, so a column named `<script>` stays text.
_OPTIONS: Any = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
_PAGES = Environment(loader=PackageLoader("deltarule.pages"), autoescape=True, **_OPTIONS)


def _unbroken(text: str) -> Markup:
    """A browser would break the line at the hyphen of 1e-08."""
    parts = re.split(r"(-?\d[\d.]*e-\d+)", text)
    whole = Markup('<span class="whole">{}</span>')
    return Markup().join(whole.format(part) if n % 2 else part for n, part in enumerate(parts))


_PAGES.filters |= {"unbroken": _unbroken, "shortened": lambda text, n: wrapped(text, n, 1)[0]}


def render(template: str, **values: Any) -> str:
    """The page that `template` makes of `values`."""
    return _PAGES.get_template(template).render(values)
