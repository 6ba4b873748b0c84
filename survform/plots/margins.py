"""Columns of text beside a plot, and the room that they take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .canvas import PLAIN

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

#: A curve's name stands above its numbers when it is longer than this many characters.
LONGEST_SIDE_LABEL = 16
_GAP = 8.0
# The share of their width or height that axes give up to text at most.
_MOST_GIVEN_UP = 0.9


@contextmanager
def within_footprint(ax: Axes) -> Iterator[None]:
    """Shrink the axes by the room that the text added meanwhile takes around them.

    A figure with a layout engine does this itself. Without one the text would run off the figure, or over
    the neighbouring axes.
    """
    from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine

    if isinstance(ax.figure.get_layout_engine(), ConstrainedLayoutEngine | TightLayoutEngine):
        yield
        return
    # The footprint ends a little inside the figure, even if the axes' own labels do not.
    page = ax.figure.bbox.padded(-_GAP / 2).extents
    before = np.clip(_extents(ax), np.tile(page[:2], 2), np.tile(page[2:], 2))
    yield
    growth = np.maximum((_extents(ax) - before) * [-1, -1, 1, 1], 0).reshape(2, 2) / ax.bbox.size
    growth /= np.maximum(growth.sum(axis=0) / _MOST_GIVEN_UP, 1)
    across, upward = np.stack([growth[0], 1 - growth.sum(axis=0), growth[1]]).T
    if (cell := ax.get_subplotspec()) is None:
        x, y, width, height = ax.get_position().bounds
        ax.set_position(
            (x + width * across[0], y + height * upward[0], width * across[1], height * upward[1])
        )
    else:
        # Unlike a position, a grid inside the cell outlasts a later tight_layout() or subplots_adjust().
        grid = cell.subgridspec(3, 3, width_ratios=across, height_ratios=upward[::-1], wspace=0, hspace=0)
        ax.set_subplotspec(grid[1, 1])


def _extents(ax: Axes) -> Any:
    box = ax.get_tightbbox()
    assert box is not None
    return box.extents


def _write(
    ax: Axes, text: str, at: tuple[float, float], offset: tuple[float, float], **style: Any
) -> Annotation:
    defaults = {"xycoords": "axes fraction", "textcoords": "offset points", "fontsize": "small", **PLAIN}
    return ax.annotate(text, at, offset, **(defaults | style))


def _width(texts: Sequence[Annotation]) -> float:
    """The widest text, in points."""
    return max((text.get_window_extent().width * 72 / text.figure.dpi for text in texts), default=0.0)


def lines_at_risk(labels: Sequence[object]) -> int:
    """How many lines of text a table of numbers at risk has."""
    return 1 + len(labels) * (1 + any(len(str(label)) > LONGEST_SIDE_LABEL for label in labels))


def write_at_risk(ax: Axes, counts: pd.DataFrame, colours: Sequence[Any]) -> None:
    """Below the axis's label, a row of numbers for each curve, each centred under its time."""
    stacked = lines_at_risk(list(counts.index)) > 1 + len(counts)
    # Sums of small weights would all round to zero.
    largest = counts.to_numpy(float).max(initial=0)
    decimals = max(0, 1 - int(np.floor(np.log10(largest)))) if (counts % 1).any(axis=None) else 0
    with within_footprint(ax):
        top = (_extents(ax)[1] - ax.bbox.y0) * 72 / ax.figure.dpi - _GAP / 2
        heading = _write(ax, "Number at risk", (0, 0), (0, top), va="top", fontweight="bold")
        line, names, firsts = 1.45 * float(heading.get_fontsize()), [], []
        for row, (label, values) in enumerate(counts.iterrows(), 1):
            height = top - line * row * (1 + stacked)
            cells = [
                _write(
                    ax,
                    f"{value:.{decimals}f}",
                    (time, 0),
                    (0, height),
                    xycoords=("data", "axes fraction"),
                    ha="center",
                    va="top",
                    annotation_clip=True,
                )
                for time, value in zip(counts.columns, values, strict=True)
            ]
            firsts += cells[:1]
            if len(counts) > 1:
                place = {"ha": "left" if stacked else "right", "va": "top", "color": colours[row - 1]}
                names.append(_write(ax, str(label), (0, 0), (0, height + line * stacked), **place))
        left = -_width(firsts) / 2 - _GAP * (bool(names) and not stacked)
        for name in names:
            name.set_x(left)
        heading.set_x(left - _width(names) * (not stacked))


def write_columns(ax: Axes, cells: pd.DataFrame) -> None:
    """To the right of the axes, a column of text under each heading; the index gives each row's height."""
    right = _GAP
    for heading, column in cells.items():
        texts = [_write(ax, str(heading), (1, 1), (0, 2), ha="right", va="bottom", fontweight="bold")]
        texts += [
            _write(ax, text, (1, height), (0, 0), xycoords=("axes fraction", "data"), ha="right", va="center")
            for height, text in zip(cells.index, column, strict=True)
        ]
        right += _width(texts)
        for text in texts:
            text.set_x(right)
        right += 1.5 * _GAP
