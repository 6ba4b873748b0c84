"""The default fit on awkward data: it converges without a warning, and its curves make sense."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf

FORMULA = "Surv(t, s) ~ x + z"


def draw(size=300, effect=1.0):
    random = np.random.default_rng(3)
    x, z = random.normal(size=(2, size))
    time, end = random.exponential(np.exp(-effect * x)), random.uniform(0, 2, size)
    return pd.DataFrame({"x": x, "z": z, "t": np.minimum(time, end), "s": time <= end, "failure": time})


D = draw()
AWKWARD = {
    "one event": D.assign(s=D.index == D.t.idxmin()),
    "one time": D.assign(t=1.0),
    "all at zero": D.assign(t=0.0),
    "many zeros": D.assign(t=D.t.where(D.t > 0.2, 0)),
    "events only at the end": D.assign(t=D.t.mask(D.s, 3)),
    "heavy ties": D.assign(t=np.ceil(2 * D.t)),
    "a strong effect": draw(effect=8),
    "a column that orders the times": D.assign(x=D.t, s=True),
    "many levels": D.assign(z=pd.Categorical(D.index % 100)),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_the_mean_curve_is_kaplan_meiers(name):
    data = AWKWARD[name]
    fit, times = sf.mtlr(FORMULA, data), data.t.quantile([0.25, 0.5, 1 - data.s.mean() / 2]).unique()
    assert fit.converged
    expected = sf.survfit("Surv(t, s) ~ 1", data).survival_at(times).iloc[0]
    assert_allclose(fit.predict_survival(data, times).mean(), expected, atol=0.03)


def test_current_status_data_give_the_true_curves():
    data, seen = draw(3000), np.arange(3000) % 30 / 10 + 0.1
    data = data.assign(left=np.where(data.failure > seen, seen, np.nan))
    data = data.assign(right=np.where(data.failure > seen, np.nan, seen))
    fit = sf.mtlr('Surv(left, right, type = "interval2") ~ x + z', data)
    truth = np.exp(-np.outer(np.exp(data.x), [0.5, 1, 2]))
    assert np.abs(fit.predict_survival(data, [0.5, 1, 2]).to_numpy() - truth).mean() < 0.05


def test_a_chosen_penalty_that_wipes_out_a_narrow_raw_column_is_reported():
    wide = D.assign(z=1e4 * D.z)
    with pytest.warns(sf.DataWarning, match="'z' varies over 10 times as much as 'x'"):
        fit = sf.mtlr(FORMULA, wide, normalize=False)
    assert fit.predict_survival(wide.assign(z=0), [0.5]).std().item() < 1e-3
    for data, options in [(wide, {"C1": 1}), (draw(2000).assign(z=lambda d: 100 * d.z), {})]:
        fit = sf.mtlr(FORMULA, data, normalize=False, **options)
        assert fit.predict_survival(data.assign(z=0), [0.5]).std().item() > 0.1
