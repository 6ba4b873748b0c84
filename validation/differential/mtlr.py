"""Random MTLR fits, compared by their survival probabilities, which are finite where a bias is not."""

import numpy as np
from scipy.special import softmax

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Sides, Trial


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed, without=["late entry", "weights", "many strata"], rows=(20, 70), many=(70_000, 75_000))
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
        "weights": Reading("unname(fit$weight_matrix)"),
        "x": Reading("unname(fit$x)"),
    }
    return Trial(
        f"{seed}: mtlr({formula}, C1 = {C1}, {argument}); {', '.join(draw.features)}",
        {"d": d, **grid},
        f"""mtlr({formula}, d, C1 = {C1}, {argument} = {argument}, threshold = 1e-14, lower = -Inf, upper = Inf,
                 train_biases = FALSE, train_uncensored = FALSE)""",
        lambda: sf.mtlr(formula, d, C1=C1, preset="r", **grid),
        readings,
        {"R ends above the least loss": lambda sides: _lower_loss(sides, d, C1)},
        packages=("MTLR",),
    )


def _survival(fit, d) -> np.ndarray:
    return fit.predict_survival(d, fit.time_points, interpolation="spline").to_numpy()[fit.model._frame.rows]


def _lower_loss(sides: Sides, d, C1: float) -> bool:
    """By the definition, on R's scaled columns, our weights give a lower penalised loss, and our curves."""
    if sides.fit is None or "x" not in sides.theirs:
        return False
    d, points = d.iloc[sides.fit.model._frame.rows], sides.r("time points")
    upper = (d.upper if "upper" in d else d.time.where(d.event == 1)).fillna(np.inf)
    first, last = (points.searchsorted(bound, "right")[:, None] for bound in (d.time, upper))
    possible = (first <= np.arange(len(points) + 1)) & (np.arange(len(points) + 1) <= last)

    def assessed(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = weights[:, 0] + sides.r("x") @ weights[:, 1:].T
        chances = softmax(scores @ np.tri(len(points), len(points) + 1), axis=1)
        loss = C1 / 2 * (weights[:, 1:] ** 2).sum() - np.log((chances * possible).sum(axis=1)).mean()
        return loss, 1 - chances.cumsum(axis=1)[:, :-1]

    (ours, curves), (theirs, _) = (
        assessed(sides.fit.params.fillna(0).to_numpy()),
        assessed(sides.r("weights")),
    )
    return ours < theirs - 1e-12 and sides.confirm({"survival": curves})
