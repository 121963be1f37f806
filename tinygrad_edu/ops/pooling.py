"""Max pooling. The gradient goes to the element that won each window.

A `table` has shape (elements in a window, *output image). It says where each element of each window
is in the flattened image, so one table describes any kernel, stride, dilation or adaptive grid.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.op import op
from .windows import Shape

_PIECE = 1 << 17  # Elements copied out at a time: few enough to stay in the cache.
_MANY_PLANES = 32


def window_table(positions: Sequence[Array], image: Shape) -> Array:
    """Combine each dim's positions, of shape (kernel, steps), into one table."""
    dims, table = len(image), np.zeros((), np.intp)
    for d, along in enumerate(positions):
        shape = [1] * 2 * dims
        shape[d], shape[dims + d] = along.shape
        table = table * image[d] + along.reshape(shape)
    return table.reshape(math.prod(table.shape[:dims]), *table.shape[dims:])


@op()
def window_max(x: Array, table: Any) -> Array:
    """The largest element of each window."""
    out = np.empty(_pooled_shape(x, table), x.dtype)
    for planes, seen in _window_contents(x, table):
        np.maximum.reduce(seen, 1, out=_planes(out, table.ndim - 1)[planes])
    return out


@window_max.derivative("x")
def _(grad: Array, x: Array, table: Any) -> Array:
    dims = table.ndim - 1
    return _spread(grad, window_argmax(x, table), tuple(x.shape[-dims:]))


@op()
def window_argmax(x: Array, table: Any) -> Array:
    """Where in its flattened image each window's first largest element is."""
    out = np.empty(_pooled_shape(x, table), np.int64)
    by_window = table.reshape(len(table), -1).T.ravel()
    starts = np.arange(0, table.size, len(table))
    for planes, seen in _window_contents(x, table):
        target = _planes(out, table.ndim - 1)[planes]
        by_window.take(_first_largest(seen) + starts, out=target, mode="wrap")
    return out


@op()
def _spread(values: Array, positions: Any, image: Shape) -> Array:
    """Images of zeros, with the values added at their positions."""
    out = np.zeros((*values.shape[: -len(image)], *image), values.dtype)
    target, values, positions = (_planes(a, len(image)) for a in (out, values, positions))
    for planes in _shares(len(target), target.shape[1]):
        part = target[planes]
        np.add.at(part.ravel(), _across(part, positions[planes]), values[planes].ravel())
    return out


@op()
def _collect(x: Array, positions: Any, dims: int) -> Array:
    """The elements of each image at its positions."""
    planes = _planes(x, dims)
    return planes.take(_across(planes, _planes(positions, dims))).reshape(positions.shape)


@_spread.derivative("values")
def _(grad: Array, positions: Any, image: Shape) -> Array:
    return _collect(grad, positions, len(image))


@_collect.derivative("x")
def _(grad: Array, positions: Any, dims: int, shape: Shape) -> Array:
    return _spread(grad, positions, shape[-dims:])


def _pooled_shape(x: Array, table: Array) -> Shape:
    return (*x.shape[: 1 - table.ndim], *table.shape[1:])


def _planes(x: Array, dims: int) -> Array:
    """A matrix with one row for each channel of each sample."""
    return x.reshape(math.prod(x.shape[:-dims]), math.prod(x.shape[-dims:]))


def _across(planes: Array, positions: Array) -> Array:
    """Turn positions within each row of `planes` into positions within the whole."""
    return (positions + np.arange(len(planes))[:, None] * planes.shape[1]).ravel()


def _shares(count: int, size: int) -> Iterator[slice]:
    step = max(_PIECE // max(size, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))


def _window_contents(x: Array, table: Array) -> Iterator[tuple[slice, Array]]:
    """`planes[:, table]` with shape (planes, elements in a window, windows), a piece at a time."""
    planes, table = _planes(x, table.ndim - 1), table.reshape(len(table), -1)
    for share in _shares(len(planes), table.size):
        if _windows_are_large(table.shape):
            yield share, planes[share].take(table.T, 1, mode="wrap").mT
        elif len(part := planes[share]) < _MANY_PLANES:
            yield share, part.take(table, 1, mode="wrap")
        else:  # Then comparing two elements of every window is one long run, not one per plane.
            seen = np.empty((len(table), len(part), table.shape[1]), x.dtype)
            for element, positions in zip(seen, table, strict=True):
                part.take(positions, 1, out=element, mode="wrap")
            yield share, seen.swapaxes(0, 1)


def _windows_are_large(shape: Shape) -> bool:
    """Whether NumPy does better to work along each window, rather than across the windows."""
    return shape[-2] > min(2 * shape[-1], 64)


def _first_largest(seen: Array) -> Array:
    """`seen.argmax(1)`, which is slow along a short dim."""
    if _windows_are_large(seen.shape):
        return seen.argmax(1)
    largest = np.maximum.reduce(seen, 1)
    if np.isnan(largest.max()):
        return seen.argmax(1)
    # Count the elements that come before the first winner.
    losing = seen[:, 0] != largest
    count = losing.astype(np.uint8)
    for k in range(1, seen.shape[1] - 1):
        losing &= seen[:, k] != largest
        count += losing.view(np.uint8)
    return count
