"""``survsplit``: cut follow-up at given times."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..checks import number, read_times
from ..data import Column
from ..data.table import as_frame, unknown_name
from ..errors import DataError, FormulaError, listed
from ..formula.frame.from_formula import open_formula
from ..formula.frame.response import check_kind, read_response, read_status, surv_arguments
from ..formula.frame.rows import read_subset
from ..formula.levels import as_factor
from ..formula.syntax.plan import FormulaPlan
from ..formula.syntax.tree import Node
from ..numerics.arrays.intervals import Pieces, merge_across, split
from ..numerics.arrays.types import Ints
from ..signatures import Context, Data, RowValues, TimeUnit, public
from ..surv import Surv, censored_first


@public
def survsplit(
    formula: str,
    data: Data,
    cut: ArrayLike,
    *,
    episode: str | None = None,
    id: str | None = None,
    added: str | None = None,
    zero: float = 0,
    start: str = "tstart",
    end: str = "tstop",
    event: str = "event",
    subset: RowValues = None,
    context: Context = None,
    time_unit: TimeUnit = "days",
) -> pd.DataFrame:
    """Split each row at the times ``cut``, into start-stop rows: R's ``survival::survSplit``.

    Parameters
    ----------
    formula : str
        ``"Surv(time, status) ~ ."`` keeps every column; otherwise those that the right side names are kept.
    data : pandas or polars frame, Arrow table or dict of arrays
    cut : number or array-like
        The times at which to split.
    episode : str, optional
        The name of a new column: 1 before the first cut, 2 between the first and the second, and so on.
    id : str, optional
        The name of a new column with the number, from 1, of the row that a piece came from. A column of the
        data by this name is kept as it is.
    added : str, optional
        The name of a new column that is true for the pieces that end at a cut.
    zero : float
        When follow-up starts, if the response has no start.
    start, end, event : str
        The names for those parts of the response that are not plain columns. Plain columns keep theirs.
    subset, context, time_unit
        As in every model.

    Returns
    -------
    DataFrame
        With a new index. The status is 0/1, or categorical if it was given as labels. A row with a missing
        time stays whole.

    Examples
    --------
    >>> survsplit("Surv(time, status) ~ .", {"time": [5], "status": [1]}, cut=[2], episode="period")
       time  status  tstart  period
    0   2.0       0     0.0       1
    1   5.0       1     2.0       2
    """
    cuts, zero, frame = read_times(cut, "cut"), number("zero", zero), as_frame(data)
    optional = [name for name in (episode, id, added) if name is not None]
    for name in list[object]([start, end, event, *optional]):
        if not isinstance(name, str):
            raise DataError(f"The name of a new column must be text, such as 'period', but is {name!r}.")
    plan, scope, _ = open_formula(formula, frame, model="survsplit", context=context, time_unit=time_unit)
    if plan.response is None:
        raise FormulaError("survsplit needs a response, as in Surv(time, status) ~ .")
    parts, _ = surv_arguments(plan.response, scope)
    wanted = read_subset(subset, scope)
    response = read_response(plan.response, scope, signed=zero < 0, wanted=wanted, multistate=True)
    check_kind(response, "survsplit", ("right", "counting", "multistate"))
    rows = np.arange(len(frame)) if wanted is None else np.flatnonzero(wanted)

    counting = response.start is not None
    stop_node = parts["time2" if counting else "time"]
    stop = scope.vector(stop_node).in_unit(time_unit)[rows]
    begin = np.full(len(rows), zero) if response.start is None else response.start[rows]
    if not counting and (early := stop <= zero).any():
        raise DataError(
            f"{stop_node.text!r} is {listed(stop[early], 3)} in {early.sum()} row(s), which leaves no interval "
            f"after zero={zero:g}. Give a smaller zero, such as {stop[early].min() - 1:g}."
        )
    begin, stop, cuts = merge_across(begin, stop, cuts)
    roles = [(parts["time"] if counting else None, start), (stop_node, end), (parts.get("event"), event)]
    names = [_own_name(node, frame) or name for node, name in roles]
    kept = _kept_columns(plan, frame, id)
    pieces = split(begin, stop, np.unique(cuts), width=8 * (len(kept) + 6))

    status, censored = read_status(plan.response, parts, scope)
    values = [pieces.start, pieces.stop, _status(response, status, censored, rows, pieces)]
    extra = [(episode, pieces.cut + 1), (added, ~pieces.last)]
    new = [*zip(names, values, strict=True), *((name, column) for name, column in extra if name is not None)]
    if id is not None and id not in frame:
        new.insert(0, (id, pieces.row + 1))
    taken = set(kept) - {_own_name(node, frame) for node, _ in roles}
    result = frame[kept].take(rows[pieces.row])
    result.index, result.attrs = pd.RangeIndex(len(result)), {}
    for name, column in new:
        if name in taken:
            raise DataError(
                f"survsplit would overwrite the column {name!r}. Choose another name with start=, end=, "
                "event=, episode= or added=."
            )
        result[name] = column
        taken.add(name)
    return result


def _own_name(node: Node | None, frame: pd.DataFrame) -> str | None:
    return str(node.value) if node is not None and node.kind == "name" and node.value in frame else None


def _kept_columns(plan: FormulaPlan, frame: pd.DataFrame, id: str | None) -> list[Any]:
    if "." in plan.right.names():
        removed = {node.value for node in plan.removed if node.kind == "name"}
        return [name for name in dict.fromkeys(frame.columns) if name not in removed]
    named = plan.right.names()
    if unknown := [name for name in named if name not in frame]:
        raise unknown_name(unknown[0], frame.columns)
    return named + [id] * (id in frame and id not in named)


def _status(response: Surv, status: Column | None, censored: Any, rows: Ints, pieces: Pieces) -> Any:
    """Censored for every piece but a row's last, which keeps the row's status even if its time is missing."""
    if status is None:
        return pieces.last.astype(int)
    source = rows[pieces.row]
    if response.censored_level is not None:
        # Every label stays, so that the same Surv() reads the result.
        factor = as_factor(status)
        each_level = replace(factor, values=np.arange(len(factor.levels)))
        meaning = censored_first(each_level, factor.levels[:1] if censored is None else censored).values
        codes = np.where(pieces.last, factor.values[source], next(iter(np.flatnonzero(meaning == 0)), -1))
        return pd.Categorical.from_codes(codes, factor.levels, factor.ordered)
    values = np.where(pieces.last, status.numbers()[source] - ((response.event_code or 1) - 1), 0)
    return values if np.isnan(values).any() else values.astype(int)
