"""Rearranging elements. These give views, and each derivative is the opposite rearrangement."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.primitives import copy
from ..core.tensor import Tensor
from .arguments import (
    Dims,
    Sizes,
    every_dim,
    integers,
    many_dims,
    one_dim,
    public,
)
from .memory import keeps_order, memory_format, reinterpret

__all__ = [
    "clone",
    "flatten",
    "moveaxis",
    "movedim",
    "numel",
    "permute",
    "ravel",
    "reshape",
    "squeeze",
    "swapaxes",
    "swapdims",
    "t",
    "transpose",
    "unflatten",
    "unsqueeze",
]

Shape = tuple[int, ...]


@op(label="ViewBackward0")
def _view(x: Array, size: Shape) -> Array:
    return np.reshape(x, size, copy=False) if not x.flags.c_contiguous else x.reshape(size)


@_view.derivative("x")
def _(grad: Array, shape: Shape) -> Array:
    return grad.reshape(shape)


@_view.write_back
def _(parent: Tensor, changed: Tensor, size: Shape) -> Tensor:
    return changed.reshape(parent.shape)


@_view.on_error
def _(x: Array, size: Shape) -> RuntimeError:
    return RuntimeError(
        f"view: the elements of this tensor (shape {x.shape}) are not in order in memory, as after "
        f"a transpose, so it cannot be viewed as {size}. Use reshape, which copies if it must."
    )


@op()
def _permute(x: Array, dims: Shape) -> Array:
    return x.transpose(dims)


@_permute.derivative("x")
def _(grad: Array, dims: Shape) -> Array:
    return _permute(grad, _inverse(dims))


@_permute.write_back
def _(parent: Tensor, changed: Tensor, dims: Shape) -> Tensor:
    return _permute(changed, _inverse(dims))


@functools.lru_cache(maxsize=1024)
def _inverse(dims: Shape) -> Shape:
    return tuple(map(dims.index, range(len(dims))))


@functools.lru_cache(maxsize=1024)
def _fitted(name: str, old: Shape, sizes: Shape) -> Shape:
    """The new shape, with a -1 worked out."""
    count, known = math.prod(old), math.prod(sizes)
    if sizes.count(-1) == 1 and known < 0 and count % known == 0 and min(sizes) == -1:
        return tuple([count // -known if size == -1 else size for size in sizes])
    if count == known == 0 and sizes.count(-1) == 1:
        raise RuntimeError(
            f"{name}: the -1 in {sizes} is ambiguous. Shape {old} has no elements, and beside a 0 "
            "any size would fit. Write the size out, or check why the tensor is empty."
        )
    if known != count or (sizes and min(sizes) < 0):
        raise RuntimeError(
            f"{name}: shape {old} has {count} elements, which cannot be arranged as "
            f"{sizes}. The sizes must multiply to {count}; one of them may be -1."
        )
    return sizes


def view(
    input: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: Any = None
) -> Tensor:
    """The same memory in another shape, or read as another dtype."""
    if dtype is not None or (sizes and type(sizes[0]) is dtypes.dtype):
        return reinterpret(input, dtype or sizes[0])
    asked = integers("view", sizes if size is None else size)
    return _view.apply(input, _fitted("view", input._array.shape, asked))


@public
def reshape(input: Tensor, *sizes: Sizes, shape: Sequence[int] | None = None) -> Tensor:
    """The same elements in another shape: a view if that is possible, and otherwise a copy."""
    asked = integers("reshape", sizes if shape is None else shape)
    return reshaped(input, _fitted("reshape", input._array.shape, asked))


def reshaped(input: Tensor, size: Shape) -> Tensor:
    """`reshape`, to a size that is known to fit."""
    try:
        return _view.apply(input, size)
    except RuntimeError:
        return labelled(_view.apply(contiguous(input), size), "UnsafeViewBackward0")


@public
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dims from `start_dim` to `end_dim` into one."""
    first, last = one_dim("flatten", input, start_dim), one_dim("flatten", input, end_dim)
    if first > last:
        raise RuntimeError(f"flatten: start_dim ({start_dim}) comes after end_dim ({end_dim}).")
    shape = input._array.shape
    if first == last and shape:
        return input
    return reshaped(input, (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))


@public
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dim into several. One of the `sizes` may be -1."""
    dim, shape = one_dim("unflatten", input, dim), input._array.shape
    if not shape or not len(sizes):
        raise RuntimeError(f"unflatten: needs a dim and its new sizes, but got {shape}, {sizes}.")
    parts = _fitted("unflatten", shape[dim : dim + 1], integers("unflatten", sizes))
    return _view.apply(input, (*shape[:dim], *parts, *shape[dim + 1 :]))


@public
def ravel(input: Tensor) -> Tensor:
    """All the elements as one contiguous vector."""
    return view(contiguous(input), input._array.size)


@public
def squeeze(input: Tensor, dim: Dims = None, *more: int) -> Tensor:
    """Remove dims of size 1: all of them, or those among `dim`."""
    dims = () if dim in ((), []) else many_dims("squeeze", input, (dim, *more) if more else dim)  # type: ignore[arg-type]
    variant = "0" if dim is None else "1" if isinstance(dim, int) else "2"
    result = _view.apply(input, _squeezed(input._array.shape, dims))
    return labelled(result, "SqueezeBackward" + variant)


@functools.lru_cache(maxsize=1024)
def _squeezed(shape: Shape, dims: Shape) -> Shape:
    return tuple([n for d, n in enumerate(shape) if n != 1 or d not in dims])


@public
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dim of size 1."""
    at, shape = one_dim("unsqueeze", input, dim, extra=1), input._array.shape
    return labelled(_view.apply(input, (*shape[:at], 1, *shape[at:])), "UnsqueezeBackward0")


@public
def permute(input: Tensor, *order: Sizes, dims: Sequence[int] | None = None) -> Tensor:
    """Put the dims in the given order."""
    asked = integers("permute", order if dims is None else dims)
    every = every_dim(input._array.ndim)
    if tuple(sorted(asked)) == every:
        return _permute.apply(input, asked)
    dims = tuple([one_dim("permute", input, d) for d in asked])
    if tuple(sorted(dims)) != every:
        raise RuntimeError(
            f"permute: {asked} must name each dim of shape {input._array.shape} exactly once."
        )
    return _permute.apply(input, dims)


@public
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dims."""
    a, b = one_dim("transpose", input, dim0), one_dim("transpose", input, dim1)
    return labelled(_permute.apply(input, _swapped(input._array.ndim, a, b)), "TransposeBackward0")


@functools.cache
def _swapped(count: int, a: int, b: int) -> Shape:
    return tuple([b if d == a else a if d == b else d for d in range(count)])


swapdims = transpose


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """NumPy's name for `transpose`."""
    return transpose(input, axis0, axis1)


@public
def movedim(input: Tensor, source: Sizes, destination: Sizes) -> Tensor:
    """Move dims to new places. The others keep their order."""
    old, new = (
        [one_dim("movedim", input, d) for d in integers("movedim", [dims])]
        for dims in (source, destination)
    )
    if not len(set(old)) == len(old) == len(new) == len(set(new)):
        raise RuntimeError(
            f"movedim: {source} and {destination} must name equally many dims, each of them once."
        )
    moved, others = dict(zip(new, old, strict=True)), (d for d in range(input.ndim) if d not in old)
    order = [moved[d] if d in moved else next(others) for d in range(input.ndim)]
    return _permute.apply(input, tuple(order))


moveaxis = movedim


@public
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if input._array.ndim > 2:
        raise RuntimeError(
            f"t: shape {input._array.shape} has more than two dims. Use transpose(dim0, dim1)."
        )
    return labelled(reverse_dims(input), "TBackward0")


def reverse_dims(input: Tensor) -> Tensor:
    """The dims in the opposite order: for a matrix, its transpose."""
    return _permute.apply(input, every_dim(input._array.ndim)[::-1])


def transpose_matrices(input: Tensor) -> Tensor:
    """The last two dims swapped."""
    if input._array.ndim < 2:
        raise RuntimeError(f"mT: needs at least two dims, but the shape is {input._array.shape}.")
    return transpose(input, -2, -1)


@public
def numel(input: Tensor) -> int:
    """The number of elements."""
    return input._array.size


@public
def clone(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """A copy with its own memory, through which gradients still flow."""
    same_order = memory_format is None or keeps_order("clone", memory_format)
    return copy.apply(input, kernels.layout(input._array) if same_order else "C")


def contiguous(input: Tensor, memory_format: memory_format | None = None) -> Tensor:
    """The tensor itself if its elements are in order in memory, and otherwise such a copy."""
    if memory_format is not None:
        keeps_order("contiguous", memory_format)
    return input if input._array.flags.c_contiguous else copy.apply(input, "C")
