"""Joining tensors together."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.op import op
from ..core.promotion import promote_types
from ..core.tensor import Tensor
from .arguments import one_dim, public, require_tensors
from .broadcasting import expand
from .indexing import along
from .shapes import Shape, reshape, unsqueeze

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "cartesian_prod",
    "cat",
    "column_stack",
    "combinations",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "meshgrid",
    "row_stack",
    "stack",
    "vstack",
]


@op()
def _cat(dim: int, bounds: tuple[int, ...], *parts: Array) -> Array:
    return np.asarray(np.concatenate(parts, dim), order="C")


@_cat.derivative("parts")
def _(grad: Array, dim: int, bounds: tuple[int, ...], position: int) -> Array:
    return grad[along(dim, slice(bounds[position], bounds[position + 1]))]


def cat(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors end to end along a dim that they already have."""
    tensors = _same_dtype("cat", tensors)
    shapes = tuple([x._array.shape for x in tensors])
    if () in shapes:
        raise RuntimeError("cat: a 0-d tensor has no dim to join along. Use stack.")
    # `tensor([])` joins with anything, so that a result can be grown from it.
    model = max(tensors, key=lambda x: x.shape != (0,)) if (0,) in shapes else tensors[0]
    dim = one_dim("cat", model, dim if axis is None else axis)
    if (0,) in shapes and model.ndim > 1:
        empty = (*model.shape[:dim], 0, *model.shape[dim + 1 :])
        return cat([x.view(empty) if x.shape == (0,) else x for x in tensors], dim)
    return _cat.apply(dim, _bounds(shapes, dim), *tensors)


@functools.lru_cache(maxsize=32)
def _bounds(shapes: tuple[Shape, ...], dim: int) -> Shape:
    """Where along `dim` each part begins, and where the last ends."""
    first, *others = dict.fromkeys(shapes)
    for shape in others:
        if len(shape) != len(first) or shape != (*first[:dim], shape[dim], *first[dim + 1 :]):
            raise RuntimeError(
                f"cat: shapes {first} and {shape} must be equal except in dim {dim}. "
                "Join along another dim, or reshape one of them."
            )
    return tuple(itertools.accumulate([shape[dim] for shape in shapes], initial=0))


concat = concatenate = cat


@op()
def _stack(dim: int, *parts: Array) -> Array:
    if dim == 0:
        return np.array(parts, order="C")
    new_dim = along(dim, None)
    return _cat.forward(dim, (), *[x[new_dim] for x in parts])


@_stack.derivative("parts")
def _(grad: Array, dim: int, position: int) -> Array:
    return grad[along(dim, position)]


def stack(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors of one shape along a new dim."""
    tensors = _same_dtype("stack", tensors)
    dim = one_dim("stack", tensors[0], dim if axis is None else axis, extra=1)
    first = tensors[0]._array.shape
    for i, x in enumerate(tensors):
        if x._array.shape != first:
            raise RuntimeError(
                f"stack: all shapes must be equal, but tensor 0 has {first} and "
                f"tensor {i} has {x._array.shape}. Pad them to one size, or use cat."
            )
    return _stack.apply(dim, *tensors)


def _same_dtype(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name}: expected a list of tensors, as in {name}([a, b]).")
    if not tensors:
        raise (ValueError if name == "cat" else RuntimeError)(f"{name}: the list is empty.")
    first = tensors[0]._array.dtype if isinstance(tensors[0], Tensor) else None
    for x in tensors:
        if not isinstance(x, Tensor) or x._array.dtype is not first:
            break
    else:
        return tensors
    require_tensors(name, *tensors)
    dtype = functools.reduce(promote_types, [x.dtype for x in tensors])
    return [x.to(dtype) for x in tensors]


def _listed(name: str, given: Sequence[Any]) -> Sequence[Tensor]:
    """Reads both `f(a, b)` and `f([a, b])`."""
    tensors = given[0] if len(given) == 1 and isinstance(given[0], (tuple, list)) else given
    require_tensors(name, *tensors)
    return tensors


def _at_least(count: int, given: Sequence[Any]) -> Any:
    def widened(x: Tensor) -> Tensor:
        if not x.ndim:
            return x.view([1] * count)
        while x.ndim < count:
            x = unsqueeze(x, 2 if x.ndim == 2 else 0)  # A vector becomes a row; depth goes last.
        return x

    results = tuple(map(widened, _listed(f"atleast_{count}d", given)))
    return results[0] if len(given) == 1 and isinstance(given[0], Tensor) else results


def atleast_1d(*tensors: Any) -> Any:
    """Each tensor, as a vector if it is 0-d."""
    return _at_least(1, tensors)


def atleast_2d(*tensors: Any) -> Any:
    """Each tensor, as a row if it has fewer than two dims."""
    return _at_least(2, tensors)


def atleast_3d(*tensors: Any) -> Any:
    """`atleast_2d`, with a last dim of size 1 added to a matrix."""
    return _at_least(3, tensors)


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join side by side: vectors end to end, and anything else along dim 1."""
    parts = atleast_1d(_same_dtype("hstack", tensors))
    return cat(parts, int(parts[0].ndim > 1))


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join one below the other, with vectors as rows."""
    return cat(atleast_2d(_same_dtype("vstack", tensors)))


row_stack = vstack


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the third dim, as the colours of an image."""
    return cat(atleast_3d(_same_dtype("dstack", tensors)), 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join side by side, with vectors as columns."""
    parts = _same_dtype("column_stack", tensors)
    return cat([x if x.ndim > 1 else reshape(x, x.numel(), 1) for x in parts], 1)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """The coordinates of a grid, from one vector for each dim. "xy" swaps the first two dims."""
    vectors = _listed("meshgrid", tensors)
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: indexing is 'ij' or 'xy', not {indexing!r}.")
    if len({x.dtype for x in vectors}) != 1 or any(x.ndim > 1 for x in vectors):
        found = [(x._array.shape, x.dtype) for x in vectors]
        raise RuntimeError(f"meshgrid: needs vectors of one dtype, but got {found}.")
    dims = list(range(len(vectors)))
    if indexing == "xy":
        dims[:2] = dims[:2][::-1]
    size = [vectors[d].numel() for d in dims]
    return tuple(
        expand(reshape(x, [n if d == dim else 1 for d, n in enumerate(size)]), size)
        for x, dim in zip(vectors, dims, strict=True)
    )


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Every way to choose one element from each vector, one way to a row."""
    grids = meshgrid(*tensors)
    return tensors[0] if len(grids) == 1 else stack([reshape(x, -1) for x in grids], 1)


@public
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Every way to choose `r` elements of a vector, one way to a row."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(f"combinations: cannot choose {r} from shape {input._array.shape}.")
    ways = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    chosen = np.array(list(ways(range(len(input)), r)), np.int64)
    return input[chosen.reshape(-1, r)] if r else input.new_empty(0)
