"""crosscheck agrees where it should, fails where it should, and leaves R as it was."""

import dataclasses

import numpy as np
import pandas as pd
import polars as pl
import pytest

import survform as sf
from survform.r import bridge
from validation.small import small_table

LUNG, CGD, MGUS = (sf.datasets.load(name) for name in ("lung", "cgd", "mgus2"))
LUNG = LUNG.assign(w=LUNG.age / 50, upper=(LUNG.time * 1.37).where(LUNG.status == 2))
MGUS = MGUS.assign(
    cause=pd.Categorical.from_codes(np.where(MGUS.pstat, 1, 2 * MGUS.death), ["no", "pcm", "dead"])
)
PLAIN = "Surv(time, status) ~ age + sex"
BY_SEX = "Surv(time, status) ~ sex"
REPEATED = "Surv(tstart, tstop, status) ~ treat"
INTERVALS = "Surv(time, upper, type = 'interval2') ~ age + sex"

AGREEING = [
    ("coxph", "Surv(time, status) ~ ns(age, 3) + factor(ph.ecog) + strata(sex)", LUNG, {}),
    (
        "coxph",
        "Surv(time, status == 2) ~ C(sex) * np.log(age) + I(wt.loss**2 > 9)",
        LUNG,
        {"ties": "breslow"},
    ),
    (
        "coxph",
        "Surv(time, status) ~ . - upper + stats::offset(w) - w",
        LUNG.fillna({"upper": 0, "meal.cal": 900}),
        {},
    ),
    ("coxph", "Surv(time, status) ~ 1", LUNG, {}),
    ("coxph", PLAIN + " + I(age + sex)", LUNG, {}),
    ("coxph", PLAIN, LUNG, {"ties": "exact"}),
    ("coxph", PLAIN, LUNG, {"weights": "w", "subset": "wt.loss > 0", "cluster": "inst"}),
    ("coxph", PLAIN, LUNG, {"weights": "sqrt(w)", "robust": False}),
    ("coxph", PLAIN + " + cluster(inst)", LUNG, {"robust": False}),
    ("coxph", PLAIN, LUNG, {"robust": True, "init": [0.02, -1]}),
    ("coxph", PLAIN, LUNG, {"max_iter": 0, "init": [0.02, -1]}),
    (
        "coxph",
        "Surv(time, status) ~ ns(age, 2) + meal.cal",
        LUNG,
        {"weights": LUNG.w.to_numpy(), "subset": LUNG.age > 55, "cluster": LUNG.inst.to_numpy()},
    ),
    ("coxph", "Surv(time, status) ~ cut(age, data)", LUNG, {"context": {"data": [0, 60, 70, 99]}}),
    ("coxph", PLAIN, pl.from_pandas(LUNG), {}),
    ("coxph", PLAIN + " + meal.cal", LUNG.convert_dtypes().set_index(np.zeros(228)), {}),
    ("coxph", REPEATED + " + as.numeric(random)", CGD, {"id": "id"}),
    ("coxph", REPEATED + " + hos.cat", CGD, {"id": CGD.id.to_numpy()}),
    ("coxph", PLAIN, LUNG.assign(time=pd.to_timedelta(LUNG.time, "D")), {"time_unit": "years"}),
    *(("survreg", PLAIN, LUNG, {"dist": dist}) for dist in ("exponential", "lognormal", "logistic")),
    ("survreg", PLAIN + " + strata(sex) + I(2 * age)", LUNG, {"weights": "w", "id": np.arange(228) // 2}),
    ("survreg", INTERVALS, LUNG, {"scale": 0.8, "subset": "age < 70"}),
    ("survfit", BY_SEX, LUNG, {"conf_type": "log-log", "conf_int": 0.9}),
    (
        "survfit",
        "Surv(time, status) ~ ph.ecog",
        LUNG,
        {"weights": "w", "start_time": 30, "subset": "ph.ecog < 3"},
    ),
    ("survfit", BY_SEX, LUNG, {"stype": 2, "ctype": 2, "conf_type": "none"}),
    ("survfit", "Surv(tstart, tstop, status) ~ 1", CGD, {"id": "id"}),
    ("survfit", "Surv(start, stop, event) ~ surgery", sf.datasets.load("heart"), {"id": "id"}),
    ("survfit", "Surv(ptime, cause) ~ sex", MGUS, {}),
    ("survfit", BY_SEX + " + cluster(inst)", LUNG, {}),
    ("coxph", "y ~ age", LUNG, {"context": {"y": sf.Surv(LUNG.time, LUNG.status)}}),
    ("survdiff", BY_SEX + " + strata(inst)", LUNG, {"rho": 1, "subset": LUNG.age > 50}),
]


@pytest.mark.parametrize(("function", "formula", "data", "options"), AGREEING)
def test_agrees(function, formula, data, options):
    check = sf.crosscheck(getattr(sf, function)(formula, data, **options), data)
    assert check.ok, check
    assert "agrees with R" in str(check)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (PLAIN + " + ph.ecog", {}),
        (PLAIN + " + ph.ecog", {"preset": "r"}),
        (INTERVALS, {}),
        (PLAIN + " - 1", {"C1": "cv", "subset": "age > 50", "nintervals": 5}),
        (INTERVALS, {"time_points": [100.5, 300.5, 500.5], "normalize": False, "C1": 5}),
    ],
)
def test_mtlr_agrees_or_says_how_to_install_it(formula, options):
    fit = sf.mtlr(formula, LUNG, **options)
    if "MTLR" in bridge.versions(["MTLR"]):
        assert (check := sf.crosscheck(fit, LUNG)).ok, check
        assert ("R's censoring rule" in str(check)) == ("preset" not in options)
    else:
        with pytest.raises(sf.MissingDependencyError, match=r'install\.packages\("MTLR"\)'):
            sf.crosscheck(fit, LUNG)


def test_mtlr_on_current_status_data_says_that_r_stops_short():
    if "MTLR" not in bridge.versions(["MTLR"]):
        pytest.skip("R's MTLR is not installed")
    seen = LUNG.assign(left=LUNG.time.where(LUNG.status == 1), right=LUNG.time.where(LUNG.status == 2))
    check = sf.crosscheck(sf.mtlr('Surv(left, right, type = "interval2") ~ age + sex', seen), seen)
    assert "stops short" in str(check) and "No known difference" not in str(check)


@pytest.mark.parametrize("function", ["coxph", "survreg", "survfit", "survdiff"])
def test_one_changed_value_fails_it(function):
    fit, changed = getattr(sf, function)(BY_SEX, LUNG), LUNG.copy()
    changed.loc[0, "sex"] = 2
    check = sf.crosscheck(fit, changed)
    assert not check.ok
    assert not check
    assert "DIFFERS from R" in str(check)


@pytest.mark.parametrize("unit", [1, 1e12])
def test_a_coefficient_wrong_in_its_fifth_digit_fails_it(unit):
    data = LUNG.assign(age=LUNG.age * unit)
    fit = sf.coxph(PLAIN, data)
    wrong = type(fit)(fit.model, dataclasses.replace(fit._record, params=fit._record.params * [1.00001, 1]))
    assert sf.crosscheck(fit, data).table.loc["coef"].agrees.all()
    assert sf.crosscheck(wrong, data).table.loc["coef"].agrees.to_dict() == {"age": False, "sex": True}


@pytest.mark.parametrize("function", ["coxph", "survfit", "survdiff"])
def test_close_times_are_explained_and_shown_to_be_the_cause(function):
    data = LUNG.assign(time=LUNG.time * 1e-9)
    check = sf.crosscheck(getattr(sf, function)(BY_SEX, data), data)
    assert not check.ok
    assert "Kept from merging them, R agrees in everything" in str(check)


def test_the_units_of_columns_in_r_wald_test_are_explained():
    data = LUNG.assign(age=LUNG.age * 1e12)
    check = sf.crosscheck(sf.coxph(PLAIN, data), data)
    assert "R's Wald test leaves out a column" in str(check)
    unscaled = sf.crosscheck(sf.coxph(PLAIN, LUNG), LUNG)
    assert check.table.survform["tests", "Wald"] == pytest.approx(unscaled.table.R["tests", "Wald"])


@pytest.mark.parametrize(
    ("function", "formula", "data", "options", "words"),
    [
        ("coxph", PLAIN + " + offset(w)", LUNG, {"robust": True}, "leaves the offset out"),
        ("survreg", INTERVALS, LUNG, {"robust": True}, "wrong derivative"),
        ("survfit", BY_SEX, LUNG, {"stype": 2, "robust": True}, "error of H as that of S"),
        ("survfit", REPEATED, CGD, {"id": "id"}, "can lose events"),
    ],
)
def test_a_known_fault_of_r_is_named_whenever_it_shows(function, formula, data, options, words):
    check = sf.crosscheck(getattr(sf, function)(formula, data, **options), data)
    assert check.ok != (words in str(check))
    assert "No known difference" not in str(check)


def test_a_known_fault_of_r_excuses_only_what_it_can_move():
    fit = sf.coxph(PLAIN + " + offset(w)", LUNG, robust=True)
    wrong = type(fit)(fit.model, dataclasses.replace(fit._record, covariance=fit._record.covariance * 1.001))
    assert "No known difference accounts for se, tests." in sf.crosscheck(wrong, LUNG).notes[-1]


def test_tiny_times_are_compared_in_their_own_unit():
    data = pd.DataFrame({"time": [1e-10], "status": [1]})
    check = sf.crosscheck(sf.survfit("Surv(time, status) ~ 1", data), data.assign(time=2e-10))
    assert not check.table.agrees["time"].any()


def test_an_infinite_estimate_is_explained():
    small = small_table()
    with pytest.warns(sf.ConvergenceWarning):
        fit = sf.coxph("Surv(time, event) ~ x + I(1 - event)", small)
    check = sf.crosscheck(fit, small)
    assert "infinite for 'I(1 - event)'" in str(check)
    assert check.table.agrees["coef", "x"]


def test_awkward_names_and_strings_stay_text():
    from rpy2 import robjects

    name, level = 'a`); touched <- 1; ("\\', '"); touched <<- 1 #\né'
    data = LUNG.assign(**{name: LUNG.w, "data": LUNG.age, "arm": np.where(LUNG.sex == 1, level, "b")})
    formula = (
        r"""Surv(time, status) ~ `a\`); touched <- 1; ("\\` + data + I(arm == '"); touched <<- 1 #\né')"""
    )
    before = list(robjects.r("c(ls(globalenv(), all.names = TRUE), search())"))
    assert (check := sf.crosscheck(sf.coxph(formula, data, weights=name), data)).ok, check
    assert sf.crosscheck(sf.survfit("Surv(time, status) ~ arm", data), data).ok
    assert list(robjects.r("c(ls(globalenv(), all.names = TRUE), search())")) == before


def test_the_users_workspace_and_options_neither_matter_nor_change():
    from rpy2 import robjects

    robjects.r("log <- sqrt; old <- options(contrasts = c('contr.sum', 'contr.poly'), na.action = 'na.fail')")
    try:
        assert sf.crosscheck(sf.coxph("Surv(time, status) ~ log(age) + factor(ph.ecog)", LUNG), LUNG).ok
        assert robjects.r("getOption('contrasts')")[0] == "contr.sum"
    finally:
        robjects.r("options(old); rm(log, old)")


def test_r_tools_work_on_the_object():
    from rpy2 import robjects

    fit = sf.coxph(PLAIN, LUNG, weights=LUNG.w.to_numpy(), robust=False)
    fitted = sf.to_r(fit, LUNG)
    assert list(fitted.rclass) == ["coxph"]
    test = robjects.r("function(fit) survival::cox.zph(fit)$table[, 'chisq']")(fitted)
    np.testing.assert_allclose(list(test), fit.zph().table.chisq, rtol=1e-6)
    median = robjects.r("function(fit) median(survival::survfit(fit, data.frame(age = 60, sex = 1)))")(fitted)
    assert median[0] == fit.predict_median({"age": [60], "sex": [1]}).iloc[0]
