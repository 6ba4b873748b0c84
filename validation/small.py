"""A table small enough to check by hand, with ties, late entry, fractional weights and repeated ids."""

import pandas as pd


def small_table() -> pd.DataFrame:
    """A fresh copy of the 14 rows."""
    return pd.DataFrame(
        {
            "time": [2, 2, 3, 3, 3, 5, 5, 6, 8, 8, 9, 11, 12, 14],
            "event": [1, 1, 1, 0, 1, 1, 1, 0, 1, 1, 0, 1, 0, 1],
            "x": [1.5, 0.2, 2.1, 0.7, -0.4, 1.1, -0.9, 0.3, 0.8, -1.2, 1.4, -0.6, -1.5, 0.1],
            "z": [1, 0, 1, 1, 0, 0, 1, 0, 1, 0, 0, 1, 0, 0],
            "entry": [0, 0, 0, 1, 2, 0, 3, 2, 5, 3, 6, 8, 4, 9],
            "w": [1.5, 0.5, 2, 1, 2.5, 1, 0.5, 2, 1.5, 1, 3, 0.5, 1, 2],
            "id": [1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6, 7],
        }
    )
