"""Elementwise functions that mix, patch or choose between their inputs."""

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import common, floating
from ..core.tensor import Tensor
from .arguments import Number, Operand, public, require_tensors
from .arithmetic import pow
from .compare import choose, isnan, only_where
from .elementwise import exp2, sign
from .logic import isneginf, isposinf
from .rounding import flat

__all__ = [
    "addcdiv",
    "addcmul",
    "copysign",
    "float_power",
    "fmax",
    "fmin",
    "heaviside",
    "ldexp",
    "lerp",
    "nan_to_num",
    "nextafter",
]


@op(promote=floating)
def _lerp(start: Array, end: Array, weight: Array) -> Array:
    gap = end - start  # Measured from the nearer end, so that both ends are exact.
    if np.ndim(weight):
        return np.where(abs(weight) < 0.5, start + weight * gap, end - (1 - weight) * gap)
    return start + weight * gap if abs(weight) < 0.5 else end - (1 - weight) * gap


@_lerp.derivative("start")
def _(grad: Array, weight: Array) -> Array:
    return grad * (1 - weight)


@_lerp.derivative("end")
def _(grad: Array, weight: Array) -> Array:
    return grad * weight


@_lerp.derivative("weight")
def _(grad: Array, start: Array, end: Array) -> Array:
    return grad * (end - start)


@public
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """`input + weight * (end - input)`: the point that far along the line from one to the other."""
    result = _lerp.apply(input, end, weight)
    return labelled(result, "LerpBackward1") if isinstance(weight, Tensor) else result


@public
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`"""
    scaled = tensor1 if value == 1 else value * tensor1
    return labelled(input + scaled * tensor2, "AddcmulBackward0")


@public
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`"""
    scaled = tensor1 if value == 1 else value * tensor1
    return labelled(input + scaled / tensor2, "AddcdivBackward0")


@public
def nan_to_num(
    input: Tensor,
    nan: Number | None = 0.0,
    posinf: Number | None = None,
    neginf: Number | None = None,
) -> Tensor:
    """Replace NaN and the infinities: by default, with 0 and the dtype's extremes."""
    if not input.is_floating_point():
        return input.clone()
    largest = float(np.finfo(input.dtype.numpy).max)
    result = choose(nan or 0.0, input, isnan(input))
    result = choose(largest if posinf is None else posinf, result, isposinf(input))
    result = choose(-largest if neginf is None else neginf, result, isneginf(input))
    return labelled(result, "NanToNumBackward0")


@public
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """Like `maximum`, but a number beats NaN."""
    require_tensors("fmax", other)
    return labelled(choose(input, other, (input >= other) | isnan(other)), "FmaxBackward0")


@public
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """Like `minimum`, but a number beats NaN."""
    require_tensors("fmin", other)
    return labelled(choose(input, other, (input <= other) | isnan(other)), "FminBackward0")


@public
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """The step function: 0 below zero, 1 above, and `values` at zero."""
    return choose(values, (input > 0).to(input.dtype), input == 0)


@op(promote=floating)
def _copysign(input: Array, other: Array) -> Array:
    return np.copysign(input, other)


@_copysign.derivative("input")
def _(grad: Array, input: Array, out: Array) -> Array:
    return grad * sign(input) * sign(out)


@public
def copysign(input: Tensor, other: Operand) -> Tensor:
    """The size of `input` with the sign of `other`."""
    return labelled(_copysign(input, other), f"CopysignBackward{not isinstance(other, Tensor):d}")


@op()
def _nextafter(input: Array, other: Array) -> Array:
    return np.nextafter(input, other)


@_nextafter.derivative("input")
def _(grad: Array, input: Array, other: Array) -> Array:
    return only_where(grad, input != other)


_copysign.derivative("other")(flat)
_nextafter.derivative("other")(flat)


@public
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The float that follows `input` in the direction of `other`."""
    return _nextafter(*common("nextafter", [input, other]))  # Not by way of float32, for float16.


@public
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2 ** other`"""
    input, other = floating("ldexp", [input, other])
    return labelled(input * exp2(other), "LdexpBackward0")


def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`, in float64."""
    return pow(*[x.to(dtypes.float64) if isinstance(x, Tensor) else x for x in (input, exponent)])
