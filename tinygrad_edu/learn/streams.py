"""Running a user's code without using up their random numbers."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np

from ..random import get_rng_state, set_rng_state


@contextlib.contextmanager
def streams_kept() -> Iterator[None]:
    """Afterwards, our random stream, NumPy's and Python's all stand where they stood."""
    ours, numpys, pythons = get_rng_state(), np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        set_rng_state(ours)
        np.random.set_state(numpys)
        random.setstate(pythons)
