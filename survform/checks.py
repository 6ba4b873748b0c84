"""Checks on arguments: flags, counts, finite and positive numbers, lists of times, seeds."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import DataError, DataWarning, listed, warn
from .numerics.arrays.precision import as_float64, is_narrow
from .numerics.arrays.types import Floats

Seed = int | np.random.SeedSequence | np.random.Generator | None


def flag(name: str, value: Any) -> bool:
    """True or False, from Python or NumPy."""
    if not isinstance(value, bool | np.bool_):
        raise DataError(f"{name}={value!r} cannot be used. Give True or False.")
    return bool(value)


def count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """A whole number within limits; ``1e6`` is one."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or value < least or (most is not None and value > most):
        limits = f"from {least}" if most is None else f"from {least} to {most}"
        raise DataError(f"{name}={value!r} cannot be used. Give a whole number {limits}.")
    return int(value)


def as_array(name: str, values: Any) -> NDArray[Any]:
    """An array, which may be a view of the user's."""
    try:
        return np.asarray(values)
    except ValueError as error:
        raise DataError(f"{name} has rows of unequal length. Give a vector, or a table.") from error


def number_list(name: str, values: Any) -> NDArray[Any]:
    """One or more finite numbers, whole or not as they were given. Text, dates and durations are refused."""
    array = np.atleast_1d(as_array(name, values))
    if array.dtype.kind == "O":
        array = as_array(name, array.tolist())
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise DataError(
            f"{name} must be one or more finite numbers, but is [{listed(array.ravel())}]. "
            "Give times as plain numbers in the unit of the response."
        )
    return as_float64(array) if is_narrow(array) else array


def read_times(times: Any, name: str = "times") -> Floats:
    """A private copy of one or more finite times."""
    return number_list(name, times).astype(np.float64)


def number(name: str, value: Any) -> float:
    """One finite number. Text, dates and durations are refused."""
    array = as_array(name, value)
    if array.ndim or array.dtype.kind not in "iuf" or not np.isfinite(array):
        shown = f"[{listed(array.ravel())}]" if array.ndim else repr(value)
        raise DataError(f"{name} must be a single finite number, but is {shown}.")
    return float(as_float64(array))


def numbers(name: str, value: ArrayLike) -> Floats:
    """A private array of finite numbers."""
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers, in rows of equal length ({error}).") from None
    if not np.isfinite(array).all():
        raise DataError(f"{name} holds {listed(array[~np.isfinite(array)], most=3)}. Give finite numbers.")
    return array


def positives(name: str, value: ArrayLike, size: int) -> Floats:
    """``size`` numbers above 0; a single one is repeated."""
    array = numbers(name, value)
    if array.shape not in ((), (size,)):
        wanted = "one number" if size == 1 else f"one number, or {size} of them"
        raise DataError(f"{name} has shape {array.shape}. Give {wanted}.")
    if (array <= 0).any():
        raise DataError(f"{name} holds {listed(array[array <= 0])}, but must be positive.")
    return np.full(size, array)


def positive(name: str, value: ArrayLike) -> float:
    """One number above 0."""
    return float(positives(name, value, 1)[0])


def schedule(name: str, value: ArrayLike) -> Floats:
    """Increasing times, none negative."""
    times = numbers(name, value)
    if times.ndim != 1 or (times < 0).any() or (np.diff(times) <= 0).any():
        raise DataError(
            f"{name} holds {listed(times.ravel())}. Give a list of increasing times, none of them negative."
        )
    return times


def random_stream(seed: Seed) -> np.random.Generator:
    """A private stream of random numbers."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise DataError(
            f"seed={seed!r} cannot be used. Give a whole number from 0 up, or a NumPy Generator."
        ) from None


def refuse_or_warn(message: str, refuse: bool) -> None:
    """A guard's verdict: input with no sensible reading is refused, and what may be a slip gets a warning."""
    if refuse:
        raise DataError(message)
    warn(message, DataWarning)
