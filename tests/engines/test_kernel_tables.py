"""The tables of activations and losses, and the kernels that must cover them."""

import numpy as np
import pytest

from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Inputs
from deltarule.engines.parameters import Parameters
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.losses import LOSSES

DATA = Data(Inputs(np.ones((3, 2), "f")), np.ones((3, 1), "f"))


@pytest.mark.parametrize("table", [ACTIVATIONS, LOSSES])
def test_codes_are_distinct(table):
    assert len({entry.code for entry in table.values()}) == len(table)


def test_an_activation_without_a_kernel_is_an_error(monkeypatch):
    monkeypatch.setitem(ACTIVATIONS, "selu", ACTIVATIONS["relu"]._replace(code=99))
    member = Parameters(Architecture(2, (Layer(1, "selu"),)), "f")
    with pytest.raises(ValueError, match="no kernel for 'selu'"):
        engine_for().forward(member, DATA.inputs)
    with pytest.raises(ValueError, match="no kernel for 'selu'"):
        engine_for().gradient(member, DATA, 0)


def test_a_loss_without_a_kernel_is_an_error(monkeypatch):
    monkeypatch.setitem(LOSSES, "hinge", LOSSES["huber"]._replace(code=99))
    member = Parameters(Architecture(2, (Layer(1, "identity"),), "hinge"), "f")
    with pytest.raises(ValueError, match="no kernel for 'hinge'"):
        engine_for().gradient(member, DATA, 0)
