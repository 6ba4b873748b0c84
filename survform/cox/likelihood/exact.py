"""The exact partial likelihood for tied events, which is that of conditional logistic regression.

With d events among the first j rows of a risk set, the denominator B(d, j) sums the product of the risks over
every choice of d rows. It obeys B(k, j) = B(k, j − 1) + r_j B(k − 1, j − 1) (Gail, Lubin and Rubinstein 1981),
so each k is one running sum over all risk sets at once. A backward pass gives the probability that row j is the
k-th chosen, and from it the derivatives as matrix products.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ...errors import TooLargeError
from ...numerics.arrays.blocks import check_memory, row_blocks, sum_blocks
from ...numerics.arrays.grouped import order, ranks, spans
from ...numerics.arrays.segments import LONG, Segments
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.optimize.newton import Quadratic
from .partial import PartialLikelihood

#: Beyond this many tied events, the terms of one running sum span more than a float can hold.
MOST_TIED = 900
#: The most by which the log of the number of choices falls along one list, which keeps its sums in range.
_MOST_FALL = 100.0
#: Log-risks further than this from zero come of a step that overshoots, and are not worth more lists.
_WILD = 750.0
#: A factor on the risks, so that a sum which is too small overflows the derivatives before it silently loses digits.
_LIFT = 2.0**800
_REMEDY = 'Use ties="efron".'


@dataclass(frozen=True)
class _Lists:
    """Lists of like length side by side, as arrays of positions by lists. Those with the most tied events are first.

    ``rows`` repeats a list's last row where it is no longer ``filled``, and ``exog`` has the columns in front.
    Level k, from 0, is for the choice of k + 1 rows. It has the first ``widths[k]`` lists, from position k on.
    ``times[k]`` gives the places in it where the risk sets with k + 1 events end.
    """

    rows: Ints
    filled: Bools
    exog: Floats
    widths: list[int]
    times: list[tuple[Ints, Ints]]

    def sums(self, log_risk: Floats) -> tuple[float, Floats, Floats, Floats]:
        """Over the event times: log B, E(s), E(ss′) and E(s) E(s)′, for s the chosen rows' sum of x."""
        listed = log_risk.take(self.rows)
        top = listed.max(axis=0)
        risk = np.exp(listed - top) * self.filled * _LIFT
        # Each level's B is scaled to end at 1 in each list, and its rates carry that factor.
        totals: list[Floats] = []
        rates, log_total, log_scale = [], 0.0, np.zeros(len(top))
        for k, (width, times) in enumerate(zip(self.widths, self.times, strict=True)):
            own = risk[k:, :width]
            total = _running(own * totals[-1][:-1, :width] if k else own.copy())
            log_scale = log_scale[:width] + np.log(total[-1] / _LIFT) + top[:width]
            rates.append(own / total[-1])
            totals.append(total / total[-1])
            log_total += np.log(totals[-1][times]).sum() + log_scale.take(times[1]).sum()
        return log_total, *self._moments(totals, rates)

    def _moments(self, totals: list[Floats], rates: list[Floats]) -> tuple[Floats, Floats, Floats]:
        pulls = [np.zeros_like(total) for total in totals]
        for k in reversed(range(len(pulls))):
            pulls[k][self.times[k]] = 1 / totals[k][self.times[k]]
            if k + 1 < len(pulls):
                pulls[k][:-1, : self.widths[k + 1]] += pulls[k + 1]
            _running(pulls[k][::-1])
            pulls[k] *= rates[k]
        expected, means, cross = pulls[0], [], np.zeros((len(self.exog),) * 2)
        sums = self.exog * rates[0]
        for k, (width, times) in enumerate(zip(self.widths, self.times, strict=True)):
            if k:
                exog, before = self.exog[:, k:, :width], totals[k - 1][:-1, :width]
                earlier = sums[:, :-1, :width]
                cross += _products(exog * pulls[k], earlier)
                expected[k:, :width] += pulls[k] * before
                sums = exog * before
                sums += earlier
                sums *= rates[k]
            means.append(_running(sums)[:, *times] / totals[k][times])
        mean = np.concatenate(means, axis=1)
        return (
            mean.sum(axis=1),
            _products(self.exog * expected, self.exog) + cross + cross.T,
            mean.dot(mean.T),
        )


@dataclass(frozen=True)
class ExactLikelihood:
    """Risk sets as leading stretches of lists of rows, which are worked on in ``blocks``."""

    base: PartialLikelihood
    blocks: list[_Lists]

    @classmethod
    def of(cls, base: PartialLikelihood, log_risk: Floats | None = None) -> Self:
        """Arrange the risk sets of ``base``: a few lists a stratum where they nest, and one a time otherwise.

        Given the rows' ``log_risk``, a list also ends where the risks have fallen far.
        """
        sets, count = base.sets, base.ties.count
        if count.max() > MOST_TIED:
            raise TooLargeError(
                f'{count.max():,} events share one time, and ties="exact" takes at most {MOST_TIED:,}. {_REMEDY}'
            )
        size = np.rint(sets.totals(np.ones(len(sets.exit)))).astype(np.intp)
        nested = sets.entry is None
        level = np.zeros(len(count)) if log_risk is None else sets.event_totals(log_risk) / count
        owner = _shared_lists(sets.segments, size, count, level) if nested else np.arange(len(count))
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
            rows, first = by_exit[::-1], len(by_exit) - sets.exit.take(by_exit).searchsorted(ends, "right")
        else:
            rows, member = spans(sets.first_time(), sets.exit)
            rows, first = rows.take(order(member)), length.cumsum() - length
        blocks, bounds = [], owner.searchsorted(np.arange(len(length) + 1))
        for lists in _of_like_length(length, depth, base.exog.shape[1]):
            position, last = np.arange(length[lists].max())[:, None], length[lists] - 1
            listed = rows[first[lists] + np.minimum(position, last)]
            exog = base.exog.take(listed.ravel(), axis=0).T.copy().reshape(base.exog.shape[1], *listed.shape)
            column, time = spans(bounds[lists], bounds[lists + 1])
            levels = [count[time] == k + 1 for k in range(depth[lists[0]])]
            times = [(size[time[here]] - 1 - k, column[here]) for k, here in enumerate(levels)]
            widths = [int(np.count_nonzero(depth[lists] > k)) for k in range(len(levels))]
            blocks.append(_Lists(listed, position <= last, exog, widths, times))
        return cls(base, blocks)

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        point = self._quadratic(log_risk := self.base.log_risk(beta))
        if math.isfinite(point.loglik + point.information.sum()) or self.base.sets.entry is not None:
            return point
        # The risks fall so far along a list that its shorter risk sets have vanished.
        if np.abs(log_risk).max() < _WILD:
            with suppress(TooLargeError):
                return self.of(self.base, log_risk)._quadratic(log_risk)
        return point

    def _quadratic(self, log_risk: Floats) -> Quadratic:
        observed = self.base.observed()
        log_total, mean, products, squares = sum_blocks(lambda lists: lists.sums(log_risk), self.blocks)
        loglik, gradient = float(observed @ log_risk - log_total), observed @ self.base.exog - mean
        return Quadratic(loglik, gradient, products - squares, np.abs(products.diagonal()))


def _of_like_length(length: Ints, depth: Ints, width: int) -> Iterator[Ints]:
    """Cache-sized blocks of the lists with events, whose lengths are within a quarter; the deepest first."""
    used = np.flatnonzero(depth)
    band = (np.log(length[used]) / np.log(1.25)).astype(np.intp)
    for each in np.flatnonzero(np.bincount(band)):
        lists = used[band == each]
        lists = lists[order(depth.max() - depth[lists])]
        for block in row_blocks(len(lists), int(length[lists].max()) * (width + 1)):
            # NumPy is slow on many rows of only a few lists.
            alone = block.stop - block.start < 8 and length[lists[0]] > LONG
            yield from lists[block, None] if alone else [lists[block]]


def _shared_lists(strata: Segments, size: Ints, count: Ints, level: Floats) -> Ints:
    """A list for each time, whose events have the mean log-risk ``level``.

    A risk set shares the list of a larger one until its choices of events are far fewer, or have far less risk.
    """
    from scipy.special import gammaln

    depth = strata.accumulate(count.astype(float), np.maximum, reverse=True)
    before = strata.shifted(size.astype(float), np.nan)
    fall = gammaln(before + 1) - gammaln(before - depth + 1) - gammaln(size + 1) + gammaln(size - depth + 1)
    highest = strata.accumulate(level, np.maximum, reverse=True)
    fall += depth * (strata.shifted(highest, np.nan) - highest)
    stretch = (strata.accumulate(np.fmax(fall, 0)) // _MOST_FALL).astype(np.intp)
    return ranks(strata.codes * (stretch.max() + 1) + stretch)[1]


def _running(values: Floats) -> Floats:
    """Running sums over the positions, in place. With many lists, adding whole rows is far quicker."""
    if values.size < LONG * values.shape[-2]:
        return values.cumsum(axis=-2, out=values)
    for before, row in pairwise(np.moveaxis(values, -2, 0)):
        row += before
    return values


def _products(left: Floats, right: Floats) -> Floats:
    """The sum over positions and lists of the product of each pair of columns."""
    shape = len(left), left.shape[1] * left.shape[2]
    return left.reshape(shape).dot(right.reshape(shape).T)
