"""Refuse labels that a reader would take for one, and the computer for two."""

import re
import unicodedata

import numpy as np

from ..columns import Column
from ..errors import DataError, listed
from .levels import Levels, labels
from .tree import quote_name

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u2060\ufeff]")
# Signs such as + - < > stay, since HER2+ is not HER2-.
_DECORATED = re.compile(r"""(\*\*|["'`*])(.+)\1|(.*[^.,;])[.,;]""")
_MARKUP = re.compile(r"</?[A-Za-z]+ ?/?>|&nbsp;")
_CAPITAL_INSIDE = re.compile(r"[a-z]\d*[A-Z]")
_GENOTYPE = re.compile(r"([a-z])/?\1", re.IGNORECASE)
_MARKS = tuple("\"'`*.,;")
_FEW_CODES = 20


def check_spellings(name: str, words: list[str]) -> None:
    """Refuse distinct labels that differ only in case, spaces or the marks around them."""
    plain = _plain(words, keep_case="".join(words).isupper() or _case_matters(words))
    if plain is not words and len(set(plain)) < len(words):
        spellings: dict[str, list[str]] = {}
        for key, word in zip(plain, words, strict=True):
            spellings.setdefault(key, []).append(word)
        raise _spelling_error(name, next(alike for alike in spellings.values() if len(alike) > 1))


def check_compared_labels(column: Column, wanted: Levels) -> None:
    """Refuse ``status == "dead"`` where some rows say "Dead ": they would count as censored."""
    if not column.is_coded or column.meant or not column.levels.dtype == wanted.dtype == object:
        return
    words, exact = labels(column.levels), labels(wanted)
    keep_case = _case_matters(words)
    near, known = dict(zip(_plain(exact, keep_case), exact, strict=True)), set(exact)
    for code, (key, word) in enumerate(zip(_plain(words, keep_case), words, strict=True)):
        if key in near and word not in known and np.any(column.values == code):
            raise _spelling_error(column.name, [near[key], word])


def _case_matters(words: list[str]) -> bool:
    """Whether these are genotypes (AA, Aa, aa), or many generated keys of one length, such as "aB3x"."""
    if len(words) <= _FEW_CODES:
        return len({word.lower() for word in words}) == 1 and all(map(_GENOTYPE.fullmatch, words))
    sample = words[:: 1 + len(words) // 200]
    mixed = sum(_CAPITAL_INSIDE.search(word) is not None for word in sample)
    return mixed > len(sample) / 10 and len({len(word.strip()) for word in sample}) == 1


def _plain(words: list[str], keep_case: bool) -> list[str]:
    """The labels as a reader sees them. There may be a million ids, so the usual ones are done as one text."""
    joined = "".join(words)
    if joined.isascii() and joined.isprintable() and not _MARKUP.search(joined):
        marked = [mark for mark in _MARKS if mark in joined]
        if not marked and " " not in joined and (keep_case or joined == joined.lower()):
            return words
        joined = "\0".join([*words, ""]).replace(" ", "")
        if not any(f"{mark}\0" in joined for mark in marked):
            return (joined if keep_case else joined.lower()).split("\0")[:-1]
    return [_plain_word(word, keep_case) for word in words]


def _plain_word(word: str, keep_case: bool) -> str:
    if not (word.isascii() and word.isprintable()):
        word = _INVISIBLE.sub("", unicodedata.normalize("NFKC", word))
    if "<" in word or "&" in word:
        word = _MARKUP.sub("", word) or word
    word = "".join((word if keep_case else word.casefold()).split())
    if word.endswith(_MARKS) and (decorated := _DECORATED.fullmatch(word)):
        return decorated[2] or decorated[3]
    return word


def _spelling_error(name: str, spellings: list[str]) -> DataError:
    shown = listed(spellings)
    if len({unicodedata.normalize("NFC", word) for word in spellings}) == 1:
        shown = ", ".join(map(ascii, spellings))  # They would print alike.
    argument = name if "(" in name else quote_name(name)
    return DataError(
        f"The labels {shown} for {name!r} differ only in case or spaces, or in stray marks. Make them one, "
        f"for instance with .str.strip().str.lower(). If they do differ, write factor({argument})."
    )
