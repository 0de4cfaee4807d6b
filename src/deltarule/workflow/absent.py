"""Cells that stand for a missing value, as only a whole training table can show."""

from collections.abc import Collection
from dataclasses import replace

from deltarule.data.inspection import shared_codes
from deltarule.model.plan import Choice
from deltarule.notes import in_words, quote
from deltarule.tables import Table
from deltarule.tables.schema import RAREST_LEVEL
from deltarule.tables.values.amounts import bound, is_word, mixed_numbers

MOST_GRADES = 10  # Different numbers. So few are classes, and then the words are too.
MOST_WORDS = 0.2  # The share of a target's cells. More are likely to mean an amount, as Free does.


def without_shared_codes(table: Table, judged: list[str]) -> tuple[Table, list[Choice]]:
    """With a code that stands far outside several of the `judged` columns missing in them all."""
    choices = []
    for code, names in shared_codes(table.frame[judged]).items():
        is_coded = table.frame[names] == float(code)
        for name in names:
            style = table.styles.columns[name]
            style = replace(style, codes=[*style.codes, code])
            table = table.with_column(name, table.frame[name].mask(is_coded[name]), style)
        holders = [name for name in names if is_coded[name].any()]
        text = (
            f"Read {code} as missing in {in_words([*map(quote, holders)])}, since it lies far "
            "outside them all. To keep it in a column, name that with `use`."
        )
        choices.append(Choice("missing", text))
    return table, choices


def without_words(table: Table, targets: Collection[str]) -> tuple[Table, list[Choice]]:
    """With the few words in a target of numbers, such as "Ask for price", missing."""
    choices = []
    for name in targets:
        style, column = table.styles.columns[name], table.frame[name]
        if not style.mixed or (numbers := mixed_numbers(column)) is None:
            continue
        counts = column.value_counts()
        words = counts[[is_word(text) for text in counts.index]]
        is_few = 0 < words.sum() <= MOST_WORDS * counts.sum()
        if not is_few or any(map(bound, counts.index)) or numbers.nunique() <= MOST_GRADES:
            continue
        common = [*style.missing, *words.index[words >= RAREST_LEVEL]]
        table = table.with_column(name, numbers, replace(style, mixed=False, missing=common))
        notes = [note for note in table.notes if (note.code, note.column) != ("mixed", name)]
        table = replace(table, notes=notes)
        text = (
            f"The target {quote(name)} has words among its numbers, such as "
            f"{quote(words.index[0])}, so those {words.sum():,} rows lack a target. If a word "
            "stands for an amount, write the number in its place."
        )
        choices.append(Choice("missing", text, name))
    return table, choices
