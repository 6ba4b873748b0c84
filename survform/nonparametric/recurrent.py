"""The result of ``survfit`` where subjects are followed after an event."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..numerics.arrays import Floats, locked
from ..numerics.kaplan_meier import ratio
from ..numerics.tails import normal_quantile
from .estimated import by_curve
from .results import SurvivalCurves


def _of_first_events(name: str) -> Any:
    return cached_property(lambda curves: curves._first(name))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecurrentCurves(SurvivalCurves):
    """Curves of recurrent events, in which ``cumhaz`` is the mean number of events per subject.

    The counts are of all events. The product limit over those would be no probability, so ``survival``, its
    limits, quantiles and restricted means are those of the time to each subject's first event.

    Attributes
    ----------
    first_events : SurvivalCurves
        The curves of the rows up to each subject's first event, with their own numbers at risk.
    """

    first_events: SurvivalCurves
    survival: Floats = field(init=False, default=_of_first_events("survival"))
    std_err: Floats = field(init=False, default=_of_first_events("std_err"))

    def _first(self, name: str) -> Floats:
        """An array of ``first_events`` at these curves' times; NaN once nobody without an event is followed."""
        first, curves = self.first_events, self.segments.codes
        values = first._read(*first._columns()[name], first._last_step(self.time, curves), curves)
        values[(self.time > first.end[curves]) & ~first._settled()[curves]] = np.nan
        return locked(values)

    @cached_property
    def _band(self) -> tuple[Floats, Floats]:
        return self._first("lower"), self._first("upper")

    def survival_at(self, times: Any, *, extend: bool = False) -> pd.DataFrame:
        """The probability of no event by each time; see `StepCurves.survival_at`."""
        return self.first_events.survival_at(times, extend=extend)

    def _quantiles(self, probs: Floats) -> list[Floats]:
        return self.first_events._quantiles(probs)

    def rmst(self, horizon: float, *, extend: bool = False) -> pd.DataFrame:
        """The restricted mean time to the first event; see `StepCurves.rmst`."""
        return self.first_events.rmst(horizon, extend=extend)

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
        """Draw the probability of no event yet or, with ``incidence=True``, the mean number of events.

        The options are those of `StepCurves.plot`.
        """
        from ..results.curve_figures import step_curves

        if incidence:
            return step_curves(
                self, ax, columns=self._mean_events(), ylabel="Mean number of events", **options
            )
        return step_curves(self.first_events, ax, ylabel="Probability of no event yet", **options)

    def _printed(self, frame: pd.DataFrame) -> pd.DataFrame:
        return super()._printed(
            frame.rename(columns={"cumhaz": "mean events", "cumhaz_se": "mean events se"})
        )

    def _notes(self) -> list[str]:
        return [
            *super()._notes(),
            "Survival and its median are those of the time to the first event.",
            "The counts are of all events, and cumhaz is their mean number per subject.",
        ]
