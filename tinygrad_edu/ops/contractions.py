"""The other products of vectors and matrices, all made of `*` and `matmul`."""

from ..core.op import labelled
from ..core.tensor import Tensor
from .arguments import Number, one_dim, public, require_tensors
from .einstein import tensordot
from .joining import stack
from .products import bmm, dot, mm, mv

__all__ = [
    "addbmm",
    "addmm",
    "addmv",
    "addr",
    "baddbmm",
    "cross",
    "ger",
    "inner",
    "kron",
    "outer",
    "trace",
    "vdot",
]


@public
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of all products `input[i] * vec2[j]`."""
    require_tensors("outer", vec2)
    if (input.ndim, vec2.ndim) != (1, 1):
        raise RuntimeError(
            f"outer: needs two vectors, but got shapes {input._array.shape} and "
            f"{vec2._array.shape}. For batches, write a[..., None] * b[..., None, :]."
        )
    return input.unsqueeze(1) * vec2


ger = outer


@public
def inner(input: Tensor, other: Tensor) -> Tensor:
    """The dot product of each row of `input` with each row of `other`."""
    require_tensors("inner", other)
    if not (input.ndim and other.ndim):
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(
            f"inner: shapes {input._array.shape} and {other._array.shape} must end in one size."
        )
    return tensordot(input, other, ([-1], [-1]))


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """For real numbers, the same as `dot`."""
    return dot(input, other)


@public
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a copy of `other` for each element of `input`, scaled by it."""
    require_tensors("kron", other)
    a, b = ((1,) * (max(input.ndim, other.ndim) - x.ndim) + x._array.shape for x in (input, other))
    blocks = input.reshape([n for size in a for n in (size, 1)])
    blocks = blocks * other.reshape([n for size in b for n in (1, size)])
    return labelled(
        blocks.reshape([m * n for m, n in zip(a, b, strict=True)]), "UnsafeViewBackward0"
    )


@public
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of vectors that lie along `dim`, or along the first dim of size 3."""
    require_tensors("cross", other)
    a, b = input._array.shape, other._array.shape
    dim = one_dim("cross", input, (a.index(3) if 3 in a else -1) if dim is None else dim)
    if not (len(a) == len(b) > 0 and a[dim] == 3 == b[dim]):
        raise RuntimeError(
            f"cross: shapes {a} and {b} need equally many dims, and size 3 in dim {dim}."
        )
    u, v = input.unbind(dim), other.unbind(dim)
    parts = [u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2] for i in range(3)]
    return labelled(stack(parts, dim), "LinalgCrossBackward0")


@public
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise RuntimeError(
            f"trace: needs a matrix, but the shape is {input._array.shape}. For a batch, use "
            "x.diagonal(dim1=-2, dim2=-1).sum(-1)."
        )
    return labelled(input.diagonal().sum(), "TraceBackward0")


def _added(name: str, x: Tensor, product: Tensor, beta: Number, alpha: Number) -> Tensor:
    require_tensors(name, x)
    sizes = zip(x.shape[::-1], product.shape[::-1], strict=False)
    if x.ndim > product.ndim or any(have not in (1, want) for have, want in sizes):
        raise RuntimeError(
            f"{name}: the tensor to add has shape {x._array.shape}, which does not broadcast to "
            f"the product's shape {product._array.shape}."
        )
    if not product.is_floating_point():
        beta, alpha = product.new_tensor([beta, alpha]).tolist()
    if beta == 0:  # Then x is ignored, even if it holds NaN.
        x = x.masked_fill(x.new_ones(()).bool(), 0)
    elif beta != 1:
        x = x * beta
    return labelled(x + (product if alpha == 1 else product * alpha), f"{name.title()}Backward0")


def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * mm(mat1, mat2)`"""
    return _added("addmm", input, mm(mat1, mat2), beta, alpha)


def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * mv(mat, vec)`"""
    return _added("addmv", input, mv(mat, vec), beta, alpha)


def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`"""
    return _added("addr", input, outer(vec1, vec2), beta, alpha)


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2)`"""
    return _added("baddbmm", input, bmm(batch1, batch2), beta, alpha)


def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`"""
    return _added("addbmm", input, bmm(batch1, batch2).sum(0, dtype=batch1.dtype), beta, alpha)
