"""What the publication table knows of each factor: its levels' counts, and which levels can be compared."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..formula import ModelFrame
from ..numerics.covariance import finite_part

if TYPE_CHECKING:
    from .coefficients import CoefficientResults


@dataclass(frozen=True)
class LevelCounts:
    """For each term that is one factor, the rows and the events at each of its levels."""

    rows: dict[str, list[int]]
    events: dict[str, list[int]]
    #: Whether a row is a stretch of follow-up, of which a subject may have several.
    start_stop: bool
    #: For the `entangled` factors, a code for each level. Only levels that share one can be compared.
    groups: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: ModelFrame) -> "LevelCounts":
        failed, levels = frame.response.status > 0, frame.design.levels
        rows, events = (
            {
                term: np.bincount(frame.level_codes[term][kept], minlength=len(levels[term])).tolist()
                for term in levels
            }
            for kept in (slice(None), failed)
        )
        return cls(rows, events, frame.response.start is not None)

    def entangled(self, fit: "CoefficientResults", term: str) -> bool:
        """Whether a factor has more aliased columns than its empty levels explain."""
        return bool(
            np.isnan(fit.record.params[list(fit.design.terms[term])]).sum() > self.rows[term].count(0)
        )


def comparable_levels(fit: "CoefficientResults", counts: LevelCounts) -> dict[str, list[int]]:
    """The `LevelCounts.groups` of a fit.

    An aliased column leaves a direction in which the coefficients can move without changing the likelihood.
    Two levels can be compared if that moves both alike. The reference is cut off like any other level when,
    for instance, it is a stratum of its own, or is the "never" of a factor beside an indicator of "ever".
    """
    terms = [term for term in counts.rows if counts.entangled(fit, term)]
    if not terms:
        return {}
    inverse, information, groups = finite_part(fit.record.model_covariance), fit._information(), {}
    for term in terms:
        columns = np.array(fit.design.terms[term])
        aliased = np.isnan(fit.record.params[columns])
        free = np.eye(len(columns))[:, aliased] - inverse[columns] @ information[:, columns[aliased]]
        moves = (fit.design.contrasts(term) @ free).round(4) + 0.0
        groups[term] = np.unique(moves, axis=0, return_inverse=True)[1].ravel().tolist()
    return groups
