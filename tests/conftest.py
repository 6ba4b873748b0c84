import os
import sys
from importlib.util import find_spec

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


class SkipTraining:
    """TensorFlow lags behind Python. Where the `all` extra leaves it out, whatever trains a network is skipped."""

    def find_spec(self, name, path, target=None):
        if name == "survform.neural.compiled":
            pytest.skip("TensorFlow is not installed for this Python", allow_module_level=True)


# On an older Python a missing TensorFlow is a broken environment, and fails.
if sys.version_info >= (3, 15) and find_spec("tensorflow") is None:
    sys.meta_path.insert(0, SkipTraining())
