"""A formula and data, turned into the checked rows that a model fits."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...data import Column, check_time_unit
from ...data.table import DataTable
from ...errors import DataError, FormulaError
from ...numerics.arrays.types import Bools, Ints
from ...surv import Surv
from ..design.design import Design
from ..design.learned import LearnedCoding, OutsideColumns
from ..design.variables import learn_variable, read_covariates
from ..guards.spellings import check_spellings
from ..levels import Levels, as_factor
from ..rlang.calls import Memory
from ..rlang.evaluate import Scope
from ..rlang.strata import Grouping, group_rows
from ..syntax.plan import FormulaPlan, plan_formula
from .model_frame import ModelFrame, assemble
from .response import check_kind, read_outcome, read_response, review_time
from .rows import ChosenRows, FrameOptions, choose_rows, describe_gaps, read_subset


class FixedFormula(str):
    """A formula that carries the levels of its factors; see `fix_levels`."""

    levels: Mapping[str, Levels]

    def __new__(cls, text: str, levels: Mapping[str, Levels] | None = None) -> "FixedFormula":
        formula = super().__new__(cls, text)
        formula.levels = levels or {}
        return formula


def model_frame(
    formula: str,
    data: Any,
    *,
    model: str,
    supports: Collection[str],
    intercept: bool = False,
    weights: Any = None,
    weight_type: str = "auto",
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
    options = FrameOptions(model, supports, weights, subset, id, cluster, missing, weight_type)
    plan, scope = open_formula(formula, data, engine, context, time_unit)
    plan.refuse_unsupported(model, supports)
    wanted = read_subset(subset, scope)
    response = left_side(plan, scope, options, wanted)
    frame = build_frame(formula, engine, plan, scope, options, response, wanted, intercept)
    if not np.count_nonzero(frame.response.status):
        raise DataError(read_outcome(plan.response, scope, response).no_events())
    return frame


def covariate_frame(
    formula: str,
    data: Any,
    *,
    model: str,
    supports: Collection[str] = (),
    intercept: bool = False,
    weights: Any = None,
    weight_type: str = "auto",
    subset: Any = None,
    id: Any = None,
    cluster: Any = None,
    missing: str = "drop",
    engine: str = "r",
    context: Mapping[str, Any] | None = None,
    time_unit: str = "days",
) -> ModelFrame:
    """As `model_frame` for a formula with no left side, such as ``"~ age"``; ``response`` is None."""
    options = FrameOptions(model, supports, weights, subset, id, cluster, missing, weight_type)
    plan, scope = open_formula(formula, data, engine, context, time_unit)
    plan.refuse_unsupported(model, supports)
    if plan.response is not None:
        raise FormulaError(f'The covariates of {model} take no left side. Write "~ {plan.right.text}".')
    return build_frame(formula, engine, plan, scope, options, None, read_subset(subset, scope), intercept)


def open_formula(
    formula: str, data: Any, engine: str, context: Mapping[str, Any] | None, time_unit: str
) -> tuple[FormulaPlan, Scope]:
    """The plan of a formula, and the scope to evaluate it in."""
    check_time_unit(time_unit)
    table = DataTable(data)
    memory = Memory(levels=dict(formula.levels)) if isinstance(formula, FixedFormula) else None
    plan = plan_formula(formula, engine, table.names)
    table.read_ahead(plan.names)
    return plan, Scope(table, context, time_unit, memory)


def left_side(
    plan: FormulaPlan,
    scope: Scope,
    options: FrameOptions,
    wanted: Bools | None,
    event_code: int | None = None,
) -> Surv:
    """The response at all rows, of a kind that the model fits."""
    if plan.response is None:
        raise FormulaError(f"{options.model} needs a response, as in Surv(time, status) ~ age.")
    signed, multistate = "negative" in options.supports, "multistate" in options.supports
    response = read_response(
        plan.response, scope, signed=signed, wanted=wanted, event_code=event_code, multistate=multistate
    )
    check_kind(response, options.model, options.supports)
    review_time(plan.response, scope, response, plan.covariates)
    return response


def build_frame(
    formula: str,
    engine: str,
    plan: FormulaPlan,
    scope: Scope,
    options: FrameOptions,
    response: Surv | None,
    wanted: Bools | None,
    intercept: bool,
    ready: tuple[OutsideColumns, list[Column], bool] | None = None,
) -> ModelFrame:
    """Learn the design, and code the complete rows. ``ready`` is a block, its columns and its intercept."""
    if plan.python is not None:
        from ..engines.python_terms import PythonBlock

        usable = np.ones(scope.table.size, dtype=bool) if response is None else ~response.missing
        ready = PythonBlock.learn(
            engine, plan, scope, intercept, usable if wanted is None else usable & wanted
        )
        if response is not None:
            review_time(plan.response, scope, response, set().union(*ready[0].reads.values()))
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
    coding = LearnedCoding(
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


def strata_columns(plan: FormulaPlan, scope: Scope) -> tuple[list[Column], list[tuple[str, bool]]]:
    """The arguments of every ``strata()``, and the style of each one's labels."""
    terms = [scope.strata_arguments(node) for node in plan.strata]
    return [each for columns, _ in terms for each in columns], [
        each for _, styles in terms for each in styles
    ]


def learn_groups(
    columns: Sequence[Column], styles: Sequence[tuple[str, bool]], rows: ChosenRows
) -> tuple[Ints | None, Grouping | None]:
    """Each used row's stratum or group, and the grouping."""
    if not columns:
        return None, None
    codes, grouping = group_rows([as_factor(column) for column in columns], styles, rows.pick)
    for column, part, used in zip(columns, grouping.parts, grouping.combinations, strict=True):
        if column.kind == "text":
            check_spellings(column.name, part.levels[np.bincount(used).nonzero()[0]].tolist())
    return codes, grouping


def check_some_rows(rows: ChosenRows, table: DataTable, wanted: Bools | None) -> None:
    """Refuse to go on with nothing to fit."""
    if rows.size == 0:
        cause = describe_gaps(rows.gaps, wanted, table.index) or (
            "subset keeps none." if table.size else "The data is empty."
        )
        raise DataError(f"There are no complete rows to fit. {cause}")
    if rows.weights is not None and not rows.weights.any():
        raise DataError("Every weight is zero. At least one row needs a positive weight.")
