"""Blocks of memory, which PyTorch calls storages, and the tensors that are windows on them."""

import math
import sys
from typing import IO, Any

import numpy as np

from ..core import dtypes
from ..core.storage import Storage
from ..core.tensor import Tensor, wrap
from ..dtype_info import bfloat16
from ..kernels import Array
from .errors import Refused, require

# PyTorch's names for a block's element type. Other dtypes are stored as untyped bytes.
STORAGE_NAMES = {
    bfloat16: "torch.BFloat16Storage",
    dtypes.float16: "torch.HalfStorage",
    dtypes.float32: "torch.FloatStorage",
    dtypes.float64: "torch.DoubleStorage",
    dtypes.int8: "torch.CharStorage",
    dtypes.int16: "torch.ShortStorage",
    dtypes.int32: "torch.IntStorage",
    dtypes.int64: "torch.LongStorage",
    dtypes.uint8: "torch.ByteStorage",
    dtypes.bool_: "torch.BoolStorage",
}
UNTYPED = "torch.storage.UntypedStorage"

_CHUNK = 2**18  # Elements read at a time, so that a block is never in memory twice.
_MOST_REPEATED = 2**28  # The elements that a tensor may have, if its block has fewer.


def widened(bits: Array) -> Array:
    """bfloat16 values, given as uint16, as float32. They are its upper half."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


class Block:
    """A flat array, and the one `Storage` that all the tensors on it share."""

    def __init__(self, array: Array, saved_as: dtypes.dtype, location: str = "cpu") -> None:
        self.array, self.saved_as, self.location = array, saved_as, location
        self.storage = Storage()

    @classmethod
    def empty(cls, count: int, saved_as: dtypes.dtype, location: str) -> "Block":
        dtype = dtypes.float32 if saved_as is bfloat16 else saved_as
        return cls(np.empty(count, dtype.numpy), saved_as, location)

    def fill(self, stream: IO[bytes], byteorder: str) -> None:
        """Read the values."""
        kind = np.dtype({bfloat16: "u2", dtypes.bool_: "u1"}.get(self.saved_as) or self.array.dtype)
        kind = kind if byteorder == sys.byteorder else kind.newbyteorder()
        for start in range(0, len(self.array), _CHUNK):
            part = self.array[start : start + _CHUNK]
            data = stream.read(len(part) * kind.itemsize)
            require(len(data) == len(part) * kind.itemsize, "a tensor's data ends early")
            values = np.frombuffer(data, kind)
            part[:] = widened(values) if self.saved_as is bfloat16 else values

    def tensor(self, offset: Any, shape: Any, strides: Any, dtype: Any = None) -> Tensor:
        """A window on the block, after checking that all of it lies inside."""
        flat = self.array if dtype in (None, self.saved_as) else self.array.view(dtype.numpy)
        require(
            len(shape) == len(strides) <= 64 and are_counts(offset, *shape, *strides),
            "a tensor's sizes, strides and offset are not all whole numbers from 0 up",
        )
        count = math.prod(shape)
        if not count:
            return wrap(np.empty(shape, flat.dtype))
        last = offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        require(
            last < len(flat),
            f"a tensor of shape {tuple(shape)} with strides {tuple(strides)} and offset {offset} "
            f"reaches past the {len(flat)} elements of its data",
        )
        if count > max(len(flat), _MOST_REPEATED):
            raise Refused(
                f"a tensor repeats {len(flat)} elements to fill the shape {tuple(shape)}."
            )
        steps = [step * flat.itemsize for step in strides]
        array = np.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, steps)
        if any(n > 1 and not step for n, step in zip(shape, strides, strict=True)):
            array.flags.writeable = False  # It was expanded, and is read-only as it was then.
        return wrap(array, None, self.storage)


def are_counts(*values: object) -> bool:
    """Whether all are ints that could be sizes."""
    return all(type(value) is int and 0 <= value < 2**63 for value in values)
