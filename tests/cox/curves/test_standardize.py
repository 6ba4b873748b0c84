"""A standardised curve is the mean of the curves of the population's subjects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.cox.curves import standardize


def mean_curve(fit, data, times, weights=None):
    return np.average(fit.predict_survival(data, times), axis=0, weights=weights)


@pytest.fixture(scope="module")
def sampled():
    """All who died, and a tenth of the survivors at weight 10."""
    data = sf.datasets.load("flchain").query("futime > 0")
    return data[(data.death == 1) | (np.arange(len(data)) % 10 == 0)].assign(w=lambda d: 10 - 9 * d.death)


@pytest.fixture(scope="module")
def yearly():
    whole = sf.datasets.load("pbc").assign(dead=lambda d: (d.status == 2).astype(int))
    cut = whole.loc[whole.index.repeat(np.ceil(whole.time / 365).astype(int))]
    start = 365.0 * cut.groupby("id").cumcount()
    cut = cut.assign(start=start, stop=np.minimum(start + 365, cut.time)).reset_index(drop=True)
    return whole, cut.assign(dead=cut.dead * (cut.stop == cut.time)).sample(frac=1, random_state=1)


@pytest.mark.parametrize("as_array", [False, True])
def test_a_weighted_fit_gives_the_weighted_mean(sampled, as_array):
    weights = sampled.w.to_numpy() if as_array else "w"
    fit = sf.coxph("Surv(futime, death) ~ age + sex", sampled, weights=weights, weight_type="sampling")
    women = fit.standardize(sampled, "sex").survival_at([3650]).loc["sex=F"]
    assert_allclose(women, mean_curve(fit, sampled.assign(sex="F"), [3650], sampled.w), rtol=1e-10)
    assert women.item() == pytest.approx(0.80, abs=0.01)
    old = sampled[sampled.age > 70]
    assert_allclose(fit.standardize(old).survival_at([3650]).loc["all"], mean_curve(fit, old, [3650], old.w))


def test_a_population_of_ones_own_has_its_own_weights(sampled):
    fit = sf.coxph("Surv(futime, death) ~ age + sex", sampled, weights="w")
    census = pd.DataFrame({"age": [55, 70, 85], "sex": "F", "people": [600, 300, 100]})
    with pytest.warns(sf.DataWarning, match="each of its rows counts once"):
        plain = fit.standardize(census)
    assert_allclose(plain.survival, fit.standardize(census, weights=False).survival)
    weighted = fit.standardize(census, weights="people")
    assert_allclose(weighted.survival_at([999]).loc["all"], mean_curve(fit, census, [999], census.people))
    assert weighted.n.tolist() == [1000]
    with pytest.raises(sf.DataError, match="from -1 to 2"):
        fit.standardize(census, weights=[1, 2, -1])


@pytest.mark.parametrize("named", ["id", "array", "cluster", "afterwards"])
def test_each_subject_counts_once_at_entry(yearly, named):
    whole, cut = yearly
    options = {"id": {"id": "id"}, "array": {"id": cut.id.to_numpy()}, "cluster": {"cluster": "id"}}
    fit = sf.coxph("Surv(start, stop, dead) ~ age + log(bili)", cut, **options.get(named, {}))
    found = fit.standardize(cut, id="id" if named == "afterwards" else None)
    unsplit = sf.coxph("Surv(time, dead) ~ age + log(bili)", whole).standardize(whole)
    assert_allclose(found.survival_at([3650]), unsplit.survival_at([3650]))
    assert found.survival_at([3650]).iloc[0, 0] == pytest.approx(0.444, abs=0.01)
    assert found.n.tolist() == [418]


def test_entry_is_the_first_row_even_if_a_later_one_is_complete(yearly):
    _, cut = yearly
    cut = cut.assign(bili=(cut.bili * (1 + cut.start / 1000)).mask((cut.id == 2) & (cut.start == 0)))
    fit = sf.coxph("Surv(start, stop, dead) ~ age + log(bili)", cut, id="id")
    with pytest.warns(sf.SurvformWarning, match="1 row"):
        found = fit.standardize(cut).survival_at([2000])
    assert_allclose(found.loc["all"], mean_curve(fit, cut.query("start == 0 and id != 2"), [2000]))
    with pytest.raises(sf.DataError, match="which is first"):
        fit.standardize(cut[["id", "age", "bili"]].assign(age=50))


def test_rows_that_look_split_ask_for_an_id(yearly):
    fit = sf.coxph("Surv(start, stop, dead) ~ age", yearly[1])
    with pytest.warns(sf.DataWarning, match="begin just where another ends.*id="):
        fit.standardize(yearly[1])
    assert fit.standardize(yearly[1], id=False).n.tolist() == [len(yearly[1])]


@pytest.mark.parametrize("strata", ["", " + strata(s)"])
def test_a_large_population_is_condensed_without_changing_the_curve(strata, monkeypatch):
    data = sf.simulate.cox(1200, coef=[1.5, -1], seed=1).assign(s=np.arange(1200) % 3)
    fit = sf.coxph(f"Surv(time, event) ~ x1 + x2{strata}", data)
    curve = fit.standardize(data)
    assert_allclose(curve.survival, mean_curve(fit, data, curve.time), rtol=1e-11)
    monkeypatch.setattr(standardize, "_NODES", 1200)
    assert_allclose(curve.std_err, fit.standardize(data).std_err, rtol=1e-10)


def test_the_work_at_each_time_does_not_grow_with_the_population():
    log_risk = np.random.default_rng(0).normal(size=20_000)
    assert len(standardize._condensed(np.zeros(20_000, int), log_risk, np.ones((20_000, 1)))[1]) < 200


def test_chosen_times_give_the_whole_curves_values_and_nothing_between():
    veteran = sf.datasets.load("veteran")
    fit = sf.coxph("Surv(time, status) ~ trt + karno + strata(celltype)", veteran)
    whole, some = fit.standardize(veteran, "trt"), fit.standardize(veteran, "trt", times=[90.5, 0.5, 30])
    pd.testing.assert_frame_equal(some.table(), whole.table([0.5, 30, 90.5]))
    assert "90.5" in str(some)
    for unknown in (some.median, lambda: some.rmst(90), lambda: some.survival_at([60])):
        with pytest.raises(sf.UnsupportedError, match="without times="):
            unknown()
    with pytest.warns(sf.SurvformWarning, match="ends at 186"):
        assert fit.standardize(veteran, times=[30, 999]).survival_at([999]).isna().all(axis=None)
