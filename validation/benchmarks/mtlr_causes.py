"""MTLR and N-MTLR with two causes: the fit, its summary, and the incidences of 1,000 rows."""

from functools import partial

import survform as sf
from validation.benchmarks.contenders import Python, Row
from validation.studies.mtlr_causes import competing, deephit, own

TIMES = [0.1, 0.3, 0.6]


def timed(model, **options):
    return Python(lambda d: model(d, d.head(1000), TIMES), lambda found: found.mean(axis=1), **options)


def summarised(fitter):
    def fit(formula, data):
        str((found := fitter(formula, data)).summary())
        return found

    return partial(own, fit)


def warmed(data):
    """A first call imports PyTorch, and one that is slow would count as the measurement."""
    deephit(1.0, data.head(200), data.head(2), TIMES)
    return data


def compiled(data):
    own(sf.nmtlr, data, data.head(2), TIMES)
    return data


ROWS = [
    Row(
        f"MTLR with two causes, {n:,} × 5",
        partial(lambda n, seed: competing(n, seed)[0], n),
        {"mtlr": timed(summarised(sf.mtlr)), "nmtlr": timed(summarised(sf.nmtlr), setup=compiled)},
        # Its ranking loss moves DeepHit's probabilities too far for them to be compared, and is slower.
        {"DeepHit": timed(partial(deephit, 1.0), setup=warmed)},
        tolerance=0.15,
    )
    for n in (2000, 5000)
]
