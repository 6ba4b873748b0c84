"""The parts of a result as a file that is safe to share holds them."""

from dataclasses import replace
from typing import Any

from .blur_report import FEWEST, Blur, rounded_up
from .blurred_baseline import blurred_baseline
from .blurred_intervals import blurred_intervals


def shareable(fit: Any, parts: dict[str, Any]) -> dict[str, Any]:
    """The saved ``parts`` of a result without what would give its rows away, and with their ``_blur``."""
    parts = parts | {"_blur": Blur(0.0, 0.0)}
    if parts.get("_steps") is not None:
        parts |= blurred_baseline(fit, parts)
    elif hasattr(fit._record, "intervals"):
        parts |= blurred_intervals(fit, parts)
    if "_level_counts" in parts:
        parts["_level_counts"] = parts["_level_counts"].without_cells_under(FEWEST)
    blur = parts["_blur"]
    return parts | {
        "_blur": replace(blur, survival=rounded_up(blur.survival), std_errs=rounded_up(blur.std_errs))
    }
