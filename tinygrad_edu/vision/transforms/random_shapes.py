"""Random flips, crops and warps."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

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
    "RandomAffine",
    "RandomCrop",
    "RandomErasing",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomRotation",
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
        return F.crop(img, *self.get_params(img, self.size))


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


def _angles(what: str, given: Numbers) -> list[float]:
    """A range of degrees. One number means that far either way."""
    return interval(what, given if isinstance(given, Sequence) else (-given, given))


class RandomRotation(Step):
    """Turn by a random angle in the range `degrees`."""

    _shown = "degrees interpolation expand center? fill"

    def __init__(
        self,
        degrees: Numbers,
        interpolation: Interpolation = F.InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Numbers | None = 0,
    ) -> None:
        super().__init__()
        self.degrees = _angles("RandomRotation: degrees", degrees)
        self.interpolation, self.expand = interpolation_mode(interpolation), expand
        self.center, self.fill = center, fill or 0

    @staticmethod
    def get_params(degrees: Range) -> float:
        """Draw the angle."""
        return uniform(*degrees)

    def forward(self, img: Image) -> Image:
        angle = self.get_params(self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(Step):
    """Turn, shift, scale and shear at random. `translate` is a share of the width and height."""

    def __init__(
        self,
        degrees: Numbers,
        translate: Range | None = None,
        scale: Range | None = None,
        shear: Numbers | None = None,
        interpolation: Interpolation = F.InterpolationMode.NEAREST,
        fill: Numbers | None = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        if translate is not None:
            interval("RandomAffine: translate", sorted(listed("translate", translate, 2)), 0, 1)
        if scale is not None:
            interval("RandomAffine: scale", scale, 0)
        if isinstance(shear, Sequence) and len(shear) == 4:  # A range for x, then one for y.
            shear = [float(angle) for angle in shear]
        elif shear is not None:
            shear = _angles("RandomAffine: shear", shear)
        self.degrees = _angles("RandomAffine: degrees", degrees)
        self.translate, self.scale, self.shear = translate, scale, shear
        self.interpolation = interpolation_mode(interpolation)
        self.fill, self.center = fill or 0, center

    @staticmethod
    def get_params(
        degrees: Range,
        translate: Range | None,
        scale_ranges: Range | None,
        shears: Range | None,
        img_size: Sequence[int],
    ) -> tuple[float, tuple[int, ...], float, tuple[float, float]]:
        """Draw the angle, the shift, the scale and the shear."""
        angle = uniform(*degrees)
        reach = [share * size for share, size in zip(translate or (), img_size, strict=False)]
        shift = tuple(round(uniform(-most, most)) for most in reach) or (0, 0)
        scale = uniform(*scale_ranges) if scale_ranges else 1.0
        along_x = uniform(*shears[:2]) if shears else 0.0
        along_y = uniform(*shears[2:]) if shears and shears[2:] else 0.0
        return angle, shift, scale, (along_x, along_y)

    def forward(self, img: Image) -> Image:
        size = F.get_image_size(img)
        moves = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        return F.affine(img, *moves, self.interpolation, self.fill, self.center)

    @property
    def _shown(self) -> Any:  # type: ignore[override]
        smooth = self.interpolation is not F.InterpolationMode.NEAREST
        unusual = "interpolation " * smooth + "fill" * (self.fill != 0)
        return f"degrees translate? scale? shear? {unusual} center?"
