"""The model file."""

from dataclasses import dataclass

from deltarule.files import PathLike
from deltarule.model import container
from deltarule.model.record import Model
from deltarule.training.run import Run


@dataclass
class Saved:
    model: Model
    run: Run | None = None  # The optimizer's state, in a resumable file.

    def __post_init__(self) -> None:
        if self.run is None:
            return
        kinds = [(member.net, member.dtype) for member in self.model.members]
        if [(s.parameters.net, s.parameters.dtype) for s in self.run.states] != kinds:
            raise ValueError("The optimizer's state is for another network.")


def save(path: PathLike, model: Model, run: Run | None = None) -> None:
    container.write(path, "model", Saved(model, run))


def load(path: PathLike) -> Saved:
    return container.read(path, "model", Saved)
