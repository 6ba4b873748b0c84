"""A fitted linear MTLR, labelled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import UnsupportedError
from ..formula import Covariates
from ..numerics.arrays.types import Floats
from ..numerics.risk.ties import tie_to
from ..results.inference.hypotheses import ChiSquared, chi_squared_table
from ..results.prediction.arguments import read_numbers
from ..results.regression import RegressionResults
from ..results.report.summary import Summary, Table, number, p_value
from ..results.saving.blurred_intervals import LinearPart
from .discrete.likelihood import conditional, log_weights
from .discrete.results import IntervalResults
from .fitting.estimation import MTLRRecord
from .fitting.kernel import with_ones
from .fitting.problem import FitPlan
from .inference.covariance import Information
from .inference.effects import log_odds_ratios
from .inference.term_tests import EVENTS_PER_COEFFICIENT, MAX_COLUMNS, TermTests, term_tests

#: Up to this many multiplications, about a second's worth, a fit is saved with its standard errors.
_QUICK = 3e9


@dataclass(frozen=True)
class StandardErrors:
    """The standard errors of the weights as they are saved: None for a large fit."""

    values: Floats | None


class MTLRResults(IntervalResults):
    """A fitted multi-task logistic regression; see `survform.mtlr`."""

    _kind = "mtlr"
    _saved = RegressionResults._saved | {
        "_record": MTLRRecord,
        "_tests": TermTests,
        "_errors": StandardErrors,
    }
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
        return pd.Series(
            record.validation_losses, pd.Index(record.candidates, name="C1"), name="loss"
        ).sort_index()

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
        if self._model is not None:
            return self._labelled(self._standard_errors())
        if self._errors.values is None:
            raise UnsupportedError(
                "This result holds no standard errors: a Dask fit has none, and a file has none if the fit is "
                "large, or if an interval has under 5 events and exact=True was not given. "
                "Fit the model to a frame in memory, and read bse there."
            )
        return self._labelled(self._errors.values)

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

    def effects(self, times: Any = None) -> pd.DataFrame:
        """The log odds ratio of the event by each time, per unit of each column, at the mean covariates.

        That is the derivative of logit P(T ≤ t | x). The default times are the quartiles of the event times.
        """
        record = self._record
        labels, at = read_numbers(record.quartiles if times is None else times, "times")
        effects = log_odds_ratios(record, tie_to(at[0], self._step_times))
        return pd.DataFrame(effects, pd.Index(self._design.column_names), labels)

    def plot(self, ax: Any = None, *, columns: Any = None) -> Any:
        """Draw the weights of ``columns`` or terms (by default, all) at each time point, and return the axes."""
        from ..results.report.effect_figures import mtlr_weights

        return mtlr_weights(self, columns, ax)

    def summary(self) -> Summary:
        """The rows, the grid and the penalty; each term's effect early, midway and late, and its test."""
        record, points = self._record, self.time_points
        count = len(record.candidates)
        chosen = {0: ", taken from the data", 1: ""}.get(count, f", chosen from {count} by cross-validation")
        rule = "by the share after the censoring" if record.partial_credit else "in full, as in R"
        facts = [
            *self._facts(),
            ("Time points:", f"{len(points)}, from {points[0]:.4g} to {points[-1]:.4g}"),
            (
                "Penalty:",
                f"C1 = {record.C1:g}{chosen}" + f"; smooth = {record.smooth:g}" * (record.smooth > 0),
            ),
            ("Censoring:", f"a censored row's own interval counts {rule}"),
        ]
        statistics = [("Log-likelihood:", f"{record.llf:.2f}"), self._concordance_line()]
        tables = [self._effect_table()] if len(record.scale) else []
        return Summary("Multi-task logistic regression", facts, tables, statistics, self._notes())

    def _effect_table(self) -> Table:
        with np.errstate(over="ignore"):
            ratios = np.exp(self.effects())
        cells = [
            [name, *map(number, row), "", "", ""]
            for name, row in zip(ratios.index, ratios.to_numpy(), strict=True)
        ]
        for columns, (chisq, df, p) in zip(
            self._design.terms.values(), self.wald_test_terms().to_numpy(), strict=True
        ):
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

    def _labelled(self, values: Floats) -> pd.DataFrame:
        values = np.where(np.append(True, np.isfinite(self._record.scale)), values, np.nan)
        return pd.DataFrame(
            values, pd.Index(self.time_points, name="time"), ["Bias", *self._design.column_names]
        )

    def _standard_errors(self) -> Floats:
        return np.sqrt(self._covariance.diagonal()).reshape(-1, len(self._record.weights)).T

    @cached_property
    def _errors(self) -> StandardErrors:
        size = self._record.weights.size
        quick = size**2 * (self.nobs + 3 * size) <= _QUICK
        return StandardErrors(self._standard_errors() if quick else None)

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
        logits = np.pad(record.weights[::-1].cumsum(axis=0)[::-1].T, ((0, 0), (0, 1)))
        return LinearPart(
            logits[0], logits[None, 1:], lambda x: (x - record.centre) / record.scale, record.normalize
        )

    def _with_slopes(self, slopes: Floats) -> dict[str, Any]:
        weights = np.column_stack([self._record.weights[:, 0], -np.diff(slopes[0]).T])
        # From one time point to the next, a weight's variance grows by the squares of the same rows' values.
        return {"_record": replace(self._record, weights=weights), "_errors": StandardErrors(None)}

    def _probabilities(self, covariates: Covariates) -> Floats:
        x = with_ones(covariates.exog.T, self._record.centre, self._record.scale)
        return conditional(log_weights(self._record.weights) @ x)[1].T

    def _risk(self, covariates: Covariates) -> Floats:
        return self._record.risks(covariates.exog.T)

    def _training_risk(self) -> Floats:
        return self._record.risks(self.model._columns)
