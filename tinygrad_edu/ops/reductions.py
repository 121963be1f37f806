"""Reductions: many elements become one, so the gradient spreads from one back over many."""

import functools
import math
from typing import Any, NamedTuple, overload

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.graph import Array
from ..core.op import Op, labelled, op
from ..core.primitives import broadcast, cast, sum_to
from ..core.promotion import common
from ..core.tensor import Tensor, raw
from .arguments import Dims, many_dims, one_dim, public
from .compare import maximum, minimum, only_where
from .indexing import take_along
from .results import named_results

__all__ = ["all", "amax", "amin", "aminmax", "any", "argmax", "argmin", "max", "mean", "min", "sum"]

Shape = tuple[int, ...]


@functools.lru_cache(maxsize=1024)
def reduced(shape: Shape, dims: Shape, keepdim: bool) -> Shape:
    """What is left of `shape` after reducing `dims`."""
    return tuple(1 if d in dims else n for d, n in enumerate(shape) if keepdim or d not in dims)


@functools.lru_cache(maxsize=1024)
def spanned(shape: Shape, dims: Shape) -> int:
    """How many elements go into each one of the result."""
    return math.prod([shape[d] for d in dims])


def realign(result: Array, shape: Shape, dims: Shape) -> Array:
    """Put the reduced dims back with size 1, so that `result` broadcasts against the input."""
    return result.reshape(reduced(shape, dims, True)) if result.ndim else result


def in_floats(name: str, x: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    """`x` as `dtype`, if one is given, for an op that makes no sense on integers."""
    x = x if dtype is None else x.to(dtype)
    if x._array.dtype.kind != "f":
        raise RuntimeError(f"{name}: needs floats, but got {x.dtype}. Convert it with .float().")
    return x


def widened(x: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """`x` in the dtype for a sum or product: unless one is given, int64 for integers and bools."""
    return x if dtype is None and x._array.dtype.kind == "f" else x.to(dtype or dtypes.int64)


@op(promote=common)
def _sum(x: Array, dims: Shape, keepdim: bool) -> Array:
    size = reduced(x.shape, dims, keepdim)
    if keepdim or not dims or dims[-1] < len(dims):  # Then `size` already lines up with x's shape.
        return kernels.sum_to(x, size)
    return kernels.sum_to(x, reduced(x.shape, dims, True)).reshape(size)


@_sum.derivative("x")
def _(grad: Array, shape: Shape, dims: Shape) -> Array:
    return broadcast(realign(grad, shape, dims), shape)


@op(promote=common)
def _mean(x: Array, dims: Shape, keepdim: bool) -> Array:
    return _sum.forward(x, dims, keepdim) / spanned(x.shape, dims)


@_mean.derivative("x")
def _(grad: Array, shape: Shape, dims: Shape) -> Array:
    return broadcast(realign(grad, shape, dims) / spanned(shape, dims), shape)


@op(promote=common)
def _amax(x: Array, dims: Shape, keepdim: bool) -> Array:
    return kernels.reduce(np.maximum, x, dims, keepdim)


@op(promote=common)
def _amin(x: Array, dims: Shape, keepdim: bool) -> Array:
    return kernels.reduce(np.minimum, x, dims, keepdim)


@_amax.derivative("x")
@_amin.derivative("x")
def share_among_ties(grad: Array, x: Array, out: Array, shape: Shape, dims: Shape) -> Array:
    winners = (x == realign(out, shape, dims)) | (x != x)  # NaN wins, and equals nothing.
    ties = sum_to(cast(winners, raw(x).dtype), reduced(shape, dims, True))
    return only_where(realign(grad, shape, dims) / ties, winners)


@op()
def _argmax(x: Array, dim: int | None, keepdim: bool) -> Array:
    return np.asarray(x.argmax(dim, keepdims=keepdim), np.int64, order="C")


@op()
def _argmin(x: Array, dim: int | None, keepdim: bool) -> Array:
    return np.asarray(x.argmin(dim, keepdims=keepdim), np.int64, order="C")


@op()
def _all(x: Array, dims: Shape, keepdim: bool) -> Array:
    return _as_mask(x.all(dims, keepdims=keepdim), x)


@op()
def _any(x: Array, dims: Shape, keepdim: bool) -> Array:
    return _as_mask(x.any(dims, keepdims=keepdim), x)


def _as_mask(result: Array, x: Array) -> Array:
    return result.astype(np.uint8) if x.dtype == np.uint8 else result  # PyTorch's old mask type.


@public
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The sum over `dim`, or of everything. Integers and bools are summed as int64."""
    result = _sum.apply(widened(input, dtype), many_dims("sum", input, dim), keepdim)
    return result if dim is None else labelled(result, "SumBackward1")


@public
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The average over `dim`, or of everything."""
    result = _mean.apply(in_floats("mean", input, dtype), many_dims("mean", input, dim), keepdim)
    return result if dim is None else labelled(result, "MeanBackward1")


@public
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true."""
    return _all.apply(input, many_dims("all", input, dim), keepdim)


@public
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element is true."""
    return _any.apply(input, many_dims("any", input, dim), keepdim)


@public
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest value over `dim`. Ties share the gradient."""
    return _amax.apply(input, _occupied_dims("amax", input, dim), keepdim)


@public
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest value over `dim`. Ties share the gradient."""
    return _amin.apply(input, _occupied_dims("amin", input, dim), keepdim)


@public
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Any:
    """(min, max) along `dim`, or of everything."""
    dims = _occupied_dims("aminmax", input, dim)
    low, high = (labelled(f(input, dims, keepdim), "AminmaxBackward0") for f in (_amin, _amax))
    return named_results("aminmax", min=low, max=high)


@public
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest value along `dim`, or in the flattened tensor."""
    return _position(_argmax, "argmax", input, dim, keepdim)


@public
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest value along `dim`, or in the flattened tensor."""
    return _position(_argmin, "argmin", input, dim, keepdim)


def _position(find: Op, name: str, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    dims = _occupied_dims(name, x, None if dim is None else one_dim(name, x, dim))
    return find.apply(x, dims[0] if dims and dim is not None else None, keepdim)


def _occupied_dims(name: str, x: Tensor, dim: Dims) -> Shape:
    dims = many_dims(name, x, dim)
    if not x._array.size and 0 in [x._array.shape[d] for d in dims]:
        error = RuntimeError if dim is None and "arg" not in name else IndexError
        raise error(f"{name}: there is nothing to choose from, as the shape is {x._array.shape}.")
    return dims


class ValuesAndIndices(NamedTuple):
    """What `max(x, dim)` and its relatives return."""

    values: Tensor
    indices: Tensor


def values_and_indices(name: str, values: Tensor, indices: Tensor) -> ValuesAndIndices:
    result: ValuesAndIndices = named_results(name, values=values, indices=indices)
    return result


def _along(find: Op, name: str, x: Tensor, dim: int, keepdim: bool) -> ValuesAndIndices:
    indices = _position(find, name, x, dim, keepdim)
    values = take_along(x, one_dim(name, x, dim), indices) if x._array.ndim else x.clone()
    return values_and_indices(name, labelled(values, f"{name.title()}Backward0"), indices)


@overload
def max(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@public
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The largest element; or (values, indices) along a dim; or the `maximum` of two tensors."""
    if isinstance(dim, Tensor) or other is not None:
        return maximum(input, dim if other is None else other)
    if dim is None:
        return labelled(
            _amax.apply(input, _occupied_dims("max", input, None), keepdim), "MaxBackward1"
        )
    return _along(_argmax, "max", input, dim, keepdim)


@overload
def min(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@public
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The smallest element; or (values, indices) along a dim; or the `minimum` of two tensors."""
    if isinstance(dim, Tensor) or other is not None:
        return minimum(input, dim if other is None else other)
    if dim is None:
        return labelled(
            _amin.apply(input, _occupied_dims("min", input, None), keepdim), "MinBackward1"
        )
    return _along(_argmin, "min", input, dim, keepdim)
