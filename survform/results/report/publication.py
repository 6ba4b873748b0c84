"""The table of effects that a paper prints: reference rows, counts, events, ratio (interval) and p."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...errors import DataError, UnsupportedError, listed
from ...formula import Design
from ...numerics.inference.tails import check_alpha
from .labels import bare, read_labels
from .summary import Printable, Summary, Table
from .term_lines import Line, term_lines

if TYPE_CHECKING:
    from ..inference.coefficients import CoefficientResults

# A blank that survives the table's stripping of white space; each format then writes its own.
BLANK = "\u2800"
_WORDS = {
    "reference": "Reference",
    "overall": "Whole term",
    "aliased": "Not estimable",
    "infinite": "No finite estimate",
}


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
        heading = None
        for line in self.lines:
            if line.level and line.term != heading:
                yield [line.term, "", "", "", ""], None
            heading = line.term if line.level else None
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
        if 0 < least < math.inf:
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
    design = fit._design
    if not design.terms:
        raise UnsupportedError("The model has no covariate to tabulate or plot. Add one to the formula.")
    if digits not in range(16):
        raise DataError(f"digits={digits!r} cannot be used. Give a whole number from 0 to 15.")
    names = read_labels(
        labels, _spellings(design), f'terms ({listed(map(bare, design.terms), 20)}) or "term=level"'
    )
    check_alpha(alpha)
    lines, totals = [], fit._level_counts.totals
    for term in design.terms:
        for line in term_lines(fit, term, alpha):
            level = names.get(
                f"{term}={line.level}", line.level if term in design.levels else bare(line.level)
            )
            if line.against:
                level += f" (against {names.get(f'{term}={line.against}', line.against)})"
            if totals and not line.level and line.n is not None:
                line = line._replace(n=totals[0], events=totals[1])
            line = line._replace(term=names.get(term, bare(term)), level=level)
            lines.append(line if ratio is None else _as_ratio(line))
    count_name = "Rows" if fit._level_counts.start_stop else "N"
    measure = "Difference in time" if ratio is None else ratio.capitalize()
    return PublicationTable(
        lines, measure, ratio is not None, alpha, int(digits), count_name, _notes(fit, lines)
    )


def _spellings(design: Design) -> dict[str, str]:
    """The terms and levels, each by its own name and, where only one term reads a column, by the column's."""
    readers = Counter(design.term_columns.values())
    short = {read[0]: term for term, read in design.term_columns.items() if len(read) == 1 == readers[read]}
    return {
        name + suffix: term + suffix
        for name, term in (short | {term: term for term in design.terms}).items()
        for suffix in ("", *(f"={level}" for level in design.levels.get(term, ())))
    }


def _as_ratio(line: Line) -> Line:
    with np.errstate(over="ignore"):
        estimate, lower, upper = np.exp([line.estimate, line.lower, line.upper]).tolist()
    return line._replace(estimate=estimate, lower=lower, upper=upper)


def _notes(fit: "CoefficientResults", lines: Sequence[Line]) -> list[str]:
    design, no_intercept = fit._design, fit._design.coding.full_first
    has_spline = any(line.kind == "overall" for line in lines)
    crossed = [name for factors in design.term_factors.values() if len(factors) > 1 for name in factors]
    ordered = not no_intercept and any(
        name in design.levels and design.references[name] is None for name in crossed
    )
    interaction = (
        "Where terms interact, each one's own effect is that with the others at zero or at their reference."
    )
    own_values = (
        "Without an intercept, the rows of the first factor are its levels' own values, not comparisons."
    )
    counted = fit._sample.weight_type == "frequency" and bool(fit._level_counts.totals)
    notes = {
        "A spline or polynomial has one p-value, for its whole effect.": has_spline,
        interaction: bool(crossed),
        "An ordered factor in an interaction is held at the mean of its levels.": ordered,
        own_values: no_intercept,
        "The counts are not weighted.": fit._sample.total_weight is not None and not counted,
        "The counts are sums of the frequency weights.": counted,
        "Intervals and p-values use the robust variance.": fit._record.robust and fit._t_df is None,
        "The clusters are few, so intervals and p-values use the jackknife and Student's t.": fit._t_df
        is not None,
        "The fit did not converge.": not fit.converged and not fit._record.runaway.any(),
    }
    return [note for note, applies in notes.items() if applies]


def _p(value: float) -> str:
    """A p-value as journals print it: two decimals, and three where it is small or close to 0.05."""
    if math.isnan(value):
        return ""
    if not 0.001 <= value <= 0.99:
        return "<0.001" if value < 0.001 else ">0.99"
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
