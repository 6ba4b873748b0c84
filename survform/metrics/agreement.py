"""Calibration: whether predicted probabilities agree with what happened."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listed, warn
from ..numerics.arrays import Floats, Ints
from ..numerics.blocks import row_blocks, sum_blocks
from ..numerics.grouped import ranks
from ..numerics.kaplan_meier import ratio, tabulate, time_grid
from ..surv import Surv
from .inputs import EVERY_KIND, case_weights, count, curves, numbers, probabilities, response
from .uncertainty import normal_quantile


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """A table of predicted against observed, and a chi-square test that they agree.

    Attributes
    ----------
    table
        A row for each group or bin, with the columns ``predicted`` and ``observed``.
    statistic, df, pvalue
        The test. A small p-value is evidence against the predictions.
    time
        The time of the predictions; None for D-calibration.
    """

    table: pd.DataFrame
    statistic: float
    df: int
    time: float | None = None

    @property
    def pvalue(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.statistic)) if self.df else np.nan

    def __repr__(self) -> str:
        title = "D-calibration" if self.time is None else f"Calibration of survival at time {self.time:g}"
        test = f"Chi-square {self.statistic:.2f} on {self.df} df, p = {self.pvalue:.3g}"
        return f"{title}\n{self.table.round(4).to_string()}\n{test}"


def calibration(
    y: Surv,
    survival: Any,
    time: float | None = None,
    *,
    groups: int = 10,
    weights: Any = None,
    alpha: float = 0.05,
) -> Calibration:
    """Predicted against Kaplan-Meier survival at one time, in groups of similar prediction.

    The test adds (observed − predicted)² / variance over the groups, on as many degrees of freedom, so it is
    for data that the model has not seen. The variance is p (1 − p) / m at the predicted p, with m the
    group's effective size under its censoring. The table is ``riskRegression::plotCalibration``'s.

    Parameters
    ----------
    y
        A right-censored response, or a start-stop one with one row for each subject (late entry).
    survival
        Each row's predicted probability of surviving ``time``, or a frame with a column for that time.
    time
        Needed unless ``survival`` is a frame of one column.
    groups
        How many quantile groups to form. Equal predictions stay together, which can leave fewer.
    weights
        Case weights, taken as sampling weights.
    alpha
        ``lower`` and ``upper`` are Wilson limits of level 1 − ``alpha`` for the observed survival.

    Examples
    --------
    >>> y = Surv([2, 4, 5, 7], [1, 1, 0, 1])
    >>> calibration(y, [0.2, 0.6, 0.4, 0.9], time=3, groups=2).table.observed.tolist()
    [0.5, 1.0]
    """
    y = response(y, "Calibration at a time", ("right", "counting"))
    matrix, times = curves(survival, time, len(y))
    if len(times) > 1:
        raise DataError(f"Calibration is at one time, but there are {listed(times)}. Choose one with time=.")
    predicted, mass = matrix[:, 0], case_weights(weights, len(y))
    if mass is not None and not mass.all():
        y, predicted, mass = y[mass > 0], predicted[mass > 0], mass[mass > 0]
    group = _quantile_groups(predicted, count("groups", groups, 1, 1000))
    mass = np.ones(len(y)) if mass is None else mass
    expected = np.bincount(group, mass * predicted) / np.bincount(group, mass)
    observed, size = _kaplan_meier(y, float(times[0]), group, mass)
    known = ~np.isnan(observed)
    if not known.all():
        warn(
            f"In group {listed(np.flatnonzero(~known) + 1)} no row is under observation at time {times[0]:g}, "
            "so its survival is NaN and the test leaves it out. Use fewer groups or an earlier time."
        )
    table = pd.DataFrame(
        {
            "n": np.bincount(group),
            "events": np.bincount(group, y.event & (y.time <= times[0])).astype(int),
            "predicted": expected,
            "observed": observed,
            **_wilson(observed, size, alpha),
        },
        index=pd.RangeIndex(1, len(size) + 1, name="group"),
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = np.where(
            observed == expected, 0, size * (observed - expected) ** 2 / (expected - expected**2)
        )
    return Calibration(table, float(squares[known].sum()), int(known.sum()), float(times[0]))


def _quantile_groups(values: Floats, groups: int) -> Ints:
    ordered = np.sort(values)
    cuts = ordered[1:][ordered[1:] > ordered[:-1]]
    if len(cuts) >= groups:
        cuts = np.quantile(ordered, np.linspace(0, 1, groups + 1)[1:-1])
    return ranks(np.searchsorted(cuts, values, "right"))[1]


def _kaplan_meier(y: Surv, time: float, group: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Each group's survival at ``time``, and the size of an uncensored sample that would be as precise."""
    n_groups = int(group.max()) + 1
    start = None if y.start is None else np.minimum(y.start, np.nextafter(time, -np.inf))
    weights = weights if y.start is None else weights * (y.start < time)
    grid = time_grid(np.minimum(y.time, time), start, group)
    table = tabulate(grid, y.event & (y.time <= time), weights)
    codes, last = table.segments.codes, table.segments.bounds[1:] - 1
    survival = table.survival[last]
    known = ((table.time[last] == time) & (table.n_risk[last] > 0)) | (survival == 0)
    # Greenwood's variance over S (1 − S) is a mean of S(u−) / Y(u) over the drops in 1 / S. Y is Kish's size.
    before = table.segments.shifted(table.survival, 1.0)
    inverse_size = before * ratio(grid.at_risk(weights**2), table.n_risk**2)
    drops = ratio(table.hazard, table.survival)
    total = np.bincount(codes, drops, n_groups)
    mean = ratio(np.bincount(codes, drops * inverse_size, n_groups), total)
    # With no event, or no survivor, Greenwood's variance is 0; the last risk set then gives the size.
    final = np.maximum.reduceat(np.arange(len(codes)) * (inverse_size > 0), table.segments.bounds[:-1])
    inverse = np.where((total > 0) & (survival > 0), mean, inverse_size[final])
    return np.where(known, survival, np.nan), 1 / np.where(known, inverse, np.nan)


def _wilson(share: Floats, size: Floats, alpha: float) -> dict[str, Floats]:
    pull = normal_quantile(alpha) ** 2 / size
    centre, margin = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return {
        "lower": np.maximum((centre - margin) / (1 + pull), 0),
        "upper": np.minimum((centre + margin) / (1 + pull), 1),
    }


def d_calibration(
    y: Surv, survival: Any, times: Any = None, *, bins: int = 10, weights: Any = None
) -> Calibration:
    """Whether each row's predicted survival at its own time of failure is uniform on (0, 1), as it should be.

    A censored row is spread evenly over the probabilities that it may still have (Haider et al. 2020), and
    Pearson's test compares the bins. Spreading makes the test conservative, more so with more censoring.

    Parameters
    ----------
    y
        The response, of any kind. Late entry conditions each curve on survival to its row's start.
    survival
        Curves as :func:`brier_score` takes them. They run straight from 1 at time 0 through their columns,
        and a row that outlives the last column is censored there. An event tied with others is spread back
        to the time before in ``y``. For right-censored data, a vector of S(time) for each row also serves.
    times
        The time of each column. A frame's column labels are the default.
    bins
        How many equal bins to cut (0, 1) into.
    weights
        Case weights, taken as sampling weights.

    Examples
    --------
    >>> y = Surv([2, 4, 5, 7], [1, 1, 0, 1])
    >>> d_calibration(y, [0.9, 0.6, 1.0, 0.1], bins=2).table.observed.tolist()
    [0.375, 0.625]
    """
    y = response(y, "D-calibration", EVERY_KIND)
    mass = case_weights(weights, len(y))
    mass = np.ones(len(y)) if mass is None else mass
    if np.ndim(survival) == 2:
        low, high = _probability_bounds(y, *curves(survival, times, len(y)))
    elif y.kind == "right" and times is None:
        high = probabilities(numbers("survival", survival, len(y)))
        low = high * y.event
    else:
        raise DataError("A vector of probabilities serves right-censored data, without times=. Give curves.")
    edges = np.linspace(0, 1, count("bins", bins, 2, 1000) + 1)

    def below_edges(rows: slice) -> list[Floats]:
        width, past = (high[rows] - low[rows])[:, None], edges[1:-1] - low[rows, None]
        return [mass[rows] @ np.where(past >= width, past > 0, ratio(np.maximum(past, 0), width))]

    below = sum_blocks(below_edges, row_blocks(len(y), 4 * bins))[0] / mass.sum()
    observed = np.diff(below, prepend=0, append=1)
    table = pd.DataFrame(
        {"from": edges[:-1], "to": edges[1:], "predicted": 1 / bins, "observed": observed},
        index=pd.RangeIndex(1, bins + 1, name="bin"),
    )
    size = mass.sum() ** 2 / (mass @ mass)
    return Calibration(table, float(size * bins * ((observed - 1 / bins) ** 2).sum()), bins - 1)


def _probability_bounds(y: Surv, matrix: Floats, times: Floats) -> tuple[Floats, Floats]:
    """The least and greatest value that each row's S(T) can have."""
    order = np.argsort(times)
    knots = np.concatenate(
        [[0.0 if times.min() > 0 else np.nextafter(times.min() - 1, -np.inf)], times[order]]
    )
    everyone = np.arange(len(y))

    def survival_at(time: Floats) -> Floats:
        place = np.interp(time, knots, np.arange(len(knots)))
        right = np.maximum(np.ceil(place).astype(np.intp), 1)
        before = np.where(right > 1, matrix[everyone, order[right - 2]], 1.0)
        return before + (place - right + 1) * (matrix[everyone, order[right - 1]] - before)

    lower, upper = y.bounds()
    distinct, rank = ranks(y.time)
    rounded = y.event & (np.bincount(rank, y.event).take(rank) > 1)
    lower = np.where(rounded, np.append(-np.inf, distinct).take(rank), lower)
    high = survival_at(lower if y.start is None else np.maximum(lower, y.start))
    low = np.minimum(np.where(upper > knots[-1], 0, survival_at(upper)), high)
    if y.start is None:
        return low, high
    entry = survival_at(y.start)
    return np.minimum(ratio(low, entry), 1), np.minimum(ratio(high, entry), 1)
