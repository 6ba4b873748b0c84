"""A change in a few columns gives the log-weights that a whole prediction does."""

import numpy as np
import pandas as pd
import pytest

import survform as sf
from survform.neural.shuffling import RowSums


@pytest.mark.parametrize(
    ("n", "p", "causes", "options"),
    [
        (400, 5, False, {"additive_share": 0.5}),
        (400, 5, True, {"additive_share": 0.5}),
        (400, 5, False, {"hidden": ()}),
        (80, 300, False, {"additive_share": 0.5}),
    ],
)
def test_changed_sums_give_the_whole_prediction(n, p, causes, options):
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(n, p))).add_prefix("x")
    x["x1"] = 1.0 * (x.x1 > 0)
    status = random.integers(2 + causes, size=n)
    data = x.assign(
        time=random.exponential(np.exp(-x.x0 - x.x2**2 / 2)),
        status=pd.Categorical.from_codes(status, ["censored", "a", "b"]) if causes else status,
    )
    record = sf.nmtlr("Surv(time, status) ~ .", data, epochs=2, validation_fraction=0, **options)._record
    assert (record.components is not None) == (p > n)
    # Some of these rows lie past the training range.
    exog = 1.5 * random.normal(size=(200, p))
    sums = RowSums(record, exog)
    for columns in ([], [0], [1], [1, 2, 4]):
        changed = exog.copy()
        changed[:, columns] = exog[::-1, columns]
        found = sums.logits(columns, exog[:, columns], changed[:, columns])
        np.testing.assert_allclose(found, record.logits(changed), atol=1e-9)
