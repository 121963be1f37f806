"""The steps that every normalisation layer is made of.

Each would be a short composition. As ops they make fewer passes over the data, and save less of it.
`size` is the shape of the statistics: the input's shape, with 1 for each dim that is averaged over.
"""

import functools
import math

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common
from ..kernels import Shape

_FEW = 512  # Elements. With fewer, choosing how to sum takes longer than summing.
_MANY = 4096  # Elements. With fewer, rearranging takes longer than it saves.


@functools.lru_cache(maxsize=256)
def _count(shape: Shape, size: Shape) -> int:
    """How many elements share one statistic."""
    return math.prod(shape) // max(math.prod(size), 1)


@op(promote=common)
def centre(x: Array, size: Shape) -> Array:
    """`x` minus its mean."""
    return _combine(np.subtract, x, _sum_to(x, size) / _count(x.shape, size))


@centre.derivative("x")
def _(grad: Array, size: Shape) -> Array:
    return centre(grad, size)


@op(promote=common)
def inverse_spread(x: Array, size: Shape, eps: float) -> Array:
    """`1 / sqrt(mean(x * x) + eps)`. That mean is the variance if `x` is centred."""
    return np.reciprocal(np.sqrt(dot_to.forward(x, x, size) / _count(x.shape, size) + eps))


@inverse_spread.derivative("x")
def _(grad: Array, x: Array, out: Array, size: Shape) -> Array:
    return rescale(x, grad * out * out * out / -_count(x.shape, size))


@op(promote=common, label="MulBackward0")
def rescale(x: Array, scale: Array) -> Array:
    """`x * scale`, where `scale` broadcasts to the shape of `x`."""
    return _combine(np.multiply, x, scale)


@op(promote=common, label="AddBackward0")
def rescale_and_shift(x: Array, scale: Array, shift: Array) -> Array:
    """`x * scale + shift`."""
    return _add_to(_combine(np.multiply, x, scale), shift)


@rescale.derivative("x")
@rescale_and_shift.derivative("x")
def _(grad: Array, scale: Array) -> Array:
    return rescale(grad, scale)


@rescale.derivative("scale")
@rescale_and_shift.derivative("scale")
def _(grad: Array, x: Array, scale: Array) -> Array:
    return dot_to(grad, x, scale.shape)


@rescale_and_shift.derivative("shift")
def _(grad: Array) -> Array:
    return grad


@op(promote=common)
def dot_to(a: Array, b: Array, size: Shape) -> Array:
    """`sum_to(a * b, size)`, with no room needed for the products."""
    rows, kept = _rows_to_sum(a.shape, size)
    if rows[-1] < 16:
        return _sum_to(a * b, size)
    totals = np.vecdot(a.reshape(rows), b.reshape(rows))
    return (totals if totals.shape == kept else _sum_to(totals, kept)).reshape(size)


@dot_to.derivative("a")
def _(grad: Array, b: Array) -> Array:
    return rescale(b, grad)


@dot_to.derivative("b")
def _(grad: Array, a: Array) -> Array:
    return rescale(a, grad)


# Quicker ways to do what NumPy is slow at along short rows


@functools.lru_cache(maxsize=256)
def _rows_to_sum(shape: Shape, size: Shape) -> tuple[Shape, Shape]:
    """`shape` with the last dims that are summed over made one, and `size` without them."""
    padded = (1,) * (len(shape) - len(size)) + tuple(size)
    kept = max([d + 1 for d, n in enumerate(padded) if n != 1], default=0)
    return (*shape[:kept], math.prod(shape[kept:])), padded[:kept]


@functools.lru_cache(maxsize=256)
def _summed_dims(ndim: int, size: Shape) -> Shape:
    return tuple(d for d, n in enumerate((1,) * (ndim - len(size)) + size) if n == 1)


def _is_per_channel(size: Shape, x: Array) -> bool:
    return bool(len(size) == x.ndim > 2 and size[0] == 1 == size[-1] and len(x) >= 8)


def _sum_to(x: Array, size: Shape) -> Array:
    """`kernels.sum_to(x, size)`, which is quickest over the leading dims or the trailing ones."""
    if x.size <= _FEW:
        return np.add.reduce(x, _summed_dims(x.ndim, size)).reshape(size)
    if _is_per_channel(size, x):
        x = kernels.sum_to(x, (1, *x.shape[1:]))
    elif len(size) == x.ndim > 2 and size[-2:] == (1, 1) and x.shape[-1] >= 16:
        x = kernels.sum_to(x, (*x.shape[:-1], 1))
    return kernels.sum_to(x, size)


def stretched(values: Array, x: Array) -> Array:
    """`values`, written out for one whole sample if they are the same for every sample."""
    if len(x) < 8 or x.ndim < 3 or (values.ndim == x.ndim and len(values) > 1):
        return values
    sample = np.empty(x.shape[1:], values.dtype)
    sample[...] = values
    return sample


def _combine(ufunc: np.ufunc, x: Array, values: Array) -> Array:
    """`ufunc(x, values)`, where `values` broadcast to the shape of `x`."""
    if x.size < _MANY:
        return ufunc(x, values, order="C")
    rows, kept = _rows_to_sum(x.shape, values.shape)
    if kept != rows[:-1] or rows[-1] < 16:
        return ufunc(x, stretched(values, x), order="C")
    out = np.empty(x.shape, x.dtype)  # There is one value for each row.
    out[...] = values
    return ufunc(x, out, out)


def _add_to(x: Array, values: Array) -> Array:
    """`x + values`, which may overwrite `x`."""
    x += values if x.size < _MANY else stretched(values, x)
    return x
