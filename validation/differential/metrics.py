"""Random concordances and Brier scores."""

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Trial

COUNTS = ("concordant", "discordant", "tied_risk", "tied_time", "tied_both")


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed, without=["missing"])
    return (
        _brier(draw)
        if not draw.late and "tiny" not in draw.features and draw.flip(0.5)
        else _concordance(draw)
    )


def _concordance(draw: Draw) -> Trial:
    d, strata, clustered = draw.data, draw.strata(), draw.flip(0.3)
    timewt = draw.pick(["n", "S", "I"] if draw.late else ["n", "S", "I", "S/G", "n/G2"])
    options = f'timewt = "{timewt}"{", weights = w" * bool(draw.weights)}{", cluster = k" * clustered}'

    def score():
        y = sf.Surv(d.entry, d.time, d.event) if draw.late else sf.Surv(d.time, d.event)
        given = {"weights": d.w if draw.weights else None, "strata": d.s if strata else None}
        return sf.metrics.concordance(y, d.x, timewt=timewt, cluster=d.k if clustered else None, **given)

    call = f"concordance({draw.response} ~ x{strata}, d, reverse = TRUE, {options})"
    readings = {
        "estimate": Reading("unname(fit$concordance)", lambda c: c.estimate),
        "se": Reading("sqrt(c(fit$var))", lambda c: c.se),
        "counts": Reading(
            "unname(colSums(rbind(fit$count)))", lambda c: [getattr(c, name) for name in COUNTS]
        ),
    }
    return Trial(f"{call}; {', '.join(draw.features)}", {"d": d}, call, score, readings)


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
