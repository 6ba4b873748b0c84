"""The search for the highest peak of a likelihood with hidden states.

Peaks differ in which state takes which group of measurements, and in which groups are split or merged. So
many guesses race uphill, and the winner is challenged by its own rearrangements until none beats it.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from ..numerics.arrays.blocks import progress
from ..numerics.arrays.types import Floats, Ints
from .ascent import bfgs_path, highest
from .guesses import clustered, orders, rearrangements
from .hidden import HiddenLikelihood, Measurements, split
from .likelihood import Transitions
from .structure import Emissions, Structure

#: Longer data are searched on this many of their rows, times the square of the number of states.
SEARCH_ROWS = 500
#: The subjects with this many of the highest and of the lowest measurements are always among those rows.
EXTREMES = 10
#: A peak that is this much lower on those rows is not tried on all.
HOPELESS = 30
#: The stages of a race: how many steps each climber takes, and how many climbers go on.
STAGES = ((6, 12), (12, 5), (60, 3))
#: Log-likelihoods closer than this count as one peak.
MARGIN = 0.02
#: The most climbers in one race, and the most races.
MAX_CLIMBERS, MAX_RACES = 60, 6


class _Climber:
    """An ascent that can be paused."""

    def __init__(self, likelihood: HiddenLikelihood, params: Floats, curvature: Floats) -> None:
        self._path = bfgs_path(likelihood, params, np.diag(1 / curvature), tol=MARGIN / 20)
        self.params, self.loglik, _ = next(self._path)

    def advance(self, steps: int) -> "_Climber":
        for point in islice(self._path, steps):
            self.params, self.loglik, _ = point
        return self


class Search:
    """Starting values for standardised ``data``, on whose scale ``emissions.start`` is too."""

    def __init__(
        self, structure: Structure, emissions: Emissions, data: Measurements, suggested: Floats
    ) -> None:
        self._structure, self._emissions, self._data, self._suggested = structure, emissions, data, suggested
        self._count, self._y = len(emissions.gaussian), np.sort(data.y[data.known < 0])
        self._values = np.unique(self._y)
        self.likelihood = HiddenLikelihood(structure, emissions, data)

    def start(self, law: Floats) -> tuple[Floats, Floats]:
        """Parameters with the emissions ``law``, and their rough curvatures."""
        starts, curvature = self._guess(law)
        return highest(self.likelihood, starts), curvature

    def nearest(self, law: Floats) -> tuple[Floats, Floats]:
        """Like `start`, near the peak that is climbed from ``law``."""
        return self._resume(_Climber(self.likelihood, *self.start(law)).advance(STAGES[-1][0]).params)

    def _guess(self, law: Floats) -> tuple[list[Floats], Floats]:
        """A few starts and their curvatures, from giving each row the state that fits it best."""
        (means, sds), data, later = law.T, self._data, np.flatnonzero(~self._data.first)
        misfit = 0.5 * ((data.y - means[:, None]) / sds[:, None]) ** 2 + np.log(sds)[:, None]
        state: Ints = np.where(data.known < 0, self._emissions.gaussian[misfit.argmin(axis=0)], data.known)
        pairs = Transitions(
            data.exog[later], data.spans[later], state[later - 1], state[later], data.weights[later]
        )
        crude, jumps = pairs.crude(self._structure)
        rows, odds = (
            len(self._y) / self._count,
            np.zeros((self._count - 1) * (self._emissions.initial is None)),
        )
        rest = np.concatenate([np.zeros(len(crude) * (data.exog.shape[1] - 1)), means, np.log(sds), odds])
        curvature = [np.tile(jumps / 2, data.exog.shape[1]), rows / sds**2, np.full(len(sds), 2 * rows)]
        # Rows given to the wrong state look like jumps, so the crude rates run high.
        starts = [np.append(logs, rest) for logs in (crude - 1, crude, crude - 2, np.log(self._suggested))]
        return starts, np.concatenate([*curvature, odds + data.first.sum() / 4])

    def best(self) -> tuple[Floats, Floats]:
        """Like `start`, near the highest peak that is found from the data alone."""
        if len(self._y) > 2 * (size := SEARCH_ROWS * self._count**2):
            peaks = Search(
                self._structure, self._emissions, _thinned(self._data, size), self._suggested
            )._peaks()
            starts = [self._resume(peak.params) for peak in peaks if peak.loglik > peaks[0].loglik - HOPELESS]
            peaks = self._race([_Climber(self.likelihood, *start) for start in starts])
        else:
            peaks = self._peaks()
        return self._resume(self._relabelled(peaks[0].params))

    def lead(self, rival: Floats, holder: Floats) -> float:
        """How much likelier ``rival`` is than ``holder``; 0 if it gains by shrinking a state onto one value."""
        ahead, behind = (self.likelihood.evaluate(params)[0] for params in (rival, holder))
        return ahead - behind if self.covered(rival).min() > 1 else 0.0

    def gain_if_freed(self, params: Floats, curvature: Floats) -> float:
        """How much higher a climb from ``params`` gets when the law of the first state is estimated too."""
        likelihood = HiddenLikelihood(self._structure, replace(self._emissions, initial=None), self._data)
        odds = np.full(self._count - 1, -1.0)
        bends = np.full(len(odds), self._data.first.sum() / 4)
        climber = _Climber(likelihood, np.append(params, odds), np.append(curvature, bends))
        return climber.advance(STAGES[-1][0]).loglik - self.likelihood.evaluate(params)[0]

    def _peaks(self) -> list[_Climber]:
        """The highest few peaks, best first."""
        laws = [law[order] for law in clustered(self._y, self._count) for order in orders(self._count)]
        peaks = self._race(self._climbers(laws))
        for _ in progress(range(MAX_RACES), "Searching", MAX_RACES):
            holder, rivals = peaks[0], self._climbers(rearrangements(self._law(peaks[0].params)))
            peaks = self._leaders(peaks + self._race(rivals))[: STAGES[-1][1]]
            if abs(peaks[0].loglik - holder.loglik) < MARGIN:
                break
        return peaks

    def _climbers(self, laws: list[Floats]) -> list[_Climber]:
        # Laws that the model cannot tell apart are tried once.
        laws = list({law[self._plainest(law)].round(2).tobytes(): law for law in laws}.values())
        return [_Climber(self.likelihood, *self.start(law)) for law in laws[:: -(-len(laws) // MAX_CLIMBERS)]]

    def _race(self, climbers: list[_Climber]) -> list[_Climber]:
        for steps, places in STAGES:
            climbers = self._leaders([climber.advance(steps) for climber in climbers])[:places]
        return climbers

    def _leaders(self, climbers: list[_Climber]) -> list[_Climber]:
        """One climber per height, best first. A state that shrinks onto one value gains without bound, so loses."""
        leaders: list[_Climber] = []
        for climber in sorted(climbers, key=lambda own: (self.covered(own.params).min() < 2, -own.loglik)):
            if all(abs(climber.loglik - leader.loglik) > MARGIN for leader in leaders):
                leaders.append(climber)
        return leaders

    def covered(self, params: Floats) -> Ints:
        """How many distinct measurements lie within four deviations of each Gaussian state's mean."""
        means, sds = self._law(params).T
        return self._values.searchsorted(means + 4 * sds) - self._values.searchsorted(means - 4 * sds)

    def _law(self, params: Floats) -> Floats:
        parts = split(params, self._emissions)
        return np.column_stack([parts.means, np.exp(parts.log_sds).clip(min=1e-9)])

    def _resume(self, params: Floats) -> tuple[Floats, Floats]:
        return params, self._guess(self._law(params))[1]

    def _plainest(self, law: Floats) -> Ints:
        """Of the orders of the Gaussian states that leave the model as it is, the nearest to the user's start.

        Without a start, it is the nearest to ascending means.
        """
        allowed, initial, start = (
            self._structure.transition >= 0,
            self._emissions.initial,
            self._emissions.start,
        )
        ranked = np.argsort(law[:, 0])
        tried = [*orders(self._count), ranked, np.append(0, ranked[ranked > 0])]
        if start is not None:
            tried.append(ranked[start[:, 0].argsort().argsort()])
        same = [
            order
            for order, states in zip(tried, map(self._all_states, tried), strict=True)
            if (allowed[np.ix_(states, states)] == allowed).all()
            and (initial is None or (initial[states] == initial).all())
        ]
        if start is None:
            return min(same, key=lambda order: law[order, 0].tolist())
        return min(same, key=lambda order: np.square(law[order] - start).sum())

    def _all_states(self, order: Ints) -> Ints:
        """An order of the Gaussian states as one of all states."""
        states, gaussian = np.arange(self._structure.size), self._emissions.gaussian
        states[gaussian] = gaussian[order]
        return states

    def _relabelled(self, params: Floats) -> Floats:
        structure, parts = self._structure, split(params, self._emissions)
        order = self._plainest(self._law(params))
        states = self._all_states(order)
        moves = structure.transition[states[structure.origins], states[structure.targets]]
        pieces = [
            parts.rates.reshape(-1, len(moves))[:, moves].ravel(),
            parts.means[order],
            parts.log_sds[order],
        ]
        if self._emissions.initial is None:
            odds = np.append(0.0, params[1 - self._count :])[order]
            pieces.append(odds[1:] - odds[0])
        return np.concatenate(pieces)


def _thinned(data: Measurements, size: int) -> Measurements:
    """Whole subjects: about ``size`` rows from all over the data, and those who may show a rare state."""
    subject, lengths = data.first.cumsum() - 1, np.diff(np.flatnonzero(data.first), append=len(data.y))
    # Those with one row say nothing of the rates, and come last.
    turns = np.argsort(np.random.default_rng(0).random(len(lengths)) + (lengths == 1))
    chosen = np.zeros(len(lengths), dtype=bool)
    chosen[turns[: lengths[turns].cumsum().searchsorted(size) + 1]] = True
    chosen[subject[np.argsort(data.y * (data.known < 0))[np.r_[-EXTREMES:EXTREMES]]]] = True
    return Measurements._make(column[chosen[subject]] for column in data)
