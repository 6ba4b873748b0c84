"""Printed tables and summaries, as text, HTML, LaTeX and Markdown. Users' text is always escaped."""

import html
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from tabulate import tabulate

from .labels import bare

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's end, a bare bracket or star would be read as an argument of the line break.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "−": "$-$",
    }
)


def number(value: float, digits: int = 4) -> str:
    """A number to ``digits`` significant digits, in plain notation unless it is extreme.

    >>> [number(value) for value in (0.0110668, 1.5, -12345.6, 2e-9, float("nan"))]
    ['0.01107', '1.500', '-12346', '2.000e-09', 'NA']
    """
    if math.isnan(value):
        return "NA"
    if value == 0 or math.isinf(value):
        return f"{value + 0:g}"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:.{max(digits - 1 - exponent, 0)}f}" if -5 < exponent < 7 else scientific


def p_value(value: float) -> str:
    """A p-value to three significant digits.

    >>> [p_value(value) for value in (0.23246, 0.00092, 4.5e-5, 0.0)]
    ['0.232', '0.000920', '4.50e-05', '<1e-300']
    """
    if value < 1e-300:
        return "<1e-300"
    return f"{value:.2e}" if value < 1e-4 else number(value, 3)


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text)


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _markdown(text: str) -> str:
    return html.escape(re.sub(r"([\\`*_\[\]|~$])", r"\\\1", _one_line(text)), quote=False)


class Printable:
    """Prints as its text, and shows as its HTML in a notebook."""

    def as_text(self) -> str:
        """Plain text with aligned columns."""
        raise NotImplementedError

    def as_html(self) -> str:
        """An HTML fragment."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


@dataclass(frozen=True, repr=False)
class Table(Printable):
    """Rows of formatted cells under a header. The first ``labels`` columns align left, the others right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    labels: int = 1

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        title: str = "",
        formats: Mapping[str, Callable[[float], str]] | None = None,
    ) -> "Table":
        """A frame with its index first. Floats go through :func:`number`, and a column ``p`` as p-values."""
        chosen = {"p": p_value, **(formats or {})}
        columns = [
            list(map(chosen.get(name, number if column.dtype.kind == "f" else str), column.tolist()))
            for name, column in frame.items()
        ]
        levels = map(frame.index.get_level_values, range(frame.index.nlevels))
        index = [[bare(str(label)) for label in level] for level in levels]
        header = ["" if name is None else bare(str(name)) for name in (*frame.index.names, *frame.columns)]
        return cls(header, list(zip(*index, *columns, strict=True)), title, len(index))

    def _grid(self, style: str, escape: Callable[[str], str]) -> str:
        align = ["left" if column < self.labels else "right" for column in range(len(self.header))]
        cells = [[escape(cell) for cell in row] for row in self.rows]
        header = [escape(cell) for cell in self.header] if any(self.header) or style == "pipe" else []
        return tabulate(cells, header, style, disable_numparse=True, colalign=align if cells else None)

    def as_text(self) -> str:
        """Plain text with aligned columns."""
        grid = self._grid("simple" if any(self.header) else "plain", _one_line)
        return f"{_one_line(self.title)}\n{grid}" if self.title else grid

    def as_html(self) -> str:
        """An HTML table."""
        caption = f"<caption>{html.escape(self.title)}</caption>" if self.title else ""
        return str(self._grid("unsafehtml", html.escape)).replace("<table>", f"<table>{caption}", 1)

    def as_latex(self) -> str:
        """A LaTeX ``tabular`` that needs no package."""
        grid = self._grid("latex_raw", _latex)
        return f"{_latex(self.title)}\n\n{grid}" if self.title else grid

    def as_markdown(self) -> str:
        """A Markdown pipe table."""
        grid = self._grid("pipe", _markdown)
        return f"{_markdown(self.title)}\n\n{grid}" if self.title else grid


@dataclass(frozen=True, repr=False)
class Summary(Printable):
    """A title, labelled facts, tables, labelled statistics and notes, in that order."""

    title: str
    facts: Sequence[tuple[str, str]] = ()
    tables: Sequence[Table] = ()
    statistics: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()

    def _parts(self) -> list[Table]:
        facts, statistics = (Table(("", ""), pairs, labels=2) for pairs in (self.facts, self.statistics))
        return [table for table in (facts, *self.tables, statistics) if table.rows]

    def as_text(self) -> str:
        """Plain text with aligned columns."""
        parts = [table.as_text() for table in self._parts()] + ["\n".join(self.notes)] * bool(self.notes)
        return f"{self.title}\n{'=' * len(self.title)}\n" + "\n\n".join(parts)

    def as_html(self) -> str:
        """An HTML fragment."""
        tables = [table.as_html() for table in self._parts()]
        notes = [f"<p>{html.escape(note)}</p>" for note in self.notes]
        return "\n".join(
            [f"<p><strong>{html.escape(self.title)}</strong></p>"] * bool(self.title) + tables + notes
        )

    def as_latex(self) -> str:
        """A LaTeX fragment that needs no package."""
        parts = [table.as_latex() for table in self._parts()] + [_latex(note) for note in self.notes]
        return "\n\n\\medskip\n".join([f"\\textbf{{{_latex(self.title)}}}"] * bool(self.title) + parts)

    def as_markdown(self) -> str:
        """A Markdown fragment."""
        parts = [table.as_markdown() for table in self._parts()] + [_markdown(note) for note in self.notes]
        return "\n\n".join([f"**{_markdown(self.title)}**"] * bool(self.title) + parts)


class Summarised(Printable):
    """A result that is read-only and prints as its summary. Set its state through ``vars(self)``."""

    def summary(self) -> Summary:
        """The result as a report would show it."""
        raise NotImplementedError

    def as_text(self) -> str:
        """The summary as plain text."""
        return self.summary().as_text()

    def as_html(self) -> str:
        """The summary as an HTML fragment."""
        return self.summary().as_html()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A result is read-only: {name} cannot be set. Fit again with other options.")
