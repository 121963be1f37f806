"""The functions of statistics: the error and gamma functions, and logs of probabilities."""

import math

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import floating
from ..core.tensor import Tensor
from . import series
from .arguments import Operand, public
from .compare import only_where
from .elementwise import exp, log, sigmoid

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "lgamma",
    "logaddexp",
    "logaddexp2",
    "logit",
    "mvlgamma",
    "polygamma",
    "xlogy",
]

_ERF_SLOPE = 2 / math.sqrt(math.pi)  # At zero.


@op(promote=floating)
def erf(x: Array) -> Array:
    """The error function: the area under a bell curve from -x to x."""
    return series.erf(x)


@erf.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * (_ERF_SLOPE * exp(-(x * x)))


@op(promote=floating)
def erfc(x: Array) -> Array:
    """`1 - erf(x)`, exact even for large x."""
    return series.erfc(x)


@erfc.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * (-_ERF_SLOPE * exp(-(x * x)))


@op(promote=floating)
def erfinv(x: Array) -> Array:
    """The inverse of `erf`."""
    return series.erfinv(x)


@erfinv.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (exp(out * out) / _ERF_SLOPE)


@op(promote=floating, label="SpecialNdtriBackward0")
def ndtri(x: Array) -> Array:
    """The value below which a standard normal variable falls with probability x."""
    return series.ndtri(x)


@ndtri.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (math.sqrt(2 * math.pi) * exp(out * out / 2))


@op(promote=floating)
def lgamma(x: Array) -> Array:
    """The log of |Γ(x)|. For a whole number, Γ(x) is the factorial of x - 1."""
    return series.lgamma(x)


@lgamma.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return grad * _polygamma(x, 0)


@op(promote=floating)
def _polygamma(x: Array, n: int) -> Array:
    return series.polygamma(x, n)


@_polygamma.derivative("x")
def _(grad: Array, x: Array, n: int) -> Array:
    return grad * _polygamma(x, n + 1)


@public
def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return labelled(_polygamma(input, 0), "DigammaBackward0")


def polygamma(n: int, input: Tensor) -> Tensor:
    """Derivative number `n` of `digamma`."""
    if n < 0:
        raise RuntimeError(f"polygamma: n counts derivatives, so it cannot be {n}.")
    return _polygamma(input, n)


@public
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The log of the gamma function in `p` dimensions."""
    if p < 1:
        raise RuntimeError(f"mvlgamma: p counts dimensions, so it cannot be {p}.")
    total = sum((lgamma(input - i / 2) for i in range(1, p)), lgamma(input))
    return labelled(total + p * (p - 1) / 4 * math.log(math.pi), "MvlgammaBackward0")


@op(promote=floating)
def _logit(x: Array) -> Array:
    return np.log(x / (1 - x))


@_logit.derivative("x")
def _(grad: Array, x: Array, out: Array) -> Array:
    return grad / (x * (1 - x)) + only_where(out, out != out)  # NaN outside [0, 1].


@public
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first kept that far from 0 and 1."""
    return _logit(input if eps is None else input.clamp(max=1 - eps).where(~(input < eps), eps))


@op(promote=floating)
def logaddexp(input: Array, other: Array) -> Array:
    """`log(exp(input) + exp(other))`, without overflow."""
    gap = only_where.forward(np.abs(input - other), input != other)  # inf - inf would be NaN.
    return np.maximum(input, other) + np.log1p(np.exp(-gap))


@logaddexp.derivative("input")
def _(grad: Array, input: Array, other: Array) -> Array:
    return grad * sigmoid(input - other)


@logaddexp.derivative("other")
def _(grad: Array, input: Array, other: Array) -> Array:
    return grad * sigmoid(other - input)


@public
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without overflow."""
    ln2 = math.log(2)
    return labelled(logaddexp(input * ln2, other * ln2) / ln2, "Logaddexp2Backward0")


@op(promote=floating)
def _xlogy(input: Array, other: Array) -> Array:
    logs = np.log(np.asarray(other, np.result_type(input, other)))
    return only_where.forward(input * logs, (input != 0) | (other != other))


@_xlogy.derivative("input")
def _(grad: Array, input: Array, other: Array) -> Array:
    return only_where(_xlogy(grad, other), (input != 0) | (other > 0) | (other != other))


@_xlogy.derivative("other")
def _(grad: Array, input: Array, other: Array) -> Array:
    return grad * input / other


def xlogy(input: Operand, other: Operand) -> Tensor:
    """`input * log(other)`, where 0 * log(0) counts as 0."""
    variant = 1 if not isinstance(input, Tensor) else 0 if isinstance(other, Tensor) else 2
    return labelled(_xlogy(input, other), f"XlogyBackward{variant}")


@op(promote=floating, label="SpecialEntrBackward0")
def entr(x: Array) -> Array:
    """`-x * log(x)`, each probability's share of the entropy. It is -inf below zero."""
    return np.where(x < 0, -np.inf, _xlogy.forward(-x, x))


@entr.derivative("x")
def _(grad: Array, x: Array) -> Array:
    return -grad * (1 + log(x))
