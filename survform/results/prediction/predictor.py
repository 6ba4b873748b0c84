"""The predictions that every regression makes from its survival curves."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ...curves import Curves
from ...errors import DataError, listed, warn
from ...formula import Covariates, Design, as_frame
from ...numerics.arrays.blocks import check_memory, map_blocks, row_blocks
from ...numerics.arrays.types import Floats, Ints
from ...numerics.risk.ties import tie_to
from ..report.summary import Summarised
from ..saving.blur_report import WITHHELD
from .arguments import read_given, read_numbers
from .by_partition import by_partition

#: From the curves of a block and the time each row is known to have survived (n, 1), or None:
#: the values (n, k), and the time that each value needs the curve to reach.
Reading = Callable[[Curves, Floats | None], tuple[Floats, Floats | float]]
Extend = bool | Literal["hazard"]


class Predictor(Summarised):
    """Turns a family's ``_curves`` and ``_risk`` into labelled predictions.

    Every prediction has one row per row of ``newdata``, in its order and with its index. A row with a
    missing covariate is NaN. The methods share these parameters:

    given : number, column name or array, optional
        Condition on survival to this time. Times still count from the origin, not from ``given``.
    extend : bool or "hazard"
        Past the end of follow-up a Cox or MTLR curve is unknown and the result is NaN, with a warning.
        ``extend="hazard"`` carries each curve on at its mean hazard over the last stretch of follow-up.
        ``extend=True`` holds it level, as R does, which says that no event comes later.
    **options
        The family's own, such as MTLR's ``interpolation``.
    """

    _design: Design
    _sample: Any

    @property
    def _curve_width(self) -> int:
        """Numbers that the curves hold for each row, which sizes the blocks."""
        return 1

    @property
    def _step_times(self) -> Floats:
        """The fitted times at which curves step or end, in order. Times asked for tie with them."""
        return np.empty(0)

    @property
    def _withheld_strata(self) -> tuple[int, ...]:
        """The strata whose curves a saved file left out."""
        return ()

    def _continued(self, curves: Curves, strata: Ints | None) -> Curves:
        """The curves of a block, carried past their end at the hazard of the last stretch of follow-up."""
        raise NotImplementedError

    def _portable(self) -> Self:
        """A copy that predicts and holds no training rows."""
        raise NotImplementedError

    def _curves(self, covariates: Covariates) -> Curves:
        """The curves of a block of complete rows. Keywords that a subclass adds reach it from every method."""
        raise NotImplementedError

    def _for_given(self, curves: Any, since: Floats) -> Curves:
        """The curves in the form that best keeps the digits of H(t) − H(``since``)."""
        return curves

    def _risk(self, covariates: Covariates) -> Floats:
        """For a block of complete rows, a score that is higher where the event comes earlier."""
        raise NotImplementedError

    @by_partition
    def predict_survival(
        self,
        newdata: Any,
        times: Any,
        given: Any = None,
        extend: Extend = False,
        *,
        ahead: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """S(t), the probability that the event comes after t; a column per time.

        With ``ahead=True`` the times count from each row's ``given``: the chance of lasting that much longer.
        """
        labels, cumhaz = self._cumhaz_at(times, given, ahead)

        def survival(curves: Curves, since: Floats | None) -> tuple[Floats, Floats | float]:
            values, needed = cumhaz(curves, since)
            return np.exp(np.negative(values, out=values), out=values), needed

        return self._predict(newdata, labels, survival, given, extend, options)

    @by_partition
    def predict_cumhaz(
        self,
        newdata: Any,
        times: Any,
        given: Any = None,
        extend: Extend = False,
        *,
        ahead: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """The cumulative hazard H(t) = −log S(t); a column per time. ``ahead`` is as in `predict_survival`."""
        return self._predict(newdata, *self._cumhaz_at(times, given, ahead), given, extend, options)

    def _cumhaz_at(self, times: Any, given: Any, ahead: bool) -> tuple[pd.Index, Reading]:
        labels, at = read_numbers(times, "times", self._sample.unit)
        if ahead and given is None:
            raise DataError("ahead=True counts the times from given=, so pass the time survived so far.")

        def cumhaz(curves: Curves, since: Floats | None) -> tuple[Floats, Floats]:
            when = tie_to(at, self._step_times, since if ahead else None)
            return _cumhaz(curves, when, since), when

        return labels, cumhaz

    @by_partition
    def predict_hazard(
        self, newdata: Any, times: Any, given: Any = None, extend: Extend = False, **options: Any
    ) -> pd.DataFrame:
        """The hazard per interval: the probability of the event by each time, given survival to the one before.

        That is 1 − S(t[k]) / S(t[k−1]). The first interval begins at the origin, and ``times`` must increase.
        """
        labels, at = read_numbers(times, "times", self._sample.unit)
        if (np.diff(at) <= 0).any():
            raise DataError(f"times must increase to bound intervals, but are {listed(labels)}. Sort them.")
        at = tie_to(at, self._step_times)

        def hazard(curves: Curves, since: Floats | None) -> tuple[Floats, Floats]:
            return -np.expm1(-np.diff(_cumhaz(curves, at, since), prepend=0.0)), at

        return self._predict(newdata, labels, hazard, given, extend, options)

    @by_partition
    def predict_quantile(
        self, newdata: Any, q: Any, given: Any = None, extend: Extend = False, **options: Any
    ) -> Any:
        """The time by which a share ``q`` have had the event; NaN where the curve never falls that far.

        With ``extend="hazard"`` it may fall that far after follow-up.
        One number gives a Series, and several give a frame with a column each.
        """
        labels, shares = read_numbers(q, "q")
        if not ((shares > 0) & (shares < 1)).all():
            raise DataError(f"q must lie between 0 and 1, but is {listed(labels)}. For the median give 0.5.")
        level = -np.log1p(-shares)

        def quantile(curves: Curves, since: Floats | None) -> tuple[Floats, Floats]:
            found = curves.time_at(level if since is None else level + curves.cumhaz(since))
            return found, found

        frame = self._predict(newdata, labels, quantile, given, extend, options)
        return frame if np.ndim(q) else frame[labels[0]]

    @by_partition
    def predict_median(
        self, newdata: Any, given: Any = None, extend: Extend = False, **options: Any
    ) -> pd.Series:
        """The median survival time; NaN where the curve never falls to one half."""
        return self.predict_quantile(newdata, 0.5, given, extend, **options).rename("median")

    @by_partition
    def predict_rmst(
        self, newdata: Any, horizon: float, given: Any = None, extend: Extend = False, **options: Any
    ) -> pd.Series:
        """The restricted mean survival time, E min(T, horizon): the area under the curve."""
        _, limits = read_numbers(horizon, "horizon", self._sample.unit)
        if limits.size != 1 or not limits[0, 0] > 0:
            raise DataError(f"horizon must be one positive time, but is {horizon!r}.")
        stop = float(tie_to(limits, self._step_times)[0, 0])
        return self._mean_to(newdata, stop, given, extend, options).rename("rmst")

    def _mean_to(
        self, newdata: Any, stop: float, given: Any, extend: Extend, options: dict[str, Any]
    ) -> pd.Series:
        """E min(T, ``stop``). Under ``extend="hazard"``, ``stop`` may be infinite."""

        def mean(curves: Curves, since: Floats | None) -> tuple[Floats, float]:
            if since is None:
                return curves.area(np.array([-np.inf]), stop)[:, None], stop
            start = np.minimum(since, stop)
            return start + curves.area(start[:, 0], stop)[:, None], stop

        return self._predict(newdata, pd.Index(["mean"]), mean, given, extend, options)["mean"]

    @by_partition
    def predict_risk(self, newdata: Any) -> pd.Series:
        """A score that ranks the rows: higher means an earlier event."""
        return self._by_row(newdata, pd.Index(["risk"]), lambda part, _: self._risk(part)[:, None])["risk"]

    def _predict(
        self,
        newdata: Any,
        labels: pd.Index,
        read: Reading,
        given: Any,
        extend: Extend,
        options: dict[str, Any],
    ) -> pd.DataFrame:
        extend = _checked(extend)
        passed: list[float] = []
        if options and (unknown := options.keys() - inspect.signature(self._curves).parameters.keys()):
            raise DataError(f"This prediction has no option {min(unknown)!r}. Leave it out.")

        def block(covariates: Covariates, since: Floats | None) -> Floats:
            curves = self._curves(covariates, **options)
            if since is not None:
                since = tie_to(since, self._step_times)
                curves = self._for_given(curves, since)
            if extend == "hazard" and np.isfinite(curves.end).all():
                curves = self._continued(curves, covariates.strata)
            values, needed = read(curves, since)
            unknown = np.greater(needed if since is None else np.maximum(needed, since), curves.end)
            if extend or not unknown.any():
                return values
            passed.append(float(np.broadcast_to(curves.end, unknown.shape)[unknown].min()))
            return np.where(unknown, np.nan, values)

        frame = self._by_row(newdata, labels, block, given, self._withheld_strata)
        if passed:
            warn(
                f"Follow-up ends at {min(passed):g}{' in a stratum' * bool(self._design.n_strata)}, so later "
                "predictions are unknown and NaN. "
                'Pass extend="hazard" to carry on at the hazard of its last stretch.'
            )
        return frame

    def _by_row(
        self,
        newdata: Any,
        labels: pd.Index,
        compute: Callable[[Covariates, Floats | None], Floats],
        given: Any = None,
        withheld: tuple[int, ...] = (),
    ) -> pd.DataFrame:
        """A frame with the index of ``newdata``, computed block by block on its complete rows."""
        covariates = self._design.transform(newdata)
        n_rows, usable = len(covariates.index), covariates.complete
        check_memory(
            8.0 * n_rows * len(labels),
            f"A prediction of {n_rows:,} rows at {len(labels):,} times",
            "Ask for fewer times, or pass the rows in parts.",
        )
        if (
            withheld
            and covariates.strata is not None
            and (hidden := np.isin(covariates.strata, withheld)).any()
        ):
            usable = usable & ~hidden
            warn(f"{hidden.sum():,} row(s) are NaN. {WITHHELD}")
        since = None
        if given is not None:
            since = read_given(
                given,
                as_frame(newdata) if isinstance(given, str) else None,
                covariates.index,
                self._sample.unit,
            )
            usable = usable & ~np.isnan(since[:, 0])
        values = np.empty((n_rows, len(labels)))

        def fill(block: slice) -> None:
            rows: Any = block
            if not usable[block].all():
                values[block], rows = np.nan, block.start + np.flatnonzero(usable[block])
            if usable[block].any():
                # Extreme covariates overflow to a hazard of infinity, which is the right limit.
                with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
                    values[rows] = compute(covariates[rows], None if since is None else since[rows])

        map_blocks(fill, row_blocks(n_rows, max(self._curve_width, len(labels))), "Predicting")
        return pd.DataFrame(values, covariates.index, labels, copy=False)


def _checked(extend: Any) -> Extend:
    if isinstance(extend, bool | np.bool_):
        return bool(extend)
    if not isinstance(extend, str) or extend != "hazard":
        raise DataError(f'extend={extend!r} cannot be used. Give "hazard", True or False.')
    return "hazard"


def _cumhaz(curves: Curves, times: Floats, since: Floats | None) -> Floats:
    if since is None:
        return curves.cumhaz(times)
    return np.where(times > since, curves.cumhaz(times) - curves.cumhaz(since), 0.0)
