"""The censoring-weighted Brier score, its integral and its gain over Kaplan-Meier."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, warn
from ..numerics.arrays.blocks import row_blocks, sum_blocks
from ..numerics.arrays.types import Floats, Ints
from ..surv import Surv
from .inputs import case_weights, curves, response
from .outcomes import Outcomes, Terms
from .uncertainty import Score


def brier_score(y: Surv, survival: Any, times: Any = None, *, weights: Any = None) -> pd.Series:
    """The mean squared error of predicted survival at each time. Lower is better.

    BS(t) = (1/n) Σ [ 1(event by t) S(t)² / G(T−) + 1(known to survive t) (1 − S(t))² / G(t−) ], where G is
    the Kaplan-Meier curve of the censoring times in ``y``, which fall just after tied events. Censoring, and
    any late entry, must not depend on the covariates. R's equivalent is ``survival::brier``.

    Parameters
    ----------
    y
        A right-censored response, or a start-stop one with one row for each subject (late entry).
    survival
        Survival probabilities, a row for each row of ``y`` (matched by position) and a column for each time.
    times
        The time of each column. A frame's column labels are the default, and ``times`` picks among them.
    weights
        Case weights, of either kind: only a standard error depends on which.

    Returns
    -------
    Series
        The score by time. It is NaN, with a warning, where no row is under observation any more.

    Examples
    --------
    >>> y = Surv([2, 4, 5, 7], [1, 1, 0, 1])
    >>> brier_score(y, [[0.2], [0.6], [0.8], [0.9]], times=[3]).round(4).tolist()
    [0.0625]
    """
    outcomes, scores = _scored(y, survival, times, weights)
    return by_time(scores, outcomes.times, "brier")


def brier_gain(y: Surv, survival: Any, times: Any = None, *, weights: Any = None) -> pd.Series:
    """1 − BS(t) / BS₀(t): the share of the Kaplan-Meier curve's Brier score that the predictions remove.

    It takes the arguments of :func:`brier_score`. This is ``rsquared`` in R's ``survival::brier`` and the
    index of prediction accuracy (IPA) in riskRegression. It is NaN, with a warning, before the first event
    and after everyone has failed, where Kaplan-Meier makes no error.

    Examples
    --------
    >>> y = Surv([2, 4, 5, 7], [1, 1, 0, 1])
    >>> brier_gain(y, [[0.2], [0.6], [0.8], [0.9]], times=[3]).round(4).tolist()
    [0.6667]
    """
    outcomes, scores = _scored(y, survival, times, weights, "gain over Kaplan-Meier")
    return by_time(gains(outcomes, scores), outcomes.times, "brier_gain")


def integrated_brier_score(y: Surv, survival: Any, times: Any = None, *, weights: Any = None) -> float:
    """The mean of the Brier score from the first of the times to the last, by the trapezoid rule.

    It takes the arguments of :func:`brier_score`, with two or more times.

    Examples
    --------
    >>> y = Surv([2, 4, 5, 7], [1, 1, 0, 1])
    >>> round(integrated_brier_score(y, np.full((4, 2), 0.5), times=[3, 6]), 4)
    0.25
    """
    outcomes, scores = _scored(y, survival, times, weights)
    if np.ptp(outcomes.times) == 0:
        raise DataError(f"The only time is {outcomes.times[0]:g}. An integral needs two; or use brier_score.")
    return float(scores @ trapezoid_weights(outcomes.times))


def by_time(values: Floats, times: Floats, name: str) -> pd.Series:
    """Scores labelled by their times."""
    return pd.Series(values, pd.Index(times, name="time"), name=name)


def trapezoid_weights(times: Floats) -> Floats:
    """Weights that average a function from the least of ``times`` to the greatest, in any order."""
    order = np.argsort(times)
    edges = np.pad(times[order], 1, "edge")
    weights = np.empty(len(times))
    weights[order] = (edges[2:] - edges[:-2]) / (2 * np.ptp(times))
    return weights


def reference_scores(outcomes: Outcomes) -> Floats:
    """The Brier score of the Kaplan-Meier curve, which is S (1 − S)."""
    return np.where(outcomes.defined, outcomes.survival * (1 - outcomes.survival), np.nan)


def gains(outcomes: Outcomes, scores: Floats) -> Floats:
    """The gain over Kaplan-Meier at each time."""
    return 1 - scores / np.where(outcomes.two_sided, reference_scores(outcomes), np.nan)


class BrierSums:
    """Adds up squared errors from blocks of rows, so that nothing of the size rows × times is held.

    With ``mean_weights`` over the times, it also keeps each row's part in that mean.
    """

    def __init__(self, outcomes: Outcomes, mean_weights: Floats | None = None) -> None:
        self.outcomes, self.mean_weights = outcomes, mean_weights
        self._cases, self._controls = np.zeros((2, len(outcomes)))

    def add(self, rows: slice | Ints, survival: Floats) -> tuple[Floats, Floats]:
        """The weighted errors of these rows at each time, as cases and as controls."""
        outcomes = self.outcomes
        alive = outcomes.alive(rows, like=survival)
        cases = survival - alive
        cases *= cases
        controls = cases * alive
        cases -= controls
        if outcomes.entry is not None:
            controls *= outcomes.entry[rows, None] <= outcomes.place
        case_weights, weights = outcomes.case_weights[rows], outcomes.weights[rows]
        if self.mean_weights is not None:
            self._cases[rows] = case_weights * (cases @ self.mean_weights)
            self._controls[rows] = weights * (controls @ (self.mean_weights * outcomes.control_share))
        return case_weights @ cases, (weights @ controls) * outcomes.control_share

    def run(self, predict: Callable[[Any], tuple[slice | Ints, Floats]], blocks: Sequence[Any]) -> Floats:
        """The score at each time; ``predict`` turns a block into its rows and their survival."""
        cases, self._by_time = sum_blocks(lambda block: self.add(*predict(block)), blocks)
        self.scores = np.where(self.outcomes.defined, cases + self._by_time, np.nan)
        return self.scores

    def mean(self) -> tuple[Score, Score]:
        """After :meth:`run`, the mean score and its gain over Kaplan-Meier."""
        outcomes, weights = self.outcomes, self.mean_weights
        assert weights is not None
        terms = Terms(self._cases, self._controls, self._by_time * weights)
        score = Score(float(self.scores @ weights), outcomes.influence(terms))
        return score, _gain(outcomes, score, weights)

    def row_terms(self) -> Floats:
        """After :meth:`run`, each row's term in the mean score."""
        return self._cases + self._controls


def brier_at(outcomes: Outcomes, column: int, survival: Floats) -> tuple[Score, Score]:
    """The Brier score at one of the times and its gain over Kaplan-Meier, with their influence."""
    if not outcomes.defined[column]:
        return Score.undefined(len(outcomes)), Score.undefined(len(outcomes))
    cases, controls = outcomes.at(column)
    cases, controls = cases * survival**2, controls * (1 - survival) ** 2
    influence = outcomes.influence(outcomes.terms_at(column, cases, controls))
    score = Score(float(cases.sum() + controls.sum()), influence)
    return score, _gain(outcomes, score, 1.0 * (np.arange(len(outcomes.times)) == column))


def _gain(outcomes: Outcomes, score: Score, weights: Floats) -> Score:
    survival = outcomes.survival
    reference = float((survival * (1 - survival)) @ weights)
    if not reference > 0:
        return Score.undefined(len(outcomes))
    # Kaplan-Meier minimises its own score, so to first order it counts as a fixed prediction.
    terms = outcomes.constant_terms(weights * survival**2, weights * (1 - survival) ** 2)
    share = score.estimate / reference
    return Score(1 - share, (share * outcomes.influence(terms) - score.influence) / reference)


def _scored(
    y: Surv, survival: Any, times: Any, weights: Any, two_sided: str | None = None
) -> tuple[Outcomes, Floats]:
    y = response(y, "The Brier score", ("right", "counting"), survival=survival, weights=weights)
    matrix, times = curves(survival, times, len(y))
    outcomes = Outcomes(y, times, case_weights(weights, len(y)))
    scores = BrierSums(outcomes).run(lambda rows: (rows, matrix[rows]), row_blocks(len(y), 2 * len(times)))
    for reason in outcomes.reasons(two_sided):
        warn(reason)
    return outcomes, scores
