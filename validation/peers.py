"""Other libraries' survival predictors, set up once for the studies and the benchmarks.

Each function takes a numeric matrix, times and events, and returns a fitted `Predictor`. The
libraries (pycox with torch, scikit-survival) are imported at the first call.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

Predictor = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Takes new rows and times; gives a risk per row (higher means earlier) and survival, rows by times."""


def pycox_mtlr(exog, time, event, seed: int = 0) -> Predictor:
    """Fit pycox's neural MTLR.

    pycox has no default network. This one has two layers of 32 units with batch normalisation and
    dropout 0.1, and trains with Adam at 0.01 on batches of 256 until 10 epochs bring no gain on a
    fifth of the rows. The grid has 20 quantiles. The risk is, as in ``nmtlr``, the chance of failure
    before a grid point, averaged over the points.
    """
    import torch
    import torchtuples
    from pycox.models import MTLR

    exog, time, event = (np.asarray(values, dtype=float) for values in (exog, time, event))
    centre, scale = exog.mean(axis=0), np.where(exog.std(axis=0) > 0, exog.std(axis=0), 1)

    def standardised(rows):
        return ((np.asarray(rows, dtype=float) - centre) / scale).astype("float32")

    order = np.random.default_rng(seed).permutation(len(time))
    held, train = np.split(order, [len(time) // 5])
    if len(train) % 256 == 1:  # batch normalisation refuses a batch of one row
        train = train[1:]
    labels = MTLR.label_transform(20, scheme="quantiles")
    target = labels.fit_transform(time[train], event[train])
    held_target = labels.transform(time[held], event[held])

    torch.manual_seed(seed)
    network = torchtuples.practical.MLPVanilla(exog.shape[1], [32, 32], labels.out_features, True, 0.1)
    model = MTLR(network, torchtuples.optim.Adam(0.01), duration_index=labels.cuts)
    with tempfile.TemporaryDirectory() as folder:
        stop = torchtuples.callbacks.EarlyStopping(file_path=str(Path(folder) / "weights.pt"))
        validation = (standardised(exog[held]), held_target)
        model.fit(standardised(exog[train]), target, 256, 512, [stop], verbose=False, val_data=validation)

    def predict(rows, times):
        at_cuts = model.predict_surv(standardised(rows)).astype(float)
        between = np.array([np.interp(times, labels.cuts, unit) for unit in np.eye(len(labels.cuts))])
        return 1 - at_cuts.mean(axis=1), at_cuts @ between

    return predict


def random_survival_forest(exog, time, event, seed: int = 0) -> Predictor:
    """Fit scikit-survival's forest: 100 trees with at least 15 rows a leaf."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    forest = RandomSurvivalForest(n_estimators=100, min_samples_leaf=15, random_state=seed)
    forest.fit(np.asarray(exog, dtype=float), Surv.from_arrays(np.asarray(event, dtype=bool), time))

    def predict(rows, times):
        rows = np.asarray(rows, dtype=float)
        steps = forest.predict_survival_function(rows, return_array=True)
        steps = np.column_stack([np.ones(len(rows)), steps])
        return forest.predict(rows), steps[:, np.searchsorted(forest.unique_times_, times, side="right")]

    return predict
