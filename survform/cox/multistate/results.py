"""The fitted multi-state Cox model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...errors import check_choice
from ...metrics.harrell_uno import Concordance
from ...numerics.arrays.types import Floats
from ...results.inference.effects import effect_along
from ...results.inference.hypotheses import Wald, chi_squared_table
from ...results.regression import Sample
from ...results.report.labels import bare
from ...results.report.level_counts import LevelCounts
from ...results.report.publication import Line
from ...results.report.summary import Table
from ...signatures import Data
from ..diagnostics.zph import ProportionalHazardsTest, Transform, zph
from ..record import AtStart, CoxRecord
from ..results import ByColumn, ByRow
from . import diagnostics, report
from .blurring import blurred_hazards
from .hazards import Hazards
from .layout import TransitionLayout
from .predict import MultiStatePredictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MultiStateCoxResults(MultiStatePredictor):
    """A fitted Cox model of competing risks or of several states; see :func:`survform.coxph`.

    The ``predict_`` methods are for a row that begins in the entry state, and ``predict_survival`` is its chance of
    no event at all. `survfit` begins in any state.
    """

    _kind = "coxphms"
    _title, _ratio = "Multi-state Cox model", "hazard ratio"
    _saved = MultiStatePredictor._saved | {
        "_record": CoxRecord,
        "_at_start": AtStart,
        "_layout": TransitionLayout,
        "_hazards": Hazards,
        "_means": Floats,
    }

    @property
    def states(self) -> tuple[str, ...]:
        """The labels of the states, which the coefficients' names number from 1."""
        return self._layout.states

    @property
    def transitions(self) -> pd.DataFrame:
        """The number of events from each state to each, and of subjects who are censored in each."""
        columns, counts = report.transition_counts(self._layout)
        return pd.DataFrame(counts, pd.Index(self.states, name="from"), pd.Index(columns, name="to"))

    @property
    def params_by_transition(self) -> pd.DataFrame:
        """The coefficients with a column for each transition, and NaN where it lacks one: R's ``coef(matrix=TRUE)``."""
        layout, names = self._layout, list(self._design.column_names)
        places = layout.coefficient
        if (layout.relative >= 0).any():
            places, names = np.vstack([places, layout.relative]), [*names, "ph"]
        return pd.DataFrame(
            np.append(self._record.params, np.nan)[places], pd.Index(names), pd.Index(layout.codes)
        )

    @cached_property
    def concordance(self) -> Concordance:
        """Harrell's C on the training rows, within each transition and stratum, with ``estimate`` and ``se``."""
        return diagnostics.concordance(self.model, self._coefficients)

    def residuals(
        self, kind: ByRow | ByColumn = "martingale", *, weighted: bool | None = None
    ) -> pd.DataFrame:
        """Residuals, labelled by the data's index: R's ``residuals.coxphms``.

        Parameters
        ----------
        kind : {"martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas"}
            The first two have a column per transition, with 0 for a row that is not at risk of it, and the others
            a column per coefficient. Schoenfeld residuals have a row per event, labelled by its transition too.
        weighted : bool, optional
            Multiply by the case weights. By default only dfbeta and dfbetas are.
        """
        kind = "scaledsch" if kind == "scaled_schoenfeld" else kind
        check_choice("kind", kind, get_args(ByRow) + get_args(ByColumn))
        weighted = kind.startswith("dfbeta") if weighted is None else weighted
        return diagnostics.of_kind(self.model, self._record, self._coefficients, kind, weighted)

    def zph(self, transform: Transform = "km", terms: bool = True) -> ProportionalHazardsTest:
        """Test proportional hazards for each term of each transition: R's ``cox.zph``. See `CoxResults.zph`."""
        return zph(
            diagnostics.TransitionScores(self.model, self._record, self._coefficients), transform, terms
        )

    def wald_test_terms(self) -> pd.DataFrame:
        """For each term of each transition, the Wald test that its coefficients are zero."""
        terms = report.coefficient_terms(self._design, self._layout)
        return chi_squared_table({term: self._inference.joint_test(places) for term, places in terms.items()})

    def effect(
        self,
        variable: str,
        data: Data,
        *,
        transition: str | tuple[str, str] | None = None,
        values: ArrayLike | None = None,
        reference: float | str | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The hazard ratio of one transition along a number, or at a factor's levels; see `CoxResults.effect`.

        ``transition`` is a code such as ``"1:2"``, a pair of labels, or the label of the state that it leads to.
        """
        wald, places = self._inference, self._layout.coefficient[:, self._layout.position(transition)]
        params, t_df = (
            np.append(wald.params, np.nan)[places],
            None if wald.t_df is None else wald.t_df[places],
        )
        parts = params, wald.covariance[np.ix_(places, places)], wald.infinite[places], t_df, wald.n_clusters
        own = Wald(self._design.column_names, *parts)
        with np.errstate(over="ignore"):
            return np.exp(effect_along(self._design, own, variable, data, values, reference, at, alpha))

    def plot_effect(
        self,
        variable: str,
        data: Data,
        *,
        transition: str | tuple[str, str] | None = None,
        values: ArrayLike | None = None,
        reference: float | str | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
        rug: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw `effect`, whose options these are, with its band and a ``rug``, on ``ax`` or in a new figure."""
        from ...results.report.effect_figures import effect_curves

        options: dict[str, Any] = {"values": values, "reference": reference, "at": at, "alpha": alpha}
        curves = self.effect(variable, data, transition=transition, **options)
        return effect_curves(curves, self._ratio, ax, self._design, data if rug else None)

    @cached_property
    def _sample(self) -> Sample:
        """An event does not count if its row lacks a covariate of that transition."""
        return replace(Sample.of(self.model._frame), nevents=int(self._layout.events.sum()))

    @cached_property
    def _level_counts(self) -> LevelCounts:
        return report.counts_by_transition(self.model, self._record, self._information)

    @property
    def _names(self) -> tuple[str, ...]:
        return self._layout.names

    @property
    def _robust(self) -> bool:
        return self._layout.dependent

    @property
    def _sandwich(self) -> bool:
        return self._record.robust

    def _facts(self) -> list[tuple[str, str]]:
        return [
            *super()._facts(),
            ("States:", ", ".join(f"{k} = {name}" for k, name in enumerate(self.states, 1))),
        ]

    def _notes(self) -> list[str]:
        text = "R's default for several states is Breslow's rule, which is biased when many events tie."
        return super()._notes() + [text] * (self._record.ties == "efron")

    def _tables(self, alpha: float) -> list[Table]:
        columns, counts = report.transition_counts(self._layout)
        pairs = zip(self.states, counts.tolist(), strict=True)
        rows = [(bare(state), *map(str, row)) for state, row in pairs if any(row)]
        return [*super()._tables(alpha), Table(["from", *map(bare, columns)], rows, "Transitions")]

    def _table_lines(self, alpha: float, labels: Mapping[str, str] | None) -> tuple[list[Line], list[str]]:
        parts = self._design, self._layout, self._inference, self._level_counts, self._sample
        return report.table_lines(*parts, alpha, labels)

    def _blurred(self) -> dict[str, Any]:
        return super()._blurred() | blurred_hazards(self)
