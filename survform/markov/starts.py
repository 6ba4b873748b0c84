"""Starting values for the emissions of hidden states. A *law* has a row of mean and deviation per Gaussian state."""

from itertools import combinations, permutations

import numpy as np

from ..numerics.arrays.grouped import padded_cumsum
from ..numerics.arrays.types import Floats, Ints


def orders(count: int) -> list[Ints]:
    """Every order of the states or, past four states, the rotations and their reversals."""
    ascending = np.arange(count)
    if count <= 4:
        return [np.array(order) for order in permutations(ascending)]
    return [np.roll(ascending, shift)[::way] for shift in ascending for way in (1, -1)]


def clustered(y: Floats, count: int) -> list[Floats]:
    """Laws for sorted ``y``. Quantiles suit states that are equally common, and even spacing finds a rare one."""
    middles = (np.arange(count) + 0.5) / count
    seeds = np.quantile(y, middles), np.interp(middles, [0, 1], np.quantile(y, [0.005, 0.995]))
    first, second = (_cluster(y, means) for means in seeds)
    return [first] if np.allclose(first, second, atol=0.1) else [first, second]


def _cluster(y: Floats, means: Floats) -> Floats:
    """k-means of sorted values from ``means``, with the pooled deviation."""
    sums = padded_cumsum(y)
    for _ in range(30):
        edges = np.concatenate([[0], np.searchsorted(y, (means[1:] + means[:-1]) / 2), [len(y)]])
        means = np.where(np.diff(edges) > 0, np.diff(sums[edges]) / np.diff(edges), means)
    return np.column_stack([means, np.full(len(means), max(np.std(y - means.repeat(np.diff(edges))), 0.01))])


def rearrangements(law: Floats) -> list[Floats]:
    """``law`` with its states swapped or rotated, and with one state moved to share another's measurements."""
    states = np.arange(len(law))
    laws = [np.roll(law, shift, axis=0) for shift in (0, 1, -1)] + [law[::-1]]
    for pair in map(list, combinations(states, 2)):
        laws.append(law.copy())
        laws[-1][pair] = law[pair[::-1]]
    for moved, host in permutations(states, 2):
        mean, sd = law[host]
        for side in (1, -1):
            laws.append(law.copy())
            laws[-1][[moved, host]] = [
                [mean + 0.6 * side * sd, 0.8 * sd],
                [mean - 0.6 * side * sd, 0.8 * sd],
            ]
    return laws
