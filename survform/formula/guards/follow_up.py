"""Catch censored rows that would be dropped, or read as events, for the very reason that they are censored."""

from typing import Any, NamedTuple

from ...checks import refuse_or_warn
from ...errors import DataWarning, listed, warn
from ...numerics.arrays.types import Ints
from ...surv import Surv
from ..syntax.tree import quote

_CLOSE_FOLLOW_UP = (
    "Leaving them out overstates the risk. Give those still under observation the date on which follow-up "
    'closed, as in pmin(ended, as.Date("2024-12-31"), na.rm = TRUE), or leave them out with subset=.'
)


class Outcome(NamedTuple):
    """What the guards need to know of a response; see `read_outcome`. Those of partitions add up."""

    #: With no rows, for its labels.
    y: Surv
    #: The columns behind the stop time and the status. A ready-made response has no ``status``.
    end: str
    status: str
    #: For each value of ``status``, whether a row that has it is censored.
    values: dict[Any, bool]
    #: Complete events and censored rows; both again with no time; rows with no status; and 1 for dates.
    counts: Ints

    def plus(self, other: "Outcome") -> "Outcome":
        censored = {value: True for value, seen in self.values.items() if seen}
        return self._replace(values=self.values | other.values | censored, counts=self.counts + other.counts)

    def review(self) -> str:
        """Refuse or warn, and return what counts as an event, with the labels that a comparison censors."""
        events, censored, lost_events, lost, blank, dated = self.counts.tolist()
        _check_open_ends(self.end, dated, lost, lost + censored, lost_events, lost_events + events)
        label = self.y.event_label
        words = sorted(each for each in self.values if isinstance(each, str) and '"' in label)
        mistyped = len(words) > 1 and not any(quote(word) in label for word in words)
        if self.y.censored_level is not None and self.status:
            self.y._check_blanks(self.status, blank, censored, events)
        elif events and not censored and self.y.upper is None and (blank > 1 or mistyped):
            kept = f" It is missing in {blank:,} rows; %in% or censored = NA would keep them." * (blank > 1)
            warn(f"Every row used is an event ({label}). {self._listing()}{kept}", DataWarning)
        others = list(filter(self.values.get, words))
        return f"{label} (censored: {listed(others, 5)})" if events and len(others) > 1 else label

    def no_events(self) -> str:
        return f"There are no events ({self.y.event_label}) in the rows used. {self._listing()}"

    def _listing(self) -> str:
        values = f", which has the values {listed(list(self.values))}" * bool(self.values)
        return f"Check the status{f' {self.status!r}' * bool(self.status)}{values}."


def _check_open_ends(name: str, dated: int, lost: int, censored: int, lost_events: int, events: int) -> None:
    """Those still under observation often have no end, and dropping them leaves too many events."""
    # Times that are missing by chance are as common among the events, to within three standard errors.
    excess, most = lost * events - lost_events * censored, lost > max(censored / 2, 1)
    beyond_chance = excess**2 > 9 * (lost + lost_events) * events * censored
    if excess > lost_events * censored and (dated or most or (beyond_chance and lost > 1)):
        message = f"{name!r} is missing for {lost:,} of the {censored:,} censored rows. {_CLOSE_FOLLOW_UP}"
        refuse_or_warn(message, most)
