"""What formulaic and patsy make of R formulas, given to them unchanged."""

import warnings
from collections import Counter
from importlib.metadata import version

import formulaic
import numpy as np
import pandas as pd
import patsy

from survform.formula import covariate_frame
from validation.cases.formulas import FACTORS, FROZEN, NUMBERS, SHAPES, pieces, table

OUTCOMES = ("R's columns", "R's model in other columns", "an error", "another model, silently")
LIBRARIES = {"formulaic": formulaic.model_matrix, "patsy": patsy.dmatrix}


def formulas():
    """Each term of the R check on its own, and each shape without special terms on plain columns."""
    plain = str.maketrans({"A": "x", "B": "b", "C": "age"})
    shapes = [
        shape.translate(plain) for shape in pieces(SHAPES) if "strata" not in shape and "cluster" not in shape
    ]
    return pieces(NUMBERS) + pieces(FACTORS) + pieces(FROZEN) + shapes


def outcome(build, right, data):
    """How a library's matrix relates to ours, which the R check holds to R's."""
    expected = covariate_frame(f"~ {right}", data, model="study", intercept=True).exog.dense()
    try:
        with warnings.catch_warnings(action="ignore"):
            found = np.asarray(build(right, data), dtype=float)
    except Exception:
        return OUTCOMES[2]
    if len(found) != len(expected) or not np.isfinite(found).all():
        return OUTCOMES[3]
    same = np.isclose(found[:, :, None], expected[:, None, :]).all(axis=0)
    if found.shape == expected.shape and same.any(axis=0).all() and same.any(axis=1).all():
        return OUTCOMES[0]
    ranks = {np.linalg.matrix_rank(matrix) for matrix in (found, expected, np.hstack([found, expected]))}
    return OUTCOMES[1 if len(ranks) == 1 else 3]


if __name__ == "__main__":
    data, rows, silent = table(1), {}, {}
    for name, build in LIBRARIES.items():
        outcomes = {right: outcome(build, right, data) for right in formulas()}
        counts = Counter(outcomes.values())
        rows[f"{name} {version(name)}"] = {"formulas": len(outcomes)} | {
            each: counts[each] for each in OUTCOMES
        }
        silent[name] = [f"`{right}`" for right, found in outcomes.items() if found == OUTCOMES[3]]
    print(pd.DataFrame(rows).T.to_markdown(), end="\n\n")
    for name, rights in silent.items():
        print(f"- Another model in {name}: {', '.join(rights)}")
