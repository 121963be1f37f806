"""Telling the two kinds of image apart, and reading the arguments that many transforms take."""

import enum
import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ....core.tensor import Tensor, raw
from ...absent import library

__all__ = ["InterpolationMode", "get_dimensions", "get_image_num_channels", "get_image_size"]

Image: TypeAlias = Any  # A Pillow image, or a tensor of shape (..., C, H, W).
Size: TypeAlias = int | Sequence[int]
Numbers: TypeAlias = float | Sequence[float]


class InterpolationMode(enum.Enum):
    """How to find a value between pixels."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


Interpolation: TypeAlias = InterpolationMode | int | str

_PILLOW_FILTERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]  # By number.


def interpolation_mode(given: Interpolation) -> InterpolationMode:
    """The mode, which may be given by its name or as one of Pillow's constants."""
    is_pillows = isinstance(given, int) and 0 <= given < len(_PILLOW_FILTERS)
    try:
        return InterpolationMode(_PILLOW_FILTERS[given] if is_pillows else given)  # type: ignore[index]
    except ValueError:
        raise TypeError(
            f"interpolation must be an InterpolationMode, such as BILINEAR, not {given!r}. "
            "If that was meant as a width, give the size as one pair: (height, width)."
        ) from None


def pillow_filter(given: Interpolation) -> int:
    """Pillow's constant for a mode."""
    return _PILLOW_FILTERS.index(interpolation_mode(given).value.removesuffix("-exact"))


def is_pillow(img: Any) -> bool:
    """Whether this is a Pillow image."""
    return not isinstance(img, Tensor) and isinstance(img, library("PIL.Image").Image)


def is_tensor(caller: str, img: Image) -> bool:
    """True for a tensor image and False for a Pillow one. Anything else is an error."""
    if isinstance(img, Tensor):
        if img.ndim < 2:
            raise TypeError(
                f"{caller}: an image has shape (..., C, H, W), but got {tuple(img.shape)}. "
                "Flatten it only after this step."
            )
        return True
    if not is_pillow(img):
        raise TypeError(
            f"{caller}: expected a Pillow image or a tensor, but got {type(img).__name__}. "
            "An array needs ToPILImage() or ToTensor() first."
        )
    return False


def require_tensor(caller: str, img: Image) -> None:
    """For the steps that Pillow's images cannot take."""
    if not isinstance(img, Tensor):
        raise TypeError(
            f"{caller}: expected a tensor, but got {type(img).__name__}. Put ToTensor() before it."
        )


def get_dimensions(img: Image) -> list[int]:
    """[channels, height, width]."""
    if is_tensor("get_dimensions", img):
        return [1, *img.shape][-3:]
    return [len(img.getbands()), img.height, img.width]


def get_image_size(img: Image) -> list[int]:
    """[width, height]."""
    return get_dimensions(img)[:0:-1]


def get_image_num_channels(img: Image) -> int:
    """1 for grey, 3 for RGB."""
    return get_dimensions(img)[0]


def listed(what: str, given: Any, *lengths: int) -> list[Any]:
    """A number or some numbers as a list, which must have one of these lengths."""
    values = list(given) if isinstance(given, Sequence) or np.ndim(raw(given)) else [given]
    if not all(isinstance(value, (numbers.Real, Tensor)) for value in values):
        raise TypeError(f"{what} must be a number or a sequence of numbers, not {given!r}.")
    if len(values) not in lengths:
        counts = " or ".join(map(str, lengths))
        raise ValueError(f"{what} takes {counts} numbers, but got {given!r}.")
    return values


def sides(what: str, given: Any) -> list[int]:
    """A size in pixels: one number or two."""
    values = listed(what, given, 1, 2)
    is_whole = all(value == int(value) for value in values)
    if not is_whole or min(values) < 1:
        error = ValueError if is_whole else TypeError
        raise error(f"{what} must be whole numbers of pixels, 1 or more, but it is {given!r}.")
    return [int(value) for value in values]


def pair(what: str, given: Any) -> tuple[Any, Any]:
    """Two numbers. One stands for both."""
    values = listed(what, given, 1, 2)
    return values[0], values[-1]


def colour(img: Image, fill: Numbers | None) -> Any:
    """`fill` with a value for each channel, as Pillow or a tensor op takes it."""
    channels = get_image_num_channels(img)
    values = listed("fill", 0 if fill is None else fill, *{1, channels})
    values *= channels // len(values)
    if isinstance(img, Tensor):
        return img.new_tensor(values).reshape(-1, 1, 1)
    values = values if img.mode == "F" else [int(value) for value in values]
    return values[0] if channels == 1 else tuple(values)


def float_batch(img: Tensor) -> Tensor:
    """Floats of shape (N, C, H, W), which is what the ops on images take."""
    return (img if img.is_floating_point() else img.float()).reshape(-1, *get_dimensions(img))


def restored(batch: Tensor, img: Tensor) -> Tensor:
    """Undo `float_batch(img)`, keeping the batch's height and width."""
    if not img.is_floating_point():
        batch = batch.round().clamp(0, 255) if img.dtype.name == "uint8" else batch.round()
    return batch.to(img.dtype).reshape(*img.shape[:-2], *batch.shape[-2:])
