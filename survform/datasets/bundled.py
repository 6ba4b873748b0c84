"""Read the bundled data sets."""

import json
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from ..errors import DataError, listed

NAMES = ("cgd", "flchain", "gbsg", "heart", "lung", "mgus2", "pbc", "rotterdam", "veteran")

_FOLDER = Path(__file__).parent / "data"


def load(name: str) -> pd.DataFrame:
    """A data set of R's survival package, with R's columns and values.

    Parameters
    ----------
    name
        One of ``cgd``, ``flchain``, ``gbsg``, ``heart``, ``lung``, ``mgus2``, ``pbc``, ``rotterdam`` and
        ``veteran``.

    Returns
    -------
    DataFrame
        A fresh frame, indexed from 0. R's factors are categoricals with R's order of levels.

    Examples
    --------
    >>> load("lung").shape
    (228, 10)
    """
    if name not in NAMES:
        nearest = get_close_matches(str(name).lower(), NAMES, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise DataError(f"There is no data set {name!r}.{hint} Choose from {listed(NAMES, most=len(NAMES))}.")
    schema = json.loads((_FOLDER / "columns.json").read_text(encoding="utf-8"))[name]
    return pd.read_csv(
        _FOLDER / f"{name}.csv",
        dtype={column: pd.CategoricalDtype(levels) for column, levels in schema["factors"].items()},
        parse_dates=schema["dates"],
        # pandas 2 reads decimals inexactly in their last bit, which would break ties that R has.
        converters=dict.fromkeys(schema["decimals"], _decimal),
    )


def _decimal(text: str) -> float:
    return float(text or "nan")
