"""Resizing, cropping, padding and flipping."""

import warnings

import numpy as np

from .... import ops
from ....core.tensor import Tensor, wrap
from ....nn import functional as F
from ...absent import library
from .images import (
    Image,
    Interpolation,
    InterpolationMode,
    Numbers,
    Size,
    colour,
    float_batch,
    get_dimensions,
    interpolation_mode,
    is_tensor,
    listed,
    pair,
    pillow_filter,
    require_tensor,
    restored,
    sides,
)

__all__ = [
    "center_crop",
    "crop",
    "erase",
    "five_crop",
    "hflip",
    "pad",
    "resize",
    "resized_crop",
    "vflip",
]


def resize(
    img: Image,
    size: Size,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Image:
    """Scale to (height, width). One number is the shorter side, and keeps the proportions."""
    tensor, mode = is_tensor("resize", img), interpolation_mode(interpolation).value
    old = get_dimensions(img)[1:]
    new = _resized(old, sides("resize: size", size), max_size)
    if new == old:
        return img
    if not tensor:
        if antialias is False:
            warnings.warn("resize: Pillow always antialiases its images.", stacklevel=2)
        return img.resize((new[1], new[0]), pillow_filter(mode))
    if mode in ("box", "hamming", "lanczos"):
        raise NotImplementedError(f"resize: {mode} is for Pillow images. Resize before ToTensor().")
    smooth = bool(antialias) and mode in ("bilinear", "bicubic")
    return restored(F.interpolate(float_batch(img), new, mode=mode, antialias=smooth), img)


def _resized(old: list[int], size: list[int], max_size: int | None) -> list[int]:
    if max_size is not None and (len(size) == 2 or max_size <= size[0]):
        raise ValueError(
            f"resize: max_size limits the longer side, so size must be one number below it, but "
            f"they are {max_size} and {size}."
        )
    if len(size) == 2:
        return size
    short, long = size[0], int(size[0] * max(old) / min(old))
    if max_size is not None and long > max_size:
        short, long = int(max_size * short / long), max_size
    return [short, long] if old[0] < old[1] else [long, short]


def crop(img: Image, top: int, left: int, height: int, width: int) -> Image:
    """Cut out a box. Any part of it that is outside the image is black."""
    if not is_tensor("crop", img):
        return img.crop((left, top, left + width, top + height))
    beyond = [-left, left + width - img.shape[-1], -top, top + height - img.shape[-2]]
    if max(beyond) > 0:
        img = F.pad(img, [max(amount, 0) for amount in beyond])
        top, left = max(top, 0), max(left, 0)
    return img[..., top : top + height, left : left + width]


def center_crop(img: Image, output_size: Size) -> Image:
    """Cut out the middle. An image that is too small gets a black border."""
    height, width = map(int, pair("center_crop: output_size", output_size))
    _, old_height, old_width = get_dimensions(img)
    spares = old_height - height, old_width - width
    top, left = (round(spare / 2) if spare > 0 else int(spare / 2) for spare in spares)
    return crop(img, top, left, height, width)


def five_crop(img: Image, size: Size) -> tuple[Image, ...]:
    """The four corners and the middle."""
    height, width = pair("five_crop: size", size)
    bottom, right = room_around(img, height, width)
    corners = [crop(img, top, left, height, width) for top in (0, bottom) for left in (0, right)]
    return *corners, center_crop(img, size)


def room_around(img: Image, height: int, width: int) -> tuple[int, int]:
    """How far down and right a box of this size can move inside the image."""
    _, old_height, old_width = get_dimensions(img)
    if height > old_height or width > old_width:
        raise ValueError(
            f"Cannot crop {(height, width)} from an image of {(old_height, old_width)}. Resize or "
            "pad it first."
        )
    return old_height - height, old_width - width


def resized_crop(
    img: Image,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Size,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Image:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def margins(padding: Size, padding_mode: str) -> list[int]:
    """[left, top, right, bottom], from one, two or four numbers."""
    if padding_mode not in (modes := ("constant", "edge", "reflect", "symmetric")):
        raise ValueError(f"padding_mode is one of {modes}, not {padding_mode!r}.")
    return (listed("padding", padding, 1, 2, 4) * 4)[:4]


def pad(img: Image, padding: Size, fill: Numbers = 0, padding_mode: str = "constant") -> Image:
    """Add a border: the same all round, (sides, top and bottom), or (left, top, right, bottom)."""
    tensor = is_tensor("pad", img)
    left, top, right, bottom = margins(padding, padding_mode)
    _, height, width = get_dimensions(img)
    if padding_mode != "constant":
        rows = _sources(height, top, bottom, padding_mode)
        columns = _sources(width, left, right, padding_mode)
        if tensor:
            return img.index_select(-2, rows).index_select(-1, columns)
        pixels = np.asarray(img)[rows.numpy()][:, columns.numpy()]
        padded = img.resize((len(columns), len(rows)), 0)  # Keeps the mode and the palette.
        padded.frombytes(library("PIL.Image").fromarray(pixels).tobytes())
        return padded
    if not tensor:
        return library("PIL.ImageOps").expand(img, (left, top, right, bottom), colour(img, fill))
    amounts = left, right, top, bottom
    if isinstance(fill, (int, float)):
        return F.pad(img, amounts, value=fill)
    inside = F.pad(ops.ones(height, width), amounts).bool()
    return F.pad(img, amounts).where(inside, colour(img, fill))


def _sources(size: int, before: int, after: int, mode: str) -> Tensor:
    """For each position along a padded dim, the one that it copies. Negative amounts trim."""
    kept = np.arange(max(-before, 0), size - max(-after, 0))
    return wrap(np.pad(kept, (max(before, 0), max(after, 0)), mode))  # type: ignore[call-overload]


def hflip(img: Image) -> Image:
    """Swap left and right."""
    return img.flip(-1) if is_tensor("hflip", img) else library("PIL.ImageOps").mirror(img)


def vflip(img: Image) -> Image:
    """Swap top and bottom."""
    return img.flip(-2) if is_tensor("vflip", img) else library("PIL.ImageOps").flip(img)


def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Tensor, inplace: bool = False) -> Tensor:
    """Fill the box of `h` by `w` whose corner is at row `i` and column `j` with `v`."""
    require_tensor("erase", img)
    img = img if inplace else img.clone()
    img[..., i : i + h, j : j + w] = v
    return img
