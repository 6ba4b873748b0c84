"""The fit against a direct statement of the model, closed forms and simulated truths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from survform.multitask.discrete.likelihood import log_weights
from survform.multitask.fitting import kernel
from survform.multitask.fitting.cross_validation import choose_folds
from survform.multitask.fitting.problem import make_plan
from survform.multitask.fitting.solver import Solver
from survform.numerics.arrays.blocks import sum_blocks
from survform.numerics.risk.kaplan_meier import risk_table
from validation.mtlr_data import BOUNDS, LATE, RIGHT, draw


def direct_loglik(weights, x, lower, upper, points):
    """Each row's log-likelihood under R's rule, written out from the definition."""
    edges, result = [0, *points, np.inf], []
    for row, low, high in zip(x, np.nan_to_num(lower), np.nan_to_num(upper, nan=np.inf), strict=True):
        scores = weights @ np.append(1, row)
        mass = np.exp([scores[k:].sum() for k in range(len(points) + 1)])
        inside = [edges[k] <= low < edges[k + 1] or low < edges[k] < high for k in range(len(mass))]
        result.append(np.log(mass[inside].sum() / mass.sum()))
    return np.array(result)


@pytest.mark.parametrize(("C1", "smooth"), [(1, 0), (0.01, 2), (0, 0.5)])
def test_the_weights_minimise_the_stated_objective(C1, smooth):
    d, points = draw(80), [0.3, 0.8, 1.5]
    fit = sf.mtlr(
        BOUNDS, d, C1=C1, smooth=smooth, time_points=points, weights="w", normalize=False, preset="r"
    )

    def loglik(weights):
        return d.w @ direct_loglik(weights, d[["x", "z"]].to_numpy(), d.lower, d.upper, points)

    def objective(weights):
        slopes = weights[:, 1:]
        penalty = C1 * (slopes**2).sum() + smooth * (np.diff(slopes, axis=0) ** 2).sum()
        return penalty / 2 - loglik(weights) / d.w.sum()

    best = fit.params.to_numpy()
    gradient = [(objective(best + h) - objective(best - h)) / 2e-5 for h in 1e-5 * np.eye(9).reshape(9, 3, 3)]
    assert_allclose(gradient, 0, atol=1e-6)
    assert fit.llf == pytest.approx(loglik(best), rel=1e-7)


@pytest.mark.parametrize(
    ("formula", "start"), [("Surv(time, event) ~ 1", None), ("Surv(entry, time, event) ~ 1", "entry")]
)
def test_partial_credit_on_whole_times_is_kaplan_meier(formula, start):
    d = draw(600)
    d = d.assign(time=np.ceil(3 * d.time), entry=np.floor(3 * d.entry))
    table = risk_table(d.time.to_numpy(), d.event.to_numpy(), start=d[start].to_numpy() if start else None)
    fit = sf.mtlr(formula, d, partial_credit=True, time_points=np.unique(d.time))
    assert_allclose(fit.predict_survival(d.head(1), table.time).iloc[0], table.survival, atol=1e-6)


@pytest.mark.parametrize("years", [False, True])
@pytest.mark.parametrize(("partial_credit", "limit"), [(True, 0.015), (False, 0.03)])
def test_a_noise_covariate_gives_kaplan_meier(years, partial_credit, limit):
    d = sf.datasets.load("flchain")
    d["time"] = np.ceil(d.futime / 365.25) if years else d.futime
    d["noise"] = np.random.default_rng(0).normal(size=len(d))
    fit = sf.mtlr("Surv(time, death) ~ noise", d, partial_credit=partial_credit, preset="r")
    table = risk_table(d.time.to_numpy(float), d.death.to_numpy(bool))
    shown = table.time <= d.time.quantile(0.95)
    assert fit.converged
    assert_allclose(
        fit.predict_survival(d.head(500), table.time[shown]).mean(), table.survival[shown], atol=limit
    )


def test_bounds_on_time_points_recover_the_truth():
    true = np.random.default_rng(1).exponential(10, 20_000)
    seen = np.minimum(3 * (true // 3), 12)
    d = pd.DataFrame({"lower": seen, "upper": np.where(seen < 12, seen + 3, np.nan)})
    fit = sf.mtlr("Surv(lower, upper, type = 'interval2') ~ 1", d)
    visits = np.array([3, 6, 9, 12])
    assert_allclose(
        fit.predict_survival(d.head(1), visits).iloc[0], (true > visits[:, None]).mean(1), atol=1e-6
    )


def test_late_entry_recovers_the_truth():
    rng = np.random.default_rng(2)
    d = pd.DataFrame({"time": rng.exponential(size=20_000), "entry": rng.uniform(-0.3, 1.5, 20_000).clip(0)})
    d = d[d.entry < d.time].assign(event=1)
    fit, times = sf.mtlr("Surv(entry, time, event) ~ 1", d, nintervals=5), np.array([0.3, 1, 2])
    assert_allclose(fit.predict_survival(d.head(1), times).iloc[0], np.exp(-times), atol=0.015)


def test_splitting_follow_up_keeps_the_likelihood():
    d, options = draw(), {"time_points": [0.2, 0.5, 1], "C1": 0, "normalize": False}
    cut = (d.entry + d.time) / 2
    split = sf.mtlr(LATE, pd.concat([d.assign(time=cut, event=False), d.assign(entry=cut)]), **options)
    assert_allclose(split.params, sf.mtlr(LATE, d, **options).params, atol=1e-5)


def test_entry_at_zero_is_no_entry():
    d = draw().assign(entry=0.0)
    assert_allclose(sf.mtlr(LATE, d).params, sf.mtlr(RIGHT, d).params, atol=1e-6)


def test_entry_after_everyone_has_failed_stays_finite():
    d = {
        "entry": [0, 0, 3, 3, 3.0],
        "time": [1, 2, 4, 5, 6.0],
        "event": [1, 1, 1, 0, 1],
        "x": [1, 0, 1, 2, 0],
    }
    fit = sf.mtlr("Surv(entry, time, event) ~ x", d, time_points=[4.5])
    assert fit.converged and np.isfinite(fit.llf)


@pytest.mark.parametrize("formula", [RIGHT, BOUNDS, LATE])
def test_whole_weights_are_repeated_rows(formula):
    d = draw().query("count > 0")
    weighted = sf.mtlr(formula, d, weights="count", nintervals=4)
    repeated = sf.mtlr(formula, d.loc[d.index.repeat(d["count"])], nintervals=4)
    assert_array_equal(weighted.time_points, repeated.time_points)
    assert_allclose(weighted.params, repeated.params, atol=1e-5)
    assert_allclose(weighted.bse, repeated.bse, rtol=1e-4)
    assert_allclose(weighted.wald_test_terms(), repeated.wald_test_terms(), rtol=1e-4)


def test_the_scale_of_sampling_weights_changes_nothing():
    d = draw()
    fits = [sf.mtlr(RIGHT, d, weights=d.w.to_numpy() * scale) for scale in (1, 1e-4)]
    assert_allclose(fits[0].params, fits[1].params, atol=1e-5)
    assert_allclose(fits[0].bse, fits[1].bse, rtol=1e-4)


@pytest.mark.parametrize("preset", [None, "r"])
def test_time_points_past_follow_up_do_not_force_the_curve_to_zero(preset):
    d = draw(500)
    d = d.assign(time=d.time.clip(upper=0.8), event=d.event & (d.time < 0.8))
    table = risk_table(d.time.to_numpy(), d.event.to_numpy())
    fit = sf.mtlr("Surv(time, event) ~ 1", d, time_points=[0.1, 0.2, 0.3, 0.4, 0.6, 1, 2], preset=preset)
    assert fit.predict_survival(d.head(1), [0.8]).iloc[0, 0] == pytest.approx(table.survival[-1], abs=0.03)


def test_rs_grid_stops_at_100_intervals():
    assert len(sf.mtlr("Surv(time, event) ~ 1", draw(12_000), preset="r").time_points) == 101


@pytest.mark.parametrize("formula", [RIGHT, BOUNDS, LATE])
@pytest.mark.parametrize("size", [0.3, 300])
def test_the_fast_kernel_equals_log_sum_exp(formula, size):
    model = sf.MTLR.from_formula(formula, draw(), partial_credit=True)
    plan = make_plan(*model._rows.describe(), model._options)
    (block,) = plan.cut(model._rows)[0]
    coefficients = size * np.random.default_rng(0).normal(size=(len(plan.intervals), 3))
    loss, gradient = kernel._by_log_sum_exp(coefficients, block)
    for precision, tolerance in ((np.float64, 1e-11), (np.float32, 1e-4)):
        with np.errstate(all="ignore"):
            found = kernel.loss_and_gradient(coefficients, precision, block)
        assert found[0] == pytest.approx(loss, rel=tolerance)
        assert_allclose(found[1], gradient, atol=tolerance)


@pytest.mark.parametrize("formula", [RIGHT, BOUNDS, LATE])
def test_parts_of_the_data_add_up_to_the_whole(formula):
    model = sf.MTLR.from_formula(formula, draw(), nintervals=5, C1=1)
    parts = [model._rows[rows] for rows in (np.arange(70), np.arange(0), np.arange(70, 200))]
    counts, moments = (a + b + c for a, b, c in zip(*(part.describe() for part in parts), strict=True))
    plan = make_plan(counts, moments, model._options)
    blocks, outcomes, entries = (a + b + c for a, b, c in zip(*map(plan.cut, parts), strict=True))
    problem = plan.problem(lambda work: sum_blocks(work, blocks), outcomes, entries)
    fit = Solver(problem).solve(1.0)
    assert_allclose(fit.weights, model.fit().params, atol=1e-6)


def test_cross_validation_equals_separate_fits_in_each_fold():
    d = draw(300)
    fit = sf.mtlr(RIGHT, d, C1=[0.01, 1, 100], nintervals=3, preset="r")
    rows = fit.model._rows
    folds = choose_folds(rows, d[["x", "z"]].std().to_numpy(), None)
    for C1, loss in fit.cv_loss.items():
        total = 0
        for fold in range(5):
            train, test = d[folds != fold], d[folds == fold]
            part = sf.mtlr(RIGHT, train, C1=C1, nintervals=3, preset="r")
            x = ((test[["x", "z"]] - train[["x", "z"]].mean()) / train[["x", "z"]].std()).to_numpy()
            mass = np.exp(log_weights(part.params.to_numpy() @ np.vstack([np.ones(len(x)), x.T])))
            mass = (mass / mass.sum(axis=0) + 0.5 / len(train) / 5) / (1 + 0.5 / len(train))
            own, k = part.time_points.searchsorted(test.time, "right"), np.arange(5)[:, None]
            total -= np.log((mass * np.where(test.event, k == own, k >= own)).sum(axis=0)).sum()
        assert loss == pytest.approx(total / len(d), abs=2e-4)
    assert fit.cv_loss.idxmin() == fit.C1
    assert_allclose(fit.params, sf.mtlr(RIGHT, d, C1=fit.C1, nintervals=3, preset="r").params, atol=1e-6)


def test_cross_validation_shrinks_noise_and_spares_signal():
    d = draw(600)
    noise = pd.DataFrame(np.random.default_rng(3).normal(size=(600, 8))).add_prefix("v")
    assert sf.mtlr(RIGHT, d, C1="cv").C1 <= 1
    assert sf.mtlr("Surv(time, event) ~ .", noise.join(d[["time", "event"]]), C1="cv").C1 >= 10


def test_rows_of_one_cluster_share_a_fold():
    d = draw(100).assign(pair=np.arange(100) // 2)
    model = sf.MTLR.from_formula(RIGHT, d, cluster="pair")
    folds = choose_folds(model._rows, np.ones(2), model._units.clusters)
    assert_array_equal(folds[::2], folds[1::2])


def test_constant_and_repeated_columns():
    d = draw().assign(same=0.1, twin=lambda d: d.x)
    fit = sf.mtlr(RIGHT + " + same + twin", d)
    assert fit.params["same"].isna().all() and fit.bse["same"].isna().all()
    assert_allclose(fit.params["x"], fit.params["twin"], atol=1e-7)
    assert fit.wald_test_terms().df.tolist() == [3, 3, 0, 0]
    assert_allclose(fit.wald_test_terms()[:2], sf.mtlr(RIGHT, d).wald_test_terms(), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C1": -1}, "C1=-1"),
        ({"C1": "best"}, "C1='best'"),
        ({"preset": "R"}, "preset='R'"),
        ({"C1": []}, "C1="),
        ({"C1": np.nan}, "C1=nan"),
        ({"smooth": -1}, "smooth=-1"),
        ({"normalize": "yes"}, "normalize='yes'"),
        ({"nintervals": 2.5}, "nintervals=2.5"),
        ({"nintervals": 10**9}, "limit is 2,000"),
        ({"time_points": [1, np.nan]}, "time_points"),
        ({"time_points": [-1, 2]}, "time_points"),
        ({"time_points": [1], "nintervals": 3}, "both"),
        ({"ties": "efron"}, "ties"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(sf.DataError, match=message):
        sf.mtlr(RIGHT, draw(30), **options)


@pytest.mark.parametrize("term", ["strata(z)", "offset(z)", "tt(z)"])
def test_terms_without_a_meaning_are_refused(term):
    with pytest.raises(sf.UnsupportedError, match=term.partition("(")[0]):
        sf.mtlr(f"Surv(time, event) ~ x + {term}", draw(30))


def test_cross_validation_needs_five_events():
    with pytest.raises(sf.DataError, match="5 events, and there are 3"):
        sf.mtlr(RIGHT, draw(30).assign(event=np.arange(30) < 3), C1="cv")


def test_an_infinite_weight_is_named():
    d = draw()
    d["z"] = d.index.isin(d[~d.event].index[:10]).astype(int)
    with pytest.warns(sf.ConvergenceWarning, match="weights of 'z' grow"):
        assert not sf.mtlr(RIGHT, d, C1=0, nintervals=2).converged
