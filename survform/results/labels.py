"""The user's own words for terms, levels and curves."""

from collections.abc import Mapping
from typing import Any

from ..errors import DataError, listed


def read_labels(labels: Any, spellings: Mapping[str, str], expected: str) -> dict[str, str]:
    """Each label, by the name that its key spells. Spaces in a key matter only where they tell names apart."""
    if labels is None:
        return {}
    if not isinstance(labels, Mapping):
        raise DataError(f"labels is a {type(labels).__name__}, but must be a dict whose keys are {expected}.")
    loose = {"".join(spelling.split()): name for spelling, name in spellings.items()}
    names = {key: spellings.get(str(key), loose.get("".join(str(key).split()))) for key in labels}
    if unknown := [key for key, name in names.items() if name is None]:
        raise DataError(f"labels names {listed(unknown)}, but its keys must be {expected}.")
    return {str(names[key]): str(text) for key, text in labels.items()}
