"""From checked rows to estimates: scale the problem, find a start, maximise, and scale back."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import ConvergenceWarning, DataError, listed, warn
from ..formula import Sampling
from ..numerics.arrays.linear import weighted_gram
from ..numerics.arrays.types import Bools, Floats
from ..numerics.inference.covariance import invert, sandwich
from .ascent import FLOOR, Maximum, ScaledLikelihood, highest, maximise
from .hidden import Measurements, split
from .likelihood import STEP, ExactTimesLikelihood, PanelLikelihood, Transitions
from .search import MultiStart
from .structure import Emissions, Structure

#: How much higher in log-likelihood a maximum must be to displace the one that the user's start leads to.
MIN_GAIN = 3.0


@dataclass(frozen=True)
class MarkovRecord:
    """The estimates, ordered as in :mod:`.likelihood` and :mod:`.hidden`; NaN where aliased.

    ``infinite`` flags those that the data do not bound, and ``centre`` holds 1 and the covariates' means.
    """

    params: Floats
    covariance: Floats
    infinite: Bools
    centre: Floats
    llf: float
    converged: bool


class _Basis:
    """``exog @ matrix`` has orthonormal columns, of which the first is 1; aliased columns get no part."""

    def __init__(self, exog: Floats, weights: Floats) -> None:
        shares = weights / weights.sum()
        self.centre = centre = shares @ exog
        shift = np.eye(len(centre))
        shift[0, 1:] = -centre[1:]
        gram = weighted_gram(exog @ shift, shares)
        # A constant column keeps only the round-off of its mean, which must not count as variation.
        kept = ~invert(gram, gram.diagonal() + 1e-12 * centre**2)[1]
        self.matrix = shift[:, kept] @ np.linalg.inv(np.linalg.cholesky(gram[np.ix_(kept, kept)])).T


def fit_observed(
    structure: Structure, data: Transitions, sampling: Sampling, suggested: Floats, exact: bool, max_iter: int
) -> MarkovRecord:
    """Fit observed states, from the better of the crude rates and the ``suggested`` ones."""
    basis, weight = _Basis(data.exog, data.weights), data.weights.mean()
    data = replace(data, exog=data.exog @ basis.matrix, weights=data.weights / weight)
    likelihood = (ExactTimesLikelihood if exact else PanelLikelihood)(structure, data)
    crude, jumps = data.crude(structure)
    # Slower rates are tried for the sake of a long stay, whose probability may underflow.
    effects = np.zeros(len(crude) * (data.exog.shape[1] - 1))
    starts = [np.append(logs, effects) for logs in (crude, np.log(suggested), crude - 2, crude - 6)]
    maximum = maximise(likelihood, highest(likelihood, starts), np.tile(jumps, data.exog.shape[1]), max_iter)
    maximum = _with_variance(maximum, likelihood, sampling, weight)
    return _record(maximum, basis, len(crude), weight, np.ones(0), np.zeros(0))


def fit_hidden(
    structure: Structure,
    emissions: Emissions,
    data: Measurements,
    sampling: Sampling,
    suggested: Floats,
    max_iter: int,
) -> tuple[MarkovRecord, Emissions]:
    """Fit hidden states, at the highest maximum that is found; also the model fitted."""
    later, measured, weight = ~data.first, data.known < 0, data.weights.mean()
    basis, values = _Basis(data.exog[later], data.weights[later]), data.y[measured]
    if not measured.any() or np.ptp(values) == 0:
        raise DataError("The measurements do not vary, so they tell no states apart. Check the formula.")
    middle, spread, n_gaussian = values.mean(), values.std(), len(emissions.gaussian)
    scaled = data._replace(
        exog=data.exog @ basis.matrix, y=(data.y - middle) / spread, weights=data.weights / weight
    )
    given = None if emissions.start is None else (emissions.start - [middle, 0]) / spread
    search = MultiStart(structure, replace(emissions, start=given), scaled, suggested)
    # What a unit of the scaled log-likelihood is worth as evidence, by Kish's rule for sampling weights.
    worth = weight if sampling.frequencies else 1 / np.square(scaled.weights).mean()
    may_yield = emissions.presumed and emissions.initial is not None
    testable = may_yield and n_gaussian > 1 and 0 in emissions.gaussian

    def rejected(start: tuple[Floats, Floats]) -> bool:
        # Chance gains this much about once in fifty.
        return testable and worth * search.gain_if_freed(*start) > n_gaussian

    start = search.best() if given is None else search.nearest(given)
    freed = rejected(start)
    if given is not None and not freed and n_gaussian > 1:
        other = search.best(start[0])
        gain = worth * search.gain(other[0], start[0])
        if gain > MIN_GAIN:
            freed = rejected(other)
            if not freed and _accepted(split(other[0], emissions).means, given[:, 0], gain, emissions):
                start = other
    if freed:
        return fit_hidden(structure, replace(emissions, initial=None), data, sampling, suggested, max_iter)

    def check(params: Floats) -> None:
        parts = split(params, emissions)
        for own in np.flatnonzero((search.covered(params) == 1) & (parts.log_sds < np.log(1e-4)))[:1]:
            value = values[np.abs(values - middle - spread * parts.means[own]).argmin()]
            raise DataError(
                f"State {listed([structure.states[emissions.gaussian[own]]])} shrinks onto the one value "
                f"{value:g}, so the likelihood has no maximum. If that value marks a state, list it in "
                "emissions, as in [(100, 16), (54, 18), 999]. Otherwise correct it, or fit fewer states."
            )

    check(start[0])
    maximum = maximise(search.likelihood, *start, max_iter)
    check(maximum.params)
    maximum = _with_variance(maximum, search.likelihood, sampling, weight)
    maximum = replace(maximum, loglik=maximum.loglik - scaled.weights[measured].sum() * np.log(spread))
    sizes = [n_gaussian, n_gaussian, (n_gaussian - 1) * (emissions.initial is None)]
    scales, shifts = np.repeat([spread, 1, 1], sizes), np.repeat([middle, np.log(spread), 0], sizes)
    # That nobody begins in some state is a finding like any other, unless the user asked for its odds.
    n_exempt = sizes[2] * emissions.presumed
    return _record(maximum, basis, len(suggested), weight, scales, shifts, n_exempt), emissions


def _accepted(means: Floats, given: Floats, gain: float, emissions: Emissions) -> bool:
    """Whether a higher maximum is taken. One that reorders the ``given`` means would change what ``initial`` says."""
    if (np.subtract.outer(means, means) * np.subtract.outer(given, given) >= 0).all():
        return True
    taken = emissions.presumed or emissions.initial is None
    outcome = (
        "That fit is the one returned, so see emissions() for which state is which."
        if taken
        else "Your order was kept, since initial refers to it. Check initial, or leave it out."
    )
    warn(
        f"The log-likelihood is higher by {gain:.1f} with the states' means in another order than in emissions. "
        + outcome,
        ConvergenceWarning,
    )
    return taken


def _with_variance(
    maximum: Maximum, likelihood: ScaledLikelihood, sampling: Sampling, weight: float
) -> Maximum:
    """The covariance for weights that were divided by ``weight``; for sampling weights, a sandwich by subject."""
    if sampling.frequencies:
        return replace(maximum, covariance=maximum.covariance / weight)
    steps = STEP * np.eye(len(maximum.params))
    changes = (
        likelihood.terms(maximum.params + step) - likelihood.terms(maximum.params - step) for step in steps
    )
    scores = np.array([sampling.unit_sums(change) for change in changes]) / (2 * STEP)
    # A flat direction has no scores, and must keep its huge variance.
    covariance = sandwich(maximum.covariance, scores @ scores.T) + maximum.flat @ maximum.flat.T / FLOOR
    return replace(maximum, covariance=covariance)


def _record(
    maximum: Maximum,
    basis: _Basis,
    n_transitions: int,
    weight: float,
    scales: Floats,
    shifts: Floats,
    n_exempt: int = 0,
) -> MarkovRecord:
    """Undo the scaling: of the covariates by ``basis``, of the emissions by ``scales`` and ``shifts``.

    The last ``n_exempt`` parameters may be unbounded.
    """
    rates = np.kron(basis.matrix, np.eye(n_transitions))
    corner = np.zeros((len(rates), len(scales)))
    change = np.block([[rates, corner], [np.zeros((len(scales), rates.shape[1])), np.diag(scales)]])
    sizes = np.square(change).sum(axis=1)
    params = np.where(sizes > 0, change @ maximum.params + np.append(np.zeros(len(rates)), shifts), np.nan)
    infinite = np.square(change @ maximum.flat).sum(axis=1) > 1e-4 * sizes
    infinite[len(infinite) - n_exempt :] = False
    covariance = change @ maximum.covariance @ change.T
    converged = maximum.settled and not infinite.any()
    return MarkovRecord(params, covariance, infinite, basis.centre, float(maximum.loglik * weight), converged)
