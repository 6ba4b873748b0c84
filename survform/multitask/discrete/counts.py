"""The response tallied by distinct time: all that choosing the intervals needs, and it adds over blocks."""

from dataclasses import dataclass

import numpy as np

from ...errors import DataError
from ...numerics.arrays.grouped import group_sums, ranks
from ...numerics.arrays.types import Floats
from ...numerics.risk.kaplan_meier import ratio
from ...surv import Surv


@dataclass(frozen=True)
class ResponseCounts:
    """Weights of rows at each distinct time. ``a + b`` is the tally of both sets of rows.

    Attributes
    ----------
    times
        The distinct times, in order.
    recorded
        Rows by the time that R takes its quantiles of: the stop time, or an interval's first bound.
    failed_by
        Rows that fail, by the time at which they are known to have: their own, or their upper bound.
    events, exits, entries
        Rows that fail, that leave for any reason, and that enter late. A left- or interval-censored row
        fails at its midpoint.
    end
        The end of follow-up: the largest finite bound.
    bounded
        Whether any row is left- or interval-censored.
    """

    times: Floats
    recorded: Floats
    failed_by: Floats
    events: Floats
    exits: Floats
    entries: Floats
    end: float
    bounded: bool

    def __add__(self, other: "ResponseCounts") -> "ResponseCounts":
        times, codes = ranks(np.concatenate([self.times, other.times]))
        recorded, failed_by, events, exits, entries = (
            group_sums(codes, np.concatenate([getattr(self, name), getattr(other, name)]))
            for name in ("recorded", "failed_by", "events", "exits", "entries")
        )
        end, bounded = max(self.end, other.end), self.bounded or other.bounded
        return ResponseCounts(times, recorded, failed_by, events, exits, entries, end, bounded)

    @property
    def late_entry(self) -> bool:
        """Whether any row enters after time 0."""
        return bool(self.entries.any())

    def hazard(self) -> Floats:
        """The Kaplan-Meier hazard at each time."""
        later_exits, later_entries = (part[::-1].cumsum()[::-1] for part in (self.exits, self.entries))
        hazard = ratio(self.events, np.maximum(later_exits - later_entries, self.events))
        # If all at risk fail before others enter, a hazard of 1 would leave the entrants no probability.
        emptied = (hazard > 1 - 1e-9) & (later_entries > 0)
        return np.where(emptied, 0.5, hazard)


def count_response(y: Surv, weights: Floats | None = None) -> ResponseCounts:
    """Tally one block of rows.

    >>> count_response(Surv([1, 2, 2], [1, 0, 1])).hazard().round(3)
    array([0.333, 0.5  ])
    """
    size, failed = len(y), y.status != 0
    if size and y.time.min() < 0:
        raise DataError(
            f"The response has the time {y.time.min():g}. Shift the times so that they start at 0."
        )
    weights = np.ones(size) if weights is None else weights
    bounded, end = bool((y.status > 1).any()), y.time.max(initial=0)
    late = np.zeros(size, dtype=bool) if y.start is None else y.start > 0
    parts = [y.time] if y.start is None else [y.time, y.start[late]]
    if bounded:
        lower, upper = y.bounds()
        end = max(end, upper[failed].max())
        parts += [np.where(failed, (np.maximum(lower, 0) + upper) / 2, lower), np.where(failed, upper, lower)]
    times, codes = ranks(np.concatenate(parts))
    leaving, entering = codes[size : 2 * size] if bounded else codes[:size], codes[size : size + late.sum()]
    recorded, failed_by, events, exits, entries = (
        group_sums(at, amounts, len(times))
        for at, amounts in (
            (codes[:size], weights),
            (codes[2 * size :] if bounded else leaving, weights * failed),
            (leaving, weights * failed),
            (leaving, weights),
            (entering, weights[late]),
        )
    )
    return ResponseCounts(times, recorded, failed_by, events, exits, entries, float(end), bounded)
