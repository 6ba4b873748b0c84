"""Run the two sides of a case, and compare them."""

import argparse
import copy
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from survform.r import bridge
from survform.r.quantities import Difference, Quantity, compare
from validation.cases import Case, topics
from validation.tolerances import TOLERANCES

_EVALUATE = """function(code, variables, packages) {
  for (name in packages) library(name, character.only = TRUE, warn.conflicts = FALSE)
  eval(parse(text = code), list2env(variables, parent = globalenv()))
}"""


def topic_parser(description: str) -> argparse.ArgumentParser:
    """The arguments that checking and recording share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("topics", nargs="*", default=topics(), help=f"default: {' '.join(topics())}")
    parser.add_argument("--data", type=Path, help="the folder of CSV files that some cases need")
    return parser


def packages(case: Case) -> list[str]:
    """Every R package that the case needs, apart from those that come with R."""
    return ["survival", *case.packages]


def variables(case: Case, folder: Path | None = None) -> dict[str, Any]:
    """A private copy of the case's data."""
    files = {name: pd.read_csv(folder / file) for name, file in case.files.items()}
    return copy.deepcopy(dict(case.data)) | files


def r_answers(case: Case, folder: Path | None = None) -> dict[str, Quantity]:
    """What R gives, live."""
    attached = ["splines", *packages(case)]
    return bridge.quantities(bridge.call(_EVALUATE, case.r, variables(case, folder), attached))


def differences(
    case: Case, answers: Mapping[str, Quantity], folder: Path | None = None
) -> dict[str, Difference]:
    """Run the Python side, and compare every quantity that either side gives."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".* rows are incomplete and are left out")  # R drops the same rows.
        ours = case.python(**variables(case, folder))
    if not answers:
        raise ValueError(f"Case {case.name!r} compares nothing.")
    found = {}
    for name in dict.fromkeys([*answers, *ours]):
        if name in answers and name in ours:
            relative, absolute, _ = TOLERANCES[case.tolerances.get(name, case.tolerance)]
            found[name] = compare(Quantity.of(ours[name]), answers[name], relative, absolute)
        else:
            found[name] = Difference(f"only {'R' if name in answers else 'Python'} gives it")
    return found


def problems(found: Mapping[str, Difference]) -> list[str]:
    """A line for each quantity that disagrees."""
    return [f"{name}: {difference.problem}" for name, difference in found.items() if difference.problem]
