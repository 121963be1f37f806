"""The environment that benchmarked processes run in."""

import os

# Where they are set, the first two hold NumPy to kernels for older processors, and the third has a
# checkout, unlike the installed peers, compiled afresh on every import.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _UNSET}
