"""What must not change a Cox fit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from survform.cox.start import starting_values
from survform.numerics.arrays import blocks
from survform.numerics.risk import sweep

FORMULA = "Surv(start, stop, event) ~ x + g + strata(s) + cluster(id)"
seeds = st.integers(0, 10**6)
quick = settings(max_examples=10)


def draw(seed, n=150):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    stop = np.ceil(rng.exponential(10 * np.exp(-x / 2))) + 2
    columns = {"start": rng.integers(0, 3, n) * 1.0, "stop": stop, "event": rng.random(n) < 0.7, "x": x}
    extra = {"g": rng.choice(list("abc"), n), "s": rng.integers(0, 3, n), "w": rng.integers(1, 4, n)}
    return pd.DataFrame(columns | extra | {"id": np.arange(n)})


def numbers(data, unit=1.0, scale=1.0, shift=0.0, **options):
    fit = sf.coxph(FORMULA, data, weights="w", **options)
    new = {"x": [0.3 * scale + shift], "g": ["b"], "s": [1]}
    units = [scale, 1, 1]
    found = [
        fit.params * units,
        fit.bse * units,
        [fit.llf, fit.concordance.estimate],
        fit.zph().table["chisq"],
    ]
    found += [fit.predict_survival(new, 6.5 * unit).iloc[0], fit.predict_rmst(new, 8 * unit) / unit]
    return np.concatenate([*found, fit.survfit(new).table([6.5 * unit])["std_err"]])


@quick
@given(seeds)
def test_row_order_and_index_labels_and_the_input_is_untouched(seed):
    data = draw(seed)
    mixed = data.sample(frac=1, random_state=seed).set_axis(["same"] * len(data))
    before = mixed.copy()
    assert_allclose(numbers(mixed), numbers(data), rtol=1e-8)
    pd.testing.assert_frame_equal(mixed, before)


@quick
@given(seeds, st.sampled_from([1e-9, 1 / 365.25, 86400.0]), st.sampled_from([1e-8, 7.0, 1e9]))
def test_time_unit_and_column_scale(seed, unit, scale):
    data = draw(seed)
    moved = data.assign(start=data.start * unit, stop=data.stop * unit, x=(data.x + 2000) * scale)
    assert_allclose(numbers(moved, unit, scale, 2000 * scale), numbers(data), rtol=1e-7)


@quick
@given(seeds)
def test_splitting_a_rows_interval(seed):
    data = draw(seed)
    cut = (data.start + data.stop) / 2
    split = pd.concat([data.assign(stop=cut, event=False), data.assign(start=cut)])
    assert_allclose(numbers(split), numbers(data), rtol=1e-8)


@quick
@given(seeds)
def test_whole_weights_are_repeated_rows_under_breslow(seed):
    data, formula = draw(seed), "Surv(stop, event) ~ x + g"
    weighted = sf.coxph(formula, data, weights="w", ties="breslow")
    repeated = sf.coxph(formula, data.loc[data.index.repeat(data.w)], ties="breslow")
    assert_allclose(weighted.cov_params(), repeated.cov_params(), rtol=1e-8)
    assert_allclose(weighted.params, repeated.params, rtol=1e-8)


@pytest.mark.parametrize("size", [16, 200])
def test_block_size_and_thread_count(monkeypatch, size):
    data = draw(3)
    expected = numbers(data)
    monkeypatch.setattr(blocks, "BLOCK_SIZE", size)
    monkeypatch.setattr(sweep, "SPARSE_FROM", 0)
    monkeypatch.setenv("SURVFORM_THREADS", "1")
    serial = numbers(data)
    monkeypatch.setenv("SURVFORM_THREADS", "3")
    assert_array_equal(numbers(data), serial)
    assert_allclose(serial, expected, rtol=1e-9)


def test_fits_in_threads_agree_with_serial_ones_and_leave_blas_as_it_was():
    from threadpoolctl import threadpool_info

    frames = [draw(seed, 50_000) for seed in range(3)]

    def fit(data):
        return sf.coxph(FORMULA, data).bse

    serial, before = [fit(data) for data in frames], threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(fit, frames)), serial)
    assert threadpool_info() == before


def test_changing_the_frame_afterwards_does_not_reach_the_fit():
    arrays = {name: column.to_numpy(copy=True) for name, column in draw(1).items()}
    fit, untouched = sf.coxph(FORMULA, arrays), sf.coxph(FORMULA, draw(1))
    for name in ("x", "stop", "s", "id"):
        arrays[name][:] = 1
    assert_array_equal(fit.residuals("dfbeta"), untouched.residuals("dfbeta"))


def test_standardised_errors_match_a_bootstrap_of_the_training_rows():
    data = sf.simulate.cox(300, coef=[0.7, -0.5], seed=2).assign(arm=np.arange(300) % 2)
    formula, time = "Surv(time, event) ~ x1 + x2 + arm", data["time"].median()
    curves = sf.coxph(formula, data).standardize(data, "arm")
    table = curves.table([time])
    fits = [sf.coxph(formula, data.sample(frac=1, replace=True, random_state=seed)) for seed in range(300)]
    means = [fit.predict_survival(data.assign(arm=0), time)[time].mean() for fit in fits]
    assert list(table["curve"]) == ["arm=0", "arm=1"]
    assert_allclose(table["std_err"][0], np.std(means), rtol=0.12)
    areas = [fit.predict_rmst(data.assign(arm=0), 2 * time).mean() for fit in fits]
    assert_allclose(curves.rmst(2 * time)["std_err"].iloc[0], np.std(areas), rtol=0.12)


def test_a_population_of_one_has_that_rows_curve():
    fit, row = sf.coxph(FORMULA, draw(4)), draw(4).head(1)
    columns, times = ["survival", "std_err"], [4, 9]
    assert_allclose(fit.standardize(row).table(times)[columns], fit.survfit(row).table(times)[columns])


def test_expected_events_on_start_stop_rows_have_the_conditional_curves_error():
    fit, row = sf.coxph(FORMULA, draw(5)), draw(5).head(1).assign(start=4.5, stop=9.0)
    curve = fit.survfit(row, given=4.5).table([9])[["cumhaz", "cumhaz_se"]]
    assert_allclose(fit.predict(row, "expected", se_fit=True), curve)


@pytest.mark.parametrize("weight", [1e-12, 1e9])
def test_the_scale_of_the_weights(weight):
    data, formula = draw(6).assign(w=weight), "Surv(stop, event) ~ x + g"
    assert_allclose(sf.coxph(formula, data, weights="w").params, sf.coxph(formula, data).params, rtol=1e-8)
    with pytest.warns(sf.ConvergenceWarning, match="infinite"):
        sf.coxph(formula + " + I(!event)", data, weights="w")


def test_the_start_and_a_large_offset():
    data = draw(7).assign(z=lambda d: d.s % 2)
    plain = sf.coxph("Surv(stop, event) ~ x + z", data).params
    assert_allclose(sf.coxph("Surv(stop, event) ~ x + z", data, init=[0, 40]).params, plain, rtol=1e-7)
    assert_allclose(
        sf.coxph("Surv(stop, event) ~ x + z + offset(40 * z)", data).params.add([0, 40]), plain, rtol=1e-7
    )
    aliased = sf.coxph("Surv(stop, event) ~ x + z + I(2 * x)", data, init=[0, 0, 0.1])
    assert_allclose(aliased.params, [*plain, np.nan], rtol=1e-7)


def drifting(pace):
    """Adding a function of time to a covariate changes nothing in a Cox model."""
    data = sf.simulate.cox(200, coef=[1.0], lam=0.05, rho=1, cens_par=40, seed=1)
    rows = sf.survsplit("Surv(time, event) ~ .", data, np.arange(1, 40))
    return rows.assign(x1=rows.x1 + pace * rows.tstart)


@pytest.mark.parametrize("pace", [-4, 4])
def test_a_covariate_that_drifts_over_time(pace):
    def found(pace):
        rows, new = drifting(pace), {"x1": [12 * pace + 1]}
        fit = sf.coxph("Surv(tstart, time, event) ~ x1", rows)
        first = fit.survfit(new, given=12).table([13])["cumhaz"]
        values = [fit.predict_cumhaz(new, 13, given=12)[13], first, fit.predict_rmst(new, 13, given=12)]
        values += [fit.predict_quantile(new, 0.001, given=12), fit.predict(rows, "expected"), fit.params]
        return np.concatenate(values)

    assert found(0)[0] > 0
    assert_allclose(found(pace), found(0), rtol=1e-7)


def test_drift_past_the_range_of_floats_is_not_called_converged():
    with pytest.warns(sf.ConvergenceWarning, match="did not converge"):
        assert not sf.coxph("Surv(tstart, time, event) ~ x1", drifting(60)).converged


def test_a_curves_restricted_mean_has_the_models_error_and_counts_from_the_origin():
    fit, rows = sf.coxph(FORMULA, draw(8)), draw(8).head(2)
    assert_allclose(fit.survfit(rows).rmst(12).tail(1), fit.standardize(rows.tail(1)).rmst(12))
    assert_allclose(fit.survfit(rows, given=5).rmst(12)["rmst"], fit.predict_rmst(rows, 12, given=5))


def test_a_large_fit_that_starts_from_a_part_of_its_rows_ends_where_a_plain_one_does():
    data = draw(9, 60_000).assign(rare=np.arange(60_000) % 5000 == 0)
    quick, plain = (
        sf.coxph(FORMULA + " + rare", data, weights="w", **start) for start in ({}, {"init": [0] * 4})
    )
    assert quick._record.iterations <= plain._record.iterations
    assert_allclose(quick.params, plain.params, rtol=1e-9)
    assert_allclose(quick.cov_params(), plain.cov_params(), rtol=1e-7)
    assert_allclose(quick.tests["chisq"], plain.tests["chisq"], rtol=1e-8)


def test_the_first_estimate_of_a_large_fit_is_near_its_last():
    data = sf.simulate.cox(60_000, coef=[0.5, -0.3, 0.1], seed=1)
    model = sf.CoxPH.from_formula("Surv(time, event) ~ x1 + x2 + x3", data)
    assert_allclose(starting_values(model._likelihood, model._objective), model.fit().params, atol=0.07)
