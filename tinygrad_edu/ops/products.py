"""Matrix products."""

import math
from typing import Any

from .. import kernels
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.primitives import broadcast
from ..core.promotion import common, matching
from ..core.tensor import Tensor
from .arguments import public, require_tensors
from .shapes import reshaped

__all__ = ["bmm", "dot", "matmul", "mm", "mv"]


@op(promote=matching, label="MmBackward0")
def _matmul(a: Array, b: Array) -> Array:
    return kernels.product(a, b)


@_matmul.derivative("a")
def _(grad: Array, b: Array) -> Array:
    return _matmul(grad, b.mT)


@_matmul.derivative("b")
def _(grad: Array, a: Array) -> Array:
    return _matmul(a.mT, grad)


@_matmul.on_error
def _(a: Array, b: Array) -> RuntimeError:
    return RuntimeError(
        f"matmul: the batch dims of shapes {a.shape} and {b.shape}, all but the last two, do not "
        "broadcast. Compared from the right, their sizes must be equal or 1."
    )


@op(promote=matching)
def _dot(a: Array, b: Array) -> Array:
    return kernels.product(a[None], b[:, None]).reshape(())


@_dot.derivative("a")
def _(grad: Array, b: Array) -> Array:
    return grad * b


@_dot.derivative("b")
def _(grad: Array, a: Array) -> Array:
    return grad * a


@op(promote=common, label="SumBackward1")
def _sum_rows(x: Array) -> Array:
    return kernels.sum_rows(x)


@_sum_rows.derivative("x")
def _(grad: Array, shape: tuple[int, ...]) -> Array:
    return broadcast(grad, shape)


@op(promote=matching, label="AddmmBackward0")
def _linear(x: Array, weight: Array, bias: Array) -> Array:
    return kernels.affine(x, weight, bias)


@_linear.derivative("x")
def _(grad: Array, weight: Array) -> Array:
    return _matmul(grad, weight)


@_linear.derivative("weight")
def _(grad: Array, x: Array) -> Array:
    return _matmul(grad.T, x)


@_linear.derivative("bias")
def _(grad: Array) -> Array:
    return _sum_rows(grad)


@public
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """`input @ other`. A vector counts as a row on the left and as a column on the right; dims
    before the last two are batch dims, and broadcast."""
    if not isinstance(other, Tensor):
        require_tensors("matmul", other)
    a, b = input._array.shape, other._array.shape
    if not (a and b and a[-1] == b[-2 if len(b) > 1 else 0]):
        raise _matmul_error(a, b)
    if len(a) == len(b) <= 2:
        return (_matmul if len(a) == 2 else _dot).apply(input, other)
    if len(b) <= 2:  # One big product is faster than many small ones.
        columns = other if len(b) == 2 else reshaped(other, (*b, 1))
        result = reshaped(_matmul.apply(_as_rows(input), columns), a[:-1] + b[1:])
    elif len(a) > 1:
        result = _matmul.apply(input, other)
    else:
        result = _matmul.apply(_as_rows(input), other).squeeze(-2)
    return _fresh(result, _MATMUL_LABELS.get((len(a), len(b)), "UnsafeViewBackward0"))


_MATMUL_LABELS = {(2, 1): "MvBackward0", (1, 2): "SqueezeBackward4"}


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`: one row of `weight` and one element of `bias` per output."""
    if not (isinstance(input, Tensor) and isinstance(weight, Tensor)):
        require_tensors("linear", input, weight)
    x, w = input._array, weight._array
    if x.ndim == 2 == w.ndim and isinstance(bias, Tensor) and bias._array.ndim == 1:
        return _linear.apply(input, weight, bias)
    if not (x.ndim and 0 < w.ndim < 3 and x.shape[-1] == w.shape[-1]):
        raise _linear_error(x, w)
    if bias is None:
        return matmul(input, weight.t())
    require_tensors("linear", bias)
    if w.ndim == 2 and bias._array.ndim == 1:
        rows = _linear.apply(_as_rows(input), weight, bias)
        return _fresh(reshaped(rows, (*x.shape[:-1], len(w))), "ViewBackward0")
    return matmul(input, weight.t()) + bias


def _as_rows(x: Tensor) -> Tensor:
    shape = x._array.shape
    return x if len(shape) == 2 else reshaped(x, (math.prod(shape[:-1]), shape[-1]))


def _fresh(result: Tensor, label: str) -> Tensor:
    result._view = None  # It is a view only of a temporary that no one else has.
    return labelled(result, label)


def _matmul_error(a: tuple[int, ...], b: tuple[int, ...]) -> RuntimeError:
    if not (a and b):
        return RuntimeError(f"matmul: cannot multiply shapes {a} and {b}. For a scalar, use *.")
    if len(b) > 1 and a[-1] == b[-1]:
        fix = "Transpose the second: a @ b.mT."
    elif len(a) > 1 and a[-2] == b[-2 if len(b) > 1 else 0]:
        fix = "Transpose the first: a.mT @ b."
    else:
        fix = "Check the order of the two, and the size of the layer before."
    return RuntimeError(
        f"matmul: shapes {a} and {b} cannot be multiplied: the first has {a[-1]} columns and the "
        f"second has {b[-2 if len(b) > 1 else 0]} rows. {fix}"
    )


@_linear.on_error
def _linear_error(x: Any, weight: Any, bias: Any = None) -> RuntimeError:
    if bias is not None and x.shape[-1] == weight.shape[-1]:
        problem = f"the bias has shape {bias.shape}. It needs one element per row of the weight."
    elif not 0 < weight.ndim < 3:
        problem = "must be a matrix."
    else:
        problem = (
            f"takes {weight.shape[-1]} features, but the input has shape {x.shape}. Its last dim "
            "holds the features: set in_features to that size, or reshape the input."
        )
    return RuntimeError(f"linear: the weight, of shape {weight.shape}, {problem}")


def _with_ranks(name: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> Tensor:
    require_tensors(name, a, b)
    x, y = a._array.shape, b._array.shape
    if (len(x), len(y)) != ranks or (len(x) == 3 and x[0] != y[0]):
        raise RuntimeError(
            f"{name}: needs a {ranks[0]}-d and a {ranks[1]}-d tensor, and does not broadcast; got "
            f"shapes {x} and {y}. Use matmul, or the @ operator."
        )
    return matmul(a, b)


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    return _with_ranks("dot", input, tensor, (1, 1))


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """A matrix times a vector."""
    return _with_ranks("mv", input, vec, (2, 1))


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    return _with_ranks("mm", input, mat2, (2, 2))


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long stacks of matrices."""
    return labelled(_with_ranks("bmm", input, mat2, (3, 3)), "BmmBackward0")
