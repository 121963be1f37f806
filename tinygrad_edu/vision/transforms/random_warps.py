"""Random turns, shifts and changes of view."""

from collections.abc import Sequence
from typing import Any

from . import functional as F
from .base import Sometimes, Step, below, interval, uniform
from .functional.images import (
    Image,
    Interpolation,
    Numbers,
    interpolation_mode,
    listed,
)
from .random_shapes import Range

__all__ = ["RandomAffine", "RandomPerspective", "RandomRotation"]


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


class RandomPerspective(Sometimes):
    """With probability `p`, move each corner inwards, by up to `distortion_scale` of the way."""

    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: Interpolation = F.InterpolationMode.BILINEAR,
        fill: Numbers | None = 0,
    ) -> None:
        super().__init__(p)
        self.distortion_scale = distortion_scale
        self.interpolation, self.fill = interpolation_mode(interpolation), fill or 0

    @staticmethod
    def get_params(width: int, height: int, distortion_scale: float) -> tuple[Any, Any]:
        """The corners, clockwise from the top left, and a random place for each."""

        def near(edge: int, size: int) -> int:
            reach = int(distortion_scale * (size // 2))
            return max(edge - reach, 0) + below(reach + 1)

        corners = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
        return corners, [[near(x, width), near(y, height)] for x, y in corners]

    def _change(self, img: Image) -> Image:
        width, height = F.get_image_size(img)
        points = self.get_params(width, height, self.distortion_scale)
        return F.perspective(img, *points, self.interpolation, self.fill)
