"""Inverse information and the sandwich, for matrices that may be singular."""

import numpy as np

from .arrays import Bools, Floats, Ints
from .grouped import group_sums

#: A column is aliased when the earlier ones leave it less than this share of its information.
SINGULAR = 2e-12


def invert(information: Floats, magnitude: Floats | None = None) -> tuple[Floats, Bools]:
    """The inverse of an information matrix, and which columns are aliased.

    Of columns that depend on one another the later is aliased, as in R; its row and column of the inverse
    are zero. ``magnitude`` is the size of the terms that were subtracted to give each diagonal entry, against
    which round-off is judged; by default, the diagonal itself.

    >>> invert(np.array([[4.0, 4.0], [4.0, 4.0]]))[1]
    array([False,  True])
    """
    scale = (np.abs(information.diagonal() if magnitude is None else magnitude) + 1e-300) ** -0.5
    scales = scale[:, None] * scale
    unit = information * scales
    try:
        inverse = np.linalg.inv(unit)
        if all(0 < entry < 0.01 / SINGULAR for entry in inverse.diagonal().tolist()):
            return (inverse + inverse.T) * scales / 2, np.zeros(len(unit), dtype=bool)
    except np.linalg.LinAlgError:
        pass
    aliased = _dependent_columns(unit)
    kept = np.ix_(~aliased, ~aliased)
    inverse = np.zeros_like(unit)
    inverse[kept] = np.linalg.inv(unit[kept])
    return (inverse + inverse.T) * scales / 2, aliased


def _dependent_columns(unit: Floats) -> Bools:
    """A Cholesky factorisation in column order that passes over the columns with no pivot left."""
    factor = np.zeros_like(unit)
    for column in range(len(unit)):
        rest = unit[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > SINGULAR:
            factor[column:, column] = rest / np.sqrt(rest[0])
    return factor.diagonal() == 0


def finite_part(covariance: Floats) -> Floats:
    """A covariance with zero in place of a runaway coefficient's infinite variance."""
    return np.where(np.isinf(covariance), 0.0, covariance)


def quadratic_test(estimate: Floats, covariance: Floats) -> tuple[float, int]:
    """The chi-squared statistic e′V⁻¹e and its degrees of freedom, the rank of V."""
    inverse, aliased = invert(covariance)
    return float(estimate @ inverse @ estimate), int((~aliased).sum())


def score_variance(scores: Floats, cluster: Ints | None) -> Floats:
    """The middle of the sandwich: the cross-product of the rows' weighted scores, summed by cluster."""
    if cluster is not None:
        scores = group_sums(cluster, scores)
    return scores.T @ scores
