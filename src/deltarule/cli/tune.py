"""`deltarule tune`."""

from pathlib import Path
from typing import Any

from deltarule.text import aligned
from . import console
from .finish import save_and_show
from .options import JSON, DataFile, Reading, flag
from .training_flags import OUTPUT, SCHEDULER, TIME_LIMIT, Columns, Learning


def tune(
    data: DataFile,
    *,
    output: Path | None = OUTPUT,
    columns: Columns,
    time_limit: float | None = TIME_LIMIT,
    trials: int | None = flag("N", "Stop after this many.", min=1),
    storage: Path | None = flag("FILE", "Keep the trials here, and resume from it."),
    scheduler: str | None = SCHEDULER,
    as_json: bool = JSON,
    reading: Reading,
    learning: Learning,
) -> None:
    """Search for hyperparameters within --time-limit (5m), and save the best model.

    It tunes the default model or, with --hidden, one MLP. The flags that you give are the default
    that the search must beat.
    """
    from deltarule.search.tuning import tune_planned
    from deltarule.workflow import folder, paths, training

    job = training.Job.of(data, vars(columns) | vars(reading) | vars(learning))
    job.check_paths(output or paths.new_model_path(data), storage)
    with folder.on_cluster(scheduler):
        prepared = job.prepare()
        prepared.log()
        search = time_limit or 300, storage, trials, _show_trial, not job.roles.no_time
        found = tune_planned(prepared.template, prepared.planned, *search)
    keys = {"chosen": found.settings, "importances": found.importances, "trials": len(found.trials)}
    save_and_show(found.estimator.model_, output, data, as_json, keys, [*_findings(found), ""])


def _show_trial(trials: Any, best: float) -> None:
    last = trials.iloc[-1]
    result = f"error {last.error:.5g}" if last.state == "complete" else last.state
    name = "The default" if len(trials) == 1 else f"Trial {len(trials)}"
    console.note(f"{name:12} {result:18} {last.seconds:6.1f} s   chosen so far {best:.5g}")


def _findings(found: Any) -> list[str]:
    tried = f"{len(found.trials)} trial" + "s" * (len(found.trials) > 1)
    lines = [f"After {tried}, nothing beat the default by more than the noise, so it stays."]
    if found.settings:
        chosen = found.settings.get("recipes", [found.settings])
        table = [[name, *(_value(each[name]) for each in chosen)] for name in chosen[0]]
        what = "these recipes together" if len(chosen) > 1 else "these settings"
        lines = [f"After {tried}, {what} beat the default:", *aligned(table)]
    if found.importances:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in found.importances.items())
        lines += ["", f"What mattered: {shares}."]
    return lines


def _value(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
