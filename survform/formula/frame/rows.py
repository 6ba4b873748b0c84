"""Evaluate everything on all rows, then choose the rows to use with one positional mask."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import Column
from ...errors import DataError, DataWarning, FormulaError, UnsupportedError, check_choice, listed, warn
from ...numerics.arrays.types import Bools, Floats, Ints
from ...surv import Surv
from ..design.variables import find_missing
from ..guards.spellings import check_spellings
from ..levels import Levels, as_factor, drop_unused
from ..rlang.evaluate import Scope
from ..syntax.parser import parse_expression
from ..syntax.plan import FormulaPlan

#: Stands in ``ModelFrame.arguments`` for an argument that was given as values.
ARRAY = "<array>"


class FrameOptions(NamedTuple):
    """What a model supports, and the options on how it reads its rows, whose help is in `signatures`."""

    #: The model's name, for messages.
    model: str
    #: What the model honours, of "strata", "cluster", "offset", "tt", "right", "counting", "left",
    #: "interval", "multistate", "causes" (the same, but two labels are one kind of event), "list" (of
    #: formulas) and "negative" (response values). The rest is refused by name.
    supports: Collection[str] = ()
    weights: Any = None
    subset: Any = None
    id: Any = None
    cluster: Any = None
    missing: str = "drop"
    weight_type: str = "auto"
    engine: str = "r"
    context: Mapping[str, Any] | None = None
    time_unit: str = "days"
    #: Whether to keep an ``(Intercept)`` column unless the formula has ``- 1``. If False, factors are coded
    #: as if there were one, whatever the formula says.
    intercept: bool = False
    #: Rows that are kept though a covariate is missing, since the model has no use for it there.
    spared: Bools | None = None

    def given(self) -> dict[str, str]:
        """For each argument that was given, its text or `ARRAY`."""
        given = {name: getattr(self, name) for name in ("weights", "subset", "id", "cluster")}
        return {
            name: each if isinstance(each, str) else ARRAY for name, each in given.items() if each is not None
        }


@dataclass(slots=True)
class ChosenRows:
    """The rows used. ``pick`` selects them from all rows; the other arrays hold only them."""

    pick: Ints | slice
    size: int
    n_dropped: int
    response: Surv | None
    weights: Floats | None
    offset: Floats | None
    id: Column | None
    cluster: Column | None
    #: For each column with missing values, the wanted rows that lack one, among all rows.
    gaps: dict[str, Bools]


def read_subset(subset: Any, scope: Scope) -> Bools | None:
    """The rows asked for; where the condition is missing, a row is left out."""
    if subset is None:
        return None
    column = read_argument(subset, "subset", scope)
    if column.kind != "logical":
        raise DataError(
            f"subset must be true or false for each row, but has the values {listed(column.distinct())}. "
            'Give a mask, or a condition such as "age > 50".'
        )
    return np.asarray(column.values == 1)


def read_argument(value: Any, name: str, scope: Scope) -> Column:
    """A column's name, an expression or an array."""
    if not isinstance(value, str):
        return scope.table.argument(value, name)
    column = scope.table.find(value)
    if column is not None:
        return column
    try:
        return scope.aside().vector(parse_expression(value))
    except FormulaError as error:
        raise FormulaError(f"{name}={value!r} cannot be read. {error}") from error


def choose_rows(
    plan: FormulaPlan,
    scope: Scope,
    options: FrameOptions,
    response: Surv | None,
    columns: Sequence[Column],
    wanted: Bools | None,
    *,
    merge_ties: bool = True,
    imputing: bool = False,
) -> ChosenRows:
    """Find the complete rows among those ``wanted``, and copy the response and arguments at them.

    A caller that is ``imputing`` leaves the columns that it fills in out of ``columns``.
    """
    check_choice("missing", options.missing, ("drop", "raise", "impute"))
    if options.missing == "impute" and not imputing:
        raise UnsupportedError(f"{options.model} cannot honour missing='impute'. Use 'drop' or 'raise'.")
    table = scope.table
    weights = None if options.weights is None else read_argument(options.weights, "weights", scope)
    subjects = None if options.id is None else read_argument(options.id, "id", scope)
    cluster = _read_cluster(plan, scope, options)
    offsets = [scope.vector(node) for node in plan.offsets]
    removed = [scope.aside().variable(node) for node in plan.removed if not node.calls("cluster")]
    gaps = {column.name: column.missing() for column in removed if not imputing}
    for column in (*columns, *offsets, weights, subjects, cluster):
        if column is not None and (absent := find_missing(column, wanted, table.index)) is not None:
            gaps[column.name] = absent | gaps[column.name] if column.name in gaps else absent
    if options.spared is not None:
        gaps = {name: rows & ~options.spared for name, rows in gaps.items()}
    if response is not None and np.count_nonzero(
        response.missing if wanted is None else response.missing & wanted
    ):
        gaps |= _response_gaps(plan, scope, response.missing, gaps)
    gaps = gaps if wanted is None else {name: rows & wanted for name, rows in gaps.items()}
    pick, size = _complete_rows(gaps, wanted, table.size)
    asked = table.size if wanted is None else int(wanted.sum())
    if size < asked and options.missing == "raise":
        raise DataError(
            f"{asked - size} row(s) are incomplete, and missing='raise'. {describe_gaps(gaps, table.index)}"
        )
    if size < asked and scope.memory.whole:
        warn_of_dropped(size, asked - size, count_gaps(gaps))
    if response is not None and size < table.size:
        response = response[pick]
    if response is not None and merge_ties:
        merged = response._with_merged_ties()
        if merged is not response and merged.missing.any():
            pick = np.arange(table.size)[pick][~merged.missing]
            merged, size = merged[~merged.missing], len(pick)
        response = merged
    return ChosenRows(
        pick=pick,
        size=size,
        n_dropped=asked - size,
        response=response,
        weights=None if weights is None else _checked_weights(weights.take(pick)),
        offset=np.add.reduce([column.numbers()[pick] for column in offsets]) if offsets else None,
        id=None if subjects is None else subjects.take(pick),
        cluster=None if cluster is None else cluster.take(pick),
        gaps=gaps,
    )


def _response_gaps(
    plan: FormulaPlan, scope: Scope, missing: Bools, gaps: dict[str, Bools]
) -> dict[str, Bools]:
    """The rows with no response, under the columns that lack a value there or else under the whole."""
    read = map(scope.table.find, plan.response.names() if plan.response else ())
    found = {column.name: column.missing() & missing for column in read if column is not None}
    rest = missing & ~np.logical_or.reduce(list(found.values())).astype(bool)
    found[plan.response.text if plan.response else "the response"] = rest
    return {name: rows | gaps.get(name, False) for name, rows in found.items()}


def count_gaps(gaps: dict[str, Bools]) -> Counter[str]:
    """The number of rows in which each column is missing, for the columns that are in any."""
    return +Counter({name: int(np.count_nonzero(rows)) for name, rows in gaps.items()})


def warn_of_dropped(kept: int, dropped: int, counts: Mapping[str, int]) -> None:
    """Warn if over a quarter of the rows are incomplete, naming the columns with the most missing values."""
    if kept and 3 * dropped > kept:
        worst = sorted(filter(counts.get, counts), key=lambda name: -counts[name])
        named = [f"{name!r} ({counts[name]:,})" for name in worst[:8]] + ["..."] * (len(worst) > 8)
        found = f"{dropped:,} of the {kept + dropped:,} rows are incomplete and are left out"
        advice = "Fill them in, or leave out those columns."
        warn(f"{found}. Values are missing in {', '.join(named)}. {advice}", DataWarning)


def _read_cluster(plan: FormulaPlan, scope: Scope, options: FrameOptions) -> Column | None:
    if options.cluster is None:
        return None if plan.cluster is None else scope.aside().vector(plan.cluster)
    if plan.cluster is not None:
        raise FormulaError("The cluster is given twice. Use either cluster() in the formula or cluster=.")
    if "cluster" not in options.supports:
        raise UnsupportedError(f"{options.model} cannot honour cluster=. Leave it out.")
    return read_argument(options.cluster, "cluster", scope)


def _complete_rows(gaps: dict[str, Bools], wanted: Bools | None, size: int) -> tuple[Ints | slice, int]:
    unused = None if wanted is None else ~wanted
    for absent in gaps.values():
        unused = absent if unused is None else unused | absent
    if unused is None or not np.count_nonzero(unused):
        return slice(None), size
    rows = (~unused).nonzero()[0]
    return rows, len(rows)


def describe_gaps(gaps: dict[str, Bools], index: pd.Index) -> str:
    """Where the missing values are."""
    return " ".join(
        f"{name!r} is missing in {count} row(s): {listed(index[np.flatnonzero(gaps[name])[:4]], 3)}."
        for name, count in count_gaps(gaps).most_common(5)
    )


def _checked_weights(column: Column) -> Floats:
    weights = np.array(column.numbers())
    if weights.min(initial=0) < 0:
        raise DataError(
            f"The weights {column.name!r} must not be negative, but has {listed(weights[weights < 0], 5)}."
        )
    return weights


def number_units(column: Column | None) -> tuple[Ints | None, Levels | None]:
    """Codes from 0 for subjects or clusters, and the value behind each code."""
    if column is None:
        return None, None
    factor = drop_unused(column) if column.is_coded else as_factor(column)
    if column.kind == "text":
        check_spellings(column.name, factor.levels.tolist())
    return factor.values.astype(np.intp), factor.levels.copy()


def check_overlaps(response: Surv, subjects: Ints, names: Levels) -> None:
    """Refuse start-stop rows of one subject that cover the same time."""
    if response.start is None:
        return
    start, stop, codes = response.start, response.time, subjects
    same = codes[1:] == codes[:-1]
    if len(same) - same.sum() == len(names) - 1 and not (same & (start[1:] < stop[:-1])).any():
        return
    order = np.lexsort((start, codes))
    start, stop, codes = start[order], stop[order], codes[order]
    clashes = np.flatnonzero((codes[1:] == codes[:-1]) & (start[1:] < stop[:-1]))
    if len(clashes):
        row, ids = clashes[0], names[np.unique(codes[clashes])]
        shown = Column("number", ids).distinct() if ids.dtype.kind in "fiu" else ids
        raise DataError(
            f"Rows of id {listed(shown, 5)} overlap, such as ({start[row]:g}, {stop[row]:g}] and "
            f"({start[row + 1]:g}, {stop[row + 1]:g}]. A subject is at risk once at a time; for correlated rows "
            "that may overlap, use cluster= in place of id=."
        )
