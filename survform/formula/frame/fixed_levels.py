"""Fix a formula's factor levels from more data than one fit will see."""

from typing import Any

from ..design.variables import screen_text
from ..levels import Levels, as_factor
from ..rlang.evaluate import Scope
from ..syntax.tree import Node
from .from_formula import FixedFormula, open_formula


def fix_levels(formula: str, data: Any, **given: Any) -> FixedFormula:
    """The formula, carrying the levels that its factors have in all of ``data``.

    Fit it, in place of the text, to any part of the data. A level that the part lacks is then a column of
    zeros, and rows that have it can be predicted. Knots, centres and cut points still come from the part.

    Examples
    --------
    >>> from survform.formula import covariate_frame
    >>> fixed = fix_levels("~ factor(dose)", {"dose": [1, 2, 3]})
    >>> covariate_frame(fixed, {"dose": [1, 2]}, model="example").design.column_names
    ('factor(dose)2', 'factor(dose)3')
    """
    plan, scope, options = open_formula(formula, data, model="fix_levels", **given)
    levels: dict[str, Levels] = {}
    for node in plan.variables:
        column = scope.variable(node)
        if (column.kind == "text" or node.calls("strata")) and not learns(node, scope):
            if node.kind == "name":
                screen_text(column, slice(None))
            levels[node.text] = as_factor(column).levels
        for inner in node.walk():
            if inner.kind == "call" and not learns(inner, scope):
                levels |= scope.memory.levels_of(inner)
    if plan.python is not None:
        from ..engines.python_terms import categorical_columns

        levels |= categorical_columns(options.engine, plan, scope)
    return FixedFormula(formula, levels)


def learns(node: Node, scope: Scope) -> bool:
    """Whether an evaluated expression depends on numbers learned from the data's rows."""
    learned = {key.partition(" of ")[2] for key in scope.memory.statistics}
    calls = (inner for inner in node.walk() if inner.text in learned)
    return any(name in scope.memory.inputs for inner in calls for name in inner.names())
