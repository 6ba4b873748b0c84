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
    names = [name for name in fit._design.column_names if name != "(Intercept)"]
    estimated = frame[frame.kind == "estimate"]
    np.testing.assert_allclose(estimated[["lower", "upper"]], np.exp(fit.conf_int(0.1).loc[names]))
    np.testing.assert_allclose(
        estimated[["estimate", "p"]].T, [np.exp(fit.params[names]), fit.pvalues[names]]
    )
    assert f"{measure} (90% CI)" in fit.table(0.1).as_text()
    fit.save(tmp_path / "fit", exact=True)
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


def test_a_ratio_past_the_largest_float_still_prints(lung):
    assert "inf" in sf.coxph("Surv(time, status) ~ I(ph.ecog / 1e4)", lung).table().as_text()


def numbers(fit, term):
    return fit.table().to_frame().loc[term]


@pytest.mark.parametrize("fitter", [sf.coxph, sf.survreg])
@pytest.mark.parametrize("levels", ["0:3", "c(9, 0, 1, 8, 2, 3)"])
def test_an_ordered_factor_is_shown_by_level(lung, fitter, levels):
    ordered, plain = (
        fitter(f"Surv(time, status) ~ age + {call}", lung).table().to_frame().query("n > 0")
        for call in (f"ordered(ph.ecog, levels = {levels})", "factor(ph.ecog)")
    )
    pd.testing.assert_frame_equal(ordered.droplevel(0), plain.droplevel(0), rtol=1e-6)


@pytest.mark.parametrize(
    ("fitter", "other"), [(sf.coxph, "strata(well)"), (sf.coxph, "well"), (sf.survreg, "I(well + 5)")]
)
def test_a_first_level_that_another_term_absorbs_is_not_called_the_reference(lung, fitter, other, tmp_path):
    data = lung.assign(well=(lung["ph.ecog"] == 0) * 1)
    fit = fitter(f"Surv(time, status) ~ {other} + factor(ph.ecog)", data, weights=np.full(228, 3))
    shown = numbers(fit, "factor(ph.ecog)")
    assert list(shown.kind) == ["aliased", "estimate", "estimate", "reference"]
    np.testing.assert_allclose(np.log(shown.estimate[1:3]), fit.params.filter(like="ecog")[:2])
    fit.save(tmp_path / "fit", exact=True)
    assert sf.load(tmp_path / "fit").table().as_text() == fit.table().as_text()


def test_nested_factors_name_what_each_level_is_compared_with():
    veteran = sf.datasets.load("veteran")
    veteran["slow"] = veteran.celltype.isin(["squamous", "large"])
    shown = numbers(sf.coxph("Surv(time, status) ~ slow + celltype", veteran), "celltype")
    assert list(shown.index) == ["squamous", "smallcell (against adeno)", "adeno", "large (against squamous)"]
    ratio = sf.coxph("Surv(time, status) ~ celltype", veteran).hazard_ratios.to_numpy()
    np.testing.assert_allclose(shown.estimate, [1, ratio[0] / ratio[1], 1, ratio[2]])


def test_a_later_level_that_another_term_absorbs_leaves_the_reference(lung):
    fit = sf.coxph("Surv(time, status) ~ I(ph.ecog == 1) + factor(ph.ecog)", lung)
    assert list(numbers(fit, "factor(ph.ecog)").kind) == ["reference", "aliased", "estimate", "estimate"]


@pytest.mark.parametrize(
    ("engine", "contrast"), [("patsy", "Treatment(2)"), ("formulaic", "contr.treatment(2)")]
)
def test_other_engines_have_their_reference_and_counts(lung, engine, contrast):
    theirs = sf.coxph(f"Surv(time, status) ~ C(sex, {contrast})", lung, engine=engine).table().to_frame()
    ours = sf.coxph("Surv(time, status) ~ factor(sex, 2:1)", lung).table().to_frame()
    pd.testing.assert_frame_equal(theirs.droplevel(0), ours.droplevel(0))


def test_levels_without_an_intercept_have_their_counts(lung):
    fit = sf.survreg("Surv(time, status) ~ factor(sex) - 1", lung, dist="exponential")
    shown = numbers(fit, "factor(sex)")
    np.testing.assert_allclose(shown.estimate * shown.events.astype(int), lung.groupby("sex").time.sum())


def test_labels_go_by_column_or_by_the_term_as_it_was_typed(lung):
    fit = sf.coxph("Surv(time, status) ~ I(age / 10) + factor(sex)", lung)
    table = fit.table(labels={"I(age / 10)": "Age", "sex": "Sex", "sex=2": "Women"})
    assert list(table.to_frame().index) == [("Age", ""), ("Sex", "1"), ("Sex", "Women")]
    with pytest.raises(sf.DataError, match="must be a dict"):
        fit.table(labels=["Age"])


def test_an_effect_counts_the_offset_and_needs_a_finite_estimate(lung):
    plain, shifted = (
        sf.coxph(f"Surv(time, status) ~ age{more}", lung).effect("age", lung)
        for more in ("", " + offset(age / 50)")
    )
    pd.testing.assert_frame_equal(plain, shifted, rtol=1e-6)
    data = lung.assign(z=lung.age * ((lung.status == 1) & (lung.age < 55)))
    with pytest.warns(sf.ConvergenceWarning):
        fit = sf.coxph("Surv(time, status) ~ z + age", data)
    with pytest.raises(sf.DataError, match="no finite estimate"):
        fit.effect("z", data)


def test_counts_are_those_of_the_plain_rows(lung):
    data, right = lung.assign(k=1 + lung.index % 3, id=lung.index), "age + factor(sex)"
    plain = sf.coxph(f"Surv(time, status) ~ {right}", data.loc[data.index.repeat(data.k)]).table()
    pieces = sf.survsplit("Surv(time, status) ~ .", data, [100, 300])
    table = sf.coxph(f"Surv(tstart, time, status) ~ {right}", pieces, id="id", weights="k").table()
    pd.testing.assert_frame_equal(table.to_frame()[["n", "events"]], plain.to_frame()[["n", "events"]])
    assert (table.header[1], table.notes) == ("N", ["The counts are sums of the frequency weights."])
