"""A fit and R's, side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..results.report.summary import Summarised, Summary, Table, number
from .quantities import Quantity, compare

#: A quantity with more values than this shows only the one that differs most.
_LISTED = 30
_USUAL = (1e-6, 1e-9)


@dataclass(frozen=True, eq=False, repr=False)
class Crosscheck(Summarised):
    """The outcome of :func:`survform.crosscheck`. It is true if ``ok`` is.

    Attributes
    ----------
    table : DataFrame
        ``survform``, ``R``, their relative ``difference`` (absolute for MTLR), and whether it ``agrees``.
        A long quantity has one row, for the value that differs most.
    call : str
        What R ran.
    versions : dict
        Of R and its packages.
    notes : tuple of str
        What was adapted for R, and the known reasons for a difference.
    """

    table: pd.DataFrame
    call: str
    versions: Mapping[str, str]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether every quantity agrees with R's."""
        return bool(self.table["agrees"].all())

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> Summary:
        """The values, the largest difference and the verdict."""
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        shown = self.table.assign(agrees=np.where(self.table["agrees"], "yes", "NO"))
        formats: dict[str, Any] = {"survform": _digits, "R": _digits, "difference": "{:.1e}".format}
        differing = self.table.index[~self.table["agrees"]].unique("quantity")
        verdict = "agrees with R" if self.ok else f"DIFFERS from R in {', '.join(differing)}"
        return Summary(
            "Cross-check against R",
            [("R call:", self.call), ("Versions:", versions)],
            [Table.from_frame(shown, formats=formats)],
            [("Largest difference:", f"{self.table['difference'].max():.1e}"), ("Verdict:", verdict)],
            self.notes,
        )


def side_by_side(
    ours: Mapping[str, Any], theirs: Mapping[str, Quantity], limits: Mapping[str, tuple[float, Any]]
) -> tuple[pd.DataFrame, list[str]]:
    """The table of a `Crosscheck`, and a note on each quantity whose shape or labels differ."""
    rows, notes = [], []
    for name, value in ours.items():
        mine, other = Quantity.of(value), theirs[name]
        difference = compare(mine, other, *limits.get(name, _USUAL))
        if difference.gaps is None:
            rows.append((name, "count", mine.values.size, other.values.size, np.inf, False))
            notes.append(f"In {name}, {difference.problem}.")
            continue
        for place, label in _shown(mine, difference.gaps):
            gap = difference.gaps[place]
            values = mine.values.flat[place], other.values.flat[place]
            rows.append((name, label, *values, gap, bool(gap <= difference.limit)))
    columns = ["quantity", "of", "survform", "R", "difference", "agrees"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:2]), notes


def _shown(quantity: Quantity, gaps: Any) -> Iterator[tuple[int, str]]:
    labels = quantity.labels[0]
    if labels is not None and quantity.values.ndim == 1 and len(labels) <= _LISTED:
        yield from enumerate(labels)
    elif gaps.size:
        yield int(gaps.argmax()), f"worst of {gaps.size:,}" if gaps.size > 1 else ""


def _digits(value: float) -> str:
    return f"{value:.0f}" if float(value).is_integer() and abs(value) < 1e15 else number(value, 9)
