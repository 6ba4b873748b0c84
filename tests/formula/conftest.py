import pytest

from survform import datasets
from survform.formula import model_frame

EVERYTHING = {"right", "counting", "left", "interval", "strata", "cluster", "offset", "tt"}


@pytest.fixture
def frame_of():
    """model_frame for a model that honours everything; a bare right side gets a response."""

    def build(formula, data, supports=EVERYTHING, **options):
        whole = formula if "~" in formula else f"Surv(time, status) ~ {formula}"
        return model_frame(whole, data, model="the model", supports=supports, **options)

    return build


@pytest.fixture
def lung():
    data = datasets.load("lung").rename(columns={"ph.ecog": "ecog", "meal.cal": "calories"})
    return data.assign(arm=(["placebo", "active", "Treated"] * 76))
