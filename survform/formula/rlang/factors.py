"""R's functions that make factors."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ...data import Column
from ...errors import listed
from ...numerics.arrays.precision import rounded_like
from ...numerics.arrays.types import Floats
from ..guards.spellings import check_compared_labels
from ..levels import Levels, as_factor, drop_unused, find_levels, match, recode, text_levels, with_order
from ..levels import labels as level_labels
from ..syntax.limits import MAX_COMBINATIONS, MAX_VECTOR, check_limit
from .calls import Function, Site, level_key
from .operators import amounts, common_length


def _factor(
    site: Site,
    x: Column,
    levels: Column | None = None,
    labels: Column | None = None,
    *,
    exclude: Column | None = None,
    ordered: Column | None = None,
) -> Column:
    common_length([x], site.text)
    if levels is None:
        result = site.factor(drop_unused(x) if x.kind == "factor" else x)
    else:
        known = _listed_values(levels)
        if len(set(level_labels(known))) < len(known):
            raise site.error("a level is given twice.")
        check_compared_labels(x, known)
        result = Column("factor", match(x, known), "", known)
    # Naming what to exclude, or NULL, keeps the missing values as a level unless they are among it.
    if "exclude" in site.node.tags and (exclude is None or not exclude.missing().any()):
        if levels is not None:
            raise site.error("give either levels or exclude. addNA() makes the missing values a level.")
        result = _with_missing_level(site, result, always=False)
    if exclude is not None:
        result = with_order(result, np.flatnonzero(find_levels(result.levels, _listed_values(exclude)) < 0))
    if labels is not None:
        words = level_labels(_listed_values(labels))
        if len(words) == 1 and len(result.levels) > 1:
            words = [f"{words[0]}{k + 1}" for k in range(len(result.levels))]
        result = _relabel(site, result, words)
    return replace(result, ordered=site.flag(ordered, "ordered", x.ordered))


def _with_missing_level(site: Site, factor: Column, always: bool) -> Column:
    """The missing values as a last level, "NA": ``always``, or if the fit had any."""
    absent = factor.missing()
    if not always and not site.memory.levels.setdefault(level_key(site.node, 1), np.unique(absent)).any():
        return factor
    words = level_labels(factor.levels)
    if "NA" in words:
        raise site.error('there already is a level "NA".')
    codes = np.where(absent, len(words), factor.values.astype(np.intp))
    return replace(factor, values=codes, levels=text_levels([*words, "NA"]))


def _add_na(site: Site, x: Column, ifany: Column | None = None) -> Column:
    common_length([x], site.text)
    return _with_missing_level(site, site.factor(x), always=not site.flag(ifany, "ifany"))


def _listed_values(column: Column) -> Levels:
    factor = column if column.is_coded else as_factor(column)
    return factor.levels[factor.values[factor.values >= 0]]


def _relabel(site: Site, factor: Column, words: list[str]) -> Column:
    """Levels that get the same label become one."""
    if len(words) != len(factor.levels):
        raise site.error(f"there are {len(words)} labels for {len(factor.levels)} levels.")
    distinct = text_levels(list(dict.fromkeys(words)))
    return Column("factor", recode(factor.values, find_levels(text_levels(words), distinct)), "", distinct)


def _ordered(site: Site, x: Column, levels: Column | None = None, labels: Column | None = None) -> Column:
    return replace(_factor(site, x, levels, labels), ordered=True)


def _relevel(site: Site, x: Column, ref: Column) -> Column:
    if not x.is_coded or x.ordered:
        raise site.error(f"{x.name} must be an unordered factor. Write factor({x.name}, ordered = FALSE).")
    factor = site.factor(x)
    known = level_labels(factor.levels)
    if ref.is_coded:
        word = site.word(ref, "ref", "")
        first = known.index(word) if word in known else len(known)
    else:
        first = site.whole(ref, "ref", 1, 1) - 1
    if first >= len(known):
        raise site.error(f"ref must be one of the levels {listed(known, 20)} in quotes, or its position.")
    return with_order(factor, np.array([first, *range(first), *range(first + 1, len(known))]))


def _interaction(
    site: Site, x: Column, *others: Column, drop: Column | None = None, sep: Column | None = None
) -> Column:
    """The first factor varies fastest."""
    common_length([x, *others], site.text)
    factors = [site.factor(column, position) for position, column in enumerate([x, *others])]
    count = math.prod(len(factor.levels) for factor in factors)
    check_limit(count * len(factors), MAX_COMBINATIONS, "level labels in interaction()")
    codes = np.zeros(1, dtype=np.intp)
    for factor in reversed(factors):
        codes = np.where((codes < 0) | (factor.values < 0), -1, codes * len(factor.levels) + factor.values)
    mark = site.word(sep, "sep", ".")
    check_limit(len(mark), 20, "characters in sep")
    combinations = itertools.product(*(level_labels(factor.levels) for factor in reversed(factors)))
    words = [mark.join(reversed(combination)) for combination in combinations]
    if len(set(words)) < len(words):
        raise site.error("different combinations get the same label. Choose another sep.")
    result = Column("factor", codes, site.text, text_levels(words))
    return site.factor(drop_unused(result), len(factors)) if site.flag(drop, "drop") else result


def _cut(
    site: Site,
    x: Column,
    breaks: Column,
    labels: Column | None = None,
    include_lowest: Column | None = None,
    right: Column | None = None,
    dig_lab: Column | None = None,
    ordered_result: Column | None = None,
) -> Column:
    common_length([x], site.text)
    values = amounts(x, site.time_unit)
    if len(breaks) == 1:
        edges = site.learn("breaks", lambda: _equal_breaks(site, values, site.whole(breaks, "breaks", 2, 2)))
    else:
        edges = np.sort(breaks.numbers(), axis=None)
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise site.error(f"the breaks must all differ, but are {listed(edges)}.")
    closed_right, closed_end = site.flag(right, "right", True), site.flag(include_lowest, "include.lowest")
    bounds = rounded_like(edges, x.values)
    codes = np.searchsorted(bounds, values, side="left" if closed_right else "right") - 1
    if closed_end:
        codes[values == bounds[0 if closed_right else -1]] = 0 if closed_right else len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    if labels is not None and labels.kind == "logical" and not site.flag(labels, "labels"):
        return Column("number", np.where(codes < 0, np.nan, codes + 1))
    if labels is None:
        words = _interval_labels(edges, site.whole(dig_lab, "dig.lab", 3, 1), closed_right, closed_end)
    else:
        words = level_labels(_listed_values(labels))
    result = _relabel(site, Column("factor", codes, "", edges[1:]), words)
    return replace(result, ordered=site.flag(ordered_result, "ordered_result"))


def _find_interval(site: Site, x: Column, vec: Column, *, left_open: Column | None = None) -> Column:
    common_length([x], site.text)
    values, edges = amounts(x, site.time_unit), rounded_like(vec.numbers().ravel(), x.values)
    if np.isnan(edges).any() or (edges[1:] < edges[:-1]).any():
        raise site.error(f"vec must be sorted, but is {listed(edges)}.")
    counts = np.searchsorted(edges, values, side="left" if site.flag(left_open, "left.open") else "right")
    return Column("number", np.where(np.isnan(values), np.nan, counts))


def _equal_breaks(site: Site, values: Floats, count: int) -> Floats:
    """Equal steps over the range, with the ends moved out by a thousandth of it."""
    check_limit(count, MAX_VECTOR, "intervals in cut()")
    least, most = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not np.isfinite(most - least):
        raise site.error("the values must be finite, and not all missing.")
    margin = ((most - least) or abs(least) or 1) / 1000
    if least == most:
        return np.linspace(least - margin, most + margin, count + 1)
    return np.concatenate([[least - margin], np.linspace(least, most, count + 1)[1:-1], [most + margin]])


def _interval_labels(edges: Floats, digits: int, closed_right: bool, closed_end: bool) -> list[str]:
    """With the fewest digits, from ``digits`` up, that tell the breaks apart."""
    infinite = {-np.inf: "-Inf", np.inf: " Inf" if edges[0] == -np.inf else "Inf"}
    for shown in range(min(digits, 17), max(min(digits, 17), 12) + 1):
        ends = [infinite.get(edge) or f"{edge + 0.0:.{shown}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    else:
        return [f"Range_{k}" for k in range(1, len(edges))]
    words = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if closed_end:
        end = 0 if closed_right else -1
        words[end] = f"[{words[end][1:-1]}]"
    return words


FACTORS: dict[str, Function] = {
    "factor": _factor,
    "as.factor": lambda site, x: site.factor(x),
    "ordered": _ordered,
    "as.ordered": lambda site, x: site.factor(x) if x.ordered else _ordered(site, x),
    "droplevels": lambda site, x: _factor(site, x),
    "addNA": _add_na,
    "findInterval": _find_interval,
    "relevel": _relevel,
    "interaction": _interaction,
    "cut": _cut,
}
