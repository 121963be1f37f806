"""Writing to the elements that an index tensor or a mask names.

Each function here works in place, at the cost of only what it writes. `copying` makes the version
that works on a copy.
"""

from collections.abc import Sequence

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.tensor import Tensor
from ..watching import numbers_of
from .arguments import Operand, one_dim, public, require_tensors
from .broadcasting import expand
from .gathering import (
    against_mask,
    check_covers,
    check_range,
    index_vector,
    require_index,
    with_a_dim,
)
from .grouping import reduce_into
from .in_place import copying, one_value, overwrite, write
from .indexing import ALL, Key, along, key_along, setitem
from .shapes import clone, reshape

__all__ = [
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_put_",
    "index_reduce",
    "masked_scatter",
    "put",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "select_scatter",
    "slice_scatter",
]


@op()
def _checked(index: Array, name: str, low: int, size: int) -> Array:
    """A copy of an index that is known to be in range."""
    check_range(name, index, low, size)
    return index.copy()


def _require_source(name: str, input: Tensor, source: Tensor) -> None:
    require_tensors(name, source)
    if source._array.dtype != input._array.dtype:
        raise RuntimeError(
            f"{name}: cannot write {source.dtype} values into a {input.dtype} tensor. Convert "
            f"them with .to({input.dtype})."
        )


def _elements(name: str, x: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, Key]:
    """The values that a scatter writes, and where."""
    dim, index = one_dim(name, x, dim), with_a_dim(require_index(name, index))
    _require_source(name, x, src)
    x, src = with_a_dim(x), with_a_dim(src)
    if not index._array.size:  # Nothing is written, so any shape will do.
        return reshape(src, -1)[:0], (index.view(0),) * x.ndim
    check_covers(name, "input", x, index, dim)
    if src._array.shape != index._array.shape:
        check_covers(name, "source", src, index, None)
        src = src[tuple(map(slice, index.shape))]
    return src, key_along(dim, _checked.apply(index, name, 0, x._array.shape[dim]))


def _slices(name: str, x: Tensor, dim: int, index: Tensor, source: Tensor) -> tuple[Tensor, Key]:
    """Like `_elements`, for the ops that write whole slices."""
    dim, index = one_dim(name, x, dim), index_vector(name, index)
    _require_source(name, x, source)
    shape, source = with_a_dim(x)._array.shape, with_a_dim(source)
    expected = (*shape[:dim], len(index), *shape[dim + 1 :])
    if source._array.shape != expected:
        raise RuntimeError(
            f"{name}: for {len(index)} positions in dim {dim} of shape {shape}, the source must "
            f"have shape {expected}, but it has {source._array.shape}."
        )
    return source, (*[ALL] * dim, _checked.apply(index, name, 0, shape[dim]))


@public
def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Operand | None = None,
    reduce: str | None = None,
) -> Tensor:
    """`input[i, index[i, j]] = src[i, j]` if `dim` is 1, and so on. `src` may be one number."""
    label = "ScatterBackward0"
    if not isinstance(src, Tensor):
        src = one_value("scatter", input, value if src is None else src)
        src, label = expand(src, require_index("scatter", index).shape), "ScatterBackward1"
    values, key = _elements("scatter", input, dim, index, src)
    if reduce is None:
        return write("scatter_", input, values, key, label)
    if reduce not in ("add", "multiply"):
        raise RuntimeError(f"scatter: reduce is 'add' or 'multiply', not {reduce!r}.")
    return reduce_into("scatter_", input, values, key, "sum" if reduce == "add" else "prod", True)


@public
def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Like `scatter_`, but adds. A position that is named twice gets both values."""
    values, key = _elements("scatter_add", input, dim, index, src)
    return write("scatter_add_", input, values, key, "ScatterAddBackward0", accumulate=True)


@public
def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    """Add each slice of `source`, times `alpha`, to the slice along `dim` that `index` names."""
    values, key = _slices("index_add", input, dim, index, source)
    values = values if alpha == 1 else values * one_value("index_add", input, alpha)
    return write("index_add_", input, values, key, "IndexAddBackward0", accumulate=True)


@public
def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Copy each slice of `source` to the slice along `dim` that `index` names."""
    values, key = _slices("index_copy", input, dim, index, source)
    return write("index_copy_", input, values, key, "IndexCopyBackward0")


@public
def index_fill_(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """Set the slices along `dim` that `index` names to `value`."""
    dim, index = one_dim("index_fill", input, dim), index_vector("index_fill", index)
    size = with_a_dim(input).shape[dim]
    key = (*[ALL] * dim, _checked(index, "index_fill", -size, size))
    label = f"IndexFillBackward{int(isinstance(value, Tensor))}"
    return write("index_fill_", input, one_value("index_fill", input, value), key, label)


@public
def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`input[indices] = values`, or with `accumulate` a `+=` in which repeated indices add up."""
    _require_source("index_put", input, values)
    require_tensors("index_put", *indices)
    key = tuple([k if k.ndim else k.view(1) for k in indices])
    before = input._node
    setitem(input, key, values, accumulate)
    return input if input._node is before else labelled(input, "IndexPutBackward0")


@public
def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """The opposite of `take`: write at positions that count as if `input` were flat."""
    flat = clone(reshape(input, -1))
    index_put_(flat, [reshape(require_index("put", index), -1)], reshape(source, -1), accumulate)
    return overwrite("put_", input, flat.view(input.shape), "PutBackward0")


@public
def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Write the elements of `source`, in order, to where the mask is true."""
    _require_source("masked_scatter", input, source)
    mask = with_a_dim(expand(against_mask("masked_scatter", input, mask)[1], input.shape))
    count = np.count_nonzero(numbers_of(mask))
    if source.numel() < count:
        raise RuntimeError(
            f"masked_scatter: the mask asks for {count} values, but the source has only "
            f"{source.numel()}."
        )
    values = reshape(source, -1)[:count]
    return write("masked_scatter_", input, values, (mask,), "MaskedScatterBackward0")


@public
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`masked_scatter_`, on a copy that is broadcast against the mask."""
    return masked_scatter_(clone(against_mask("masked_scatter", input, mask)[0]), mask, source)


def _with_part(name: str, x: Tensor, key: Key, src: Tensor, label: str) -> Tensor:
    result = clone(x)
    if result[key].shape != src.shape:
        raise RuntimeError(
            f"{name}: src has shape {src._array.shape}, but the part that it replaces has "
            f"{result[key]._array.shape}."
        )
    return write(name, result, src, key, label)


@public
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in place of `select(dim, index)`."""
    key = along(one_dim("select_scatter", input, dim), index)
    return _with_part("select_scatter", input, key, src, "SelectScatterBackward0")


@public
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy with `src` in place of `start:end:step` along `dim`."""
    key = along(one_dim("slice_scatter", input, dim), slice(start, end, step))
    return _with_part("slice_scatter", input, key, src, "SliceScatterBackward0")


@public
def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Like `scatter_`, but values that meet are reduced: by sum, mean, prod, amax or amin."""
    values, key = _elements("scatter_reduce", input, dim, index, src)
    return reduce_into("scatter_reduce_", input, values, key, reduce, include_self)


@public
def index_reduce_(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """Like `index_copy_`, but slices that meet are reduced, as in `scatter_reduce_`."""
    values, key = _slices("index_reduce", input, dim, index, source)
    return reduce_into("index_reduce_", input, values, key, reduce, include_self)


scatter = copying(scatter_)
scatter_add = copying(scatter_add_)
scatter_reduce = copying(scatter_reduce_)
index_add = copying(index_add_)
index_copy = copying(index_copy_)
index_fill = copying(index_fill_)
index_put = copying(index_put_)
index_reduce = copying(index_reduce_)
put = copying(put_)
