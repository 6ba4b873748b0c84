"""Fine and Gray's risk sets, in which a row stays on after a competing event with a fading weight.

At an event time t, a row whose competing event came at T < t counts K(t) / K(T). K is the chance of being
under observation just before a time: not yet censored and, with late entry, already entered. The weight is a
function of t times one of the row, so the sums over these rows are running sums too, and no row is repeated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ...errors import DataError
from ...numerics.arrays.grouped import group_sums
from ...numerics.arrays.linear import scale_rows
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.risk.kaplan_meier import tabulate, time_grid
from ...numerics.risk.risk_sets import ByRows, RiskSets
from ...numerics.risk.sweep import TimeSums
from ...surv import Surv


@dataclass(frozen=True)
class SubdistributionSets(RiskSets):
    """The risk sets of one cause. Row ``competing[i]`` returns from position ``resume[i]`` in ``time`` on.

    ``observable`` is K at each event time, and ``discount`` is 1 / K(T) for each competing row.
    """

    competing: Ints
    resume: Ints
    discount: Floats
    observable: Floats

    @classmethod
    def of_cause(cls, response: Surv, event: Bools, strata: Ints | None, weights: Floats | None) -> Self:
        """The sets for the events ``event``, with which the response's other events compete."""
        own = RiskSets.of(response.start, response.time, event, strata)
        chance = _observable(response, strata, weights)
        observable = np.empty(len(own.time))
        observable[own.exit[event] - 1] = chance[event]
        rows = np.flatnonzero(response.event & ~event)
        codes: Ints | int = 0 if strata is None else strata[rows]
        resume = own.segments.search(own.time, response.time[rows], codes, "right")
        returns = resume < own.segments.bounds[codes + 1]
        rows, resume = rows[returns], resume[returns]
        return cls(
            own.time, own.segments, own.entry, own.exit, event, rows, resume, 1 / chance[rows], observable
        )

    def take(self, rows: Ints) -> Self:
        place = np.empty_like(rows)
        place[rows] = np.arange(len(rows))
        return replace(super().take(rows), competing=place.take(self.competing))

    @cached_property
    def _own(self) -> RiskSets:
        """The rows while they are under observation."""
        return RiskSets(self.time, self.segments, self.entry, self.exit, self.event)

    def _competing_totals(self, values: Floats, factor: Floats | float = 1.0) -> Floats:
        discounted = scale_rows(values.take(self.competing, axis=0), self.discount * factor)
        arrived = self.segments.accumulate(group_sums(self.resume, discounted, len(self.time)))
        return scale_rows(arrived, self.observable)

    def totals(self, values: Floats) -> Floats:
        return self._own.totals(values) + self._competing_totals(values)

    def accrued(self, values: Floats) -> ByRows:
        ahead = self.segments.accumulate(scale_rows(values, self.observable), reverse=True)
        own, (resume, discount) = self._own.accrued(values), self._by_data_row
        return lambda rows: own(rows) + scale_rows(ahead.take(resume[rows], axis=0), discount[rows])

    @cached_property
    def _by_data_row(self) -> tuple[Ints, Floats]:
        """``resume`` and ``discount`` for every row; zero for one that has no competing event."""
        resume, discount = np.zeros(len(self.exit), dtype=np.intp), np.zeros(len(self.exit))
        resume[self.competing], discount[self.competing] = self.resume, self.discount
        return resume, discount

    def stratum(self) -> Ints:
        codes = self._own.stratum()
        codes[self.competing] = self.segments.codes.take(self.resume)
        return codes

    def sweep(self, tied: Bools | None) -> Callable[[Floats, Floats, Floats], Iterator[TimeSums]]:
        return partial(self._sweep, self._own.sweep(tied))

    def _sweep(self, own: Any, exog: Floats, risk: Floats, total: Floats) -> Iterator[TimeSums]:
        competing = self._competing_totals(exog, risk.take(self.competing))
        for times, sums, failed in own(exog, risk, total):
            yield TimeSums(times, sums + competing[times], failed)


def _observable(response: Surv, strata: Ints | None, weights: Floats | None) -> Floats:
    """K just before each row's stop time, up to a factor for each stratum.

    The number at risk is n K(t) S(t−), with S the Kaplan-Meier curve of any event (Geskus 2011). So the
    product-limit curves of censoring and of entry need not be made.
    """
    grid = time_grid(response.time, response.start, strata)
    table = tabulate(grid, response.event, weights)
    event_free = grid.segments.shifted(table.survival, 1.0)
    if (stranded := (event_free == 0) & (table.n_event > 0)).any():
        emptied = grid.time[table.survival == 0][0]
        raise DataError(
            f"Everyone at risk had had an event by time {emptied:g}, before the entry of those who fail from "
            f"{grid.time[stranded][0]:g} on, so the chance of being observed cannot be estimated. "
            "Start follow-up after that time, with subset=."
        )
    return (table.n_risk / np.where(event_free > 0, event_free, 1.0)).take(grid.exit)
