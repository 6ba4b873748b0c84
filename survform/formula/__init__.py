"""From a formula and data to checked rows, and a design that replays on new data."""

from .assembly import ModelFrame
from .design import Covariates, Design
from .fixing import fix_levels
from .frames import covariate_frame, model_frame
from .groups import GroupFrame, group_frame
from .matrices import matrix_frame
from .rows import ARRAY
from .sampling import Sampling
from .table import as_frame, is_dask_frame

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
