"""Rotating, shifting and shearing. Each pixel of the result looks up the place it came from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import ops
from ....core.tensor import Tensor
from ....kernels import Array
from ....nn import functional as F
from ...absent import library
from .images import (
    Image,
    Interpolation,
    InterpolationMode,
    Numbers,
    colour,
    float_batch,
    get_image_size,
    interpolation_mode,
    is_tensor,
    listed,
    pair,
    pillow_filter,
    restored,
)

__all__ = ["affine", "perspective", "rotate"]


def rotate(
    img: Image,
    angle: float,
    interpolation: Interpolation = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Numbers | None = None,
) -> Image:
    """Turn anticlockwise by `angle` degrees. `expand` makes room for the corners."""
    if not is_tensor("rotate", img):
        resample = pillow_filter(interpolation)
        return img.rotate(angle, resample, expand, center, fillcolor=colour(img, fill))
    matrix = _backwards(_from_middle(img, center), -angle, (0, 0), 1, (0, 0))
    size = get_image_size(img)
    return _warp(img, matrix, _bounds(matrix, size) if expand else size, interpolation, fill)


def affine(
    img: Image,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Numbers,
    interpolation: Interpolation = InterpolationMode.NEAREST,
    fill: Numbers | None = None,
    center: Sequence[float] | None = None,
) -> Image:
    """Shear, turn clockwise and scale about the centre, then shift by (right, down)."""
    if scale <= 0:
        raise ValueError(f"affine: scale must be above 0, not {scale}.")
    shears = pair("affine: shear", shear) if isinstance(shear, Sequence) else (shear, 0)
    moves = angle, listed("affine: translate", translate, 2), scale, shears
    if is_tensor("affine", img):
        matrix = _backwards(_from_middle(img, center), *moves)
        return _warp(img, matrix, get_image_size(img), interpolation, fill)
    matrix = _backwards(center or (img.width / 2, img.height / 2), *moves)
    return _pillow_warp(img, "AFFINE", matrix.ravel().tolist(), interpolation, fill)


def perspective(
    img: Image,
    startpoints: Sequence[Sequence[int]],
    endpoints: Sequence[Sequence[int]],
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    fill: Numbers | None = None,
) -> Image:
    """View the image from an angle, so that four points (x, y) move to four others."""
    if len(startpoints) != 4 or len(endpoints) != 4:
        raise ValueError(f"perspective: expected four points each, not {startpoints}, {endpoints}.")
    # (x, y) comes from (ax + by + c, dx + ey + f) / (gx + hy + 1): two equations for each point.
    equations = []
    for (x, y), (u, v) in zip(endpoints, startpoints, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    solution = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints))[0]
    numbers = solution.astype(np.float32).tolist()
    if not is_tensor("perspective", img):
        return _pillow_warp(img, "PERSPECTIVE", numbers, interpolation, fill)
    size = get_image_size(img)
    places = _centres(size, (0, 0)) @ np.reshape([*numbers, 1], (3, 3)).T
    return _sample(img, places[..., :2] / places[..., 2:] - np.divide(size, 2), interpolation, fill)


def _pillow_warp(
    img: Image, kind: str, numbers: list[float], interpolation: Interpolation, fill: Numbers | None
) -> Image:
    method, resample = library("PIL.Image").Transform[kind], pillow_filter(interpolation)
    return img.transform(img.size, method, numbers, resample, fillcolor=colour(img, fill))


def _backwards(
    center: Sequence[float],
    angle: float,
    shift: Sequence[float],
    scale: float,
    shear: Sequence[float],
) -> Array:
    """The 2 by 3 matrix that takes (x, y, 1) in the result back to (x, y) in the image."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    along_x, along_y = (math.tan(math.radians(degrees)) for degrees in shear)
    unshear = np.array([[1, along_x], [0, 1]]) @ np.array([[1, 0], [along_y, 1]])
    linear = unshear @ np.array([[cos, sin], [-sin, cos]]) / scale
    return np.column_stack([linear, center - linear @ np.add(center, shift)])


def _from_middle(img: Tensor, point: Sequence[float] | None) -> Sequence[float]:
    """Pillow measures from the top left corner, but `_warp` from the middle."""
    return (0, 0) if point is None else (point[0] - img.shape[-1] / 2, point[1] - img.shape[-2] / 2)


def _bounds(matrix: Array, size: list[int]) -> list[int]:
    """The width and height, in whole pixels, that hold all four corners."""
    half = np.array(size) / 2
    reach, middle = abs(matrix[:, :2]) @ half, matrix[:, 2] + half
    low, high = np.floor((middle - reach).round(4)), np.ceil((middle + reach).round(4))
    return [int(extent) for extent in high - low]


def _warp(
    img: Tensor, matrix: Array, size: list[int], interpolation: Interpolation, fill: Numbers | None
) -> Tensor:
    return _sample(img, _centres(size, np.divide(size, 2)) @ matrix.T, interpolation, fill)


def _centres(size: list[int], origin: Any) -> Array:
    """(x, y, 1) for the centre of each pixel."""
    x, y = np.meshgrid(np.arange(size[0]) + 0.5 - origin[0], np.arange(size[1]) + 0.5 - origin[1])
    return np.stack([x, y, np.ones_like(x)], -1)


def _sample(
    img: Tensor, places: Array, interpolation: Interpolation, fill: Numbers | None
) -> Tensor:
    """The image's values at these places, which are in pixels from its middle."""
    mode = interpolation_mode(interpolation).value
    if mode not in ("nearest", "bilinear"):
        raise ValueError(f"A tensor is warped with nearest or bilinear interpolation, not {mode}.")
    batch = float_batch(img)
    grid = ops.tensor(places[None] / get_image_size(img) * 2, dtype=batch.dtype)
    out = F.grid_sample(batch, grid.expand(len(batch), -1, -1, -1), mode, align_corners=False)
    if fill is not None:
        inside = F.grid_sample(ops.ones_like(batch[:1, :1]), grid, mode, align_corners=False)
        out = out * inside + (1 - inside) * colour(batch, fill)
    return restored(out, img)
