"""Functions of one number, applied to each element."""

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common, floating
from .compare import only_where

__all__ = ["abs", "cos", "exp", "log", "relu", "sigmoid", "sign", "sin", "sqrt", "tanh"]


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
def sqrt(x: Array) -> Array:
    """The square root."""
    return np.sqrt(x)


@sqrt.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad / (2 * out)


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
    return np.reciprocal(1.0 + np.exp(-x))  # If exp overflows, 1 / inf is the right answer.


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
    """-1, 0 or 1."""
    return x.copy() if x.dtype == bool else kernels.masked(np.sign(x), x == x)  # NaN gives 0.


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
