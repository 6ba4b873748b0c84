"""A task reuses freed memory in a process that Dask has told not to, and leaves every process as it found it."""

import os
import platform
import subprocess
import sys

import pytest

#: Prints whether an array takes new pages each time that it is made: before, in and after a task.
SCRIPT = """
import os, resource, numpy as np
from survform.partitioned.allocator import reusing_memory

def takes_new_pages():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        np.ones(2**18), np.ones(2**17)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before > 10_000

os.environ["MALLOC_TRIM_THRESHOLD_"] = "65536"  # As a LocalCluster does in its client.
np.ones(2**20)
found = [takes_new_pages()]
with reusing_memory():
    found.append(takes_new_pages())
print(*found, takes_new_pages())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The setting is glibc's.")
@pytest.mark.parametrize(
    ("started", "expected"),
    [({"MALLOC_TRIM_THRESHOLD_": "65536"}, "True False True"), ({}, "False False False")],
    ids=["worker", "client"],
)
def test_memory_is_reused_during_a_task(started, expected):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment | started, text=True)
    assert printed.strip() == expected
