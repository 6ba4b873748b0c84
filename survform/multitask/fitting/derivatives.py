"""Second derivatives and scores of the linear model on one block of rows.

The parameters are the intervals' log-weights, then for each column its coefficient on every column of
``shapes`` (intervals × shapes).
"""

import numpy as np

from ...numerics.arrays.types import Floats
from ..discrete.likelihood import conditional
from .kernel import RowBlock


def information(coefficients: Floats, shapes: Floats, block: RowBlock) -> tuple[Floats, Floats]:
    """The Hessian of the block's loss, and the weight that the block expects in each interval.

    The Hessian is the covariance of an interval's features given entry, less that given the outcome.
    """
    expected, observed = _distributions(coefficients, block)
    x, size, n_shapes = block.x[1:], len(shapes), shapes.shape[1]
    residual = (expected - observed) * block.weights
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
    for sign, distribution in ((-1, expected), (1, observed)):
        features = _features(distribution * np.sqrt(block.weights), x, shapes)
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
    products = x[:, None, :] * (shapes.T @ distribution)
    return np.concatenate([distribution, products.reshape(-1, x.shape[1])])
