"""Element types: PyTorch's names for NumPy's types."""

from typing import Any

import numpy as np


class dtype:
    """The type of a tensor's elements, such as `float32`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.numpy: np.dtype[Any] = np.dtype(name)
        self.itemsize = self.numpy.itemsize
        self.is_floating_point = self.numpy.kind == "f"
        DTYPES[self.numpy] = self

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return of_numpy, (
            self.numpy,
        )  # A copy must be the same object: dtypes compare by identity.


DTYPES: dict[np.dtype[Any], dtype] = {}

float16, float32, float64 = dtype("float16"), dtype("float32"), dtype("float64")
int8, int16, int32, int64 = dtype("int8"), dtype("int16"), dtype("int32"), dtype("int64")
uint8, uint16, uint32, uint64 = dtype("uint8"), dtype("uint16"), dtype("uint32"), dtype("uint64")
bool_ = dtype("bool")

_default = float32


def of_numpy(kind: np.dtype[Any]) -> dtype:
    if kind not in DTYPES:
        raise TypeError(
            f"A tensor cannot hold NumPy's {kind} values. Convert the array to numbers first, "
            "for example with array.astype('float32')."
        )
    return DTYPES[kind]


def as_dtype(caller: str, given: Any) -> dtype:
    """Check a `dtype` argument. Python's own three types count, as in PyTorch."""
    result = {float: float64, int: int64, bool: bool_}.get(given, given)
    if not isinstance(result, dtype):
        raise TypeError(f"{caller}: expected a dtype such as tinygrad_edu.float32, not {given!r}.")
    return result


def get_default_dtype() -> dtype:
    """The type that Python floats and new tensors get: float32, unless you change it."""
    return _default


def set_default_dtype(d: dtype) -> None:
    """Choose the type that Python floats and new tensors get."""
    global _default
    if not (isinstance(d, dtype) and d.is_floating_point):
        raise TypeError(f"set_default_dtype: expected a floating-point dtype, but got {d!r}.")
    _default = d
