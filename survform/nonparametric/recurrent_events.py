"""The result of ``survfit`` where subjects are followed after an event."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import UnsupportedError
from ..numerics.arrays.types import Floats
from ..numerics.inference.tails import normal_quantile
from ..numerics.risk.kaplan_meier import ratio
from .survfit_base import by_curve
from .survfit_results import SurvivalCurves


class RecurrentCurves(SurvivalCurves):
    """Curves of recurrent events, in which ``cumhaz`` is the mean number of events per subject (if ``ctype=1``).

    As in R, ``survival`` and its quantiles and restricted means come from all the events, so it is not the chance
    of no event yet. For that, fit the rows up to each subject's first event.
    """

    def _mean_events(self) -> dict[str, tuple[Floats, Floats | float]]:
        """The mean number of events with its limits, which are on the log scale unless ``conf_type`` is plain."""
        mean = self.cumhaz
        reach = normal_quantile(1 - self.conf_int) * by_curve(self.cumhaz_se, self._widening, self.bounds)
        factor = np.exp(ratio(reach, mean))
        plain = self.conf_type == "plain"
        lower, upper = (
            (np.maximum(mean - reach, 0), mean + reach) if plain else (mean / factor, mean * factor)
        )
        return {"estimate": (mean, 0.0), "lower": (lower, 0.0), "upper": (upper, 0.0)}

    def plot(self, ax: Any = None, *, incidence: bool = False, **options: Any) -> Any:
        """Draw the curve over all events or, with ``incidence=True``, the mean number of events.

        The options are those of `StepCurves.plot`.
        """
        from ..results.report.curve_figures import step_curves

        if not incidence:
            return step_curves(self, ax, ylabel="Product limit over all events", **options)
        if self._options["ctype"] == 2:
            raise UnsupportedError("With ctype=2, cumhaz is not the mean number of events. Fit without it.")
        return step_curves(self, ax, columns=self._mean_events(), ylabel="Mean number of events", **options)

    def _printed(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = {"cumhaz": "mean events", "cumhaz_se": "mean events se"}
        return super()._printed(frame.rename(columns=names) if self._options["ctype"] == 1 else frame)

    def _notes(self) -> list[str]:
        return [
            *super()._notes(),
            "As in R, survival is a product over all events, repeats included. It is not the chance of no event yet.",
            "For that, and the median time to the first event, fit the rows up to each subject's first event.",
            *["cumhaz is the mean number of events per subject."] * (self._options["ctype"] == 1),
        ]
