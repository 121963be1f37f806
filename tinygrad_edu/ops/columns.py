"""Copying an image's windows into columns and back, quickly. There is no calculus here.

NumPy is quick only along long runs of memory, and a row of a small image is short. There are two
ways to a longer run. The window can slide on past the end of each row and into the next, which
makes a few spare results. Or the samples can go last.

The arrays here have shape (outer, channels, *image, inner): either `outer` or `inner` counts the
samples, and the other is 1.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from ..kernels import Array
from .windows import Shape, Windows, kernel_shape, steps_shape

_PIECE = 1 << 18  # Elements unfolded at a time: few enough to stay in the cache.
_LEAST_COLUMNS = 512  # With fewer at a time, BLAS spends too long rearranging the weights.
_MOST_COLUMNS = 6000  # With more, it is slow at a product of few rows.
_FEWEST_COLUMNS = 40  # For a sample to have a product of its own.
_TILE = 1 << 13  # Elements that fit in the nearest cache.
_RUN = 64  # Elements enough to hide what NumPy spends on starting a run.
_MOST_SPARE = 1.3  # How many windows may be worked out for each one that is wanted.


class Band(NamedTuple):
    """Some rows of windows."""

    rows: slice
    top: int  # The row of the padded image at which they start.
    windows: Windows  # With the spare ones.


class Piece(NamedTuple):
    """Some samples of a batch, and the bands in which to work through them."""

    samples: slice
    samples_last: bool
    bands: list[Band]
    windows: Windows
    room: Shape  # The size of the padded image.

    @property
    def has_spare(self) -> bool:
        """Whether the window slides on past the end of each row."""
        return self.bands[0].windows[1:] != self.windows[1:]

    def of(self, batch: Array) -> Array:
        """A view of these samples, with shape (outer, channels, *image, inner)."""
        part = batch[self.samples]
        if self.samples_last:
            return part.transpose(*range(1, part.ndim), 0)[None]
        return part[..., None]

    def put(self, batch: Array, images: Array) -> None:
        """`self.of(batch)[...] = images`. If the samples have to move, it goes tile by tile."""
        target = self.of(batch)
        if not self.samples_last or images.size <= _TILE:
            target[...] = images
            return
        _, channels, height, *_ = images.shape
        rows = max(_TILE // images[0, 0, 0].size, 1)
        planes = max(rows // height, 1)
        for c, row in itertools.product(range(0, channels, planes), range(0, height, rows)):
            tile = 0, slice(c, c + planes), slice(row, row + rows)
            target[tile] = images[tile]

    def blank(self, x: Array) -> tuple[Array, Array]:
        """Zeros with room for these samples and their padding, and a view without the padding."""
        inside = [slice(s.padding, s.padding + s.size) for s in self.windows]
        return _around(self.of(x), self.room, inside)

    def blank_results(self, y: Array) -> tuple[Array, Array]:
        """Room for every window's result, and a view without the spare ones, which are zeros.

        If `y` is laid out that way already, the room is `y` itself.
        """
        if not self.has_spare:
            part = self.of(y)
            results = part if part.flags.c_contiguous else np.empty(part.shape, y.dtype)
            return results, results
        steps = (self.windows[0].steps, *steps_shape(self.bands[0].windows[1:]))
        return _around(self.of(y), steps, [slice(s.steps) for s in self.windows])

    def padded(self, x: Array) -> Array:
        """These samples in one block of memory, with zeros wherever a window goes beyond them."""
        if self.room == x.shape[2:]:
            return np.ascontiguousarray(self.of(x))
        canvas, inside = self.blank(x)
        inside[...] = self.of(x)
        return canvas

    def padded_results(self, y: Array) -> Array:
        """These samples' results in one block of memory, with zeros for the spare windows."""
        if not self.has_spare:
            return np.ascontiguousarray(self.of(y))
        canvas, inside = self.blank_results(y)
        inside[...] = self.of(y)
        return canvas


def _around(images: Array, sizes: Shape, inside: list[slice]) -> tuple[Array, Array]:
    canvas = np.zeros((*images.shape[:2], *sizes, images.shape[-1]), images.dtype)
    return canvas, canvas[:, :, *inside]


def _room(windows: Windows) -> Shape:
    return tuple(max(slide.reach, slide.padding + slide.size) for slide in windows)


def _slides_on(windows: Windows) -> bool:
    """Whether one step from the end of a padded row is the start of the next row of windows."""
    return len(windows) > 1 and all(slide.stride == 1 for slide in windows)


def whole(windows: Windows) -> Piece:
    """All the samples and all the windows at once."""
    return Piece(slice(None), False, [Band(slice(None), 0, windows)], windows, _room(windows))


@functools.lru_cache(maxsize=64)
def pieces(shape: Shape, outputs: int, windows: Windows) -> list[Piece]:
    """Share out the work of convolving images of `shape`, so that few columns exist at once."""
    (batch, channels, *_), (first, *rest), room = shape, windows, _room(windows)
    height = max(channels * math.prod(kernel_shape(windows)), 1)
    columns = min(max(_PIECE // height, _LEAST_COLUMNS), _MOST_COLUMNS)
    per_row = math.prod(steps_shape(tuple(rest)))
    # Moving the samples is a slow copy, which pays only if the columns outweigh the result.
    run = min(batch, _RUN, 4 * columns // per_row) if height >= 2 * outputs else 0
    if per_row * first.steps < max(_FEWEST_COLUMNS, outputs):  # Or if the weights dwarf a sample.
        run = min(batch, max(run, columns // (per_row * first.steps)))
        samples_last = run > 1
    else:
        samples_last = run > windows[-1].steps
    widest = math.prod(room[1:])
    spare_is_cheap = height >= 4 * outputs and widest <= _MOST_SPARE * per_row
    if spare_is_cheap and not samples_last and _slides_on(windows):
        rest = [slide._replace(steps=size) for slide, size in zip(rest, room[1:], strict=True)]
        per_row, room = widest, (room[0] + 1, *room[1:])  # The last row runs on too.
    samples = max(columns // (per_row * first.steps), run if samples_last else 1)
    rows = max(columns // (per_row * samples), 1)  # All of them, if there are several `outer`.
    bands = []
    for row in range(0, first.steps, rows):
        slide = first._replace(steps=min(rows, first.steps - row))
        bands.append(Band(slice(row, row + rows), row * first.stride, (slide, *rest)))
    starts = range(0, batch, samples)
    return [Piece(slice(i, i + samples), samples_last, bands, windows, room) for i in starts]


def window_view(canvas: Array, band: Band) -> Array:
    """A view of the band's windows, with shape (outer, channels, *kernel, *steps, inner)."""
    shape, strides = _window_layout(canvas.shape, canvas.strides, band.windows)
    return np.ndarray(shape, canvas.dtype, canvas, band.top * canvas.strides[2], strides)


@functools.lru_cache(maxsize=256)
def _window_layout(shape: Shape, strides: Shape, windows: Windows) -> tuple[Shape, Shape]:
    outer, channel, *image, inner = strides
    within = [stride * slide.dilation for stride, slide in zip(image, windows, strict=True)]
    between = [stride * slide.stride for stride, slide in zip(image, windows, strict=True)]
    sizes = (*shape[:2], *kernel_shape(windows), *steps_shape(windows), shape[-1])
    return sizes, (outer, channel, *within, *between, inner)


def add_columns(canvas: Array, band: Band, columns: Array) -> None:
    """`window_view(canvas, band) += columns`, in steps because the windows overlap."""
    view = window_view(canvas, band)
    columns = columns.reshape(view.shape)
    with np.errstate():  # This puts the buffer's size back afterwards.
        np.setbufsize(1024)  # NumPy copies any run that is shorter than its buffer.
        for element in itertools.product(*map(range, kernel_shape(band.windows))):
            target = view[:, :, *element]
            target += columns[:, :, *element]
