"""From ordered rows to what the likelihoods take, refusing histories that the model cannot produce."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..errors import DataError, listed
from ..numerics.arrays.grouped import group_sums, ranks
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.ties import merge_round_off
from .hidden import Measurements
from .likelihood import Transitions
from .rows import ObservationRows
from .structure import Emissions, Structure

#: From positions in the data to whether each has its covariates, and 1 with the covariates of those that do.
Coder = Callable[[Ints], tuple[Bools, Floats]]


def stays_of(rows: ObservationRows, structure: Structure) -> ObservationRows:
    """A row per stay, from rows that record every transition."""
    _check_ties(rows, structure)
    inner = np.flatnonzero(~rows.last)
    return replace(rows[inner], span=np.diff(rows.time)[inner], target=rows.state[inner + 1])


def exact_intervals(
    rows: ObservationRows, structure: Structure, code: Coder
) -> tuple[ObservationRows, Transitions]:
    """The stays that have their covariates."""
    assert rows.span is not None and rows.target is not None
    if (backward := rows.span < 0).any():
        raise DataError(
            f"The stay of {rows.place(backward.argmax())} stops before it starts. Correct its times."
        )
    slack = 1e-12 * np.abs(rows.time[1:]) + 1e-9 * rows.span[:-1]
    gaps = np.diff(rows.time) - rows.span[:-1]
    if (early := ~rows.first[1:] & (gaps < -slack)).any():
        raise DataError(
            f"The stay of {rows.place(early.argmax() + 1)} overlaps the one before. Correct its times."
        )
    if (lost := ~rows.first[1:] & (gaps <= slack) & (rows.target[:-1] != rows.state[1:])).any():
        row = lost.argmax()
        ended = listed([structure.states[rows.target[row]]])
        begun = listed([structure.states[rows.state[row + 1]]])
        raise DataError(
            f"The stay of {rows.place(row + 1)} is in state {begun}, but the one before ends in state {ended}. "
            "The third argument of Surv() must be the state entered."
        )
    direct = (structure.transition >= 0) | np.eye(structure.size, dtype=bool)
    _check_moves(rows, rows.state, rows.target, direct, structure)
    complete, exog = code(rows.position)
    kept = rows[complete]
    return kept, Transitions(exog, rows.span[complete], kept.state, rows.target[complete], kept.weights)


def joined_stays(rows: ObservationRows, stays: Transitions) -> tuple[ObservationRows, Transitions]:
    """One row for a stay that was only cut into pieces, so that it counts once in the covariates' means."""
    begins = rows.first
    begins[1:] |= (
        (stays.target[:-1] != stays.origin[:-1])
        | ~np.isclose(np.diff(rows.time), stays.spans[:-1], rtol=1e-9, atol=0)
        | (np.diff(stays.weights) != 0)
        | np.diff(stays.exog, axis=0).any(axis=1)
    )
    if begins.all():
        return rows, stays
    spans, target = np.add.reduceat(stays.spans, np.flatnonzero(begins)), stays.target[np.roll(begins, -1)]
    rows = replace(rows[begins], span=spans, target=target)
    return rows, Transitions(stays.exog[begins], spans, rows.state, target, rows.weights)


def first_states(rows: ObservationRows, structure: Structure, named: bool) -> Floats:
    """The weight of the subjects that begin in each state.

    Where subjects are not ``named``, a stay that begins when and where another ends is taken to continue it.
    """
    if named or rows.span is None or rows.target is None:
        return group_sums(rows.state[rows.first], rows.weights[rows.first], structure.size)
    moment = ranks(merge_round_off(np.append(rows.time, rows.time + rows.span)))[1]
    places, place = ranks(moment * structure.size + np.append(rows.state, rows.target))
    # Nobody has a past at the earliest time.
    ending = rows.weights * (moment[len(rows.time) :] > 0)
    begun = np.maximum(group_sums(place, np.append(rows.weights, -ending)), 0)
    return group_sums(places % structure.size, begun, structure.size)


def panel_intervals(
    rows: ObservationRows, structure: Structure, code: Coder
) -> tuple[ObservationRows, Transitions]:
    """The rows that are kept, and their consecutive pairs."""
    rows, exog = _with_covariates(rows, structure, code)
    inner = np.flatnonzero(~rows.last)
    origin, target = rows.state[inner], rows.state[inner + 1]
    _check_moves(rows[inner], origin, target, structure.leads, structure)
    return rows, Transitions(exog, np.diff(rows.time)[inner], origin, target, rows.weights[inner])


def measurements(
    rows: ObservationRows, structure: Structure, emissions: Emissions, code: Coder
) -> tuple[ObservationRows, Measurements]:
    """The rows that are kept, each with the interval that leads to it."""
    rows, inner = _with_covariates(rows, structure, code)
    assert rows.y is not None
    _check_markers(rows, structure, emissions)
    first, exog = rows.first, np.zeros((len(rows.y), inner.shape[1]))
    # A first row has no interval. It borrows a neighbour's covariates, so as to add no generator.
    exog[:] = inner[np.minimum(np.cumsum(~first) - ~first, len(inner) - 1)] if len(inner) else 0
    spans = np.where(first, 0, np.diff(rows.time, prepend=0))
    return rows, Measurements(exog, spans, rows.y, rows.state, first, rows.weights)


def _with_covariates(
    rows: ObservationRows, structure: Structure, code: Coder
) -> tuple[ObservationRows, Floats]:
    """Drop the visits that lack covariates; a subject's last needs none, as no interval starts there."""
    kept = rows.last
    inner = np.flatnonzero(~kept)
    kept[inner], exog = code(rows.position[inner])
    rows = rows if kept.all() else rows[kept]
    _check_ties(rows, structure)
    if (after := ~rows.last & (rows.state >= 0) & structure.fatal[rows.state]).any():
        raise DataError(
            f"More rows follow the death of {rows.place(after.argmax())}. If that is its exact time, "
            "drop them; if the death was only found at a visit, leave out deathexact."
        )
    return rows, exog


def _check_ties(rows: ObservationRows, structure: Structure) -> None:
    before, after = rows.state[:-1], rows.state[1:]
    dies = (after >= 0) & structure.fatal[after] & ((before < 0) | (structure.transition[before, after] >= 0))
    if (tied := ~rows.first[1:] & (np.diff(rows.time) == 0) & (before != after) & ~dies).any():
        raise DataError(
            f"There are two states for {rows.place(tied.argmax())}. Keep one, or give them different times."
        )


def _check_moves(
    rows: ObservationRows, origin: Ints, target: Ints, possible: Bools, structure: Structure
) -> None:
    if (wrong := ~possible[origin, target]).any():
        row = wrong.argmax()
        start, end = (listed([structure.states[state[row]]]) for state in (origin, target))
        raise DataError(
            f"qmatrix does not allow {wrong.sum():,} of the moves, such as from state {start} to {end} for "
            f"{rows.place(row)}. Allow it with a positive rate, or correct the data."
        )


def _check_markers(rows: ObservationRows, structure: Structure, emissions: Emissions) -> None:
    """A marked state must be able to follow the first state's law, and to lead to the next row."""
    gaussian, leads = emissions.gaussian, structure.leads
    starts = np.isnan(emissions.markers) if emissions.initial is None else emissions.initial > 0
    # Position −1 stands for any Gaussian state.
    if (wrong := rows.first & ~np.append(starts, starts[gaussian].any())[rows.state]).any():
        raise DataError(
            f"The first row of {rows.place(wrong.argmax())} shows a state that initial rules out. "
            "Drop that subject, or give initial a probability for each state."
        )
    leads = np.column_stack([leads, leads[:, gaussian].any(axis=1)])
    leads = np.vstack([leads, leads[gaussian].any(axis=0)])
    if (wrong := ~rows.first[1:] & ~leads[rows.state[:-1], rows.state[1:]]).any():
        raise DataError(
            f"qmatrix has no way to the state of {rows.place(wrong.argmax() + 1)} from the row before. "
            "Allow one with a positive rate, or correct the data."
        )
