"""R is given the values that survform read, however the data spell them."""

import numpy as np
import pandas as pd
import pytest

import survform as sf
from survform.r import bridge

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


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("factor(dose) + I(dose > 1.2)", {}),
        ("sex", {"subset": "dose > 1.2"}),
        ("I(began < '2022-07-01')", {}),
        ("sex + cluster(long)", {}),
        ("sex + strata(long)", {}),
        ("sex", {"cluster": "long"}),
    ],
)
def test_single_precision_time_zones_and_long_ids(right, options):
    rows = np.arange(len(LUNG))
    data = LUNG.assign(
        dose=np.resize(np.float32([0.8, 1.2, 1.4]), len(LUNG)),
        began=pd.Timestamp("2022-06-30 21:30", tz="Europe/Berlin") + pd.to_timedelta(rows % 6, unit="h"),
        long=pd.array([None, *(10**17 + rows[1:] % 20)], dtype="Int64"),
    )
    check = sf.crosscheck(sf.coxph(f"Surv(time, status) ~ {right}", data, **options), data)
    assert check.ok, check


@pytest.mark.skipif("MTLR" not in bridge.versions(["MTLR"]), reason="R's MTLR is not installed.")
def test_to_r_warns_when_rs_model_is_another():
    formula = "Surv(time, status) ~ sex"
    with pytest.warns(sf.SurvformWarning, match="R's censoring rule"):
        sf.to_r(sf.mtlr(formula, LUNG, nintervals=3), LUNG)
    assert sf.to_r(sf.mtlr(formula, LUNG, nintervals=3, preset="r"), LUNG).rclass[0] == "mtlr"
