"""Convolution: unfold each window of the image into a column, and multiply by the weights.

One product links three things: the image `x`, the `weight`, and the result `y`. Each op here makes
one of them from the other two, so the three ops are each other's derivatives. The columns are many
times the size of the image, so they are made a piece at a time and never saved.
"""

import math
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.op import op
from ..core.primitives import sum_to
from ..core.promotion import common, matching
from .windows import (
    Windows,
    add_columns,
    blank,
    image_shape,
    interior,
    kernel_shape,
    padded,
    pieces,
    steps_shape,
    to_columns,
)


@op(promote=matching, label="ConvolutionBackward0")
def convolve(x: Array, weight: Array, bias: Any, windows: Windows, groups: int) -> Array:
    """`y = weight @ unfold(x) + bias`, where the bias may be None."""
    y = np.empty((len(x), len(weight), *steps_shape(windows)), x.dtype)
    filters = _matrices(weight, groups)
    for samples, bands in pieces(len(x), x.shape[1], windows):
        canvas = padded(x[samples], windows)
        for band in bands:
            columns = to_columns(canvas[:, :, band.source], band.windows)
            product = filters @ columns.reshape(groups, filters.shape[2], -1)
            if bias is not None:
                product += bias.reshape(groups, -1, 1)
            target = y[samples, :, band.rows].swapaxes(0, 1)
            target[...] = product.reshape(target.shape)
    return y


@op(promote=matching, label="ConvolutionBackward0")
def convolve_transposed(y: Array, weight: Array, bias: Any, windows: Windows, groups: int) -> Array:
    """`x = fold(weight.T @ y) + bias`, where the bias may be None."""
    channels = weight.shape[1] * groups
    x = np.empty((len(y), channels, *image_shape(windows)), y.dtype)
    filters = _matrices(weight, groups).mT
    for samples, bands in pieces(len(y), channels, windows):
        canvas = blank(channels, len(y[samples]), windows, y.dtype)
        for band in bands:
            part = y[samples, :, band.rows].swapaxes(0, 1)
            columns = filters @ _matrices(part, groups)
            columns = columns.reshape(channels, *weight.shape[2:], *part.shape[1:])
            add_columns(canvas[:, :, band.source], columns, band.windows)
        if bias is not None:
            canvas += bias.reshape(-1, *[1] * (canvas.ndim - 1))
        x[samples] = interior(canvas, windows)
    return x


@op(promote=matching, label="ConvolutionBackwardBackward0")
def _correlate(x: Array, y: Array, windows: Windows, groups: int) -> Array:
    """`weight = y @ unfold(x).T`, summed over the batch."""
    weight = np.zeros((y.shape[1], x.shape[1] // groups, *kernel_shape(windows)), x.dtype)
    filters = _matrices(weight, groups)
    for samples, bands in pieces(len(x), x.shape[1], windows):
        canvas = padded(x[samples], windows)
        for band in bands:
            columns = to_columns(canvas[:, :, band.source], band.windows)
            part = _matrices(y[samples, :, band.rows].swapaxes(0, 1), groups)
            filters += part @ columns.reshape(groups, filters.shape[2], -1).mT
    return weight


def _matrices(array: Array, groups: int) -> Array:
    """One matrix for each group, with a row for each of its output channels."""
    return array.reshape(groups, len(array) // groups, -1)


@convolve.derivative("x")
def _(grad: Array, weight: Array, windows: Windows, groups: int) -> Array:
    return convolve_transposed(grad, weight, None, windows, groups)


@convolve.derivative("weight")
def _(grad: Array, x: Array, windows: Windows, groups: int) -> Array:
    return _correlate(x, grad, windows, groups)


@convolve_transposed.derivative("y")
def _(grad: Array, weight: Array, windows: Windows, groups: int) -> Array:
    return convolve(grad, weight, None, windows, groups)


@convolve_transposed.derivative("weight")
def _(grad: Array, y: Array, windows: Windows, groups: int) -> Array:
    return _correlate(grad, y, windows, groups)


@convolve.derivative("bias")
@convolve_transposed.derivative("bias")
def _(grad: Array) -> Array:
    _, channels, *image = grad.shape
    over_batch = sum_to(grad, (channels, *image))  # Two steps are quicker than one.
    return sum_to(over_batch, (channels, *[1] * len(image))).reshape(channels)


@_correlate.derivative("x")
def _(grad: Array, y: Array, windows: Windows, groups: int) -> Array:
    return convolve_transposed(y, grad, None, windows, groups)


@_correlate.derivative("y")
def _(grad: Array, x: Array, windows: Windows, groups: int) -> Array:
    return convolve(x, grad, None, windows, groups)


@op(promote=common, label="Im2ColBackward0")
def unfold_image(x: Array, windows: Windows) -> Array:
    """Each window as a column: the shape is (batch, channels * kernel elements, windows)."""
    height, width = x.shape[1] * math.prod(kernel_shape(windows)), math.prod(steps_shape(windows))
    columns = to_columns(padded(x, windows), windows).reshape(height, len(x), width)
    return np.ascontiguousarray(columns.swapaxes(0, 1))


@op(promote=common, label="Col2ImBackward0")
def fold_image(columns: Array, windows: Windows) -> Array:
    """The image in which each column has been added to its window."""
    batch, kernel = len(columns), kernel_shape(windows)
    channels = columns.shape[1] // math.prod(kernel)
    canvas = blank(channels, batch, windows, columns.dtype)
    columns = columns.swapaxes(0, 1).reshape(channels, *kernel, batch, *steps_shape(windows))
    add_columns(canvas, columns, windows)
    return interior(canvas, windows).copy()


@unfold_image.derivative("x")
def _(grad: Array, windows: Windows) -> Array:
    return fold_image(grad, windows)


@fold_image.derivative("columns")
def _(grad: Array, windows: Windows) -> Array:
    return unfold_image(grad, windows)
