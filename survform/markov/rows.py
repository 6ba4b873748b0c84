"""The rows that ``msm`` reads, complete and in order of subject and time, and what a fit keeps of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data import Column
from ..errors import DataError, FormulaError, listed
from ..formula import Design, Sampling
from ..formula.frame.response import surv_arguments
from ..formula.frame.rows import FrameOptions, choose_rows, number_units, read_subset
from ..formula.levels import labels, match, text_levels
from ..formula.rlang.evaluate import Scope
from ..formula.syntax.parser import parse_formula
from ..formula.syntax.plan import plan_formula
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.ties import merge_round_off
from ..results.report.summary import rows_fact
from ..surv.status import censored_first
from .structure import Emissions, Structure

_FORMS = 'Write "state ~ time" for visits, or "Surv(start, stop, to_state) ~ from_state" for stays.'


@dataclass(frozen=True)
class ObservationRows:
    """Rows of the user's data, of which ``position`` gives the place there.

    ``state`` counts from 0, and is −1 where it is hidden behind ``y``. A row that describes a whole stay also
    has its ``span`` and the ``target`` that it ends in, which is its own state if it is censored.
    """

    position: Ints
    subject: Ints
    label: np.ndarray
    time: Floats
    weights: Floats
    state: Ints
    y: Floats | None = None
    span: Floats | None = None
    target: Ints | None = None

    def __getitem__(self, chosen: Ints | Bools) -> "ObservationRows":
        return replace(self, **{name: part[chosen] for name, part in vars(self).items() if part is not None})

    @property
    def first(self) -> Bools:
        """Whether each row is its subject's first."""
        return np.diff(self.subject, prepend=-1) != 0

    @property
    def last(self) -> Bools:
        """Whether each row is its subject's last."""
        return np.diff(self.subject, append=-1) != 0

    def sampling(self, weight_type: str) -> Sampling:
        """The record of these rows, each of which has its subject as its ``id``."""
        return Sampling(len(self.time), self.weights, weight_type, self.first.cumsum() - 1)

    def place(self, row: int | np.intp) -> str:
        """The words that let a user find a row."""
        label = self.label[row]
        shown = int(label) if isinstance(label, float) and label.is_integer() else label
        return f"subject {listed([shown])} at time {self.time[row]:g}"


@dataclass(frozen=True)
class MarkovSample:
    """What was fitted. ``counts`` (of moves) and ``first`` (of first states) are None for hidden states."""

    formula: str
    exact: bool
    unit: str | None
    nobs: int
    n_dropped: int
    nsubjects: int | None
    counts: Floats | None
    first: Floats | None
    #: The subject, weights and subset as they were given, with which `crosscheck` reads the rows again.
    options: FrameOptions
    #: How the weights were read, "frequency" or "sampling"; None without weights.
    weight_type: str | None

    def facts(self, structure: Structure, design: Design) -> list[tuple[str, str]]:
        """The lines that open the summary."""
        fatal = np.array(structure.states, dtype=object)[structure.fatal]
        deaths = f", and the exact time of entering {listed(fatal)}" if len(fatal) else ""
        robust = ", with robust standard errors" * (self.weight_type == "sampling")
        facts = [
            ("Formula:", self.formula),
            ("Covariates:", design.formula if design.column_names else None),
            rows_fact(self.nobs, self.n_dropped),
            ("Subjects:", None if self.nsubjects is None else f"{self.nsubjects:,}"),
            ("Weights:", self.weight_type and f"read as {self.weight_type} weights{robust}"),
            ("Observed:", "every transition" if self.exact else f"at visits{deaths}"),
            ("Time unit:", self.unit),
        ]
        return [(name, text) for name, text in facts if text]


def read_rows(
    formula: str, scope: Scope, options: FrameOptions, structure: Structure, emissions: Emissions | None
) -> tuple[ObservationRows, int, str | None]:
    """The complete rows with some weight, the number of incomplete ones, and the unit of any dates."""
    columns = _columns(formula, scope)
    if options.id is None and "target" not in columns:
        raise DataError("msm needs to know whose visits these are. Give subject=, the name of that column.")
    if isinstance(options.id, str):
        options = options._replace(id=scope.table.column(options.id))
    plan, wanted = plan_formula("~ 1", "r", scope.table.names), read_subset(options.subset, scope)
    used = choose_rows(plan, scope, options, None, list(columns.values()), wanted)
    columns = {role: column.take(used.pick) for role, column in columns.items()}
    position = np.arange(scope.table.size)[used.pick]
    subject, names = number_units(used.id)
    if subject is None or names is None:
        subject, names = np.arange(used.size), position
    values = _read_values(columns, scope.time_unit, structure, emissions)
    weights = np.ones(used.size) if used.weights is None else used.weights
    rows = ObservationRows(position, subject, names[subject], weights=weights, **values)
    # A death on the day of a visit follows it, in whatever order the rows came.
    keys = ((rows.state >= 0) & structure.fatal[rows.state] if rows.span is None else rows.span, rows.time)
    step = np.diff(subject)
    if not ((step > 0) | ((step == 0) & (np.diff(rows.time) > 0))).all():
        rows = rows[np.lexsort((*keys, subject))]
    if rows.span is None and (changed := ~rows.first[1:] & (np.diff(rows.weights) != 0)).any():
        raise DataError(
            f"The weight changes for {rows.place(changed.argmax() + 1)}. Give each subject one weight."
        )
    unit = None if columns["time"].kind == "number" else scope.time_unit
    return rows if weights.all() else rows[rows.weights > 0], used.n_dropped, unit


def _columns(formula: str, scope: Scope) -> dict[str, Column]:
    if not isinstance(formula, str):
        raise FormulaError(f"The formula must be text, not a {type(formula).__name__}. {_FORMS}")
    left, right = parse_formula(formula)
    if left is None or right.kind in ("chain", "group", "literal"):
        raise FormulaError(
            f'msm cannot read {formula!r}. {_FORMS} Covariates go in covariates="~ x", and arithmetic in I().'
        )
    if not left.calls("Surv"):
        return {"state": scope.vector(left), "time": scope.vector(right)}
    arguments, kind = surv_arguments(left, scope)
    if not {"time2", "event"} <= arguments.keys() or kind not in (None, "counting", "mstate"):
        raise FormulaError(f"msm cannot read {left.text}. {_FORMS}")
    nodes = right, arguments["time"], arguments["time2"], arguments["event"]
    columns = dict(zip(("state", "time", "stop", "target"), map(scope.vector, nodes), strict=True))
    if "censored" in arguments:
        target = censored_first(columns["target"], scope.evaluate(arguments["censored"]))
        columns["target"] = replace(target, levels=np.array(["censored", *target.levels[1:]], dtype=object))
    return columns


def _read_values(
    columns: dict[str, Column], unit: str, structure: Structure, emissions: Emissions | None
) -> dict[str, Any]:
    time = np.array(columns["time"].in_unit(unit))
    if "target" in columns:
        state = _states(columns["state"], structure, [])
        target = _states(columns["target"], structure, ["0", "censor", "censored"])
        start, stop = np.split(merge_round_off(np.append(time, columns["stop"].in_unit(unit))), 2)
        target = np.where(target < structure.size, target, state)
        return {"time": start, "state": state, "span": stop - start, "target": target}
    if emissions is None:
        return {"time": merge_round_off(time), "state": _states(columns["state"], structure, [])}
    y = np.array(columns["state"].numbers())
    marked = y[:, None] == emissions.markers
    return {"time": merge_round_off(time), "state": np.where(marked.any(1), marked.argmax(1), -1), "y": y}


def _states(column: Column, structure: Structure, extra: list[str]) -> Ints:
    """Each row's position among the states, followed by those of the ``extra`` labels that are no state."""
    known = [labels(np.array([state]))[0] for state in structure.states]
    codes = match(column, text_levels(known + [label for label in extra if label not in known]))
    if (codes < 0).any():
        raise DataError(
            f"{column.name!r} holds {listed(column.take(codes < 0).distinct(), 5)}, but the states of "
            f"qmatrix are {listed(structure.states)}. Recode it, label qmatrix as a data frame, or for "
            "measurements of hidden states give emissions=."
        )
    return codes.astype(np.intp)
