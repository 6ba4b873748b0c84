"""What every prediction gets: help on the shared options, and Dask frames."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import pandas as pd

from ...formula import is_dask_frame
from ...signatures import public

Method = TypeVar("Method", bound=Callable[..., Any])

_HELP = {
    "newdata": "The rows to predict for. One with a missing covariate gives NaN.",
    "times": "One or several, as numbers in the unit of the fit or as durations.",
    "cause": "The label of the cause. It may be left out if the model has only one.",
    "given": "Condition on being free of every event at this time: a number, a column's name or an array.",
    "ahead": "Count the times from each row's ``given``, and not from the origin.",
    "extend": "Past follow-up a Cox or MTLR curve is unknown, and the result is NaN with a warning.\n"
    '    ``"hazard"`` goes on at the mean hazard of the last stretch; True holds the curve level, as R does.',
    "interpolation": 'For MTLR and N-MTLR: ``"km"``, the default, or ``"spline"`` for R\'s curves.',
}


def prediction(method: Method) -> Method:
    """Add the help on a method's shared options, check their names, and let it run `by_partition`."""
    entries = [f"{name}\n    {_HELP[name]}" for name in method.__annotations__ if name in _HELP]
    method.__doc__ = "\n".join([inspect.cleandoc(method.__doc__ or ""), "\nParameters\n----------", *entries])
    return by_partition(cast(Method, public(method)))


def by_partition(method: Method) -> Method:
    """Let a prediction take a Dask frame: it then runs on each partition, lazily, and returns a Dask one."""

    @wraps(method)
    def predict(self: Any, newdata: Any = None, *args: Any, **options: Any) -> Any:
        if not is_dask_frame(newdata):
            return method(self, newdata, *args, **options)
        from dask import delayed
        from dask.dataframe.utils import make_meta

        fit = self._portable()
        # An empty frame shows the result's columns, and brings bad arguments to light at once.
        meta = method(fit, make_meta(newdata), *args, **options)
        # Dask reads only the columns that are selected. An option such as given= may name one more.
        named = [each for each in (*args, *options.values()) if isinstance(each, str)]
        read = {*self._design.variables, *self._design.coding.plan.names, *named}
        newdata = newdata[[name for name in newdata.columns if str(name) in read]]
        call = delayed([fit, method.__name__, args, options], traverse=False)
        return newdata.map_partitions(_predict_partition, call, meta=meta)

    return cast(Method, predict)


def _predict_partition(partition: pd.DataFrame, call: list[Any]) -> Any:
    fit, name, args, options = call
    return getattr(fit, name)(partition, *args, **options)
