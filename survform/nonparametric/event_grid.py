"""The event times of each group: the only places where an estimate or a test moves."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.kaplan_meier import TimeGrid


@dataclass(frozen=True)
class EventSteps:
    """Each group's steps: one for its start, then one for each of its event times.

    Attributes
    ----------
    segments
        The steps of each group.
    kept
        The positions of the full grid that have an event.
    step
        The step in force at each position of the full grid.
    """

    segments: Segments
    kept: Ints
    step: Ints

    @staticmethod
    def at(segments: Segments, has_event: Bools) -> "EventSteps":
        """Keep the positions ``has_event`` of a grid with these ``segments``."""
        kept, step = np.flatnonzero(has_event), has_event.astype(np.intp)
        step[segments.bounds[1:-1]] += 1
        bounds = kept.searchsorted(segments.bounds) + np.arange(len(segments) + 1)
        return EventSteps(Segments(bounds), kept, step.cumsum(out=step))

    def __len__(self) -> int:
        return int(self.segments.bounds[-1])

    @property
    def starts(self) -> Ints:
        """The step at which each group starts."""
        return self.segments.bounds[:-1]

    def keep(self, values: Floats) -> Floats:
        """Values on the full grid as values on the steps; 0 at each group's start."""
        result = np.zeros((len(self), *values.shape[1:]))
        if len(self.segments) == 1:
            values.take(self.kept, axis=0, out=result[1:], mode="clip")
        else:
            result[self.step.take(self.kept)] = values.take(self.kept, axis=0)
        return result


@dataclass(frozen=True)
class EventGrid(EventSteps):
    """The steps, on which row ``i`` is at risk after ``before[i]``, up to and including ``exit[i]``."""

    before: Ints
    exit: Ints

    @classmethod
    def of(cls, grid: TimeGrid, has_event: Bools) -> "EventGrid":
        """Keep the positions ``has_event`` of a grid."""
        steps = EventSteps.at(grid.segments, has_event)
        if grid.entry is not None:
            before = (steps.step - has_event).take(grid.entry)
        elif len(grid.segments) == 1:
            before = np.zeros(len(grid.exit), dtype=np.intp)
        else:
            before = steps.starts.repeat(grid.segments.sizes).take(grid.exit)
        return cls(steps.segments, steps.kept, steps.step, before, steps.step.take(grid.exit))
