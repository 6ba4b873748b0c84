"""A fit to a Dask frame equals the fit in memory."""

import os

import dask.dataframe as dd
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.cox.partitioned import PartitionedCox

FULL = "Surv(start, stop, status) ~ x + group + z + strata(s) + offset(w + 500)"


def assert_same(found, expected, frame):
    assert str(found) == str(expected) and str(found.table()) == str(expected.table())
    assert_allclose(found.params, expected.params, rtol=1e-9)
    assert_allclose(found.cov_params(), expected.cov_params(), rtol=1e-8, atol=1e-14)
    assert_allclose(found.tests["chisq"], expected.tests["chisq"], rtol=1e-8)
    assert found.concordance._state() == pytest.approx(expected.concordance._state(), rel=1e-8, abs=1e-6)
    pd.testing.assert_frame_equal(found.baseline(), expected.baseline(), rtol=1e-8)
    assert_allclose(found.predict(frame), expected.predict(frame), atol=1e-8)
    assert_allclose(
        *(fit.predict_survival(frame, [1, 3, 50], extend="hazard") for fit in (found, expected)), rtol=1e-8
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(stop, status) ~ x + group", {}),
        ("Surv(fine, status) ~ x + factor(s)", {"weights": "w", "robust": False}),
        ("Surv(stop, status) ~ z + strata(group)", {"ties": "breslow", "subset": "s > 0", "weights": "w"}),
        ("Surv(stop, status) ~ I(x + 1000 * s) + strata(s)", {"robust": True}),
        (FULL, {"weights": "w"}),
        (FULL + " + cluster(site)", {}),
        ("Surv(fine, status) ~ x + z", {"cluster": "paste0('site ', site)", "weights": "s + 1"}),
    ],
)
def test_local_scheduler(frame, parquet, small_ranges, formula, options):
    assert_same(sf.coxph(formula, parquet, **options), sf.coxph(formula, frame, **options), frame)


@pytest.mark.parametrize(
    ("fractional", "options", "reading"),
    [
        (slice(0), {}, "frequency"),
        (slice(0), {"robust": True, "weight_type": "frequency"}, "frequency"),
        (slice(0), {"weight_type": "sampling"}, "sampling"),
        (slice(-3, None), {}, "sampling"),
        (slice(3), {}, "frequency"),  # These rows are incomplete.
        (slice(None), {"weight_type": "frequency"}, "frequency"),
    ],
)
def test_weights_are_read_over_all_partitions(frame, fractional, options, reading):
    weights = frame["s"].to_numpy() + 1.0
    weights[fractional] += 0.3
    data, formula = frame.assign(w=weights), "Surv(stop, status) ~ x + group"
    fit = sf.coxph(formula, dd.from_pandas(data, npartitions=3), weights="w", **options)
    assert fit._sample.weight_type == reading
    assert_same(fit, sf.coxph(formula, data, weights="w", **options), data)


@pytest.mark.parametrize(
    ("labels", "censored"), [(["Living", "Dead"], "'Living'"), ([9, 4], "9"), ([None, "Dead"], "NA")]
)
def test_a_partition_may_lack_the_censored_label(frame, labels, censored):
    data = frame.assign(state=frame["status"].map(dict(enumerate(labels, 1)))).sort_values("status")
    formula = f"Surv(stop, state, censored = {censored}) ~ z"
    fit = sf.coxph(formula, dd.from_pandas(data, npartitions=4, sort=False))
    assert_same(fit, sf.coxph(formula, data), data)
    assert_allclose(fit.params, sf.coxph("Surv(stop, status) ~ z", data).params)


def test_a_robust_variance_has_the_guards_of_the_fit_in_memory(frame, parquet):
    declared = sf.coxph("Surv(stop, status) ~ z", parquet, weights="s + 1", robust=True)
    assert declared._sample.weight_type == "sampling"
    with pytest.raises(sf.UnsupportedError, match="9 rows needs the jackknife"):
        sf.coxph("Surv(stop, status) ~ x", dd.from_pandas(frame[-9:], npartitions=2), weights="w")
    with pytest.raises(sf.DataError, match="All rows are in one cluster"):
        sf.coxph("Surv(stop, status) ~ z", parquet, cluster="site", subset="site == 3")


def test_a_saved_fit_of_shuffled_rows_equals_that_of_the_fit_in_memory(frame, parquet, shuffled, tmp_path):
    formula = "Surv(fine, status) ~ x + group + strata(s) + cluster(site)"
    for name, rows in (("dask", parquet), ("memory", frame)):
        sf.coxph(formula, rows).save(tmp_path / name, exact=True)
    assert_same(sf.load(tmp_path / "dask"), sf.load(tmp_path / "memory"), frame)


def test_cdiscs_flag_is_refused(parquet):
    with pytest.raises(sf.DataError, match="CNSR == 0"):
        sf.coxph("Surv(stop, CNSR) ~ x", parquet.assign(CNSR=2 - parquet["status"]))


def test_dropping_over_a_quarter_of_all_rows_warns_once_as_in_memory(frame):
    data, said = frame.assign(z=frame["z"].where(frame.index < 2500)), []
    for rows in (data, dd.from_pandas(data, npartitions=5)):
        with pytest.warns(sf.DataWarning, match="'x'.*'z'") as caught:
            sf.coxph("Surv(stop, status) ~ x + z", rows, subset="s > 0")
        said.append([str(warning.message) for warning in caught])
    assert said[0] == said[1] and len(said[0]) == 1


def test_recurrent_events_are_noticed_across_partitions():
    cgd = sf.datasets.load("cgd").sort_values("enum")
    with pytest.warns(sf.DataWarning, match=f"{(cgd['enum'] > 1).sum()} rows begin .* recurrent"):
        sf.coxph("Surv(tstart, tstop, status) ~ treat", dd.from_pandas(cgd, npartitions=3, sort=False))


def test_a_cluster_fits_and_predicts_and_survives_losing_a_worker(
    frame, parquet, client, monkeypatch, shuffled
):
    evaluate, calls = PartitionedCox.evaluate, []

    def losing_a_worker(self, beta):
        if len(calls) == 1:
            held = {worker: keys for worker, keys in client.has_what().items() if keys}
            victim = next(iter(held))
            os.kill(client.run(os.getpid, workers=[victim])[victim], 9)
        calls.append(beta)
        return evaluate(self, beta)

    monkeypatch.setattr(PartitionedCox, "evaluate", losing_a_worker)
    fit, expected = (sf.coxph(FULL, rows, weights="w", cluster="site") for rows in (parquet, frame))
    assert len(calls) > 2
    assert_same(fit, expected, frame)
    curves = fit.predict_survival(parquet, [1, 3], given="start")
    assert isinstance(curves, dd.DataFrame)
    pd.testing.assert_frame_equal(curves.compute(), expected.predict_survival(frame, [1, 3], given="start"))


def test_a_fit_in_memory_predicts_lazily(frame, parquet):
    fit = sf.coxph("Surv(stop, status) ~ x + group + strata(s)", frame)
    pd.testing.assert_frame_equal(
        fit.predict(parquet, se_fit=True).compute(), fit.predict(frame, se_fit=True)
    )
    for method in (fit.predict_median, fit.predict_risk, fit.predict):
        pd.testing.assert_series_equal(method(parquet).compute(), method(frame))
    with pytest.raises(sf.DataError, match="times"):
        fit.predict_survival(parquet, "soon")


@pytest.mark.parametrize(
    ("side", "options", "message"),
    [
        ("x", {"ties": "exact"}, "exact"),
        ("x", {"id": "s"}, "'id'"),
        ("x + cluster(s)", {}, "4 clusters needs the jackknife"),
        ("x + cluster(as.integer(factor(site)))", {}, "levels of each partition"),
        ("x", {"weights": "1 + as.numeric(factor(group))"}, "levels of each partition"),
        ("x", {"cluster": "factor(site, labels = 'site')"}, "levels of each partition"),
        ("ns(x, 3)", {}, "knots"),
        ("x", {"engine": "patsy"}, "engine"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(parquet, side, options, message):
    with pytest.raises(sf.UnsupportedError, match=message):
        sf.coxph(f"Surv(stop, status) ~ {side}", parquet, **options)


def test_the_options_take_a_factors_codes_only_if_all_partitions_have_the_same_categories(frame):
    data, formula = frame.sort_values("site"), "Surv(stop, status) ~ z"
    rows, whole = (
        each.astype({"site": "category"}) for each in (dd.from_pandas(data, npartitions=3, sort=False), data)
    )
    for option in ("cluster", "weights", "subset"):
        options = {option: "as.integer(site)" + " > 3" * (option == "subset")}
        with pytest.raises(sf.DataError, match="categories of 'site' differ"):
            sf.coxph(formula, rows, **options)
    for each, cluster in ((rows, "as.numeric(as.character(site))"), (rows.categorize(), "as.integer(site)")):
        assert_same(sf.coxph(formula, each, cluster=cluster), sf.coxph(formula, whole, cluster=cluster), data)


def test_other_functions_do_not_collect_a_dask_frame(parquet):
    for function in (sf.survreg, sf.survfit):
        with pytest.raises(sf.DataError, match="Dask"):
            function("Surv(stop, status) ~ z", parquet)
