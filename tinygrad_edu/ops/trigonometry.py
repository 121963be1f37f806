"""Angles and hyperbolas, beyond the sin, cos and tanh of `elementwise`."""

import math

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import floating
from ..core.tensor import Tensor
from .arguments import public
from .compare import only_where
from .elementwise import rsqrt, sin

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cosh",
    "deg2rad",
    "hypot",
    "rad2deg",
    "sinc",
    "sinh",
    "tan",
]


@op(promote=floating)
def tan(x: Array) -> Array:
    """The tangent, in radians."""
    return np.tan(x)


@tan.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (1 + out * out)


@op(promote=floating)
def asin(x: Array) -> Array:
    """The inverse of `sin`."""
    return np.arcsin(x)


@asin.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * rsqrt(1 - x * x)


@op(promote=floating)
def acos(x: Array) -> Array:
    """The inverse of `cos`."""
    return np.arccos(x)


@acos.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return -grad * rsqrt(1 - x * x)


@op(promote=floating)
def atan(x: Array) -> Array:
    """The inverse of `tan`."""
    return np.arctan(x)


@atan.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad / (1 + x * x)


@op(promote=floating)
def sinh(x: Array) -> Array:
    """The hyperbolic sine."""
    return np.sinh(x)


@sinh.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * cosh(x)


@op(promote=floating)
def cosh(x: Array) -> Array:
    """The hyperbolic cosine."""
    return np.cosh(x)


@cosh.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * sinh(x)


@op(promote=floating)
def asinh(x: Array) -> Array:
    """The inverse of `sinh`."""
    return np.arcsinh(x)


@asinh.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * rsqrt(x * x + 1)


@op(promote=floating)
def acosh(x: Array) -> Array:
    """The inverse of `cosh`."""
    return np.arccosh(x)


@acosh.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * rsqrt(x * x - 1)


@op(promote=floating)
def atanh(x: Array) -> Array:
    """The inverse of `tanh`."""
    return np.arctanh(x)


@atanh.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad / (1 - x * x)


@op(promote=floating)
def atan2(input: Array, other: Array) -> Array:
    """The angle, from -π to π, of the point with y = `input` and x = `other`."""
    return np.arctan2(input, other)


@atan2.derivative("input")
def _(grad: Array, input: Array, other: Array) -> Array:
    return _over_squared_radius(grad * other, input, other)


@atan2.derivative("other")
def _(grad: Array, input: Array, other: Array) -> Array:
    return _over_squared_radius(-grad * input, input, other)


def _over_squared_radius(value: Array, y: Array, x: Array) -> Array:
    square = x * x + y * y
    return only_where(value / square, square != 0)  # The origin has no angle to change.


@op(promote=floating)
def hypot(input: Array, other: Array) -> Array:
    """`sqrt(input ** 2 + other ** 2)`, without overflow."""
    return np.hypot(input, other)


@hypot.derivative("input")
def _(grad: Array, input: Array, out: Array) -> Array:
    return grad * (input / out)


@hypot.derivative("other")
def _(grad: Array, other: Array, out: Array) -> Array:
    return grad * (other / out)


@public
def sinc(input: Tensor) -> Tensor:
    """`sin(πx) / (πx)`, which is 1 at zero."""
    angle, is_zero = input * math.pi, input == 0
    return labelled((sin(angle) / (angle + is_zero)).masked_fill(is_zero, 1), "SincBackward0")


@public
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return labelled(input * (math.pi / 180), "Deg2RadBackward0")


@public
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return labelled(input * (180 / math.pi), "Rad2DegBackward0")


arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh = asinh, acosh, atanh
