"""Every part of the package reads its numbers, flags and levels by the same rules."""

import numpy as np
import pandas as pd
import pytest

import survform as sf

LUNG = sf.datasets.load("lung")
NEW = LUNG.head(2)
RAGGED = [[1, 2], [3]]


@pytest.fixture(scope="module")
def fit():
    return sf.coxph("Surv(time, status) ~ age", LUNG)


@pytest.fixture(scope="module")
def curves():
    return sf.survfit("Surv(time, status) ~ sex", LUNG)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, curves: fit.predict_survival(NEW, RAGGED), "times has rows of unequal length"),
        (lambda fit, curves: curves.survival_at(RAGGED), "times has rows of unequal length"),
        (lambda fit, curves: curves.rmst(RAGGED), "horizon has rows of unequal length"),
        (lambda fit, curves: curves.rmst([1, 2]), "horizon must be a single finite number"),
        (lambda fit, curves: fit.survfit(NEW, given=np.timedelta64(48, "h")), "given must be a single"),
        (lambda fit, curves: fit.predict_survival(NEW, 2000, extend="no"), "extend='no' cannot be used"),
        (lambda fit, curves: curves.survival_at(2000, extend="no"), "extend='no' cannot be used"),
        (lambda fit, curves: fit.conf_int(5), "alpha=5 must lie between 0 and 1"),
        (lambda fit, curves: fit.survfit(NEW, conf_int=95), "conf_int=95 must lie between 0 and 1"),
    ],
)
def test_bad_arguments_are_refused_by_name(fit, curves, call, message):
    with pytest.raises(sf.DataError, match=message):
        call(fit, curves)


def test_a_numpy_flag_is_a_flag(curves):
    assert curves.survival_at(2000, extend=np.True_).equals(curves.survival_at(2000, extend=True))


def test_the_ids_of_paths_may_not_be_a_series_in_another_order():
    heart = sf.datasets.load("heart")
    fit = sf.coxph("Surv(start, stop, event) ~ age", heart)
    paths = pd.DataFrame({"start": [0, 0], "stop": [50, 90], "age": [0, 5]})
    assert len(fit.survfit(paths, id=pd.Series(["a", "b"])).labels) == 2
    with pytest.raises(sf.DataError, match="another order"):
        fit.survfit(paths, id=pd.Series(["a", "b"])[::-1])
