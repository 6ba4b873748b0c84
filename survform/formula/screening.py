"""Refuse columns that would fit without complaint but are almost surely not what was meant."""

import re
import unicodedata

import numpy as np

from ..columns import DATE_TEXT, NUMBER_TEXT, Column, describe_number_text
from ..errors import DataError, listed
from ..numerics.arrays import Ints
from .tree import quote_name

_IDENTIFIER_NAME = re.compile(r"(?i:(.*[_. ])?id|(patient|subject|customer|user)id)|.*[a-z](ID|Id)")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f\xad\u200b-\u200f\u2060\ufeff]")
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
    if counts[numeric].sum() > rows / 2 or len(numeric) > max(len(words) / 2, 5):
        raise DataError(f"{name!r} holds numbers read as text: {describe_number_text(words)} {meant}")
    if len(words) > max(_FEW_LEVELS, rows / 2) or len(words) == rows > _FEW_LEVELS / 2:
        raise DataError(
            f"{name!r} looks like an identifier: it has {len(words):,} different values in {rows:,} rows "
            f"({listed(words, 3)}). Leave it out, or use it in cluster() or strata(). {meant}"
        )
    check_spellings(name, words)


def check_spellings(name: str, words: list[str]) -> None:
    """Refuse labels that differ only in case or spaces."""
    plain = list(map(_plain, words))
    if len(set(plain)) < len(words):
        spellings: dict[str, list[str]] = {}
        for key, word in zip(plain, words, strict=True):
            spellings.setdefault(key, []).append(word)
        raise _spelling_error(name, next(alike for alike in spellings.values() if len(alike) > 1))


def check_compared_labels(column: Column, wanted: Column) -> None:
    """Refuse ``status == "dead"`` where some rows say "Dead ": they would count as censored."""
    if column.kind != "text" or len(column) <= len(wanted) or wanted.kind != "text":
        return
    exact = set(wanted.levels.tolist())
    near = {_plain(word): word for word in exact}
    for word in column.levels.tolist():
        if word not in exact and _plain(word) in near:
            raise _spelling_error(column.name, [near[_plain(word)], word])


def check_numeric_identifier(column: Column) -> None:
    """Refuse a column that is named as an identifier and has a different whole number in every row."""
    if (
        column.name.endswith(("d", "D"))
        and len(column) > _FEW_LEVELS
        and _IDENTIFIER_NAME.fullmatch(column.name)
    ):
        values = column.values
        if (values == np.rint(values)).all() and len(np.unique(values)) == len(values):
            raise DataError(
                f"{column.name!r} looks like an identifier: every row has its own number "
                f"({listed(column.distinct(), 3)}). Leave it out, or use it in cluster(). If it is meant as "
                f"a number, write as.numeric({quote_name(column.name)})."
            )


def _matching(pattern: re.Pattern[str], words: list[str]) -> list[int]:
    return [position for position, word in enumerate(words) if len(word) < 60 and pattern.fullmatch(word)]


def _plain(word: str) -> str:
    if not (word.isascii() and word.isprintable()):
        word = _INVISIBLE.sub("", unicodedata.normalize("NFKC", word))
    return "".join(word.casefold().split())


def _spelling_error(name: str, spellings: list[str]) -> DataError:
    return DataError(
        f"The labels {listed(spellings)} for {name!r} differ only in case or spaces. Make them one, for "
        f"instance with .str.strip().str.lower(). If they do differ, write factor({quote_name(name)})."
    )
