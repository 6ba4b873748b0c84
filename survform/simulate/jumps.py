"""Paths of a continuous-time Markov chain, drawn jump by jump for all subjects at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..chains import ROUND_OFF, StateGraph, square_matrix, transitions_of
from ..errors import DataError, TooLargeError
from ..numerics.arrays.blocks import progress
from ..numerics.arrays.types import Bools, Floats, Ints

#: The most jumps that one subject may make.
MAX_JUMPS = 100_000


class Stays(NamedTuple):
    """Stays in a state. States count from 0, and ``target`` is −1 where follow-up ended first."""

    subject: Ints
    start: Floats
    stop: Floats
    origin: Ints
    target: Ints


@dataclass(frozen=True)
class Chain(StateGraph):
    """A checked generator, with its transitions listed row by row."""

    generator: Floats

    @classmethod
    def read(cls, generator: Any) -> "Chain":
        """Check the user's matrix."""
        matrix = square_matrix("generator", generator)
        origins, targets = transitions_of("generator", matrix)
        sums = matrix.sum(axis=1)
        for row in np.flatnonzero(np.abs(sums) > ROUND_OFF * np.abs(matrix).sum(axis=1))[:1]:
            raise DataError(
                f"Row {row + 1} of generator sums to {sums[row]:.6g}, but every row must sum to zero. "
                f"Set its diagonal entry to {matrix[row, row] - sums[row]:.10g}."
            )
        return cls(len(matrix), origins, targets, matrix)

    @property
    def endless(self) -> Bools:
        """The states from which no absorbing state can be reached."""
        return ~(self.leads @ self.absorbing)

    def rates(self, log_ratios: Floats) -> Floats:
        """The rates, a row per transition and a column per subject."""
        with np.errstate(over="ignore"):
            rates = self.generator[self.origins, self.targets, None] * np.exp(log_ratios)
        if not (rates.min() > 0 and rates.max() < np.inf):
            raise DataError("The rates are past what a float can hold. Centre and scale the covariates.")
        return rates

    def expected_jumps(self, rates: Floats, initial: Floats, moving: Bools, follow_up: float) -> float:
        """About how many jumps a subject makes: exact for equal rates and exponential follow-up."""
        live = moving & self.leads[initial > 0].any(axis=0)
        typical = self.generators(rates.mean(axis=1))[np.ix_(live, live)]
        exits = -typical.diagonal()
        # The floor keeps the system regular where the way out is lost in round-off.
        leaving = np.diag(1 / max(follow_up, 1e-300) + 1e-12 * exits)
        jumps = float(initial[live] @ np.linalg.solve(leaving - typical, exits))
        _check_jumps(jumps)
        return jumps

    def walk(
        self, stream: np.random.Generator, rates: Floats, state: Ints, limits: Floats, moving: Bools
    ) -> Iterator[Stays]:
        """All first stays, then all second ones, and so on, up to ``limits`` or a state not ``moving``."""
        first, degree = np.searchsorted(self.origins, np.arange(self.size)), np.bincount(self.origins)
        rates = np.broadcast_to(rates, (len(rates), len(state)))
        subject = np.flatnonzero(moving[state])
        state, now = state[subject], np.zeros(len(subject))
        for jump in progress(range(MAX_JUMPS + 2), "Jumps", total=0):
            if not len(subject):
                return
            _check_jumps(jump)
            wait, target = np.full(len(subject), np.inf), state
            # Each way out has its own exponential clock, and the first to ring is taken.
            for way in range(degree.max()):
                transition = first[state] + np.minimum(way, degree[state] - 1)
                ring = stream.standard_exponential(len(subject)) / rates[transition, subject]
                sooner = (ring < wait) & (way < degree[state])
                wait = np.where(sooner, ring, wait)
                target = np.where(sooner, self.targets[transition], target)
            arrival, limit = np.maximum(now + wait, np.nextafter(now, np.inf)), limits[subject]
            entered = np.where(arrival <= limit, target, -1)
            yield Stays(subject, now, np.minimum(arrival, limit), state, entered)
            going = np.flatnonzero((arrival < limit) & moving[target])
            subject, state, now = subject[going], target[going], arrival[going]


def _check_jumps(jumps: float) -> None:
    if jumps > MAX_JUMPS:
        raise TooLargeError(
            f"A subject would make {jumps:,.0f} jumps or more, and the limit is {MAX_JUMPS:,}. "
            "Lower the rates, or shorten follow-up with cens_par."
        )
