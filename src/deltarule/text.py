"""A user's text, made safe to show and laid out in columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile


def printable(text: object) -> str:
    """One line, with anything that could steer a terminal written as an escape."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c
        for c in str(text)
    )


def wrapped(text: str, width: int, most_lines: int) -> list[str]:
    """Lines of at most `width` cells, of which a Korean letter takes two. If there would be too
    many, the middle is left out, since a name's end says as much as its start."""
    from rich.cells import cell_len, chop_cells

    lines = [""]
    for word in re.findall(r"[^ _]*[ _]|[^ _]+", text):
        for part in chop_cells(word, width) if cell_len(word.rstrip()) > width else [word]:
            if cell_len((lines[-1] + part).rstrip()) > width:
                lines.append("")
            lines[-1] += part
    if len(lines) > most_lines:
        start = chop_cells(text, width // 2)[0] if most_lines == 1 else ""
        end = chop_cells(text[::-1], width - 1 - cell_len(start))[0][::-1]
        lines[most_lines - 1 :] = [f"{start}…{end}"]
    return [line.strip() for line in lines]


def distinctly_wrapped(texts: Sequence[str], width: int, most_lines: int) -> list[list[str]]:
    """`wrapped`, but those that would come out alike keep the part in which they differ."""
    found = [wrapped(text, width, most_lines) for text in texts]
    for lines, count in Counter(map(tuple, found)).items():
        alike = [at for at, each in enumerate(found) if tuple(each) == lines] if count > 1 else []
        if len(whole := {texts[at] for at in alike}) > 1:
            start = _shared_start(whole)
            rests = [texts[at].removeprefix(start) for at in alike]
            end = _shared_start(rest[::-1] for rest in rests)[::-1]
            for at, rest in zip(alike, rests, strict=True):
                part = "…" * bool(start) + rest.removesuffix(end).strip() + "…" * bool(end)
                found[at] = wrapped(part, width, most_lines)
    owners: dict[str, str] = {}
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts), start=1)}
    for at, text in enumerate(texts):
        if owners.setdefault("".join(found[at]), text) != text:  # Even so, it is like another.
            found[at] = wrapped(f"{' '.join(found[at])} ({numbers[text]})", width, most_lines)
    return found


def _shared_start(texts: Iterable[str]) -> str:
    """Without the first letters of a word that goes on differently."""
    columns = takewhile(lambda letters: len({*letters}) == 1, zip(*texts, strict=False))
    return re.sub(r"\w{1,8}$", "", "".join(letters[0] for letters in columns))


def aligned(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Rows as the lines of a table. The first `left` columns are flush left, the others right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, cell: str) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if at < left else space + cell

    return ["  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in cells]
