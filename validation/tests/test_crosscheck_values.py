"""R is given the values that survform read, however the data spell them."""

import numpy as np
import pandas as pd
import pytest

import survform as sf

LUNG = sf.datasets.load("lung")
STATE = np.where(LUNG["status"] == 1, "Living", "Dead")
DATA = LUNG.assign(
    state=STATE,
    plain=pd.Categorical(STATE, ["Living", "Dead"]),
    blank=pd.Series(STATE).where(STATE == "Dead").to_numpy(),
    cause=np.where((STATE == "Dead") & (LUNG["age"] % 2 == 0), "Relapse", STATE),
)


@pytest.mark.parametrize("model", [sf.coxph, sf.survreg, sf.survfit, sf.survdiff])
@pytest.mark.parametrize(
    "status", ["state, censored = 'Living'", "3 - status, censored = 2", "blank, censored = NA", "plain"]
)
def test_a_status_of_labels(model, status):
    check = sf.crosscheck(model(f"Surv(time, {status}) ~ sex", DATA, subset="age > 45"), DATA)
    assert check.ok, check


def test_competing_causes_with_a_censored_label():
    fit = sf.survfit("Surv(time, cause, censored = 'Living') ~ 1", DATA)
    assert sf.crosscheck(fit, DATA).ok
    assert list(sf.to_r(fit, DATA).rx2("states")) == ["(s0)", "Dead", "Relapse"]
