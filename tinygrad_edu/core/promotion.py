"""The dtype that an op computes in when its operands differ, by PyTorch's rules.

Each policy takes the op's name and its operands, and returns the operands converted.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..kernels import QUIET
from . import dtypes
from .tensor import Tensor, from_numpy, wrap

Policy: TypeAlias = Callable[[str, list[Any]], list[Any]]

_KIND_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}


def promote_types(type1: dtypes.dtype, type2: dtypes.dtype) -> dtypes.dtype:
    """The smallest dtype for both. A float beats any integer: int64 with float32 is float32."""
    if type1.is_floating_point != type2.is_floating_point:
        return type1 if type1.is_floating_point else type2
    return dtypes.DTYPES[np.promote_types(type1.numpy, type2.numpy)]


def result_type(*operands: Any) -> dtypes.dtype:
    """The dtype of an elementwise result.

    The highest kind wins: float, then integer, then bool. Within it, tensors with dimensions
    choose the size; failing those, 0-d tensors; failing those, Python numbers.
    """
    best, result = (-1, -1), dtypes.bool_
    for x in operands:
        if isinstance(x, Tensor):
            dtype, say = x.dtype, 2 if x._array.ndim else 1
        elif isinstance(x, float):
            dtype, say = dtypes.get_default_dtype(), 0
        else:
            dtype, say = dtypes.bool_ if isinstance(x, bool) else dtypes.int64, 0
        rank = _KIND_RANK[dtype.numpy.kind], say
        if rank >= best:
            best, result = rank, dtype if rank > best else promote_types(result, dtype)
    return result


def as_operand(name: str, x: Any) -> Any:
    """`x` as a tensor or a Python number."""
    if isinstance(x, np.generic):
        x = x.item()
    if isinstance(x, np.ndarray):
        return from_numpy(x)
    if not isinstance(x, (Tensor, int, float)):
        raise TypeError(
            f"{name}: expected a tensor or a number, but got {type(x).__name__}. "
            "Convert it with tensor(...)."
        )
    return x


def common(name: str, operands: list[Any]) -> list[Any]:
    """For arithmetic."""
    return _convert(operands, result_type(*operands))


def choosing(name: str, operands: list[Any]) -> list[Any]:
    """For ops that pick one of their operands, where a number must not wrap round."""
    converted = common(name, operands)
    for given, x in zip(operands, converted, strict=True):
        if (
            type(given) is int
            and isinstance(x, Tensor)
            and not x.is_floating_point()
            and x != given
        ):
            raise RuntimeError(f"The number {given} does not fit in {x.dtype}.")
    return converted


def floating(name: str, operands: list[Any]) -> list[Any]:
    """For ops such as division and exp, where integers give floats."""
    dtype = result_type(*operands)
    return _convert(operands, dtype if dtype.is_floating_point else dtypes.get_default_dtype())


def matching(name: str, operands: list[Any]) -> list[Any]:
    """For matrix products, where a mix is a mistake: usually float64 data in a float32 model."""
    found = list(dict.fromkeys(x.dtype for x in operands))
    if len(found) > 1:
        raise RuntimeError(
            f"{name}: the tensors must have one dtype, but got {found[0]} and {found[1]}. Convert "
            "the data with .float() (NumPy makes float64 by default), or the model with .double()."
        )
    return operands


def _convert(operands: list[Any], dtype: dtypes.dtype) -> list[Any]:
    def convert(x: Any) -> Any:
        if isinstance(x, Tensor):
            return x.to(dtype)
        return x if numbers_adapt else wrap(QUIET.copy().run(np.array(x).astype, dtype.numpy))

    # NumPy fits a Python number to the array beside it, but refuses to wrap it round.
    roomy = dtype.is_floating_point or dtype is dtypes.int64
    numbers_adapt = roomy and any(isinstance(x, Tensor) for x in operands)
    return [convert(x) for x in operands]
