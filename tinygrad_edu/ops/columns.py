"""Copying an image's windows into columns and back, quickly. There is no calculus here.

NumPy is quick only along long runs of memory, and a row of a small image is short. So the samples
can go last, where they make one run. The arrays here have shape (channels, outer, *image, inner):
either `outer` or `inner` counts the samples, and the other is 1.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..kernels import Array
from .windows import Shape, Windows, kernel_shape, steps_shape

_PIECE = 1 << 18  # Elements unfolded at a time: few enough to stay in the cache.
_LEAST_COLUMNS = 512  # With fewer at a time, BLAS spends too long rearranging the weights.
_RUN = 64  # Samples enough to hide what NumPy spends on starting a run.


class Band(NamedTuple):
    """Some rows of windows."""

    rows: slice
    top: int  # The row of the padded image at which they start.
    windows: Windows


class Piece(NamedTuple):
    """Some samples of a batch, and the bands in which to work through them."""

    samples: slice
    samples_last: bool
    bands: list[Band]

    def of(self, batch: Array) -> Array:
        """A view of these samples, with shape (channels, outer, *image, inner)."""
        part = batch[self.samples]
        if self.samples_last:
            return part.transpose(*range(1, part.ndim), 0)[:, None]
        return part.swapaxes(0, 1)[..., None]


def pieces(shape: Shape, outputs: int, windows: Windows) -> Iterator[Piece]:
    """Share out the work of convolving images of `shape`, so that few columns exist at once."""
    (batch, channels, *_), (first, *rest) = shape, windows
    height = max(channels * math.prod(kernel_shape(windows)), 1)
    columns, per_row = max(_PIECE // height, _LEAST_COLUMNS), math.prod(steps_shape(tuple(rest)))
    samples = max(columns // (per_row * first.steps), 1)
    # Moving the samples is a slow copy, which pays only if the columns outweigh the result.
    run = min(batch, _RUN, 4 * columns // per_row)
    samples_last = run > windows[-1].steps and height >= 2 * outputs
    if samples_last:
        samples = max(samples, run)
    rows = max(columns // (per_row * samples), 1)  # All of them, if there are several `outer`.
    bands = []
    for row in range(0, first.steps, rows):
        slide = first._replace(steps=min(rows, first.steps - row))
        bands.append(Band(slice(row, row + rows), row * first.stride, (slide, *rest)))
    for start in range(0, batch, samples):
        yield Piece(slice(start, start + samples), samples_last, bands)


def blank(images: Array, windows: Windows) -> Array:
    """Zeros, with room for the images and their padding."""
    sizes = [max(slide.reach, slide.padding + slide.size) for slide in windows]
    return np.zeros((*images.shape[:2], *sizes, images.shape[-1]), images.dtype)


def interior(canvas: Array, windows: Windows) -> Array:
    """A view of padded images that leaves out the padding."""
    return canvas[:, :, *[slice(s.padding, s.padding + s.size) for s in windows]]


def padded(images: Array, windows: Windows) -> Array:
    """A copy of the images, with zeros wherever a window goes beyond them."""
    canvas = blank(images, windows)
    interior(canvas, windows)[...] = images
    return canvas


def window_view(canvas: Array, band: Band) -> Array:
    """A view of the band's windows, with shape (channels, *kernel, outer, *steps, inner)."""
    channel, outer, *image, inner = canvas.strides
    within = [stride * slide.dilation for stride, slide in zip(image, band.windows, strict=True)]
    between = [stride * slide.stride for stride, slide in zip(image, band.windows, strict=True)]
    kernel, steps = kernel_shape(band.windows), steps_shape(band.windows)
    shape = (len(canvas), *kernel, canvas.shape[1], *steps, canvas.shape[-1])
    strides = (channel, *within, outer, *between, inner)
    return np.ndarray(shape, canvas.dtype, canvas, band.top * image[0], strides)


def add_columns(canvas: Array, band: Band, columns: Array) -> None:
    """`window_view(canvas, band) += columns`, in steps because the windows overlap."""
    view = window_view(canvas, band)
    columns = columns.reshape(view.shape)
    for element in np.ndindex(kernel_shape(band.windows)):
        target = view[:, *element]
        target += columns[:, *element]
