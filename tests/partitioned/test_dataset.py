"""What a fit reads, and what it holds between its passes."""

from itertools import count
from types import SimpleNamespace

import dask
import dask.dataframe as dd
import numpy as np
import psutil
import pytest

import survform as sf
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


def changing(frame, change, after):
    """A Dask frame of one partition, which ``change`` alters once it has been read ``after`` times."""
    reads = count()

    def read(_):
        return frame if (seed := next(reads)) < after else change(frame, np.random.default_rng(seed))

    return dd.from_map(read, [0], meta=frame.iloc[:0])


@pytest.mark.parametrize("model", [sf.coxph, sf.mtlr])
@pytest.mark.parametrize("after", [1, 3, 5])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows, rng: rows.sample(frac=1, replace=True, random_state=rng),
        lambda rows, rng: rows.assign(z=rng.permutation(rows["z"])),
    ],
)
def test_a_source_that_changes_between_reads_is_refused(frame, model, change, after):
    with pytest.raises(sf.DataError, match=r"other rows.*persist\(\)"):
        model("Surv(stop, status) ~ z", changing(frame, change, after))


def test_the_order_of_rows_and_unused_columns_may_change_and_a_persisted_source_is_read_once(frame):
    formula = "Surv(stop, status) ~ z + group"
    expected = sf.coxph(formula, frame).params.tolist()
    shuffled = changing(
        frame, lambda rows, rng: rows.sample(frac=1, random_state=rng).assign(w=rng.random()), 1
    )
    assert sf.coxph(formula, shuffled).params.tolist() == pytest.approx(expected)
    held = changing(frame, lambda rows, rng: rows.sample(frac=0.5, random_state=rng), 1).persist()
    assert sf.coxph(formula, held).params.tolist() == pytest.approx(expected)


def test_only_the_formulas_columns_of_a_wide_file_are_read(frame, tmp_path, monkeypatch):
    import pyarrow.parquet

    wide = frame.join(frame[["fine"] * 93].set_axis([f"v{k}" for k in range(93)], axis=1))
    wide.to_parquet(tmp_path / "wide.parquet")
    rows, read, seen = dd.read_parquet(tmp_path / "wide.parquet"), pyarrow.parquet.ParquetFile.read, set()

    def spy(*args, **options):
        table = read(*args, **options)
        seen.update(table.column_names)
        return table

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "read", spy)
    options = {"weights": "w", "subset": "s > least", "context": {"least": 0}}
    formula = "Surv(stop, status) ~ z + v7 + strata(group)"
    fit = sf.coxph(formula, rows, **options)
    assert wide.shape[1] == 102 and seen == {"stop", "status", "z", "v7", "group", "w", "s"}
    assert fit.params.tolist() == pytest.approx(sf.coxph(formula, wide, **options).params.tolist())
    seen.clear()
    fit.predict_survival(rows, [1], given="start").compute()
    assert {"z", "v7", "group", "start"} <= seen <= {"z", "v7", "group", "start", "stop", "status"}
    with pytest.raises(sf.FormulaError, match="Did you mean 'group'"):
        sf.coxph("Surv(stop, status) ~ gruop", rows)


def test_the_warnings_of_the_partitions_are_given_once(frame):
    data = frame.assign(start=frame["start"].mask(frame.index.isin([5, 1100, 1101]), frame["stop"]))
    rows = dd.from_pandas(data, npartitions=3)
    with pytest.warns(sf.DataWarning, match="^In one partition: 1 row.* 1 more gave") as caught:
        fit = sf.coxph("Surv(start, stop, status) ~ z", rows)
    assert len(caught) == 1 and fit.nobs == len(frame) - 3
