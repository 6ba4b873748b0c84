"""A family with several causes gets its predictions from the shared code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.results.prediction.probabilities import IncidencePredictor, SurvivalPredictor

ROWS = pd.DataFrame({"x": [1.0, 2.0, np.nan], "so_far": [1.0, 3.0, 1.0]})


@dataclass
class ConstantRates:
    """Relapse comes at the rate x / 10, and death at 0.2."""

    relapse: np.ndarray
    end = 10.0

    def cumhaz(self, times):
        return (self.relapse + 0.2) * times

    def probability(self, state, times, since):
        free = np.exp(-self.cumhaz(times if since is None else np.maximum(times - since, 0)))
        return free if state == 0 else (1 - free) * (self.relapse, 0.2)[state - 1] / (self.relapse + 0.2)


class TwoCauses(SurvivalPredictor, IncidencePredictor):
    _cause_names = ("relapse", "2")

    def _curves(self, covariates):
        return ConstantRates(covariates.exog / 10)


@pytest.fixture(scope="module")
def fit():
    cox, fit = (
        sf.coxph("Surv(time, status) ~ x", sf.datasets.load("lung").rename(columns={"age": "x"})),
        TwoCauses(),
    )
    vars(fit).update(_design=cox._design, _sample=cox._sample)
    return fit


@pytest.mark.parametrize(("given", "spans"), [(None, [5, 5]), (2, [3, 3]), ("so_far", [4, 2])])
def test_each_cause_is_read_from_its_own_state(fit, given, spans):
    relapse, death = (
        fit.predict_incidence(ROWS, 5, cause=cause, given=given)[5] for cause in ("relapse", 2.0)
    )
    ended = 1 - np.exp(-np.array([0.3, 0.4]) * spans)
    assert_allclose(relapse, [*ended * [1 / 3, 1 / 2], np.nan])
    assert_allclose(relapse + death + fit.predict_survival(ROWS, 5, given)[5], [1, 1, np.nan])


def test_a_cause_is_named_and_not_carried_past_follow_up(fit):
    with pytest.raises(sf.DataError, match="Choose from 'relapse', '2'"):
        fit.predict_incidence(ROWS, 5)
    with pytest.warns(sf.SurvformWarning, match="ends at 10"):
        assert fit.predict_incidence(ROWS, 11, cause=2)[11].isna().all()
    with pytest.raises(sf.DataError, match="among causes"):
        fit.predict_incidence(ROWS, 11, "hazard", cause=2)


def test_options_are_explained_and_checked():
    cox = sf.coxph("Surv(time, status) ~ age", lung := sf.datasets.load("lung"))
    assert "\nahead\n" in cox.predict_survival.__doc__
    with pytest.raises(TypeError, match="Did you mean 'extend'"):
        cox.predict_survival(lung, 5, extent=True)
    with pytest.raises(sf.DataError, match="MTLR's"):
        cox.predict_median(lung, interpolation="spline")
