"""The event times of each group: the only places where an estimate or a test moves."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.kaplan_meier import TimeGrid
from ..numerics.segments import Segments


@dataclass(frozen=True)
class EventGrid:
    """Each group's steps: one for its start, then one for each of its event times.

    Attributes
    ----------
    segments
        The steps of each group.
    has_event, step
        For each position of the full grid: whether it has an event, and the step in force there.
    before, exit
        Row ``i`` is at risk at the steps after ``before[i]``, up to and including ``exit[i]``.
    """

    segments: Segments
    has_event: Bools
    step: Ints
    before: Ints
    exit: Ints

    @classmethod
    def of(cls, grid: TimeGrid, has_event: Bools) -> "EventGrid":
        """Keep the positions ``has_event`` of a grid."""
        earlier = np.concatenate([[0], has_event.cumsum()])
        groups = grid.segments.codes
        bounds = earlier[grid.segments.bounds] + np.arange(len(grid.segments) + 1)
        step = earlier[1:] + groups
        before = bounds[groups].take(grid.exit) if grid.entry is None else (step - has_event).take(grid.entry)
        return cls(Segments(bounds), has_event, step, before, step.take(grid.exit))

    def __len__(self) -> int:
        return int(self.segments.bounds[-1])

    @property
    def starts(self) -> Ints:
        """The step at which each group starts."""
        return self.segments.bounds[:-1]

    def keep(self, values: Floats) -> Floats:
        """Values on the full grid as values on the steps; 0 at each group's start."""
        result = np.zeros((len(self), *values.shape[1:]))
        kept = np.flatnonzero(self.has_event)
        result[self.step.take(kept)] = values.take(kept, axis=0)
        return result
