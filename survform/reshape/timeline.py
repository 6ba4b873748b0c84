"""Each subject's intervals of follow-up, and dated records placed on them. Arrays only."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.arrays.grouped import ranks
from ..numerics.arrays.intervals import Pieces, split_each
from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Bools, Floats, Ints


@dataclass(frozen=True)
class FollowUp:
    """Intervals (start, stop] that do not overlap, in order of subject and time. Every subject has one."""

    subject: Ints
    start: Floats
    stop: Floats

    @cached_property
    def subjects(self) -> Segments:
        return Segments(np.concatenate([[0], np.bincount(self.subject).cumsum()]))

    def place(self, subject: Ints, time: Floats) -> Ints:
        """For each record, the first of its subject's intervals that starts at or after it."""
        return self.subjects.search(self.start, time, subject, "left")

    def holds(self, subject: Ints, time: Floats, place: Ints) -> Bools:
        """Whether each record falls in (start, stop] of the interval before its ``place``."""
        return (place > self.subjects.bounds[subject]) & (time <= self.stop[place - 1])

    def cut(self, subject: Ints, time: Floats, width: int) -> tuple["FollowUp", Pieces]:
        """Split the intervals at the records' times."""
        place = self.place(subject, time)
        inside = self.holds(subject, time, place) & (time < self.stop[place - 1])
        distinct, rank = ranks(time[inside])
        keys = np.sort((place[inside] - 1) * len(distinct) + rank)
        row, rank = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(len(distinct), 1))
        counts = np.bincount(row, minlength=len(self.start))
        pieces = split_each(self.start, self.stop, distinct[rank], counts.cumsum() - counts, counts, width)
        return FollowUp(self.subject[pieces.row], pieces.start, pieces.stop), pieces

    def latest(self, subject: Ints, place: Ints) -> Ints:
        """For each interval, the last of the ordered records made by its start; -1 if there is none."""
        record = np.full(len(self.start), -1)
        useful = np.flatnonzero(place < self.subjects.bounds[subject + 1])
        np.maximum.at(record, place[useful], useful)
        record = np.maximum.accumulate(record)
        return np.where(np.append(subject, -1)[record] == self.subject, record, -1)

    def ending(self, place: Ints, counted: Bools) -> Ints:
        """For each interval, the last of the ``counted`` records that it holds; -1 if there is none."""
        record = np.full(len(self.start), -1)
        np.maximum.at(record, place[counted] - 1, np.flatnonzero(counted))
        return record
