"""Training a Tabular model's networks, and mixing them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Inputs
from deltarule.engines.parameters import Parameters
from deltarule.model.plan import Choice
from deltarule.model.target import TargetReader
from deltarule.network.arrays import Array
from deltarule.training.ensemble import Ensemble, FoldFeatureMasks, FoldModels
from deltarule.training.input_map import InputMap, whitening
from deltarule.training.loop import Partitions
from . import linear
from .options import TabularOptions
from .partitions import PartReader, partitions
from .preprocessing import Preprocessed

_LINEAR = Choice(
    "linear score",
    "Linear score: the networks are also given a linear model's prediction, since they did better "
    "with it on held-out rows.",
    is_routine=True,
)


@dataclass(frozen=True, eq=False)
class Members:
    """The recipes that were kept, with their networks as they were trained."""

    inputs: Preprocessed
    ensemble: Ensemble
    by_recipe: list[FoldModels]

    @cached_property
    def networks(self) -> list[Parameters]:
        """As a model keeps them."""
        return [net for each in self.by_recipe for net in self.ensemble.for_prediction(each)]

    @property
    def weights(self) -> list[float]:
        return [float(e.share) / len(e.members) for e in self.by_recipe for _ in e.members]

    @property
    def out_of_fold(self) -> Array:
        """The outputs for the validated rows."""
        return np.asarray(np.sum([e.share * e.out_of_fold for e in self.by_recipe], axis=0), float)


def fit_members(inputs: Preprocessed, options: TabularOptions, deadline: float | None) -> Members:
    """The first recipe is tried again with a linear score, if its errors suggest one."""
    ensemble = _whitened_ensemble(inputs, options)
    first = ensemble.fit_next([], deadline)
    if not first.was_cut_short and (rival_inputs := _with_linear_score(inputs, first)):
        rival = _ensemble_with_scores(rival_inputs, options)
        second = rival.fit_again(first, deadline)
        if rival.error(second) < ensemble.error(first):
            inputs, ensemble, first = rival_inputs, rival, second
        first = first._replace(was_cut_short=second.was_cut_short)
    by_recipe = ensemble.mixed(ensemble.fit_rest(first, deadline))
    if inputs.plan.fine_tune:
        by_recipe = [ensemble.fine_tuned(each, deadline) for each in by_recipe]
    return Members(inputs, ensemble, by_recipe)


def _whitened_ensemble(inputs: Preprocessed, options: TabularOptions) -> Ensemble:
    """In a forecast, columns may drift apart, so there they are not whitened."""
    data, input_map = inputs.engine_data(), None
    if inputs.rows.data.times is None and inputs.masks.screened is None:
        input_map = whitening(data.inputs.X[: len(inputs.folds), : inputs.encoding.n_values])
    if input_map:
        input_map.apply(data.inputs.X)
    return _ensemble(inputs, options, data, input_map, inputs.masks)


def _with_linear_score(inputs: Preprocessed, first: FoldModels) -> Preprocessed | None:
    """None unless a linear model can tell a good part of the first recipe's errors."""
    encoding = linear.linear_encoding(inputs.encoding)
    if encoding is None or len(inputs.validated) < 2 * encoding.n_values:
        return None
    rows = np.arange(len(inputs.validated))[:: 1 + len(inputs.validated) // linear.MOST_ROWS]
    data = inputs.validated.in_memory().take(rows)
    scores = {} if inputs.rows.validation else inputs.text_scores.cells
    X = encoding.transform(data.X, {name: cells[:, rows] for name, cells in scores.items()})
    t, weights = _targets_and_weights(inputs, data)
    if not linear.explains_errors(encoding, X, first.out_of_fold[rows], t, weights):
        return None
    plan = inputs.plan.decided(_LINEAR, linear_score=True)
    return replace(inputs, plan=plan, transform=replace(inputs.transform, encoding=encoding))


def _ensemble_with_scores(inputs: Preprocessed, options: TabularOptions) -> Ensemble:
    data = inputs.engine_data()
    t, weights = _targets_and_weights(inputs, inputs.rows.data)
    input_map = linear.put_in_scores(inputs.encoding, data.inputs.X, t, weights, inputs.folds)
    masks = inputs.masks.showing(np.flatnonzero(input_map.matrix.diagonal() != 1))
    return _ensemble(inputs, options, data, input_map, masks)


def _targets_and_weights(inputs: Preprocessed, data: Dataset) -> tuple[Array, Array]:
    t = inputs.transform.targets(data, data.n_outputs)[:, -inputs.head.layer.units :]
    weights = inputs.transform.weights(data)
    return t, np.ones(len(t)) if weights is None else weights.astype(float)


def _ensemble(
    inputs: Preprocessed,
    options: TabularOptions,
    data: Data,
    input_map: InputMap | None,
    masks: FoldFeatureMasks,
) -> Ensemble:
    split = inputs.split(options.n_folds)
    return Ensemble(
        engine_for(options.device, options.n_threads),
        data,
        split,
        masks,
        inputs.net,
        inputs.head.prior,
        options.random,
        options.recipes,
        options.callbacks,
        _partitions(inputs, options, data, input_map, len(split.held)),
        input_map,
    )


def _partitions(
    inputs: Preprocessed,
    options: TabularOptions,
    sample: Data,
    input_map: InputMap | None,
    n_members: int,
) -> Partitions | None:
    """All the rows of a partitioned dataset, encoded as its sample was."""
    rows, transform, n_units = inputs.rows, inputs.transform, inputs.head.layer.units
    if not rows.data.is_partitioned:
        return None
    encoding, text_scores = inputs.encoding, inputs.text_scores

    def encode(part: Dataset) -> Data:
        X = encoding.transform(part.X, text_scores.of(part, encoding.encoders))
        if input_map:
            input_map.apply(X)
        return transform.engine_data(Inputs(X), part, n_units)

    target = TargetReader.of(rows.data, encoding)
    reader = PartReader.of(
        inputs.plan, rows.data, target, inputs.head.output, rows.by_class, rows.mean_weight
    )
    folds = None if rows.validation else inputs.folds
    engine = options.device, options.n_threads
    return partitions(rows.data, reader, encode, sample, folds, n_members, engine)
