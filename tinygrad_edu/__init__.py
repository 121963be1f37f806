"""A small autograd framework on NumPy, with PyTorch's API, for learning how networks train."""

import importlib
from math import e, inf, nan, pi
from typing import TYPE_CHECKING, Any

from . import methods, random, shortcuts
from .core.dtypes import bool_ as _bool
from .core.dtypes import (
    dtype,
    float16,
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
    uint16,
    uint32,
    uint64,
)
from .core.modes import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from .core.promotion import promote_types, result_type
from .core.tensor import Tensor
from .devices import device
from .ops import *
from .ops.arguments import Size
from .printing import set_printoptions
from .random import Generator, default_generator, initial_seed, manual_seed, seed

__version__ = "0.1.0"

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
bool = _bool

# These load on first use, so that importing the package costs little more than importing NumPy.
_SUBPACKAGES = ("autograd", "nn", "optim")

if TYPE_CHECKING:
    from . import autograd, nn, optim
else:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_SUBPACKAGES})
