"""survreg as a user meets it. Its agreement with R is in the recorded cases."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import survform as sf
from survform.numerics.arrays import blocks
from survform.numerics.optimize import pilot

FORMULA = "Surv(time, status) ~ age + sex"
BOUNDED = 'Surv(lower, upper, type="interval2") ~ x + g'
DISTS = ["weibull", "exponential", "lognormal", "loglogistic", "gaussian", "logistic"]


@pytest.fixture(scope="module")
def lung():
    return sf.datasets.load("lung")


def visits(seed, n=60):
    random = np.random.default_rng(seed)
    x, g, kind = random.normal(size=n), np.arange(n) // 4 % 2, np.arange(n) % 4
    time = np.exp(1 + 0.5 * x + 0.7 * random.normal(size=n))
    lower = np.select([kind == 0, kind == 1], [time, np.nan], time * random.uniform(0.3, 1, n))
    upper = np.select([kind == 0, kind == 2], [time, np.nan], time * random.uniform(1, 2, n))
    return pd.DataFrame({"lower": lower, "upper": upper, "x": x, "g": g})


def test_closed_forms(lung):
    rate = sf.survreg("Surv(time, status) ~ 1", lung, dist="exponential")
    assert np.exp(rate.params.item()) == pytest.approx(lung.time.sum() / 165)
    assert rate.bse.item() == pytest.approx(165**-0.5)
    data = lung.assign(y=lung.time - 400)
    line = sf.survreg("Surv(y) ~ age", data, dist="gaussian")
    slope, intercept = np.polyfit(data.age, data.y, 1)
    np.testing.assert_allclose(line.params[:2], [intercept, slope])
    assert line.scale == pytest.approx(np.std(data.y - intercept - slope * data.age))
    np.testing.assert_allclose(line.predict_rmst(data, 1e5), line.predict(data))


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(DISTS), st.sampled_from([1e-9, 1e9]))
def test_order_labels_units_and_weights_change_nothing(seed, dist, factor):
    data = visits(seed)
    fit = sf.survreg(BOUNDED, data, dist=dist)
    moved = data.assign(lower=data.lower * factor, upper=data.upper * factor, x=(data.x + 1e4) / factor)
    moved = moved.sample(frac=1, random_state=seed).set_axis([0] * len(data))
    before = moved.copy()
    other = sf.survreg(BOUNDED, moved, dist=dist, weights=np.full(len(data), factor), weight_type="frequency")
    pd.testing.assert_frame_equal(moved, before)
    assert other.converged
    np.testing.assert_allclose(other.tvalues[1:3] / factor**0.5, fit.tvalues[1:3], rtol=1e-6, atol=1e-8)
    curves = other.predict_survival(moved, factor * np.array([0.5, 2, 9])).to_numpy()
    expected = fit.predict_survival(data.sample(frac=1, random_state=seed), [0.5, 2, 9])
    np.testing.assert_allclose(curves, expected, atol=1e-8)
    assert (np.diff(curves, prepend=1, append=0) <= 0).all()


@pytest.mark.parametrize("dist", DISTS)
def test_tiny_weights_still_converge(lung, dist):
    fit = sf.survreg(FORMULA, lung, dist=dist, weights=np.full(228, 1e-12))
    np.testing.assert_allclose(fit.params, sf.survreg(FORMULA, lung, dist=dist).params, rtol=1e-8)


def test_a_row_far_in_the_tail_is_fitted_exactly():
    random = np.random.default_rng(1)
    y = np.append(random.normal(size=3000), 80)
    fit = sf.survreg("Surv(y, y < 80) ~ 1", {"y": y}, dist="gaussian")

    def loss(params):
        law = stats.norm(params[0], np.exp(params[1]))
        return -law.logpdf(y[:-1]).sum() - law.logsf(80)

    best = optimize.minimize(loss, [0, 0])
    np.testing.assert_allclose([*fit.params, fit.llf], [*best.x, -best.fun], atol=1e-6)


def test_whole_weights_repeat_rows():
    data, weights = visits(1), np.arange(60) % 3 + 1
    weighted = sf.survreg(BOUNDED + " + strata(g)", data, weights=weights)
    repeated = sf.survreg(BOUNDED + " + strata(g)", data.loc[data.index.repeat(weights)])
    np.testing.assert_allclose(weighted.cov_params(), repeated.cov_params(), rtol=1e-7)
    assert (weighted.llf, weighted.llnull) == pytest.approx((repeated.llf, repeated.llnull))


@pytest.mark.parametrize("dist", ["weibull", "lognormal", "logistic"])
def test_influence_of_interval_censored_rows_is_the_derivative_by_their_weight(dist):
    data, step = visits(2, 16), 1e-5
    fit = sf.survreg(BOUNDED, data, dist=dist, robust=True)
    nudged = [
        [sf.survreg(BOUNDED, data, dist=dist, weights=1 + sign * step * row).params for row in np.eye(16)]
        for sign in (1, -1)
    ]
    influence = np.subtract(*nudged) / (2 * step)
    np.testing.assert_allclose(fit.residuals("dfbeta"), influence, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(fit.cov_params(), influence.T @ influence, rtol=1e-4)


def test_an_interval_stands_for_a_time_inside_it():
    data = visits(3)
    fit = sf.survreg(BOUNDED, data)
    centre = (fit.residuals("response") + fit.predict())[3::4]
    assert centre.between(data.lower[3::4], data.upper[3::4]).all()


@pytest.mark.parametrize("dist", ["weibull", "exponential", "lognormal"])
def test_pilot_blocks_and_threads_change_nothing(dist, monkeypatch):
    data = visits(4, 17_000).assign(rare=lambda d: d.index.isin([8, 12]), twice=lambda d: 2 * d.x)
    data.loc[4, ["lower", "upper"]] = 1e9 if dist == "weibull" else 5.0
    formula = BOUNDED + " + rare + twice"
    fit = sf.survreg(formula, data, dist=dist)
    printed = str(fit.summary())
    monkeypatch.setattr(pilot, "FEWEST_ROWS", 10**9)
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 2**14)
    monkeypatch.setenv("SURVFORM_THREADS", "3")
    other = sf.survreg(formula, data, dist=dist)
    assert fit.converged
    assert list(fit.params.index[fit.params.isna()]) == ["twice"]
    np.testing.assert_allclose([fit.params, fit.bse], [other.params, other.bse], rtol=1e-7, atol=1e-9)
    assert str(other.summary()) == printed


def test_a_fixed_scale_far_below_the_spread_of_the_data():
    random = np.random.default_rng(5)
    data = pd.DataFrame({"g": np.arange(40) % 2, "time": np.exp(20 * random.normal(size=40))})
    fit = sf.survreg("Surv(time) ~ g", data, dist="exponential")
    np.testing.assert_allclose(fit.params.cumsum(), np.log(data.groupby("g").time.mean()))


def test_aliased_columns_and_infinite_estimates(lung):
    plain = sf.survreg(FORMULA, lung)
    aliased = sf.survreg(FORMULA + " + I(age - sex) + I(0 * age + 3)", lung)
    np.testing.assert_allclose(aliased.params.dropna(), plain.params)
    assert aliased.aic == pytest.approx(plain.aic)
    np.testing.assert_allclose(aliased.predict_median(lung), plain.predict_median(lung))
    for dist in ("weibull", "lognormal", "loglogistic"):
        with pytest.warns(sf.ConvergenceWarning, match=r"of 'safeTRUE' grows"):
            fit = sf.survreg(
                FORMULA + " + safe", lung.assign(safe=(lung.status == 1) & (lung.age < 55)), dist=dist
            )
        assert not fit.converged
        assert "infinite" in str(fit)


def test_a_row_censored_at_zero_adds_nothing(lung):
    fit = sf.survreg(FORMULA, pd.concat([lung, lung.head(2).assign(time=0, status=1)]))
    np.testing.assert_allclose(fit.params, sf.survreg(FORMULA, lung).params)
    assert fit.residuals("deviance").iloc[-1] == 0


def test_predictions_keep_the_offset_and_the_missing_rows(lung):
    fit = sf.survreg("Surv(time, status) ~ ph.ecog + offset(age / 100) + strata(sex)", lung)
    lp = fit.predict(lung, "lp")
    np.testing.assert_allclose(lp, fit.params.iloc[0] + fit.params.iloc[1] * lung["ph.ecog"] + lung.age / 100)
    median = np.exp(lp) * np.log(2) ** fit.scale.to_numpy()[lung.sex - 1]
    np.testing.assert_allclose(fit.predict_median(lung), median)
    np.testing.assert_allclose(fit.predict(lung, "quantile", p=0.5, se_fit=True)["fit"], median)
    assert list(fit.params.index[2:]) == ["Log(scale[sex=1])", "Log(scale[sex=2])"]


def test_summary_shows_time_ratios_only_where_they_exist(lung):
    fit = sf.survreg(FORMULA, lung)
    effects, others = fit.summary().tables[1:3]
    assert effects.rows[1][effects.header.index("time ratio")] == "1.465"
    assert [row[0] for row in others.rows] == ["(Intercept)", "Log(scale)"]
    linear = sf.survreg(FORMULA, lung, dist="gaussian")
    assert "time ratio" not in str(linear)
    with pytest.raises(sf.UnsupportedError, match="differences"):
        _ = linear.time_ratios
    assert "15 exact; censored: 15 right, 15 left, 15 interval" in str(sf.survreg(BOUNDED, visits(0)))


def test_nested_fits(lung):
    weibull, exponential = (sf.survreg(FORMULA, lung, dist=dist) for dist in ("weibull", "exponential"))
    stratified = sf.survreg(FORMULA + " + strata(sex)", lung)
    table = sf.anova(exponential, weibull, stratified)
    assert table.index[0].endswith("(exponential)") and table.index[1].endswith("(weibull)")
    np.testing.assert_allclose(
        table["chisq"][1:], 2 * np.diff([exponential.llf, weibull.llf, stratified.llf])
    )
    assert list(table["df"][1:]) == [1, 1]
    for formula, dist, reason in [
        ("Surv(time, status) ~ age", "lognormal", "distributions"),
        ("Surv(time, status) ~ log(age)", "weibull", "cannot express"),
        ("Surv(time, status) ~ strata(sex)", "weibull", "strata"),
    ]:
        with pytest.raises(sf.DataError, match=reason):
            sf.anova(sf.survreg(formula, lung, dist=dist), weibull)


def test_a_saved_or_pickled_fit_is_the_same(lung, tmp_path):
    fit = sf.survreg(FORMULA + " + strata(sex) + cluster(inst)", lung, dist="loglogistic")
    fit.save(tmp_path / "fit", exact=True)
    for copy in (sf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert str(copy) == str(fit)
        pd.testing.assert_series_equal(copy.predict_rmst(lung, 400), fit.predict_rmst(lung, 400))
        pd.testing.assert_frame_equal(copy.predict(lung, "terms"), fit.predict(lung, "terms"))
    with pytest.raises(sf.UnsupportedError, match="training rows"):
        sf.load(tmp_path / "fit").residuals()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"dist": "gamma"}, "Choose from"),
        (FORMULA, {"distribution": "weibull"}, "no option"),
        (FORMULA, {"cluster": np.ones(228)}, "one cluster"),
        (FORMULA, {"scale": 0}, "positive"),
        (FORMULA, {"dist": "exponential", "scale": 2}, "scale of 1"),
        (FORMULA, {"weights": np.arange(228)}, "positive weights"),
        (FORMULA + " + strata(sex)", {"dist": "exponential"}, "own scale"),
        (FORMULA + " + tt(age)", {}, r"tt\(\)"),
        ("Surv(time - 5, status) ~ age", {}, "event at time 0"),
        ("Surv(time - 10, status) ~ age", {}, "negative"),
        ("Surv(-time, time, status) ~ age", {}, "is negative"),
        ("Surv(0 * time + 3, status) ~ age", {}, "Every time is 3"),
        ("Surv(time, status > 5) ~ age", {}, "event"),
        ("Surv(time, status > 5, type='left') ~ age", {}, "left-censored|event"),
        ("Surv(time, status) ~ 0", {}, "neither"),
    ],
)
def test_bad_input_is_refused(lung, formula, options, message):
    with pytest.raises(sf.DataError, match=message):
        sf.survreg(formula, lung, **options)
