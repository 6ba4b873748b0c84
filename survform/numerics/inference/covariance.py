"""Inverse information and the sandwich, for matrices that may be singular."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import DataError
from ..arrays.blocks import each_block, row_blocks
from ..arrays.bordered import Bordered
from ..arrays.grouped import group_sums, order, ranks
from ..arrays.types import Bools, Floats, Ints

#: A column is aliased when the earlier ones leave it less than this share of its information.
SINGULAR = 2e-12


def invert(information: Floats | Bordered, magnitude: Floats | None = None) -> tuple[Any, Bools]:
    """The inverse of an information matrix, and which columns are aliased.

    Of columns that depend on one another the later is aliased, as in R; its row and column of the inverse
    are zero. ``magnitude`` is the size of the terms that were subtracted to give each diagonal entry, against
    which round-off is judged; by default, the diagonal itself.

    >>> invert(np.array([[4.0, 4.0], [4.0, 4.0]]))[1]
    array([False,  True])
    """
    if isinstance(information, Bordered):
        return information.inverted(invert)
    scale = (np.abs(information.diagonal() if magnitude is None else magnitude) + 1e-300) ** -0.5
    scales = scale[:, None] * scale
    unit = information * scales
    try:
        inverse = 1 / unit if unit.size == 1 and unit[0, 0] > SINGULAR else np.linalg.inv(unit)
        entries = inverse.diagonal().tolist()
        if min(entries, default=1) > 0 and sum(entries) < 0.01 / SINGULAR:
            return inverse * scales, np.zeros(len(unit), dtype=bool)
    except np.linalg.LinAlgError:
        pass
    aliased = _dependent_columns(unit)
    kept = np.ix_(~aliased, ~aliased)
    inverse = np.zeros_like(unit)
    inverse[kept] = np.linalg.inv(unit[kept])
    return inverse * scales, aliased


def _dependent_columns(unit: Floats) -> Bools:
    """A Cholesky factorisation in column order that passes over the columns with no pivot left."""
    factor = np.zeros_like(unit)
    for column in range(len(unit)):
        rest = unit[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > SINGULAR:
            factor[column:, column] = rest / np.sqrt(rest[0])
    return factor.diagonal() == 0


def finite_part(covariance: Floats) -> Floats:
    """A covariance with zero in place of the variance of an infinite estimate."""
    return np.where(np.isinf(covariance), 0.0, covariance)


def check_clusters(cluster: Ints | None) -> None:
    """Refuse a sandwich over one cluster."""
    if cluster is not None and not cluster.any():
        raise DataError(
            "All rows are in one cluster, so the robust variance would be zero. Leave the cluster out."
        )


def quadratic_test(
    estimate: Floats, covariance: Floats, magnitude: Floats | None = None
) -> tuple[float, int]:
    """The chi-squared statistic e′V⁻¹e and its degrees of freedom, the rank of V as :func:`invert` finds it."""
    inverse, aliased = invert(covariance, magnitude)
    return float(estimate @ inverse @ estimate), int((~aliased).sum())


def sandwich(bread: Floats, middle: Floats) -> Floats:
    """B M B′, taken as the square of B √M so that round-off cannot make a variance negative.

    >>> sandwich(np.array([[1.0, -1.0]]), np.array([[1.0, 1 + 1e-15], [1 + 1e-15, 1.0]])).round(20)
    array([[0.]])
    """
    if not np.isfinite(middle).all():
        return np.full((len(bread), len(bread)), np.nan)
    # At unit diagonal the small eigenvalues do not depend on the columns' units.
    scale = np.sqrt(middle.diagonal())
    divisor = np.where(scale > 0, scale, 1.0)
    values, axes = np.linalg.eigh(middle / divisor / divisor[:, None])
    half = (bread * scale) @ (axes * np.sqrt(np.maximum(values, 0)))
    return half @ half.T


def score_variance(scores: Callable[[Any], Floats], shape: tuple[int, ...], cluster: Ints | None) -> Floats:
    """The middle of the sandwich: the cross-product of the rows' weighted scores, summed by cluster.

    ``scores(rows)`` gives some rows of a matrix of this ``shape``, which is never held whole.
    """
    by_cluster = None if cluster is None else order(cluster)

    def products(block: slice) -> tuple[Floats, Floats, Ints]:
        if cluster is None or by_cluster is None:
            values = scores(block)
            return values.T.dot(values), values[:0].copy(), np.zeros(0, dtype=np.intp)
        codes = cluster[by_cluster[block]]
        sums = group_sums(codes - codes[0], scores(by_cluster[block]))
        # The first and the last cluster may go on in a neighbouring block.
        edges = np.unique(codes[[0, -1]])
        return sums[1:-1].T.dot(sums[1:-1]), sums[edges - codes[0]], edges

    total, open_sums, open_codes = np.zeros((shape[1], shape[1])), [], []
    for inner, sums, edges in each_block(products, row_blocks(*shape)):
        total += inner
        open_sums.append(sums)
        open_codes.append(edges)
    if cluster is None:
        return total
    joined = group_sums(ranks(np.concatenate(open_codes))[1], np.concatenate(open_sums))
    return total + joined.T @ joined
