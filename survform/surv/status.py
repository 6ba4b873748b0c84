"""Which values of a status mean an event. Every model, score and reshaping asks here."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Column, read_column
from ..errors import DataError, listed

#: What to do with a status that has several causes, for the errors of whatever takes only one.
CAUSES_ADVICE = (
    "If the causes compete, sf.survfit gives the absolute risk of each (Aalen-Johansen) and sf.crr models it. "
    "Comparing the status with one cause, with ==, censors the others: that gives cause-specific hazards, "
    "but 1 - survival then overstates the risk."
)

_NO_EVENT = re.compile(
    r"(?i)0([ :].*)?|false|cens(or(ed|ing)?)?|-|no|none|no event|event-free|alive|living|active"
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
    raise _unclear(status, status.distinct(), "and is not coded 0/1, 1/2 or true/false")


def censored_first(
    status: Column, censored: Any = None, *, new: bool = False, timed: Any = True, states: bool = True
) -> Column:
    """The status as a factor whose first level stands for all that means no event.

    Parameters
    ----------
    censored : label or list of labels, optional
        What means no event; a missing value is a label too. By default the first level, if that is plain.
    new : bool
        Whether these may be labels that the status lacks.
    timed : mask
        The rows that have a time, and so should have a status.
    states : bool
        Whether two levels are read as states, whose order R gives a meaning, and not as an event and none.
    """
    codes, levels = _labelled(status)
    if censored is None:
        check_cdisc(status.name)
        plain = [level for level in levels if _NO_EVENT.fullmatch(level.strip())]
        # A status is often left blank where nothing happened, and then its first level is a cause.
        if ((codes < 0) & timed).any() and not (plain and (codes == 0).any()):
            raise _unclear(status, levels, "and is missing in some rows (censored = NA would keep them)")
        named = plain[:1] == levels[:1] and (len(plain) == 1 or "cens" in "".join(plain[:1]).lower())
        if not (named if plain else (states or len(levels) > 2) and _put_in_order(status)):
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
