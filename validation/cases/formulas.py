"""Model matrices, column names and labels against R, on generated formulas and on new data."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from survform.errors import SurvformWarning
from survform.formula import covariate_frame, group_frame, model_frame
from validation.cases import Case

SUPPORTS = {"right", "counting", "left", "interval", "strata", "cluster", "offset"}
NUMBERS = """x; z; age; k; `my var`; wt.loss; I(age^2); I(x * z - 1); I(age/10); I(k%%2); I(age %/% 7); I(-x)
log(age); log(age, 2); log(age, base = 3); log2(age); log10(age); log1p(k); exp(x); sqrt(age); abs(z)
round(z, 1); round(age/4); floor(x); ceiling(z); pmin(x, z); pmax(x, 0); pmax(x, z, na.rm = TRUE)
ifelse(x > 0, z, 1e-04); ifelse(is.na(z), 0, z); as.numeric(f); as.integer(x * 3); as.numeric(b); I(2^-k)
as.numeric(factor(arm)); I(b + 1); I(.5 * x + 1e5); base::log(age); I((x > 0) * (z < 1)); I(-2^2 + x)
ns(age, 3); ns(x, df = 2); splines::ns(z, 2); ns(age, knots = c(50, 60)); ns(age, 1); ns(floored, 4)
ns(age, knots = 55, Boundary.knots = c(45, 70)); ns(x, 3, intercept = TRUE); bs(age); bs(age, df = 5)
bs(x, degree = 1, knots = 0); bs(z, 4, degree = 2); bs(floored, 6); nsk(age, 3); nsk(x, knots = c(-0.5, 0.5))
nsk(age, df = 2, b = 0.1); nsk(age, knots = c(45, 55, 65), Boundary.knots = FALSE); nsk(x, 3, intercept = TRUE)
poly(age, 2); poly(x, degree = 3); poly(x, 1); poly(age, 2, raw = TRUE); scale(age); scale(z, scale = FALSE)
scale(x, center = FALSE); scale(age, center = 60, scale = 10); findInterval(age, c(50, 60)); asinh(z); atan(x)
findInterval(age, c(50, 60), left.open = TRUE); qlogis(age/100); plogis(z); as.double(k)"""
FACTORS = """arm; f; o; b; factor(k); as.factor(k); factor(f); ordered(k); factor(k, levels = c(2, 0, 1))
factor(k, levels = 0:2, labels = c("no", "some", 'much')); factor(k, labels = "L"); relevel(f, ref = "mid")
relevel(factor(k), "1"); relevel(factor(arm), 2); interaction(b, arm); interaction(k, b, sep = "_"); I(k == 2)
I(z > 0); I(z > 0 | b); I(z > 0 & x > 0); I(!b); is.na(z); I(k %in% c(0, 2)); I(arm == "active"); I(o >= "II")
I(arm %in% c("active", "Treated")); I(f != "low"); I(k %in% 1:2); factor(k/4); factor(k * 1e5); (x > 0)
cut(age, c(0, 50, 60, Inf)); cut(x, c(-Inf, 0, Inf)); cut(age, c(30, 55, 90), right = FALSE); factor(b)
cut(age, c(0, 55, 100), labels = c("young", "old")); cut(age * 100, c(0, 5500, 10000), include.lowest = TRUE)
ifelse(x > 0, "up", "Down"); factor(arm, ordered = TRUE); cut(x, c(-9, 0.12345, 0.12349, 9))
addNA(z > 0); addNA(f); addNA(factor(k), ifany = TRUE); factor(z > 0, exclude = NULL); factor(k, exclude = 1)
factor(arm, exclude = NA); droplevels(f); as.ordered(k); as.ordered(o); xor(b, z > 0); is.finite(z); toupper(arm)
tolower(trimws(f)); substr(arm, 2, 3); paste(b, k > 0); paste0("k", k); paste(b, x > 0, sep = "/")
factor(k, levels = rev(0:2))"""
#: R computes these afresh on new data, where we keep what the fit saw.
FROZEN = """I(x - mean(x)); I(z/sd(z, na.rm = TRUE)); I(age > median(age)); I(age - min(age)); I(x/max(x))
cut(age, 3); cut(x, 2, labels = FALSE); cut(age, quantile(age), include.lowest = TRUE); I(x > quantile(x, 0.3))
cut(x, quantile(x, seq(0, 1, 0.5))); ns(age, knots = quantile(age, c(0.3, 0.6))); interaction(k, o, drop = TRUE)
I(age/IQR(age)); I(age/sum(age)); ns(age, knots = 55, Boundary.knots = range(age)); I(z > median(z, TRUE))"""
SHAPES = """A; A + B; A + B + C; A * B; A:B; A + A:B; B:A + A; A/B; A + B %in% A; (A + B + C)^2; A * B * C
A * B - A; A * B - A:B + C; (A + B):C; (A + B)/C; A/(B + C); A * (B + C); A:B + B:C; A:B:C + A:B; A + B - 1
0 + A:B + C; A + B + C - B; (A + B + C)^3 - A:B:C; -1 + A * B; A:B + B + strata(g); A * strata(g) + B
A + A:strata(g, b); A + strata(g) + strata(arm, b) + offset(x); A:B + B + cluster(g); A + strata(arm) + B:C"""
WRITTEN = [
    ". - arm - f",
    "(. - `my var` - wt.loss - floored - o - f - arm - age - z)^2",
    "x + strata(level = k, arm)",
    "x + strata(k, shortlabel = TRUE) + offset(log(age)) + offset(z)",
    "x + survival::strata(f, b)",
    "x:b + offset(z) + b",
    "x * strata(g) + strata(b)",
    "x + x + I(x) + x:x",
    "x + z:b - b:z",
    "1",
    "x + # a comment\n z",
    "x + (z > 0 | b)",
]
GROUPS = [
    "arm",
    "k + arm",
    "f + b + k",
    "strata(k) + o",
    "I(x > 0) + cut(age, c(0, 55, 100))",
    "`my var` > 0",
]
RESPONSES = [
    "Surv(time)",
    "Surv(time, status + 1)",
    "Surv(event = status == 1, time = time)",
    "Surv(time, z > 0)",
    'Surv(time, status, type = "left")',
    'Surv(time, status, type = "r")',
    "Surv(k, time, status)",
    'Surv(time, time + 1, k + status, type = "interval")',
    'Surv(ifelse(b, time, NA), ifelse(x > 0, time + k, Inf), type = "interval2")',
]

# To keep the recording small, a weighted sum of its cells stands for each matrix, unless `whole` is set, as it is
# in validation/tests/test_whole_matrices.py.
R_MATRICES = """
digest <- function(X) unname(c(dim(X), if (whole) X else cos(seq_len(nrow(X))) %*% X %*% sqrt(seq_len(ncol(X)))))
with_intercept <- function(frame) list(
  x = model.matrix(terms(frame), frame), terms = terms(frame), xlevels = .getXlevels(terms(frame), frame))
out <- list()
for (i in seq_along(formulas)) {
  formula <- as.formula(paste("Surv(time, status) ~", formulas[i]))
  special <- grepl("strata|cluster", formulas[i])
  fit <- if (special || i %% 2 == 0) coxph(formula, d, x = TRUE, iter.max = 0)
         else with_intercept(model.frame(formula, d))
  X <- if (is.null(fit$x)) matrix(0, fit$n, 0) else fit$x
  cox <- inherits(fit, "coxph")
  terms <- if (cox) names(fit$assign) else attr(terms(fit), "term.labels")
  out[[paste(i, "names")]] <- paste(c(colnames(X), "|", terms, "|", levels(fit$strata)), collapse = ";")
  again <- if (replay && ncol(X) > 0 && !special) {
    right <- delete.response(terms(fit))
    if (cox) attr(right, "intercept") <- 1
    frame <- model.frame(right, new, xlev = fit$xlevels)
    digest(model.matrix(right, frame)[, colnames(X), drop = FALSE])
  }
  strata <- if (!is.null(fit$strata)) digest(cbind(as.integer(fit$strata)))
  out[[paste(i, "values")]] <- c(digest(X), again, strata)
}
out
"""


def table(seed, size=40):
    """Columns of every kind, with missing values, an unused level and a column that piles up at its floor."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "time": random.integers(3, 30, size).astype(float),
            "status": random.integers(0, 2, size),
            "x": random.normal(size=size).round(3),
            "z": random.normal(size=size).round(2),
            "age": random.integers(40, 76, size),
            "k": random.integers(0, 3, size),
            "g": random.integers(9, 12, size),
            "my var": random.normal(size=size).round(1),
            "wt.loss": random.normal(size=size).round(1),
            "floored": np.maximum(random.normal(0.2, 1, size), 0).round(2),
            "b": random.random(size) < 0.5,
            "arm": random.choice(["placebo", "active", "Treated"], size).astype(object),
            "f": pd.Categorical(random.choice(["low", "mid", "high"], size), ["low", "mid", "high", "none"]),
            "o": pd.Categorical(random.choice(["I", "II", "III"], size), ["I", "II", "III"], ordered=True),
        }
    )
    data.loc[[2, 11], "z"] = np.nan
    data.loc[5, "arm"] = None
    return data


def pieces(text):
    return [piece.strip() for piece in text.replace("\n", ";").split(";")]


def generate(seed, count, variables):
    """Every variable and every shape in turn, with the other places filled at random."""
    random, shapes = np.random.default_rng(seed), pieces(SHAPES)
    numbers, factors = pieces(NUMBERS), pieces(FACTORS)
    formulas = []
    for position in range(count):
        pools = [numbers[:6], factors[:6], numbers, factors]
        b, c = (random.choice(pools[k]) for k in random.choice(4, 2, p=[0.3, 0.4, 0.15, 0.15]))
        filling = {"A": variables[position % len(variables)], "B": b, "C": c}
        shape = shapes[(position + position // len(variables)) % len(shapes)]
        formulas.append("".join(filling.get(letter, letter) for letter in shape))
    return formulas


def numbers_for(matrix, whole):
    n, p = matrix.shape
    if whole:
        return [n, p, *matrix.ravel(order="F")]
    return [n, p, np.cos(np.arange(1, n + 1)) @ matrix @ np.sqrt(np.arange(1, p + 1))]


def matrices(d, new, formulas, replay, whole):
    out, digest = {}, partial(numbers_for, whole=whole)
    for i, right in enumerate(formulas, 1):
        special = "strata" in right or "cluster" in right
        frame = model_frame(
            f"Surv(time, status) ~ {right}",
            d,
            model="check",
            supports=SUPPORTS,
            intercept=not special and i % 2 == 1,
        )
        design = frame.design
        out[f"{i} names"] = ";".join([*design.column_names, "|", *design.terms, "|", *design.strata_names])
        values = digest(frame.exog.dense())
        if replay and design.column_names and not special:
            with warnings.catch_warnings(action="ignore", category=SurvformWarning):  # bs() beyond its knots
                again = design.transform(new)
            values += digest(again.exog[again.complete])
        out[f"{i} values"] = values + ([] if frame.strata is None else digest(frame.strata[:, None] + 1))
    return out


def matrix_case(name, formulas, replay=True, seed=1):
    data = {"d": table(seed), "new": table(seed + 1).head(15).fillna({"z": 0.5, "arm": "active"})}
    data |= {"formulas": np.array(formulas, dtype=object), "replay": replay, "whole": False}
    return Case(name, data, R_MATRICES, matrices, "summed_matrix")


def groups(d, formulas):
    read = partial(group_frame, data=d, model="check", supports={"right"})
    frames = [read(f"Surv(time, status) ~ {right}") for right in formulas]
    return {
        "names": [name for frame in frames for name in frame.grouping.names],
        "sizes": np.concatenate([np.bincount(frame.groups) for frame in frames]),
    }


def responses(d, formulas):
    out = {}
    for left in formulas:
        y = model_frame(f"{left} ~ 1", d, model="check", supports=SUPPORTS).response
        upper = None if y.upper is None else np.where(y.status == 3, y.upper, 1)
        columns = (y.start, y.time, upper, y.event if y.kind == "left" else y.status)
        out[left] = np.column_stack([column for column in columns if column is not None])
    return out


def columns_of(d, formula):
    frame = covariate_frame(f"~ {formula}", d, model="check", supports=SUPPORTS)
    return {"names": list(frame.design.column_names), "matrix": frame.exog.dense()}


def whole_matrix_case(name, d, formula):
    r = """X <- model.matrix(as.formula(paste("~", formula)), d)[, -1]
           list(names = colnames(X), matrix = unname(X[, ]))"""
    return Case(name, {"d": d, "formula": formula}, r, columns_of, "round_off")


WORDS = [
    "a",
    "A",
    "b",
    "B",
    "_a",
    "a b",
    "a-b",
    "a.b",
    "ab",
    "Ab",
    "a1",
    "a10",
    "a2",
    "10",
    "9",
    "<5",
    ">5",
    "5+",
]
WORDS += [
    "(x)",
    "é",
    "e",
    "f",
    "É",
    "è",
    "ez",
    "Zoë",
    "zoo",
    "ß",
    "st",
    "ø",
    "p",
    "%",
    "$",
    "≥65",
    "x_y",
    "x/y",
]
HALVES = np.concatenate([np.arange(-10, 30) / 20 + 0.005, np.arange(40) / 20])

CASES = [
    matrix_case("generated", generate(0, 330, pieces(NUMBERS) + pieces(FACTORS))),
    matrix_case("summaries of the data", generate(1, 32, pieces(FROZEN)), replay=False),
    matrix_case("written out", [right for right in WRITTEN for _ in range(2)]),
    whole_matrix_case(
        "bases", table(3, 20), "ns(age, 3) + bs(x, 4) + nsk(x, 3) + poly(age, 3) + ordered(age %% 6)"
    ),
    whole_matrix_case("collation", pd.DataFrame({"time": 1.0, "w": WORDS}), "as.numeric(factor(w)) + time"),
    whole_matrix_case(
        "rounding",
        pd.DataFrame({"time": 1.0, "x": HALVES}),
        "round(x) + round(x, 1) + round(x, 2) + round(x * 100, -1) + I(x%%0.25)",
    ),
    Case(
        "group labels",
        {"d": table(1), "formulas": np.array(GROUPS, dtype=object)},
        """fits <- lapply(formulas, function(f) survfit(as.formula(paste("Surv(time, status) ~", f)), d))
           list(names = unlist(lapply(fits, function(f) names(f$strata))), sizes = unlist(lapply(fits, "[[", "n")))""",
        groups,
        "exact",
    ),
    Case(
        "responses",
        {"d": table(1, 20), "formulas": np.array(RESPONSES, dtype=object)},
        """sapply(formulas, simplify = FALSE, function(f) {
             y <- eval(str2lang(f), d); y <- unclass(y[!is.na(y)]); matrix(y, nrow(y)) })""",
        responses,
        "exact",
    ),
]
