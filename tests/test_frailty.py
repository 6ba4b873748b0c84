"""Shared frailties: what must hold whatever R says. R's own numbers are in the topic "frailties"."""

import json
import pickle
import zipfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import survform as sf
from survform.cox.frailty import information
from survform.cox.frailty.laws import LAWS
from validation.studies.frailty import DESIGNS, recovery, sample

KIDNEY = sf.datasets.load("kidney").assign(w=lambda d: 1 + d.age % 3, start=lambda d: d.time // 3)
Y, SIMULATED = "Surv(time, status) ~ ", "Surv(time, event) ~ x1 + "
NEW = pd.DataFrame({"age": 40, "sex": [1, 2, 2], "id": [1, np.nan, 21]})
both = pytest.mark.parametrize("dist", ["gamma", "gaussian"])


def simulated(n, groups, dist="gamma", seed=0):
    return sf.simulate.cox(n, coef=[0.5], groups=groups, frailty_variance=0.5, frailty_dist=dist, seed=seed)


@pytest.mark.parametrize("others", ["age + sex", "pspline(age, theta = 0.6) + strata(sex)"])
def test_a_gaussian_frailty_is_a_ridge_on_the_groups(others):
    left = f"Surv(start, time, status) ~ {others} + "
    fit = sf.coxph(left + "frailty.gaussian(id, theta = 0.5)", KIDNEY, weights="w")
    dense, p = sf.coxph(left + "ridge(factor(id), theta = 2)", KIDNEY, weights="w"), len(fit.params)
    assert_allclose([*fit.params, *fit.frailties], dense.params, atol=1e-7)
    assert_allclose([*fit.bse, *fit.frailty_se], dense.bse, rtol=1e-6)
    assert_allclose(fit.term_df, dense.term_df, rtol=1e-6)
    assert_allclose(fit.cov_sampling(), dense.cov_sampling().iloc[:p, :p], atol=1e-6)
    rows = KIDNEY[::20]
    assert_allclose(fit.predict_survival(rows, [30, 90]), dense.predict_survival(rows, [30, 90]), rtol=1e-6)
    ours, theirs = (each.survfit(rows).table([30, 90]) for each in (fit, dense))
    assert_allclose(ours["std_err"], theirs["std_err"], rtol=5e-3)
    ours, theirs = (each.predict(rows, se_fit=True, reference="zero") for each in (fit, dense))
    assert_allclose(ours, theirs, atol=1e-6)


def test_zph_is_the_score_test_with_the_effects_estimated():
    fit = sf.coxph(Y + "age + sex + frailty.gaussian(id, theta = 0.5)", KIDNEY)
    formula = Y + "age + sex + ridge(factor(id), theta = 2) + tt(sex)"
    model = sf.CoxPH.from_formula(formula, KIDNEY, tt=lambda x, t: x * np.log(t))
    point = model._objective.evaluate(np.array([*fit.params, *fit.frailties, 0]))
    score = point.gradient @ np.linalg.solve(point.information, point.gradient)
    assert fit.zph("log").table.loc["sex", "chisq"] == pytest.approx(score, rel=1e-6)


@both
@pytest.mark.parametrize("shape", ["Surv(time, event) ~ x1", "Surv(time / 3, time, event) ~ x1 + strata(s)"])
def test_pooling_times_keeps_the_errors_exact(monkeypatch, dist, shape):
    data = simulated(900, 150, dist).assign(s=np.arange(900) % 4, time=lambda d: np.ceil(d.time * 300))
    fixed, free = (f"{shape} + frailty.{dist}(group{more})" for more in (", theta = 0.5", ""))
    exact = sf.coxph(fixed, data), sf.coxph(free, data)
    monkeypatch.setattr(information, "EXACT_COST", 0)
    monkeypatch.setattr(information, "POOLED_COST", 5e5)
    pooled = sf.coxph(fixed, data), sf.coxph(free, data)
    assert exact[0]._mode.block.exact
    assert not pooled[0]._mode.block.exact
    assert_allclose([pooled[0].params, pooled[0].bse], [exact[0].params, exact[0].bse], rtol=1e-7)
    assert_allclose(pooled[0].term_df, exact[0].term_df, rtol=2e-3)
    assert pooled[1].frailty_variance == pytest.approx(exact[1].frailty_variance, rel=3e-3)


def test_the_gamma_likelihood_is_the_integral_over_the_frailties():
    fit = sf.coxph(Y + "sex + frailty(id)", KIDNEY, ties="breslow")
    base, theta = fit.baseline(centered=False).set_index("time")["cumhaz"], fit.frailty_variance
    risk, failed = np.exp(KIDNEY.sex * fit.params["sex"]), KIDNEY.status == 1
    groups = KIDNEY.assign(expected=base[KIDNEY.time].to_numpy() * risk).groupby("id")
    law, ties = stats.gamma(1 / theta, scale=theta), KIDNEY.time[failed].value_counts()
    grid = np.linspace(0, 25, 20_001)[:, None]
    inner = grid ** groups.status.sum().to_numpy() * np.exp(-grid * groups.expected.sum().to_numpy())
    whole = np.log(integrate.simpson(inner * law.pdf(grid), x=grid[:, 0], axis=0)).sum()
    whole += np.log((base.diff().fillna(base)[KIDNEY.time].to_numpy() * risk)[failed]).sum()
    # The constant that turns a full likelihood into a partial one.
    assert fit.marginal_llf == pytest.approx(whole + (ties * (1 - np.log(ties))).sum(), abs=1e-4)


@both
@pytest.mark.parametrize("theta", [1e-7, 0.3, 6])
def test_a_new_groups_curve_is_the_mean_over_the_frailty(dist, theta):
    law, hazards = LAWS[dist](theta), np.array([1e-6, 0.2, 3, 12])
    draws = stats.gamma(1 / theta, scale=theta) if dist == "gamma" else stats.lognorm(theta**0.5)
    mean = integrate.quad_vec(lambda u: -np.expm1(-hazards * draws.ppf(u)), 0, 1, epsabs=1e-7, epsrel=0)[0]
    assert_allclose(-np.expm1(-law.averaged(hazards)), mean, atol=1e-6)
    assert_allclose(-np.expm1(-hazards[:, None] * np.exp(law.nodes[0])) @ law.nodes[1], mean, atol=1e-6)
    assert_allclose(law.conditional(law.averaged(hazards)), hazards, rtol=1e-8)


@both
def test_every_prediction_reads_one_curve(dist):
    fit, days = sf.coxph(Y + f"age + frailty.{dist}(id, theta = 1) + strata(sex)", KIDNEY), np.arange(300)
    curves = fit.predict_survival(NEW, days)
    assert curves.attrs["frailty"] == "for the known group in 2 row(s), and averaged over the frailty in 1"
    assert fit.known_groups(NEW).tolist() == [True, False, True]
    assert_allclose(fit.predict_rmst(NEW, 300), curves.sum(axis=1), rtol=1e-7)
    assert_allclose(fit.predict_median(NEW[:2]), (curves[:2] <= 0.5).idxmax(axis=1))
    later = curves.loc[:, 20:].div(curves[20], axis=0)
    assert_allclose(fit.predict_survival(NEW, days[20:], given=20), later, rtol=1e-7)
    assert_allclose(fit.predict_rmst(NEW, 300, given=20, ahead=False), 20 + later.sum(axis=1), rtol=1e-7)
    assert_allclose(fit.predict(NEW.assign(time=100), "survival"), curves[100])
    banded = fit.survfit(NEW)
    assert_allclose(banded.table([100])["survival"], curves[100])
    assert_allclose(banded.rmst(300)["rmst"], curves.sum(axis=1))
    assert_allclose(fit.predict_survival(NEW.drop(columns="id"), [100]).loc[1], curves.loc[1, [100]])


def test_an_unseen_group_is_averaged_with_a_warning():
    fit = sf.coxph(Y + "sex + frailty(id)", KIDNEY)
    with pytest.warns(sf.SurvformWarning, match="new to frailty.id.: 99|'99'"):
        unseen = fit.predict_survival({"sex": [1], "id": [99]}, [100])
    assert_allclose(unseen, fit.predict_survival({"sex": [1]}, [100]))
    with pytest.warns(sf.SurvformWarning, match="new to frailty"):
        assert fit.predict({"sex": [1], "id": [99]}).attrs == unseen.attrs
    assert unseen.attrs["frailty"] == "averaged over the frailty"


@both
def test_a_simulated_frailty_is_recovered(dist):
    data = simulated(6000, 300, dist)
    fit = sf.coxph(SIMULATED + f"frailty.{dist}(group)", data)
    lower, upper = fit.frailty_interval(0.01)
    assert 0.35 < lower < 0.5 < upper < 0.7
    assert abs(fit.params["x1"] - 0.5) < 3 * fit.bse["x1"]
    errors = (fit.frailties - data.groupby("group").frailty.first()) / fit.frailty_se
    assert 0.85 < errors.std() < 1.15
    truth = sf.simulate.true_survival(data, [0.5])
    assert (fit.predict_survival(data, [0.5]) - truth).abs().mean().item() < 0.08
    averaged = fit.predict_survival(data[["x1"]], [0.5])
    assert averaged.mean().item() == pytest.approx(truth.mean().item(), abs=0.02)


def test_the_intervals_cover_with_rare_events():
    found = recovery("gamma", DESIGNS["100 groups of 20, 5% events"], 20)
    assert found[["covered", "treated covered", "x covered"]].min() >= 0.8
    assert found["variance"] == pytest.approx(0.5, abs=0.17)


def test_a_variance_of_zero_gives_the_plain_fit():
    fit, plain = (sf.coxph(Y + "age + sex + disease" + more, KIDNEY) for more in (" + frailty(id)", ""))
    assert (fit.frailty_variance, fit.frailty_interval()[0], fit.tests["p"]["No frailty"]) == (0, 0, 1)
    assert_allclose([fit.params, fit.bse], [plain.params, plain.bse], rtol=1e-7)
    assert fit.aic == pytest.approx(plain.aic)


def test_the_tests_of_terms_use_the_marginal_likelihood():
    plain, small, large = (
        sf.coxph(Y + terms, KIDNEY) for terms in ("sex", "frailty(id)", "sex + frailty(id)")
    )
    dropped = large.drop1()
    assert dropped.loc["sex", "chisq"] == pytest.approx(2 * (large.marginal_llf - small.marginal_llf))
    assert sf.anova(small, large)["p"].iloc[1] == pytest.approx(dropped.loc["sex", "p"])
    halved = stats.chi2.sf(2 * (large.marginal_llf - plain.llf), 1) / 2
    found = [sf.anova(plain, large)["p"].iloc[1], large.anova()["p"].iloc[2], large.tests["p"]["No frailty"]]
    assert found == pytest.approx([halved] * 3)
    with pytest.raises(sf.DataError, match="differ in groups or in distribution"):
        sf.anova(small, sf.coxph(Y + "sex + (1 | id)", KIDNEY))


def test_a_spline_beside_a_frailty_has_the_degrees_of_freedom_asked_for():
    fit = sf.coxph(Y + "sex + pspline(age, 2.5) + frailty(id, df = 6)", KIDNEY)
    assert_allclose(fit.term_df[1:], [2.5, 6], rtol=1e-3)


def test_aliased_and_infinite_coefficients_are_named():
    data = KIDNEY.assign(twice=2 * KIDNEY.sex, spared=1 - KIDNEY.status)
    with pytest.warns(sf.ConvergenceWarning, match="'spared'"):
        fit = sf.coxph(Y + "sex + twice + spared + frailty(id)", data)
    rest = sf.coxph(Y + "sex + frailty(id)", data, subset="spared == 0")
    assert np.isnan(fit.params["twice"])
    assert [fit.params["sex"], fit.frailty_variance] == pytest.approx(
        [*rest.params, rest.frailty_variance], 1e-4
    )


def test_rows_without_a_group_are_dropped_and_labels_are_kept():
    data = KIDNEY.assign(patient=KIDNEY.id.map("p{:02d}".format).mask(KIDNEY.id == 1))
    fit = sf.coxph(Y + "C(sex) + frailty.gamma(patient)", data, engine="formulaic")
    assert (fit.nobs, fit.frailties.index[0], fit.frailties.index.name) == (74, "p02", "patient")
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict_risk(data[2:]), fit.predict())


def test_a_shared_file_leaves_small_groups_out(tmp_path):
    data = simulated(400, 20)
    names = np.where(data.index < 3, "lone patient", data.group.map("centre {}".format))
    data = data.assign(site=pd.Categorical(names))
    fit, path = sf.coxph(SIMULATED + "frailty(site)", data), tmp_path / "fit"
    fit.save(path)
    assert "lone patient" not in json.dumps(json.loads(zipfile.ZipFile(path).read("model.json")))
    loaded = sf.load(path)
    moved = ((loaded.frailties - fit.frailties) / fit.frailty_se).dropna().abs()
    assert len(moved) == 20
    assert 0 < moved.min() < moved.max() < 0.05
    assert loaded.frailty_se.isna().all()
    assert loaded.frailty_interval() == fit.frailty_interval()
    with pytest.warns(sf.SurvformWarning, match="were not saved"):
        assert_allclose(
            loaded.predict_survival(data[:3], [1]), loaded.predict_survival(data[["x1"]][:3], [1])
        )
    for needs_rows in (lambda: loaded.frailty_interval(0.1), loaded.zph, loaded.anova, loaded.survfit):
        with pytest.raises(sf.UnsupportedError, match="training rows"):
            needs_rows()
    fit.save(path, exact=True)
    assert sf.load(path).predict_survival(data, [1]).equals(fit.predict_survival(data, [1]))


def test_a_group_of_one_subjects_many_rows_is_not_shared(tmp_path):
    sf.coxph("Surv(tstart, tstop, status) ~ treat + frailty(id)", sf.datasets.load("cgd")).save(
        tmp_path / "fit"
    )
    loaded = sf.load(tmp_path / "fit")
    assert loaded.frailties.empty
    assert "leaves out 128 group(s)" in str(loaded)


def test_cross_validation_refits_the_frailty():
    data = simulated(600, 20)
    scores = [
        sf.cross_validate(sf.coxph, SIMULATED + more, data, folds=2, seed=1)
        for more in ("frailty(group)", "1")
    ]
    assert (scores[0] - scores[1]).loc["concordance", "estimate"] > 0.03


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("frailty(id) + cluster(id)", {}, "a cluster"),
        ("frailty(id)", {"robust": True}, "robust=True"),
        ("frailty(id)", {"ties": "exact"}, "exact"),
        ("frailty(id)", {"weights": "w", "weight_type": "sampling"}, "sampling weights"),
        ("frailty(id) + tt(age)", {"tt": np.multiply}, r"tt\(\)"),
        ("frailty(id)", {"max_iter": 0}, "max_iter=0"),
        ("frailty.t(id)", {}, "t frailty"),
        ("frailty(id, dist = 'ga')", {}, "'gamma' or 'gaussian'"),
        ("frailty(id, method = 'reml', sparse = TRUE)", {}, "'em' or 'aic'"),
        ("frailty(id, theta = 1, df = 2)", {}, "not both"),
        ("frailty(id, theta = -1)", {}, "0 or more"),
        ("frailty(id) + (1 | disease)", {}, "one frailty"),
        ("frailty(id):sex", {}, "interaction"),
        ("I(frailty(id))", {}, "term of its own"),
        ("(1 | disease/id)", {}, "nested"),
        ("frailty(id > 0)", {}, "several groups"),
        ("frailty(id) + strata(id)", {}, "already tell the groups"),
        ("(1 | disease) + disease", {}, "already tell the groups"),
        ("frailty()", {}, "name the groups"),
    ],
)
def test_what_cannot_be_honoured_is_refused(terms, options, message):
    with pytest.raises(sf.DataError, match=message):
        sf.coxph(Y + "sex + " + terms, KIDNEY, **options)


def test_standardize_names_the_frailty_that_it_refuses():
    with pytest.raises(sf.UnsupportedError, match="standardize cannot honour frailty"):
        sf.coxph(Y + "sex + frailty(id)", KIDNEY).standardize(KIDNEY, by="sex")


def test_other_models_refuse_a_frailty():
    causes = KIDNEY.assign(status=pd.Categorical(KIDNEY.status * KIDNEY.sex))
    others = [(model, KIDNEY) for model in (sf.survreg, sf.mtlr, sf.coxnet, sf.survfit, sf.survdiff)]
    for model, data in [*others, (sf.crr, causes), (sf.coxph, causes), (sf.coxph, dd.from_pandas(KIDNEY, 2))]:
        with pytest.raises(sf.UnsupportedError, match="cannot honour frailty"):
            model(Y + "sex + (1 | id)", data)


def test_a_treatment_of_a_few_whole_groups_has_an_error_where_rs_default_has_none():
    data = sample(0, "gaussian", *DESIGNS["8 groups of 100"])
    formula = "Surv(time, event) ~ treated + x + frailty.gaussian(group{})"
    fit = sf.coxph(formula.format(""), data)
    # The difference between two means of four effects, which 100 rows each leave almost no doubt about.
    assert fit.bse["treated"] == pytest.approx((fit.frailty_variance / 2) ** 0.5, rel=0.1)
    assert "With only 8 groups" in str(fit)
    with pytest.raises(sf.UnsupportedError, match="is negative"):
        sf.coxph(formula.format(", sparse = TRUE"), data)


def test_reml_stands_in_where_many_small_strata_mislead_the_gamma_likelihood():
    data, terms = simulated(1200, 120, "gaussian"), SIMULATED + "strata(group %/% 2) + "
    with pytest.warns(sf.SurvformWarning, match="too low"):
        plain = sf.coxph(terms + "frailty(group, method = 'em')", data)
    assert plain.frailty_interval()[1] < 0.5
    for term in ("(1 | group)", "frailty(group)"):
        fit = sf.coxph(terms + term, data)
        lower, upper = fit.frailty_interval()
        assert 0.2 < lower < 0.5 < upper < 1
        assert "by REML" in str(fit)
    with pytest.raises(sf.SurvformError, match="only one has its variance by REML"):
        sf.anova(plain, fit)


def test_the_gamma_variance_of_few_large_groups_loses_a_degree_of_freedom_for_each_mean():
    """With small effects that are all but known, ML divides their squares by 8 and REML by 8 - 2."""
    data = sample(0, "gamma", 8000, 8, 0.05, 0.1, None)
    formula = "Surv(time, event) ~ treated + x + frailty(group{})"
    default, plain = (sf.coxph(formula.format(rest), data) for rest in ("", ", method = 'em'"))
    assert default.frailty_variance / plain.frailty_variance == pytest.approx(8 / 6, rel=0.04)


def test_doubtful_input_is_fitted_with_a_warning():
    with pytest.warns(sf.DataWarning, match="counts of rows"):
        sf.coxph(Y + "sex + frailty(id)", KIDNEY, weights="w / 2")
    with pytest.warns(sf.ConvergenceWarning, match="asks for 5 degrees"):
        sf.coxph(Y + "sex + frailty(disease, df = 5)", KIDNEY)
    with pytest.raises(sf.DataError, match="both groups= and frailty_variance="):
        sf.simulate.cox(10, coef=[1], groups=2)
