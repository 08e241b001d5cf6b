import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

os.environ["NUMBA_DISABLE_JIT"] = "1"  # A peer would take minutes to compile for one small table.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
