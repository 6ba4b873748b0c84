"""The Cox model with covariates that change over time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..checks import Seed, count, number, positive, random_stream, schedule
from ..errors import DataError
from ..numerics.arrays.types import Bools, Floats, Ints
from ..signatures import Data, public
from .censoring import PILOT_SIZE, CensoringLaw, check_times, choose_censoring
from .covariates import CoefficientValues, covariate_names, numeric_values, read_coefficients, read_covariates
from .frames import by_subject, check_rows, with_truth

#: The subjects drawn at a time. It decides which random numbers each one gets.
BLOCK = 12_000
#: From a segment's number, those at risk in it and their covariates so far, to their covariates in it.
_Path = Callable[[int, Ints, Floats], Floats]


class _Segment(NamedTuple):
    """Those at risk in one segment, and their covariates as rows."""

    subject: Ints
    stop: Floats
    event: Bools
    values: Floats


@public
def time_dependent(
    n: int,
    *,
    coef: CoefficientValues,
    lam: float = 1.0,
    rho: float = 1.0,
    breaks: ArrayLike = (0.25, 0.5, 1.0, 2.0),
    correlation: float = 0.5,
    covariates: Data = None,
    censoring: CensoringLaw = "uniform",
    cens_par: float | None = None,
    censored_fraction: float | None = None,
    seed: Seed = None,
) -> pd.DataFrame:
    """Draw start-stop data with the hazard λρt^(ρ−1) e^(Z(t)β), where Z is constant between breaks.

    Parameters
    ----------
    breaks
        The times at which Z changes; 0 is implied, and the last segment is open.
    correlation
        Each covariate is standard normal on every segment, and its values j segments apart have the
        correlation ``correlation ** j``.
    covariates
        A numeric frame in place of the normal draws: a row per subject, or a row per subject and segment,
        subject by subject.
    n, coef, lam, rho, censoring, cens_par, censored_fraction, seed
        As in :func:`cox`.

    Returns
    -------
    pandas.DataFrame
        ``id``, ``start``, ``stop``, ``event`` and the covariates: a row per segment at risk.

    Examples
    --------
    >>> frame = time_dependent(100, coef=[0.7], seed=1)
    >>> list(frame.columns), frame["id"].nunique()
    (['id', 'start', 'stop', 'event', 'x1'], 100)
    """
    n, lam, rho, stream = count("n", n), positive("lam", lam), positive("rho", rho), random_stream(seed)
    starts = np.union1d([0.0], schedule("breaks", breaks))
    correlation, segments = number("correlation", correlation), len(starts)
    if abs(correlation) > 1:
        raise DataError(f"correlation={correlation} cannot be used. Give a number from -1 to 1.")
    given = read_covariates(covariates, (n, n * segments), ("id", "start", "stop", "event"))
    beta = read_coefficients(coef, given)
    check_rows(n * segments, len(beta))
    known = None if given is None else numeric_values(given).reshape(len(beta), n, len(given) // n)

    def pilot(stream: np.random.Generator) -> Floats:
        if known is None:
            weights, path = np.array([np.linalg.norm(beta)]), _drawn(stream, correlation)
        else:
            weights, path = beta, _looked_up(known, stream.integers(n, size=PILOT_SIZE))
        times = np.full(PILOT_SIZE, np.inf)
        for segment in _follow(stream, times.copy(), starts, path, weights, lam, rho):
            times[segment.subject] = segment.stop
        return times

    law = choose_censoring(censoring, cens_par, censored_fraction, pilot)
    names = covariate_names(len(beta), given)
    # Small blocks reuse their scratch memory, and the room for rows that never come is not touched.
    kinds = {"id": np.int64, "start": float, "stop": float, "event": np.int64} | dict.fromkeys(names, float)
    columns: dict[str, Any] = {name: np.empty(n * segments, kind) for name, kind in kinds.items()}
    used = 0
    for first in range(0, n, BLOCK):
        people = np.arange(first, min(first + BLOCK, n))
        path = _drawn(stream, correlation) if known is None else _looked_up(known, people)
        rounds = list(_follow(stream, law.draw(stream, len(people)), starts, path, beta, lam, rho))
        places = by_subject([part.subject for part in rounds], len(people))
        for start, part, rows in zip(starts, rounds, places, strict=False):
            values = (part.subject + (first + 1), start, part.stop, part.event, *part.values)
            for column, value in zip(columns.values(), values, strict=True):
                column[used:][rows] = value
        used += sum(map(len, places))
    columns = {name: column[:used] for name, column in columns.items()}
    check_times(columns["stop"])
    if given is not None:
        rows = columns["id"] - 1
        rows = rows if len(given) == n else rows * segments + starts.searchsorted(columns["start"])
        columns |= {name: column.array[rows] for name, column in given.items()}
    truth: dict[str, Any] = {"coef": beta, "lam": lam, "rho": rho, "breaks": starts[1:]}
    truth["correlation"] = correlation if given is None else None
    return with_truth(columns, "time_dependent", law, covariates=names, **truth)


def _drawn(stream: np.random.Generator, correlation: float) -> _Path:
    """A stationary autoregression along the segments."""

    def path(segment: int, _: Ints, before: Floats) -> Floats:
        fresh = stream.standard_normal(before.shape)
        return correlation * before + np.sqrt(1 - correlation**2) * fresh if segment else fresh

    return path


def _looked_up(known: Floats, people: Ints) -> _Path:
    """The paths of ``people`` in ``known``, which is covariates × subjects × (segments, or 1)."""
    return lambda segment, subject, _: known[:, people[subject], segment % known.shape[2]]


def _follow(
    stream: np.random.Generator,
    limits: Floats,
    starts: Floats,
    path: _Path,
    beta: Floats,
    lam: float,
    rho: float,
) -> Iterator[_Segment]:
    """Spend each subject's unit exponential on the cumulative hazard, which is piecewise linear in t^ρ."""
    subject, left = np.arange(len(limits)), stream.standard_exponential(len(limits))
    values: Floats = np.empty((len(beta), len(limits)))
    for segment, (start, end) in enumerate(zip(starts, np.append(starts[1:], np.inf), strict=True)):
        values = path(segment, subject, values)
        with np.errstate(all="ignore"):
            slope = lam * np.exp(beta @ values)
            time = (start**rho + left / slope) ** (1 / rho)
            if segment:
                # A huge hazard must not round a row down to no length.
                np.maximum(time, np.nextafter(start, np.inf), out=time)
            exits = np.minimum(time, limits)
            going = np.flatnonzero(exits > end)
            left = np.maximum(left[going] - slope[going] * (end**rho - start**rho), 0)
        stop = np.minimum(exits, end, out=exits)
        yield _Segment(subject, stop, time == stop, values)
        if not len(going):
            return
        subject, limits, values = subject[going], limits[going], values.take(going, axis=1)
