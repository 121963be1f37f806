"""Rounding, and division that rounds. A staircase is flat, so its gradient is zero."""

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import common
from ..core.tensor import Tensor
from .arguments import Operand, public
from .compare import only_where

__all__ = ["ceil", "fix", "floor", "floor_divide", "fmod", "frac", "remainder", "round", "trunc"]


@op(promote=common)
def floor(x: Array) -> Array:
    """Round down."""
    return np.floor(x)


@op(promote=common)
def ceil(x: Array) -> Array:
    """Round up."""
    return np.ceil(x)


@op(promote=common)
def trunc(x: Array) -> Array:
    """Round towards zero."""
    return np.trunc(x)


@op(promote=common)
def _round(x: Array, decimals: int) -> Array:
    return np.round(x, decimals) if x.dtype.kind == "f" or decimals < 0 else x.copy()


def _divisor(name: str, x: Array, y: Array) -> Array:
    may_be_zero = y == 0 if isinstance(y, (int, float)) else y.dtype.kind != "f"
    if may_be_zero and np.result_type(x, y).kind != "f" and not np.all(y):
        raise RuntimeError(f"{name}: ZeroDivisionError. Integers cannot be divided by zero.")
    return y


@op(promote=common, label="DivBackward2")
def floor_divide(input: Array, other: Array) -> Array:
    """`input // other`: the quotient, rounded down."""
    return input // _divisor("floor_divide", input, other)


@op(promote=common, label="DivBackward2")
def trunc_divide(input: Array, other: Array) -> Array:
    """The quotient, rounded towards zero."""
    if np.result_type(input, other).kind == "f":
        return np.trunc(input / other)
    return (input - np.fmod(input, _divisor("div", input, other))) // other


@floor.derivative("x")
@ceil.derivative("x")
@trunc.derivative("x")
@_round.derivative("x")
@floor_divide.derivative("input")
@floor_divide.derivative("other")
@trunc_divide.derivative("input")
@trunc_divide.derivative("other")
def flat(grad: Array) -> Array:
    return only_where(grad, False)


def _modulo(x: Array, y: Array) -> Array:
    """`x % y`, which NumPy works out slowly. For float32, float64 holds every step exactly."""
    if getattr(x, "size", 0) < 1024 or x.dtype != np.float32:
        return x % y
    divisor = np.asarray(y, np.float32).astype(np.float64)
    whole = np.floor(x / divisor)
    if (
        not (-(2**28) < whole.min(initial=0) <= whole.max(initial=0) < 2**28)
        or np.isinf(divisor).any()
    ):
        return x % y
    return np.copysign(x - whole * divisor, divisor).astype(np.float32)


@op(promote=common)
def _remainder(input: Array, other: Array) -> Array:
    return _modulo(input, _divisor("remainder", input, other))


@op(promote=common)
def _fmod(input: Array, other: Array) -> Array:
    return np.fmod(input, _divisor("fmod", input, other))


@_remainder.derivative("input")
@_fmod.derivative("input")
def _(grad: Array) -> Array:
    return grad


@_remainder.derivative("other")
def _(grad: Array, input: Array, other: Array) -> Array:
    return -grad * floor_divide(input, other)


@_fmod.derivative("other")
def _(grad: Array, input: Array, other: Array) -> Array:
    return -grad * trunc_divide(input, other)


def remainder(input: Operand, other: Operand) -> Tensor:
    """`input % other`, which has the sign of `other`."""
    label = "RemainderBackward1" if isinstance(other, Tensor) else "RemainderBackward0"
    return labelled(_remainder(input, other), label)


@public
def fmod(input: Tensor, other: Operand) -> Tensor:
    """The remainder that has the sign of `input`."""
    return labelled(_fmod(input, other), f"FmodBackward{isinstance(other, Tensor):d}")


@public
def round(input: Tensor, *, decimals: int | None = None) -> Tensor:
    """Round to the nearest whole number, or to `decimals` places. A half goes to the even side."""
    result = _round.apply(input, decimals or 0)
    return result if decimals is None else labelled(result, "RoundBackward1")


@public
def frac(input: Tensor) -> Tensor:
    """What follows the decimal point, with the sign of the input."""
    return labelled(input - trunc(input), "FracBackward0")


fix = trunc
