"""From a formula and data to checked rows, and a design that replays on new data."""

from ..data.table import as_frame, is_dask_frame
from .design.design import Covariates, Design
from .frame.fixed_levels import fix_levels
from .frame.from_formula import covariate_frame, model_frame
from .frame.from_matrix import matrix_frame
from .frame.group_frame import GroupFrame, group_frame
from .frame.model_frame import ModelFrame
from .frame.rows import ARRAY
from .frame.sampling import Sampling

__all__ = [
    "ARRAY",
    "Covariates",
    "Design",
    "GroupFrame",
    "ModelFrame",
    "Sampling",
    "as_frame",
    "covariate_frame",
    "fix_levels",
    "group_frame",
    "is_dask_frame",
    "matrix_frame",
    "model_frame",
]
