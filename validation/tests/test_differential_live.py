"""Every comparison can fail, and where a documented difference applies a wrong number is still a mismatch."""

import dataclasses

import numpy as np
import pytest

from validation import harness
from validation.differential import cox, metrics, survdiff, survfit, survreg


def spoiled(trial, name):
    """The trial with one of our quantities wrong in its fifth digit."""
    reading = trial.readings[name]

    def read(fit):
        values = np.asarray(reading.python(fit))
        return [f"{value}?" for value in values] if name in ("names", "groups") else values * 1.0001 + 1e-4

    return dataclasses.replace(trial, readings=trial.readings | {name: reading._replace(python=read)})


def with_record(trial, **changes):
    fit = trial.fit()
    vars(fit)["_record"] = dataclasses.replace(fit._record, **changes)
    return dataclasses.replace(trial, fit=lambda: fit)


@pytest.mark.parametrize(
    ("family", "seed"),
    [(cox, 2), (cox, 7), (cox, 66), (survfit, 0), (survfit, 1), (survdiff, 0), (survreg, 0), (metrics, 0)],
)
def test_each_wrong_quantity_is_a_mismatch(family, seed):
    trial = family.trial(seed)
    answers = harness.r_answers(trial.case)
    assert trial.judge(answers).kind in ("agree", "documented")
    for name, reading in trial.readings.items():
        if reading.python and (name in ("names", "groups") or np.isfinite(answers[name].values).any()):
            assert list(spoiled(trial, name).judge(answers).problems) == [name]


@pytest.mark.parametrize("name", ["loglik", "se", "z", "lp"])
def test_wrong_numbers_are_not_excused_where_r_stops_short(name):
    trial = survreg.trial(21)
    answers = harness.r_answers(trial.case)
    assert trial.judge(answers)[:2] == (["R stops short of the maximum"], {})
    assert name in spoiled(trial, name).judge(answers).problems
    wrong = with_record(trial, model_covariance=trial.fit()._record.model_covariance * 1.01)
    assert wrong.judge(answers).problems


@pytest.mark.parametrize("seed", [95, 629, 928])
def test_a_close_start_leaves_the_digits_that_scaled_residuals_need(seed):
    trial = cox.trial(seed)
    assert not trial.judge_along(harness.r_answers(trial.case), ["blocks"]).problems


def test_wrong_numbers_are_not_excused_where_rs_exact_fit_overflows():
    trial = cox.trial(7013)
    answers = harness.r_answers(trial.case)
    assert trial.judge(answers)[:3] == (["R's iterations overflow"], {}, [])
    for name in ("loglik", "coef", "se", "wald"):
        assert name in spoiled(trial, name).judge(answers).problems
    assert with_record(trial, params=trial.fit()._record.params * 1.0001).judge(answers).problems


@pytest.mark.parametrize(("family", "seed"), [(cox, 7), (survreg, 0)])
def test_calling_a_finite_estimate_infinite_is_a_mismatch(family, seed):
    trial = family.trial(seed)
    wrong = with_record(trial, converged=False, infinite=~trial.fit()._record.infinite)
    assert "converged" in wrong.judge(harness.r_answers(trial.case)).problems
