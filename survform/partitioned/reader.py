"""How one partition is read, and the first passes over all, which fix the status coding and the factors' levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data import Column, DataTable
from ..errors import DataError, UnsupportedError, gathered_warnings, listed
from ..formula.design.variables import read_covariates
from ..formula.frame.from_formula import left_side, strata_columns
from ..formula.frame.response import status_factor, surv_arguments
from ..formula.frame.rows import ChosenRows, FrameOptions, choose_rows
from ..formula.guards.spellings import check_spellings
from ..formula.levels import Levels, as_factor, drop_unused, level_counts, union
from ..formula.rlang.calls import VOUCHING, Memory, level_key
from ..formula.rlang.evaluate import BUILT_IN, Scope
from ..formula.syntax.plan import FormulaPlan
from ..formula.syntax.tree import Node
from ..numerics.arrays.types import Bools
from ..surv import Surv, event_code

#: Runs a function on every partition, wherever it lies, and returns the results in a list.
MapPartitions = Callable[[Callable[[Any], Any]], Sequence[Any]]

_DROPPING = ("factor", "ordered", "as.ordered", "droplevels")
#: For each function that takes levels from the data, how many of its unnamed arguments it takes them from.
_LEVEL_ARGUMENTS = dict.fromkeys((*_DROPPING, "as.factor", "addNA", "relevel", "fct_relevel"), 1) | {
    "interaction": None
}
_NUMBERING = ("as.numeric", "as.double", "as.integer")


@dataclass(frozen=True)
class PartitionReader:
    """What every partition is read with."""

    plan: FormulaPlan
    options: FrameOptions
    memory: Memory
    #: The `numbered_arguments` of the options.
    numbered: Sequence[Node]
    event_code: int | None = None

    def scope(self, partition: Any) -> Scope:
        known = self.memory
        memory = Memory({}, dict(known.levels), dict(known.inputs), dict(known.constants), whole=False)
        return Scope(DataTable(partition), self.options.context, self.options.time_unit, memory)

    def response(self, scope: Scope) -> tuple[Surv, Bools | None]:
        return left_side(self.plan, scope, self.options, self.event_code)

    def rows(
        self, scope: Scope, response: Surv, wanted: Bools | None
    ) -> tuple[ChosenRows, list[Column], list[Column], list[tuple[str, bool]]]:
        columns = read_covariates(self.plan.variables, scope)
        strata, styles = strata_columns(self.plan, scope)
        rows = choose_rows(
            self.plan, scope, self.options, response, columns + strata, wanted, merge_ties=False
        )
        return rows, columns, strata, styles


def learn_levels(reader: PartitionReader, map_partitions: MapPartitions) -> PartitionReader:
    """Fix the status coding and the levels of every factor call, innermost first."""
    plan = reader.plan
    if crossed := [node.text for node in plan.variables if node.calls("strata")]:
        raise UnsupportedError(
            f"With partitioned data, {crossed[0]} cannot be in an interaction. Use factor()."
        )
    left = filter(None, [plan.response, status_factor(plan.response)])
    roots = [*plan.variables, *plan.strata, *plan.offsets, *left]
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
        code = event_code(_joined(codes)) if codes else None
        reader = replace(reader, memory=Memory(levels=reader.memory.levels | levels), event_code=code)
        pending = {text: node for text, node in pending.items() if node not in ready}
        if not pending:
            return reader


def numbered_arguments(nodes: Sequence[Node | None]) -> list[Node]:
    """What the options may take the codes of, if it is a factor. Every partition must then give it the same levels.

    Levels are not learned in the options, so a function of ``factor(x)``, and labels for it, are refused.
    """
    calls = [node for root in filter(None, nodes) for node in root.walk() if node.kind == "call"]
    for call in calls:
        if call.value in _LEVEL_ARGUMENTS:
            by_position = "labels" in call.tags and "levels" not in call.tags and call.tags.count("") < 2
        else:
            by_position = any(each.kind == "call" and each.value in _LEVEL_ARGUMENTS for each in call.walk())
        if by_position:
            raise UnsupportedError(
                f"With partitioned data, {call.text} would number the levels of each partition by itself. "
                "Use the column as it is, or add the result to the frame."
            )
    numbering = [call for call in calls if call.value in _NUMBERING or call.value not in BUILT_IN]
    return [arg for call in numbering for arg in call.args]


def _level_arguments(node: Node) -> dict[str, Node]:
    if node.kind != "call" or node.value not in _LEVEL_ARGUMENTS:
        return {}
    if named := {"drop", "exclude", "ifany", "x"}.intersection(node.tags):
        raise UnsupportedError(f"With partitioned data, write {node.text} without {min(named)} =.")
    if node.calls("addNA") and len(node.args) > 1:
        raise UnsupportedError(f"With partitioned data, {node.text} takes one argument.")
    unnamed = [arg for tag, arg in zip(node.tags, node.args, strict=True) if not tag]
    return {level_key(node, k): arg for k, arg in enumerate(unnamed[: _LEVEL_ARGUMENTS[str(node.value)]])}


@gathered_warnings()  # The survey meets them again.
def _levels_seen(
    reader: PartitionReader, calls: list[Node], partition: Any
) -> tuple[dict[str, Column], Column | None]:
    """For each argument a column with one row for each value seen, and the same for a numeric status."""
    scope = reader.scope(partition)
    seen = {
        key: _distinct(scope.evaluate(arg)) for node in calls for key, arg in _level_arguments(node).items()
    }
    if reader.plan.response is None:
        return seen, None
    arguments, kind = surv_arguments(reader.plan.response, scope)
    coded = "event" in arguments and "censored" not in arguments and kind != "interval"
    status = scope.vector(arguments["event"]) if coded else None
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
    levels = same_levels([part.levels for part in declared], declared[0].name)
    used = _joined(declared)
    keeps = call.value not in _DROPPING or (call.calls("as.ordered") and used.ordered)
    return levels if keeps else drop_unused(used).levels


def _joined(parts: list[Column]) -> Column:
    return replace(parts[0], values=np.concatenate([part.values for part in parts]))


def same_levels(parts: list[Levels], name: str) -> Levels:
    """The categories that every partition declares; refuses different ones."""
    for levels in parts:
        if not np.array_equal(levels, parts[0]):
            raise DataError(
                f"The categories of {name!r} differ between partitions: {listed(parts[0])} and {listed(levels)}. "
                "Give them all the same ones (in Dask, with categorize()), or hold the column as text."
            )
    return parts[0]
