"""From checked rows to estimates: scale the problem, find a start, climb, and scale back."""

from dataclasses import dataclass, replace
from itertools import permutations
from operator import itemgetter

import numpy as np

from ..errors import DataError
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.covariance import invert
from ..numerics.grouped import padded_cumsum
from ..numerics.linear import weighted_gram
from .ascent import Summit, climb, maximise
from .hidden import HiddenLikelihood, Measurements
from .likelihood import ExactLikelihood, Intervals, PanelLikelihood
from .structure import Emissions, Structure

#: Parameters, and the rough curvature of the log-likelihood in each.
_Start = tuple[Floats, Floats]


@dataclass(frozen=True)
class MarkovRecord:
    """The estimates, ordered as in :mod:`.likelihood` and :mod:`.hidden`; NaN where aliased.

    ``runaway`` flags those that the data do not bound, and ``centre`` holds 1 and the covariates' means.
    """

    params: Floats
    covariance: Floats
    runaway: Bools
    centre: Floats
    llf: float
    converged: bool


@dataclass(frozen=True)
class _Basis:
    """``exog @ matrix`` has orthonormal columns, of which the first is 1; aliased columns get no part."""

    matrix: Floats
    centre: Floats

    @classmethod
    def of(cls, exog: Floats, weights: Floats) -> "_Basis":
        shares = weights / weights.sum()
        centre = shares @ exog
        shift = np.eye(len(centre))
        shift[0, 1:] = -centre[1:]
        gram = weighted_gram(exog @ shift, shares)
        # A constant column keeps only the round-off of its mean, which must not count as variation.
        kept = ~invert(gram, gram.diagonal() + 1e-12 * centre**2)[1]
        return cls(shift[:, kept] @ np.linalg.inv(np.linalg.cholesky(gram[np.ix_(kept, kept)])).T, centre)

    def widen(self, intercepts: Floats) -> Floats:
        """The rates' parameters when no covariate has an effect."""
        return np.append(intercepts, np.zeros(len(intercepts) * (self.matrix.shape[1] - 1)))


@np.errstate(all="ignore")
def fit_observed(
    structure: Structure, data: Intervals, suggested: Floats, exact: bool, max_iter: int
) -> MarkovRecord:
    """Fit observed states, from the better of the crude rates and the ``suggested`` ones."""
    basis, weight = _Basis.of(data.exog, data.weights), data.weights.mean()
    data = replace(data, exog=data.exog @ basis.matrix, weights=data.weights / weight)
    likelihood = (ExactLikelihood if exact else PanelLikelihood)(structure, data)
    crude, jumps = data.crude(structure)
    # Slower rates are tried for the sake of a long stay, whose probability may underflow.
    candidates = (basis.widen(logs) for logs in (crude, np.log(suggested), crude - 2, crude - 6))
    starts = sorted(((_height(likelihood, start), start) for start in candidates), key=lambda pair: -pair[0])
    _check_start(starts[0][0])
    summit = maximise(likelihood, starts[0][1], np.tile(jumps, data.exog.shape[1]), max_iter)
    return _record(summit, basis, len(crude), weight, np.ones(0), np.zeros(0))


@np.errstate(all="ignore")
def fit_hidden(
    structure: Structure, emissions: Emissions, data: Measurements, suggested: Floats, max_iter: int
) -> MarkovRecord:
    """Fit hidden states. The likelihood may have several peaks, so the best few starts are tried."""
    later, measured, weight = ~data.first, data.known < 0, data.weights.mean()
    basis = _Basis.of(data.exog[later], data.weights[later])
    if not measured.any() or np.ptp(data.y[measured]) == 0:
        raise DataError("The measurements do not vary, so they tell no states apart. Check the formula.")
    middle, spread = data.y[measured].mean(), data.y[measured].std()
    data = replace(
        data, exog=data.exog @ basis.matrix, y=(data.y - middle) / spread, weights=data.weights / weight
    )
    likelihood, n_gaussian = HiddenLikelihood(structure, emissions, data), len(emissions.gaussian)
    if emissions.start is None:
        laws = _guess_laws(data.y[measured], n_gaussian)
    else:
        laws = [(emissions.start - [middle, 0]) / spread]
    options = [_hidden_starts(structure, emissions, data, basis, law, suggested) for law in laws]
    params, curvature = _most_promising(likelihood, options, max_iter)
    summit = maximise(likelihood, params, curvature, max_iter)
    summit = replace(summit, loglik=summit.loglik - data.weights[measured].sum() * np.log(spread))
    sizes = [n_gaussian, n_gaussian, (n_gaussian - 1) * (emissions.initial is None)]
    scales, shifts = np.repeat([spread, 1, 1], sizes), np.repeat([middle, np.log(spread), 0], sizes)
    return _record(summit, basis, len(suggested), weight, scales, shifts)


def _height(likelihood: ExactLikelihood | PanelLikelihood | HiddenLikelihood, params: Floats) -> float:
    loglik, gradient = likelihood.evaluate(params)
    return loglik if np.isfinite(loglik + gradient.sum()) else -np.inf


def _check_start(height: float) -> None:
    if height == -np.inf:
        raise DataError(
            "The data have no probability at any starting value. Check that qmatrix and initial allow every "
            "subject's history, and look for extreme times and measurements."
        )


def _most_promising(likelihood: HiddenLikelihood, options: list[list[_Start]], max_iter: int) -> _Start:
    """Climb part of the way from the three best guesses at the emissions, and go on from the highest."""

    def highest(starts: list[_Start]) -> _Start:
        height, start = max(((_height(likelihood, start[0]), start) for start in starts), key=itemgetter(0))
        _check_start(height)
        return start

    if len(options) == 1:
        return highest(options[0])
    guesses: dict[float, list[_Start]] = {}
    for starts in options:
        # Orders that the model cannot tell apart are equally likely, and the first, ascending, is kept.
        guesses.setdefault(float(f"{_height(likelihood, starts[0][0]):.10g}"), starts)
    best = [highest(guesses[height]) for height in sorted(guesses, reverse=True)[:3]]
    steps = min(max_iter, 50)
    return highest(
        [(climb(likelihood, at, np.diag(1 / bend), steps, tol=0.01)[0], bend) for at, bend in best]
    )


def _guess_laws(y: Floats, count: int) -> list[Floats]:
    """Means and deviations in each order of the states, or past four states in two."""
    y, middles = np.sort(y), (np.arange(count) + 0.5) / count
    # Quantiles suit states that are equally common, and even spacing finds a rare one.
    seeds = np.quantile(y, middles), np.interp(middles, [0, 1], np.quantile(y, [0.005, 0.995]))
    first, second = (_cluster(y, means) for means in seeds)
    laws = [first] if np.allclose(first, second, atol=0.1) else [first, second]
    orders = (
        list(permutations(range(count))) if count <= 4 else [tuple(range(count)[::way]) for way in (1, -1)]
    )
    return [law[list(order)] for law in laws for order in orders]


def _cluster(y: Floats, means: Floats) -> Floats:
    """k-means of sorted values from ``means``; each row has a mean and the pooled deviation."""
    sums = padded_cumsum(y)
    for _ in range(30):
        edges = np.concatenate([[0], np.searchsorted(y, (means[1:] + means[:-1]) / 2), [len(y)]])
        means = np.where(np.diff(edges) > 0, np.diff(sums[edges]) / np.diff(edges), means)
    return np.column_stack([means, np.full(len(means), max(np.std(y - means.repeat(np.diff(edges))), 0.01))])


def _hidden_starts(
    structure: Structure,
    emissions: Emissions,
    data: Measurements,
    basis: _Basis,
    law: Floats,
    suggested: Floats,
) -> list[_Start]:
    """Starting values with their rough curvatures, from giving each row the state that fits it best."""
    (means, sds), gaussian, later = law.T, emissions.gaussian, np.flatnonzero(~data.first)
    nearest = (0.5 * ((data.y - means[:, None]) / sds[:, None]) ** 2 + np.log(sds)[:, None]).argmin(axis=0)
    state: Ints = np.where(data.known < 0, gaussian[nearest], data.known)
    pairs = Intervals(
        data.exog[later], data.spans[later], state[later - 1], state[later], data.weights[later]
    )
    crude, jumps = pairs.crude(structure)
    rows = (data.known < 0).sum() / len(gaussian)
    odds = np.zeros((len(gaussian) - 1) * (emissions.initial is None))
    curvature = [np.tile(jumps / 2, data.exog.shape[1]), rows / sds**2, np.full(len(sds), 2 * rows)]
    curvature.append(odds + data.first.sum() / 4)
    # Rows given to the wrong state look like jumps, so the crude rates run high.
    return [
        (np.concatenate([basis.widen(logs), means, np.log(sds), odds]), np.concatenate(curvature))
        for logs in (crude - 1, crude, crude - 2, np.log(suggested))
    ]


def _record(
    summit: Summit, basis: _Basis, n_transitions: int, weight: float, scales: Floats, shifts: Floats
) -> MarkovRecord:
    """Undo the scaling: of the covariates by ``basis``, of the emissions by ``scales`` and ``shifts``."""
    rates = np.kron(basis.matrix, np.eye(n_transitions))
    corner = np.zeros((len(rates), len(scales)))
    change = np.block([[rates, corner], [np.zeros((len(scales), rates.shape[1])), np.diag(scales)]])
    sizes = np.square(change).sum(axis=1)
    params = np.where(sizes > 0, change @ summit.params + np.append(np.zeros(len(rates)), shifts), np.nan)
    runaway = np.square(change @ summit.flat).sum(axis=1) > 1e-4 * sizes
    covariance = change @ summit.covariance @ change.T / weight
    converged = summit.settled and not runaway.any()
    return MarkovRecord(params, covariance, runaway, basis.centre, float(summit.loglik * weight), converged)
