import os

import pytest
from hypothesis import HealthCheck, settings

# BLAS threads wait for each other by spinning, so on a busy machine one is far quicker than two.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "default",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
# For a long search with fresh examples: pytest --hypothesis-profile thorough
settings.register_profile(
    "thorough", settings.get_profile("default"), derandomize=False, max_examples=300
)
settings.load_profile("default")


@pytest.fixture(autouse=True)
def seeded():
    import tinygrad_edu  # Not at the top, where it would load NumPy before the setting above.

    tinygrad_edu.manual_seed(0)


@pytest.fixture(scope="session")
def torch():
    """PyTorch, for the tests that compare with it. They skip where it is not installed."""
    return pytest.importorskip("torch")
