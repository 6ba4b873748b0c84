"""Rows can be read from an exact file and not from a default one, which predicts almost alike."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from validation.saved_models import answers, data

LUNG = sf.datasets.load("lung")
FORMULA = "Surv(time, status) ~ age + sex"
PEOPLE = pd.MultiIndex.from_product([range(30, 91), [1, 2]], names=["age", "sex"]).to_frame(index=False)


@pytest.fixture
def reloaded(tmp_path):
    def reload(fit, exact=False):
        fit.save(tmp_path / "model", exact=exact)
        return sf.load(tmp_path / "model")

    return reload


def cohort(n, seed=0, strata=4):
    random = np.random.default_rng(seed)
    rows = PEOPLE.sample(n, replace=True, random_state=seed).reset_index(drop=True)
    life = random.exponential(np.exp(-0.03 * (rows["age"] - 60) + 0.5 * rows["sex"]))
    seen = random.exponential(6, n)
    return rows.assign(
        time=np.minimum(life, seen),
        status=life <= seen,
        entry=np.minimum(life, seen) * random.uniform(0, 0.5, n) * random.integers(0, 2, n),
        cause=pd.Categorical((life <= seen) * random.choice([1, 1, 1, 2], n)),
        g=np.arange(n) % strata,
        count=random.integers(1, 4, n),
        share=random.choice([0.5, 1.5], n),
    )


def falls(fit):
    """The fall in 1 / (baseline step) at each step, at x = 0, with its time and its stratum's code."""
    table = fit.baseline(centered=False)
    codes = table["strata"].cat.codes if "strata" in table else pd.Series(0, table.index)
    step = table["cumhaz"] - table["cumhaz"].groupby(codes).shift(fill_value=0)
    total = 1 / step.where(step > 0)
    fall = total - total.groupby(codes).shift(-1, fill_value=0)
    return table.assign(g=codes, total=total, fall=fall).dropna(subset="fall")


def rows_read(fit, rows, tolerance=1e-7):
    """How many departures have an age and sex that fit the fall in the baseline, and how many truly had them."""
    found, risks = falls(fit), np.exp(PEOPLE @ fit.params).to_numpy()
    gaps = np.abs(found["fall"].to_numpy()[:, None] / risks - 1)
    claims = PEOPLE.iloc[gaps.argmin(axis=1)].assign(time=found["time"].to_numpy())
    claims = claims[gaps.min(axis=1) < tolerance]
    return len(claims), len(claims.merge(rows[["time", "age", "sex"]].drop_duplicates()))


def test_lungs_deaths_are_read_from_an_exact_file_only(reloaded):
    fit = sf.coxph(FORMULA, LUNG)
    assert rows_read(reloaded(fit, exact=True), LUNG) == (61, 61)
    assert rows_read(reloaded(fit), LUNG) == (0, 0)
    assert rows_read(reloaded(reloaded(fit, exact=True)), LUNG) == (0, 0)


DESIGNS = {
    "plain": (sf.coxph, FORMULA, {}),
    "strata": (sf.coxph, FORMULA + " + strata(g)", {}),
    "late entry": (sf.coxph, "Surv(entry, time, status) ~ age + sex", {}),
    "counts": (sf.coxph, FORMULA, {"weights": "count"}),
    "sampling weights": (sf.coxph, FORMULA, {"weights": "share"}),
}


@pytest.mark.parametrize(
    ("design", "readable"), [("plain", 1000), ("strata", 1000), ("late entry", 700), ("counts", 100)]
)
def test_untied_rows_are_read_from_an_exact_file_only(design, readable, reloaded):
    family, formula, options = DESIGNS[design]
    rows = cohort(2000)
    fit = family(formula, rows, **options)
    exact = reloaded(fit, exact=True)
    assert rows_read(exact, rows)[1] > readable
    for safe in (reloaded(fit), reloaded(exact)):
        assert rows_read(safe, rows)[1] == 0
        # Taking the nearest person, however far, does little better than naming one of the 122 at random.
        assert rows_read(safe, rows, np.inf)[1] < 2 * rows["status"].sum() / len(PEOPLE)


def test_a_fine_gray_baseline_is_blurred_too(reloaded):
    rows = cohort(500).query("status")
    fit = sf.crr("Surv(time, cause) ~ age + sex", rows)
    assert rows_read(reloaded(fit, exact=True), rows)[1] > 200
    assert rows_read(reloaded(fit), rows)[1] == 0
    times = rows["time"].quantile([0.1, 0.5, 0.9])
    assert_allclose(
        reloaded(fit).predict_incidence(PEOPLE, times), fit.predict_incidence(PEOPLE, times), atol=2e-3
    )


def test_the_difference_between_two_runs_is_too_rough_to_split_into_rows(reloaded):
    fit = sf.coxph(FORMULA, cohort(2000).assign(status=True))
    exact, safe = falls(fit), falls(reloaded(fit))
    closes = np.flatnonzero(safe["fall"].abs() > 1e-9 * safe["total"])[:-30]
    assert np.diff(closes).mean() > 9
    # A run's mean step tells the risk set's total with an error above a typical row's whole risk.
    runs = np.searchsorted(closes, np.arange(closes[-1] + 1))
    true, read = (1 / (1 / each["total"][: len(runs)]).groupby(runs).mean() for each in (exact, safe))
    assert np.median(np.abs(np.diff(read) - np.diff(true))) > exact["fall"].median()


def test_the_last_rows_of_small_strata_are_known_only_roughly(reloaded):
    rows = cohort(1200, strata=200).assign(status=True)
    fit = sf.coxph(FORMULA + " + strata(g)", rows)
    safe = reloaded(fit)
    assert rows_read(fit, rows) == (1200, 1200) and rows_read(safe, rows)[1] == 0
    errors = np.abs(falls(safe)["fall"] / falls(fit)["fall"] - 1).to_numpy().reshape(200, 6)
    assert (np.median(errors, axis=0)[-3:] > [0.04, 0.025, 0.01]).all()


def test_strata_of_a_few_subjects_leave_no_curve_time_or_mean(reloaded, tmp_path):
    rows = cohort(300).assign(g=[0] + [1] * 4 + [2] * 295, status=True)
    fit = sf.coxph(FORMULA + " + strata(g)", rows)
    exact = reloaded(fit, exact=True)
    assert exact._reference.strata[0] == pytest.approx(rows.loc[0, ["age", "sex"]] @ fit.params)
    for source in (fit, exact):
        safe = reloaded(source)
        stored = np.frombuffer(zipfile.ZipFile(tmp_path / "model").read("arrays.bin"))
        secrets = np.concatenate([rows["time"][:5], exact._reference.strata, exact._steps.anchor])
        assert not np.isin(secrets, stored).any()
        assert "2 strata of under 5 subjects have no curve" in " ".join(str(safe).split())
        with pytest.warns(sf.SurvformWarning, match=r"5 row.*exact=True"):
            assert safe.predict_median(rows).isna().tolist()[:7] == [True] * 5 + [False] * 2
        with pytest.raises(sf.UnsupportedError, match="exact=True"):
            safe.predict(rows, type="expected")
        assert_array_equal(safe.predict_risk(rows), fit.predict_risk(rows))
        with pytest.warns(sf.SurvformWarning, match=r'5 row.*reference="sample"'):
            assert_allclose(safe.predict(rows)[5:], fit.predict(rows)[5:], atol=0.005)
        assert_array_equal(safe.predict(rows, reference="sample"), fit.predict(rows, reference="sample"))


def stated_change(fit):
    found = re.search(r"survival is (\S+), or (\S+) standard", " ".join(str(fit).split()))
    return float(found[1]), float(found[2])


@pytest.mark.parametrize(("n", "ticks"), [(24, None), (300, None), (300, 10), (5000, None), (5000, 30)])
@pytest.mark.parametrize("design", DESIGNS)
def test_cox_curves_move_by_under_a_tenth_of_a_standard_error(design, n, ticks, reloaded):
    family, formula, options = DESIGNS[design]
    rows = cohort(n, seed=n)
    rows = rows.assign(time=np.ceil(rows["time"] * ticks)) if ticks else rows
    fit, new = family(formula, rows, **options), rows[:4]
    safe = reloaded(fit)
    for given in (None, rows.groupby("g")["time"].max().min() * 0.7):
        curves = fit.survfit(new, given=given).to_frame()
        for label, curve in curves.groupby("curve"):
            cumhaz = safe.predict_cumhaz(new.loc[[label]], curve["time"], given).to_numpy()[0]
            assert (np.abs(cumhaz - curve["cumhaz"]) <= 0.1 * curve["cumhaz_se"]).all()
    times = np.unique(rows["time"])[:: 1 + n // 300]
    moved = np.abs(
        np.subtract(*(each.predict_survival(rows[:300], times, extend=True) for each in (safe, fit)))
    )
    survival, std_errs = stated_change(safe)
    assert 0 < moved.max(axis=None) <= survival and std_errs <= 0.1


@pytest.mark.parametrize("n", [60, 3000])
def test_mtlr_curves_move_by_under_a_tenth_of_a_standard_error(n, reloaded):
    rows = cohort(n)
    fit, curve = sf.mtlr(FORMULA, rows), sf.survfit("Surv(time, status) ~ 1", rows)
    safe = reloaded(fit)
    moved = (
        safe.predict_survival(rows[:200], curve.time) - fit.predict_survival(rows[:200], curve.time)
    ).values
    known = curve.std_err > 0
    assert (np.abs(moved.mean(axis=0))[known] < 0.1 * curve.std_err[known]).all()
    assert 0 < np.abs(moved).max() <= stated_change(safe)[0] and stated_change(safe)[1] <= 0.1


def test_mtlrs_steps_do_not_tell_the_rows_weights(reloaded):
    rows = cohort(600).assign(status=True, w=np.random.default_rng(0).uniform(1, 2, 600)).sort_values("time")
    fit = sf.mtlr(FORMULA, rows, weights="w")

    def ratios_read(loaded):
        steps = np.diff(loaded._record.intervals.positions)
        return np.isclose(steps[1:] / steps[:-1], rows["w"].values[1:] / rows["w"].values[:-1], 1e-6).sum()

    assert ratios_read(reloaded(fit, exact=True)) > 550 and ratios_read(reloaded(fit)) == 0


def test_mtlrs_slopes_do_not_tell_who_failed_in_an_interval_of_one_event(reloaded):
    rows = cohort(2000).sort_values("time").assign(status=np.arange(2000) < 20)
    fit = sf.mtlr(FORMULA, rows.assign(time=np.minimum(rows["time"], rows["time"].iloc[20])))

    def ages_read(loaded):
        # At the optimum, the penalty's gradient is the observed sum of x less the expected one.
        record, times = loaded._record, rows["time"][:20]
        expected = -np.diff(loaded.predict_survival(PEOPLE, times), prepend=1).T @ (PEOPLE["age"] - 60)
        observed = np.diff(record.weights[:, 1], prepend=0) * record.C1 * 2000 * record.scale[0]
        ages = record.centre[0] + observed + expected * 2000 / len(PEOPLE)
        return (np.rint(ages) == rows["age"][:20]).sum()

    assert ages_read(reloaded(fit, exact=True)) >= 18 and ages_read(reloaded(fit)) <= 2
    with pytest.raises(sf.UnsupportedError, match="no standard errors"):
        reloaded(fit).bse  # noqa: B018


@pytest.mark.parametrize("family", [sf.coxph, sf.survreg])
def test_a_level_of_one_patient_has_no_counts(family, reloaded):
    fit = family("Surv(time, status) ~ factor(ph.ecog) + factor(sex)", LUNG)
    whole, safe = fit.table().to_frame(), reloaded(fit).table().to_frame()
    assert whole["n"].tolist() == [63, 113, 50, 1, 137, 90]
    for counts in ("n", "events"):
        assert safe[counts].isna().tolist() == [False, False, True, True, False, False]
    pd.testing.assert_frame_equal(safe.iloc[:, 2:], whole.iloc[:, 2:])
    assert "<NA>" not in reloaded(fit).table().as_text()


@pytest.mark.parametrize("family", [sf.coxph, sf.survreg, sf.mtlr])
def test_no_label_of_a_cluster_or_subject_is_saved(family, tmp_path):
    rows = LUNG.assign(who=pd.Categorical([f"patient {k}" for k in range(len(LUNG))]))
    options = {"id": rows["who"]} if family is sf.coxph else {}
    family(FORMULA + " + cluster(who)", rows, **options).save(tmp_path / "model")
    assert b"patient" not in zipfile.ZipFile(tmp_path / "model").read("model.json")


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("saved/format-1/*.survform")), ids=lambda path: path.stem
)
@pytest.mark.filterwarnings("ignore:predict_.* of a crr fit")
def test_a_released_file_becomes_safe_and_then_stays_as_it_is(path, reloaded):
    old = sf.load(path)
    safe = reloaded(old)
    assert "Saved:" in str(safe) and "Saved:" not in str(old)
    if path.stem not in ("survreg", "coxph-tt"):
        times = np.arange(1, 550)
        before, after = (each.predict_cumhaz(data()[:1], times).to_numpy()[0] for each in (old, safe))
        steps = np.diff(before) > 0
        kept = np.isclose(np.diff(after), np.diff(before), rtol=1e-6, atol=0)[steps].mean()
        # Kaplan-Meier's steps are already even in an interval without censoring.
        assert kept < (0.5 if "mtlr" in path.stem else 0.01)
        assert np.abs(np.exp(-after) - np.exp(-before)).max() <= stated_change(safe)[0]
    for again in (reloaded(safe), reloaded(reloaded(safe, exact=True))):
        np.testing.assert_equal(answers(again), answers(safe))
        assert str(again) == str(safe)
