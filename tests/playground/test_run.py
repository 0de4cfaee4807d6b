"""A run is the library's own: its Python repeats it, and its file and explanation agree with it."""

import numpy as np
import pandas as pd
import pytest
from command import PENGUINS
from numpy.testing import assert_allclose, assert_array_equal
from served import Visit, table

import deltarule
from deltarule.playground.explaining import explain_next_step
from deltarule.playground.settings import CHOICES

MID_RUN = {
    "rate": [0.003, 0.03],
    "momentum": [0, 0.5],
    "solver": ["sgd", "adam", "muon"],
    "activation": [*CHOICES["activation"].options],
    "slope": [0.5, 2],
    "loss": ["squared_error"],
    "mode": ["online", "minibatch", "batch"],
    "batch": [7, 50, 1000],
    "alpha": [0, 0.1],
    "dropout": [0, 0.3],
    "noise": [0.1, 0.3],
    "size": [33, 60],
    "points": ["0.5,-1,1", ";".join(f"{n / 10},-1.25,{n % 2}" for n in range(12))],
}
RUNS = {
    "moons": ("size=45", None),
    "curve": ("data=curve&hidden=5&init=he", None),
    "linear": ("data=xor&hidden=&init=0", None),
    "perceptron": ("rule=perceptron&size=45", None),
    "two columns": ("hidden=3", "species"),
    "all columns": ("columns=all&hidden=40", "species"),
    "a table's perceptron": ("columns=all&rule=perceptron", "species"),
    "a table's numbers": ("columns=all", "body_mass_g"),
}


def meddled_with(name, seed):
    """A run with steps, changes and edits in a random order."""
    address, target = RUNS[name]
    visit = Visit(f"{address}&rate=0.01", target and table(PENGUINS, target=target))
    random = np.random.default_rng(seed)
    visit.do("edit", layer=0, source=0, unit=0, value="0.25")
    for _ in range(14):
        visit.train(int(random.choice([1, 2, 5, 70])))
        for setting in random.choice([*MID_RUN], random.integers(3)):
            visit.ask("change", values={setting: str(random.choice(MID_RUN[setting]))})
        if random.random() < 0.2:
            visit.do("edit", layer=0, source=None, unit=0, value=str(random.normal()))
    assert visit.train(3)["steps"] > 20  # No change began a new network.
    return visit


@pytest.mark.filterwarnings("ignore:Got `batch_size` larger")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", RUNS)
def test_the_python_repeats_the_run_to_the_bit(name, seed, capsys):
    visit, namespace = meddled_with(name, seed), {}
    exec(visit.do("export")["python"], namespace)
    repeated = namespace["model"].network_.parameters
    for block, values in visit.network.parameters.items():
        assert_array_equal(repeated[block], values)
    assert "Training score" in capsys.readouterr().out


def test_a_plain_run_is_one_loop():
    visit = Visit("size=40&batch=10")
    for _ in range(6):
        visit.train(2)
    python = visit.do("export")["python"]
    assert "for epoch in range(3):\n    model.partial_fit(rows.X, rows.y)\n\n" in python
    assert python.count("partial_fit") == 1


@pytest.mark.parametrize("name", RUNS)
def test_the_model_file_takes_raw_rows_and_gives_the_pages_answers(name, tmp_path):
    visit = meddled_with(name, 0)
    visit.ask("change", values={"activation": "elu"})  # No step has used it yet.
    (tmp_path / "model.safetensors").write_bytes(visit.do("export")["model"].tobytes())
    model, rows = deltarule.load(tmp_path / "model.safetensors"), visit.tab._session.rows
    if RUNS[name][1]:
        raw = pd.read_csv(PENGUINS).iloc[rows.planned.data.ids]
    else:
        raw = pd.DataFrame(dict(zip(["x1", "x2"], visit.setup["places"], strict=False)))
    answers, predicted = visit.frame["answers"][: len(raw)], model.predict(raw)
    if visit.setup["classes"]:
        assert_array_equal(predicted, model.classes_[answers.astype(int)])
    else:
        assert_allclose(predicted, answers, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("mode", ["online", "minibatch", "batch"])
@pytest.mark.parametrize("setup", ["size=45&slope=2", "data=curve&loss=huber", "rule=perceptron"])
def test_the_explained_step_is_the_next_one_taken(setup, mode):
    visit = Visit(setup)
    visit.ask("change", values={"mode": mode})
    visit.train(1)
    moved = 0
    for _ in range(8):
        before, explained = visit.network, explain_next_step(visit.tab._session).new_network
        visit.train(1)
        moved += not np.array_equal(before.weights[0], visit.network.weights[0])
        for block, values in visit.network.parameters.items():
            assert_allclose(explained.parameters[block], values, rtol=1e-5, atol=1e-6)
    assert moved


def test_the_explanation_says_what_it_leaves_out():
    visit = Visit("momentum=0.5&dropout=0.1")
    assert "leaves out the momentum and dropout" in visit.do("explain")["explanation"]
    assert "leaves out" not in Visit().do("explain")["explanation"]


def test_only_a_new_shape_or_start_begins_a_new_network():
    visit = Visit()
    first, trained = visit.frame, visit.train(30)
    assert not visit.change(activation="relu", rate=0.01)["setup"]["is_new"]
    assert_array_equal(visit.frame["weights"][0], trained["weights"][0])
    assert visit.frame["losses"][0] != trained["losses"][0]  # The picture follows at once.
    assert visit.change(seed=1)["setup"]["is_new"]
    assert not np.array_equal(visit.frame["weights"][0], first["weights"][0])
    visit.change(seed=0)
    visit.train(1)
    assert_array_equal(visit.do("reset")["frame"]["weights"][0], first["weights"][0])


def test_the_surface_and_the_hidden_space_are_the_networks():
    visit = Visit("data=circles")
    frame, (low, high) = visit.train(300), visit.setup["axes"][0]["extent"]
    across, up = np.meshgrid(*[np.linspace(low, high, 81)] * 2)
    chances = visit.network.forward(np.column_stack([across.ravel(), up.ravel()]))[:, 0]
    assert_allclose(frame["surface"]["certainty"], abs(2 * chances - 1), atol=1e-5)
    assert_array_equal(frame["surface"]["leaders"], chances > 0.5)
    *normal, bias = frame["hidden"]["boundary"]
    assert_array_equal(
        normal @ frame["hidden"]["places"].reshape(2, -1) + bias > 0, frame["answers"]
    )


def test_divergence_is_named_and_the_last_finite_weights_are_kept():
    visit = Visit("data=curve&rate=100")
    assert "diverged" in visit.ask("train", steps=100)["problem"]
    assert np.isfinite(visit.network.weights[0]).all()
    visit.change(rate=0.1)
    visit.do("reset")
    assert visit.losses(1, 100)[1] < 0.4
