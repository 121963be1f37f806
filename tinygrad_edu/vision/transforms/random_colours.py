"""Random changes of colour and sharpness."""

import math
from collections.abc import Sequence
from typing import Any

from ... import ops
from . import functional as F
from .base import Sometimes, Step, interval, uniform
from .functional.colours import kernel_sizes
from .functional.images import Image, Numbers, Size, pair

__all__ = [
    "ColorJitter",
    "GaussianBlur",
    "RandomAdjustSharpness",
    "RandomAutocontrast",
    "RandomEqualize",
    "RandomGrayscale",
    "RandomInvert",
    "RandomPosterize",
    "RandomSolarize",
]

Factors = tuple[float, ...] | None


class ColorJitter(Step):
    """Change four qualities by random factors, in a random order. Each is a reach or a range."""

    _shown = "brightness contrast saturation hue"

    def __init__(
        self,
        brightness: Numbers | None = 0,
        contrast: Numbers | None = 0,
        saturation: Numbers | None = 0,
        hue: Numbers | None = 0,
    ) -> None:
        super().__init__()
        self.brightness = _factors("brightness", brightness)
        self.contrast = _factors("contrast", contrast)
        self.saturation = _factors("saturation", saturation)
        self.hue = _factors("hue", hue, neutral=0, least=-0.5, most=0.5)

    @staticmethod
    def get_params(
        brightness: Factors, contrast: Factors, saturation: Factors, hue: Factors
    ) -> tuple[Any, ...]:
        """Draw the order, and a factor for each quality that has a range."""
        ranges = brightness, contrast, saturation, hue
        return ops.randperm(4), *(ends and uniform(*ends) for ends in ranges)

    def forward(self, img: Image) -> Image:
        changes = F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue
        order, *factors = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        for i in order.tolist():
            if factors[i] is not None:
                img = changes[i](img, factors[i])
        return img


def _factors(
    name: str, given: Numbers | None, neutral: float = 1, least: float = 0, most: float = math.inf
) -> Factors:
    """The range to draw from, or None if it would change nothing."""
    if not isinstance(given, Sequence):
        given = max(neutral - (given or 0), least), neutral + (given or 0)
    low, high = interval(f"ColorJitter: the range of {name}", given, least, most)
    return None if low == high == neutral else (low, high)


class GaussianBlur(Step):
    """Blur, with a width drawn from the range `sigma`."""

    _shown = "kernel_size sigma"

    def __init__(self, kernel_size: Size, sigma: Numbers = (0.1, 2.0)) -> None:
        super().__init__()
        self.kernel_size, self.sigma = kernel_sizes(kernel_size), pair("GaussianBlur: sigma", sigma)
        interval("GaussianBlur: sigma", self.sigma, 0)

    def forward(self, img: Image) -> Image:
        return F.gaussian_blur(img, self.kernel_size, uniform(*self.sigma))


class RandomGrayscale(Sometimes):
    """Remove the colour with probability `p`, keeping the number of channels."""

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def _change(self, img: Image) -> Image:
        return F.rgb_to_grayscale(img, F.get_image_num_channels(img))


class RandomInvert(Sometimes):
    """Take the negative, with probability `p`."""

    _change = staticmethod(F.invert)


class RandomAutocontrast(Sometimes):
    """Stretch each channel from black to white, with probability `p`."""

    _change = staticmethod(F.autocontrast)


class RandomEqualize(Sometimes):
    """Make all levels about equally common, with probability `p`."""

    _change = staticmethod(F.equalize)


class _ByAmount(Sometimes):
    """A change that takes one setting, which `_shown` names first."""

    def extra_repr(self) -> str:
        return super().extra_repr().replace(", ", ",")  # As torchvision prints these.


class RandomAdjustSharpness(_ByAmount):
    """Blur (below 1) or sharpen (above 1), with probability `p`."""

    _shown = "sharpness_factor p"

    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        super().__init__(p)
        self.sharpness_factor = sharpness_factor

    def _change(self, img: Image) -> Image:
        return F.adjust_sharpness(img, self.sharpness_factor)


class RandomPosterize(_ByAmount):
    """Keep only the highest `bits` of each byte, with probability `p`."""

    _shown = "bits p"

    def __init__(self, bits: int, p: float = 0.5) -> None:
        super().__init__(p)
        self.bits = bits

    def _change(self, img: Image) -> Image:
        return F.posterize(img, self.bits)


class RandomSolarize(_ByAmount):
    """Invert the values from `threshold` up, with probability `p`."""

    _shown = "threshold p"

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        super().__init__(p)
        self.threshold = threshold

    def _change(self, img: Image) -> Image:
        return F.solarize(img, self.threshold)
