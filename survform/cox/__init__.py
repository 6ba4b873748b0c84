"""The Cox proportional hazards model."""

from .curves.model_curves import ModelCurves as ModelCurves
from .diagnostics.zph import ProportionalHazardsTest as ProportionalHazardsTest
from .finegray import FineGray as FineGray
from .finegray import crr as crr
from .finegray_results import FineGrayResults as FineGrayResults
from .model import CoxPH as CoxPH
from .model import coxph as coxph
from .results import CoxResults as CoxResults
