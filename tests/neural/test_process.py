"""Training in a process that forks, or that tries many shapes."""

import multiprocessing
import sys
import warnings
from functools import lru_cache
from pathlib import Path

import pytest

import survform as sf

DATA = sf.simulate.cox(100, coef=[0.8], seed=0)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def fit(**options):
    return sf.nmtlr("Surv(time, event) ~ x1", DATA, epochs=1, **options).llf


def test_a_fork_after_a_fit_is_refused_at_once():
    fit()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pool = multiprocessing.get_context("fork").Pool(1)
    with pool, pytest.raises(sf.UnsupportedError, match="spawn"):
        pool.apply_async(fit).get(timeout=60)


def test_loops_that_leave_the_cache_give_their_code_back(monkeypatch):
    from survform.neural import compiled

    def code_maps(units):
        fit(hidden=units, ensemble=1)
        return Path("/proc/self/maps").read_text().count(" r-xp ")

    monkeypatch.setattr(compiled, "_shelf", lru_cache(maxsize=2)(compiled._shelf.__wrapped__))
    first, _, third = map(code_maps, (2, 3, 4))
    # Each shape takes about 30.
    assert third - first < 15
