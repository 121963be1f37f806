"""Ops that read whole numbers as rows of a table or as classes, and so must check their range."""

import math
from typing import Any

import numpy as np

from ..core.graph import Array, Patch
from ..core.op import op
from ..core.primitives import cast
from ..core.tensor import raw
from ..kernels import add_at, bounds
from .compare import only_where


def outside(index: Array, count: int) -> int | None:
    """An element of `index` that is not in `range(count)`, if there is one."""
    if not index.size:
        return None
    low, high = bounds(index)
    return int(low) if low < 0 else int(high) if high >= count else None


@op()
def embedding(table: Array, index: Any, padding_idx: int | None, by_frequency: bool) -> Array:
    """`table[index]`. The two options change only the gradient."""
    if (wrong := outside(index, len(table))) is not None:
        fix = (
            "To mark padding, give it a row of its own and pass padding_idx."
            if wrong < 0
            else f"Make num_embeddings at least {wrong + 1}, or check how tokens are numbered."
        )
        raise IndexError(
            f"embedding: index {wrong} is out of range for a vocabulary of size {len(table)}, "
            f"which has indices 0 to {len(table) - 1}. {fix}"
        )
    return table.take(index, 0)


@embedding.derivative("table")
def _(
    grad: Array, index: Any, shape: tuple[int, int], padding_idx: int | None, by_frequency: bool
) -> Array:
    if padding_idx is not None:
        grad = only_where(grad, (index != padding_idx)[..., None])
    if by_frequency:
        grad = grad / cast(occurrences(index), raw(grad).dtype)[..., None]
    if 4 * math.prod(index.shape) < shape[0]:  # Few rows were read, so touch only those.
        return Patch(grad, (index,))
    return add_rows(grad, index, shape[0])


@op()
def add_rows(rows: Array, index: Any, count: int) -> Array:
    """A table of `count` rows, in which row i is the sum of `rows[index == i]`."""
    table = np.zeros((count, rows.shape[-1]), rows.dtype)
    add_at(table, (index,), np.ascontiguousarray(rows))
    return table


@add_rows.derivative("rows")
def _(grad: Array, index: Any) -> Array:
    return embedding(grad, index, None, False)


@op()
def occurrences(index: Any) -> Array:
    """For each element, how many have its value."""
    return np.bincount(index.ravel())[index]


@op()
def one_hot(labels: Any, classes: int) -> Array:
    """A new last dim that holds 1 at each label and 0 elsewhere. -1 classes means just enough."""
    if classes == -1 and not labels.size:
        raise RuntimeError("one_hot: there are no labels to count classes from. Pass num_classes.")
    classes = max(int(labels.max()), 0) + 1 if classes == -1 else classes
    if (wrong := outside(labels, classes)) is not None:
        raise RuntimeError(
            f"one_hot: label {wrong} is out of range for {classes} classes. "
            f"Number the classes from 0 to {classes - 1}, or check num_classes."
        )
    out = np.zeros((*labels.shape, classes), np.int64)
    out.ravel()[np.arange(labels.size) * classes + labels.ravel()] = 1
    return out


@op()
def bag_numbers(offsets: Any, length: int) -> Array:
    """For each of `length` positions, which bag it is in, given where each bag starts."""
    sizes = np.diff(offsets, append=length)
    if offsets[:1].any() or (sizes < 0).any() or sizes.sum() != length:
        raise RuntimeError(
            f"embedding_bag: offsets must start at 0 and rise to at most {length}, the number of "
            f"indices, but they are {offsets}. Each is the sum of the lengths of the bags before."
        )
    return np.arange(len(offsets)).repeat(sizes)


@op()
def argmax_in_bags(rows: Array, bags: Any, count: int) -> Array:
    """For each bag and column, the first row with the largest value; `len(rows)` if it is empty."""
    length, width = rows.shape
    places = (bags[:, None] * width + np.arange(width)).ravel()
    values, largest = rows.ravel(), np.full(count * width, -np.inf, rows.dtype)
    np.maximum.at(largest, places, values)
    winners = np.flatnonzero((values == largest[places]) | (values != values))
    first = np.full(count * width, length)
    np.minimum.at(first, places[winners], winners // max(width, 1))
    return first.reshape(count, width)
