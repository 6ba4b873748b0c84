"""The likelihood's terms and the restricted means, against finite differences, SciPy and quadrature."""

import numpy as np
import pytest
from scipy import integrate, stats

from survform.aft.contributions import ScaledResponse, contributions
from survform.aft.distributions import DISTRIBUTIONS, ParametricCurves
from survform.aft.laws import ExtremeValue, Logistic, Normal

LAWS = [(ExtremeValue(), stats.gumbel_l), (Logistic(), stats.logistic), (Normal(), stats.norm)]
LOWER = np.array([0.3, 1.0, -np.inf, -2.0, 0.5, -0.2, 0.4, -np.inf])
UPPER = np.array([0.3, np.inf, -0.5, -1.0, 1.5, 0.6, 0.4 + 1e-9, np.inf])


def terms(law, location, log_scale, lower=LOWER, upper=UPPER):
    outcomes = ScaledResponse.from_bounds(lower, upper)
    return np.array(contributions(law, outcomes, np.full(len(lower), location), np.array([log_scale])))


@pytest.mark.parametrize(("law", "reference"), LAWS)
def test_each_kind_of_row_has_its_probability(law, reference):
    known = reference(0.2, 0.7)
    with np.errstate(divide="ignore"):
        expected = np.log(known.cdf(UPPER) - known.cdf(LOWER))
    expected[0] = known.logpdf(0.3)
    expected[6] = known.logpdf(0.4 + 5e-10) + np.log(UPPER[6] - LOWER[6])
    np.testing.assert_allclose(terms(law, 0.2, np.log(0.7))[0], expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("law", [law for law, _ in LAWS])
@pytest.mark.parametrize("location", [0.2, -4.0, 25.0])
def test_derivatives_equal_finite_differences(law, location):
    step, at = 1e-5, terms(law, location, -0.3)
    by_location = (terms(law, location + step, -0.3) - terms(law, location - step, -0.3)) / (2 * step)
    by_scale = (terms(law, location, step - 0.3) - terms(law, location, -step - 0.3)) / (2 * step)
    expected = [by_location[0], by_location[1], by_scale[0], by_scale[3], by_scale[1]]
    np.testing.assert_allclose(at[1:], expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(("law", "reference"), LAWS)
def test_far_tails_keep_their_digits(law, reference):
    z = np.array([-600.0, -40, -5, 0, 5, 40, 250])
    np.testing.assert_allclose(law.log_survival(z).value, reference.logsf(z), rtol=1e-12)
    np.testing.assert_allclose(law.log_cdf(z).value, reference.logcdf(z), rtol=1e-12, atol=1e-16)
    np.testing.assert_allclose(law.inverse_cumhaz(law.cumhaz(z[2:])), z[2:], rtol=1e-9, atol=1e-15)
    far = terms(law, 0.0, 0.0, np.array([60.0, -np.inf, -900, 1e6]), np.array([61.0, -1e6, -800, np.inf]))
    assert np.isfinite(far).all()
    assert (far[2] <= 0).all()
    assert far[0, 0] == pytest.approx(
        reference.logsf(60) + np.log(-np.expm1(np.diff(reference.logsf([60, 61]))))[0]
    )


@pytest.mark.parametrize("law", [law for law, _ in LAWS])
def test_the_likeliest_interval_has_no_slope(law):
    width = np.array([0.01, 1.0, 6.0])
    start = law.best_start(width)
    np.testing.assert_allclose(terms(law, 0.0, 0.0, start, start + width)[1], 0, atol=1e-11)


@pytest.mark.parametrize("dist", ["weibull", "lognormal", "loglogistic", "gaussian", "logistic"])
@pytest.mark.parametrize("scale", [0.3, 1.0, 2.0, 3.7])
@pytest.mark.parametrize(("start", "stop"), [(0.0, 0.5), (1.0, 30.0), (60.0, 90.0)])
def test_restricted_means_equal_the_area_under_the_curve(dist, scale, start, stop):
    curves = ParametricCurves(DISTRIBUTIONS[dist], np.array([[1.0]]), np.array([[scale]]))

    def cumhaz(time):
        return curves.cumhaz(np.array([[time]]))[0, 0]

    breaks = start + (stop - start) * np.logspace(-6, -1, 6)
    area = integrate.quad(
        lambda t: np.exp(cumhaz(start) - cumhaz(t)), start, stop, points=breaks, epsrel=1e-9
    )[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        assert curves.area(np.array([start]), stop)[0] == pytest.approx(area, rel=1e-7)
