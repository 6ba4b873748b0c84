"""Predictions on a Dask frame."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import pandas as pd

from ...formula import is_dask_frame

Method = TypeVar("Method", bound=Callable[..., Any])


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
