"""Values cross to R and back unchanged, and R's session is left as it was."""

import datetime
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import survform as sf
from survform.r import bridge


def is_in_r(value, code):
    return bridge.call(f"function(x) identical(x, {code})", value)[0]


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (pd.Series([1, None], dtype="Int64"), "c(1, NA)"),
        (pd.Series([0.1, np.nan, np.inf]), "c(0.1, NA, Inf)"),
        (pd.Series([1.5, None], dtype="double[pyarrow]"), "c(1.5, NA)"),
        (pd.Series([True, None], dtype="boolean"), "c(TRUE, NA)"),
        (pd.Series([True, None], dtype=object), "c(TRUE, NA)"),
        (pd.Series(["NA", None, "é"]), r'c("NA", NA, "\u00e9")'),
        (pd.Categorical(["b", None], ["b", "a"]), 'factor(c("b", NA), c("b", "a"))'),
        (pd.Categorical([2.0, 0.5], ordered=True), "ordered(c(2, 0.5))"),
        (pd.Series([datetime.date(2020, 2, 29), None]), 'as.Date(c("2020-02-29", NA))'),
        (pd.to_timedelta([36, None], unit="h"), 'as.difftime(c(1.5, NA), units = "days")'),
        (np.arange(6.0).reshape(2, 3), "rbind(c(0, 1, 2), c(3, 4, 5))"),
        (np.array([]), "numeric(0)"),
        ({"a": 1, "b": None}, "list(a = 1, b = NULL)"),
        (pd.DataFrame({"a b": [1.0]}, ["r"]), 'data.frame("a b" = 1, row.names = "r", check.names = FALSE)'),
    ],
)
def test_values_arrive_as_r_writes_them(value, code):
    assert is_in_r(value, code)


def test_arrays_come_back_with_shape_labels_and_gaps():
    code = "function() list(m = matrix(c(1:5, NA), 2, dimnames = list(NULL, letters[1:3])), s = c('u', NA))"
    found = bridge.quantities(bridge.call(code))
    np.testing.assert_array_equal(found["m"].values, [[1, 3, 5], [2, 4, np.nan]])
    assert found["m"].labels == (None, ["a", "b", "c"])
    assert found["s"].values.tolist() == ["u", None]


def test_text_sorts_as_in_en_us_only_during_a_call():
    from rpy2 import robjects

    sort = "sort(c('Treated', 'placebo', 'active'))"
    robjects.r("icuSetCollate(locale = 'ASCII')")
    assert list(bridge.call(f"function() {sort}")) == ["active", "placebo", "Treated"]
    assert list(robjects.r(sort)) == ["Treated", "active", "placebo"]


def test_an_error_in_r_is_ours():
    with pytest.raises(sf.SurvformError, match="R stopped: no good"):
        bridge.call("function() stop('no good')")


def test_a_missing_package_gets_the_install_step():
    with pytest.raises(sf.MissingDependencyError, match=r'install\.packages\("absent"\)'):
        bridge.require(["survival", "absent"])


def test_without_r_the_check_fails_with_the_install_step(tmp_path):
    environment = os.environ | {"R_HOME": str(tmp_path), "PATH": str(tmp_path)}
    command = [sys.executable, "-m", "validation.check", "datasets"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode != 0
    assert "conda install" in done.stderr
