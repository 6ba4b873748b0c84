"""Plain text against tabulate's layout, and numbers against their decimal expansions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tabulate import tabulate

from survform.results.report.summary import Table, number

ROWS = st.lists(st.text("ab1.- é", max_size=8), min_size=3, max_size=3)


@given(ROWS, st.lists(ROWS, min_size=1, max_size=4), st.integers(0, 3), st.booleans())
def test_the_layout_is_tabulates(header, rows, labels, headed):
    header = header if headed else [""] * 3
    style = (header, "simple") if any(header) else ([], "plain")
    align = ["left"] * labels + ["right"] * (3 - labels)
    expected = tabulate(rows, *style, disable_numparse=True, colalign=align)
    assert Table(header, rows, labels=labels).as_text() == expected


def test_wide_characters_accents_and_line_breaks_keep_the_columns():
    table = Table(["", "n"], [("年齢", "1"), ("e\u0301", "2"), ("a\nb", "3")])
    assert table.as_text().split("\n") == [
        "        n",
        "----  ---",
        "年齢    1",
        "e\u0301       2",
        "a b     3",
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [(1e-4, "0.0001000"), (9.9e-5, "9.900e-05"), (-9.99951, "-10.00"), (98.9999, "99.00"), (999.96, "1000")],
)
def test_numbers_at_the_edges_of_their_notations(value, text):
    assert number(value) == text
