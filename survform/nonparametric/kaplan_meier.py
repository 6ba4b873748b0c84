"""Kaplan-Meier and Nelson-Aalen estimates and their variances, on arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.arrays.grouped import group_sums, spans
from ..numerics.arrays.types import Floats
from ..numerics.risk.kaplan_meier import RiskTable, ratio, risk_table, tabulate
from .jackknife import CurveSteps
from .survfit_rows import CurveRows

#: The derivatives of a running sum's steps by a row's weight: "own" for a row that fails at the step, less "shared"
#: for a row at risk there. The latter is also the step's model-based variance.
Increments = tuple[Floats, Floats]


@dataclass(frozen=True)
class ProductLimit:
    """Single-event curves on the sample's grid.

    ``stype`` is 1 for the product limit and 2 for exp(−H). ``ctype`` is 1 for Nelson-Aalen's H and 2 for
    Fleming-Harrington's, in which tied events leave the risk set one at a time.
    """

    sample: CurveRows
    stype: int
    ctype: int
    robust: bool

    @cached_property
    def table(self) -> RiskTable:
        sample = self.sample
        if self.robust or self.ctype == 2 or sample.start is not None or sample.weights is not None:
            return tabulate(sample.grid, sample.event, sample.weights)
        # Nothing else will ask for a row's place on the grid, and the table is far quicker without.
        return risk_table(sample.time, sample.event, groups=sample.groups)

    @cached_property
    def events(self) -> CurveSteps:
        return CurveSteps.of(self.sample.grid, self.table.n_event > 0, self.sample.group)

    @property
    def n_censor(self) -> Floats:
        sample = self.sample
        return self.table.n_censor if sample.continues is None else sample.grid.leaving(sample.censored())

    @cached_property
    def cumhaz(self) -> Floats:
        return self.table.segments.accumulate(self._hazard()[0])

    @cached_property
    def cumhaz_se(self) -> Floats:
        own, shared = self._hazard()[1]
        variance = self._jackknife(own, shared) if self.robust else self.table.segments.accumulate(shared)
        return np.sqrt(variance)

    def estimates(self) -> dict[str, Floats]:
        """The survival curve and its standard error, with the counts behind them."""
        table = self.table
        if self.stype == 2:
            survival = np.exp(-self.cumhaz)
            std_err = survival * self.cumhaz_se
        elif self.robust:
            survival, std_err = table.survival, table.survival * np.sqrt(self._jackknife(*self._greenwood()))
        else:
            survival, std_err = table.survival, table.greenwood()
            table.segments.accumulate(std_err, out=std_err)
            np.multiply(np.sqrt(std_err, out=std_err), survival, out=std_err)
            std_err[survival == 0] = np.nan
        return {"survival": survival, "std_err": std_err, "n_risk": table.n_risk, "n_event": table.n_event}

    def area_influence(self, beyond: Floats) -> Floats:
        """Minus each row's influence on its curve's area, given the area ``beyond`` each position of the grid."""
        sample, events = self.sample, self.events
        own, shared = self._greenwood() if self.stype == 1 else self._hazard()[1]
        drift = events.segments.accumulate(events.keep(shared * beyond))
        own = sample.event * (own * beyond)[sample.grid.exit]
        return sample.spread * (own - drift[events.exit] + drift[events.before])

    def _greenwood(self) -> Increments:
        """The steps of −log S. Where all at risk fail, S is 0 whatever the weights."""
        return ratio(np.ones(1), self.table.n_risk - self.table.n_event), self.table.greenwood()

    def _hazard(self) -> tuple[Floats, Increments]:
        table = self.table
        if self.ctype == 1:
            own = ratio(np.ones(1), table.n_risk)
            return table.hazard, (own, own * table.hazard)
        tied = self.sample.grid.leaving(self.sample.event).astype(np.intp)
        at, earlier = spans(np.zeros_like(tied), tied)
        gone = earlier / tied[at]
        inverse = ratio(np.ones(1), table.n_risk[at] - gone * table.n_event[at])
        first, second, lagged = (
            group_sums(at, term / tied[at], len(tied)) for term in (inverse, inverse**2, gone * inverse**2)
        )
        return table.n_event * first, (first + table.n_event * lagged, table.n_event * second)

    def _jackknife(self, own: Floats, shared: Floats) -> Floats:
        """The robust variance of the running sum with these steps."""
        (rows, weights, changes), events = self.sample.distinct(self.events, self.sample.event), self.events
        own = self.sample.event[rows] * events.keep(own).take(changes.grid.exit)
        return changes.sum_variance(weights, own, events.keep(shared)).take(events.step)
