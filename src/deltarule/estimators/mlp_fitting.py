"""Fitting an MLP: from its parameters and a user's arrays to a run of the one training loop."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Engine, State
from deltarule.engines.parameters import Parameters
from deltarule.estimators.base import column_names, target_name
from deltarule.estimators.mlp_attributes import MLPAttributes
from deltarule.estimators.targets import Targets, row_weights, rows_that_count
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.model.scaling import Scaling, as_inputs, check_finite
from deltarule.model.scores import r_squared
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.arrays import Array
from deltarule.network.optimizers import Optimizer
from deltarule.training.initial import initial_parameters
from deltarule.training.lbfgs import fit_lbfgs
from deltarule.training.loop import Loop, Scorer
from deltarule.training.run import Callbacks, Run
from deltarule.training.settings import Settings
from deltarule.training.splits import holdout


class TrainingInterrupted(UserWarning):
    """Ctrl-C ended a fit, and the model is as far as it had got."""


class BaseMLP(MLPAttributes):
    def _targets(self, y: Any, n_rows: int, fitted: OutputMap | None, classes: Any) -> Targets:
        raise NotImplementedError

    def _ending(self, targets: Targets) -> tuple[Layer, str, float]:
        """The output layer, the loss and its parameter."""
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on X (rows, columns) and y. `X_val` and `y_val` are scored after each epoch."""
        return self._fit(X, y, sample_weight, validation=(X_val, y_val))

    def predict(self, X: Any) -> Array:
        return self._fitted().output.predictions(self._outputs(X))

    def hidden_features(self, X: Any) -> Array:
        """The last hidden layer's outputs (rows, units)."""
        if len(self._fitted().net.layers) < 2:
            raise ValueError("This network has no hidden layer.")
        return self._outputs(X, -2)

    def _outputs(self, X: Any, layer: int = -1) -> Array:
        model = self._fitted()
        return model.outputs(X if model.encoding else self._numeric(X), layer, self.n_threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        classes: Any = None,
        validation: tuple[Any, Any] = (None, None),
        incremental: bool = False,
    ) -> Self:
        self._check_parameters()
        self._check_combinations(incremental, *validation)
        engine = engine_for(self.device, self.n_threads)
        fresh = not (hasattr(self, "model_") and (incremental or self.warm_start))
        with self._all_or_nothing(), self._weights_restored_on_failure(fresh):
            columns, X = column_names(X), self._numeric(X, reset=fresh)
            targets = self._targets(y, X.shape[0], None if fresh else self.model_.output, classes)
            weights = row_weights(sample_weight, getattr(self, "class_weight", None), targets)
            resumed = self._run if incremental and not fresh and self._same_solver() else None
            random = resumed.random if resumed else self._random()
            member = self._initial_member(X, targets, random) if fresh else self.model_.members[0]

            rows, held = rows_that_count(weights, X.shape[0]), None
            if self.early_stopping and self.solver != "lbfgs" and validation[0] is None:
                rows, held = self._split(rows, targets, fresh, random)
            if fresh:
                self.model_ = self._new_model(member, X, targets, rows, weights)
                self.model_.columns, self.model_.target = columns, target_name(y)
            else:
                self.model_ = self._continued_model(X, targets, rows)
            data, alpha = self._data(X, targets, rows, weights)
            callbacks = self._callbacks(X, targets, weights, validation, member)
            if self.solver == "lbfgs":
                self._fit_lbfgs(engine, data, alpha, callbacks)
                return self

            self._run = run = resumed or self._new_run(random)
            scorer = self._scorer(engine, data, targets, held, *validation)
            settings = self._training_settings(len(rows), alpha)
            self._train(
                Loop(engine, run, data, [rows], settings, scorer, callbacks), fresh, incremental
            )
        return self

    def _check_combinations(self, incremental: bool, X_val: Any, y_val: Any) -> None:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True. Turn it off first.")
        stochastic = {
            **{
                n: getattr(self, n)
                for n in ("dropout", "input_dropout", "weight_decay", "max_norm")
            },
            "Validation data": X_val is not None,
            "A checkpoint": any(isinstance(c, Checkpoint) for c in self.callbacks or ()),
        }
        if self.solver == "lbfgs" and (used := [name for name, on in stochastic.items() if on]):
            raise ValueError(f"{used[0]} needs the solver 'adam' or 'sgd', not 'lbfgs'.")

    @contextmanager
    def _weights_restored_on_failure(self, fresh: bool) -> Iterator[None]:
        """Later fits work on the live weights, so a diverging one must put them back."""
        member = None if fresh else self.model_.members[0]
        before, run = member and member.flat.copy(), self._run
        try:
            yield
        except BaseException:
            if member:
                member.flat[:] = before
            if member and run:
                state = run.states[0]
                if not (state.first.is_finite() and state.second.is_finite()):
                    run.states[0] = State.start(member, state.seed)
            raise

    def _same_solver(self) -> bool:
        return bool(self.model_.settings.get("solver") == self.solver)

    def _initial_member(
        self, X: Any, targets: Targets, random: np.random.RandomState
    ) -> Parameters:
        sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        names = (
            [self.activation] * len(sizes) if isinstance(self.activation, str) else self.activation
        )
        if len(names) != len(sizes):
            raise ValueError(f"There are {len(names)} activations for {len(sizes)} hidden layers.")
        hidden = [Layer.of(*pair, self.activation_slope) for pair in zip(sizes, names, strict=True)]
        output, loss, parameter = self._ending(targets)
        net = Architecture(X.shape[1], (*hidden, output), loss, parameter)
        last = names[-1] if len(names) else self.activation
        logistic = [name == "logistic" for name in (*names, last)]
        return initial_parameters(net, self.init, random, self.dtype, logistic)

    def _split(
        self, rows: Array, targets: Targets, fresh: bool, random: np.random.RandomState
    ) -> tuple[Array, Array]:
        """A warm start splits as before, or it would validate on rows that it has trained on."""
        if fresh or not hasattr(self, "_split_seed"):
            self._split_seed = random.randint(2**31)
        classes = None if targets.classes is None else targets.classes[rows]
        splitter = np.random.RandomState(self._split_seed)
        kept, held = holdout(len(rows), self.validation_fraction, classes, splitter)
        return rows[kept], rows[held]

    def _new_model(
        self, member: Parameters, X: Any, targets: Targets, rows: Array, weights: Array | None
    ) -> Model:
        scaling = Scaling.fit(X, rows) if self.scale else None
        if scaling is None or len(rows) < X.shape[0]:
            check_finite(X)  # Otherwise scaling has seen every value.
        linear = targets.task == "regression" and member.net.output.activation == "identity"
        target_scaling = Scaling.fit(targets.values, rows, "y") if self.scale and linear else None
        output = OutputMap(
            targets.task, targets.prior(rows, weights), targets.labels, scaling=target_scaling
        )
        return Model(type(self).__name__, self._settings(), [member], output, scaling=scaling)

    def _continued_model(self, X: Any, targets: Targets, rows: Array) -> Model:
        check_finite(X)
        model, output, old = self.model_, self.model_.output, self.model_.history
        if output.scaling:
            output = replace(output, scaling=output.scaling.widened(targets.values, rows))
        history = replace(old, losses=[*old.losses], scores=[*old.scores])
        scaling = model.scaling and model.scaling.widened(X, rows)
        return replace(
            model, settings=self._settings(), output=output, scaling=scaling, history=history
        )

    def _data(
        self, X: Any, targets: Targets, rows: Array, weights: Array | None
    ) -> tuple[Data, float]:
        """The data for the engine, and α for it: weights of 2 make the data count double."""
        model, mean_weight = self.model_, 1.0
        dtype = model.members[0].dtype
        if model.output.scaling:
            targets = targets._replace(values=model.output.scaling.apply(targets.values))
        if weights is not None:
            mean_weight = weights.mean() if self.solver == "lbfgs" else weights[rows].mean()
            weights = (weights / mean_weight).astype(dtype)
        inputs = as_inputs(X, model.scaling, dtype)
        with np.errstate(over="ignore"):
            values = targets.for_outputs(model.net.output.units, dtype)
        check_finite(values, "y")
        if X.dtype.itemsize > dtype.itemsize:
            check_finite(inputs.X)
        return Data(inputs, values, weights), self.alpha / mean_weight

    def _new_run(self, random: np.random.RandomState) -> Run:
        # The dropout seed is read from the generator, since a draw would change the shuffles.
        state: Any = random.get_state(legacy=False)["state"]
        seed = (int(state["key"][state["pos"] - 1]) + self.model_.history.samples) % 2**32
        return Run([State.start(self.model_.members[0], seed)], random)

    def _scorer(
        self,
        engine: Engine,
        data: Data,
        targets: Targets,
        held: Array | None,
        X_val: Any,
        y_val: Any,
    ) -> Scorer | None:
        """Accuracy or R² on the user's validation rows, or else on those held out."""
        model = self.model_
        if X_val is not None:
            X_val = self._numeric(X_val)
            check_finite(X_val, "X_val")
            true = self._targets(y_val, X_val.shape[0], model.output, None)
            if X_val.shape[0] < 2:
                raise ValueError("Validation needs at least 2 rows; X_val has one.")
            weights = row_weights(None, getattr(self, "class_weight", None), true)
            inputs, values = as_inputs(X_val, model.scaling, model.members[0].dtype), true.values
        elif held is not None:
            inputs, values = data.inputs, targets.values[held]
            weights = None if data.weights is None else data.weights[held]
        else:
            return None

        def score(member: int, parameters: Parameters) -> float:
            y = engine.forward(parameters, inputs, held)
            if targets.task == "classification":
                return float(np.average(model.output.class_numbers(y) == values, weights=weights))
            predicted = model.output.predictions(y).reshape(values.shape)
            if targets.task == "multilabel":
                return float(np.average((predicted == values).all(axis=1), weights=weights))
            with np.errstate(over="ignore", invalid="ignore"):  # The loop reports divergence.
                return r_squared(predicted, values, weights)

        return score

    def _training_settings(self, n_rows: int, alpha: float) -> Settings:
        batch_size = 200 if self.batch_size == "auto" else int(self.batch_size)
        if self.batch_size != "auto" and batch_size > n_rows:
            message = "Got `batch_size` larger than sample size. It is going to be clipped."
            warnings.warn(message, stacklevel=4)
        momenta = self.momentum, self.nesterovs_momentum, self.beta_1, self.beta_2
        # A cosine needs its whole length, so only a validation score may cut it short.
        runs_out = self.learning_rate == "cosine" and not self.early_stopping
        return Settings(
            Optimizer(self.solver, *momenta, self.epsilon, self.max_norm),
            epochs=int(self.max_iter),
            batch_size=min(batch_size, n_rows),
            rate=float(self.learning_rate_init),
            schedule=self.learning_rate,
            power_t=self.power_t,
            alpha=float(alpha),
            weight_decay=self.weight_decay,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            sampling="in_order"
            if self.sampling == "shuffle" and not self.shuffle
            else self.sampling,
            tol=self.tol,
            patience=np.inf if runs_out else self.n_iter_no_change,
            keep_best=self.early_stopping,
        )

    def _train(self, loop: Loop, fresh: bool, incremental: bool) -> None:
        run, first = loop.run, loop.run.epoch
        run.history, run.stopped = self.model_.history, False
        if self.early_stopping and not fresh:
            loop.validate()  # The weights that we start from are the best so far.
        try:
            loop.train(first + 1 if incremental else self.max_iter)
        except KeyboardInterrupt:
            if incremental or not run.states[0].parameters.is_finite():
                raise
            warnings.warn("Training interrupted by user.", TrainingInterrupted, stacklevel=4)
        else:
            if not (incremental or run.stopped or self.learning_rate == "cosine"):
                message = (
                    f"Stochastic Optimizer: Maximum iterations ({self.max_iter}) reached and the "
                    "optimization hasn't converged yet."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self.n_iter_, run.best, run.best_scores = run.epoch - first, [], []

    def _fit_lbfgs(self, engine: Engine, data: Data, alpha: float, callbacks: Callbacks) -> None:
        limits = {"max_iter": self.max_iter, "max_fun": self.max_fun, "tol": self.tol}
        member, history = self.model_.members[0], self.model_.history
        result = fit_lbfgs(engine, member, data, history, callbacks, alpha=alpha, **limits)
        self.n_iter_, self._run = min(result.nit, self.max_iter), None
        if result.status == 1:
            message = f"lbfgs failed to converge: {result.message}. Raise max_iter or max_fun."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _adopt(self, model: Model, run: Run | None = None) -> None:
        if len(model.members) > 1 or model.net.embedding:
            raise ValueError("An MLP has one member, and no embedding.")
        if run:
            run.states[0].parameters = model.members[0]
        super()._adopt(model, run)
        self.n_iter_ = len(model.history.losses)
