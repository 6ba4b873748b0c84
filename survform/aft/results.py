"""The fitted accelerated failure time model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..errors import UnsupportedError, check_choice
from ..formula import Covariates, Design
from ..numerics.arrays.linear import linear_predictor
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.optimize.newton import Optimum
from ..results.inference.coefficients import CoefficientResults
from ..results.inference.hypotheses import ChiSquared
from ..results.regression import SurvivalResults
from ..results.report.summary import Summary, Table, number
from . import predict, residuals
from .distributions import DISTRIBUTIONS, Distribution, ParametricCurves

if TYPE_CHECKING:
    from .model import AFT


@dataclass(frozen=True)
class AFTRecord:
    """What the fit found. ``params`` are the coefficients, then the log scales unless the scale is fixed."""

    dist: str
    params: Floats
    covariance: Floats
    model_covariance: Floats
    fixed_scale: float | None
    llf: float
    converged: bool
    iterations: int
    infinite: Bools
    robust: bool
    n_clusters: int
    #: What the terms of a prediction are measured from: the columns' means, or zero without an intercept.
    means: Floats
    #: The rows of each `Surv.status`.
    status_counts: Ints
    #: From zero, or any earlier time, to the last that was seen.
    time_range: tuple[float, float]
    #: Student's degrees of freedom, where ``covariance`` is the jackknife's.
    t_df: Floats | None = None


def has_intercept(design: Design) -> bool:
    """Whether the first column is the intercept, which belongs to no term."""
    return not any(0 in columns for columns in design.terms.values())


def parameter_names(design: Design, n_scales: int) -> list[str]:
    """The design's columns, then the log scales, as R's ``vcov`` names them."""
    scales = [f"Log(scale[{name}])" for name in design.strata_names] if n_scales > 1 else ["Log(scale)"]
    return [*design.column_names, *scales[:n_scales]]


class AFTResults(CoefficientResults, SurvivalResults):
    """A fitted accelerated failure time model; see :func:`survform.survreg`."""

    _kind = "survreg"
    _saved = CoefficientResults._saved | {"_record": AFTRecord, "llnull": float}

    _record: AFTRecord
    _optimum: Optimum

    def __init__(self, model: "AFT", record: AFTRecord, optimum: Optimum) -> None:
        super().__init__(model, record)
        vars(self)["_optimum"] = optimum

    def plain_sandwich(self) -> Self:
        return self.model._as_plain()._result_at(self._optimum)

    @property
    def _distribution(self) -> Distribution:
        """The error law and the time scale that ``dist`` names."""
        return DISTRIBUTIONS[self._record.dist]

    @cached_property
    def llnull(self) -> float:
        """The log-likelihood with only an intercept, the offset and the scales."""
        return self.model._null_loglik()

    @property
    def _width(self) -> int:
        return len(self._design.column_names)

    @property
    def _names(self) -> Sequence[str]:
        return parameter_names(self._design, len(self._record.params) - self._width)

    @property
    def _ratio(self) -> str | None:
        return "time ratio" if self._distribution.logged else None

    @property
    def _scales(self) -> Floats:
        fixed = self._record.fixed_scale
        return np.exp(self._record.params[self._width :]) if fixed is None else np.array([fixed])

    @property
    def scale(self) -> Any:
        """σ: a number, or with ``strata()`` a Series. A Weibull's shape is 1 / σ."""
        if not self._design.n_strata:
            return float(self._scales[0])
        return pd.Series(self._scales, pd.Index(self._design.strata_names), name="scale")

    @property
    def time_ratios(self) -> pd.Series:
        """exp(β): the factor by which a unit of each covariate stretches every quantile of the time."""
        if not self._distribution.logged:
            raise UnsupportedError(
                f"dist={self._record.dist!r} models the time itself, so its params are differences in time, "
                'not ratios. For time ratios use dist="lognormal" or "loglogistic".'
            )
        with np.errstate(over="ignore"):
            return np.exp(self.params.iloc[int(has_intercept(self._design)) : self._width]).rename(
                self._ratio
            )

    def summary(self, alpha: float = 0.05) -> Summary:
        """The coefficients with intervals at level 1 − ``alpha``, and the fit's statistics."""
        record, facts, notes = self._record, self._facts(), self._notes()
        if record.status_counts[2:].any():
            right, exact, left, interval = (f"{count:,}" for count in record.status_counts)
            facts.append(
                ("Times:", f"{exact} exact; censored: {right} right, {left} left, {interval} interval")
            )
        statistics = [
            self._concordance_line(),
            ("Log-likelihood:", f"{self.llf:.2f} (null {self.llnull:.2f})"),
        ]
        if record.fixed_scale is not None:
            facts.append(("Scale:", f"fixed at {record.fixed_scale:g}"))
        elif len(self._scales) == 1:
            statistics.insert(0, ("Scale:", number(self._scales[0])))
        slopes = range(1, self._width)
        if has_intercept(self._design) and (df := int(self._estimated[slopes].sum())):
            ratio = ChiSquared(2 * (self.llf - self.llnull), df, valid=not record.robust)
            statistics.append(("Likelihood ratio test:", str(ratio)))
            statistics.append(("Wald test:", str(self._wald(slopes))))
        if record.robust:
            facts += self._variance_facts()
            notes.append("The likelihood-ratio test assumes independent rows.")
        else:
            statistics.append(("AIC:", f"{self.aic:.2f}"))
        family = (
            "accelerated failure time model" if self._distribution.logged else "regression of censored times"
        )
        return Summary(f"{self._distribution.title} {family}", facts, self._tables(alpha), statistics, notes)

    def _tables(self, alpha: float) -> list[Table]:
        """The covariates' effects; then the intercept and the log scales, whose exponentials are no ratios."""
        effects, others = self._coefficient_table(alpha, self._ratio), self._coefficient_table(alpha, None)
        if self._ratio is None:
            return [others]
        first = int(has_intercept(self._design))
        return [
            replace(effects, rows=effects.rows[first : self._width]),
            replace(others, rows=[*others.rows[:first], *others.rows[self._width :]]),
        ]

    def residuals(self, kind: str = "response", *, weighted: bool = False) -> Any:
        """Residuals, labelled by the data's index: R's ``residuals.survreg``.

        Parameters
        ----------
        kind : str
            "response", "deviance" and "working" give a Series. "dfbeta" and "dfbetas" give the change in each
            parameter that a row brings. "ldcase", "ldresp" and "ldshape" give the likelihood displacement
            from perturbing a row's weight, response and scale. "matrix" gives the row's log-likelihood ``g``
            with its derivatives by xβ (``dg``, ``ddg``), by log σ (``ds``, ``dds``) and by both (``dsg``).
        weighted : bool
            Multiply by the case weights.
        """
        check_choice("kind", kind, residuals.KINDS)
        frame = self.model._frame
        values = residuals.of_kind(self.model, self._optimum, kind)
        if weighted and frame.sampling.weights is not None:
            values = (values.T * frame.sampling.weights).T
        if values.ndim == 1:
            return pd.Series(values, frame.index, name=kind, copy=False)
        names = residuals.MATRIX_COLUMNS if kind == "matrix" else self._names
        return pd.DataFrame(values, frame.index, pd.Index(names), copy=False)

    def predict(
        self, newdata: Any = None, type: str = "response", *, se_fit: bool = False, p: Any = (0.1, 0.9)
    ) -> Any:
        """R's ``predict.survreg``, for ``newdata`` or else the rows that were fitted.

        Parameters
        ----------
        type : {"response", "lp", "link", "linear", "terms", "quantile", "uquantile"}
            "lp", "link" and "linear" are xβ + offset, and "response" is that as a time. It is not the mean
            time, nor a Weibull's median: see `predict_median`. "terms" is each term's part of xβ, measured
            from its mean. "quantile" is a quantile of the time, and "uquantile" one on the scale of xβ.
        se_fit : bool
            Return a frame with ``fit`` and ``se``; where there are several columns, each is under both.
        p : number or list
            The quantiles' probabilities.
        """
        return predict.predict(self, newdata, type, se_fit, p)

    def _location(self, covariates: Covariates) -> Floats:
        """xβ + offset."""
        values = linear_predictor(covariates.exog, self._coefficients[: self._width])
        return values if covariates.offset is None else values + covariates.offset

    def _row_scales(self, covariates: Covariates) -> Floats:
        """Each row's σ."""
        strata = np.zeros(len(covariates.exog), dtype=int) if covariates.strata is None else covariates.strata
        return self._scales[strata]

    def _information(self) -> Floats:
        centring = np.linalg.inv(self.model._uncentring)
        return centring.T @ self._optimum.last.information @ centring * self.model._weight_unit

    def _risk(self, covariates: Covariates) -> Floats:
        return -self._location(covariates)

    def _training_risk(self) -> Floats:
        return self._risk(self.model._covariates())

    def _curves(self, covariates: Covariates) -> ParametricCurves:
        location, scale = self._location(covariates), self._row_scales(covariates)
        return ParametricCurves(self._distribution, location[:, None], scale[:, None])

    def _drawn_times(self, end: float) -> tuple[Floats, bool]:
        return np.linspace(*self._record.time_range, 501), False
