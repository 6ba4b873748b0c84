"""Products of a tall matrix.

Work in threads uses ``dot`` for a product with a small result: ``@`` would hold the interpreter's lock throughout.
"""

import numpy as np

from .types import Floats


def linear_predictor(exog: Floats, coefficients: Floats) -> Floats:
    """Xβ, with equal rows giving equal bits, so that a concordance sees their tie. BLAS does not promise that."""
    return np.einsum("ij,j->i", exog, coefficients)


def scale_rows(rows: Floats, scale: Floats) -> Floats:
    """Each row times its own factor."""
    return (rows.T * scale).T


def weighted_gram(rows: Floats, weights: Floats) -> Floats:
    """X′ diag(w) X for weights that are not negative."""
    return scaled_gram(rows, np.sqrt(weights))


def scaled_gram(rows: Floats, scale: Floats) -> Floats:
    """X′ diag(s²) X."""
    scaled = scale_rows(rows, scale)
    return scaled.T.dot(scaled)


def row_variances(rows: Floats, covariance: Floats) -> Floats:
    """xVx′ for each row x."""
    return np.maximum(np.einsum("...j,...j->...", rows @ covariance, rows), 0.0)


def add_to_rows(matrix: Floats, row: Floats) -> None:
    """``matrix += row`` for a row-major matrix, many rows at a time: NumPy's loop over one short row is slow."""
    whole = len(matrix) // 64 * 64 if matrix.size > 4096 else 0
    if whole:
        wide = matrix[:whole].reshape(whole // 64, -1)
        wide += np.tile(row, 64)
    matrix[whole:] += row
