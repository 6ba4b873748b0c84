"""N-MTLR beside Cox, MTLR, a random survival forest and pycox, on real data and on Fotso's simulations.

Run as ``python -m validation.studies.nmtlr_accuracy FOLDER``, where FOLDER holds metabric.csv, gbsg.csv and
support.csv. It needs scikit-survival and pycox, and prints the tables of docs/studies/nmtlr-accuracy.md.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from tqdm import tqdm

import survform as sf
from survform.numerics.folds import assign_folds
from validation import peers
from validation.studies.real_data import HELD_OUT, TUNING, load

FOLDS, REPLICATES, ROWS = 5, 10, 3000
#: Unit length, so that xβ has unit variance.
COEF = np.array([2.0, -2.0, 1.0]) / 3
SAME_PATIENTS = ("GBSG", "gbsg", "rotterdam")
METRICS = {"C": ("Harrell's C", 3), "IBS": ("Integrated Brier score", 4)}


def own(fitter, train, test, times, **options):
    fit = fitter("Surv(time, event) ~ .", train, **options)
    return fit.predict_risk(test), fit.predict_survival(test, times, extend=True)


def peer(fitter, train, test, times):
    return fitter(train.filter(regex="^x"), train.time, train.event)(test.filter(regex="^x"), times)


def truth(train, test, times):
    return sf.simulate.true_risk(test), sf.simulate.true_survival(test, times)


MODELS = {
    "N-MTLR": partial(own, sf.nmtlr),
    "Cox": partial(own, sf.coxph),
    "MTLR": partial(own, sf.mtlr),
    "MTLR, cv": partial(own, sf.mtlr, C1="cv"),
}
PEERS = {"Forest": partial(peer, peers.random_survival_forest), "pycox": partial(peer, peers.pycox_mtlr)}


def scores(models, train, test):
    """Each model's C, and its Brier score over 60 times from the 2nd to the 90th percentile of the test times."""
    times, y = np.linspace(*test.time.quantile([0.02, 0.9]), 60), sf.Surv(test.time, test.event)
    found = {}
    for name, model in models.items():
        risk, survival = model(train, test, times)
        found["C", name] = sf.metrics.concordance(y, risk).estimate
        found["IBS", name] = sf.metrics.integrated_brier_score(y, np.asarray(survival), times)
    return found


def cross_validated(name, folder):
    """A row of scores for each fold of each repeat. Small sets are noisy and cheap, so they get more repeats."""
    data = load(name, folder)
    repeats = 10 if len(data) < 1000 else 3 if len(data) < 5000 else 2
    folds = [assign_folds(data.event.to_numpy() > 0, FOLDS, seed=repeat) for repeat in range(repeats)]
    tests = tqdm([fold == held for fold in folds for held in range(FOLDS)], name, disable=None)
    return pd.DataFrame([scores(MODELS | PEERS, data[~test], data[test]) for test in tests])


def simulated(risk):
    """A row of scores for each pair of fresh training and test sets."""
    draw = partial(sf.simulate.cox, ROWS, coef=COEF, risk=risk)
    models = MODELS | {"Truth": truth}
    return pd.DataFrame([scores(models, draw(seed=1000 + k), draw(seed=2000 + k)) for k in range(REPLICATES)])


def estimate(values, overlapping):
    """Column means and 95% margins. Folds share training rows, which Nadeau and Bengio's factor allows for."""
    size = len(values)
    variance = values.var() * (1 / size + overlapping / (FOLDS - 1))
    return values.mean(), stats.t.ppf(0.975, size - 1) * np.sqrt(variance)


def pooled(estimates, names):
    """The mean over data sets, in which the sets of the same patients count as one."""
    shared = np.isin(names, SAME_PATIENTS)
    weights = np.where(shared, 1 / max(shared.sum(), 1), 1)
    means, margins = (
        pd.DataFrame(part).mul(weights / weights.sum(), axis=0)
        for part in zip(*map(estimates.get, names), strict=True)
    )
    # Errors of the same patients add up; those of different patients add in squares.
    return means.sum(), np.sqrt((margins[~shared] ** 2).sum() + margins[shared].sum() ** 2)


def table(results, metric, real, differences):
    """The models' scores, or N-MTLR's score minus each other model's."""
    estimates = {}
    for name, frame in results.items():
        values = pd.DataFrame({model: frame[key, model] for key, model in frame if key == metric})
        if differences:
            values = values.drop(columns="N-MTLR").rsub(values["N-MTLR"], axis=0)
        estimates[name] = estimate(values, overlapping=real)
    if real:
        groups = {"held out": HELD_OUT, "tuning": TUNING, "all": HELD_OUT + TUNING}
        estimates |= {f"**Mean, {group}**": pooled(estimates, names) for group, names in groups.items()}
    title, digits = METRICS[metric]
    style = f"{{:{'+' * differences}.{digits}f}} ± {{:.{digits}f}}".format
    cells = {name: mean.astype(object).combine(margin, style) for name, (mean, margin) in estimates.items()}
    heading = f"{title}, N-MTLR minus each model" if differences else title
    return f"### {heading}\n\n{pd.DataFrame(cells).T.to_markdown()}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    real = {name: cross_validated(name, folder) for name in HELD_OUT + TUNING}
    drawn = {risk: simulated(risk) for risk in ("linear", "square", "gaussian")}
    for heading, results in (("Real data", real), ("Simulated data", drawn)):
        print(f"## {heading}\n")
        for metric in METRICS:
            for differences in (False, True):
                print(table(results, metric, results is real, differences))


if __name__ == "__main__":
    main()
