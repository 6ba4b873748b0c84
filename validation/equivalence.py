"""Pairs of data sets that say the same thing, and a reader of every number in an answer.

`tests/test_equivalence.py` tries the whole public interface on these.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import survform as sf
from survform.results.report.publication import PublicationTable
from survform.results.report.summary import Summary


@dataclass(frozen=True, eq=False)
class Data:
    """Rows, and how a model is told of their design."""

    rows: pd.DataFrame
    options: dict = field(default_factory=dict)
    term: str = ""
    times: str = "time"

    def formula(self, right="x + g", status="status"):
        return f"Surv({self.times}, {status}) ~ {right}{self.term}"

    def fit(self, model, right="x + g", status="status", **options):
        return model(self.formula(right, status), self.rows, **self.options, **options)


def _subjects(n=260):
    """Times are coarse and predictions take eight values, so that no repeated row makes a new tie or quantile."""
    rng = np.random.default_rng(5)
    x, g = rng.choice([-1, -0.25, 0.5, 1], n), rng.choice(["a", "b"], n)
    failure, end = np.ceil(rng.exponential(7 * np.exp(-0.6 * x - 0.5 * (g == "b")))), rng.integers(4, 12, n)
    status = (failure <= end).astype(int)
    rows = pd.DataFrame({"x": x, "g": g, "start": 0.0, "time": np.minimum(failure, end), "status": status})
    return rows.assign(
        cause=pd.Categorical.from_codes(status * rng.integers(1, 3, n), ["censored", "relapse", "death"]),
        id=np.arange(n),
        # Survivors weigh more, so that a method which ignores the weights is far off.
        count=rng.integers(1, 3, n) + 2 * (1 - status),
        share=rng.integers(200, 3000, n) / 1000,
        fold=np.arange(n) % 2,
        site="home",
    )


def _repeated(rows, times):
    return rows.loc[rows.index.repeat(times)].reset_index(drop=True)


def _split(rows, cut=4.0):
    long = rows[rows.time > cut]
    early = long.assign(time=cut, status=0, cause=long.cause.where(long.time < 0, "censored"))
    return pd.concat([rows.assign(start=cut * (rows.time > cut)), early], ignore_index=True)


ROWS = _subjects()
PLAIN, _REPEATED = Data(ROWS), Data(_repeated(ROWS, ROWS["count"]))
_CLUSTERED, _SPLIT = Data(ROWS, {"cluster": "id"}), Data(_split(ROWS), {"id": "id"}, times="start, time")
_TWO_SITES = pd.concat([ROWS.assign(site="away"), ROWS], ignore_index=True)

#: Data with a design, and the plainer data that say the same.
PAIRS = {
    "frequency": (Data(ROWS, {"weights": "count"}), _REPEATED),
    "sampling": (
        Data(ROWS.assign(share=np.rint(1000 * ROWS.share)), {"weights": "share", "weight_type": "sampling"}),
        Data(ROWS, {"weights": "share"}),
    ),
    "id": (Data(ROWS, {"id": "id"}), PLAIN),
    "cluster": (replace(_CLUSTERED, rows=_repeated(ROWS, 2)), _CLUSTERED),
    "stratum": (Data(ROWS, term=" + strata(site)"), PLAIN),
    "strata": (replace(_CLUSTERED, rows=_TWO_SITES, term=" + strata(site)"), _CLUSTERED),
    "offset": (Data(ROWS, term=" + offset(0.3 * x)"), PLAIN),
    "split": (_SPLIT, PLAIN),
    "split-frequency": (replace(_SPLIT, options={"id": "id", "weights": "count"}), _REPEATED),
}


def attempt(function: Callable, *arguments: Any) -> Any:
    """The answer, or the error with which it was refused."""
    try:
        return function(*arguments)
    except (sf.SurvformError, TypeError) as error:
        if isinstance(error, sf.SurvformError) or "unexpected keyword argument" in str(error):
            return error
        raise


def numbers(value: Any, path: str, members: Callable[[Any, str], dict]) -> Iterator[tuple[str, Any]]:
    """Every array of numbers in an answer, and every refusal, by its path, such as ``coxph.zph.table.p.x``.

    ``members(result, path)`` opens one of the package's own objects.
    """
    if isinstance(value, Exception):
        yield path, value
    elif isinstance(value, Axes):
        bands = [shape.vertices for each in value.collections for shape in each.get_paths()]
        yield path, np.concatenate([np.empty((0, 2)), *(line.get_xydata() for line in value.lines), *bands])
    elif (parts := _parts(value)) is not None or type(value).__module__.startswith("survform"):
        for name, part in (members(value, path) if parts is None else parts).items():
            label = " ".join(map(str, name)) if isinstance(name, tuple) else name
            yield from numbers(part, f"{path}.{label}", members)
    elif isinstance(value, Real) or pd.api.types.is_numeric_dtype(getattr(value, "dtype", object)):
        yield path, np.asarray(value, float)


def _parts(value: Any) -> dict | None:
    """The named parts of a container, or of what a summary prints."""
    if isinstance(value, PublicationTable):
        return _parts(value.to_frame())
    if isinstance(value, Summary):
        cells = [
            pd.DataFrame(table.rows, columns=table.header).replace(",", "", regex=True)
            for table in value.body
        ]
        return {k: table.apply(pd.to_numeric, errors="coerce") for k, table in enumerate(cells)}
    if isinstance(value, pd.Series) and "metric" in value.index.names:
        return dict(value.items())
    if isinstance(value, dict | pd.DataFrame):
        return dict(value.items())
    return dict(enumerate(value)) if isinstance(value, tuple | list) else None
