"""Printed tables and summaries, as text, HTML, LaTeX, Markdown, CSV and Word. Users' text is always escaped."""

import csv
import html
import inspect
import io
import math
import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from ...signatures import public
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
#: A blank that survives a table's stripping of white space; each format then writes its own.
BLANK = "\u2800"
# A spreadsheet runs a cell that opens with one of these signs, unless it is a number.
_FORMULA = re.compile(rf"(?!-?(\d+\.?\d*(e[-+]?\d+)?|inf)$)[\s{BLANK}]*[-+=@]")


def number(value: float, digits: int = 4) -> str:
    """A number to ``digits`` significant digits, in plain notation unless it is extreme.

    >>> [number(value) for value in (0.0110668, 1.5, -12345.6, 2e-9, float("nan"))]
    ['0.01107', '1.500', '-12346', '2.000e-09', 'NA']
    """
    if 1e-4 <= abs(value) < 99 and digits > 2:
        return f"{value:#.{digits}g}"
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


def rows_fact(kept: int, dropped: int, verb: str = "used") -> tuple[str, str]:
    """A summary's line on its rows."""
    lost = f"{dropped:,} dropped as incomplete" if dropped else "none dropped"
    return "Rows:", f"{kept:,} {verb}, {lost}"


def _one_line(text: str) -> str:
    return text if text.isprintable() else re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text)


def _width(text: str) -> int:
    """The places that text takes in a terminal: two for an East Asian character, and none for an accent."""
    visible = (sign for sign in text if unicodedata.category(sign) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(sign) in "WF") for sign in visible)


def _in_word(text: str) -> str:
    """Text without the characters that XML forbids."""
    return re.sub(r"[\ud800-\udfff\ufffe\uffff]", "\ufffd", _one_line(text)).replace(BLANK, " ")


def _markdown(text: str) -> str:
    return html.escape(re.sub(r"([\\`*_\[\]|~$])", r"\\\1", text), quote=False)


def _csv(rows: Sequence[Sequence[str]]) -> str:
    cells = [["'" * bool(_FORMULA.match(cell)) + cell for cell in map(_one_line, row)] for row in rows]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(cells)
    return text.getvalue().removesuffix("\n")


class Format(NamedTuple):
    """The style of `tabulate`, how text is kept as text, and the templates of a heading and a note."""

    grid: str
    escape: Callable[[str], str]
    heading: str = "{}"
    note: str = "{}"
    separator: str = "\n\n"


AS_TEXT, _AS_CSV = Format("text", _one_line), Format("csv", lambda text: _csv([[text]]))
_AS_HTML = Format("unsafehtml", html.escape, "<p><strong>{}</strong></p>", "<p>{}</p>", "\n")
_AS_LATEX = Format(
    "latex_raw", lambda text: _one_line(text).translate(_LATEX), "\\textbf{{{}}}", "{}", "\n\n\\medskip\n"
)
_AS_MARKDOWN = Format("pipe", lambda text: _markdown(_one_line(text)), "**{}**")


class Printable:
    """Prints as its text, shows as its HTML in a notebook, and is written in four more formats."""

    def _as_summary(self) -> "Summary":
        raise NotImplementedError

    def _written(self, form: Format) -> str:
        return self._as_summary()._written(form)

    def as_text(self) -> str:
        """Plain text with aligned columns."""
        return self._written(AS_TEXT).replace(BLANK, " ")

    def as_html(self) -> str:
        """An HTML fragment."""
        return self._written(_AS_HTML).replace(BLANK, "&ensp;")

    def as_latex(self) -> str:
        """A LaTeX fragment that needs no package."""
        return self._written(_AS_LATEX).replace(BLANK, r"\enspace{}")

    def as_markdown(self) -> str:
        """Markdown, with pipe tables."""
        return self._written(_AS_MARKDOWN).replace(BLANK, "&ensp;")

    def as_csv(self) -> str:
        """Comma-separated values. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        return self._written(_AS_CSV).replace(BLANK, " ")

    def to_docx(self, path: str | os.PathLike[str]) -> None:
        """Write a Word file with editable tables. It needs the extra ``docx``."""
        write_word([self._as_summary()], path)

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

    @property
    def data(self) -> list[list[str]]:
        """The cells, row by row, starting with the header if there is one."""
        return [list(row) for row in [self.header] * any(self.header) + list(self.rows)]

    def _mapped(self, escape: Callable[[str], str]) -> "Table":
        header, *rows = (list(map(escape, row)) for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows, title=escape(self.title))

    def _as_summary(self) -> "Summary":
        return Summary("", body=[self])

    def _written(self, form: Format) -> str:
        if form is _AS_CSV:
            return _csv([[self.title]] * bool(self.title) + self.data)
        if form is AS_TEXT:
            return "\n".join([_one_line(self.title)] * bool(self.title) + self._aligned())
        from tabulate import tabulate

        align = ["left" if column < self.labels else "right" for column in range(len(self.header))]
        cells = [list(map(form.escape, row)) for row in self.rows]
        header = list(map(form.escape, self.header)) if any(self.header) or form is _AS_MARKDOWN else []
        grid = tabulate(cells, header, form.grid, disable_numparse=True, colalign=align if cells else None)
        if not (title := form.escape(self.title)):
            return grid
        if form is _AS_HTML:
            return grid.replace("<table>", f"<table><caption>{title}</caption>", 1)
        return f"{title}\n\n{grid}"

    def _aligned(self) -> list[str]:
        """The lines of plain text. A header has a rule under it, and two places to spare."""
        headed, columns = any(self.header), []
        for place, (name, *cells) in enumerate(zip(self.header, *self.rows, strict=True)):
            plain = (whole := name + "".join(cells)).isascii() and whole.isprintable()
            name, cells = _one_line(name), list(map(str.strip, cells if plain else map(_one_line, cells)))
            size = len if plain else _width
            width = max([size(name) + 2 * headed, *map(size, cells)])
            pad = str.ljust if place < self.labels or not cells else str.rjust
            cells = [name, "-" * width] * headed + cells
            columns.append([pad(cell, width if plain else width + len(cell) - size(cell)) for cell in cells])
        return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


@dataclass(frozen=True, repr=False)
class Summary(Printable):
    """A title, labelled facts, tables, labelled statistics and notes, in that order."""

    title: str
    facts: Sequence[tuple[str, str]] = ()
    body: Sequence[Table] = ()
    statistics: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()

    @property
    def tables(self) -> list[Table]:
        """As in statsmodels: the facts, then a regression's coefficients, any other tables, and the statistics."""
        facts, statistics = (Table(("", ""), pairs, labels=2) for pairs in (self.facts, self.statistics))
        return [facts, *self.body] + [statistics] * bool(self.statistics)

    def _as_summary(self) -> "Summary":
        return self

    def _written(self, form: Format) -> str:
        parts = [table._written(form) for table in self.tables if table.rows]
        if form is AS_TEXT:
            parts += ["\n".join(self.notes)] * bool(self.notes)
            if not self.title:
                return "\n".join(parts)
            return f"{self.title}\n{'=' * len(self.title)}\n" + "\n\n".join(parts)
        heading = [form.heading.format(form.escape(self.title))] * bool(self.title)
        notes = [form.note.format(form.escape(note)) for note in self.notes]
        return form.separator.join(heading + parts + notes)


def write_word(summaries: Sequence[Summary], path: str | os.PathLike[str]) -> None:
    """Write the summaries, one after another, to a Word file."""
    from .word import Part, write_docx

    def part(summary: Summary) -> Part:
        tables = [table._mapped(_in_word) for table in summary.tables if table.rows]
        return Part(_in_word(summary.title), tables, list(map(_in_word, summary.notes)))

    write_docx(path, list(map(part, summaries)))


class Summarised(Printable):
    """A result that is read-only and prints as its summary. Set its state through ``vars(self)``."""

    def __init_subclass__(cls) -> None:
        """Make every public method answer typos."""
        for name, member in vars(cls).items():
            if name[0] != "_" and inspect.isfunction(member) and not hasattr(member, "__wrapped__"):
                setattr(cls, name, public(member))

    def summary(self) -> Summary:
        """The result as a report would show it."""
        raise NotImplementedError

    def _as_summary(self) -> Summary:
        return self.summary()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A result is read-only: {name} cannot be set. Fit again with other options.")
