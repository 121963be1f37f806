"""The ops behind the activation functions, where a composition would be slow or would overflow."""

import math
from typing import Any

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common, floating
from . import series
from .compare import only_where
from .elementwise import exp, sigmoid

_A = math.sqrt(2 / math.pi)
_B = 0.044715 * _A


@op(promote=common)
def leaky(x: Array, slope: Array, kept: Any) -> Array:
    """`x` where `kept` holds, and `slope * x` elsewhere."""
    return x * _slope_or_one(slope, kept, x.dtype)


@leaky.derivative("x")
def _(grad: Array, slope: Array, kept: Any) -> Array:
    return leaky(grad, slope, kept)


@leaky.derivative("slope")
def _(grad: Array, x: Array, kept: Any) -> Array:
    return only_where(grad * x, ~kept)


@op(promote=floating)
def leaky_relu(x: Array, slope: float) -> Array:
    """`leaky(x, slope, x > 0)`, for a slope above 0 and up to 1."""
    return np.maximum(x, x * slope)


@leaky_relu.derivative("x")
def _(grad: Array, x: Array, slope: float) -> Array:
    return leaky(grad, slope, x > 0)


@op(promote=common)
def hardtanh(x: Array, low: float, high: float) -> Array:
    """`clamp`, except that an element exactly on a limit gets no gradient."""
    return x.clip(x.dtype.type(low), x.dtype.type(high))


@hardtanh.derivative("x")
def _(grad: Array, out: Array, low: float, high: float) -> Array:
    return only_where(grad, (out > low) & (out < high))


@op(promote=floating)
def elu(x: Array, alpha: float, rate: float) -> Array:
    """`x` above zero, and `alpha * (exp(rate * x) - 1)` below."""
    below = x.clip(-math.inf, 0.0)  # NumPy's `minimum` is slow against a number.
    return kernels.positive_part(x) + alpha * np.expm1(rate * below)


@elu.derivative("x")
def _(grad: Array, x: Array, alpha: float, rate: float) -> Array:
    positive = x > 0
    return leaky(grad, alpha * rate * exp(rate * only_where(x, ~positive)), positive)


@op(promote=floating)
def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`, arranged so that exp never overflows."""
    return kernels.positive_part(x) + np.log1p(np.exp(-np.abs(x)))


@softplus.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * sigmoid(x)


@op(promote=floating)
def gelu_gate(x: Array) -> Array:
    """The chance that a standard normal number is below `x`."""
    return (series.erf(x * math.sqrt(0.5)) + 1.0) * 0.5


@gelu_gate.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return exp(x * x * -0.5) * grad * (1 / math.sqrt(2 * math.pi))


@op(promote=floating)
def gelu_tanh_gate(x: Array) -> Array:
    """`(1 + tanh(a * x + b * x**3)) / 2`, the usual approximation of `gelu_gate`."""
    return (np.tanh((x * x * _B + _A) * x) + 1.0) * 0.5


@gelu_tanh_gate.derivative("x")
def _(grad: Array, x: Array, out: Array) -> Array:
    slope = (1.0 - out) * out * grad
    return slope * (2 * _A) + slope * x * x * (6 * _B)  # `slope` is 0 before x * x can overflow.


def _slope_or_one(slope: Array, kept: Array, dtype: np.dtype[Any]) -> Array:
    """`np.where(kept, 1, slope)`, which is ten times slower when `kept` has no pattern."""
    ones = kept.astype(dtype)
    if type(slope) is float and 0 <= slope <= 1:
        return ones.clip(dtype.type(slope), dtype.type(1))
    return (kernels.ONE[dtype] - ones) * slope + ones
