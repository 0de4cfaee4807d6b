"""What all five estimators share: parameters, input checks, and the file."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import joblib
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from deltarule.estimators.rules import RULES, Rule, check
from deltarule.files import PathLike
from deltarule.model import file
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.tables.frames import as_frame, is_frame
from deltarule.training.initial import seeded
from deltarule.training.run import Callbacks, Progress, Run, listeners

# Parameters that say where and how loudly a fit runs. They change no result, and are not saved.
_CIRCUMSTANCES = ("callbacks", "device", "n_jobs", "n_threads", "verbose")


class Estimator(BaseEstimator):  # type: ignore[misc]
    model_: Model
    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _run: Run | None = None

    def save(self, path: PathLike, resumable: bool = False) -> None:
        """Write the model to one safetensors file, which `deltarule.load` reads.

        With `resumable`, an MLP's file keeps the optimizer's state too, so that `partial_fit`
        carries on exactly where it was.
        """
        self._fitted()
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("deltarule."))
        model = replace(self.model_, estimator=ours.__name__)  # A subclass loads as its parent.
        file.save(path, model, self._run if resumable else None)

    def export(self, path: PathLike) -> None:
        """Write the model as ONNX (`.onnx`) or, unless it is a Tabular one, a C header (`.h`)."""
        from deltarule.export import export

        self._fitted()
        export(self.model_, path)

    def report(self, X: Any, y: Any, path: PathLike, sample_weight: Any = None) -> None:
        """Write one HTML page on how the model does on these rows, ideally unseen ones."""
        from deltarule.report.page import write_report

        self._fitted()
        write_report(self.model_, X, y, path, sample_weight)

    @classmethod
    def from_model(cls, model: Model, run: Run | None = None) -> Self:
        """The fitted estimator that a record describes."""
        settings = {name: _from_json(name, value) for name, value in model.settings.items()}
        estimator = cls().set_params(**settings)
        estimator._check_parameters()
        if is_classifier(estimator) == (model.output.task == "regression"):
            raise ValueError(f"A {cls.__name__} is not for {model.output.task}.")
        estimator._adopt(model, run)
        return estimator  # type: ignore[no-any-return]

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _adopt(self, model: Model, run: Run | None = None) -> None:
        self.model_, self._run = model, run
        self._publish_columns(model)

    def _publish_columns(self, model: Model) -> None:
        self.n_features_in_ = model.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if model.columns and sorted(model.columns) != sorted(map(str, range(model.n_columns))):
            self.feature_names_in_ = np.array(model.columns, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _fitted(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise self._not_fitted() from None

    def _not_fitted(self) -> Exception:
        error: Exception = NotFittedError(
            f"This {type(self).__name__} is not fitted yet. Call `fit` first."
        )
        return error

    def _check_parameters(self, incremental: bool = False) -> None:
        check(vars(self), self._rules)
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True. Turn it off first.")

    def _starts_afresh(self, incremental: bool) -> bool:
        return not (self.__sklearn_is_fitted__() and (incremental or self.warm_start))

    def _settings(self) -> dict[str, Any]:
        """The parameters as JSON."""
        return {
            name: _to_json(name, value)
            for name, value in vars(self).items()
            if name in self._rules and name not in _CIRCUMSTANCES
        }

    def _random(self) -> np.random.RandomState:
        """A generator of our own, so that a shared one is never saved or advanced later."""
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        return seeded(seed)

    def _callbacks(self, *data: Any) -> Callbacks:
        """The callbacks, told that a fit of this data begins."""
        callbacks = [*(self.callbacks or ()), *([_print_progress] if self.verbose else [])]
        if any(isinstance(c, Checkpoint) for c in callbacks) and not np.isscalar(self.random_state):
            raise ValueError("A checkpoint needs a whole number for random_state, to resume with.")
        for listener in listeners(callbacks):
            listener.on_fit(lambda: joblib.hash([type(self).__name__, self._settings(), data]))
        return callbacks

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails leaves the estimator as it was."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _numeric(self, X: Any, reset: bool = False) -> Any:
        """X as an array or CSR matrix. Whoever reads its values checks that they are finite."""
        model = None if reset else self._fitted()
        if model and model.encoding:
            return model.encode(X)
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "fd":
            if reset:  # scikit-learn's checks take longer than a small prediction, or a small fit.
                self.n_features_in_ = X.shape[1]
                self.__dict__.pop("feature_names_in_", None)
                return X
            if X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_"):
                return X
        if model and model.columns and is_frame(X):
            # scikit-learn would take columns that are named by numbers by their position.
            if not hasattr(self, "feature_names_in_"):
                X = as_frame(X, model.columns).set_axis(range(model.n_columns), axis=1)
            elif isinstance(X, pd.DataFrame) and not all(isinstance(c, str) for c in X.columns):
                X = as_frame(X, model.columns)
        try:
            return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        except ValueError as error:
            if "convert string" in str(error):
                error.add_note("The Tabular models take text and dates as they are.")
            raise


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    @property
    def classes_(self) -> Array:
        labels = self._fitted().output.labels
        assert labels is not None
        return labels

    def _check_partial_fit(self, classes: Any) -> None:
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if isinstance(self.class_weight, str):
            raise ValueError(
                "class_weight='balanced' is not supported for partial_fit, since one batch does "
                "not show the classes' shares. Give a dict of weights."
            )


def column_names(X: Any) -> list[str] | None:
    if not is_frame(X):
        return None
    # An Arrow table's own `columns` are its values.
    return [str(name) for name in nw.from_native(X, pass_through=True).columns]


def target_name(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def _print_progress(progress: Progress) -> None:
    print(f"Iteration {progress.epoch}, loss = {progress.loss:.8f}")
    if progress.validation_score is not None:
        print(f"Validation score: {progress.validation_score:f}")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    listed = isinstance(value, Iterable) and not isinstance(value, bytes)
    return list(value) if listed else str(value)  # A class may be named by bytes, or by a date.


def _to_json(name: str, value: Any) -> Any:
    if name == "dtype":
        return np.dtype(value).name
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, float):
        return "inf" if value == np.inf else float(value)
    if isinstance(value, np.random.RandomState):
        return None
    if name == "class_weight" and isinstance(value, dict):  # JSON's keys could only be text.
        value = list(value.items())
    return json.loads(json.dumps(value, default=_plain))


def _from_json(name: str, value: Any) -> Any:
    if isinstance(value, list) and name in ("class_weight", "hidden_layer_sizes", "init"):
        return dict(value) if name == "class_weight" else tuple(value)
    return np.inf if value == "inf" else value
