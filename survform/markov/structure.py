"""The shape of a multi-state model, read from ``qmatrix``, ``deathexact``, ``emissions`` and ``initial``."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..chains import StateGraph, square_matrix, starting_probabilities, transitions_of
from ..checks import numbers, positive, positives
from ..errors import DataError, TooLargeError, check_choice, listed
from ..numerics.arrays.types import Bools, Floats, Ints

MAX_STATES = 50
#: A state's number, from 1, or its label.
State: TypeAlias = int | str


@dataclass(frozen=True)
class Structure(StateGraph):
    """With the states' labels, and the states entered at exact times."""

    states: tuple[Any, ...]
    fatal: Bools

    @property
    def transition(self) -> Ints:
        """The position of each pair of states among the transitions, or −1."""
        positions = np.full((self.size, self.size), -1)
        positions[self.origins, self.targets] = np.arange(len(self.origins))
        return positions

    @property
    def names(self) -> list[str]:
        """Such as ``"1->2"``."""
        pairs = zip(self.origins, self.targets, strict=True)
        return [f"{self.states[origin]}->{self.states[target]}" for origin, target in pairs]


@dataclass(frozen=True)
class Emissions:
    """What hidden states show.

    ``markers`` holds the one value of each state that is seen as it is, and NaN for a Gaussian state.
    ``start`` has a mean and a deviation per Gaussian state, or is None if they are to be guessed.
    ``initial`` is the law of the first state, or None if it is estimated. It is ``presumed`` if the user named none,
    and then yields to the data.
    """

    markers: Floats
    start: Floats | None
    initial: Floats | None
    presumed: bool = False

    @property
    def gaussian(self) -> Ints:
        """The positions of the Gaussian states."""
        return np.flatnonzero(np.isnan(self.markers))


def read_structure(qmatrix: Any, deathexact: Any) -> tuple[Structure, Floats]:
    """The structure, and the rates that ``qmatrix`` suggests."""
    states = None
    # pandas numbers the columns of an unlabelled frame from 0, which says nothing about the states.
    if isinstance(qmatrix, pd.DataFrame) and not pd.RangeIndex(qmatrix.shape[1]).identical(qmatrix.columns):
        states = tuple(qmatrix.columns.tolist())
        if not qmatrix.columns.is_unique or set(qmatrix.index) != set(states) or len(qmatrix) != len(states):
            raise DataError(
                f"qmatrix has the rows {listed(qmatrix.index)} and the columns {listed(states)}. "
                "Label both with the states, once each."
            )
        qmatrix = qmatrix.loc[list(states)].to_numpy()
    matrix = square_matrix("qmatrix", qmatrix)
    if len(matrix) > MAX_STATES:
        raise TooLargeError(f"qmatrix has {len(matrix)} states, and the limit is {MAX_STATES}. Merge states.")
    states = states or tuple(range(1, len(matrix) + 1))
    origins, targets = transitions_of("qmatrix", matrix)
    dead = [] if deathexact is None else list(deathexact) if np.ndim(deathexact) else [deathexact]
    absorbing = [state for position, state in enumerate(states) if position not in origins]
    if any(isinstance(state, bool) or state not in absorbing for state in dead):
        raise DataError(
            f"deathexact={deathexact!r} must name absorbing states, and qmatrix has {listed(absorbing) or 'none'}."
        )
    fatal = np.array([state in dead for state in states])
    return Structure(len(states), origins, targets, states, fatal), matrix[origins, targets]


def read_emissions(emissions: Any, initial: Any, structure: Structure) -> Emissions | None:
    """The hidden part of the model, if it has one."""
    if emissions is None:
        if initial is not None:
            raise DataError("initial is for hidden states. Give emissions too, or leave it out.")
        return None
    if isinstance(emissions, str):
        check_choice("emissions", emissions, ["gaussian"])
        markers, start = np.full(structure.size, np.nan), None
    else:
        markers, start = _read_laws(emissions, structure)
    if (unmarked := structure.fatal & np.isnan(markers)).any():
        raise DataError(
            f"State {structure.states[unmarked.argmax()]!r} is in deathexact, so it is not hidden. "
            "Give the value that marks it, as in emissions=[(100, 16), (54, 18), 999]."
        )
    if isinstance(initial, str) and initial not in structure.states:
        check_choice("initial", initial, ["estimate", *structure.states])
        return Emissions(markers, start, None)
    law = starting_probabilities(structure.states[0] if initial is None else initial, structure.states)
    return Emissions(markers, start, law, initial is None)


def _read_laws(emissions: Any, structure: Structure) -> tuple[Floats, Floats]:
    if isinstance(emissions, Mapping) and {"means", "sds"} <= set(emissions):
        means = numbers("means", emissions["means"]).ravel()
        emissions = np.column_stack([means, positives("sds", emissions["sds"], len(means))])
    laws = list(emissions) if isinstance(emissions, list | tuple | np.ndarray) else []
    pairs = [numbers("emissions", law) for law in laws if not isinstance(law, Real)]
    if len(laws) != structure.size or not pairs or any(pair.shape != (2,) for pair in pairs):
        raise DataError(
            f'emissions={emissions!r} cannot be used. Give "gaussian", or a (mean, sd) to start from for each '
            f"of the {structure.size} states; a state that is seen as it is takes the value that marks it."
        )
    for pair in pairs:
        positive("An sd in emissions", pair[1])
    marks = numbers("emissions", [float(law) for law in laws if isinstance(law, Real)])
    if len(set(marks)) < len(marks):
        raise DataError(f"emissions marks states by {listed(marks)}. Give each its own value.")
    return np.array([float(law) if isinstance(law, Real) else np.nan for law in laws]), np.array(pairs)
