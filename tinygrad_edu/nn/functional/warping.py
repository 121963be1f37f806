"""Reading an image at any points, as a spatial transformer does.

A grid gives each point as (x, y) or (x, y, z), from -1 to 1 across the image. That is the reverse
of the order of the image's dims.
"""

import itertools
import math
from collections.abc import Sequence

from ... import ops
from ...core.op import labelled
from ...core.promotion import matching
from ...core.tensor import Tensor
from ...ops.arguments import integers, public, require_tensors
from .images import image_size
from .resizing import cubic_weights

__all__ = ["affine_grid", "grid_sample"]


@public
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid that sends each pixel of a result of shape `size` through the matrices `theta`."""
    size = integers("affine_grid", [size])
    if len(size) not in (4, 5):
        raise NotImplementedError(
            f"affine_grid: size is (N, C, H, W) or (N, C, D, H, W), but got {size}."
        )
    batch, _, *image = size
    dims = len(image)
    if theta.shape[1:] != (dims, dims + 1) or not theta.is_floating_point() or min(size) < 1:
        raise ValueError(
            f"affine_grid: expected a size above zero and floats of shape {batch, dims, dims + 1}, "
            f"but got size {size} and {theta.dtype} of shape {tuple(theta.shape)}."
        )
    if len(theta) != batch:
        raise RuntimeError(f"affine_grid: got {len(theta)} matrices for a batch of {batch}.")
    points = theta.new_ones(*image, dims + 1)
    for d, n in enumerate(image):
        line = ops.linspace(-1, 1, n, dtype=theta.dtype)
        line = line if align_corners and n > 1 else line * (n - 1) / n
        points[..., dims - 1 - d] = line.view(n, *[1] * (dims - 1 - d))
    grid = points.view(-1, dims + 1) @ theta.mT
    return labelled(grid.view(batch, *image, dims), "AffineGridGeneratorBackward0")


@public
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """The image's values at the grid's points, each a weighted sum of the pixels round it."""
    _check(input, grid, mode, padding_mode)
    batch, channels, *image = input.shape
    points = grid.reshape(batch, 1, math.prod(grid.shape[1:-1]), len(image))
    taps = [
        _taps(points[..., -1 - d], size, mode, padding_mode, bool(align_corners))
        for d, size in enumerate(image)
    ]
    pixels, result = input.flatten(2), input.new_zeros(())
    for (position, weight), *others in itertools.product(*taps):
        for size, (next_position, next_weight) in zip(image[1:], others, strict=True):
            position, weight = position * size + next_position, weight * next_weight
        result = result + pixels.gather(2, position.expand(-1, channels, -1)) * weight
    result = result.reshape(batch, channels, *grid.shape[1:-1])
    return labelled(result, f"GridSampler{len(image)}DBackward0")


def _taps(
    along: Tensor, size: int, mode: str, padding_mode: str, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """The position and the weight of each pixel that a point draws on, along one dim."""
    at = (along + 1) * ((size - 1) / 2) if align_corners else (along + 1) * (size / 2) - 0.5
    if mode != "bicubic":
        at = _brought_inside(at, size, padding_mode, align_corners)
    left = at.detach().floor()
    if mode == "nearest":
        left, weights = at.detach().round(), [at * 0 + 1]  # The grid's gradient is zero, not None.
    elif mode == "bilinear":
        weights = [1 - (at - left), at - left]
    else:
        left, weights = left - 1, cubic_weights(at - left)
    taps = []
    for offset, weight in enumerate(weights):
        position = left + offset
        if mode == "bicubic":
            position = _brought_inside(position, size, padding_mode, align_corners)
        inside = (position >= 0) & (position < size)
        taps.append((position.where(inside, 0).long(), weight * inside))
    return taps


def _brought_inside(at: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return at
    if padding_mode == "reflection" and size > 1:
        low, span = (0.0, size - 1) if align_corners else (-0.5, size)
        laps = ((at.detach() - low) / (2 * span)).round()
        at = (at - low - laps * (2 * span)).abs() + low
    return at.where(at > 0, 0).where(at < size - 1, size - 1)


def _check(x: Tensor, grid: Tensor, mode: str, padding_mode: str) -> None:
    for option, value, choices in [
        ("mode", mode, ["bilinear", "nearest", "bicubic"]),
        ("padding_mode", padding_mode, ["zeros", "border", "reflection"]),
    ]:
        if value not in choices:
            raise ValueError(f"grid_sample: {option} is one of {choices}, not {value!r}.")
    require_tensors("grid_sample", grid)
    matching("grid_sample", [x, grid])
    dims = x.ndim - 2
    if dims not in (2, 3) or (grid.ndim, len(grid), grid.shape[-1]) != (x.ndim, len(x), dims):
        raise RuntimeError(
            "grid_sample: expected images (N, C, H, W) and a grid (N, rows, columns, 2), or "
            f"volumes and a grid ending in 3, but got {tuple(x.shape)} and {tuple(grid.shape)}."
        )
    image_size("grid_sample", x, dims)
    if not x.is_floating_point():
        raise NotImplementedError(f"grid_sample: needs floats, but got {x.dtype}. Use x.float().")
    if mode == "bicubic" and dims == 3:
        raise RuntimeError("grid_sample: mode 'bicubic' is for images, not volumes.")
