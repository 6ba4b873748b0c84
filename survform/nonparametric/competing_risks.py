"""Competing risks on independent, unweighted rows, where running sums replace the matrix products."""

from functools import cached_property

import numpy as np

from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Floats
from ..numerics.risk.kaplan_meier import RiskTable, count_table
from ..numerics.risk.tally import Tally, tally
from .aalen_johansen import AalenJohansen
from .jackknife import step_in_force
from .survfit_rows import CurveRows


class CompetingRisks(AalenJohansen):
    """All start in state 0, and each event ends follow-up. The jackknife is then the delta method."""

    @staticmethod
    def suits(sample: CurveRows) -> bool:
        """Whether the sample is of this kind."""
        assert sample.source is not None and sample.target is not None
        plain = sample.start is None and sample.weights is None and sample.clusters is None
        only_events_move = np.count_nonzero(sample.target) == np.count_nonzero(sample.event)
        return plain and only_events_move and not sample.source.any()

    @cached_property
    def cells(self) -> Tally:
        return tally(self.sample.time, self.target, self.sample.groups)

    @cached_property
    def table(self) -> RiskTable:
        """The risk table for an event of any cause."""
        return count_table(self.cells, self.cells.kind > 0)

    @cached_property
    def n_transition(self) -> Floats:
        counts = [self.cells.count(self.cells.kind == cause) for cause in self.transitions[:, 1]]
        return np.reshape(counts, (-1, len(self.table.time))).T

    @cached_property
    def n_risk(self) -> Floats:
        return self._in_first_state(self.table.n_risk)

    @property
    def n_censor(self) -> Floats:
        return self._in_first_state(self.table.n_censor)

    def _in_first_state(self, counts: Floats) -> Floats:
        result = np.zeros((self.n_states, len(counts)))
        result[0] = counts
        return result.T

    def estimates(self) -> dict[str, Floats]:
        table, segments = self.table, self.table.segments
        self._check_size(len(table.time) * self.n_states * 8)
        greenwood = segments.accumulate(table.greenwood())
        pstate, std_err = self._in_first_state(table.survival), self._in_first_state(np.sqrt(greenwood))
        std_err[:, 0] *= table.survival
        # ``share`` is S(t−) / n, and ``pull`` is Greenwood's sum before t, less 1 / n.
        share = segments.shifted(table.survival, 1.0)
        share /= table.n_risk
        pull = segments.shifted(greenwood, 0.0)
        pull -= 1 / table.n_risk
        for cause in range(1, self.n_states):
            counts = self.cells.count(self.cells.kind == cause)
            # A cause's incidence and its variance move only at that cause's events.
            kept, step = np.flatnonzero(counts > 0), step_in_force(segments, counts > 0)
            own, part = Segments(kept.searchsorted(segments.bounds)), share.take(kept)
            rise = counts.take(kept) * part
            pulled = pull.take(kept) * rise
            variance = own.accumulate(rise * (2 * own.accumulate(pulled) - pulled + part))
            by_step, moved = np.zeros(len(kept) + len(segments)), step.take(kept)
            for values, out in ((own.accumulate(rise), pstate), (np.sqrt(np.maximum(variance, 0)), std_err)):
                by_step[moved] = values
                by_step.take(step, out=out[:, cause], mode="clip")
        # A curve that ends with all in one state must give it exactly 1, with no error.
        last = segments.bounds[1:] - 1
        ends, states = np.nonzero((pstate[last] > 0) & (np.count_nonzero(pstate[last], axis=1) == 1)[:, None])
        pstate[last[ends], states], std_err[last[ends], states] = 1, 0
        p0 = self._in_first_state(np.ones(len(segments)))
        return {"pstate": pstate, "std_err": std_err, "p0": p0, "p0_se": np.zeros_like(p0)}

    @property
    def cumhaz_se(self) -> Floats:
        binomial = self.hazard * (1 - self.hazard) / self.table.n_risk[:, None]
        return np.sqrt(self.table.segments.accumulate(binomial))
