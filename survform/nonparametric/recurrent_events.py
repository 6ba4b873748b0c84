"""The result of ``survfit`` where subjects are followed after an event."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import UnsupportedError
from ..numerics.inference.tails import normal_quantile
from ..numerics.risk.kaplan_meier import ratio
from ..results.curves.base import by_curve
from .survfit_results import SurvivalCurves


class RecurrentCurves(SurvivalCurves):
    """Curves of recurrent events, in which ``cumhaz`` is the mean number of events per subject (if ``ctype=1``).

    As in R, ``survival`` and its quantiles and restricted means come from all the events, so it is not the chance
    of no event yet. For that, fit the rows up to each subject's first event. ``plot(incidence=True)`` draws the
    mean number of events.
    """

    def _drawn(self, incidence: bool) -> dict[str, Any]:
        if not incidence:
            return {"ylabel": "Product limit over all events"}
        if self._options["ctype"] == 2:
            raise UnsupportedError("With ctype=2, cumhaz is not the mean number of events. Fit without it.")
        mean = self.cumhaz
        reach = normal_quantile(1 - self.conf_int) * by_curve(self.cumhaz_se, self._t_ratio, self.bounds)
        if self.conf_type == "plain":
            lower, upper = np.maximum(mean - reach, 0), mean + reach
        else:
            lower, upper = (mean * np.exp(sign * ratio(reach, mean)) for sign in (-1, 1))
        columns = {"estimate": (mean, 0.0), "lower": (lower, 0.0), "upper": (upper, 0.0)}
        return {"columns": columns, "ylabel": "Mean number of events"}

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
