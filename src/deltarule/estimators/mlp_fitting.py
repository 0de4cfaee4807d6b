"""The course of an MLP's fit: check, build or continue the model, and run a solver."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from deltarule.data.splits import lasting_holdout
from deltarule.data.targets import Targets, row_weights, rows_that_count, weighs_nothing
from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Engine, State
from deltarule.estimators import mlp_data, mlp_design
from deltarule.estimators.base import column_names, target_name
from deltarule.estimators.lazy import by_partition, surveyed
from deltarule.estimators.mlp_attributes import MLPAttributes
from deltarule.estimators.mlp_data import Examples
from deltarule.estimators.mlp_design import Ending
from deltarule.model.outputs import OutputMap
from deltarule.model.scaling import check_finite
from deltarule.network.arrays import Array
from deltarule.training.lbfgs import fit_lbfgs
from deltarule.training.loop import Loop, Scorer
from deltarule.training.run import Callbacks, History, Run, undone_on_failure

if TYPE_CHECKING:
    from deltarule.distributed.survey import Survey


class TrainingInterrupted(UserWarning):
    """Ctrl-C ended a fit, and the model is as far as it had got."""


@contextmanager
def unattended() -> Iterator[None]:
    """For fits within a larger job: Ctrl-C always raises, so that half a model is never used."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", TrainingInterrupted)
        warnings.filterwarnings("ignore", "Got `batch_size`")  # One batch is then all the rows.
        try:
            yield
        except TrainingInterrupted:
            raise KeyboardInterrupt from None


class BaseMLP(MLPAttributes):
    def _targets(self, y: Any, n_rows: int, fitted: OutputMap | None, classes: Any) -> Targets:
        raise NotImplementedError

    def _ending(self, targets: Targets) -> Ending:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on X (rows, columns) and y. `X_val` and `y_val` are scored after each epoch."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        return self._fit(X, y, sample_weight, validation=None if X_val is None else (X_val, y_val))

    @by_partition
    def predict(self, X: Any) -> Array:
        return self._fitted().output.predictions(self._outputs(X))

    @by_partition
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
        validation: tuple[Any, Any] | None = None,
        incremental: bool = False,
    ) -> Self:
        self._check_parameters(incremental)
        mlp_design.check_combinations(self, incremental, validation is not None)
        engine, fresh = engine_for(self.device, self.n_threads), self._starts_afresh(incremental)
        if survey := surveyed(self, X, y, sample_weight):
            X, y, sample_weight, *_ = survey.arguments
        if validation and (unseen := surveyed(self, *validation)):
            validation = unseen.arguments[:2]
        if incremental and not fresh and weighs_nothing(sample_weight):
            return self
        with self._all_or_nothing(), self._training_undone_on_failure(fresh):
            examples = self._examples(X, y, sample_weight, classes, fresh)
            self._run = self._run if incremental and not fresh and self._same_solver() else None
            random = self._run.random if self._run else self._random()
            holds_out = self.early_stopping and self.solver != "lbfgs" and validation is None
            examples, held = self._build(examples, random, fresh, holds_out)
            if fresh:
                self.model_.columns, self.model_.target = column_names(X), target_name(y)
                self.model_.baseline = examples.targets.baseline(sample_weight)
            callbacks = self._callbacks(examples, validation, self.model_.members[0].flat)
            if self.solver == "lbfgs":
                self._fit_lbfgs(engine, examples, callbacks)
            else:
                loop = self._loop(engine, examples, held, validation, callbacks, random, survey)
                self._train(loop, fresh, incremental)
        return self

    def _training_undone_on_failure(self, fresh: bool) -> AbstractContextManager[None]:
        """Later fits work on the live weights, so a failing one must put them back."""
        if fresh:
            return nullcontext()
        return undone_on_failure(self.model_.members[0], self.model_.history, self._run)

    def _same_solver(self) -> bool:
        return bool(self.model_.settings.get("solver") == self.solver)

    def _examples(self, X: Any, y: Any, sample_weight: Any, classes: Any, fresh: bool) -> Examples:
        X = self._numeric(X, reset=fresh)
        targets = self._targets(y, X.shape[0], None if fresh else self.model_.output, classes)
        weights = row_weights(sample_weight, getattr(self, "class_weight", None), targets)
        return Examples(X, targets, weights, rows_that_count(weights, X.shape[0]))

    def _build(
        self, examples: Examples, random: np.random.RandomState, fresh: bool, holds_out: bool
    ) -> tuple[Examples, Examples | None]:
        """Set `model_` for this fit. Returns the examples to train on, and any held out."""
        net = mlp_design.architecture(self, examples.X.shape[1], self._ending(examples.targets))
        if fresh:
            member, history = mlp_design.initial_member(self, net, random), History()
        else:
            member = mlp_design.continued_member(self, net, self.model_)
            history = self.model_.history
        held = None
        if holds_out:
            rows, classes = examples.rows, examples.targets.classes
            parts = lasting_holdout(rows, self.validation_fraction, classes, history, random)
            examples, held = (examples._replace(rows=part) for part in parts)
        if fresh:
            self.model_ = mlp_data.new_model(type(self).__name__, member, examples, self.scale)
        else:
            self.model_ = mlp_data.continued_model(self.model_, member, examples)
        self.model_.settings, self.model_.history = self._settings(), history
        return examples, held

    def _loop(
        self,
        engine: Engine,
        examples: Examples,
        held: Examples | None,
        validation: tuple[Any, Any] | None,
        callbacks: Callbacks,
        random: np.random.RandomState,
        survey: "Survey | None",
    ) -> Loop:
        run, weights, rows = self._current_run(random), examples.weights, examples.rows
        mean_weight = 1.0 if weights is None else run.weigh(weights[rows])
        data = mlp_data.engine_data(self.model_, examples, mean_weight)
        n_rows = survey.n_rows if survey else len(rows)
        # Weights of 2 make the data count double against the penalty.
        settings = mlp_design.training_settings(self, n_rows, self.alpha / mean_weight)
        scorer = self._scorer(engine, data, held, validation)
        loop = Loop(engine, run, data, [rows], settings, scorer, callbacks)
        if survey is None:
            return loop
        return survey.blocks_for_mlp(self.model_, held and held.rows, mean_weight).take_over(loop)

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

    def _scorer(
        self, engine: Engine, data: Data, held: Examples | None, validation: tuple[Any, Any] | None
    ) -> Scorer | None:
        if validation is None:
            return mlp_data.scorer(engine, self.model_, data.inputs, held) if held else None
        try:
            given = self._examples(*validation, None, None, fresh=False)
            check_finite(given.X)
            inputs = mlp_data.engine_inputs(self.model_, given.X)
        except ValueError as error:
            raise ValueError(f"X_val and y_val cannot be used. {error}") from None
        if len(given.rows) < 2:
            raise ValueError("Validation needs at least 2 rows; X_val has one.")
        return mlp_data.scorer(engine, self.model_, inputs, given)

    def _train(self, loop: Loop, fresh: bool, incremental: bool) -> None:
        run, first = loop.run, loop.run.epoch
        run.stopped = False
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
        self.n_iter_ = run.epoch - first
        if self.early_stopping:  # Should `partial_fit` follow, it goes by the loss.
            run.best, run.best_scores, run.record, run.stale = [], [], None, 0

    def _fit_lbfgs(self, engine: Engine, examples: Examples, callbacks: Callbacks) -> None:
        model, mean_weight = self.model_, 1 if examples.weights is None else examples.weights.mean()
        result = fit_lbfgs(
            engine,
            model.members[0],
            mlp_data.engine_data(model, examples, mean_weight),
            model.history,
            callbacks,
            alpha=self.alpha / mean_weight,
            max_iter=self.max_iter,
            max_fun=self.max_fun,
            tol=self.tol,
        )
        self.n_iter_ = min(result.nit, self.max_iter)
        if result.status == 1:
            message = f"lbfgs failed to converge: {result.message}. Raise max_iter or max_fun."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
