"""Large jobs keep within the process's means, and leave its settings and its log as they were."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dask.dataframe as dd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import survform as sf
from survform.numerics import blocks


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
