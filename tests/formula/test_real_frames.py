"""Frames as people have them."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import rdata
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from survform.formula import as_frame

FORMULA = 'Surv(ended - began, outcome == "left") ~ age + ecog + arm + kind + old'


@pytest.fixture
def customers(lung):
    began = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(lung)), "D")
    return lung.assign(
        began=began,
        ended=began + pd.to_timedelta(lung["time"].to_numpy(), "D"),
        outcome=np.where(lung["status"] == 2, "left", "active"),
        arm=lung["arm"].where(lung["age"] != 60),
        kind=pd.Categorical(np.where(lung["sex"] == 1, "z", "a"), ["z", "a"]),
        old=lung["age"] > 65,
    )


def as_objects(data):
    plain = data.astype(dict.fromkeys(("age", "ecog", "arm", "old"), object))
    dates = {name: data[name].dt.date for name in ("began", "ended")}
    return plain.assign(**dates, age=[decimal.Decimal(int(age)) for age in data["age"]])


def in_polars(data):
    return polars.from_pandas(data.astype({"kind": object})).with_columns(
        polars.col("kind").cast(polars.Enum(["z", "a"])), polars.col("began", "ended").cast(polars.Date)
    )


BACK_ENDS = {
    "nullable": lambda data: data.convert_dtypes(),
    "arrow-backed": lambda data: pyarrow.Table.from_pandas(data).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": pyarrow.Table.from_pandas,
    "polars": in_polars,
    "polars as a frame": lambda data: as_frame(in_polars(data)),
    "dict": lambda data: dict(data.items()),
    "objects": as_objects,
    "narrow": lambda data: data.astype({"age": np.uint8, "ecog": np.float32, "began": "M8[s]"}),
    "zoned": lambda data: data.assign(
        **{k: data[k].dt.tz_localize("Asia/Tokyo") for k in ("began", "ended")}
    ),
    "duplicate labels": lambda data: data.set_axis(["a", "b"] * 114),
}


@pytest.mark.parametrize("name", BACK_ENDS)
def test_every_back_end_gives_the_same_frame_and_replays_on_the_others(frame_of, customers, name):
    plain = frame_of("Surv(time, status) ~ age + ecog + arm + kind + old + I(age * age)", customers)
    data = BACK_ENDS[name](customers)
    frame = frame_of(f"{FORMULA} + I(age * age)", data)
    assert frame.design.column_names == plain.design.column_names
    assert_array_equal(frame.exog.dense(), plain.exog.dense())
    assert_array_equal(frame.response.bounds(), plain.response.bounds())
    assert frame.response.unit == "days"
    assert_array_equal(plain.design.transform(data).exog[plain.rows], plain.exog.dense())
    assert_array_equal(frame.design.transform(customers).exog[plain.rows], plain.exog.dense())


def test_a_frame_from_an_r_file(frame_of):
    """R saved five rows of integer, text, factor, ordered and logical columns, three with a missing value."""
    with pytest.warns(sf.DataWarning, match="3 of the 5"):
        frame = frame_of(".", rdata.read_rds(Path(__file__).parent / "trial.rds"))
    assert frame.design.column_names == ("age", "armb", "dose10", "stage.L", "maleTRUE")
    assert_allclose(frame.exog.dense(), [[60, 1, 0, -(0.5**0.5), 1], [71, 0, 1, 0.5**0.5, 0]])
    assert (frame.index.tolist(), frame.n_dropped) == ([1, 3], 3)


def test_durations_take_the_unit_everywhere(frame_of, customers):
    formula = (
        "Surv(ended - began, status) ~ I(began - min(began)) + as.numeric(began) + I(began > '2020-01-08')"
    )
    frame = frame_of(formula, customers, time_unit="weeks")
    assert_allclose(frame.response.time, customers["time"] / 7)
    assert_allclose(frame.design.transform(customers[7:9]).exog, [[1, 18269 / 7, 0], [8 / 7, 18270 / 7, 1]])
    assert "weeks" in str(sf.coxph(FORMULA, customers, time_unit="weeks").summary())


def test_those_with_no_end_date_are_not_dropped_in_silence(frame_of, customers):
    customers["ended"] = customers["ended"].where(customers["outcome"] == "left")
    with pytest.raises(sf.DataError, match="missing for 63 of the 63 censored rows"):
        frame_of(FORMULA, customers)
    expected = (customers["ended"].fillna(pd.Timestamp("2024-12-31")) - customers["began"]).dt.days
    for end in ('pmin(ended, as.Date("2024-12-31"), na.rm = TRUE)', "ifelse(is.na(ended), closed, ended)"):
        context = {"closed": datetime.date(2024, 12, 31)}
        frame = frame_of(f"Surv({end} - began, !is.na(ended)) ~ 1", customers, context=context)
        assert_array_equal(frame.response.time, expected)


def with_cell(values, cell):
    return values.astype(object).where(values.index != 3, cell)


MESSES = {
    "decimal commas": (lambda d: (d["age"] / 10).astype(str).str.replace(".", ","), "'7,4'.*decimal="),
    "a stray word": (lambda d: with_cell(d["age"].astype(str), "n/a"), "'n/a' among numbers"),
    "a word among objects": (lambda d: with_cell(d["age"], "?"), "'\\?' among numbers"),
    "a blank": (lambda d: with_cell(d["age"].astype(str), " "), "blank cell"),
    "money": (lambda d: "$" + d["age"].astype(str), "'\\$74'"),
    "an identifier": (lambda d: "P-" + d.index.astype(str), "228 different.*identifier"),
    "dates as text": (lambda d: d["began"].dt.strftime("%d/%m/%Y"), "dates as text: '01/01/2020'"),
}


@pytest.mark.parametrize("name", MESSES)
def test_a_messy_column_is_named_unless_factor_says_that_it_is_meant(frame_of, customers, name):
    make, message = MESSES[name]
    data = customers.assign(messy=make(customers))
    with pytest.raises(sf.DataError, match=message) as caught:
        frame_of("messy", data)
    assert "'messy'" in str(caught.value)
    assert frame_of("factor(messy)", data).exog.shape[1] == data["messy"].nunique() - 1


@pytest.mark.parametrize("label", ["Placebo", "active\xa0", "\ufeffactive\u200b", "act\0ive"])
def test_a_second_spelling_is_shown_unless_factor_says_that_it_is_meant(frame_of, customers, label):
    data = customers.assign(messy=with_cell(customers["arm"], label))
    with pytest.warns(sf.DataWarning, match="'messy' differ only in case or spaces"):
        assert frame_of("messy", data).exog.shape == frame_of("factor(messy)", data).exog.shape


def test_a_typed_cell_in_a_numeric_status_is_shown(frame_of, customers):
    with pytest.warns(sf.DataWarning, match=r"'2', '1', '\?'"):
        frame_of("Surv(time, status == 2) ~ 1", customers.assign(status=with_cell(customers["status"], "?")))


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        (FORMULA, lambda d: d.assign(outcome=with_cell(d["outcome"], "Left ")), "'left', 'Left '"),
        (
            FORMULA,
            lambda d: d.assign(outcome=d["outcome"].replace("left", "gone")),
            "no events.*'gone', 'active'",
        ),
        (FORMULA, lambda d: d.assign(ended=d["ended"].astype(str)), "'ended'.*pandas.to_datetime"),
        (
            FORMULA,
            lambda d: d.assign(began=d["ended"], ended=d["began"]),
            "'ended - began' is negative.*-306",
        ),
        (FORMULA, lambda d: pd.concat([d, d["age"]], axis=1), "2 columns named 'age'"),
        ("log(ecog)", lambda d: d, r"'log\(ecog\)' is infinite \(-inf\) in 63 row"),
        ("I(age > 60)", lambda d: d.assign(age=with_cell(d["age"], "n/a")), "'n/a' among numbers"),
        ("Surv(time, kind) ~ 1", lambda d: d, "censored="),
        ("age", lambda d: pd.DataFrame({"time;status;age": ["1;1;1"]}), "sep="),
        ("age", lambda d: d.assign(age=np.nan), "no complete rows.*'age' is missing in 228"),
        ("age", lambda d: d.assign(time=np.nan), "no complete rows.*'time' is missing in 228"),
        ("age", lambda d: d[:0], "empty"),
        ("age", lambda d: [1, 2], "not a list"),
    ],
)
def test_other_faults_are_named(frame_of, customers, formula, change, message):
    with pytest.raises(sf.DataError, match=message):
        frame_of(formula, change(customers))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": "60"}, "'age' held numbers at the fit, but now holds text: '60'"),
        ({"arm": 1}, "'arm' held text at the fit, but now holds numbers: 1"),
        ({"old": 2.0}, "'old' held true/false values"),
        ({"arm": "other"}, "'arm' has the level 'other'.*'active', 'placebo', 'Treated'"),
        ({"kind": "b"}, "'kind' has the level 'b'.*'z', 'a'"),
    ],
)
def test_new_data_must_be_of_the_fitted_kinds(frame_of, customers, change, message):
    design = frame_of(FORMULA, customers).design
    with pytest.raises(sf.DataError, match=message):
        design.transform(customers.head().assign(**change))
