"""exp(Qt) and its derivative for many generators and times, by uniformisation and squaring.

With Λ the greatest exit rate, R = I + Q/Λ is a probability matrix and exp(Qt) = Σ Poisson(n; Λt) Rⁿ. No term
is negative, so even a tiny probability has all its digits, and Q's eigenvalues play no part.
"""

import math

import numpy as np

from .arrays.types import Floats

#: The greatest Λt that is summed directly; longer times are halved, and the result is squared.
REACH = 2.0
#: Entry j − 1 is the greatest Λt for which term j of the exponential series is lost in round-off.
_NEGLIGIBLE = np.array([(1e-16 * math.factorial(j)) ** (1 / j) for j in range(1, 24)])


def series_length(n_states: int, load: float = REACH) -> int:
    """How many powers of R are needed; an entry may begin only at power ``n_states`` − 1."""
    return n_states + int(np.searchsorted(_NEGLIGIBLE, load))


class Exponentials:
    """The transition matrices ``values``, (g, c, k, k), of ``generators``, (g, k, k), at ``spans``, (g, c).

    >>> Exponentials(np.array([[[-1.0, 1], [0, 0]]]), np.array([[5.0]])).values[0, 0].round(5).tolist()
    [[0.00674, 0.99326], [0.0, 1.0]]
    """

    def __init__(self, generators: Floats, spans: Floats) -> None:
        count, k = generators.shape[:2]
        self._rate = np.maximum(-generators.diagonal(axis1=1, axis2=2).min(axis=1), 1e-300)[:, None, None]
        loads = self._rate[:, 0] * spans
        halvings = np.maximum(np.frexp(loads / REACH)[1], 0)
        loads = np.ldexp(loads, -halvings)
        terms = series_length(k, loads.max())
        self._poisson = _poisson(loads, terms)
        self._powers = np.empty((count, terms * k, k))
        self._powers[:, :k] = np.eye(k)
        self._powers[:, k : 2 * k] = np.eye(k) + generators / self._rate
        for lower, top, upper in _doublings(terms, k):
            np.matmul(self._powers[:, lower], self._powers[:, top], out=self._powers[:, upper])
        values = (self._poisson.mT @ self._powers.reshape(count, terms, k * k)).reshape(-1, k, k)
        self._squared = []
        for level in range(halvings.max()):
            chosen = np.flatnonzero(halvings > level)
            root = values[chosen]
            # Each squaring doubles the error of the row sums.
            if level % 6 == 5:
                root /= root.sum(axis=2, keepdims=True)
            values[chosen] = root @ root
            self._squared.append((chosen, root))
        self.values = values.reshape(*spans.shape, k, k)

    def pull_back(self, weights: Floats) -> Floats:
        """The gradient of Σ ``weights`` × ``values`` in each generator's entries, (g, k, k)."""
        count, width, k = self.values.shape[:3]
        weights = weights.reshape(-1, k, k).copy()
        for chosen, root in reversed(self._squared):
            outer, flipped = weights[chosen], np.ascontiguousarray(root.mT)
            weights[chosen] = outer @ flipped + flipped @ outer
        by_power = (self._poisson @ weights.reshape(count, width, k * k)).reshape(self._powers.shape)
        for lower, top, upper in reversed(_doublings(self._poisson.shape[1], k)):
            by_power[:, top] += self._powers[:, lower].mT @ by_power[:, upper]
            by_power[:, lower] += by_power[:, upper] @ np.ascontiguousarray(self._powers[:, top].mT)
        return by_power[:, k : 2 * k] / self._rate


def _poisson(loads: Floats, terms: int) -> Floats:
    """The probabilities of 0, 1, … jumps, (g, terms, c)."""
    shares = np.empty((terms, *loads.shape))
    shares[0] = np.exp(-loads)
    for jumps in range(1, terms):
        np.multiply(shares[jumps - 1], loads / jumps, out=shares[jumps])
    return np.ascontiguousarray(shares.transpose(1, 0, 2))


def _doublings(terms: int, k: int) -> list[tuple[slice, slice, slice]]:
    """Rows of the stacked powers such that ``lower`` times ``top`` gives ``upper``: R¹…ᵐ Rʲ = Rʲ⁺¹…ʲ⁺ᵐ."""
    steps, top = [], 1
    while top < terms - 1:
        new, end = min(top, terms - 1 - top), (top + 1) * k
        steps.append((slice(k, (new + 1) * k), slice(top * k, end), slice(end, end + new * k)))
        top += new
    return steps
