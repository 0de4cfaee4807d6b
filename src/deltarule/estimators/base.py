"""What all five estimators share: one path from the arguments of `fit` to a model, and its file."""

import hashlib
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import base
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from deltarule import clock
from deltarule.data import targets
from deltarule.data.dataset import Dataset, ZeroWeightError
from deltarule.data.encoders import Encoder
from deltarule.data.encoding import Encoding
from deltarule.data.encoding_fitting import fit_encoding
from deltarule.data.exposure import PASSED, with_exposure_column
from deltarule.data.splits import validation_split
from deltarule.data.text_scores import OutOfFoldCells
from deltarule.distributed import is_lazy
from deltarule.files import PathLike
from deltarule.fitting.assembly import assemble
from deltarule.fitting.columns import left_out
from deltarule.fitting.planning import Planned, Wishes, plan_fit
from deltarule.model import file
from deltarule.model.checkpoint import Checkpoint, locked_checkpoints
from deltarule.model.contributions import chosen_output, contributions, rate_contributions
from deltarule.model.decision import decided
from deltarule.model.evaluation import with_training_score
from deltarule.model.plan import FitPlan, log_choices, log_later_choices
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.notes import warn_user
from deltarule.tables import frames
from deltarule.training.initial import seeded
from deltarule.training.run import Callbacks, History, Observer, Progress, Run, listeners
from . import inputs
from .inputs import by_partition, in_memory
from .rules import RULES, Rule, check, from_json, to_json

# Parameters that belong to one run or one table, and so are not saved.
_RUNTIME_PARAMS = ("callbacks", "cv", "device", "n_jobs", "n_threads", "verbose")


@dataclass(frozen=True)
class FitOptions:
    """What one fit is told beside its data. None of it becomes a parameter of the estimator."""

    fitted: Model | None = None  # The model to train on from.
    incremental: bool = False  # It is `partial_fit`.
    trains: bool = True  # Or it is `initialize`.
    validation: Dataset | tuple[Any, Any] | None = None  # The user's own rows.
    initial: tuple[Any, Any] = (None, None)  # A perceptron's weights and biases.
    callbacks: Callbacks | None = None  # In place of the estimator's own.
    seconds: float | None = None  # A time limit, counted from `started`.
    warn: Callable[[str, type[Warning]], None] = warn_user
    started: float = field(default_factory=lambda: clock.now())


class Estimator(base.BaseEstimator):  # type: ignore[misc]
    _model: Model
    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _is_tabular: ClassVar[bool] = False
    _out_of_fold_cells = OutOfFoldCells()
    _run: Run | None = None

    @by_partition
    def predict(self, X: Any) -> Array:
        """The class or number for each row of an array or a frame.

        If the columns had names, X may also be a dict or a list of dicts. A model of a table
        matches them by name, ignores others, and allows unseen categories and missing values.
        """
        return self._fitted().output.predictions(self._outputs(X))

    def contributions(
        self,
        X: Any,
        *,
        pos_label: Any = None,
        output: int | str | None = None,
        exposure: Any = None,
        background: Any = None,
        rate: bool = False,
    ) -> pd.DataFrame:
        """Each column's part in each row's prediction, by backpropagation from typical rows.

        The frame has X's index, a column for each of the model's, and lastly "baseline". A row adds
        up to its prediction, to the log-odds of a class or label, or to a perceptron's score. The
        parts approximate Shapley values.

        Parameters
        ----------
        X, exposure
            As for `predict`, but in memory.
        pos_label : class label, optional
            The class to explain. By default it is the positive one or, of several with none named,
            each row's predicted class.
        output : int or str, optional
            Which of several targets or labels to explain: its name, or its number from 0.
        background : rows like X, optional
            To compare with, in place of the typical training rows.
        rate : bool, default=False
            Explain the prediction for each unit of exposure, in which the exposure has no part.
        """
        if is_lazy(X) or is_lazy(background):
            raise ValueError("With Dask, use X.map_partitions(model.contributions).")
        encoding, model = self._fitted().encoding, self.model_
        chosen = chosen_output(model, pos_label, output)
        if background is not None:
            usual = np.mean(exposure) if np.ndim(exposure) else exposure
            background = inputs.with_model_exposure(background, usual, encoding)
            background = self._read(inputs.checked_rows(background))
        rows = self._read(inputs.with_model_exposure(X, exposure, encoding))
        explained = rate_contributions if rate else contributions
        found = explained(model, rows, chosen, background, vars(self).get("n_threads"))
        return found.as_frame(encoding.names, X.index if isinstance(X, pd.DataFrame) else None)

    def save(self, path: PathLike, resumable: bool = False) -> None:
        """Write the model to one safetensors file, which `deltarule.load` reads.

        The file is replaced in one step, and holds no code. With `resumable`, an MLP's file keeps
        the optimizer's state too, so that `partial_fit` carries on exactly where it was.
        """
        model = replace(self.model_, estimator=self._own_class().__name__)
        file.save(path, model, self._run if resumable else None)

    def export(
        self,
        path: PathLike,
        quantiles: Sequence[float] | None = None,
        interval: float | None = None,
    ) -> None:
        """Write the model as ONNX (`.onnx`) or, unless it is a Tabular one, a C header (`.h`).

        `deltarule.export.onnx_inputs` turns rows into the inputs of the ONNX file. A
        TabularRegressor's can give `quantiles` at these levels, and an `interval` of this coverage.
        """
        from deltarule.export import export

        export(self.model_, path, quantiles, interval)

    def report(
        self,
        X: Any,
        y: Any,
        path: PathLike,
        sample_weight: Any = None,
        exposure: Any = None,
        by: Any = None,
    ) -> None:
        """Write one HTML page on how the model does on the rows X, whose true values are y.

        It has scores, a diagnosis, the worst rows and the columns' importances. Give it rows that
        the model was not trained on. For scores by segment, `by` is a value for each row, or the
        name of a column of X, or a list of names. They need not be inputs.
        """
        from deltarule.report.page import write_report

        X = inputs.with_model_exposure(X, exposure, self._fitted().encoding)
        X, y, sample_weight = in_memory(X, y, sample_weight)
        if sample_weight is None and self.model_.weight_column in (frames.column_names(X) or ()):
            sample_weight = frames.as_frame(X)[self.model_.weight_column]  # As `evaluate` does.
        write_report(self.model_, X, y, path, sample_weight, by=inputs.segment_columns(X, by))

    @property
    def model_(self) -> Model:
        """The fitted model as plain data."""
        return self._fitted()

    @model_.setter
    def model_(self, model: Model) -> None:
        self._model = model

    @property
    def held_out_(self) -> dict[str, Any] | None:
        """The score that `train` or `tune` gave it: "method", "rows", "model" and "baseline"."""
        return self._fitted().held_out

    @property
    def plan_(self) -> FitPlan | None:
        """What was decided for the fit, and why. A model of an earlier release has none."""
        return self._fitted().plan

    @classmethod
    def from_model(cls, model: Model, run: Run | None = None) -> Self:
        """The fitted estimator that a record describes."""
        settings = {name: from_json(name, value) for name, value in model.settings.items()}
        estimator = cls().set_params(**settings)
        estimator._check_parameters()
        if base.is_classifier(estimator) == (model.output.task == "regression"):
            raise ValueError(f"A {cls.__name__} is not for {model.output.task}.")
        estimator._adopt(model, run)
        return estimator  # type: ignore[no-any-return]

    def read_rows(
        self,
        X: Any,
        y: Any,
        *by_row: Any,
        classes: Any = None,
        fitted: Model | None = None,
        exposure: str | None = None,
    ) -> Dataset:
        """The first step of `fit`: its arguments, checked, with X read and y numbered.

        `by_row` are those of `Dataset.of`. A `fitted` model's rows are read as its own were.
        """
        data = self._as_dataset(X, y, *by_row)
        if fitted:
            encoding = fitted.encoding
            X = encoding.read(self._checked(data.X)) if encoding.schema else self._numeric(data.X)
            data = fitted.target_reader.parsed(replace(data, X=X))
        elif self._takes_as_table(data.X):
            table = inputs.read_training_frame(frames.as_frame(data.X), self._categorical())
            data = replace(data, X=table.frame, schema=table.styles)
        else:
            data = replace(data, X=self._numeric(data.X, reset=True))
        targets.check_weights(data.weights)
        if data.y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warn_user(message, DataConversionWarning)
        output = fitted.output if fitted else None
        if exposure is not None and (base.is_classifier(self) or not self._is_tabular):
            raise ValueError("An `exposure` is for a TabularRegressor.")
        if base.is_classifier(self):
            return targets.for_classification(data, output, classes)
        return with_exposure_column(targets.for_regression(data, output), exposure)

    def plan_rows(self, data: Dataset, **wishes: Any) -> Planned:
        """The second step of `fit`. `wishes` are fields of `Wishes`, in place of its own."""
        return plan_fit(data, self._wishes(data)._replace(**wishes))

    def fit_planned(self, planned: Planned, options: FitOptions) -> None:
        """The last step of `fit`. `train` and `tune` plan once, and take this for each fit."""
        raise NotImplementedError

    def record_training_score(self, data: Dataset) -> None:
        """Keep the score on the rows of the last fit, for a report to compare with."""
        self.model_ = with_training_score(self.model_, data, self._out_of_fold_cells)

    def _wishes(self, data: Dataset) -> Wishes:
        raise NotImplementedError

    def _fit_arguments(
        self, *arguments: Any, classes: Any = None, exposure: str | None = None, **options: Any
    ) -> Self:
        """`arguments` are those of `read_rows`, and `options` the fields of `FitOptions`."""
        given = FitOptions(**options)
        self._check_parameters(given.incremental)
        if self.__sklearn_is_fitted__() and (given.incremental or vars(self).get("warm_start")):
            given = replace(given, fitted=self._fitted())
        before = dict(vars(self))
        try:
            with locked_checkpoints(vars(self).get("callbacks") or ()):
                data = self.read_rows(
                    *arguments, classes=classes, fitted=given.fitted, exposure=exposure
                )
                planned = self.plan_rows(data)
                log_choices(planned.plan.choices)
                self.fit_planned(planned, given)
            if self._is_tabular:
                self.record_training_score(planned.data)
            if not given.fitted:
                log_later_choices(self.plan_, planned.plan)
        except BaseException as error:  # A fit that fails leaves the estimator as it was.
            self.__dict__ = before
            # In the middle of a stream, a batch of no weight has nothing to teach.
            if not (isinstance(error, ZeroWeightError) and given.incremental and given.fitted):
                raise
        return self

    def _as_dataset(self, X: Any, y: Any, *by_row: Any) -> Dataset:
        if not is_lazy(X):
            return Dataset.of(inputs.checked_rows(X), y, *by_row)
        from deltarule.distributed.dataset import PartitionedDataset

        return PartitionedDataset.from_dask(X, y, *by_row, has_classes=base.is_classifier(self))

    def _takes_as_table(self, X: Any) -> bool:
        """Otherwise it is plain numbers, under scikit-learn's rules."""
        if self._is_tabular or self.categorical is not None:
            return True
        return frames.is_frame(X) and not inputs.holds_only_numbers(frames.as_frame(X))

    def _categorical(self) -> list[str]:
        return [str(name) for name in (() if self.categorical is None else self.categorical)]

    def _read(self, X: Any) -> Any:
        """A user's rows, ready for the fitted model's `forward`."""
        model = self._fitted()
        if model.encoding.schema is None:
            rows = model.encoding.request(X) if isinstance(X, dict | list) else None
            return self._numeric(X) if rows is None else rows
        rows = model.encoding.parse(self._checked(X))
        model.monitor.warn(rows)
        return rows

    def _checked(self, X: Any) -> Any:
        if not frames.is_frame(X) and getattr(X, "ndim", 0) == 2:
            frames.check_width(X.shape[1], self._fitted().encoding.n_columns, type(self).__name__)
        return X

    def _outputs(self, X: Any, layer: int = -1) -> Array:
        return self._fitted().forward(self._read(X), layer, self.n_threads)

    def _numeric(self, X: Any, reset: bool = False) -> Any:
        """X as an array or CSR matrix. Whoever reads its values checks that they are finite."""
        # scikit-learn's checks take longer than a small prediction, or a small fit.
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "fd":
            unnamed = "feature_names_in_" not in vars(self)
            if reset or (unnamed and X.shape[1] == self.n_features_in_):
                return X
        elif not reset and (encoding := self._fitted().encoding).columns:
            named = frames.from_dicts(X)
            # scikit-learn would take columns that are not named by text by their position.
            numbered = isinstance(X, pd.DataFrame) and X.columns.inferred_type != "string"
            if named is not X or numbered:
                X = encoding.read(named)
            if frames.is_frame(X) and "feature_names_in_" not in vars(self):
                X = encoding.read(X).set_axis(range(encoding.n_columns), axis=1)
        try:
            return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        except ValueError as error:
            if reset and np.asarray(X).dtype.kind in "OSU":
                error.add_note("A frame may hold text and dates, as may a Tabular model's array.")
            raise

    def _encoded(
        self, data: Dataset, fitted: Model | None, inherited: Sequence[Encoder] = ()
    ) -> tuple[Encoding, Any]:
        """A plain model's encoding, and these rows' matrix.

        Rows that the encoders of text were fitted to get their out-of-fold scores.
        """
        if fitted:
            known = self._out_of_fold_cells.of(data, fitted.encoding.fitted_cells)
            return fitted.encoding, fitted.imputed(fitted.encoding.transform(data.X, known))
        encoding, self._out_of_fold_cells = fit_encoding(
            data, False, self._categorical(), inherited=inherited
        )
        return encoding, encoding.transform(data.X, self._out_of_fold_cells.cells)

    def _assemble(self, plan: FitPlan, data: Dataset, encoding: Encoding, **parts: Any) -> Model:
        """A plain model, whose weights are yet to be trained."""
        scaling = parts.get("scaling")
        if data.schema and not encoding.encoders and (scaling is None or scaling.shift is None):
            parts["means"] = np.asarray(data.X.mean(axis=0), float).ravel()
        if encoding.encoders:
            plan = plan.decided(*left_out(data, encoding))
        model = assemble(type(self).__name__, self._settings(), plan, data, encoding, **parts)
        return model if self._decision() == (None, None) else decided(model, *self._decision())

    def _decision(self) -> tuple[Any, Any]:
        """The threshold and the positive class that the parameters ask for."""
        return getattr(self, "threshold", None), to_json("", getattr(self, "pos_label", None))

    def _validation_split(
        self, data: Dataset, history: History, random: np.random.RandomState
    ) -> tuple[Array, Array]:
        """The same at each warm start, so that none validates on rows that it has learnt."""
        if history.split_seed is None:
            history.split_seed = random.randint(2**31)
        return validation_split(data, self.validation_fraction, seeded(history.split_seed))

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _adopt(self, model: Model, run: Run | None = None) -> None:
        self._model, self._run = model, run
        self._publish_columns(model.encoding)

    def _publish_columns(self, encoding: Encoding) -> None:
        names = [name for name in encoding.columns or () if name != PASSED]
        self.n_features_in_ = len(names) or encoding.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if {*names} != {*map(str, range(len(names)))}:
            self.feature_names_in_ = np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        taken, tags.input_tags.sparse = tags.input_tags, not self._is_tabular
        taken.allow_nan = taken.string = taken.categorical = self._is_tabular
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            message = f"This {type(self).__name__} is not fitted yet. Call `fit` first."
            raise NotFittedError(message) from None

    def _check_parameters(self, incremental: bool = False) -> None:
        check(vars(self), self._rules)
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True. Turn it off first.")

    def _settings(self) -> dict[str, Any]:
        """The parameters as JSON."""
        saved = (name for name in vars(self) if name in self._rules and name not in _RUNTIME_PARAMS)
        return {name: to_json(name, getattr(self, name)) for name in saved}

    def _identity(self, *data: object) -> str:
        """A hash of the data and of the parameters that were set, so a new one changes none."""
        defaults = inspect.signature(self._own_class()).parameters
        given = self._settings()
        changed = {n: v for n, v in given.items() if v != to_json(n, defaults[n].default)}
        content = json.dumps([self._own_class().__name__, changed, data], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    @classmethod
    def _own_class(cls) -> type:
        """A user's subclass is saved as the class of ours that it extends."""
        return next(kind for kind in cls.__mro__ if kind.__module__.startswith("deltarule."))

    def _random(self) -> np.random.RandomState:
        """A generator of our own, so that a shared one is never saved or advanced later."""
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        return seeded(seed)

    def _callbacks(self, options: FitOptions, data: Callable[[], object]) -> Callbacks:
        """The callbacks, told that a fit begins. `data()` tells its data from any other."""
        own = self.callbacks if options.callbacks is None else options.callbacks
        callbacks = [*(own or ()), *([_Printer()] if self.verbose else [])]
        if any(isinstance(c, Checkpoint) for c in callbacks) and not np.isscalar(self.random_state):
            raise ValueError("A checkpoint needs a whole number for random_state, to resume with.")
        for listener in listeners(callbacks):
            listener.on_fit(lambda: self._identity(data()))
        return callbacks

    def _predictions_and_targets(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """Its X is the predictions."""
        predict = (inputs.detached(self) if is_lazy(X) else self).predict
        predicted, y, sample_weight = in_memory(X, y, sample_weight, predict)
        data = Dataset.of(np.asarray(predicted), y, sample_weight)
        return self._fitted().target_reader.parsed(data)


class _Printer(Observer):
    def __call__(self, progress: Progress) -> None:
        print(f"Iteration {progress.epoch}, loss = {progress.loss:.8f}")
        if progress.validation_score is not None:
            print(f"Validation score: {progress.validation_score:f}")
