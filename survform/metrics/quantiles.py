"""Quantiles of rows that each count several times."""

from typing import Any

import numpy as np

from ..numerics.arrays.types import Floats


def quantiles(values: Floats, counts: Floats, shares: Any, *, interpolate: bool = True) -> Floats:
    """``np.quantile`` of the values repeated ``counts`` times: its linear method, or else the inverted CDF.

    >>> quantiles(np.array([1.0, 3.0]), np.array([1.0, 2.0]), [0.25, 0.5]).tolist()
    [2.0, 3.0]
    """
    if (counts == 1).all():
        ordered, through = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = np.flatnonzero(counts)[np.argsort(values[counts > 0])]
        # Counts that add to less than their number would leave too few places to tell the values apart.
        ordered, through = values[order], np.cumsum(counts[order]) / min(counts[order].mean(), 1)

    def at(place: Floats) -> Floats:
        return ordered.take(through.searchsorted(place + 0.5), mode="clip")

    if not interpolate:
        return at(np.ceil(np.asarray(shares) * through[-1]) - 1)
    whole, part = np.divmod(np.asarray(shares) * (through[-1] - 1), 1)
    return at(whole) + part * (at(whole + 1) - at(whole))
