"""What a multi-state fit remembers of its rows."""

from dataclasses import dataclass

import numpy as np

from ..errors import listed
from ..formula import Design
from ..formula.frame.rows import FrameOptions
from ..numerics.arrays.types import Floats
from ..results.report.summary import rows_fact
from .structure import Structure


@dataclass(frozen=True)
class MarkovSample:
    """What was fitted. ``counts`` (of moves) and ``first`` (of first states) are None for hidden states."""

    formula: str
    exact: bool
    unit: str | None
    nobs: int
    n_dropped: int
    nsubjects: int | None
    counts: Floats | None
    first: Floats | None
    #: The subject, weights and subset as they were given, with which `crosscheck` reads the rows again.
    options: FrameOptions
    #: How the weights were read, "frequency" or "sampling"; None without weights.
    weight_type: str | None

    def facts(self, structure: Structure, design: Design) -> list[tuple[str, str]]:
        """The lines that open the summary."""
        fatal = np.array(structure.states, dtype=object)[structure.fatal]
        deaths = f", and the exact time of entering {listed(fatal)}" if len(fatal) else ""
        robust = ", with robust standard errors" * (self.weight_type == "sampling")
        facts = [
            ("Formula:", self.formula),
            ("Covariates:", design.formula if design.column_names else None),
            rows_fact(self.nobs, self.n_dropped),
            ("Subjects:", None if self.nsubjects is None else f"{self.nsubjects:,}"),
            ("Weights:", self.weight_type and f"read as {self.weight_type} weights{robust}"),
            ("Observed:", "every transition" if self.exact else f"at visits{deaths}"),
            ("Time unit:", self.unit),
        ]
        return [(name, text) for name, text in facts if text]
