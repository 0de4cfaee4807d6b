"""A search on a training file, giving a model that can read files like it."""

from dataclasses import replace
from typing import Any

import pandas as pd

from deltarule.estimators.base import Estimator
from deltarule.search.tuning import Tuning, tune
from deltarule.workflow.dataset import Dataset
from deltarule.workflow.fitting import remember
from deltarule.workflow.holdout import method_of
from deltarule.workflow.origin import Origin
from deltarule.workflow.summaries import score_record


def tuned(estimator: Estimator, data: Dataset, seconds: float, **options: Any) -> Tuning:
    found = tune(
        estimator,
        data.features,
        pd.Series(data.target, name=data.target_name),
        seconds,
        sample_weight=data.weights,
        groups=data.groups,
        time=data.times,
        categorical=data.categorical,
        **options,
    )
    model = found.estimator.model_
    remember(model, data)
    score = {"method": method_of(data)} | score_record(model, found.scores, with_confusion=False)
    replace(Origin.of(model), summary={"rows": len(data), "score": score}).store(model)
    return found
