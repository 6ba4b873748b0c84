"""Catch censored rows that would be dropped for the very reason that they are censored."""

from collections.abc import Sequence

import numpy as np

from ..columns import Column
from ..errors import DataError, warn
from ..numerics.arrays import Bools
from ..surv import Surv

_BEYOND_CHANCE = 9.0  # A chi-square of three standard errors.


def check_open_ends(response: Surv, name: str, dates: Sequence[Column], wanted: Bools | None) -> None:
    """Those still under observation often have no end date, and dropping them leaves too many events.

    Losing most of the censored rows but few events is refused. Losing fewer gives a warning: always if the
    times come from dates, and otherwise if censored rows lack a time more often than chance explains.

    Parameters
    ----------
    name : str
        The stop time, for the message.
    dates : sequence of Column
        The dates that the stop time is computed from, the end first.
    """
    if response.untimed is None:
        return
    rows = np.ones(len(response), dtype=bool) if wanted is None else wanted
    untimed_event, open_ended = rows & (response.untimed > 0), rows & (response.untimed == 0)
    if dates:
        # An open subscription may have neither an end nor a status. A row with no start is just incomplete.
        name, open_ended = dates[0].name, rows & response.missing & ~untimed_event & dates[0].missing()
        for start in dates[1:] if response.start is None else ():
            open_ended &= ~start.missing()
        if response.start is not None:
            open_ended &= ~np.isnan(response.start)
    lost, lost_events = int(open_ended.sum()), int(untimed_event.sum())
    censored = lost + int((rows & ~response.missing & ~response.event).sum())
    events = lost_events + int((rows & response.event).sum())
    if not lost or lost + lost_events == censored + events:
        return
    suspect = lost > 1 and _chi_square(lost, censored, lost_events, events) > _BEYOND_CHANCE
    if not (dates or response.unit or suspect):
        return
    found = f"{name!r} is missing for {lost:,} of the {censored:,} censored rows"
    remedy = (
        "Give those still under observation the date on which follow-up closed, as in "
        'pmin(ended, as.Date("2024-12-31"), na.rm = TRUE). If their times are truly unknown, leave them out '
        "with subset= or before the fit."
    )
    if lost > max(censored / 2, 1) and lost_events * censored <= lost * events / 2:
        raise DataError(f"{found}, and leaving them out would bias every result. {remedy}")
    warn(f"{found}, which are left out. {remedy}")


def _chi_square(lost: int, censored: int, lost_events: int, events: int) -> float:
    """Pearson's statistic for censored rows lacking a time more often than events; 0 if less often."""
    excess, untimed, rows = lost * events - lost_events * censored, lost + lost_events, censored + events
    return rows * excess**2 / (censored * events * untimed * (rows - untimed)) if excess > 0 else 0.0
