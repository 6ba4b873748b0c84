"""From checked rows to estimates: scale the problem, find a start, climb, and scale back."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import DataError, listed
from ..numerics.arrays import Bools, Floats
from ..numerics.covariance import invert
from ..numerics.linear import weighted_gram
from .ascent import Summit, highest, maximise
from .hidden import Measurements, split
from .likelihood import ExactLikelihood, Intervals, PanelLikelihood
from .search import Search
from .structure import Emissions, Structure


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
    effects = np.zeros(len(crude) * (data.exog.shape[1] - 1))
    starts = [np.append(logs, effects) for logs in (crude, np.log(suggested), crude - 2, crude - 6)]
    summit = maximise(likelihood, highest(likelihood, starts), np.tile(jumps, data.exog.shape[1]), max_iter)
    return _record(summit, basis, len(crude), weight, np.ones(0), np.zeros(0))


@np.errstate(all="ignore")
def fit_hidden(
    structure: Structure, emissions: Emissions, data: Measurements, suggested: Floats, max_iter: int
) -> tuple[MarkovRecord, Emissions]:
    """Fit hidden states, from the given emissions or the best that a search finds; also the model fitted."""
    later, measured, weight = ~data.first, data.known < 0, data.weights.mean()
    basis, values = _Basis.of(data.exog[later], data.weights[later]), data.y[measured]
    if not measured.any() or np.ptp(values) == 0:
        raise DataError("The measurements do not vary, so they tell no states apart. Check the formula.")
    middle, spread, n_gaussian = values.mean(), values.std(), len(emissions.gaussian)
    scaled = data._replace(
        exog=data.exog @ basis.matrix, y=(data.y - middle) / spread, weights=data.weights / weight
    )
    search = Search(structure, emissions, scaled, suggested)
    start = (
        search.best() if emissions.start is None else search.start((emissions.start - [middle, 0]) / spread)
    )
    # Chance gains this much about once in a thousand, or less.
    if emissions.presumed and weight * search.gain_if_freed(*start) > 3 + n_gaussian:
        return fit_hidden(
            structure, replace(emissions, initial=None, presumed=False), data, suggested, max_iter
        )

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
    summit = maximise(search.likelihood, *start, max_iter)
    check(summit.params)
    summit = replace(summit, loglik=summit.loglik - scaled.weights[measured].sum() * np.log(spread))
    sizes = [n_gaussian, n_gaussian, (n_gaussian - 1) * (emissions.initial is None)]
    scales, shifts = np.repeat([spread, 1, 1], sizes), np.repeat([middle, np.log(spread), 0], sizes)
    return _record(summit, basis, len(suggested), weight, scales, shifts), emissions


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
