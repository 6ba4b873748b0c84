"""Curves over time: survival, cumulative incidence and the occupancy of states."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..errors import DataError
from ..numerics.arrays.types import Floats
from ..signatures import public
from .canvas import INK, MOST_ENTRIES, add_legend, axes_for, check_curves, label_axes, limits_in_use, shade
from .margins import NumbersAtRisk, is_stacked, legend_beside

# A longer legend finds no free corner, and stands beside the axes.
_MOST_INSIDE = 6
# No print or screen resolves more steps than this along a side.
_RESOLUTION = 4000


@public
def survival_curves(
    curves: Mapping[Any, pd.DataFrame],
    *,
    steps: bool = True,
    at_risk: Callable[[Floats], pd.DataFrame] | None = None,
    times: Sequence[float] | Floats | None = None,
    xlabel: str = "Time",
    ylabel: str = "Survival probability",
    ax: Axes | None = None,
) -> Axes:
    """Probabilities over time, with bands, censoring marks and the numbers at risk.

    Parameters
    ----------
    curves : mapping of label to DataFrame
        Indexed by rising time, from the curve's origin, with the column ``estimate``. The columns ``lower``
        and ``upper`` add a band, and ``n_censor`` a mark wherever it is positive.
    steps : bool
        Hold each value until the next time, instead of joining the points.
    at_risk : function, optional
        Takes the axis's ticks, and gives a frame with a row for each line of the table and a column per tick.
        It is called again whenever the ticks change.
    times : list, optional
        The ticks of the time axis, which ends at the last of them.
    xlabel, ylabel : str
    ax : matplotlib Axes, optional
        Where to draw; by default, in a new figure.
    """
    check_curves(len(curves))
    first = min(curve.index[0] for curve in curves.values())
    end = np.inf if times is None else max(times)
    if times is not None and not end > first:
        raise DataError(f"times ends at {end:g}, but the curves begin at {first:g}. Give a later time.")
    rows = [] if at_risk is None else list(at_risk(np.zeros(1)).index)
    beside = _MOST_INSIDE < len(curves) <= MOST_ENTRIES
    width = 6.0 + beside * (0.5 + 0.065 * min(max(len(str(label)) for label in curves), 80))
    ax = axes_for(ax, width, 4.0 + 0.17 * (bool(rows) + len(rows) * (1 + is_stacked(rows))))
    in_use = limits_in_use(ax, "y")
    crowd = (
        {"color": INK, "linestyle": "-", "linewidth": 0.6, "alpha": 0.4} if len(curves) > MOST_ENTRIES else {}
    )
    lines = [_draw(ax, curve, steps, crowd) for curve in curves.values()]
    # Only what shows may decide the height of the axis and the place of the legend.
    shown = [curve.iloc[: curve.index.searchsorted(end, "right") + 1] for curve in curves.values()]
    ax.set_xlim(left=min(first, ax.dataLim.x0), auto=None)
    top = ax.dataLim.y1
    if times is not None:
        ax.set_xticks(times)
        ax.set_xlim(min(first, *times), end)
        top = max(part.filter(["estimate", "upper"]).max().max() for part in shown)
    # The axis runs up to one, unless the curves are those of rare events, or are counts that pass one.
    ax.set_ylim(0, max([min(1.15 * top, 1.02 * max(top, 1)) if top > 0 else 1.02, *in_use]))
    label_axes(ax, xlabel, ylabel)
    if beside:
        legend_beside(ax, lines, list(curves))
    elif len(curves) > 1:
        add_legend(ax, lines, list(curves), loc=_free_corner(shown))
    if at_risk is not None:
        colours = {label: line.get_color() for label, line in zip(curves, lines, strict=True)}
        NumbersAtRisk(ax, at_risk, {label: colours.get(label, "black") for label in rows})
    return ax


def _draw(ax: Axes, curve: pd.DataFrame, steps: bool, style: dict[str, Any]) -> Line2D:
    shown = _visible(curve)
    (line,) = ax.plot(shown.index, shown["estimate"], drawstyle="steps-post" if steps else "default", **style)
    if "lower" in curve:
        band = shown[["lower", "upper"]].to_numpy()
        # A band holds up to the time at which it becomes undefined, as when the curve reaches zero.
        band = np.where(np.isnan(band), np.vstack([band[:1], band[:-1]]), band) if steps else band
        shade(ax, shown.index, band, line, step="post" if steps else None, alpha=0.15)
    if "n_censor" in curve:
        marks = _visible(curve[curve["n_censor"] > 0])["estimate"]
        ax.plot(marks.index, marks, "|", color=line.get_color(), linestyle="none", markersize=5, mew=0.8)
    return line


def _visible(curve: pd.DataFrame) -> pd.DataFrame:
    """Of very many steps, those on either side of each move that can be seen."""
    if len(curve) <= _RESOLUTION:
        return curve
    time, estimate = curve.index.to_numpy(float), curve["estimate"].to_numpy()
    travelled = (time - time[0]) / np.ptp(time) + np.nancumsum(np.abs(np.diff(estimate, prepend=estimate[0])))
    moved = np.diff(np.floor(travelled * _RESOLUTION), prepend=-1, append=-1) != 0
    return curve[moved[:-1] | moved[1:]]


def _free_corner(curves: list[pd.DataFrame]) -> str:
    """Where a legend is clear of the curves. matplotlib's own search is slow on long ones."""
    ends = np.array([curve["estimate"].to_numpy()[[0, len(curve) // 2, -1]] for curve in curves])
    if (ends[:, 0] < 0.5).all():
        return "upper left"
    return "upper right" if (ends[:, 2] < 0.5).all() else "lower left" if (ends[:, 0] > 0.5).all() else "best"


@public
def state_occupancy(
    probabilities: pd.DataFrame, *, steps: bool = True, xlabel: str = "Time", ax: Axes | None = None
) -> Axes:
    """The probability of each state over time, stacked to one.

    Parameters
    ----------
    probabilities : DataFrame
        Indexed by rising time, with a column per state. The first is drawn on top.
    steps, xlabel, ax
        As in :func:`survival_curves`.
    """
    ax, time, step = axes_for(ax), probabilities.index, "post" if steps else None
    layers = ax.stackplot(time, probabilities.to_numpy().T[::-1], step=step, alpha=0.75, linewidth=0)[::-1]
    ax.set(xlim=(time[0], time[-1]), ylim=(0, 1))
    label_axes(ax, xlabel, "Probability of being in the state")
    add_legend(
        ax, layers, list(probabilities), loc="upper left", frameon=True, edgecolor="none", framealpha=0.9
    )
    return ax
