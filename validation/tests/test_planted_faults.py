"""With a fault planted in a kernel, the family's check fails on just those paths that run the kernel."""

from functools import cache

import pytest

from validation.differential.draws import LARGE
from validation.differential.paths import FAULTS, PILOT_FIT, along, changed, paths_of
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


@pytest.mark.parametrize("family", ["cox", "survreg"])
@pytest.mark.parametrize(
    ("seed", "path", "used"), [(1, "default", False), (1, "pilot", True), (LARGE, "default", True)]
)
def test_a_pilot_fit_is_reached(family, seed, path, used):
    """It gives only starting values, so no fault in it could change a result."""
    found = []

    def watched(function):
        return lambda *arguments: found.append(function(*arguments)) or found[-1]

    with along(path), changed(PILOT_FIT, watched):
        trial_of(family, seed).fit()
    assert any(found) == used
