"""A value means in a formula what it means in the library that holds it."""

import decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from survform.formula import as_frame
from survform.formula.design.serialize import design_state, restore_design
from survform.numerics.arrays.precision import as_float64, exact_sum

each_back_end = pytest.mark.parametrize(
    "held",
    [
        lambda data: data,
        lambda data: pyarrow.Table.from_pandas(data).to_pandas(types_mapper=pd.ArrowDtype),
        pyarrow.Table.from_pandas,
        polars.from_pandas,
        lambda data: as_frame(polars.from_pandas(data)),
        lambda data: {name: list(column.array) for name, column in data.items()},
    ],
    ids=["pandas", "arrow-backed", "arrow", "polars", "polars as a frame", "lists"],
)


@pytest.fixture
def typed(lung):
    return lung.assign(cr=np.resize([0.8, 1.0, 1.2, 1.4, 1.2, 0.7], 228))


@pytest.fixture
def single(typed):
    return typed.astype({"cr": np.float32})


@each_back_end
@pytest.mark.parametrize(
    "right",
    [
        "I(cr > 1.2) + I(cr == 0.7) + I(cr %in% c(0.8, 1.4)) + I(10 * cr <= 12) + I(cr >= median(cr))",
        "cut(cr, c(0, 0.8, 1.2, 2)) + findInterval(cr, c(0.7, 1.4)) + pmin(cr, 1.2)",
        "factor(cr) + factor(cr, levels = c(1.2, 0.7, 0.8, 1, 1.4)) + strata(cr)",
    ],
)
def test_float32_is_read_as_it_was_typed(frame_of, typed, single, held, right):
    expected, frame = frame_of(right, typed), frame_of(right, held(single))
    assert frame.design.column_names == expected.design.column_names
    assert frame.design.strata_names == expected.design.strata_names
    assert_array_equal(frame.exog.dense(), expected.exog.dense())
    assert_array_equal(expected.design.transform(held(single)).exog, expected.exog.dense())
    restored = restore_design(design_state(frame.design))
    for new in (typed, single.astype({"cr": float}), single.astype({"cr": "Float32"})):
        assert_array_equal(restored.transform(new).exog, expected.exog.dense())
    assert_array_equal(restored.transform(single.iloc[2]).exog, expected.exog.dense()[2:3])


@pytest.mark.parametrize("engine", ["r", "formulaic", "patsy"])
@pytest.mark.parametrize("limit", [1.2, 0.7, np.float32(1.2), float(np.float32(1.2)), float(np.float32(0.7))])
def test_float32_compares_as_in_pandas(frame_of, single, engine, limit):
    options = {"engine": engine, "context": {"limit": limit}}
    frame = frame_of("I(1 * (cr > limit)) + I(1 * (cr >= limit))", single, **options)
    assert_array_equal(frame.exog.dense().T, [single["cr"] > limit, single["cr"] >= limit])
    assert_array_equal(
        frame_of("age", single, subset="cr > limit", **options).index, single.index[single["cr"] > limit]
    )


@pytest.mark.parametrize("engine", ["formulaic", "patsy"])
def test_float32_levels_in_python_s_engines(frame_of, typed, single, engine):
    expected = frame_of("C(cr)", typed, engine=engine).design.column_names
    for data in (single, single.astype({"cr": "category"})):
        assert frame_of("C(cr)", data, engine=engine).design.column_names == expected


def test_float32_times_and_matrices(sixteen):
    tenths = sixteen.assign(time=sixteen["time"] / 10)
    narrow = tenths.astype({"time": np.float32, "x": np.float32})
    expected = sf.survfit("Surv(time, status) ~ 1", tenths).survival_at(tenths["time"])
    for times in (tenths["time"], narrow["time"]):
        assert_array_equal(sf.survfit("Surv(time, status) ~ 1", narrow).survival_at(times), expected)
    y = sf.Surv(narrow["time"], narrow["status"])
    assert_array_equal(y.time, tenths["time"])
    assert_allclose(sf.CoxPH(y, narrow[["x"]].to_numpy()).fit().params, 1.2205666, atol=1e-6)


def test_any_six_digits_come_back_from_float32_and_no_order_changes():
    random = np.random.default_rng(0)
    digits, powers = random.integers(-999_999, 999_999, 20_000), random.integers(0, 16, 20_000)
    decimals = digits / 10.0**powers
    assert_array_equal(as_float64(decimals.astype(np.float32)), decimals)
    neighbours = np.unique(random.integers(0, 0x7F7FFF00, 2_000)[:, None] + np.arange(20))
    values = np.append(neighbours.astype(np.int32).view(np.float32), np.float32(np.inf))
    assert (np.diff(as_float64(values)) > 0).all()
    assert_array_equal(as_float64(values).astype(np.float32), values)


@pytest.fixture
def keyed(lung):
    keys = pd.Series(123456789012345001 + np.arange(228) // 2, dtype="Int64")
    return lung.assign(key=keys.where(lung.index != 5), other=keys + lung.index % 2)


@each_back_end
def test_long_ids_with_a_missing_value_stay_apart(frame_of, keyed, held):
    data = held(keyed)
    frame = frame_of("age + strata(key) + cluster(key)", data)
    assert (frame.sampling.n_units, frame.design.n_strata, frame.n_dropped) == (114, 114, 1)
    assert frame.design.strata_names[1] == "key=123456789012345002"
    assert_array_equal(frame.design.transform(data).strata[frame.rows], frame.strata)
    key = keyed["key"]
    for subset, expected in [
        ("key == 123456789012345002", key == 123456789012345002),
        ("key > 123456789012345100", key > 123456789012345100),
        (
            "key %in% c(7, 123456789012345003, 123456789012345004)",
            key.isin([123456789012345003, 123456789012345004]),
        ),
        ("key < max(key, na.rm = TRUE)", key < key.max()),
        ("key == other", key == keyed["other"]),
        ("key %% 2 == 0", key % 2 == 0),
        ("ifelse(is.na(key), other, key) - other == 0", key.fillna(keyed["other"]) == keyed["other"]),
    ]:
        assert_array_equal(frame_of("age", data, subset=subset).rows, np.flatnonzero(expected.fillna(False)))


@pytest.mark.parametrize("convert", [decimal.Decimal, lambda key: key + 2**63, lambda key: key + 10**25])
def test_long_ids_of_other_types(frame_of, keyed, convert):
    keys = pd.Series([None if key is pd.NA else convert(int(key)) for key in keyed["key"]], dtype=object)
    assert frame_of("age", keyed.assign(key=keys), id="key").sampling.n_units == 114


def test_long_ids_that_floats_have_already_merged_are_shown(frame_of, keyed):
    with pytest.warns(sf.DataWarning, match="'key'.*may have merged.*Int64"):
        frame_of("cluster(key)", keyed.astype({"key": float}))


@each_back_end
@pytest.mark.parametrize("engine", ["r", "patsy"])
def test_bytes_are_text(frame_of, sixteen, held, engine):
    data = held(sixteen.assign(g=sixteen["g"].str.encode("utf-8")))
    assert len(frame_of("x", data, subset='g != "B"', engine=engine).rows) == 8
    assert frame_of("g", data, engine=engine).design.levels == {"g": ("A", "B")}


def test_bytes_in_arrays_and_categories(frame_of, sixteen):
    labels = np.array(sixteen["g"].tolist(), dtype="S")
    for g in (labels, pd.Categorical(labels.tolist())):
        assert frame_of("g", {**sixteen, "g": g}).design.column_names == ("gB",)
    with pytest.raises(sf.DataError, match=r"not UTF-8.*encoding="):
        frame_of("g", sixteen.assign(g=["é".encode("latin-1"), b"a"] * 8))


@pytest.fixture
def zoned(lung):
    days = pd.to_datetime(["2022-06-30", "2022-07-01"] * 114)
    return lung.assign(b=days.tz_localize("Europe/Berlin"), naive=days)


@each_back_end
@pytest.mark.parametrize(
    "subset",
    [
        'b < "2022-07-01"',
        'b < as.Date("2022-07-01")',
        'b == "2022-06-30"',
        'b %in% c("2022-06-30", "2022-01-01")',
        'as.Date(b) == "2022-06-30"',
        'as.character(b) == "2022-06-30"',
        'b + 1 < "2022-07-02"',
        'pmax(b, "2022-01-01") < "2022-07-01"',
        'b < "2022-06-30T22:00Z"',
        'b - as.Date("2022-07-01") < 0',
        "b < max(b)",
        "b < max(naive)",
    ],
)
def test_a_date_without_a_zone_is_in_the_zone_of_the_column(frame_of, zoned, held, subset):
    assert_array_equal(frame_of("age", held(zoned), subset=subset).rows, np.arange(0, 228, 2))


@pytest.mark.parametrize("engine", ["r", "formulaic", "patsy"])
def test_new_dates_are_read_in_the_zone_of_the_fit(frame_of, zoned, engine):
    design = frame_of('I(1 * (b < "2022-07-01"))', zoned, engine=engine).design
    for each in (design, restore_design(design_state(design), trusted=True)):
        for b in (zoned["b"], zoned["b"].dt.tz_convert("UTC"), zoned["naive"]):
            assert_array_equal(each.transform({"b": b}).exog[:, 0], [1, 0] * 114)


def test_the_day_of_a_text_with_an_offset_is_the_one_written(frame_of, lung):
    data = lung.assign(b=["2022-06-30 00:30:00+02:00", "2022-07-01 00:30:00+02:00"] * 114)
    assert len(frame_of("age", data, subset='as.Date(b) == "2022-07-01"').rows) == 114


@pytest.mark.parametrize("subset", ["x >= mean(x)", "scale(x) >= 0", "x >= sum(x)/228", "x <= mean(x)"])
def test_a_mean_needs_no_long_double(frame_of, lung, monkeypatch, subset):
    monkeypatch.setattr(np, "longdouble", np.float64)
    assert len(frame_of("age", lung.assign(x=[0.1, 0.2, 0.3] * 76), subset=subset).rows) == 152


def test_sums_and_means_are_rounded_once():
    random = np.random.default_rng(1)
    for size in random.integers(1, 300, 100).tolist():
        values = random.normal(random.normal(), 1, size).round(2) * 10.0 ** random.integers(-9, 9)
        total = sum(map(Fraction, values))
        assert (exact_sum(values), exact_sum(values, size)) == (float(total), float(total / size))
    assert exact_sum(np.array([1, np.inf])) == np.inf


def test_float32_finds_levels_that_were_learned_with_all_their_binary_digits(frame_of, single):
    frame = frame_of("factor(cr) + strata(cr)", single.astype({"cr": float}))
    coded = frame.design.transform(single)
    assert_array_equal(coded.exog, frame.exog.dense())
    assert_array_equal(coded.strata, frame.strata)
