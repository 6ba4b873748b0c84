"""A formula and data, turned into the checked rows that a model fits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Column, check_time_unit
from ..errors import DataError, FormulaError
from ..numerics.arrays import Bools, Floats, Ints
from ..surv import Surv
from .calls import Memory
from .coding import Exog, Piece, sources_of
from .design import Block, Coding, Design
from .evaluate import Scope
from .grouping import Grouping, group_rows
from .levels import Levels, as_factor
from .plan import Plan, plan_formula
from .response import check_kind, no_events_message, read_response
from .rows import Options, Rows, check_overlaps, choose_rows, describe_gaps, number_units, read_subset
from .screening import check_spellings
from .table import Table
from .variables import learn_variable, read_covariates

_NO_EXOG = Exog((), (), 0, None)


class FixedFormula(str):
    """A formula that carries the levels of its factors; see `fix_levels`."""

    levels: Mapping[str, Levels]

    def __new__(cls, text: str, levels: Mapping[str, Levels] | None = None) -> "FixedFormula":
        formula = super().__new__(cls, text)
        formula.levels = levels or {}
        return formula


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The rows that a model uses. Only ``exog`` can refer to the user's data; the rest are private copies.

    Attributes
    ----------
    response : Surv
        With round-off ties merged. None in a `covariate_frame`.
    exog : Exog
        The design matrix, built on demand.
    weights, offset : ndarray or None
    strata, cluster, id : ndarray of int or None
        Codes from 0, with none unused.
    cluster_labels, id_labels : ndarray or None
        The value behind each code.
    rows : ndarray of int
        The positions of the rows in the data; ``index`` has their labels.
    n_dropped : int
        Incomplete rows, not counting those outside ``subset``.
    arguments : dict
        For each of weights, subset, id and cluster that was given: its text, or ``"<array>"``.
    level_codes : dict
        For each term in ``design.levels``, each row's position in those levels.
    """

    response: Surv
    exog: Exog
    weights: Floats | None
    offset: Floats | None
    strata: Ints | None
    cluster: Ints | None
    id: Ints | None
    cluster_labels: Levels | None
    id_labels: Levels | None
    rows: Ints
    n_dropped: int
    design: Design
    arguments: dict[str, str]
    level_codes: dict[str, Ints]
    data_index: pd.Index = field(repr=False)

    @cached_property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        return self.data_index if len(self.rows) == len(self.data_index) else self.data_index[self.rows]

    def without_exog(self) -> "ModelFrame":
        """The frame with no reference to the user's columns."""
        return replace(self, exog=_NO_EXOG)


def model_frame(
    formula: str,
    data: Any,
    *,
    model: str,
    supports: Collection[str],
    intercept: bool = False,
    weights: Any = None,
    subset: Any = None,
    id: Any = None,
    cluster: Any = None,
    missing: str = "drop",
    engine: str = "r",
    context: Mapping[str, Any] | None = None,
    time_unit: str = "days",
) -> ModelFrame:
    """Evaluate a survival formula: R's ``model.frame`` and ``model.matrix``.

    Parameters
    ----------
    model : str
        The model's name, for messages.
    supports : collection of str
        What the model honours, of "strata", "cluster", "offset", "tt", "right", "counting", "left",
        "interval", "multistate" and "negative" (response values). The rest is refused by name.
    intercept : bool
        Whether to keep an ``(Intercept)`` column unless the formula has ``- 1``. If False, factors are coded
        as if there were one, whatever the formula says.
    weights, subset, id, cluster : column name, expression or array, optional

    Examples
    --------
    >>> data = {"time": [5, 8, 9], "died": [1, 0, 1], "arm": ["b", "a", "b"]}
    >>> frame = model_frame("Surv(time, died) ~ arm", data, model="coxph", supports={"right"})
    >>> frame.design.column_names, frame.exog.column(0)
    (('armb',), array([1., 0., 1.]))
    """
    options = Options(model, supports, weights, subset, id, cluster, missing)
    plan, scope = open_formula(formula, data, engine, context, time_unit)
    plan.refuse_unsupported(model, supports)
    wanted = read_subset(subset, scope)
    response = left_side(plan, scope, options, wanted)
    frame = build_frame(formula, engine, plan, scope, options, response, wanted, intercept)
    if not np.count_nonzero(frame.response.status):
        raise DataError(no_events_message(plan.response, scope, response.event_label))
    return frame


def covariate_frame(
    formula: str,
    data: Any,
    *,
    model: str,
    supports: Collection[str] = (),
    intercept: bool = False,
    weights: Any = None,
    subset: Any = None,
    id: Any = None,
    cluster: Any = None,
    missing: str = "drop",
    engine: str = "r",
    context: Mapping[str, Any] | None = None,
    time_unit: str = "days",
) -> ModelFrame:
    """As `model_frame` for a formula with no left side, such as ``"~ age"``; ``response`` is None."""
    options = Options(model, supports, weights, subset, id, cluster, missing)
    plan, scope = open_formula(formula, data, engine, context, time_unit)
    plan.refuse_unsupported(model, supports)
    if plan.response is not None:
        raise FormulaError(f'The covariates of {model} take no left side. Write "~ {plan.right.text}".')
    return build_frame(formula, engine, plan, scope, options, None, read_subset(subset, scope), intercept)


def open_formula(
    formula: str, data: Any, engine: str, context: Mapping[str, Any] | None, time_unit: str
) -> tuple[Plan, Scope]:
    """The plan of a formula, and the scope to evaluate it in."""
    check_time_unit(time_unit)
    table = Table(data)
    memory = Memory(levels=dict(formula.levels)) if isinstance(formula, FixedFormula) else None
    plan = plan_formula(formula, engine, table.names)
    table.read_ahead(plan.names)
    return plan, Scope(table, context, time_unit, memory)


def left_side(
    plan: Plan, scope: Scope, options: Options, wanted: Bools | None, event_code: int | None = None
) -> Surv:
    """The response at all rows, of a kind that the model fits."""
    if plan.response is None:
        raise FormulaError(f"{options.model} needs a response, as in Surv(time, status) ~ age.")
    signed = "negative" in options.supports
    response = read_response(plan.response, scope, signed=signed, wanted=wanted, event_code=event_code)
    check_kind(response, options.model, options.supports)
    return response


def build_frame(
    formula: str,
    engine: str,
    plan: Plan,
    scope: Scope,
    options: Options,
    response: Surv | None,
    wanted: Bools | None,
    intercept: bool,
    ready: tuple[Block, list[Column], bool] | None = None,
) -> ModelFrame:
    """Learn the design, and code the complete rows. ``ready`` is a block, its columns and its intercept."""
    if plan.python is not None:
        from .python_engines import PythonBlock

        usable = np.ones(scope.table.size, dtype=bool) if response is None else ~response.missing
        ready = PythonBlock.learn(
            engine, plan, scope, intercept, usable if wanted is None else usable & wanted
        )
    block, outside, constant = ready or (None, [], plan.intercept)
    columns = read_covariates(plan.variables, scope)
    strata, styles = strata_columns(plan, scope)
    rows = choose_rows(plan, scope, options, response, [*columns, *outside, *strata], wanted)
    check_some_rows(rows, scope.table, wanted)
    learned = [
        learn_variable(column, node, rows.pick, scope.memory.levels)
        for column, node in zip(columns, plan.variables, strict=True)
    ]
    codes, grouping = learn_groups(strata, styles, rows)
    coding = Coding(
        plan=plan,
        time_unit=scope.time_unit,
        memory=scope.memory,
        functions=scope.functions,
        variables=tuple(variable for variable, _ in learned),
        strata=grouping,
        event_code=None if response is None else response.event_code,
        signed="negative" in options.supports,
        constant=intercept and constant,
        full_first=intercept and not constant,
        block=block,
    )
    names, terms, recipes = coding.layout()
    design = Design(str(formula), engine, names, terms, coding)
    return assemble(
        design, recipes, [*(column for _, column in learned), *outside], codes, rows, scope.table, options
    )


def strata_columns(plan: Plan, scope: Scope) -> tuple[list[Column], list[tuple[str, bool]]]:
    """The arguments of every ``strata()``, and the style of each one's labels."""
    terms = [scope.strata_arguments(node) for node in plan.strata]
    return [each for columns, _ in terms for each in columns], [
        each for _, styles in terms for each in styles
    ]


def learn_groups(
    columns: Sequence[Column], styles: Sequence[tuple[str, bool]], rows: Rows
) -> tuple[Ints | None, Grouping | None]:
    """Each used row's stratum or group, and the grouping."""
    if not columns:
        return None, None
    codes, grouping = group_rows([as_factor(column) for column in columns], styles, rows.pick)
    for column, part, used in zip(columns, grouping.parts, grouping.combinations, strict=True):
        if column.kind == "text":
            check_spellings(column.name, part.levels[np.bincount(used).nonzero()[0]].tolist())
    return codes, grouping


def check_some_rows(rows: Rows, table: Table, wanted: Bools | None) -> None:
    """Refuse to go on with nothing to fit."""
    if rows.size == 0:
        cause = describe_gaps(rows.gaps, wanted, table.index) or (
            "subset keeps none." if table.size else "The data is empty."
        )
        raise DataError(f"There are no complete rows to fit. {cause}")
    if rows.weights is not None and not rows.weights.any():
        raise DataError("Every weight is zero. At least one row needs a positive weight.")


def assemble(
    design: Design,
    recipes: Sequence[tuple[Piece, ...]],
    columns: Sequence[Column],
    strata: Ints | None,
    rows: Rows,
    table: Table,
    options: Options,
) -> ModelFrame:
    """The frame of these rows, from columns that are in the design's coding."""
    some = None if isinstance(rows.pick, slice) else rows.pick
    sources = [source for column in columns for source in sources_of(column)]
    subjects, id_labels = number_units(rows.id)
    cluster, cluster_labels = number_units(rows.cluster)
    if subjects is not None and id_labels is not None and rows.response is not None:
        check_overlaps(rows.response, subjects, id_labels)
    return ModelFrame(
        response=rows.response,  # type: ignore[arg-type]
        exog=Exog(recipes, sources, rows.size, some),
        weights=rows.weights,
        offset=rows.offset,
        strata=strata,
        cluster=cluster,
        id=subjects,
        cluster_labels=cluster_labels,
        id_labels=id_labels,
        rows=np.arange(rows.size) if some is None else some,
        n_dropped=rows.n_dropped,
        design=design,
        arguments=options.given(),
        level_codes=_level_codes(design, columns, rows.pick),
        data_index=table.index,
    )


def _level_codes(design: Design, columns: Sequence[Column], pick: Ints | slice) -> dict[str, Ints]:
    nodes, block = design.coding.plan.variables, design.coding.block
    codes: dict[str, Ints] = {
        node.text: column.values[pick].astype(np.int16)
        for node, column in zip(nodes, columns, strict=False)
        if column.is_coded and node.text in design.terms
    }
    if block is not None:
        for label in block.levels():
            indicators = (columns[len(nodes) + j].values[pick] for j in block.terms[label])
            codes[label] = np.asarray(sum(k * each for k, each in enumerate(indicators, 1)), dtype=np.int16)
    return codes
