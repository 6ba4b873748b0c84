"""Predictions past follow-up, at the hazard of its last stretch."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf
from validation.saved_models import FITS, data

NEW = pd.DataFrame({"x": [0.0, 1.0]})


def falling_hazard(n, seed, monthly=False):
    """A hazard of 0.1 for six months and then 0.02, doubled at x = 1. Customers join over 36 months."""
    random = np.random.default_rng(seed)
    x = random.integers(0, 2, n)
    spent = random.exponential(size=n) / 2.0**x
    life, seen = np.where(spent < 0.6, spent / 0.1, 6 + (spent - 0.6) / 0.02), random.uniform(0, 36, n)
    if monthly:
        life, seen = np.ceil(life), np.ceil(seen)
    return pd.DataFrame({"x": x, "time": np.minimum(life, seen), "event": life <= seen})


def late_hazard(fit, rows=NEW):
    return np.diff(fit.predict_cumhaz(rows, [100, 101], extend="hazard"))[:, 0]


@pytest.mark.parametrize("monthly", [False, True])
def test_the_late_hazard_is_found_with_little_bias_or_noise(monthly):
    fits = (sf.coxph("Surv(time, event) ~ x", falling_hazard(3000, seed, monthly)) for seed in range(60))
    errors = np.log([late_hazard(fit) / [0.02, 0.04] for fit in fits])
    # The stretch holds about 150 events, which alone allow a standard error of 0.08.
    assert np.abs(errors.mean(axis=0)).max() < 0.04 and errors.std(axis=0).max() < 0.12


@pytest.mark.parametrize("family", ["coxph", "mtlr"])
def test_the_longest_customers_go_on_leaving(family):
    fit = getattr(sf, family)("Surv(time, event) ~ 1", falling_hazard(20_000, 0, True).query("x == 0"))
    rows = NEW.assign(tenure=36)
    with pytest.warns(sf.SurvformWarning, match='extend="hazard"'):
        assert fit.predict_survival(rows, 12, given="tenure", ahead=True)[12].isna().all()
    assert (fit.predict_survival(rows, 12, given="tenure", ahead=True, extend=True)[12] == 1).all()
    leaves = 1 - fit.predict_survival(rows, 12, given="tenure", ahead=True, extend="hazard")[12]
    assert_allclose(leaves, -np.expm1(-12 * 0.02), rtol=0.15)
    mean = 1 / 0.1 * (1 - np.exp(-0.6)) + np.exp(-0.6) / 0.02
    assert fit.predict_rmst(NEW, 1e9, extend="hazard")[0] == pytest.approx(mean, rel=0.15)


@pytest.mark.parametrize("given", [None, [3, 30, 50, 10]])
@pytest.mark.parametrize(
    ("family", "terms"), [("coxph", "x"), ("coxph", "x + strata(g)"), ("mtlr", "x"), ("survreg", "x")]
)
def test_all_predictions_describe_one_extended_curve(family, terms, given):
    data = falling_hazard(600, 1, monthly=True).assign(g=np.arange(600) % 2)
    data = data.assign(event=data["event"] & ((data["g"] == 0) | (data["time"] <= 20)))
    data["time"] = np.minimum(data["time"], 36 - 16 * data["g"])
    fit = getattr(sf, family)(f"Surv(time, event) ~ {terms}", data)
    rows, grid = pd.DataFrame({"x": [0, 1, 0, 1], "g": [0, 1, 1, 0]}), np.arange(0.01, 200, 0.02)
    options = {"given": given, "extend": "hazard"}
    survival = fit.predict_survival(rows, grid, **options).to_numpy()
    assert_allclose(survival[:, :1000], fit.predict_survival(rows, grid[:1000], given, True), rtol=1e-12)
    assert_allclose((1 - fit.predict_hazard(rows, grid, **options)).cumprod(axis=1), survival, rtol=1e-8)
    for horizon in (15, 25, 200):
        area = survival[:, grid < horizon].sum(axis=1) * 0.02
        assert_allclose(fit.predict_rmst(rows, horizon, **options), area, rtol=1e-4)
    assert_allclose(fit.predict_quantile(rows, 0.8, **options), grid[(survival > 0.2).sum(axis=1)], atol=0.02)
    assert_allclose(fit.predict_median(rows, **options), grid[(survival > 0.5).sum(axis=1)], atol=0.02)


def test_counted_and_split_rows_give_the_hazard_of_the_plain_rows():
    data = falling_hazard(800, 2, monthly=True)
    plain = late_hazard(sf.coxph("Surv(time, event) ~ x", data, ties="breslow"))
    counted = data.value_counts().reset_index()
    assert_allclose(
        late_hazard(sf.coxph("Surv(time, event) ~ x", counted, ties="breslow", weights="count")), plain
    )
    late = data[data["time"] > 25.5].assign(start=25.5)
    early = data.assign(start=0, time=np.minimum(data["time"], 25.5), event=data.eval("event & time < 25.5"))
    split = pd.concat([early, late], ignore_index=True)
    assert_allclose(late_hazard(sf.coxph("Surv(start, time, event) ~ x", split, ties="breslow")), plain)


def test_a_stratum_without_events_stays_level(sixteen):
    data = sixteen.assign(status=sixteen["status"] * (sixteen["g"] == "A"))
    fit, rows = sf.coxph("Surv(time, status) ~ x + strata(g)", data), NEW.assign(g=["A", "B"])
    assert (late_hazard(fit, rows) > 0).tolist() == [True, False]
    assert fit.predict_median(rows, extend="hazard").isna().tolist() == [False, True]
    assert fit.predict_rmst(rows, 500, extend="hazard")[1] == pytest.approx(500)
    with pytest.raises(sf.DataError, match=r"extend='linear'.*hazard"):
        fit.predict_median(rows, extend="linear")


def released(name):
    return sf.load(Path(__file__).parents[2] / "saved" / "format-1" / f"{name}.survform")


@pytest.mark.filterwarnings("ignore:predict_cumhaz of a crr fit")
@pytest.mark.parametrize("name", ["coxph", "crr", "nmtlr"])
def test_a_released_file_goes_on_past_follow_up(name):
    old, rows = released(name), data()[::20]
    cumhaz = old.predict_cumhaz(rows, [100, 1000, 1100], extend="hazard")
    assert cumhaz[100].equals(old.predict_cumhaz(rows, [100])[100])
    assert (cumhaz[1100] > cumhaz[1000]).all()
    if name == "coxph":
        late = [
            np.diff(fit.predict_cumhaz(rows, [1000, 1100], extend="hazard"))
            for fit in (old, FITS[name](data()))
        ]
        assert_allclose(*late, rtol=0.3)


@pytest.mark.parametrize("name", ["mtlr", "nmtlr"])
def test_a_released_file_has_a_mean_where_its_curves_have_fallen(name):
    old, rows = released(name), data()[::20]
    assert_allclose(old.predict_mean(rows), old.predict_rmst(rows, 999), rtol=0.01, equal_nan=False)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("monthly", [False, True])
@pytest.mark.parametrize("family", [sf.coxph, sf.mtlr])
def test_the_steps_alone_tell_the_late_hazard(family, monthly, weights, tmp_path):
    rows = falling_hazard(10_000, 1, monthly).assign(w=lambda d: 1 + d.index % 3)
    fit = family("Surv(time, event) ~ x", rows, weights=weights)
    vars(fit)["_last_stretch"] = None
    fit.save(tmp_path / "model", exact=True)
    assert_allclose(late_hazard(sf.load(tmp_path / "model")), [0.02, 0.04], rtol=0.2)


def test_kaplan_meier_curves_say_what_can_go_on(sixteen):
    rows = sixteen[:-1]
    curves = sf.survfit("Surv(time, status) ~ g", rows)
    for read in (curves.survival_at, curves.rmst, curves.table):
        with pytest.raises(sf.DataError, match="coxph with only strata"):
            read(50, extend="hazard")
    advised = sf.coxph("Surv(time, status) ~ strata(g)", rows).predict_survival(
        rows, [50, 60], extend="hazard"
    )
    assert (advised[60] < advised[50]).all()
