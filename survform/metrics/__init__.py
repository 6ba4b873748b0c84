"""Scores for survival predictions. They take a response and predictions, so they score any model."""

from .agreement import Calibration, calibration
from .brier import brier_gain, brier_score, integrated_brier_score
from .crossing import antolini_concordance
from .distribution import d_calibration
from .ranking import Concordance, concordance
from .roc import auc
from .scorecard import score_table

__all__ = [
    "Calibration",
    "Concordance",
    "antolini_concordance",
    "auc",
    "brier_gain",
    "brier_score",
    "calibration",
    "concordance",
    "d_calibration",
    "integrated_brier_score",
    "score_table",
]
