"""The ops behind the activation functions, where a composition would be slow or would overflow."""

import math
from typing import Any

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common, floating
from .compare import only_where
from .elementwise import exp, sigmoid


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
    return kernels.positive_part(x) + alpha * np.expm1(rate * np.minimum(x, 0))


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
    """The chance that a standard normal number is below `x`. It is exact only to float32."""
    return _tanh_gate(x, _FITTED_TO_NORMAL)


@gelu_gate.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return exp(x * x * -0.5) * grad * (1 / math.sqrt(2 * math.pi))


@op(promote=floating)
def gelu_tanh_gate(x: Array) -> Array:
    """`(1 + tanh(a * x + b * x**3)) / 2`, the usual approximation of `gelu_gate`."""
    return _tanh_gate(x, (_A, _B))


@gelu_tanh_gate.derivative("x")
def _(grad: Array, x: Array, out: Array) -> Array:
    slope = (1.0 - out) * out * grad
    return slope * (2 * _A) + slope * x * x * (6 * _B)  # `slope` is 0 before x * x can overflow.


# From here on there is no calculus, only speed.

_A = math.sqrt(2 / math.pi)
_B = 0.044715 * _A
# With more terms, chosen to minimise the worst error, the same formula is as good as float32.
_FITTED_TO_NORMAL = (
    0.797884941,
    0.0363330846,
    -3.25949734e-05,
    -5.53061947e-05,
    3.96474462e-06,
    -1.32263357e-07,
    1.75617125e-09,
)
_BLOCK = 1 << 15  # Elements: few enough that the many passes over them stay in the cache.


def _tanh_gate(x: Array, coefficients: tuple[float, ...]) -> Array:
    """`(1 + np.tanh(c[0] * x + c[1] * x**3 + c[2] * x**5 + ...)) / 2`"""
    out = np.empty(x.shape, x.dtype)
    source, target = x.ravel(), out.ravel()
    for start in range(0, x.size, _BLOCK):
        part, total = source[start : start + _BLOCK], target[start : start + _BLOCK]
        square = part * part
        np.multiply(square, coefficients[-1], out=total)
        for coefficient in coefficients[-2:0:-1]:
            total += coefficient
            total *= square
        total += coefficients[0]
        total *= part
        np.tanh(total, out=total)
        total += 1.0
        total *= 0.5
    return out


def _slope_or_one(slope: Array, kept: Array, dtype: np.dtype[Any]) -> Array:
    """`np.where(kept, 1, slope)`, which is ten times slower when `kept` has no pattern."""
    ones = kept.astype(dtype)
    return (1 - ones) * slope + ones
