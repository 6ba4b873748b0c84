import warnings

import numpy as np
import pandas as pd
import pytest

from survform.partitioned import concordance, ordering


@pytest.fixture(scope="package")
def frame():
    """Sorted by a text column, so that each partition lacks levels; its first partition has no complete row."""
    rng, n = np.random.default_rng(0), 3000
    x, group = rng.normal(size=n), np.sort(rng.choice(["a", "b", "c"], n))[::-1]
    stop = np.ceil(rng.exponential(40 * np.exp(-x / 2 - (group == "b")))) + 3
    x[:650] = np.nan
    columns = {"start": rng.integers(0, 4, n) / 10, "stop": stop * 0.1, "status": 1 + (rng.random(n) < 0.7)}
    extra = {"s": rng.integers(0, 4, n), "z": rng.integers(0, 2, n), "w": rng.uniform(0.5, 2, n)}
    data = pd.DataFrame(columns | {"x": x, "group": group, "fine": rng.exponential(size=n)} | extra)
    data.loc[::2, "stop"] = stop[::2] / 10  # The same times, but for round-off.
    return data.assign(site=rng.integers(0, 40, n))


@pytest.fixture
def shuffled(monkeypatch):
    """Several ranges of time and bands of risk, even in a few thousand rows."""
    monkeypatch.setattr(ordering, "MOST_KNOTS", 0)
    monkeypatch.setattr(ordering, "RANGE_ROWS", 700)
    monkeypatch.setattr(concordance, "BAND_ROWS", 700)


@pytest.fixture(params=[0, 10_000], ids=["shuffled", "in place"])
def small_ranges(request, monkeypatch, shuffled):
    """The same, and then with few enough event times for the rows to stay where they are."""
    monkeypatch.setattr(ordering, "MOST_KNOTS", request.param)


@pytest.fixture(scope="package")
def parquet(frame, tmp_path_factory):
    import dask.dataframe as dd

    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(frame, npartitions=5).to_parquet(folder)
    return dd.read_parquet(folder)


@pytest.fixture
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with warnings.catch_warnings():
        # Even without a dashboard the scheduler tries its usual port, which another cluster may hold.
        warnings.filterwarnings("ignore", "Port 8787 is already in use")
        warnings.filterwarnings("ignore", "unclosed <socket", ResourceWarning)
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client
