"""What a fit learned of its formula, from which its columns can be built again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from ...data import Column
from ...data.table import DataTable
from ..rlang.calls import Memory
from ..rlang.evaluate import Scope
from ..rlang.strata import Grouping
from ..syntax.limits import MAX_COLUMNS, check_limit
from ..syntax.plan import FormulaPlan
from .contrasts import NUMBER, Layout, Variable, lay_out, lay_out_numbers


class OutsideColumns(Protocol):
    """Columns that come from outside the R engine: a ready-made matrix, formulaic or patsy."""

    #: The columns, without the library's own intercept.
    names: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]
    factors: dict[str, tuple[str, ...]]

    @property
    def reads(self) -> dict[str, tuple[str, ...]]:
        """The data columns that each term reads."""

    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each term that is known to be one factor, with the reference first."""

    def table(self, newdata: Any) -> DataTable:
        """New data as named columns."""

    def columns(self, scope: Scope) -> list[Column]:
        """The block's columns at every row, with NaN where one cannot be computed."""

    def state(self) -> dict[str, Any]:
        """What rebuilds the block, as JSON types and arrays."""


@dataclass(frozen=True, eq=False)
class LearnedCoding:
    """All that a design replays from. ``constant`` and ``full_first`` are those of `lay_out`."""

    plan: FormulaPlan
    time_unit: str
    memory: Memory
    functions: Mapping[str, Callable[..., Any]]
    variables: tuple[Variable, ...]
    strata: Grouping | None
    event_code: int | None
    signed: bool = False
    constant: bool = False
    full_first: bool = False
    block: OutsideColumns | None = None

    def layout(self) -> Layout:
        """The columns: the intercept, then any outside block, then the R engine's terms."""
        if all(variable is NUMBER for variable in self.variables):
            own = lay_out_numbers(self.plan, self.constant)
        else:
            own = lay_out(self.plan, self.variables, self.constant, self.full_first)
        if self.block is None:
            return Layout(own.names, dict(own.terms), own.recipes)
        lead, width = int(self.constant), len(self.block.names)
        check_limit(len(own.names) + width, MAX_COLUMNS, "columns")
        first = sum(len(variable.suffixes) or 1 for variable in self.variables)
        return Layout(
            (*own.names[:lead], *self.block.names, *own.names[lead:]),
            {label: tuple(j + lead for j in columns) for label, columns in self.block.terms.items()}
            | {label: tuple(j + width for j in columns) for label, columns in own.terms.items()},
            (*own.recipes[:lead], *(((first + j, None),) for j in range(width)), *own.recipes[lead:]),
        )
