"""The Markov and hidden Markov generators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..chains import check_probabilities, square_matrix, starting_probabilities
from ..checks import Seed, count, numbers, positives, random_stream, schedule
from ..errors import DataError, TooLargeError, listed
from ..numerics.arrays.types import Floats, Ints
from ..signatures import Data, public
from .censoring import PILOT_SIZE, CensoringLaw, choose_censoring
from .covariates import (
    CoefficientValues,
    SimulatedCovariates,
    read_coefficient_rows,
    read_coefficients,
    read_covariates,
)
from .frames import by_subject, check_rows, with_truth
from .jumps import Chain

MAX_PILOT_JUMPS = 1_000


@public
def markov(
    n: int,
    *,
    generator: ArrayLike,
    initial: ArrayLike | Mapping[int, float] = 1,
    coef: CoefficientValues | None = None,
    visits: ArrayLike | None = None,
    covariates: Data = None,
    censoring: CensoringLaw = "uniform",
    cens_par: float | None = None,
    censored_fraction: float | None = None,
    seed: Seed = None,
) -> pd.DataFrame:
    """Draw paths of a continuous-time Markov chain, for which P(t) = exp(Qt).

    Parameters
    ----------
    generator
        Q: the rates off the diagonal, with rows that sum to zero. States are numbered from 1.
    initial
        The state at time 0, or a probability for each state.
    coef
        Covariates multiply a rate by e^(xβ). Give one β for all rates, a mapping such as
        ``{(1, 2): [0.5]}`` for some, or a matrix with a row per positive rate of Q, read row by row.
    visits
        The times at which the state is seen. By default every transition is seen.
    censored_fraction
        The expected share who are censored before an absorbing state or, with ``visits``, who drop out
        before the last visit. It is 0.3 unless ``cens_par`` is given.
    n, covariates, censoring, cens_par, seed
        As in :func:`cox`.

    Returns
    -------
    pandas.DataFrame
        ``id``, ``start``, ``stop``, ``from_state``, ``to_state`` (0 when censored): a row per stay.
        With ``visits``, ``id``, ``time``, ``state``: a row per visit up to drop-out, in absorbing states
        too. Any covariates follow.

    Examples
    --------
    >>> rates = [[-0.3, 0.2, 0.1], [0.1, -0.5, 0.4], [0, 0, 0]]
    >>> markov(100, generator=rates, visits=[0, 1, 2], censoring=None, seed=1).shape
    (300, 3)
    """
    n, chain, stream = count("n", n), Chain.read(generator), random_stream(seed)
    start = starting_probabilities(initial, range(1, chain.size + 1))
    times = None if visits is None else schedule("visits", visits)
    if times is not None and not len(times):
        raise DataError("visits is empty. Give the times at which the state is seen, or None.")
    names = ("id", "start", "stop", "from_state", "to_state") if times is None else ("id", "time", "state")
    given = read_covariates(covariates, [n], names)
    beta = _transition_coefficients(coef, chain, given)
    x = SimulatedCovariates(stream, n, beta.shape[1], given)
    check_rows(n, len(beta) if beta.size else 0)
    rates = chain.rates(beta @ x.values if beta.size else np.zeros((1, 1)))

    def pilot(stream: np.random.Generator) -> Floats:
        if times is not None:
            return np.full(PILOT_SIZE, times[-1])
        return _absorption_times(stream, chain, chain.rates(x.pilot(stream, beta)), start)

    if times is None and (stuck := chain.absorbing & (start > 0)).any():
        raise DataError(
            f"initial starts subjects in the absorbing state {listed(np.flatnonzero(stuck) + 1)}, where they "
            "have no stay to record. Start them elsewhere."
        )
    if times is None and cens_par is None:
        _check_end(chain, start, uncensored=censoring is None or censored_fraction == 0)
    law = choose_censoring(censoring, cens_par, censored_fraction, pilot)
    horizon, moving = np.inf if times is None else times[-1], ~chain.absorbing
    jumps = chain.expected_jumps(rates, start, moving, min(law.mean, horizon))
    check_rows(n * (jumps + 1 if times is None else len(times)), 8 + beta.shape[1])
    first, limits = stream.choice(len(start), n, p=start), np.minimum(law.draw(stream, n), horizon)
    walk = chain.walk(stream, rates, first, limits, moving)
    values: tuple[np.ndarray, ...]
    if times is None:
        rounds = list(walk)
        places = np.concatenate(by_subject([stays.subject for stays in rounds], n))
        order = np.empty_like(places)
        order[places] = np.arange(len(places))
        subject, begin, stop, origin, target = (
            np.concatenate(parts)[order] for parts in zip(*rounds, strict=True)
        )
        values = (begin, stop, origin + 1, target + 1)
    else:
        changes = np.zeros((n, len(times)), dtype=np.int64)
        changes[:, 0] = first + 1
        for stays in walk:
            change = np.where(stays.target < 0, 0, stays.target - stays.origin)
            changes[stays.subject, np.searchsorted(times, stays.stop)] += change
        subject, visit = np.nonzero(times <= limits[:, None])
        values = (times[visit], changes.cumsum(axis=1)[subject, visit])
    columns = {**dict(zip(names, (subject + 1, *values), strict=True)), **x.columns(subject)}
    truth: dict[str, Any] = {"generator": chain.generator, "initial": start, "visits": times}
    truth["transitions"] = np.column_stack([chain.origins, chain.targets]) + 1
    return with_truth(columns, "markov", law, covariates=x.names, coef=beta, **truth)


@public
def hidden_markov(
    n: int,
    *,
    transition: ArrayLike,
    means: ArrayLike,
    sds: ArrayLike,
    steps: int = 10,
    initial: ArrayLike | Mapping[int, float] = 1,
    censoring: CensoringLaw = "uniform",
    cens_par: float | None = None,
    censored_fraction: float | None = None,
    seed: Seed = None,
) -> pd.DataFrame:
    """Draw a hidden Markov chain in steps of one unit of time, with y ~ N(μₖ, σₖ²) in state k.

    Parameters
    ----------
    transition
        P, the probabilities of one step. An absorbing state goes on emitting.
    means, sds
        μ and σ of each state; one ``sds`` serves all.
    steps
        The number of measurements, at times 0, 1, …, ``steps`` − 1.
    initial
        The state at time 0, or a probability for each state.
    censored_fraction
        The expected share who drop out before the last step. It is 0.3 unless ``cens_par`` is given.
    n, censoring, cens_par, seed
        As in :func:`cox`.

    Returns
    -------
    pandas.DataFrame
        ``id``, ``time``, the true ``state`` (from 1) and ``y``.

    Examples
    --------
    >>> hidden_markov(5, transition=[[0.9, 0.1], [0, 1]], means=[0, 3], sds=1, censoring=None, seed=1).shape
    (50, 4)
    """
    n, steps, stream = count("n", n), count("steps", steps), random_stream(seed)
    matrix = square_matrix("transition", transition)
    for row, probabilities in enumerate(matrix, 1):
        check_probabilities(f"Row {row} of transition", probabilities)
    centres, spreads = numbers("means", means), positives("sds", sds, len(matrix))
    if centres.shape != spreads.shape:
        raise DataError(f"means has shape {centres.shape}. Give one for each of the {len(matrix)} states.")
    start = starting_probabilities(initial, range(1, len(matrix) + 1))
    law = choose_censoring(censoring, cens_par, censored_fraction, lambda _: np.full(PILOT_SIZE, steps - 1.0))
    check_rows(n * steps, 0)
    states = _step(stream, matrix, stream.choice(len(start), n, p=start), steps)
    subject, time = np.nonzero(np.arange(steps) <= law.draw(stream, n)[:, None])
    state = states[time, subject]
    y = centres[state] + spreads[state] * stream.standard_normal(len(state))
    columns = {"id": subject + 1, "time": time, "state": state + 1, "y": y}
    truth: dict[str, Any] = {"means": centres, "sds": spreads, "steps": steps, "initial": start}
    return with_truth(columns, "hidden_markov", law, transition=matrix, **truth)


def _step(stream: np.random.Generator, matrix: Floats, first: Ints, steps: int) -> Ints:
    """The states, a row per step."""
    cumulative = matrix.cumsum(axis=1).T
    # Dividing by the total keeps round-off from opening a state that has no probability.
    edges = cumulative[:-1] / cumulative[-1]
    states = np.empty((steps, len(first)), dtype=np.int64)
    states[0] = first
    for step in range(1, steps):
        states[step] = (edges.take(states[step - 1], axis=1) <= stream.random(len(first))).sum(axis=0)
    return states


def _transition_coefficients(coef: Any, chain: Chain, given: pd.DataFrame | None) -> Floats:
    """A row of coefficients per transition."""
    pairs = list(zip((chain.origins + 1).tolist(), (chain.targets + 1).tolist(), strict=True))
    if coef is None:
        return np.zeros((len(pairs), 0 if given is None else given.shape[1]))
    if isinstance(coef, Mapping) and any(isinstance(key, tuple) for key in coef):
        if unknown := [key for key in coef if key not in pairs]:
            raise DataError(
                f"coef names {listed(unknown)}, but generator has the transitions {listed(pairs)}."
            )
        rows = read_coefficient_rows(coef.values(), given)
        beta = np.zeros((len(pairs), rows.shape[1]))
        beta[[pairs.index(key) for key in coef]] = rows
        return beta
    if isinstance(coef, Mapping) or numbers("coef", coef).ndim < 2:
        return np.tile(read_coefficients(coef, given), (len(pairs), 1))
    if len(coef) != len(pairs):
        raise DataError(f"coef has {len(coef)} rows. Give one for each of the transitions {listed(pairs)}.")
    return read_coefficient_rows(coef, given)


def _check_end(chain: Chain, start: Floats, uncensored: bool) -> None:
    """Refuse a chain that some would never leave, unless a share of censoring can end it."""
    endless = chain.endless & chain.leads[start > 0].any(axis=0)
    if endless.any() and (uncensored or endless[start > 0].all()):
        raise DataError(
            f"The chain would never stop: no absorbing state can be reached from state "
            f"{listed(np.flatnonzero(endless) + 1)}. End follow-up with cens_par or visits."
        )


def _absorption_times(stream: np.random.Generator, chain: Chain, rates: Floats, start: Floats) -> Floats:
    """When each of a pilot sample is absorbed; infinite for those who never are."""
    moving = ~chain.absorbing & ~chain.endless
    jumps = chain.expected_jumps(rates, start, moving, np.inf)
    if jumps > MAX_PILOT_JUMPS:
        raise TooLargeError(
            f"Absorption takes about {jumps:,.0f} jumps, and censored_fraction can be solved for up to "
            f"{MAX_PILOT_JUMPS:,}. Give cens_par instead."
        )
    times = np.full(PILOT_SIZE, np.inf)
    first = stream.choice(len(start), PILOT_SIZE, p=start)
    for stays in chain.walk(stream, rates, first, times.copy(), moving):
        absorbed = chain.absorbing[stays.target]
        times[stays.subject[absorbed]] = stays.stop[absorbed]
    return times
