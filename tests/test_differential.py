"""The random cases repeat from their seeds, and no documented difference excuses a wrong number."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import survform as sf
from survform.numerics.risk import sweep
from survform.r.quantities import Quantity
from validation import recordings
from validation.differential import cox, mtlr, paths, survreg
from validation.differential.draws import Draw
from validation.differential.runner import RECORDED, trial_of
from validation.differential.separation import has_rising_ray
from validation.differential.trial import Reading, Trial


def test_a_seed_gives_the_same_data():
    pd.testing.assert_frame_equal(Draw(5).data, Draw(5).data)


@pytest.mark.parametrize(
    ("family", "seed"), [(family, seed) for family in RECORDED for seed in RECORDED[family]]
)
def test_every_path_agrees_with_the_recording(family, seed):
    trial = trial_of(family, seed)
    outcome = trial.judge_along(recordings.recorded("differential", trial.case)[0])
    assert outcome.kind in ("agree", "documented"), outcome


@pytest.mark.parametrize("fault", paths.FAULTS, ids=lambda fault: fault.target)
def test_each_planted_fault_has_its_target(fault):
    with paths.changed(fault.target, fault.change):
        assert set(fault.paths) <= set(paths.paths_of(fault.seed))


def test_a_switch_reaches_importers_is_undone_and_must_exist():
    before = sweep.SPARSE_FROM
    with paths.along("blocks"):
        assert sweep.SPARSE_FROM == 0
    assert sweep.SPARSE_FROM == before > 0
    with pytest.raises(LookupError, match="GONE"), paths.changed("numerics.risk.sweep:GONE", 0):
        pass


@pytest.mark.parametrize("seed", range(8))
def test_mtlr_with_a_wrong_penalty_disagrees_with_the_recording(seed):
    trial = mtlr.trial(seed)
    answers, _ = recordings.recorded("differential", trial.case)
    fit = trial.fit()
    wrong = type(fit.model).from_formula(
        fit._design.formula, trial.data["d"], C1=fit.C1 * 2, time_points=fit.time_points
    )
    assert "survival" in dataclasses.replace(trial, fit=wrong.fit).judge(answers)[1]


@pytest.mark.parametrize(("ours", "met", "problems"), [(1, [], []), (2, ["known"], []), (3, [], ["x"])])
def test_a_difference_counts_only_if_the_other_route_agrees(ours, met, problems):
    trial = Trial("t", {}, "", lambda: ours, {"x": Reading("1", float, {"known": "2"})})
    found = trial.judge({"x": Quantity.of(1), "x: known": Quantity.of(2)})
    assert (found[0], list(found[1])) == (met, problems)


def test_a_case_that_compares_nothing_does_not_count_as_agreeing():
    def refuse(*_):
        raise sf.DataError("No.")

    assert Trial("t", {}, "", refuse, {}).judge({"!fit": Quantity.of("No.")}).kind == "refused"
    assert (
        Trial("t", {}, "", float, {"x": Reading("", refuse)}).judge({"!x": Quantity.of("No.")}).kind
        == "partly"
    )


def test_a_ray_rises_only_if_no_margin_opposes_it():
    assert has_rising_ray(np.array([[1e-6, 5.0], [2e-6, -5.0]]))
    assert not has_rising_ray(np.array([[1.0, 0.0], [-1e-3, 0.0]]))


@pytest.mark.parametrize(("family", "seed"), [(cox, 556), (survreg, 295)])
def test_a_degenerate_fit_has_no_negative_robust_variance(family, seed):
    with pytest.warns(sf.ConvergenceWarning):
        record = family.trial(seed).fit()._record
    assert record.robust
    assert (record.covariance.diagonal() >= 0).all()


@pytest.mark.parametrize(
    ("family", "seed", "name"), [(cox, 175, "x"), (cox, 413, "x"), (cox, 889, "x"), (survreg, 659, "z")]
)
def test_an_infinite_estimate_is_named_if_it_overflows_or_starts_far_out(family, seed, name):
    with pytest.warns(sf.ConvergenceWarning, match=f"coefficient of '{name}'.*infinite"):
        fit = family.trial(seed).fit()
    assert not fit.converged
    assert fit._record.infinite[fit.params.index.get_loc(name)]


def test_zph_has_no_degree_of_freedom_where_one_risk_set_holds_all_the_information():
    table = cox.trial(627).fit().zph().table
    assert table[["chisq", "df"]].to_numpy().tolist() == [[0, 0], [0, 0]]
    assert table.p.isna().all()


@pytest.mark.parametrize(("seed", "cell", "in_r"), [(32, (8, 2), 0.249318), (2074, (1, 1), 0.440375)])
def test_mtlr_leaves_a_local_optimum(seed, cell, in_r):
    trial = mtlr.trial(seed)
    assert trial.readings["survival"].python(trial.fit())[cell] == pytest.approx(in_r, abs=1e-4)


def test_zph_keeps_its_digits_with_nearly_collinear_columns():
    # R's cox.zph with x centred, which leaves the global test as it is.
    trial = cox.trial(1408)
    assert trial.readings["zph"].python(trial.fit()).chisq["GLOBAL"] == pytest.approx(0.51015124084, rel=1e-6)
