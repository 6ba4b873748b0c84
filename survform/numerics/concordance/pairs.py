"""Concordant, discordant and tied pairs of rows, and each row's influence on the C-index."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.grouped import order, ranks, sort_floats
from ..arrays.types import Bools, Floats, Ints
from ..risk.kaplan_meier import ratio, tabulate, time_grid
from .wavelet import weight_below

# Up to this many pairs, comparing them all is quicker than sorting.
_FEW_PAIRS = 500_000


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


def count_pairs(pairs: Pairs, risk: Floats) -> tuple[float, float, float]:
    """The weight of the pairs whose earlier row has the higher, the lower and the same risk.

    >>> count_pairs(Pairs(np.array([1.0, 2, 3]), np.ones(3, bool)), np.array([5.0, 1, 1]))
    (2.0, 0.0, 1.0)
    """
    if _few(pairs):
        rows, outlasts, below, above = _all_pairs(pairs, risk)
        if pairs.event_weights is None:
            every, concordant, discordant = map(float, map(np.count_nonzero, (outlasts, below, above)))
            return concordant, discordant, every - concordant - discordant
        (first, second), same = _weights(pairs, rows), outlasts ^ below ^ above
        return float(first @ below @ second), float(first @ above @ second), float(first @ same @ second)
    ranking = _Ranking(risk, pairs.strata)
    counts = _totals(pairs, ranking)
    if pairs.weights is not None and pairs.event_weights is not None:
        # Differences of running sums leave round-off where there is no pair; whole numbers do not.
        noise = 1e-12 * pairs.weights.sum() * pairs.event_weights.sum()
        if np.any(counts[counts < noise]):
            signs = replace(pairs, weights=np.sign(pairs.weights), time_weights=np.sign(pairs.event_weights))
            counts = np.where(_totals(signs, ranking) > 0, np.maximum(counts, 0), 0)
    lower, tied, higher = counts.tolist()
    return lower, higher, tied


def row_pairs(pairs: Pairs, risk: Floats) -> tuple[Floats, Floats]:
    """For each row, the score (1 if concordant, 1/2 if tied) and the weight of the pairs that it is in.

    Each pair is counted at both of its rows, so these are w ∂/∂w of the C-index's two totals.
    """
    if _few(pairs):
        rows, outlasts, below, above = _all_pairs(pairs, risk)
        first, second = _weights(pairs, rows)

        def at_both_rows(cells: Any) -> Floats:
            sums = (first @ cells) * second
            sums[rows] += first * (cells @ second)
            return sums

        total = at_both_rows(outlasts)
        return (total + at_both_rows(below.view(np.int8) - above)) / 2, total
    ranking = _Ranking(risk, pairs.strata)
    lower, tied, higher = _as_later(pairs, ranking)
    score, total = np.empty(len(risk)), np.empty(len(risk))
    score[ranking.order], total[ranking.order] = higher + tied / 2, lower + tied + higher
    if pairs.weights is not None:
        score, total = score * pairs.weights, total * pairs.weights
    rows, (lower, tied, higher) = _as_earlier(pairs, ranking)
    weights = 1.0 if pairs.event_weights is None else pairs.event_weights[rows]
    score[rows] += weights * (lower + tied / 2)
    total[rows] += weights * (lower + tied + higher)
    return score, total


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


def _few(pairs: Pairs) -> bool:
    return len(pairs.time) * int(np.count_nonzero(pairs.event)) <= _FEW_PAIRS and len(pairs.time) < 2**15


def _all_pairs(pairs: Pairs, risk: Floats) -> tuple[Ints, Bools, Bools, Bools]:
    """The event rows, and for each the rows that outlast it: all, and those of lower and of higher risk."""
    rows = pairs.event.nonzero()[0]
    survived = pairs.time if pairs.lower is None else pairs.lower
    survived = np.where(pairs.exact, survived, np.nextafter(survived, np.inf))
    # Comparing two-byte ranks is several times quicker than comparing floats.
    failure = pairs.time.take(rows)
    event_times = np.sort(failure)
    step = event_times.searchsorted(failure).astype(np.int16)[:, None]
    outlasts = event_times.searchsorted(survived).astype(np.int16) > step
    if pairs.start is not None:
        outlasts &= event_times.searchsorted(pairs.start, "right").astype(np.int16) <= step
    if pairs.strata is not None:
        outlasts &= pairs.strata == pairs.strata.take(rows)[:, None]
    rank = np.sort(risk).searchsorted(risk).astype(np.int16)
    own = rank.take(rows)[:, None]
    return rows, outlasts, (rank < own) & outlasts, (rank > own) & outlasts


def _weights(pairs: Pairs, rows: Ints) -> tuple[Floats, Floats]:
    """The weights of ``rows`` as the earlier of a pair, and of all rows as the later."""
    ones = np.ones(len(pairs.time))
    first = ones if pairs.event_weights is None else pairs.event_weights
    return first.take(rows), ones if pairs.weights is None else pairs.weights


class _Ranking:
    """The rows in order of stratum and risk, with the runs of each."""

    def __init__(self, risk: Floats, strata: Ints | None) -> None:
        self.order, begins = sort_floats(risk)
        self.strata = self.runs = None
        if strata is not None:
            within = order(strata.take(self.order))
            self.order = self.order.take(within)
            sizes = np.bincount(strata)
            self.strata, self.stratum = np.append(0, sizes.cumsum()), np.repeat(np.arange(len(sizes)), sizes)
            if not begins.all():
                run = begins.cumsum().take(within)
                begins = (np.diff(run, prepend=0) | np.diff(self.stratum, prepend=0)) != 0
        if not begins.all():
            self.runs = np.append(np.flatnonzero(begins), len(risk)), begins.cumsum() - 1

    def split(self, values: Ints, weights: Floats | None, places: Ints, limits: Ints) -> list[Floats | Ints]:
        """The weight of the rows with a value below the limit, and a lower, the same and a higher risk.

        Everything is in ranked order. Risks are compared with those at ``places``, within their strata,
        and the row at a place must not itself be below its limit.
        """
        low, high, tied = places, places[:0], places[:0]
        if self.runs is not None:
            bounds, run = self.runs[0], self.runs[1].take(places)
            low, high = bounds.take(run), bounds.take(run + 1)
            tied = np.flatnonzero(high - low > 1)
            high = high.take(tied)
        questions = [(low, limits), (high, limits.take(tied))]
        if self.strata is not None:
            stratum = self.stratum.take(places)
            questions += [(self.strata.take(stratum), limits), (self.strata.take(stratum + 1), limits)]
        (lower, through, *edges), whole = weight_below(values, weights, questions)
        same = np.zeros(len(lower), lower.dtype)
        same[tied] = through - lower.take(tied)
        higher = (edges[1] if edges else whole.take(limits)) - lower
        higher[tied] -= same.take(tied)
        return [lower - edges[0] if edges else lower, same, higher]


def _totals(pairs: Pairs, ranking: _Ranking) -> Floats:
    """The weight of the pairs whose later row has a lower, the same and a higher risk."""
    (rows, outlasting), weights = _as_earlier(pairs, ranking), pairs.event_weights
    return np.array([part.sum() if weights is None else part @ weights[rows] for part in outlasting], float)


def _as_earlier(pairs: Pairs, ranking: _Ranking) -> tuple[Ints, list[Floats | Ints]]:
    """The event rows, and the weight that outlasts each with a lower, the same and a higher risk."""
    steps, ranked = pairs.steps, ranking.order
    failure = steps.failure.take(ranked)
    places = np.flatnonzero(failure > 0)
    limits = steps.last - (failure.take(places) - 1)
    weights = None if pairs.weights is None else pairs.weights.take(ranked)
    found = ranking.split(steps.last - steps.exit.take(ranked), weights, places, limits)
    if steps.entry is not None:
        waiting = ranking.split(steps.last - steps.entry.take(ranked), weights, places, limits)
        found = [all_ - late for all_, late in zip(found, waiting, strict=True)]
    return ranked.take(places), found


def _as_later(pairs: Pairs, ranking: _Ranking) -> list[Floats | Ints]:
    """In ranked order, the events that each row outlasts with a lower, the same and a higher risk."""
    steps, ranked = pairs.steps, ranking.order
    values = np.where(pairs.event, steps.failure - 1, steps.last).astype(steps.exit.dtype).take(ranked)
    weights = None if pairs.event_weights is None else pairs.event_weights.take(ranked)
    places = np.arange(len(ranked))
    found = ranking.split(values, weights, places, steps.exit.take(ranked))
    if steps.entry is not None:
        missed = ranking.split(values, weights, places, steps.entry.take(ranked))
        found = [all_ - early for all_, early in zip(found, missed, strict=True)]
    return found
