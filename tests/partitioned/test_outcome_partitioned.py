"""The guards on the outcome judge a Dask frame as they judge the same rows in memory."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import survform as sf


@pytest.fixture(scope="module")
def accounts():
    """Sorted by status, so that no partition is like the whole."""
    row = np.arange(120)
    data = pd.DataFrame({"time": 1.0 + row * 7 % 31, "x": np.sin(row), "left": row < 60, "CNSR": row // 60})
    data["began"] = pd.Timestamp("2020-01-01")
    data["ended"] = data.began + pd.to_timedelta(data.time, "D")
    data["reason"] = np.select([row < 60, row < 90], ["churned", "moved"], "stayed")
    data["state"] = pd.Categorical.from_codes(data.left.astype(int), ["none", "churned"])
    return data


def verdict(formula, data, subset):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = sf.coxph(formula, data, subset=subset)
        except sf.DataError as error:
            return f"Refused: {error}"
    events = next(line for line in str(fit).splitlines() if line.startswith("Events"))
    return " ".join([f"{fit.llf:.6f}", events, *sorted(str(each.message) for each in caught), "Fitted."])


@pytest.mark.parametrize(
    ("left", "column", "lost", "subset", "expected"),
    [
        ("time, CNSR", "x", slice(0), None, "Refused: In CDISC"),
        ("time, state", "state", slice(0, 5), None, "'churned') Fitted"),
        ("time, state", "state", slice(60, 120), None, "Refused: The status 'state' is missing in 60 rows"),
        ('time, state, censored = "none"', "state", slice(60, 120), None, "Refused: The status 'state'"),
        ("time, left", "time", slice(60, 120), None, "Refused: 'time' is missing for 60 of the 60"),
        ("time, left", "time", slice(60, 80), None, "missing for 20 of the 60"),
        ("time, left", "time", slice(50, 70), None, "is true) Fitted"),
        ("time, left", "time", slice(60, 120), "!is.na(time)", "is true) Fitted"),
        ("ended - began, left", "ended", slice(90, 120), None, "'ended' is missing for 30 of the 60"),
        ('time, reason == "churned"', "reason", slice(60, 120), None, "It is missing in 60 rows"),
        ('time, reason == "churned"', "x", slice(0), None, "(censored: 'moved', 'stayed')"),
        ('time, reason != "active"', "x", slice(0), None, "Every row used is an event"),
        ('time, reason == "gone"', "x", slice(0), None, "no events"),
    ],
)
def test_the_whole_is_judged_and_not_each_partition(accounts, left, column, lost, subset, expected):
    data, formula = accounts.copy(), f"Surv({left}) ~ x"
    data.loc[data.index[lost], column] = None
    found = verdict(formula, dd.from_pandas(data, npartitions=4), subset)
    assert expected in found
    assert found == verdict(formula, data, subset)
