"""Markov chains as arrays: generators, the states they can reach, and where they start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .checks import numbers
from .errors import DataError, listed
from .numerics.arrays.types import Bools, Floats, Ints

#: How far a sum of probabilities may be from 1, or a generator's row from 0 relative to its rates.
ROUND_OFF = 1e-8


def square_matrix(name: str, value: Any) -> Floats:
    """A private copy of a matrix with a row and a column per state.

    A frame whose rows and columns are both labelled 1, 2, … is put in that order.
    """
    if hasattr(value, "loc") and value.ndim == 2:
        states = list(range(1, len(value) + 1))
        value = value.loc[states, states] if set(value.index) == set(value.columns) == set(states) else value
    matrix = numbers(name, value)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) < 2:
        raise DataError(f"{name} has shape {matrix.shape}. Give a square matrix for two or more states.")
    return matrix


def transitions_of(name: str, matrix: Floats) -> tuple[Ints, Ints]:
    """The origins and targets of the positive rates off the diagonal, row by row."""
    rates = matrix * ~np.eye(len(matrix), dtype=bool)
    for origin, target in np.argwhere(rates < 0)[:1]:
        raise DataError(
            f"{name} has the negative rate {rates[origin, target]} in row {origin + 1}, column {target + 1}. "
            "Only its diagonal may be negative."
        )
    if not rates.any():
        raise DataError(f"{name} allows no transition. Give it a positive rate off the diagonal.")
    origins, targets = np.nonzero(rates)
    return origins, targets


@dataclass(frozen=True)
class StateGraph:
    """``size`` states, and the direct transitions between them row by row."""

    size: int
    origins: Ints
    targets: Ints

    @property
    def absorbing(self) -> Bools:
        """The states with no way out."""
        return np.bincount(self.origins, minlength=self.size) == 0

    @property
    def leads(self) -> Bools:
        """Whether the state of each row leads to that of each column, in any number of jumps or none."""
        leads = np.eye(self.size, dtype=bool)
        leads[self.origins, self.targets] = True
        for _ in range(self.size.bit_length()):
            leads = leads @ leads
        return leads

    def generators(self, rates: Floats) -> Floats:
        """The generator for each row of ``rates``.

        >>> StateGraph(2, np.array([0, 1]), np.array([1, 0])).generators(np.array([0.5, 2.0])).tolist()
        [[-0.5, 0.5], [2.0, -2.0]]
        """
        matrices, diagonal = np.zeros((*rates.shape[:-1], self.size, self.size)), np.arange(self.size)
        matrices[..., self.origins, self.targets] = rates
        matrices[..., diagonal, diagonal] -= matrices.sum(axis=-1)
        return matrices


def check_probabilities(name: str, values: Floats) -> None:
    """Refuse ``values`` unless they are a distribution."""
    if (values < 0).any() or abs(values.sum() - 1) > ROUND_OFF:
        raise DataError(
            f"{name} holds {listed(values)}, which sum to {values.sum():.10g}. "
            "Give probabilities: none negative, and summing to 1."
        )


def starting_probabilities(initial: Any, states: Sequence[Any]) -> Floats:
    """The law of the first state: from a state, or from probabilities in order or labelled by state.

    >>> starting_probabilities({3: 0.75, 1: 0.25}, [1, 2, 3]).tolist()
    [0.25, 0.0, 0.75]
    """
    if np.isscalar(initial) and initial in states:
        initial = {initial: 1}
    labelled = dict(initial) if hasattr(initial, "keys") else None
    # pandas numbers an unlabelled Series from 0, which says nothing about the states.
    if labelled is not None and (set(labelled) <= set(states) or list(labelled) != list(range(len(states)))):
        if unknown := [label for label in labelled if label not in states]:
            raise DataError(f"initial names {listed(unknown)}, but the states are {listed(states)}.")
        initial = [labelled.get(state, 0) for state in states]
    if np.isscalar(initial) or (values := numbers("initial", initial)).shape != (len(states),):
        raise DataError(
            f"initial={initial!r} cannot be used. "
            f"Give one of the states {listed(states)}, or {len(states)} probabilities."
        )
    check_probabilities("initial", values)
    return values / values.sum()
