"""Random flips and crops."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ... import ops
from ...core.dtypes import float32
from ...core.tensor import Tensor
from . import functional as F
from .base import Sometimes, Step, below, interval, uniform
from .functional.images import (
    Image,
    Interpolation,
    Numbers,
    Size,
    interpolation_mode,
    listed,
    pair,
    require_tensor,
)
from .functional.shaping import margins, room_around

__all__ = [
    "RandomCrop",
    "RandomErasing",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
]

Box = tuple[int, int, int, int]  # Top, left, height and width.
Range = Sequence[float]


class RandomHorizontalFlip(Sometimes):
    """Swap left and right, with probability `p`."""

    _change = staticmethod(F.hflip)


class RandomVerticalFlip(Sometimes):
    """Swap top and bottom, with probability `p`."""

    _change = staticmethod(F.vflip)


class RandomCrop(Step):
    """Pad the image if asked to, then cut out a box of `size` at a random place."""

    _shown = "size padding"

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Numbers = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        margins(padding or 0, padding_mode)
        self.size = tuple(map(int, pair("RandomCrop: size", size)))
        self.padding, self.pad_if_needed = padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    @staticmethod
    def get_params(img: Image, output_size: Sequence[int]) -> Box:
        """Draw the box."""
        height, width = output_size
        down, right = room_around(img, height, width)
        top, left = (below(down + 1), below(right + 1)) if down or right else (0, 0)
        return top, left, height, width

    def forward(self, img: Image) -> Image:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            _, height, width = F.get_dimensions(img)
            lacking = max(self.size[1] - width, 0), max(self.size[0] - height, 0)
            img = F.pad(img, lacking, self.fill, self.padding_mode)
        return F.crop(img, *self._box(img))

    def _box(self, img: Image) -> Box:
        return self.get_params(img, self.size)


def _sides(area: int, scale: Range, ratio: Range) -> Iterator[tuple[int, int]]:
    """Ten tries at a box with a share `scale` of the area, and its two sides in this `ratio`."""
    logs = np.log(np.array(ratio, np.float32))
    for _ in range(10):
        share, aspect = area * uniform(*scale), float(np.float32(math.exp(uniform(*logs))))
        yield round(math.sqrt(share * aspect)), round(math.sqrt(share / aspect))


class RandomResizedCrop(Step):
    """Cut out a box of random area and proportions, and resize it to `size`."""

    def __init__(
        self,
        size: Size,
        scale: Range = (0.08, 1.0),
        ratio: Range = (3 / 4, 4 / 3),
        interpolation: Interpolation = F.InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        interval("RandomResizedCrop: scale", scale, 0)
        interval("RandomResizedCrop: ratio", ratio, 0)
        self.size, self.scale, self.ratio = pair("RandomResizedCrop: size", size), scale, ratio
        self.interpolation, self.antialias = interpolation_mode(interpolation), antialias

    @staticmethod
    def get_params(img: Image, scale: Range, ratio: Range) -> Box:
        """Draw the box. If no try fits, it is the largest one in the middle."""
        _, height, width = F.get_dimensions(img)
        for w, h in _sides(height * width, scale, ratio):
            if 0 < h <= height and 0 < w <= width:
                return below(height - h + 1), below(width - w + 1), h, w
        h, w = min(height, round(width / min(ratio))), min(width, round(height * max(ratio)))
        return (height - h) // 2, (width - w) // 2, h, w

    def forward(self, img: Image) -> Image:
        box = self.get_params(img, self.scale, self.ratio)
        return F.resized_crop(img, *box, self.size, self.interpolation, self.antialias)

    def extra_repr(self) -> str:
        scale, ratio = (tuple(round(x, 4) for x in ends) for ends in (self.scale, self.ratio))
        resizing = f"interpolation={self.interpolation.value}, antialias={self.antialias}"
        return f"size={self.size}, {scale=}, {ratio=}, {resizing}"


class RandomErasing(Sometimes):
    """With probability `p`, fill a random box of a tensor with `value`, or with "random" noise."""

    _shown = "p scale ratio value inplace"

    def __init__(
        self,
        p: float = 0.5,
        scale: Range = (0.02, 0.33),
        ratio: Range = (0.3, 3.3),
        value: Numbers | str = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        interval("RandomErasing: scale", scale, 0, 1)
        interval("RandomErasing: ratio", ratio, 0)
        if isinstance(value, str) and value != "random":
            raise ValueError(f'RandomErasing: value is a colour or "random", not {value!r}.')
        self.scale, self.ratio, self.value, self.inplace = scale, ratio, value, inplace

    def _change(self, img: Tensor) -> Tensor:
        require_tensor("RandomErasing", img)
        channels, height, width = F.get_dimensions(img)
        for h, w in _sides(height * width, self.scale, self.ratio):
            if h < height and w < width:
                if isinstance(self.value, str):
                    patch = ops.randn(channels, h, w, dtype=float32)
                else:
                    values = listed("RandomErasing: value", self.value, 1, channels)
                    patch = ops.tensor(values).reshape(-1, 1, 1)
                top, left = below(height - h + 1), below(width - w + 1)
                return F.erase(img, top, left, h, w, patch, self.inplace)
        return img
