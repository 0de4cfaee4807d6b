"""A user's text, made safe to show and laid out in columns."""

import unicodedata
from collections.abc import Sequence


def printable(text: object) -> str:
    """One line, with anything that could steer a terminal written as an escape."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c
        for c in str(text)
    )


def aligned(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Rows as the lines of a table. The first `left` columns are flush left, the others right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, cell: str) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if at < left else space + cell

    return ["  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in cells]
