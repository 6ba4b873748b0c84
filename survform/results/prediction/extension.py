"""Curves past the end of follow-up, at the hazard of its last stretch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...curves import Curves
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Floats, Ints
from ...numerics.risk.kaplan_meier import ratio

#: The fewest events that a stretch is drawn back to hold.
_EVENTS = 10
#: A stretch stops where the risk set falls below this share of its size. Later steps are few and large.
_STILL_AT_RISK = 0.25


@dataclass(frozen=True)
class LastStretch:
    """For each stratum, the times (``start``, ``stop``] whose mean hazard goes on past follow-up."""

    start: Floats
    stop: Floats

    @classmethod
    def of(
        cls, time: Floats, segments: Segments, n_risk: Floats, n_event: Floats, origin: Floats | float = 0.0
    ) -> "LastStretch":
        """The stretches of a risk table with a segment for each stratum, whose follow-up begins at ``origin``.

        Of a stratum's E events the stretch holds E^(2/3), the rate that balances bias against variance at the
        edge of a smooth hazard.
        """
        first, last, strata = segments.bounds[:-1], segments.bounds[1:] - 1, np.arange(len(segments))
        so_far = segments.accumulate(n_event)
        wanted = np.maximum(so_far[last] ** (2 / 3), _EVENTS)

        def opening(closing: Ints) -> Ints:
            """The position of the first event of a stretch that closes here."""
            before = np.maximum(so_far[closing] - np.ceil(wanted), 0)
            return np.minimum(segments.search(so_far, before, strata, "right"), closing)

        largest_ahead = segments.accumulate(n_risk, np.maximum, reverse=True)
        enough = _STILL_AT_RISK * largest_ahead[opening(last)]
        closing = segments.search(-largest_ahead, -enough, strata, "right") - 1
        # The stretch begins at the event before its first, so that on a coarse scale it spans whole steps.
        latest_event = segments.accumulate(np.where(n_event > 0, time, -np.inf), np.maximum)
        start = segments.shifted(latest_event, -np.inf)[opening(closing)]
        return cls(np.where(np.isinf(start), np.minimum(origin, time[first]), start), time[closing])

    @classmethod
    def of_steps(cls, time: Floats, segments: Segments, hazard: Floats, nevents: int) -> "LastStretch":
        """The stretches of a saved model that has only its steps, each of which is its events over those at risk.

        Rows are taken to leave evenly over a stratum's times, both to share out the events that are tied and to
        count those at risk between events.
        """
        place, failing, hazard = np.arange(len(time)), hazard > 0, hazard.clip(max=1e3)
        ahead = segments.bounds[1:][segments.codes] - place
        shares = np.minimum(hazard, 1) * np.exp(hazard - segments.accumulate(hazard)) * ahead
        tied = max(nevents - failing.sum(), 0) / max(shares.sum(), 1e-300)
        n_event = failing + tied * shares
        latest = np.maximum.accumulate(
            np.where(failing | (ahead == segments.sizes[segments.codes]), place, 0)
        )
        return cls.of(time, segments, ratio(n_event, hazard * ahead)[latest] * ahead, n_event)

    def continued(self, curves: Curves, strata: Ints | None) -> "ContinuedCurves":
        """The curves of a block of rows, each going on at its own mean hazard over its stratum's stretch."""
        ends = np.column_stack([self.start, self.stop])[slice(1) if strata is None else strata]
        hazard = np.diff(curves.cumhaz(ends)) / np.diff(ends)
        return ContinuedCurves(curves, np.where(hazard > 0, hazard, 0.0))


@dataclass(frozen=True)
class ContinuedCurves:
    """The `Curves` that follow ``known`` to its end, and then have the constant ``hazard``, (n, 1)."""

    known: Curves
    hazard: Floats
    end: float = np.inf

    @cached_property
    def _joint(self) -> Floats:
        return np.reshape(self.known.end, (-1, 1))

    def cumhaz(self, times: Floats) -> Floats:
        beyond = np.where(times > self._joint, self.hazard * (times - self._joint), 0)
        return self.known.cumhaz(times) + beyond

    def time_at(self, cumhaz: Floats) -> Floats:
        within = self.known.time_at(cumhaz)
        beyond = self._joint + (cumhaz - self.known.cumhaz(self._joint)) / self.hazard
        return np.where(np.isnan(within) & np.isfinite(beyond), beyond, within)

    def area(self, start: Floats, stop: float) -> Floats:
        """As `Curves.area`, but ``stop`` may be infinite; so is the area then, if the hazard is 0."""
        since, joint, cap = start[:, None], self._joint, min(stop, float(self._joint.max()))
        spent = np.where(np.isneginf(since), 0.0, self.known.cumhaz(since))
        left = np.exp(spent - self.known.cumhaz(np.maximum(joint, since)))
        # The known curves of a stratum that ends early stay level up to the cap.
        within = self.known.area(np.minimum(start, cap), cap)[:, None] - left * np.maximum(cap - joint, 0)
        span = np.maximum(stop - np.maximum(joint, since), 0)
        beyond = np.where(self.hazard > 0, -np.expm1(-self.hazard * span) / self.hazard, span)
        beyond = np.where((left == 0) | (span == 0), 0, left * beyond)
        return (np.where(since < joint, within, 0) + beyond)[:, 0]
