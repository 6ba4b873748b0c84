"""Refuse columns that would fit without complaint but are almost surely not what was meant."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from ..columns import DATE_TEXT, NUMBER_TEXT, Column, describe_number_text
from ..errors import DataError, listed
from ..numerics.arrays import Ints
from .spellings import check_spellings
from .tree import quote_name

# A subject may have several rows. Any other id may number a few centres, so it must differ in every row.
_SUBJECT_NAME = re.compile(
    r"(?i)((p|pt|pat|patient|u?subj|subject|participant|person|customer|user)[_. ]?)?id"
)
_IDENTIFIER_NAME = re.compile(
    r"(?i:.*[_. ]id|patient|subject|mrn|seqno|index|unnamed: \d+|(row|case|record|sample)id)|.*[a-z](ID|Id)"
)
_CLASS = re.compile(r"\s*([<>≤≥=]*\s*[A-Z]?\d[\d.]*\s*(\+|[A-Da-d]|(-|–|to)\s*\d[\d.]*)?|[IVX]+[A-Ca-c]?)\s*")
_FEW_LEVELS = 20


def check_text_covariate(name: str, words: list[str], counts: Ints) -> None:
    """Screen the distinct values of a text column that is about to become a factor."""
    meant = f"If these are meant as categories, write factor({quote_name(name)})."
    rows = counts.sum()
    if counts[_matching(DATE_TEXT, words)].sum() > rows / 2:
        raise DataError(
            f"{name!r} holds dates as text: {listed(words, 3)}. A date is not a covariate; convert it with "
            f"pandas.to_datetime and subtract another date. {meant}"
        )
    numeric = _matching(NUMBER_TEXT, words)
    mostly_numbers = counts[numeric].sum() > rows / 2 or len(numeric) > max(len(words) / 2, 5)
    # "0", "1-3" and "4+" name classes, whereas "<0.1" among many values is a number that was not read.
    if mostly_numbers and not _are_classes(words, numeric):
        raise DataError(f"{name!r} holds numbers read as text: {describe_number_text(words)} {meant}")
    many = _FEW_LEVELS if _SUBJECT_NAME.fullmatch(name) else max(_FEW_LEVELS, rows / 2)
    if len(words) > many or len(words) == rows > _FEW_LEVELS / 2:
        raise DataError(
            f"{name!r} looks like an identifier: it has {len(words):,} different values in {rows:,} rows "
            f"({listed(words, 3)}). Leave it out, or use it in cluster() or strata(). {meant}"
        )
    check_spellings(name, words)


def _are_classes(words: list[str], numeric: list[int]) -> bool:
    whole = all(words[k].strip().isdigit() for k in numeric)
    return whole and len(numeric) <= 5 and len(numeric) < len(_matching(_CLASS, words)) == len(words)


def check_numeric_identifier(column: Column) -> None:
    """Refuse whole numbers that are named as an identifier, and are as many as subjects are."""
    is_subject = _names_subject(column.name)
    if is_subject is None:
        return
    values = column.values[~column.missing()]
    count = len(pd.unique(values))
    if count > _FEW_LEVELS and (is_subject or count == len(values)) and (values == np.rint(values)).all():
        raise DataError(
            f"{column.name!r} looks like an identifier: it has {count:,} different whole numbers in "
            f"{len(values):,} rows ({listed(column.distinct(), 3)}). Leave it out, or use it in cluster(). "
            f"If it is meant as a number, write as.numeric({quote_name(column.name)})."
        )


@lru_cache(maxsize=1024)
def _names_subject(name: str) -> bool | None:
    """True for a subject's id, False for another id, and None for any other name."""
    return True if _SUBJECT_NAME.fullmatch(name) else False if _IDENTIFIER_NAME.fullmatch(name) else None


def _matching(pattern: re.Pattern[str], words: list[str]) -> list[int]:
    return [position for position, word in enumerate(words) if len(word) < 60 and pattern.fullmatch(word)]
