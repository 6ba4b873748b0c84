"""What the results of MTLR and N-MTLR share: curves from the probabilities of intervals."""

from typing import Any

import numpy as np
import pandas as pd

from ..curves import Curves
from ..errors import DataError, check_choice
from ..formula import Covariates
from ..numerics.arrays import Floats
from ..results.prediction import Reading, by_partition
from ..results.regression import RegressionResults
from .interval_curves import IntervalCurves, mean_risk
from .spline_curves import SplineCurves


class IntervalResults(RegressionResults):
    """A fit whose ``record.intervals`` cuts time into intervals, and that gives each a probability.

    Every prediction of a curve takes ``interpolation``. ``"km"``, the default, shares an interval's
    probability out along the training data's Kaplan-Meier curve (linearly for left- or interval-censored
    data), and ``"spline"`` gives the curves and medians of R's ``predict.mtlr``.
    """

    def _probabilities(self, covariates: Covariates) -> Floats:
        """For a block of complete rows, rows × intervals."""
        raise NotImplementedError

    @property
    def time_points(self) -> Floats:
        """The times that cut follow-up into intervals."""
        return self.record.intervals.time_points.copy()

    @property
    def _curve_width(self) -> int:
        return len(self.record.intervals)

    def _curves(self, covariates: Covariates, interpolation: str = "km", **unknown: Any) -> Curves:
        if unknown:
            raise DataError(
                f"A prediction has no option {min(unknown)!r}. This model adds only interpolation."
            )
        check_choice("interpolation", interpolation, ("km", "spline"))
        curves = IntervalCurves(self.record.intervals, self._probabilities(covariates))
        return curves if interpolation == "km" else SplineCurves(self.time_points, curves.tails[:, 1:-1])

    def _predict(
        self, newdata: Any, labels: pd.Index, read: Reading, given: Any, extend: bool, options: dict[str, Any]
    ) -> pd.DataFrame:
        def within_the_spline(curves: Curves, since: Floats | None) -> tuple[Floats, Floats | float]:
            # Past the last time point R's curve stays level while its line falls, so neither can condition.
            if isinstance(curves, SplineCurves) and since is not None and since.max() > curves.knots[-1]:
                raise DataError(
                    f"given={since.max():g} is past the last time point, {curves.knots[-1]:g}, where "
                    'interpolation="spline" has no curve. Leave interpolation out.'
                )
            return read(curves, since)

        return super()._predict(newdata, labels, within_the_spline, given, extend, options)

    def _risk(self, covariates: Covariates) -> Floats:
        return mean_risk(self.record.intervals, self._probabilities(covariates))

    @by_partition
    def predict_mean(self, newdata: Any, interpolation: str = "spline") -> pd.Series:
        """R's ``predict(type="mean_time")``: the area under the spline, and then under a line down to zero.

        The line runs from (0, 1) through the last time point, which is a guess. ``predict_rmst`` needs none.
        """
        check_choice("interpolation", interpolation, ("spline",))

        def mean(covariates: Covariates, _: object) -> Floats:
            return self._curves(covariates, interpolation).area(np.zeros(1), np.inf)[:, None]

        return self._by_row(newdata, pd.Index(["mean"]), mean)["mean"]
