"""Does each estimator recover its generator's truth? Bias against Monte Carlo error, and coverage.

Run as ``python -m validation.studies.recovery``. Replicate i of the m-th model has the seed (m, i).
"""

import argparse

import numpy as np
import pandas as pd

import survform as sf
from survform.results.report.summary import Table

N = 2000
BETA = [0.7, -0.4]
CAUSES = {"coef": [BETA, [-0.3, 0.5]], "lam": [0.3, 0.2], "rho": [0.8, 1.6]}
RATES = np.array([[-0.45, 0.35, 0.1], [0.25, -0.65, 0.4], [0, 0, 0]])
HIDDEN_RATES = np.array([[-0.3, 0.3], [0.15, -0.15]])
FORMULA = "Surv(time, event) ~ x1 + x2"


def coefficients(fit, truth, prefix=""):
    """Rows of name, truth, estimate and the two ends of the interval."""
    names = [prefix + name for name in fit.params.index]
    return list(zip(names, truth, fit.params, *fit.conf_int().to_numpy().T, strict=True))


def cox(random):
    frame = sf.simulate.cox(N, coef=BETA, lam=0.3, rho=1.5, seed=random)
    return coefficients(sf.coxph(FORMULA, frame), BETA)


def time_dependent(random):
    frame = sf.simulate.time_dependent(N, coef=BETA, lam=0.5, rho=1.3, seed=random)
    return coefficients(sf.coxph("Surv(start, stop, event) ~ x1 + x2", frame), BETA)


def aft(dist):
    def replicate(random):
        frame = sf.simulate.aft(N, coef=BETA, sigma=0.6, dist=dist, censoring="exponential", seed=random)
        return coefficients(sf.survreg(FORMULA, frame, dist=dist), [0, *BETA, np.log(0.6)])

    return replicate


def cause_specific(random):
    frame = sf.simulate.competing_risks(N, **CAUSES, seed=random)
    fits = [sf.coxph(f"Surv(time, cause == {cause}) ~ x1 + x2", frame) for cause in (1, 2)]
    return [row for k in (0, 1) for row in coefficients(fits[k], CAUSES["coef"][k], f"cause {k + 1}: ")]


def marginal_incidence(time):
    """Each cause's incidence in the population, by Gauss-Hermite quadrature over both covariates."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    grid = {"x1": nodes.repeat(30), "x2": np.tile(nodes, 30)}
    frame = sf.simulate.competing_risks(900, **CAUSES, covariates=grid, censoring=None, seed=0)
    shares = np.outer(weights, weights).ravel() / weights.sum() ** 2
    return {cause: shares @ sf.simulate.true_incidence(frame, time, cause)[time] for cause in (1, 2)}


INCIDENCE = marginal_incidence(2)


def aalen_johansen(random):
    fit = sf.survfit("Surv(time, cause) ~ 1", sf.simulate.competing_risks(N, **CAUSES, seed=random))
    table = fit.table([2]).set_index("state")[["pstate", "lower", "upper"]]
    return [(f"cause {k} by time 2", truth, *table.loc[str(k)]) for k, truth in INCIDENCE.items()]


def fine_gray(random):
    """Fine and Gray's own model, F₁(t | x) = 1 − (1 − p(1 − e⁻ᵗ))^exp(xβ), with p = 0.5."""
    x, level = random.standard_normal((N, 2)), random.random(N)
    reached = -np.expm1(np.log1p(-level) * np.exp(-x @ BETA)) / 0.5
    first = reached < 1
    time = -np.log1p(-np.where(first, reached, random.random(N)))
    limit = random.uniform(0, 3, N)
    cause = pd.Categorical(np.where(time <= limit, 2 - first, 0))
    frame = {"x1": x[:, 0], "x2": x[:, 1], "time": np.minimum(time, limit), "cause": cause}
    return coefficients(sf.crr("Surv(time, cause) ~ x1 + x2", frame, cause=1), BETA)


def markov_truth():
    return [*np.log(RATES[RATES > 0]), 0.5, 0, -0.3, 0]


def markov_frame(random, **options):
    arm = {"arm": np.arange(N) % 2}
    coef = {(1, 2): [0.5], (2, 1): [-0.3]}
    return sf.simulate.markov(N, generator=RATES, coef=coef, covariates=arm, seed=random, **options)


def markov_exact(random):
    formula, frame = "Surv(start, stop, to_state) ~ from_state", markov_frame(random)
    return coefficients(
        sf.msm(formula, frame, subject="id", qmatrix=RATES, covariates="~ arm"), markov_truth()
    )


def markov_panel(random):
    frame = markov_frame(random, visits=np.arange(11) / 2)
    fit = sf.msm("state ~ time", frame, subject="id", qmatrix=RATES, covariates="~ arm")
    return coefficients(fit, markov_truth())


def markov_deaths(random):
    stays = sf.simulate.markov(N, generator=RATES, censoring=None, seed=random)
    # Deaths count up to the last visit, which is also how long the living are known to be alive.
    visits = stays.merge(pd.DataFrame({"time": np.arange(11) / 2}), how="cross").query("start <= time < stop")
    deaths = stays.query("to_state == 3 and stop <= 5").assign(time=lambda d: d.stop, from_state=3)
    fit = sf.msm("from_state ~ time", pd.concat([visits, deaths]), subject="id", qmatrix=RATES, deathexact=3)
    return coefficients(fit, np.log(RATES[RATES > 0]))


def hidden_markov(random):
    step, means, sds = sf.simulate.transition_matrix(HIDDEN_RATES), [0, 2], [1, 0.6]
    frame = sf.simulate.hidden_markov(500, transition=step, means=means, sds=sds, seed=random)
    fit = sf.msm("y ~ time", frame, subject="id", qmatrix=[[0, 1], [1, 0]], emissions="gaussian")
    table = pd.concat([fit.probabilities(1).loc[[(1, 2), (2, 1)]], fit.emissions()])
    names = ["P[1, 2]", "P[2, 1]", "mean[1]", "mean[2]", "sd[1]", "sd[2]"]
    truth = [step.loc[1, 2], step.loc[2, 1], *means, *sds]
    return list(zip(names, truth, table["estimate"], table["lower"], table["upper"], strict=True))


MODELS = {
    "Cox": cox,
    "Time-dependent Cox": time_dependent,
    "Log-normal AFT": aft("lognormal"),
    "Weibull AFT": aft("weibull"),
    "Log-logistic AFT": aft("loglogistic"),
    "Cause-specific Cox": cause_specific,
    "Aalen-Johansen": aalen_johansen,
    "Fine-Gray": fine_gray,
    "Markov, exact times": markov_exact,
    "Markov, visits": markov_panel,
    "Markov, exact deaths": markov_deaths,
    "Hidden Markov": hidden_markov,
}


def study(replicates, chosen):
    """A row per model and parameter. No replicate is left out."""
    rows = [
        (name, *row)
        for number, (name, model) in enumerate(MODELS.items())
        if chosen in (None, name)
        for replicate in range(replicates)
        for row in model(np.random.default_rng([number, replicate]))
    ]
    runs = pd.DataFrame(rows, columns=["Model", "Parameter", "truth", "estimate", "lower", "upper"])
    runs = runs.assign(error=runs.estimate - runs.truth, covered=runs.truth.between(runs.lower, runs.upper))
    groups = runs.groupby(["Model", "Parameter"], sort=False)
    bias, noise = groups.error.sum(min_count=replicates) / replicates, groups.error.sem()
    columns = {
        "Truth": groups.truth.first(),
        "Bias": bias,
        "MC error": noise,
        "Bias / MC error": bias / noise,
    }
    return pd.DataFrame(columns | {"Coverage": groups.covered.mean()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=500)
    parser.add_argument("--model", choices=MODELS, help="run only this one")
    arguments = parser.parse_args()
    table = study(arguments.replicates, arguments.model)
    styles = dict(zip(table, ["{:.3f}", "{:+.4f}", "{:.4f}", "{:+.1f}", "{:.1%}"], strict=True))
    print(
        Table.from_frame(table, formats={name: style.format for name, style in styles.items()}).as_markdown()
    )
    ratios, coverage = table["Bias / MC error"].abs(), table["Coverage"]
    print(
        f"\nOf {len(table)} parameters, {(ratios <= 2).sum()} have a bias within two Monte Carlo errors and "
        f"{(ratios <= 3).sum()} within three; {coverage.between(0.92, 0.98).sum()} have a coverage from 92% to 98%."
    )


if __name__ == "__main__":
    main()
