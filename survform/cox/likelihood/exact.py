"""The exact partial likelihood for tied events, which is that of conditional logistic regression.

With d events among the first j rows of a risk set, the denominator B(d, j) sums the product of the risks over
every choice of d rows. It obeys B(k, j) = B(k, j − 1) + r_j B(k − 1, j − 1) (Gail, Lubin and Rubinstein 1981),
so each k is one running sum over all risk sets at once. A backward pass gives the probability that row j is the
k-th chosen, and from it the derivatives as matrix products.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...errors import TooLargeError
from ...numerics.arrays.blocks import check_memory
from ...numerics.arrays.grouped import group_sums, order, ranks, spans
from ...numerics.arrays.linear import scale_rows, weighted_gram
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Floats, Ints
from ...numerics.optimize.newton import Quadratic
from .partial import PartialLikelihood

#: Beyond this many tied events, the terms of one running sum span more than a float can hold.
MOST_TIED = 900
#: The most by which the log of the number of choices falls along one list, which keeps its sums in range.
_MOST_FALL = 100.0
_REMEDY = 'Use ties="efron".'


@dataclass(frozen=True)
class ExactLikelihood:
    """Risk sets as leading stretches of lists of rows.

    ``rows`` holds the ``lists`` end to end, those with the most tied events first. The risk set of an event
    time runs from the start of its list to the position ``last``. ``depth`` is each list's greatest tie.
    """

    base: PartialLikelihood
    rows: Ints
    lists: Segments
    depth: Ints
    last: Ints

    @classmethod
    def of(cls, base: PartialLikelihood) -> Self:
        """Arrange the risk sets of ``base``: a few lists a stratum where they nest, and one a time otherwise."""
        sets, count = base.sets, base.ties.count
        if count.max() > MOST_TIED:
            raise TooLargeError(
                f'{count.max():,} events share one time, and ties="exact" takes at most {MOST_TIED:,}. {_REMEDY}'
            )
        size = np.rint(sets.totals(np.ones(len(sets.exit)))).astype(np.intp)
        nested = sets.entry is None
        owner = _shared_lists(sets.segments, size, count) if nested else np.arange(len(count))
        depth, length = np.zeros((2, owner[-1] + 1), dtype=np.intp)
        np.maximum.at(depth, owner, count)
        np.maximum.at(length, owner, size)
        check_memory(
            8.0 * (length @ (2.0 * depth + 6.0 * base.exog.shape[1])),
            f'ties="exact" with up to {count.max():,} tied events among {size.max():,} at risk',
            _REMEDY,
        )
        if nested:
            # Latest first, a stratum's rows follow those of the later strata.
            ends = np.zeros_like(length)
            ends[owner] = sets.segments.bounds[sets.segments.codes + 1]
            by_exit = order(sets.exit)
            later = len(by_exit) - sets.exit.take(by_exit).searchsorted(ends, "right")
            member, place = spans(later, later + length)
            rows = by_exit[::-1].take(place)
        else:
            rows, member = spans(sets.first_time(), sets.exit)
        deepest = np.argsort(-depth, kind="stable")
        place = deepest.argsort()
        bounds = np.concatenate([[0], length.take(deepest).cumsum()])
        lists = Segments(bounds[: np.count_nonzero(depth) + 1])
        last = bounds.take(place.take(owner)) + size - 1
        return cls(base, rows.take(order(place.take(member))), lists, depth.take(deepest), last)

    @cached_property
    def _levels(self) -> list[Segments]:
        """For k = 1, 2, …, the lists that have a time with at least k events."""
        return [
            Segments(self.lists.bounds[: np.count_nonzero(self.depth > k) + 1]) for k in range(self.depth[0])
        ]

    @cached_property
    def _exog(self) -> Floats:
        return self.base.exog.take(self.rows, axis=0)

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        base, count = self.base, self.base.ties.count
        log_risk = base.log_risk(beta)
        listed = log_risk.take(self.rows)
        top = np.maximum.reduceat(listed, self.lists.bounds[:-1])
        owner = self.lists.codes.take(self.last)
        risk, exog = np.exp(listed - top.take(self.lists.codes)), self._exog
        totals, scales = _forward(self._levels, risk)
        # Each event time reads its denominator off the level of its own number of events.
        log_total, log_scale = float(top.take(owner) @ count), np.zeros(len(self.lists))
        for k, (total, scale) in enumerate(zip(totals, scales, strict=True), 1):
            log_scale = log_scale[: len(scale)] + np.log(scale)
            log_total += np.log(total.take(self.last[count == k])).sum() + log_scale[owner[count == k]].sum()
        expected, products, means = self._moments(risk, totals, scales)
        gradient = base.observed() @ base.exog - expected @ exog
        loglik = float(base.observed() @ log_risk - log_total)
        return Quadratic(loglik, gradient, products - means.T @ means, np.abs(products.diagonal()))

    def _moments(
        self, risk: Floats, totals: list[Floats], scales: list[Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """Each listed row's expected events, Σ E(ss′) and each time's E(s), for s the chosen rows' sum of x."""
        count, levels, exog = self.base.ties.count, self._levels, self._exog
        pulls: list[Floats] = []
        for k in reversed(range(len(levels))):
            lists, seeds = levels[k], self.last[count == k + 1]
            demand = group_sums(seeds, 1 / totals[k].take(seeds), len(totals[k]))
            if pulls:
                passed = pulls[-1].copy()
                passed[levels[k + 1].bounds[:-1]] = 0
                demand[: len(passed) - 1] += passed[1:]
            pulls.append(lists.accumulate(demand, reverse=True) * _rate(lists, risk, scales[k]))
        expected, means = np.zeros(len(risk)), np.empty((len(count), exog.shape[1]))
        cross, sums = np.zeros((exog.shape[1],) * 2), exog
        for k, (lists, pull) in enumerate(zip(levels, reversed(pulls), strict=True)):
            rows, seeds = exog[: len(pull)], self.last[count == k + 1]
            if k:
                before, earlier = lists.shifted(totals[k - 1][: len(pull)], 0.0), sums[: len(pull)]
                earlier = lists.shifted(earlier, 0.0)
                cross += scale_rows(rows, pull).T @ earlier
                rows, chance = scale_rows(rows, before) + earlier, pull * before
            expected[: len(pull)] += chance if k else pull
            sums = lists.accumulate(scale_rows(rows, _rate(lists, risk, scales[k])))
            means[count == k + 1] = sums[seeds] / totals[k][seeds, None]
        return expected, weighted_gram(exog, expected) + cross + cross.T, means


def _shared_lists(strata: Segments, size: Ints, count: Ints) -> Ints:
    """A list for each time. A risk set shares that of a larger one until it offers far fewer choices of its events."""
    from scipy.special import gammaln

    depth = strata.accumulate(count.astype(float), np.maximum, reverse=True)
    before = strata.shifted(size.astype(float), np.nan)
    fall = gammaln(before + 1) - gammaln(before - depth + 1) - gammaln(size + 1) + gammaln(size - depth + 1)
    stretch = (strata.accumulate(np.fmax(fall, 0)) // _MOST_FALL).astype(np.intp)
    return ranks(strata.codes * (stretch.max() + 1) + stretch)[1]


def _rate(lists: Segments, risk: Floats, scale: Floats) -> Floats:
    return risk[: lists.bounds[-1]] / scale.repeat(lists.sizes)


def _forward(levels: list[Segments], risk: Floats) -> tuple[list[Floats], list[Floats]]:
    """B(k, j) for every level, scaled to end at 1 in each list, and the factors taken out at each level."""
    totals: list[Floats] = []
    scales = []
    for lists in levels:
        terms = risk[: lists.bounds[-1]]
        if totals:
            terms = terms * lists.shifted(totals[-1][: len(terms)], 0.0)
        total = lists.accumulate(terms)
        scales.append(total.take(lists.bounds[1:] - 1))
        totals.append(total / scales[-1].repeat(lists.sizes))
    return totals, scales
