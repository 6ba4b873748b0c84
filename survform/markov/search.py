"""A multi-start search for the global maximum of a likelihood with hidden states.

Local maxima differ in which state takes which group of measurements, and in which groups are split or merged. So
many starts are run and pruned in stages, and rearrangements of the best are tried until none is better.
A *law* has a row of mean and deviation per Gaussian state.
"""

from dataclasses import replace
from itertools import combinations, islice, permutations

import numpy as np

from ..numerics.arrays.blocks import progress
from ..numerics.arrays.grouped import padded_cumsum
from ..numerics.arrays.types import Floats, Ints
from .ascent import bfgs_path, highest
from .hidden import HiddenLikelihood, Measurements, split
from .likelihood import Transitions
from .structure import Emissions, Structure

#: Longer data are searched on this many of their rows, times the square of the number of states.
SEARCH_ROWS = 500
#: The subjects with this many of the highest and of the lowest measurements are always among those rows.
EXTREMES = 10
#: A maximum that is this much lower on those rows is not tried on all.
MAX_DEFICIT = 30
#: At each stage of pruning, how many steps each run takes, and how many runs go on.
STAGES = ((6, 12), (12, 5), (60, 3))
#: Log-likelihoods closer than this count as one run.
MARGIN = 0.02
#: The most runs in one round, and the most rounds.
MAX_RUNS, MAX_ROUNDS = 60, 6


class _BfgsRun:
    """A BFGS run that can be paused."""

    def __init__(self, likelihood: HiddenLikelihood, params: Floats, curvature: Floats) -> None:
        self._path = bfgs_path(likelihood, params, np.diag(1 / curvature), tol=MARGIN / 20)
        self.params, self.loglik, _ = next(self._path)

    def advance(self, steps: int) -> "_BfgsRun":
        for point in islice(self._path, steps):
            self.params, self.loglik, _ = point
        return self


class MultiStart:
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
        """Like `start`, near the local maximum that is reached from ``law``."""
        return self._resume(_BfgsRun(self.likelihood, *self.start(law)).advance(STAGES[-1][0]).params)

    def _guess(self, law: Floats) -> tuple[list[Floats], Floats]:
        """A few starts and their curvatures, from giving each row the state that fits it best."""
        (means, sds), data, later = law.T, self._data, np.flatnonzero(~self._data.first)
        misfit = 0.5 * ((data.y - means[:, None]) / sds[:, None]) ** 2 + np.log(sds)[:, None]
        state: Ints = np.where(data.known < 0, self._emissions.gaussian[misfit.argmin(axis=0)], data.known)
        pairs = Transitions(
            data.exog[later], data.spans[later], state[later - 1], state[later], data.weights[later]
        )
        crude, jumps = pairs.crude(self._structure)
        rows = len(self._y) / self._count
        odds = np.zeros((self._count - 1) * (self._emissions.initial is None))
        rest = np.concatenate([np.zeros(len(crude) * (data.exog.shape[1] - 1)), means, np.log(sds), odds])
        curvature = [np.tile(jumps / 2, data.exog.shape[1]), rows / sds**2, np.full(len(sds), 2 * rows)]
        # Rows given to the wrong state look like jumps, so the crude rates run high.
        starts = [np.append(logs, rest) for logs in (crude - 1, crude, crude - 2, np.log(self._suggested))]
        return starts, np.concatenate([*curvature, odds + data.first.sum() / 4])

    def best(self, known: Floats | None = None) -> tuple[Floats, Floats]:
        """Like `start`, near the highest maximum that is found from the data alone, or at the ``known`` one."""
        if len(self._y) > 2 * (size := SEARCH_ROWS * self._count**2):
            part = MultiStart(self._structure, self._emissions, _thinned(self._data, size), self._suggested)
            maxima = part._maxima()
            found = [run.params for run in maxima if run.loglik > maxima[0].loglik - MAX_DEFICIT]
            if known is not None and all(self._alike(params, known) for params in found):
                return self._resume(known)
            maxima = self._pruned([_BfgsRun(self.likelihood, *self._resume(params)) for params in found])
        else:
            maxima = self._maxima()
        return self._resume(self._relabelled(maxima[0].params))

    def _alike(self, params: Floats, other: Floats) -> bool:
        """Whether every state's mean and deviation agree to a tenth of a deviation."""
        law = self._law(other)
        return bool((np.abs(self._law(self._relabelled(params)) - law) < 0.1 * law[:, 1:]).all())

    def gain(self, other: Floats, current: Floats) -> float:
        """How much likelier ``other`` is than ``current``; 0 if it gains by shrinking a state onto one value."""
        new, old = (self.likelihood.evaluate(params)[0] for params in (other, current))
        return new - old if self.covered(other).min() > 1 else 0.0

    def gain_if_freed(self, params: Floats, curvature: Floats) -> float:
        """How much higher the likelihood gets from ``params`` when the law of the first state is estimated too."""
        likelihood = HiddenLikelihood(self._structure, replace(self._emissions, initial=None), self._data)
        odds = np.full(self._count - 1, -1.0)
        # If the likelihood falls as the other states gain a first trace of probability, this is a maximum still.
        if (likelihood.evaluate(np.append(params, 20 * odds))[1][len(params) :] < 0).all():
            return 0.0
        bends = np.full(len(odds), self._data.first.sum() / 4)
        run = _BfgsRun(likelihood, np.append(params, odds), np.append(curvature, bends))
        return run.advance(STAGES[-1][0]).loglik - self.likelihood.evaluate(params)[0]

    def _maxima(self) -> list[_BfgsRun]:
        """The highest few maxima, best first."""
        laws = [law[order] for law in _clustered(self._y, self._count) for order in _orders(self._count)]
        maxima = self._pruned(self._runs(laws))
        for _ in progress(range(MAX_ROUNDS), "Searching", MAX_ROUNDS):
            current, others = maxima[0], self._runs(_rearrangements(self._law(maxima[0].params)))
            maxima = self._distinct(maxima + self._pruned(others))[: STAGES[-1][1]]
            if abs(maxima[0].loglik - current.loglik) < MARGIN:
                break
        return maxima

    def _runs(self, laws: list[Floats]) -> list[_BfgsRun]:
        # Laws that the model cannot tell apart are tried once.
        laws = list({law[self._canonical_order(law)].round(2).tobytes(): law for law in laws}.values())
        return [_BfgsRun(self.likelihood, *self.start(law)) for law in laws[:: -(-len(laws) // MAX_RUNS)]]

    def _pruned(self, runs: list[_BfgsRun]) -> list[_BfgsRun]:
        for steps, count in STAGES:
            runs = self._distinct([run.advance(steps) for run in runs])[:count]
        return runs

    def _distinct(self, runs: list[_BfgsRun]) -> list[_BfgsRun]:
        """One run per log-likelihood, best first. A state that shrinks onto one value gains without bound, so loses."""
        kept: list[_BfgsRun] = []
        for run in sorted(runs, key=lambda own: (self.covered(own.params).min() < 2, -own.loglik)):
            if all(abs(run.loglik - other.loglik) > MARGIN for other in kept):
                kept.append(run)
        return kept

    def covered(self, params: Floats) -> Ints:
        """How many distinct measurements lie within four deviations of each Gaussian state's mean."""
        means, sds = self._law(params).T
        return self._values.searchsorted(means + 4 * sds) - self._values.searchsorted(means - 4 * sds)

    def _law(self, params: Floats) -> Floats:
        parts = split(params, self._emissions)
        return np.column_stack([parts.means, np.exp(parts.log_sds).clip(min=1e-9)])

    def _resume(self, params: Floats) -> tuple[Floats, Floats]:
        return params, self._guess(self._law(params))[1]

    def _canonical_order(self, law: Floats) -> Ints:
        """Of the orders of the Gaussian states that leave the model as it is, the nearest to the user's start.

        Without a start, it is the nearest to ascending means.
        """
        allowed, initial = self._structure.transition >= 0, self._emissions.initial
        start = self._emissions.start
        ranked = np.argsort(law[:, 0])
        tried = [*_orders(self._count), ranked, np.append(0, ranked[ranked > 0])]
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
        order = self._canonical_order(self._law(params))
        states = self._all_states(order)
        moves = structure.transition[states[structure.origins], states[structure.targets]]
        rates = parts.rates.reshape(-1, len(moves))[:, moves].ravel()
        pieces = [rates, parts.means[order], parts.log_sds[order]]
        if self._emissions.initial is None:
            odds = np.append(0.0, params[1 - self._count :])[order]
            pieces.append(odds[1:] - odds[0])
        return np.concatenate(pieces)


def _orders(count: int) -> list[Ints]:
    """Every order of the states or, past four states, the rotations and their reversals."""
    ascending = np.arange(count)
    if count <= 4:
        return [np.array(order) for order in permutations(ascending)]
    return [np.roll(ascending, shift)[::way] for shift in ascending for way in (1, -1)]


def _clustered(y: Floats, count: int) -> list[Floats]:
    """Laws for sorted ``y``. Quantiles suit states that are equally common, and even spacing finds a rare one."""
    middles = (np.arange(count) + 0.5) / count
    seeds = np.quantile(y, middles), np.interp(middles, [0, 1], np.quantile(y, [0.005, 0.995]))
    first, second = (_cluster(y, means) for means in seeds)
    return [first] if np.allclose(first, second, atol=0.1) else [first, second]


def _cluster(y: Floats, means: Floats) -> Floats:
    """k-means of sorted values from ``means``, with the pooled deviation."""
    sums = padded_cumsum(y)
    for _ in range(30):
        edges = np.concatenate([[0], np.searchsorted(y, (means[1:] + means[:-1]) / 2), [len(y)]])
        means = np.where(np.diff(edges) > 0, np.diff(sums[edges]) / np.diff(edges), means)
    return np.column_stack([means, np.full(len(means), max(np.std(y - means.repeat(np.diff(edges))), 0.01))])


def _rearrangements(law: Floats) -> list[Floats]:
    """``law`` with its states swapped or rotated, and with one state moved to share another's measurements."""
    states = np.arange(len(law))
    laws = [np.roll(law, shift, axis=0) for shift in (0, 1, -1)] + [law[::-1]]
    for pair in map(list, combinations(states, 2)):
        laws.append(law.copy())
        laws[-1][pair] = law[pair[::-1]]
    for moved, host in permutations(states, 2):
        mean, sd = law[host]
        for shift in (0.6 * sd, -0.6 * sd):
            laws.append(law.copy())
            laws[-1][[moved, host]] = [[mean + shift, 0.8 * sd], [mean - shift, 0.8 * sd]]
    return laws


def _thinned(data: Measurements, size: int) -> Measurements:
    """Whole subjects: about ``size`` rows from all over the data, and those who may show a rare state."""
    subject, lengths = data.first.cumsum() - 1, np.diff(np.flatnonzero(data.first), append=len(data.y))
    # Those with one row say nothing of the rates, and come last.
    turns = np.argsort(np.random.default_rng(0).random(len(lengths)) + (lengths == 1))
    chosen = np.zeros(len(lengths), dtype=bool)
    chosen[turns[: lengths[turns].cumsum().searchsorted(size) + 1]] = True
    chosen[subject[np.argsort(data.y * (data.known < 0))[np.r_[-EXTREMES:EXTREMES]]]] = True
    return Measurements._make(column[chosen[subject]] for column in data)
