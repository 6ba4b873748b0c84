"""Results that have a vector of coefficients with a covariance: Cox, Fine-Gray and accelerated failure time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ...errors import listed, warn
from ...numerics.arrays.types import Bools, Floats
from ...numerics.inference.tails import student_pvalue, student_quantile
from ..regression import RegressionResults
from ..report.level_counts import LevelCounts, comparable_levels
from ..report.publication import PublicationTable, publication_table
from ..report.summary import Summarised, Table
from . import anova as nested
from . import contrasts
from .hypotheses import ChiSquared, chi_squared_table


class Coefficients(Summarised):
    """Named estimates with their Wald inference.

    ``record`` has ``params`` (NaN where aliased), ``covariance`` (zero where aliased), ``runaway`` (a flag
    each), ``llf`` and ``converged``.
    """

    _record: Any

    @property
    def _names(self) -> Sequence[str]:
        raise NotImplementedError

    @property
    def _t_df(self) -> Floats | None:
        """Student's degrees of freedom for each parameter; None where the normal distribution is used."""
        return None

    def _least_df(self, columns: Any) -> float | None:
        """The degrees of freedom of anything made from these parameters: the least of theirs."""
        if self._t_df is None:
            return None
        return float(self._t_df[columns].min(initial=self._record.n_clusters - 1))

    def _square(self, covariance: Floats) -> pd.DataFrame:
        known, names = np.outer(self._estimated, self._estimated), pd.Index(self._names)
        return pd.DataFrame(np.where(known, covariance, np.nan), names, names)

    @property
    def _estimated(self) -> Bools:
        return ~np.isnan(self._record.params)

    @property
    def _coefficients(self) -> Floats:
        """The parameters as an array, with zero for the aliased."""
        return np.where(self._estimated, self._record.params, 0.0)

    def _labelled(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(np.where(self._estimated, values, np.nan), pd.Index(self._names), name=name)

    @property
    def params(self) -> pd.Series:
        """The coefficients, with R's names in R's order; NaN where aliased."""
        return self._labelled(self._record.params, "coef")

    @property
    def bse(self) -> pd.Series:
        """The standard errors, robust if the fit's variance is."""
        return self._labelled(np.sqrt(self._record.covariance.diagonal()), "se")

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
    def df_model(self) -> int:
        """The number of parameters estimated."""
        return int(self._estimated.sum())

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.df_model - 2 * self._record.llf

    def t_test(self, constraints: Any) -> Any:
        """Test linear combinations one by one, and return statsmodels' ``ContrastResults``.

        ``constraints`` is text such as ``"age = 0, factor(ph.ecog)2 - factor(ph.ecog)1"``, a matrix R for
        Rβ = 0, or a pair (R, q).
        """
        return contrasts.t_test(self, constraints)

    def wald_test(self, constraints: Any) -> Any:
        """Test linear constraints jointly, by chi-squared or F; the arguments and result are as for `t_test`."""
        return contrasts.wald_test(self, constraints)

    def _wald(self, columns: Sequence[int], null: Floats | float = 0.0) -> ChiSquared:
        variance = self._record.covariance.diagonal()
        finite = [j for j in columns if self._estimated[j] and not np.isinf(variance[j])]
        block = self._record.covariance[np.ix_(finite, finite)]
        return contrasts.wald((self._coefficients - null)[finite], block, self._least_df(finite))

    def _notes(self) -> list[str]:
        """Lines under the summary on aliased and runaway columns, and on a fit that stopped short."""
        names, notes = np.array(self._names, dtype=object), []
        if not self._estimated.all():
            notes.append(f"Not estimable (constant or aliased): {listed(names[~self._estimated], 20)}.")
        if self._record.runaway.any():
            notes.append(f"The estimate may be infinite for {listed(names[self._record.runaway], 20)}.")
        elif not self._record.converged:
            notes.append("The fit did not converge.")
        return notes


class CoefficientResults(Coefficients, RegressionResults):
    """A regression whose ``record`` also has these fields.

    ``params`` (NaN where aliased), ``covariance`` (zero where aliased; the sandwich if ``robust``),
    ``model_covariance`` (the inverse information), ``robust``, ``n_clusters``, ``t_df``, ``llnull``
    and ``runaway`` (a flag each).
    """

    _saved = RegressionResults._saved | {"_level_counts": LevelCounts}

    @property
    def _ratio(self) -> str | None:
        """What exp(β) is called; None where it means nothing."""
        raise NotImplementedError

    @property
    def _names(self) -> Sequence[str]:
        """The parameters' names: the design's columns, to which a family may add its own."""
        return self._design.column_names

    @property
    def _bic_size(self) -> float:
        return (self._level_counts.totals or [self.nobs])[0]

    @property
    def _t_df(self) -> Floats | None:
        return self._record.t_df

    @property
    def t_df(self) -> pd.Series:
        """Student's degrees of freedom for each coefficient; infinite unless there are under 10 clusters."""
        return self._labelled(np.full(len(self._names), np.inf) if self._t_df is None else self._t_df, "df")

    def plain_sandwich(self) -> Self:
        """The same fit with R's robust variance, for reproducing numbers from R.

        That is the sandwich with normal tests however few the clusters, with every weight taken for a sampling
        weight, and with a Cox model's baseline hazard given the variance that independent rows would give it.
        """
        raise NotImplementedError

    def cov_params(self, robust: bool = True) -> pd.DataFrame:
        """The covariance of ``params``, NaN where aliased. ``robust=False`` gives the inverse information."""
        return self._square(self._record.covariance if robust else self._record.model_covariance)

    @property
    def llnull(self) -> float:
        """The log-likelihood without covariates."""
        return float(self._record.llnull)

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self._criterion("AIC", 2.0)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. As in R, a Cox model counts events and the others count rows.

        Frequency weights count that many times.
        """
        return self._criterion("BIC", float(np.log(self._bic_size)))

    def _criterion(self, name: str, penalty: float) -> float:
        if self._record.robust:
            warn(
                f"The {name} assumes independent rows and weights that are counts, but this fit has a robust "
                "variance. Compare such models with wald_test or sf.cross_validate."
            )
        return penalty * self.df_model - 2 * self.llf

    def wald_test_terms(self) -> pd.DataFrame:
        """For each term, the Wald test that all its coefficients are zero: ``chisq``, ``df`` and ``p``."""
        return chi_squared_table({term: self._wald(columns) for term, columns in self._design.terms.items()})

    def anova(self) -> pd.DataFrame:
        """Likelihood-ratio tests of the terms, added in turn: ``loglik``, ``chisq``, ``df`` and ``p``."""
        return nested.sequential(self)

    def drop1(self) -> pd.DataFrame:
        """Likelihood-ratio tests of dropping each term that no interaction contains, with the AIC."""
        return nested.drop_each(self)

    @cached_property
    def _level_counts(self) -> LevelCounts:
        """The rows and events at each level of each factor."""
        counts = LevelCounts.of(self.model._frame)
        return replace(counts, groups=comparable_levels(self, counts))

    def _information(self) -> Floats:
        """The information at the estimate, with the aliased columns."""
        return self.model._evaluate(self._coefficients).information

    def table(
        self, alpha: float = 0.05, *, digits: int = 2, labels: Mapping[str, str] | None = None
    ) -> PublicationTable:
        """The table for a paper: reference rows, counts, events, ratio (interval) and p.

        The result has ``to_frame``, ``as_text``, ``as_html``, ``as_latex`` and ``as_markdown``.

        Parameters
        ----------
        alpha : float
            The intervals have the level 1 − ``alpha``.
        digits : int
            Decimals of the ratios. A row gets more if its interval would not show.
        labels : mapping, optional
            Text to print in place of a term, or of a level given as ``"term=level"``. A column's name stands
            for its term, as ``"grade"`` does for ``factor(grade)``.

        Examples
        --------
        >>> import survform as sf
        >>> fit = sf.coxph("Surv(time, status) ~ factor(sex)", sf.datasets.load("lung"))
        >>> fit.table(labels={"factor(sex)": "Sex"}).to_frame()["events"].to_dict()
        {('Sex', '1'): 112, ('Sex', '2'): 53}
        """
        return publication_table(self, self._ratio, alpha, digits, labels)

    def plot(
        self, ax: Any = None, *, alpha: float = 0.05, digits: int = 2, labels: Mapping[str, str] | None = None
    ) -> Any:
        """Draw `table` as a forest plot, on ``ax`` or in a new figure, and return the axes."""
        from ..report.effect_figures import forest

        return forest(self.table(alpha, digits=digits, labels=labels), ax)

    def effect(
        self,
        variable: str,
        data: Any,
        *,
        values: Any = None,
        reference: float | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The ratio along a numeric column, through all its terms: ``estimate``, ``lower`` and ``upper``.

        Parameters
        ----------
        variable : str
            A column of the data, such as ``"age"`` for the term ``ns(age, 3)``.
        data : frame
            Gives the column's range and the typical values.
        values : list, optional
            Where to evaluate the effect; by default, across the range.
        reference : float, optional
            The value that the others are compared with; by default, the median.
        at : mapping, optional
            Values of the columns that ``variable`` interacts with; by default, the median or commonest. A list
            gives a curve for each of its values, and adds a level to the index, ahead of ``variable``.
        alpha : float
            The limits have the level 1 − ``alpha``.
        """
        from .effects import effect_along

        change = effect_along(self, variable, data, values, reference, at, alpha)
        with np.errstate(over="ignore"):
            return change if self._ratio is None else np.exp(change)

    def plot_effect(self, variable: str, data: Any, *, ax: Any = None, **options: Any) -> Any:
        """Draw `effect`, which takes the same arguments, with its band; for splines above all."""
        from .effects import draw_effect

        return draw_effect(self.effect(variable, data, **options), self._ratio, ax)

    def _variance_facts(self) -> list[tuple[str, str]]:
        """The summary's line on a robust variance."""
        if not self._record.robust:
            return []
        clusters = f"over {self._record.n_clusters:,} clusters"
        name = f"robust, {clusters}" if self._t_df is None else f"jackknife {clusters}, with Student's t"
        return [("Variance:", name)]

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self._t_df is not None and (lone := np.isnan(self._t_df) & self._estimated).any():
            names = listed(np.array(self._names)[lone], 20)
            notes.append(f"No standard error, as the estimate depends wholly on one cluster: {names}.")
        return notes

    def _coefficient_table(self, alpha: float, ratio: str | None) -> Table:
        """Coefficient, standard error, ratio (if it has a name), interval, z and p."""
        columns = {"coef": self.params, "se": self.bse}
        if self._record.robust:
            naive = self._labelled(np.sqrt(self._record.model_covariance.diagonal()), "se")
            columns |= {"se": naive, "robust se": self.bse}
        interval, level = self.conf_int(alpha), f"{100 * (1 - alpha):g}%"
        if ratio is not None:
            with np.errstate(over="ignore"):
                columns[ratio], interval = np.exp(self.params), np.exp(interval)
        columns |= {f"lower {level}": interval[0], f"upper {level}": interval[1]}
        columns |= {"z": self.tvalues} if self._t_df is None else {"t": self.tvalues, "df": self.t_df}
        return Table.from_frame(
            pd.DataFrame(columns | {"p": self.pvalues}),
            formats={"df": lambda df: "NA" if np.isnan(df) else f"{df:.1f}"},
        )
