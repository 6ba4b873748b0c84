"""Results that have a vector of coefficients with a covariance: Cox, Fine-Gray and accelerated failure time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import listed
from ..metrics.uncertainty import normal_quantile
from ..numerics.arrays import Bools, Floats
from ..numerics.covariance import quadratic_test
from . import contrasts, nested
from .hypotheses import ChiSquared, chi_squared_table
from .regression import RegressionResults
from .summary import Summarised, Table


class Coefficients(Summarised):
    """Named estimates with their Wald inference.

    ``record`` has ``params`` (NaN where aliased), ``covariance`` (zero where aliased), ``runaway`` (a flag
    each), ``llf`` and ``converged``.
    """

    record: Any

    @property
    def _names(self) -> Sequence[str]:
        raise NotImplementedError

    def _square(self, covariance: Floats) -> pd.DataFrame:
        known, names = np.outer(self._estimated, self._estimated), pd.Index(self._names)
        return pd.DataFrame(np.where(known, covariance, np.nan), names, names)

    @property
    def _estimated(self) -> Bools:
        return ~np.isnan(self.record.params)

    @property
    def coefficients(self) -> Floats:
        """The parameters as an array, with zero for the aliased."""
        return np.where(self._estimated, self.record.params, 0.0)

    def _labelled(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(np.where(self._estimated, values, np.nan), pd.Index(self._names), name=name)

    @property
    def params(self) -> pd.Series:
        """The coefficients, with R's names in R's order; NaN where aliased."""
        return self._labelled(self.record.params, "coef")

    @property
    def bse(self) -> pd.Series:
        """The standard errors, robust if the fit's variance is."""
        return self._labelled(np.sqrt(self.record.covariance.diagonal()), "se")

    @property
    def tvalues(self) -> pd.Series:
        """The Wald statistics z."""
        return (self.params / self.bse).rename("z")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of the Wald statistics."""
        from scipy.special import ndtr

        return self._labelled(2 * ndtr(-np.abs(self.tvalues.to_numpy())), "p")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals at level 1 − ``alpha``; as in statsmodels, column 0 is the lower end and 1 the upper."""
        params, margin = self.params, normal_quantile(alpha) * self.bse
        return pd.DataFrame({0: params - margin, 1: params + margin})

    @property
    def df_model(self) -> int:
        """The number of parameters estimated."""
        return int(self._estimated.sum())

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.df_model - 2 * self.record.llf

    def t_test(self, constraints: Any) -> Any:
        """Test linear combinations one by one, and return statsmodels' ``ContrastResults``.

        ``constraints`` is text such as ``"age = 0, factor(ph.ecog)2 - factor(ph.ecog)1"``, a matrix R for
        Rβ = 0, or a pair (R, q).
        """
        return contrasts.t_test(constraints, self._names, self.record.params, self.record.covariance)

    def wald_test(self, constraints: Any) -> Any:
        """Test linear constraints jointly, by chi-squared; the arguments and result are as for `t_test`."""
        return contrasts.wald_test(constraints, self._names, self.record.params, self.record.covariance)

    def _wald(self, columns: Sequence[int]) -> ChiSquared:
        finite = [j for j in columns if np.isfinite(self.record.covariance[j, j])]
        block = self.record.covariance[np.ix_(finite, finite)]
        return ChiSquared(*quadratic_test(self.coefficients[finite], block))

    def _notes(self) -> list[str]:
        """Lines under the summary on aliased and runaway columns, and on a fit that stopped short."""
        names, notes = np.array(self._names, dtype=object), []
        if not self._estimated.all():
            notes.append(f"Not estimable (constant or aliased): {listed(names[~self._estimated], 20)}.")
        if self.record.runaway.any():
            notes.append(f"The estimate may be infinite for {listed(names[self.record.runaway], 20)}.")
        elif not self.record.converged:
            notes.append("The fit did not converge.")
        return notes


class CoefficientResults(Coefficients, RegressionResults):
    """A regression whose ``record`` also has these fields.

    ``params`` (NaN where aliased), ``covariance`` (zero where aliased; the sandwich if ``robust``),
    ``model_covariance`` (the inverse information), ``robust``, ``llnull`` and ``runaway`` (a flag each).
    """

    @property
    def _names(self) -> Sequence[str]:
        """The parameters' names: the design's columns, to which a family may add its own."""
        return self.design.column_names

    @property
    def _bic_size(self) -> float:
        return self.nobs

    def cov_params(self, robust: bool = True) -> pd.DataFrame:
        """The covariance of ``params``, NaN where aliased. ``robust=False`` gives the inverse information."""
        return self._square(self.record.covariance if robust else self.record.model_covariance)

    @property
    def llnull(self) -> float:
        """The log-likelihood without covariates."""
        return float(self.record.llnull)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. As in R, a Cox model counts events and the others count rows."""
        return float(np.log(self._bic_size)) * self.df_model - 2 * self.llf

    def wald_test_terms(self) -> pd.DataFrame:
        """For each term, the Wald test that all its coefficients are zero: ``chisq``, ``df`` and ``p``."""
        return chi_squared_table({term: self._wald(columns) for term, columns in self.design.terms.items()})

    def anova(self) -> pd.DataFrame:
        """Likelihood-ratio tests of the terms, added in turn: ``loglik``, ``chisq``, ``df`` and ``p``."""
        return nested.sequential(self)

    def drop1(self) -> pd.DataFrame:
        """Likelihood-ratio tests of dropping each term that no interaction contains, with the AIC."""
        return nested.drop_each(self)

    def _coefficient_table(self, alpha: float, ratio: str | None) -> Table:
        """Coefficient, standard error, ratio (if it has a name), interval, z and p."""
        columns = {"coef": self.params, "se": self.bse}
        if self.record.robust:
            naive = self._labelled(np.sqrt(self.record.model_covariance.diagonal()), "se")
            columns |= {"se": naive, "robust se": self.bse}
        interval, level = self.conf_int(alpha), f"{100 * (1 - alpha):g}%"
        if ratio is not None:
            with np.errstate(over="ignore"):
                columns[ratio], interval = np.exp(self.params), np.exp(interval)
        columns |= {f"lower {level}": interval[0], f"upper {level}": interval[1]}
        return Table.from_frame(pd.DataFrame(columns | {"z": self.tvalues, "p": self.pvalues}))
