"""Every cell of the generated formulas' matrices against live R; the recording holds only their weighted sums."""

from dataclasses import replace

import pytest

from validation import harness
from validation.cases.formulas import CASES


@pytest.mark.parametrize("case", [case for case in CASES if "whole" in case.data], ids=lambda case: case.name)
def test_every_cell_equals_r_s(case):
    whole = replace(case, data=case.data | {"whole": True}, tolerance="round_off")
    answers = harness.r_answers(whole)
    assert sum(answer.values.size for answer in answers.values()) > 30 * len(case.data["formulas"])
    assert not harness.problems(harness.differences(whole, answers))
