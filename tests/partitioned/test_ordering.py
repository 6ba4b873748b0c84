"""However the rows are partitioned and ordered, a Cox fit equals the fit in memory."""

import warnings
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import survform as sf
from survform.cox.partitioned import PartitionedCox
from survform.partitioned import Parts, concordance, ordering
from survform.partitioned import times as time_axis

TIMES = {
    "untied": lambda times, rng: times,
    "coarse": lambda times, rng: np.ceil(times * 8) / 8,
    "heavy tie": lambda times, rng: np.where(rng.random(len(times)) < 0.7, 0.5, times),
    "round-off": lambda times, rng: np.ceil(times * 30) / 30 * (1 + 4e-13 * rng.integers(0, 4, len(times))),
}


def simulated(seed, times, n=240):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.integers(0, 2, n)
    stop = TIMES[times](0.1 + rng.exponential(np.exp(-x / 2 - z / 2)), rng)
    # Some rows enter at 0, some just as another stops, and the rest anywhere.
    start = np.choose(rng.integers(0, 3, n), [0 * stop, rng.permutation(stop), stop * rng.random(n)])
    columns = {"start": np.where(start < 0.99 * stop, start, 0), "stop": stop, "event": rng.random(n) < 0.7}
    groups = {"s": rng.integers(0, 3, n), "set": rng.integers(0, 30, n), "site": rng.integers(0, 25, n)}
    groups["gaps"] = np.where(rng.random(n) < 0.1, np.nan, groups["site"])
    weights = {"count": rng.integers(1, 4, n), "w": rng.uniform(0.5, 2, n)}
    return pd.DataFrame(columns | {"x": x, "z": z} | groups | weights)


def split(data, cuts):
    pieces = [data[first:end] for first, end in pairwise([0, *sorted(cuts), len(data)])]
    return dd.from_map(lambda k: pieces[k], range(len(pieces)), meta=data[:0])


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    times=st.sampled_from(list(TIMES)),
    left=st.sampled_from(["stop, event", "start, stop, event"]),
    right=st.sampled_from(["x + z", "z", "x + offset(w)", "z + offset(300 * s) + strata(s)"]),
    more=st.sampled_from(["", " + strata(set)", " + cluster(site)", " + cluster(gaps)"]),
    options=st.fixed_dictionaries(
        {
            "ties": st.sampled_from(["efron", "breslow"]),
            "weights": st.sampled_from([None, "count", "w"]),
            "subset": st.sampled_from([None, "site > 3"]),
        }
    ),
    sorted_by=st.sampled_from(["w", "stop", "s", "event"]),
    cuts=st.lists(st.integers(0, 240), max_size=4),
    sizes=st.tuples(st.sampled_from([0, 0, 0, 1000]), st.integers(40, 300), st.integers(50, 300)),
)
def test_any_partitioning_gives_the_fit_in_memory(
    seed, times, left, right, more, options, sorted_by, cuts, sizes
):
    data, formula = simulated(seed, times).sort_values(sorted_by), f"Surv({left}) ~ {right}{more}"
    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="sync"), warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.SurvformWarning)
        patch.setattr(ordering, "MOST_KNOTS", sizes[0])
        patch.setattr(ordering, "RANGE_ROWS", sizes[1])
        patch.setattr(concordance, "BAND_ROWS", sizes[2])
        patch.setattr(time_axis, "_BATCH", 2)
        found, expected = (sf.coxph(formula, rows, **options) for rows in (split(data, cuts), data))
        assert str(found) == str(expected)
        assert_allclose(found.params, expected.params, rtol=1e-8, atol=1e-11)
        assert_allclose(found.cov_params(), expected.cov_params(), rtol=1e-8)
        assert_allclose(found.tests["chisq"], expected.tests["chisq"], rtol=1e-8, atol=1e-9)
        assert found.concordance._state() == pytest.approx(expected.concordance._state(), rel=1e-8, abs=1e-6)
        used = data if options["subset"] is None else data.query(options["subset"])
        curves = (fit.predict_survival(used, [0.3, 0.5, 1, 50], extend="hazard") for fit in (found, expected))
        assert_allclose(*curves, rtol=1e-7, atol=1e-12)
        assert_allclose(found._steps.time, expected._steps.time, rtol=0)


def problem(data, monkeypatch, range_rows):
    monkeypatch.setattr(ordering, "MOST_KNOTS", 0)
    monkeypatch.setattr(ordering, "RANGE_ROWS", range_rows)
    rows = dd.from_pandas(data, npartitions=8)
    return PartitionedCox(
        "Surv(stop, event) ~ x + z", rows, "efron", None, id=None, weights=None, weight_type="auto"
    )


def test_a_heavy_tie_swells_no_partition(monkeypatch):
    parts = problem(simulated(0, "heavy tie", 4000), monkeypatch, 500).ordered.parts
    sizes = parts.collect(lambda rows: len(rows.exog))
    assert sum(sizes) == 4000 and max(sizes) < 1200


def test_an_iterations_traffic_does_not_grow_with_the_times(monkeypatch):
    import cloudpickle

    reduce, traffic = Parts.reduce, []

    def measured(self, work, merge):
        traffic[-1] += sum(map(len, map(cloudpickle.dumps, [work, *self.collect(work)])))
        return reduce(self, work, merge)

    for n in (1000, 20_000):
        model = problem(simulated(0, "untied", n), monkeypatch, n // 4)
        traffic.append(0)
        with monkeypatch.context() as patch:
            patch.setattr(Parts, "reduce", measured)
            model.evaluate(np.array([0.5, 0.5]))
    assert 0 < traffic[1] < 1.1 * traffic[0]


def test_a_cluster_is_one_whether_a_partition_holds_it_as_integers_or_as_floats():
    data = simulated(1, "coarse")
    pieces = [data[:100].astype({"site": float}), data[100:]]
    rows = dd.from_map(lambda k: pieces[k], [0, 1], meta=data[:0], enforce_metadata=False)
    found, expected = (sf.coxph("Surv(stop, event) ~ x", each, cluster="site") for each in (rows, data))
    assert str(found) == str(expected)


@pytest.mark.parametrize("label", ["other", 10**25])
def test_a_cluster_is_refused_if_only_some_partitions_hold_it_as_numbers(label):
    data = simulated(1, "coarse").astype({"site": object})
    data.loc[0, "site"] = label
    with dask.config.set({"dataframe.convert-string": False}), pytest.raises(sf.DataError, match="astype"):
        sf.coxph("Surv(stop, event) ~ x", split(data, [100]), cluster="site")
