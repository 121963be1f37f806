"""A small autograd framework on NumPy, with PyTorch's API, for learning how networks train."""

import importlib
import sys
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import TYPE_CHECKING, Any

from . import methods, names, random, shortcuts, version
from .core.dtypes import (
    bool_ as _bool,
    dtype as dtype,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    get_default_dtype as get_default_dtype,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    set_default_dtype as set_default_dtype,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from .core.modes import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    is_grad_enabled as is_grad_enabled,
    is_inference_mode_enabled as is_inference_mode_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from .core.promotion import promote_types as promote_types, result_type as result_type
from .core.tensor import Tensor as Tensor
from .devices import device as device
from .dtype_info import (
    bfloat16 as bfloat16,
    finfo as finfo,
    iinfo as iinfo,
    layout as layout,
    strided as strided,
)
from .ops import *
from .ops.arguments import Size as Size
from .ops.spellings import accept_out as _accept_out
from .printing import set_printoptions as set_printoptions
from .random import (
    Generator as Generator,
    default_generator as default_generator,
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)
from .settings import *
from .version import __version__ as __version__

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
bool = _bool
newaxis = None

_accept_out(globals())

# These load on first use, so that importing the package costs little more than importing NumPy.
_SUBPACKAGES = (
    "accelerator",
    "amp",
    "autograd",
    "backends",
    "compiler",
    "cpu",
    "cuda",
    "distributed",
    "distributions",
    "func",
    "jit",
    "learn",
    "linalg",
    "mps",
    "multiprocessing",
    "nn",
    "onnx",
    "optim",
    "return_types",
    "serialization",
    "special",
    "testing",
    "types",
    "utils",
    "vision",
    "xpu",
)
_DEFINED_IN = {
    "GradScaler": "amp",
    "alias_as_torch": "alias",
    "autocast": "amp",
    "compile": "compiler",
    "is_autocast_enabled": "amp",
    "is_anomaly_enabled": "autograd.anomaly",
    "load": "serialization",
    "save": "serialization",
    "vmap": "func",
}
_FUNCTIONAL = """adaptive_avg_pool1d avg_pool1d celu channel_shuffle conv1d conv2d conv3d
    conv_transpose1d conv_transpose2d conv_transpose3d group_norm hardshrink layer_norm max_pool1d
    max_pool2d max_pool3d pixel_shuffle pixel_unshuffle prelu relu_ rms_norm rrelu selu threshold"""
_DEFINED_IN |= dict.fromkeys(_FUNCTIONAL.split(), "nn.functional")
_SELDOM = """dropout from_dlpack frombuffer hamming_window hann_window range set_anomaly_enabled
    set_flush_denormal spmm typename vander"""
_DEFINED_IN |= dict.fromkeys(_SELDOM.split(), "seldom")

if TYPE_CHECKING:
    from . import (
        accelerator,
        amp,
        autograd,
        backends,
        compiler,
        cpu,
        cuda,
        distributed,
        distributions,
        func,
        jit,
        learn,
        linalg,
        mps,
        multiprocessing,
        nn,
        onnx,
        optim,
        return_types,
        serialization,
        special,
        testing,
        types,
        utils,
        vision,
        xpu,
    )
    from .alias import alias_as_torch as alias_as_torch
    from .amp import (
        GradScaler as GradScaler,
        autocast as autocast,
        is_autocast_enabled as is_autocast_enabled,
    )
    from .compiler import compile as compile
    from .func import vmap as vmap
    from .serialization import load as load, save as save
else:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return importlib.import_module(f".{name}", __name__)
        if name in _DEFINED_IN:
            return getattr(importlib.import_module(f".{_DEFINED_IN[name]}", __name__), name)
        if name.endswith("_") and name[0] != "_" and hasattr(Tensor, name):
            return getattr(Tensor, name)  # `sigmoid_(x)` is `x.sigmoid_()`.
        raise names.missing(__name__, name, sys._getframe(1))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_SUBPACKAGES, *_DEFINED_IN})


names.watch(sys.modules[__name__])
