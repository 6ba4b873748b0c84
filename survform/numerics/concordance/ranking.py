"""Rows in the order of their risks, and the weight below a limit on either side of each."""

from typing import Any

import numpy as np

from ..arrays.grouped import order, sort_floats
from ..arrays.types import Floats, Ints
from .wavelet import weight_below


class Ranking:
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

    def split(
        self, values: Ints, weights: Floats | None, places: Any, limits: Ints, before: Ints | None = None
    ) -> list[Floats | Ints]:
        """The weight of the rows with a value below the limit, and a lower, the same and a higher risk.

        Everything is in ranked order. Risks are compared with those at ``places``, within their strata,
        and the row at a place must not itself be below its limit. If only some rows have values and weights,
        ``before`` counts those before each place, and the ``places`` may be a slice.
        """
        low, high, tied = places, self.order[:0], self.order[:0]
        if self.runs is not None:
            bounds, run = self.runs[0], self.runs[1][places]
            low, high = bounds.take(run), bounds.take(run + 1)
            tied = np.flatnonzero(high - low > 1)
            high = high.take(tied)
        questions = [(low, limits), (high, limits.take(tied))]
        if self.strata is not None:
            stratum = self.stratum[places]
            questions += [(self.strata.take(stratum), limits), (self.strata.take(stratum + 1), limits)]
        if before is not None:
            questions = [(before[at], limit) for at, limit in questions]
        (lower, through, *edges), whole = weight_below(values, weights, questions)
        same = np.zeros(len(lower), lower.dtype)
        same[tied] = through - lower.take(tied)
        higher = (edges[1] if edges else whole.take(limits)) - lower
        higher[tied] -= same.take(tied)
        return [lower - edges[0] if edges else lower, same, higher]
