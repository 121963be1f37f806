"""The diagonals and triangles of matrices."""

import functools
from typing import Unpack

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.graph import Array, Patch
from ..core.op import labelled, op
from ..core.primitives import put
from ..core.promotion import promote_types
from ..core.tensor import Tensor
from .arguments import one_dim, public, require_tensors
from .creation import Options, chosen_dtype, chosen_shape, finish, zeros
from .in_place import fill_
from .indexing import ALL, Key
from .shapes import Shape, clone, movedim, ravel, reshape

__all__ = [
    "block_diag",
    "diag",
    "diag_embed",
    "diagflat",
    "diagonal",
    "diagonal_scatter",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
]


def _triangle_mask(rows: int, columns: int, diagonal: int, upper: bool) -> Array:
    # Each row is the one above, moved along by one place: all are windows on one line.
    steps = np.arange(-rows, columns)
    line = steps >= diagonal if upper else steps <= diagonal
    return np.ndarray((rows, columns), bool, line, rows, (-1, 1))


@op(label="TrilBackward0")
def _triangle(x: Array, diagonal: int, upper: bool) -> Array:
    mask = _triangle_mask(x.shape[-2], x.shape[-1], diagonal, upper)
    return np.asarray(kernels.masked(x, mask), order="C")


@_triangle.derivative("x")
def _(grad: Array, diagonal: int, upper: bool) -> Array:
    return _triangle(grad, diagonal, upper)


def _matrices(name: str, x: Tensor) -> Tensor:
    if x._array.ndim < 2:
        raise RuntimeError(f"{name}: needs a matrix, but the shape is {x._array.shape}.")
    return x


@public
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros above the given diagonal. 0 is the main one, and 1 the next above."""
    return _triangle.apply(_matrices("tril", input), int(diagonal), False)


@public
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros below the given diagonal."""
    return labelled(_triangle.apply(_matrices("triu", input), int(diagonal), True), "TriuBackward0")


def _indices(name: str, size: Shape, offset: int, upper: bool, options: Options) -> Tensor:
    rows, columns = chosen_shape(name, size)
    found = _triangle_mask(rows, columns, offset, upper).nonzero()
    return finish(np.array(found, chosen_dtype(name, options, dtypes.int64)), options)


def tril_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """The rows and the columns of the elements that `tril` keeps."""
    return _indices("tril_indices", (row, col), offset, False, options)


def triu_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """The rows and the columns of the elements that `triu` keeps."""
    return _indices("triu_indices", (row, col), offset, True, options)


@op()
def _diagonal(x: Array, offset: int) -> Array:
    part = x.diagonal(offset, -2, -1)
    part.flags.writeable = x.flags.writeable  # NumPy makes this view read-only.
    return part


def _diagonal_key(shape: Shape, offset: int) -> Key:
    """Where diagonals of this shape lie in their matrices."""
    steps = np.arange(shape[-1])
    return *[ALL] * (len(shape) - 1), steps + max(-offset, 0), steps + max(offset, 0)


@_diagonal.derivative("x")
def _(grad: Array, offset: int) -> Patch:
    return Patch(grad, _diagonal_key(grad.shape, offset))


@_diagonal.write_back
def _(parent: Tensor, changed: Tensor, offset: int) -> Tensor:
    return put(changed, parent, *_diagonal_key(changed.shape, offset))


@public
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the diagonals of the matrices in `dim1` and `dim2`, as the last dim."""
    dims = one_dim("diagonal", input, dim1), one_dim("diagonal", input, dim2)
    if dims[0] == dims[1]:
        raise RuntimeError(f"diagonal: dim1 and dim2 must differ, but both are dim {dims[0]}.")
    in_place = dims == (input.ndim - 2, input.ndim - 1)
    return _diagonal.apply(input if in_place else movedim(input, dims, (-2, -1)), int(offset))


@public
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy with `src` on the given diagonal."""
    result = clone(input)
    place = diagonal(result, offset, dim1, dim2)
    if place.shape != src.shape:
        raise RuntimeError(
            f"diagonal_scatter: src has shape {src._array.shape}, but the diagonal has "
            f"{place._array.shape}."
        )
    place.copy_(src)
    return labelled(result, "DiagonalScatterBackward0")


@public
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices of zeros, each with a vector from the last dim on its diagonal."""
    length = input.size(-1)
    blank = zeros(*input.shape[:-1], *[length + abs(offset)] * 2, dtype=input.dtype)
    result = put(input, blank, *_diagonal_key(input.shape, offset))
    if (dim1, dim2) != (-2, -1):
        result = movedim(result, (-2, -1), (dim1, dim2)).contiguous()
    return labelled(result, "DiagEmbedBackward0")


@public
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """From a vector, a matrix with that diagonal; from a matrix, a copy of its diagonal."""
    if input.ndim == 1:
        return diag_embed(input, diagonal)
    if input.ndim != 2:
        raise RuntimeError(
            f"diag: needs a vector or a matrix, but the shape is {input._array.shape}. "
            "For a batch, use diag_embed or diagonal."
        )
    return labelled(clone(_diagonal(input, diagonal)), "DiagonalBackward0_copy")


@public
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A matrix with all the elements on its diagonal."""
    return diag_embed(ravel(input), offset)


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with the given ones corner to corner along its diagonal."""
    require_tensors("block_diag", *tensors)
    if any(x.ndim > 2 for x in tensors):
        raise RuntimeError("block_diag: a block may have at most two dims.")
    if not tensors:
        return zeros(1, 0)
    blocks = [x if x.ndim == 2 else reshape(x, 1, x.numel()) for x in tensors]
    dtype = functools.reduce(promote_types, [x.dtype for x in blocks])
    result = zeros([sum(x.shape[d] for x in blocks) for d in (0, 1)], dtype=dtype)
    top = left = 0
    for x in blocks:
        result[top : top + x.shape[0], left : left + x.shape[1]] = x
        top, left = top + x.shape[0], left + x.shape[1]
    return labelled(result, "BlockDiagBackward0")


def fill_diagonal_(input: Tensor, fill_value: float, wrap: bool = False) -> Tensor:
    """Set the main diagonal. With `wrap`, it starts again further down a tall matrix."""
    shape = _matrices("fill_diagonal_", input)._array.shape
    if len(shape) > 2 and len(set(shape)) > 1:
        raise RuntimeError(f"fill_diagonal_: shape {shape} must be a matrix or have equal sizes.")
    for top in range(0, shape[0] if wrap else 1, shape[1] + 1):
        part = input[top:]
        while part.ndim > 1:
            part = diagonal(part)
        fill_(part, fill_value)
    return input
