"""Functions that a few courses use. They load when one of them is first asked for."""

import math
from typing import Any, Unpack

import numpy as np

from . import ops
from .autograd import set_detect_anomaly
from .core import dtypes
from .core.tensor import Tensor, from_numpy
from .nn import functional as F
from .ops.creation import Options

spmm = ops.mm  # Graph networks call it on dense matrices too.


def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """`nn.functional.dropout`, with no defaults."""
    return F.dropout(input, p, train)


def set_anomaly_enabled(mode: bool, check_nan: bool = True) -> None:
    """Another name for `autograd.set_detect_anomaly`."""
    set_detect_anomaly(mode, check_nan)


def set_flush_denormal(mode: bool) -> bool:
    """False, which says that tiny floats cannot be rounded to zero here."""
    return False


def typename(obj: object) -> str:
    """A tensor's `type()`, or the name of anything else's class."""
    return str(obj.type()) if isinstance(obj, Tensor) else type(obj).__qualname__


def range(start: float, end: float, step: float = 1, **options: Unpack[Options]) -> Tensor:
    """The old `arange`: it includes `end`, and gives floats."""
    options["dtype"] = options.get("dtype") or dtypes.get_default_dtype()
    last = start + step * int((end - start) / step) if step else end
    return ops.arange(start, last + step / 2, step, **options)


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """A row of `N` powers for each element: the features of polynomial regression."""
    if x.ndim != 1:
        raise RuntimeError(f"vander: needs a vector, but the shape is {tuple(x.shape)}.")
    powers = x[:, None] ** ops.arange(len(x) if N is None else N)
    return powers if increasing else powers.flip(1)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Unpack[Options],
) -> Tensor:
    """`alpha - beta * cos(angle)`, over one turn. If `periodic`, it stops just short of the end."""
    if window_length <= 1:
        return ops.ones(window_length, **options)
    angles = np.linspace(0, 2 * math.pi, window_length, endpoint=not periodic)
    options["dtype"] = options.get("dtype") or dtypes.get_default_dtype()
    return ops.tensor(alpha - beta * np.cos(angles), **options)


def hann_window(window_length: int, periodic: bool = True, **options: Unpack[Options]) -> Tensor:
    """The `hamming_window` that starts from zero."""
    return hamming_window(window_length, periodic, 0.5, 0.5, **options)


def frombuffer(buffer: Any, *, dtype: dtypes.dtype, count: int = -1, offset: int = 0) -> Tensor:
    """A vector that shares its memory with `bytes` or a `bytearray`."""
    return from_numpy(np.frombuffer(buffer, dtype.numpy, count, offset))


def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor that shares its memory with another library's array."""
    return from_numpy(np.from_dlpack(ext_tensor))
