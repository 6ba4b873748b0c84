"""R cannot impute as a fit did, so it is given the finished columns of the design."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..data import DataTable
from ..errors import UnsupportedError, listed
from ..formula import Design
from ..formula.syntax.tree import quote_name


def imputed_right_side(
    design: Design, table: DataTable, constants: Collection[str]
) -> tuple[str, dict[str, Any]] | None:
    """A right side, and the columns that it reads beside the table's; None if the fit's own will do."""
    imputation, plan = design.coding.imputation, design.coding.plan
    if imputation is None:
        return None
    changed = imputation.n_filled or imputation.n_rare or imputation.ignored
    if design.scored_terms or (design.penalties and changed):
        terms = listed(design.scored_terms or design.penalties)
        raise UnsupportedError(
            f"R has no counterpart of {terms} as missing='impute' codes it. Use missing='drop'."
        )
    if design.penalties or not (changed or imputation.factors or plan.removed):
        return None
    columns: dict[str, Any] = {}
    own, exog = slice(design.coding.constant, None), design.transform(table.source).exog
    for name, values in zip(design.column_names[own], exog.T[own], strict=True):
        raw = table.find(name)
        unchanged = raw is not None and raw.kind == "number" and np.array_equal(raw.numbers(), values)
        while name in columns or name in constants or (name in table.labels and not unchanged):
            name += "_"
        columns[name] = values
    specials = [node.text for node in (*plan.strata, *plan.offsets)]
    specials += [f"cluster({plan.cluster.text})"] if plan.cluster else []
    right = " + ".join([*map(quote_name, columns), *specials]) or "1"
    return right + " - 1" * design.coding.full_first, columns
