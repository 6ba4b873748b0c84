"""The table of effects that a paper prints: reference rows, counts, events, ratio (interval) and p."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError, UnsupportedError, listed
from ..formula import ModelFrame
from .summary import Printable, Summary, Table

if TYPE_CHECKING:
    from .coefficients import CoefficientResults

# One coefficient of these bases means nothing by itself.
_BASES = ("ns", "bs", "nsk", "poly", "cr", "cc", "cs")
# A blank that survives the table's stripping of white space; each format then writes its own.
BLANK = "\u2800"
_WORDS = {
    "reference": "Reference",
    "overall": "Whole term",
    "aliased": "Not estimable",
    "infinite": "No finite estimate",
}


@dataclass(frozen=True)
class LevelCounts:
    """For each term that is one factor, the rows and the events at each of its levels."""

    rows: dict[str, list[int]]
    events: dict[str, list[int]]
    #: Whether a row is a stretch of follow-up, of which a subject may have several.
    start_stop: bool

    @classmethod
    def of(cls, frame: ModelFrame) -> "LevelCounts":
        failed, levels = frame.response.status > 0, frame.design.levels
        rows, events = (
            {
                term: np.bincount(frame.level_codes[term][kept], minlength=len(levels[term])).tolist()
                for term in levels
            }
            for kept in (slice(None), failed)
        )
        return cls(rows, events, frame.response.start is not None)


class Line(NamedTuple):
    """A line of the table. ``kind`` is "estimate", "reference", "overall", "aliased" or "infinite"."""

    term: str
    level: str
    n: int | None
    events: int | None
    kind: str
    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p: float = math.nan


@dataclass(frozen=True, repr=False)
class PublicationTable(Printable):
    """What ``fit.table()`` returns. It prints as text, and shows as HTML in a notebook."""

    lines: Sequence[Line]
    measure: str
    is_ratio: bool
    alpha: float
    digits: int
    count_name: str
    notes: Sequence[str]

    def to_frame(self) -> pd.DataFrame:
        """The numbers, unrounded, by ``term`` and ``level``: n, events, estimate, lower, upper, p and kind."""
        frame = pd.DataFrame(self.lines, columns=Line._fields).astype({"n": "Int64", "events": "Int64"})
        return frame.set_index(["term", "level"])[["n", "events", "estimate", "lower", "upper", "p", "kind"]]

    @property
    def header(self) -> list[str]:
        """The printed columns' names."""
        return ["", self.count_name, "Events", f"{self.measure} ({100 * (1 - self.alpha):g}% CI)", "p"]

    def layout(self) -> Iterator[tuple[list[str], Line | None]]:
        """Each printed row's cells, with its line; a term with levels has a heading, which has no line."""
        for position, line in enumerate(self.lines):
            if line.level and (
                position == 0
                or self.lines[position - 1].term != line.term
                or not self.lines[position - 1].level
            ):
                yield [line.term, "", "", "", ""], None
            counts = ["" if count is None else f"{count:,}" for count in (line.n, line.events)]
            yield (
                [
                    2 * BLANK + line.level if line.level else line.term,
                    *counts,
                    self._effect(line),
                    _p(line.p),
                ],
                line,
            )

    def _effect(self, line: Line) -> str:
        if line.kind != "estimate":
            return _WORDS[line.kind]
        values, digits = (line.estimate, line.lower, line.upper), self.digits
        # Add decimals until the interval shows, as for an effect per day or per gram; or a small ratio does.
        least = min(line.estimate - line.lower, line.lower if self.is_ratio else math.inf)
        if least > 0:
            digits = max(digits, -math.floor(math.log10(least)))
        style = ".3g" if digits > 9 and self.is_ratio and line.lower < 0.5 else f".{min(digits, 15)}f"
        estimate, lower, upper = (format(value, style if abs(value) < 1e6 else ".2e") for value in values)
        return f"{estimate} ({lower} to {upper})"

    def _table(self) -> Table:
        return Table(self.header, [cells for cells, _ in self.layout()])

    def as_text(self) -> str:
        """Plain text with aligned columns."""
        return "\n".join([self._table().as_text().replace(BLANK, " "), *self.notes])

    def as_html(self) -> str:
        """An HTML table, and a paragraph for each note."""
        return Summary("", tables=[self._table()], notes=self.notes).as_html().replace(BLANK, "&ensp;")

    def as_latex(self) -> str:
        """A LaTeX ``tabular`` that needs no package, and the notes."""
        return Summary("", tables=[self._table()], notes=self.notes).as_latex().replace(BLANK, r"\enspace{}")

    def as_markdown(self) -> str:
        """A Markdown pipe table, and the notes."""
        return Summary("", tables=[self._table()], notes=self.notes).as_markdown().replace(BLANK, "&ensp;")


def publication_table(
    fit: "CoefficientResults", ratio: str | None, alpha: float, digits: int, labels: Mapping[str, str] | None
) -> PublicationTable:
    """See `CoefficientResults.table`. ``ratio`` names exp(β), or is None where β itself is the effect."""
    terms, names = fit.design.terms, dict(labels or {})
    if not terms:
        raise UnsupportedError("The model has no covariate to tabulate or plot. Add one to the formula.")
    if not isinstance(digits, Integral) or not 0 <= digits <= 15:
        raise DataError(f"digits={digits!r} cannot be used. Give a whole number from 0 to 15.")
    known = {*terms, *(f"{term}={level}" for term, levels in fit.design.levels.items() for level in levels)}
    if unknown := [name for name in names if name not in known]:
        raise DataError(
            f'labels names {listed(unknown)}, but its keys must be terms ({listed(terms, 20)}) or "term=level".'
        )
    numbers = np.column_stack([fit.params, fit.conf_int(alpha), fit.pvalues])
    if ratio is not None:
        with np.errstate(over="ignore"):
            numbers[:, :3] = np.exp(numbers[:, :3])
    lines = [
        line._replace(
            term=str(names.get(term, term)), level=str(names.get(f"{term}={line.level}", line.level))
        )
        for term in terms
        for line in _lines(fit, term, numbers, float(ratio is not None))
    ]
    count_name = "Rows" if fit.level_counts.start_stop else "N"
    measure = "Difference in time" if ratio is None else ratio.capitalize()
    return PublicationTable(lines, measure, ratio is not None, alpha, digits, count_name, _notes(fit, lines))


def _lines(fit: "CoefficientResults", term: str, numbers: np.ndarray, no_effect: float) -> list[Line]:
    design, columns, totals = fit.design, fit.design.terms[term], (fit.nobs, fit.nevents)

    def estimated(column: int, level: str, n: int | None, events: int | None) -> Line:
        if np.isnan(fit.record.params[column]):
            return Line(term, level, n, events, "aliased")
        if fit.record.runaway[column]:
            return Line(term, level, n, events, "infinite")
        return Line(term, level, n, events, "estimate", *numbers[column].tolist())

    if design.references.get(term) is not None:
        counts = fit.level_counts
        first, *others = zip(
            [level or '""' for level in design.levels[term]],
            counts.rows[term],
            counts.events[term],
            strict=True,
        )
        lines = [Line(term, *first, "aliased")]
        lines += [estimated(column, *level) for column, level in zip(columns, others, strict=True)]
        # If the first level has no rows, the others are compared with the last one that has, which is aliased.
        base = 0 if lines[0].n else max(k for k, line in enumerate(lines) if line.n)
        if lines[base].kind == "aliased":
            lines[base] = lines[base]._replace(kind="reference", estimate=no_effect)
        return lines
    if len(columns) > 1 and any(_is_basis(factor) for factor in design.term_factors[term]):
        return [Line(term, "", *totals, "overall", p=fit.wald_test_terms().loc[term, "p"])]
    if len(columns) == 1 and design.column_names[columns[0]] == term:
        return [estimated(columns[0], "", *totals)]
    return [estimated(j, design.column_names[j].removeprefix(term) or term, None, None) for j in columns]


def _is_basis(factor: str) -> bool:
    return factor.partition("(")[0].rpartition(":")[2] in _BASES and "(" in factor


def _notes(fit: "CoefficientResults", lines: Sequence[Line]) -> list[str]:
    notes = {
        "A spline or polynomial has one p-value, for its whole effect.": any(
            line.kind == "overall" for line in lines
        ),
        "Where terms interact, each one's own effect is that with the others at zero or at their reference.": any(
            len(factors) > 1 for factors in fit.design.term_factors.values()
        ),
        "Without an intercept, the rows of the first factor are its levels' own values, not comparisons.": (
            fit.design.coding.full_first
        ),
        "The counts are not weighted.": fit.sample.total_weight is not None,
        "Intervals and p-values use the robust variance.": fit.record.robust,
        "The fit did not converge.": not fit.converged and not fit.record.runaway.any(),
    }
    return [note for note, applies in notes.items() if applies]


def _p(value: float) -> str:
    """A p-value as journals print it: two decimals, and three where it is small or close to 0.05."""
    if math.isnan(value):
        return ""
    if not 0.001 <= value <= 0.99:
        return "<0.001" if value < 0.001 else ">0.99"
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
