"""A centred matrix that was mostly zeros before it was centred, and which is never held whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .blocks import BLOCK_SIZE, check_memory
from .types import Floats

#: Sparse products are the quicker from this many columns for each entry that a row holds.
_SPARSITY = 10


def is_sparse(shape: tuple[int, ...], entries: float) -> bool:
    """Whether a matrix with so many ``entries`` that are not zero is large and empty enough for `SparseRows`."""
    return shape[1] > _SPARSITY and shape[0] * shape[1] > max(BLOCK_SIZE, _SPARSITY * entries)


@dataclass(frozen=True)
class SparseRows:
    """A SciPy CSR ``matrix``, less ``shift`` in every row. It has the interface of `StackedRows`.

    >>> from scipy.sparse import csr_array
    >>> SparseRows(csr_array(np.eye(2)), np.array([0.5, 0.0]))[1:].tolist()
    [[-0.5, 1.0]]
    """

    matrix: Any
    shift: Floats

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def size(self) -> int:
        return len(self) * self.shape[1]

    def __getitem__(self, rows: Any) -> Floats:
        """The rows of a slice, a mask or an array of positions."""
        return _dense(self.matrix[rows], self.shift)

    def centre(self, weights: Floats) -> Floats:
        """Subtract the columns' means in place, and return them. Only a column held whole is changed itself."""
        means = weights @ self.matrix / weights.sum()
        full = np.bincount(self.matrix.indices, minlength=len(means)) == len(self)
        self.matrix.data -= (means * full).take(self.matrix.indices)
        self.shift[:] = means * ~full
        return means

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    def take(self, places: Any, axis: int = 0) -> Any:
        """The rows or the columns at these positions. Columns stay sparse if that still pays."""
        if axis == 0:
            return self[places]
        part, shift = self._by_column[:, places], self.shift[places]
        return SparseRows(part.tocsr(), shift) if is_sparse(part.shape, part.nnz) else _dense(part, shift)

    def times(self, vector: Floats, chosen: slice) -> Floats:
        """The product of some rows with a vector. Equal rows give equal bits."""
        return self.matrix[chosen] @ vector - self.shift @ vector

    def summed(self, weights: Any) -> Floats:
        """The product of a sparse matrix with this one."""
        return _dense(weights @ self.matrix, np.outer(weights.sum(axis=1), self.shift))


def _dense(matrix: Any, shift: Floats) -> Floats:
    check_memory(8.0 * matrix.shape[0] * matrix.shape[1], "The design matrix", "Use fewer rows or levels.")
    values = matrix.toarray(order="C")
    values -= shift
    return values
