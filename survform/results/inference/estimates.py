"""Named estimates with statsmodels' Wald inference."""

from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ...errors import listed
from ...numerics.arrays.types import Bools, Floats
from ...numerics.inference.tails import student_pvalue, student_quantile
from ..report.labels import bare
from ..report.summary import Summarised, Summary, Table, number, p_value
from .hypotheses import ChiSquared, Wald, chi_squared

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from statsmodels.stats.contrast import ContrastResults

    Constraints = ArrayLike | dict[str, float] | tuple[ArrayLike, ArrayLike]


class Coefficients(Summarised):
    """Named estimates with their Wald inference.

    The record has ``params`` (NaN where aliased), ``covariance`` (zero where aliased), a flag for each estimate
    that may be infinite, and ``converged``; with few clusters, also ``t_df`` and ``n_clusters``.
    """

    _record: Any
    #: The parameters' names.
    _names: Any

    @property
    def _t_df(self) -> Floats | None:
        """Student's degrees of freedom for each parameter; None where the normal distribution is used."""
        return getattr(self._record, "t_df", None)

    def _reported(self, covariance: Floats) -> Floats:
        """A covariance as errors and tests may use it."""
        return covariance

    @property
    def _results(self) -> Self:
        """Where statsmodels' ``MICE`` looks for the estimates."""
        return self

    @cached_property
    def _inference(self) -> Wald:
        record, clusters = self._record, getattr(self._record, "n_clusters", 0)
        covariance = self._reported(record.covariance)
        return Wald(self._names, record.params, covariance, record.infinite, self._t_df, clusters)

    def _square(self, covariance: Floats) -> pd.DataFrame:
        known, names = np.outer(self._estimated, self._estimated), pd.Index(self._names)
        return pd.DataFrame(np.where(known, self._reported(covariance), np.nan), names, names)

    @property
    def _estimated(self) -> Bools:
        return ~np.isnan(self._record.params)

    @property
    def _coefficients(self) -> Floats:
        """The parameters as an array, with zero for the aliased."""
        return np.where(self._estimated, self._record.params, 0.0)

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self._names)

    def _labelled(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(np.where(self._estimated, values, np.nan), self._labels.view(), name=name)

    @property
    def params(self) -> pd.Series:
        """The coefficients, with R's names in R's order; NaN where aliased."""
        return self._labelled(self._record.params, "coef")

    @property
    def bse(self) -> pd.Series:
        """The standard errors, robust if the fit's variance is."""
        return self._labelled(np.sqrt(self._inference.covariance.diagonal()), "se")

    @property
    def tvalues(self) -> pd.Series:
        """The Wald statistics: z, or t with few clusters."""
        return (self.params / self.bse).rename("z" if self._t_df is None else "t")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of the Wald statistics."""
        return self._labelled(student_pvalue(self.tvalues.to_numpy(), self._t_df), "p")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals at level 1 − ``alpha``; as in statsmodels, column 0 is the lower end and 1 the upper."""
        params, margin = self.params, student_quantile(alpha, self._t_df) * self.bse
        return pd.DataFrame({0: params - margin, 1: params + margin})

    @property
    def df_model(self) -> float:
        """The number of parameters estimated."""
        return int(self._estimated.sum())

    def cov_params(self) -> pd.DataFrame:
        """The covariance of ``params``, NaN where aliased."""
        return self._square(self._record.covariance)

    def t_test(self, constraints: "Constraints") -> "ContrastResults":
        """Test linear combinations one by one, and return statsmodels' ``ContrastResults``.

        ``constraints`` is text such as ``"age = 0, factor(ph.ecog)2 - factor(ph.ecog)1"``, a matrix R for
        Rβ = 0, or a pair (R, q).
        """
        from statsmodels.stats.contrast import ContrastResults

        effect, target, variance, used = self._inference.constrained(constraints)
        error = np.sqrt(variance.diagonal())
        statistic = (effect - target) / error
        if self._t_df is None:
            return ContrastResults(effect=effect, statistic=statistic, sd=error, distribution="norm")
        df = np.array([self._inference.least_df(row) for row in used])
        return ContrastResults(effect=effect, t=statistic, sd=error, df_denom=df)

    def wald_test(self, constraints: "Constraints") -> "ContrastResults":
        """Test linear constraints jointly, by chi-squared or F; the arguments and result are as for `t_test`."""
        effect, target, variance, used = self._inference.constrained(constraints)
        df = self._inference.least_df(used.any(axis=0))
        return as_statsmodels(chi_squared(effect - target, variance, df))

    def _notes(self) -> list[str]:
        """Lines under the summary on aliased columns and infinite estimates, and on a fit that stopped short."""
        names, notes = np.array(self._names, dtype=object), []
        if not self._estimated.all():
            notes.append(f"Not estimable (constant or aliased): {listed(names[~self._estimated], 20)}.")
        if (infinite := self._inference.infinite).any():
            notes.append(f"The estimate may be infinite for {listed(names[infinite], 20)}.")
        elif not self._record.converged:
            notes.append("The fit did not converge.")
        return notes

    def _coefficient_table(self, alpha: float, ratio: str | None) -> Table:
        """Coefficient, standard error, ratio (if it has a name), interval, z and p."""
        record, t_df, level = self._record, self._t_df, f"{100 * (1 - alpha):g}%"
        params, errors = record.params, np.sqrt(self._inference.covariance.diagonal())
        columns = {"coef": params, "se": errors}
        if getattr(record, "robust", False):
            columns |= {
                "se": np.sqrt(self._reported(record.model_covariance).diagonal()),
                "robust se": errors,
            }
        if penalised := getattr(record, "penalised", None):
            columns["se2"] = np.sqrt(self._reported(penalised.sampling).diagonal())
        with np.errstate(all="ignore"):
            margin, statistics = student_quantile(alpha, t_df) * errors, params / errors
            ends = {f"lower {level}": params - margin, f"upper {level}": params + margin}
            columns |= ends if ratio is None else {k: np.exp(v) for k, v in ({ratio: params} | ends).items()}
        columns |= {"z": statistics} if t_df is None else {"t": statistics, "df": t_df}
        columns["p"] = student_pvalue(statistics, t_df)
        formats: dict[str, Any] = {"p": p_value, "df": lambda df: "NA" if np.isnan(df) else f"{df:.1f}"}
        values = np.where(self._estimated, list(columns.values()), np.nan).tolist()
        cells = (map(formats.get(name, number), own) for name, own in zip(columns, values, strict=True))
        return Table(["", *columns], list(zip(map(bare, self._names), *cells, strict=True)))


def as_statsmodels(test: ChiSquared) -> "ContrastResults":
    """A joint test as statsmodels reports one."""
    from statsmodels.stats.contrast import ContrastResults

    if test.t_df is None:
        statistic, df = test.statistic, test.df
        return ContrastResults(statistic=statistic, df_denom=df, distribution="chi2", dist_args=(df,))
    return ContrastResults(F=test.as_f[0], df_num=test.df, df_denom=test.as_f[1])


class EffectEstimates(Coefficients):
    """Effects that were derived from a fit, such as MTLR's at chosen times. ``summary_col`` takes them."""

    _title: str
    model: SimpleNamespace

    def __init__(
        self,
        title: str,
        response: str,
        names: list[str],
        params: Floats,
        covariance: Floats,
        n_clusters: int = 0,
    ) -> None:
        covariance = np.where(np.outer(~np.isnan(params), ~np.isnan(params)), covariance, 0)
        t_df = np.full(len(names), n_clusters - 1.0) if n_clusters else None
        record = Wald(names, params, covariance, np.zeros(len(names), bool), t_df, n_clusters)
        model = SimpleNamespace(endog_names=response, exog_names=names)
        vars(self).update(_title=title, _names=names, _record=record, model=model)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The effects with intervals at level 1 − ``alpha``."""
        table = self._coefficient_table(alpha, None)
        return Summary(self._title, [("Response:", self.model.endog_names)], [table])
