"""With a fault planted in a kernel, the family's check fails on just those paths that run the kernel."""

from functools import cache

import pytest

from validation.differential.paths import FAULTS, changed, paths_of
from validation.differential.runner import answers, trial_of


@cache
def case(family, seed):
    trial = trial_of(family, seed)
    theirs = answers(family, trial)
    assert not trial.judge_along(theirs, paths_of(seed)).problems
    return trial, theirs


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.family}-{fault.seed}-{fault.target}")
def test_a_planted_fault_is_caught(fault):
    trial, theirs = case(fault.family, fault.seed)
    with changed(fault.target, fault.change):
        found = {path: trial.judge_along(theirs, [path]).problems for path in paths_of(fault.seed)}
    assert tuple(path for path, problems in found.items() if problems) == fault.paths
    assert not [text for path in found for name, text in found[path].items() if name.startswith("crash")]
