"""The subjects' covariates and their coefficients."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..checks import numbers
from ..errors import DataError, listed
from ..numerics.arrays.types import Floats
from .censoring import PILOT_SIZE
from .frames import check_rows

#: Numbers in order or by name; or rows of them, by cause or transition.
CoefficientValues = ArrayLike | Mapping[Any, ArrayLike] | Sequence[Any]


class SimulatedCovariates:
    """The user's frame, if one is ``given``, or ``width`` standard normal columns; ``values`` has them as rows."""

    def __init__(self, stream: np.random.Generator, n: int, width: int, given: pd.DataFrame | None) -> None:
        check_rows(n, width)
        self.given, self.names = given, covariate_names(width, given)
        self.index = None if given is None else given.index
        self.values = stream.standard_normal((width, n)) if given is None else numeric_values(given)

    def columns(self, rows: np.ndarray | None = None) -> dict[str, Any]:
        """The columns by name, at ``rows`` or whole, with the dtypes they were given in."""
        arrays = self.values if self.given is None else [column.array for _, column in self.given.items()]
        return dict(zip(self.names, arrays if rows is None else (own[rows] for own in arrays), strict=True))

    def pilot(self, stream: np.random.Generator, coef: Floats) -> Floats:
        """``coef @ x``, a row per row of ``coef``, for a pilot sample from the same population."""
        if self.given is not None:
            return coef @ self.values[:, stream.integers(len(self.given), size=PILOT_SIZE)]
        # With coef' = QR, R'z has the law of coef @ x and needs no more normals than coef has rows.
        root = np.linalg.qr(coef.T).R
        return root.T @ stream.standard_normal((len(root), PILOT_SIZE))


def read_covariates(covariates: Any, rows: Collection[int], taken: Collection[str]) -> pd.DataFrame | None:
    """A private copy of the user's frame, which has one of the lengths in ``rows``."""
    if covariates is None:
        return None
    if hasattr(covariates, "to_pandas"):
        covariates = covariates.to_pandas()
    try:
        frame = pd.DataFrame(covariates).copy()
    except (TypeError, ValueError):
        raise DataError(f"covariates is a {type(covariates).__name__}. Give a data frame.") from None
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    frame.columns = pd.Index(covariate_names(frame.shape[1]) if unnamed else list(map(str, frame.columns)))
    clashes = frame.columns[frame.columns.duplicated() | frame.columns.isin(taken)]
    if len(clashes):
        raise DataError(f"The result would have two columns named {listed(clashes)}. Rename in covariates.")
    if len(frame) not in rows:
        raise DataError(f"covariates has {len(frame)} rows. Give {' or '.join(map(str, rows))}, to match n.")
    return frame


def numeric_values(frame: pd.DataFrame) -> Floats:
    """The frame's columns as the rows of an array."""
    values = np.empty(frame.shape[::-1])
    for row, (name, column) in zip(values, frame.items(), strict=True):
        if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_complex_dtype(column):
            raise DataError(
                f"Covariate {name!r} holds {listed(column.unique(), most=3)}. "
                "Code it as numbers, for instance with pandas.get_dummies."
            )
        row[:] = numbers(f"Covariate {name!r}", column.to_numpy(float, na_value=np.nan))
    return values


def read_coefficients(coef: Any, given: pd.DataFrame | None) -> Floats:
    """One coefficient per covariate; labelled ones are matched by name."""
    if isinstance(coef, Mapping) or (isinstance(coef, pd.Series) and coef.index.inferred_type == "string"):
        labelled = dict(coef)
        names = covariate_names(len(labelled), given)
        if set(labelled) != set(names):
            raise DataError(f"coef names {listed(labelled)}, but the covariates are {listed(names)}.")
        coef = [labelled[name] for name in names]
    values = np.atleast_1d(numbers("coef", coef))
    if values.ndim != 1:
        raise DataError(f"coef has shape {values.shape}. Give one number per covariate.")
    if given is not None and len(values) != given.shape[1]:
        raise DataError(
            f"coef has {len(values)} numbers for the {given.shape[1]} covariates {listed(given.columns)}. "
            "Give one for each."
        )
    return values


def read_coefficient_rows(rows: Any, given: pd.DataFrame | None) -> Floats:
    """A matrix with a row of coefficients per cause or transition."""
    if isinstance(rows, pd.DataFrame):
        rows = [row for _, row in rows.iterrows()]
    return numbers("coef", [read_coefficients(row, given) for row in rows])


def covariate_names(width: int, given: pd.DataFrame | None = None) -> list[str]:
    """The names of the user's columns, or by default ``x1``, ``x2``, …."""
    return [f"x{position + 1}" for position in range(width)] if given is None else list(given.columns)
