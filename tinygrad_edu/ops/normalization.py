"""The steps that every normalisation layer is made of.

Each would be a short composition. As ops they make fewer passes over the data, and save less of it.
`size` is the shape of the statistics: the input's shape, with 1 for each dim that is averaged over.
"""

import math

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common

Shape = tuple[int, ...]


def _count(shape: Shape, size: Shape) -> int:
    """How many elements share one statistic."""
    return math.prod(shape) // max(math.prod(size), 1)


@op(promote=common)
def centre(x: Array, size: Shape) -> Array:
    """`x` minus its mean."""
    return np.subtract(x, _stretched(_sum_to(x, size) / _count(x.shape, size), x), order="C")


@centre.derivative("x")
def _(grad: Array, size: Shape) -> Array:
    return centre(grad, size)


@op(promote=common)
def mean_square(x: Array, size: Shape) -> Array:
    """The mean of `x * x`, which is the variance if `x` is centred."""
    return _dot_to.forward(x, x, size) / _count(x.shape, size)


@mean_square.derivative("x")
def _(grad: Array, x: Array, size: Shape) -> Array:
    return rescale(x, grad * 2 / _count(x.shape, size))


@op(promote=common, label="MulBackward0")
def rescale(x: Array, scale: Array) -> Array:
    """`x * scale`, where `scale` broadcasts to the shape of `x`."""
    return np.multiply(x, _stretched(scale, x), order="C")


@op(promote=common, label="AddBackward0")
def rescale_and_shift(x: Array, scale: Array, shift: Array) -> Array:
    """`x * scale + shift`."""
    out = rescale.forward(x, scale)
    out += _stretched(shift, x)
    return out


@rescale.derivative("x")
@rescale_and_shift.derivative("x")
def _(grad: Array, scale: Array) -> Array:
    return rescale(grad, scale)


@rescale.derivative("scale")
@rescale_and_shift.derivative("scale")
def _(grad: Array, x: Array, scale: Array) -> Array:
    return _dot_to(grad, x, scale.shape)


@rescale_and_shift.derivative("shift")
def _(grad: Array) -> Array:
    return grad


@op(promote=common)
def _dot_to(a: Array, b: Array, size: Shape) -> Array:
    """`sum_to(a * b, size)`, with no room needed for the products."""
    padded = (1,) * (a.ndim - len(size)) + tuple(size)
    kept = max([d + 1 for d, n in enumerate(padded) if n != 1], default=0)
    run = math.prod(a.shape[kept:])
    if run < 16:
        return _sum_to(a * b, size)
    rows = (*a.shape[:kept], run)
    return _sum_to(np.vecdot(a.reshape(rows), b.reshape(rows)), padded[:kept]).reshape(size)


@_dot_to.derivative("a")
def _(grad: Array, b: Array) -> Array:
    return rescale(b, grad)


@_dot_to.derivative("b")
def _(grad: Array, a: Array) -> Array:
    return rescale(a, grad)


def _is_per_channel(size: Shape, x: Array) -> bool:
    return bool(len(size) == x.ndim > 2 and size[0] == 1 == size[-1] and len(x) >= 8)


def _sum_to(x: Array, size: Shape) -> Array:
    """`kernels.sum_to(x, size)`, which is quickest over the leading dims or the trailing ones."""
    if _is_per_channel(size, x):
        x = kernels.sum_to(x, (1, *x.shape[1:]))
    return kernels.sum_to(x, size)


def _stretched(values: Array, x: Array) -> Array:
    """`values`, written out for one whole sample if that gives NumPy longer rows to work along."""
    if _is_per_channel(values.shape, x):
        return np.broadcast_to(values, (1, *x.shape[1:])).copy()
    return values
