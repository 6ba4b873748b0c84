"""The numbers at risk under a time axis."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from ..numerics.arrays.types import Floats
from .margins import GAP, extents, widest, within_footprint, write

# A curve's name stands above its numbers when it is longer than this many characters.
_LONGEST_SIDE_LABEL = 16


def is_stacked(labels: Iterable[object]) -> bool:
    """Whether each curve takes two lines of the table, its name above its numbers."""
    return any(len(str(label)) > _LONGEST_SIDE_LABEL for label in labels)


class NumbersAtRisk(Artist):
    """Below the axis's label, a row of numbers for each curve, each centred under its tick.

    matplotlib announces no change of ticks, so this looks at them just before the axes' text is drawn.
    """

    zorder = 0

    def __init__(
        self, ax: Axes, counts: Callable[[Floats], pd.DataFrame], colours: Mapping[Any, Any]
    ) -> None:
        super().__init__()
        self.ax, self.counts, self.ticks = ax, counts, np.full(1, np.nan)
        self.stacked = is_stacked(colours)
        self.cells: list[Annotation] = []
        self.set_in_layout(False)
        ax.add_artist(self)
        with within_footprint(ax):
            top = (extents(ax)[1] - ax.bbox.y0) * 72 / ax.figure.dpi - GAP / 2
            self.heading = write(ax, "Number at risk", (0, 0), (0, top), va="top", fontweight="bold")
            line = 1.45 * float(self.heading.get_fontsize())
            self.heights = top - line * (1 + self.stacked) * np.arange(1, len(colours) + 1)
            place = {"ha": "left" if self.stacked else "right", "va": "top"}
            self.names = [
                write(ax, str(label), (0, 0), (0, height + line * self.stacked), color=colour, **place)
                for (label, colour), height in zip(colours.items(), self.heights, strict=True)
                if len(colours) > 1
            ]
            self._follow_ticks()

    def draw(self, renderer: Any) -> None:
        # The axes listed what to draw before the new numbers were written.
        if self._follow_ticks():
            for cell in self.cells:
                cell.draw(renderer)

    def _follow_ticks(self) -> bool:
        """Write the numbers afresh if the ticks in view have changed, and say whether they have."""
        (low, high), ticks = sorted(self.ax.get_xlim()), np.unique(self.ax.get_xticks()).astype(float)
        slack = 1e-10 * (high - low)
        ticks = ticks[(ticks >= low - slack) & (ticks <= high + slack)]
        if np.array_equal(ticks, self.ticks):
            return False
        counts = self.counts(ticks).to_numpy(float)
        # Sums of small weights would all round to zero.
        decimals = max(0, 1 - int(np.floor(np.log10(counts.max())))) if (counts % 1).any() else 0
        place: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "ha": "center", "va": "top"}
        old, self.ticks = self.cells, ticks
        self.cells = [
            write(self.ax, f"{count:.{decimals}f}", (time, 0), (0, height), annotation_clip=True, **place)
            for row, height in zip(counts, self.heights, strict=True)
            for time, count in zip(np.clip(ticks, low, high), row, strict=True)
        ]
        for cell in self.cells if old else ():
            cell.set_fontproperties(old[0].get_fontproperties())
        for cell in old:
            cell.set_visible(False)
            cell.remove()
        left = -widest(self.cells[:: len(ticks) or 1]) / 2 - GAP * (bool(self.names) and not self.stacked)
        for name in self.names:
            name.set_x(left)
        self.heading.set_x(left - widest(self.names) * (not self.stacked))
        return True
