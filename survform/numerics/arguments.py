"""Checks on numeric arguments: counts, finite and positive numbers, schedules of times, seeds."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DataError, listed
from .arrays import Floats

Seed = int | np.random.SeedSequence | np.random.Generator | None


def count(name: str, value: Any) -> int:
    """A whole number of at least 1; ``1e6`` is one."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or value < 1:
        raise DataError(f"{name}={value!r} cannot be used. Give a whole number of at least 1.")
    return int(value)


def numbers(name: str, value: ArrayLike) -> Floats:
    """A private array of finite numbers."""
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers, in rows of equal length ({error}).") from None
    if not np.isfinite(array).all():
        raise DataError(f"{name} holds {listed(array[~np.isfinite(array)], most=3)}. Give finite numbers.")
    return array


def number(name: str, value: ArrayLike) -> float:
    """One finite number."""
    array = numbers(name, value)
    if array.ndim:
        raise DataError(f"{name} has shape {array.shape}. Give one number.")
    return float(array)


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
