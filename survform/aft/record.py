"""What an accelerated failure time fit found, as it is saved."""

from dataclasses import dataclass

import numpy as np

from ..formula import Covariates, Design
from ..numerics.arrays.linear import linear_predictor
from ..numerics.arrays.types import Bools, Floats, Ints


@dataclass(frozen=True)
class AFTRecord:
    """What the fit found. ``params`` are the coefficients, then the log scales unless the scale is fixed."""

    dist: str
    params: Floats
    covariance: Floats
    model_covariance: Floats
    fixed_scale: float | None
    llf: float
    converged: bool
    iterations: int
    infinite: Bools
    robust: bool
    n_clusters: int
    #: What the terms of a prediction are measured from: the columns' means, or zero without an intercept.
    means: Floats
    #: The rows of each `Surv.status`.
    status_counts: Ints
    #: From zero, or any earlier time, to the last that was seen.
    time_range: tuple[float, float]
    #: Student's degrees of freedom, where ``covariance`` is the jackknife's.
    t_df: Floats | None = None
    #: The degrees of freedom, if a term is penalised.
    effective_df: float | None = None

    @property
    def scales(self) -> Floats:
        """σ in each stratum."""
        return (
            np.exp(self.params[len(self.means) :])
            if self.fixed_scale is None
            else np.array([self.fixed_scale])
        )

    def location(self, rows: Covariates) -> Floats:
        """xβ + offset."""
        values = linear_predictor(rows.exog, np.nan_to_num(self.params[: len(self.means)]))
        return values if rows.offset is None else values + rows.offset

    def row_scales(self, rows: Covariates) -> Floats:
        """Each row's σ."""
        return self.scales[np.zeros(len(rows.exog), dtype=int) if rows.strata is None else rows.strata]


def has_intercept(design: Design) -> bool:
    """Whether the first column is the intercept, which belongs to no term."""
    return not any(0 in columns for columns in design.terms.values())


def parameter_names(design: Design, n_scales: int) -> list[str]:
    """The design's columns, then the log scales, as R's ``vcov`` names them."""
    scales = [f"Log(scale[{name}])" for name in design.strata_names] if n_scales > 1 else ["Log(scale)"]
    return [*design.column_names, *scales[:n_scales]]
