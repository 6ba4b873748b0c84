"""A fitted linear MTLR, labelled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import UnsupportedError
from ..formula import Covariates
from ..numerics.arrays.types import Floats
from ..numerics.risk.ties import tie_to
from ..results.inference.estimates import EffectEstimates
from ..results.inference.hypotheses import ChiSquared, chi_squared_table
from ..results.prediction.arguments import Numbers, read_numbers
from ..results.regression import RegressionResults
from ..results.report.summary import Summary, Table, number, p_value
from ..results.saving.blurred_intervals import LinearPart
from .discrete.likelihood import conditional, log_weights
from .discrete.results import IntervalResults
from .fitting.estimation import MTLRRecord
from .fitting.kernel import with_ones
from .fitting.problem import FitPlan
from .inference.covariance import Information
from .inference.effects import gradients, log_odds_ratios
from .inference.term_tests import EVENTS_PER_COEFFICIENT, MAX_COLUMNS, TermTests, term_tests

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Up to this many multiplications, about a second's worth, a fit is saved with its standard errors.
_QUICK = 3e9


@dataclass(frozen=True)
class StandardErrors:
    """What is saved of the information matrix, which is nothing for a large fit.

    ``values`` are the weights' standard errors, and ``effects`` the covariance of the default effects.
    """

    values: Floats | None = None
    df: float | None = None
    effects: Floats | None = None
    n_clusters: int = 0


class MTLRResults(IntervalResults):
    """A fitted multi-task logistic regression; see `survform.mtlr`."""

    _kind = "mtlr"
    _saved = RegressionResults._saved | {
        "_record": MTLRRecord,
        "_tests": TermTests,
        "_errors": StandardErrors,
    }
    _sandwich = True
    _record: MTLRRecord
    _plan: FitPlan

    def __init__(self, model: Any, record: MTLRRecord, plan: FitPlan) -> None:
        super().__init__(model, record)
        vars(self).update(_plan=plan)

    @property
    def C1(self) -> float:
        """The ridge penalty that was used, whether it was given or chosen."""
        return self._record.C1

    @property
    def cv_loss(self) -> pd.Series | None:
        """The mean held-out negative log-likelihood of each candidate, or None without cross-validation."""
        record = self._record
        if len(record.candidates) < 2:
            return None
        index = pd.Index(record.candidates, name="C1")
        return pd.Series(record.validation_losses, index, name="loss").sort_index()

    @property
    def params(self) -> pd.DataFrame:
        """R's weight matrix: a row per time point; ``Bias``, then the columns, of which a constant one is NaN.

        With ``normalize=True`` the weights are those of the standardised columns.
        """
        weights = self._record.weights.copy()
        if not self._record.normalize:
            weights[:, 0] -= weights[:, 1:] @ self._record.centre
        return self._labelled(weights)

    @property
    def bse(self) -> pd.DataFrame:
        """Sandwich standard errors of ``params``; NaN for the biases on either side of an empty interval.

        They measure how the penalised weights vary between samples, not how far the penalty shrinks them.
        """
        errors = self._kept("values", "standard errors") if self._model is None else self._standard_errors()
        return self._labelled(errors)

    @property
    def tvalues(self) -> NoReturn:
        """Not given, as the penalty biases each single weight. `effect_estimates` has tests."""
        raise UnsupportedError(
            "MTLR's single weights cannot be tested. Use fit.wald_test_terms(), or fit.effect_estimates(time), "
            "which summary_col also takes."
        )

    pvalues = tvalues

    @property
    def df_model(self) -> float:
        """The effective degrees of freedom: the trace of the hat matrix, in which each free bias counts as one."""
        if self._model is None:
            return self._kept("df", "degrees of freedom")
        return self._information.effective_df()

    def cov_params(self) -> pd.DataFrame:
        """The covariance of ``params``, labelled by column and time point."""
        params = self.params
        labels = pd.MultiIndex.from_product([params.columns, params.index])
        known = params.notna().to_numpy().T.ravel()
        return pd.DataFrame(np.where(known & known[:, None], self._covariance, np.nan), labels, labels)

    def wald_test_terms(self) -> pd.DataFrame:
        """For each term, the test that its effect is zero at all times: ``chisq``, ``df`` and ``p``.

        It is a Wald test in an unpenalised fit, where each column's weights are a mix of up to three smooth
        shapes over time, so it does not depend on ``C1``, ``smooth`` or ``normalize``.
        """
        tests = map(ChiSquared, self._tests.statistics.tolist(), self._tests.df.tolist())
        return chi_squared_table(dict(zip(self._design.terms, tests, strict=True)))

    def effects(self, times: Numbers | None = None) -> pd.DataFrame:
        """The log odds ratio of the event by each time, per unit of each column, at the mean covariates.

        That is the derivative of logit P(T ≤ t | x). The default times are the quartiles of the event times.
        """
        labels, at = self._effect_times(times)
        return pd.DataFrame(log_odds_ratios(self._record, at), pd.Index(self._design.column_names), labels)

    def effect_estimates(self, times: Numbers | None = None) -> EffectEstimates:
        """`effects` as ``params``, with ``bse``, ``pvalues``, ``conf_int()`` and tests; ``summary_col`` takes them.

        At one time they are named by the columns, and otherwise like ``"age by 365"``. The errors include the
        penalty's bias, so that the intervals cover the true effects. Under a heavy penalty they are therefore
        wide, and `wald_test_terms` is the sharper test. A loaded result has them at the default times.
        """
        (labels, at), names = self._effect_times(times), list(self._design.column_names)
        if len(at) > 1:
            names = [f"{name} by {time:.4g}" for name in names for time in labels]
        if self._model is None and times is None:
            covariance, clusters = self._kept("effects", "intervals"), self._errors.n_clusters
        else:
            covariance, clusters = self._effect_covariance(at), self.model._units.n_clusters
        title, values = "Log odds ratios of the event", log_odds_ratios(self._record, at).ravel()
        return EffectEstimates(title, self.model.endog_names, names, values, covariance, clusters)

    def conf_int(self, alpha: float = 0.05, times: Numbers | None = None) -> pd.DataFrame:
        """Intervals at level 1 − ``alpha`` for `effects`, not for ``params``; see `effect_estimates`."""
        return self.effect_estimates(times).conf_int(alpha)

    def plot(self, ax: "Axes | None" = None, *, columns: str | Iterable[str] | None = None) -> "Axes":
        """Draw the weights of ``columns`` or terms (by default, all) at each time point, and return the axes."""
        from ..results.report.effect_figures import mtlr_weights

        return mtlr_weights(self, columns, ax)

    def summary(self) -> Summary:
        """The rows, the grid and the penalty; each term's effect early, midway and late, and its test."""
        record, points = self._record, self.time_points
        count = len(record.candidates)
        chosen = {0: ", taken from the data", 1: ""}.get(count, f", chosen from {count} by cross-validation")
        rule = "by the share after the censoring" if record.partial_credit else "in full, as in R"
        smooth = f"; smooth = {record.smooth:g}" * (record.smooth > 0)
        facts = [
            *self._facts(),
            ("Time points:", f"{len(points)}, from {points[0]:.4g} to {points[-1]:.4g}"),
            ("Penalty:", f"C1 = {record.C1:g}{chosen}{smooth}"),
            ("Censoring:", f"a censored row's own interval counts {rule}"),
        ]
        statistics = [("Log-likelihood:", f"{record.llf:.2f}"), self._concordance_line()]
        tables = [self._effect_table()] if len(record.scale) else []
        return Summary("Multi-task logistic regression", facts, tables, statistics, self._notes())

    def _effect_table(self) -> Table:
        with np.errstate(over="ignore"):
            ratios = np.exp(self.effects())
        cells = [[name, *map(number, row), "", "", ""] for name, *row in ratios.itertuples()]
        tests = self.wald_test_terms().to_numpy()
        for columns, (chisq, df, p) in zip(self._design.terms.values(), tests, strict=True):
            if columns:
                cells[columns[0]][-3:] = number(chisq), f"{df:g}", p_value(p)
        header = ["", *(f"by {time:.4g}" for time in ratios.columns), "chisq", "df", "p"]
        return Table(header, cells, "Odds ratio of the event early, midway and late, per unit")

    def _notes(self) -> list[str]:
        notes = []
        if len(self._record.scale):
            notes.append("Odds ratios are at the mean covariates, and the penalty shrinks them toward 1.")
            notes.append("Each term's test, that it has no effect at any time, is unpenalised.")
        if len(self._record.scale) and not self._tests.df.any():
            notes[-1] = (
                f"No tests: they need {EVENTS_PER_COEFFICIENT // 2} events per column, at most {MAX_COLUMNS} "
                "columns, and time points within follow-up."
            )
        elif np.isnan(self._tests.statistics[self._tests.df > 0]).any():
            notes.append("A term has no test unless there are more clusters than its degrees of freedom.")
        if not self.converged:
            notes.append("The fit did not reach a finite optimum.")
        return notes

    def _effect_times(self, times: Numbers | None) -> tuple[pd.Index, Floats]:
        labels, at = read_numbers(self._record.quartiles if times is None else times, "times")
        return labels, tie_to(at[0], self._step_times)

    def _effect_covariance(self, times: Floats) -> Floats:
        return self._information.error_covariance(gradients(self._record, times))

    def _kept(self, name: str, what: str) -> Any:
        if (value := getattr(self._errors, name)) is None:
            raise UnsupportedError(
                f"This result holds no {what}: a Dask fit has none, and nor has the file of a large fit. A file has "
                "bse only if every interval has 5 events, or with exact=True. Fit the model to a frame in memory."
            )
        return value

    @property
    def _robust(self) -> bool:
        clustered = "cluster" in self._sample.arguments or bool(self._design.coding.plan.cluster)
        return super()._robust or clustered

    def _labelled(self, values: Floats) -> pd.DataFrame:
        values = np.where(np.append(True, np.isfinite(self._record.scale)), values, np.nan)
        columns = ["Bias", *self._design.column_names]
        return pd.DataFrame(values, pd.Index(self.time_points, name="time"), columns)

    def _standard_errors(self) -> Floats:
        return np.sqrt(self._covariance.diagonal()).reshape(-1, len(self._record.weights)).T

    @cached_property
    def _errors(self) -> StandardErrors:
        size = self._record.weights.size
        if size**2 * (self.nobs + 3 * size) > _QUICK:
            return StandardErrors()
        effects = self._effect_covariance(self._effect_times(None)[1])
        return StandardErrors(self._standard_errors(), self.df_model, effects, self.model._units.n_clusters)

    @cached_property
    def _information(self) -> Information:
        model, record = self.model, self._record
        penalties = np.array([record.C1, record.smooth]) / model._spells.per_subject
        return Information(self._plan, model._rows, model._units, record.weights, *penalties)

    @cached_property
    def _covariance(self) -> Floats:
        covariance, record = self._information.weight_covariance(), self._record
        if not record.normalize:
            # The reported biases are at x = 0, and the fitted ones at the centre.
            size, centre = len(record.weights), np.where(np.isfinite(record.scale), record.centre, 0)
            for side in (covariance, covariance.T):
                parts = side[size:].reshape(len(centre), size, len(side))
                side[:size] -= np.tensordot(centre[centre != 0], parts[centre != 0], 1)
        return covariance

    @cached_property
    def _tests(self) -> TermTests:
        model = self.model
        rows, units = model._rows, model._units
        events = rows.weights[rows.response.status > 0].sum()
        return term_tests(self._plan, lambda plan: plan.in_memory(rows), units, self._design.terms, events)

    def _linear_part(self) -> LinearPart:
        record = self._record
        logits = log_weights(record.weights).T
        return LinearPart(
            logits[0], logits[None, 1:], lambda x: (x - record.centre) / record.scale, record.normalize
        )

    def _with_slopes(self, slopes: Floats) -> dict[str, Any]:
        weights = np.column_stack([self._record.weights[:, 0], -np.diff(slopes[0]).T])
        # From one time point to the next, a weight's variance grows by the squares of the same rows' values.
        errors = replace(self._errors, values=None)
        return {"_record": replace(self._record, weights=weights), "_errors": errors}

    def _probabilities(self, covariates: Covariates) -> Floats:
        x = with_ones(covariates.exog.T, self._record.centre, self._record.scale)
        return conditional(log_weights(self._record.weights) @ x)[1].T

    def _risk(self, covariates: Covariates) -> Floats:
        return self._record.risks(covariates.exog.T)

    def _training_risk(self) -> Floats:
        return self._record.risks(self.model._columns)
