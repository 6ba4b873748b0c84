"""The lasso with ten folds. Every peer is given our penalties and folds, so each fits the same eleven paths."""

from functools import partial
from importlib import import_module

import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.samples import cohort, names, structured

FOLDS = 10


def ours(d):
    fit = sf.coxnet("Surv(time, event) ~ .", d, folds=np.arange(len(d)) % FOLDS)
    return fit, str(fit)


def sample(n, p, seed):
    """A cohort with ten true effects, whose column ``penalties`` begins with those of our path."""
    d = cohort(n, p, seed, effects=10)
    penalties = ours(d)[0].path.index.to_numpy()
    return d.assign(penalties=np.append(penalties, np.zeros(n - len(penalties))))


def cross_validated(path, d):
    """A peer's ``path`` in each fold and in all rows, with the held-out partial likelihood."""
    d, fold = d.sort_values("time", ascending=False), (np.arange(len(d)) % FOLDS)
    fold, penalties = fold[d.index], np.sort(d["penalties"][d["penalties"] > 0])[::-1].copy()
    x, y = d[names(d.shape[1] - 3)].to_numpy(), structured(d)
    x = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0))

    def loglik(log_risk, event):
        return (log_risk[event] - np.log(np.exp(log_risk).cumsum(axis=0)[event])).sum(axis=0)

    gain = np.zeros(len(penalties))
    for k in range(FOLDS):
        kept = fold != k
        beta = path(np.asfortranarray(x[kept]), y[kept], penalties)
        used = beta.any(axis=1)
        log_risk = x[:, used] @ beta[used]
        gain[: beta.shape[1]] += loglik(log_risk, y["event"]) - loglik(log_risk[kept], y["event"][kept])
    return path(x, y, penalties), gain.argmax()


def by_sksurv(x, y, penalties):
    return CoxnetSurvivalAnalysis(alphas=penalties, l1_ratio=1.0).fit(x, y).coef_


def with_adelie(d):
    """Importing adelie binds a process, and all that it starts, to one core. So only its own process does."""
    import_module("adelie")
    return d


def by_adelie(x, y, penalties):
    import adelie

    family = adelie.glm.cox(np.zeros(len(y)), y["time"].astype(float), y["event"].astype(float))
    state = adelie.grpnet(
        x, family, lmda_path=penalties, intercept=False, progress_bar=False, early_exit=False
    )
    return state.betas.toarray().T


def row(n, p):
    """The answer is the size of the standardised coefficients at the fifteenth penalty."""

    def our_answer(found):
        return (found[0].path.iloc[14].abs() * found[0].model.exog.std(axis=0)).sum()

    glmnet = R(
        f"""x <- as.matrix(d[1:{p}])
        cv.glmnet(x, Surv(d$time, d$event), family = "cox", cox.ties = "efron",
                  lambda = d$penalties[d$penalties > 0], foldid = (1:{n} - 1) %% {FOLDS} + 1)""",
        "sum(abs(result$glmnet.fit$beta[, 15]) * apply(x, 2, sd))",
        "suppressMessages(library(glmnet))",
    )
    peers = {
        name: Python(partial(cross_validated, path), lambda found: np.abs(found[0][:, 14]).sum(), *setup)
        for name, path, *setup in [("scikit-survival", by_sksurv), ("adelie", by_adelie, with_adelie)]
    }
    timed = Python(ours, our_answer, lambda d: d.drop(columns="penalties"))
    name = f"coxnet {n:,} × {p:,}, ten folds"
    return Row(name, partial(sample, n, p), {"coxnet": timed}, peers | {"glmnet": glmnet}, tolerance=0.02)


ROWS = [row(300, 5000), row(1000, 20_000), row(5000, 500), row(100_000, 100)]
