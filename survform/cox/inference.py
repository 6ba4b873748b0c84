"""What every fit of a partial likelihood reports: hazard ratios, the global tests and the summary."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..numerics.arrays.blocks import meanwhile, shared_threads
from ..results.inference.coefficients import CoefficientResults
from ..results.inference.hypotheses import ChiSquared, chi_squared_table
from ..results.report.summary import Summary, Table
from .estimation import covariance_of, tests_at_start
from .record import AtStart, CoxRecord


class PartialLikelihoodResults(CoefficientResults):
    """A fit whose model is a `CoxProblem`."""

    _record: CoxRecord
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
        A penalised fit has no score test.
        """
        return chi_squared_table(self._global_tests())

    def _global_tests(self) -> dict[str, ChiSquared]:
        record, start = self._record, self._at_start
        df, valid = (
            self.df_model,
            self._testable and not (self._robust or getattr(self, "_overfitting", None)),
        )
        tests = {
            "Likelihood ratio": ChiSquared(2 * (record.llf - start.loglik), df, valid=valid),
            "Wald": replace(self._inference.joint_test(range(len(record.params)), record.init), df=df),
        }
        if self._record.penalised is None:
            tests["Score"] = ChiSquared(start.score, df, valid=valid)
        if start.robust_score is not None:
            tests["Robust score"] = ChiSquared(start.robust_score, df, valid=self._testable)
        return tests

    def plain_sandwich(self) -> Self:
        model, record = self.model._as_plain(), self._record
        covariance = covariance_of(model, self._coefficients, record.model_covariance)
        plain = replace(record, covariance=covariance, n_clusters=model._n_clusters, t_df=None)
        return type(self)(model, plain)

    @cached_property
    def _at_start(self) -> AtStart:
        """The model at the start, which the global tests compare the fit with."""
        if self._record.penalised is not None:
            init, state = self._record.init, self.model._likelihood.state
            null = state(0 * init).loglik
            return AtStart(null, state(init).loglik if init.any() else null, np.nan, None)
        return tests_at_start(self.model, self._record)

    @property
    def llnull(self) -> float:
        """The log-likelihood without covariates."""
        return self._at_start.llnull

    def summary(self, alpha: float = 0.05) -> Summary:
        """The coefficients with intervals at level 1 − ``alpha``, and the fit's statistics."""
        record, notes = self._record, self._notes()
        with shared_threads(self.nobs * len(record.params)):
            # A robust score test goes first: beside the concordance it would hold more than the design matrix does.
            _ = self._robust and self._at_start
            tests = meanwhile(lambda: self._at_start)
            _ = self.concordance.se, tests()
        facts = [*self._facts(), ("Ties:", record.ties.capitalize()), *self._variance_facts()]
        statistics = [
            self._concordance_line(),
            ("Log-likelihood:", f"{self.llf:.2f} (null {self.llnull:.2f})"),
        ]
        if self.df_model and self._testable:
            statistics += [(f"{name} test:", str(test)) for name, test in self._global_tests().items()]
        if self._robust:
            notes.append("The likelihood-ratio and plain score tests assume independent rows.")
        if record.init.any():
            notes.append("The global tests are against the coefficients given as init.")
        return Summary(self._title, facts, self._tables(alpha), statistics, notes)

    def _tables(self, alpha: float) -> list[Table]:
        return [self._coefficient_table(alpha, self._ratio)]

    @property
    def _bic_size(self) -> float:
        return (self._level_counts.totals or [self.nevents])[-1]
