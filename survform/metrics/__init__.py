"""Scores for survival predictions. They take a response and predictions, so they score any model."""

from .antolini import antolini_concordance
from .brier import brier_gain, brier_score, integrated_brier_score
from .calibration_distribution import d_calibration
from .calibration_groups import Calibration, calibration
from .harrell_uno import Concordance, concordance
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
