import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import survform as sf
from survform import metrics
from survform.numerics.arrays import blocks
from validation.small import small_table

FORMULA = "Surv(rfstime, status) ~ age + log1p(nodes) + grade"


def limits(score, clusters):
    return stats.t.interval(0.95, clusters - 1, score.estimate, score.se * (clusters / (clusters - 1)) ** 0.5)


@pytest.fixture(scope="module")
def gbsg():
    data = sf.datasets.load("gbsg")
    return data[::2], data[1::2]


def test_the_small_table_has_rs_scores():
    data = small_table()
    fit = sf.coxph("Surv(time, event) ~ x + z", data)
    with pytest.warns(sf.SurvformWarning, match="By time 1.0, 14.0 no row has failed, or all have"):
        found = fit.evaluate(data, [1, 3, 5, 8, 14])
    assert found.table.loc["concordance", ["estimate", "se"]].tolist() == pytest.approx(
        [0.63235294, 0.11442498]
    )
    assert found["uno"] == pytest.approx(0.65039170)
    expected = [0, 0.18191076, 0.22051091, 0.21778695, 0.01617308]
    assert found.brier.model.tolist() == pytest.approx(expected, abs=1e-8)
    assert found.table.estimate.filter(like="brier(").tolist() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("model", ["coxph", "mtlr", "survreg"])
def test_equals_the_metrics_of_the_predictions(gbsg, model, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 2000)
    fit, test = getattr(sf, model)(FORMULA, gbsg[0]), gbsg[1].assign(w=lambda d: d.age / 50)
    y, times = sf.Surv(test.rfstime, test.status), np.linspace(200, 2000, 11)
    found = fit.evaluate(test, times, weights="w", cluster=test.age.to_numpy())
    options, survival = {"weights": test.w, "cluster": test.age}, fit.predict_survival(test, times)
    pd.testing.assert_frame_equal(found.table[2:], metrics.score_table(y, survival, **options))
    for name, more in {"concordance": {}, "uno": {"timewt": "n/G2", "ymax": 2000}}.items():
        c = metrics.concordance(y, fit.predict_risk(test), **options, **more)
        assert found.table.loc[name].tolist() == pytest.approx(
            [c.estimate, c.se, *limits(c, test.age.nunique())]
        )
        assert c.conf_int() == pytest.approx(limits(c, test.age.nunique()))
        assert metrics.Concordance._from_state(c._state()).conf_int() == c.conf_int()
    expected = metrics.calibration(y, survival, 1100, **options)
    pd.testing.assert_frame_equal(found.calibration.table, expected.table)
    daily = metrics.d_calibration(y, fit.predict_survival(test, np.arange(1, 2560)), **options)
    assert found.d_calibration.statistic == pytest.approx(daily.statistic, rel=0.05)


def test_defaults_print_and_survive_saving(gbsg, tmp_path):
    fit = sf.coxph(FORMULA, gbsg[0])
    test = gbsg[1].assign(age=lambda d: d.age.mask(d.age > 70))
    found = fit.evaluate(test)
    assert found.table.notna().all(axis=None)
    assert found.brier.index[[0, -1]].tolist() == pytest.approx(np.percentile(test.dropna().rfstime, [2, 90]))
    assert f"{test.age.isna().sum()} dropped as incomplete" in str(found)
    fit.save(tmp_path / "fit", exact=True)
    assert (
        str(sf.load(tmp_path / "fit").evaluate(test)) == str(found) == str(pickle.loads(pickle.dumps(found)))
    )


def test_a_stratified_fit_compares_within_strata_and_scores_whole_curves(gbsg):
    fit = sf.coxph(f"{FORMULA} + strata(hormon)", gbsg[0])
    assert fit.evaluate(gbsg[0])["concordance"] == pytest.approx(fit.concordance.estimate)
    found, y = fit.evaluate(gbsg[1]), fit._design.response(gbsg[1])
    survival = fit.predict_survival(gbsg[1], found.brier.index)
    assert found["integrated_brier"] == pytest.approx(metrics.integrated_brier_score(y, survival))
    assert "within strata" in str(found)


def test_late_entry_is_scored_and_changing_covariates_are_explained(gbsg):
    test = gbsg[1].assign(entry=lambda d: (d.rfstime / 7 + 0.01) * (d.pid % 2))
    fit = sf.coxph("Surv(entry, rfstime, status) ~ log1p(nodes)", test)
    found = fit.evaluate(test)
    survival = fit.predict_survival(test, found.brier.index)
    assert found.brier.model.tolist() == pytest.approx(
        metrics.brier_score(fit._design.response(test), survival).tolist()
    )

    heart = sf.datasets.load("heart")
    fit = sf.coxph("Surv(start, stop, event) ~ age + transplant", heart, cluster="id")
    assert "Name the subjects with id=" in str(fit.evaluate(heart, cluster=False))
    with pytest.warns(sf.SurvformWarning, match="Subjects have several rows"):
        found = fit.evaluate(heart, [100], id="id")
    assert found.table.index.tolist() == ["concordance"]
    assert found.table.se.item() == pytest.approx(fit.concordance.se)


def test_interval_censoring_gets_the_scores_that_exist(gbsg):
    data = gbsg[0].assign(lower=lambda d: d.rfstime * 0.8, upper=lambda d: d.rfstime.where(d.status == 1))
    fit = sf.survreg('Surv(lower, upper, type="interval2") ~ nodes', data)
    found = fit.evaluate(data)
    assert found["concordance"] == pytest.approx(fit.concordance.estimate)
    assert found.d_calibration.pvalue > 0.05
    assert "not defined for interval-censored" in str(found)


def test_times_past_follow_up_are_explained(gbsg):
    fit = sf.coxph(FORMULA, gbsg[0].query("rfstime < 1000"))
    assert fit.evaluate(gbsg[1]).brier.index[-1] < 1000
    assert fit.evaluate(gbsg[1], weights=gbsg[1].rfstime < 700).table.notna().all(axis=None)
    with pytest.warns(sf.SurvformWarning, match="training follow-up ends before time 1500"):
        fit.evaluate(gbsg[1], [500, 1500])
    with pytest.warns(sf.SurvformWarning, match="No row is under observation at time 9000"):
        found = sf.survreg(FORMULA, gbsg[0]).evaluate(gbsg[1], [500, 9000])
    assert np.isnan([found["integrated_brier"], found["brier(9000)"]]).all()
    assert found["auc(500)"] > 0.6


def test_memory_does_not_grow_with_rows_times_times(gbsg):
    fit, test = sf.coxph(FORMULA, gbsg[0]), gbsg[1].sample(20_000, replace=True, random_state=0)
    fit.evaluate(gbsg[1])
    tracemalloc.start()
    fit.evaluate(test, np.linspace(100, 2000, 1000), horizons=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 1000 / 5


@pytest.mark.parametrize("model", ["coxph", "mtlr", "survreg"])
@pytest.mark.parametrize(
    ("term", "options"),
    [(" + cluster(age)", {}), ("", {"cluster": "age"}), ("", {"id": "age"}), ("", {"weights": "1 / grade"})],
)
def test_weights_subjects_and_clusters_carry_over(gbsg, model, term, options):
    if model == "survreg" and "id" in options:
        options = {"cluster": "age %/% 2"}
    fit, plain = getattr(sf, model)(FORMULA + term, gbsg[0], **options), sf.coxph(FORMULA, gbsg[0])
    options = options or {"cluster": "age"}
    found, off = fit.evaluate(gbsg[1]).table, dict.fromkeys(options, False)
    pd.testing.assert_frame_equal(found, fit.evaluate(gbsg[1], **options).table)
    assert (found.se != fit.evaluate(gbsg[1], **off).table.se).all()
    assert sf.compare({"a": fit, "b": fit}, gbsg[1]).se["b"].tolist() == pytest.approx(found.se[:4].tolist())
    assert ("are weighted" if "weights" in options else "intervals allow for") in str(fit.evaluate(gbsg[1]))
    if "weights" not in options:
        assert sf.compare({"a": plain, "b": fit}, gbsg[1]).se["b", "uno"] == pytest.approx(found.se["uno"])


def test_what_cannot_carry_over_is_said(gbsg):
    train, test = gbsg
    weighted = sf.coxph(FORMULA, train, weights="size")
    with pytest.warns(sf.SurvformWarning, match="weights='size', which the rows to score lack"):
        found = weighted.evaluate(test.drop(columns="size"))
    pd.testing.assert_frame_equal(found.table, weighted.evaluate(test, weights=False).table)
    with pytest.warns(sf.SurvformWarning, match="cluster= as an array.*too narrow"):
        sf.coxph(FORMULA, train, cluster=train.age).evaluate(test)
    with pytest.warns(sf.SurvformWarning, match="weights differ"):
        sf.compare({"a": weighted, "b": sf.coxph(FORMULA, train)}, test)


def test_one_cluster_is_scored_by_its_rows_and_shows_no_error_between_clusters(gbsg):
    fit, test = sf.coxph(FORMULA, gbsg[0], cluster="meno"), gbsg[1].query("meno == 1")
    found = fit.evaluate(test)
    pd.testing.assert_frame_equal(found.table, fit.evaluate(test, cluster=False).table)
    assert "that cluster alone" in str(found)
    assert np.isnan(metrics.concordance(fit._design.response(test), test.age, cluster=test.meno).se)


def test_a_loaded_fit_scores_with_the_clusters_and_weights_that_it_was_fitted_with(gbsg, tmp_path):
    train, test = (part.assign(centre=part["pid"] % 40, w=1 + part["meno"]) for part in gbsg)
    sf.coxph(FORMULA, train, cluster="centre", weights="w").save(tmp_path / "fit", exact=True)
    fit = sf.load(tmp_path / "fit")
    assert fit.evaluate(test).table.equals(fit.evaluate(test, cluster="centre", weights="w").table)
    assert not fit.evaluate(test).table.equals(fit.evaluate(test, cluster=False).table)
