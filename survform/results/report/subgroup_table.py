"""The table of a treatment's effect in subgroups, and its forest plot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from .publication import Line, PublicationTable, journal_p
from .summary import BLANK, Printable, Summary, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SubgroupLine(NamedTuple):
    """Whose effect a line of the table gives, and what the table adds to it."""

    variable: str
    level: str
    #: The arm that is compared with the reference; empty if the treatment is a number.
    arm: str
    n_reference: int | None
    events_reference: int | None
    p_interaction: float


@dataclass(frozen=True, repr=False)
class SubgroupTable(Printable):
    """What :func:`subgroups` returns. It prints as text, and shows as HTML in a notebook."""

    #: The notes below the table.
    notes: Sequence[str]
    _places: Sequence[SubgroupLine]
    #: The effect at each of those places, with the counts of its arm.
    _effects: PublicationTable
    #: The reference arm's name; empty if the treatment is a number.
    _reference: str
    _ratio: str | None

    def to_frame(self) -> pd.DataFrame:
        """The numbers, unrounded, by ``variable``, ``level`` and ``arm``.

        The columns are n and events in that arm, n_reference, events_reference, estimate, lower, upper, p, kind
        and p_interaction.
        """
        places = pd.DataFrame(self._places).astype({"n_reference": "Int64", "events_reference": "Int64"})
        frame = places.join(self._effects.to_frame().reset_index(drop=True))
        counts = ["n", "events", "n_reference", "events_reference"]
        effects = ["estimate", "lower", "upper", "p", "kind", "p_interaction"]
        return frame.set_index(["variable", "level", "arm"])[counts + effects]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the table as a forest plot, on ``ax`` or in a new figure. A dotted line marks the overall effect."""
        from .effect_figures import forest

        ax, first = forest(self, self._ratio, ax), self._effects._lines[0]
        if len(self._arms) == 1 and first.kind == "estimate":
            ax.axvline(first.estimate, color="0.4", linestyle=":", linewidth=1, zorder=0)
        return ax

    @property
    def _arms(self) -> list[str]:
        return list(dict.fromkeys(place.arm for place in self._places))

    @property
    def _header(self) -> list[str]:
        arms = [self._arms[0] if len(self._arms) == 1 else "Treated", self._reference]
        counts = arms if self._reference else [f"Events/{self._effects.header[1]}"]
        return ["", *counts, self._effects.header[3], "Interaction p"]

    def _layout(self) -> Iterator[tuple[list[str], Line | None]]:
        """Each printed row's cells, with its line; a variable has a heading, which has no line."""
        several, width = len(self._arms) > 1, len(self._header)
        pairs = zip(self._places, self._effects._lines, strict=True)
        # Variables that were given one label keep a heading each, for their own p-values.
        groups = groupby(pairs, lambda pair: (pair[0].variable, str(pair[0].p_interaction)))
        for k, ((variable, _), group) in enumerate(groups):
            for j, (place, line) in enumerate(group):
                if j == 0 and (k or several):
                    yield [variable, *[""] * (width - 2), journal_p(place.p_interaction)], None
                name = ": ".join(filter(None, [place.level, place.arm * several]))
                counts = [f"{line.events:,}/{line.n:,}"]
                if self._reference:
                    counts.append(f"{place.events_reference:,}/{place.n_reference:,}")
                label = 2 * BLANK + name if k or several else variable
                yield [label, *counts, self._effects._effect(line), ""], line

    def _as_summary(self) -> Summary:
        return Summary(
            "", body=[Table(self._header, [cells for cells, _ in self._layout()])], notes=self.notes
        )
