import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import survform as sf
from survform.reshape import cumevent, cumtdc, event, tdc
from validation.cases.reshape import tables

PEOPLE = pd.DataFrame({"id": ["b", "a"], "time": [10, 6], "died": [1, 0]})
LABS = pd.DataFrame(
    {"id": ["a", "b", "b", "z"], "day": [2, 0, 4, 1], "v": [1, 2, 3, 4], "word": list("wxyz")}
)


def followed():
    return sf.tmerge(PEOPLE, PEOPLE, death="event(time, died)")


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.booleans())
def test_tmerge_keeps_follow_up_and_never_looks_ahead(seed, tied):
    base, _, records = tables(seed, tied).values()
    before = records.copy()
    rows = sf.tmerge(
        sf.tmerge(base, base, end=event("fu", "st")), records, x=tdc("day", "v"), n=cumtdc("day")
    )
    pd.testing.assert_frame_equal(records, before)
    totals = rows.assign(length=rows.tstop - rows.tstart).groupby("id", sort=False)[["length", "end"]].sum()
    np.testing.assert_allclose(totals, base[["fu", "st"]])
    for row in rows.itertuples():
        past = records[(records.id == row.id) & (records.day <= row.tstart)].sort_values("day", kind="stable")
        assert row.n == len(past)
        np.testing.assert_equal(row.x, [np.nan, *past.v.dropna()][-1])


def test_text_arrays_and_counts():
    rows = sf.tmerge(
        followed(), LABS, w="tdc(day, word, init='-')", e="event(day, word)", n=cumevent(LABS.day, LABS.v)
    )
    assert rows.w.tolist() == ["x", "y", "-", "w"]
    assert rows.e.tolist() == ["y", "", "w", ""]
    assert rows.n.tolist() == [5, 0, 1, 0]
    assert rows.attrs["tmerge"]["counts"]["e"] == {
        "early": 1,
        "within": 2,
        "gap": 0,
        "late": 0,
        "unknown_id": 1,
    }


def test_no_records_give_the_initial_values():
    rows = sf.tmerge(followed(), LABS[:0], x="tdc(day, v)", n="cumtdc(day)", e="event(day)")
    assert rows.x.isna().all() and rows.n.tolist() == rows.e.tolist() == [0, 0]


def test_dates_give_the_same_rows_as_days():
    def dated(days):
        return pd.Timestamp("2024-02-27") + pd.to_timedelta(days, "D")

    people = PEOPLE.assign(time=dated(PEOPLE.time))
    rows = sf.tmerge(people, people, tstart=dated(0), death="event(time, died)")
    rows = sf.tmerge(rows, LABS.assign(day=dated(LABS.day)), x="tdc(day, v)", delay=pd.Timedelta(days=1))
    plain = sf.tmerge(followed(), LABS, x="tdc(day, v)", delay=1)
    assert rows.tstop.tolist() == dated(plain.tstop).tolist()
    pd.testing.assert_frame_equal(rows[["death", "x"]], plain[["death", "x"]])


def test_events_are_never_copied_when_their_record_is_lost():
    for rows in (pd.DataFrame(followed().to_dict("list")), followed().rename(columns={"death": "dead"})):
        with pytest.raises(sf.DataError, match="event_columns"):
            sf.tmerge(rows, LABS, x="tdc(day, v)")
        name = rows.columns[-1]
        assert sf.tmerge(rows, LABS, x="tdc(day, v)", event_columns=[name])[name].tolist() == [0, 1, 0, 0]


def test_replacing_a_baseline_column_warns():
    with pytest.warns(sf.SurvformWarning, match="'died' of data1 is replaced"):
        assert sf.tmerge(followed(), LABS, died="tdc(day)").died.tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.tmerge(PEOPLE, PEOPLE, x="tdc(time)"), "give tstop"),
        (lambda: sf.tmerge(PEOPLE, LABS, x="event(day)"), "'z' is in data2 only"),
        (lambda: sf.tmerge(PEOPLE, LABS[:3], x="event(day)"), "'b' has several rows in data2"),
        (lambda: sf.tmerge(PEOPLE, LABS[:3], tstop="day + 1"), "'b' has intervals that overlap"),
        (lambda: sf.tmerge(PEOPLE, PEOPLE, tstart=6, tstop="time"), "'a' has a tstop that is not after"),
        (lambda: sf.tmerge(followed(), PEOPLE, tstop="time"), "first call"),
        (lambda: sf.tmerge(followed(), LABS.assign(id=1), x="tdc(day)"), "same type"),
        (lambda: sf.tmerge(followed(), LABS, dealy=1), "dealy=1 is neither"),
        (lambda: sf.tmerge(followed(), LABS, x="cumevent(day, v, 1)"), r"cumevent\(time, value\)"),
        (lambda: sf.tmerge(followed(), LABS, x="tdc(dya)"), "Did you mean 'day'"),
        (lambda: sf.tmerge(followed(), LABS, x="cumtdc(day, word)"), "must hold numbers"),
        (lambda: sf.tmerge(followed(), LABS, x="tdc(day, v, 'a')"), "init='a'"),
        (lambda: sf.tmerge(followed(), LABS, death="tdc(day)"), "another name"),
        (lambda: sf.survsplit("Surv(day) ~ .", LABS, 2), "smaller zero"),
        (lambda: sf.survsplit("Surv(time, died) ~ .", PEOPLE, [np.nan]), "cut must be"),
        (lambda: sf.survsplit("Surv(time, died) ~ .", PEOPLE, 2, episode="id"), "overwrite the column 'id'"),
        (lambda: sf.survsplit("Surv(time, died, type='left') ~ .", PEOPLE, 2), "left-censored"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sf.DataError, match=message):
        call()


def test_survsplit_keeps_missing_rows_and_ignores_round_off():
    data = {"t": [0.1 + 0.2, np.nan, 1.0], "e": [2, 2, np.nan]}
    rows = sf.survsplit("Surv(t, e) ~ .", data, [0.3])
    np.testing.assert_array_equal(rows, [[0.3, 1, 0], [np.nan, 1, 0], [0.3, 0, 0], [1, np.nan, 0.3]])


def test_tmerge_takes_round_off_as_one_time():
    people = {"id": [1, 2], "end": [0.3, 0.1 + 0.2], "when": [0.1 + 0.2, 0.3]}
    rows = sf.tmerge(people, people, tstop="end", died="event(when)", treated="tdc(when)")
    assert rows[["tstop", "died", "treated"]].to_numpy().tolist() == [[0.3, 1, 0]] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cumtdc("day", "v", "none"), "single number"),
        (lambda: tdc("day", "v", [1, 2]), "single value"),
        (lambda: sf.tmerge(followed(), LABS, death="event(day, word)"), "another name"),
        (lambda: sf.tmerge(followed(), LABS, event_columns=[1]), "column names"),
        (lambda: sf.tmerge(followed(), LABS, id=["id"]), "must name a column"),
        (lambda: sf.survsplit("Surv(time, died) ~ .", PEOPLE, 2, id=["row"]), "must be text"),
    ],
)
def test_arguments_of_the_wrong_kind_are_named(call, message):
    with pytest.raises(sf.DataError, match=message):
        call()


@pytest.mark.parametrize("second", ["event(day, word)", "event(day, factor(word))"])
def test_a_categorical_event_takes_new_states_and_keeps_its_censored_level(second):
    people = PEOPLE.assign(end=pd.Categorical(["dead", "alive"]))
    rows = sf.tmerge(sf.tmerge(people, people, state="event(time, end)"), LABS, state=second)
    assert rows.state.tolist() == ["y", "dead", "w", "alive"]
    assert rows.state.cat.categories[0] == "alive"


def test_dates_keep_their_zone_and_those_with_none_are_read_on_its_clocks():
    naive = pd.to_datetime(["2022-07-01", "2022-07-03", "2022-07-05"])
    zoned = naive.tz_localize("Europe/Berlin")
    for first, second in ((zoned, naive), (naive, zoned)):
        y = sf.Surv(first[:1], second[1:2], [1])
        assert y.time - y.start == pytest.approx([2])
        people = pd.DataFrame({"id": [1], "began": first[:1], "ended": first[2:]})
        rows = sf.tmerge(people, people, tstart="began", tstop="ended")
        rows = sf.tmerge(rows, pd.DataFrame({"id": [1], "day": second[1:2]}), last="tdc(day, pmin(day, day))")
        assert (rows.tstop.tolist(), rows["last"][1]) == (first[1:].tolist(), second[1])
