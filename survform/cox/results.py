"""The fitted Cox model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, get_args, overload

import numpy as np
import pandas as pd

from ..errors import UnsupportedError, check_choice
from ..metrics.harrell_uno import Concordance, score_pairs
from ..numerics.concordance.pairs import Pairs
from ..results.inference.hypotheses import ChiSquared, chi_squared_table
from ..results.regression import SurvivalResults
from ..results.report.summary import Summary
from ..results.saving.blurred_baseline import blurred_baseline
from .curves.baseline import Baseline
from .diagnostics import residuals
from .diagnostics.zph import ProportionalHazardsTest, Transform, zph
from .estimation import covariance_of, tests_at_start
from .predict import ProportionalPredictor
from .record import AtStart, CoxRecord, Reference

ByRow: TypeAlias = Literal["martingale", "deviance"]
ByColumn: TypeAlias = Literal["score", "schoenfeld", "scaledsch", "scaled_schoenfeld", "dfbeta", "dfbetas"]


class ProportionalResults(ProportionalPredictor):
    """What the results of `coxph` and `crr` share: the global tests, the summary, residuals and `zph`."""

    _saved = ProportionalPredictor._saved | {
        "_record": CoxRecord,
        "_steps": Baseline | None,
        "_reference": Reference,
        "_at_start": AtStart,
    }
    _title: str
    _ratio: str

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

    def _blurred(self) -> dict[str, Any]:
        return super()._blurred() | ({} if self._steps is None else blurred_baseline(self))

    def _global_tests(self) -> dict[str, ChiSquared]:
        record, start = self._record, self._at_start
        df, valid = self.df_model, not record.robust
        tests = {
            "Likelihood ratio": ChiSquared(2 * (record.llf - start.loglik), df, valid=valid),
            "Wald": replace(self._inference.joint_test(range(len(record.params)), record.init), df=df),
            "Score": ChiSquared(start.score, df, valid=valid),
        }
        if start.robust_score is not None:
            tests["Robust score"] = ChiSquared(start.robust_score, df)
        return tests

    def plain_sandwich(self) -> Self:
        model, record = self.model._as_plain(), self._record
        covariance = covariance_of(model, self._coefficients, record.model_covariance)
        plain = replace(record, covariance=covariance, n_clusters=model._n_clusters, t_df=None)
        return type(self)(model, plain)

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
        # Under tt() a row's risk changes, so each risk set is compared within itself.
        strata = sets.exit - 1 if self._design.time_terms else model._from_rows(frame.strata)
        # The event times' numbers order the rows as the times do, and are already ranks.
        pairs = Pairs(sets.exit, sets.event, sets.entry, weights=likelihood.weights, strata=strata)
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

    @overload
    def residuals(self, kind: ByRow = ..., *, weighted: bool | None = ...) -> pd.Series: ...
    @overload
    def residuals(self, kind: ByColumn, *, weighted: bool | None = ...) -> pd.DataFrame: ...
    def residuals(
        self, kind: str = "martingale", *, weighted: bool | None = None
    ) -> pd.Series | pd.DataFrame:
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
        check_choice("kind", kind, get_args(ByRow) + get_args(ByColumn))
        if self._record.ties == "exact" and kind not in get_args(ByRow):
            raise UnsupportedError(f'ties="exact" has no {kind} residuals. Fit with ties="efron" for them.')
        weighted = kind.startswith("dfbeta") if weighted is None else weighted
        return residuals.of_kind(self._rows, kind, weighted)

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
        return zph(self._rows, transform, terms)

    @property
    def _bic_size(self) -> float:
        return (self._level_counts.totals or [self.nevents])[-1]


class CoxResults(ProportionalResults, SurvivalResults):
    """A fitted Cox model; see :func:`survform.coxph`."""

    _kind = "coxph"
    _title, _ratio = "Cox proportional hazards model", "hazard ratio"
