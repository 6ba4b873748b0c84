"""How far a result was changed, and the event counts that the change is measured by."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Bools, Floats, Ints

#: A stratum or a level with fewer subjects than this describes them too closely to be shared.
FEWEST = 5
WITHHELD = (
    f"The saved model holds no curve for a stratum of under {FEWEST} subjects, as that would give them away. "
    "Leave its rows out, merge such strata, or save the fit with exact=True."
)


@dataclass(frozen=True)
class Blur:
    """What was done to a result to make it safe to share.

    Attributes
    ----------
    survival, std_errs
        Bounds on the change in a predicted survival: as a probability, and in its standard errors.
    withheld
        The strata that have no curve.
    """

    survival: float
    std_errs: float
    withheld: tuple[int, ...] = ()

    def rounded_up(self) -> "Blur":
        """The bounds to one digit, as further digits would say something of the rows."""
        return Blur(_rounded_up(self.survival), _rounded_up(self.std_errs), self.withheld)

    def __str__(self) -> str:
        text = "safe to share" + "; predictions are unchanged" * (not self.withheld)
        if self.std_errs:
            text = (
                f"safe to share; the largest change in survival is {self.survival:g}, "
                f"or {self.std_errs:g} standard errors"
            )
        if self.withheld:
            text += f"; {len(self.withheld):,} strata of under {FEWEST} subjects have no curve"
        return text


def events_at(fit: Any, times: Floats, strata: Ints, shares: Floats, failing: Bools) -> Floats:
    """The events at each step. Without the rows, they are guessed from the steps' ``shares`` of all events.

    They are whole numbers, as the blurred steps show their ratios.
    """
    if fit._model is None:
        sample = fit._sample
        counted = sample.total_weight is not None and sample.weight_type != "sampling"
        total = sample.nevents * ((sample.total_weight or 0) / sample.nobs if counted else 1)
        tied, shares = max(total - failing.sum(), 0), shares / max(shares.sum(), 1e-300)
        events = np.clip(total * shares, failing + tied * shares, failing + tied)
    else:
        table = fit._risk_table
        events = table.n_event.take(table.segments.search(table.time, times, strata, "left"), mode="clip")
    return np.maximum(np.rint(events), failing)


def change_in(moved: Floats, curves: Segments, before: Floats, after: Floats, events: Floats) -> Blur:
    """The largest changes in curves whose steps were ``before``, and whose survival has ``moved``."""
    std_err = curves.accumulate(before / np.sqrt(events), np.hypot)
    in_errors = np.abs(curves.accumulate(after - before)) / std_err
    return Blur(float(moved.max(initial=0)), float(in_errors.max(initial=0)))


def _rounded_up(value: float) -> float:
    if value < 1e-12:
        return 0.0
    power = math.floor(math.log10(value))
    return float(f"{math.ceil(value / 10.0**power)}e{power}")
