"""Concordance, the Brier score and the AUC of given predictions."""

import survival.r_api as rust
from sksurv import metrics

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.diagnostics import TEXT, TIMES, N
from validation.benchmarks.samples import cohort, structured


def scored(seed):
    """Rows with a risk score and survival at 20 times, as columns."""
    data = cohort(N, 10, seed)
    fit = sf.coxph(TEXT, data)
    survival = fit.predict_survival(data, TIMES).rename(columns=lambda time: f"s{time:.0f}")
    return data[["time", "event"]].assign(risk=fit.predict_risk(data)).join(survival)


def arrays(d):
    return sf.Surv(d["time"], d["event"]), structured(d), d["risk"].to_numpy(), d.iloc[:, 3:].to_numpy()


def metric(name, ours, peers, tolerance=1e-3):
    return Row(
        name, scored, {"metrics": Python(lambda s: ours(*s), setup=arrays)}, peers, tolerance=tolerance
    )


def concordance(name, timewt, **more):
    def ours(y, _, risk, __):
        found = sf.metrics.concordance(y, risk, timewt=timewt)
        return found.estimate, found.se

    call = {"timewt": timewt, "reverse": True}
    peers = {
        "R": R(
            f'concordance(Surv(time, event) ~ risk, d, reverse = TRUE, timewt = "{timewt}")',
            "result$concordance, sqrt(result$var)",
        ),
        "survival": Python(
            lambda d: rust.concordance("Surv(time, event) ~ risk", data=d, **call),
            lambda found: [found.concordance, found.std],
        ),
    }
    return metric(name, ours, peers | more)


ROWS = [
    concordance("Harrell's C with its error, 100,000", "n"),
    concordance("Uno's C with its error, 100,000", "n/G2"),
    metric(
        "Brier score, 100,000 at 20 times",
        lambda y, _, __, survival: sf.metrics.brier_score(y, survival, TIMES),
        {"scikit-survival": Python(lambda s: metrics.brier_score(s[1], s[1], s[3], TIMES)[1], setup=arrays)},
        2e-3,
    ),
    metric(
        "AUC, 100,000 at 20 times",
        lambda y, _, risk, __: sf.metrics.auc(y, risk, TIMES),
        {
            "scikit-survival": Python(
                lambda s: metrics.cumulative_dynamic_auc(
                    s[1], s[1][s[1]["time"] < 3650], s[2][s[1]["time"] < 3650], TIMES
                )[0],
                setup=arrays,
            )
        },
    ),
]
