"""A fit with a treatment: its arms, its effect within a subgroup, and its tests of interaction."""

import math
from collections.abc import Mapping
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError, UnsupportedError, listed
from ..formula.frame.rows import read_argument
from ..formula.frame.subjects import head_counts
from ..formula.levels import Levels, as_factor, drop_unused, labels
from ..formula.rlang.evaluate import Scope
from ..formula.syntax.parser import parse_expression
from ..formula.syntax.tree import name_node
from ..numerics.arrays.types import Bools, Ints
from ..results.inference.anova import anova
from ..results.inference.coefficients import CoefficientResults
from ..results.report.labels import bare
from ..results.report.publication import Line
from .refits import Refits

#: Numbers with more values than this are a measurement that the user has forgotten to cut.
_MOST_NUMBERS = 30


class Split(NamedTuple):
    """A variable that makes subgroups: its name, its R source, and each fitted row's level, or -1."""

    name: str
    source: str
    levels: list[str]
    codes: Ints

    @property
    def keys(self) -> list[str]:
        """What ``labels`` may rename."""
        return [self.name, *(f"{self.name}={level}" for level in self.levels)]


class Trial:
    """``whole`` is the fit to all the rows. ``notes`` grows with what the other fits need said of them."""

    def __init__(self, refits: Refits, scope: Scope, treatment: str, alpha: float) -> None:
        self.refits, self.alpha, whole = refits, alpha, refits.fit(refits.right)
        self.term = term = _treatment_term(whole, treatment)
        self._alike: dict[str, Any] = {}
        if refits.imputes:
            rows = whole.model._frame.rows
            whole = self._fit(
                refits.right, "", rows[~read_argument(term, "treatment", scope).missing()[rows]]
            )
        self.whole, self.frame = whole, whole.model._frame
        design, self.notes = whole._design, whole._inference_notes()
        lines = whole._term_lines(alpha).of(term)
        references = [k for k, line in enumerate(lines) if line.kind == "reference"]
        #: The arms' levels; none if the treatment is a number.
        self.arms = list(whole._level_counts.levels(design).get(term, ()))
        if len(references) != 1 if self.arms else len(design.terms[term]) > 1 or lines[0].kind == "aliased":
            raise DataError(
                f"{bare(term)!r} has no one effect against one reference in the fit to all the rows. Make the "
                "treatment a factor or a plain number that the other terms and the strata do not determine."
            )
        self.reference = references[0] if self.arms else -1
        self._compared = [k for k, line in enumerate(lines) if k != self.reference and line.n != 0]
        self.arm = np.zeros(len(self.frame.rows), np.intp)
        if self.arms:
            codes = self.frame.level_codes.get(term)
            self.arm = (whole.model.exog[:, design.terms[term][0]] > 0.5 if codes is None else codes).astype(
                np.intp
            )
        # Left to itself, a subgroup could read its weights, or choose its variance, in another way.
        self._alike["weight_type"] = whole._sample.weight_type or "auto"
        if whole._sandwich and "robust" in signature(refits.model).parameters:
            self._alike["robust"] = True
        coded = zip(design.coding.plan.variables, design.coding.variables, strict=True)
        self._levels = {node.text: own.levels for node, own in coded if own.levels is not None}

    def _fit(
        self, right: str, where: str, rows: Ints, levels: Mapping[str, Levels] | None = None
    ) -> CoefficientResults:
        """The fit to these rows of the data, less any of an arm so small that imputation would pool it."""
        subset = np.bincount(rows, minlength=len(self.refits.data)) > 0
        fit = self.refits.fit(right, where, levels, subset=subset, **self._alike)
        frame = fit.model._frame
        if (codes := frame.level_codes.get(self.term)) is None or codes.min() >= 0:
            return fit
        return self._fit(right, where, frame.rows[codes >= 0], levels)

    def arm_name(self, level: str) -> str:
        """An arm by its level, after the column's name if that level is only a code."""
        is_code = level.isdigit() or level in ("TRUE", "FALSE")
        read = self.whole._design.term_columns[self.term]
        name = read[0] if len(read) == 1 and level.isdigit() else bare(self.term)
        return f"{name}={level}" if is_code else level

    def split(self, text: str, scope: Scope) -> Split:
        """The subgroups of a column or an expression."""
        column = read_argument(text, "by", scope)
        node = parse_expression(text) if scope.table.find(text) is None else name_node(text)
        if set(node.names()) & set(self.whole._design.term_columns[self.term]):
            raise DataError(f"by={text!r} reads the treatment's own column. Leave it out of by.")
        factor = drop_unused(as_factor(column).take(self.frame.rows))
        levels = labels(factor.levels)
        if len(levels) < 2:
            raise DataError(
                f"by={text!r} has {f'only the value {listed(levels)}' if levels else 'no value'} in the rows used, "
                "so it makes no subgroups. Leave it out of by."
            )
        if not column.is_coded and len(levels) > _MOST_NUMBERS:
            raise DataError(
                f'by={text!r} has {len(levels):,} values. Cut it, as in "{node.text} >= {levels[len(levels) // 2]}", '
                f'or write "factor({node.text})" if each value is a subgroup.'
            )
        return Split(text, node.text, levels, factor.values)

    def counts(self, rows: Bools) -> list[list[int]]:
        """The subjects and the events of each arm among these rows."""
        frame, size = self.frame, len(self.arms) or 1
        events = np.bincount(self.arm, rows * (frame.response.status > 0) * frame.sampling.counts, size)
        return (
            np.ceil(np.array([head_counts(frame, self.arm, size, rows), events]) - 1e-6).astype(int).tolist()
        )

    def within(self, split: Split, code: int) -> CoefficientResults | None:
        """The fit to one subgroup; None if it has no events, or no rows to compare."""
        rows, where = split.codes == code, f"In the subgroup {split.name}={split.levels[code]}"
        if not self.frame.response.status[rows].any() or (self.arms and np.ptp(self.arm[rows]) == 0):
            return None
        try:
            fit = self._fit(self.refits.right, where, self.frame.rows[rows], self._levels)
        except DataError as error:
            self.notes.append(f"{where}: {error}")
            return None
        usual = self.whole._inference_notes()
        self.notes += [f"{where}: {note}" for note in fit._inference_notes() if note not in usual]
        return fit

    def effects(self, fit: CoefficientResults | None) -> dict[int, Line]:
        """Each arm against the whole trial's reference, by the arm's position."""
        unknown = Line(self.term, "", None, None)
        if fit is None:
            return dict.fromkeys(self._compared, unknown)
        lines = fit._term_lines(self.alpha).of(self.term)
        if not self.arms:
            return {0: lines[-1]}
        found = {line.level: line for line in lines}
        reference = found.get(self.arms[self.reference], unknown)
        if reference.kind != "reference":
            return dict.fromkeys(self._compared, unknown)
        own = {k: found.get(self.arms[k], unknown) for k in self._compared}
        usable = [k for k in own if own[k].kind != "reference" and own[k].against in ("", reference.level)]
        return {k: own[k] if k in usable else unknown for k in own}

    def interaction(self, split: Split, test: str) -> float:
        """The p-value of the treatment's interaction with a variable."""
        variable, where = f"factor({split.source})", f"In the test of {split.name}"
        right = f"({self.refits.right}) + {variable}"
        # Rows that lack the variable are refused or dropped as the user asks, but never filled in.
        rows = self.frame.rows[split.codes >= 0] if self.refits.imputes else self.frame.rows
        fit = self._fit(f"{right} + ({self.term}):{variable}", where, rows)
        factors = fit._design.term_factors
        columns = next(
            list(fit._design.terms[term]) for term in factors if set(factors[term]) == {self.term, variable}
        )
        if not fit._estimated[columns].any():
            return math.nan
        if test == "likelihood":
            return float(anova(self._fit(right, where, rows), fit)["p"].iloc[1])
        if fit._inference.infinite[columns].any():
            remedy = "" if fit._robust else ' Use test="likelihood".'
            self.notes.append(f"{split.name} has no Wald test, as an estimate is infinite.{remedy}")
            return math.nan
        return fit._inference.joint_test(columns).pvalue

    def description(self, arms: list[str], names: Mapping[str, str]) -> list[str]:
        """What the table's effects and counts are."""
        design, counts = self.whole._design, self.whole._level_counts
        notes = [f"The effect is that of one unit of {names.get(self.term, bare(self.term))}."]
        if arms:
            unit = "rows" if counts.start_stop else "subjects"
            notes = [f"Counts are events/{unit}, and effects are against {arms[self.reference]}."]
        if others := [names.get(term, bare(term)) for term in design.terms if term != self.term]:
            notes.append(f"Effects are adjusted for {', '.join(others)}.")
        return notes + self.whole._term_lines(self.alpha).count_notes()


def _treatment_term(fit: CoefficientResults, treatment: str) -> str:
    """The one term that the treatment names, or that reads its column."""
    design, name = fit._design, bare(str(treatment))
    named = [term for term in design.terms if bare(term).replace(" ", "") == name.replace(" ", "")]
    columns = set(design.term_columns[named[0]]) if named else {name}
    terms = [term for term in design.terms if term in named or columns & set(design.term_columns[term])]
    if not terms:
        raise DataError(
            f"treatment={treatment!r} is not in the formula, whose terms are [{listed(map(bare, design.terms), 20)}]. "
            "Add it, or name one of those."
        )
    if len(terms) > 1 or len(design.term_factors[terms[0]]) > 1:
        raise UnsupportedError(
            f"The treatment must be one plain term, but {name!r} enters {listed(map(bare, terms))}. Leave its "
            "interactions out of the formula: subgroups adds those that it tests."
        )
    return terms[0]
