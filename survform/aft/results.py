"""The fitted accelerated failure time model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self, get_args, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import UnsupportedError, check_choice
from ..formula import Covariates
from ..model import Model
from ..numerics.arrays.blocks import meanwhile, shared_threads
from ..numerics.arrays.types import Floats
from ..numerics.optimize.objective import Optimum
from ..results.inference.coefficients import CoefficientResults
from ..results.inference.hypotheses import ChiSquared
from ..results.inference.penalised import PenalisedCoefficients
from ..results.report.labels import bare
from ..results.report.summary import Summary, Table, number
from ..signatures import Data
from . import weibull
from .distributions import Distribution
from .likelihood import MANY_STRATA
from .predictor import ParametricPredictor
from .record import AFTRecord, OneColumn, PredictionType, Quantile, has_intercept, parameter_names, predict
from .residuals import MATRIX_COLUMNS, ByColumn, ByRow


class AFTResults(PenalisedCoefficients, CoefficientResults, ParametricPredictor):
    """A fitted accelerated failure time model; see :func:`survform.survreg`."""

    _kind = "survreg"
    _saved = CoefficientResults._saved | {"_record": AFTRecord, "llnull": float}

    _record: AFTRecord
    _optimum: Optimum

    def __init__(self, model: Model, record: AFTRecord, optimum: Optimum) -> None:
        super().__init__(model, record)
        vars(self)["_optimum"] = optimum

    def plain_sandwich(self) -> Self:
        return self.model._as_plain()._result_at(self._optimum)

    @property
    def _distribution(self) -> Distribution:
        """The error law and the time scale that ``dist`` names."""
        return self._record.distribution

    @cached_property
    def llnull(self) -> float:
        """The log-likelihood with only an intercept, the offset and the scales."""
        return self.model._null_loglik()

    @property
    def _width(self) -> int:
        return len(self._design.column_names)

    @property
    def _names(self) -> Sequence[str]:
        return parameter_names(self._design, self._record.n_scales, self._record.dist)

    @property
    def _ratio(self) -> str | None:
        if self._record.dist == "gompertz":
            return "hazard ratio"
        return "time ratio" if self._distribution.logged else None

    @property
    def scale(self) -> "float | pd.Series":
        """σ: a number, or with ``strata()`` a Series. A Weibull's shape is 1 / σ."""
        if self._record.dist == "gompertz":
            raise UnsupportedError('dist="gompertz" has no scale. Its shape is in params.')
        if not self._design.n_strata:
            return float(self._record.scales[0])
        return pd.Series(self._record.scales, pd.Index(self._design.strata_names), name="scale")

    @property
    def time_ratios(self) -> pd.Series:
        """exp(β): the factor by which a unit of each covariate stretches every quantile of the time."""
        if self._record.dist == "gompertz":
            raise UnsupportedError('dist="gompertz" multiplies the hazard, not the time. Use hazard_ratios.')
        if not self._distribution.logged:
            raise UnsupportedError(
                f"dist={self._record.dist!r} models the time itself, so its params are differences in time, "
                'not ratios. For time ratios use dist="lognormal" or "loglogistic".'
            )
        with np.errstate(over="ignore"):
            return np.exp(self._covariate_params).rename(self._ratio)

    @property
    def _covariate_params(self) -> pd.Series:
        return self.params.iloc[int(has_intercept(self._design)) : self._width]

    @property
    def hazard_ratios(self) -> pd.Series:
        """exp(β) of a Gompertz fit, and exp(−β / σ) of a Weibull or exponential one with a single scale."""
        record = self._record
        if record.dist != "gompertz" and (record.dist not in weibull.PROPORTIONAL or record.n_scales > 1):
            raise UnsupportedError(
                'Only dist="gompertz", and "weibull" or "exponential" with a single scale, have proportional '
                f"hazards. This fit has dist={record.dist!r}{' with strata' * (record.n_scales > 1)}; use params."
            )
        with np.errstate(over="ignore"):
            factor = 1 if record.dist == "gompertz" else -1 / record.scales[0]
            return np.exp(self._covariate_params * factor).rename("hazard ratio")

    def weibull_parameters(self, alpha: float = 0.05) -> pd.DataFrame:
        """A Weibull's shape, characteristic life and hazard ratios: ``estimate``, ``lower`` and ``upper``.

        The shape is 1 / σ. The characteristic life is the time by which 63.2% have had the event, when all
        covariates are 0. Strata with shapes of their own have no common hazard ratio, so then none is given.
        """
        if self._record.dist not in weibull.PROPORTIONAL:
            raise UnsupportedError(f'This fit has dist={self._record.dist!r}. Fit with dist="weibull".')
        names, values = weibull.parameters(self._record, self._design, self._inference.covariance, alpha)
        return pd.DataFrame(values, pd.Index(names), ["estimate", "lower", "upper"])

    @property
    def _unbounded_note(self) -> str:
        q = self._record.params[-1]
        return (
            f"The likelihood keeps rising as Q goes to {'-' * int(q < 0)}infinity, where the distribution has a sharp "
            f"{'lower' if q < 0 else 'upper'} end, so there is no finite estimate. The fit stops at Q = {q:g}, and has "
            'no standard errors. These data cannot tell its three parameters apart; use dist="weibull" or "lognormal".'
        )

    @property
    def _restricted_scale(self) -> bool:
        penalty = self._optimum.penalty if self._model else None
        return penalty is not None and bool(np.any(penalty.tilt))

    def _notes(self) -> list[str]:
        record, notes = self._record, super()._notes()
        if record.dist == "gompertz" and (record.params[self._width :] < 0).any():
            notes.append("With a negative shape a share never has the event; predict_cured gives it.")
        if record.n_scales > MANY_STRATA:
            notes.append(f"The parameters of the {record.n_scales:,} strata are left out here; see params.")
        if self._restricted_scale:
            notes.append("The scale allows for the ridge's degrees of freedom. Give df or theta for R's fit.")
        return notes + [self._unbounded_note] * record.unbounded

    def summary(self, alpha: float = 0.05) -> Summary:
        """The coefficients with intervals at level 1 − ``alpha``, and the fit's statistics."""
        record, facts, notes = self._record, self._facts(), self._notes()
        if record.status_counts[2:].any():
            right, exact, left, interval = (f"{count:,}" for count in record.status_counts)
            times = f"{exact} exact; censored: {right} right, {left} left, {interval} interval"
            facts.append(("Times:", times))
        with shared_threads(self.nobs * self._width):
            null = meanwhile(lambda: self.llnull)
            statistics = [
                self._concordance_line(),
                ("Log-likelihood:", f"{self.llf:.2f} (null {null():.2f})"),
            ]
        if record.fixed_scale is not None:
            facts.append(("Scale:", f"fixed at {record.fixed_scale:g}"))
        elif record.n_scales == 1 and record.dist != "gompertz":
            statistics.insert(0, ("Scale:", number(self._record.scales[0])))
        slopes = range(1, self._width)
        if has_intercept(self._design) and self._estimated[slopes].any() and self._testable:
            df = self.df_model - int(np.delete(self._estimated, slopes).sum())
            ratio = ChiSquared(
                2 * (self.llf - self.llnull), df, valid=not (record.robust or self._overfitting)
            )
            statistics.append(("Likelihood ratio test:", str(ratio)))
            statistics.append(("Wald test:", str(self._inference.joint_test(slopes))))
        if record.robust:
            facts += self._variance_facts()
            notes.append("The likelihood-ratio test assumes independent rows.")
        else:
            statistics.append(("AIC:", f"{self.aic:.2f}"))
        family = "accelerated failure time model" if self._ratio else "regression of censored times"
        family = "proportional hazards model" if record.dist == "gompertz" else family
        return Summary(f"{self._distribution.title} {family}", facts, self._tables(alpha), statistics, notes)

    def _tables(self, alpha: float) -> list[Table]:
        """The covariates' effects; then the intercept and the log scales, whose exponentials are no ratios."""
        effects, others = self._coefficient_table(alpha, self._ratio), self._coefficient_table(alpha, None)
        if (n_scales := self._record.n_scales) > MANY_STRATA:
            place = len(others.rows) - len(self._names) + self._width
            rows = [*others.rows[:place], *others.rows[place + n_scales :]]
            others = replace(others, rows=rows)
        if self._ratio is None:
            return [others, *self._penalty_tables()]
        first, end = int(has_intercept(self._design)), len(effects.rows) - len(self._names) + self._width
        return [
            replace(effects, rows=effects.rows[first:end]),
            replace(others, rows=[*others.rows[:first], *others.rows[end:]]),
            *self._penalty_tables(),
            *([self._weibull_table(alpha)] if self._record.dist in weibull.PROPORTIONAL else []),
        ]

    def _weibull_table(self, alpha: float) -> Table:
        names, values = weibull.parameters(self._record, self._design, self._inference.covariance, alpha)
        rows = [(bare(name), *map(number, row)) for name, row in zip(names, values.tolist(), strict=True)]
        rows = rows[self._record.n_scales :] if self._record.n_scales > MANY_STRATA else rows
        level = f"{100 * (1 - alpha):g}%"
        return Table(["", "estimate", f"lower {level}", f"upper {level}"], rows)

    @overload
    def residuals(self, kind: ByRow = ..., *, weighted: bool = ...) -> pd.Series: ...
    @overload
    def residuals(self, kind: ByColumn, *, weighted: bool = ...) -> pd.DataFrame: ...
    def residuals(self, kind: str = "response", *, weighted: bool = False) -> pd.Series | pd.DataFrame:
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
        check_choice("kind", kind, get_args(ByRow) + get_args(ByColumn))
        frame = self.model._frame
        values = self.model._residuals(self._optimum, kind)
        if weighted and frame.sampling.weights is not None:
            values = (values.T * frame.sampling.weights).T
        if values.ndim == 1:
            return pd.Series(values, frame.index, name=kind, copy=False)
        names = MATRIX_COLUMNS if kind == "matrix" else self._names
        return pd.DataFrame(values, frame.index, pd.Index(names), copy=False)

    @overload
    def predict(
        self, newdata: Data = ..., type: OneColumn = ..., *, se_fit: Literal[False] = ...
    ) -> pd.Series: ...
    @overload
    def predict(
        self, newdata: Data = ..., type: Quantile = ..., *, se_fit: Literal[False] = ..., p: float
    ) -> pd.Series: ...
    @overload
    def predict(
        self, newdata: Data = ..., type: PredictionType = ..., *, se_fit: bool = ..., p: ArrayLike = ...
    ) -> pd.DataFrame: ...
    def predict(
        self, newdata: Data = None, type: str = "response", *, se_fit: bool = False, p: ArrayLike = (0.1, 0.9)
    ) -> pd.Series | pd.DataFrame:
        """R's ``predict.survreg``, for ``newdata`` or else the rows that were fitted.

        Parameters
        ----------
        type : {"response", "lp", "link", "linear", "terms", "quantile", "uquantile"}
            "lp", "link" and "linear" are xβ + offset, and "response" is that as a time. For a Gompertz
            fit it is the hazard at time 0. It is not the mean
            time, nor a Weibull's median: see `predict_median`. "terms" is each term's part of xβ, measured
            from its mean. "quantile" is a quantile of the time, and "uquantile" one on the scale of xβ.
        se_fit : bool
            Return a frame with ``fit`` and ``se``; where there are several columns, each is under both.
        p : number or list
            The quantiles' probabilities.
        """
        check_choice("type", type, get_args(PredictionType))
        rows = self.model._covariates() if newdata is None else self._design.transform(newdata)
        return predict(self._record, self._design, rows, type, se_fit, p)

    def _information(self) -> Floats:
        centring = np.linalg.inv(self.model._uncentring)
        return centring.T @ self._optimum.information @ centring * self.model._weight_unit

    def _risk(self, covariates: Covariates) -> Floats:
        return self._record.location(covariates) * (1 if self._record.dist == "gompertz" else -1)

    def _training_risk(self) -> Floats:
        return self._risk(self.model._covariates())
