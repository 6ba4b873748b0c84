"""Where a documented difference applies, a wrong number of ours is still a mismatch."""

import dataclasses

import pytest

from validation import harness
from validation.differential import cox, survreg


@pytest.mark.parametrize(("seed", "name"), [(66, "score"), (2, "robust score"), (7, "anova")])
def test_a_wrong_quantity_is_not_excused(seed, name):
    trial = cox.trial(seed)
    answers, reading = harness.r_answers(trial.case), trial.readings[name]
    met, problems = trial.judge(answers)
    assert met
    assert not problems
    wrong = reading._replace(python=lambda fit: reading.python(fit) * 1.0001)
    assert list(dataclasses.replace(trial, readings=trial.readings | {name: wrong}).judge(answers)[1]) == [
        name
    ]


def test_wrong_errors_are_not_excused_where_r_stops_short():
    trial = survreg.trial(21)
    answers, fit = harness.r_answers(trial.case), trial.fit()
    assert trial.judge(answers) == (["R stops short of the maximum"], {})
    vars(fit)["record"] = dataclasses.replace(fit.record, model_covariance=fit.record.model_covariance * 1.01)
    assert dataclasses.replace(trial, fit=lambda: fit).judge(answers)[1]
