"""The rules that predictions follow for every family."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf

LUNG = sf.datasets.load("lung")
FORMULA = "Surv(time, status) ~ age + factor(sex) + ph.ecog"
NEW = pd.DataFrame({"age": [80, np.nan, 45], "sex": [1, 2, 2], "ph.ecog": [2, 1, 0]}, index=["b", "a", "b"])


@pytest.fixture(scope="module", params=["coxph", "mtlr", "survreg"])
def fit(request):
    return getattr(sf, request.param)(FORMULA, LUNG)


def test_one_row_per_input_row_with_missing_rows_in_place(fit):
    found = fit.predict_survival(NEW, [365, 30, 365])
    assert list(found.columns) == [365, 30, 365]
    others = [fit.predict_median(NEW), fit.predict_rmst(NEW, 500), fit.predict_risk(NEW)]
    for prediction in [
        found,
        fit.predict_hazard(NEW, [30, 60]),
        fit.predict_quantile(NEW, [0.1, 0.3]),
        *others,
    ]:
        assert list(prediction.index) == ["b", "a", "b"]
        assert pd.DataFrame(prediction).isna().all(axis=1).tolist() == [False, True, False]
    assert fit.predict_survival(NEW.head(0), [1, 2]).shape == (0, 2)
    assert others[2].iloc[0] > others[2].iloc[2] and others[0].iloc[0] < others[0].iloc[2]


def test_all_predictions_describe_one_curve(fit):
    rows, grid = NEW.dropna(), np.arange(0.25, 800, 0.5)
    survival = fit.predict_survival(rows, grid).to_numpy()
    assert (np.diff(survival) <= 0).all() and survival.min() >= 0 and survival.max() <= 1
    assert_allclose(fit.predict_cumhaz(rows, grid), -np.log(survival), atol=1e-12)
    assert_allclose((1 - fit.predict_hazard(rows, grid)).cumprod(axis=1), survival, rtol=1e-9)
    assert_allclose(fit.predict_rmst(rows, 800), survival.sum(axis=1) / 2, rtol=1e-6)
    assert_allclose(fit.predict_median(rows), grid[(survival > 0.5).sum(axis=1)], atol=0.5)


def test_given_conditions_each_row_on_its_own_time(fit):
    rows, grid = NEW.dropna().assign(seen=[100, 250]), np.arange(0.25, 800, 0.5)
    reached = np.diag(fit.predict_survival(rows, [100, 250]))[:, None]
    expected = np.minimum(fit.predict_survival(rows, grid).to_numpy() / reached, 1)
    for given in ("seen", [100, 250], rows["seen"]):
        assert_allclose(fit.predict_survival(rows, grid, given=given), expected, rtol=1e-9)
    assert_allclose(fit.predict_rmst(rows, 800, given="seen"), expected.sum(axis=1) / 2, rtol=1e-6)
    assert_allclose(fit.predict_median(rows, given="seen"), grid[(expected > 0.5).sum(axis=1)], atol=0.5)


def test_a_series_for_given_in_another_order_is_refused(fit):
    rows = LUNG.head(3)
    with pytest.raises(sf.DataError, match="index"):
        fit.predict_survival(rows, 500, given=rows["time"][::-1])


@pytest.mark.parametrize("family", ["coxph", "mtlr"])
def test_past_follow_up_is_unknown_unless_extended(family):
    fit, rows = getattr(sf, family)(FORMULA, LUNG), NEW.dropna()
    with pytest.warns(sf.SurvformWarning, match="ends at 1022") as caught:
        found = fit.predict_survival(rows, [1022, 1023, 2000])
    assert len(caught) == 1 and caught[0].filename == __file__
    assert found.isna().all().tolist() == [False, True, True]
    assert_allclose(fit.predict_survival(rows, 2000, extend=True)[2000], found[1022])
    assert np.isnan(fit.predict_quantile(rows.tail(1), 0.9999).iloc[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict_survival(NEW, ["1y"]), "times"),
        (lambda fit: fit.predict_survival(NEW, [np.nan]), "times"),
        (lambda fit: fit.predict_survival(NEW, 1, given="seen"), "'seen' is not a column"),
        (lambda fit: fit.predict_survival(NEW, 1, given=[1, 2]), "3 numbers"),
        (lambda fit: fit.predict_survival(NEW.assign(sex=3), 1), "sex.*3"),
        (lambda fit: fit.predict_hazard(NEW, [2, 1]), "must increase"),
        (lambda fit: fit.predict_quantile(NEW, 50), "between 0 and 1"),
        (lambda fit: fit.predict_median(NEW, extnd=True), "no option 'extnd'"),
        (lambda fit: fit.predict_rmst(NEW, -1), "horizon"),
    ],
)
def test_bad_arguments(fit, call, message):
    with pytest.raises(sf.DataError, match=message):
        call(fit)


def test_results_are_read_only(fit):
    with pytest.raises(AttributeError, match="read-only"):
        fit.llf = 0
    before = fit.params.to_numpy().copy()
    params = fit.params
    params.iloc[0] = 99
    assert_allclose(fit.params, before)


def test_times_ahead_count_from_each_rows_own_time(fit):
    rows = NEW.dropna().assign(seen=[100, 250])
    expected = np.diag(fit.predict_survival(rows, [190, 340], given="seen"))
    assert_allclose(fit.predict_survival(rows, 90, given="seen", ahead=True)[90], expected)


@pytest.mark.parametrize("family", ["coxph", "mtlr", "survreg"])
def test_a_fit_to_durations_takes_durations(family):
    data = LUNG.assign(time=pd.to_timedelta(LUNG["time"], "D"))
    fit, rows, span = (
        getattr(sf, family)(FORMULA, data, time_unit="weeks"),
        data.head(2),
        pd.Timedelta(days=700),
    )
    found = fit.predict_survival(rows, [span], given="time")
    assert list(found.columns) == [span]
    assert_allclose(found, fit.predict_survival(rows, 100, given=LUNG["time"][:2] / 7))
    assert_allclose(fit.predict_rmst(rows, span, given=span / 2), fit.predict_rmst(rows, 100, given=50))
    with pytest.raises(sf.DataError, match="plain numbers"):
        getattr(sf, family)(FORMULA, LUNG).predict_survival(rows, span)


TENTHS = {
    "decimal": lambda k: k / 10,
    "product": lambda k: k * 0.1,
    "difference": lambda k: (700 + k) / 10 - 70,
    "float32": lambda k: (k / 10).astype(np.float32),
}


@pytest.mark.parametrize("asked", TENTHS)
@pytest.mark.parametrize("fitted", TENTHS)
def test_times_asked_for_tie_as_fitted_times_do(fitted, asked):
    whole, steps = LUNG.assign(time=LUNG["time"] // 45 + 1), np.arange(1, 24)
    tenths, times = whole.assign(time=TENTHS[fitted](whole["time"])), TENTHS[asked](steps)
    rows = NEW.dropna()

    def answers(data, at, grid):
        cox, mtlr = sf.coxph(FORMULA, data), sf.mtlr(FORMULA, data, time_points=grid)
        curves = [sf.survfit("Surv(time, status) ~ 1", data), cox.survfit(rows, given=at[2])]
        found = [curve.survival_at(at) for curve in curves]
        found += [curve.table(at)[["n_risk", "n_event", "survival"]] for curve in curves]
        for fit in (cox, mtlr):
            found += [fit.predict_survival(rows, at), fit.predict_hazard(rows, at, given=at[[2, 6]])]
            found += [fit.predict_cumhaz(rows, at[:16], given=at[[1, 6]], ahead=True)]
        return found + [each / at[-1] for each in (cox.predict_rmst(rows, at[-1]), curves[0].rmst(at[-1]))]

    grid = np.array([3.5, 7.5, 12.5])
    for found, expected in zip(answers(tenths, times, grid / 10), answers(whole, steps, grid), strict=True):
        assert_allclose(found, expected, rtol=1e-5)
