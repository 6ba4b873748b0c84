"""The record of the rows that a model uses, put together from coded columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import Column, DataTable
from ...numerics.arrays.types import Floats, Ints
from ...surv import Surv
from ..design.contrasts import Exog, Piece, sources_of
from ..design.design import Design
from .frailty import FrailtyGroups
from .rows import ChosenRows, FrameOptions, check_overlaps, number_units
from .sampling import Sampling

_NO_EXOG = Exog((), (), 0, None)


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The rows that a model uses. Only ``exog`` can refer to the user's data; the rest are private copies."""

    #: With round-off ties merged. None in a `covariate_frame`.
    response: Surv
    #: The design matrix, built on demand.
    exog: Exog
    #: The weights, subjects and clusters.
    sampling: Sampling
    offset: Floats | None
    #: Codes from 0, with none unused.
    strata: Ints | None
    #: The `rows`, or None if they are all of the data's.
    picked: Ints | None
    #: Incomplete rows, not counting those outside ``subset``.
    n_dropped: int
    design: Design
    #: For each of weights, subset, id and cluster that was given: its text, or ``"<array>"``.
    arguments: dict[str, str]
    #: For each term in ``design.levels``, each row's position in those levels; -1 if its level was imputed.
    level_codes: dict[str, Ints]
    data_index: pd.Index = field(repr=False)
    frailty: FrailtyGroups | None = field(default=None, kw_only=True)

    @cached_property
    def rows(self) -> Ints:
        """The positions of the rows used in the data."""
        return np.arange(len(self.data_index)) if self.picked is None else self.picked

    @cached_property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        return self.data_index if self.picked is None else self.data_index[self.picked]

    def without_exog(self) -> "ModelFrame":
        """The frame with no reference to the user's columns."""
        return replace(self, exog=_NO_EXOG)


def assemble(
    design: Design,
    recipes: Sequence[tuple[Piece, ...]],
    columns: Sequence[Column],
    strata: Ints | None,
    rows: ChosenRows,
    table: DataTable,
    options: FrameOptions,
    sampling: Sampling | None = None,
) -> ModelFrame:
    """The frame of these rows, from columns that are in the design's coding."""
    some = None if isinstance(rows.pick, slice) else rows.pick
    sources = [source for column in columns for source in sources_of(column)]
    return ModelFrame(
        response=rows.response,  # type: ignore[arg-type]
        exog=Exog(recipes, sources, rows.size, some),
        sampling=sampling or read_sampling(rows, options),
        offset=rows.offset,
        strata=strata,
        picked=some,
        n_dropped=rows.n_dropped,
        design=design,
        arguments=options.given(),
        level_codes=_level_codes(design, columns, rows.pick),
        data_index=table.index,
    )


def read_sampling(rows: ChosenRows, options: FrameOptions) -> Sampling:
    """The checked weights, subjects and clusters of these rows."""
    subjects, id_labels = number_units(rows.id)
    cluster, cluster_labels = number_units(rows.cluster)
    if subjects is not None and id_labels is not None and rows.response is not None:
        check_overlaps(rows.response, subjects, id_labels)
    return Sampling(
        rows.size, rows.weights, options.weight_type, subjects, cluster, id_labels, cluster_labels
    )


def _level_codes(design: Design, columns: Sequence[Column], pick: Ints | slice) -> dict[str, Ints]:
    nodes, block = design.coding.plan.variables, design.coding.block
    codes: dict[str, Ints] = {
        node.text: column.values[pick].astype(np.int16)
        for node, column in zip(nodes, columns, strict=False)
        if column.is_coded and node.text in design.terms
    }
    if block is not None:
        for label in block.levels():
            indicators = [columns[len(nodes) + j].values[pick] for j in block.terms[label]]
            found = sum(k * each for k, each in enumerate(indicators, 1))
            codes[label] = np.where(sum(each % 1 for each in indicators), -1, found).astype(np.int16)
    return codes
