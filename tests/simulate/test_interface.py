import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from survform import DataError, TooLargeError, simulate

Q = [[-0.3, 0.2, 0.1], [0.1, -0.5, 0.4], [0, 0, 0]]
FLIP = [[-1, 1], [1, -1]]
ARGUMENTS = {
    "cox": {"coef": [0.5]},
    "aft": {"coef": [0.5]},
    "competing_risks": {"coef": [[0.5], [0]]},
    "time_dependent": {"coef": [0.5]},
    "markov": {"generator": Q},
    "hidden_markov": {"transition": [[0.9, 0.1], [0, 1]], "means": [0, 1], "sds": [1, 1]},
}
COLUMNS = {
    "cox": "x1 time event",
    "aft": "x1 time event",
    "competing_risks": "x1 time cause",
    "time_dependent": "id start stop event x1",
    "markov": "id start stop from_state to_state",
    "hidden_markov": "id time state y",
}


def draw(name, n=20, **options):
    return getattr(simulate, name)(n, **{**ARGUMENTS[name], **options})


@pytest.mark.parametrize("name", ARGUMENTS)
def test_seed_alone_decides_the_frame(name):
    before = np.random.get_state()  # noqa: NPY002
    frame = draw(name, seed=1)
    assert list(frame.columns) == COLUMNS[name].split()
    assert_frame_equal(frame, draw(name, seed=np.random.default_rng(1)))
    assert not frame.equals(draw(name, seed=2))
    assert not draw(name).equals(draw(name))
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize("name", ARGUMENTS)
def test_truth_survives_ordinary_pandas(name, tmp_path):
    frame = draw(name, seed=1)
    truth = frame.attrs["truth"]
    assert json.loads(json.dumps(truth, allow_nan=False)) == truth
    frame.to_parquet(tmp_path / "frame.parquet")
    stacked = pd.concat([frame, draw(name, n=7, seed=2)])
    for derived in (frame.iloc[3:9], frame.assign(z=1), stacked, pd.read_parquet(tmp_path / "frame.parquet")):
        assert derived.attrs["truth"] == truth


def test_given_covariates_keep_their_labels_and_stay_untouched():
    people = pd.DataFrame({"age": [1.0, 2, 3], "male": [True, False, True]}, index=["a", "b", "b"])
    original = people.copy()
    frame = simulate.cox(3, coef=pd.Series({"male": 2, "age": 1}), covariates=people, seed=1)
    assert_frame_equal(frame[["age", "male"]], people)
    assert simulate.true_risk(frame).tolist() == [3, 2, 5]
    same = simulate.cox(3, coef=[1, 2], covariates=pl.from_pandas(people), seed=1)
    assert_allclose(same.time, frame.time)
    frame.iloc[0, 0] = 9
    assert_frame_equal(people, original)
    assert not people.attrs


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cox", {"n": 0}, "n=0"),
        ("cox", {"n": 2.5}, "whole number"),
        ("cox", {"lam": -1}, "lam holds -1.0, but must be positive"),
        ("cox", {"coef": [np.nan]}, "coef holds nan"),
        ("cox", {"coef": [[1, 2]]}, "one number per covariate"),
        ("cox", {"coef": {"age": 1}}, "'age', but the covariates are 'x1'"),
        ("cox", {"coef": [5000], "seed": 1, "cens_par": 1}, "past what a float can hold"),
        ("cox", {"risk": "cubic"}, "'linear', 'square', 'gaussian'"),
        ("cox", {"risk": lambda x: 1.0}, "one number per row"),
        ("cox", {"seed": -1}, "seed=-1"),
        ("cox", {"censoring": "weibull"}, "censoring='weibull'"),
        ("cox", {"cens_par": 1, "censored_fraction": 0.2}, "Give one of them"),
        ("cox", {"censoring": None, "cens_par": 1}, "censors nobody"),
        ("cox", {"censored_fraction": 1}, "censored_fraction=1"),
        ("cox", {"covariates": {"a": [1]}}, "1 rows. Give 20"),
        ("cox", {"n": 1, "covariates": {"time": [1]}}, "two columns named 'time'"),
        ("cox", {"n": 1, "covariates": {"sex": ["m"]}}, "'sex' holds 'm'"),
        ("cox", {"n": 1, "covariates": {"a": [1], "b": [2]}}, "1 numbers for the 2 covariates"),
        ("aft", {"dist": "gamma"}, "dist='gamma'"),
        ("competing_risks", {"coef": [0.5, 1]}, "a row of coefficients per cause"),
        ("competing_risks", {"coef": [[0.5], [1, 2]]}, "rows of equal length"),
        ("competing_risks", {"lam": [1, 2, 3]}, "or 2 of them"),
        ("time_dependent", {"breaks": [2, 1]}, "increasing"),
        ("time_dependent", {"correlation": 1.2}, "from -1 to 1"),
        ("markov", {"generator": [[0, 1], [0, 0]]}, "Row 1 of generator sums to 1.*entry to -1"),
        ("markov", {"generator": [[1, -1], [0, 0]]}, "negative rate -1.0 in row 1, column 2"),
        ("markov", {"generator": [[0, 0], [0, 0]]}, "allows no transition"),
        ("markov", {"generator": [[0, 0, 0]]}, "square"),
        ("markov", {"generator": FLIP}, "never stop.*cens_par or visits"),
        ("markov", {"generator": FLIP, "censoring": None}, "never stop"),
        ("markov", {"generator": FLIP, "censored_fraction": 0.5}, "never stop"),
        ("markov", {"initial": 3}, "absorbing state 3"),
        ("markov", {"initial": 0}, "one of the states 1, 2, 3"),
        ("markov", {"initial": {4: 1}}, "initial names 4"),
        ("markov", {"initial": [0.5, 0.4, 0]}, "sum to 0.9"),
        ("markov", {"coef": {(3, 1): [1]}}, r"names \(3, 1\)"),
        ("markov", {"coef": [[1], [2]]}, "2 rows"),
        ("markov", {"visits": []}, "visits is empty"),
        ("hidden_markov", {"transition": [[0.9, 0.2], [0, 1]]}, "Row 1 of transition.*sum to 1.1"),
        ("hidden_markov", {"transition": [[1, 0], [-0.5, 1.5]]}, "Row 2 of transition holds -0.5"),
        ("hidden_markov", {"means": [1]}, "each of the 2 states"),
        ("hidden_markov", {"sds": [1, 0]}, "sds holds 0"),
    ],
)
def test_bad_arguments_are_named(name, options, message):
    with pytest.raises(DataError, match=message):
        draw(name, **options)


def test_labels_say_which_state_is_which():
    shares = pd.Series([2, 2, 2, 1]).value_counts(normalize=True)
    assert draw("markov", initial=shares).attrs["truth"]["initial"] == [0.25, 0.75, 0]
    shuffled = pd.DataFrame([[0.9, 0.1], [0.3, 0.7]], [1, 2], [1, 2])[::-1]
    assert draw("hidden_markov", transition=shuffled).attrs["truth"]["transition"][0] == [0.9, 0.1]


def test_a_transition_matrix_reaches_its_limit():
    assert_allclose(simulate.transition_matrix([[-1, 1], [3, -3]], 1e18), [[0.75, 0.25]] * 2)


def test_a_chain_that_traps_some_needs_enough_censoring():
    trap = [[-1, 0.5, 0.5, 0], [0, 0, 0, 0], [0, 0, -1, 1], [0, 0, 1, -1]]
    with pytest.raises(DataError, match="50% of subjects would never stop"):
        simulate.markov(5, generator=trap)
    with pytest.raises(DataError, match="from state 3, 4"):
        simulate.markov(5, generator=trap, censored_fraction=0)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cox", {"n": 10**13}),
        ("time_dependent", {"n": 10**13}),
        ("hidden_markov", {"steps": 10**13}),
        ("markov", {"generator": FLIP, "cens_par": 1e9}),
        ("markov", {"generator": [[-1, 1, 0], [1, -1.0001, 0.0001], [0, 0, 0]]}),
    ],
)
def test_huge_requests_are_refused_at_once(name, options):
    with pytest.raises(TooLargeError):
        draw(name, **options)


def test_true_curves_say_what_they_need():
    with pytest.raises(DataError, match="no attrs"):
        simulate.true_survival(pd.DataFrame({"x1": [1]}), [1])
    with pytest.raises(DataError, match="Pass risk="):
        simulate.true_survival(draw("cox", risk=lambda x: x.x1), [1])
    with pytest.raises(DataError, match="depends on 'x1'"):
        simulate.true_survival(draw("cox").drop(columns="x1"), [1])
    with pytest.raises(DataError, match="given one from 'markov'"):
        simulate.true_survival(draw("markov"), [1])
    with pytest.raises(DataError, match="cause=3"):
        simulate.true_incidence(draw("competing_risks"), [1], 3)


@settings(max_examples=25)
@given(
    st.integers(0, 2**32), st.floats(0.3, 4), st.floats(1e-3, 1e3), st.sampled_from(["cox", "time_dependent"])
)
def test_time_unit_only_rescales_times_and_curves_fall(seed, rho, unit, name):
    def frame(unit):
        breaks = {"breaks": [unit / 2, unit]} if name == "time_dependent" else {}
        return draw(name, lam=unit**-rho, rho=rho, cens_par=2 * unit, seed=seed, **breaks)

    plain, scaled, column = frame(1), frame(unit), "time" if name == "cox" else "stop"
    assert_allclose(scaled[column], unit * plain[column], rtol=1e-9)
    assert (scaled.event == plain.event).all()
    curves = simulate.true_survival(scaled, unit * np.linspace(0, 0.5, 6)).to_numpy()
    assert (curves[:, 0] == 1).all() and (np.diff(curves) <= 0).all() and (curves >= 0).all()
