"""A fitted linear MTLR, labelled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import UnsupportedError
from ..formula import Covariates
from ..numerics.arrays.blocks import shared_threads
from ..numerics.arrays.types import Floats, Ints
from ..numerics.risk.ties import tie_to
from ..results.inference.estimates import EffectEstimates
from ..results.inference.hypotheses import ChiSquared, chi_squared_table
from ..results.prediction.arguments import Numbers, read_numbers
from ..results.regression import RegressionResults
from ..results.report.summary import Summary
from ..results.saving.blurred_intervals import LinearPart
from .discrete.likelihood import conditional, time_scores
from .discrete.results import Cause, IntervalResults
from .fitting.estimation import MTLRRecord
from .fitting.kernel import with_ones
from .fitting.problem import FitPlan
from .inference.covariance import Information
from .inference.effects import gradients, log_odds_ratios
from .inference.term_tests import TermTests, term_tests, tests_by_cause
from .summary import event_name, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Up to this many multiplications, about a second's worth, a fit is saved with its standard errors.
_QUICK = 3e9


@dataclass(frozen=True)
class StandardErrors:
    """What is saved of the information matrix, which is nothing for a large fit.

    ``values`` are the weights' standard errors, and ``effects`` the covariance of the default effects: those on
    any event, and then on each of several causes.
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

        With ``normalize=True`` the weights are those of the standardised columns. Where causes compete,
        each has such a matrix, as in ``params.loc[cause]``.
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
        return self._labelled(self._design.reported(errors))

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
        labels = pd.concat(dict.fromkeys(params.columns, params.iloc[:, :0])).index
        places = (np.arange(params.shape[1])[:, None] * len(params) + self._by_cause).ravel()
        known = params.notna().to_numpy().T.ravel()
        covariance = self._design.reported(self._covariance[np.ix_(places, places)])
        return pd.DataFrame(np.where(known & known[:, None], covariance, np.nan), labels, labels)

    def wald_test_terms(self, *, cause: Cause = None) -> pd.DataFrame:
        """For each term, the test that its effect is zero at all times: ``chisq``, ``df`` and ``p``.

        It is a Wald test in an unpenalised fit, where each column's weights are a mix of up to three smooth
        shapes over time, so it does not depend on ``C1``, ``smooth`` or ``normalize``. With ``cause``, the test
        is of the effect on that cause's hazard among the event-free, and without it, of the effect on any cause.
        """
        count, state = len(self._design.terms), self._effect_state(cause)
        own = slice(state * count, (state + 1) * count)
        tests = map(ChiSquared, self._tests.statistics[own].tolist(), self._tests.df[own].tolist())
        return chi_squared_table(dict(zip(self._design.terms, tests, strict=True)))

    def effects(self, times: Numbers | None = None, *, cause: Cause = None) -> pd.DataFrame:
        """The log odds ratio of the event by each time, per unit of each column, at the mean covariates.

        That is the derivative of logit P(T ≤ t | x). The default times are the quartiles of the event times.
        With ``cause``, the probability is that cause's cumulative incidence.
        """
        labels, at = self._effect_times(times)
        effects = log_odds_ratios(self._record, at, self._effect_state(cause))
        return pd.DataFrame(effects, pd.Index(self._design.column_names), labels)

    def effect_estimates(self, times: Numbers | None = None, *, cause: Cause = None) -> EffectEstimates:
        """`effects` as ``params``, with ``bse``, ``pvalues``, ``conf_int()`` and tests; ``summary_col`` takes them.

        At one time they are named by the columns, and otherwise like ``"age by 365"``. The errors include the
        penalty's bias, so that the intervals cover the true effects. Under a heavy penalty they are therefore
        wide, and `wald_test_terms` is the sharper test. A loaded result has them at the default times.
        """
        (labels, at), names = self._effect_times(times), list(self._design.column_names)
        if len(at) > 1:
            names = [f"{name} by {time:.4g}" for name in names for time in labels]
        state = self._effect_state(cause)
        if self._model is None and times is None:
            own = slice(state * len(names), (state + 1) * len(names))
            covariance, clusters = self._kept("effects", "intervals")[own], self._errors.n_clusters
        else:
            covariance, clusters = self._effect_covariance(at, state), self.model._units.n_clusters
        title = f"Log odds ratios of {event_name(cause)}"
        values = log_odds_ratios(self._record, at, state).ravel()
        covariance = self._design.reported(covariance)
        return EffectEstimates(title, self.model.endog_names, names, values, covariance, clusters)

    def conf_int(
        self, alpha: float = 0.05, times: Numbers | None = None, *, cause: Cause = None
    ) -> pd.DataFrame:
        """Intervals at level 1 − ``alpha`` for `effects`, not for ``params``; see `effect_estimates`."""
        return self.effect_estimates(times, cause=cause).conf_int(alpha)

    def plot(
        self, ax: "Axes | None" = None, *, columns: str | Iterable[str] | None = None, cause: Cause = None
    ) -> "Axes":
        """Draw the weights of ``columns`` or terms at each time point, and return the axes.

        By default all columns are drawn, for every cause.
        """
        from ..results.report.effect_figures import mtlr_weights

        return mtlr_weights(self, columns, self._effect_state(cause), ax)

    def summary(self) -> Summary:
        """The rows, the grid and the penalty; each term's effect early, midway and late, and its test."""
        return summarise(self)

    def _effect_times(self, times: Numbers | None) -> tuple[pd.Index, Floats]:
        labels, at = read_numbers(self._record.quartiles if times is None else times, "times")
        return labels, tie_to(at[0], self._step_times)

    def _effect_state(self, cause: Cause) -> int:
        """0 for any event, which a lone cause is too; otherwise the cause's number."""
        return 0 if cause is None else self._state_of(cause) * bool(self._record.intervals.causes)

    def _effect_covariance(self, times: Floats, state: int) -> Floats:
        return self._information.error_covariance(gradients(self._record, times, state))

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
        index = pd.Index(self.time_points, name="time")
        if causes := self._record.intervals.causes:
            index = pd.MultiIndex.from_product([pd.Index(causes, name="cause"), index])
        return pd.DataFrame(values[self._by_cause], index, columns)

    @property
    def _by_cause(self) -> Ints:
        """The rows of the record's weights, cause by cause."""
        return np.arange(len(self._record.weights)).reshape(len(self.time_points), -1).T.ravel()

    def _standard_errors(self) -> Floats:
        return np.sqrt(self._covariance.diagonal()).reshape(-1, len(self._record.weights)).T

    @cached_property
    def _errors(self) -> StandardErrors:
        size = self._record.weights.size
        if size**2 * (self.nobs + 3 * size) > _QUICK:
            return StandardErrors()
        times, states = self._effect_times(None)[1], range(1 + len(self._record.intervals.causes))
        effects = np.vstack([self._effect_covariance(times, state) for state in states])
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
        model, terms, grid = self.model, self._design.terms, self._record.intervals
        rows, y = model._rows, model._rows.response
        if not self._testable:
            return TermTests.none(len(terms) * (1 + len(grid.causes)))
        events = np.bincount(y.status > 0 if y.state is None else y.state, rows.weights, 1 + grid.n_causes)
        with shared_threads(np.inf):
            joint = term_tests(
                self._plan, lambda plan: plan.in_memory(rows), model._units, terms, events[1:].tolist()
            )
            return sum(tests_by_cause(self._plan, rows, model._spells.sampling, model._options, terms), joint)

    def _linear_part(self) -> LinearPart:
        record = self._record
        logits = record.coefficients.T
        return LinearPart(
            logits[0], logits[None, 1:], lambda x: (x - record.centre) / record.scale, record.normalize
        )

    def _with_slopes(self, slopes: Floats) -> dict[str, Any]:
        record = self._record
        weights = np.column_stack([record.weights[:, 0], time_scores(slopes[0].T, record.intervals.n_causes)])
        # From one time point to the next, a weight's variance grows by the squares of the same rows' values.
        errors = replace(self._errors, values=None)
        return {"_record": replace(record, weights=weights), "_errors": errors}

    def _probabilities(self, covariates: Covariates) -> Floats:
        x = with_ones(covariates.exog.T, self._record.centre, self._record.scale)
        return conditional(self._record.coefficients @ x)[1].T

    def _risk(self, covariates: Covariates) -> Floats:
        return self._record.risks(covariates.exog.T)

    def _training_risk(self) -> Floats:
        return self._record.risks(self.model._columns)
