"""The playground on a user's table."""

import re

import numpy as np
import pandas as pd
import pytest
from command import PENGUINS, normal, refusal, write
from served import Visit, table
from sklearn.datasets import dump_svmlight_file, load_digits

from deltarule.playground import rows
from deltarule.playground.rows import UserTable


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_two_columns_are_drawn_in_their_own_units_and_are_all_that_is_learnt_from():
    visit = Visit("across=body_mass_g&up=bill_length_mm", table(PENGUINS, target="species"))
    assert visit.setup["stages"][0]["labels"] == ["body_mass_g", "bill_length_mm"]
    assert sorted(visit.setup["places"][0]) == sorted(pd.read_csv(PENGUINS).body_mass_g.dropna())
    assert visit.train(1500)["scores"][1] > 0.88
    assert {*visit.frame["surface"]["leaders"]} == {0, 1, 2}
    assert visit.change(across="bill_length_mm")["setup"]["values"]["up"] == "bill_depth_mm"


@pytest.mark.parametrize("target", ["species", "sex", "body_mass_g"])
@pytest.mark.parametrize("address", ["up=", "", "columns=all"])
def test_each_kind_of_picture_learns(target, address):
    visit = Visit(address, table(PENGUINS, target=target))
    assert visit.frame["losses"][1] > visit.train(300)["losses"][1]
    assert "One minibatch step" in visit.do("explain")["explanation"]


def test_it_opens_on_telling_columns_and_a_far_value_does_not_squeeze_the_picture():
    noise, a, b = normal(3, 400)
    y = np.where(a**2 + b**2 > 1.4, "out", "in")
    a[7] = 60
    path = write("ring.csv", flag=(noise > 0) * 1, noise=noise, a=a, b=b, y=y)
    axes = Visit("", UserTable(path, {})).setup["axes"]
    extents = {axis["name"]: axis["extent"] for axis in axes}
    assert extents.keys() == {"a", "b"}
    assert extents["a"][1] < 6
    assert extents["b"][0] < b.min() < b.max() < extents["b"][1]


def test_columns_that_a_whole_class_lacks_are_not_drawn():
    a, b = normal(2, 90)
    a[::3] = np.nan
    visit = Visit("", UserTable(write("lacks.csv", a=a, b=b, y=[*"xyz"] * 30), {}))
    assert visit.setup["values"]["columns"] == "all"
    reply = visit.ask("change", values={"columns": "drawn", "across": "a", "up": "b"})
    assert "No training row of the class 'x' has both 'a' and 'b'" in reply["problem"]
    visit.change(columns="drawn", across="b", up="")
    assert visit.train(1)["steps"] == 1


def test_an_explained_row_has_its_number_in_the_file():
    visit = Visit("mode=online&across=body_mass_g&up=", table(PENGUINS, target="species"))
    number = int(re.search(r"Row (\d+) and", visit.do("explain")["explanation"])[1])
    assert number > 1
    assert pd.read_csv(PENGUINS).body_mass_g[number - 1] == visit.setup["places"][0][0]


def test_a_table_with_no_numbers_is_learnt_from_all_columns():
    path = write("words.csv", colour=["red", "blue"] * 4, size=[*"SSLL"] * 2, y=["a", "b"] * 4)
    visit = Visit("", UserTable(path, {}))
    assert visit.setup["options"]["columns"] == [["all", "All columns"]]
    assert visit.train(300)["scores"].tolist() == [1]  # So few rows are all trained on.


def test_copies_of_a_row_are_not_held_out_from_it():
    a, b = np.tile(normal(2, 150), 2)
    found = UserTable(write("twice.csv", a=a, b=b, y=np.tile(normal(150, seed=1), 2)), {})
    assert not {*found.all_columns.X[:, 0]} & {*found.all_columns.X_held[:, 0]}


def test_images_get_pictures_and_other_square_tables_do_not():
    digits = load_digits(as_frame=True).frame
    digits.to_csv("digits.csv", index=False)
    visit = Visit("", UserTable("digits.csv", {}))
    assert visit.setup["image"] == 8
    assert visit.train(1000)["scores"][1] > 0.9
    assert visit.frame["images"].size == 100 * 64
    noise = normal(300, 64)
    for X in noise, noise.cumsum(axis=1), noise + normal(300, 1, seed=1) * 3:
        pd.DataFrame(X).add_prefix("x").assign(y=noise[:, 0] > 0).to_csv("wide.csv", index=False)
        assert UserTable("wide.csv", {}).all_columns.image_side is None


def test_a_sparse_or_long_table_is_taken(monkeypatch):
    monkeypatch.setattr(rows, "MOST_ROWS", 200)
    X = normal(500, 40) * (normal(500, 40, seed=1) > 1.5)
    dump_svmlight_file(X, X.sum(axis=1) > 0, "sparse.svm", zero_based=False)
    found = UserTable("sparse.svm", {})
    assert "a sample of 200 of the 500 rows" in found.notes[-1]
    assert sum(Visit("columns=all", found).setup["rows"]) == 200
    assert Visit("", found).train(1)["steps"] == 1


def test_what_it_cannot_take_is_refused_before_it_serves(monkeypatch):
    monkeypatch.setattr(rows, "MOST_COLUMNS", 5)
    many = write("many.csv", x=normal(240), y=[f"c{n % 60}" for n in range(240)])
    for arguments, words in [
        ([many], "60 classes, past the playground's limit of 50"),
        ([PENGUINS], "7 input columns, past the playground's limit of 5"),
        ([PENGUINS, "--target", "year", "--target", "body_mass_g"], "one target"),
        ([PENGUINS, "--target", "colour"], "colour"),
        (["absent.csv"], "absent.csv"),
        (["."], "is a folder"),
        (["--target", "y"], "--target is about a table"),
    ]:
        assert words in refusal("playground", "--no-browser", "--port", 0, *arguments)
