"""Single-file HTML pages, from the templates beside this module."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

# Every value is escaped, so a column named `<script>` stays text.
_OPTIONS: Any = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
_PAGES = Environment(loader=PackageLoader("deltarule.pages"), autoescape=True, **_OPTIONS)


def render(template: str, **values: Any) -> str:
    """The page that `template` makes of `values`."""
    return _PAGES.get_template(template).render(values)
