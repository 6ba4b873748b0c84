"""How one partition is read, with what has been learned of all of them so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..data import Column
from ..data.table import DataTable
from ..formula.design.variables import read_covariates
from ..formula.frame.from_formula import left_side, strata_columns
from ..formula.frame.rows import ChosenRows, FrameOptions, choose_rows
from ..formula.rlang.calls import Memory
from ..formula.rlang.evaluate import Scope
from ..formula.syntax.plan import FormulaPlan
from ..numerics.arrays.types import Bools
from ..surv import Surv

#: Runs a function on every partition, wherever it lies, and returns the results in a list.
MapPartitions = Callable[[Callable[[Any], Any]], Sequence[Any]]


@dataclass(frozen=True)
class PartitionReader:
    """What every partition is read with."""

    plan: FormulaPlan
    options: FrameOptions
    memory: Memory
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
