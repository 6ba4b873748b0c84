"""The table of effects that a paper prints: reference rows, counts, events, ratio (interval) and p."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...errors import UnsupportedError, listed
from ...formula import Design
from ...numerics.inference.tails import check_alpha
from ..inference.wald import Wald
from ..regression import Sample
from .labels import bare, read_labels
from .level_counts import LevelCounts
from .summary import AS_TEXT, BLANK, Format, Printable, Summary, Table
from .term_lines import Line, term_lines

_WORDS = {
    "reference": "Reference",
    "overall": "Whole term",
    "aliased": "Not estimable",
    "infinite": "No finite estimate",
}


@dataclass(frozen=True, repr=False)
class PublicationTable(Printable):
    """What ``fit.table()`` returns. It prints as text, and shows as HTML in a notebook."""

    #: The printed columns' names, and the notes below.
    header: Sequence[str]
    notes: Sequence[str]
    _lines: Sequence[Line]
    _is_ratio: bool
    _digits: int

    def to_frame(self) -> pd.DataFrame:
        """The numbers, unrounded, by ``term`` and ``level``: n, events, estimate, lower, upper, p and kind."""
        frame = pd.DataFrame(self._lines, columns=Line._fields).astype({"n": "Int64", "events": "Int64"})
        return frame.set_index(["term", "level"])[["n", "events", "estimate", "lower", "upper", "p", "kind"]]

    def _layout(self) -> Iterator[tuple[list[str], Line | None]]:
        """Each printed row's cells, with its line; a term with levels has a heading, which has no line."""
        heading = None
        for line in self._lines:
            if line.level and line.term != heading:
                yield [line.term, "", "", "", ""], None
            heading = line.term if line.level else None
            counts = ["" if count is None else f"{count:,}" for count in (line.n, line.events)]
            name = 2 * BLANK + line.level if line.level else line.term
            yield [name, *counts, self._effect(line), _p(line.p)], line

    def _effect(self, line: Line) -> str:
        if line.kind != "estimate":
            return _WORDS[line.kind]
        values, digits = (line.estimate, line.lower, line.upper), self._digits
        # Add decimals until the interval shows, as for an effect per day or per gram; or a small ratio does.
        least = min(line.estimate - line.lower, line.lower if self._is_ratio else math.inf)
        if 0 < least < math.inf:
            digits = max(digits, -math.floor(math.log10(least)))
        style = ".3g" if digits > 9 and self._is_ratio and line.lower < 0.5 else f".{min(digits, 15)}f"
        estimate, lower, upper = (format(value, style if abs(value) < 1e6 else ".2e") for value in values)
        return f"{estimate} ({lower} to {upper})"

    def _written(self, form: Format) -> str:
        table = Table(self.header, [cells for cells, _ in self._layout()])
        if form is AS_TEXT:
            return "\n".join([table._written(form), *self.notes])
        return Summary("", body=[table], notes=self.notes)._written(form)


def measure_name(ratio: str | None) -> str:
    """What an effect is called. ``ratio`` names exp(β), or is None where β itself is the effect."""
    return "Difference in time" if ratio is None else ratio.capitalize()


def table_lines(
    design: Design,
    wald: Wald,
    counts: LevelCounts,
    sample: Sample,
    alpha: float,
    labels: Mapping[str, str] | None,
) -> list[Line]:
    """The lines of all the terms, on the scale of the coefficients, in the user's words."""
    if not design.terms:
        raise UnsupportedError("The model has no covariate to tabulate or plot. Add one to the formula.")
    names = read_labels(
        labels, _spellings(design), f'terms ({listed(map(bare, design.terms), 20)}) or "term=level"'
    )
    check_alpha(alpha)
    lines, totals = [], counts.totals or [sample.nobs, sample.nevents]
    for term in design.terms:
        for line in term_lines(term, design, wald, counts, totals, alpha):
            level = names.get(
                f"{term}={line.level}", line.level if term in design.levels else bare(line.level)
            )
            if line.against:
                level += f" (against {names.get(f'{term}={line.against}', line.against)})"
            lines.append(line._replace(term=names.get(term, bare(term)), level=level))
    return lines


def _spellings(design: Design) -> dict[str, str]:
    """The terms and levels, each by its own name and, where only one term reads a column, by the column's."""
    readers = Counter(design.term_columns.values())
    short = {read[0]: term for term, read in design.term_columns.items() if len(read) == 1 == readers[read]}
    return {
        name + suffix: term + suffix
        for name, term in (short | {term: term for term in design.terms}).items()
        for suffix in ("", *(f"={level}" for level in design.levels.get(term, ())))
    }


def as_ratio(line: Line) -> Line:
    """The line with its estimate and limits exponentiated."""
    with np.errstate(over="ignore"):
        estimate, lower, upper = np.exp([line.estimate, line.lower, line.upper]).tolist()
    return line._replace(estimate=estimate, lower=lower, upper=upper)


def table_notes(design: Design, counts: LevelCounts, sample: Sample, lines: Sequence[Line]) -> list[str]:
    """How to read the lines and their counts."""
    no_intercept = design.coding.full_first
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
    counted = sample.weight_type == "frequency" and bool(counts.totals)
    notes = {
        "A spline or polynomial has one p-value, for its whole effect.": has_spline,
        interaction: bool(crossed),
        "An ordered factor in an interaction is held at the mean of its levels.": ordered,
        own_values: no_intercept,
        "The counts are not weighted.": sample.total_weight is not None and not counted,
        "The counts are sums of the frequency weights.": counted,
    }
    return [note for note, applies in notes.items() if applies]


def _p(value: float) -> str:
    """A p-value as journals print it: two decimals, and three where it is small or close to 0.05."""
    if math.isnan(value):
        return ""
    if not 0.001 <= value <= 0.99:
        return "<0.001" if value < 0.001 else ">0.99"
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
