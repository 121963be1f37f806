"""A small autograd framework on NumPy, with PyTorch's API, for learning how networks train."""

import importlib
import sys
from math import e, inf, nan, pi
from typing import TYPE_CHECKING, Any

from . import methods, names, random, shortcuts, version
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
from .dtype_info import bfloat16, finfo, iinfo, layout, strided
from .ops import *
from .ops.arguments import Size
from .printing import set_printoptions
from .random import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from .settings import *
from .version import __version__

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
bool = _bool

# These load on first use, so that importing the package costs little more than importing NumPy.
_SUBPACKAGES = (
    "accelerator",
    "amp",
    "autograd",
    "backends",
    "cuda",
    "distributions",
    "linalg",
    "learn",
    "mps",
    "nn",
    "optim",
    "serialization",
    "special",
    "testing",
    "types",
    "utils",
    "xpu",
)
_DEFINED_IN = {
    "GradScaler": "amp",
    "alias_as_torch": "alias",
    "autocast": "amp",
    "is_autocast_enabled": "amp",
    "is_anomaly_enabled": "autograd.anomaly",
    "load": "serialization",
    "save": "serialization",
}

if TYPE_CHECKING:
    from . import (
        accelerator,
        amp,
        autograd,
        backends,
        cuda,
        distributions,
        linalg,
        mps,
        nn,
        optim,
        serialization,
        special,
        testing,
        types,
        utils,
        xpu,
    )
    from . import learn as learn
    from .alias import alias_as_torch
    from .amp import GradScaler, autocast, is_autocast_enabled
    from .serialization import load, save
else:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return importlib.import_module(f".{name}", __name__)
        if name in _DEFINED_IN:
            return getattr(importlib.import_module(f".{_DEFINED_IN[name]}", __name__), name)
        raise names.missing(__name__, name, sys._getframe(1))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_SUBPACKAGES, *_DEFINED_IN})


names.watch(sys.modules[__name__])
