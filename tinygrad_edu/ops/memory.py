"""How a tensor's elements lie in memory: the formats that may be asked for, and resizing."""

import enum
import math
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor, wrap
from ..watching import numbers_of
from .arguments import Sizes, integers

__all__ = [
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "memory_format",
    "preserve_format",
]


class memory_format(enum.Enum):
    """The order of a new tensor's elements in memory. The channels-last ones cannot be used."""

    contiguous_format = 0
    preserve_format = 1
    channels_last = 2
    channels_last_3d = 3

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    __str__ = __repr__


contiguous_format, preserve_format, channels_last, channels_last_3d = memory_format


def keeps_order(name: str, wanted: memory_format | None) -> bool:
    """Check a `memory_format` option, and say whether it asks for the input's own order."""
    if wanted not in (None, contiguous_format, preserve_format):
        raise NotImplementedError(
            f"{name}: the memory format {wanted} is not supported. It changes no values, so "
            "leave it out."
        )
    return wanted is not contiguous_format


def reinterpret(input: Tensor, dtype: dtypes.dtype) -> Tensor:
    """The same bytes, read as another dtype."""
    try:
        return wrap(numbers_of(input).view(dtype.numpy), None, input._storage)
    except ValueError:
        raise RuntimeError(
            f"view: the bytes of this {input.dtype} tensor of shape {input._array.shape} do not "
            f"divide into {dtype} along the last dim. To convert the values, use to(dtype)."
        ) from None


def resize_(input: Tensor, *size: Sizes, memory_format: Any = None) -> Tensor:
    """Take a new shape, keeping the first elements. To grow, the tensor moves to new memory."""
    keeps_order("resize_", memory_format)
    shape, old = integers("resize_", size), input._array
    if input.requires_grad or min(shape, default=0) < 0:
        raise RuntimeError(
            f"resize_: needs sizes of 0 or more, and a tensor that does not require grad, but got "
            f"{shape} and requires_grad={input.requires_grad}. Use reshape."
        )
    if shape == old.shape:
        return input
    count = math.prod(shape)
    if not old.flags.c_contiguous or (count > old.size and input._view is not None):
        raise RuntimeError(
            f"resize_: this tensor is a view, and shape {shape} would uncover other parts of its "
            "memory. Resize a contiguous clone(), or use reshape."
        )
    flat = input.detach().view(-1)
    if count > old.size:
        flat, kept = wrap(np.zeros(count, old.dtype)), flat
        flat[: old.size] = kept
    input.data = flat[:count].view(shape)
    return input
