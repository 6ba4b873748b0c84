"""The time points, and how each interval's probability is shared out between them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...errors import DataError, TooLargeError, listed
from ...numerics.arrays.grouped import padded_cumsum
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Floats, Ints
from .counts import ResponseCounts

NINTERVALS = 20
#: R's number of intervals grows as √n, which is followed up to here.
MOST_OF_R = 100
#: The solver factorises a matrix with a row and a column per time point.
MAX_TIME_POINTS = 2000
#: ``time_points`` and ``nintervals``, of which at most one is given.
Grid = tuple[Floats | None, int | None]


@dataclass(frozen=True)
class Intervals:
    """The m + 1 intervals [0, τ1), [τ1, τ2), …, [τm, ∞), numbered from 0.

    The *position* of a time t is k + s when t is in interval k and a share s of that interval's probability
    falls at or before t. It takes the values ``positions`` at ``knots``, and between them is flat if
    ``stepwise`` and linear if not. It is unknown past ``end``, the end of follow-up.
    """

    time_points: Floats
    knots: Floats
    positions: Floats
    stepwise: bool
    end: float

    def __len__(self) -> int:
        return len(self.time_points) + 1

    def index(self, times: Floats) -> Ints:
        """The interval that holds each time."""
        return self.time_points.searchsorted(times, "right")

    def position(self, times: Floats) -> Floats:
        """The position of each time."""
        if self.stepwise:
            return np.where(times < 0, 0.0, self.positions[self.knots.searchsorted(times, "right") - 1])
        return np.interp(times, self.knots, self.positions)

    def time_of(self, position: Floats) -> Floats:
        """When each position is first reached; NaN if that is past the end of follow-up."""
        if self.stepwise:
            knot = self.positions.searchsorted(position)
            return np.where(knot < len(self.knots), self.knots.take(knot, mode="clip"), np.nan)
        return np.interp(position, self.positions, self.knots, right=np.nan)

    def integral(self, times: Floats) -> Floats:
        """The integral of the position from 0 to each time."""
        knot = self.knots.searchsorted(times, "right") - 1
        mean = (self.position(times) + self.positions[knot]) / 2
        return self._integral_to_knots[knot] + mean * (times - self.knots[knot])

    @cached_property
    def _integral_to_knots(self) -> Floats:
        # There is a knot for each event time, too many to sum again for every block of rows.
        height = self.positions[:-1] if self.stepwise else (self.positions[:-1] + self.positions[1:]) / 2
        return padded_cumsum(height * np.diff(self.knots))


def quantile_points(times: Floats, weights: Floats, count: int) -> Floats:
    """``count`` evenly spaced inner quantiles (R's type 7) without duplicates; a weight counts as rows.

    ``times`` are in order.

    >>> quantile_points(np.array([1.0, 2, 3, 10]), np.array([1.0, 1, 2, 1]), 3)
    array([2., 3.])
    """
    times, reached = times[weights > 0], weights[weights > 0].cumsum()
    rank = 1 + (reached[-1] - 1) * (np.arange(1, count + 1) * (1 / (count + 1)))
    whole = np.floor(rank)
    low, high = (times.take(reached.searchsorted(at - 1e-6), mode="clip") for at in (whole, whole + 1))
    share = rank - whole
    return np.unique(np.where(low == high, low, (1 - share) * low + share * high))


def r_points(counts: ResponseCounts, nintervals: int | None) -> Floats:
    """R's grid: ``nintervals`` + 1 quantiles of all the times, censored or not."""
    recorded = counts["recorded"]
    if nintervals is None:
        nintervals = min(math.ceil(math.sqrt(round(recorded.sum()))), MOST_OF_R)
    return quantile_points(counts.time, recorded, nintervals + 1)


def event_points(counts: ResponseCounts, nintervals: int | None) -> Floats:
    """Up to ``nintervals`` + 1 points that part the events into equal shares, whatever the scale of the weights.

    The last parts the late events from the rows that outlast them all. No more distinct times than points get an
    interval each.

    >>> from survform import Surv
    >>> from survform.multitask.discrete.counts import count_response
    >>> event_points(count_response(Surv([1, 1, 2, 3, 3, 3], [1, 1, 1, 1, 0, 0])), None)
    array([2., 3., 4.])
    """
    count, failed_by = (nintervals or NINTERVALS) + 1, counts["failed_by"]
    times, reached = counts.time[failed_by > 0], failed_by[failed_by > 0].cumsum()
    closing = np.arange(len(times))
    if len(times) > count:
        # The margin keeps a share that is exactly reached from hanging on round-off.
        closing = np.unique(reached.searchsorted(reached[-1] * (np.arange(1, count + 1) / count - 1e-8)))
        closing[-1] = len(times) - 1
    points, last = times[closing], times[-1]
    if not counts.bounded:
        # An event on a time point lies in the later interval, so each point is the next event time.
        beyond = last + (last - times[-2] if len(times) > 1 else last or 1)
        points = np.append(times[1:], min(beyond, counts.end) if counts.end > last else beyond)[closing]
    outlasted = (counts["exits"] - counts["events"])[counts.time >= last].any()
    return points if outlasted or len(points) == 1 else points[:-1]


def checked_grid(time_points: ArrayLike | None, nintervals: int | None) -> Grid:
    """The user's time points, sorted and without duplicates, or else their number of intervals."""
    if time_points is not None and nintervals is not None:
        raise DataError("time_points and nintervals were both given. Give one of them.")
    if nintervals is not None:
        nintervals = checks.count("nintervals", nintervals)
        _check_size(nintervals + 1, f"nintervals={nintervals}")
    if time_points is None:
        return None, nintervals
    given = checks.read_times(time_points, "time_points")
    _check_size(len(given), "time_points")
    if given.min() < 0:
        raise DataError(f"time_points has {listed(given[given < 0])}. Give times from 0.")
    return np.unique(given), None


def _check_size(count: int, argument: str) -> None:
    if count > MAX_TIME_POINTS:
        raise TooLargeError(
            f"{argument} asks for {count:,} time points, and the limit is {MAX_TIME_POINTS:,}. Use fewer: "
            "curves already follow Kaplan-Meier between time points."
        )


def choose_intervals(
    counts: ResponseCounts, grid: Grid, partial_credit: bool, as_in_r: bool = False
) -> tuple[Intervals, bool, Floats]:
    """The intervals, whether censored rows get partial credit, and Kaplan-Meier's probability of each interval."""
    if not counts["events"].any():
        raise DataError("No row with a positive weight has an event. Check the weights and the status.")
    points, nintervals = grid
    if points is None:
        points = (r_points if as_in_r else event_points)(counts, nintervals)
    # R's rule would count an entrant as at risk from the start of its interval, and a leaver not at all.
    partial = partial_credit or counts.late_entry
    # What Kaplan-Meier leaves at its end goes to the last interval.
    probabilities = -np.diff(counts.kaplan_meier().survival_before(points), prepend=1, append=0)
    return make_intervals(points, counts, partial), partial, probabilities


def make_intervals(time_points: Floats, counts: ResponseCounts, partial_credit: bool) -> Intervals:
    """Share out each interval along Kaplan-Meier, or linearly for left- or interval-censored data.

    The interval in which follow-up ends is open: only as much of it is spent as Kaplan-Meier has fallen.
    With ``partial_credit`` and a later time point it is closed, as the survivors then count for the next.
    """
    last = int(time_points.searchsorted(counts.end, "right"))
    starts = np.concatenate([[0.0], time_points[:last]])
    times, interval, fallen = _falls(time_points, counts)
    totals = np.zeros(last + 1)
    np.maximum.at(totals, interval, fallen)
    if counts.bounded:
        knots, positions = np.append(starts, counts.end), np.append(np.arange(last + 1), last + totals[last])
        return Intervals(time_points, knots, positions, False, counts.end)
    if not (partial_credit and last < len(time_points) and totals[last]):
        totals[last] = 1
    # A closed interval without events has next to no probability, which is spent at its middle.
    empty = np.flatnonzero(totals == 0)
    knots = np.concatenate([[0.0], times, (starts[empty] + starts[empty + 1]) / 2])
    positions = np.concatenate([[0.0], interval + fallen / totals[interval], empty + 1.0])
    return Intervals(time_points, np.sort(knots), np.sort(positions), True, counts.end)


def _falls(time_points: Floats, counts: ResponseCounts) -> tuple[Floats, Ints, Floats]:
    """Each event time, its interval, and the chance of failing by then given the interval's start."""
    whole, failing = counts.kaplan_meier(), counts["events"] > 0
    times, n_risk, n_event = (part[failing] for part in (whole.time, whole.n_risk, whole.n_event))
    intervals = Segments(np.concatenate([[0], times.searchsorted(time_points), [len(times)]]))
    table = replace(whole, time=times, segments=intervals, n_risk=n_risk, n_event=n_event)
    return times, intervals.codes, intervals.accumulate(intervals.shifted(table.survival, 1.0) * table.hazard)
