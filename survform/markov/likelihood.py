"""The likelihoods of observed states: seen at visits, or at every transition.

The parameters are a (1 + p) × transitions matrix, flattened: log rates = exog @ matrix.
"""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays.blocks import row_blocks, sum_blocks
from ..numerics.arrays.grouped import group_sums
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.exponential import series_length
from .kernels import Kernels, Tiles, tile
from .structure import Structure

#: The step of central differences of the gradient, in parameters of unit scale.
STEP = 1e-4


@dataclass(frozen=True)
class Transitions:
    """Pairs of consecutive observations. ``exog`` holds 1 and the covariates at the first of the two."""

    exog: Floats
    spans: Floats
    origin: Ints
    target: Ints
    weights: Floats

    def counts(self, k: int) -> Floats:
        """The weighted number of pairs, by first and second state."""
        return group_sums(self.origin * k + self.target, self.weights, k * k).reshape(k, k)

    def crude(self, structure: Structure) -> tuple[Floats, Floats]:
        """Log rates as if the pairs were exact, and the counts behind them; half a jump keeps them finite."""
        jumps = self.counts(structure.size)[structure.origins, structure.targets] + 0.5
        exposure = np.bincount(self.origin, self.weights * self.spans, structure.size) + self.spans.mean()
        return np.log(jumps / exposure[structure.origins]), jumps


class PanelLikelihood:
    """Σ log P(t)[r, s] over pairs of visits, with the density of entry where s is an exact death."""

    def __init__(self, structure: Structure, intervals: Transitions) -> None:
        k, self._structure = structure.size, structure
        tiles, place = tile(intervals.exog, intervals.spans, structure.fatal[intervals.target])
        # Only the cells that occur are kept, in order, so that each block of tiles owns a run of them.
        cells, cell = np.unique((place * k + intervals.origin) * k + intervals.target, return_inverse=True)
        counts, size = group_sums(cell, intervals.weights), tiles.spans.shape[1] * k * k
        self._cell, self._weights = cell, intervals.weights
        self._blocks: list[tuple[Tiles, Ints, Floats]] = []
        for rows in row_blocks(len(tiles.spans), size + series_length(k) * k * k):
            own = slice(*np.searchsorted(cells, [rows.start * size, rows.stop * size]))
            part = Tiles._make(array[rows] for array in tiles)
            self._blocks.append((part, cells[own] - rows.start * size, counts[own]))

    def evaluate(self, params: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""

        def work(block: tuple[Tiles, Ints, Floats]) -> tuple[float, Floats]:
            loglik, slopes = self._by_tile(*block, log_rates(block[0].exog, params))
            return loglik, block[0].exog.T @ slopes

        loglik, gradient = sum_blocks(work, self._blocks)
        return loglik, gradient.ravel()

    def information(self, params: Floats) -> Floats:
        """Minus the Hessian. Tiles are independent, so one log rate is moved in all of them at once."""

        def work(block: tuple[Tiles, Ints, Floats]) -> tuple[Floats]:
            exog = block[0].exog
            centre = log_rates(exog, params)
            rows = []
            for step in STEP * np.eye(centre.shape[1]):
                bend = self._by_tile(*block, centre - step)[1] - self._by_tile(*block, centre + step)[1]
                rows.append(exog.T @ (exog[:, :, None] * bend[:, None]).reshape(len(exog), -1))
            return (np.stack(rows, axis=1).reshape(len(params), -1) / (2 * STEP),)

        return sum_blocks(work, self._blocks)[0]

    def terms(self, params: Floats) -> Floats:
        """Each pair's weighted log-likelihood."""
        chances = [
            Kernels(self._structure, tiles, log_rates(tiles.exog, params)).values.take(cells)
            for tiles, cells, _ in self._blocks
        ]
        return self._weights * np.log(np.concatenate(chances))[self._cell]

    def _by_tile(self, tiles: Tiles, cells: Ints, counts: Floats, logs: Floats) -> tuple[float, Floats]:
        kernels = Kernels(self._structure, tiles, logs)
        chances, weights = kernels.values.take(cells), np.zeros(kernels.values.shape)
        weights.put(cells, counts / chances)
        return float(counts @ np.log(chances)), kernels.slopes(weights)


class ExactTimesLikelihood:
    """Σ log q over the transitions, less every rate times the time at risk of it."""

    def __init__(self, structure: Structure, intervals: Transitions) -> None:
        exog, weights = intervals.exog, intervals.weights
        made = structure.transition[intervals.origin, intervals.target]
        moved: Bools = made >= 0
        self._intervals, self._made, self._origins = intervals, made, structure.origins
        self._events = np.array(
            [np.bincount(made[moved], (column * weights)[moved], len(structure.origins)) for column in exog.T]
        )
        self._blocks = []
        for state in np.unique(structure.origins):
            stays = np.flatnonzero(intervals.origin == state)
            ways = np.flatnonzero(structure.origins == state)
            for rows in row_blocks(len(stays), exog.shape[1] + len(ways)):
                own = stays[rows]
                self._blocks.append((ways, exog[own], (weights[own] * intervals.spans[own])[:, None]))

    def evaluate(self, params: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        expected, matrix = np.zeros(self._events.shape), params.reshape(self._events.shape)
        for ways, exog, exposure in self._blocks:
            expected[:, ways] += exog.T @ (exposure * np.exp(exog @ matrix[:, ways]))
        return params @ self._events.ravel() - expected[0].sum(), (self._events - expected).ravel()

    def information(self, params: Floats) -> Floats:
        """Minus the Hessian; no two transitions share any."""
        total, matrix = np.zeros(self._events.shape * 2), params.reshape(self._events.shape)
        for ways, exog, exposure in self._blocks:
            for way in ways:
                total[:, way, :, way] += exog.T @ (exog * (exposure * np.exp(exog @ matrix[:, [way]])))
        return total.reshape(len(params), -1)

    def terms(self, params: Floats) -> Floats:
        """Each stay's weighted log-likelihood."""
        stays, logs = self._intervals, log_rates(self._intervals.exog, params)
        leaving = np.exp(logs).sum(axis=1, where=stays.origin[:, None] == self._origins)
        jump = np.where(self._made >= 0, logs[np.arange(len(logs)), self._made], 0)
        return stays.weights * (jump - leaving * stays.spans)


def log_rates(exog: Floats, params: Floats) -> Floats:
    """A row per row of ``exog``, and a column per transition."""
    return exog @ params.reshape(exog.shape[1], -1)
