"""Where trials run: in this process, or on the workers of the active Dask client."""

import sys
from collections.abc import Sequence
from typing import Any

from optuna import Trial

from .trials import Outcome, Problem, run_trial


class Here:
    capacity = 1

    def __init__(self, problem: Problem) -> None:
        self.problem: Any = problem
        self.busy: list[tuple[Trial, Any]] = []

    def start(self, trial: Trial, seconds: float, bars: Sequence[float]) -> None:
        self.busy.append((trial, run_trial(self.problem, trial.params, seconds, bars)))

    def next_done(self) -> tuple[Trial, Outcome]:
        return self.busy.pop()


class OnWorkers(Here):
    """Each of the workers' threads runs one trial at a time."""

    def __init__(self, problem: Problem, client: Any) -> None:
        super().__init__(problem)
        self.client = client
        self.places: dict[int, str | None] = {}  # Of the busy trials, by number.
        self.free = [worker for worker, n in client.nthreads().items() for _ in range(n)] or [None]
        self.capacity = len(self.free)
        # A task, unlike scattered data, is made again if its worker dies.
        self.problem = client.submit(_on_one_thread, problem, pure=False)

    def start(self, trial: Trial, seconds: float, bars: Sequence[float]) -> None:
        # Left to itself, the scheduler would queue trials where the data already is.
        worker = self.places[trial.number] = self.free.pop()
        where = {"workers": [worker], "allow_other_workers": True} if worker else {}
        arguments = self.problem, trial.params, seconds, bars
        self.busy.append((trial, self.client.submit(run_trial, *arguments, pure=False, **where)))

    def next_done(self) -> tuple[Trial, Outcome]:
        from distributed import as_completed

        futures = [future for _, future in self.busy]
        trial, future = self.busy.pop(futures.index(next(as_completed(futures))))
        self.free.append(self.places.pop(trial.number))
        return trial, future.result()


def _on_one_thread(problem: Problem) -> Problem:
    problem.estimator.set_params(n_threads=1)
    return problem


def runner_for(problem: Problem) -> Here:
    if "distributed" not in sys.modules:
        return Here(problem)
    from deltarule.distributed.parts import active_client

    return OnWorkers(problem, client) if (client := active_client()) else Here(problem)
