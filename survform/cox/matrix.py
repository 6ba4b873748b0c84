"""A Cox model's own copy of its covariates."""

from typing import Any

import numpy as np

from ..formula import ModelFrame
from ..numerics.arrays.blocks import check_memory, map_blocks, row_blocks, single_blas_thread, sum_blocks
from ..numerics.arrays.linear import add_to_rows
from ..numerics.arrays.sparse_rows import SparseRows, is_sparse
from ..numerics.arrays.types import Floats, Ints


def working_matrix(frame: ModelFrame, source: Ints | None = None, center: Floats | None = None) -> Floats:
    """The model's own copy of the covariates, in row-major order.

    It has the rows that ``source`` lists, if that is given, and from those the ``center`` is subtracted.
    """
    n, p = frame.exog.shape
    _check_size(frame, n * p)
    if source is None or not p:
        return np.ascontiguousarray(frame.exog.dense())
    matrix, place, row = np.empty((n, p)), np.empty_like(source), f"V{8 * p}"
    place[source] = np.arange(n)

    def fill(rows: slice) -> None:
        block = frame.exog.dense(rows)
        if center is not None:
            block -= center
        # Moving each row as one item is twice as fast as moving its numbers.
        matrix.view(row).put(place[rows], np.ascontiguousarray(block).view(row))

    map_blocks(fill, row_blocks(n, p))
    return matrix


def centred_matrix(
    frame: ModelFrame, source: Ints | None, weights: Floats | None, may_be_sparse: bool
) -> tuple[Any, Floats]:
    """The `working_matrix` less its columns' means, and those means, under the ``weights`` of the frame's rows."""
    exog = frame.exog
    if source is None:
        return (matrix := working_matrix(frame)), centre(matrix, weights)
    weights = np.ones(len(source)) if weights is None else weights
    if may_be_sparse and is_sparse(exog.shape, exog.entries()):
        _check_size(frame, 8 * exog.entries())
        sparse = SparseRows(exog.sparse().tocsr()[source], np.zeros(exog.shape[1]))
        return sparse, sparse.centre(weights.take(source))
    _check_size(frame, exog.shape[0] * exog.shape[1])
    # BLAS's own threads would still be spinning when ours begin.
    with single_blas_thread():
        means = np.array([exog.column(j).dot(weights) for j in range(exog.shape[1])]) / weights.sum()
    return working_matrix(frame, source, means), means


def _check_size(frame: ModelFrame, numbers: int) -> None:
    n, p = frame.exog.shape
    request = f"A Cox model with {n:,} rows and {p:,} columns"
    check_memory(8.0 * (numbers + 8 * p * p), request, "Use fewer columns, or pass a Dask frame.")


def centre(matrix: Floats, weights: Floats | None) -> Floats:
    """Subtract the columns' means in place, and return them."""
    weights, blocks = np.ones(len(matrix)) if weights is None else weights, row_blocks(*matrix.shape)
    means = sum_blocks(lambda rows: (weights[rows].dot(matrix[rows]),), blocks)[0] / weights.sum()
    map_blocks(lambda rows: add_to_rows(matrix[rows], -means), blocks)
    return means
