"""Functions of one number, applied to each element."""

import math

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common, floating
from .compare import only_where

__all__ = [
    "abs",
    "absolute",
    "cos",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "reciprocal",
    "relu",
    "rsqrt",
    "sgn",
    "sigmoid",
    "sign",
    "sin",
    "sqrt",
    "tanh",
]


@op(promote=floating)
def exp(x: Array) -> Array:
    """e to the power of each element."""
    return np.exp(x)


@exp.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * out


@op(promote=floating)
def log(x: Array) -> Array:
    """The natural logarithm."""
    return np.log(x)


@log.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad / x


@op(promote=floating)
def expm1(x: Array) -> Array:
    """`exp(x) - 1`, exact even for tiny x."""
    return np.expm1(x)


@expm1.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (out + 1)


@op(promote=floating, label="Log1PBackward0")
def log1p(x: Array) -> Array:
    """`log(1 + x)`, exact even for tiny x."""
    return np.log1p(x)


@log1p.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad / (1 + x)


@op(promote=floating)
def exp2(x: Array) -> Array:
    """2 to the power of each element."""
    return np.exp2(x)


@exp2.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * out * math.log(2)


@op(promote=floating)
def log2(x: Array) -> Array:
    """The logarithm to base 2."""
    return np.log2(x)


@log2.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad / (x * math.log(2))


@op(promote=floating)
def log10(x: Array) -> Array:
    """The logarithm to base 10."""
    return np.log10(x)


@log10.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad / (x * math.log(10))


@op(promote=floating)
def sqrt(x: Array) -> Array:
    """The square root."""
    return np.sqrt(x)


@sqrt.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad / (2 * out)


@op(promote=floating)
def rsqrt(x: Array) -> Array:
    """`1 / sqrt(x)`"""
    return 1 / np.sqrt(x)


@rsqrt.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (-0.5 * out * out * out)


@op(promote=floating)
def reciprocal(x: Array) -> Array:
    """`1 / x`"""
    return 1 / x


@reciprocal.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return -grad * (out * out)


@op(promote=floating)
def sin(x: Array) -> Array:
    """The sine, in radians."""
    return np.sin(x)


@sin.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * cos(x)


@op(promote=floating)
def cos(x: Array) -> Array:
    """The cosine, in radians."""
    return np.cos(x)


@cos.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return -grad * sin(x)


@op(promote=floating)
def tanh(x: Array) -> Array:
    """Squash each element into (-1, 1)."""
    return np.tanh(x)


@tanh.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (1.0 - out * out)


@op(promote=floating)
def sigmoid(x: Array) -> Array:
    """Squash each element into (0, 1)."""
    one = kernels.ONE[x.dtype]
    return one / (one + np.exp(-x))  # If exp overflows, 1 / inf is right.


@sigmoid.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (1.0 - out) * out


@op(promote=common)
def relu(x: Array) -> Array:
    """Replace each negative element with zero."""
    return kernels.positive_part(x)


@relu.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return _where_positive(grad, out)


@op(label="ThresholdBackwardBackward0")
def _where_positive(x: Array, gate: Array) -> Array:
    """`x` where the gate is above zero, and zero where it is zero."""
    return kernels.masked_by_positive(x, gate)


@_where_positive.derivative("x")
def _(grad: Array, gate: Array) -> Array:
    return _where_positive(grad, gate)


@_where_positive.derivative("gate")
def _(grad: Array) -> Array:
    return only_where(grad, False)


@op(promote=common)
def sign(x: Array) -> Array:
    """-1, 0 or 1. NaN gives 0."""
    return x.copy() if x.dtype == bool else ((x > 0).astype(np.int8) - (x < 0)).astype(x.dtype)


@sign.derivative("x")
def _(grad: Array) -> Array:
    return only_where(grad, False)


@op(promote=common)
def abs(x: Array) -> Array:
    """The absolute value."""
    return np.abs(x)


@abs.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * sign(x)


absolute, sgn = abs, sign
