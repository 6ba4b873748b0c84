"""What each interval between two observations contributes, computed once per distinct interval."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays.grouped import ranks
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.exponential import Exponentials
from .structure import Structure

#: The most intervals in one tile.
WIDEST = 1024


class Tiles(NamedTuple):
    """Distinct intervals, in rows that share their covariates and so the powers of one generator.

    ``exog`` is (g, 1 + p). ``spans`` and ``dying`` are (g, c), padded with intervals of no length.
    """

    exog: Floats
    spans: Floats
    dying: Bools


def tile(exog: Floats, spans: Floats, dying: Bools) -> tuple[Tiles, Ints]:
    """Arrange intervals in tiles, and give each one's flat position there."""
    # A code per distinct row of covariates; the first column is constant.
    pattern: Ints = np.zeros(len(exog), dtype=np.intp)
    for column in exog.T[1:]:
        values, position = ranks(column)
        pattern = ranks(pattern * len(values) + position)[1]
    lengths, length = ranks(spans)
    distinct, item = ranks((pattern * len(lengths) + length) * 2 + dying)
    owner = distinct // (2 * len(lengths))
    sizes = np.bincount(owner)
    # A tile costs as much as about ten intervals, so some padding pays.
    width = int(min(2 * sizes.mean(), sizes.max(), WIDEST))
    rows = -(-sizes // width)
    padding = rows * width - sizes
    place = (np.arange(len(distinct)) + (padding.cumsum() - padding)[owner])[item]
    shape = (rows.sum(), width)
    tiles = Tiles(np.empty((shape[0], exog.shape[1])), np.zeros(shape), np.zeros(shape, dtype=bool))
    tiles.exog[place // width], tiles.spans.ravel()[place], tiles.dying.ravel()[place] = exog, spans, dying
    return tiles, place


class Kernels:
    """The matrix of each tiled interval: P(t) for a visit, and the density of entry P(t)Q for an exact death.

    ``log_rates`` has a row per tile and a column per transition; ``values`` is (g, c, k, k).
    """

    def __init__(self, structure: Structure, tiles: Tiles, log_rates: Floats) -> None:
        self._structure, self._rates = structure, np.exp(log_rates)
        matrices = structure.generators(self._rates)
        self._exponentials = Exponentials(matrices, tiles.spans)
        self.values = self._exponentials.values
        self._dying = tiles.dying[:, :, None, None] if tiles.dying.any() else None
        if self._dying is not None:
            self._entries = np.maximum(matrices, 0)
            densities = _stacked(self.values) @ self._entries
            self.values = np.where(self._dying, densities.reshape(self.values.shape), self.values)

    def slopes(self, weights: Floats) -> Floats:
        """The gradient of Σ ``weights`` × ``values`` in ``log_rates``."""
        origins, targets = self._structure.origins, self._structure.targets
        direct: Floats | float = 0.0
        if self._dying is not None:
            fatal = _stacked(weights * self._dying)
            direct = (_stacked(self._exponentials.values).mT @ fatal)[:, origins, targets]
            weights = np.where(self._dying, (fatal @ self._entries.mT.copy()).reshape(weights.shape), weights)
        by_entry = self._exponentials.pull_back(weights)
        return self._rates * (by_entry[:, origins, targets] - by_entry[:, origins, origins] + direct)


def _stacked(matrices: Floats) -> Floats:
    """Each tile's matrices one above the other, so that one product serves them all."""
    return matrices.reshape(len(matrices), -1, matrices.shape[-1])
