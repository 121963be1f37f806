"""Augmentation with next to nothing to tune: a change drawn from a fixed menu."""

import math
from typing import Any

from ... import ops
from . import functional as F
from .base import Step, below
from .functional.images import Image, Interpolation, Numbers, interpolation_mode

__all__ = ["RandAugment", "TrivialAugmentWide"]

# The changes that go either way, those that go one way, and those that have no strength.
_SIGNED = ["shear x", "shear y", "shift x", "shift y", "rotate"]
_SIGNED += ["brightness", "saturation", "contrast", "sharpness"]
_UNSIGNED = ["posterize", "solarize"]
_MENU = ["nothing", *_SIGNED, *_UNSIGNED, "autocontrast", "equalize"]


class _FromMenu(Step):
    """A subclass defines `_level` for how strong a change is, and `_limits` for the strongest."""

    def _set(self, bins: int, interpolation: Interpolation, fill: Numbers | None) -> None:
        self.num_magnitude_bins = bins
        self.interpolation, self.fill = interpolation_mode(interpolation), fill

    def _backwards(self) -> bool:
        return below(2) == 1

    def _threshold(self, img: Image, level: int) -> float:
        return float(ops.linspace(255, 0, self.num_magnitude_bins)[level])

    def _change(self, img: Image) -> Image:
        name = _MENU[below(len(_MENU))]
        if name not in _SIGNED + _UNSIGNED:
            return img if name == "nothing" else getattr(F, name)(img)
        level, limits = self._level(), self._limits(*F.get_image_size(img))
        if name == "solarize":
            return F.solarize(img, self._threshold(img, level))
        limit = limits.get(name) or limits[name.split()[0] if " " in name else "colour"]
        amount = float(ops.linspace(0, limit, self.num_magnitude_bins)[level])
        if name == "posterize":
            return F.posterize(img, 8 - round(amount))
        return self._move(img, name, -amount if self._backwards() else amount)

    def _move(self, img: Image, name: str, amount: float) -> Image:
        options: Any = {"interpolation": self.interpolation, "fill": self.fill}
        x, y = (amount, 0) if name.endswith(" x") else (0, amount)
        if name.startswith("shear"):
            angles = [math.degrees(math.atan(slope)) for slope in (x, y)]
            return F.affine(img, 0, (0, 0), 1, angles, center=(0, 0), **options)
        if name.startswith("shift"):
            return F.affine(img, 0, (int(x), int(y)), 1, 0, **options)
        if name == "rotate":
            return F.rotate(img, amount, **options)
        return getattr(F, f"adjust_{name}")(img, 1 + amount)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in self._shown.split())


class TrivialAugmentWide(_FromMenu):
    """One random change of random strength (Müller and Hutter, 2021)."""

    _shown = "num_magnitude_bins interpolation fill"

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Interpolation = F.InterpolationMode.NEAREST,
        fill: Numbers | None = None,
    ) -> None:
        super().__init__()
        self._set(num_magnitude_bins, interpolation, fill)

    def _level(self) -> int:
        return below(self.num_magnitude_bins)

    def _limits(self, width: int, height: int) -> dict[str, float]:
        return {"shear": 0.99, "shift": 32, "rotate": 135, "colour": 0.99, "posterize": 6}

    def forward(self, img: Image) -> Image:
        return self._change(img)


class RandAugment(_FromMenu):
    """`num_ops` random changes, each of strength `magnitude` (Cubuk and others, 2019)."""

    _shown = "num_ops magnitude num_magnitude_bins interpolation fill"

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Interpolation = F.InterpolationMode.NEAREST,
        fill: Numbers | None = None,
    ) -> None:
        super().__init__()
        self.num_ops, self.magnitude = num_ops, magnitude
        self._set(num_magnitude_bins, interpolation, fill)

    def _level(self) -> int:
        return self.magnitude

    def _limits(self, width: int, height: int) -> dict[str, float]:
        shifts = {"shift x": 150 / 331 * width, "shift y": 150 / 331 * height}
        return {"shear": 0.3, **shifts, "rotate": 30, "colour": 0.9, "posterize": 4}

    def forward(self, img: Image) -> Image:
        for _ in range(self.num_ops):
            img = self._change(img)
        return img
