"""Small cases with R's answers, and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf

BASE = "Surv(time, event) ~ x + z"
ORIGIN = {"x": [0.0], "z": [0]}


def close(ours, theirs):
    assert_allclose(np.ravel(ours), theirs, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("formula", [BASE, "Surv(time, event + 1) ~ x + z", BASE + " - 1"])
def test_base(small, formula):
    fit = sf.coxph(formula, small)
    close(fit.params, [0.31696414, 0.73084762])
    close(fit.bse, [0.35195270, 0.67965381])
    close(fit.llf, -17.774668)
    assert (fit.nobs, fit.nevents, fit.converged) == (14, 10, True)


def test_later_aliased_and_constant_columns_are_missing(small):
    fit = sf.coxph(BASE + " + I(x + z) + k", small.assign(k=0.1))
    close(fit.params, [0.31696414, 0.73084762, np.nan, np.nan])
    close(fit.bse, [0.35195270, 0.67965381, np.nan, np.nan])
    close(fit.predict_survival({**ORIGIN, "k": [5.0]}, 8), 0.52789275)
    close(fit.zph().table["chisq"], [0.38672658, 0.97297785, 1.48800234])
    assert "Not estimable" in str(fit) and fit.df_model == 2


def test_infinite_estimate_is_named(small):
    with pytest.warns(sf.ConvergenceWarning, match=r"coefficient of 'I\(1 - event\)' grows"):
        fit = sf.coxph("Surv(time, event) ~ x + I(1 - event)", small)
    close(fit.params["x"], 0.42608351)
    assert not fit.converged and "may be infinite" in str(fit)


def test_infinite_estimate_of_a_level_in_a_large_sample_is_named():
    data = sf.simulate.cox(50_000, coef=[0.5], seed=1)
    data["rare"] = (data["event"] == 0) & (np.arange(len(data)) % 100 == 0)
    with pytest.warns(sf.ConvergenceWarning, match="coefficient of 'rareTRUE' grows"):
        fit = sf.coxph("Surv(time, event) ~ x1 + rare", data)
    close(fit.params["x1"], sf.coxph("Surv(time, event) ~ x1", data[~data["rare"]]).params["x1"])


def test_robust_variance(small):
    close(sf.coxph(BASE + " + cluster(id)", small).plain_sandwich().bse, [0.26768625, 0.70629348])
    close(sf.coxph(BASE, small, cluster="id").plain_sandwich().bse, [0.26768625, 0.70629348])
    weighted = sf.coxph(BASE, small, weights="w")
    close(weighted.params, [0.07142637, 1.23873870])
    close(weighted.bse, [0.33183770, 0.69368475])


def test_late_entry(small):
    fit = sf.coxph("Surv(entry, time, event) ~ x + z", small)
    close(fit.params, [-0.05812557, 1.04384642])
    close(fit.predict_survival(ORIGIN, [2, 3, 8]), [0.79632044, 0.60303377, 0.28044923])


def test_curve_residuals_and_concordance(small):
    fit = sf.coxph(BASE, small)
    close(fit.predict_survival(ORIGIN, [1, 2, 3, 4, 8]), [1, 0.91718174, 0.82353737, 0.82353737, 0.52789275])
    close(fit.residuals("martingale")[:3], [0.78680436, 0.93201349, 0.33144606])
    close([fit.concordance.estimate, fit.concordance.se], [0.63235294, 0.11442498])


@pytest.mark.parametrize("seed", range(3))
def test_zph_in_any_row_order(small, seed):
    table = sf.coxph(BASE, small.sample(frac=1, random_state=seed)).zph().table
    close(table["chisq"], [0.38672658, 0.97297785, 1.48800234])
    assert list(table.index) == ["x", "z", "GLOBAL"] and list(table.columns) == ["chisq", "df", "p"]


def test_a_step_that_overshoots_is_cut_back():
    data = pd.DataFrame({"time": np.arange(1, 41), "event": 1, "x": np.isin(np.arange(1, 41), [2, 4]) * 1})
    fit = sf.coxph("Surv(time, event) ~ x", data)
    close([fit.params["x"], fit.bse["x"]], [3.2641612, 1.0139192])


def test_first_newton_step_is_score_over_information():
    data = {"time": [1, 2, 3], "event": [1, 1, 0], "x": [1.0, 0.0, 1.0]}
    with pytest.warns(sf.ConvergenceWarning, match="did not converge in 1 "):
        first = sf.coxph("Surv(time, event) ~ x", data, max_iter=1)
    close(first.params, (1 / 3 - 1 / 2) / (2 / 9 + 1 / 4))
    close(first.llnull, -np.log(6))
    close(sf.coxph("Surv(time, event) ~ x", data).params, -np.log(2) / 2)


def test_matched_pairs_give_the_ratio_of_discordant_pairs():
    exposed = [1, 0] * 12 + [0, 1] * 4 + [1, 1] * 5
    data = pd.DataFrame({"x": exposed, "case": [1, 0] * 21, "pair": np.arange(42) // 2, "one": 1})
    fit = sf.coxph("Surv(one, case) ~ x + strata(pair)", data, ties="exact")
    close([fit.hazard_ratios["x"], fit.bse["x"]], [3, np.sqrt(1 / 12 + 1 / 4)])


@pytest.mark.parametrize("sizes", [(30, 20, 10, 40), (500, 900, 400, 1100)])
def test_exact_ties_on_one_table_give_the_conditional_odds_ratio(sizes):
    from scipy.stats.contingency import odds_ratio

    data = {
        "x": np.repeat([1, 1, 0, 0], sizes),
        "case": np.repeat([1, 0, 1, 0], sizes),
        "t": [1] * sum(sizes),
    }
    fit = sf.coxph("Surv(t, case) ~ x", data, ties="exact")
    close(fit.hazard_ratios, odds_ratio(np.reshape(sizes, (2, 2))).statistic)


def test_a_model_without_covariates_is_nelson_aalen(small):
    fit = sf.coxph("Surv(time, event) ~ 1", small, ties="breslow")
    close(fit.baseline()["cumhaz"][:2], [2 / 14, 2 / 14 + 2 / 12])
    close(fit.predict_cumhaz(small.head(1), 3), 2 / 14 + 2 / 12)
    assert fit.llf == fit.llnull and fit.params.empty and "Log-likelihood" in str(fit)


def test_strong_effects_are_not_flattened_by_merging_close_times():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    fit = sf.coxph("Surv(t) ~ x", {"x": x, "t": rng.exponential(np.exp(-4 * x))})
    assert abs(fit.params["x"] - 4) < 3 * fit.bse["x"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (BASE, {"ties": "efrom"}, "ties='efrom' is not known"),
        (BASE, {"tie": "efron"}, "no option 'tie'"),
        (BASE, {"ties": "exact", "weights": "w"}, "cannot take weights"),
        (BASE + " + cluster(id)", {"ties": "exact"}, "no robust variance"),
        (BASE, {"cluster": np.ones(14)}, "one cluster"),
        (BASE, {"weights": "z"}, "positive"),
        (BASE, {"init": [1.0]}, "a number for each of 'x', 'z'"),
        (BASE, {"max_iter": -1}, "max_iter=-1"),
        (BASE, {"tt": np.multiply}, "no tt\\(\\) term"),
        (BASE + " + tt(x)", {}, "need tt="),
        (BASE + " + tt(x):z", {"tt": np.multiply}, "cannot be in an interaction"),
        (BASE + " + tt(x)", {"tt": lambda x, t: x.astype(str)}, "must return a number"),
        (BASE + " + tt(x)", {"tt": lambda x, t: x * np.log(t - 2)}, "t = 2"),
        ("Surv(entry, time, event) ~ x", {"robust": True}, "id= or cluster="),
    ],
)
def test_refusals(small, formula, options, message):
    with pytest.raises(sf.DataError, match=message):
        sf.coxph(formula, small, **options)


def test_options_of_the_fit_are_refused_by_the_model(small):
    with pytest.raises(sf.DataError, match="from_formula has no option 'max_iter'"):
        sf.CoxPH.from_formula(BASE, small, max_iter=5)


def test_what_time_transforms_cannot_give_is_refused_by_name(small):
    fit = sf.coxph(BASE + " + tt(x)", small, tt=lambda x, t: x * t)
    for call in (fit.zph, fit.survfit, fit.baseline, fit.predict, lambda: fit.predict_survival(small, 3)):
        with pytest.raises(sf.UnsupportedError, match=r"tt\(x\)"):
            call()


def test_work_that_cannot_fit_in_memory_is_refused_at_once():
    data = sf.simulate.cox(400_000, coef=[0.5], seed=1)
    with pytest.raises(sf.TooLargeError, match=r"GB.*survsplit"):
        sf.coxph("Surv(time, event) ~ tt(x1)", data, tt=np.multiply)
    with pytest.raises(sf.TooLargeError, match="efron"):
        sf.coxph("Surv(ceiling(time), event) ~ x1", data, ties="exact")
    fit = sf.coxph("Surv(time, event) ~ x1", data)
    for call in (lambda: fit.predict_survival(data, data["time"]), lambda: fit.survfit(data)):
        with pytest.raises(sf.TooLargeError, match="fewer"):
            call()
