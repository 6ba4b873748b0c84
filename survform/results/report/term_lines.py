"""The lines that each term has in the publication table."""

import math
from typing import NamedTuple

import numpy as np

from ...formula import Design
from ...numerics.arrays.types import Floats, Ints
from ...numerics.inference.tails import student_pvalue, student_quantile
from ..inference.wald import Wald
from .level_counts import LevelCounts

# One coefficient of these bases means nothing by itself.
_BASES = ("ns", "bs", "nsk", "poly", "cr", "cc", "cs")


class Line(NamedTuple):
    """A line of the table. ``kind`` is "estimate", "reference", "overall", "aliased" or "infinite"."""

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


def term_lines(
    term: str, design: Design, wald: Wald, counts: LevelCounts, totals: list[int], alpha: float
) -> list[Line]:
    """A term's lines, on the scale of the coefficients."""
    columns = list(design.terms[term])
    if len(columns) > 1 and any(_is_basis(factor) for factor in design.term_factors[term]):
        return [Line(term, "", *totals, "overall", p=wald.joint_test(columns).pvalue)]
    if term in design.levels and len(design.levels[term]) == len(columns):
        lines = _levels(term, design, counts)
    elif term in design.levels and (
        term in counts.groups or not counts.entangled(term, wald.params[columns])
    ):
        return _comparisons(term, design, wald, counts, alpha)
    elif len(columns) == 1 and design.column_names[columns[0]] == term:
        lines = [Line(term, "", *totals)]
    else:
        lines = [Line(term, design.column_names[j].removeprefix(term) or term, None, None) for j in columns]
    return [
        line if np.isnan(wald.params[j]) else _estimated(line, wald, np.array([j]), np.ones(1), alpha)
        for line, j in zip(lines, columns, strict=True)
    ]


def _levels(term: str, design: Design, counts: LevelCounts) -> list[Line]:
    cells = zip(design.levels[term], counts.rows[term], counts.events[term], strict=True)
    return [Line(term, level or '""', n, events) for level, n, events in cells]


def _comparisons(term: str, design: Design, wald: Wald, counts: LevelCounts, alpha: float) -> list[Line]:
    """Each level against the reference of those that it can be compared with, whatever the contrasts."""
    lines, columns = _levels(term, design, counts), np.array(design.terms[term])
    coding = design.contrasts(term) * ~np.isnan(wald.params[columns])
    groups: dict[int, list[int]] = {}
    for k, group in enumerate(counts.groups.get(term, [0] * len(lines))):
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
            lines[k] = _estimated(line, wald, columns[change != 0], change[change != 0], alpha)
    return lines


def _estimated(line: Line, wald: Wald, columns: Ints, weights: Floats, alpha: float) -> Line:
    """The line with a weighted sum of coefficients, its limits and its p-value."""
    if wald.infinite[columns].any():
        return line._replace(kind="infinite")
    estimate = float(weights @ wald.params[columns])
    error = np.sqrt(weights @ wald.covariance[np.ix_(columns, columns)] @ weights)
    df = wald.least_df(columns)
    margin = float(student_quantile(alpha, df) * error)
    p = float(student_pvalue(estimate / error, df))
    return line._replace(
        kind="estimate", estimate=estimate, lower=estimate - margin, upper=estimate + margin, p=p
    )


def _is_basis(factor: str) -> bool:
    return factor.partition("(")[0].rpartition(":")[2] in _BASES and "(" in factor
