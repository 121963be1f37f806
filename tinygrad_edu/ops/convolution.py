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
from .columns import add_columns, pieces, whole, window_view
from .normalization import stretched
from .windows import Shape, Windows, image_shape, kernel_shape, reversed_windows, steps_shape


@op(promote=matching, label="ConvolutionBackward0")
def convolve(x: Array, weight: Array, bias: Any, windows: Windows, groups: int) -> Array:
    """`y = weight @ unfold(x) + bias`, where the bias may be None."""
    y = np.empty((len(x), len(weight), *steps_shape(windows)), x.dtype)
    filters = _filters(weight, groups)
    for piece in pieces(x.shape, len(weight), windows):
        canvas, (result, wanted) = piece.padded(x), piece.blank_results(y)
        for band in piece.bands:
            columns = _matrices(window_view(canvas, band), filters.shape[::2])
            np.matmul(filters, columns, out=_matrices(result[:, :, band.rows], filters.shape[:2]))
        _add_bias(result, bias)
        piece.put(y, wanted)
    return y


@op(promote=matching, label="ConvolutionBackward0")
def convolve_transposed(y: Array, weight: Array, bias: Any, windows: Windows, groups: int) -> Array:
    """`x = fold(weight.T @ y) + bias`, where the bias may be None."""
    # Gathering is quicker than adding up overlaps, unless it has many more channels to unfold.
    if len(weight) <= weight.shape[1] * groups and (backwards := reversed_windows(windows)):
        return convolve.forward(y, _flipped(weight, groups), bias, backwards, groups)
    x = np.empty((len(y), weight.shape[1] * groups, *image_shape(windows)), y.dtype)
    filters = _filters(weight, groups).mT
    product = np.multiply if filters.shape[2] == 1 else np.matmul  # The same, but far quicker.
    for piece in pieces(x.shape, len(weight), windows):
        (canvas, inside), part = piece.blank(x), piece.padded_results(y)
        for band in piece.bands:
            results = _matrices(part[:, :, band.rows], filters.shape[::2])
            add_columns(canvas, band, product(filters, results))
        _add_bias(canvas, bias)
        piece.put(x, inside)
    return x


@op(promote=matching, label="ConvolutionBackwardBackward0")
def _correlate(x: Array, y: Array, windows: Windows, groups: int) -> Array:
    """`weight = y @ unfold(x).T`, summed over the batch."""
    shape = (y.shape[1], x.shape[1] // groups, *kernel_shape(windows))
    # BLAS is quicker at making the weight's transpose.
    total = np.zeros((groups, math.prod(shape[1:]), shape[0] // groups), x.dtype)
    for piece in pieces(x.shape, shape[0], windows):
        canvas, part = piece.padded(x), piece.padded_results(y)
        for band in piece.bands:
            columns = _matrices(window_view(canvas, band), total.shape[:2])
            products = columns @ _matrices(part[:, :, band.rows], total.shape[::2]).mT
            total += products[0] if len(products) == 1 else products.sum(0)
    return np.ascontiguousarray(total.mT).reshape(shape)


def _add_bias(images: Array, bias: Array) -> None:
    if bias is not None:
        images += stretched(bias.reshape(-1, *[1] * (images.ndim - 2)), images)


def _flipped(weight: Array, groups: int) -> Array:
    """Each filter back to front, with its inputs and outputs exchanged."""
    outputs, inputs, *kernel = weight.shape
    filters = weight.reshape(groups, outputs // groups, inputs, -1)[..., ::-1]
    return filters.swapaxes(1, 2).copy().reshape(groups * inputs, outputs // groups, *kernel)


def _filters(weight: Array, groups: int) -> Array:
    """One matrix for each group, with a row for each of its output channels."""
    return weight.reshape(groups, len(weight) // groups, -1)


def _matrices(images: Array, groups_and_rows: Shape) -> Array:
    """One matrix for each `outer` and each group, with a column for each window."""
    return images.reshape(len(images), *groups_and_rows, -1)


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
    piece = whole(windows)
    return window_view(piece.padded(x), piece.bands[0]).copy().reshape(len(x), height, width)


@op(promote=common, label="Col2ImBackward0")
def fold_image(columns: Array, windows: Windows) -> Array:
    """The image in which each column has been added to its window."""
    channels = columns.shape[1] // math.prod(kernel_shape(windows))
    x = np.empty((len(columns), channels, *image_shape(windows)), columns.dtype)
    piece = whole(windows)
    canvas, inside = piece.blank(x)
    add_columns(canvas, piece.bands[0], columns)
    piece.put(x, inside)
    return x


@unfold_image.derivative("x")
def _(grad: Array, windows: Windows) -> Array:
    return fold_image(grad, windows)


@fold_image.derivative("columns")
def _(grad: Array, windows: Windows) -> Array:
    return unfold_image(grad, windows)
