"""What a fit holds between its passes."""

from types import SimpleNamespace

import dask
import psutil

from survform.partitioned.dataset import Dataset


def test_rows_that_do_not_fit_in_memory_are_held_only_by_a_cluster(parquet, client, monkeypatch):
    with dask.config.set(scheduler="sync"):
        data = Dataset.read("Surv(stop, status) ~ z", parquet, "coxph", ["right"])
        rows = data.frames.map(bool)
        assert data.keep(rows) is not rows
        monkeypatch.setattr("survform.partitioned.dataset.Parts.persist", lambda _: "held")
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
        assert data.keep(rows) is rows
    assert data.keep(rows) == "held"
    with dask.config.set(scheduler=client):
        assert data.keep(rows) == "held"
