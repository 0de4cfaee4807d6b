"""Telling the user which columns a model does without, or clips, and why."""

from deltarule.data.dataset import Dataset
from deltarule.data.encoding import Encoding
from deltarule.data.outliers import Limits
from deltarule.data.text_columns import use_of
from deltarule.model.plan import Choice
from deltarule.notes import in_words, quote


def left_out(data: Dataset, encoding: Encoding, screened: list[str] | None = None) -> list[Choice]:
    """`screened` are the columns of a wide table that its folds kept."""
    used, considered = {*encoding.used_columns}, {*(screened or data.names)}
    choices, constant = [], []
    for name in (name for name in data.names if name in considered and name not in used):
        if reason := _why_not_text(data, name):
            choices.append(Choice("column", f"Left out the column {quote(name)}: {reason}", name))
        else:
            constant.append(quote(name))
    if constant:
        text = f"Left out for being constant: {in_words(constant)}."
        choices.append(Choice("constant columns", text, is_routine=True))
    if count := len(data.names) - len(considered):
        text = f"Left out {count:,} of {len(data.names):,} columns, which say least of the target."
        choices.append(Choice("screening", text))
    return choices


def clipped_columns(encoding: Encoding, limits: list[Limits]) -> list[Choice]:
    """Those inputs of a plain model that have slips."""
    if len(limits) > 2:  # One bad row, or one code, is no reason for a note on each.
        names = [quote(encoding.sources[each.column]) for each in limits]
        text = (
            f"The columns {in_words(names)} have values far beyond their others, which are clipped."
        )
        return [Choice("slip", text)]
    choices = []
    for each in limits:
        name = encoding.sources[each.column]
        text = (
            f"Column {quote(name)} has a value far beyond its others, so it is clipped to between "
            f"{each.low:g} and {each.high:g}."
        )
        choices.append(Choice("slip", text, name))
    return choices


def _why_not_text(data: Dataset, name: str) -> str | None:
    """None unless it is text that varies."""
    if hasattr(data.X, "tocsr") or data.X[name].nunique(dropna=False) < 2:
        return None
    use = use_of(data.X[name], True, name in data.trusted)
    if use.text:
        return "its text says nothing of the target."
    return "its values hardly ever repeat, like an identifier's."
