"""Sorting, and picking by rank.

An op finds the indices, which have no gradient; taking the values at those indices has one. NaN
counts as the largest value, and equal values stay in the order in which they came.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.op import Op, labelled, op
from ..core.tensor import Tensor
from .arguments import one_dim, public
from .blending import lerp
from .compare import isnan
from .indexing import along, take_along
from .reductions import Shape, ValuesAndIndices, in_floats, share_among_ties, values_and_indices
from .rounding import ceil, floor, round

__all__ = [
    "argsort",
    "kthvalue",
    "median",
    "mode",
    "msort",
    "nanmedian",
    "nanquantile",
    "quantile",
    "sort",
    "topk",
]


def _order(x: Array, dim: int, descending: bool) -> Array:
    if not descending:
        return x.argsort(dim, stable=True)
    backwards = along(dim, slice(None, None, -1))  # Reversed twice, ties keep their order.
    return x.shape[dim] - 1 - x[backwards].argsort(dim, stable=True)[backwards]


def _order_of_best(x: Array, dim: int, k: int, descending: bool) -> Array | None:
    """The first k of `_order`, without sorting the rest. None if a tie or NaN is at the cut."""
    at = x.shape[dim] - k if descending else k - 1
    cut = np.partition(x, at, dim)[along(dim, slice(at, at + 1))].swapaxes(dim, -1)
    rows = x.swapaxes(dim, -1)
    chosen = np.flatnonzero(~(rows < cut) if descending else ~(rows > cut) & (rows == rows))
    if len(chosen) != cut.size * k or (cut != cut).any():
        return None
    best = (chosen % x.shape[dim]).reshape(*cut.shape[:-1], k).swapaxes(dim, -1)
    return np.take_along_axis(best, _order(np.take_along_axis(x, best, dim), dim, descending), dim)


@op()
def _ranking(x: Array, dim: int, k: int, descending: bool) -> Array:
    """The indices of the first `k` elements in sorted order."""
    order = None
    if k == 1 and descending:
        order = x.argmax(dim, keepdims=True)
    elif 0 < 4 * k <= x.shape[dim] and x.size >= 1024:
        order = _order_of_best(x, dim, k, descending)
    if order is None:
        order = _order(x, dim, descending)[along(dim, slice(k))]
    return np.ascontiguousarray(order, np.int64)


def _index_of_rank(x: Array, dim: int, rank: Array) -> Array:
    """`take_along_axis(_order(x), rank)`. NumPy sorts values far faster than it finds an order."""
    value = np.take_along_axis(np.sort(x, dim), rank, dim)
    equal = (x == value) | ((x != x) & (value != value))
    smaller = (~((x >= value) | (x != x))).sum(dim, keepdims=True)
    return (equal.cumsum(dim) > rank - smaller).argmax(dim, keepdims=True).astype(np.int64)


@op()
def _kth_index(x: Array, dim: int, k: int) -> Array:
    return _index_of_rank(x, dim, np.full((1,) * x.ndim, k - 1))


@op()
def _median_index(x: Array, dim: int, skip_nan: bool) -> Array:
    count = (x == x).sum(dim, keepdims=True)  # The NaNs come after this many numbers.
    rank = np.where(skip_nan or count == x.shape[dim], np.maximum(count - 1, 0) // 2, count)
    return _index_of_rank(x, dim, rank)


@op()
def _mode_index(x: Array, dim: int) -> Array:
    order = _order(x, dim, False)
    rows = np.take_along_axis(x, order, dim).swapaxes(dim, -1)
    places = np.arange(rows.shape[-1])
    run_starts = np.maximum.accumulate(places * (rows != np.roll(rows, 1, -1)), -1)
    longest_ends = (places - run_starts).argmax(-1, keepdims=True).swapaxes(dim, -1)
    return np.take_along_axis(order, longest_ends, dim).astype(np.int64, "C")


@op(label="MedianBackward0")
def _median(x: Array, dims: Shape) -> Array:
    middle = (len(x) - 1) // 2
    return np.partition(x, middle)[middle] if (x == x).all() else x.max()


_median.derivative("x")(share_among_ties)


def _size(name: str, x: Tensor, dim: int) -> int:
    shape: Shape = x._array.shape or (1,)
    return shape[one_dim(name, x, dim)]


def _picked(
    name: str, x: Tensor, dim: int, find: Op, *options: Any, keepdim: bool = True
) -> ValuesAndIndices:
    """The elements at the indices that `find(x, dim, *options)` gives."""
    dim, rows = one_dim(name, x, dim), x if x._array.ndim else x.view(1)
    indices = find.apply(rows, dim, *options)
    if not (keepdim and rows is x):
        indices = indices.squeeze(dim)
    label = f"{name.title()}Backward{'median' in name:d}"
    return values_and_indices(name, labelled(take_along(rows, dim, indices), label), indices)


def _one_of(
    name: str, x: Tensor, dim: int, keepdim: bool, find: Op, *options: Any
) -> ValuesAndIndices:
    if not _size(name, x, dim):
        raise IndexError(f"{name}: there is nothing to choose from in dim {dim} of {x.shape}.")
    return _picked(name, x, dim, find, *options, keepdim=keepdim)


@public
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None
) -> ValuesAndIndices:
    """The values in order along `dim`, and where each came from. It is always stable."""
    result = _picked("sort", input, dim, _ranking, _size("sort", input, dim), descending)
    labelled(result.values, "SortBackward0" if stable is None else "SortBackward1")
    return result


@public
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices that would sort `input` along `dim`."""
    size, dim = _size("argsort", input, dim), one_dim("argsort", input, dim)
    if not input.ndim:
        return input.new_zeros((), dtype=dtypes.int64)
    return _ranking(input, dim, size, descending)


@public
def msort(input: Tensor) -> Tensor:
    """The values in order along the first dim."""
    return sort(input, 0).values


def _check_k(name: str, x: Tensor, k: int, dim: int, least: int) -> int:
    if not hasattr(k, "__index__"):
        raise TypeError(f"{name}: k must be a whole number, not {k!r}. Convert it with int(k).")
    if not least <= k <= _size(name, x, dim):
        raise RuntimeError(
            f"{name}: k is {k}, but dim {dim} of shape {x._array.shape} allows only {least} to "
            f"{_size(name, x, dim)}. Check the dim, or use min(k, x.size(dim))."
        )
    return int(k)


@public
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The `k` largest (or smallest) values along `dim`, best first, and their indices."""
    k = _check_k("topk", input, k, dim, least=0)
    return _picked("topk", input, dim, _ranking, k if input.ndim else 1, largest)


@public
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The k-th smallest value along `dim`, counting from 1, and its index."""
    return _one_of(
        "kthvalue", input, dim, keepdim, _kth_index, _check_k("kthvalue", input, k, dim, 1)
    )


@public
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The most frequent value along `dim` (the smallest, if several are), and its last index."""
    return _one_of("mode", input, dim, keepdim, _mode_index)


@public
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle value, or (values, indices) along a dim. Of two middles, it is the lower."""
    if dim is not None:
        return _one_of("median", input, dim, keepdim, _median_index, False)
    if not input.numel():
        return labelled(in_floats("median", input).sum() * math.nan, _median.label)
    return _median(input.reshape(-1), (0,))


@public
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The `median` of the elements that are not NaN."""
    if dim is not None:
        return _one_of("nanmedian", input, dim, keepdim, _median_index, True)
    return labelled(median(input[~isnan(input)]), "NanmedianBackward0")


@op()
def _are_fractions(q: Array, name: str) -> Array:
    if not ((q >= 0) & (q <= 1)).all():
        raise RuntimeError(f"{name}: q must be from 0 to 1, but is {q}. Divide percentages by 100.")
    return np.True_


_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda rank: rank,
    "lower": floor,
    "higher": ceil,
    "nearest": round,
    "midpoint": lambda rank: lerp(floor(rank), ceil(rank), 0.5),
}


def _quantile(
    name: str, x: Tensor, q: float | Tensor, dim: int | None, keepdim: bool, interpolation: str
) -> Tensor:
    if not isinstance(q, (Tensor, int, float, np.number)):
        raise TypeError(f"{name}: q must be a number or a tensor. For several, use tensor(q).")
    q = q.to(x.dtype) if isinstance(q, Tensor) else in_floats(name, x).new_tensor(q)
    if interpolation not in _ROUNDINGS:
        raise RuntimeError(f"{name}: interpolation must be one of {', '.join(_ROUNDINGS)}.")
    if q.ndim > 1 or not in_floats(name, x).numel():
        raise RuntimeError(
            f"{name}: needs some values, and q with at most one dim, but the shapes are "
            f"{x._array.shape} and {q._array.shape}."
        )
    _are_fractions(q, name)
    dims = range(x.ndim) if dim is None else [one_dim(name, x, dim)]
    shape = [1 if d in dims else n for d, n in enumerate(x.shape) if keepdim or d not in dims]
    rows = x if dim is None or not x.ndim else x.movedim(dim, -1)
    rows = sort(rows.reshape(math.prod(shape), -1)).values
    last = (~isnan(rows)).sum(1, keepdim=True) - 1
    rank = q * last.clamp(min=0).to(q.dtype)
    if name == "quantile":  # One NaN spoils its row, and is sorted to the end of it.
        rank = rank.where(last == rows.shape[1] - 1, rows.shape[1] - 1)
    rank = _ROUNDINGS[interpolation](rank)
    result = take_along(rows, 1, rank.long())
    if interpolation in ("linear", "midpoint"):
        result = lerp(result, take_along(rows, 1, rank.ceil().long()), rank.frac())
    result = result.T.reshape((*q.shape, *shape)).clone()
    return labelled(result, "SqueezeBackward4")


@public
def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value below which the fraction `q` of the elements lie. Several q's add a first dim."""
    return _quantile("quantile", input, q, dim, keepdim, interpolation)


@public
def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The `quantile` of the elements that are not NaN."""
    return _quantile("nanquantile", input, q, dim, keepdim, interpolation)
