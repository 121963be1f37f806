"""Where a sliding window stands on an image.

An "image" here has any number of dims: one for a sequence, three for a volume.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels import Array
from .arguments import integers

Shape = tuple[int, ...]
Ints = int | Sequence[int]  # One number for each dim of an image, or one for them all.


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

    def positions(self) -> Array:
        """Where in the image each element of each window is, with shape (kernel, steps)."""
        offsets = np.arange(self.kernel)[:, None] * self.dilation
        return offsets + np.arange(self.steps) * self.stride - self.padding


Windows = tuple[Slide, ...]


def per_dim(name: str, option: str, value: Any, dims: int, least: int | None = None) -> Shape:
    """An option such as `stride`, as one number for each dim of the image."""
    if type(value) is int and value >= (least or 0):
        return (value,) * dims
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


@functools.lru_cache(maxsize=256)
def reversed_windows(windows: Windows) -> Windows | None:
    """For each element of the image, the results that it went into, if those form a window."""
    slides = tuple(
        s._replace(size=s.steps, steps=s.size, padding=(s.kernel - 1) * s.dilation - s.padding)
        for s in windows
    )
    return slides if all(s.stride == 1 and s.padding >= 0 for s in slides) else None


def image_shape(windows: Windows) -> Shape:
    return tuple([slide.size for slide in windows])


def kernel_shape(windows: Windows) -> Shape:
    return tuple([slide.kernel for slide in windows])


def steps_shape(windows: Windows) -> Shape:
    return tuple([slide.steps for slide in windows])
