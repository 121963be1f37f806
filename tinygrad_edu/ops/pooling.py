"""Max pooling. The gradient goes to the element that won each window.

A `table` has shape (elements in a window, *output image). It says where each element of each window
is in the flattened image, so one table describes any kernel, stride, dilation or adaptive grid.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.op import op
from . import maxima
from .windows import Shape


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
    found = maxima.largest(_planes(x, table.ndim - 1), table.reshape(len(table), -1))
    return found.reshape(_pooled_shape(x, table))


@window_max.derivative("x")
def _(grad: Array, x: Array, table: Any) -> Array:
    dims = table.ndim - 1
    return _spread(grad, window_argmax(x, table), tuple(x.shape[-dims:]))


@op()
def window_argmax(x: Array, table: Any) -> Array:
    """Where in its flattened image each window's first largest element is."""
    found = maxima.winners(_planes(x, table.ndim - 1), table.reshape(len(table), -1))
    return found.reshape(_pooled_shape(x, table))


@op()
def _spread(values: Array, positions: Any, image: Shape) -> Array:
    """Images of zeros, with the values added at their positions."""
    dims, leading = len(image), values.shape[: -len(image)]
    values, positions = _planes(values, dims), _planes(positions, dims)
    out = np.zeros((len(values), math.prod(image)), values.dtype)
    for share in maxima.shares(*out.shape):
        part = out[share]
        places = maxima.across(part, positions[share])
        np.add.at(part.ravel(), places.ravel(), values[share].ravel())
    return out.reshape(*leading, *image)


@op()
def _collect(x: Array, positions: Any, dims: int) -> Array:
    """The elements of each image at its positions."""
    planes = _planes(x, dims)
    return planes.take(maxima.across(planes, _planes(positions, dims))).reshape(positions.shape)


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
