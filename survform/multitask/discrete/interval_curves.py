"""Survival curves from the probabilities of the intervals."""

import numpy as np

from ...numerics.arrays.linear import linear_predictor
from ...numerics.arrays.types import Floats, Ints
from .intervals import Intervals

#: A curve this close to a level, in proportion, lies on it.
_ROUND_OFF = 1e-8


class IntervalCurves:
    """The curves of a block of rows, from ``probabilities`` (rows × intervals).

    S(t) is the probability of the intervals after t's, plus the share of its own that is not yet spent.
    """

    def __init__(self, intervals: Intervals, probabilities: Floats) -> None:
        self.intervals, self.end = intervals, intervals.end
        tails = np.zeros((len(probabilities), len(intervals) + 1))
        np.cumsum(probabilities[:, ::-1], axis=1, out=tails[:, -2::-1])
        #: The probability of each interval and all later ones, and then 0.
        self.tails = tails / tails[:, :1]

    def survival(self, times: Floats) -> Floats:
        """S at ``times``, (1, k) or (n, k)."""
        position = self.intervals.position(times)
        interval = np.minimum(np.nan_to_num(position).astype(np.intp), len(self.intervals) - 1)
        before, after = self._tails_at(interval), self._tails_at(interval + 1)
        return np.minimum(after + (before - after) * (interval + 1 - position), before)

    def cumhaz(self, times: Floats) -> Floats:
        """H = −log S."""
        with np.errstate(divide="ignore"):
            return 0.0 - np.log(self.survival(times))

    def time_at(self, cumhaz: Floats) -> Floats:
        """When H first reaches each level: the midpoint of a flat stretch at it, NaN if never."""
        level = np.exp(-cumhaz)
        reached = self._first_time(level * (1 + _ROUND_OFF))
        passed = np.fmin(self._first_time(level * (1 - _ROUND_OFF)), self.end)
        return np.where(np.isnan(level), np.nan, (reached + passed) / 2)

    def area(self, start: Floats, stop: float) -> Floats:
        """The integral of S(t) / S(start) from ``start`` to ``stop``."""
        # Weighting each interval's own time alive subtracts nothing that is large beside S(start).
        begin = np.maximum(start if (start != start[:1]).any() else start[:1], 0)
        alive = _time_alive(self.intervals, np.array([stop]), stop) - _time_alive(self.intervals, begin, stop)
        area = (-np.diff(self.tails) * alive).sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            return area / self.survival(start[:, None])[:, 0]

    def _tails_at(self, interval: Ints) -> Floats:
        if len(interval) == 1:
            return self.tails[:, interval[0]]
        return np.take_along_axis(self.tails, interval, axis=1)

    def _first_time(self, level: Floats) -> Floats:
        """When S first falls to each level."""
        interval = (self.tails[:, None, 1:-1] > level[:, :, None]).sum(axis=2)
        before, after = self._tails_at(interval), self._tails_at(interval + 1)
        position = interval + np.clip((before - level) / np.maximum(before - after, 1e-300), 0, 1)
        return self.intervals.time_of(position)


def mean_risk(intervals: Intervals, probabilities: Floats) -> Floats:
    """Minus the mean survival time up to the end of follow-up, from rows × intervals."""
    alive = _time_alive(intervals, np.array([intervals.end]), intervals.end)[0]
    return -linear_predictor(np.ascontiguousarray(probabilities), alive)


def _time_alive(grid: Intervals, times: Floats, stop: float) -> Floats:
    """The expected time alive up to each of ``times`` (none past ``stop``), given each interval."""
    points = grid.time_points
    edges = np.concatenate([[0], np.where(points <= min(grid.end, stop), points, stop), [stop]])
    integral = grid.integral(edges)
    spent = np.clip(grid.integral(times)[:, None], integral[:-1], integral[1:]) - integral[:-1]
    inside = np.clip(times[:, None], edges[:-1], edges[1:]) - edges[:-1]
    return np.minimum(times[:, None], edges[:-1]) + inside * np.arange(1, len(edges)) - spent
