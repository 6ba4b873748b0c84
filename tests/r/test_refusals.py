"""What crosscheck and to_r refuse, which they do before they need R."""

import sys

import numpy as np
import pytest

import survform as sf
from survform.r import bridge

PLAIN = "Surv(time, event) ~ x"
CAUSES = "Surv(time, event * (1 + z), censored = 0)"


@pytest.mark.parametrize(
    ("fit", "words"),
    [
        (lambda d: sf.coxph("Surv(time, event) ~ q(x)", d, context={"q": np.abs}), "Python function 'q'"),
        (lambda d: sf.coxph("Surv(time, event) ~ tt(x)", d, tt=np.multiply), r"tt\(x\)"),
        (lambda d: sf.coxph(PLAIN, d, engine="formulaic"), "formulaic"),
        (lambda d: sf.CoxPH(sf.Surv(d.time, d.event), d[["x"]]).fit(), "matrix"),
        (lambda d: sf.mtlr(PLAIN, d, smooth=1, weights="w"), "weights or smooth"),
        (lambda d: sf.survdiff("Surv(entry, time, event) ~ z", d), "start-stop"),
        (lambda d: sf.crr(f"{CAUSES} ~ x", d, weights="w"), "weights in the censoring curve"),
        (lambda d: sf.crr(f"{CAUSES} ~ scale(x)", d), r"of scale\(x\)"),
        (lambda d: sf.coxph(PLAIN, d).survfit(), "cannot be refitted"),
    ],
)
@pytest.mark.parametrize("function", ["crosscheck", "to_r"])
def test_what_r_lacks_is_refused_by_name(function, fit, words, small):
    with pytest.raises(sf.UnsupportedError, match=words):
        getattr(sf, function)(fit(small), small)


def test_other_data_is_refused(small):
    with pytest.raises(sf.DataError, match="13 rows, but the fit was given 14"):
        sf.crosscheck(sf.coxph(PLAIN, small), small[1:])


def test_row_values_from_the_context_must_be_a_column(small):
    fit = sf.coxph("Surv(time, event) ~ extra", small, context={"extra": small.x.to_numpy()})
    with pytest.raises(sf.DataError, match="'extra', which the data lacks"):
        sf.crosscheck(fit, small)


def test_without_rpy2_the_install_step_is_given(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "rpy2", None)
    bridge._interface.cache_clear()
    bridge._function.cache_clear()
    with pytest.raises(sf.MissingDependencyError, match=r'pip install "\.\[r\]"'):
        sf.crosscheck(sf.coxph(PLAIN, small), small)
