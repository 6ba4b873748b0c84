"""The fitted Cox model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import UnsupportedError, check_choice, listed
from ..formula import Covariates
from ..metrics.harrell_uno import Concordance, score_pairs
from ..numerics.arrays.grouped import group_sums
from ..numerics.arrays.linear import linear_predictor
from ..numerics.arrays.types import Floats
from ..numerics.concordance.pairs import Pairs
from ..results.curves.survival import StepCurves
from ..results.inference.coefficients import CoefficientResults
from ..results.inference.hypotheses import ChiSquared, chi_squared_table
from ..results.prediction.decorators import by_partition
from ..results.regression import SurvivalResults
from ..results.report.labels import group_labels
from ..results.report.summary import Summary
from . import predict
from .curves import bands
from .curves.baseline import Baseline, ProportionalCurves
from .curves.timeline import BaselineTimes
from .diagnostics import residuals
from .diagnostics.zph import ProportionalHazardsTest, Transform, zph
from .estimation import covariance_of, tests_at_start
from .likelihood.partial import State
from .record import AtStart, CoxRecord, Reference

_RESIDUALS = ("martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas")


class CoxResults(CoefficientResults, SurvivalResults):
    """A fitted Cox model; see :func:`survform.coxph`."""

    _kind = "coxph"
    _saved = CoefficientResults._saved | {
        "_record": CoxRecord,
        "_steps": Baseline | None,
        "_reference": Reference,
        "_at_start": AtStart,
    }
    _title, _ratio = "Cox proportional hazards model", "hazard ratio"

    _record: CoxRecord

    @property
    def hazard_ratios(self) -> pd.Series:
        """exp(β). For their intervals take ``np.exp(fit.conf_int())``."""
        with np.errstate(over="ignore"):
            return np.exp(self.params).rename(self._ratio)

    @property
    def tests(self) -> pd.DataFrame:
        """The global likelihood-ratio, Wald and score tests: ``chisq``, ``df`` and ``p``.

        With a robust variance the likelihood-ratio and plain score statistics have no p-value.
        """
        return chi_squared_table(self._global_tests())

    def _global_tests(self) -> dict[str, ChiSquared]:
        record, start = self._record, self._at_start
        df, valid = self.df_model, not record.robust
        tests = {
            "Likelihood ratio": ChiSquared(2 * (record.llf - start.loglik), df, valid=valid),
            "Wald": replace(self._wald(range(len(record.params)), record.init), df=df),
            "Score": ChiSquared(start.score, df, valid=valid),
        }
        if start.robust_score is not None:
            tests["Robust score"] = ChiSquared(start.robust_score, df)
        return tests

    def plain_sandwich(self) -> Self:
        model, record = self.model._as_plain(), self._record
        covariance = covariance_of(model, self._coefficients, record.model_covariance)
        return type(self)(
            model, replace(record, covariance=covariance, n_clusters=model._n_clusters, t_df=None)
        )

    @cached_property
    def _at_start(self) -> AtStart:
        """The model at the start, which the global tests compare the fit with."""
        return tests_at_start(self.model, self._record)

    @property
    def llnull(self) -> float:
        """The log-likelihood without covariates."""
        return self._at_start.llnull

    @cached_property
    def concordance(self) -> Concordance:
        """Harrell's C on the training rows, within strata, with ``estimate`` and ``se``."""
        model, frame = self.model, self.model._frame
        likelihood, sets = model._likelihood, model._likelihood.sets
        risk = likelihood.ranking(self._coefficients)
        # The event times' numbers order the rows as the times do, and are already ranks.
        pairs = Pairs(
            sets.exit,
            sets.event,
            sets.entry,
            weights=likelihood.weights,
            strata=model._from_rows(frame.strata),
        )
        if self._design.time_terms:
            # A row's risk then changes, so each risk set is compared within itself.
            pairs = replace(pairs, strata=sets.exit - 1)
        return score_pairs(pairs, risk, frame.sampling, model._source)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The coefficients with intervals at level 1 − ``alpha``, and the fit's statistics."""
        record, notes = self._record, self._notes()
        facts = [*self._facts(), ("Ties:", record.ties.capitalize()), *self._variance_facts()]
        statistics = [
            self._concordance_line(),
            ("Log-likelihood:", f"{self.llf:.2f} (null {self.llnull:.2f})"),
        ]
        if self.df_model:
            statistics += [(f"{name} test:", str(test)) for name, test in self._global_tests().items()]
        if record.robust:
            notes.append("The likelihood-ratio and plain score tests assume independent rows.")
        if record.init.any():
            notes.append("The global tests are against the coefficients given as init.")
        return Summary(self._title, facts, [self._coefficient_table(alpha, self._ratio)], statistics, notes)

    def residuals(self, kind: str = "martingale", *, weighted: bool | None = None) -> Any:
        """Residuals, labelled by the data's index: R's ``residuals.coxph``.

        Parameters
        ----------
        kind : {"martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas"}
            The first two give a Series, and the others a frame with a column per coefficient. Schoenfeld
            residuals, plain or scaled (also "scaled_schoenfeld"), have a row per event, by stratum and time.
        weighted : bool, optional
            Multiply by the case weights. By default only dfbeta and dfbetas are.
        """
        kind = "scaledsch" if kind == "scaled_schoenfeld" else kind
        check_choice("kind", kind, _RESIDUALS)
        if self._record.ties == "exact" and kind not in _RESIDUALS[:2]:
            raise UnsupportedError(f'ties="exact" has no {kind} residuals. Fit with ties="efron" for them.')
        rows, values = residuals.of_kind(
            self, kind, kind.startswith("dfbeta") if weighted is None else weighted
        )
        index = self.model._frame.index[rows]
        if values.ndim == 1:
            return pd.Series(values, index, name=kind, copy=False)
        return pd.DataFrame(values, index, pd.Index(self._names), copy=False)

    def zph(self, transform: Transform = "km", terms: bool = True) -> ProportionalHazardsTest:
        """Test proportional hazards: R's ``cox.zph``. The tests are in the result's ``table``.

        Parameters
        ----------
        transform : {"km", "rank", "identity", "log"} or function
            The scale g(t) on which an effect may drift.
        terms : bool
            Test each term; False tests each column.
        """
        self._refuse_tt("zph")
        return zph(self, transform, terms)

    def baseline(self, centered: bool = True) -> pd.DataFrame:
        """The cumulative baseline hazard at every stop time: R's ``basehaz``.

        The columns are ``time``, ``cumhaz``, ``survival`` and, if there are any, ``strata``. As in R the
        curve is that of ``reference.means``; ``centered=False`` gives the curve at x = 0.
        """
        steps, reference = self._baseline("baseline"), self._reference
        level = reference.offset + (reference.means @ self._coefficients if centered else 0.0)
        with np.errstate(over="ignore", divide="ignore"):
            cumhaz = np.exp(np.log(steps.cumulative) + (level - steps.anchor).take(steps.segments.codes))
        frame = pd.DataFrame({"time": steps.time, "cumhaz": cumhaz, "survival": np.exp(-cumhaz)})
        if self._design.n_strata:
            names = list(group_labels(self._design.coding.strata))
            frame["strata"] = pd.Categorical.from_codes(steps.segments.codes, names)
        return frame

    @by_partition
    def predict(
        self, newdata: Any = None, type: str = "lp", *, se_fit: bool = False, reference: str | None = None
    ) -> Any:
        """R's ``predict.coxph``, for ``newdata`` or else the rows that were fitted.

        Parameters
        ----------
        type : {"lp", "risk", "terms", "expected", "survival"}
            xβ, its exponential, or each term's part of it; or the expected events in each row's own
            follow-up and exp(−expected), for which ``newdata`` needs the time columns.
        se_fit : bool
            Return a frame with the columns ``fit`` and ``se``; for "terms", a column per term under each.
        reference : {"strata", "sample", "zero"}, optional
            The x that xβ is measured from: the stratum's mean (the default), ``reference.means`` (the default
            for "terms"), or zero.
        """
        self._refuse_tt("predict")
        return predict.predict(self, newdata, type, se_fit, reference)

    def survfit(
        self,
        newdata: Any = None,
        *,
        id: Any = None,
        given: float | None = None,
        conf_type: str = "log",
        conf_int: float = 0.95,
    ) -> StepCurves:
        """Curves with confidence bands, one for each row of ``newdata``: R's ``survfit.coxph``.

        Parameters
        ----------
        newdata : frame, optional
            By default ``reference.means``, once in each stratum.
        id : column name or array, optional
            Join the start-stop rows of each id, in their order, into one curve along its covariates' path.
        given : float, optional
            Condition on survival to this time.
        conf_type, conf_int
            The scale and level of the bands, as in ``sf.survfit``.
        """
        return bands.row_curves(self, self._baseline("survfit"), newdata, id, given, conf_type, conf_int)

    def standardize(
        self,
        data: Any,
        by: str | None = None,
        *,
        times: Any = None,
        weights: Any = None,
        id: Any = None,
        conf_type: str = "log",
        conf_int: float = 0.95,
    ) -> StepCurves:
        """The mean of the curves of the population ``data``, with everyone set to each value of ``by`` in turn.

        The bands carry the uncertainty of the coefficients and the baseline, and take the population as fixed.

        Parameters
        ----------
        times : list, optional
            Compute the curves only at these times. They then have no quantiles or restricted means.
        weights, id : column name, array or False, optional
            The population's weights and subjects; by default those of the fit, found in ``data``. Of a subject's
            start-stop rows only the first counts. With False, every row counts once.
        conf_type, conf_int
            The scale and level of the bands, as in ``sf.survfit``.
        """
        from .curves.standardize import standardize

        baseline, scale = self._baseline("standardize"), {"conf_type": conf_type, "conf_int": conf_int}
        return standardize(self, baseline, data, by, times, (weights, id), **scale)

    @cached_property
    def _state(self) -> State:
        """The training rows' risks and each event time's terms, at the estimate."""
        return self.model._likelihood.state(self._coefficients)

    @cached_property
    def _timeline(self) -> BaselineTimes:
        """The training rows' stop times, with their counts and the baseline's variance."""
        return BaselineTimes(self)

    @cached_property
    def _steps(self) -> Baseline | None:
        """The baseline hazard as arrays; None with ``tt()`` terms."""
        if self._design.time_terms:
            return None
        timeline, state = self._timeline, self._state
        grid = timeline.grid
        anchor = np.broadcast_to(state.shift + self.model._center @ self._coefficients, len(grid.segments))
        return Baseline(grid.time, grid.segments.bounds, timeline.spread(state.terms.hazard), anchor)

    @cached_property
    def _reference(self) -> Reference:
        """The means that predictions are measured from."""
        return predict.find_reference(self)

    @cached_property
    def _strata_means(self) -> Floats:
        """The weighted mean of x in each stratum; without strata, in all the rows."""
        exog, weights = self.model._likelihood.exog, self.model._likelihood.weights
        strata = self.model._from_rows(self.model._frame.strata)
        strata = np.zeros(len(exog), dtype=np.intp) if strata is None else strata
        sums = group_sums(strata, exog if weights is None else exog * weights[:, None])
        return sums / np.bincount(strata, weights)[:, None] + self.model._center

    @property
    def _bic_size(self) -> float:
        return (self._level_counts.totals or [self.nevents])[-1]

    def _refuse_tt(self, feature: str) -> None:
        if self._design.time_terms:
            raise self._tt_error(feature)

    def _tt_error(self, feature: str) -> UnsupportedError:
        return UnsupportedError(
            f"{feature} is not available with {listed(self._design.time_terms)}, whose value changes over "
            "time. Cut follow-up with sf.survsplit and use an ordinary term instead."
        )

    def _baseline(self, feature: str) -> Baseline:
        if self._steps is None:
            raise self._tt_error(feature)
        return self._steps

    def _log_risk(self, covariates: Covariates) -> Floats:
        """xβ + offset, with no centring."""
        values = linear_predictor(covariates.exog, self._coefficients)
        return values if covariates.offset is None else values + covariates.offset

    def _risk(self, covariates: Covariates) -> Floats:
        self._refuse_tt("A prediction")
        return self._log_risk(covariates) - self._reference.means @ self._coefficients

    def _curves(self, covariates: Covariates) -> ProportionalCurves:
        return self._baseline("A predicted curve").curves(self._log_risk(covariates), covariates.strata)

    def _drawn_times(self, end: float) -> tuple[Floats, bool]:
        times = np.unique(np.append(self._baseline("A predicted curve").time, 0.0))
        times = times[times <= end]
        # No figure resolves more steps than these.
        return np.append(times[: -1 : 1 + len(times) // 4000], end), True

    def _for_given(self, curves: ProportionalCurves, since: Floats) -> ProportionalCurves:
        return curves.near(since, self._baseline("A predicted curve").two_sided)

    def _portable(self) -> Self:
        copy = super()._portable()
        if self._model is not None and self._design.n_strata and not self._design.time_terms:
            vars(copy)["_strata_means"] = self._strata_means
        return copy
