"""One fit of any estimator to a `Dataset`, giving a model that can read files like its own."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from deltarule import clock
from deltarule.estimators.base import Estimator
from deltarule.estimators.mlp_fitting import unattended
from deltarule.estimators.tabular import BaseTabular
from deltarule.estimators.untidy import fit_on_table
from deltarule.model.record import Model
from deltarule.model.scores import Scores, evaluate
from deltarule.training.run import Callbacks, Progress
from deltarule.workflow.dataset import Dataset
from deltarule.workflow.rows import with_gaps_filled

_log = logging.getLogger("deltarule")


def fit(
    template: Estimator, data: Dataset, callbacks: Callbacks = (), seconds: float | None = None
) -> Model:
    """Fit a copy of `template`. Ctrl-C always raises, so that half a model is never saved."""
    estimator, (X, y, weights, groups, times) = clone(template), data.for_fitting()
    with _plain_warnings():
        if isinstance(estimator, BaseTabular):
            estimator.set_params(
                callbacks=callbacks, time_limit=seconds, categorical=data.categorical or None
            )
            estimator.fit(X, y, weights, groups, times)
        else:
            if hasattr(estimator, "callbacks"):
                estimator.callbacks = [*callbacks, *_stop_after(seconds)]
            fit_on_table(estimator, X, y, data.categorical, sample_weight=weights)
    model: Model = estimator.model_
    remember(model, data)
    return model


def score(model: Model, data: Dataset) -> Scores:
    """On rows of the same file that the model was not fitted to."""
    return evaluate(model, with_gaps_filled(model, data.features), data.target, data.weights)


def remember(model: Model, data: Dataset) -> None:
    """Give a model what it needs to read later files, and to speak in the user's words."""
    spellings = means = None
    if model.output.labels is not None:
        spellings = [data.spellings[label] for label in model.output.labels.tolist()]
    if not (model.encoding or model.scaling):
        means = data.features.mean().tolist()
    model.target = data.target_name
    replace(data.origin, spellings=spellings, means=means).store(model)


def _stop_after(seconds: float | None) -> Callbacks:
    deadline = clock.now() + (seconds or 0)

    def stop(progress: Progress) -> bool:
        if late := clock.now() > deadline and progress.epoch < progress.epochs:
            _log.warning("The time limit cut training short. Fewer --epochs may do better.")
        return late

    return [] if seconds is None else [stop]


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """The estimators' warnings, in the command's terms."""
    with warnings.catch_warnings(record=True) as caught, unattended():
        warnings.simplefilter("always", ConvergenceWarning)
        yield
    for warning in caught:
        unfinished = warning.category is ConvergenceWarning
        _log.warning(
            "The loss was still falling at the end. More --epochs may help."
            if unfinished
            else warning.message
        )
