"""Random MTLR fits, compared by their survival probabilities, which are finite where a bias is not."""

import numpy as np

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Trial


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed, without=["late entry", "weights", "many strata"], rows=(20, 70))
    d, response, grid = draw.data, draw.response, {"nintervals": draw.pick([2, 3, 6])}
    if "tied" not in draw.features and draw.flip(0.4):
        # No bound may fall on a time point, which R credits to the wrong interval.
        upper = d.time.where(d.event == 1) * draw.random.uniform(1.01, 2, draw.n)
        d, response = d.assign(upper=upper), "Surv(time, upper, type = 'interval2')"
        grid = {"time_points": draw.times() + draw.unit / 8}
    formula = f"{response} ~ {draw.pick(['x', 'x + z', 'x + log(u)', 'x * z'])}"
    C1, [argument] = draw.pick([0.1, 1, 1, 10]), grid
    readings = {
        "time points": Reading("unname(fit$time_points)", lambda fit: fit.time_points),
        "survival": Reading(
            "unname(t(predict(fit, add_zero = FALSE)[-1]))",
            lambda fit: _survival(fit, d),
            tolerance="mtlr_weights",
        ),
    }
    return Trial(
        f"{seed}: mtlr({formula}, C1 = {C1}, {argument}); {', '.join(draw.features)}",
        {"d": d, **grid},
        f"""mtlr({formula}, d, C1 = {C1}, {argument} = {argument}, threshold = 1e-14, lower = -Inf, upper = Inf,
                 train_biases = FALSE, train_uncensored = FALSE)""",
        lambda: sf.mtlr(formula, d, C1=C1, **grid),
        readings,
        packages=("MTLR",),
    )


def _survival(fit, d) -> np.ndarray:
    return fit.predict_survival(d, fit.time_points, interpolation="spline").to_numpy()[fit.model.frame.rows]
