"""MTLR on a Dask frame equals MTLR in memory."""

import os

import dask.dataframe as dd
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.multitask.fitting import solver

LATE = "Surv(start, stop, status) ~ x + group + z"


def assert_same(found, expected, frame):
    assert found._sample.nobs == expected._sample.nobs and found.converged
    assert_allclose(found.time_points, expected.time_points, rtol=1e-14)
    assert_allclose(found.params.iloc[:, 1:], expected.params.iloc[:, 1:], atol=1e-6)
    assert found.llf == pytest.approx(expected.llf, rel=1e-7)
    assert_allclose(found.wald_test_terms().chisq, expected.wald_test_terms().chisq, rtol=1e-4)
    for name in ("estimate", "se"):
        assert getattr(found.concordance, name) == pytest.approx(
            getattr(expected.concordance, name), abs=1e-5
        )
    assert_allclose(
        found.predict_survival(frame, [1, 3]), expected.predict_survival(frame, [1, 3]), atol=1e-6
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(stop, status) ~ x + group", {}),
        ("Surv(stop, status) ~ z + group", {"weights": "s", "subset": "s > 0", "partial_credit": True}),
        ("Surv(fine, status) ~ x + factor(s)", {"weights": "w", "normalize": False, "smooth": 1, "C1": 0.1}),
        (LATE, {"nintervals": 8}),
    ],
)
def test_local_scheduler(frame, parquet, small_ranges, formula, options):
    assert_same(sf.mtlr(formula, parquet, **options), sf.mtlr(formula, frame, **options), frame)


def test_a_cluster_fits_and_predicts_and_survives_losing_a_worker(
    frame, parquet, client, monkeypatch, tmp_path
):
    expected, minimise, calls = sf.mtlr(LATE, frame, nintervals=8), solver.minimise, []

    def losing_a_worker(loss, *settings):
        def watched(place, exact):
            if len(calls) == 2:
                victim = next(worker for worker, keys in client.has_what().items() if keys)
                os.kill(client.run(os.getpid, workers=[victim])[victim], 9)
            calls.append(exact)
            return loss(place, exact)

        return minimise(watched, *settings)

    monkeypatch.setattr(solver, "minimise", losing_a_worker)
    fit = sf.mtlr(LATE, parquet, nintervals=8)
    assert len(calls) > 3
    assert_same(fit, expected, frame)
    curves = fit.predict_survival(parquet, [1, 3], interpolation="spline")
    assert isinstance(curves, dd.DataFrame)
    assert_allclose(
        curves.compute(), expected.predict_survival(frame, [1, 3], interpolation="spline"), atol=1e-6
    )
    assert_allclose(
        fit.predict_mean(parquet, extend="hazard").compute(),
        expected.predict_mean(frame, extend="hazard"),
        rtol=1e-4,
    )
    fit.save(tmp_path / "fit", exact=True)
    assert str(sf.load(tmp_path / "fit")) == str(fit)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (LATE, {"C1": "cv"}, "cross-validation"),
        (LATE, {"id": "s"}, "'id'"),
        (LATE, {"weights": "s"}, "weights of 0"),
        (LATE + " + cluster(s)", {}, "cluster"),
        ("Surv(start, stop, type = 'interval2') ~ x", {}, "Dask frame.*interval"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(parquet, formula, options, message):
    with pytest.raises(sf.UnsupportedError, match=message):
        sf.mtlr(formula, parquet, **options)
