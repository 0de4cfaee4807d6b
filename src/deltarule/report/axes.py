"""What all the plots share: an axis, and users' text kept as text."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from rich.cells import cell_len

from deltarule.extras import require
from deltarule.text import distinctly_wrapped

require("matplotlib", "plot", "Plotting")

from matplotlib import font_manager, rcParams  # noqa: E402
from matplotlib.axes import Axes as Axes  # noqa: E402
from matplotlib.patches import Patch as Patch  # noqa: E402
from matplotlib.text import Text  # noqa: E402
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, ScalarFormatter  # noqa: E402

LONGEST_LABEL, AXIS_LABEL = 24, 34  # In the widths of Latin letters.


def axis(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(5.5, 4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def labels(values: Iterable[object], width: int = LONGEST_LABEL, lines: int = 1) -> list[str]:
    """Users' names or values, on so many short lines, in a way that tells them apart."""
    texts = ["".join(c if c.isprintable() else " " for c in str(v)).strip() for v in values]
    return ["\n".join(each) or "(empty)" for each in distinctly_wrapped(texts, width, lines)]


def label(value: object, width: int = LONGEST_LABEL, lines: int = 1) -> str:
    return labels([value], width, lines)[0]


def legend_above(ax: Axes, handles: Sequence[Any], names: Sequence[object]) -> None:
    """Where it can hide no data."""
    # Names are passed apart from their handles, or one that starts with _ would be left out.
    texts = labels(names, 40 if len(names) <= 3 else LONGEST_LABEL)
    across = max(1, min(5, 44 * len(texts) // sum(4 + cell_len(text) for text in texts)))
    place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
    place |= {"columnspacing": 1, "handlelength": 1.4, "handletextpad": 0.4}
    ax.legend(handles, texts, ncols=across, fontsize="small", frameon=False, **place)


def logarithmic(ax: Axes) -> None:
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())


def finish(ax: Axes, x: str, y: str | None = None) -> Axes:
    """Name the axes. No text on them is read as mathematics, and each gets a font that has it."""
    ax.set_xlabel(label(x, AXIS_LABEL, 3))
    if y is not None:
        ax.set_ylabel(label(y, AXIS_LABEL, 3))
    for side in ax.xaxis, ax.yaxis:  # A multiplier in the corner, such as 1e8, is easily missed.
        if isinstance(side.get_major_formatter(), ScalarFormatter):
            side.set_major_formatter(FuncFormatter(_tick))
    texts = [ax.xaxis.label, ax.yaxis.label, *ax.texts]
    if box := ax.get_legend():
        texts += box.get_texts()
    plain(texts)
    return ax


def _tick(value: float, _: int) -> str:
    for size, suffix in (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if max(size, 1e4) <= abs(value) < 1e15:
            return f"{value / size:.10g}{suffix}"
    return f"{value:z.10g}"


def plain(texts: Sequence[Text]) -> None:
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            fallbacks = dict.fromkeys(filter(None, map(_font_with, text.get_text())))
            text.set_fontfamily([*rcParams["font.family"], *fallbacks])


@cache
def _font_with(character: str) -> str | None:
    """An installed font for a character that Matplotlib's own lacks, such as a Korean one."""
    if ord(character) in _characters(font_manager.findfont("DejaVu Sans")):
        return None
    fonts = [f for f in font_manager.fontManager.ttflist if (f.style, f.weight) == ("normal", 400)]
    fonts.sort(key=lambda font: ("Sans" not in font.name, font.name))
    usable = (font for font in fonts if "Last Resort" not in font.name)
    return next((f.name for f in usable if ord(character) in _characters(f.fname)), None)


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())
