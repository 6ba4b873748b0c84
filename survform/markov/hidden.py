"""The likelihood of hidden states with Gaussian emissions, and their decoding.

The parameters are those of the rates, then the means, the log deviations and, if the first state's law is
estimated, its log odds against the first Gaussian state.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays.blocks import BLOCK_SIZE, check_memory, map_blocks, sum_blocks
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.exponential import series_length
from .kernels import Kernels, Tiles, tile
from .likelihood import STEP, log_rates
from .recursion import NEVER, best_path, by_logarithms, forward_backward
from .structure import Emissions, Structure

#: The least log deviation, of standardised measurements. It stops a state that shrinks onto one value.
NARROWEST = -25


class Measurements(NamedTuple):
    """Rows in order of subject and time.

    ``exog`` and ``spans`` describe the interval that ends at the row, and mean nothing at a ``first`` row.
    ``known`` is the state that a row's value marks, or −1.
    """

    exog: Floats
    spans: Floats
    y: Floats
    known: Ints
    first: Bools
    weights: Floats


class Parameters(NamedTuple):
    """The parts of a parameter vector."""

    rates: Floats
    means: Floats
    log_sds: Floats
    initial: Floats


class _Block(NamedTuple):
    """Whole subjects. ``place`` is each row's matrix among the tiles; the first state's law comes last."""

    rows: slice
    tiles: Tiles
    place: Ints


def split(params: Floats, emissions: Emissions) -> Parameters:
    """Name the parts of ``params``."""
    gaussian, initial = emissions.gaussian, emissions.initial
    n_rates = len(params) - 2 * len(gaussian) - (len(gaussian) - 1) * (initial is None)
    rates, means, log_sds, odds = np.split(params, n_rates + len(gaussian) * np.arange(3))
    if initial is None:
        initial, odds = np.zeros(len(emissions.markers)), np.append(0.0, odds)
        initial[gaussian] = np.exp(odds - np.logaddexp.reduce(odds))
    return Parameters(rates, means, log_sds, initial)


class HiddenLikelihood:
    """The forward recursion over the same interval matrices as the panel likelihood."""

    def __init__(self, structure: Structure, emissions: Emissions, data: Measurements) -> None:
        self._structure, self._emissions, self._data = structure, emissions, data
        k, n, starts = structure.size, len(data.y), np.flatnonzero(data.first)
        cuts = starts[np.unique(starts // max(2 * BLOCK_SIZE // k**3, 64), return_index=True)[1]]
        self._blocks, self._longest = [], np.diff(starts, append=n).max()
        for rows in map(slice, cuts, [*cuts[1:], n]):
            known = data.known[rows]
            tiles, place = tile(data.exog[rows], data.spans[rows], (known >= 0) & structure.fatal[known])
            numbers = (len(place) * (k + 8) + 2 * len(tiles.spans) * series_length(k)) * k * k
            check_memory(8.0 * numbers, f"A history of {len(place):,} rows", "Split it, or use fewer states.")
            self._blocks.append(_Block(rows, tiles, np.where(data.first[rows], tiles.spans.size, place)))

    def evaluate(self, params: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient, which is the expected gradient given the data."""
        parts = split(params, self._emissions)
        if parts.log_sds.min() < NARROWEST:
            return -np.inf, np.zeros(len(params))
        loglik, gradient = sum_blocks(lambda block: self._evaluate(block, parts), self._blocks)
        return loglik if loglik > NEVER / 1e6 else -np.inf, gradient

    def information(self, params: Floats) -> Floats:
        """Minus the Hessian, by differences of the gradient."""
        steps = STEP * np.eye(len(params))
        changes = [self.evaluate(params - step)[1] - self.evaluate(params + step)[1] for step in steps]
        return np.array(changes) / (2 * STEP)

    def terms(self, params: Floats) -> Floats:
        """A weighted term for each row; those of one subject add up to its log-likelihood."""
        parts = split(params, self._emissions)
        logliks = map_blocks(lambda block: forward_backward(self._steps(block, parts)[0])[0], self._blocks)
        return self._data.weights * np.concatenate(logliks)

    def decode(self, params: Floats) -> tuple[Ints, Floats, Bools]:
        """The Viterbi path, the states' probabilities given all rows, and which rows are impossible."""
        parts = split(params, self._emissions)

        def work(block: _Block) -> tuple[Ints, Floats, Bools]:
            steps = self._steps(block, parts)[0]
            loglik, pairs = by_logarithms(steps)
            return best_path(steps), pairs.sum(axis=0).T, loglik < NEVER / 2

        path, chances, impossible = map(np.concatenate, zip(*map_blocks(work, self._blocks), strict=True))
        return path, chances, impossible

    def _steps(self, block: _Block, parts: Parameters) -> tuple[Floats, Kernels, Floats]:
        """The recursion's input, with the kernels and the standardised residuals that it is made from."""
        k, known = self._structure.size, self._data.known[block.rows]
        kernels = Kernels(self._structure, block.tiles, log_rates(block.tiles.exog, parts.rates))
        table = np.vstack([kernels.values.reshape(-1, k * k), np.tile(parts.initial, k)]).T
        logs = np.log(table, out=np.full(table.shape, NEVER), where=table != 0)
        z = (self._data.y[block.rows] - parts.means[:, None]) * np.exp(-parts.log_sds)[:, None] * (known < 0)
        shown = np.where(known == np.arange(k)[:, None], 0, NEVER)
        density = -0.5 * z**2 - (parts.log_sds + 0.5 * np.log(2 * np.pi))[:, None]
        shown[self._emissions.gaussian] = np.where(known < 0, density, NEVER)
        return logs.take(block.place, axis=1).reshape(k, k, -1) + shown, kernels, z

    def _evaluate(self, block: _Block, parts: Parameters) -> tuple[float, Floats]:
        k, gaussian, weights = self._structure.size, self._emissions.gaussian, self._data.weights[block.rows]
        steps, kernels, z = self._steps(block, parts)
        loglik, pairs = forward_backward(steps, self._longest)
        pairs *= weights
        size, values = block.tiles.spans.size + 1, kernels.values
        counts = np.column_stack([np.bincount(block.place, cell, size) for cell in pairs.reshape(k * k, -1)])
        moves = counts[:-1].reshape(values.shape)
        ratios = np.divide(moves, values, np.zeros(values.shape), where=values > 0)
        shares = pairs.sum(axis=0)[gaussian]
        gradient = [
            (block.tiles.exog.T @ kernels.slopes(ratios)).ravel(),
            (shares * z).sum(axis=1) * np.exp(-parts.log_sds),
            (shares * (z**2 - 1)).sum(axis=1),
        ]
        if self._emissions.initial is None:
            started = counts[-1].reshape(k, k).sum(axis=0)
            gradient.append((started - started.sum() * parts.initial)[gaussian[1:]])
        return float(weights @ loglik), np.concatenate(gradient)
