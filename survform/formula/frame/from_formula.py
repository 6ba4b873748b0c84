"""A formula and data, turned into the checked rows that a model fits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data import Column, DataTable, check_time_unit
from ...errors import DataError, FormulaError
from ...numerics.arrays.types import Bools, Ints
from ...surv import Surv
from ..design.design import Design, LearnedCoding, OutsideColumns
from ..design.variables import learn_variable, read_covariates, screen_text
from ..guards.frame_names import check_frame_names
from ..guards.spellings import check_spellings
from ..imputation.learning import LearningRows, learn_imputation
from ..imputation.raw_columns import read_raw_columns
from ..levels import Levels, as_factor
from ..rlang.calls import Memory
from ..rlang.evaluate import Scope
from ..rlang.strata import Grouping, group_rows
from ..syntax.plan import FormulaPlan, plan_formula
from ..syntax.tree import Node
from .frailty import learn_frailty, read_groups
from .model_frame import ModelFrame, assemble, read_sampling
from .response import check_kind, read_outcome, read_response, review_time
from .rows import ChosenRows, FrameOptions, choose_rows, describe_gaps, read_subset


class FixedFormula(str):
    """A formula that carries the levels of its factors; see `fix_levels`."""

    levels: Mapping[str, Levels]
    ignored: Collection[int]
    #: The columns that other fits to the same frame have read already.
    table: DataTable | None = None

    def __new__(
        cls, text: str, levels: Mapping[str, Levels] | None = None, ignored: Collection[int] = ()
    ) -> "FixedFormula":
        formula = super().__new__(cls, text)
        formula.levels, formula.ignored = levels or {}, ignored
        return formula


def fix_levels(formula: str, data: Any, ignored: Collection[int] = (), **given: Any) -> FixedFormula:
    """The formula, carrying the levels that its factors have in all of ``data``.

    Fit it, in place of the text, to any part of the data. A level that the part lacks is then a column of
    zeros, and rows that have it can be predicted. Knots, centres and cut points still come from the part.
    The variables that imputation ``ignored`` stay so: a resample repeats an identifier, which is still no factor.

    Examples
    --------
    >>> fixed = fix_levels("~ factor(dose)", {"dose": [1, 2, 3]})
    >>> covariate_frame(fixed, {"dose": [1, 2]}, model="example").design.column_names
    ('factor(dose)2', 'factor(dose)3')
    """
    plan, scope, options = open_formula(formula, data, model="fix_levels", **given)
    levels: dict[str, Levels] = {}
    if options.missing == "impute":
        read_raw_columns(plan.variables, scope)
    for node in (node for k, node in enumerate(plan.variables) if k not in ignored):
        column = scope.variable(node)
        if (column.kind == "text" or node.calls("strata")) and not learns(node, scope.memory):
            if node.kind == "name":
                screen_text(column, slice(None), shrunk=options.missing == "impute")
            levels[node.text] = as_factor(column).levels
        for inner in node.walk():
            if inner.kind == "call" and not learns(inner, scope.memory):
                levels |= scope.memory.levels_of(inner)
    if plan.python is not None:
        from ..engines.python_terms import categorical_columns

        levels |= categorical_columns(options.engine, plan, scope)
    return FixedFormula(formula, levels, [k for k in ignored if k < len(plan.variables)])


def learns(node: Node, memory: Memory) -> bool:
    """Whether an evaluated expression depends on numbers learned from the data's rows."""
    learned = {key.partition(" of ")[2] for key in memory.statistics}
    calls = (inner for inner in node.walk() if inner.text in learned)
    return any(name in memory.inputs for inner in calls for name in inner.names())


def model_frame(formula: str, data: Any, **given: Any) -> ModelFrame:
    """Evaluate a survival formula: R's ``model.frame`` and ``model.matrix``. The keywords are `FrameOptions`.

    Examples
    --------
    >>> data = {"time": [5, 8, 9], "died": [1, 0, 1], "arm": ["b", "a", "b"]}
    >>> frame = model_frame("Surv(time, died) ~ arm", data, model="coxph", supports={"right"})
    >>> frame.design.column_names, frame.exog.column(0)
    (('armb',), array([1., 0., 1.]))
    """
    plan, scope, options = open_formula(formula, data, **given)
    plan.refuse_unsupported(options.model, options.supports)
    response, wanted = left_side(plan, scope, options)
    return build_frame(formula, plan, scope, options, response, wanted)


def covariate_frame(formula: str, data: Any, **given: Any) -> ModelFrame:
    """As `model_frame` for a formula with no left side, such as ``"~ age"``; ``response`` is None."""
    plan, scope, options = open_formula(formula, data, **given)
    plan.refuse_unsupported(options.model, options.supports)
    if plan.response is not None:
        raise FormulaError(
            f'The covariates of {options.model} take no left side. Write "~ {plan.right.text}".'
        )
    return build_frame(formula, plan, scope, options, None, read_subset(options.subset, scope))


def open_formula(formula: str, data: Any, **given: Any) -> tuple[FormulaPlan, Scope, FrameOptions]:
    """The plan of a formula, the scope to evaluate it in, and the record of the options."""
    options = FrameOptions(**given)
    check_time_unit(options.time_unit)
    shared = getattr(formula, "table", None)
    table = shared if shared is not None and shared.source is data else DataTable(data)
    memory = Memory(levels=dict(formula.levels)) if isinstance(formula, FixedFormula) else None
    plan = plan_formula(formula, options.engine, table.names)
    table.read_ahead(plan.names)
    scope = Scope(table, options.context, options.time_unit, memory)
    texts = [text for text in options.given().values() if not table.has(text)]
    check_frame_names(plan, texts, scope.context, data)
    return plan, scope, options


def left_side(
    plan: FormulaPlan, scope: Scope, options: FrameOptions, event_code: int | None = None
) -> tuple[Surv, Bools | None]:
    """The response at all rows, of a kind that the model fits, and the rows that ``subset`` asks for."""
    wanted = read_subset(options.subset, scope)
    if plan.response is None:
        raise FormulaError(f"{options.model} needs a response, as in Surv(time, status) ~ age.")
    signed, multistate = "negative" in options.supports, "multistate" in options.supports
    response = read_response(
        plan.response, scope, signed=signed, wanted=wanted, event_code=event_code, multistate=multistate
    )
    check_kind(response, options.model, options.supports)
    review_time(plan.response, scope, response, plan.covariates)
    return response, wanted


def build_frame(
    formula: str,
    plan: FormulaPlan,
    scope: Scope,
    options: FrameOptions,
    response: Surv | None,
    wanted: Bools | None,
    ready: tuple[OutsideColumns, list[Column], bool] | None = None,
) -> ModelFrame:
    """Learn the design, and code the complete rows. ``ready`` is a block, its columns and its intercept."""
    engine, intercept = options.engine, options.intercept
    imputing = options.missing == "impute" and response is not None
    if plan.python is not None:
        from ..engines.python_terms import PythonBlock

        usable = np.ones(scope.table.size, dtype=bool) if response is None else ~response.missing
        usable = usable if wanted is None else usable & wanted
        ready = PythonBlock.learn(engine, plan, scope, intercept, usable, imputing)
        if response is not None:
            review_time(plan.response, scope, response, set().union(*ready[0].reads.values()))
    block, outside, constant = ready or (None, [], plan.intercept)
    unusable = read_raw_columns(plan.variables, scope) if imputing else {}
    if imputing and isinstance(formula, FixedFormula):
        unusable |= dict.fromkeys(formula.ignored, "")
    columns = read_covariates(plan.variables, scope, unusable)
    strata, styles = strata_columns(plan, scope)
    groups = [] if plan.frailty is None else [read_groups(plan.frailty, scope)]
    needed = [*strata, *groups] if imputing else [*columns, *outside, *strata, *groups]
    rows = choose_rows(plan, scope, options, response, needed, wanted, imputing=imputing)
    check_some_rows(rows, scope.table)
    codes, grouping = learn_groups(strata, styles, rows)
    sampling, imputation = read_sampling(rows, options), None
    if imputing and rows.response is not None:
        fitted = LearningRows(rows.response, sampling, codes, rows.pick, scope.table.index)
        imputation, filled = learn_imputation([*columns, *outside], plan.variables, fitted, unusable)
        columns, outside = filled[: len(columns)], filled[len(columns) :]
    learned = [
        learn_variable(column, node, rows.pick, scope.memory.levels)
        for column, node in zip(columns, plan.variables, strict=True)
    ]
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
        imputation=imputation,
    )
    names, terms, recipes = coding.layout()
    penalties = {term: penalty for term, penalty in scope.memory.penalties.items() if term in terms}
    design = Design(str(formula), engine, names, terms, coding, penalties)
    coded = [column for _, column in learned] + outside
    frame = assemble(design, recipes, coded, codes, rows, scope.table, options, sampling)
    if response is not None and not np.count_nonzero(frame.response.status):
        raise DataError(read_outcome(plan.response, scope, response).no_events())
    if plan.frailty is None:
        return frame
    return replace(frame, frailty=learn_frailty(plan.frailty, scope, groups[0].take(rows.pick)))


def strata_columns(plan: FormulaPlan, scope: Scope) -> tuple[list[Column], list[tuple[str, bool]]]:
    """The arguments of every ``strata()``, and the style of each one's labels."""
    terms = [scope.strata_arguments(node) for node in plan.strata]
    columns = [column for columns, _ in terms for column in columns]
    return columns, [style for _, styles in terms for style in styles]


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


def check_some_rows(rows: ChosenRows, table: DataTable) -> None:
    """Refuse to go on with nothing to fit."""
    if rows.size == 0:
        cause = describe_gaps(rows.gaps, table.index) or "subset keeps none."
        raise DataError(f"There are no complete rows to fit. {cause if table.size else 'The data is empty.'}")
    if rows.weights is not None and not rows.weights.any():
        raise DataError("Every weight is zero. At least one row needs a positive weight.")
