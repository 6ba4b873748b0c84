"""Text that looks like numbers or dates."""

import re

from ..errors import listed

NUMBER_TEXT = re.compile(
    r"\s*[-+−(]?[$€£]?\s?[-+]?(\d[\d.,'’ \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£)]?\s*"
)
DATE_TEXT = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4})([T ]\d\d?:\d\d.*)?\s*"
)


def describe_number_text(words: list[str]) -> str:
    """Why these distinct words were not read as numbers, and the remedy."""
    stray = [word for word in words if not NUMBER_TEXT.fullmatch(word)]
    if stray and len(stray) == len(words):
        return f"{listed(words)}."
    if stray:
        blank = " (a blank cell)" * any(not word.strip() for word in stray)
        numbers = (word for word in words if NUMBER_TEXT.fullmatch(word))
        return (
            f"{listed(stray)}{blank} among numbers such as {listed(numbers, 3)}. If that means missing, "
            "pass it as na_values= when reading the file, or use pandas.to_numeric(..., errors='coerce')."
        )
    marked = [word for word in words if re.search(r"[^\d.eE+-]", word.strip())]
    if marked:
        return (
            f"{listed(marked, 3)}. For decimal commas or thousands marks, read the file with decimal= or "
            "thousands=; remove any other sign and use pandas.to_numeric."
        )
    return f"{listed(words, 3)}. Convert it with pandas.to_numeric."
