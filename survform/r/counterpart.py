"""A fit's counterpart in R: the call, the quantities to compare, and known reasons for them to differ."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import UnsupportedError
from ..formula import Design
from .translation import RSource

ROW_ARGUMENTS = ("weights", "subset", "id", "cluster")
#: For what can be tiny and still matter, where any floor would let a wrong value pass.
RELATIVE = (1e-6, 0.0)


class Cause(NamedTuple):
    """A reason, and the quantities, or single rows such as "tests: Wald", that it accounts for."""

    text: str
    moves: tuple[str, ...]

    def explains(self, quantity: str, row: str) -> bool:
        """Whether it can move this row of the table."""
        return quantity in self.moves or f"{quantity}: {row}" in self.moves


@dataclass
class Counterpart:
    """An R call, and what to read from its result.

    Attributes
    ----------
    reader : str
        The body of an R function of ``fit`` that gives a list with the names of ``ours``.
    ours : callable
        Gives survform's values.
    limits : dict
        The (relative, absolute) tolerance of each quantity that does not take the usual one.
    causes : list of Cause
        Known reasons for this fit to differ from R's, each shown if a quantity that it can move does.
    caveat : str or None
        How R's model differs from the fit, for whoever takes R's object.
    """

    call: RSource
    reader: str
    ours: Callable[[], dict[str, Any]]
    limits: dict[str, tuple[float, Any]] = field(default_factory=dict)
    causes: list[Cause] = field(default_factory=list)
    caveat: str | None = None


def refuse(function: str, lacking: dict[str, bool]) -> None:
    if used := [feature for feature, is_used in lacking.items() if is_used]:
        raise UnsupportedError(f"R's {function} has no counterpart of {' or '.join(used)}. Fit without it.")


def learned_terms(design: Design) -> dict[str, bool]:
    """For `refuse`, where R is given other rows than those from which the fit took its knots and centres."""
    return {f"the {name} (R would take it from other rows)": True for name in design.coding.memory.statistics}
