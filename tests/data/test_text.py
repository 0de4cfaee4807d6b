"""Free text, dirty strings and categories of many levels."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from command import normal, predicted, refusal, run, run_json
from exported import check_onnx
from partitioned import write_parts
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

import deltarule
from deltarule import MLPRegressor, TabularClassifier, TabularRegressor
from deltarule.data import ridge, tokens
from deltarule.data.text_columns import Use, use_of

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 12}], "random_state": 0}
RANDOM = np.random.default_rng(0)
SCRIPTS = {  # A range of letters, the length of a word, and what stands between words.
    "latin": (0x61, 26, 6, " "),
    "korean": (0xAC00, 2000, 2, " "),
    "chinese": (0x4E00, 300, 2, ""),
    "thai": (0xE01, 46, 5, ""),
    "hindi": (0x915, 37, 4, "ि "),
}


def reviews(n_rows=1200, script="latin", seed=0):
    """Twelve words each, of which ten in the vocabulary raise y and ten lower it."""
    first, size, length, space = SCRIPTS[script]
    random = np.random.default_rng(seed)
    words = np.array(
        ["".join(map(chr, w)) for w in random.integers(size, size=(200, length)) + first]
    )
    picked = random.integers(200, size=(n_rows, 12))
    y = (picked < 10).sum(axis=1) - (picked >= 190).sum(axis=1) + random.normal(size=n_rows) / 5
    return pd.DataFrame({"review": list(map(space.join, words[picked])), "y": y})


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def specified(text, runs):
    """The tokens, one at a time, as docs/export.md describes them."""
    spaced = ""
    for c in unicodedata.normalize("NFKC", text[:5000]).lower():
        kind, is_wide = unicodedata.category(c), unicodedata.east_asian_width(c) == "W"
        spaced += " " if kind == "Cc" else f" {c} " if kind[0] in "PS" or is_wide else c
    words = spaced.split()
    whole = " " + "".join(word + " " for word in words)
    pieces = [f" {' '.join(words[i : i + n])} " for n in (1, 2) for i in range(len(words) - n + 1)]
    pieces += [whole[i : i + n] for n in runs for i in range(len(whole) - n + 1)]
    sums = (
        sum(ord(c) * pow(0x9E3779B97F4A7C15, at, 2**64) for at, c in enumerate(piece, 1))
        for piece in [whole, *pieces]
    )
    return sorted({total % 2**64 >> 32 for total in sums})


@pytest.mark.parametrize("runs", [[], [3, 4]])
def test_tokens_are_as_the_manual_specifies(runs, monkeypatch):
    monkeypatch.setattr(tokens, "CHARACTERS_AT_A_TIME", 30)
    texts = [
        "",
        "a",
        "Don't  STOP—me!\n\x00now",
        "很好吃 ＡＢ",
        "배송이 빨라요 👍",
        "x" * 6000,
        "\ud800",
        "",
    ]
    values, starts = tokens.text_tokens(texts, runs)
    assert [each.tolist() for each in np.split(values, starts[1:-1])] == [
        specified(text, runs) for text in texts
    ]


def test_ridge_converges_to_the_exact_solution_of_each_fold():
    A, folds, weights = normal(300, 8), np.arange(300) % 3, 0.5 + np.arange(300) % 2
    t = (A @ normal(8, 2) + normal(300, 2, seed=1) / 100).astype(np.float32)
    fit = ridge.ridge(csr_array(A.astype(np.float32)), t, weights, folds)

    def exact(rows):
        return Ridge(ridge.PENALTY, fit_intercept=False).fit(A[rows], t[rows], weights[rows])

    np.testing.assert_allclose(fit.weights, exact(folds >= 0).coef_.T, atol=2e-3)
    np.testing.assert_allclose(fit.out_of_fold[::3], exact(folds > 0).predict(A[::3]), atol=1e-2)


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script_is_learnt(script):
    table = reviews(script=script)
    fitted = TabularRegressor(**SMALL).fit(table[["review"]][:1000], table.y[:1000])
    assert fitted.score(table[1000:], table.y[1000:]) > 0.7


@pytest.mark.parametrize("model", [("--folds", 3), ("--hidden", 16)])
def test_the_command_uses_text_and_keeps_none_of_it(model, tmp_path):
    table = reviews().assign(name=reviews(seed=1).review.str[:13])
    table.insert(0, "order", [f"A-{at * 7919:07}" for at in range(1200)])
    table.to_csv("t.csv", index=False)
    result = run("train", "t.csv", "--target", "y", *model, "-o", "m")
    assert "review text input, as text" in " ".join(result.stderr.split())
    assert "'name': its text says nothing" in result.stderr
    record = run_json("train", "t.csv", "--target", "y", *model, "-o", "m")
    assert {c["name"]: (c["role"], c["used_as"]) for c in record["columns"]} == {
        "order": ("identifier", []),
        "review": ("input", ["text"]),
        "y": ("target", []),
        "name": ("input", []),
    }
    assert record["score"]["model"]["r2"] > 0.7
    content = (tmp_path / "m").read_bytes()
    assert not any(word.encode() in content for word in {*" ".join(table.review).split()})

    new = pd.DataFrame({"review": [*table.review[:20].str.upper(), None, "unheard of", "=1"]})
    new.to_csv("new.csv", index=False)
    fitted = deltarule.load("m")
    np.testing.assert_allclose(predicted("m", "new.csv").y.astype(float), fitted.predict(new), 1e-8)
    np.testing.assert_array_equal(fitted.predict(new[:20]), fitted.predict(table[:20]))
    check_onnx(fitted, new, tmp_path)
    run("report", "m", "t.csv", "-o", "r.html")
    assert "C header" in refusal("export", "m", "-o", "m.h")


def test_a_small_effect_of_text_stands_out_beside_a_large_one():
    table = reviews().assign(x=normal(1200)).eval("y = y + 20 * x")
    fitted = MLPRegressor(learning_rate_init=0.01, tol=0, random_state=0)
    fitted.fit(table[["review", "x"]][:1000], table.y[:1000])
    assert np.std(fitted.predict(table[1000:]) - table.y[1000:]) < 0.85  # The words' sd is 1.1.


def test_with_shuffled_targets_it_scores_as_chance_and_its_intervals_cover(monkeypatch):
    monkeypatch.setattr("deltarule.data.text_scores._helps", lambda *_: True)  # Even if it is kept.
    X, y = reviews(2000)[["review"]], normal(2000)
    fitted = TabularRegressor(**SMALL).fit(X[:1000], y[:1000])
    assert np.std(fitted.out_of_fold_ - y[:1000]) > 0.98 * y[:1000].std()
    low, high = fitted.predict_interval(X[1000:]).T
    assert np.mean((low <= y[1000:]) & (y[1000:] <= high)) == pytest.approx(0.9, abs=0.04)


def test_later_fits_and_partitions_get_out_of_fold_scores():
    table = reviews(500)
    table["y"] += normal(500, seed=3)
    once, twice = (MLPRegressor(max_iter=2, random_state=0) for _ in range(2))
    once.fit(table[["review"]], table.y)
    twice.partial_fit(table[["review"]], table.y).partial_fit(table[["review"]], table.y)
    np.testing.assert_array_equal(once.predict(table), twice.predict(table))

    write_parts("parts", table, 2)
    options = {"hidden": 16, "epochs": 20}
    losses = [deltarule.train(data, **options).loss_curve_[-1] for data in (table, "parts")]
    assert losses[1] == pytest.approx(losses[0], rel=0.15)


@pytest.mark.parametrize("model", [TabularRegressor(**SMALL), MLPRegressor(random_state=0)])
def test_no_level_is_cut(model, tmp_path):
    items, effects = np.arange(15_000) % 3000, 10 * normal(3000)
    X = pd.DataFrame({"item": [f"SKU{item}" for item in items]})
    y = effects[items] + normal(15_000, seed=1)
    fitted = model.fit(X[:12_000], y[:12_000])
    assert np.std(fitted.predict(X[12_000:]) - y[12_000:]) < 1.5
    check_onnx(fitted, pd.DataFrame({"item": [*X.item[:50], "new", None]}), tmp_path)


def test_whole_numbers_are_scored_as_codes_only_if_they_act_like_codes(tmp_path):
    items, effects = np.arange(5000) % 1000, 10 * normal(1000)
    X = pd.DataFrame({"item": items, "size": RANDOM.integers(500, size=5000)})
    y = effects[items] + X["size"] ** 2 / 10_000 + normal(5000, seed=1)
    fitted = TabularRegressor(**SMALL).fit(X[:4000], y[:4000])
    assert [e.name for e in fitted.model_.encoding.encoders] == ["item", "item (level)", "size"]
    assert np.std(fitted.predict(X[4000:]) - y[4000:]) < 2
    for same in X.astype(float), X.astype(str):
        np.testing.assert_array_equal(fitted.predict(same), fitted.predict(X))
    check_onnx(fitted, X[:50].mask(X[:50] == 7), tmp_path)


def test_many_classes_are_scored_along_a_few_directions():
    words = reviews(50).review.str.split().str[0].drop_duplicates().to_numpy()[:40]
    y = np.arange(1200) % 40
    X = pd.DataFrame({"title": words[y] + " " + reviews(seed=1).review.str[:20]})
    fitted = TabularClassifier(**SMALL).fit(X[:1000], y[:1000])
    assert fitted.model_.encoding.encoder("title").weights.shape[1] == 32
    assert fitted.score(X[1000:], y[1000:]) > 0.95


@pytest.mark.parametrize(
    ("cells", "use"),
    [
        ([f"{n:032x}" for n in RANDOM.integers(2**62, size=200)], Use()),
        ([f"Order no {n}" for n in range(200)], Use()),
        ([f"+44 20 7946 {n:04}" for n in range(200)], Use()),
        (
            [f"{text[:6]}.{text[7:13]}@example.com" for text in reviews(200).review],
            Use(text=True, runs=False),
        ),
        (reviews(200).review, Use(text=True)),
        (
            [" ".join(f"E{n}" for n in row) for row in RANDOM.integers(99, size=(200, 6))],
            Use(text=True),
        ),
        (np.tile(reviews(100).review, 3), Use(text=True)),
        (np.tile(reviews(50).review.str[:13], 4), Use(category=True, text=True)),
        (np.tile(reviews(5).review, 40), Use(category=True)),
        ([f"item {n % 150}" for n in range(300)], Use(True, True, True)),
    ],
)
def test_what_a_column_of_text_is(cells, use):
    assert use_of(pd.Series(cells, name="column"), True) == use
