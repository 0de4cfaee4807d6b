"""What the two Tabular estimators share: their parameters, as the stages of a fit take them."""

from numbers import Integral
from typing import Any

import pandas as pd

from deltarule.data.dataset import Dataset
from deltarule.data.exposure import PASSED
from deltarule.data.splits import is_splitter, with_folds
from deltarule.fitting.options import TabularOptions
from deltarule.fitting.planning import Planned, Wishes
from deltarule.fitting.tabular import TabularFit, fit_tabular
from deltarule.model.evaluation import Evaluation
from deltarule.training.recipes import Recipe
from .base import Estimator, FitOptions
from .inputs import in_memory, read_like, with_model_exposure
from .rules import RECIPE_RULES, check

ROWS_FOR_IMPORTANCES = 5000


class BaseTabular(Estimator):
    _is_tabular = True

    def permutation_importances(
        self, X: Any, y: Any, n_repeats: int = 3, exposure: Any = None
    ) -> "pd.Series[float]":
        """How much the error rises when each column is shuffled, the largest first.

        The error is the log loss, or a regressor's RMSE, MAE or deviance, as suits its loss.
        Give it rows that the model was not trained on. It uses up to 5,000 of them, and shuffles
        each column `n_repeats` times.
        """
        X = with_model_exposure(X, exposure, self._fitted().encoding)
        evaluation = Evaluation.of(self.model_, *in_memory(X, y, None))
        return evaluation.sample(ROWS_FOR_IMPORTANCES).permutation_importances(n_repeats)

    def _check_parameters(self, incremental: bool = False) -> None:
        super()._check_parameters()
        for changes in self.recipes or ():
            if unknown := changes.keys() - RECIPE_RULES.keys():
                known = ", ".join(RECIPE_RULES)
                raise ValueError(f"A recipe has no {unknown.pop()!r}. It has: {known}.")
            check(changes, RECIPE_RULES)

    def _as_dataset(self, X: Any, y: Any, *by_row: Any) -> Dataset:
        if is_splitter(self.cv):
            return with_folds(super()._as_dataset(X, y, *by_row), self.cv)
        return super()._as_dataset(
            X, y, *by_row, None if isinstance(self.cv, Integral) else self.cv
        )

    def fit_planned(self, planned: Planned, options: FitOptions) -> None:
        fit = self.run_stages(planned, options)
        self._adopt(fit.model)
        self.recipes_ = fit.recipes
        # In the order of the user's rows. A row of a table of counts gets its individuals' mean.
        estimates = pd.DataFrame(fit.estimates).groupby(fit.validated.ids).mean().to_numpy()
        self.out_of_fold_ = estimates[:, 0] if estimates.shape[1] == 1 else estimates

    def run_stages(self, planned: Planned, options: FitOptions) -> TabularFit:
        """All that a fit gives, leaving the estimator as it is."""
        return fit_tabular(planned, self.stage_options(planned.data, options))

    def stage_options(self, data: Dataset, options: FitOptions) -> TabularOptions:
        validation = self._validation_rows(data, options)

        def identity() -> object:
            return data.fingerprint(), validation and validation.fingerprint()

        return TabularOptions(
            estimator=type(self).__name__,
            settings=self._settings(),
            random=self._random(),
            n_folds=int(self.cv if isinstance(self.cv, Integral) else self.n_folds),
            recipes=[Recipe(**changes) for changes in self.recipes or ()],
            preset=self.preset,
            categorical=self._categorical(),
            class_weight=vars(self).get("class_weight"),
            device=self.device,
            n_threads=self.n_threads,
            callbacks=self._callbacks(options, identity),
            validation=validation,
            seconds=min(filter(None, (self.time_limit, options.seconds)), default=None),
            started=options.started,
        )

    def _wishes(self, data: Dataset) -> Wishes:
        loss = vars(self).get("loss", "cross_entropy")
        return Wishes(
            None if loss == "auto" else loss,
            vars(self),
            is_tabular=True,
            holds_rows_out=True,
            clips_slips=data.task == "regression",
            trend=vars(self).get("trend"),
            counts=self.counts,
            duplicates=self.duplicates,
        )

    def _validation_rows(self, data: Dataset, options: FitOptions) -> Dataset | None:
        if not isinstance(options.validation, tuple):
            return options.validation
        if data.folds is not None:
            raise ValueError("`cv` and X_val both say what to validate on. Give one of the two.")
        if data.exposure == PASSED:
            raise ValueError("With X_val, `exposure` must name a column that both tables have.")
        try:
            return read_like(data, super()._as_dataset(*options.validation).in_memory())
        except ValueError as error:
            raise ValueError(f"X_val and y_val cannot be used. {error}") from None
