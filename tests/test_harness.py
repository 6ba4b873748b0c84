"""The comparison with R can fail, in every way that it should."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from survform.r.quantities import Quantity
from validation import harness, recordings
from validation.cases import Case

NAMED = pd.Series([1.0, np.nan, np.inf], ["a", "b", "c"])
ANSWERS = {"x": Quantity.of(NAMED), "text": Quantity.of(["u", None]), "none": Quantity.of(np.empty((0, 2)))}
RIGHT = {"x": NAMED, "text": ["u", None], "none": np.empty((0, 2))}


def problems(ours, answers=ANSWERS):
    return harness.problems(harness.differences(Case("c", {}, "", lambda: ours), answers))


def test_a_difference_within_the_tolerance_passes():
    assert problems(RIGHT | {"x": NAMED * (1 + 9e-7)}) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": NAMED * (1 + 2e-6)}, "1 of 3 values differ"),
        ({"x": [1, 0, np.inf]}, "is 0.0 against R's nan"),
        ({"x": [np.nan, np.nan, np.inf]}, "is nan against R's 1.0"),
        ({"x": [1, np.nan, -np.inf]}, "is -inf against R's inf"),
        ({"x": [1, np.nan, 1e300]}, "against R's inf"),
        ({"x": [[1, np.nan, np.inf]]}, "shape is (1, 3)"),
        ({"x": NAMED.rename({"a": "A"})}, "labels of axis 0"),
        ({"text": ["u", "None"]}, "1 of 2 values differ"),
        ({"text": [1, np.nan]}, "1 of 2 values differ"),
        ({"none": np.empty((0, 3))}, "shape is (0, 3)"),
        ({"extra": 1}, "only Python gives it"),
    ],
)
def test_each_kind_of_mismatch_is_reported(change, words):
    [problem] = problems(RIGHT | change)
    assert words in problem


def test_every_stored_quantity_must_be_given():
    assert problems({"x": NAMED, "text": RIGHT["text"]}) == ["none: only R gives it"]


@pytest.fixture
def case(small, tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "FOLDER", tmp_path)
    case = Case("c", {"d": small}, "list(x = 1)", lambda d: RIGHT)
    recordings.write("trial", {"c": recordings.entry(case, ANSWERS, {"R": "4"})})
    return case


def test_a_recording_keeps_values_labels_and_versions(case):
    answers, versions = recordings.recorded("trial", case)
    assert (problems(RIGHT, answers), versions) == ([], {"R": "4"})
    assert answers["x"].labels == (["a", "b", "c"],)


def test_a_missing_or_stale_recording_fails(case, small):
    changes = [
        {"name": "new"},
        {"r": "list(x = 2)"},
        {"data": {"d": small.assign(x=small.x + 1e-4)}},
        {"data": {"d": small.astype({"z": "category"})}},
    ]
    for change in changes:
        with pytest.raises(recordings.StaleRecordingError, match=r"validation\.record trial"):
            recordings.recorded("trial", dataclasses.replace(case, **change))
