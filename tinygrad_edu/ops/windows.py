"""Where a sliding window stands on an image, and how to copy out what it sees.

An "image" here has any number of dims: one for a sequence, three for a volume. There is no calculus
in this file. The arrays have channels first, then the batch, then the image.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels import Array
from .arguments import integers

Shape = tuple[int, ...]
Ints = int | Sequence[int]  # One number for each dim of an image, or one for them all.

_PIECE = 1 << 18  # Elements unfolded at a time: few enough to stay in the cache.
_LEAST_COLUMNS = 512  # With fewer at a time, BLAS spends too long rearranging the weights.


class Slide(NamedTuple):
    """How a window moves along one dim of an image."""

    size: int  # Of the image.
    kernel: int
    stride: int
    dilation: int
    padding: int  # How far before the image the first window starts.
    steps: int  # How many places the window stands in.

    @property
    def reach(self) -> int:
        """From the start of the first window to the end of the last."""
        return (self.steps - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    def tap(self, offset: int) -> slice:
        """What one element of the kernel sees of the padded image, as the window moves."""
        start = offset * self.dilation
        return slice(start, start + (self.steps - 1) * self.stride + 1, self.stride)

    def positions(self) -> Array:
        """Where in the image each element of each window is, with shape (kernel, steps)."""
        offsets = np.arange(self.kernel)[:, None] * self.dilation
        return offsets + np.arange(self.steps) * self.stride - self.padding


Windows = tuple[Slide, ...]


def per_dim(name: str, option: str, value: Any, dims: int, least: int | None = None) -> Shape:
    """An option such as `stride`, as one number for each dim of the image."""
    values = integers(f"{name}'s {option}", [value])
    if len(values) not in (1, dims):
        raise RuntimeError(f"{name}: {option} must be one number or {dims}, but it is {value}.")
    if least is not None and min(values) < least:
        raise RuntimeError(f"{name}: {option} must be at least {least}, but it is {value}.")
    return values * (dims // len(values))


@functools.lru_cache(maxsize=256)
def place_windows(
    name: str,
    image: Shape,
    kernel: Shape,
    stride: Shape,
    dilation: Shape,
    before: Shape,
    after: Shape,
    ceil_mode: bool = False,
) -> Windows:
    """As many windows as fit in the padded image. With `ceil_mode` the last may hang over."""
    slides = []
    for size, k, s, d, left, right in zip(
        image, kernel, stride, dilation, before, after, strict=True
    ):
        room = left + size + right - ((k - 1) * d + 1)
        steps = (room + (s - 1 if ceil_mode else 0)) // s + 1
        if ceil_mode and (steps - 1) * s >= left + size:
            steps -= 1  # It would see only padding.
        if steps < 1 or size < 1:
            spread = f" and dilation {dilation}" if max(dilation) > 1 else ""
            raise RuntimeError(
                f"{name}: a kernel of size {kernel}{spread} does not fit in an input of size "
                f"{image} with padding {before}. Earlier layers may have shrunk the input too "
                "far: use more padding, fewer strides or pools, or a larger input."
            )
        slides.append(Slide(size, k, s, d, left, steps))
    return tuple(slides)


def image_shape(windows: Windows) -> Shape:
    return tuple([slide.size for slide in windows])


def kernel_shape(windows: Windows) -> Shape:
    return tuple([slide.kernel for slide in windows])


def steps_shape(windows: Windows) -> Shape:
    return tuple([slide.steps for slide in windows])


def blank(channels: int, batch: int, windows: Windows, dtype: Any) -> Array:
    """Zeros, with room for the images and their padding."""
    sizes = [max(slide.reach, slide.padding + slide.size) for slide in windows]
    return np.zeros((channels, batch, *sizes), dtype)


def interior(canvas: Array, windows: Windows) -> Array:
    """A view of padded images that leaves out the padding, and has the batch first."""
    return canvas[..., *[slice(s.padding, s.padding + s.size) for s in windows]].swapaxes(0, 1)


def padded(images: Array, windows: Windows) -> Array:
    """Images that have the batch first, with zeros wherever a window goes beyond them."""
    if all(slide.padding == 0 and slide.reach <= slide.size for slide in windows):
        return images.swapaxes(0, 1)
    canvas = blank(images.shape[1], len(images), windows, images.dtype)
    interior(canvas, windows)[...] = images
    return canvas


def to_columns(canvas: Array, windows: Windows) -> Array:
    """Copy out every window, giving shape (channels, *kernel, batch, *steps).

    It goes one dim at a time from the last, so that the later and larger copies move long runs.
    """
    for behind, slide in enumerate(reversed(windows)):
        taps = [canvas[..., slide.tap(k), *[slice(None)] * behind] for k in range(slide.kernel)]
        canvas = np.empty((len(canvas), slide.kernel, *taps[0].shape[1:]), canvas.dtype)
        for k, tap in enumerate(taps):
            canvas[:, k] = tap
    return canvas


def add_columns(canvas: Array, columns: Array, windows: Windows) -> None:
    """The reverse of `to_columns`: add every window to the place that it came from."""
    for dim, slide in enumerate(windows):
        behind = len(windows) - 1 - dim
        target = canvas
        if behind:
            shape = [len(columns), *columns.shape[2:]]
            shape[-1 - behind] = canvas.shape[-1 - behind]
            target = np.zeros(shape, canvas.dtype)
        for k in range(slide.kernel):
            part = target[..., slide.tap(k), *[slice(None)] * behind]
            part += columns[:, k]
        columns = target


class Band(NamedTuple):
    """Some rows of a convolution's result."""

    rows: slice
    source: slice  # The rows of the padded image that they depend on.
    windows: Windows


def pieces(batch: int, channels: int, windows: Windows) -> Iterator[tuple[slice, list[Band]]]:
    """Share out the work: small images go several at a time, and large ones in bands of rows."""
    first, *rest = windows
    columns = max(_PIECE // max(channels * math.prod(kernel_shape(windows)), 1), _LEAST_COLUMNS)
    rows = max(columns // math.prod([slide.steps for slide in rest]), 1)
    bands = []
    for row in range(0, first.steps, rows):
        slide, top = first._replace(steps=min(rows, first.steps - row)), row * first.stride
        bands.append(Band(slice(row, row + rows), slice(top, top + slide.reach), (slide, *rest)))
    samples = max(rows // first.steps, 1)
    for start in range(0, batch, samples):
        yield slice(start, start + samples), bands
