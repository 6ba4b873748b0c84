"""One design for data that lies in many partitions, learned without bringing their rows together."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ..errors import DataError, UnsupportedError, gathered_warnings
from ..formula.design.design import Design, LearnedCoding
from ..formula.design.variables import apply_variable
from ..formula.frame.model_frame import ModelFrame, assemble
from ..formula.frame.rows import FrameOptions, warn_of_dropped
from ..formula.guards.follow_up import Outcome
from ..formula.rlang.calls import Memory
from ..formula.rlang.evaluate import CONSTANTS
from ..formula.syntax.parser import parse_expression
from ..formula.syntax.plan import plan_formula
from ..formula.syntax.tree import Node, name_node
from .reader import MapPartitions, PartitionReader, learn_levels, numbered_arguments
from .surveys import (
    check_numbering,
    give_warnings,
    merge_inputs,
    merge_strata,
    merge_variable,
    survey_partition,
)

_ROW_OPTIONS = ("weights", "subset", "cluster")


@dataclass(frozen=True)
class Partitioned:
    """A design over all partitions, which is small and can be sent to workers.

    The totals are of the complete rows, those that are not right-censored, and the incomplete rows.
    """

    design: Design
    nobs: int
    nevents: int
    n_dropped: int
    event_label: str
    reader: PartitionReader

    @gathered_warnings()  # The survey has given them.
    def frame(self, partition: Any) -> ModelFrame:
        """The complete rows of one partition, which may be none.

        Strata codes and the reading of the weights are those of the whole data. Round-off ties are not merged,
        since a tie can span partitions: apply `merge_round_off` to the distinct times of all of them.
        """
        coding, scope = self.design.coding, self.reader.scope(partition)
        rows, columns, strata, _ = self.reader.rows(scope, *self.reader.response(scope))
        coded = [apply_variable(*pair, rows.pick) for pair in zip(coding.variables, columns, strict=True)]
        codes = None if coding.strata is None else coding.strata.assign(strata, rows.pick)[rows.pick]
        return assemble(
            self.design, coding.layout().recipes, coded, codes, rows, scope.table, self.reader.options
        )


def columns_read(formula: str, columns: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    """Those ``columns`` that a formula and its ``weights``, ``subset`` and ``cluster`` read.

    If they name something that is nowhere to be found, it is all of them, so that the error can offer the nearest.
    """
    known = {str(column) for column in columns}
    names = set(plan_formula(formula, options.get("engine", "r"), columns).names)
    names.update(name for node in _row_options(options, known) for name in node.names())
    unknown = names.difference(known, options.get("context") or (), CONSTANTS)
    return [column for column in columns if unknown or str(column) in names]


def _row_options(options: Mapping[str, Any], columns: Collection[str]) -> list[Node]:
    texts = [text for text in map(options.get, _ROW_OPTIONS) if isinstance(text, str)]
    return [name_node(text) if text in columns else parse_expression(text) for text in texts]


def learn_partitions(
    formula: str, columns: Sequence[str], map_partitions: MapPartitions, **given: Any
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
    options = FrameOptions(**given)
    if options.engine != "r":
        raise UnsupportedError(f'Partitioned data needs engine="r", not {options.engine!r}.')
    if options.missing == "impute":
        raise UnsupportedError(
            "Partitioned data cannot honour missing='impute'. Fill the cells in first, or fit a sample in memory: "
            "its predictions take a Dask frame."
        )
    for name in _ROW_OPTIONS:
        if not isinstance(given.get(name), str | None):
            raise UnsupportedError(f"With partitioned data, {name} must name a column or be an expression.")
    plan = plan_formula(formula, "r", columns)
    numbered = numbered_arguments([plan.cluster, *_row_options(given, [*map(str, columns)])])
    options = options._replace(supports=set(options.supports) - {"tt", "multistate", "frailty"})
    plan.refuse_unsupported(f"{options.model} on partitioned data", options.supports)
    reader = learn_levels(PartitionReader(plan, options, Memory(), numbered), map_partitions)
    surveys = map_partitions(partial(survey_partition, reader))
    nobs, nevents, n_dropped = np.sum([survey.totals for survey in surveys], axis=0).tolist()
    check_numbering(surveys)
    give_warnings(surveys)
    outcome = reduce(Outcome.plus, [survey.outcome for survey in surveys])
    event_label = outcome.review()
    warn_of_dropped(nobs, n_dropped, sum((survey.gaps for survey in surveys), Counter()))
    surveys = [survey for survey in surveys if survey.totals[0]]
    if not nevents:
        raise DataError(outcome.no_events())
    memory = replace(reader.memory, constants=surveys[0].memory.constants, inputs=merge_inputs(surveys))
    coding = LearnedCoding(
        plan=plan,
        time_unit=options.time_unit,
        memory=memory,
        functions=surveys[0].functions,
        variables=tuple(merge_variable(k, node, surveys) for k, node in enumerate(plan.variables)),
        strata=merge_strata(surveys, plan),
        event_code=reader.event_code,
        signed="negative" in options.supports,
        constant=options.intercept and plan.intercept,
        full_first=options.intercept and not plan.intercept,
    )
    names, terms, _ = coding.layout()
    design = Design(str(formula), "r", names, terms, coding)
    if options.weights is not None:
        counting = all(survey.frequencies for survey in surveys)
        options = options._replace(weight_type="frequency" if counting else "sampling")
    return Partitioned(
        design, nobs, nevents, n_dropped, event_label, replace(reader, memory=memory, options=options)
    )
