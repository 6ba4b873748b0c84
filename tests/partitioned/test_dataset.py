"""What a fit reads, and what it holds between its passes."""

import gc
import os
import tempfile

import dask.dataframe as dd
import numpy as np
import pytest

import survform as sf
from survform.partitioned import parts
from survform.partitioned.dataset import Dataset


def test_the_local_scheduler_holds_in_files_what_does_not_fit_in_memory(
    frame, parquet, shuffled, monkeypatch, tmp_path
):
    formula = "Surv(start, stop, status) ~ x + group"
    expected = sf.coxph(formula, frame)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    data = Dataset.read(formula, parquet, "coxph", ["counting"])
    assert not list(tmp_path.glob("survform*/*"))
    monkeypatch.setattr(parts, "free_memory", lambda: 1000)
    data = Dataset.read(formula, parquet, "coxph", ["counting"])
    assert list(tmp_path.glob("survform*/*"))
    assert str(sf.coxph(formula, parquet)) == str(expected)
    del data
    gc.collect()
    assert not list(tmp_path.glob("survform*"))


@pytest.mark.parametrize("model", [sf.coxph, sf.mtlr])
def test_the_source_is_read_once(frame, model):
    reads = []
    rows = dd.from_map(lambda _: reads.append(1) or frame, [0], meta=frame.iloc[:0])
    assert model("Surv(stop, status) ~ z", rows).nobs == len(frame) and len(reads) == 1


def test_a_lost_partition_may_come_back_in_another_order_but_not_with_other_rows(frame, client):
    def read(change):
        rows = dd.from_map(lambda _: change(frame, np.random.default_rng()), [0], meta=frame.iloc[:0])
        return Dataset.read("Surv(stop, status) ~ z + group", rows, "coxph", ["right"]).frames

    reordered = read(lambda rows, rng: rows.sample(frac=1, random_state=rng).assign(w=rng.random()))
    resampled = read(lambda rows, rng: rows.sample(frac=1, replace=True, random_state=rng))
    relabelled = read(lambda rows, rng: rows.assign(z=rng.permutation(rows["z"])))
    for process in client.run(os.getpid).values():
        os.kill(process, 9)
    assert reordered.collect(lambda part: len(part.response)) == [3000]
    for frames in (resampled, relabelled):
        with pytest.raises(sf.DataError, match="other rows"):
            frames.collect(lambda part: len(part.response))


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
    assert wide.shape[1] == 103 and seen == {"stop", "status", "z", "v7", "group", "w", "s"}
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
