"""The loop of trials, here or on a cluster's workers, and its storage."""

import base64
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import optuna
import pandas as pd
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import StorageInternalError
from optuna.trial import TrialState
from sqlalchemy import URL
from sqlalchemy.exc import DatabaseError
from sqlalchemy.pool import NullPool

from deltarule import clock
from deltarule.estimators.rules import is_network
from deltarule.estimators.transfer import network_of
from deltarule.files import PathLike, check_writable, locked
from deltarule.training.portfolio import BASE
from deltarule.training.recipes import Recipe
from deltarule.workflow.holdout import seed_of
from .choice import Choice, TrialRecord, choose, objective
from .runners import runner_for
from .trials import PRUNING_POINTS, Outcome, Problem, run_trial

DEFAULTS_SHARE = 0.3  # Of the time, beyond which the default's trial is hurried.
VERSION = 3  # Of the storage.
TRIALS_BEFORE_PRUNING, PRUNED_SHARE = 4, 0.3

TABULAR_SPACE = {
    "width": IntDistribution(32, 256, step=32),
    "depth": IntDistribution(1, 4),
    "activation": CategoricalDistribution(["mish", "relu", "elu"]),
    "learning_rate": FloatDistribution(0.2, 3, log=True),
    "dropout": FloatDistribution(0, 0.4),
    "input_dropout": FloatDistribution(0, 0.2),
    "weight_decay": FloatDistribution(1e-3, 0.05, log=True),
    "epochs": IntDistribution(8, 64, log=True),
    "bin_rate": FloatDistribution(0.02, 2, log=True),
    "solver": CategoricalDistribution(["adam", "muon"]),
    "batch_scale": IntDistribution(1, 3),
    "gain_rate": FloatDistribution(1, 24, log=True),
    "frequency": FloatDistribution(0, 4),
}
# Tried first, since they are unlike the default's recipes and one another.
FIRST_TRIALS = [
    replace(BASE, width=128, dropout=0.08, weight_decay=0.01, batch_scale=1, frequency=1),
    Recipe(96, learning_rate=0.5, dropout=0.03, weight_decay=0.003, epochs=56, bin_rate=0.5),
    replace(BASE, learning_rate=0.6, dropout=0.08, weight_decay=0.02, gain_rate=3),
    replace(BASE, activation="relu", bin_rate=0.02, frequency=0.5),
    Recipe(256, dropout=0.15, weight_decay=0.02),
]
MLP_SPACE = {
    "width": IntDistribution(16, 512, log=True),
    "depth": IntDistribution(1, 4),
    "activation": CategoricalDistribution(["relu", "leaky_relu", "elu", "tanh"]),
    "learning_rate_init": FloatDistribution(2e-4, 5e-2, log=True),
    "dropout": FloatDistribution(0, 0.5),
    "weight_decay": FloatDistribution(1e-4, 1, log=True),
}
MUON_RATES = FloatDistribution(1e-4, 4e-3, log=True)  # Its steps are longer at the same rate.


def _space(problem: Problem) -> dict[str, Any]:
    if problem.is_tabular:
        return TABULAR_SPACE
    space = dict(MLP_SPACE)
    if problem.estimator.solver == "muon":
        space["learning_rate_init"] = MUON_RATES
    if is_network(problem.estimator.init):  # Its layers must go on fitting.
        del space["width"], space["depth"], space["activation"]
    return space


class Search:
    def __init__(self, problem: Problem, study: optuna.Study) -> None:
        self.problem, self.study = problem, study
        self.space = _space(problem)
        for trial in study.get_trials(states=[TrialState.RUNNING]):  # It was killed.
            study.tell(trial.number, state=TrialState.FAIL)
        done = [(t.number, t.params, t.user_attrs.get("outcome")) for t in study.trials]
        self.tried = [TrialRecord(n, values, _unpacked(its)) for n, values, its in done if its]
        # Time that an earlier, killed search spent counts too.
        self._started = clock.now() - study.user_attrs.get("seconds", 0)

    @property
    def seconds(self) -> float:
        return float(clock.now() - self._started)

    @property
    def complete(self) -> list[TrialRecord]:
        return [trial for trial in self.tried if trial.outcome.state == "complete"]

    def run(
        self, limit: float, most_trials: float, finishing: float, report: Callable[[Choice], None]
    ) -> Choice:
        """Try settings while there is time to, and for `finishing` more fits of the chosen ones."""
        if not self.complete:
            seconds = limit * min(DEFAULTS_SHARE, 1 / (1 + finishing))
            outcome = run_trial(self.problem, {}, seconds, ())
            if outcome.state == "diverged":
                raise ValueError(
                    "The starting hyperparameters diverge. Try a smaller learning rate."
                )
            self._tell(self.study.ask(), outcome)
            for recipe in map(asdict, FIRST_TRIALS if self.problem.is_tabular else []):
                if recipe not in outcome.recipes:
                    self.study.enqueue_trial({name: recipe[name] for name in self.space})
        choice, runner = choose(self.problem, self.complete), runner_for(self.problem)
        report(choice)
        while True:
            left = limit - self.seconds - finishing * choice.fit_seconds
            quickest = min(trial.outcome.seconds for trial in self.complete)
            wanted = len(self.tried) + len(runner.busy) < most_trials and left > quickest
            if wanted and len(runner.busy) < runner.capacity:
                # A slow setting must leave time for its own last fits.
                runner.start(self.study.ask(self.space), left / (1 + finishing), self._bars())
            elif runner.busy:
                self._tell(*runner.next_done())
                report(choice := choose(self.problem, self.complete))
            else:
                return choice

    def table(self) -> pd.DataFrame:
        error_of = self.problem.criterion.error
        rows = {
            number: {"state": outcome.state, "seconds": outcome.seconds}
            | {"error": np.nan if outcome.residuals is None else error_of(outcome.residuals)}
            | values
            for number, values, outcome in self.tried
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("trial")

    def importances(self) -> dict[str, float]:
        """Each setting's share in the differences between trials, once there are enough."""
        if len(self.complete) <= TRIALS_BEFORE_PRUNING:
            return {}
        with warnings.catch_warnings(action="ignore"):
            return optuna.importance.get_param_importances(self.study, params=[*self.space])

    def _bars(self) -> list[float]:
        curves = [t.outcome.curve for t in self.complete[1:]]
        curves = [curve for curve in curves if len(curve) == len(PRUNING_POINTS)]
        enough = len(curves) >= TRIALS_BEFORE_PRUNING
        return np.quantile(curves, PRUNED_SHARE, axis=0).tolist() if enough else []

    def _tell(self, trial: optuna.Trial, outcome: Outcome) -> None:
        self.tried.append(TrialRecord(trial.number, trial.params, outcome))
        trial.set_user_attr("outcome", _packed(outcome))
        self.study.set_user_attr("seconds", self.seconds)
        if not trial.params:  # The sampler would model only the settings that all trials share.
            self.study.tell(trial, state=TrialState.FAIL)
            return
        value, default = None, self.complete[0].outcome.residuals
        if outcome.residuals is not None and default is not None:
            value = objective(self.problem, default, outcome.residuals)
        # The sampler learns to shun what was pruned, but would ignore what had failed.
        self.study.tell(trial, value, TrialState.PRUNED if value is None else TrialState.COMPLETE)


@contextmanager
def opened(problem: Problem, path: PathLike | None) -> Iterator[Search]:
    """A new search, or the one kept in the SQLite file at `path`."""
    with _quietly(), _storage(Path(path)) if path else nullcontext() as storage:
        study = optuna.create_study(storage=storage, study_name="deltarule", load_if_exists=True)
        identity = problem.estimator._identity(problem.data.fingerprint(), *_start(problem))
        if "identity" in study.user_attrs and study.user_attrs.get("version") != VERSION:
            raise ValueError(
                f"The search in {path} is from another release of deltarule, whose trials were "
                "validated on other rows, so it cannot go on. The file is unchanged: name another."
            )
        if study.user_attrs.get("identity", identity) != identity:
            raise ValueError(
                f"The search in {path} is of other data or other settings. "
                "Delete it to start afresh, or name another file."
            )
        study.set_user_attr("version", VERSION)
        study.set_user_attr("identity", identity)
        # A resumed search has another seed, or it would repeat itself.
        seed = (seed_of(problem.estimator) + len(study.trials)) % 2**32
        study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=8, multivariate=True)
        yield Search(problem, study)


def _start(problem: Problem) -> list[str]:
    """A hash of any network that the trials start from."""
    init: Any = vars(problem.estimator).get("init")
    return [joblib.hash(network_of(init).parameters)] if is_network(init) else []


@contextmanager
def _quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@contextmanager
def _storage(path: Path) -> Iterator[optuna.storages.RDBStorage]:
    """Locked, since a second search would take the first's running trials for killed ones."""
    with locked(path):
        check_writable(path)
        with path.open("a+b") as file:
            file.seek(0)
            if file.read(15) not in (b"", b"SQLite format 3"):
                raise ValueError(f"{path} is not a search's storage file. Name another file.")
        url = URL.create("sqlite", database=str(path)).render_as_string()
        try:
            # A pool would hold its connection open if the storage could not be set up.
            storage = optuna.storages.RDBStorage(url, engine_kwargs={"poolclass": NullPool})
            try:
                yield storage
            finally:
                storage.remove_session()
        except (DatabaseError, StorageInternalError) as error:
            cause: BaseException = error
            while cause.__cause__:  # SQLite's own, such as "database or disk is full".
                cause = cause.__cause__
            raise OSError(f"Cannot keep the search in {path}: {cause}.") from None


def _packed(outcome: Outcome) -> dict[str, Any]:
    fields = outcome._asdict()
    if outcome.residuals is not None:
        text = base64.b64encode(outcome.residuals.tobytes()).decode()
        fields["residuals"] = len(outcome.residuals), text
    return fields


def _unpacked(fields: dict[str, Any]) -> Outcome:
    outcome = Outcome(**fields)
    if fields["residuals"] is None:
        return outcome
    rows, text = fields["residuals"]
    return outcome._replace(residuals=np.frombuffer(base64.b64decode(text), "f").reshape(rows, -1))
