"""A quadratic penalty on some of a model's terms, and the degrees of freedom that it leaves."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays.types import Floats, Ints
from ..inference.covariance import invert


class Penalty(NamedTuple):
    """β′Pβ / 2, for P the ``matrix``. ``terms`` has one number for all the parameters of a term."""

    matrix: Floats
    terms: Ints

    @staticmethod
    def of(
        terms: Mapping[str, Sequence[int]], penalties: Mapping[str, Floats], size: int
    ) -> "Penalty | None":
        """The penalty on ``size`` parameters, from each term's positions and some terms' matrices."""
        if not penalties:
            return None
        matrix, numbers = np.zeros((size, size)), np.arange(size)
        for term, columns in terms.items():
            matrix[np.ix_(columns, columns)], numbers[list(columns)] = penalties.get(term, 0.0), columns[0]
        return Penalty(matrix, numbers)

    def take(self, columns: Sequence[int]) -> "Penalty":
        """The penalty of the model that has only these parameters."""
        return Penalty(self.matrix[np.ix_(columns, columns)], self.terms.take(columns))

    def scaled(self, factor: float) -> "Penalty":
        """The penalty for a log-likelihood that is multiplied by ``factor``."""
        return Penalty(self.matrix * factor, self.terms)

    def lost_df(self, covariance: Floats) -> float:
        """What the penalty takes from the degrees of freedom, term by term as in R (Gray 1992)."""
        shrinkage = covariance @ self.matrix @ covariance
        blocks = (np.ix_(self.terms == term, self.terms == term) for term in np.unique(self.terms))
        return float(sum(np.trace(invert(covariance[block])[0] @ shrinkage[block]) for block in blocks))
