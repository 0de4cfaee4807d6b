"""Column names: making them unique, finding the one meant, and lining them up with a model's."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from deltarule.notes import Note, quote
from .cells import Cells, Request, clean
from .options import TableError
from .schema import Schema


def fold(name: str) -> str:
    return " ".join(clean(name).casefold().replace("_", " ").split())


def words_of(name: object) -> str:
    """PassengerId and passenger_ID as "passenger id"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))


def find_column(names: Iterable[str], reference: str | int, what: str = "column") -> str:
    """The name that a user means by a name in any letter case, or by a position from 1."""
    names = list(names)
    if isinstance(reference, str):
        if reference in names:
            return reference
        if len(alike := [name for name in names if fold(name) == fold(reference)]) == 1:
            return alike[0]
    wanted = fold(str(reference))
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    close = difflib.get_close_matches(wanted, {fold(name) for name in names})
    near = [name for name in names if fold(name) in close or wanted in fold(name)]
    if near and not wanted.isdecimal():
        advice = f"Did you mean {' or '.join(map(quote, near[:3]))}?"
    else:
        listed = ", ".join(map(quote, names[:12])) + (", ..." if len(names) > 12 else "")
        advice = f"Give a position from 1 to {len(names)}, or one of {listed}."
    raise TableError(f"There is no {what} {quote(reference)}. {advice}")


def listed_columns(names: Iterable[str], references: Iterable[str | int]) -> Iterator[str | int]:
    """`a,b` means two columns, unless one is so named."""
    folded = {name.casefold() for name in names}
    for reference in references:
        single = not isinstance(reference, str) or reference.casefold() in folded
        yield from [reference] if single else str(reference).split(",")


def name_columns(cells: Cells, request: Request, target: str | None) -> dict[str, int]:
    """The name and position of each column that belongs to the table."""
    schema, width = request.schema, len(cells.names)
    if cells.in_memory:
        names = stored_spelling(cells.names, schema.columns if schema else ())
        return dict(zip(names, range(width), strict=True))
    blank = {at for at in range(width) if not cells.names[at] and _is_empty(cells, at)}
    if cells.header_rows:
        positions = [at for at in range(width) if at not in blank]
    else:  # Only separators at the ends of the lines make a column that nobody meant.
        positions = list(range(max(set(range(width)) - blank, default=0) + 1))
    names = _unique([" ".join(clean(cells.names[at]).split()) or str(at + 1) for at in positions])
    if repeated := [name for name, count in Counter(cells.names).items() if name and count > 1]:
        request.notes.append(
            Note(
                "repeated_names", f"Several columns are named {quote(repeated[0])}; numbered them."
            )
        )
    if schema is None:
        return dict(zip(names, positions, strict=True))
    matched = stored_spelling(names, schema.columns)
    known = sum(name in schema.columns for name in matched)
    # A frame that was read from a file without names has that file's numbers for names.
    numbered = schema.header_rows and not schema.separator and known == len(schema.columns)
    if numbered or (cells.header_rows and (schema.header_rows or 2 * known > len(names))):
        return dict(zip(matched, positions, strict=True))
    if not cells.header_rows:
        widths = [max(width - schema.spare_columns, len(positions)), width, len(positions)]
        lined_up = _line_up(widths, schema, target, request)
        return {name: at for at, name in enumerate(lined_up)}
    return dict(zip(_line_up([len(positions)], schema, target, request), positions, strict=True))


def _is_empty(cells: Cells, position: int) -> bool:
    column = cells.frame[position]
    return column.dtype.kind == "O" and not any(map(str.strip, column.unique()))


def _unique(names: list[str]) -> list[str]:
    taken, copies, unique = set(names), Counter[str](), []
    for name in names:
        copy = name
        while copies[name] and copy in taken:
            copies[name] += 1
            copy = f"{name}_{copies[name]}"
        copies[name] = copies[name] or 1
        taken.add(copy)
        unique.append(copy)
    return unique


def stored_spelling(names: list[str], stored: Collection[str]) -> list[str]:
    """The names, with any that is a stored one in another letter case spelt as that."""
    present = set(names)
    absent = {fold(name): name for name in stored if name not in present}
    return [name if name in stored else absent.pop(fold(name), name) for name in names]


def with_same_keys(rows: list[dict[Any, Any]]) -> list[dict[Any, Any]]:
    """With a key that is written in several letter cases spelt one way, unless a row has two."""
    spellings = defaultdict(list)
    for key in dict.fromkeys(chain.from_iterable(rows)) if len(rows) > 1 else ():
        spellings[fold(str(key))].append(key)
    usual: dict[Any, Any] = {}
    for keys in spellings.values():
        is_word = len(str(keys[0])) > 2  # Case has a meaning in symbols, such as t and T.
        if keys[1:] and is_word and all(sum(key in row for key in keys) < 2 for row in rows):
            usual |= dict.fromkeys(keys, keys[0])
    return [{usual.get(k, k): cell for k, cell in row.items()} for row in rows] if usual else rows


def _line_up(widths: list[int], schema: Schema, target: str | None, request: Request) -> list[str]:
    """The stored names, with or without the target, for a file that must be matched by position."""
    every = list(schema.columns)
    inputs = [name for name in every if name != target]
    for width in widths:
        if width == len(every):
            if schema.header_rows:
                request.notes.append(
                    Note(
                        "assumed_order", "Took the columns to be in the order of the training file."
                    )
                )
            return every
        if width == len(inputs):
            request.notes.append(
                Note(
                    "assumed_inputs",
                    f"Took the columns to be those of the training file, without {quote(target)}.",
                )
            )
            return inputs
    fewer = f", or {len(inputs)} without the target" if inputs != every else ""
    raise TableError(
        f"It has {widths[-1]} columns and no names to match them by; the model's file had "
        f"{len(every)}{fewer}. Give the same columns in the same order."
    )
