"""The table of effects that a paper prints: reference rows, counts, events, ratio (interval) and p."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...formula import Design
from ...numerics.arrays.types import Floats, Ints
from ...numerics.inference.tails import check_alpha, student_pvalue, student_quantile
from ..inference.hypotheses import Wald
from ..regression import Sample
from .labels import bare
from .level_counts import LevelCounts
from .summary import BLANK, Printable, Summary, Table
from .term_names import interaction_names, term_labels

_WORDS = {
    "reference": "Reference",
    "overall": "Whole term",
    "aliased": "Not estimable",
    "infinite": "No finite estimate",
    "absent": "",
}
_INTERACTION = (
    "Where terms interact, each one's own effect is that with the others at zero or at their reference. "
    "The interaction's rows come on top of those effects."
)
_OWN_VALUES = (
    "Without an intercept, the rows of the first factor are its levels' own values, not comparisons."
)
_COLUMNS = ["n", "events", "estimate", "lower", "upper", "p", "kind", "p_term"]
# One coefficient of these bases means nothing by itself.
_BASES = ("ns", "bs", "nsk", "rcs", "pspline", "poly", "cr", "cc", "cs")


class Line(NamedTuple):
    """A line of the table. ``kind`` is "estimate", "reference", "overall", "aliased", "infinite" or "absent"."""

    term: str
    level: str
    n: int | None
    events: int | None
    kind: str = "aliased"
    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p: float = math.nan
    #: The level that this one is compared with, where its term has several references.
    against: str = ""
    #: The p-value of the line's whole term.
    p_term: float = math.nan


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
        """The numbers, unrounded, by ``term`` and ``level``.

        The columns are n, events, estimate, lower, upper, p, kind, and p_term, which tests the whole term.
        """
        frame = pd.DataFrame(self._lines, columns=Line._fields).astype({"n": "Int64", "events": "Int64"})
        return frame.set_index(["term", "level"])[_COLUMNS]

    def _layout(self) -> Iterator[tuple[list[str], Line | None]]:
        """Each printed row's cells, with its line; a term with levels has a heading, which has no line."""
        for (term, has_levels), group in groupby(self._lines, lambda line: (line.term, bool(line.level))):
            lines = list(group)
            if has_levels:
                yield [term, "", "", "", journal_p(_heading_p(lines))], None
            for line in lines:
                counts = ["" if count is None else f"{count:,}" for count in (line.n, line.events)]
                name = 2 * BLANK + line.level if has_levels else term
                yield [name, *counts, self._effect(line), journal_p(line.p)], line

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
        return estimate if math.isnan(line.lower) else f"{estimate} ({lower} to {upper})"

    def _as_summary(self) -> Summary:
        return Summary(
            "", body=[Table(self.header, [cells for cells, _ in self._layout()])], notes=self.notes
        )


def _heading_p(lines: Sequence[Line]) -> float:
    """The p-value of a term's lines together, unless there is one comparison, whose own it would repeat."""
    tested = [line.p_term for line in lines if line.kind == "estimate"]
    # Terms that were given one label share a heading, but have no test in common.
    return tested[0] if len(tested) > 1 and len(set(tested)) == 1 else math.nan


def measure_name(ratio: str | None) -> str:
    """What an effect is called. ``ratio`` names exp(β), or is None where β itself is the effect."""
    return "Difference in time" if ratio is None else ratio.capitalize()


@dataclass(frozen=True)
class TermLines:
    """Makes the lines of the table, on the scale of the coefficients."""

    design: Design
    wald: Wald
    counts: LevelCounts
    sample: Sample
    alpha: float

    def labelled(self, labels: Mapping[str, str] | None) -> list[Line]:
        """The lines of all the terms, in the user's words."""
        return self.renamed(term_labels([(self.design, self.counts)], labels))

    def renamed(self, names: Mapping[str, str]) -> list[Line]:
        """The lines of all the terms, given their `term_labels`."""
        return [self.named(line, names) for term in self.design.terms for line in self.of(term)]

    def named(self, line: Line, names: Mapping[str, str]) -> Line:
        """One of the lines that `of` gives, in the words of `term_labels`."""
        term, level = line.term, line.level
        if len(factors := self.design.term_factors[term]) > 1:
            term, level = interaction_names(term, factors, level, names)
            return line._replace(term=term, level=level)
        level = names.get(f"{term}={level}", level if term in self.design.levels else bare(level))
        if line.against:
            level += f" (against {names.get(f'{term}={line.against}', line.against)})"
        return line._replace(term=names.get(term, bare(term)), level=level)

    def notes(self, lines: Sequence[Line]) -> list[str]:
        """How to read the lines and their counts."""
        design, no_intercept = self.design, self.design.coding.full_first
        has_spline = any(line.kind == "overall" for line in lines)
        crossed = [name for factors in design.term_factors.values() if len(factors) > 1 for name in factors]
        ordered = not no_intercept and any(
            name in design.levels and design.references[name] is None for name in crossed
        )
        terms = (list(group) for _, group in groupby(lines, lambda line: line.term))
        notes = {
            "The p-value beside a heading is the Wald test of the whole term.": any(
                not math.isnan(_heading_p(own)) for own in terms
            ),
            "A spline or polynomial has one p-value, for its whole effect.": has_spline,
            _INTERACTION: bool(crossed),
            "An ordered factor in an interaction is held at the mean of its levels.": ordered,
            _OWN_VALUES: no_intercept,
        }
        return [note for note, applies in notes.items() if applies] + self.count_notes()

    def count_notes(self) -> list[str]:
        """What weights do to the counts."""
        if self.sample.weight_type == "frequency" and self.counts.totals:
            return ["The counts are sums of the frequency weights."]
        return ["The counts are not weighted."] * (self.sample.total_weight is not None)

    def of(self, term: str) -> list[Line]:
        """The lines of one term, under the design's own names."""
        check_alpha(self.alpha)
        lines, columns = self._of(term), list(self.design.terms[term])
        # With every level's own value, or an infinite estimate, Wald's test does not say whether levels differ.
        if len(self.design.levels.get(term, ())) == len(columns) or self.wald.infinite[columns].any():
            return lines
        p = self.wald.joint_test(columns).pvalue
        return [line._replace(p_term=p) for line in lines]

    @cached_property
    def _levels(self) -> dict[str, tuple[str, ...]]:
        return self.counts.levels(self.design)

    def _of(self, term: str) -> list[Line]:
        design, counts, columns = self.design, self.counts, list(self.design.terms[term])
        params = self.wald.params[columns]
        n, events = counts.totals or (self.sample.nobs, self.sample.nevents)
        levels = []
        if term in self._levels:
            cells = zip(self._levels[term], counts.rows[term], counts.events[term], strict=True)
            levels = [Line(term, level or '""', rows, failed) for level, rows, failed in cells]
        if len(columns) > 1 and any(map(_is_basis, design.term_factors[term])):
            return [Line(term, "", n, events, "overall", p=self.wald.joint_test(columns).pvalue)]
        names = [design.column_names[j] for j in columns]
        if len(levels) == len(columns):
            lines = levels
        elif levels and term not in design.levels:
            if np.isnan(params[0]):
                return levels
            zero = levels[0]._replace(kind="reference", estimate=0.0)
            return [zero, self.estimated(levels[1], np.array(columns), np.ones(1))]
        elif levels and (term in counts.groups or not counts.entangled(term, params)):
            return self._compared(term, levels, np.array(columns))
        elif names == [term]:
            lines = [Line(term, "", n, events)]
        else:
            prefix = "" if len(design.term_factors[term]) > 1 else term
            lines = [Line(term, name.removeprefix(prefix) or term, None, None) for name in names]
        return [
            line if np.isnan(value) else self.estimated(line, np.array([j]), np.ones(1))
            for line, j, value in zip(lines, columns, params, strict=True)
        ]

    def _compared(self, term: str, lines: list[Line], columns: Ints) -> list[Line]:
        """Each level against the reference of those that it can be compared with, whatever the contrasts."""
        coding = self.design.contrasts(term) * ~np.isnan(self.wald.params[columns])
        groups: dict[int, list[int]] = {}
        for k, group in enumerate(self.counts.groups.get(term, [0] * len(lines))):
            if lines[k].n != 0:
                groups.setdefault(group, []).append(k)
        compared = [members for members in groups.values() if len(members) > 1]
        for members in compared:
            # A level without a coefficient is the one that the summary compares the others with.
            base = next((k for k in members if not coding[k].any()), members[0])
            lines[base] = lines[base]._replace(kind="reference", estimate=0.0)
            for k in set(members) - {base}:
                change, line = coding[k] - coding[base], lines[k]
                line = line._replace(against=lines[base].level) if len(compared) > 1 else line
                lines[k] = self.estimated(line, columns[change != 0], change[change != 0])
        return lines

    def estimated(self, line: Line, columns: Ints, weights: Floats) -> Line:
        """The line with a weighted sum of coefficients, its limits and its p-value."""
        if self.wald.infinite[columns].any():
            return line._replace(kind="infinite")
        value, df = float(weights @ self.wald.params[columns]), self.wald.least_df(columns)
        error = np.sqrt(weights @ self.wald.covariance[columns[:, None], columns] @ weights)
        margin, p = float(student_quantile(self.alpha, df) * error), float(student_pvalue(value / error, df))
        return line._replace(kind="estimate", estimate=value, lower=value - margin, upper=value + margin, p=p)


def _is_basis(factor: str) -> bool:
    return factor.partition("(")[0].rpartition(":")[2] in _BASES and "(" in factor


def as_ratio(line: Line) -> Line:
    """The line with its estimate and limits exponentiated."""
    with np.errstate(over="ignore"):
        estimate, lower, upper = np.exp([line.estimate, line.lower, line.upper]).tolist()
    return line._replace(estimate=estimate, lower=lower, upper=upper)


def journal_p(value: float) -> str:
    """A p-value as journals print it: two decimals, and three where it is small or close to 0.05."""
    if math.isnan(value):
        return ""
    if not 0.001 <= value <= 0.99:
        return "<0.001" if value < 0.001 else ">0.99"
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
