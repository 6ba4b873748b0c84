"""One column of the user's data, read from any back end into plain arrays."""

from .column import DATE_TEXT as DATE_TEXT
from .column import KIND_WORDS as KIND_WORDS
from .column import NUMBER_TEXT as NUMBER_TEXT
from .column import Column as Column
from .column import check_time_unit as check_time_unit
from .column import describe_number_text as describe_number_text
from .column import unit_length as unit_length
from .reading import check_row_order as check_row_order
from .reading import read_column as read_column
from .reading import to_pandas as to_pandas
from .table import DataTable as DataTable
