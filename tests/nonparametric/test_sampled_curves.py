"""Curves and tests under clusters, weights, recurrent events and split rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import survform as sf
from validation.cases.survfit import histories

CGD = "Surv(tstart, tstop, status) ~ treat"


@pytest.mark.parametrize("status", ["status", "factor(status)"])
def test_one_cluster_gives_no_standard_error(sixteen, status):
    data = sixteen.assign(
        site=np.where(sixteen.g == "A", -1, sixteen.index), status=sixteen.status * (sixteen.time > 2)
    )
    fit = sf.survfit(f"Surv(time, {status}) ~ g", data, cluster="site", conf_type="log-log")
    assert "only one cluster" in str(fit)
    for table in (fit.to_frame(), fit.rmst(20)):
        assert table.loc[table.g == "A", ["std_err", "lower", "upper"]].isna().all(axis=None)
        assert table.std_err[table.g == "B"].notna().all()
    assert_array_equal(np.isnan(fit.cumhaz_se).ravel(), fit._segments.codes == 0)
    if status == "status":
        assert fit.quantile(0.25).iloc[0, 2:5].isna().tolist() == [False, True, True]


def test_few_clusters_give_the_t_interval_of_their_means():
    time = np.random.default_rng(0).exponential(size=(4, 25))
    fit = sf.survfit("Surv(t) ~ 1", {"t": time.ravel()}, cluster=np.arange(100) // 25, conf_type="plain")
    for table, means in [
        (fit.table([1]), (time > 1).mean(axis=1)),
        (fit.rmst(1), time.clip(max=1).mean(axis=1)),
    ]:
        interval = stats.ttest_1samp(means, 0).confidence_interval()
        assert_allclose(table[["std_err", "lower", "upper"]].iloc[0], [stats.sem(means), *interval])


@pytest.mark.parametrize(
    ("response", "options"),
    [("stop, to", {}), ("start, stop, to", {"id": "id"}), ("start, stop, event", {"id": "id"})],
)
def test_frequency_weights_give_the_robust_errors_of_repeated_subjects(response, options):
    data = histories(4, 60).assign(k=lambda d: d.k - 1)
    repeated = data.loc[data.index.repeat(data.k)]
    repeated = repeated.assign(id=repeated.id + 100 * repeated.groupby(level=0).cumcount())
    formula = f"Surv({response}) ~ g"
    weighted, plain = (
        sf.survfit(formula, data, weights="k", **options),
        sf.survfit(formula, repeated, **options),
    )
    assert_frame_equal(weighted.to_frame(), plain.to_frame(), atol=1e-7)
    assert_frame_equal(weighted.rmst(4), plain.rmst(4))
    assert_allclose(weighted.cumhaz_se, plain.cumhaz_se, atol=1e-7)
    assert_array_equal(weighted._sizes()["n"], plain._sizes()["n"])


def test_weight_type_decides_what_whole_weights_add_to_a_robust_variance(sixteen):
    plain = sf.survfit("Surv(time, status) ~ 1", sixteen, robust=True)
    for reading, factor in [("sampling", 1), ("auto", 1), ("frequency", 3)]:
        fit = sf.survfit(
            "Surv(time, status) ~ 1", sixteen, weights=[9] * 16, robust=True, weight_type=reading
        )
        assert_allclose(fit.std_err * factor, plain.std_err)


def test_rows_of_no_weight_do_not_prolong_follow_up(sixteen):
    fit = sf.survfit("Surv(time, status) ~ 1", sixteen, weights="1 * (time < 41)")
    with pytest.warns(sf.SurvformWarning, match="ends at 34"):
        assert np.isnan(fit.survival_at([40]).to_numpy()).all()


def test_survival_of_recurrent_events_is_the_product_over_all_and_says_so():
    cgd = sf.datasets.load("cgd")
    fit, placebo = sf.survfit(CGD, cgd, id="id"), cgd[cgd.treat == "placebo"]
    times, events = np.unique(
        placebo.tstop[(placebo.status == 1) & (placebo.tstop <= 300)], return_counts=True
    )
    at_risk = [((placebo.tstart < time) & (time <= placebo.tstop)).sum() for time in times]
    assert_allclose(fit.table([300]).survival[0], np.prod(1 - events / at_risk))
    assert "not the chance of no event yet" in str(pickle.loads(pickle.dumps(fit)))
    assert "mean events" in fit.summary([300]).as_text()
    with pytest.warns(sf.DataWarning, match=r"recurrent events.*pass id="):
        sf.survfit(CGD, cgd)
    corrected = sf.survfit(CGD, cgd, id="id", ctype=2)
    assert "mean" not in corrected.summary([300]).as_text()
    with pytest.raises(sf.UnsupportedError, match="ctype=2"):
        corrected.plot(incidence=True)


def test_the_cumulative_hazard_is_the_mean_count_under_full_follow_up():
    counts = np.array([0, 3, 1, 0, 2, 5, 1, 1, 0, 4, 2])
    subject = np.repeat(np.arange(len(counts)), counts + 1)
    stop = pd.Series(subject).groupby(subject).cumcount() + 1.0
    event = stop <= counts[subject]
    data = {"start": stop - 1, "stop": stop.where(event, 9), "event": event, "id": subject}
    last = sf.survfit("Surv(start, stop, event) ~ 1", data, id="id").table([9]).iloc[0]
    expected = [counts.mean(), counts.std() / np.sqrt(len(counts))]
    assert_allclose(last[["cumhaz", "cumhaz_se"]].astype(float), expected)


def test_a_curve_for_each_event_number_is_no_recurrent_curve():
    fit = sf.survfit("Surv(tstart, tstop, status) ~ enum", sf.datasets.load("cgd"), id="id")
    assert "Kaplan-Meier" in str(fit)


@pytest.mark.parametrize("response", ["t, e", "s, t, e", "t, factor(e)"])
@pytest.mark.parametrize(
    "rough", [lambda k: k * 0.1, lambda k: (k / 10).astype("float32"), lambda k: k * 0.3 / 3]
)
def test_times_asked_for_tie_with_those_fitted(response, rough):
    k = np.arange(1, 13)
    asked, formula = k / 10, f"Surv({response}) ~ 1"
    data = {"s": k // 4, "t": k, "e": k % 5 > 0}
    for start in (None, 0.3, 0.7):
        fits = [
            sf.survfit(formula, data | {name: unit(data[name]) for name in "st"}, start_time=start)
            for unit in (rough, lambda k: k / 10)
        ]
        assert_frame_equal(*(fit.table(asked) for fit in fits), atol=1e-7)
        assert_frame_equal(*(fit.rmst(1.2) for fit in fits), atol=1e-7)


def test_labels_have_no_padding_and_tables_have_the_grouping_variables(sixteen):
    data = sixteen.assign(risk=np.where(sixteen.x > 0, "high", "low"), n=1, **{"Tumor Size": 2})
    fit = sf.survfit("Surv(time, status) ~ g + risk", data)
    alone = sf.survfit("Surv(time, status) ~ 1", data.query("g == 'B' and risk == 'low'"))
    assert fit.median().loc["g=B, risk=low", "median"] == alone.median()["median"].item()
    assert fit.median().loc["g=A, risk=low", ["g", "risk"]].tolist() == ["A", "low"]
    for table in (fit.table([5]), fit.to_frame(), fit.quantile()):
        assert (table.curve == "g=" + table.g.astype(str) + ", risk=" + table.risk.astype(str)).all()
    assert sf.survdiff("Surv(time, status) ~ g + risk", data).table().loc["g=A, risk=low", "risk"] == "low"
    assert sf.survfit("Surv(time, status) ~ strata(g, risk)", data).labels[1] == "strata(g, risk)=A, low"
    awkward = sf.survfit("Surv(time, status) ~ `Tumor Size` + n", data)
    assert awkward.median().iloc[0, 3:].to_dict() == {"Tumor Size": 2, "n (group)": 1}
    assert "Tumor Size=2, n=1 16 11 " in " ".join(str(awkward).split())


@pytest.mark.parametrize("transform", ["km", "rank"])
def test_zph_of_weighted_or_split_rows_is_that_of_the_plain_ones(transform):
    data = histories(5, 80).groupby("id").first().reset_index().assign(start=0.0)
    formula = "Surv(start, stop, event) ~ site + g"

    def test(rows, **options):
        return sf.coxph(formula, rows, ties="breslow", **options).zph(transform)

    pieces = sf.survsplit("Surv(start, stop, event) ~ .", data, [1.5, 3])
    doubled = data.loc[data.index.repeat(2)]
    for one, other in [
        (test(data, weights="k"), test(data.loc[data.index.repeat(data.k)])),
        (test(pieces, id="id", weights="w"), test(data, weights="w * 1000")),
        (test(doubled, cluster="id"), test(data, cluster="id")),
    ]:
        assert_frame_equal(one.table, other.table)
        assert_frame_equal(one.var, other.var)
        assert_allclose(np.unique(one.y.site.round(6)), np.unique(other.y.site.round(6)), atol=2e-6)


@pytest.mark.parametrize("design", [{"cluster": "k"}, {"weights": "w"}])
def test_the_tests_keep_their_size(design):
    rng, p = np.random.default_rng(0), []
    k = np.arange(300) // (6 if "cluster" in design else 1)
    for _ in range(150):
        x, shared = rng.normal(size=(2, 300))[:, k]
        time = -np.log(stats.norm.cdf((2 * shared + rng.normal(size=300)) / 5**0.5)) / np.exp(x / 2)
        data = {
            "t": time.clip(max=2),
            "e": time < 2,
            "x": x,
            "g": k % 2,
            "k": k,
            "w": rng.uniform(2, 20, 300),
        }
        zph = sf.coxph("Surv(t, e) ~ x", data, **design).zph()
        p.append([zph.table.p.iloc[0], sf.survdiff("Surv(t, e) ~ g", data, **design).pvalue])
    assert (stats.kstest(p, "uniform").pvalue > 0.01).all()
