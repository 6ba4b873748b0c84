"""The Aalen-Johansen estimate of the probability of each state, and its variance, on arrays."""

from dataclasses import replace

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.blocks import check_memory
from ..numerics.grouped import group_sums
from ..numerics.kaplan_meier import ratio, tabulate
from .event_grid import EventGrid
from .jackknife import Changes, product_variance, sum_variance
from .products import recurrence
from .sample import Sample


class AalenJohansen:
    """p(t) = p(0) Π (I + dA) for each group, where dA holds the hazards of the transitions.

    Parameters
    ----------
    sample
        Rows with a ``source`` and a ``target`` state.
    n_states
    founders
        The rows whose states give p(0). They are at risk at their group's first event.

    Attributes
    ----------
    transitions : shape (transitions, 2)
        The pairs of states that were seen, in R's order.
    n_risk, n_transition
        On the sample's grid: a column for each state, and for each transition.
    probability : shape (steps, states)
        On the grid of events.
    """

    def __init__(self, sample: Sample, n_states: int, founders: Bools) -> None:
        assert sample.source is not None and sample.target is not None
        self.sample, self.n_states, self.founders = sample, n_states, founders
        self.source, self.target = sample.source, sample.target
        self.events = events = EventGrid.of(sample.grid, sample.grid.leaving(sample.event) > 0)
        self._check_size()
        self.kind = self.target * n_states + self.source
        kinds = np.flatnonzero(np.bincount(self.kind[sample.event]))
        self.transitions = np.column_stack([kinds % n_states, kinds // n_states])
        self.n_transition = self.by_time(
            np.searchsorted(kinds, self.kind), len(kinds), sample.event * sample.weight
        )
        self.n_risk, leaving = self._risk_sets()
        self.hazard = ratio(self.n_transition, self.n_risk[:, self.transitions[:, 0]])

        change = np.zeros((len(events), n_states, n_states))
        change[:, *self.transitions.T] = events.keep(self.hazard)
        change[:, *np.diag_indices(n_states)] = -events.keep(leaving)
        self.steps = change + np.eye(n_states)
        self.steps[events.starts] = 0
        self.probability, self.founding_weight = self._probability()
        # What one unit of weight at risk in each state stands for, just before each step.
        self.share = ratio(events.segments.shifted(self.probability, 0.0), events.keep(self.n_risk))
        self.shared = self.share[:, :, None] * change

    def _check_size(self) -> None:
        sample, states = self.sample, self.n_states
        pieces = len(self.events) * 12 + len(sample.time) * 3 * (sample.start is not None)
        check_memory(
            8 * (pieces * states**2 + len(sample.time) * states * 12),
            f"Curves for {states:,} states at {len(self.events):,} event times",
            "Merge rare states, or round the times.",
        )

    def by_time(self, column: Ints, width: int, weights: Floats) -> Floats:
        """The sum of ``weights`` by the position where each row stops, and by its ``column``."""
        grid, rows = self.sample.grid, np.flatnonzero(weights)
        sums = group_sums(grid.exit[rows] * width + column[rows], weights[rows], len(grid.time) * width)
        return sums.reshape(len(grid.time), width)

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

    def _probability(self) -> tuple[Floats, Floats]:
        sample, starts = self.sample, self.events.starts
        cells = sample.group * self.n_states + self.source
        counts = np.bincount(cells, sample.weight * self.founders, len(starts) * self.n_states)
        offsets = np.zeros((len(self.events), 1, self.n_states))
        offsets[starts, 0] = counts.reshape(len(starts), -1)
        running = recurrence(self.steps, offsets)[:, 0]
        # Dividing at every step makes the probability exactly 1 where only one state is occupied.
        return ratio(running, running.sum(axis=1, keepdims=True)), offsets[starts, 0].sum(axis=1)

    def _influence(self, rows: Ints | slice) -> tuple[Floats, Floats]:
        """What a unit of each row's weight adds to p(0), and to p by its own event."""
        sample, unit = self.sample, np.eye(self.n_states)
        source, group = self.source[rows], sample.group[rows]
        founding = ratio(self.founders[rows].astype(float), self.founding_weight[group])
        initial = (unit[source] - self.probability[self.events.starts][group]) * founding[:, None]
        moved = self.share[self.events.exit[rows], source] * sample.event[rows]
        return initial, (unit[self.target[rows]] - unit[source]) * moved[:, None]

    def errors(self) -> tuple[Floats, Floats]:
        """The standard errors of the probabilities and of the cumulative hazards, on the grid of events."""
        sample = self.sample
        rows, weights, events = sample.distinct(self.events, 2 * self.kind + sample.event)
        changes, source = Changes.of(events, sample.clusters), self.source[rows]
        initial, own = self._influence(rows)
        variance = product_variance(
            changes, weights, source, steps=self.steps, shared=self.shared, initial=initial, own=own
        )
        variance[(self.probability == 0) | (self.probability == 1)] = 0
        of_hazards = np.empty((len(events), len(self.transitions)))
        for column, (left, entered) in enumerate(self.transitions):
            inverse = ratio(np.ones(1), events.keep(self.n_risk[:, left]))
            made = inverse[events.exit] * (sample.event[rows] & (self.target[rows] == entered))
            shared = inverse * events.keep(self.hazard[:, column])
            of_hazards[:, column] = sum_variance(changes, weights * (source == left), made, shared)
        return np.sqrt(variance), np.sqrt(of_hazards)

    def area_variance(self, widths: Floats) -> Floats:
        """The variance of Σ widths × p over the steps, for each group and state.

        A change in p at one step changes the area by that change times L = width × I + T L, at the next.
        """
        events, source = self.events, self.source
        backward = np.roll(self.steps, -1, axis=0)[::-1].mT
        lever = recurrence(backward, widths[::-1, None, None] * np.eye(self.n_states))[::-1].mT
        drift = events.segments.accumulate(self.shared @ lever)
        initial, own = self._influence(slice(None))
        influence = np.einsum("is,isk->ik", initial, lever[events.before])
        influence += np.einsum("is,isk->ik", own, lever[events.exit])
        influence += drift[events.before, source] - drift[events.exit, source]
        return self.sample.cluster_squares(influence * self.sample.weight[:, None])
