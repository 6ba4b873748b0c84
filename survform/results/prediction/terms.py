"""What R's ``predict`` methods share: each term's part of xβ, and the layout of the answer."""

from typing import Any

import numpy as np
import pandas as pd

from ...formula import Covariates, Design
from ...numerics.arrays.linear import linear_predictor, row_variances
from ...numerics.arrays.types import Floats


def term_effects(design: Design, exog: Floats, beta: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Each term's part of xβ and its standard error, both (rows, terms)."""
    values, variance = np.zeros((2, len(exog), len(design.terms)))
    for k, columns in enumerate(map(list, design.terms.values())):
        values[:, k] = linear_predictor(exog[:, columns], beta[columns])
        variance[:, k] = row_variances(exog[:, columns], covariance[np.ix_(columns, columns)])
    return values, np.sqrt(variance)


def labelled_prediction(rows: Covariates, values: Floats, error: Floats | None, labels: Any) -> Any:
    """A Series named ``labels`` or a frame with those columns, NaN in incomplete rows.

    With an ``error``, the two stand side by side under ``fit`` and ``se``.
    """

    def labelled(array: Floats) -> Any:
        array = np.where(rows.complete, array.T, np.nan).T
        if array.ndim == 2:
            return pd.DataFrame(array, rows.index, pd.Index(labels))
        return pd.Series(array, rows.index, name=labels)

    if error is None:
        return labelled(values)
    return pd.concat({"fit": labelled(values), "se": labelled(error)}, axis=1)
