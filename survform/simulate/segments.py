"""The Cox model with covariates that change over time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import DataError
from ..numerics.arguments import Seed, count, number, positive, random_stream, schedule
from ..numerics.arrays import Floats
from .censoring import PILOT_SIZE, choose_censoring
from .covariates import check_rows, make_covariates, read_coefficients, read_covariates, with_truth


def time_dependent(
    n: int,
    *,
    coef: Any,
    lam: float = 1.0,
    rho: float = 1.0,
    breaks: ArrayLike = (0.25, 0.5, 1.0, 2.0),
    correlation: float = 0.5,
    covariates: Any = None,
    censoring: str | None = "uniform",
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
    x = make_covariates(stream, n * segments, len(beta), given)
    if given is None:
        _correlate(x.values.reshape(len(beta), segments, n), correlation)
        log_risk = (beta @ x.values).reshape(segments, n)
    else:
        log_risk = np.broadcast_to((beta @ x.values).reshape(n, -1).T, (segments, n))

    def pilot(stream: np.random.Generator) -> Floats:
        check_rows(PILOT_SIZE * segments, 0)
        if given is None:
            sample = np.linalg.norm(beta) * stream.standard_normal((segments, PILOT_SIZE))
            _correlate(sample, correlation)
        else:
            sample = stream.choice(log_risk, PILOT_SIZE, axis=1)
        return _event_times(stream, sample, starts, lam, rho)

    law = choose_censoring(censoring, cens_par, censored_fraction, pilot)
    time, event = law.apply(stream, _event_times(stream, log_risk, starts, lam, rho))
    subject, segment = np.nonzero(starts < time[:, None])
    ends, exits = np.append(starts[1:], np.inf)[segment], time[subject]
    rows = segment * n + subject
    if given is not None:
        rows = subject if len(given) == n else subject * segments + segment
    columns = {
        "id": subject + 1,
        "start": starts[segment],
        "stop": np.minimum(ends, exits),
        "event": (event[subject] & (exits <= ends)).astype(np.int64),
        **x.columns(rows),
    }
    truth: dict[str, Any] = {"coef": beta, "lam": lam, "rho": rho, "breaks": starts[1:]}
    truth["correlation"] = correlation if given is None else None
    return with_truth(columns, "time_dependent", law, covariates=x.names, **truth)


def _correlate(draws: Floats, correlation: float) -> None:
    """Turn independent normals into a stationary autoregression along the segments, in place."""
    for segment in range(1, draws.shape[-2]):
        draws[..., segment, :] *= np.sqrt(1 - correlation**2)
        draws[..., segment, :] += correlation * draws[..., segment - 1, :]


def _event_times(
    stream: np.random.Generator, log_risk: Floats, starts: Floats, lam: float, rho: float
) -> Floats:
    """Invert each subject's cumulative hazard, which is piecewise linear in t^ρ."""
    subjects = np.arange(log_risk.shape[1])
    target = stream.standard_exponential(len(subjects))
    with np.errstate(over="ignore", divide="ignore"):
        clock, slope = starts**rho, lam * np.exp(log_risk)
        reached = np.zeros(slope.shape)
        np.cumsum(slope[:-1] * np.diff(clock)[:, None], axis=0, out=reached[1:])
        segment = (reached[1:] < target).sum(axis=0)
        return (clock[segment] + (target - reached[segment, subjects]) / slope[segment, subjects]) ** (
            1 / rho
        )
