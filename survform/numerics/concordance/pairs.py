"""Concordant, discordant and tied pairs of rows, and each row's influence on the C-index."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.grouped import ranks
from ..arrays.types import Bools, Floats, Ints, counter_type
from ..risk.kaplan_meier import ratio, tabulate, time_grid
from ..risk.risk_sets import RiskSets
from .ranking import Ranking

# Up to this many pairs, comparing them all is quicker than sorting.
_FEW_PAIRS = 200_000


@dataclass(frozen=True)
class Pairs:
    """The pairs (i, j) of one stratum in which row i is known to fail while row j is still at risk.

    A row marked by ``event`` has failed by its ``time``. Any row survives up to its ``lower`` bound
    (its ``time``, if None), and past it unless that is the exact time of its event.
    A pair counts ``weights[i] * time_weights[i] * weights[j]``, where None stands for ones.
    """

    time: NDArray[Any]
    event: Bools
    start: NDArray[Any] | None = None
    lower: Floats | None = None
    weights: Floats | None = None
    time_weights: Floats | None = None
    strata: Ints | None = None

    @classmethod
    def of(cls, sets: RiskSets, weights: Floats | None, strata: Ints | None) -> "Pairs":
        """The pairs of risk sets, whose numbers of the event times are the `steps` already."""
        pairs, kind = (
            cls(sets.exit, sets.event, sets.entry, None, weights, None, strata),
            np.min_scalar_type(len(sets.time)),
        )
        own, entry = sets.exit.astype(kind), None if sets.entry is None else sets.entry.astype(kind)
        vars(pairs)["steps"] = _Steps(own * sets.event, own - sets.event, entry, len(sets.time))
        return pairs

    @cached_property
    def exact(self) -> Bools:
        """The rows whose time of failure is known exactly."""
        return self.event if self.lower is None else self.event & (self.lower == self.time)

    @cached_property
    def event_weights(self) -> Floats | None:
        """The weight of each row as the earlier of a pair."""
        if self.weights is None or self.time_weights is None:
            return self.time_weights if self.weights is None else self.weights
        return self.weights * self.time_weights

    @cached_property
    def steps(self) -> "_Steps":
        """The times as places among the distinct event times, which is all that pairs depend on."""
        distinct, rank = ranks(self.time)
        fails = np.zeros(len(distinct), bool)
        fails[rank.compress(self.event)] = True
        event_times = distinct.compress(fails)
        kind = np.min_scalar_type(len(event_times))

        def reached(values: Floats) -> Ints:
            levels, codes = ranks(values)
            return np.searchsorted(event_times, levels, "right").astype(kind).take(codes)

        own = np.cumsum(fails, dtype=kind).take(rank)
        exit = (own if self.lower is None else reached(self.lower)) - self.exact
        entry = None if self.start is None else reached(self.start)
        return _Steps(own * self.event, exit, entry, len(event_times))


@dataclass(frozen=True)
class _Steps:
    """Row j outlasts the event of row i if ``entry[j] < failure[i] <= exit[j]``; no event is 0."""

    failure: Ints
    exit: Ints
    entry: Ints | None
    last: int


class PairCounter:
    """The pairs as ranked by a ``risk``. What the totals and the rows' shares have in common is worked out once."""

    def __init__(self, pairs: Pairs, risk: Floats) -> None:
        self.pairs, self.risk = pairs, risk
        self._few = len(risk) * int(np.count_nonzero(pairs.event)) <= _FEW_PAIRS and len(risk) < 2**15

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(self.risk, self.pairs.strata)

    @cached_property
    def _earlier(self) -> tuple[Ints, list[Floats | Ints]]:
        return _as_earlier(self.pairs, self._ranking)

    @cached_property
    def _cells(self) -> tuple[Ints, Bools, Bools, Bools]:
        return _all_pairs(self.pairs, self.risk)

    def totals(self) -> tuple[float, float, float]:
        """The weight of the pairs whose earlier row has the higher, the lower and the same risk.

        >>> PairCounter(Pairs(np.array([1.0, 2, 3]), np.ones(3, bool)), np.array([5.0, 1, 1])).totals()
        (2.0, 0.0, 1.0)
        """
        pairs = self.pairs
        if self._few:
            rows, outlasts, below, above = self._cells
            if pairs.event_weights is None:
                every, concordant, discordant = map(float, map(np.count_nonzero, (outlasts, below, above)))
                return concordant, discordant, every - concordant - discordant
            (first, second), same = _weights(pairs, rows), outlasts ^ below ^ above
            return float(first @ below @ second), float(first @ above @ second), float(first @ same @ second)
        counts = self._summed(pairs, *self._earlier)
        if pairs.weights is not None and pairs.event_weights is not None:
            # Differences of running sums leave round-off where there is no pair; whole numbers do not.
            noise = 1e-12 * pairs.weights.sum() * pairs.event_weights.sum()
            if np.any(counts[counts < noise]):
                signs = replace(
                    pairs, weights=np.sign(pairs.weights), time_weights=np.sign(pairs.event_weights)
                )
                some = self._summed(signs, *_as_earlier(signs, self._ranking)) > 0
                counts = np.where(some, np.maximum(counts, 0), 0)
        lower, tied, higher = counts.tolist()
        return lower, higher, tied

    def _summed(self, pairs: Pairs, places: Ints, outlasting: list[Floats | Ints]) -> Floats:
        if pairs.event_weights is None:
            return np.array([part.sum() for part in outlasting], float)
        weights = pairs.event_weights.take(self._ranking.order.take(places))
        return np.array([part @ weights for part in outlasting])

    def by_row(self, *scorings: tuple[float, float, float]) -> Iterator[Floats]:
        """For each row, the weighted sum of the scores of the pairs that it is in.

        A scoring gives the score of a concordant, a tied and a discordant pair. Each pair is counted at both of
        its rows, so the result is w ∂/∂w of the same sum over all the pairs.
        """
        pairs = self.pairs
        if self._few:
            rows, outlasts, below, above = self._cells
            vars(self).pop("_cells", None)
            counts = np.array(
                [_by_row(pairs, rows, cells) for cells in (below, outlasts ^ below ^ above, above)]
            )
            yield from (np.dot(scores, counts) for scores in scorings)
            return
        ranking, (places, earlier) = self._ranking, self._earlier
        # A result keeps its counter, and has no further use for these.
        vars(self).pop("_ranking", None), vars(self).pop("_earlier", None)
        later, ranked = _as_later(pairs, ranking, places), ranking.order
        scored = [(_scored(later, scores[::-1]), _scored(earlier, scores)) for scores in scorings]
        del later, earlier
        for sums, own in scored:
            if pairs.weights is not None:
                sums *= pairs.weights.take(ranked)
            if pairs.event_weights is not None:
                own *= pairs.event_weights.take(ranked.take(places))
            sums[places] += own
            by_row = np.empty(len(ranked))
            by_row[ranked] = sums
            yield by_row


def _scored(counts: list[Floats | Ints], scores: tuple[float, ...]) -> Floats:
    total = counts[0] * float(scores[0])
    for count, score in zip(counts[1:], scores[1:], strict=True):
        total += count * score
    return total


def simultaneous_pairs(pairs: Pairs, risk: Floats, frequencies: bool) -> tuple[float, float]:
    """The weight of the pairs of events at one time, with different risks and with the same risk.

    If the weights are ``frequencies``, the copies of one row make pairs too.
    """
    rows = np.flatnonzero(pairs.exact)
    if not len(rows):
        return 0.0, 0.0
    weights = np.ones(len(rows)) if pairs.weights is None else pairs.weights[rows]
    by_time = 1.0 if pairs.time_weights is None else pairs.time_weights[rows]
    own = np.minimum(weights, 1) if frequencies else weights

    def within(cells: Ints) -> float:
        others = np.bincount(cells, weights).take(cells) - own
        return float(others @ (weights * by_time) / 2)

    moments = time_grid(pairs.time[rows], groups=None if pairs.strata is None else pairs.strata[rows]).exit
    both = within(time_grid(risk[rows], groups=moments).exit)
    return within(moments) - both, both


def timewt_weights(kind: str, pairs: Pairs) -> Floats:
    """The weight of each row's event time under R's ``timewt``: "S", "S/G", "n/G2" or "I"."""
    grid = time_grid(pairs.time, pairs.start, pairs.strata)
    table = tabulate(grid, pairs.event, pairs.weights)
    if kind == "I":
        top, bottom = np.ones(1), table.n_risk
    elif kind == "S":
        codes = table.segments.codes
        sizes = np.bincount(codes, table.n_event + table.n_censor).take(codes)
        top, bottom = sizes * table.segments.shifted(table.survival, 1.0), table.n_risk
    else:
        top, bottom = np.ones(1), table.segments.shifted(table.censoring, 1.0) ** 2
    return ratio(top, bottom).take(grid.exit)


def _all_pairs(pairs: Pairs, risk: Floats) -> tuple[Ints, Bools, Bools, Bools]:
    """The event rows, and for each the rows that outlast it: all, and those of lower and of higher risk."""
    rows, steps = pairs.event.nonzero()[0], pairs.steps
    step = steps.failure.take(rows)[:, None]
    outlasts = steps.exit >= step
    if steps.entry is not None:
        outlasts &= steps.entry < step
    if pairs.strata is not None:
        outlasts &= pairs.strata == pairs.strata.take(rows)[:, None]
    # Comparing ranks of one or two bytes is several times quicker than comparing floats.
    rank = np.sort(risk).searchsorted(risk).astype(np.min_scalar_type(len(risk)))
    own = rank.take(rows)[:, None]
    return rows, outlasts, (rank < own) & outlasts, (rank > own) & outlasts


def _weights(pairs: Pairs, rows: Ints) -> tuple[Floats, Floats]:
    """The weights of ``rows`` as the earlier of a pair, and of all rows as the later."""
    ones = np.ones(len(pairs.time))
    first = ones if pairs.event_weights is None else pairs.event_weights
    return first.take(rows), ones if pairs.weights is None else pairs.weights


def _by_row(pairs: Pairs, rows: Ints, cells: Bools) -> Floats:
    """The weight of the marked pairs that each row is in."""
    if pairs.event_weights is None:
        later, earlier = (np.add.reduce(cells.view(np.uint8), axis, np.uint16) for axis in (0, 1))
    else:
        first, second = _weights(pairs, rows)
        later, earlier = (first @ cells) * second, first * (cells @ second)
    later[rows] += earlier
    return later.astype(float)


def _as_earlier(pairs: Pairs, ranking: Ranking) -> tuple[Ints, list[Floats | Ints]]:
    """The events' places in the ranking, and the weight that outlasts each with a lower, an equal and a higher risk."""
    steps, ranked = pairs.steps, ranking.order
    failure = steps.failure.take(ranked)
    places = np.flatnonzero(failure > 0)
    limits = steps.last - (failure.take(places) - 1)
    del failure
    weights = None if pairs.weights is None else pairs.weights.take(ranked)
    found = ranking.split(steps.last - steps.exit.take(ranked), weights, places, limits)
    if steps.entry is not None:
        _take_off(found, ranking.split(steps.last - steps.entry.take(ranked), weights, places, limits))
    return places, found


def _as_later(pairs: Pairs, ranking: Ranking, events: Ints) -> list[Floats | Ints]:
    """In ranked order, the events that each row outlasts with a lower, the same and a higher risk."""
    steps, ranked = pairs.steps, ranking.order
    rows = ranked.take(events)
    values = steps.failure.take(rows) - 1
    weights = None if pairs.event_weights is None else pairs.event_weights.take(rows)
    del rows
    places, before = slice(len(ranked)), np.zeros(len(ranked) + 1, counter_type(len(ranked)))
    before[1:][events] = 1
    before.cumsum(out=before)
    found = ranking.split(values, weights, places, steps.exit.take(ranked), before)
    if steps.entry is not None:
        _take_off(found, ranking.split(values, weights, places, steps.entry.take(ranked), before))
    return found


def _take_off(counts: list[Any], surplus: list[Any]) -> None:
    for count, extra in zip(counts, surplus, strict=True):
        count -= extra
