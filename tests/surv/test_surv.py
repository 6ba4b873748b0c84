import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import survform as sf
from survform import Surv


@pytest.mark.parametrize(
    "status",
    [
        [1, 0, None],
        [2, 1, np.nan],
        [True, False, None],
        pd.array([True, False, None]),
        pd.array([2, 1, None]),
    ],
)
def test_every_coding_of_the_status_reads_the_same(status):
    y = Surv([3, 4, 5], status)
    assert (y.event.tolist(), y.missing.tolist()) == ([True, False, False], [False, False, True])


def test_it_owns_read_only_copies():
    time = np.array([3.0, 4.0])
    y = Surv(time, [1, 0])
    time[0] = 9
    assert y.time[0] == 3
    for part in (y, y[[1]], y[0], y[y.event]):
        with pytest.raises(ValueError, match="read-only"):
            part.time[0] = 1


def test_bounds_of_each_kind_of_censoring():
    y = Surv([1, -np.inf, 3, 4, None], [2, 2, np.inf, 4, None], type="interval2")
    assert y.status.tolist() == [3, 2, 0, 1, 0]
    assert_array_equal(y.bounds(), [[1, -np.inf, 3, 4, np.nan], [2, 2, np.inf, 4, np.nan]])
    assert_array_equal(Surv([1, 2], [0, 1], type="left").bounds(), [[-np.inf, 2], [1, 2]])


def test_a_categorical_status_gives_states():
    y = Surv([1, 2, 3], pd.Categorical(["dead", "none", None], ["none", "ill", "dead"]))
    assert (y.states, y.state.tolist(), y.missing.tolist()) == (
        ("ill", "dead"),
        [2, 0, 0],
        [False, False, True],
    )
    assert repr(y) == "Surv([1:dead, 2+, NA])"


def test_a_row_that_ends_before_it_begins_is_left_out_with_a_warning():
    with pytest.warns(sf.SurvformWarning, match="2 row.*start is not before stop"):
        assert Surv([-3, 2, 5], [-1, 2, 4], [1, 1, 1]).missing.tolist() == [False, True, True]
    with pytest.warns(sf.SurvformWarning, match="lower bound is above"):
        assert Surv([1, 5], [2, 4], type="interval2").missing.tolist() == [False, True]


def test_round_off_ties_a_start_with_a_stop():
    y = Surv([0, 0.3], [0.1 + 0.2, 1], [1, 0])._with_merged_ties()
    assert y.time[0] == y.start[1]


def test_dates_and_durations_take_the_unit():
    began = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-08"]))
    y = Surv(began + pd.Timedelta(days=14) - began, [1, 0], time_unit="weeks")
    assert (y.time.tolist(), y.unit) == ([2, 2], "weeks")
    y = Surv(began, began + pd.Timedelta(hours=12), [1, 0])
    assert (y.start.tolist(), y.time.tolist()) == ([18262, 18269], [18262.5, 18269.5])


def test_negative_values_need_to_be_asked_for():
    assert Surv([-1, 2], [1, 0], signed=True).time.tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2, 3], [0, 1, 2]), {}, "values 0, 1, 2.*censored="),
        (([1, 2], pd.Series(["alive", "dead"], name="s")), {}, "'alive', 'dead'.*censored="),
        (([1, -2], [1, 0]), {}, "negative in 1 row.*-2"),
        (([1, np.inf], [1, 0]), {}, "infinite"),
        (([1, 2], [1]), {}, "one value per row"),
        ((["1,5", "2"], [1, 0]), {}, "decimal="),
        ((pd.to_datetime(["2020-01-01"]), [1]), {}, "holds dates"),
        (([0], pd.to_datetime(["2020-01-01"]), [1]), {}, "in the same way"),
        (([1], [2]), {"type": "interval"}, "interval2"),
        (([1], [2], [4]), {"type": "interval"}, "values 4"),
        (([1], [1]), {"type": "rigth"}, "Choose from"),
        (([1], [1]), {"time_unit": "day"}, "Choose from"),
        ((np.ones((2, 2)), [1, 0]), {}, "one column"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(sf.DataError, match=message):
        Surv(*arguments, **options)


def test_a_mistyped_option_gets_the_nearest_one(sixteen):
    for call, meant in [
        (lambda: sf.Surv([1], [1], censor=0), "censored"),
        (lambda: sf.survsplit("Surv(time, status) ~ .", sixteen, 5, episod="k"), "episode"),
        (lambda: sf.tmerge(sixteen, sixteen, tsotp="time"), "tstop"),
        (lambda: sf.load("model", trust=True), "trusted"),
    ]:
        with pytest.raises(sf.DataError, match=f"Did you mean '{meant}'"):
            call()
