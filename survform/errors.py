"""The errors and warnings that survform raises."""

import inspect
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path


class SurvformError(Exception):
    """The root of every error that survform raises."""


class DataError(SurvformError, ValueError):
    """The data or an argument cannot be used as given."""


class FormulaError(DataError):
    """A formula cannot be read or evaluated."""


class UnsupportedError(DataError):
    """A model cannot honour a term, an option or a combination of them."""


class OptionError(DataError, TypeError):
    """A function has no option of the name that was given."""


class TooLargeError(DataError):
    """A request is past a stated limit of size."""


class MissingDependencyError(SurvformError, ImportError):
    """An optional library, R or an R package is not installed."""


class SurvformWarning(UserWarning):
    """The root of every warning that survform gives."""


class DataWarning(SurvformWarning):
    """The data were used as given, but something in them may be a slip."""


class ConvergenceWarning(SurvformWarning):
    """A fit stopped short of its optimum, or the optimum is at infinity."""


_gathered: ContextVar[list[SurvformWarning] | None] = ContextVar("gathered", default=None)


@contextmanager
def gathered_warnings() -> Iterator[list[SurvformWarning]]:
    """Put this thread's warnings in a list, and do not give them."""
    found: list[SurvformWarning] = []
    token = _gathered.set(found)
    try:
        yield found
    finally:
        _gathered.reset(token)


def warn(message: str, category: type[SurvformWarning] = SurvformWarning) -> None:
    """Warn, pointing at the user's line however deep in the package the cause lies."""
    if (found := _gathered.get()) is not None:
        found.append(category(message))
        return
    package = str(Path(__file__).parent / "_")[:-1]
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values as a message shows them.

    >>> listed(["a", 2, 3.5], most=2)
    "'a', 2, ..."
    """
    head = list(islice(values, most + 1))
    shown = [repr(str(value)) if isinstance(value, str) else str(value) for value in head[:most]]
    return ", ".join(shown + ["..."] * (len(head) > most))


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, with a space before it; nothing if none is near.

    >>> did_you_mean("tie", ["ties", "id"])
    " Did you mean 'ties'?"
    """
    from difflib import get_close_matches

    plain = {str(choice).lower(): choice for choice in choices}
    return "".join(
        f" Did you mean {plain[near]!r}?" for near in get_close_matches(str(word).lower(), plain, 1)
    )


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse an option's value unless it is one of ``choices``."""
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return
    hint = did_you_mean(value, choices)
    raise DataError(f"{name}={value!r} is not known.{hint} Choose from {listed(choices, most=len(choices))}.")


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingDependencyError(
            f"{feature} needs {error.name}, which is not installed. "
            f'In survform\'s source folder, run: pip install ".[{extra}]"'
        ) from error
