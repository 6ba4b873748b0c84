"""The terms that each event time adds to the partial likelihood, under Breslow's or Efron's rule."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays.blocks import costed_blocks, map_blocks
from ...numerics.arrays.grouped import SPARSE_FROM, spans
from ...numerics.arrays.linear import scale_rows, scaled_gram
from ...numerics.arrays.types import Bools, Floats, Ints

#: The most that a risk set may shrink over a run of tied events. Gauss's rule is then right to 14 digits.
_MOST_CHANGE = 0.01


class TimeTerms(NamedTuple):
    """Per event time, sums over its d tied events k = 0, …, d − 1, each with their mean weight.

    The k-th event sees the risk set less the fraction f = k / d of the failing rows, which leaves the share
    u of its ``total`` risk. Under Breslow's rule f = 0, and the terms in f are None.
    """

    total: Floats
    #: Σ log(u · total) over all times.
    log_total: float
    #: Σ 1 / (u · total), the baseline hazard; and Σ f / (u · total), which a failing row is spared.
    hazard: Floats
    correction: Floats | None
    #: The weight of the events; the times that are tied; and the `squares` at those alone, as they may be very few.
    weight: Floats
    tied: Ints | None = None
    tied_squares: Floats | None = None

    def squares(self, times: slice = slice(None)) -> tuple[Floats, Any, Any]:
        """Σ 1 / u², Σ f / u² and Σ f² / u² at some times."""
        weight = self.weight[times]
        if self.tied is None or self.tied_squares is None:
            return weight, None, None
        first = times.start or 0
        some, terms = slice(*self.tied.searchsorted([first, first + len(weight)])), np.zeros((3, len(weight)))
        terms[0] = weight
        terms[:, self.tied[some] - first] = self.tied_squares[:, some]
        return terms[0], terms[1], terms[2]

    def at(self, times: slice) -> list[Any]:
        """``total``, ``hazard``, ``correction`` and the three `squares` at some times, as columns."""
        terms = [None if term is None else term[times] for term in (self.total, self.hazard, self.correction)]
        return [None if term is None else term[:, None] for term in (*terms, *self.squares(times))]

    def mean_products(
        self, times: slice, sums: Floats, failed: Floats | None, time_weights: Floats | None = None
    ) -> Floats:
        """Σ x̄ x̄′ over the events at ``times``, with x̄ = (sums − f · failed) / (u · total).

        Completing the square makes two Gram matrices of it, each with one row per time.
        """
        scale = (1 if time_weights is None else np.sqrt(time_weights[times])) / self.total[times]
        square, cross, inner = self.squares(times)
        if failed is None or cross is None:
            return scaled_gram(sums, np.sqrt(square) * scale)
        slope = cross / square
        rest = np.sqrt(np.abs(inner - slope * cross))
        centred = sums - scale_rows(failed, slope)
        return scaled_gram(centred, np.sqrt(square) * scale) + scaled_gram(failed, rest * scale)


@dataclass(frozen=True)
class Ties:
    """The number of events at each time, their total weight, and whether Efron's rule has ties to act on."""

    count: Ints
    weight: Floats
    efron: bool
    #: The events that Efron's rule counts at each time, if a row can stand for several.
    copies: Ints | None = None

    @property
    def _counted(self) -> Ints:
        return self.count if self.copies is None else self.copies

    @property
    def tied(self) -> Bools | None:
        """The times at which Efron's rule acts."""
        return self._counted > 1 if self.efron else None

    @cached_property
    def _tied(self) -> tuple[Ints, Ints]:
        """The tied times, and the number of events before each and in all."""
        times = np.flatnonzero(self._counted > 1)
        return times, np.append(0, self._counted.take(times).cumsum())

    @cached_property
    def _every_event(self) -> list["_Nodes"]:
        times, bounds = self._tied
        return [
            _Nodes(times[block], bounds[block] - bounds[block.start], fractions(self._counted[times[block]]))
            for block in costed_blocks(bounds, 8)
        ]

    def _nodes(self, total: Floats, failing: Floats) -> list["_Nodes"]:
        """Blocks of the fractions to sum over: those of all events, or far fewer that give the same sums."""
        times, bounds = self._tied
        if bounds[-1] < max(SPARSE_FROM, 6 * len(times)):
            return self._every_event
        count, failing = self._counted[times], failing[times]
        odds = failing / np.maximum(total[times] - failing, 1e-16 * failing + 1e-300)
        runs = np.fmin(np.ceil(odds / _MOST_CHANGE), np.ceil(count / 3)).clip(1).astype(np.intp)
        return [_gauss_rule(times, count, runs)] if 6 * runs.sum() < bounds[-1] else self._every_event

    def terms(self, total: Floats, failing: Floats | None) -> TimeTerms:
        """The terms, from each time's risk in all and, for Efron's rule, in the failing rows."""
        # A risk set this far below its stratum's greatest risk has no digits left, so the point is refused.
        log_total = float(self.weight @ np.log(total)) if total.min() > 1e-250 else np.nan
        hazard = self.weight / total
        if failing is None:
            return TimeTerms(total, log_total, hazard, None, self.weight)
        correction = np.zeros(len(total))

        def correct(block: _Nodes) -> Floats:
            times, first, fraction, weight = block
            count, whole, work = self._counted[times], total[times], np.empty((6, len(fraction)))
            sizes = count if weight is None else np.diff(first, append=len(fraction))
            left = np.subtract(1, fraction * (failing[times] / whole).repeat(sizes), out=work[0])
            np.reciprocal(left, out=work[1])
            np.multiply(work[1], fraction, out=work[2])
            np.multiply(work[1], work[1:3], out=work[3:5])
            np.square(work[2], out=work[5])
            np.log(left, out=left)
            if weight is not None:
                work *= weight
            sums = np.add.reduceat(work, first, axis=1) * (self.weight[times] / count)
            hazard[times], correction[times] = sums[1:3] / whole
            return sums

        sums = np.concatenate(map_blocks(correct, self._nodes(total, failing)), axis=1)
        log_total += float(sums[0].sum())
        return TimeTerms(total, log_total, hazard, correction, self.weight, self._tied[0], sums[3:])


class _Nodes(NamedTuple):
    """Values of Efron's f at some ``times``, where each time's begin, and how many events each stands for."""

    times: Ints
    first: Ints
    fraction: Floats
    weight: Floats | None = None


def _gauss_rule(times: Ints, count: Ints, runs: Ints) -> _Nodes:
    """Gauss's three-point rule for sums over consecutive whole numbers, on each of so many ``runs`` of a time's events.

    It is exact for polynomials of degree five, and for runs of up to three events.

    >>> _, _, fraction, weight = _gauss_rule(np.array([0]), np.array([10]), np.array([1]))
    >>> round(float(weight @ (10 * fraction) ** 5)), sum(k**5 for k in range(10))
    (120825, 120825)
    """
    time, run = spans(np.zeros_like(runs), runs)
    count, each = count.take(time), runs.take(time)
    low = run * count // each
    size = ((run + 1) * count // each - low).astype(float)
    square = (3 * size**2 - 7) / 20
    middle, reach, side = low + (size - 1) / 2, np.sqrt(square), size * (size**2 - 1) / (24 * square)
    fraction = np.column_stack([place / count for place in (middle - reach, middle, middle + reach)])
    weight = np.column_stack([side, size - 2 * side, side])
    return _Nodes(times, 3 * (runs.cumsum() - runs), fraction.ravel(), weight.ravel())


def fractions(count: Ints) -> Floats:
    """Efron's f for every event, given the number at each time.

    >>> fractions(np.array([1, 2]))
    array([0. , 0. , 0.5])
    """
    first = (count.cumsum() - count).repeat(count)
    return (np.arange(len(first)) - first) / count.repeat(count)
