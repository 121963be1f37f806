"""Taking tensors apart. Every part is a view, and sends back a gradient of only its own size."""

import itertools
import operator
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.graph import Array, Patch
from ..core.op import labelled, op
from ..core.primitives import put
from ..core.tensor import Tensor
from .arguments import integers, one_dim, public
from .indexing import ALL, Key, along, pick

__all__ = [
    "chunk",
    "dsplit",
    "hsplit",
    "narrow",
    "narrow_copy",
    "select",
    "split",
    "split_with_sizes",
    "tensor_split",
    "unbind",
    "vsplit",
]

Parts = tuple[Tensor, ...]


def _dim_to_cut(name: str, x: Tensor, dim: int, error: type[Exception] = RuntimeError) -> int:
    if not x._array.ndim:
        raise error(f"{name}: a 0-d tensor has no dim to take apart.")
    return one_dim(name, x, dim)


def _cut(x: Tensor, dim: int, bounds: Iterable[int], label: str) -> Parts:
    """The parts between each bound and the next."""
    keys = [along(dim, slice(*ends)) for ends in itertools.pairwise(bounds)]
    return tuple([labelled(pick.apply(x, *key), label) for key in keys])


@public
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The slice at `index` along `dim`, which it then lacks."""
    return input[along(_dim_to_cut("select", input, dim, IndexError), operator.index(index))]


@public
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """The `length` slices along `dim` that begin at `start`."""
    dim, (first, count) = _dim_to_cut("narrow", input, dim), integers("narrow", [start, length])
    size = input._array.shape[dim]
    if not -size <= first <= size:
        raise IndexError(f"narrow: start {first} is outside dim {dim}, of size {size}.")
    first += size if first < 0 else 0
    if not 0 <= count <= size - first:
        raise RuntimeError(
            f"narrow: {count} slices from {first} on do not fit in dim {dim}, of size {size}."
        )
    return _cut(input, dim, (first, first + count), "SliceBackward0")[0]


def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """`narrow`, with memory of its own."""
    return labelled(narrow(input, dim, start, length).clone(), "NarrowCopyBackward0")


@public
def unbind(input: Tensor, dim: int = 0) -> Parts:
    """The slices along `dim`."""
    dim = _dim_to_cut("unbind", input, dim, IndexError)
    keys = [along(dim, i) for i in range(input._array.shape[dim])]
    return tuple([labelled(pick.apply(input, *key), "UnbindBackward0") for key in keys])


@public
def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> Parts:
    """Parts of the given size (the last may be smaller), or of each of the given sizes."""
    if isinstance(split_size_or_sections, (tuple, list)):
        return split_with_sizes(tensor, split_size_or_sections, dim)
    dim, (step,) = _dim_to_cut("split", tensor, dim), integers("split", [split_size_or_sections])
    size = tensor._array.shape[dim]
    if step < min(size, 1):
        raise RuntimeError(f"split: the size of a part must be positive, not {step}.")
    return _cut(tensor, dim, [*range(0, size or 1, step or 1), size], "SplitBackward0")


@public
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> Parts:
    """One part of each of the given sizes."""
    dim, sizes = _dim_to_cut("split", input, dim), integers("split", split_sizes)
    if sum(sizes) != input._array.shape[dim] or min(sizes, default=0) < 0:
        raise RuntimeError(
            f"split: the sizes {sizes} must add up to {input._array.shape[dim]}, the size of dim "
            f"{dim} of shape {input._array.shape}, and none may be negative."
        )
    return _cut(input, dim, itertools.accumulate(sizes, initial=0), "SplitWithSizesBackward0")


@public
def chunk(input: Tensor, chunks: int, dim: int = 0) -> Parts:
    """At most `chunks` parts of one size, except that the last may be smaller."""
    if chunks <= 0:
        raise RuntimeError(f"chunk: the number of chunks must be positive, not {chunks}.")
    size = input._array.shape[_dim_to_cut("chunk", input, dim)]
    return split(input, -(-size // chunks) or [0] * chunks, dim)


@public
def tensor_split(
    input: Tensor, indices_or_sections: int | Sequence[int] | Tensor, dim: int = 0
) -> Parts:
    """Exactly so many parts, as equal as can be; or the parts between the given positions."""
    dim, where = _dim_to_cut("tensor_split", input, dim), indices_or_sections
    size, where = input._array.shape[dim], where.tolist() if isinstance(where, Tensor) else where
    if isinstance(where, (tuple, list)):
        return _cut(input, dim, [0, *integers("tensor_split", where), size], "SliceBackward0")
    (count,) = integers("tensor_split", [where])
    if count <= 0:
        raise RuntimeError(f"tensor_split: the number of parts must be positive, not {count}.")
    step, longer = divmod(size, count)
    return _cut(input, dim, [i * step + min(i, longer) for i in range(count + 1)], "SliceBackward0")


def _split_evenly(name: str, x: Tensor, where: int | Sequence[int], dim: int, least: int) -> Parts:
    shape = x._array.shape
    if len(shape) < least:
        raise RuntimeError(f"{name}: needs at least {least} dims, but the shape is {shape}.")
    if isinstance(where, int) and (where == 0 or shape[dim] % where):
        raise RuntimeError(
            f"{name}: dim {dim} of shape {shape} has no {where} equal parts. Use tensor_split."
        )
    return tensor_split(x, where, dim)


@public
def vsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> Parts:
    """`tensor_split` between rows, where a number of parts must divide them evenly."""
    return _split_evenly("vsplit", input, indices_or_sections, 0, least=2)


@public
def hsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> Parts:
    """Like `vsplit`, between columns."""
    return _split_evenly("hsplit", input, indices_or_sections, int(input.ndim > 1), least=1)


@public
def dsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> Parts:
    """Like `vsplit`, along the third dim."""
    return _split_evenly("dsplit", input, indices_or_sections, 2, least=3)


@op(label="UnfoldBackward0")
def _windows(x: Array, dim: int, size: int, step: int) -> Array:
    every = sliding_window_view(x, size, dim, writeable=True)
    windows = every[along(dim, slice(None, None, step))]
    if step < size and windows.shape[dim] > 1:  # They overlap.
        windows.flags.writeable = False
    return windows


def _in_place(windows: Array, dim: int, step: int) -> tuple[Array, Key]:
    """Windows and a key such that `x[key]` is those windows."""
    index = step * np.arange(windows.shape[dim])[:, None] + np.arange(windows.shape[-1])
    for d in range(windows.ndim - 1, dim + 1, -1):
        windows = windows.swapaxes(d, d - 1)
    return windows, (*[ALL] * dim, index)


@_windows.derivative("x")
def _(grad: Array, dim: int, step: int) -> Patch:
    return Patch(*_in_place(grad, dim, step))


@_windows.write_back
def _(parent: Tensor, changed: Tensor, dim: int, size: int, step: int) -> Tensor:
    values, key = _in_place(changed, dim, step)
    return put(values, parent, *key)


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Windows of `size` elements, one every `step`. A new last dim runs along each window."""
    dim, x = one_dim("unfold", input, dimension), input if input.ndim else input.view(1)
    if not 0 <= size <= x.shape[dim] or step <= 0:
        raise RuntimeError(
            f"unfold: dim {dim} of shape {input._array.shape} has no windows of size {size} at "
            f"steps of {step}. The size must fit in the dim, and the step must be positive."
        )
    windows = _windows.apply(x, dim, size, step)
    return windows if input.ndim else windows[0]
