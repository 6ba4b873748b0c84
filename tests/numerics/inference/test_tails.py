import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from survform.numerics.inference.tails import chi_squared_pvalue, student_pvalue


@given(st.floats(0, 1400), st.integers(1, 120))
def test_the_chi_squared_tail_keeps_its_digits(statistic, df):
    assert chi_squared_pvalue(statistic, df) == pytest.approx(
        stats.chi2.sf(statistic, df), rel=1e-11, abs=1e-300
    )


def test_the_normal_tail_keeps_its_digits():
    z = np.array([0, -1.96, 8, 37, np.inf, np.nan])
    assert_allclose(student_pvalue(z, None), 2 * stats.norm.sf(np.abs(z)), rtol=1e-12)
