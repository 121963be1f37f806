"""The environment that benchmarked processes run in."""

import os

# Where these are set, they hold NumPy to kernels for older processors.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _UNSET}
