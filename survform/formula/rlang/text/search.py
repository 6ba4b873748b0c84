"""R's functions that search text. Each works on the distinct words of a column."""

import re
from collections.abc import Callable
from itertools import islice

import numpy as np

from ....data import Column
from ...syntax.limits import MAX_PATTERN, check_limit
from ..calls import Function, Site
from ..conversions import as_character, respelled
from ..operators import logical
from .patterns import Pattern


def _pattern(site: Site, pattern: Column, text: Column, *flags: Column | None) -> Pattern:
    caseless, perl, fixed = map(site.flag, flags, ("ignore.case", "perl", "fixed"))
    if caseless and fixed:
        raise site.error("R ignores ignore.case beside fixed = TRUE. Search tolower(x) instead.")
    return Pattern(
        site,
        site.word(pattern, "pattern", ""),
        text.levels.tolist(),
        fixed=fixed,
        perl=perl,
        caseless=caseless,
        replacing=not site.node.calls("grepl"),
    )


def _grepl(
    site: Site,
    pattern: Column,
    x: Column,
    ignore_case: Column | None = None,
    perl: Column | None = None,
    fixed: Column | None = None,
) -> Column:
    """As in R, a missing value does not match."""
    text = as_character(site, x)
    search = _pattern(site, pattern, text, ignore_case, perl, fixed).whole.search
    return Column("logical", np.array([*(bool(search(word)) for word in text.levels), False])[text.values])


def _substitute(
    site: Site,
    pattern: Column,
    replacement: Column,
    x: Column,
    ignore_case: Column | None = None,
    perl: Column | None = None,
    fixed: Column | None = None,
) -> Column:
    text, once = as_character(site, x), site.node.calls("sub")
    compiled = _pattern(site, pattern, text, ignore_case, perl, fixed)
    new = site.word(replacement, "replacement", "")
    check_limit(len(new), MAX_PATTERN, "characters in a replacement")
    parts = [new] if site.flag(fixed, "fixed") else _replacement(site, new, compiled)

    def change(word: str) -> str:
        pieces, place, length = [], 0, len(word)
        for found in islice(compiled.matches(word), 1 if once else None):
            if not found[0] and new and not once and word:
                raise site.error(
                    "the pattern matches an empty stretch of text. Use + in place of *, or sub()."
                )
            filling = [part if isinstance(part, str) else found[part] or "" for part in parts]
            length += sum(map(len, filling)) - len(found[0])
            check_limit(length, max(MAX_PATTERN, len(word)), "characters in a changed label")
            pieces += [word[place : found.start()], *filling]
            place = found.end()
        return "".join([*pieces, word[place:]])

    return respelled(text, list(map(change, text.levels)))


def _replacement(site: Site, text: str, pattern: Pattern) -> list[str | int]:
    """The plain text and the numbers of the groups that a replacement is made of."""
    parts: list[str | int] = []
    for plain, escaped in re.findall(r"([^\\]+)|\\(.?)", text, re.DOTALL):
        if plain or (escaped and not escaped.isalnum()):
            parts.append(plain or escaped)
        elif escaped not in list("123456789")[: pattern.whole.groups]:
            raise site.error(f"\\{escaped} in the replacement names no group of the pattern.")
        elif pattern.ambiguous:
            raise site.error(f"\\{escaped} needs perl = TRUE if the pattern has | or repeats a group.")
        else:
            parts.append(int(escaped))
    return parts


def _has_affix(site: Site, x: Column, affix: Column, test: Callable[[str, str], bool]) -> Column:
    text, word = as_character(site, x), site.word(affix, "the second argument", "")
    truth = np.array([*(test(level, word) for level in text.levels), False])
    return logical(truth[text.values], text.missing(), site.text)


TEXT: dict[str, Function] = {
    "grepl": _grepl,
    "sub": _substitute,
    "gsub": _substitute,
    "startsWith": lambda site, x, prefix: _has_affix(site, x, prefix, str.startswith),
    "endsWith": lambda site, x, suffix: _has_affix(site, x, suffix, str.endswith),
}
