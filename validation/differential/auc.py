"""Random time-dependent AUCs, with the Brier score and its gain, against riskRegression."""

import numpy as np
import pandas as pd

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Trial

BRIER = 'subset(as.data.frame(fit$Brier$score), model == "m")'


def trial(seed: int) -> Trial:
    """The case of one seed. Horizons lie between observed times, since R has two rules for those on one."""
    draw = Draw(seed, without=["late entry", "weights", "missing", "many strata"])
    d = draw.data
    times = np.unique(np.quantile(d.time, [0.1, 0.3, 0.5], method="lower")) + draw.unit / 2
    times = (
        times[times < d.time.max()] if np.ptp(d.time) and times[0] < d.time.max() else times[:1] - draw.unit
    )
    risk = np.exp((d.x - d.x.mean()) / d.x.std()).to_numpy()
    survival = pd.DataFrame(1 / (1 + np.outer(risk, times / d.time.mean())), columns=times)
    readings = {
        "auc": Reading("fit$AUC$score$AUC", lambda y: sf.metrics.auc(y, survival)),
        "brier": Reading(f"{BRIER}$Brier", lambda y: sf.metrics.brier_score(y, survival)),
        "gain": Reading(f"{BRIER}$IPA", lambda y: sf.metrics.brier_gain(y, survival)),
    }
    return Trial(
        f"Score at {times}; {', '.join(draw.features)}",
        {"d": d, "times": times, "survival": survival.to_numpy()},
        'Score(list(m = 1 - survival), Surv(time, event) ~ 1, d, times = times, summary = "ipa", se.fit = FALSE)',
        lambda: sf.Surv(d.time, d.event),
        readings,
        packages=("riskRegression",),
    )
