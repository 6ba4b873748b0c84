"""The publication table, and effects along a covariate."""

import numpy as np
import pandas as pd
import pytest

import survform as sf

FORMULA = "Surv(time, status) ~ age + factor(ph.ecog)"


@pytest.fixture(scope="module")
def lung():
    return sf.datasets.load("lung")


@pytest.mark.parametrize(("fitter", "measure"), [(sf.coxph, "Hazard ratio"), (sf.survreg, "Time ratio")])
def test_counts_and_ratios_also_after_loading(lung, fitter, measure, tmp_path):
    fit = fitter(FORMULA, lung)
    frame = fit.table(0.1).to_frame()
    levels, events = frame.loc["factor(ph.ecog)"], (lung.status == 2).groupby(lung["ph.ecog"])
    assert (list(levels.n), list(levels.events)) == (list(events.size()), list(events.sum()))
    assert (levels.kind.iloc[0], levels.estimate.iloc[0], frame.n.iloc[0]) == ("reference", 1, 227)
    names = [name for name in fit.design.column_names if name != "(Intercept)"]
    estimated = frame[frame.kind == "estimate"]
    np.testing.assert_allclose(estimated[["lower", "upper"]], np.exp(fit.conf_int(0.1).loc[names]))
    np.testing.assert_allclose(
        estimated[["estimate", "p"]].T, [np.exp(fit.params[names]), fit.pvalues[names]]
    )
    assert f"{measure} (90% CI)" in fit.table(0.1).as_text()
    fit.save(tmp_path / "fit")
    assert sf.load(tmp_path / "fit").table().as_latex() == fit.table().as_latex()


def test_printed_rows(lung):
    table = sf.coxph("Surv(time, status) ~ factor(sex)", lung).table(labels={"factor(sex)=2": "Women"})
    # R: exp(coef) 0.588, limits 0.4237 and 0.816, p 0.00149.
    assert table.as_text().splitlines()[-1].split() == [
        "Women",
        "90",
        "53",
        "0.59",
        "(0.42",
        "to",
        "0.82)",
        "0.001",
    ]
    assert table.as_text().splitlines()[-2].startswith("  1 ")
    calories = sf.coxph("Surv(time, status) ~ meal.cal", lung).table().as_text()
    assert "0.9999 (0.9994 to 1.0003)" in calories


def test_other_measures(lung):
    pbc = sf.datasets.load("pbc")
    table = sf.crr("Surv(time, factor(status)) ~ sex", pbc, cause=2).table()
    assert "Subdistribution hazard ratio" in table.as_text()
    assert table.to_frame().events.sum() == (pbc.status == 2).sum()
    linear = sf.survreg(FORMULA, lung, dist="gaussian")
    assert list(linear.table().to_frame().estimate[:2]) == [linear.params["age"], 0]
    assert "Rows" in sf.coxph("Surv(start, stop, event) ~ age", sf.datasets.load("heart")).table().header


def test_terms_that_have_no_plain_ratio(lung):
    data = lung.assign(safe=(lung.status == 1) & (lung.age < 55))
    with pytest.warns(sf.ConvergenceWarning):
        fit = sf.coxph("Surv(time, status) ~ ns(age, 3) + sex + I(2 * sex) + safe", data)
    frame = fit.table().to_frame()
    assert list(frame.kind) == ["overall", "estimate", "aliased", "reference", "infinite"]
    assert frame.p.iloc[0] == fit.wald_test_terms().p.iloc[0]
    assert frame.estimate.iloc[[0, 2, 4]].isna().all()


def test_an_empty_first_level_is_not_called_the_reference(lung):
    frame = sf.coxph("Surv(time, status) ~ factor(sex, 0:2)", lung).table().to_frame()
    assert list(frame.kind) == ["aliased", "estimate", "reference"]
    assert frame.estimate.iloc[1] == pytest.approx(1 / 0.588, rel=1e-3)


def test_users_text_stays_text(lung):
    table = sf.coxph("Surv(time, status) ~ g", lung.assign(g=lung.sex.map({1: "<b>&", 2: "5%_a|$"}))).table()
    assert "&lt;b&gt;&amp;" in table.as_html()
    assert r"5\%\_a\textbar{}\$" in table.as_latex()
    assert r"5%\_a\|\$" in table.as_markdown()


def test_effect_along_a_covariate(lung):
    fit = sf.coxph("Surv(time, status) ~ age * sex + I(age^2) + strata(ph.ecog)", lung)
    curve = fit.effect("age", lung, values=[50, 70], reference=50, at={"sex": 2})
    test = fit.t_test([[20, 0, 70**2 - 50**2, 40]])
    np.testing.assert_allclose(np.log(curve), [[0, 0, 0], [test.effect[0], *test.conf_int()[0]]], atol=1e-12)
    pd.testing.assert_frame_equal(
        fit.effect("age", lung), fit.effect("age", lung, at={"sex": 1}, reference=63)
    )


def test_bad_arguments(lung):
    fit = sf.coxph(FORMULA, lung)
    for call, message in [
        (lambda: fit.table(labels={"Age": "x"}), "'age'"),
        (lambda: fit.table(digits=-1), "digits"),
        (lambda: fit.effect("sex", lung), "No term reads"),
        (lambda: fit.effect("age", lung, at={"sex": 1}), "other columns"),
        (sf.coxph("Surv(time, status) ~ 1", lung).table, "no covariate"),
    ]:
        with pytest.raises(sf.DataError, match=message):
            call()
