"""The Aalen-Johansen estimate of the probability of each state, and its variance, on arrays."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..numerics.arrays.blocks import check_memory
from ..numerics.arrays.grouped import group_sums
from ..numerics.arrays.matrix_products import recurrence
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.kaplan_meier import RiskTable, TimeGrid, ratio, tabulate
from .jackknife import Changes, CurveSteps
from .survfit_rows import CurveRows

#: So many states are worked out together in any case, as fewer would save nothing.
FEW_STATES = 5


def closed_sets(transitions: Ints, n_states: int) -> list[Ints]:
    """Small sets that cover the states, and that no transition enters from outside.

    The curves of such a set do not depend on what happens in the other states. The work on a set grows as the
    square of its size, so fifty causes are far quicker a few at a time.

    >>> [part.tolist() for part in closed_sets(np.array([[0, cause] for cause in range(1, 8)]), 8)]
    [[0, 1, 2, 3, 4], [0, 5, 6, 7]]
    """
    if n_states <= FEW_STATES + 1:
        return [np.arange(n_states)]
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    backward = csr_array((np.ones(len(transitions)), transitions.T[::-1]), (n_states, n_states))
    origins = np.isfinite(shortest_path(backward))
    parts, covered = [np.zeros(n_states, dtype=bool)], np.zeros(n_states, dtype=bool)
    for state in np.argsort(-origins.sum(axis=1), kind="stable"):
        if not covered[state]:
            if (parts[-1] | origins[state]).sum() > max(FEW_STATES, 1.5 * origins[state].sum()):
                parts.append(np.zeros(n_states, dtype=bool))
            parts[-1] |= origins[state]
            covered |= origins[state]
    return [np.flatnonzero(part) for part in parts]


class AalenJohansen:
    """p(t) = p(0) Π (I + dA) for each group, where dA holds the hazards of the transitions.

    The rows of ``sample`` have a ``source`` and a ``target`` state. The states of its ``initial_rows``, which are at
    risk at their group's first event, give p(0). ``whole`` is the sample before any rows were dropped as too early;
    its transitions all get a column, as in R.

    Attributes
    ----------
    transitions : shape (transitions, 2)
        The pairs of states that were seen, in R's order.
    n_risk, n_event, n_censor
        On the sample's grid, with a column for each state.
    n_transition, hazard, cumhaz, cumhaz_se
        The same, with a column for each transition.
    """

    robust = True
    #: If it is set, p(0) is this, and is known.
    p0: Floats | None = None

    def __init__(
        self, sample: CurveRows, n_states: int, initial_rows: Bools, whole: CurveRows | None = None
    ) -> None:
        assert sample.source is not None and sample.target is not None
        self.sample, self.n_states, self.initial_rows = sample, n_states, initial_rows
        self.source, self.target, self.whole = sample.source, sample.target, whole or sample

    @cached_property
    def table(self) -> TimeGrid | RiskTable:
        """The distinct times of each group."""
        return self.sample.grid

    @cached_property
    def events(self) -> CurveSteps:
        sample = self.sample
        return CurveSteps.of(sample.grid, sample.grid.leaving(sample.event) > 0, sample.group)

    def _kinds(self, sample: CurveRows) -> Ints:
        """One code for each row's pair of states."""
        assert sample.source is not None and sample.target is not None
        return sample.target * self.n_states + sample.source

    @cached_property
    def transitions(self) -> Ints:
        kinds = np.flatnonzero(np.bincount(self._kinds(self.whole).compress(self.whole.event)))
        return np.column_stack([kinds % self.n_states, kinds // self.n_states])

    @cached_property
    def n_transition(self) -> Floats:
        sample, count = self.sample, len(self.transitions)
        column = np.zeros(self.n_states**2, dtype=np.intp)
        column[self.transitions[:, 1] * self.n_states + self.transitions[:, 0]] = np.arange(count)
        totals = self._by_time(column.take(self._kinds(sample)), max(count, 1), sample.event * sample.weight)
        return totals[:, :count]

    @cached_property
    def n_risk(self) -> Floats:
        return self._risk_sets[0]

    @property
    def n_event(self) -> Floats:
        return self.n_transition @ np.eye(self.n_states)[self.transitions[:, 1]]

    @property
    def n_censor(self) -> Floats:
        return self._by_time(self.source, self.n_states, self.sample.censored())

    @cached_property
    def hazard(self) -> Floats:
        return ratio(self.n_transition, self.n_risk[:, self.transitions[:, 0]])

    @property
    def cumhaz(self) -> Floats:
        return self.table.segments.accumulate(self.hazard)

    @cached_property
    def steps(self) -> Floats:
        """I + dA at each step, and 0 at a group's start."""
        rows = len(self.sample.time)
        pieces = len(self.events) * 12 + rows * 3 * (self.sample.start is not None)
        self._check_size(pieces * self.n_states**2 + rows * self.n_states * 12)
        steps = self._change() + np.eye(self.n_states)
        steps[self.events.starts] = 0
        return steps

    @cached_property
    def share(self) -> Floats:
        """The probability that a unit of weight at risk in each state stands for, just before each step."""
        return ratio(self.events.segments.shifted(self.probability, 0.0), self.events.keep(self.n_risk))

    @cached_property
    def shared(self) -> Floats:
        """What a unit of weight at risk in each state takes from p at each step."""
        return self.share[:, :, None] * self._change()

    def _change(self) -> Floats:
        events, states = self.events, np.arange(self.n_states)
        change = np.zeros((len(events), self.n_states, self.n_states))
        change[:, self.transitions[:, 0], self.transitions[:, 1]] = events.keep(self.hazard)
        change[:, states, states] = -events.keep(self._risk_sets[1])
        return change

    def _check_size(self, numbers: int) -> None:
        what = f"Curves for {self.n_states:,} states at {len(self.table.time):,} times"
        check_memory(8 * numbers, what, "Merge rare states, or round the times.")

    def _by_time(self, column: Ints, width: int, weights: Floats) -> Floats:
        """The sum of ``weights`` by the position where each row stops, and by its ``column``."""
        grid = self.sample.grid
        return group_sums(grid.exit * width + column, weights, len(grid.time) * width).reshape(-1, width)

    @cached_property
    def _risk_sets(self) -> tuple[Floats, Floats]:
        """The weight at risk in each state, and the hazard of leaving it."""
        sample, grid = self.sample, self.sample.grid
        n_risk, leaving = np.zeros((2, len(grid.time), self.n_states))
        moves = sample.event & (self.source != self.target)
        for state in np.flatnonzero(np.bincount(self.source)):
            rows = self.source == state
            part = replace(grid, exit=grid.exit[rows], entry=None if grid.entry is None else grid.entry[rows])
            table = tabulate(part, moves[rows], None if sample.weights is None else sample.weights[rows])
            n_risk[:, state], leaving[:, state] = table.n_risk, table.hazard
        return n_risk, leaving

    @cached_property
    def probability(self) -> Floats:
        """p at each step of the grid of events."""
        sample, starts = self.sample, self.events.starts
        cells = sample.group * self.n_states + self.source
        counts = np.bincount(cells, sample.weight * self.initial_rows, len(starts) * self.n_states)
        offsets = np.zeros((len(self.events), 1, self.n_states))
        offsets[starts, 0] = counts.reshape(len(starts), -1) if self.p0 is None else self.p0
        running = recurrence(self.steps, offsets)[:, 0]
        # Dividing at every step makes the probability exactly 1 where only one state is occupied.
        return ratio(running, running.sum(axis=1, keepdims=True))

    def _influence(self, rows: Ints | slice) -> tuple[Floats, Floats]:
        """What a unit of each row's weight adds to p(0), and to p by its own event."""
        sample, unit = self.sample, np.eye(self.n_states)
        source, group = self.source[rows], sample.group[rows]
        total = group_sums(sample.group, sample.weight * self.initial_rows)
        at_start = ratio(self.initial_rows[rows] * float(self.p0 is None), total[group])
        initial = (unit[source] - self.probability[self.events.starts][group]) * at_start[:, None]
        moved = self.share[self.events.exit[rows], source] * sample.event[rows]
        return initial, (unit[self.target[rows]] - unit[source]) * moved[:, None]

    def _units(self) -> tuple[Ints | slice, Floats, Changes]:
        """The rows that stand for all in a variance, their weights, and their clusters' changes."""
        return self.sample.distinct(self.events, 2 * self._kinds(self.sample) + self.sample.event)

    def _lumped(self, states: Ints) -> "AalenJohansen":
        """The same rows with all other states as one, which comes last."""
        code = np.full(self.n_states, len(states))
        code[states] = np.arange(len(states))
        sample = copy(self.sample)
        vars(sample).update(source=code.take(self.source), target=code.take(self.target))
        lumped = AalenJohansen(sample, len(states) + 1, self.initial_rows)
        lumped.events = self.events
        lumped.p0 = None if self.p0 is None else group_sums(code, self.p0)
        return lumped

    def _by_parts(self, work: Callable[["AalenJohansen"], dict[str, Floats]]) -> dict[str, Floats]:
        """Arrays with a column for each state, from ``work`` on each of the `closed_sets`."""
        parts = closed_sets(self.transitions, self.n_states)
        if len(parts) == 1:
            return work(self)
        self._check_size(len(self.events.step) * self.n_states * 3)
        joined: dict[str, Floats] = {}
        for states in parts:
            for name, values in work(self._lumped(states)).items():
                if name not in joined:
                    joined[name] = np.empty((len(values), self.n_states), order="F")
                joined[name][:, states] = values[:, :-1]
        return joined

    def estimates(self) -> dict[str, Floats]:
        """The probabilities and their standard errors: on the sample's grid, and at each group's start."""
        return self._by_parts(AalenJohansen._estimates)

    def _estimates(self) -> dict[str, Floats]:
        (rows, weights, changes), probability = self._units(), self.probability
        initial, own = self._influence(rows)
        variance = changes.product_variance(weights, self.source[rows], self.steps, self.shared, initial, own)
        variance[(probability == 0) | (probability == 1)] = 0
        std_err, step, starts = np.sqrt(variance), self.events.step, self.events.starts
        return {
            "pstate": probability.take(step, axis=0),
            "std_err": std_err.take(step, axis=0),
            "p0": probability[starts],
            "p0_se": std_err[starts],
        }

    @property
    def cumhaz_se(self) -> Floats:
        rows, weights, changes = self._units()
        events, source = changes.grid, self.source[rows]
        variance = np.empty((len(events), len(self.transitions)))
        for column, (left, entered) in enumerate(self.transitions):
            inverse = ratio(np.ones(1), events.keep(self.n_risk[:, left]))
            made = inverse[events.exit] * (self.sample.event[rows] & (self.target[rows] == entered))
            shared = inverse * events.keep(self.hazard[:, column])
            variance[:, column] = changes.sum_variance(weights * (source == left), made, shared)
        return np.sqrt(variance).take(events.step, axis=0)

    def area_influence(self, widths: Floats) -> Floats:
        """Each row's influence on Σ widths × p over its group's steps, for each state."""
        return self._by_parts(lambda part: {"area": part._area_influence(widths)})["area"]

    def _area_influence(self, widths: Floats) -> Floats:
        """A change in p at one step changes the area by that change times L = width × I + T L, at the next."""
        events, source = self.events, self.source
        backward = np.roll(self.steps, -1, axis=0)[::-1].mT
        lever = recurrence(backward, widths[::-1, None, None] * np.eye(self.n_states))[::-1].mT
        drift = events.segments.accumulate(self.shared @ lever)
        initial, own = self._influence(slice(None))
        influence = np.einsum("is,isk->ik", initial, lever[events.before])
        influence += np.einsum("is,isk->ik", own, lever[events.exit])
        influence += drift[events.before, source] - drift[events.exit, source]
        return influence * self.sample.spread[:, None]
