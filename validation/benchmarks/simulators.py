"""The simulators, against gen_surv's."""

from functools import partial

import gen_surv

import survform as sf
from validation.benchmarks.contenders import Python, Row

N = 100_000
_CAUSES = [[0.5, 0], [-0.3, 0.4]]
_RATES = [[-0.3, 0.2, 0.1], [0, -0.4, 0.4], [0, 0, 0]]
_STEPS = [[0.8, 0.15, 0.05], [0, 0.7, 0.3], [0, 0, 1]]


def simulator(name, ours, theirs):
    """gen_surv's models differ from ours in their details, so only the subjects are counted."""
    made = {"simulate": Python(lambda seed: ours(N, cens_par=5, seed=seed), lambda _: N)}
    return Row(
        f"simulate.{name}, 100,000",
        int,
        made,
        {"gen_surv": Python(lambda seed: theirs(seed=seed), lambda _: N)},
    )


ROWS = [
    simulator(
        "cox", partial(sf.simulate.cox, coef=[0.5]), partial(gen_surv.gen_cphm, N, "uniform", 5, 0.5, 1)
    ),
    simulator(
        "aft",
        partial(sf.simulate.aft, coef=[0.5, -0.3]),
        partial(gen_surv.gen_aft_log_normal, N, [0.5, -0.3], 1, "uniform", 5),
    ),
    simulator(
        "competing_risks",
        partial(sf.simulate.competing_risks, coef=_CAUSES, rho=[1, 1.5]),
        partial(gen_surv.gen_competing_risks_weibull, N, 2, [1, 1.5], [1, 1], _CAUSES, cens_par=5),
    ),
    simulator(
        "time_dependent",
        partial(sf.simulate.time_dependent, coef=[0.5, 0.7], breaks=[1]),
        partial(gen_surv.gen_tdcm, N, "exponential", 0.5, [1, 1], "uniform", 5, [0.5, 0.7], 1),
    ),
    simulator(
        "markov",
        partial(sf.simulate.markov, generator=_RATES, coef={(1, 2): [0.1], (1, 3): [0.2], (2, 3): [0.3]}),
        partial(gen_surv.gen_cmm, N, "uniform", 5, [0.1, 0.2, 0.3], 1, [0.2, 1, 0.1, 1, 0.4, 1]),
    ),
    simulator(
        "hidden_markov",
        partial(sf.simulate.hidden_markov, transition=_STEPS, means=[0, 2, 4], sds=1, steps=3),
        partial(gen_surv.gen_thmm, N, "uniform", 5, [0.1, 0.2, 0.3], 1, [0.2, 0.1, 0.4]),
    ),
]
