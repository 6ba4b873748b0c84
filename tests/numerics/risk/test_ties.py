import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import survform as sf
from survform.numerics.risk.ties import merge_round_off, tie_to


def ranks(times):
    return np.unique(times, return_inverse=True)[1]


@given(st.integers(0, 1000), st.sampled_from([1e-12, 1 / 365.25, 0.1, 1.0, 86400.0, 1e12]))
def test_durations_from_ages_tie_as_their_days_do_in_any_unit(seed, unit):
    random = np.random.default_rng(seed)
    born, days = random.integers(10_000, 30_000, 200), random.integers(1, 40, 200)
    years = (born + days) / 365.25 - born / 365.25
    assert len(np.unique(years)) > len(np.unique(days))
    assert_array_equal(ranks(merge_round_off(years * unit)), ranks(days))


@pytest.mark.parametrize("origin", [0, 1.7e9, -1.7e9])
def test_milliseconds_stay_apart_at_any_origin(origin):
    milliseconds = np.random.default_rng(0).integers(0, 5000, 3000)
    assert_array_equal(ranks(merge_round_off(origin + milliseconds / 1000)), ranks(milliseconds))


def test_times_over_many_orders_of_magnitude_stay_apart():
    random = np.random.default_rng(1)
    x = random.normal(size=20_000)
    data = {"x": x, "t": random.exponential(np.exp(-4 * x))}
    assert merge_round_off(data["t"]) is data["t"]
    assert sf.coxph("Surv(t) ~ x", data).params["x"] == pytest.approx(4, abs=0.1)


def test_a_run_takes_its_smallest_value_and_the_input_is_kept():
    times = np.array([np.nextafter(0.1 + 0.2, 1), 5.0, 0.3, 0.1 + 0.2])
    before = times.copy()
    assert merge_round_off(times).tolist() == [0.3, 5.0, 0.3, 0.3]
    assert_array_equal(times, before)


def test_times_asked_for_just_short_of_a_fitted_time_stay_short():
    for fitted, short in [
        (1.7e9, 1),
        (1.7e9, 1e-3),
        (0.5, 1e-9),
        (0.3, 1e-9),
        (365.25, 1e-6),
        (1e6 + 0.5, 0.01),
    ]:
        asked = np.array([fitted - short, np.nan, np.inf])
        assert_array_equal(tie_to(asked, np.array([fitted, fitted + 5])), asked)
