"""Effects at several values of another column, and constraints on coefficients that share a name."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import survform as sf


@pytest.fixture(scope="module")
def rotterdam():
    data = sf.datasets.load("rotterdam")
    return sf.coxph("Surv(dtime, death) ~ hormon * age + nodes", data), data


def test_each_value_in_at_has_its_own_ratio(rotterdam):
    fit, data = rotterdam
    found = fit.effect("hormon", data, values=[1], reference=0, at={"age": [40, 70]})
    assert found.index.tolist() == [(40, 1), (70, 1)]
    assert found.estimate.round(2).tolist() == [0.88, 1.05]
    for age in (40, 70):
        assert_allclose(
            found.loc[age].iloc[:, 1:], np.exp(fit.t_test(f"hormon + {age} * hormon:age").conf_int())
        )
    with pytest.raises(sf.DataError, match="no value for 'age'"):
        fit.effect("hormon", data, at={"age": []})


def test_several_lists_are_crossed_and_each_curve_is_drawn(rotterdam):
    fit, data = rotterdam
    ax = fit.plot_effect("age", data, at={"hormon": (0, 1), "nodes": np.array([3])})
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "hormon=0, nodes=3",
        "hormon=1, nodes=3",
    ]
    assert_allclose(ax.lines[2].get_ydata(), fit.effect("age", data, at={"hormon": 1}).estimate)
    plt.close(ax.figure)


def test_a_name_that_two_coefficients_share_is_refused_only_where_it_is_used(sixteen):
    fit = sf.coxph("Surv(time, status) ~ g + gB + x", sixteen.assign(gB=sixteen.entry))
    assert fit.params.index.tolist() == ["gB", "gB", "x"]
    for test in (fit.t_test, fit.wald_test):
        for constraint in ("gB = 0", ["x = 0", "gB = 1"], {"gB": 0}):
            with pytest.raises(sf.DataError, match="Several coefficients are named 'gB'"):
                test(constraint)
    assert_allclose(fit.t_test("x = 0").pvalue, fit.pvalues.x)
    assert_allclose(fit.t_test(np.eye(3)).pvalue, fit.pvalues)
