"""Pooling: shrink an image by keeping the maximum or the average of each window."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.op import labelled
from ...core.tensor import Tensor
from ...kernels import Array
from ...ops.arguments import require_tensors
from ...ops.pooling import window_argmax, window_max, window_table
from ...ops.resampling import Blend, resample
from ...ops.windows import Ints, Shape, Slide, Windows, image_shape, per_dim, place_windows
from .images import image_size, named

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]

OutputSize = int | Sequence[int | None]  # None keeps the size that the input has in that dim.


def _max_pool(dims: int) -> Callable[..., Any]:
    name = f"max_pool{dims}d"

    @named(name)
    def max_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The largest element of each window, and if asked, its place in the flattened image."""
        windows = _windows(name, input, dims, kernel_size, stride, padding, dilation, ceil_mode)
        label = f"MaxPool{dims}DWithIndices"
        return _largest(input, _sliding_table(windows), return_indices, label)

    return max_pool


def _adaptive_max_pool(dims: int) -> Callable[..., Any]:
    name = f"adaptive_max_pool{dims}d"

    @named(name)
    def adaptive_max_pool(
        input: Tensor, output_size: OutputSize, return_indices: bool = False
    ) -> Any:
        """Max pooling, with windows chosen to give a result of `output_size`."""
        table = _adaptive_table(*_sizes(name, input, dims, output_size))
        return _largest(input, table, return_indices, f"AdaptiveMaxPool{dims}D")

    return adaptive_max_pool


def _avg_pool(dims: int) -> Callable[..., Tensor]:
    name = f"avg_pool{dims}d"

    @named(name)
    def avg_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """The average of each window."""
        if divisor_override == 0:
            raise RuntimeError(f"{name}: divisor_override must not be zero.")
        windows = _windows(name, input, dims, kernel_size, stride, padding, 1, ceil_mode)
        sums = [_sliding_sum(slide, count_include_pad) for slide in windows]
        return _label(_average(input, sums, divisor_override), dims, f"AvgPool{dims}D")

    return avg_pool


def _adaptive_avg_pool(dims: int) -> Callable[..., Tensor]:
    name = f"adaptive_avg_pool{dims}d"

    @named(name)
    def adaptive_avg_pool(input: Tensor, output_size: OutputSize) -> Tensor:
        """Average pooling, with windows chosen to give a result of `output_size`."""
        image, output = _sizes(name, input, dims, output_size)
        if dims > 1 and set(output) == {1}:
            return input.mean(tuple(range(-dims, 0)), keepdim=True)
        sums = list(map(_adaptive_sum, image, output))
        return _label(_average(input, sums), dims, f"AdaptiveAvgPool{dims}D")

    return adaptive_avg_pool


def _lp_pool(dims: int) -> Callable[..., Tensor]:
    name = f"lp_pool{dims}d"

    @named(name)
    def lp_pool(
        input: Tensor,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        """`sum(x ** p) ** (1 / p)` over each window."""
        windows = _windows(name, input, dims, kernel_size, stride, 0, 1, ceil_mode)
        if math.isinf(norm_type):
            sign = math.copysign(1, norm_type)
            return sign * window_max(sign * input.abs(), _sliding_table(windows))
        mean = _average(input**norm_type, [_sliding_sum(slide, True) for slide in windows])
        # The relu stops the root's infinite slope at zero from reaching the input.
        total = mean.sign() * mean.abs().relu() * math.prod([slide.kernel for slide in windows])
        return total ** (1 / norm_type)

    return lp_pool


def _max_unpool(dims: int) -> Callable[..., Tensor]:
    name = f"max_unpool{dims}d"

    @named(name)
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        """Put each maximum back where max pooling found it, among zeros."""
        pooled = image_size(name, input, dims)
        require_tensors(name, indices)
        if indices.shape != input.shape or indices.dtype is not dtypes.int64:
            raise RuntimeError(
                f"{name}: expected the int64 indices of shape {tuple(input.shape)} that pooling "
                f"gives with return_indices=True, but got {indices.dtype} {tuple(indices.shape)}."
            )
        kernel, stride, padding = _geometry(name, dims, kernel_size, stride, padding)
        sizes = zip(pooled, kernel, stride, padding, strict=True)
        usual = tuple((n - 1) * s + k - 2 * pad for n, k, s, pad in sizes)
        image = usual if output_size is None else tuple(output_size)[-dims:]
        if len(image) < dims or any(abs(image[d] - usual[d]) >= stride[d] for d in range(dims)):
            raise ValueError(
                f"{name}: output_size must be less than a stride, {stride}, from {usual}, but it "
                f"is {output_size}."
            )
        planes = input.shape[:-dims]
        flat = input.new_zeros(*planes, math.prod(image))
        flat = flat.scatter(-1, indices.flatten(-dims), input.flatten(-dims))
        return _label(flat.view(*planes, *image).clone(), dims, f"MaxUnpool{dims}D")

    return max_unpool


_DIMS = (1, 2, 3)
max_pool1d, max_pool2d, max_pool3d = map(_max_pool, _DIMS)
avg_pool1d, avg_pool2d, avg_pool3d = map(_avg_pool, _DIMS)
lp_pool1d, lp_pool2d, lp_pool3d = map(_lp_pool, _DIMS)
max_unpool1d, max_unpool2d, max_unpool3d = map(_max_unpool, _DIMS)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_adaptive_max_pool, _DIMS)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_adaptive_avg_pool, _DIMS)


def _geometry(
    name: str, dims: int, kernel: Ints, stride: Ints | None, padding: Ints
) -> tuple[Shape, Shape, Shape]:
    kernel = per_dim(name, "kernel_size", kernel, dims, 1)
    stride = kernel if stride in (None, (), []) else per_dim(name, "stride", stride, dims, 1)
    return kernel, stride, per_dim(name, "padding", padding, dims, 0)


def _windows(
    name: str,
    x: Tensor,
    dims: int,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
) -> Windows:
    image = image_size(name, x, dims)
    kernel, stride, padding = _geometry(name, dims, kernel, stride, padding)
    if any(padding) and any(2 * pad > k for pad, k in zip(padding, kernel, strict=True)):
        raise RuntimeError(
            f"{name}: padding {padding} is more than half of the kernel {kernel}, so a window "
            "could hold nothing but padding."
        )
    dilation = per_dim(name, "dilation", dilation, dims, 1)
    return place_windows(name, image, kernel, stride, dilation, padding, padding, ceil_mode)


def _sizes(name: str, x: Tensor, dims: int, output: OutputSize) -> tuple[Shape, Shape]:
    image = image_size(name, x, dims)
    if isinstance(output, Sequence) and len(output) == dims:
        output = [old if new is None else new for old, new in zip(image, output, strict=True)]
    return image, per_dim(name, "output_size", output, dims, 0)


def _label(result: Tensor, dims: int, name: str) -> Tensor:
    # PyTorch pools a sequence as an image one row high, and then squeezes the row away.
    return labelled(result, "SqueezeBackward1" if dims == 1 else f"{name}Backward0")


def _largest(x: Tensor, table: Array, return_indices: bool, label: str) -> Any:
    values = _label(window_max.apply(x, table), table.ndim - 1, label)
    return (values, window_argmax(x, table)) if return_indices else values


def _average(x: Tensor, sums: list[tuple[Blend, Shape]], divisor: int | None = None) -> Tensor:
    """Sum the windows one dim at a time, and divide by how many elements each one counts."""
    dtype = x.dtype
    total = x.float() if dtype is dtypes.float16 else x if dtype.is_floating_point else x.double()
    for dim, (blend, _) in enumerate(sums, x.ndim - len(sums)):
        total = resample.apply(total, blend, dim)
    sizes = divisor or _window_sizes(*[count for _, count in sums])
    total = ops.div(
        total, ops.tensor(sizes, dtype=total.dtype) if type(sizes) is np.ndarray else sizes
    )
    return total if total.dtype is dtype else total.to(dtype)


@functools.lru_cache(maxsize=64)
def _window_sizes(*along_each_dim: Shape) -> Any:
    """How many elements each window counts: one number, if they are all alike."""
    sizes = functools.reduce(np.multiply.outer, map(np.array, along_each_dim))
    return sizes.item(0) if len(np.unique(sizes)) == 1 else sizes


@functools.lru_cache(maxsize=32)
def _sliding_table(windows: Windows) -> Array:
    # In place of padding, repeat the window's nearest real element, which changes no maximum.
    tables = []
    for slide in windows:
        positions = slide.positions()
        real = (positions >= 0) & (positions < slide.size)
        if not real.any(0).all():
            raise RuntimeError(
                f"max_pool: with dilation {slide.dilation}, a window steps over the whole input, "
                f"of size {image_shape(windows)}, and holds nothing but padding."
            )
        first = np.where(real, positions, slide.size).min(0)
        tables.append(positions.clip(first, np.where(real, positions, 0).max(0)))
    return window_table(tables, image_shape(windows))


@functools.lru_cache(maxsize=64)
def _sliding_sum(slide: Slide, count_padding: bool) -> tuple[Blend, Shape]:
    positions = slide.positions()
    real = (positions >= 0) & (positions < slide.size)
    counted = positions < slide.size + slide.padding if count_padding else real
    blend = Blend(positions.clip(0, slide.size - 1), real, slide.size)
    return blend, tuple(counted.sum(0).tolist())


def _adaptive_windows(size: int, steps: int) -> tuple[Array, Array]:
    """Equal shares of a dim, rounded outwards. Short ones repeat an element, marked as not real."""
    step = np.arange(steps)
    start, stop = step * size // max(steps, 1), -(-(step + 1) * size // max(steps, 1))
    positions = start + np.arange((stop - start).max(initial=1))[:, None]
    return np.minimum(positions, stop - 1), positions < stop


@functools.lru_cache(maxsize=32)
def _adaptive_table(image: Shape, output: Shape) -> Array:
    return window_table([found[0] for found in map(_adaptive_windows, image, output)], image)


@functools.lru_cache(maxsize=64)
def _adaptive_sum(size: int, steps: int) -> tuple[Blend, Shape]:
    positions, real = _adaptive_windows(size, steps)
    return Blend(positions, real, size), tuple(real.sum(0).tolist())
