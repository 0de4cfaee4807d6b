"""The last stage of any fit."""

from typing import Any

from deltarule.data.dataset import Dataset
from deltarule.data.encoding import Encoding
from deltarule.data.profile import Profile
from deltarule.data.timeline import Timeline
from deltarule.model.plan import FitPlan
from deltarule.model.record import Model


def assemble(
    estimator: str,
    settings: dict[str, Any],
    plan: FitPlan,
    data: Dataset,
    encoding: Encoding,
    **parts: Any,
) -> Model:
    """A model that can read tables like the data's, and speak in its words. `parts` are the other
    fields of `Model`."""
    names, has_classes = data.output_names or None, data.task == "classification"
    times = Timeline.of(data, plan.time_column).times if plan.time_column else data.times
    return Model(
        estimator,
        settings,
        encoding,
        plan=plan,
        target=data.target,
        class_names=names if has_classes else None,
        target_names=None if has_classes else names,
        weight_column=data.weight_column,
        profile=Profile.of(encoding, data.X, times),
        **parts,
    )
