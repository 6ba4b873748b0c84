"""Each generator against its closed form. Seeds are fixed, and every bound is about four standard errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, stats

from survform import simulate

N = 20_000
BETA = np.array([0.7, -0.4])
Q = np.array([[-0.5, 0.3, 0.15, 0.05], [0.2, -0.7, 0.4, 0.1], [0, 0.3, -0.9, 0.6], [0, 0, 0, 0]])
CYCLE = np.array([[-1.0, 1, 0], [0, -2, 2], [3, 0, -3]])
LAWS = {"lognormal": stats.norm, "weibull": stats.gumbel_l, "loglogistic": stats.logistic}


def assert_follows(sample, law, *arguments):
    assert stats.kstest(sample, law, arguments).pvalue > 1e-3


def assert_shares(states, probabilities):
    counts = np.bincount(states, minlength=len(probabilities) + 1)[1:]
    errors = np.sqrt(len(states) * probabilities * (1 - probabilities))
    assert (np.abs(counts - len(states) * probabilities) <= 4 * errors + 1e-9).all()


def linear(frame, coef=BETA):
    return frame[["x1", "x2"]].to_numpy() @ coef


@pytest.mark.parametrize(
    ("risk", "form"),
    [
        ("linear", lambda u: u),
        ("square", lambda u: u**2),
        ("gaussian", lambda u: 3 * np.exp(-(u**2))),
        (lambda x: np.sin(x @ BETA), np.sin),
    ],
)
def test_cox_times_and_true_curves(risk, form):
    frame = simulate.cox(N, coef=BETA, lam=0.2, rho=1.7, risk=risk, censoring=None, seed=1)
    scale = 0.2 * np.exp(form(linear(frame)))
    assert_follows(scale * frame.time**1.7, "expon")
    assert_follows(frame.x2, "norm")
    assert frame.event.all()
    curves = simulate.true_survival(frame, [2, 0, 0.5], risk=risk if callable(risk) else None)
    assert_allclose(curves, np.exp(-np.outer(scale, np.array([2, 0, 0.5]) ** 1.7)), atol=1e-14)


@pytest.mark.parametrize("dist", LAWS)
def test_aft_times_and_true_curves(dist):
    frame = simulate.aft(N, coef=BETA, sigma=0.6, dist=dist, censoring=None, seed=2)
    assert_follows((np.log(frame.time) - linear(frame)) / 0.6, LAWS[dist].cdf)
    curves = simulate.true_survival(frame, [0, 2])
    assert_allclose(curves[2], LAWS[dist].sf((np.log(2) - linear(frame)) / 0.6), atol=1e-14)
    assert (curves[0] == 1).all()
    assert_allclose(simulate.true_risk(frame), -linear(frame), atol=1e-14)


def test_competing_risks_times_and_causes():
    coef, lam, rho = np.array([BETA, [-0.5, 0.2]]), np.array([0.3, 0.1]), np.array([0.6, 2.0])
    frame = simulate.competing_risks(N, coef=coef, lam=lam, rho=rho, censoring=None, seed=3)
    cumhaz = lam * np.exp(linear(frame, coef.T)) * frame[["time"]].to_numpy() ** rho
    assert_follows(cumhaz.sum(axis=1), "expon")
    share = cumhaz[:, 0] * rho[0] / (cumhaz @ rho)
    assert abs(((frame.cause == 1) - share).sum()) < 4 * np.sqrt((share * (1 - share)).sum())
    truth = simulate.true_incidence(frame, 2, cause=2).to_numpy().mean()
    assert ((frame.cause == 2) & (frame.time <= 2)).mean() == pytest.approx(truth, abs=0.013)


@pytest.mark.parametrize("rho", [[1, 1], [0.6, 2], [0.3, 4]])
def test_true_incidence_is_the_integral(rho):
    frame = simulate.competing_risks(4, coef=[[1.5], [-1]], lam=[0.3, 0.1], rho=rho, seed=4)
    times, rho = [0, 0.01, 1, 5, 1e4], np.array(rho)
    first, second = (simulate.true_incidence(frame, times, cause) for cause in (1, 2))
    assert_allclose(first + second + simulate.true_survival(frame, times), 1, atol=1e-9)
    scale = np.array([0.3, 0.1]) * np.exp(np.array([1.5, -1]) * frame.x1[0])
    area, _ = integrate.quad(lambda t: scale[1] * rho[1] * t ** (rho[1] - 1) * np.exp(-scale @ t**rho), 0, 5)
    assert second.loc[0, 5] == pytest.approx(area, abs=1e-8)


def test_time_dependent_hazard_and_paths():
    frame = simulate.time_dependent(
        N, coef=BETA, lam=0.4, rho=1.5, breaks=[0.5, 1, 3], censoring=None, seed=5
    )
    cumhaz = 0.4 * np.exp(linear(frame)) * (frame.stop**1.5 - frame.start**1.5)
    assert_follows(cumhaz.groupby(frame.id).sum(), "expon")
    assert (frame.event == (frame.id != frame.id.shift(-1))).all()
    assert (frame.start == frame.groupby("id").stop.shift(fill_value=0)).all()
    curves = simulate.true_survival(frame, [0.25, 1])
    reached = frame.id[frame.stop == 1]
    assert_allclose(curves.loc[reached, 1], np.exp(-cumhaz[frame.stop <= 1].groupby(frame.id).sum()[reached]))
    assert (curves[1].isna() == (frame.groupby("id").size() == 1)).all()
    assert curves[0.25].mean() == pytest.approx((frame.groupby("id").stop.max() > 0.25).mean(), abs=0.008)


def test_time_dependent_covariates_are_an_autoregression():
    frame = simulate.time_dependent(
        N, coef=[0], lam=1e-9, breaks=[1, 2], correlation=-0.6, cens_par=1e9, seed=6
    )
    paths = frame.pivot(index="id", columns="start", values="x1")
    assert_allclose(paths.cov(), linalg.toeplitz([1, -0.6, 0.36]), atol=0.04)
    assert_follows(paths[2], "norm")


@pytest.mark.parametrize("per_subject", [1, 2])
def test_time_dependent_follows_given_paths(per_subject):
    given = pd.DataFrame({"dose": np.random.default_rng(0).normal(size=N * per_subject)})
    frame = simulate.time_dependent(N, coef=[1], breaks=[0.5], covariates=given, censoring=None, seed=7)
    rows = (frame.id - 1) * per_subject + (per_subject - 1) * (frame.start > 0)
    assert_allclose(frame.dose, given.dose[rows])
    assert_follows((np.exp(frame.dose) * (frame.stop - frame.start)).groupby(frame.id).sum(), "expon")


@pytest.mark.parametrize(("generator", "initial"), [(Q, [0.5, 0.3, 0.1, 0.1]), (CYCLE, [0, 1, 0])])
def test_occupancy_at_visits_is_the_matrix_exponential(generator, initial):
    frame = simulate.markov(N, generator=generator, initial=initial, visits=[0, 0.4, 1, 3], seed=8)
    for time, visit in frame.groupby("time"):
        assert_shares(visit.state, initial @ linalg.expm(generator * time))
    assert_allclose(simulate.transition_matrix(generator, 0.4), linalg.expm(generator * 0.4), atol=1e-15)


def test_stays_are_exponential_and_chained():
    frame = simulate.markov(N, generator=Q, censoring=None, seed=9)
    for state, stays in frame.groupby("from_state"):
        exits = -Q[state - 1, state - 1]
        assert_follows((stays.stop - stays.start) * exits, "expon")
        assert_shares(stays.to_state, np.maximum(Q[state - 1], 0) / exits)
    subjects = frame.groupby("id")
    assert (frame.start == subjects.stop.shift(fill_value=0)).all()
    assert (frame.from_state == subjects.to_state.shift(fill_value=1)).all()
    assert (subjects.to_state.last() == 4).all()
    assert_shares(frame[frame.start <= 2].pipe(_state_at, 2), linalg.expm(2 * Q)[0])


def _state_at(frame, time):
    last = frame.groupby("id").last()
    return np.where(last.stop > time, last.from_state, last.to_state)


@pytest.mark.parametrize(
    ("coef", "rows"),
    [([1.0], [1, 1, 1]), ({(2, 3): [1.0]}, [0, 1, 0]), ([[1.0], [0], [-1]], [1, 0, -1])],
)
def test_covariates_scale_the_rates(coef, rows):
    given = pd.DataFrame({"arm": np.arange(N) % 2})
    frame = simulate.markov(N, generator=CYCLE, coef=coef, covariates=given, visits=[0, 0.5], seed=10)
    for arm, visit in frame[frame.time > 0].groupby("arm"):
        assert_shares(visit.state, linalg.expm(0.5 * CYCLE * np.exp(arm * np.array(rows))[:, None])[0])


def test_hidden_chain_steps_and_emissions():
    matrix, start = np.array([[0.7, 0.3, 0], [0.2, 0.5, 0.3], [0, 0, 1]]), np.array([0.6, 0.4, 0])
    means, sds = [0, 2, -1], [1, 0.5, 3]
    frame = simulate.hidden_markov(5000, transition=matrix, means=means, sds=sds, initial=start, seed=11)
    assert_shares(frame.state[frame.time == 0], start)
    before = frame.groupby("id").state.shift()
    for state in range(3):
        assert_shares(frame.state[before == state + 1], matrix[state])
        assert_follows(frame.y[frame.state == state + 1], stats.norm(means[state], sds[state]).cdf)


@pytest.mark.parametrize(("censoring", "law"), [("uniform", stats.uniform), ("exponential", stats.expon)])
def test_cens_par_is_the_upper_end_or_the_mean(censoring, law):
    frame = simulate.cox(N, coef=[0], lam=1e-12, censoring=censoring, cens_par=3, seed=12)
    assert_follows(frame.time, law(scale=3).cdf)


def test_censored_fraction_has_the_closed_form_solution():
    frame = simulate.cox(1, coef=[0], lam=2, censoring="exponential", censored_fraction=0.2)
    assert frame.attrs["truth"]["cens_par"] == pytest.approx(2, rel=0.025)


TRAP = [[-1, 0.95, 0.05, 0], [0, 0, 0, 0], [0, 0, -0.01, 0.01], [0, 0, 0.01, -0.01]]
CENSORED = {
    "cox": lambda **o: (simulate.cox(N, coef=BETA, risk="square", **o).event == 0).sum(),
    "function": lambda **o: (simulate.cox(N, coef=BETA, risk=lambda x: x.x1 * x.x2, **o).event == 0).sum(),
    "given": lambda **o: (
        simulate.cox(N, coef=[3], covariates={"a": np.arange(N) % 2}, **o).event == 0
    ).sum(),
    "aft": lambda **o: (simulate.aft(N, coef=BETA, dist="loglogistic", **o).event == 0).sum(),
    "causes": lambda **o: (simulate.competing_risks(N, coef=[BETA, -BETA], rho=[1, 2], **o).cause == 0).sum(),
    "segments": lambda **o: N - simulate.time_dependent(N, coef=BETA, **o).event.sum(),
    "stays": lambda **o: (simulate.markov(N, generator=Q, coef=BETA, **o).to_state == 0).sum(),
    "trap": lambda **o: (simulate.markov(N, generator=TRAP, **o).to_state == 0).sum(),
    "visits": lambda **o: N - (simulate.markov(N, generator=Q, visits=[0, 1, 2], **o).time == 2).sum(),
    "hidden": lambda **o: (
        N - (simulate.hidden_markov(N, transition=np.eye(2), means=[0, 1], sds=1, **o).time == 9).sum()
    ),
}


@pytest.mark.parametrize("name", CENSORED)
def test_censored_fraction_is_met(name):
    assert CENSORED[name](seed=13) / N == pytest.approx(0.3, abs=0.015)
    share = CENSORED[name](censoring="exponential", censored_fraction=0.7, seed=14) / N
    assert share == pytest.approx(0.7, abs=0.015)
