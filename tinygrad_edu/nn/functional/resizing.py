"""Changing an image's resolution: by interpolating, or by trading channels for pixels."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.op import labelled
from ...core.tensor import Tensor
from ...kernels import Array
from ...ops.arguments import integers, public
from ...ops.resampling import Blend, resample
from ...ops.windows import Ints, Shape
from . import pooling
from .images import image_size

__all__ = [
    "channel_shuffle",
    "interpolate",
    "pixel_shuffle",
    "pixel_unshuffle",
    "upsample",
    "upsample_bilinear",
    "upsample_nearest",
]

Scales = float | Sequence[float]

# How many image dims each mode is for. The others take any number.
_SMOOTH_MODES = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
_MODES = ["nearest", "nearest-exact", "area", *_SMOOTH_MODES]


@public
def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dims after the batch and the channels, to `size` or by `scale_factor`."""
    dims = input.ndim - 2
    _check_mode(input, mode, align_corners, antialias)
    image = image_size("interpolate", input, dims)
    output, factors = _output_size(input, size, scale_factor)
    if recompute_scale_factor and size is not None:
        raise ValueError("interpolate: recompute_scale_factor goes with scale_factor, not size.")
    if mode == "area":
        return getattr(pooling, f"adaptive_avg_pool{dims}d")(input, output)  # type: ignore[no-any-return]
    x = input if input.dtype is dtypes.float64 else input.float()
    real = np.float32 if mode.startswith("nearest") and dims == 2 else x.dtype.numpy.type
    options: tuple[Any, ...] = mode, bool(align_corners), antialias, real
    # The last dim is the slowest to work along, so it goes first, before the image has grown.
    for d in reversed(range(dims)):
        factor = None if recompute_scale_factor else factors[d]
        if mode == "nearest" and dims == 2 and output[d] in (image[d], 2 * image[d]):
            factor = None  # As in PyTorch, which then just keeps or doubles each pixel.
        x = resample.apply(x, _blend(image[d], output[d], factor, *options), 2 + d)
    if input.dtype is dtypes.uint8:
        x = (x + 0.5).clamp(0, 255)
    name = mode.title().replace("-", "")
    return labelled(x.to(input.dtype), f"Upsample{name}{dims}D{'Aa' * antialias}Backward0")


def upsample(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The old name of `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: Tensor, size: Ints | None = None, scale_factor: Scales | None = None
) -> Tensor:
    """An old name for `interpolate` that repeats pixels."""
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: Ints | None = None, scale_factor: Scales | None = None
) -> Tensor:
    """An old name for `interpolate` that blends pixels, with the corners aligned."""
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)


@public
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Lay each r * r channels out as an r by r block: (C * r * r, H, W) to (C, H * r, W * r)."""
    r, shape = upscale_factor, tuple(input.shape)
    if len(shape) < 3 or r < 1 or shape[-3] % (r * r):
        raise RuntimeError(
            f"pixel_shuffle: a factor of {r} needs shape (..., C * {r * r}, H, W), but got {shape}."
        )
    *batch, channels, height, width = shape
    blocks = input.reshape(math.prod(batch), channels // (r * r), r, r, height, width)
    result = (*batch, channels // (r * r), height * r, width * r)
    return _copied(blocks.permute(0, 1, 4, 2, 5, 3), result, "PixelShuffle")


@public
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Undo `pixel_shuffle`: (C, H * r, W * r) to (C * r * r, H, W)."""
    r, shape = downscale_factor, tuple(input.shape)
    if len(shape) < 3 or r < 1 or shape[-2] % r or shape[-1] % r:
        raise RuntimeError(
            f"pixel_unshuffle: a factor of {r} needs shape (..., C, H * {r}, W * {r}), but got "
            f"{shape}."
        )
    *batch, channels, height, width = shape
    blocks = input.reshape(math.prod(batch), channels, height // r, r, width // r, r)
    result = (*batch, channels * r * r, height // r, width // r)
    return _copied(blocks.permute(0, 1, 3, 5, 2, 4), result, "PixelUnshuffle")


@public
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave the groups of channels, so that a grouped convolution can mix them."""
    shape = tuple(input.shape)
    if len(shape) < 3 or groups < 1 or shape[1] % groups:
        raise RuntimeError(
            f"channel_shuffle: {groups} groups need shape (N, C * {groups}, ...), but got {shape}."
        )
    grouped = input.reshape(shape[0], groups, shape[1] // groups, *shape[2:])
    return _copied(grouped.transpose(1, 2), shape, "ChannelShuffle")


def cubic_weights(fraction: Any, a: float = -0.75) -> list[Any]:
    """The shares of four pixels in a point that is `fraction` past the second one."""
    near = [((a + 2) * t - (a + 3)) * t * t + 1 for t in (fraction, 1 - fraction)]
    far = [((a * t - 5 * a) * t + 8 * a) * t - 4 * a for t in (fraction + 1, 2 - fraction)]
    return [far[0], *near, far[1]]


def _copied(x: Tensor, shape: Shape, name: str) -> Tensor:
    fresh = x.clone() if x.is_contiguous() else x.contiguous()
    return labelled(fresh.view(shape), f"{name}Backward0")


@functools.lru_cache(maxsize=64)
def _blend(
    size: int,
    steps: int,
    factor: float | None,
    mode: str,
    align_corners: bool,
    antialias: bool,
    real: Any,
) -> Blend:
    """Which old pixels make each new one. Rounding decides ties, so this works in type `real`."""
    new = np.arange(steps, dtype=real)
    if align_corners:  # The centres of the end pixels stay put. Otherwise their outer edges do.
        spacing = real(size - 1) / real(max(steps - 1, 1)) if steps > 1 else real(0)
    else:
        spacing = real(1 / factor) if factor else real(size) / real(steps)
    if antialias:
        return _smoothing_blend(size, (new + 0.5) * spacing, max(spacing, 1), mode)
    if mode not in _SMOOTH_MODES:
        source = (new + 0.5 * (mode == "nearest-exact")) * spacing
        left, weights = source.astype(np.float32).astype(np.intp), [np.ones(steps)]
    else:
        source = new * spacing if align_corners else ((new + 0.5) * np.float64(spacing) - 0.5)
        source = source.astype(real)
        if mode == "bicubic":
            left, weights = np.floor(source) - 1, cubic_weights(source % 1)
        else:
            source = new if steps == size else source.clip(0, size - 1)
            left, weights = np.floor(source), [1 - source % 1, source % 1]
    positions = left.astype(np.intp) + np.arange(len(weights))[:, None]
    return Blend(positions.clip(0, size - 1), np.array(weights), size)


def _smoothing_blend(size: int, centres: Array, stretch: float, mode: str) -> Blend:
    """When shrinking, stretch the filter so that every old pixel counts."""
    radius = (2 if mode == "bicubic" else 1) * stretch
    first = np.floor(centres - radius + 0.5).astype(np.intp)
    positions = first + np.arange(2 * math.ceil(radius) + 1)[:, None]
    distance = np.abs(positions + 0.5 - centres) / stretch
    weights = 1 - distance
    if mode == "bicubic":
        far, near, *_ = cubic_weights(distance % 1, a=-0.5)
        weights = np.where(distance < 1, near, far)
    weights = weights * ((distance * stretch < radius) & (positions >= 0) & (positions < size))
    return Blend(positions.clip(0, size - 1), weights / weights.sum(0), size)


def _check_mode(x: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> None:
    if mode not in _MODES:
        raise NotImplementedError(f"interpolate: mode is one of {_MODES}, not {mode!r}.")
    if align_corners is not None and mode not in _SMOOTH_MODES:
        raise ValueError(
            f"interpolate: align_corners means nothing in mode {mode!r}. Leave it out."
        )
    if antialias and (_SMOOTH_MODES.get(mode) != 2 or x.ndim != 4):
        raise ValueError("interpolate: antialias is for images in mode 'bilinear' or 'bicubic'.")
    allowed = [_SMOOTH_MODES[mode]] if mode in _SMOOTH_MODES else [1, 2, 3]
    if x.ndim - 2 not in allowed:
        raise NotImplementedError(
            f"interpolate: mode {mode!r} expects a batch dim, a channel dim and "
            f"{' or '.join(map(str, allowed))} more, but the shape is {tuple(x.shape)}. For a "
            "single image, use unsqueeze(0)."
        )
    if not x.is_floating_point() and x.dtype is not dtypes.uint8:
        raise NotImplementedError(f"interpolate: needs floats, but got {x.dtype}. Use x.float().")


def _output_size(x: Tensor, size: Any, scale_factor: Any) -> tuple[Shape, list[float | None]]:
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: give either size or scale_factor.")
    image, given = tuple(x.shape[2:]), scale_factor if size is None else size
    values = list(given) if isinstance(given, (tuple, list)) else [given] * len(image)
    if len(values) != len(image):
        raise ValueError(
            f"interpolate: shape {tuple(x.shape)} has {len(image)} dims to resize after the batch "
            f"and the channels, but got {given}. For a single image, use unsqueeze(0)."
        )
    factors: list[float | None] = [float(v) if size is None else None for v in values]
    if size is None:
        values = [math.floor(n * float(v)) for n, v in zip(image, values, strict=True)]
    output = integers("interpolate", values)
    if min(output) < 1:
        raise RuntimeError(f"interpolate: resizing {image} to {output} would leave nothing.")
    return output, factors
