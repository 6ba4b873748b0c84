"""Antolini's concordance, for survival curves that cross."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.arrays.types import Floats, Ints
from ..numerics.concordance.pairs import Pairs
from ..signatures import WeightType, public
from ..surv import Surv
from .causes import pairs_with_competing, scored_events
from .harrell_uno import Concordance, RankedPairs, pairs_of, score_parts, warn_if_undefined
from .inputs import RIGHT_CENSORED, codes, curves, observed_times, read_rows


@public
def antolini_concordance(
    y: Surv,
    survival: ArrayLike,
    times: ArrayLike | None = None,
    *,
    cause: str | float | None = None,
    weights: ArrayLike | None = None,
    weight_type: WeightType = "auto",
    strata: ArrayLike | None = None,
    id: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
) -> Concordance:
    """The C-index that ranks each pair by the two curves at the time of its earlier event.

    A pair is concordant if S(Tᵢ | xᵢ) < S(Tᵢ | xⱼ), where row i fails first. The
    pairs and the rule for ties are :func:`concordance`'s, so the two agree when no curves cross.
    It takes O(n log n) for each column.

    Parameters
    ----------
    y
        A right-censored or start-stop response.
    survival, times
        Curves as :func:`brier_score` takes them. An event uses the last column at or before its time, or
        the first column if there is none. The index is exact with a column at each event time.
    cause, weights, weight_type, strata, id, cluster
        As in :func:`concordance`. With ``cause``, the curves are its cumulative incidence.

    References
    ----------
    Antolini, Boracchi and Biganzoli (2005), Statistics in Medicine 24, 3927-3944.

    Examples
    --------
    >>> y = Surv([1, 2, 3], [1, 1, 0])
    >>> antolini_concordance(y, [[0.7, 0.6], [0.9, 0.3], [0.8, 0.5]], times=[1, 2]).estimate
    1.0
    """
    by_row = {"survival": survival, "weights": weights, "strata": strata, "id": id, "cluster": cluster}
    y, sampling = read_rows(y, "Antolini's concordance", RIGHT_CENSORED, weight_type, cause, **by_row)
    matrix, times = curves(survival, times, y)
    pairs = pairs_of(y, sampling.weights, codes("strata", strata, len(y)))
    pairs, order = replace(pairs, event=scored_events(y)), np.argsort(times)
    risks = np.negative(matrix.T[order], order="C")
    others = pairs_with_competing(y, pairs) if y.states else None
    parts = _ByColumn(pairs, risks, observed_times(times[order], y), others)
    return warn_if_undefined(score_parts(parts, sampling))


@dataclass(frozen=True)
class _ByColumn:
    """The pairs whose earlier event belongs to each column, made afresh whenever they are needed."""

    pairs: Pairs
    risks: Floats
    times: Floats
    #: Given a cause, its pairs with the rows that other causes ended earlier.
    competing: tuple[Ints, Pairs] | None

    def __iter__(self) -> Iterator[RankedPairs]:
        pairs, steps = self.pairs, self.pairs.steps
        # Places among the event times order the rows as the times do, and are quicker to rank.
        place = (steps.exit + pairs.event).astype(float)
        event_times = np.unique(pairs.time[pairs.event])
        edges = np.concatenate([[0], np.searchsorted(event_times, self.times[1:]), [len(event_times)]])
        for column in np.flatnonzero(np.diff(edges)):
            rows = np.flatnonzero(place > edges[column])
            own, last = place.take(rows), edges[column + 1]
            part = Pairs(
                np.minimum(own, last + 1),
                pairs.event.take(rows) & (own <= last),
                start=_take(steps.entry, rows),
                weights=_take(pairs.weights, rows),
                strata=_take(pairs.strata, rows),
            )
            yield RankedPairs(rows, part, self.risks[column].take(rows))
            if self.competing is not None:
                members, others = self.competing
                first, final = event_times[[edges[column], last - 1]]
                event = others.event & (first <= others.time) & (others.time <= final)
                yield RankedPairs(members, replace(others, event=event), self.risks[column].take(members))


def _take(values: Any, rows: Ints) -> Any:
    return None if values is None else values.take(rows)
