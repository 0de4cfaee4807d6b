"""Checks for the task, identifiers, missing-value codes and target leakage."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.tree import DecisionTreeRegressor

from deltarule.network.arrays import Array
from deltarule.notes import quote
from deltarule.tables.blocks import numeric_blocks
from deltarule.tables.cells import distinct_texts
from deltarule.tables.names import words_of
from deltarule.tables.values.amounts import mixed_numbers
from deltarule.tables.values.numbers import parse_number
from .dataset import as_numbers
from .encoders import Column
from .outliers import NINES
from .text_columns import FEWEST_TEXTS, ID_NAME, SERIAL_NAME, use_of

MOST_CLASSES = 1000
SEVERAL, SURELY_APART = 3, 3  # Columns, and ranges of their other values.
SAMPLE = 5000  # Rows that are enough to see a leak in.

_SUBJECT_NAME = re.compile(
    r"(patient|subject|participant|person|customer|client|user|student)( (name|number|no|code))?"
)
_TIME_NAME = re.compile(r"\b(t|time|step|hour|day|week|month|quarter|year|period|age)s?\b")
_CODE = re.compile(rf"{NINES.pattern}|-[1-9]0*")


def infer_task(target: Column) -> str:
    """Numbers are classes if they are few and repeat, or number many classes of like sizes."""
    if target.dtype.kind not in "iuf":
        numbers = mixed_numbers(target)
        if numbers is None or numbers.nunique() <= 10:
            return "classification"
        target = numbers.dropna()
    values, counts = np.unique(target, return_counts=True)
    if len(values) <= 2:
        return "classification"
    if (values % 1).any() or len(target) < 3 * len(values):
        return "regression"
    consecutive = (np.diff(values) == 1).all()
    if len(values) <= 10:  # Classes are numbered from 0 or 1, so a run such as 3 to 9 is a scale.
        is_scale = consecutive and len(values) > 4 and values[0] > 1
        return "regression" if is_scale else "classification"
    even = counts.min() >= 20 and counts.max() <= 1.25 * counts.min()
    numbered = consecutive and values[0] in (0, 1) and len(values) <= 100
    return "classification" if numbered and even else "regression"


def check_target(target: Column, task: str) -> None:
    """Refuse a target, with none missing, that the task cannot learn."""
    name, distinct = quote(target.name), target.nunique()
    if distinct == 1:
        raise ValueError(
            f"The target {name} is always {quote(target.iloc[0])}, so there is nothing to learn. "
            "Name another column with `target`."
        )
    if task == "regression":
        if target.dtype.kind not in "biuf":
            words = target[pd.to_numeric(target.astype(str), errors="coerce").isna()]
            raise ValueError(
                f"Regression needs numbers, but {name} has "
                f"{quote((words if len(words) else target).iloc[0])}. If that stands for a missing "
                "value, give it to `missing`, and if for an amount, write a number in its place. "
                'For classes give `task="classification"`, or name another column with `target`.'
            )
    elif distinct > MOST_CLASSES or (distinct > 10 and distinct > 0.9 * len(target)):
        raise ValueError(
            f"The target {name} has {distinct:,} different values in {len(target):,} rows. Classes "
            f"must repeat, and the limit is {MOST_CLASSES:,} of them. Name another column with "
            '`target` or, if these are amounts, give `task="regression"`.'
        )


def check_not_amounts(target: Column) -> None:
    """Refuse text that is mostly digits and mostly different, which is no set of classes."""
    texts = distinct_texts(target)[1][:-1] if target.dtype.kind == "O" else []
    if len(texts) <= max(FEWEST_TEXTS, len(target) / 2):
        return
    numeric = [t for t in texts if sum(map(str.isdigit, t)) >= sum(map(str.isalpha, t)) / 2 + 0.5]
    if len(numeric) > len(texts) / 2:
        example = next((text for text in numeric if not parse_number(text)), numeric[0])
        raise ValueError(
            f"The target {quote(target.name)} looks like amounts or codes, such as "
            f"{quote(example)}, but could not be read as numbers. Write them as plain numbers in "
            f"one unit, or name another column with `target`. If its {len(texts):,} values are "
            'classes, give `task="classification"`.'
        )


def identifiers(frame: pd.DataFrame) -> list[str]:
    """The columns for which `is_identifier` holds. Most numeric ones are ruled out in bulk."""
    candidates = np.ones(frame.shape[1], bool)
    for places, block in numeric_blocks(frame):
        whole = ((block == np.floor(block)) | np.isnan(block)).all(axis=0)
        # Half of the rows or more have a value, and nine tenths of those differ.
        varied = np.fmax.reduce(block).astype(float) - np.fmin.reduce(block) + 1 >= 0.45 * len(
            block
        )
        candidates[places] = whole & varied & (np.count_nonzero(block, axis=0) > 0.4 * len(block))
    return [str(name) for name in frame.columns[candidates] if is_identifier(frame[name])]


def is_identifier(column: Column) -> bool:
    """Whether it names the rows rather than describes them. The target has no say in this."""
    if column.dtype.kind in "bM" or (present := column.count()) < max(10, len(column) / 2):
        return False
    if (distinct := column.nunique()) < 0.9 * present:
        return False
    if column.dtype.kind not in "iuf":
        numbers = mixed_numbers(column)
        return not use_of(column, True).text if numbers is None else is_identifier(numbers)
    name, values = words_of(column.name), column.dropna().to_numpy(float)
    if (values % 1).any():
        return False
    if ID_NAME.fullmatch(name):
        return True
    if _TIME_NAME.search(name) or _could_be_times(values):
        return False
    if _counts_rows(values):
        return True
    # Serial numbers are long, and crowd together far more than measurements of their size do.
    crowding = np.median(np.diff(np.unique(values))) * distinct / max(np.median(values), 1)
    return bool(SERIAL_NAME.fullmatch(name) and values.min() >= 10_000 and crowding < 0.1)


def _counts_rows(values: Array) -> bool:
    steps = np.diff(np.sort(values))
    return bool((steps > 0).all() and np.mean(steps == 1) >= 0.9)


def is_swept_setting(column: Column, others: pd.DataFrame, y: Array, task: str) -> bool:
    """Whether a column that counts 1, 2, 3, ... is a setting that the target follows.

    It is if a decision tree predicts far better with it than with the other columns alone, unless
    it merely numbers rows that were sorted by the target.
    """
    name = words_of(column.name)
    if column.dtype.kind not in "iuf" or ID_NAME.fullmatch(name) or SERIAL_NAME.fullmatch(name):
        return False
    rows = np.argsort(as_numbers(column))[: column.count()]
    if not _counts_rows(as_numbers(column)[rows]):
        return False
    rows = rows[:: 1 + len(rows) // SAMPLE]
    t = pd.get_dummies(y[rows]).to_numpy(float) if task == "classification" else y[rows]
    if _is_sorted(np.diff(t, axis=0)):
        return False
    ranks = [pd.factorize(each, sort=True)[0] for _, each in others.iloc[rows].items()]
    with_it = np.column_stack([*ranks, np.arange(len(rows))])
    folds = PredefinedSplit(np.arange(len(rows)) % 5)
    tree = DecisionTreeRegressor(min_samples_leaf=5, random_state=0)
    errors = [
        -cross_val_score(tree, X, t, cv=folds, scoring="neg_mean_squared_error").mean()
        for X in (with_it, with_it[:, :-1])
    ]
    return bool(errors[0] < errors[1] / 2)


def _is_sorted(changes: Array) -> bool:
    """From the steps in each target: numbers go one way, and each class is one run."""
    rises, falls = (changes > 0).sum(axis=0), (changes < 0).sum(axis=0)
    return bool((np.minimum(rises, falls) <= 1).all())


def tells_time_or_series(frame: pd.DataFrame, name: str, time_column: str | None) -> bool:
    """Whether a column says when each row is, or which series of a panel it belongs to."""
    if name == time_column or frame[name].dtype.kind == "M":
        return True
    return time_column in frame and is_series_key(frame[name], as_numbers(frame[time_column]))


def is_series_key(column: Column, times: Array) -> bool:
    """Whether it names the series of a panel: each of its values comes at most of the times."""
    pairs = pd.DataFrame({"series": pd.factorize(column)[0], "time": times}).drop_duplicates()
    return bool(len(pairs) > pairs.series.nunique() * pairs.time.nunique() / 2)


def names_subjects(column: Column) -> bool:
    """Whether it looks like the identifier of something that has several rows."""
    named = ID_NAME.fullmatch(name := words_of(column.name)) or _SUBJECT_NAME.fullmatch(name)
    return bool(named and 10 <= column.nunique() <= 0.9 * column.count())


def _could_be_times(values: Array) -> bool:
    """Years, or seconds since 1970."""
    return any(a <= values.min() and values.max() <= b for a, b in ((1500, 2200), (6e8, 3e9)))


def missing_codes(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Values such as -200 and 9999 that stand far from all others, and the columns with each."""
    found = []
    for places, block in numeric_blocks(frame):
        for extremes in np.fmin.reduce(block), np.fmax.reduce(block):
            for k, extreme in enumerate(extremes.tolist()):
                if _CODE.fullmatch(code := f"{extreme:.15g}") and _stands_apart(
                    extreme, block[:, k]
                ):
                    found.append((places[k], code))
    columns = defaultdict(list)
    for at, code in sorted(found):
        columns[code].append(str(frame.columns[at]))
    return columns


def shared_codes(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Those of the `missing_codes` that lie far outside several columns, and so are surely codes.

    Each comes with every column in which it could not be a value, whether or not it is there.
    """
    found = {}
    for code, names in missing_codes(frame).items():
        value = float(code)
        if len(names) < SEVERAL or abs(value) <= 100:  # 99 may be a cap, and −100 a total loss.
            continue
        far, opposite = set(), set()
        for places, block in numeric_blocks(frame):
            others = np.where(block == value, np.nan, block.astype(float))
            low, high = np.fmin.reduce(others), np.fmax.reduce(others)
            # A column that holds nothing else has NaN for its ends, and counts as far.
            is_near = np.maximum(low - value, value - high) <= SURELY_APART * (high - low)
            far.update(frame.columns[places][~is_near])
            opposite.update(frame.columns[places][(low >= 0) & (value < 0)])
        if len(far.intersection(names)) >= SEVERAL:
            found[code] = [name for name in frame.columns if name in far or name in opposite]
    return found


def _stands_apart(code: float, values: Array) -> bool:
    others = np.unique(values[(values != code) & ~np.isnan(values)]).astype(float)
    if len(others) < 3:
        return False
    if code < 0 <= others[0] and len(others) >= 10 and (values == code).sum() > 1:
        return True
    low, high = np.quantile(others, [0.05, 0.95])
    return bool(np.abs(others - code).min() > high - low)
