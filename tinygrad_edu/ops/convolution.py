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
from .columns import Band, Piece, add_columns, blank, interior, padded, pieces, window_view
from .windows import Windows, image_shape, kernel_shape, steps_shape


@op(promote=matching, label="ConvolutionBackward0")
def convolve(x: Array, weight: Array, bias: Any, windows: Windows, groups: int) -> Array:
    """`y = weight @ unfold(x) + bias`, where the bias may be None."""
    y = np.empty((len(x), len(weight), *steps_shape(windows)), x.dtype)
    filters = _matrices(weight, groups)
    for piece in pieces(x.shape, len(weight), windows):
        canvas, result = padded(piece.of(x), windows), np.empty(piece.of(y).shape, x.dtype)
        for band in piece.bands:
            columns = window_view(canvas, band).reshape(groups, filters.shape[2], -1)
            target = result[:, :, band.rows].reshape(*filters.shape[:2], -1, copy=False)
            np.matmul(filters, columns, out=target)
        piece.of(y)[...] = _with_bias(result, bias)
    return y


@op(promote=matching, label="ConvolutionBackward0")
def convolve_transposed(y: Array, weight: Array, bias: Any, windows: Windows, groups: int) -> Array:
    """`x = fold(weight.T @ y) + bias`, where the bias may be None."""
    x = np.empty((len(y), weight.shape[1] * groups, *image_shape(windows)), y.dtype)
    filters = _matrices(weight, groups).mT
    product = np.multiply if filters.shape[2] == 1 else np.matmul  # The same, but far quicker.
    for piece in pieces(x.shape, len(weight), windows):
        canvas, part = blank(piece.of(x), windows), piece.of(y).copy()
        for band in piece.bands:
            add_columns(canvas, band, product(filters, _matrices(part[:, :, band.rows], groups)))
        piece.of(x)[...] = interior(_with_bias(canvas, bias), windows)
    return x


@op(promote=matching, label="ConvolutionBackwardBackward0")
def _correlate(x: Array, y: Array, windows: Windows, groups: int) -> Array:
    """`weight = y @ unfold(x).T`, summed over the batch."""
    weight = np.zeros((y.shape[1], x.shape[1] // groups, *kernel_shape(windows)), x.dtype)
    filters = _matrices(weight, groups)
    for piece in pieces(x.shape, len(weight), windows):
        canvas, part = padded(piece.of(x), windows), piece.of(y).copy()
        for band in piece.bands:
            columns = window_view(canvas, band).reshape(groups, filters.shape[2], -1)
            filters += _matrices(part[:, :, band.rows], groups) @ columns.mT
    return weight


def _with_bias(channels: Array, bias: Array) -> Array:
    if bias is not None:
        channels += bias.reshape(-1, *[1] * (channels.ndim - 1))
    return channels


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
    piece, band = _all_at_once(windows)
    columns = window_view(padded(piece.of(x), windows), band).reshape(height, len(x), width)
    return columns.swapaxes(0, 1).copy()


@op(promote=common, label="Col2ImBackward0")
def fold_image(columns: Array, windows: Windows) -> Array:
    """The image in which each column has been added to its window."""
    channels = columns.shape[1] // math.prod(kernel_shape(windows))
    x = np.empty((len(columns), channels, *image_shape(windows)), columns.dtype)
    piece, band = _all_at_once(windows)
    canvas = blank(piece.of(x), windows)
    add_columns(canvas, band, columns.swapaxes(0, 1))
    piece.of(x)[...] = interior(canvas, windows)
    return x


def _all_at_once(windows: Windows) -> tuple[Piece, Band]:
    band = Band(slice(None), 0, windows)
    return Piece(slice(None), False, [band]), band


@unfold_image.derivative("x")
def _(grad: Array, windows: Windows) -> Array:
    return fold_image(grad, windows)


@fold_image.derivative("columns")
def _(grad: Array, windows: Windows) -> Array:
    return unfold_image(grad, windows)
