"""Estimated survival curves with bands, quantiles and restricted means."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...checks import number_list
from ...errors import DataError, check_choice, listed
from ...numerics.arrays.types import Bools, Floats
from ...numerics.risk.kaplan_meier import ratio
from ..prediction.arguments import read_numbers
from ..report.summary import Summarised
from .base import Steps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scale: TypeAlias = Literal["probability", "cumhaz", "log-log"]

# A product of many fractions misses a level such as 0.5 by round-off. This is R's allowance.
_FLAT = float(np.sqrt(np.finfo(float).eps))
_HALF = np.array([0.5])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StepCurves(Steps):
    """One or more survival curves: R's ``survfit`` object.

    The arrays hold the curves end to end, as in R; :meth:`to_frame` and :meth:`table` label them.

    Attributes
    ----------
    survival, std_err, lower, upper : ndarray
        S(t), its standard error and its pointwise limits.
    cumhaz, cumhaz_se : ndarray
        The cumulative hazard and its standard error.
    time, n_risk, n_event, n_censor : ndarray
    labels : pandas.Index
    bounds : ndarray
        Curve ``g`` is rows ``bounds[g]:bounds[g + 1]``.
    """

    _estimate = "survival"
    _hazard_name: ClassVar[str] = "cumulative hazard"

    survival: Floats
    cumhaz: Floats
    cumhaz_se: Floats

    def _columns(self) -> dict[str, tuple[Floats, Floats | float]]:
        limit = np.nan if self.conf_type == "none" else 1.0
        return {
            "survival": (self.survival, 1.0),
            "std_err": (self.std_err, 0.0),
            "lower": (self.lower, limit),
            "upper": (self.upper, limit),
            "cumhaz": (self.cumhaz, 0.0),
            "cumhaz_se": (self.cumhaz_se, 0.0),
        }

    def _settled(self) -> Bools:
        return self.survival[self.bounds[1:] - 1] == 0

    def _overview(self) -> dict[str, Floats]:
        return dict(zip(("median", "median lower", "median upper"), self._quantiles(_HALF), strict=True))

    def survival_at(self, times: ArrayLike, *, extend: bool = False) -> pd.DataFrame:
        """S(t) with a row for each curve and a column for each time, as given.

        Past the end of follow-up it is NaN, with a warning, or its last value under ``extend=True``.
        """
        columns, (when,) = read_numbers(times, "times")
        curves = np.arange(len(self.labels))[:, None]
        self._check_size(when, 6)
        values = self._read(self.survival, 1.0, self._last_step(self._tied(when), curves), curves)
        values[self._unknown(when, extend)] = np.nan
        return pd.DataFrame(values, self.labels, columns)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        bands: bool | None = None,
        marks: bool | None = None,
        at_risk: bool | None = None,
        times: ArrayLike | None = None,
        incidence: bool | None = None,
        labels: Mapping[Any, str] | None = None,
        scale: Scale = "probability",
        pvalue: bool | Summarised = False,
        hazard_ratio: bool = False,
        median: bool = False,
        events: bool = False,
        censored: bool = False,
        weighted_counts: bool = True,
        dashes: bool = True,
    ) -> "Axes":
        """Draw the curves on ``ax`` or in a new figure, and return the axes.

        Parameters
        ----------
        bands : bool, optional
            Shade the confidence limits; by default, for up to six curves.
        marks, at_risk : bool, optional
            Mark the censorings, and print the numbers at risk under the axis. By default a Kaplan-Meier
            plot has both (the table for up to six curves), and a model's curves have neither. Marks
            that would run together are thinned, unless ``marks=True``.
        times : list, optional
            The ticks and the table's columns. The axis ends at the last.
        incidence : bool, optional
            Draw 1 − S(t), as by default only ``crr``'s curves do; for recurrent events, the mean number of events.
        labels : mapping, optional
            Text to print in place of a curve's name: ``{"sex=1": "Men"}``, or just ``{1: "Men"}``.
        scale : {"probability", "cumhaz", "log-log"}
            Draw S(t); the cumulative hazard ``cumhaz``; or log(−log S) on a log time axis, where proportional
            hazards give parallel curves. The last has no bands or table by default.
        pvalue : bool or a result of survdiff
            Print the log-rank test with the curves' own weights, ids and clusters; or another test of the same
            rows, such as a stratified one.
        hazard_ratio : bool
            Print each later group's hazard ratio against the first, from the Cox model of the groups alone.
        median : bool
            Draw a guide to each median that is reached.
        events, censored : bool
            Add rows of the events, and of the censorings, up to and including each tick.
        weighted_counts : bool
            With False, the table counts rows and not their weights.
        dashes : bool
            Give each curve its own line type, so that the plot can be read in greyscale.
        """
        shown = {name: value for name, value in locals().items() if name not in ("self", "incidence")}
        from ..report.curve_figures import step_curves

        check_choice("scale", scale, get_args(Scale))
        if scale != "probability" and (incidence or median):
            raise DataError(
                f"incidence and median are for probabilities. Leave them out, or scale={scale!r}."
            )
        return step_curves(self, **shown | self._drawn(incidence))

    def _drawn(self, incidence: bool | None) -> dict[str, Any]:
        """What `plot` shows."""
        return {"incidence": bool(incidence)}

    def median(self) -> pd.DataFrame:
        """The median of each curve with its confidence limits; NaN where one is never reached."""
        return self._per_curve(dict(zip(("median", "lower", "upper"), self._quantiles(_HALF), strict=True)))

    def quantile(self, probs: ArrayLike = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """The times by which the shares ``probs`` have failed: R's ``quantile.survfit``.

        A quantile is where the curve first reaches 1 − p, or the midpoint of a stretch that lies at
        that level. Its limits are where the bands do so.

        Returns
        -------
        DataFrame
            A row for each curve and probability: ``curve``, ``prob``, ``quantile``, ``lower``, ``upper``.
        """
        shares = number_list("probs", probs).astype(float)
        if (outside := (shares < 0) | (shares > 1)).any():
            raise DataError(
                f"probs must lie in [0, 1], but has {listed(shares[outside])}. For 25% give 0.25."
            )
        columns = dict(zip(("quantile", "lower", "upper"), self._quantiles(shares), strict=True))
        curves = np.arange(len(self.labels)).repeat(len(shares))
        return self._frame(curves, {"prob": np.tile(shares, len(self.labels)), **columns})

    def _quantiles(self, probs: Floats) -> list[Floats]:
        return [self._crossing(curve, probs).ravel() for curve in (self.survival, self.lower, self.upper)]

    def _crossing(self, curve: Floats, probs: Floats) -> Floats:
        # A band can rise again, and is NaN where it is undefined: search the furthest it has fallen.
        fallen = self._segments.accumulate(np.fmax(1 - curve, -1), np.maximum)
        curves, ends = np.arange(len(self.labels))[:, None], self.bounds[1:, None]
        reached = self._segments.search(fallen, probs - _FLAT, curves, "left")
        passed = np.minimum(self._segments.search(fallen, probs + _FLAT, curves, "left"), ends - 1)
        middle = (self.time.take(reached, mode="clip") + self.time[passed]) / 2
        return np.where(reached < ends, np.where(probs == 0, self.origin[:, None], middle), np.nan)

    def _areas(self, widths: Floats, lead: Floats) -> tuple[Floats, Floats]:
        beyond = self._segments.accumulate(self.survival * widths, reverse=True)
        return lead + beyond[self.bounds[:-1]], self._area_variance(beyond)

    def _area_variance(self, beyond: Floats) -> Floats:
        """Σ A² d / (n (n − d)) for each curve, where ``beyond`` is A, the area from each time on."""
        greenwood = ratio(self.n_event, self.n_risk * (self.n_risk - self.n_event))
        return np.add.reduceat(beyond**2 * greenwood, self.bounds[:-1])
