"""Large jobs keep within the process's means, and leave its settings and its log as they were."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dask.dataframe as dd
import proclimits
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import survform as sf
from survform.numerics.arrays import blocks


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def threaded_blas():
    """Two BLAS threads, set by a thread that then ends, so that any other may change the number."""
    blocks._blas.cache_clear()
    with ThreadPoolExecutor(1) as pool:
        before = pool.submit(threadpool_limits, 2, "blas").result()
    if blas_threads() != {2}:
        pytest.skip("This BLAS has no limit for the whole process.")
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(before.restore_original_limits).result()


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_blas_is_restored_whichever_thread_ends_first(threaded_blas, leaving):
    limits = [blocks.single_blas_thread(), blocks.single_blas_thread()]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        pools = (first, second)
        for pool, limit in zip(pools, limits, strict=True):
            pool.submit(limit.__enter__).result()
            assert blas_threads() == {1}
        for k in leaving:
            pools[k].submit(limits[k].__exit__, None, None, None).result()
        assert blas_threads() == {2}


def test_blas_is_restored_after_fits_in_threads_and_on_dask(threaded_blas, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 200)
    lung, formula = sf.datasets.load("lung"), "Surv(time, status) ~ age + sex"
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(sf.coxph, [formula] * 6, [lung] * 6))
        assert blas_threads() == {2}
    sf.coxph(formula, dd.from_pandas(lung, npartitions=4))
    assert blas_threads() == {2}


linux = pytest.mark.skipif(sys.platform != "linux", reason="It sets a limit of Linux's.")


@pytest.fixture
def cores(monkeypatch):
    monkeypatch.delenv("SURVFORM_THREADS", raising=False)
    blocks._cores.cache_clear()
    yield
    blocks._cores.cache_clear()


@linux
def test_threads_keep_to_the_affinity(cores):
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(before)])
    try:
        assert blocks.threads() == 1
    finally:
        os.sched_setaffinity(0, before)


def test_threads_keep_to_a_containers_quota(cores, monkeypatch):
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 0.5)
    assert blocks.threads() == 1


def test_a_request_past_a_containers_memory_is_refused(monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(available=4e8))
    blocks.check_memory(1.9e8, "This", "")
    with pytest.raises(sf.TooLargeError, match=r"0\.3 GB, and the limit is 0\.2 GB"):
        blocks.check_memory(3e8, "This", "")


@linux
def test_a_request_past_ulimit_is_refused():
    script = """
import resource, numpy, psutil, survform as sf
lung = sf.datasets.load("lung")
fit, rows = sf.coxph("Surv(time, status) ~ age", lung), lung.sample(10_000, replace=True)
for kind, used in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (getattr(psutil.Process().memory_info(), used) + 400_000_000, before[1]))
    try:
        fit.predict_survival(rows, numpy.linspace(1, 1000, 10_000))
    except sf.TooLargeError as error:
        print(error)
    resource.setrlimit(kind, before)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.count("the limit is 0.2 GB") == 2, done.stderr


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(("stream", "shown"), [(Terminal, True), (Notebook, True), (io.StringIO, False)])
def test_a_progress_bar_shows_only_where_someone_watches(monkeypatch, stream, shown):
    monkeypatch.setattr(blocks, "PATIENCE", -1)
    monkeypatch.setattr(sys, "stderr", stream())
    assert list(blocks.progress(range(4), "Counting", 4)) == [0, 1, 2, 3]
    written = sys.stderr.getvalue()
    assert "Counting" in written if shown else not written


def test_a_progress_bar_is_silent_in_a_logger_and_without_a_stream(monkeypatch):
    monkeypatch.setattr(blocks, "PATIENCE", -1)
    lines = []
    for stream in (SimpleNamespace(write=lines.append, flush=list), None):
        monkeypatch.setattr(sys, "stderr", stream)
        assert list(blocks.progress(range(4), "Counting", 4)) == [0, 1, 2, 3]
    assert not lines
