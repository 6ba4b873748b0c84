"""Call R through rpy2. Values cross as data and are never written into R code."""

import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, MissingDependencyError, SurvformError, needs_extra
from .quantities import Quantity

# Options and the locale decide the levels of a factor, their order and their labels.
# This sets them, and gives a function that puts the user's back.
_SETTINGS = """function() {
  chosen <- options(scipen = 0, OutDec = ".", digits = 7)
  characters <- Sys.getlocale("LC_CTYPE")
  for (name in c("C.UTF-8", "en_US.UTF-8"))
    if (!l10n_info()$`UTF-8`) suppressWarnings(Sys.setlocale("LC_CTYPE", name))
  if (icu <- capabilities("ICU")) {
    "a" < "b"  # R settles its collation at the first comparison, and calls it unknown until then.
    collation <- switch(before <- icuGetCollate(), unknown = , "ICU not in use" = "none", before)
    icuSetCollate(locale = "en_US")
  }
  function() {
    options(chosen)
    if (Sys.getlocale("LC_CTYPE") != characters) Sys.setlocale("LC_CTYPE", characters)
    if (icu) icuSetCollate(locale = collation)
  }
}"""

_GUARDED = """function(f, arguments) {
  tryCatch(list(suppressMessages(suppressWarnings(do.call(f, arguments, quote = TRUE)))),
           error = conditionMessage)
}"""

_PLAIN = """function(values) {
  if (!is.list(values) || is.null(names(values)) || anyDuplicated(names(values)))
    stop("the code must give a list with distinct names")
  Map(function(x, name) {
    if (is.data.frame(x)) x <- as.matrix(x)
    if (is.factor(x)) x <- structure(as.character(x), names = names(x))
    if (is.null(x) || !is.atomic(x)) stop(name, " is ", class(x)[1], ", not a vector or an array")
    x <- unclass(x)
    shape <- if (is.null(dim(x))) length(x) else dim(x)
    labels <- if (is.null(dim(x))) list(names(x)) else dimnames(x)
    list(if (is.character(x)) as.vector(x) else as.double(x), as.integer(shape),
         lapply(seq_along(shape), function(axis) as.character(labels[[axis]])))
  }, values, names(values))
}"""


class RError(SurvformError):
    """R stopped with an error."""


@cache
def _interface() -> Any:
    with needs_extra("r", "Calling R"):
        import rpy2  # noqa: F401
    try:
        from rpy2 import rinterface

        rinterface.initr()
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise MissingDependencyError(
            f"rpy2 could not start R ({error}). Install R and put it on the PATH, or get both with: "
            'conda install -c conda-forge rpy2 "r-survival>=3.8_10"'
        ) from error
    return rinterface


@contextmanager
def session() -> Iterator[None]:
    """Keep other threads out of R, and give it default options, UTF-8 and en_US collation.

    Dropping an R object also calls R, so decorate the whole of a function that holds any.
    """
    _interface()
    from rpy2.rinterface_lib.openrlib import rlock

    with rlock:
        restore = _function(_SETTINGS)()
        try:
            yield
        except RError as error:
            traceback.clear_frames(error.__traceback__)
            raise
        finally:
            restore()
            del restore


@cache
def _function(source: str) -> Any:
    # Based on baseenv(), so that nothing in the user's workspace can mask a function.
    r = _interface()
    return r.baseenv["eval"](r.parse(source), r.baseenv)


@session()
def call(source: str, *arguments: object) -> Any:
    """Call the R function written in ``source``, without R's warnings."""
    answer = _function(_GUARDED)(_function(source), to_r_value(list(arguments)))
    if isinstance(answer, _interface().StrSexpVector):
        raise RError(f"R stopped: {answer[0]}")
    return answer[0]


@session()
def versions(packages: Iterable[str]) -> dict[str, str]:
    """The versions of R and of those ``packages`` that are installed."""
    names = list(packages)
    found = call(
        """function(names) c(as.character(getRversion()), vapply(names, function(name)
             if (system.file(package = name) == "") ""
             else utils::packageDescription(name)$Version, ""))""",
        names,
    )
    return {name: version for name, version in zip(["R", *names], found, strict=True) if version}


def require(packages: Iterable[str]) -> dict[str, str]:
    """As `versions`, but a missing package is an error that gives the install step."""
    names = list(packages)
    found = versions(names)
    for name in names:
        if name not in found:
            raise MissingDependencyError(
                f'The R package {name} is not installed. In R, run: install.packages("{name}")'
            )
    return found


@session()
def quantities(values: Any) -> dict[str, Quantity]:
    """An R list of vectors and arrays, as Python values."""
    plain = call(_PLAIN, values)
    if not len(plain):
        return {}
    return {name: _quantity(*parts) for name, parts in zip(plain.names, plain, strict=True)}


def _quantity(values: Any, shape: Any, labels: Any) -> Quantity:
    if isinstance(values, _interface().StrSexpVector):
        array = np.array(_texts(values), dtype=object)
    else:
        array = np.array(values.memoryview() if len(values) else [], dtype=float)
        array[np.isnan(array)] = np.nan  # R's NA is a signalling NaN, on which NumPy warns.
    return Quantity(array.reshape(tuple(shape), order="F"), tuple(_texts(axis) or None for axis in labels))


def _texts(values: Any) -> list[Any]:
    return [None if value is _interface().NA_Character else value for value in values]


def to_r_value(value: object) -> Any:
    """A frame, mapping, list, array, scalar or None as R holds it."""
    r = _interface()
    if isinstance(value, r.Sexp):
        return value
    if value is None:
        return r.NULL
    if isinstance(value, pd.DataFrame):
        return _frame(value)
    if isinstance(value, Mapping):
        return _with(to_r_value(list(value.values())), names=_strings(map(str, value)))
    if isinstance(value, list):
        return r.ListSexpVector([to_r_value(item) for item in value])
    if isinstance(value, pd.Series | pd.Index | pd.Categorical):
        return _vector(pd.Series(value))
    array = np.asarray(value)
    vector = _vector(pd.Series(array.ravel(order="F")))
    return _with(vector, dim=r.IntSexpVector(array.shape)) if array.ndim > 1 else vector


def _frame(frame: pd.DataFrame) -> Any:
    labels = frame.index.map(str)
    rows = _strings(labels) if labels.is_unique else _interface().IntSexpVector(range(1, len(frame) + 1))
    columns = to_r_value({str(name): column for name, column in frame.items()})
    return _with(columns, **{"row.names": rows, "class": _strings(["data.frame"])})


def _vector(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _factor(column)
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "string":
        return _strings(column)
    if kind in ("datetime64", "datetime", "date"):
        days = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        return _with(_numbers(days), **{"class": _strings(["Date"])})
    if kind in ("timedelta64", "timedelta"):
        days = pd.to_timedelta(column) / pd.Timedelta(days=1)
        return _with(_numbers(days), units=_strings(["days"]), **{"class": _strings(["difftime"])})
    if kind == "boolean":
        return _interface().baseenv["as.logical"](_numbers(column))
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return _numbers(column)
    raise DataError(f"Column {column.name!r} holds {kind} values, which R has no type for.")


def _factor(column: pd.Series) -> Any:
    r = _interface()
    codes = r.baseenv["as.integer"](_numbers((column.cat.codes.astype(float) + 1).where(column.notna())))
    levels = column.cat.categories
    names = r.baseenv["as.character"](_vector(pd.Series(levels))) if levels.dtype.kind in "bfiu" else None
    kinds = ["ordered", "factor"] if column.cat.ordered else ["factor"]
    return _with(codes, levels=_strings(levels) if names is None else names, **{"class": _strings(kinds)})


def _numbers(column: pd.Series) -> Any:
    values = np.array(column.to_numpy(dtype=float, na_value=np.nan))
    vector = _interface().FloatSexpVector.from_memoryview(values.data)
    # pandas' NaN means missing; R's NaN would become a level of factor(x).
    return _function("function(x) replace(x, is.na(x), NA)")(vector)


def _strings(values: Iterable[Any]) -> Any:
    r = _interface()
    return r.StrSexpVector([r.NA_Character if pd.isna(value) else str(value) for value in values])


def _with(value: Any, **attributes: Any) -> Any:
    return _interface().baseenv["structure"](value, **attributes)
