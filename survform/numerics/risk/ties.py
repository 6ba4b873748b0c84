"""Make times that differ only by round-off equal."""

import numpy as np

from ..arrays.types import Bools, Floats, Ints

# Subtracting two ages or two decimal years loses up to five digits of the difference.
_CANCELLATION = 1e-11
_LAST_DIGITS = 2 * np.finfo(float).eps
_LAST_SINGLE_DIGITS = 2 * float(np.finfo(np.float32).eps)


def merge_round_off(times: Floats) -> Floats:
    """Replace each run of finite times that agree to round-off by its smallest; with none, return ``times`` itself.

    Neighbours tie when their gap is within the last two bits of their size, or within 1e-11 of their
    size or of the whole range, whichever is less. Every bound scales with the times, so the unit does not
    matter; the range keeps a distant origin, such as epoch seconds, from widening the tolerance.

    >>> merge_round_off(np.array([0.1 + 0.2, 0.3, 1e-20, 2e-20])).tolist()
    [0.3, 0.3, 1e-20, 2e-20]
    """
    if not len(times) or (times[0] % 1 == 0 and not np.count_nonzero(np.rint(times) != times)):
        return times
    ordered = np.sort(times)
    near = tied_to_next(ordered, equal=False)
    if not len(near):
        return times
    below, above = ordered[near], ordered[near + 1]
    opens_run = np.append(True, below[1:] != above[:-1])
    return _replace(times, above, below[opens_run][np.cumsum(opens_run) - 1])


def tied_to_next(ordered: Floats, *, equal: bool = True) -> Ints:
    """The positions of the rising times that agree with the next to round-off; ``equal`` ones too, or not."""
    gaps = ordered[1:] - ordered[:-1]
    span = ordered[-1] - ordered[0]
    widest = max(_CANCELLATION * span, _LAST_DIGITS * max(-ordered[0], ordered[-1]))
    near = np.flatnonzero(gaps <= widest if equal else (gaps <= widest) & (gaps > 0))
    return near[gaps[near] <= _round_off(np.abs(ordered[near]), span)]


def tie_to(asked: Floats, fitted: Floats, since: Floats | None = None) -> Floats:
    """Replace each time that is asked for by the fitted time that it agrees with to round-off, if there is one.

    The rule is that of `merge_round_off`. Where either time has been through float32, the last two bits
    are those of that type. ``fitted`` is finite and rising, and may repeat. ``asked`` has any shape, and counts
    from ``since`` if that is given; the result counts from the origin.

    >>> fitted = np.array([3 * 0.1, np.float32(0.6)])
    >>> tie_to(np.array([0.3, 0.6, 0.5999]), fitted).tolist()
    [0.30000000000000004, 0.6000000238418579, 0.5999]
    """
    single = _from_single(asked)
    if since is not None:
        asked, single = asked + since, single | _from_single(since)
    if not len(fitted):
        return asked
    place = fitted.searchsorted(asked)
    below, above = fitted.take(place - 1, mode="clip"), fitted.take(place, mode="clip")
    nearest = np.where(asked - below < above - asked, below, above)
    size, span = np.abs(nearest), fitted[-1] - fitted[0]
    allowed = np.where(single | _from_single(nearest), _LAST_SINGLE_DIGITS * size, _round_off(size, span))
    return np.where(np.abs(asked - nearest) <= allowed, nearest, asked)


def _round_off(size: Floats, span: float) -> Floats:
    return np.maximum(_CANCELLATION * np.minimum(size, span), _LAST_DIGITS * size)


def _from_single(times: Floats) -> Bools:
    """Which times were rounded to float32: they end within its 23 bits, and use some of the last 12.

    Whole numbers, halves and quarters are exact as they stand, however large.
    """
    bits = np.asarray(times, dtype=np.float64).view(np.uint64)
    return np.asarray((bits << 35 == 0) & (bits << 23 != 0) & (np.rint(4 * times) != 4 * times))


def _replace(times: Floats, old: Floats, new: Floats) -> Floats:
    """Swap the sorted values ``old`` for ``new``."""
    merged = times.copy()
    # A table of the last 16 bits rules out most rows far faster than a search would.
    suspect = np.zeros(1 << 16, dtype=bool)
    suspect[old.view(np.uint64).astype(np.uint16)] = True
    rows = np.flatnonzero(suspect.take(merged.view(np.uint64).astype(np.uint16)))
    place = np.minimum(np.searchsorted(old, merged[rows]), len(old) - 1)
    found = old[place] == merged[rows]
    merged[rows[found]] = new[place[found]]
    return merged
