"""Catch censored rows that would be dropped for the very reason that they are censored."""

import numpy as np

from ..columns import Column
from ..errors import DataError, DataWarning, warn
from ..numerics.arrays import Bools
from ..surv import Surv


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
