"""The random cases repeat from their seeds, and no documented difference excuses a wrong number."""

import dataclasses

import pandas as pd
import pytest

from survform.r.quantities import Quantity
from validation import recordings
from validation.differential import mtlr
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Trial


def test_a_seed_gives_the_same_data():
    pd.testing.assert_frame_equal(Draw(5).data, Draw(5).data)


@pytest.mark.parametrize("seed", range(8))
def test_mtlr_agrees_with_the_recording_unless_its_penalty_is_wrong(seed):
    trial = mtlr.trial(seed)
    answers, _ = recordings.recorded("differential", trial.case)
    assert trial.judge(answers) == ([], {})
    fit = trial.fit()
    wrong = type(fit.model).from_formula(
        fit.design.formula, trial.data["d"], C1=fit.C1 * 2, time_points=fit.time_points
    )
    assert "survival" in dataclasses.replace(trial, fit=wrong.fit).judge(answers)[1]


@pytest.mark.parametrize(("ours", "met", "problems"), [(1, [], []), (2, ["known"], []), (3, [], ["x"])])
def test_a_difference_counts_only_if_the_other_route_agrees(ours, met, problems):
    trial = Trial("t", {}, "", lambda: ours, {"x": Reading("1", float, {"known": "2"})})
    found = trial.judge({"x": Quantity.of(1), "x: known": Quantity.of(2)})
    assert (found[0], list(found[1])) == (met, problems)
