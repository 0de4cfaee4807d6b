import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from exported import (
    AWKWARD,
    PLAIN_CASES,
    SMALL,
    STRICT,
    TRAINED_ACTIVATIONS,
    Compiled,
    later_table,
    numeric_rows,
    plain_case,
    table,
    with_activation,
)
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from typer.testing import CliRunner

from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularRegressor, train
from deltarule.cli import app
from deltarule.export import header, onnx_inputs

pytestmark = pytest.mark.filterwarnings("ignore::deltarule.DriftWarning")


def test_it_has_the_same_activations_as_the_equations():
    assert header.ACTIVATIONS.keys() == set(TRAINED_ACTIVATIONS)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", TRAINED_ACTIVATIONS)
def test_every_activation(name, dtype, tmp_path):
    model, X = with_activation(name, dtype)
    Compiled(model, tmp_path).check(model, X)


@pytest.mark.parametrize("case", PLAIN_CASES)
def test_mlps_and_perceptrons(case, tmp_path):
    model, X = plain_case(case)
    Compiled(model, tmp_path).check(model, X)


def test_a_model_of_sparse_input_is_not_centred(tmp_path):
    z = numeric_rows()[1]
    X = scipy.sparse.csr_matrix(z.clip(0) * 50)
    model = MLPRegressor(**SMALL, random_state=0).fit(X, z[:, 0])
    Compiled(model, tmp_path).check(model, X, X.toarray())


@pytest.mark.parametrize("estimator", [MLPClassifier(**SMALL), Perceptron()], ids=type)
def test_a_table_is_fed_as_the_header_says(estimator, tmp_path):
    frame, z = table()
    estimator.set_params(random_state=0).set_params(categorical=["code"]).fit(
        frame, z.argmax(axis=1)
    )
    compiled, later, inputs = Compiled(estimator, tmp_path), later_table(), []
    cells = onnx_inputs(estimator, later)
    for name, listing in re.findall(r'// x\[\d+\]  "(.*)":.*\n((?://   .*\n)*)', compiled.text):
        codes = {
            text: int(code) for code, text in re.findall(r'(\d+)  (?:"(.*)"|missing)', listing)
        }
        inputs.append([codes.get(cell, 0) for cell in cells[name]] if codes else cells[name])
    compiled.check(estimator, later, np.column_stack(inputs))


def test_names_and_labels_stay_text(tmp_path):
    frame = pd.DataFrame(np.tile(np.eye(len(AWKWARD)), (3, 1)), columns=AWKWARD)
    frame["kind"], y = AWKWARD * 3, pd.Series(AWKWARD * 3, name="*/ int x; \\")
    model = Perceptron()
    model.fit(frame, y)
    compiled = Compiled(model, tmp_path)
    assert [compiled.label(k) for k in range(len(AWKWARD))] == sorted(AWKWARD)
    assert compiled.label(-1) == compiled.label(len(AWKWARD)) == ""
    for j, name in enumerate(AWKWARD[:5]):
        assert f'// x[{j}]  "{name}"' in compiled.text
    assert '"기온"' in compiled.text


def test_a_row_that_predict_refuses_gives_minus_one(tmp_path):
    model, X = plain_case("classes")
    X[0, 0], X[1, 3], X[2, 2], X[3, 3] = np.nan, -np.inf, np.nan, 1e300
    results = Compiled(model, tmp_path).run(X[:5])[0]
    assert [result < 0 for result in results] == [True, True, True, True, False]


def test_static_tables_hold_only_plain_constants(tmp_path):
    """In the Windows SDK, NAN and INFINITY are not constant expressions."""
    z = numeric_rows()[1]
    frame = pd.DataFrame(z, columns=[*"abc"]).assign(y=z.sum(axis=1))
    model = train(frame, "y", hidden=4, epochs=2, missing=["a=-9", "a=99", "b=77"])
    z[:3, 0], z[3:5, 1], z[5, 2] = [-9, 99, 77], [77, -9], np.inf
    compiled = Compiled(model, tmp_path)
    compiled.check(model, z)
    assert "net_missing_2" in compiled.text
    (tmp_path / "windows.c").write_text(
        "#include <math.h>\n#undef NAN\n#undef INFINITY\nfloat computed(void);\n"
        '#define NAN computed()\n#define INFINITY computed()\n#include "net.h"\n'
    )
    subprocess.run(["gcc", *STRICT, "-c", "windows.c"], cwd=tmp_path, check=True)


def test_a_wide_model_runs_on_a_small_stack(tmp_path):
    X = scipy.sparse.random(
        20, 2**18, density=1e-3, format="csr", random_state=np.random.default_rng(0)
    )
    model = Perceptron().fit(X, np.arange(20) % 2)
    model.export(tmp_path / "net.h")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "net.h"\nstatic double x[NET_INPUTS], y[NET_OUTPUTS];\n'
        "int main(void) { return fread(x, sizeof x, 1, stdin) != 1 || net_predict(x, y) < 0\n"
        '    || printf("%.17g", y[0]) < 0; }\n'
    )
    subprocess.run(["gcc", *STRICT, "main.c", "-lm"], cwd=tmp_path, check=True)
    command = ["sh", "-c", "ulimit -s 1024 && ./a.out"]
    printed = subprocess.check_output(command, cwd=tmp_path, input=X[0].toarray().tobytes())
    assert float(printed) == pytest.approx(model.decision_function(X[0])[0], rel=1e-12)


def test_the_stack_does_not_grow_with_the_levels_of_a_category(tmp_path):
    frame = pd.DataFrame({"town": [f"T{k}" for k in range(100)] * 20})
    Compiled(Perceptron(max_iter=2).fit(frame, np.arange(2000) % 2), tmp_path)
    subprocess.run(["gcc", *STRICT, "-Wstack-usage=256", "-c", "use.c"], cwd=tmp_path, check=True)


def test_weights_that_are_not_finite_are_refused(tmp_path):
    model = Perceptron().fit([[0], [1]], [0, 1])
    model.coef_[0, 0] = np.inf
    with pytest.raises(ValueError, match="NaN or infinity"):
        model.export(tmp_path / "net.h")


def test_two_headers_link_with_nothing_but_the_maths_library(tmp_path):
    plain_case("classes")[0].export(tmp_path / "2 Words-모델.h")
    plain_case("regression")[0].export(tmp_path / "int.h")
    (tmp_path / "use.c").write_text(
        '#define INT_INPUT short\n#include "2 Words-모델.h"\n#include "int.h"\n'
        "int use(const double *x, const short *s, double *y)\n"
        "{ return model_2_words_predict(x, y) + int_predict(s, y); }\n",
        encoding="utf-8",
    )
    flags = [*STRICT, "-O2", "-Wconversion", "-Wdouble-promotion", "-fno-stack-protector"]
    subprocess.run(["gcc", *flags, "-c", "use.c"], cwd=tmp_path, check=True)
    needed = subprocess.check_output(["nm", "-uj", "use.o"], cwd=tmp_path, text=True)
    assert needed.split() == ["expf"]
    assert re.findall("#include <.*", (tmp_path / "int.h").read_text()) == ["#include <math.h>"]


def test_what_cannot_be_exported_leaves_the_file_alone(tmp_path):
    X, z = numeric_rows()
    model = TabularRegressor(n_folds=2, recipes=[{"width": 4, "epochs": 1}]).fit(X, z[:, 0])
    (path := tmp_path / "model.h").write_text("earlier")
    with pytest.raises(ValueError, match=r"Export it to \.onnx"):
        model.export(path)
    with pytest.raises(ValueError, match=r"End it with \.onnx"):
        model.export(tmp_path / "model.txt")
    with pytest.raises(NotFittedError):
        Perceptron().export(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("model.h", "earlier")
    ]


def test_the_program_in_the_docs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    (tmp_path / "main.c").write_text(re.search("```c\n(.*?)```", page, re.DOTALL)[1])
    iris = load_iris()
    model = MLPClassifier((8,), solver="lbfgs", random_state=0)
    model.fit(iris.data, iris.target_names[iris.target]).export(tmp_path / "iris.h")
    subprocess.run(["gcc", *STRICT, "main.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == "setosa 1.0\n"


def test_the_command(tmp_path):
    model, saved = plain_case("classes")[0], tmp_path / "saved.h"
    model.save(saved)
    (tmp_path / "python").mkdir()
    for name in "net.h", "net.onnx":
        result = CliRunner().invoke(app, ["export", str(saved), "-o", str(tmp_path / name)])
        assert result.exit_code == 0, result.output
        model.export(tmp_path / "python" / name)
        assert (tmp_path / name).read_bytes() == (tmp_path / "python" / name).read_bytes()
    result = CliRunner().invoke(app, ["export", str(saved), "-o", str(saved)])
    assert result.exit_code == 1
    assert "would destroy an input" in result.stderr
