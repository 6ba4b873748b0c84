import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survform as sf
from survform.metrics import Concordance, concordance
from survform.numerics.arrays.grouped import sort_floats
from survform.numerics.concordance import pairs as kernel
from survform.numerics.concordance.wavelet import weight_below


@pytest.fixture(params=["all pairs", "sorted"])
def either_route(request, monkeypatch):
    monkeypatch.setattr(kernel, "_FEW_PAIRS", 10**9 if request.param == "all pairs" else -1)


def draw(seed, n, kind):
    rng = np.random.default_rng(seed)
    time = rng.exponential(10, n) + 0.01
    time = np.ceil(time) if seed % 2 else time
    event = rng.random(n) < 0.7
    if kind == "counting":
        y = sf.Surv(np.ceil(time * rng.random(n)) - 1, time, event)
    elif kind == "interval":
        y = sf.Surv(time, time + rng.integers(1, 6, n), rng.integers(0, 4, n), type="interval")
    else:
        y = sf.Surv(time, event, type=kind)
    risk = rng.normal(size=n) - time / 10
    return rng, y, risk.round(1) if seed % 3 else risk


def direct(y, risk, weights, strata):
    """Counts, and the influence of each row, from the whole matrix of pairs."""
    lower, upper = y.bounds()
    first = (upper[:, None] < lower) | ((upper[:, None] == lower) & (y.status != 1))
    if y.start is not None:
        first &= y.start < upper[:, None]
    pair = first * (strata[:, None] == strata) * np.outer(weights, weights)
    sign = np.sign(risk[:, None] - risk)
    counts = [pair[sign == s].sum() for s in (1, -1, 0)]
    excess = pair * ((sign + 1) / 2 - (counts[0] + counts[2] / 2) / pair.sum()) / pair.sum()
    return counts, excess.sum(0) + excess.sum(1)


@pytest.mark.parametrize("kind", ["right", "counting", "left", "interval"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_strata", [1, 7])
def test_equals_the_sum_over_all_pairs(either_route, kind, weighted, n_strata):
    for seed, n in enumerate([40, 63, 64, 129, 256, 257, 420]):
        rng, y, risk = draw(seed, n, kind)
        weights = rng.integers(0, 9, n) / 3 if weighted else np.ones(n)
        strata = rng.integers(0, n_strata, n)
        counts, influence = direct(y, risk, weights, strata)
        found = concordance(
            y, risk, weights=weights if weighted else None, strata=strata if n_strata > 1 else None
        )
        assert [found.concordant, found.discordant, found.tied_risk] == pytest.approx(counts, abs=1e-8)
        assert found.influence == pytest.approx(influence, abs=1e-12)


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 63, 64, 999, 65_536, 140_000]),
    st.integers(1, 17),
    st.booleans(),
)
def test_wavelet_weighs_prefixes(seed, n, bits, weighted):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 2**bits, n), rng.random(n) if weighted else np.ones(n)
    ends = np.sort(np.r_[0, n, min(n, 65_536), rng.integers(0, n + 1, 5)])
    limits = rng.integers(0, 2**bits + 1, 8).astype(np.min_scalar_type(2**bits))
    (found,), whole = weight_below(values, weights if weighted else None, [(ends, limits)])
    expected = [weights[:end] @ (values[:end] < limit) for end, limit in zip(ends, limits, strict=True)]
    assert found == pytest.approx(expected, abs=1e-7)
    assert whole[limits[-1]] == pytest.approx(expected[-1])


@pytest.mark.parametrize("n_times", [2, 30, 255, 256, 3000, 65_536])
def test_large_tied_input_equals_the_contingency_table(n_times):
    rng = np.random.default_rng(n_times)
    time = np.r_[np.arange(n_times), rng.integers(0, n_times, 80_000)]
    risk = rng.integers(0, 5, len(time))
    table = np.bincount(5 * time + risk, minlength=5 * n_times).reshape(-1, 5)
    pairs = table.T @ (table.sum(axis=0) - table.cumsum(axis=0))
    expected = [np.tril(pairs, -1).sum(), np.triu(pairs, 1).sum(), np.trace(pairs)]
    plain = concordance(sf.Surv(time), risk)
    weighted = concordance(sf.Surv(time), risk, weights=np.ones(len(time)))
    assert [plain.concordant, plain.discordant, plain.tied_risk] == expected
    assert plain._state() == pytest.approx(weighted._state(), rel=1e-12)


def test_large_input_equals_kendalls_tau():
    from scipy.stats import kendalltau

    rng = np.random.default_rng(0)
    time = rng.exponential(size=70_000)
    risk = rng.normal(size=len(time)) - time
    found = concordance(sf.Surv(time, np.ones(len(time), bool)), risk)
    assert 2 * found.estimate - 1 == pytest.approx(kendalltau(time, -risk).statistic, rel=1e-12)


@given(st.integers(0, 10**6), st.sampled_from(["n", "S", "n/G2", "I"]))
def test_row_order_time_unit_and_scale_of_risk_change_nothing(seed, timewt):
    rng, y, risk = draw(seed, 60, "right")
    order = rng.permutation(60)
    plain = concordance(y, risk, timewt=timewt)
    other = concordance(sf.Surv(y.time[order] * 7, y.event[order]), np.exp(risk[order]), timewt=timewt)
    assert (other.estimate, other.se) == pytest.approx((plain.estimate, plain.se))
    assert concordance(y, -risk, timewt=timewt).estimate == pytest.approx(1 - plain.estimate)


@given(st.integers(0, 10**6))
def test_splitting_follow_up_changes_nothing(seed):
    rng, y, risk = draw(seed, 50, "right")
    cut = y.time * rng.uniform(0.1, 0.9, 50)
    split = sf.Surv(np.r_[0 * cut, cut], np.r_[cut, y.time], np.r_[np.zeros(50, bool), y.event])
    plain, other = concordance(y, risk), concordance(split, np.tile(risk, 2), cluster=np.tile(range(50), 2))
    assert (other.estimate, other.se) == pytest.approx((plain.estimate, plain.se))


def test_no_comparable_pair_is_nan_with_a_reason(either_route):
    rng = np.random.default_rng(0)
    apart = sf.Surv(np.arange(300), np.arange(300) + 1, np.ones(300, bool))
    for y in (apart, sf.Surv(np.ones(300), np.ones(300, bool)), sf.Surv(np.ones(300), np.zeros(300, bool))):
        with pytest.warns(sf.SurvformWarning, match="no row is known to outlast"):
            found = concordance(y, rng.normal(size=300), weights=rng.random(300))
        assert np.isnan([found.estimate, found.se, *found.conf_int()]).all()


def test_result_is_read_only_and_keeps_its_own_rows():
    _, y, risk = draw(1, 50, "right")
    expected = concordance(y, risk.copy())._state()
    found = concordance(y, risk)
    risk[:] = 0
    assert pickle.loads(pickle.dumps(found))._state() == expected
    assert Concordance._from_state(expected)._state() == expected
    with pytest.raises(AttributeError):
        found.estimate = 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": [1, 2]}, "shape"),
        ({"risk": [1, np.nan, 2]}, "risk is missing in 1 of 3 rows, first at position 1"),
        ({"risk": ["a", "b", "c"]}, "risk must hold numbers"),
        ({"weights": [1, -1, 1]}, "weights run from -1"),
        ({"strata": ["a", None, "b"]}, "strata is missing"),
        ({"timewt": "uno"}, "n/G2"),
        ({"ymax": "late"}, "ymax"),
        ({"y": [1, 2, 3]}, "sf.Surv"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(sf.DataError, match=message):
        concordance(**{"y": sf.Surv([1, 2, 3], [1, 0, 1]), "risk": [3, 2, 1]} | options)


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.integers(0, 10**6))
def test_floats_that_differ_in_the_last_digits_are_sorted(values, seed):
    rng = np.random.default_rng(seed)
    values = np.array(values * 5) * (1 - rng.integers(0, 40, 5 * len(values)) * 2.0**-53)
    order, begins = sort_floats(values)
    assert sorted(order) == list(range(len(values)))
    assert list(values[order]) == sorted(values)
    assert list(values[order][begins]) == sorted(set(values))
