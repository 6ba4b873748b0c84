"""Guards on follow-up time: censored rows that lack it, and covariates that give it away."""

from collections.abc import Collection, Mapping

import numpy as np

from ..columns import Column
from ..errors import DataError, DataWarning, FormulaError, warn
from ..numerics.arrays import Bools
from ..surv import Surv
from .tree import Node


def check_open_ends(response: Surv, name: str, wanted: Bools | None, end_date: Column | None = None) -> None:
    """Those still under observation often have no end, and dropping them leaves too many events."""
    if response.untimed is None:
        return
    rows = np.ones(len(response), dtype=bool) if wanted is None else wanted
    untimed_event, open_ended = response.untimed > 0, response.untimed == 0
    if end_date is not None:  # An open subscription may have neither an end nor a status.
        name, open_ended = end_date.name, end_date.missing() & response.missing & ~untimed_event
    lost, lost_events = int((rows & open_ended).sum()), int((rows & untimed_event).sum())
    censored = lost + int((rows & ~response.missing & ~response.event).sum())
    events = lost_events + int((rows & response.event).sum())
    # Times that are missing by chance are few, or about as common among the events.
    if lost < (1 if end_date or response.unit else 3) or 2 * lost_events * censored >= lost * events:
        return
    message = (
        f"{name!r} is missing for {lost:,} of the {censored:,} censored rows, and leaving them out overstates "
        "the risk. Give those still under observation the date on which follow-up closed, as in "
        'pmin(ended, as.Date("2024-12-31"), na.rm = TRUE), or leave them out with subset=.'
    )
    if lost > max(censored / 2, 1):
        raise DataError(message)
    warn(message, DataWarning)


def check_time_as_covariate(
    times: Mapping[str, Node], start_stop: bool, covariates: Collection[str], constants: Collection[str]
) -> None:
    """Refuse a right side that reads all that a time is computed from, other than the start."""
    known = {*constants, *(times["time"].names() if start_stop else ())}
    for time in (times[name] for name in ("time", "time2") if name in times):
        if (names := set(time.names()) - known) and names <= set(covariates):
            found = f"The time {time.text!r} appears on both the left and right sides of the formula"
            remedy = "For an effect that changes with time, use coxph with x + tt(x) and tt=lambda x, t: x * np.log(t)."
            if not start_stop:
                raise FormulaError(f"{found}, so the outcome would predict itself. {remedy}")
            warn(f"{found}. That is valid only if rows are cut at every event time. {remedy}", DataWarning)
