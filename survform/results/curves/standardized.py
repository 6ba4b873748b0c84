"""The mean over a population of any model's probabilities of each state."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ... import checks
from ...errors import DataError
from ...formula import Covariates
from ...numerics.arrays.blocks import single_blas_thread
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.risk.ties import tie_to
from ..population import Members
from ..prediction.arguments import read_numbers
from ..report.summary import Summary
from ..saving.blurring import WITHHELD
from .contrasts import CurveMoments
from .states import StateSteps

#: The most times at which the curves are computed unasked. A figure shows no more.
_GRID = 200
_COUNTS = ("n_risk", "n_event", "n_censor", "events")


class Asked(NamedTuple):
    """A contrast of the probabilities at ``times``, and of their areas from ``origin`` to the ``horizons``."""

    origin: float
    times: Floats
    horizons: Floats
    reference: int
    fixed: bool


@dataclass(frozen=True)
class Mixture:
    """A fit with several causes, and the members of a population with their shares of it."""

    fit: Any
    rows: Covariates
    shares: Floats
    #: Which of the ``rows`` each member is; any, if it has no weight.
    kind: Ints

    @classmethod
    def of(cls, fit: Any, rows: Covariates, weights: Floats) -> "Mixture":
        """Equal rows are merged, and those of no weight left out."""
        counted, kinds = weights > 0, np.zeros(len(weights), np.intp)
        rows, weights = rows[counted], weights[counted]
        if rows.strata is not None and np.isin(rows.strata, fit._withheld_strata).any():
            raise DataError(WITHHELD)
        parts = [part for part in (rows.exog, rows.offset, rows.strata, rows.complete) if part is not None]
        _, first, kind = np.unique(np.column_stack(parts), axis=0, return_index=True, return_inverse=True)
        kinds[counted] = kind.ravel()
        return cls(fit, rows[first], np.bincount(kind.ravel(), weights) / weights.sum(), kinds)

    @cached_property
    def end(self) -> float:
        """The mean is known for as long as every member's stratum is followed."""
        first = [0] if self.rows.strata is None else np.unique(self.rows.strata, return_index=True)[1]
        return float(np.min(self.fit._curves(self.rows[first]).end))

    def mean(self, times: Floats) -> Floats:
        """Times by states."""
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            return self.fit._mean_states(self.rows, self.shares, times).clip(0, 1)

    def values(self, asked: Asked) -> Floats:
        """The probabilities and then the areas, by states."""
        means = [self.mean(asked.times)] if len(asked.times) else []
        return np.vstack([*means, *(self.area(asked.origin, horizon) for horizon in asked.horizons)])

    def area(self, origin: float, horizon: float) -> Floats:
        """The mean time in each state. Between its knots a curve is level or straight, so midpoints are exact."""
        edges = np.unique(np.append([origin, horizon], self.fit._step_times).clip(origin, horizon))
        return np.diff(edges, prepend=origin) @ self.mean(np.append(origin, (edges[:-1] + edges[1:]) / 2))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StandardizedStates(StateSteps):
    """The mean probability of each state in a population: what ``standardize`` gives for several causes.

    The arrays hold the curves on a grid, or at the times that were chosen. :meth:`table` and :meth:`rmst` are
    exact at any time.

    Attributes
    ----------
    states : tuple of str
        ``"(s0)"``, which is free of every event, and then the causes.
    time : ndarray
    pstate, std_err, lower, upper : ndarray, shape (rows, states)
    labels : pandas.Index
    bounds : ndarray
        Curve ``g`` is rows ``bounds[g]:bounds[g + 1]``.
    """

    _mixtures: tuple[Mixture, ...]
    _members: Members
    _chosen_times: bool

    @property
    def end(self) -> Floats:
        """The last time at which each curve is known."""
        return np.array([each.end for each in self._mixtures])

    def table(self, times: ArrayLike | None = None, *, extend: bool = False) -> pd.DataFrame:
        """The probability of each state at ``times``, as a long frame; by default, at those of the arrays.

        Times past the end of follow-up are left out, unless ``extend=True`` gives them the last values.
        """
        chosen = np.unique(self.time if times is None else read_numbers(times, "times", self.unit)[1])
        curves = self if times is None else replace(self, **_arrays(self._mixtures, chosen))
        frame = StateSteps.to_frame(curves)
        ends = self.end[self.labels.get_indexer(frame["curve"])]
        known = tie_to(frame["time"].to_numpy(), np.sort(self.end)) <= ends
        return frame[known | checks.flag("extend", extend)].reset_index(drop=True)

    def summary(self, times: ArrayLike | None = None, *, extend: bool = False) -> Summary:
        """The curves at their end or, given ``times`` here or to ``standardize``, the :meth:`table` at those times."""
        return super().summary(self._by_default(times), extend=extend)

    def _by_default(self, times: Any) -> Any:
        return np.unique(self.time) if times is None and self._chosen_times else times

    def _student_df(self) -> Floats:
        return np.full(len(self.n), self._mixtures[0].fit._curve_df or np.inf)

    @single_blas_thread()
    def _moments(self, times: Floats, horizons: Floats, reference: int, fixed: bool) -> CurveMoments:
        fit = self._mixtures[0].fit
        asked = Asked(self.origin[0], tie_to(times, fit._step_times), horizons, reference, fixed)
        return fit._moments_of_means(self._mixtures, self._members, asked)

    def _frame(self, curves: Ints, columns: dict[str, Floats]) -> pd.DataFrame:
        return super()._frame(curves, {name: part for name, part in columns.items() if name not in _COUNTS})

    def _printed(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.dropna(axis=1, how="all")

    @property
    def _stepped(self) -> bool:
        return False

    def _entered(self) -> Bools:
        return np.arange(len(self.states)) > 0

    def _widths(self, horizon: float) -> tuple[Floats, Floats]:
        super()._widths(horizon)
        return np.array([horizon]), self.origin

    @single_blas_thread()
    def _areas(self, widths: Floats, lead: Floats) -> tuple[Floats, Floats]:
        mean = np.array([each.area(lead[0], widths[0]) for each in self._mixtures])
        return mean, np.array(
            [each.fit._variance_of_area(each, lead[0], widths[0]) for each in self._mixtures]
        )

    def _notes(self) -> list[str]:
        return ["This model gives no standard errors of its probabilities."] * bool(
            np.isnan(self.std_err).all()
        )


def standardize(fit: Any, members: Members, times: Any, **band: Any) -> StandardizedStates:
    """The mean curves of each version of a population."""
    mixtures = tuple(
        Mixture.of(fit, rows, members.sampling.row_weights) for rows in members.versions.values()
    )
    unit = fit._sample.unit
    states = (fit._entry_name, *fit._cause_names)
    end = min(each.end for each in mixtures)
    grid = fit._drawn_times(end)[0]
    origin = min(0.0, grid[0])
    if times is None:
        grid = np.append(grid[: -1 : 1 + len(grid) // _GRID], end)
    elif not (grid := read_numbers(times, "times", unit)[1][0]).size or grid.min() < origin:
        raise DataError(f"times={times!r} cannot be used. Give one or more times from {origin:g} on.")
    arrays = _arrays(mixtures, np.unique(np.minimum(grid, end)))
    p0 = np.eye(len(states))[[0] * len(mixtures)]
    unknown = np.isnan(arrays["std_err"]).all()
    return StandardizedStates(
        _title="Standardised probabilities of each state",
        _facts=[("Formula:", fit._design.formula)],
        _mixtures=mixtures,
        _members=members,
        _chosen_times=times is not None,
        labels=pd.Index(list(members.versions)),
        states=states,
        p0=p0,
        p0_se=0 * p0,
        origin=np.full(len(mixtures), origin),
        n=np.full(len(mixtures), round(members.sampling.counts.sum())),
        unit=unit,
        **(band | {"conf_type": "none"} if unknown else band),
        **arrays,
    )


@single_blas_thread()
def _arrays(mixtures: tuple[Mixture, ...], times: Floats) -> dict[str, Any]:
    """The fields of the curves that depend on the times."""
    fit = mixtures[0].fit
    tied = tie_to(times, fit._step_times)
    pstate = np.vstack([each.mean(tied) for each in mixtures])
    variance = np.vstack([fit._variance_of_sum(each.rows, each.shares, tied) for each in mixtures])
    return {
        "bounds": len(times) * np.arange(len(mixtures) + 1),
        "time": np.tile(times, len(mixtures)),
        "pstate": pstate,
        "std_err": np.sqrt(np.maximum(variance, 0)),
        **dict.fromkeys(_COUNTS[:3], np.full(pstate.shape, 0.0)),
    }
