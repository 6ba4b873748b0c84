"""Designs that are learned from part of the data, or from data in parts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from survform.formula import fix_levels
from survform.formula.design.serialize import design_state, restore_design
from survform.partitioned.design import learn_partitions


def learn(formula, parts, **options):
    def everywhere(function):
        return [pickle.loads(pickle.dumps(function))(part) for part in parts]

    supports = {"right", "counting", "strata", "offset"}
    return learn_partitions(formula, list(parts[0]), everywhere, model="m", supports=supports, **options)


def test_a_rare_level_does_not_break_a_fold(frame_of, lung):
    fixed = fix_levels(
        "Surv(time, status) ~ relevel(factor(ecog), '1') + arm + scale(age) + cut(age, 2)", lung
    )
    training = lung[(lung["ecog"] < 3) & (lung["arm"] != "placebo") & (lung["age"] < 75)]
    design = frame_of(pickle.loads(pickle.dumps(fixed)), training).design
    row = design.transform({"ecog": [3], "arm": ["placebo"], "age": [50]}).exog[0]
    assert_allclose(row, [0, 0, 1, 1, 0, (50 - training["age"].mean()) / training["age"].std(), 0])


@pytest.mark.parametrize(
    "right",
    [
        "age * arm + relevel(factor(ecog), '2') + strata(inst, sex) + offset(log(age))",
        "interaction(factor(sex), arm) + I(age > 60) + strata(arm) + ifelse(age > 70, 'old', 'Young')",
        "ns(age, knots = 60, Boundary.knots = c(40, 80)) + cut(age, c(0, 60, Inf)) + factor(kind) + kind:age",
    ],
)
def test_partitions_give_the_frame_of_the_whole(frame_of, lung, right):
    lung["kind"] = pd.Categorical(lung["arm"], ["placebo", "unused", "active", "Treated"])
    data = lung.sort_values(["status", "arm", "ecog"], ignore_index=True)
    parts = [data[:20], data[20:20], data[20:63], data[63:]]
    formula, options = f"Surv(time, status) ~ {right}", {"weights": "age", "subset": "time > 20"}
    whole, split = frame_of(formula, data, **options), learn(formula, parts, **options)
    frames = [pickle.loads(pickle.dumps(split)).frame(part) for part in parts]
    assert split.design.column_names == whole.design.column_names
    assert split.design.strata_names == whole.design.strata_names
    assert (split.nobs, split.nevents) == (len(whole.rows), whole.response.event.sum())
    assert split.n_dropped == whole.n_dropped
    assert_allclose(np.vstack([frame.exog.dense() for frame in frames]), whole.exog.dense())
    assert_array_equal(np.concatenate([frame.response.event for frame in frames]), whole.response.event)
    if whole.strata is not None:
        assert_array_equal(np.concatenate([frame.strata for frame in frames]), whole.strata)
    replayed = restore_design(design_state(split.design)).transform(data.iloc[whole.rows])
    assert_allclose(replayed.exog, whole.exog.dense())


@pytest.mark.parametrize(
    "right", ["ns(age, 3)", "scale(age)", "poly(age, 2)", "cut(age, 3)", "I(age - mean(age))"]
)
def test_what_learns_from_all_rows_is_refused_by_name(lung, right):
    with pytest.raises(sf.UnsupportedError, match="from all rows") as caught:
        learn(f"Surv(time, status) ~ {right}", [lung[:100], lung[100:]])
    assert str(caught.value).split(" takes")[0] in right


def test_checks_of_the_whole_data_see_every_partition(lung):
    first, second = lung[:100], lung[100:]
    with pytest.raises(sf.DataError, match="0, 1, 2"):
        learn("Surv(time, status) ~ age", [first, second.assign(status=second["status"] - 1)])
    with pytest.raises(sf.DataError, match="no events"):
        learn("Surv(time, status == 3) ~ age", [first, second])
    with pytest.warns(sf.DataWarning, match="case or spaces"):
        learn("Surv(time, status) ~ arm", [first, second.assign(arm=second["arm"].str.upper())])
    with pytest.raises(sf.DataError, match="differ between partitions"):
        learn(
            "Surv(time, status) ~ g",
            [first.assign(g=pd.Categorical(["a"] * 100)), second.assign(g=pd.Categorical(["b"] * 128))],
        )


@pytest.mark.parametrize("right", ["ns(x, 3)", "scale(x)", "own(u)"])
def test_a_partition_refuses_to_learn_whatever_it_holds(right):
    part = {"t": [1, 2, 3, 4, 5], "u": [1, 2, 3, 4, 5], "x": [np.nan] * 5}
    with pytest.raises(sf.UnsupportedError, match="partitioned data"):
        learn_partitions(
            f"Surv(t) ~ {right}",
            list(part),
            lambda function: [function(part)],
            model="m",
            supports={"right"},
            context={"own": lambda t: t - t.mean()},
        )
