"""Held-out rows, the times at which they are scored, and their scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..errors import DataError
from ..metrics.brier import BrierSums
from ..metrics.outcomes import Outcomes
from ..metrics.ranking import NO_PAIRS, pairs_of, score_pairs
from ..metrics.scorecard import concordances, integrated_scores, scores_by_time
from ..metrics.uncertainty import Score
from ..numerics.arguments import as_array, read_times
from ..numerics.arrays import Floats, Ints
from ..numerics.grouped import ranks
from ..surv import Surv
from .forecasts import Predictions

_N_TIMES, _PERCENTILES = 60, (2, 90)


class Holdout:
    """The rows that models are scored on, the times at which they are, and notes on what cannot be scored.

    Parameters
    ----------
    y, weights, id, cluster
        Complete, checked rows.
    strata
        For each model, its stratum of each row, or None.
    times, horizons
        As :func:`evaluation.evaluate` takes them; ``horizons=()`` scores no single time.
    end
        The time that default times stay within.
    """

    def __init__(
        self,
        y: Surv,
        *,
        weights: Floats | None,
        id: Ints | None,
        cluster: Ints | None,
        strata: Sequence[Ints | None],
        times: Any,
        horizons: Any,
        end: float,
    ) -> None:
        self.y, self.weights, self.cluster = y, weights, id if cluster is None else cluster
        self.notes: list[str] = []
        #: The notes that explain a NaN or a departure from what was asked, and so are given as warnings too.
        self.warnings: list[str] = []
        self.grid: Outcomes | None = None
        self.horizons: Outcomes | None = None
        self._choose_pairs(strata)
        asked = times is not None or (horizons is not None and as_array("horizons", horizons).size > 0)
        if obstacle := _obstacle(y, id):
            (self.warnings if asked else self.notes).append(obstacle)
            return
        counted = y if weights is None else y[weights > 0]
        grid = _default_times(counted, end) if times is None else np.unique(read_times(times))
        self.grid = Outcomes(y, grid, weights)
        horizons = times if horizons is None else horizons
        if horizons is None:
            horizons = _default_horizons(counted, grid)
        if as_array("horizons", horizons).size:
            self.horizons = Outcomes(y, np.unique(read_times(horizons, "horizons")), weights)
        reasons = self.grid.reasons() + (self.horizons.reasons("AUC and the gain") if self.horizons else [])
        self.warnings += dict.fromkeys(reasons)

    def _choose_pairs(self, strata: Sequence[Ints | None]) -> None:
        """Compare within strata, as R does, if all models have the same; otherwise compare all pairs."""
        self.across = not all(_same_partition(strata[0], other) for other in strata[1:])
        self.strata = None if self.across else strata[0]
        if self.across:
            self.notes.append(
                "The models' strata differ, so the concordance is over all pairs, and a stratified model ranks "
                "rows by their restricted mean survival."
            )
        elif self.strata is not None:
            self.notes.append(
                "The concordance compares rows within strata; the other scores use whole curves."
            )

    def brier(self, predictions: Predictions) -> BrierSums | None:
        """The Brier score over the times, if it is defined for this response."""
        if self.grid is None:
            return None
        last = max(self.grid.times[-1], self.horizons.times[-1] if self.horizons else -np.inf)
        if short := int((predictions.ends < last).sum()):
            note = f"For {short:,} row(s) the training follow-up ends before time {last:g}; their curves stay level."
            (self.warnings if short == len(self.y) else self.notes).append(note)
        return predictions.forecast.brier(self.grid)

    def risk(self, predictions: Predictions) -> Floats:
        """The score by which the model ranks the rows."""
        return predictions.risk(float(self.y.time.max()) if self.across else None)

    def rank_scores(self, risk: Floats, strata: Ints | None) -> dict[str, Score]:
        """The concordances over the pairs that share a stratum."""
        return concordances(
            self.y, risk, self.weights, strata, None if self.grid is None else self.grid.times[-1]
        )

    def concordance(self, risk: Floats, rows: Ints) -> float:
        """Harrell's C among some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        strata = None if self.strata is None else self.strata[rows]
        return score_pairs(pairs_of(self.y[rows], weights, strata), risk[rows]).estimate

    def scores(self, predictions: Predictions, brier: BrierSums | None) -> Iterator[tuple[str, Score]]:
        """Every score in turn, so that the influence of only one need be held."""
        ranked = self.rank_scores(self.risk(predictions), self.strata)
        if np.isnan(ranked["concordance"].estimate):
            self.warnings.append(NO_PAIRS)
        yield from ranked.items()
        if brier is not None:
            yield from integrated_scores(brier).items()
        if self.horizons is not None:
            yield from scores_by_time(self.horizons, predictions.forecast)


def _obstacle(y: Surv, id: Ints | None) -> str | None:
    """Why the scores of whole curves are not defined, if they are not."""
    if y.kind in ("left", "interval"):
        return f"The Brier score and the AUC are not defined for {y.kind}-censored data."
    if y.start is None or (id is not None and np.bincount(id).max() == 1):
        return None
    if id is not None:
        return (
            "Subjects have several rows, so no one curve predicts each: the Brier score and AUC are left out."
        )
    if np.isin(y.start, y.time).any():
        return (
            "Some rows start when others stop, so subjects may have several rows: the Brier score and AUC are "
            "left out, and errors treat rows as independent. Name the subjects with id=."
        )
    return None


def _default_times(y: Surv, end: float) -> Floats:
    first, last = np.percentile(y.time, _PERCENTILES)
    if first > end:
        raise DataError(
            f"Nearly all the times to score are past {end:g}, where the training follow-up ends. "
            "Check that both are in one unit, or choose times=."
        )
    return np.unique(np.linspace(first, min(last, end), _N_TIMES))


def _default_horizons(y: Surv, grid: Floats) -> Floats:
    """The quartiles of the event times within the grid, rounded up to about three digits of its span."""
    events = y.time[y.event & (y.time <= grid[-1])]
    if not len(events):
        return events
    quartiles = np.quantile(events, [0.25, 0.5, 0.75], method="inverted_cdf")
    scale = 10.0 ** max(2 - np.floor(np.log10(np.ptp(grid) or 1)), 0)
    return np.minimum(np.ceil(np.round(quartiles * scale, 6)) / scale, grid[-1])


def _same_partition(first: Ints | None, second: Ints | None) -> bool:
    if first is None or second is None:
        return first is second
    return len(ranks(first)[0]) == len(ranks(second)[0]) == len(ranks(crossed(first, second))[0])


def crossed(first: Ints, second: Ints | None) -> Ints:
    """A code for each combination of two codes."""
    return first if second is None else first.astype(np.int64) * (int(second.max()) + 1) + second
