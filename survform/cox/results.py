"""The fitted Cox model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args, overload

import pandas as pd

from ..errors import UnsupportedError, check_choice
from ..metrics.harrell_uno import Concordance, score_pairs
from ..numerics.arrays.types import Floats
from ..numerics.concordance.pairs import Pairs
from ..results.inference.penalised import PenalisedCoefficients
from ..results.regression import SurvivalResults
from ..results.report.summary import Table
from ..results.saving.blurred_baseline import blurred_baseline
from .curves.baseline import Baseline
from .diagnostics import residuals
from .diagnostics.event_scores import EventScores
from .diagnostics.zph import ProportionalHazardsTest, Transform, zph
from .inference import PartialLikelihoodResults
from .predict import ProportionalPredictor
from .record import AtStart, CoxRecord, Reference

ByRow: TypeAlias = Literal["martingale", "deviance"]
ByColumn: TypeAlias = Literal["score", "schoenfeld", "scaledsch", "scaled_schoenfeld", "dfbeta", "dfbetas"]


class ProportionalResults(ProportionalPredictor, PartialLikelihoodResults):
    """What the results of `coxph` and `crr` share: the concordance, residuals and `zph`."""

    _saved = ProportionalPredictor._saved | {
        "_record": CoxRecord,
        "_steps": Baseline | None,
        "_reference": Reference,
        "_at_start": AtStart,
    }

    #: As in statsmodels' ``PHReg``, the covariance has no scale to estimate.
    scale = 1.0

    def _blurred(self) -> dict[str, Any]:
        return super()._blurred() | ({} if self._steps is None else blurred_baseline(self))

    def _column_reader(self) -> Callable[[int], Floats]:
        model = self.model
        return lambda j: model._to_rows(model._likelihood.exog.take([j], axis=1).ravel()) + model._center[j]

    @cached_property
    def concordance(self) -> Concordance:
        """Harrell's C on the training rows, within strata, with ``estimate`` and ``se``."""
        model, frame = self.model, self.model._frame
        likelihood, sets = self._rows.likelihood, model._likelihood.sets
        risk = likelihood.ranking(self._coefficients)
        # Under tt() a row's risk changes, so each risk set is compared within itself.
        strata = sets.exit - 1 if self._design.time_terms else model._from_rows(frame.strata)
        return score_pairs(Pairs.of(sets, likelihood.weights, strata), risk, frame.sampling, model._source)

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
        if not self._testable:
            raise UnsupportedError(self._imputation_notes()[0])
        return zph(self._scores, transform, terms)

    @property
    def _scores(self) -> EventScores:
        return EventScores(self._rows)


class CoxResults(PenalisedCoefficients, ProportionalResults, SurvivalResults):
    """A fitted Cox model; see :func:`survform.coxph`."""

    _kind = "coxph"
    _title, _ratio = "Cox proportional hazards model", "hazard ratio"

    def _tables(self, alpha: float) -> list[Table]:
        return super()._tables(alpha) + self._penalty_tables()
