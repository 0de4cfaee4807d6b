"""An MLP's fit: build or continue the model, and run a solver."""

import hashlib
import logging
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from deltarule import clock
from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions, mlp_metric
from deltarule.data.outliers import Limits
from deltarule.data.targets import class_weights, weighted
from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Engine, HeldRows, Inputs, State
from deltarule.engines.parameters import Parameters
from deltarule.extras import require
from deltarule.fitting.columns import clipped_columns
from deltarule.fitting.partitions import PartReader, partitions
from deltarule.fitting.planning import Planned, Wishes, rows_to_train_on
from deltarule.model.outputs import OutputMap
from deltarule.model.plan import FitPlan
from deltarule.model.record import Model
from deltarule.model.references import with_references
from deltarule.model.scaling import Scaling, check_finite, summarised
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES
from deltarule.training.lbfgs import fit_lbfgs
from deltarule.training.loop import Loop, Partitions, Validation
from deltarule.training.plateau import NO_BETTER
from deltarule.training.run import Callbacks, History, Observer, Progress, Run, undone_on_failure
from . import mlp_design, transfer
from .base import FitOptions
from .inputs import by_partition, validation_pair
from .mlp_attributes import MLPAttributes
from .rules import is_network

NOTHING_LEARNT = "The loss is no better than a constant guess's."


class NothingLearnt(ConvergenceWarning):  # type: ignore[misc]
    """Training ran out of epochs with a loss no better than a constant guess's."""


class TrainingInterrupted(UserWarning):
    """Ctrl-C ended a fit, and the model is as far as it had got."""


class Rows(NamedTuple):
    """A fit's rows, weighted and encoded."""

    plan: FitPlan
    data: Dataset
    X: Any
    training: Array
    held: Array | None  # For early stopping.
    by_class: Array | None


class BaseMLP(MLPAttributes):
    def _output_layer(self, data: Dataset) -> Layer:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train the network, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix, frame or Dask collection of shape (rows, columns)
            A frame may hold text and dates. Its categories are then one-hot encoded, its dates
            split into parts, and its missing values imputed and flagged.
        y : array of shape (rows,) or (rows, outputs)
        sample_weight : array of shape (rows,), optional
        X_val, y_val : optional
            Validation rows, scored after each epoch. Early stopping goes by them.
        """
        return self._fit_arguments(X, y, sample_weight, validation=validation_pair(X_val, y_val))

    def initialize(self, X: Any, y: Any) -> Self:
        """Do all that `fit` does before its first step, and return the estimator.

        The initial weights can then be read or changed, and `partial_fit` trains on from them.
        """
        return self._fit_arguments(X, y, None, trains=False)

    @by_partition
    def hidden_features(self, X: Any, layer: int = -1) -> Array:
        """A hidden layer's outputs (rows, units). The first is 0, and the default is the last."""
        if not (count := len(self._fitted().net.layers) - 1):
            raise ValueError("This network has no hidden layer.")
        if not isinstance(layer, Integral) or not -count <= layer < count:
            raise ValueError(
                f"`layer` must be a hidden layer's number, from 0 to {count - 1}; got {layer!r}."
            )
        return self._outputs(X, int(layer) % count)

    def to_torch(self) -> Any:
        """A copy of the network as a `torch.nn.Sequential`, with the scaling in its weights.

        It takes rows of plain numbers (rows, columns), and gives a regressor's predictions or a
        classifier's probabilities (rows, outputs). Two classes have one output, for the second.
        """
        require("torch", "torch", "to_torch")
        from deltarule.model.pytorch import to_module

        return to_module(self._fitted())

    def _settings(self) -> dict[str, Any]:
        """A network or a path in `init` has done its work once the model is fitted."""
        settings = super()._settings()
        return settings | {"init": "glorot"} if is_network(self.init) else settings

    def _wishes(self, data: Dataset) -> Wishes:
        return Wishes(
            "cross_entropy" if self.loss == "log_loss" else self.loss,
            vars(self),
            holds_rows_out=self._stops_early,
            clips_slips=self._scales_targets(data),
        )

    def fit_planned(self, planned: Planned, options: FitOptions) -> None:
        mlp_design.check_combinations(self, planned.data, options)
        engine, fitted = engine_for(self.device, self.n_threads), options.fitted
        # Later fits work on the live weights, so a failing one must put them back.
        live = fitted and undone_on_failure(fitted.members[0], fitted.history, self._run)
        with live or nullcontext():
            same_solver = fitted and fitted.settings.get("solver") == self.solver
            self._run = self._run if options.incremental and same_solver else None
            random = self._run.random if self._run else self._random()
            self._model, rows = self._build(planned, options, random)
            self._publish_columns(self._model.encoding)
            if options.trains:
                self._run_solver(engine, rows, options, random)
            else:
                self._run, self.n_iter_ = self._current_run(random), 0
        if not options.incremental:  # One batch of a stream would give poor ones.
            self._model = with_references(self._model, rows.X)

    @property
    def _stops_early(self) -> bool:
        return bool(self.early_stopping and self.solver != "lbfgs")

    def _scales_targets(self, data: Dataset) -> bool:
        is_linear = data.task == "regression" and self._output_layer(data).activation == "identity"
        return bool(self.scale and is_linear)

    def _build(
        self, planned: Planned, options: FitOptions, random: np.random.RandomState
    ) -> tuple[Model, Rows]:
        """The model whose weights this fit will train, and its rows."""
        plan, data, fitted = planned.plan, rows_to_train_on(planned)[0], options.fitted
        by_class = class_weights(vars(self).get("class_weight"), data, data.weights)
        baseline, data = data.prior(data.weights), weighted(data, by_class)
        source = None if fitted else transfer.source_of(self, data)
        encoding, X = self._encoded(data, fitted, transfer.inherited_encoders(source, data))
        output = self._output_layer(data)
        net = mlp_design.architecture(self, X.shape[1], output, plan.named_loss, fitted)
        if fitted:
            member, history = mlp_design.continued_member(self, net, fitted), fitted.history
        else:
            if source:
                net, borrowed = transfer.borrowed_layers(source, self, net, encoding, data)
            member, history = mlp_design.initial_member(self, net, random, len(data)), History()
        rows, held = np.arange(len(data)), None
        if self._stops_early and options.validation is None:
            rows, held = self._validation_split(data, history, random)
        if fitted or not self.scale or held is not None:
            check_finite(X)  # Otherwise scaling will see every value.
        summary, limits = None, list[Limits]()
        if self.scale:
            known = fitted.scaling if fitted else None
            X, summary, limits = summarised(X, rows, encoding, data, known)
        # A stream may go on to where its first slips lay, so there they are clipped only now.
        kept_limits = [] if options.incremental else limits
        if fitted:
            seen = len(rows) * (1 if options.incremental else self.max_iter)
            share = seen / (seen + history.samples)
            scaling = fitted.scaling
            if scaling and not net.n_frozen:  # Another scaling would change what frozen layers do.
                scaling = scaling.updated(X, rows, share, summary)
            model = fitted.with_more_rows(
                data,
                settings=self._settings(),
                members=[member],
                limits=kept_limits,
                scaling=scaling,
                output=_continued_output(fitted.output, data, rows, share),
            )
            model = transfer.with_function_kept(fitted, model)
        else:
            model = self._assemble(
                plan.decided(*clipped_columns(encoding, limits), *mlp_design.rate_choices(self)),
                data,
                encoding,
                members=[member],
                limits=kept_limits,
                scaling=Scaling.fit(X, rows, data.y, summary) if self.scale else None,
                output=self._output_map(member, data, rows),
                history=history,
                baseline=baseline,
            )
            if source:
                model = transfer.started_from(borrowed, model, data, X, not options.incremental)
        return model, Rows(plan, data, X, rows, held, by_class)

    def _run_solver(
        self, engine: Engine, rows: Rows, options: FitOptions, random: np.random.RandomState
    ) -> None:
        model, data = self._model, rows.data
        given = self._given_validation(options.validation)

        def identity() -> object:
            weights = hashlib.sha256(model.members[0].flat.tobytes()).hexdigest()
            return rows.data.fingerprint(), given and given.fingerprint(), weights

        callbacks = [*self._callbacks(options, identity)]
        if options.seconds is not None:
            callbacks.append(_TimeLimit(options.started + options.seconds))
        run = None if self.solver == "lbfgs" else self._current_run(random)
        mean_weight = 1.0
        if data.weights is not None:
            mean_weight = run.weigh(data.weights[rows.training]) if run else data.weights.mean()
            data = replace(data, weights=data.weights / mean_weight)
        batch = model.engine_data(data, rows.X)
        alpha = self.alpha / mean_weight  # Weights of 2 make the data count double against it.
        if run is None:
            self._fit_lbfgs(engine, batch, alpha, callbacks, options)
            return

        validation = None
        if given:
            validation = self._validation(model.engine_data(given).inputs, given, None)
        elif rows.held is not None:
            validation = self._validation(batch.inputs, data, rows.held)
        n_rows = data.n_rows - len(data) + len(rows.training)
        settings = mlp_design.training_settings(self, model.net, n_rows, alpha, options.warn)
        loop = Loop(engine, run, batch, [rows.training], settings, validation, callbacks)
        if data.is_partitioned:
            loop = self._partitions(rows, batch, mean_weight).take_over(loop)
        self._train(loop, options)

    def _partitions(self, rows: Rows, sample: Data, mean_weight: float) -> Partitions:
        """All the rows of a partitioned dataset, encoded as its sample was."""
        model, out_of_fold_cells = self._model, self._out_of_fold_cells

        def encode(part: Dataset) -> Data:
            matrix = model.encode(part.X, out_of_fold_cells.of(part, model.encoding.fitted_cells))
            check_finite(matrix)
            return model.engine_data(part, matrix)

        data = rows.data if rows.held is None else rows.data.without(rows.held)
        reader = PartReader.of(
            rows.plan, data, model.target_reader, model.output, rows.by_class, mean_weight
        )
        return partitions(data, reader, encode, sample, None, 1, (self.device, self.n_threads))

    def _output_map(self, member: Parameters, data: Dataset, rows: Array) -> OutputMap:
        net, prior, scaling = member.net, data.prior(data.weights, rows), None
        if self._scales_targets(data):
            scaling = Scaling.fit(data.y, rows)
        elif self.scale and LOSSES[net.loss].has_log_link:  # Unscaled, so start at the mean.
            member[f"biases.{len(net.layers) - 1}"][:] += np.log(np.where(prior > 0, prior, 1))
        return OutputMap(data.task, prior, data.labels, scaling=scaling)

    def _current_run(self, random: np.random.RandomState) -> Run:
        """The run that `partial_fit` carries on, or a new one."""
        member, history = self.model_.members[0], self.model_.history
        if self._run is None or self._run.states[0].parameters is not member:
            # The dropout seed is read from the generator, since a draw would change the shuffles.
            state: Any = random.get_state(legacy=False)["state"]
            seed = (int(state["key"][state["pos"] - 1]) + history.samples) % 2**32
            if history.samples and self.sampling == "replacement":
                random.seed(seed)  # Or each warm start would draw, and miss, the same rows.
            self._run = Run([State.start(member, seed)], random, history)
        return self._run

    def _given_validation(self, given: Dataset | tuple[Any, Any] | None) -> Dataset | None:
        if given is None:
            return None
        try:
            data = self.read_rows(*given, fitted=self.model_) if isinstance(given, tuple) else given
            check_finite(self.model_.encode(data.X))
        except ValueError as error:
            raise ValueError(f"X_val and y_val cannot be used. {error}") from None
        if len(data) < 2:
            raise ValueError("Validation needs at least 2 rows; X_val has one.")
        return weighted(data, class_weights(vars(self).get("class_weight"), data, data.weights))

    def _validation(self, inputs: Inputs, data: Dataset, rows: Array | None) -> Validation:
        """On these `rows` of the data, or on all. `inputs` is its X, as the engine takes it."""
        model, metric = self.model_, mlp_metric(data.task, self.model_.net.loss)
        held = data if rows is None else replace(data, X=None).take(rows)

        def predictions(member: int, outputs: Array) -> Predictions:
            return model.validation_predictions(metric, outputs, held)

        return Validation(metric, HeldRows(inputs, [rows]), predictions)

    def _train(self, loop: Loop, options: FitOptions) -> None:
        run, first, incremental = loop.run, loop.run.epoch, options.incremental
        run.stopped = False
        if self.early_stopping and options.fitted:
            loop.validate()  # The weights that we start from are the best so far.
        try:
            loop.train(first + 1 if incremental else self.max_iter)
        except KeyboardInterrupt:
            loop.finish()  # That may be what was interrupted.
            if incremental or not run.states[0].parameters.is_finite():
                raise
            options.warn("Training interrupted by user.", TrainingInterrupted)
        else:
            if not (incremental or run.stopped or self.learning_rate == "cosine"):
                message = (
                    f"Stochastic Optimizer: Maximum iterations ({self.max_iter}) reached and the "
                    "optimization hasn't converged yet."
                )
                if run.history.losses[-1] > NO_BETTER * loop.constant_loss > 0:
                    options.warn(f"{message} {NOTHING_LEARNT}", NothingLearnt)
                else:
                    options.warn(message, ConvergenceWarning)
        self.n_iter_ = run.epoch - first
        if self.early_stopping:  # Should `partial_fit` follow, it goes by the loss.
            run.best, run.best_scores, run.best_result = [], [], None
            run.epochs_without_improvement = 0

    def _fit_lbfgs(
        self, engine: Engine, data: Data, alpha: float, callbacks: Callbacks, options: FitOptions
    ) -> None:
        member, history = self.model_.members[0], self.model_.history
        limits = {"maxiter": self.max_iter, "maxfun": self.max_fun, "gtol": self.tol}
        result = fit_lbfgs(engine, member, data, history, callbacks, alpha, limits)
        self.n_iter_ = min(result.nit, self.max_iter)
        if result.status == 1:
            message = f"lbfgs failed to converge: {result.message}. Raise max_iter or max_fun."
            options.warn(message, ConvergenceWarning)


def _continued_output(output: OutputMap, data: Dataset, rows: Array, share: float) -> OutputMap:
    """One whose scaling allows for these rows too, which are this share of all so far."""
    if output.scaling is None:
        return output
    return replace(output, scaling=output.scaling.updated(data.y, rows, share))


@dataclass
class _TimeLimit(Observer):
    """An MLP's schedule cannot be hurried, so it stops after the epoch in progress."""

    deadline: float

    def __call__(self, progress: Progress) -> bool:
        if late := clock.now() > self.deadline and progress.epoch < progress.epochs:
            message = "The time limit cut training short. Fewer `epochs` may do better."
            logging.getLogger("deltarule").warning(message)
        return late
