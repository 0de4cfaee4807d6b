"""The table of columns that `train` prints."""

from deltarule.cli.layout import column_lines


def test_long_names_are_shortened_and_stay_apart():
    names = ["age", *(f"{'How far do you agree ' * 6}that {k} {'is so? ' * 9}" for k in "AB")]
    fields = {"kind": "number", "role": "input", "missing": 0, "values": "1 to 5"}
    lines = column_lines([fields | {"name": name} for name in names], {})
    assert max(map(len, lines)) < 80
    assert len(set(lines)) == len(lines)
