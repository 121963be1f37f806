"""Copies in which the elements are mirrored, shifted or repeated."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.primitives import copy, sum_to
from ..core.tensor import Tensor
from .arguments import Sizes, integers, many_dims, one_dim, public
from .broadcasting import expand
from .gathering import index_select, index_vector
from .joining import cat
from .shapes import Shape, clone, reshape, transpose, unsqueeze
from .splitting import split_with_sizes

__all__ = ["flip", "fliplr", "flipud", "repeat_interleave", "roll", "rot90", "tile"]


@op()
def _flip(x: Array, dims: Shape) -> Array:
    return np.array(np.flip(x, dims), order="C")


@_flip.derivative("x")
def _(grad: Array, dims: Shape) -> Array:
    return _flip(grad, dims)


@public
def flip(input: Tensor, *which: Sizes, dims: Sequence[int] | None = None) -> Tensor:
    """Reverse the order of the elements along each of `dims`."""
    if not which and dims is None:
        raise TypeError("flip: the dims are missing, as in flip(x, [0]).")
    asked = integers("flip", which if dims is None else [dims])
    return _flip.apply(input, many_dims("flip", input, asked) if asked else ())


@public
def flipud(input: Tensor) -> Tensor:
    """Reverse the rows."""
    if input.ndim < 1:
        raise RuntimeError("flipud: a 0-d tensor has no rows.")
    return flip(input, 0)


@public
def fliplr(input: Tensor) -> Tensor:
    """Reverse the columns."""
    if input.ndim < 2:
        raise RuntimeError(f"fliplr: shape {input._array.shape} has no columns. Use flip(0).")
    return flip(input, 1)


@public
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by `k` right angles, from the first of `dims` towards the second."""
    count = input.ndim
    if len(dims) != 2 or len({d % count for d in dims if -count <= d < count}) != 2:
        raise RuntimeError(f"rot90: {dims} must be two different dims of shape {input.shape[:]}.")
    a, b = dims
    turned = flip(input, [(), (b,), (a, b), (a,)][k % 4])
    return labelled(transpose(turned, a, b) if k % 2 else turned, "Rot90Backward0")


@public
def roll(input: Tensor, shifts: Sizes, dims: Sizes | None = None) -> Tensor:
    """Shift along `dims`, or as if flat. What falls off one end comes back at the other."""
    steps, along = integers("roll", [shifts]), integers("roll", [() if dims is None else dims])
    if len(steps) != (len(along) or 1):
        raise RuntimeError(f"roll: needs one shift for each dim, but got {steps} for {along}.")
    if not input._array.size:
        return labelled(clone(input), "RollBackward0")
    if not along:
        return labelled(roll(reshape(input, -1), steps, 0).view(input.shape), "RollBackward0")
    for step, dim in zip(steps, along, strict=True):
        size = input.size(dim)
        input = cat(split_with_sizes(input, [size - step % size, step % size], dim)[::-1], dim)
    return labelled(input, "RollBackward0")


@op()
def _repeat(x: Array, counts: Shape) -> Array:
    return np.asarray(np.tile(x, counts), order="C")


@_repeat.derivative("x")
def _(grad: Array, shape: Shape, counts: Shape) -> Array:
    # Give the copies a dim of their own in front of each dim, and sum over those.
    sizes = (1,) * (len(counts) - len(shape)) + shape
    copies = grad.reshape([n for pair in zip(counts, sizes, strict=True) for n in pair])
    return sum_to(copies, tuple(n for size in sizes for n in (1, size))).reshape(shape)


def repeat(input: Tensor, *sizes: Sizes, repeats: Sequence[int] | None = None) -> Tensor:
    """Lay copies of the whole tensor side by side, so many along each dim."""
    counts = integers("repeat", sizes if repeats is None else repeats)
    if len(counts) < input._array.ndim or min(counts, default=0) < 0:
        raise RuntimeError(
            f"repeat: shape {input._array.shape} needs a count, 0 or more, for each of its dims, "
            f"but got {counts}. Use 1 for a dim that stays as it is."
        )
    return _repeat.apply(input, counts)


@public
def tile(input: Tensor, *sizes: Sizes, dims: Sequence[int] | None = None) -> Tensor:
    """`repeat`, where leading dims without a count stay as they are."""
    counts = integers("tile", sizes if dims is None else dims)
    return repeat(input, (1,) * (input.ndim - len(counts)) + counts)


@op()
def _runs(counts: Array) -> Array:
    """Each position, as many times as its count says."""
    if counts.size and counts.min() < 0:
        raise RuntimeError(f"repeat_interleave: cannot repeat something {counts.min()} times.")
    return np.arange(len(counts), dtype=counts.dtype).repeat(counts)


@public
def repeat_interleave(
    input: Tensor, repeats: Any = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each slice along `dim`, or each element, straight after itself."""
    if dim is None:
        input, dim = reshape(input, -1), 0
    dim = one_dim("repeat_interleave", input, dim)
    if repeats is None:
        result = _runs(index_vector("repeat_interleave", input))
    elif isinstance(repeats, Tensor):
        counts, size = index_vector("repeat_interleave", repeats), input.size(dim)
        if len(counts) not in (1, size):
            raise RuntimeError(
                f"repeat_interleave: got {len(counts)} counts for {size} slices. Give one count "
                "for each, or one for all."
            )
        result = index_select(input, dim, _runs(expand(counts, size)))
    else:
        result = _repeat_each(input, operator.index(repeats), dim)
    if output_size not in (None, result.shape[dim]):
        raise RuntimeError(
            f"repeat_interleave: output_size is {output_size}, but the counts give "
            f"{result.shape[dim]}."
        )
    return result


def _repeat_each(x: Tensor, count: int, dim: int) -> Tensor:
    if count < 0:
        raise RuntimeError(f"repeat_interleave: cannot repeat something {count} times.")
    size, before, after = x.size(dim), x._array.shape[:dim], x._array.shape[dim + 1 :]
    copies = copy.apply(expand(unsqueeze(x, dim + 1), *before, size, count, *after), "C")
    return copies.view(*before, size * count, *after)
