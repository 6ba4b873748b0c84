"""From a formula and data to checked rows, and a design that replays on new data."""

from ..data.table import as_frame as as_frame
from ..data.table import is_dask_frame as is_dask_frame
from .design.design import Covariates as Covariates
from .design.design import Design as Design
from .frame.from_formula import covariate_frame as covariate_frame
from .frame.from_formula import fix_levels as fix_levels
from .frame.from_formula import model_frame as model_frame
from .frame.from_matrix import matrix_frame as matrix_frame
from .frame.group_frame import GroupFrame as GroupFrame
from .frame.group_frame import group_frame as group_frame
from .frame.model_frame import ModelFrame as ModelFrame
from .frame.rows import ARRAY as ARRAY
from .frame.sampling import Sampling as Sampling
