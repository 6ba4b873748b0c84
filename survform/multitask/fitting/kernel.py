"""The linear model's loss and its derivatives on one block of rows. A fit needs only their sums over blocks.

The parameters of `information` and `scores` are the intervals' log-weights, then for each column its coefficient
on every column of ``shapes`` (intervals × shapes).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...numerics.arrays.blocks import row_blocks
from ...numerics.arrays.grouped import order
from ...numerics.arrays.types import Floats, Ints
from ..discrete.likelihood import ResponseCoding, Span, conditional

#: Sums of exponentials between this and its inverse have lost nothing, even in single precision.
_SAFE = 1e-18


@dataclass(frozen=True)
class RowBlock:
    """Rows whose outcome is one interval, then those whose outcome is ``wide``.

    ``x`` is (1 + columns) × rows, with ones on top; ``cells`` are the flat positions of the former rows'
    intervals in an array of intervals × rows; ``rows`` are all the rows' positions in the data. ``wide`` is cut
    to the intervals ``band`` and counts from its start: earlier intervals have no credit, and later ones full.
    """

    rows: Ints
    x: Floats
    weights: Floats
    coding: ResponseCoding
    cells: Ints
    wide: Span
    band: slice

    def __sizeof__(self) -> int:
        # A Dask worker decides by this what to spill to disk. Beside x there are up to 15 numbers a row.
        return self.x.nbytes + 15 * self.weights.nbytes


#: Applies a kernel to every block, wherever the blocks live, and sums each of the things that it returns.
BlockSum = Callable[[Callable[[RowBlock], Sequence[Any]]], list[Any]]


def make_blocks(
    columns: Floats, centre: Floats, scale: Floats, coding: ResponseCoding, weights: Floats, n_intervals: int
) -> list[RowBlock]:
    """Cut ``columns`` (columns × rows) into blocks of (x − centre) / scale."""
    is_wide = coding.outcome.last > coding.outcome.first
    # Sorted, the censored rows of a block differ in only a narrow band of intervals.
    ordered = order(is_wide * (coding.outcome.first + 1))
    blocks = []
    for part in row_blocks(len(ordered), max(n_intervals, min(len(columns), 256))):
        rows = ordered[part]
        coded, narrow = coding[rows], len(rows) - int(is_wide[rows].sum())
        cells = coded.outcome.first[:narrow] * len(rows) + np.arange(narrow)
        x = with_ones(columns.take(rows, axis=1), centre, scale)
        blocks.append(
            RowBlock(rows, x, weights[rows], coded, cells, *_band(coded.outcome[narrow:], n_intervals))
        )
    return blocks


def _band(wide: Span, n_intervals: int) -> tuple[Span, slice]:
    low = int(wide.first.min(initial=n_intervals))
    open_ended = (wide.last == n_intervals - 1).all() and (wide.last_share == 1).all()
    high = int(wide.first.max()) + wide.first_share[0].size + 1 if open_ended and len(wide) else n_intervals
    last = np.minimum(wide.last, high - 1)
    return Span(wide.first - low, last - low, wide.first_share, wide.last_share), slice(low, high)


def with_ones(columns: Floats, centre: Floats, scale: Floats) -> Floats:
    """A row of ones on top of the standardised ``columns`` (columns × rows)."""
    x = np.ones((len(columns) + 1, columns.shape[1]))
    np.subtract(columns, centre[:, None], out=x[1:])
    x[1:] /= scale[:, None]
    return x


def loss_and_gradient(coefficients: Floats, precision: DTypeLike, block: RowBlock) -> tuple[float, Floats]:
    """The weighted negative log-likelihood and its gradient, for log-weights ``coefficients @ x``.

    Single precision is about three times as fast, and serves until the optimum is near. The exponentials
    are not shifted row by row, which is exact while their sums are in range; else log-sum-exp takes over.
    """
    x, narrow = block.x.astype(precision, copy=False), len(block.cells)
    mass = coefficients.astype(precision) @ x
    size, ones = len(mass), np.ones(len(mass), precision)
    loss = -block.weights[:narrow] @ mass.take(block.cells)
    np.exp(mass, out=mass)
    banded, later = mass[block.band, narrow:], mass[block.band.stop :, narrow:]
    credited = block.wide.credit(len(banded), precision)
    credited *= banded
    if block.coding.entry is not None:
        mass *= block.coding.entry.credit(size, precision)
    total, observed = ones @ mass, ones[block.band] @ credited + ones[block.band.stop :] @ later
    if not (total.max(initial=1) < 1 / _SAFE and min(total.min(initial=1), observed.min(initial=1)) > _SAFE):
        return _by_log_sum_exp(coefficients, block)
    loss += block.weights @ np.log(total) - block.weights[narrow:] @ np.log(observed)
    ratio = total[narrow:] / observed
    banded -= credited * ratio
    later *= 1 - ratio
    mass.ravel()[block.cells] -= total[:narrow]
    return float(loss), (mass @ (x * (block.weights.astype(precision) / total)).T).astype(float)


def _by_log_sum_exp(coefficients: Floats, block: RowBlock) -> tuple[float, Floats]:
    logits = coefficients @ block.x
    total, expected = conditional(logits, block.coding.entry)
    mass, observed = conditional(logits, block.coding.outcome)
    return float(block.weights @ (total - mass)), (expected - observed) @ (block.x * block.weights).T


def information(coefficients: Floats, shapes: Floats, block: RowBlock) -> tuple[Floats, Floats]:
    """The Hessian of the block's loss, and the weight that the block expects in each interval.

    The Hessian is the covariance of an interval's features given entry, less that given the outcome,
    which is zero if the outcome is one interval.
    """
    logits, wide = coefficients @ block.x, slice(len(block.cells), None)
    expected = conditional(logits, block.coding.entry)[1]
    observed = conditional(logits[:, wide], block.coding.outcome[wide])[1]
    x, size, n_shapes = block.x[1:], len(shapes), shapes.shape[1]
    residual = expected * block.weights
    residual[:, wide] -= observed * block.weights[wide]
    mixed = ((residual @ x.T)[:, :, None] * shapes[:, None, :]).reshape(size, -1)
    # Of the two orders of summation, take the one with the smaller intermediate.
    pairs = (shapes[:, :, None] * shapes[:, None, :]).reshape(size, -1)
    if n_shapes**2 <= size:
        by_shapes = _weighted_grams(x, pairs.T @ residual)
    else:
        by_shapes = np.tensordot(pairs, _weighted_grams(x, residual), (0, 0))
    square = by_shapes.reshape(n_shapes, n_shapes, len(x), len(x)).transpose(2, 0, 3, 1)
    hessian = np.block(
        [[np.diag(residual.sum(axis=1)), mixed], [mixed.T, square.reshape((mixed.shape[1],) * 2)]]
    )
    for sign, distribution, rows in ((-1, expected, slice(None)), (1, observed, wide)):
        features = _features(distribution * np.sqrt(block.weights[rows]), x[:, rows], shapes)
        hessian += sign * (features @ features.T)
    return hessian, expected @ block.weights


def bias_derivatives(coefficients: Floats, block: RowBlock) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the block's loss in the log-weights alone."""
    root = np.sqrt(block.weights)
    expected, observed = (part * root for part in _distributions(coefficients, block))
    gradient = (expected - observed) @ root
    return gradient, np.diag(gradient) - expected @ expected.T + observed @ observed.T


def scores(coefficients: Floats, shapes: Floats, block: RowBlock) -> Floats:
    """The gradient of each row's loss, unweighted: parameters × rows."""
    expected, observed = _distributions(coefficients, block)
    return _features(expected - observed, block.x[1:], shapes)


def _distributions(coefficients: Floats, block: RowBlock) -> tuple[Floats, Floats]:
    logits = coefficients @ block.x
    return conditional(logits, block.coding.entry)[1], conditional(logits, block.coding.outcome)[1]


def _weighted_grams(x: Floats, weights: Floats) -> Floats:
    return np.stack([(x * row) @ x.T for row in weights])


def _features(distribution: Floats, x: Floats, shapes: Floats) -> Floats:
    (size, count), rows = shapes.shape, x.shape[1]
    features = np.empty((size + len(x) * count, rows))
    features[:size] = distribution
    np.multiply(x[:, None, :], shapes.T @ distribution, out=features[size:].reshape(len(x), count, rows))
    return features
