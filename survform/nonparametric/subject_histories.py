"""From a frame's rows to a sample: which rows follow on from which, and the state that each is in."""

from dataclasses import replace

import numpy as np

from ..data import Column
from ..errors import DataError, listed
from ..formula import GroupFrame
from ..formula.levels import as_factor, drop_unused, labels
from ..numerics.arrays.intervals import continued_rows, previous_rows
from ..numerics.arrays.types import Bools, Ints
from .survfit_rows import CurveRows

ENTRY_STATE = "(s0)"


def read_sample(frame: GroupFrame) -> tuple[CurveRows, Ints | None]:
    """The rows as arrays, with every kind of event as one; and for start-stop rows with an id, `previous_rows`."""
    response, sampling, previous, continues = frame.response, frame.sampling, None, None
    if sampling.id is not None and response.start is not None:
        previous = previous_rows(sampling.id, response.time)
        weighted = np.where(sampling.row_weights > 0, previous, -1)
        continues = continued_rows(weighted, response.start, response.time, frame.groups)
    return CurveRows(
        response.time,
        response.event,
        response.start,
        sampling.weights,
        groups=None if frame.grouping is None else frame.groups,
        clusters=None if sampling.n_units == sampling.size else sampling.units,
        continues=continues,
        copies=None if sampling.copies is None else sampling.weights,
        subjects=None if previous is None else sampling.id,
    ), previous


def with_states(
    sample: CurveRows, frame: GroupFrame, previous: Ints | None, istate: Column | None
) -> tuple[CurveRows, tuple[str, ...]]:
    """The sample with each row's states, and their names: those that no event leads to come first."""
    entered, outcome = frame.response.states, frame.response.state
    assert entered is not None and outcome is not None
    if sample.start is not None and previous is None:
        raise DataError("Multi-state start-stop rows need id=, to follow each subject from state to state.")
    if istate is None:
        given, names = np.zeros(len(outcome), dtype=np.intp), [ENTRY_STATE]
        if sample.start is None and ENTRY_STATE not in entered:
            return replace(sample, source=given, target=outcome), (ENTRY_STATE, *entered)
    else:
        if (absent := istate.missing()).any():
            raise DataError(
                f"istate {istate.name!r} is missing in {absent.sum()} row(s): {listed(frame.index[absent], 5)}. "
                "Give the state that each row starts in, or leave those rows out with subset=."
            )
        factor = drop_unused(as_factor(istate))
        given, names = factor.values, labels(factor.levels)
    states = (*(name for name in names if name not in entered), *entered)
    source = np.array([states.index(name) for name in names]).take(given)
    target = source + sample.event * (outcome + (len(states) - len(entered) - 1) - source)
    if previous is not None and sample.start is not None:
        later = previous >= 0
        _refuse(frame, later & (sample.time[previous] != sample.start), "have a gap in follow-up", _GAP)
        if istate is None:
            source = _last_entered(sample.event, previous, source, target)
            target = np.where(sample.event, target, source)
        _refuse(frame, later & (target[previous] != source), "change state with no event", _JUMP)
    return replace(sample, source=source, target=target), states


_GAP = "A state is unknown across a gap: join the rows, or give what follows it another id and an istate."
_JUMP = "istate must be the state in which the subject's previous row ended."


def _last_entered(event: Bools, previous: Ints, source: Ints, target: Ints) -> Ints:
    """The state of each row: where the subject's latest event led, found by jumps of doubling length."""
    known = (previous < 0) | event[previous]
    link = np.where(known, np.arange(len(previous)), previous)
    while not known[link].all():
        link = link[link]
    return np.where(previous < 0, source, target[previous])[link]


def _refuse(frame: GroupFrame, rows: Bools, fault: str, remedy: str) -> None:
    if rows.any():
        assert frame.sampling.id is not None and frame.sampling.id_labels is not None
        ids = frame.sampling.id_labels[np.unique(frame.sampling.id[rows])]
        raise DataError(f"The rows of id {listed(labels(ids[:6]), 5)} {fault}. {remedy}")
