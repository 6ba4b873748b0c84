"""Cox models of competing risks and of illness and death, with their probabilities."""

from functools import partial

import numpy as np
import pandas as pd
import survival.r_api as rust

import survform as sf
from validation.benchmarks.contenders import Python, R, Row, printed, printed_r, printed_survival
from validation.benchmarks.samples import cohort, formula

CAUSES, STAYS = formula(5, response="time, cause"), formula(5, response="start, stop, to")
TIMES = [365, 1095, 1825]


def two_causes(n, seed):
    data = cohort(n, 5, seed)
    cause = data["event"] * (1 + (np.arange(n) % 3 == 0))
    return data.assign(cause=cause.astype("category"), id=np.arange(n))


def illness(n, seed):
    """About 1.4 rows a subject, in days."""
    rates = np.array([[-5, 3.5, 1.5], [0, -6, 6], [0, 0, 0]]) / 1e4
    data = sf.simulate.markov(n, generator=rates, coef=[0.3, -0.2, 0.1, 0, 0], cens_par=3650, seed=seed)
    later = data["start"] > 0
    return data.assign(
        start=np.ceil(data["start"]),
        stop=np.ceil(data["stop"]) + later,
        to=pd.Categorical(data["to_state"]),
    )


def fitting(name, text, data):
    """The fit with its printed summary."""
    ours = printed(lambda d: sf.coxph(text, d, id="id"), lambda fit: [*fit.params, *fit.bse])
    peers = {
        "R": printed_r(f"coxph({text}, d, id = id)", "c(coef(result), sqrt(diag(result$var)))"),
        "survival": printed_survival(
            lambda d: rust.coxph(text, data=d, id="id"),
            lambda fit: [*fit.coefficients, *np.sqrt(np.diag(fit.var))],
        ),
    }
    return Row(name, data, {"coxph": ours}, peers)


def curves(name, text, data, rows):
    def run(state):
        fit, d = state
        return type(fit)(fit.model, fit._record).survfit(d.head(rows))

    ours = Python(
        run, lambda found: found.pstate[found.bounds[1] - 1], lambda d: (sf.coxph(text, d, id="id"), d)
    )
    r = R(
        f"survfit(fit, d[1:{rows}, ])",
        "result$pstate[length(result$time), 1, ]",
        f"fit <- coxph({text}, d, id = id, model = TRUE)",
    )
    return Row(name, data, {"survfit": ours}, {"R": r})


ROWS = [
    fitting("Cox with two causes, 1,000 × 5", CAUSES, partial(two_causes, 1000)),
    fitting("Cox with two causes, 100,000 × 5", CAUSES, partial(two_causes, 100_000)),
    fitting("Cox for illness and death, 50,000 subjects × 5", STAYS, partial(illness, 50_000)),
    curves("Two causes' curves for 100 rows, 100,000 × 5", CAUSES, partial(two_causes, 100_000), 100),
    curves("Illness and death curves for 20 rows, 50,000 subjects", STAYS, partial(illness, 50_000), 20),
    Row(
        "Incidence of 2,000 rows at three times, 10,000 × 5",
        partial(two_causes, 10_000),
        {
            "predict_incidence": Python(
                lambda state: state[0].predict_incidence(state[1].head(2000), TIMES, cause=1),
                lambda found: found.mean(),
                lambda d: (sf.coxph(CAUSES, d), d),
            )
        },
        {
            "riskRegression": R(
                f"predict(fit, d[1:2000, ], c({str(TIMES)[1:-1]}), cause = 1)",
                "colMeans(result$absRisk)",
                "library(riskRegression); d$cause <- as.integer(d$cause) - 1\n"
                f"fit <- CSC({CAUSES.replace('Surv', 'prodlim::Hist')}, d, ties = 'breslow')",
            )
        },
    ),
]
