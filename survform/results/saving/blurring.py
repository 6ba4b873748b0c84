"""Coarsen the steps of an estimated curve until they no longer tell one row from another.

A step of d events has the size d / S, where S is the total risk of the rows still followed. So the difference of
two neighbours is the risk of the row that left between them. The step's standard error is its size over √d,
and a small share of that is enough to hide the row.
"""

import numpy as np

from ...numerics.arrays.grouped import order
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Bools, Floats, Ints

#: The events among which sizes are shared out, unless the curve bends too fast for that.
_RUN = 10
#: In standard errors, how far a curve may move through sharing out, and through rounding a run or a lone step.
_SHARING, _ROUNDING_RUN, _ROUNDING_STEP = 0.05, 0.025, 0.05


def blur(sizes: Floats, events: Floats, curve: Ints) -> Floats:
    """New sizes for positive steps, each of one or more ``events``, that lie curve by curve in the order of time.

    Steps are gathered in runs of about ten events. A run's total is rounded, and then shared equally among
    its events, so only the rounded totals can be read from the result.

    >>> blur(1 / np.arange(1000.0, 990, -1), np.ones(10), np.zeros(10, int)).round(7).tolist()[::9]
    [0.001001, 0.001001]
    """
    if not len(sizes):
        return sizes
    opens = np.diff(curve, prepend=-1) != 0
    before = _segments(opens).accumulate(events) - events
    opens |= (np.diff(before // _RUN, prepend=0) != 0) | (events >= _RUN)
    while True:
        runs = _segments(opens)
        first = runs.bounds[:-1]
        total, count = np.add.reduceat(sizes, first), np.add.reduceat(events, first)
        shares = events / count[runs.codes]
        if not (bent := _bent(runs, sizes / total[runs.codes], shares, count[runs.codes])).any():
            break
        opens[(first + runs.sizes // 2)[bent]] = True
    allowed = np.where(runs.sizes > 1, _ROUNDING_RUN, _ROUNDING_STEP) * total / np.sqrt(count)
    return shares * _rounded(total, allowed, curve[first])[runs.codes]


def _segments(opens: Bools) -> Segments:
    return Segments(np.append(np.flatnonzero(opens), len(opens)))


def _bent(runs: Segments, actual: Floats, shares: Floats, count: Floats) -> Bools:
    """The runs in which equal ``shares`` of the total are too far from the ``actual`` ones.

    That is judged for each step, and for the sums from the run's start to each step and from there to its end.
    """
    spent = runs.accumulate(shares)
    step = np.abs(actual - shares) > _SHARING * np.sqrt(shares / count)
    nearer_end = np.maximum(np.minimum(spent, 1 - spent), 0)
    sums = np.abs(runs.accumulate(actual) - spent) > _SHARING * np.sqrt(nearer_end / count) + 1e-12
    return np.logical_or.reduceat(step | sums, runs.bounds[:-1]) & (runs.sizes > 1)


def _rounded(totals: Floats, allowed: Floats, curve: Ints) -> Floats:
    """Each total as a multiple of a power of two.

    What is rounded is the running sum of a curve's totals that share that unit, so errors do not pile up:
    the sum is never off by more than is ``allowed``.
    """
    exponent = np.floor(np.log2(2 * allowed)).astype(np.intp)
    kinds = curve * (np.ptp(exponent) + 1) + exponent - exponent.min()
    by_kind = order(kinds)
    alike = _segments(np.diff(kinds[by_kind], prepend=-1) != 0)
    running = np.rint(alike.accumulate(np.ldexp(totals, -exponent)[by_kind]))
    units = np.empty(len(totals))
    units[by_kind] = running - alike.shifted(running, 0.0)
    return np.ldexp(units, exponent)
