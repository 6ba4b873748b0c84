"""One column of the user's data, read from any back end into plain arrays."""

from .column import KIND_WORDS, Column, check_time_unit, unit_length
from .number_text import DATE_TEXT, NUMBER_TEXT, describe_number_text
from .reading import check_row_order, read_column, to_pandas

__all__ = [
    "DATE_TEXT",
    "KIND_WORDS",
    "NUMBER_TEXT",
    "Column",
    "check_row_order",
    "check_time_unit",
    "describe_number_text",
    "read_column",
    "to_pandas",
    "unit_length",
]
