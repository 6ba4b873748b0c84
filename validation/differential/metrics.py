"""Random concordances and Brier scores."""

import numpy as np
import pandas as pd

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Sides, Trial

COUNTS = ("concordant", "discordant", "tied_risk", "tied_time", "tied_both")


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed, without=["missing"])
    # R's Brier score holds a curve for each row, at every time.
    affordable = not draw.large or "tied" in draw.features
    if affordable and not draw.late and "tiny" not in draw.features and draw.flip(0.5):
        return _brier(draw)
    return _concordance(draw)


def _concordance(draw: Draw) -> Trial:
    d, strata, clustered = draw.data, draw.strata(), draw.flip(0.3)
    timewt = draw.pick(["n", "S", "I"] if draw.late else ["n", "S", "I", "S/G", "n/G2"])
    options = f'timewt = "{timewt}"{", weights = w" * bool(draw.weights)}{", cluster = k" * clustered}'

    def score():
        y = sf.Surv(d.entry, d.time, d.event) if draw.late else sf.Surv(d.time, d.event)
        given = {"weights": d.w if draw.weights else None, "strata": d.s if strata else None}
        given["weight_type"] = "sampling" if draw.weights else "auto"  # R reads whole weights so too.
        return sf.metrics.concordance(y, d.x, timewt=timewt, cluster=d.k if clustered else None, **given)

    call = f"concordance({draw.response} ~ x{strata}, d, reverse = TRUE, {options})"
    readings = {
        "estimate": Reading("unname(fit$concordance)", lambda c: c.estimate),
        "se": Reading("sqrt(c(fit$var))", lambda c: c.se),
        "counts": Reading(
            "unname(colSums(rbind(fit$count)))", lambda c: [getattr(c, name) for name in COUNTS]
        ),
    }
    used = d.assign(entry=d.entry if draw.late else -1, s=d.s * bool(strata), w=d.w if draw.weights else 1)
    used = used.assign(k=d.k if clustered else d.index)
    differences = {"A stratum with one event or none": lambda sides: _single_event(sides, used, timewt)}
    return Trial(f"{call}; {', '.join(draw.features)}", {"d": d}, call, score, readings, differences)


def _brier(draw: Draw) -> Trial:
    d, times, weights = draw.data, draw.times(), draw.data.w if draw.weights else None
    formula = "Surv(time, event) ~ u + o"

    def predictions():
        fit = sf.coxph(formula, d, weights=weights)
        return sf.Surv(d.time, d.event), fit.predict_survival(d, times)

    return Trial(
        f"brier({formula}); {', '.join(draw.features)}",
        {"d": d, "times": times},
        f"""survival::brier(eval(bquote(coxph({formula}, .(d), {"weights = w, " * bool(draw.weights)}
                                              eps = 1e-11))), times)""",
        predictions,
        {"brier": Reading("unname(fit$brier)", lambda both: sf.metrics.brier_score(*both, weights=weights))},
    )


def _single_event(sides: Sides, d: pd.DataFrame, timewt: str) -> bool:
    """R drops the time weights in a stratum with one event, and can fail on one with none. Count every pair."""
    if sides.fit is None or (d.groupby("s").event.sum() > 1).all():
        return False
    start, time, event, x, s, w, k = (
        d[name].to_numpy() for name in ["entry", "time", "event", "x", "s", "w", "k"]
    )
    same = s[:, None] == s
    at_risk = same & (start < time[:, None]) & (time[:, None] <= time)
    together, before = same & (time[:, None] == time), same & (time < time[:, None])
    n, dying, leaving = at_risk @ w, together @ (w * event), together @ (w * (1 - event))
    first = ~np.tril(together, -1).any(axis=1)
    survival = np.where(before & first, 1 - dying / n, 1).prod(axis=1)
    followed = np.where(before & first, 1 - leaving / np.maximum(n - dying, 1e-300), 1).prod(axis=1)
    total = (same @ w) * survival
    with np.errstate(all="ignore"):
        weight = {"n": n, "S": total, "S/G": total / followed, "n/G2": n / followed**2, "I": 1}[timewt] / n
    pairs = (event * w * weight)[:, None] * w * (at_risk & ~np.eye(len(d), dtype=bool))
    tied, order = together & (event == 1), np.sign(x[:, None] - x)
    counts = [pairs[~tied & (order == sign)].sum() for sign in (1, -1, 0)]
    counts += [pairs[tied & (order != 0)].sum() / 2, pairs[tied & (order == 0)].sum() / 2]
    with np.errstate(invalid="ignore"):
        estimate = (counts[0] + counts[2] / 2) / sum(counts[:3])
        excess = pairs * ~tied * ((order + 1) / 2 - estimate) / sum(counts[:3])
    se = np.linalg.norm(np.bincount(k, excess.sum(axis=0) + excess.sum(axis=1)))
    return sides.confirm({"estimate": estimate, "se": se, "counts": counts})
