import numpy as np
import pytest

import survform as sf
from survform.formula import group_frame
from survform.formula.frame.subjects import head_counts, unnamed_recurrences


def frame_of(data, formula="Surv(start, stop, event) ~ 1", **options):
    return group_frame(formula, data, model="m", supports={"counting"}, **options)


@pytest.mark.parametrize("clock", ["{}", "{} / 365.25", "365 * age + {}"])
def test_recurrent_events_are_seen_on_any_time_scale(clock):
    cgd = sf.datasets.load("cgd")
    formula = f"Surv({clock.format('tstart')}, {clock.format('tstop')}, status) ~ 1"
    assert "75 rows begin" in unnamed_recurrences(frame_of(cgd, formula))
    assert unnamed_recurrences(frame_of(cgd, formula, id="id")) is None


def test_recurrences_are_seen_where_some_events_end_follow_up():
    rng = np.random.default_rng(0)
    first = rng.integers(1, 400, 20_000)
    again = first[rng.random(len(first)) < 0.85]
    data = {"start": np.append(0 * first, again), "stop": np.append(first, 0 * again + 400)}
    assert unnamed_recurrences(frame_of(data | {"event": data["start"] == 0}))


@pytest.mark.parametrize("n", [12, 60, 3000])
@pytest.mark.parametrize("moments", [4, 12, 50, 400])
def test_late_entry_on_coarse_times_is_not_taken_for_recurrence(n, moments):
    rng = np.random.default_rng(n + moments)
    for start in [np.arange(n), *rng.integers(0, moments, (9, n))]:
        stop = start + np.ceil(rng.exponential(moments / rng.choice([1, 10]), n))
        data = {"start": start, "stop": stop, "event": rng.random(n) < rng.choice([0.2, 0.9])}
        assert not data["event"].any() or unnamed_recurrences(frame_of(data)) is None


def test_subjects_count_once_and_frequencies_as_often_as_they_say():
    heart = sf.datasets.load("heart").assign(three=3)
    for options, expected in [
        ({}, [103, 69]),
        ({"weights": "three"}, [309, 207]),
        ({"weights": "three", "weight_type": "sampling"}, [103, 69]),
    ]:
        frame = frame_of(heart, "Surv(start, stop, event) ~ transplant", id="id", **options)
        assert head_counts(frame, frame.groups, 2).tolist() == expected
        assert head_counts(frame, 0 * frame.groups, 1).tolist() == expected[:1]
