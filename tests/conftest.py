import os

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
