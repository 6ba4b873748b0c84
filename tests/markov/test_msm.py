"""``sf.msm`` against closed forms and direct sums, and its invariants. R's answers are in the recordings."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import linalg, special, stats

import survform as sf
from survform.markov import hidden
from survform.numerics.arrays import blocks

Q = np.array([[-0.45, 0.35, 0.1], [0.25, -0.65, 0.4], [0, 0, 0]])
STAY = "Surv(start, stop, to_state) ~ from_state"
STAYS = sf.simulate.markov(200, generator=Q, coef=[0.4], seed=1)
VISITS = sf.simulate.markov(300, generator=Q, coef=[0.4], visits=[0, 0.5, 1, 2, 3], seed=2)
VISITS = VISITS.assign(
    x1=VISITS.x1.round(), y=np.random.default_rng(0).normal(3 * VISITS.state, 0.7), w=1 + VISITS.id % 3
)
KINDS = {
    "panel": ("state ~ time", VISITS, {}),
    "hidden": ("y ~ time", VISITS, {"emissions": [(3, 1), (6, 1), (9, 1)]}),
    "stays": (STAY, STAYS.assign(w=1 + STAYS.id % 3), {}),
}


def fit(kind="panel", data=None, **options):
    formula, frame, own = KINDS[kind]
    arguments = {"formula": formula, "subject": "id", "qmatrix": Q, **own, **options}
    return sf.msm(data=frame if data is None else data, **arguments)


FITS = {kind: fit(kind, covariates="~ x1") for kind in KINDS}


def assert_same(one, other):
    assert_allclose(one.params, other.params, atol=2e-5)
    assert_allclose(one.bse, other.bse, rtol=1e-4)
    assert one.llf == pytest.approx(other.llf, abs=1e-7)


def test_exact_rates_are_counts_over_time():
    moves = pd.crosstab(STAYS.from_state, STAYS.to_state).drop(columns=0).to_numpy()
    exposure = (STAYS.stop - STAYS.start).groupby(STAYS.from_state).sum().to_numpy()
    result, counts = sf.msm(STAY, STAYS, qmatrix=Q > 0), moves[moves > 0]
    rates = (moves / exposure[:, None])[moves > 0]
    assert_allclose(np.exp(result.params), rates, rtol=1e-6)
    assert_allclose(result.bse, counts**-0.5, rtol=1e-6)
    assert result.llf == pytest.approx(counts @ (np.log(rates) - 1))
    assert_allclose(result.sojourn()["estimate"], exposure / moves.sum(axis=1), rtol=1e-6)


def test_one_way_panel_is_a_binomial():
    data = {"id": np.arange(50).repeat(2), "t": [0, 2] * 50, "s": [1, 2] * 15 + [1, 1] * 35}
    result = sf.msm("s ~ t", data, subject="id", qmatrix=[[0, 1], [0, 0]])
    error, logit = np.sqrt(0.3 * 0.7 / 50), special.logit(0.3)
    ends = special.expit(logit + np.array([-1, 1]) * stats.norm.ppf(0.95) * error / 0.21)
    assert_allclose(result.probabilities(2, alpha=0.1).loc[(1, 2)], [0.3, error, *ends], rtol=1e-5)
    assert result.counts.to_numpy().tolist() == [[35, 15], [0, 0]]
    assert_allclose(result.occupancy([0, 4]), [[1, 0], [0.49, 0.51]], atol=1e-6)
    assert_allclose(result.probabilities(0).loc[(1, 1)], [1, 0, 1, 1])


def test_probabilities_follow_the_covariates_by_the_delta_method():
    result = FITS["panel"]

    def chances(params):
        matrix = np.zeros((3, 3))
        matrix[Q > 0] = np.exp(params[:4] + 1.5 * params[4:])
        return linalg.expm(2 * (matrix - np.diag(matrix.sum(axis=1))))[:2].ravel()

    params = result.params.to_numpy()
    slopes = np.array([chances(params + step) - chances(params - step) for step in 1e-5 * np.eye(8)]) / 2e-5
    table = result.probabilities(2, {"x1": 1.5})
    assert_allclose(table["estimate"], chances(params), rtol=1e-10)
    assert_allclose(table["se"] ** 2, np.diag(slopes.T @ result.cov_params().to_numpy() @ slopes), rtol=1e-6)
    assert_allclose(result.occupancy(2, {"x1": 1.5}, start=2).loc[2], chances(params)[3:], rtol=1e-10)
    effects, covariance = params[4:], result.cov_params().to_numpy()[4:, 4:]
    assert_allclose(
        result.wald_test_terms().loc["x1"][:2], [effects @ np.linalg.solve(covariance, effects), 4]
    )
    assert result.t_test("x1:1->2 - x1:2->1 = 0").effect == pytest.approx(effects[0] - effects[2])


def test_sharp_emissions_give_the_panel_fit():
    data = VISITS.assign(y=VISITS.y + 100 * VISITS.state)
    result = fit("hidden", data, emissions="gaussian", covariates="~ x1")
    assert_allclose(result.params[:8], FITS["panel"].params, atol=2e-5)
    assert_allclose(result.emissions().loc["mean", "estimate"], data.groupby("state").y.mean(), rtol=1e-6)
    assert (result.decode()["state"] == data.state).all()


@pytest.mark.parametrize("means", [[0, 2, 4], [4, 2, 0], [2, 4, 0]])
def test_hidden_markov_frames_give_back_their_transition_matrix(means):
    step = sf.simulate.transition_matrix(Q / 2)
    frame = sf.simulate.hidden_markov(400, transition=step, means=means, sds=0.7, seed=3)
    result = fit("hidden", frame, qmatrix=Q > 0, emissions="gaussian")
    table = result.probabilities(1)
    assert (np.abs(table["estimate"] - step.loc[:2].to_numpy().ravel()) < 4 * table["se"]).all()
    assert_same(result, fit("hidden", frame, emissions=frame.attrs["truth"]))


def test_decoding_before_an_exact_death_is_the_sum_over_paths():
    visits = STAYS.merge(pd.DataFrame({"time": range(6)}), how="cross").query("start <= time < stop")
    visits["y"] = np.random.default_rng(4).normal(2 * visits.from_state)
    data = pd.concat([visits, STAYS.query("to_state == 3").assign(time=lambda d: d.stop, y=999)])
    result = fit("hidden", data, emissions=[(2, 1), (4, 1), 999], deathexact=3, covariates="~ x1")
    new = pd.DataFrame({"id": "a", "time": [0, 1, 2.5, 2.7], "y": [2, 3.2, 2.9, 999], "x1": [0, 1, -1, None]})
    laws, rates = result.emissions()["estimate"], [result.qmatrix({"x1": x}).to_numpy() for x in (0, 1, -1)]
    first, second, third = (linalg.expm(q * t) for q, t in zip(rates, np.diff(new.time), strict=True))
    shown = stats.norm.pdf(new.y.to_numpy()[:, None], laws["mean"], laws["sd"])
    joint = np.zeros((2, 2))
    for a, b in product(range(2), repeat=2):
        joint[a, b] = first[0, a] * shown[1, a] * second[a, b] * shown[2, b] * (third @ rates[2])[b, 2]
    decoded = result.decode(new[::-1]).sort_index()
    assert_allclose(decoded["P(2)"], [0, joint[1].sum() / joint.sum(), joint[:, 1].sum() / joint.sum(), 0])
    assert decoded["state"].tolist() == [1, *np.add(np.unravel_index(joint.argmax(), (2, 2)), 1), 3]


def test_decoding_keeps_the_rows_of_the_data():
    data = VISITS.assign(y=VISITS.y.mask(VISITS.index == 2)).set_axis(VISITS.index // 2)[::-1]
    result = fit("hidden", data)
    decoded = result.decode()
    assert decoded.index.equals(data.index)
    assert (decoded.isna().all(axis=1) == data.y.isna()).all()
    assert_frame_equal(decoded, pickle.loads(pickle.dumps(result)).decode(data))
    alone = data[data.time == 0]
    assert (result.decode(alone)["P(1)"] == 1).all()


@settings(max_examples=4)
@given(st.integers(0, 2**32 - 1), st.floats(-6, 6), st.floats(-6, 6))
@pytest.mark.parametrize("kind", KINDS)
def test_order_labels_units_and_scales_change_nothing(kind, seed, log_unit, log_scale):
    data = KINDS[kind][1].sample(frac=1, random_state=seed)
    data = data.set_axis(data.index % 7).assign(id=lambda d: "p" + d.id.astype(str))
    for column in {"time", "start", "stop"} & set(data):
        data[column] = (data[column] - 2) * 10**log_unit
    data["x1"] = (data.x1 + 1000) * 10**log_scale
    before, known = data.copy(), FITS[kind]
    result = fit(kind, data, covariates="~ x1", qmatrix=Q > 0)
    assert_frame_equal(data, before)
    assert_allclose(result.rates() * 10**log_unit, known.rates(), rtol=1e-4)
    assert_allclose(result.params[4:8] * 10**log_scale, known.params[4:8], atol=2e-5)
    curves = result.occupancy(np.linspace(0, 50, 20) * 10**log_unit)
    assert_allclose(curves.sum(axis=1), 1)
    assert (curves.to_numpy() >= 0).all() and (np.diff(curves[3]) >= 0).all()


@pytest.mark.parametrize("kind", KINDS)
def test_blocks_and_threads_change_nothing(kind, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(lambda _: fit(kind, covariates="~ x1"), range(2)):
            assert result.params.equals(FITS[kind].params)
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 500)
    monkeypatch.setattr(hidden, "BLOCK_SIZE", 5000)
    monkeypatch.setenv("SURVFORM_THREADS", "3")
    assert_same(fit(kind, covariates="~ x1"), FITS[kind])


@pytest.mark.parametrize("kind", KINDS)
def test_weights_repeat_subjects(kind):
    data = KINDS[kind][1]
    copies = pd.concat([data[data.w > copy].assign(id=lambda d, c=copy: d.id + 1000 * c) for copy in (1, 2)])
    weighted, repeated = fit(kind, weights="w - 1", covariates="~ x1"), fit(kind, copies, covariates="~ x1")
    assert_same(weighted, repeated)
    assert_allclose(weighted.rates(), repeated.rates(), rtol=1e-4)


@pytest.mark.parametrize("weights", [None, "w / 7"])
def test_splitting_stays_changes_nothing(weights):
    data = KINDS["stays"][1]
    cut, middle = data.x1 > 0, (data.start + data.stop) / 2
    pieces = pd.concat(
        [data.assign(stop=middle, to_state=0)[cut], data.assign(start=middle.where(cut, data.start))]
    )
    split, whole = (fit("stays", rows, covariates="~ x1", weights=weights) for rows in (pieces, data))
    assert_same(split, whole)
    assert_allclose(split.rates(), whole.rates(), rtol=1e-4)
    assert_allclose(split.counts, whole.counts)
    assert_allclose(fit("stays", pieces, subject=None, weights=weights).initial, [1, 0, 0], atol=1e-12)


def test_a_label_may_mean_censored():
    data = STAYS.assign(to_state=STAYS.to_state.astype(str).replace("0", "left"))
    formula = "Surv(start, stop, to_state, censored = 'left') ~ from_state"
    assert_same(fit("stays", data, formula=formula, covariates="~ x1"), FITS["stays"])


def test_labels_dates_and_polars():
    names = ["well", "<ill>", "dead"]
    data = VISITS.assign(
        state=np.array(names)[VISITS.state - 1],
        time=pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * VISITS.time, "D"),
    )
    qmatrix = pd.DataFrame(Q, names, names)[::-1]
    result = fit(data=pl.from_pandas(data), qmatrix=qmatrix, covariates="~ x1", time_unit="weeks")
    assert_same(result, FITS["panel"])
    assert list(result.pmatrix().index) == names
    text = str(result)
    assert all(part in text for part in ("well-><ill>", "weeks", "Hazard ratios", f"{-2 * result.llf:.2f}"))
    assert "<ill>" not in result.summary().as_html()


def test_states_may_count_from_zero_with_labels():
    assert_same(fit(qmatrix=pd.DataFrame(Q), covariates="~ x1"), FITS["panel"])
    qmatrix = pd.DataFrame(Q, [0, 1, 2], [0, 1, 2])
    assert_same(fit(formula="I(state - 1) ~ time", qmatrix=qmatrix, covariates="~ x1"), FITS["panel"])


def test_an_aliased_column_is_missing():
    result = fit(data=VISITS.assign(one=0.1), covariates="~ x1 + I(2 * x1) + one")
    assert result.params[8:].isna().all() and result.hazard_ratios[4:].isna().all(axis=None)
    assert_allclose(result.rates(), FITS["panel"].rates(), rtol=1e-4)
    assert result.aic == pytest.approx(FITS["panel"].aic)
    assert "Not estimable" in str(result)


@pytest.mark.parametrize("kind", ["panel", "stays"])
def test_a_transition_that_never_happens_is_named(kind):
    with pytest.warns(sf.ConvergenceWarning, match="do not determine '3->1':"):
        extra = pd.DataFrame({"id": [0], "start": 0, "stop": 50, "from_state": 3, "to_state": 0})
        data = pd.concat([STAYS, extra]) if kind == "stays" else VISITS
        result = fit(kind, data, qmatrix=Q + np.eye(3, k=-2))
    assert not result.converged
    assert_allclose(result.bse[:4], fit(kind).bse, rtol=1e-4)


def test_a_group_without_events_and_a_short_fit_warn():
    data = STAYS.assign(safe=STAYS.groupby("id").to_state.transform(lambda to: 1 not in to.to_numpy()))
    with pytest.warns(sf.ConvergenceWarning, match="do not determine 'safeTRUE:2->1':"):
        fit("stays", data, covariates="~ safe")
    with pytest.warns(sf.ConvergenceWarning, match="did not converge"):
        assert not fit(max_iter=1).converged


def small(states, times=(0, 1, 2)):
    return {"id": 7, "time": times, "state": states, "y": states}


DEATH = {"kind": "hidden", "emissions": [(1, 1), (2, 1), 3]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "state ~ time + x1"}, "Covariates go in covariates="),
        ({"formula": "Surv(time, state) ~ x1"}, "cannot read Surv"),
        ({"formula": "state ~ tme"}, "Did you mean 'time'"),
        ({"subject": None}, "Give subject="),
        ({"subject": "idd"}, "^The data has no column 'idd'"),
        ({"covariates": ["x1"]}, "is not a formula"),
        ({"kind": "hidden", "emissions": {"means": [1, 2], "sds": 1}}, "each of the 3 states"),
        ({"covariates": "~ strata(x1)"}, "strata"),
        ({"qmatrix": [[0, -1], [0, 0]]}, "negative rate"),
        ({"qmatrix": np.ones((51, 51))}, "limit is 50"),
        ({"qmatrix": [[0, 1], [1, 0]]}, "'state' holds 3, but the states of qmatrix are 1, 2"),
        ({"qmatrix": pd.DataFrame(Q, columns=list("abc"))}, "Label both"),
        ({"deathexact": 2}, "absorbing states, and qmatrix has 3"),
        ({"deathexact": 3}, "More rows follow the death of subject"),
        ({"data": small([1, 3, 2])}, "from state 3 to 2 for subject 7 at time 1"),
        ({"data": small([1, 2, 1], [0, 1, 1])}, "two states for subject 7 at time 1"),
        ({"data": small([1, 2, 1], [0, 1, np.inf])}, "infinite"),
        ({"data": small([3, 3, 3])}, "No time passes"),
        ({"data": small([1, None, 2]), "missing": "raise"}, "'state' is missing"),
        ({"data": small([1, 1, 1, None, 2], range(5)), "exacttimes": True}, "would invent a transition"),
        ({"data": small([1, 3, 3]), "exacttimes": True, "qmatrix": np.eye(3, k=1)}, "from state 1 to 3"),
        ({"data": small([1, 2, 1]), "weights": [1, 2, 2]}, "weight changes for subject 7 at time 1"),
        ({"weights": "w / 2", "subset": "id < 10"}, "10 subjects or more, and there are 9"),
        ({"weight_type": "sampling"}, "without weights"),
        ({"subset": "time == 0"}, "No subject has two"),
        ({"subset": "time < 0"}, "No subject has two"),
        ({"initial": 1}, "initial is for hidden states"),
        ({"kind": "stays", "data": STAYS.assign(start=0)}, "overlaps the one before"),
        ({"kind": "stays", "data": STAYS.assign(stop=-1)}, "stops before it starts"),
        (
            {"kind": "stays", "data": STAYS.assign(to_state=STAYS.to_state.clip(0, 1))},
            "before ends in state 1",
        ),
        ({"kind": "hidden", "data": VISITS[:40].assign(y=3 * VISITS.state)}, "shrinks onto the one value"),
        ({"kind": "stays", "emissions": "gaussian"}, "no exact transition times"),
        ({"kind": "hidden", "emissions": [(0, 1)]}, "each of the 3 states"),
        ({"kind": "hidden", "emissions": [(0, 1), (1, 0), 9]}, "must be positive"),
        ({"kind": "hidden", "deathexact": 3}, "value that marks it"),
        ({"kind": "hidden", "initial": [0.5, 0.1, 0.1]}, "sum to 0.7"),
        ({"kind": "hidden", "data": small([1, 1, 1])}, "do not vary"),
        ({**DEATH, "data": small([1, 3, 2])}, "no way to the state of subject 7 at time 2"),
        ({**DEATH, "data": small([3, 3, 3])}, "initial rules out"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(sf.DataError, match=message):
        fit(**options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.pmatrix(-1), "negative"),
        (lambda result: result.qmatrix(VISITS[:2]), "Give one row"),
        (lambda result: result.qmatrix({"x1": 1e9}), "Check its units"),
        (lambda result: result.occupancy([1], start=0), "start=0"),
        (lambda result: result.rates(alpha=95), "alpha=95"),
        (lambda result: result.decode(), "no hidden states"),
    ],
)
def test_bad_questions_are_named(call, message):
    with pytest.raises(sf.DataError, match=message):
        call(FITS["panel"])
