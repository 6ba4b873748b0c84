"""Strata and groups: the combinations of several factors that occur, with R's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data import Column
from ...errors import DataError, listed
from ...numerics.arrays.types import Ints
from ..levels import Levels, Rows, labels, match_seen, rank_values


class GroupingFactor(NamedTuple):
    """One factor of a grouping, and how its labels are written."""

    prefix: str
    padded: bool
    levels: Levels

    def labels(self) -> list[str]:
        words = [self.prefix + label for label in labels(self.levels)]
        width = max(map(len, words), default=0) if self.padded else 0
        return [word.ljust(width) for word in words] if width else words


@dataclass(frozen=True, eq=False)
class Grouping:
    """Groups in R's order: the first factor varies slowest."""

    parts: tuple[GroupingFactor, ...]
    #: The level of each factor (rows) in each group (columns).
    combinations: Ints

    def __len__(self) -> int:
        return self.combinations.shape[1]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """R's label of each group; written only when asked for, as there may be very many."""
        return tuple(self._label(self.combinations))

    def _label(self, combinations: Ints) -> list[str]:
        words = (
            np.array(part.labels(), dtype=object)[codes].tolist()
            for part, codes in zip(self.parts, combinations, strict=True)
        )
        return list(map(", ".join, zip(*words, strict=True)))

    def assign(self, columns: Sequence[Column], rows: Rows) -> Ints:
        """The group of each new row: -1 outside ``rows``, where no value may be missing."""
        pairs = zip(columns, self.parts, strict=True)
        new = np.array([match_seen(column, part.levels, rows)[rows] for column, part in pairs])
        joint, distinct = combine(list(np.hstack([self.combinations, new])))
        group = np.full(distinct.shape[1], -1)
        group[joint[: len(self)]] = np.arange(len(self))
        if (group < 0).any():
            raise DataError(
                f"The fit has not seen the stratum {listed(self._label(distinct[:, group < 0]))} of "
                f"{listed(column.name for column in columns)}. The known strata are {listed(self.names, 20)}."
            )
        codes = np.full(len(columns[0]), -1)
        codes[rows] = group[joint[len(self) :]]
        return codes


def combine(factors: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Each row's group, and the groups' combinations, from level codes with none missing."""
    groups, used = rank_values(factors[0])
    combinations = used.astype(np.intp)[None, :]
    for codes in factors[1:]:
        radix = int(codes.max(initial=0)) + 1
        groups, used = rank_values(groups * radix + codes)
        combinations = np.vstack([combinations[:, used // radix], used % radix])
    return groups, combinations


def label_styles(names: Sequence[str], short: bool) -> list[tuple[str, bool]]:
    """R's prefix and padding for each argument of one ``strata()``."""
    return [("", False) if short else (f"{name}=", position > 0) for position, name in enumerate(names)]


def group_rows(
    factors: Sequence[Column], styles: Sequence[tuple[str, bool]], rows: Rows
) -> tuple[Ints, Grouping]:
    """The groups that these complete rows fall in."""
    groups, combinations = combine([factor.values[rows] for factor in factors])
    parts = (
        GroupingFactor(*style, factor.levels.copy()) for style, factor in zip(styles, factors, strict=True)
    )
    return groups, Grouping(tuple(parts), combinations)
