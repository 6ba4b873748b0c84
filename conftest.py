"""TensorFlow lags behind Python. Where the `all` extra leaves it out, whatever trains a network is skipped."""

import sys
from importlib.util import find_spec

import pytest


class SkipTraining:
    def find_spec(self, name, path, target=None):
        if name == "survform.neural.compiled":
            pytest.skip("TensorFlow is not installed for this Python", allow_module_level=True)


# On an older Python a missing TensorFlow is a broken environment, and fails.
if sys.version_info >= (3, 15) and find_spec("tensorflow") is None:
    sys.meta_path.insert(0, SkipTraining())
