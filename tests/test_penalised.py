"""``ridge()`` and ``pspline()``: what must hold whatever R says. R's own numbers are in the topic "penalties"."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import survform as sf
from survform.numerics.optimize import pilot
from survform.numerics.optimize.penalty import Penalty, TermBlocks, TermPenalty
from validation.studies.penalised import CURVES, coverage, sample

LUNG = sf.datasets.load("lung").dropna(subset=["ph.ecog", "wt.loss", "inst"])
Y = "Surv(time, status) ~ "
both = pytest.mark.parametrize("model", [sf.coxph, sf.survreg])


def genes(rows, columns):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns))
    risk = x[:, :10].sum(axis=1) / 2
    data = pd.DataFrame(x).add_prefix("g").assign(time=rng.exponential(np.exp(-risk)))
    return data.assign(status=rng.random(rows) < 0.8)


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_the_basis_is_of_even_b_splines_and_straight_outside(degree):
    x = np.array([-3, 0, 0.4, 2, 5.99, 6, 8])
    spline = BSpline(np.arange(-degree, 7 + degree), np.eye(6 + degree), degree)
    inside = x.clip(0, 6 - 1e-12)
    expected = spline(inside) + (x - inside)[:, None] * spline(inside, 1)
    found = sf.pspline(x, nterm=6, degree=degree, boundary_knots=[0, 6]).basis
    assert_allclose(found, expected[:, 1:], atol=1e-10)


def test_the_slopes_of_the_degrees_of_freedom_are_their_derivatives():
    x = np.random.default_rng(0).normal(size=(9, 7)).cumsum(axis=1)
    rules = {"a": TermPenalty(np.eye(3) + 0.3, "df"), "b": TermPenalty(np.arange(1.0, 4), "df")}
    penalty = Penalty.of({"a": [0, 1, 2], "plain": [3], "b": [4, 5, 6]}, rules, 7)

    def df(term, change):
        moved = penalty.at({term: np.exp(change)})
        return np.array(list(moved.term_df(np.linalg.inv(x.T @ x + moved.matrix), ["a", "b"]).values()))

    found, slopes = TermBlocks(penalty, ["a", "b"]).df_with_slopes(
        penalty.matrix, np.linalg.inv(x.T @ x + penalty.matrix)
    )
    assert_allclose(found, df("a", 0))
    assert_allclose(slopes.T, [(df(term, 1e-5) - df(term, -1e-5)) / 2e-5 for term in "ab"], atol=1e-8)


@both
def test_the_search_meets_every_df_and_its_theta_gives_the_same_fit(model):
    terms = "pspline(age, {}, nterm = 8) + pspline(wt.loss, {}, nterm = 9) + ridge(sex, ph.ecog, {})"
    fit = model(Y + terms.format("df = 3", "df = 2.2", "df = 1.2"), LUNG)
    assert_allclose(fit.term_df, [3, 2.2, 1.2], atol=1e-5)
    again = model(Y + terms.format(*(f"theta = {theta!r}" for theta in fit.theta)), LUNG)
    assert_allclose([again.params, again.bse], [fit.params, fit.bse], atol=1e-8)


@both
def test_the_units_of_a_column_change_nothing(model):
    formula = Y + "pspline(age) + ridge(wt.loss, ph.ecog, sex)"
    scaled = LUNG.assign(age=LUNG.age * 3e7 + 1e9, **{"wt.loss": LUNG["wt.loss"] * 1e6}, sex=LUNG.sex / 1e5)
    one, other = model(formula, LUNG), model(formula, scaled)
    assert_allclose(other.predict(type="lp"), one.predict(type="lp"), atol=1e-6)
    assert_allclose(other.spline_tests()["p"], one.spline_tests()["p"], rtol=1e-5)


@both
def test_a_stiff_spline_is_the_line_and_no_ridge_is_the_plain_fit(model):
    plain = model(Y + "age + sex", LUNG)
    line = model(Y + "pspline(age, theta = 0.9999999) + sex", LUNG).spline_tests().iloc[0]
    assert_allclose([line["coef"], line["se"]], [plain.params["age"], plain.bse["age"]], rtol=1e-3)
    free = model(Y + "ridge(age, sex, df = 2)", LUNG)
    assert_allclose([free.params, free.bse], [plain.params, plain.bse], rtol=1e-7)
    assert plain.theta.empty
    assert plain.term_df.tolist() == [1, 1]
    assert plain.cov_sampling().equals(plain.cov_params())


def test_no_other_theta_has_a_lower_aic_though_there_are_two_minima():
    data = sf.datasets.load("lung").dropna(subset=["ph.ecog"])
    fit = sf.coxph(Y + "pspline(wt.loss, df = 0)", data)
    thetas = 1 / (1 + np.exp(-np.arange(-2.0, 13, 0.75)))
    others = [sf.coxph(f"{Y}pspline(wt.loss, theta = {theta}, nterm = 15)", data).aic for theta in thetas]
    assert fit.aic <= min(others) + 1e-6


def test_a_ridge_keeps_a_separated_estimate_finite():
    data = {"time": [1, 2, 3, 4], "event": [1, 1, 0, 0], "x": [1, 1, 0, 0]}
    fit = sf.coxph("Surv(time, event) ~ ridge(x, theta = 1, scale = FALSE)", data)
    beta = fit.params["ridge(x)"]
    assert fit.converged
    assert_allclose(1 / (np.exp(beta) + 1) + 2 / (np.exp(beta) + 2), beta)


@both
def test_an_infinite_estimate_beside_a_spline_is_named(model):
    with pytest.warns(sf.ConvergenceWarning, match="coefficient of 'safe'"):
        fit = model(Y + "pspline(age) + safe", LUNG.assign(safe=(LUNG.status == 1) * (LUNG.sex - 1)))
    assert fit.term_df["pspline(age)"] == pytest.approx(4, abs=0.01)
    assert "may be infinite" in str(fit)


@both
def test_more_columns_than_rows(model):
    data = genes(560, 90)
    fit = model(Y + "ridge(.)", data[:60])
    assert fit.converged
    if model is sf.coxph:
        assert fit.term_df["ridge(.)"] == pytest.approx(fit.nevents / 4, abs=1e-3)
    else:
        # That penalty is kept while the scale is corrected.
        assert fit.theta.iloc[0] == pytest.approx(
            model(Y + f"ridge(., df = {fit.nevents / 4})", data[:60]).theta.iloc[0]
        )
    test = data[60:]
    assert sf.metrics.concordance(sf.Surv(test.time, test.status), fit.predict_risk(test)).estimate > 0.58


@both
def test_a_shared_file_does_not_give_the_span_of_the_rows(model, tmp_path):
    data = genes(40, 60)
    fit = model(Y + "ridge(., df = 5) + pspline(g0, 2)", data)
    fit.save(tmp_path / "fit")
    loaded = sf.load(tmp_path / "fit")
    assert np.linalg.matrix_rank(fit.cov_sampling().filter(like="ridge").filter(like="ridge", axis=0)) < 45
    for matrix in (loaded.cov_params(), loaded.cov_params(robust=False), loaded.cov_sampling()):
        assert matrix["ridge(g1)"].count() == 1
    assert loaded.bse.equals(fit.bse)
    assert loaded.spline_tests().equals(fit.spline_tests())
    assert loaded.wald_test_terms()["p"].isna().tolist() == [True, False]
    assert loaded.predict(data, "lp", se_fit=True)["se"].isna().all()
    assert_allclose(loaded.predict_risk(data), fit.predict_risk(data))
    assert "leaves out the covariances" in str(loaded)


@both
def test_a_strong_ridge_has_no_likelihood_ratio_test(model):
    noise = genes(100, 50).drop(columns=[f"g{k}" for k in range(10)])
    strong, slight = model(Y + "ridge(.)", noise), model(Y + "ridge(age, sex, theta = 1)", LUNG)
    assert "no p-value" in str(strong)
    assert "no p-value" not in str(slight)
    with pytest.warns(sf.SurvformWarning, match="too small"):
        strong.anova()


def test_a_wide_ridge_leaves_the_scale_near_the_truth_unless_its_df_is_given():
    # The penalty suits these effects. It would shrink away part of strong ones, which the scale then takes in.
    data = genes(400, 200).assign(status=True)
    data["time"] *= np.exp(0.35 * data.iloc[:, :10].sum(axis=1))
    fit = sf.survreg(Y + "ridge(.)", data)
    assert np.exp(fit.params["Log(scale)"]) == pytest.approx(1, abs=0.15)
    assert "The scale allows for" in str(fit)
    assert np.exp(sf.survreg(Y + "ridge(., df = 100)", data).params["Log(scale)"]) < 0.85
    # The log-likelihood is still that of the estimates.
    z = (np.log(data.time) - fit.predict(type="lp")) / np.exp(fit.params["Log(scale)"])
    assert fit.llf == pytest.approx((z - np.exp(z) - fit.params["Log(scale)"] - np.log(data.time)).sum())


def test_a_scale_that_collapses_is_refused():
    with pytest.raises(sf.DataError, match="falling to zero"):
        sf.survreg(Y + "ridge(., theta = 1)", genes(20, 30))


def test_the_levels_of_a_factor_are_shrunk_alike_and_recovered():
    rng = np.random.default_rng(2)
    truth, place = rng.normal(0, 0.5, 60), rng.integers(60, size=700)
    data = {"time": rng.exponential(np.exp(-truth[place])), "place": [f"P{k:02}" for k in place]}
    fit, free = (sf.coxph(f"Surv(time) ~ {term}", data) for term in ("ridge(place, df = 0)", "place"))
    errors = [np.std(effects - truth) for effects in (fit.params, np.append(0, free.params))]
    assert errors[0] < 0.9 * errors[1]
    assert fit.params.sum() == pytest.approx(0, abs=1e-8)
    assert fit.theta.iloc[0] ** -0.5 == pytest.approx(0.5, abs=0.15)


def test_the_default_bands_cover_a_known_curve():
    rng, curve = np.random.default_rng(3), CURVES["step"]
    samples = (sample(rng, curve, 300, 0.7, None) for _ in range(40))
    covered = [coverage(sf.coxph("Surv(time, event) ~ pspline(x) + z", d), d, curve) for d in samples]
    assert 0.9 < np.mean(covered) < 0.995


@both
def test_the_summary_says_when_a_spline_is_too_stiff(model):
    data = sample(np.random.default_rng(5), CURVES["step"], 4000, 0.7, None)
    stiff, supple = (model(f"Surv(time, event) ~ pspline(x, {df}) + z", data) for df in (3, 9))
    assert "bend more" in str(stiff)
    assert "bend more" not in str(supple)


@both
def test_one_step_foretells_the_aic_under_a_weaker_penalty(model):
    data = sample(np.random.default_rng(5), CURVES["step"], 3000, 0.7, None).assign(w=2)
    stiff, weaker = (
        model(f"Surv(time, event) ~ pspline(x, theta = {strength / (1 + strength)})", data, weights="w")
        for strength in (200, 20)
    )
    term, record = stiff.theta.index[0], stiff._record
    penalty = stiff.model._objective.penalty
    saved = penalty.aic_saved(
        next(iter(penalty.rules)), record.params, record.model_covariance / penalty.factor
    )
    fall = 2 * (weaker.llf - stiff.llf - weaker.term_df.iloc[0] + stiff.term_df[term])
    assert saved == pytest.approx(fall, rel=0.05)


@both
def test_a_robust_variance_of_independent_rows_is_near_the_models_own(model):
    data = sample(np.random.default_rng(4), CURVES["U"], 3000, 0.7, None)
    plain, robust = (model("Surv(time, event) ~ pspline(x) + z", data, robust=flag) for flag in (False, True))
    assert_allclose(robust.bse, plain.bse, rtol=0.1)
    assert_allclose(np.diag(robust.cov_sampling()), np.diag(plain.cov_sampling()), rtol=0.3)
    assert_allclose(robust.plain_sandwich().cov_params(), robust.cov_sampling(), atol=1e-12)


def test_few_clusters_are_jackknifed_at_the_chosen_penalty():
    fit = sf.coxph(Y + "ridge(age, sex, df = 1)", LUNG, cluster=LUNG.inst % 5)
    fixed = sf.coxph(f"{Y}ridge(age, sex, theta = {fit.theta.iloc[0]})", LUNG, cluster=LUNG.inst % 5)
    assert fit.cov_type == "cluster-jk"
    assert_allclose(fit.cov_params(), fixed.cov_params(), rtol=1e-6)


def test_zph_takes_a_ridge_as_its_separate_terms_and_ignores_the_unit_of_time():
    one = sf.coxph(Y + "ridge(age, sex, theta = 30)", LUNG).zph().table
    two = sf.coxph(Y + "ridge(age, theta = 30) + ridge(sex, theta = 30)", LUNG).zph().table
    assert one["chisq"]["GLOBAL"] == pytest.approx(two["chisq"]["GLOBAL"])
    days, hours = (
        sf.coxph(f"Surv(time * {k}, status) ~ pspline(age)", LUNG).zph("identity") for k in (1, 24)
    )
    assert_allclose(days.table, hours.table)
    assert days.table["p"].min() > 0.05


@both
def test_anova_searches_again_in_each_smaller_model(model):
    small, large = (
        model(Y + "pspline(age)" + more, LUNG) for more in ("", " + ridge(sex, ph.ecog, df = 1.8)")
    )
    columns = ["chisq", "df", "p"]
    assert_allclose(large.anova()[columns].iloc[-1], sf.anova(small, large)[columns].iloc[-1], rtol=1e-4)
    assert sf.anova(model(Y + "age", LUNG), small)["chisq"].iloc[1] > 0
    with pytest.raises(sf.DataError, match="not nested"):
        sf.anova(model(Y + "pspline(wt.loss, 2)", LUNG), small)


def test_a_pilot_fit_leaves_the_estimate_as_it_is(monkeypatch):
    data = sf.simulate.cox(17_000, coef=[0.5, -0.3], seed=2)
    formula = "Surv(time, event) ~ pspline(x1, 3) + ridge(x2, theta = 5000)"
    quick = sf.coxph(formula, data)
    monkeypatch.setattr(pilot, "FEWEST_ROWS", 10**9)
    plain = sf.coxph(formula, data)
    assert quick._record.iterations < plain._record.iterations
    assert_allclose([quick.params, quick.bse], [plain.params, plain.bse], rtol=1e-5, atol=1e-6)


@both
def test_reports_plots_scores_and_files(model, tmp_path):
    formula = Y + "pspline(age) + ridge(factor(inst), df = 3) + sex"
    fit = model(formula, LUNG)
    assert fit.table().to_frame()["p"]["pspline(age)", ""] == fit.wald_test_terms()["p"]["pspline(age)"]
    assert "pspline(age), nonlinear" in str(fit)
    assert "ps(age)3" not in str(fit)
    fit.plot(Figure().add_subplot())
    fit.save(tmp_path / "fit", exact=True)
    loaded = sf.load(tmp_path / "fit")
    assert str(loaded) == str(fit)
    assert loaded.effect("age", LUNG).equals(fit.effect("age", LUNG))
    assert 0.5 < sf.cross_validate(model, formula, LUNG, folds=2)["estimate"]["concordance"] < 0.7


def test_the_calls_of_rs_vignettes():
    mgus, flchain = sf.datasets.load("mgus2"), sf.datasets.load("flchain")[::4]
    shape = {"temp": [1, 2, 3, 4, 5, 6, 7, 8, 8, 8]}
    fit = sf.coxph(
        "Surv(futime, death) ~ age + pspline(hgb, 2.5, nterm=8, combine=temp)", mgus, context=shape
    )
    assert len(fit.params) == 9
    by_sex = "sex + pspline(ifelse(sex == 'F', age, 60), df=3) + pspline(ifelse(sex == 'M', age, 60), df=3)"
    fits = [
        sf.coxph(f"Surv(futime, death) ~ {right}", flchain) for right in (by_sex, "sex + pspline(age, 3)")
    ]
    assert sf.anova(*fits)["df"].iloc[1] == pytest.approx(fits[0].df_model - fits[1].df_model)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("pspline(age):sex", "cannot be part of an interaction"),
        ("I(ridge(age, theta = 1))", "term of its own"),
        ("pspline(age, df = 1)", "df must be above 1"),
        ("pspline(age, theta = 1)", "theta must be from 0 to below 1"),
        ("pspline(age, df = 6, nterm = 5)", "nterm must be"),
        ("pspline(age, method = 'fixed')", "method must be"),
        ("pspline(age, caic = TRUE)", "Add df = 0"),
        ("pspline(age, combine = 1:3)", "combine must be 12 numbers"),
        ("pspline(age, penalty = 0)", "write penalty = FALSE"),
        ("pspline(factor(sex))", "factor"),
        ("ridge(theta = 1)", "nothing to penalise"),
        ("ridge(age, 5)", "a value for each row"),
        ("ridge(age, theta = -1)", "0 or more"),
        ("ridge(age, theta = 1, df = 0.5)", "not both"),
        ("ridge(age, sex, df = 3)", "2 column"),
        ("ridge(age, theta = sex)", "one number"),
    ],
)
def test_a_bad_term_is_refused(term, message):
    with pytest.raises(sf.SurvformError, match=message):
        sf.coxph(Y + term, LUNG)


@pytest.mark.parametrize("term", ["pspline(age)", "ridge(age, theta = 1)"])
@pytest.mark.parametrize(
    "fit",
    [
        lambda right: sf.coxph(Y + right, LUNG, ties="exact"),
        lambda right: sf.coxph(Y + right, dd.from_pandas(LUNG, 2)),
        lambda right: sf.coxph(f"Surv(time, factor((status - 1) * sex)) ~ {right}", LUNG),
        lambda right: sf.crr(f"Surv(time, factor((status - 1) * sex)) ~ {right}", LUNG),
        *(
            lambda right, f=f: f(Y + right, LUNG)
            for f in (sf.mtlr, sf.nmtlr, sf.coxnet, sf.survfit, sf.survdiff)
        ),
    ],
)
def test_a_penalty_that_cannot_be_honoured_is_refused_by_name(fit, term):
    with pytest.raises(sf.UnsupportedError, match=term.partition("(")[0]):
        fit(term)


@pytest.mark.parametrize("noise", [0.3, 0.1, 0.01])
@pytest.mark.parametrize("wanted", [[1.0], [2.5], [4.5], [1.5, 1.0], [2.5, 1.5]])
def test_a_ridge_on_very_strong_effects_gets_its_degrees_of_freedom(noise, wanted):
    """The likelihood then has two maxima. For normal errors the score and the information have closed forms."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 5))
    y = x @ rng.normal(size=5) + noise * rng.normal(size=60)
    data, terms = pd.DataFrame(x).add_prefix("g").assign(y=y), np.array_split(np.arange(5), len(wanted))
    right = [
        f"ridge({', '.join(data.columns[k])}, df = {df}, scale = FALSE)"
        for k, df in zip(terms, wanted, strict=True)
    ]
    fit = sf.survreg("Surv(y) ~ " + " + ".join(right), data, dist="gaussian")
    x, params = np.column_stack([np.ones(60), x]), fit.params.to_numpy()
    penalty = np.array([0, *np.repeat(fit.theta, list(map(len, terms))), 0])
    x, z = x / fit.scale, (y - x @ params[:-1]) / fit.scale
    information = np.block([[x.T @ x, 2 * x.T @ z[:, None]], [2 * z @ x, 2 * z @ z]]) + np.diag(penalty)
    score, covariance = np.append(z @ x, z @ z - 60) - penalty * params, np.linalg.inv(information)
    assert fit.converged and score @ covariance @ score < 1e-8 and np.linalg.eigvalsh(information).min() > 0
    lost = covariance * penalty @ covariance
    for own, df in zip(terms, wanted, strict=True):
        block = np.ix_(own + 1, own + 1)
        assert_allclose(len(own) - np.linalg.solve(covariance[block], lost[block]).trace(), df, atol=0.01)


def test_a_search_that_cannot_succeed_says_so():
    with pytest.warns(sf.ConvergenceWarning, match="asks for 4 degrees of freedom, but has 2.99"):
        sf.coxph(Y + "pspline(ph.ecog)", LUNG)
    with pytest.warns(sf.ConvergenceWarning, match="asks for 4"):
        lung = sf.datasets.load("lung")
        assert sf.coxph(Y + "pspline(age)", lung.assign(age=lung.age.where(lung.index != 3, 1e4))).converged
    with pytest.warns(sf.DataWarning, match="'id'"):
        sf.coxph(Y + "ridge(.)", genes(60, 3).assign(id=range(60)))
    with pytest.warns(sf.ConvergenceWarning, match="AIC keeps falling"):
        sf.coxph(Y + "ridge(., df = 0, caic = FALSE)", genes(40, 30))
    with pytest.warns(sf.SurvformWarning, match="AIC that chooses"):
        sf.coxph(Y + "pspline(age, df = 0)", LUNG, cluster="inst")
