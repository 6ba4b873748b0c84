import os
import sys
from importlib.util import find_spec

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from validation.small import small_table

# Set here, so that tests without plots need not import matplotlib.
os.environ["MPLBACKEND"] = "Agg"
# Every thread holds a block, so the tests of memory would otherwise depend on the machine.
os.environ["SURVFORM_THREADS"] = "2"

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture
def small():
    return small_table()


@pytest.fixture
def sixteen():
    return pd.DataFrame(
        {
            "time": [2, 3, 5, 6, 8, 9, 11, 12, 14, 17, 19, 23, 26, 30, 34, 41],
            "status": [1, 1, 0, 1, 1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 0, 1],
            "x": [0.9, -0.3, 0.4, 1.2, -0.8, 0.6, -1.1, 0.2, 0.7, -0.5, -0.9, 0.3, -1.4, -0.2, 0.1, -0.6],
            "entry": [0, 1, 2, 1, 3, 0, 4, 6, 2, 5, 9, 1, 8, 3, 0, 7],
            "g": list("ABABBAABBAABABAB"),
        }
    )


class SkipTraining:
    """TensorFlow lags behind Python. Where the `all` extra leaves it out, whatever trains a network is skipped."""

    def find_spec(self, name, path, target=None):
        if name == "survform.neural.compiled":
            pytest.skip("TensorFlow is not installed for this Python", allow_module_level=True)


# On an older Python a missing TensorFlow is a broken environment, and fails.
if sys.version_info >= (3, 15) and find_spec("tensorflow") is None:
    sys.meta_path.insert(0, SkipTraining())
