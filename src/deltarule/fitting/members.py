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
from deltarule.training.ensemble import Ensemble, FoldModels
from deltarule.training.input_map import InputMap, whitening
from deltarule.training.loop import Partitions
from deltarule.training.portfolio import MEMBERS_FOR_A_FOLD, MEMBERS_WITH_COMBINATIONS
from . import linear
from .combining import with_combinations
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
    inputs, ensemble, first = fit_first(inputs, options, deadline)
    usual = MEMBERS_WITH_COMBINATIONS if inputs.plan.combinations else MEMBERS_FOR_A_FOLD
    by_recipe = ensemble.mixed(ensemble.fit_rest(first, deadline), len(options.recipes) or usual)
    if inputs.plan.fine_tune:
        by_recipe = [ensemble.fine_tuned(each, deadline) for each in by_recipe]
    return Members(inputs, ensemble, by_recipe)


def fit_first(
    inputs: Preprocessed, options: TabularOptions, deadline: float | None
) -> tuple[Preprocessed, Ensemble, FoldModels]:
    """The first recipe, on the inputs that suit it best. It is tried again with each kind of input
    that its errors suggest, and those are kept with which it does better."""
    ensemble = _ensemble(inputs, options)
    first = ensemble.fit_next([], deadline)
    for suggest in _with_linear_score, _with_combinations:
        if first.was_cut_short or not (rival_inputs := suggest(inputs, ensemble, first)):
            continue
        rival = _ensemble(rival_inputs, options)
        second = rival.fit_again(first, deadline)
        if rival.error(second) < ensemble.error(first):
            inputs, ensemble, first = rival_inputs, rival, second
        first = first._replace(was_cut_short=second.was_cut_short, done=second.done)
    return inputs, ensemble, first


def _with_combinations(
    inputs: Preprocessed, ensemble: Ensemble, first: FoldModels
) -> Preprocessed | None:
    """The user's own validation rows have no say in which are tried."""
    if inputs.rows.validation is None:
        return with_combinations(inputs, first.out_of_fold)
    return with_combinations(inputs, ensemble.mean_outputs([first], np.arange(len(inputs.folds))))


def _with_linear_score(inputs: Preprocessed, _: Ensemble, first: FoldModels) -> Preprocessed | None:
    """None unless a linear model can tell a good part of the first recipe's errors."""
    encoding = linear.linear_encoding(inputs.encoding, inputs.signs)
    if encoding is None or len(inputs.validated) < 2 * encoding.n_values:
        return None
    rows = np.arange(len(inputs.validated))[:: 1 + len(inputs.validated) // linear.MOST_ROWS]
    data = inputs.validated.in_memory().take(rows)
    scores = {} if inputs.rows.validation else inputs.out_of_fold_cells.cells
    X = encoding.transform(data.X, {name: cells[:, rows] for name, cells in scores.items()})
    t, weights = inputs.targets_and_weights(data)
    if not linear.explains_errors(encoding, inputs.signs, X, first.out_of_fold[rows], t, weights):
        return None
    plan = inputs.plan.decided(_LINEAR, linear_score=True)
    return replace(inputs, plan=plan, transform=replace(inputs.transform, encoding=encoding))


def _whiten(inputs: Preprocessed, X: Array) -> InputMap | None:
    """In place. In a forecast, columns may drift apart, so there they are not whitened."""
    if inputs.rows.data.times is not None or inputs.masks.screened is not None:
        return None
    count = inputs.encoding.n_values
    free = np.flatnonzero(inputs.signs[:count] == 0)
    if input_map := whitening(X[: len(inputs.folds), :count], free):
        input_map.apply(X)
    return input_map


def _ensemble(inputs: Preprocessed, options: TabularOptions) -> Ensemble:
    data, masks = inputs.engine_data(), inputs.masks
    input_map: InputMap | None
    if inputs.plan.linear_score:
        t, weights = inputs.targets_and_weights(inputs.rows.data)
        input_map = linear.put_in_scores(
            inputs.encoding, inputs.signs, data.inputs.X, t, weights, inputs.folds
        )
        masks = masks.showing(np.flatnonzero(input_map.matrix.diagonal() != 1))
    else:
        input_map = _whiten(inputs, data.inputs.X)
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
        options.preset,
        options.callbacks,
        _partitions(inputs, options, data, input_map, len(split.held)),
        input_map,
        _own_rows(inputs, data, input_map, split.training),
    )


def _own_rows(
    inputs: Preprocessed, shared: Data, input_map: InputMap | None, training: list[Array]
) -> tuple[Data, list[Array]] | None:
    """Each member's training rows in turn, with cells that its own fold's targets have no part in.
    None if the `shared` rows will do. Of two folds, that would leave the cells no rows at all."""
    rows, known = inputs.rows, inputs.out_of_fold_cells
    if not known.nested or rows.validation or len(training) < 3:
        return None

    def mapped(cells: dict[str, Array]) -> Array:
        X = inputs.encoding.transform(rows.data.X, cells)
        if input_map:
            input_map.apply(X)
        return np.asarray(X)

    offset = shared.inputs.X - mapped(known.cells)  # That makes a linear score an out-of-fold one.
    every = np.concatenate(training)
    places = np.split(np.arange(len(every)), np.cumsum([*map(len, training)])[:-1])
    X = offset[every]
    for fold, (own, some) in enumerate(zip(places, training, strict=True)):
        X[own] += mapped(known.without_fold(fold))[some]
    weights = None if shared.weights is None else shared.weights[every]
    return Data(Inputs(X), shared.targets[every], weights), places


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
    encoding, out_of_fold_cells = inputs.encoding, inputs.out_of_fold_cells

    def encode(part: Dataset) -> Data:
        X = encoding.transform(part.X, out_of_fold_cells.of(part, encoding.fitted_cells))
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
