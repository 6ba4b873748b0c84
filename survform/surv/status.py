"""Which values of a status mean an event. Every model, score and reshaping asks here."""

import re
import unicodedata
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..data import Column, read_column
from ..errors import DataError, DataWarning, listed, warn

if TYPE_CHECKING:
    from .response import Surv

#: What to do with a status that has several causes, for the errors of whatever takes only one.
CAUSES_ADVICE = (
    "If the causes compete, sf.survfit gives the absolute risk of each (Aalen-Johansen) and sf.crr models it. "
    "Comparing the status with one cause, with ==, censors the others: that gives cause-specific hazards, "
    "but 1 - survival then overstates the risk."
)

NO_EVENT = re.compile(
    r"(?i) *(0([ :].*)?|false|cens(or(ed|ing)?)?|-|no|none|no event|event-free|alive|living|active) *"
)
_CDISC_FLAG = re.compile(r"(?i)([\w.]+[($])*cnsr\)*")


def check_cdisc(name: str) -> None:
    """Refuse CDISC's censoring flag as a status, since it is 0 for an event."""
    if _CDISC_FLAG.fullmatch(name):
        raise DataError(f"In CDISC's {name!r}, 0 is an event and the rest are censored. Write CNSR == 0.")


def event_code(status: Column) -> int:
    """The number that means an event in a status coded 0/1 or 1/2; refuses any other coding."""
    check_cdisc(status.name)
    if status.kind == "number":
        values = status.values
        twos, ones = np.count_nonzero(values == 2), np.count_nonzero(values == 1)
        code, others = (2, twos) if twos else (1, np.count_nonzero(values == 0))
        if ones + others == len(values) or ones + others + status.missing().sum() == len(values):
            return code
    raise _unclear(status, status.distinct(), "and not the numbers 0/1 or 1/2, or true/false")


def censored_first(status: Column, censored: Any = None, *, new: bool = False) -> Column:
    """The status as a factor whose first level stands for all that means no event.

    ``censored`` gives those labels, of which a missing value may be one; if ``new``, the status may lack them.
    By default it is the first level, if that is the only plain one, or if somebody put it first.
    """
    codes, levels = _labelled(status)
    if censored is None:
        check_cdisc(status.name)
        plain = list(filter(NO_EVENT.fullmatch, levels))
        later, ordered = plain[:1] not in ([], levels[:1]), _put_in_order(status)
        # Among several states "alive" may be one that is entered, but "censored" or "none" cannot.
        if (
            later
            and ordered
            and len(levels) > 2
            and set(map(str.lower, plain)) <= {"alive", "living", "active"}
        ):
            warn(str(_unclear(status, levels, "of which the first is read as censored")), DataWarning)
        elif later or not (ordered or len(plain) == 1 or "cens" in "".join(plain[:1]).lower()):
            raise _unclear(status, levels, "and their order does not show which is censored")
        chosen, blank = levels[:1], False
    else:
        given, words = _labelled(read_column(censored, "censored"))
        chosen, blank = [words[code] for code in given if code >= 0], bool((given < 0).any())
        if len(set(chosen)) < len(chosen) or not len(given) or not (new or set(chosen) <= set(levels)):
            raise DataError(
                f"censored= has {listed(chosen)}, but must name values of {status.name!r}, each once: "
                f"{listed(levels)}. If nobody is censored, make the status categorical with that level too."
            )
    causes = [level for level in levels if level not in chosen]
    place = {cause: position for position, cause in enumerate(causes, 1)}
    recoded = np.array([*(place.get(level, 0) for level in levels), 0 if blank else -1], dtype=np.intp)
    names = np.array([chosen[0] if chosen else "NA", *causes], dtype=object)
    return Column("factor", recoded.take(codes), status.name, names, ordered=True)


def check_blanks(y: "Surv", name: str, blank: int, censored: int, events: int) -> None:
    """Labels are often left blank where nothing happened. Then nobody is censored, or a cause seems to be."""
    if y.censored_level is not None and blank and events and (y.by_order or not censored):
        message = (
            f"The status {name!r} is missing in {blank:,} rows, and has the label {y.censored_level!r}, which is "
            f"read as censored, in {censored:,}. If a blank means no event, write censored = NA. Otherwise name "
            "the label with censored=, or leave out those rows."
        )
        if not censored or 10 * blank > censored + events:
            raise DataError(message)
        warn(message, DataWarning)


def _labelled(column: Column) -> tuple[Any, list[str]]:
    """Codes, and the labels as text: in a factor's own order, and otherwise sorted."""
    if column.kind == "factor":
        codes, levels = column.values, column.levels
    else:
        values = np.append(column.levels, [None]).take(column.values) if column.is_coded else column.values
        codes, levels = pd.factorize(values, sort=True)
        levels = levels.astype(bool) if column.kind == "logical" else levels
    return codes, [f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels.tolist()]


def _put_in_order(status: Column) -> bool:
    """Whether somebody chose the order of the levels: it is declared, or is not that of the alphabet."""
    levels = status.levels.tolist() if status.kind == "factor" else []
    by_letter = sorted(levels, key=lambda level: unicodedata.normalize("NFKD", str(level).casefold()))
    return status.ordered or levels not in (sorted(levels), by_letter)


def _unclear(status: Column, values: list[Any], reason: str) -> DataError:
    return DataError(
        f"The status {status.name!r} has the values {listed(values)}, {reason}. Say which means no event, "
        f"with censored= in Surv(time, {status.name}, censored = ...).{f' {CAUSES_ADVICE}' * (len(values) > 2)}"
    )
