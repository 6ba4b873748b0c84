"""One design for data that lies in many partitions, learned without bringing their rows together."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..columns import KIND_WORDS, Column
from ..errors import DataError, UnsupportedError, listed
from ..numerics.arrays import Ints
from ..surv import event_code
from .assembly import ModelFrame, assemble
from .calls import VOUCHING, Memory, level_key
from .coding import Variable
from .design import Coding, Design
from .evaluate import Scope
from .frames import left_side, strata_columns
from .grouping import Grouping, combine, group_rows
from .levels import Levels, as_factor, drop_unused, find_levels, level_counts, text_levels, union
from .plan import Plan, plan_formula
from .response import surv_arguments
from .rows import Options, Rows, choose_rows, read_subset
from .screening import check_text_covariate
from .spellings import check_spellings
from .table import Table
from .tree import Node
from .variables import apply_variable, read_covariates

#: Runs a function on every partition, wherever it lies, and returns the results in a list.
MapPartitions = Callable[[Callable[[Any], Any]], Sequence[Any]]

_DROPPING = ("factor", "ordered", "as.ordered", "droplevels")
#: For each function that takes levels from the data, how many of its unnamed arguments it takes them from.
_LEVEL_ARGUMENTS = dict.fromkeys((*_DROPPING, "as.factor", "addNA", "relevel"), 1) | {"interaction": None}


@dataclass(frozen=True)
class _Reader:
    """What every partition is read with."""

    plan: Plan
    options: Options
    context: Mapping[str, Any] | None
    time_unit: str
    memory: Memory
    event_code: int | None = None

    def scope(self, partition: Any) -> Scope:
        known = self.memory
        memory = Memory({}, dict(known.levels), dict(known.inputs), dict(known.constants), whole=False)
        return Scope(Table(partition), self.context, self.time_unit, memory)

    def rows(self, scope: Scope) -> tuple[Rows, list[Column], list[Column], list[tuple[str, bool]]]:
        wanted = read_subset(self.options.subset, scope)
        response = left_side(self.plan, scope, self.options, wanted, self.event_code, whole=False)
        columns = read_covariates(self.plan.variables, scope)
        strata, styles = strata_columns(self.plan, scope)
        rows = choose_rows(
            self.plan, scope, self.options, response, columns + strata, wanted, merge_ties=False
        )
        return rows, columns, strata, styles


@dataclass(frozen=True)
class Partitioned:
    """A design over all partitions, with their totals. It is small, and can be sent to workers.

    Attributes
    ----------
    design : Design
    nobs, nevents, n_dropped : int
        Complete rows, those that are not right-censored, and incomplete rows.
    """

    design: Design
    nobs: int
    nevents: int
    n_dropped: int
    reader: _Reader

    def frame(self, partition: Any) -> ModelFrame:
        """The complete rows of one partition, which may be none.

        Strata codes are those of the whole data. Round-off ties are not merged, since a tie can span
        partitions: apply `merge_round_off` to the distinct times of all of them.
        """
        coding, scope = self.design.coding, self.reader.scope(partition)
        rows, columns, strata, _ = self.reader.rows(scope)
        used = np.zeros(scope.table.size, dtype=bool)
        used[rows.pick] = True
        coded = [apply_variable(*pair, used) for pair in zip(coding.variables, columns, strict=True)]
        codes = None if coding.strata is None else coding.strata.assign(strata, used)[rows.pick]
        return assemble(
            self.design, coding.layout().recipes, coded, codes, rows, scope.table, self.reader.options
        )


class _Survey(NamedTuple):
    """What one partition tells of the whole."""

    totals: tuple[int, int, int]
    variables: list[Variable]
    text_counts: list[Ints | None]
    strata: Grouping | None
    strata_kinds: list[str]
    memory: Memory
    functions: dict[str, Any]


def learn_partitions(
    formula: str,
    columns: Sequence[str],
    map_partitions: MapPartitions,
    *,
    model: str,
    supports: Collection[str],
    intercept: bool = False,
    weights: str | None = None,
    subset: str | None = None,
    missing: str = "drop",
    engine: str = "r",
    context: Mapping[str, Any] | None = None,
    time_unit: str = "days",
) -> Partitioned:
    """The design that `model_frame` would learn from all partitions together.

    It passes over the data twice, and once more for each nesting of a factor in a factor. Only levels and
    counts come back from the partitions.

    Examples
    --------
    >>> parts = [{"t": [1, 2], "d": [2, 1], "g": ["b", "b"]}, {"t": [3], "d": [1], "g": ["a"]}]
    >>> whole = learn_partitions(
    ...     "Surv(t, d) ~ g", ["t", "d", "g"], lambda f: [f(p) for p in parts], model="coxph", supports={"right"}
    ... )
    >>> whole.design.column_names, whole.nevents
    (('gb',), 1)
    """
    if engine != "r":
        raise UnsupportedError(f'Partitioned data needs engine="r", not {engine!r}.')
    for name, value in (("weights", weights), ("subset", subset)):
        if not isinstance(value, str | None):
            raise UnsupportedError(f"With partitioned data, {name} must name a column or be an expression.")
    plan = plan_formula(formula, engine, columns)
    plan.refuse_unsupported(model, set(supports) - {"cluster", "tt"})
    options = Options(model, set(supports) - {"multistate"}, weights, subset, missing=missing)
    reader = _learn_levels(_Reader(plan, options, context, time_unit, Memory()), map_partitions)
    surveys = map_partitions(partial(_survey, reader))
    nobs, nevents, n_dropped = np.sum([survey.totals for survey in surveys], axis=0).tolist()
    surveys = [survey for survey in surveys if survey.totals[0]]
    if not nevents:
        raise DataError(f"There are no events in the {nobs:,} complete rows. Check what marks an event.")
    memory = replace(reader.memory, constants=surveys[0].memory.constants, inputs=_merge_inputs(surveys))
    coding = Coding(
        plan=plan,
        time_unit=time_unit,
        memory=memory,
        functions=surveys[0].functions,
        variables=tuple(_merge_variable(k, node, surveys) for k, node in enumerate(plan.variables)),
        strata=_merge_strata(surveys, plan),
        event_code=reader.event_code,
        signed="negative" in supports,
        constant=intercept and plan.intercept,
        full_first=intercept and not plan.intercept,
    )
    names, terms, _ = coding.layout()
    design = Design(str(formula), engine, names, terms, coding)
    return Partitioned(design, nobs, nevents, n_dropped, replace(reader, memory=memory))


def _learn_levels(reader: _Reader, map_partitions: MapPartitions) -> _Reader:
    """Fix the status coding and the levels of every factor call, innermost first."""
    plan = reader.plan
    if crossed := [node.text for node in plan.variables if node.calls("strata")]:
        raise UnsupportedError(
            f"With partitioned data, {crossed[0]} cannot be in an interaction. Use factor()."
        )
    roots = [*plan.variables, *plan.strata, *plan.offsets, *([plan.response] if plan.response else [])]
    pending = {node.text: node for root in roots for node in root.walk() if _level_arguments(node)}
    while True:
        ready = [
            node for node in pending.values() if sum(inner.text in pending for inner in node.walk()) == 1
        ]
        found = map_partitions(partial(_levels_seen, reader, ready))
        levels = {
            key: _merge_levels([seen[key] for seen, _ in found], node)
            for node in ready
            for key in _level_arguments(node)
        }
        codes = [status for _, status in found if status is not None]
        code = (
            event_code(replace(codes[0], values=np.concatenate([each.values for each in codes])))
            if codes
            else None
        )
        reader = replace(reader, memory=Memory(levels=reader.memory.levels | levels), event_code=code)
        pending = {text: node for text, node in pending.items() if node not in ready}
        if not pending:
            return reader


def _level_arguments(node: Node) -> dict[str, Node]:
    if node.kind != "call" or node.value not in _LEVEL_ARGUMENTS:
        return {}
    if named := {"drop", "exclude", "ifany", "x"}.intersection(node.tags):
        raise UnsupportedError(f"With partitioned data, write {node.text} without {min(named)} =.")
    if node.calls("addNA") and len(node.args) > 1:
        raise UnsupportedError(f"With partitioned data, {node.text} takes one argument.")
    unnamed = [arg for tag, arg in zip(node.tags, node.args, strict=True) if not tag]
    return {level_key(node, k): arg for k, arg in enumerate(unnamed[: _LEVEL_ARGUMENTS[str(node.value)]])}


def _levels_seen(
    reader: _Reader, calls: list[Node], partition: Any
) -> tuple[dict[str, Column], Column | None]:
    """For each argument a column with one row for each value seen, and the same for a numeric status."""
    scope = reader.scope(partition)
    seen = {
        key: _distinct(scope.evaluate(arg)) for node in calls for key, arg in _level_arguments(node).items()
    }
    if reader.plan.response is None:
        return seen, None
    arguments, kind = surv_arguments(reader.plan.response, scope)
    status = scope.vector(arguments["event"]) if "event" in arguments and kind != "interval" else None
    if status is None or status.kind != "number" or status.missing().all():
        return seen, None
    return seen, replace(status, values=np.unique(status.values)[:20])


def _distinct(column: Column) -> Column:
    factor = as_factor(column)
    return replace(factor, kind=column.kind, values=np.flatnonzero(level_counts(factor)))


def _merge_levels(parts: list[Column], call: Node) -> Levels:
    declared = [part for part in parts if part.kind == "factor"]
    if not declared:
        levels = union([part.levels for part in parts])
        if levels.dtype == object and call.value not in VOUCHING:
            check_spellings(parts[0].name, levels.tolist())
        return levels
    levels = _same_levels([part.levels for part in declared], declared[0].name)
    used = replace(declared[0], values=np.concatenate([part.values for part in declared]))
    keeps = call.value not in _DROPPING or (call.calls("as.ordered") and used.ordered)
    return levels if keeps else drop_unused(used).levels


def _same_levels(parts: list[Levels], name: str) -> Levels:
    for levels in parts:
        if not np.array_equal(levels, parts[0]):
            raise DataError(
                f"The categories of {name!r} differ between partitions: {listed(parts[0])} and {listed(levels)}. "
                "Give them all the same ones (in Dask, with categorize()), or hold the column as text."
            )
    return parts[0]


def _survey(reader: _Reader, partition: Any) -> _Survey:
    scope = reader.scope(partition)
    rows, columns, strata, styles = reader.rows(scope)
    assert rows.response is not None
    return _Survey(
        totals=(rows.size, int(np.count_nonzero(rows.response.status)), rows.n_dropped),
        variables=[
            Variable(each.levels if each.is_coded else None, each.ordered, each.suffixes) for each in columns
        ],
        text_counts=[level_counts(each.take(rows.pick)) if each.kind == "text" else None for each in columns],
        strata=group_rows([as_factor(each) for each in strata], styles, rows.pick)[1] if strata else None,
        strata_kinds=[each.kind for each in strata],
        memory=Memory(inputs=scope.memory.inputs, constants=scope.memory.constants),
        functions=scope.functions,
    )


def _merge_inputs(surveys: Sequence[_Survey]) -> dict[str, Column]:
    inputs = surveys[0].memory.inputs
    for name, first in inputs.items():
        others = [survey.memory.inputs[name] for survey in surveys]
        if len(kinds := {KIND_WORDS[each.kind] for each in others}) > 1:
            raise DataError(f"{name!r} holds {' in some partitions and '.join(sorted(kinds))} in others.")
        if first.kind == "factor":
            _same_levels([each.levels for each in others], name)
    return inputs


def _merge_variable(position: int, node: Node, surveys: Sequence[_Survey]) -> Variable:
    if surveys[0].text_counts[position] is None:
        return surveys[0].variables[position]
    counts: dict[str, int] = {}
    for survey in surveys:
        words, numbers = survey.variables[position].levels, survey.text_counts[position]
        assert words is not None and numbers is not None
        for word, count in zip(words[numbers > 0].tolist(), numbers[numbers > 0].tolist(), strict=True):
            counts[word] = counts.get(word, 0) + count
    if node.kind == "name":
        check_text_covariate(str(node.value), list(counts), np.array(list(counts.values())))
    return Variable(union([text_levels(list(counts))]))


def _merge_strata(surveys: Sequence[_Survey], plan: Plan) -> Grouping | None:
    groupings = [survey.strata for survey in surveys if survey.strata is not None]
    if not groupings:
        return None
    parts, codes = [], []
    for k, (first, kind) in enumerate(zip(groupings[0].parts, surveys[0].strata_kinds, strict=True)):
        own = [grouping.parts[k].levels for grouping in groupings]
        levels = first.levels if kind == "factor" else union(own)
        if kind == "text":
            check_spellings(" + ".join(node.text for node in plan.strata), levels.tolist())
        parts.append(first._replace(levels=levels))
        used = np.concatenate([grouping.parts[k].levels[grouping.combinations[k]] for grouping in groupings])
        codes.append(find_levels(used, levels))
    return Grouping(tuple(parts), combine(codes)[1])
