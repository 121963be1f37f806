"""Reading the elements that an index tensor or a mask names. `scattering` writes them."""

import math
from typing import Any

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.errors import broadcast_error
from ..core.graph import Array, Patch
from ..core.op import labelled, op
from ..core.tensor import Tensor
from .arguments import Sizes, integers, one_dim, public, require_tensors
from .broadcasting import expand
from .indexing import ALL, key_along
from .shapes import reshape
from .splitting import unbind

__all__ = [
    "argwhere",
    "gather",
    "index_select",
    "masked_select",
    "nonzero",
    "take",
    "take_along_dim",
    "unravel_index",
]


class BadIndexError(IndexError, RuntimeError):
    """PyTorch raises one type or the other, depending on the op and the dim. This is both."""


def check_range(name: str, index: Array, low: int, size: int) -> None:
    """For an op's forward: raise unless `low <= index < size`."""
    if index.size:
        least, most = kernels.bounds(index)
        if least < low or most >= size:
            raise BadIndexError(
                f"{name}: index {least if least < low else most} is out of bounds for a dim of "
                f"size {size}. Indices must be from {low} to {size - 1}."
            )


def require_index(name: str, index: Tensor) -> Tensor:
    """`index`, which must hold whole numbers unless it is empty."""
    require_tensors(name, index)
    if index._array.dtype.kind == "i" and index._array.itemsize >= 4:
        return index
    if index._array.size:
        raise BadIndexError(
            f"{name}: the index must be int64, but it is {index.dtype}. Convert it with .long()."
        )
    return index.long()


def index_vector(name: str, index: Tensor) -> Tensor:
    """An index of at most one dim, as a vector."""
    if require_index(name, index)._array.ndim > 1:
        raise BadIndexError(
            f"{name}: the index must be a vector, but it has shape {index._array.shape}. "
            "Flatten it, or index with x[index]."
        )
    return with_a_dim(require_index(name, index))


def with_a_dim(x: Tensor) -> Tensor:
    """These ops treat a 0-d tensor as a vector of one element."""
    return x if x._array.ndim else x.view(1)


def check_covers(name: str, what: str, x: Tensor, index: Tensor, dim: int | None) -> None:
    """Raise unless `x` has an element for each one of `index`, in every dim but `dim`."""
    have, need = x._array.shape, index._array.shape
    if len(have) != len(need) or [d for d, n in enumerate(need) if n > have[d] and d != dim]:
        raise RuntimeError(
            f"{name}: the index has shape {need} and the {what} {have}. The index needs as many "
            f"dims, and may not be larger{'' if dim is None else f' except in dim {dim}'}. "
            "Add a missing dim with unsqueeze."
        )


@op()
def _gather(x: Array, index: Array, dim: int) -> Array:
    check_range("gather", index, 0, x.shape[dim])
    return np.asarray(x[key_along(dim, index)], order="C")


@_gather.derivative("x")
def _(grad: Array, index: Array, dim: int) -> Patch:
    return Patch(grad, key_along(dim, index))


@op()
def _index_select(x: Array, index: Array, dim: int) -> Array:
    check_range("index_select", index, 0, x.shape[dim])
    if x.flags.c_contiguous:  # Otherwise `take` would first copy all of x.
        return x.take(index, dim)
    return np.asarray(x[(*[ALL] * dim, index)], order="C")


@_index_select.derivative("x")
def _(grad: Array, index: Array, dim: int) -> Patch:
    return Patch(grad, (*[ALL] * dim, index))


@public
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """`out[i, j] = input[i, index[i, j]]` if `dim` is 1, and likewise for any other dim."""
    if sparse_grad:
        raise NotImplementedError("gather: there are no sparse tensors. Leave out sparse_grad.")
    dim, index = one_dim("gather", input, dim), require_index("gather", index)
    if not index._array.size:  # Nothing is read, so any shape will do.
        return _gather(reshape(input, -1), index.view(0), 0).view(index.shape)
    x, positions = with_a_dim(input), with_a_dim(index)
    check_covers("gather", "input", x, positions, dim)
    result = _gather.apply(x, positions, dim)
    return result if index._array.ndim else labelled(result.view(()), "GatherBackward0")


@public
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` at the positions in `index`."""
    dim, index = one_dim("index_select", input, dim), index_vector("index_select", index)
    result = _index_select.apply(with_a_dim(input), index, dim)
    return result if input._array.ndim else labelled(result.view(()), "IndexSelectBackward0")


@public
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at the positions in `index`, counting as if `input` were flat."""
    picked = reshape(input, -1)[with_a_dim(require_index("take", index))]
    return labelled(picked.view(index.shape), "TakeBackward0")


@public
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, where the other dims broadcast. It applies what `argsort` or `argmax` found."""
    indices = require_index("take_along_dim", indices)
    if dim is None:
        return gather(reshape(input, -1), 0, reshape(indices, -1))
    dim = one_dim("take_along_dim", input, dim)
    if input.ndim != indices.ndim:
        check_covers("take_along_dim", "input", input, indices, dim)
    if not input.ndim:
        return gather(input, 0, indices)
    pairs = enumerate(zip(input.shape, indices.shape, strict=True))
    size = [-1 if d == dim else b if a == 1 else a for d, (a, b) in pairs]
    picked = expand(input, size)[key_along(dim, expand(indices, size))]
    return labelled(picked, "GatherBackward0")


def against_mask(name: str, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """`x` and a bool mask, broadcast to one shape."""
    require_tensors(name, mask)
    if mask.dtype is not dtypes.bool_:
        raise RuntimeError(
            f"{name}: the mask must be bool, but it is {mask.dtype}. Write mask != 0."
        )
    if x._array.shape == mask._array.shape:
        return x, mask
    if error := broadcast_error(name, x._array, mask._array):
        raise error
    size = np.broadcast_shapes(x.shape, mask.shape)
    return expand(x, size), expand(mask, size)


@public
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements at which the mask is true."""
    x, mask = against_mask("masked_select", input, mask)
    return labelled(x[mask], "MaskedSelectBackward0")


@op()
def _nonzero(x: Array) -> Array:
    if x.ndim and x.size < 256:
        return np.array(x.nonzero(), np.int64).T.copy()
    # `np.argwhere` is many times slower than finding flat positions and dividing them up.
    (flat,) = (x if x.dtype == bool else x != 0).ravel().nonzero()
    found = np.empty((len(flat), x.ndim), np.int64)
    for d in range(x.ndim - 1, 0, -1):
        rest = flat // (x.shape[d] or 1)
        found[:, d], flat = flat - rest * x.shape[d], rest
    found[:, :1] = flat[:, None]
    return found


@public
def argwhere(input: Tensor) -> Tensor:
    """The positions of the elements that are not zero, one to a row."""
    return _nonzero.apply(input)


@public
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """`argwhere`, or with `as_tuple` one vector for each dim, ready for `input[...]`."""
    return unbind(argwhere(with_a_dim(input)), 1) if as_tuple else argwhere(input)


@public
def unravel_index(indices: Tensor, shape: Sizes) -> tuple[Tensor, ...]:
    """For positions in a flattened tensor of this shape, the positions along each dim."""
    sizes, flat = integers("unravel_index", [shape]), require_index("unravel_index", indices).long()
    return tuple(flat // math.prod(sizes[d + 1 :]) % size for d, size in enumerate(sizes))
