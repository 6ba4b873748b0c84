"""Regressions with a coefficient for each column of the design: Cox, Fine-Gray and accelerated failure time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ...checks import count
from ...errors import listed
from ...numerics.arrays.types import Floats
from ...signatures import Data
from ..regression import RegressionResults
from ..report.level_counts import LevelCounts, level_counts, with_indicators
from ..report.publication import Line, PublicationTable, TermLines, as_ratio, measure_name
from ..saving.blurring import FEWEST
from . import anova as nested
from .effects import effect_along
from .estimates import Coefficients
from .hypotheses import chi_squared_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike


class CoefficientResults(Coefficients, RegressionResults):
    """A regression whose record also has ``model_covariance`` (the inverse information), ``robust`` and ``llnull``."""

    _saved = RegressionResults._saved | {"_level_counts": LevelCounts}
    #: What exp(β) is called; None where it means nothing.
    _ratio: Any

    @property
    def _names(self) -> Sequence[str]:
        """The parameters' names: the design's columns, to which a family may add its own."""
        return self._design.column_names

    @property
    def _bic_size(self) -> float:
        return (self._level_counts.totals or [self.nobs])[0]

    @property
    def _robust(self) -> bool:
        return self._record.robust

    def _reported(self, covariance: Floats) -> Floats:
        return self._design.reported(covariance)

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
    def bic(self) -> float:
        """The Bayesian information criterion. As in R, a Cox model counts events and the others count rows.

        Frequency weights count that many times.
        """
        return self._criterion("BIC", float(np.log(self._bic_size)))

    def wald_test_terms(self) -> pd.DataFrame:
        """For each term, the Wald test that all its coefficients are zero: ``chisq``, ``df`` and ``p``."""
        wald, terms = self._inference, self._design.terms
        return chi_squared_table({term: wald.joint_test(columns) for term, columns in terms.items()})

    def anova(self) -> pd.DataFrame:
        """Likelihood-ratio tests of the terms, added in turn: ``loglik``, ``chisq``, ``df`` and ``p``."""
        return nested.sequential(self)

    def drop1(self) -> pd.DataFrame:
        """Likelihood-ratio tests of dropping each term that no interaction contains, with the AIC."""
        return nested.drop_each(self)

    @property
    def _tested_terms(self) -> list[str]:
        return list(self._design.terms)

    def _columns_without(self, terms: list[str]) -> list[int]:
        dropped = {column for term in terms for column in self._design.terms[term]}
        return [j for j in range(len(self._design.column_names)) if j not in dropped]

    def _without(self, terms: list[str]) -> nested.Fitted:
        """What a likelihood-ratio test needs of the model that lacks these terms."""
        if not terms:
            return nested.Fitted(self.llf, self.df_model)
        return nested.Fitted(*self.model._refit(self._columns_without(terms)))

    @cached_property
    def _level_counts(self) -> LevelCounts:
        """The rows and events at each level of each factor, and at 0 and 1 of each indicator."""
        frame = self.model._frame
        if not frame.design.time_terms:
            frame = with_indicators(frame, self._column_reader())
        return level_counts(frame, self._record, self._information)

    def _column_reader(self) -> Callable[[int], Floats]:
        """What gives a column of the design matrix."""
        return self.model.exog.T.__getitem__

    def _blurred(self) -> dict[str, Any]:
        return super()._blurred() | {"_level_counts": self._level_counts.without_cells_under(FEWEST)}

    @property
    def df_model(self) -> float:
        """The number of parameters estimated; with a penalty, their effective number."""
        return self._record.effective_df or super().df_model

    def _information(self) -> Floats:
        """The information at the estimate, with the aliased columns."""
        return self.model._objective.evaluate(self._coefficients).information

    def table(
        self, alpha: float = 0.05, *, digits: int = 2, labels: Mapping[str, str] | None = None
    ) -> PublicationTable:
        """The table for a paper: reference rows, counts, events, ratio (interval) and p.

        The result has ``to_frame``, ``as_text``, ``as_html``, ``as_latex``, ``as_markdown``, ``as_csv`` and
        ``to_docx``.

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
        lines, notes = self._table_lines(alpha, labels)
        return self._tabulated(lines, notes + self._inference_notes(), alpha, digits)

    def _inference_notes(self) -> list[str]:
        """What a table says of how its intervals and p-values were made."""
        notes = list(self._imputation_notes())
        if self._t_df is not None:
            notes.append("The clusters are few, so intervals and p-values use the jackknife and Student's t.")
        elif self._sandwich:
            notes.append("Intervals and p-values use the robust variance.")
        if not self.converged and not self._inference.infinite.any():
            notes.append("The fit did not converge.")
        return notes

    def _tabulated(self, lines: list[Line], notes: list[str], alpha: float, digits: int) -> PublicationTable:
        """Lines on the scale of the coefficients, as a table of this model's measure of effect."""
        digits, ratio = count("digits", digits, 0, 15), self._ratio
        effect = f"{measure_name(ratio)} ({100 * (1 - alpha):g}% CI)"
        header = ["", "Rows" if self._level_counts.start_stop else "N", "Events", effect, "p"]
        lines = list(map(as_ratio, lines)) if ratio else lines
        return PublicationTable(header, notes, lines, bool(ratio), digits)

    def _term_lines(self, alpha: float) -> TermLines:
        return TermLines(self._design, self._inference, self._level_counts, self._sample, alpha)

    def _table_lines(self, alpha: float, labels: Mapping[str, str] | None) -> tuple[list[Line], list[str]]:
        """The lines of `table`, and the notes on how to read them."""
        terms = self._term_lines(alpha)
        lines = terms.labelled(labels)
        return lines, terms.notes(lines)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        alpha: float = 0.05,
        digits: int = 2,
        labels: Mapping[str, str] | None = None,
    ) -> Axes:
        """Draw `table`, whose options these are, as a forest plot, on ``ax`` or in a new figure."""
        from ..report.effect_figures import forest

        return forest(self.table(alpha, digits=digits, labels=labels), self._ratio, ax)

    def effect(
        self,
        variable: str,
        data: Data,
        *,
        values: ArrayLike | None = None,
        reference: float | str | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The ratio along a number or at a factor's levels, through all its terms: ``estimate``, ``lower``, ``upper``.

        Parameters
        ----------
        variable : str
            A column of the data, such as ``"age"`` for the term ``ns(age, 3)``.
        data : frame
            Gives the column's range and the typical values.
        values : list, optional
            Where to evaluate the effect; by default, across the range or at each level.
        reference : number or level, optional
            The value that the others are compared with; by default, the median or the reference level.
        at : mapping, optional
            Values of the columns that ``variable`` interacts with; by default, the median or commonest. A list
            gives a curve for each of its values, and adds a level to the index, ahead of ``variable``.
        alpha : float
            The limits have the level 1 − ``alpha``.
        """
        change = effect_along(self._design, self._inference, variable, data, values, reference, at, alpha)
        with np.errstate(over="ignore"):
            return change if self._ratio is None else np.exp(change)

    def plot_effect(
        self,
        variable: str,
        data: Data,
        *,
        values: ArrayLike | None = None,
        reference: float | str | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
        rug: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw `effect`, whose options these are, on ``ax`` or in a new figure. A factor gets a forest plot.

        ``rug`` marks the values of ``variable`` in the complete rows of ``data`` along the axis.
        """
        from ..report.effect_figures import effect_curves

        curves = self.effect(variable, data, values=values, reference=reference, at=at, alpha=alpha)
        return effect_curves(curves, self._ratio, ax, self._design, data if rug else None)

    def _variance_facts(self) -> list[tuple[str, str]]:
        """The summary's line on a robust variance."""
        if not self._record.robust:
            return []
        clusters = f"over {self._record.n_clusters:,} clusters"
        name = f"robust, {clusters}" if self._t_df is None else f"jackknife {clusters}, with Student's t"
        return [("Variance:", name)]

    def _notes(self) -> list[str]:
        notes = super()._notes() + self._imputation_notes()
        if self._t_df is not None and (lone := np.isnan(self._t_df) & self._estimated).any():
            names = listed(np.array(self._names)[lone], 20)
            notes.append(f"No standard error, as the estimate depends wholly on one cluster: {names}.")
        return notes
