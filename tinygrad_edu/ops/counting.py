"""Counting and searching: distinct values, histograms, and places in a sorted row.

None of these has a gradient.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import as_operand, common, result_type
from ..core.tensor import Tensor, wrap
from ..watching import numbers_of
from .arguments import Number, Operand, one_dim, public, require_tensors
from .creation import linspace, tensor
from .indexing import take_along
from .reductions import in_floats
from .results import named_results

__all__ = [
    "bincount",
    "bucketize",
    "histc",
    "histogram",
    "isin",
    "searchsorted",
    "unique",
    "unique_consecutive",
]


def _runs(name: str, x: Tensor, dim: int | None, sort: bool, inverse: bool, counts: bool) -> Any:
    """One of each run of equal elements (or equal slices along `dim`), after sorting if asked."""
    if dim is not None and not x.ndim:
        raise IndexError(f"{name}: a 0-d tensor has no dim {dim}. Leave dim out.")
    axis = 0 if dim is None else one_dim(name, x, dim)
    items = numbers_of(x).ravel() if dim is None else np.moveaxis(numbers_of(x), axis, 0)
    rows = items.reshape(len(items), math.prod(items.shape[1:]))
    order: Any = slice(None)
    if sort and dim is None and not inverse:
        items = np.sort(items)  # Much quicker than finding the order.
        rows = items[:, None]
    elif sort and rows.size:
        order = items.argsort() if dim is None else np.lexsort(rows.T[::-1])
    rows, is_new = rows[order], np.ones(len(rows), bool)
    is_new[1:] = (rows[1:] != rows[:-1]).any(1)
    results = [np.ascontiguousarray(np.moveaxis(items[order][is_new], 0, axis))]
    if inverse:
        groups = np.empty(len(rows), np.int64)
        groups[order] = is_new.cumsum() - 1
        results.append(groups.reshape(x.shape) if dim is None else groups)
    if counts:
        results.append(np.diff(np.flatnonzero(is_new), append=len(rows)).astype(np.int64))
    return tuple(map(wrap, results)) if inverse or counts else wrap(results[0])


@public
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values in order; if asked, also which one each element is, and their counts."""
    return _runs("unique", input, dim, True, return_inverse, return_counts)


@public
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Like `unique`, but it merges only equal neighbours, and does not sort."""
    return _runs("unique_consecutive", input, dim, False, return_inverse, return_counts)


@public
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2... occurs, or the sum of its `weights`."""
    x = numbers_of(input)
    if x.ndim != 1 or (x.size and (x.dtype.kind not in "iu" or x.min() < 0)) or minlength < 0:
        error = NotImplementedError if x.dtype.kind not in "iu" else RuntimeError
        raise error(
            f"bincount: needs a vector of integers and a minlength, none negative, but got "
            f"{input.dtype} of shape {x.shape}. Try .flatten().long(), or histc for floats."
        )
    if weights is not None and weights.shape != x.shape:
        raise RuntimeError(
            f"bincount: got weights of shape {weights._array.shape} for {len(x)} values."
        )
    if weights is None or not x.size:
        return wrap(np.bincount(x.astype(np.intp, copy=False), None, minlength).astype(np.int64))
    totals = wrap(np.bincount(x, numbers_of(weights), minlength))
    return totals.float() if weights.dtype is dtypes.float32 else totals


def _span(
    name: str, x: Array, bins: int, given: Sequence[Number] | None, margin: float
) -> tuple[float, float]:
    """The outer edges of a histogram: those given, or the data's. A single point gets a margin."""
    low, high = given if given is not None else (x.min(), x.max()) if x.size else (0, 1)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high and bins > 0):
        raise RuntimeError(
            f"{name}: cannot divide the range from {low} to {high} into {bins} bins. It must be "
            "finite and rise, and there must be at least one bin."
        )
    return (float(low), float(high)) if low < high else (float(low) - margin, float(high) + margin)


@public
def histc(input: Tensor, bins: int = 100, min: Number = 0, max: Number = 0) -> Tensor:
    """The counts in `bins` equal bins from `min` to `max`, or by default over all the data."""
    x = numbers_of(in_floats("histc", input)).ravel()
    low, high = _span("histc", x, bins, None if min == max and x.size else (min, max), margin=1)
    inside = x[(x >= low) & (x <= high)].astype(np.promote_types(x.dtype, np.float32))
    low, high = inside.dtype.type(low), inside.dtype.type(high)
    places = ((inside - low) * bins / (high - low)).astype(np.intp).clip(max=bins - 1)
    return wrap(np.bincount(places, minlength=bins)).to(input.dtype)


@public
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Any:
    """(hist, bin_edges). `bins` is a count or the edges. The last bin includes its right edge."""
    x = numbers_of(in_floats("histogram", input)).ravel()
    if not isinstance(bins, Tensor):
        edges = linspace(*_span("histogram", x, bins, range, 0.5), bins + 1, dtype=input.dtype)
    elif bins.ndim != 1 or len(bins) < 2 or range is not None:
        raise RuntimeError("histogram: give a vector of two or more edges, or a count and a range.")
    else:
        edges = bins.detach().clone()
    if weight is not None and weight.numel() != x.size:
        raise RuntimeError(f"histogram: got {weight.numel()} weights for {x.size} values.")
    cuts = numbers_of(edges)
    inside = (x >= cuts[0]) & (x <= cuts[-1])
    weights = None if weight is None else numbers_of(weight).ravel()[inside]
    counts = np.bincount(cuts[1:-1].searchsorted(x[inside], "right"), weights, len(cuts) - 1)
    hist = wrap(counts).to(input.dtype)
    if density:
        hist = hist / hist.sum() / edges.diff()
    return named_results("histogram", hist=hist, bin_edges=edges)


@op(promote=common)
def _searchsorted(rows: Array, x: Array, right: bool) -> Array:
    if rows.ndim == 1:
        return rows.searchsorted(x, "right" if right else "left").astype(np.int64, "C")
    size, passed = rows.shape[-1], np.zeros(x.shape, np.int64)
    for bit in reversed(range(size.bit_length())):  # A binary search of all the rows at once.
        further = np.minimum(passed + (1 << bit), size)
        probe = np.take_along_axis(rows, further - 1, -1)
        passed = np.where(probe > x if right else probe >= x, passed, further)
    return passed


@public
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in its sorted row: before its equals, unless `right`."""
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError("searchsorted: side must be 'left' or 'right', and agree with right=.")
    rows, x = sorted_sequence, _beside("searchsorted", input, sorted_sequence)
    if rows.ndim != 1 and not (rows.ndim == x.ndim > 0 and rows.shape[:-1] == x.shape[:-1]):
        raise RuntimeError(
            f"searchsorted: needs one sorted vector, or one sorted row for each row of values, "
            f"but the shapes are {rows._array.shape} and {x._array.shape}."
        )
    if sorter is not None:
        rows = take_along(rows, rows.ndim - 1, sorter)
    places = _searchsorted(rows, x, right or side == "right")
    return places.int() if out_int32 else places


def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """The number of the bucket that each value falls in, between rising `boundaries`."""
    require_tensors("bucketize", boundaries)
    if boundaries.ndim != 1:
        raise RuntimeError(f"bucketize: the boundaries must be a vector, not {boundaries.shape}.")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def _beside(name: str, x: Operand, other: Operand) -> Tensor:
    """`x` as a tensor. A number takes the dtype in which it will be compared with `other`."""
    x = as_operand(name, x)
    return x if isinstance(x, Tensor) else tensor(x, dtype=result_type(x, other))


@op(promote=common)
def _isin(x: Array, allowed: Array, invert: bool) -> Array:
    return np.isin(x, allowed, invert=invert)


def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Where an element is one of `test_elements`."""
    return _isin(elements, test_elements, invert)
