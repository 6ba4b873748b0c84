"""A Cox model's own copy of its covariates."""

from typing import Any

import numpy as np

from ..formula import ModelFrame
from ..numerics.arrays.blocks import check_memory, map_blocks, row_blocks, sum_blocks
from ..numerics.arrays.linear import add_to_rows
from ..numerics.arrays.sparse_rows import SparseRows, is_sparse
from ..numerics.arrays.types import Floats, Ints


def working_matrix(frame: ModelFrame, source: Ints | None, may_be_sparse: bool = False) -> Any:
    """The model's own copy of the covariates, in row-major order, with the rows that ``source`` lists."""
    n, p = frame.exog.shape
    sparse = may_be_sparse and source is not None and is_sparse((n, p), frame.exog.entries())
    check_memory(
        8.0 * ((8 * frame.exog.entries() if sparse else n * p) + 8 * p * p),
        f"A Cox model with {n:,} rows and {p:,} columns",
        "Use fewer columns, or pass a Dask frame.",
    )
    if sparse:
        return SparseRows(frame.exog.sparse().tocsr()[source], np.zeros(p))
    if source is None:
        return np.ascontiguousarray(frame.exog.dense())
    matrix, place = np.empty((n, p)), np.empty_like(source)
    place[source] = np.arange(n)
    map_blocks(lambda rows: matrix.__setitem__(place[rows], frame.exog.dense(rows)), row_blocks(n, p))
    return matrix


def centre(matrix: Floats | SparseRows, weights: Floats | None) -> Floats:
    """Subtract the columns' means in place, and return them."""
    weights, blocks = np.ones(len(matrix)) if weights is None else weights, row_blocks(*matrix.shape)
    if isinstance(matrix, SparseRows):
        return matrix.centre(weights)
    means = sum_blocks(lambda rows: (weights[rows].dot(matrix[rows]),), blocks)[0] / weights.sum()
    map_blocks(lambda rows: add_to_rows(matrix[rows], -means), blocks)
    return means
