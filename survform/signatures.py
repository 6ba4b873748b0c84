"""The types and the help of the options that public functions share, and the check of an option's name."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeAlias, TypeVar

from .errors import OptionError, did_you_mean

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

#: A pandas, polars or Dask frame, an Arrow table or a dict of arrays. They share no base class.
Data: TypeAlias = Any
#: A column's name, an expression in R's syntax, or a value for each row.
RowValues: TypeAlias = "str | ArrayLike | None"
Context: TypeAlias = Mapping[str, Any] | None
WeightType: TypeAlias = Literal["auto", "frequency", "sampling"]
Missing: TypeAlias = Literal["drop", "raise", "impute"]
Engine: TypeAlias = Literal["r", "formulaic", "patsy"]
TimeUnit: TypeAlias = Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"]

_ROW_OPTIONS = {
    "weights": "Case weights: a column's name, an expression or an array.",
    "weight_type": "Whether a weight counts identical rows, or says how much of a population one row stands for.\n"
    "By default whole numbers are frequencies, unless ``robust=True``, and others are sampling weights.",
    "subset": "The rows to use: a condition in R's syntax, or a mask.",
    "id": "The subject that each row belongs to.",
    "cluster": "Groups of correlated rows; by default the subjects.",
    "missing": "Whether to drop incomplete rows or to refuse them. A regression can also impute: it then fills in\n"
    "and flags missing covariates, pools rare and unseen levels, and does the same for new data.",
    "engine": "The dialect of the formula's right side.",
    "context": "Extra values and functions that the formula may name.",
    "time_unit": "The unit that dates and durations are turned into.",
}
_SHARED_ENTRY = re.compile(r"^( *)([\w, ]+)\n +As in every model\.\n", re.MULTILINE)
Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def row_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Of a function's arguments, those that say how every model reads its rows."""
    return {name: arguments[name] for name in _ROW_OPTIONS if name in arguments}


def public(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Answer a mistyped option with the nearest one, and write out the help that reads "As in every model."."""
    code = function.__code__
    names = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])

    @wraps(function)
    def checked(*args: Parameters.args, **options: Parameters.kwargs) -> Returned:
        if not names.issuperset(options) and not code.co_flags & inspect.CO_VARKEYWORDS:
            name = min(options.keys() - names)
            title = function.__qualname__.removesuffix(".__init__").rpartition(".")[2]
            raise OptionError(f"{title} has no option {name!r}.{did_you_mean(name, names)} See its help.")
        return function(*args, **options)

    checked.__doc__ = function.__doc__ and _SHARED_ENTRY.sub(_written_out, function.__doc__)
    return checked


def _written_out(entry: re.Match[str]) -> str:
    lines = (f"{name}\n{textwrap.indent(_ROW_OPTIONS[name], '    ')}\n" for name in entry[2].split(", "))
    return textwrap.indent("".join(lines), entry[1])
