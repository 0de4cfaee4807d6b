"""An MLP's fit: build or continue the model, and run a solver."""

import hashlib
import logging
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from deltarule import clock
from deltarule.data.counts import expanded
from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions, mlp_metric
from deltarule.data.outliers import with_clipped_targets
from deltarule.data.targets import class_weights, weighted
from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Engine, Inputs, State
from deltarule.engines.parameters import Parameters
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.model.references import keep_references
from deltarule.model.scaling import FAR, Scaling, check_finite, summarised
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES
from deltarule.training.lbfgs import fit_lbfgs
from deltarule.training.loop import Loop, Validation
from deltarule.training.plateau import NO_BETTER
from deltarule.training.run import Callbacks, History, Progress, Run, undone_on_failure
from . import mlp_design
from .base import FitOptions
from .inputs import by_partition
from .mlp_attributes import MLPAttributes
from .mlp_design import OutputHead

NOTHING_LEARNT = "The loss is no better than a constant guess's."


class TrainingInterrupted(UserWarning):
    """Ctrl-C ended a fit, and the model is as far as it had got."""


class BaseMLP(MLPAttributes):
    def _head(self, data: Dataset) -> OutputHead:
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
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        validation = None if X_val is None else (X_val, y_val)
        return self._fit_arguments(X, y, sample_weight, validation=validation)

    @by_partition
    def hidden_features(self, X: Any) -> Array:
        """The last hidden layer's outputs (rows, units)."""
        if len(self._fitted().net.layers) < 2:
            raise ValueError("This network has no hidden layer.")
        return self._outputs(X, -2)

    def _fit(self, data: Dataset, options: FitOptions) -> None:
        mlp_design.check_combinations(self, data, options)
        engine, fitted = engine_for(self.device, self.n_threads), options.fitted
        data = expanded(data) if self._holds_rows_out(options) else data
        by_class = class_weights(vars(self).get("class_weight"), data, data.weights)
        if self._scales_targets(data) and not (fitted and _fits_scaling(data.y, fitted)):
            data = with_clipped_targets(data)
        baseline, data = data.prior(data.weights), weighted(data, by_class)
        # Later fits work on the live weights, so a failing one must put them back.
        live = fitted and undone_on_failure(fitted.members[0], fitted.history, self._run)
        with live or nullcontext():
            same_solver = fitted and fitted.settings.get("solver") == self.solver
            self._run = self._run if options.incremental and same_solver else None
            random = self._run.random if self._run else self._random()
            X, rows, held = self._build(data, baseline, options, random)
            model = self.model_
            given = self._given_validation(options.validation)

            def identity() -> object:
                weights = hashlib.sha256(model.members[0].flat.tobytes()).hexdigest()
                return data.fingerprint(), given and given.fingerprint(), weights

            callbacks = [*self._callbacks(options, identity), *_stop_at_time_limit(options)]
            run = None if self.solver == "lbfgs" else self._current_run(random)
            mean_weight = 1.0
            if data.weights is not None:
                mean_weight = run.weigh(data.weights[rows]) if run else data.weights.mean()
                data = replace(data, weights=data.weights / mean_weight)
            batch = model.engine_data(data, X)
            alpha = self.alpha / mean_weight  # Weights of 2 make the data count double against it.
            if run is None:
                self._fit_lbfgs(engine, batch, alpha, callbacks, options)
                return keep_references(model, X, options.incremental)

            validation = None
            if given:
                validation = self._validation(engine, model.engine_data(given).inputs, given, None)
            elif held is not None:
                validation = self._validation(engine, batch.inputs, data, held)
            n_rows = data.n_rows - len(data) + len(rows)
            settings = mlp_design.training_settings(self, n_rows, alpha, options.warn)
            loop = Loop(engine, run, batch, [rows], settings, validation, callbacks)
            if data.is_partitioned and held is not None:
                data = data.without(held)
            partitions = self._partitions(data, None, by_class, mean_weight)
            self._train(partitions.take_over(loop) if partitions else loop, options)
            return keep_references(model, X, options.incremental)

    def _holds_rows_out(self, options: FitOptions) -> bool:
        return bool(self.early_stopping and self.solver != "lbfgs" and options.validation is None)

    def _scales_targets(self, data: Dataset) -> bool:
        is_linear = data.task == "regression" and self._head(data)[0].activation == "identity"
        return bool(self.scale and is_linear)

    def _build(
        self, data: Dataset, baseline: Array, options: FitOptions, random: np.random.RandomState
    ) -> tuple[Any, Array, Array | None]:
        """Set `model_` for this fit. Returns the matrix, the rows to train on, and any held out."""
        fitted = options.fitted
        encoding = fitted.encoding if fitted else self._new_encoding(data)
        X = self._training_matrix(encoding, data, fitted)
        net = mlp_design.architecture(self, X.shape[1], self._head(data))
        if fitted:
            member, history = mlp_design.continued_member(self, net, fitted), fitted.history
        else:
            member, history = mlp_design.initial_member(self, net, random, len(data)), History()
        rows, held = np.arange(len(data)), None
        if self._holds_rows_out(options):
            rows, held = self._validation_split(data, history, random)
        if fitted or not self.scale or held is not None:
            check_finite(X)  # Otherwise scaling will see every value.
        known, summary = fitted.scaling if fitted else None, None
        if self.scale:
            X, summary = summarised(X, rows, encoding, data, known)
        if fitted:
            seen = len(rows) * (1 if options.incremental else self.max_iter)
            share = seen / (seen + history.samples)
            model = _continued(fitted, member, X, summary, data, rows, share)
            model.settings = self._settings()
        else:
            scaling = Scaling.fit(X, rows, data.y, summary) if self.scale else None
            output = self._output_map(member, data, rows)
            parts = {"output": output, "scaling": scaling, "history": history, "baseline": baseline}
            model = self._new_model(data, encoding, members=[member], **parts)
        self.model_ = model
        self._publish_columns(encoding)
        return X, rows, held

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
            data = self._dataset(*given, fitted=self.model_) if isinstance(given, tuple) else given
            check_finite(self.model_.encode(data.X))
        except ValueError as error:
            raise ValueError(f"X_val and y_val cannot be used. {error}") from None
        if len(data) < 2:
            raise ValueError("Validation needs at least 2 rows; X_val has one.")
        return weighted(data, class_weights(vars(self).get("class_weight"), data, data.weights))

    def _validation(
        self, engine: Engine, inputs: Inputs, data: Dataset, rows: Array | None
    ) -> Validation:
        """On these `rows` of the data, or on all. `inputs` is its X, as the engine takes it."""
        model, metric = self.model_, mlp_metric(data.task, self.model_.net.loss)
        held = data if rows is None else replace(data, X=None).take(rows)

        def predictions(member: int, parameters: Parameters) -> Predictions:
            outputs = engine.forward(parameters, inputs, rows)
            return model.validation_predictions(metric, outputs, held)

        return Validation(metric, predictions)

    def _train(self, loop: Loop, options: FitOptions) -> None:
        run, first, incremental = loop.run, loop.run.epoch, options.incremental
        run.stopped = False
        if self.early_stopping and options.fitted:
            loop.validate()  # The weights that we start from are the best so far.
        try:
            loop.train(first + 1 if incremental else self.max_iter)
        except KeyboardInterrupt:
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
                    message += f" {NOTHING_LEARNT}"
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


def _fits_scaling(y: Array, model: Model) -> bool:
    scaling = model.output.scaling
    return bool(scaling and np.abs(scaling.apply(y)).max() <= FAR)


def _continued(
    model: Model, member: Parameters, X: Any, summary: Any, data: Dataset, rows: Array, share: float
) -> Model:
    """A new record with the same history, whose scaling allows for these rows too."""
    output, scaling = model.output, model.scaling and model.scaling.updated(X, rows, share, summary)
    if output.scaling:
        output = replace(output, scaling=output.scaling.updated(data.y, rows, share))
    return replace(model.unscored(), members=[member], output=output, scaling=scaling)


def _stop_at_time_limit(options: FitOptions) -> Callbacks:
    """An MLP's schedule cannot be hurried, so it stops after the epoch in progress."""
    deadline = options.started + (options.seconds or 0)

    def stop(progress: Progress) -> bool:
        if late := clock.now() > deadline and progress.epoch < progress.epochs:
            message = "The time limit cut training short. Fewer `epochs` may do better."
            logging.getLogger("deltarule").warning(message)
        return late

    return [] if options.seconds is None else [stop]
