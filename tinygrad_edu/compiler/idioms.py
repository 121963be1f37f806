"""Where a one-liner is slow in NumPy, putting in the routine from `kernels` that it stands for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import kernels
from ..ops.reductions import reduced
from .program import Program, Value

Users = dict[Value, list[Value]]
Call = tuple[Any, ...] | None  # A function and its arguments.

_MANY_ROWS = 32
_MANY_USES = 4


def use_kernels(program: Program) -> None:
    users = program.users()
    for value in program.steps[::-1]:
        finder = _FINDERS.get(value.kind) if value.dtype.kind == "f" else None
        if finder and (call := finder(value, users)):
            value.kind, value.args = "kernel", call


def _is_only_for_this(operand: Value, kind: str, users: Users) -> bool:
    return operand.kind == kind and len(users[operand]) == 1


def _is_zero(x: Value) -> bool:
    return x.kind == "constant" and x.is_filled_with(0) and not np.signbit(x.args[0])


def _affine(value: Value, users: Users) -> Call:
    product, bias = value.args
    if not (_is_only_for_this(product, "matmul", users) and product.ndim == 2):
        return None
    x, weights = product.args
    plain = weights.kind == "transpose" and len(users[weights]) < _MANY_USES
    if plain and x.shape[0] >= _MANY_ROWS and bias.shape == value.shape[1:] == product.shape[1:]:
        return kernels.affine, x, weights.args[0], bias
    return None


def _transposed_once(value: Value, users: Users) -> Call:
    """BLAS is quicker on a copy, which pays if a loop multiplies by it again and again."""
    uses = [x for x in users[value] if x.kind == "matmul" and x.args[1] is value]
    return (transposed, value.args[0]) if value.ndim == 2 and len(uses) >= _MANY_USES else None


def transposed(x: Any) -> Any:
    return x.T.copy()


def _positive_part(value: Value, users: Users) -> Call:
    x, limit = value.args
    return (kernels.positive_part, x) if _is_zero(limit) and x.size >= 64 else None


def _masked(value: Value, users: Users) -> Call:
    mask, x, otherwise = value.args
    if not (_is_zero(otherwise) and x.shape == value.shape != ()):
        return None
    if _is_only_for_this(mask, "not_equal", users) and _is_zero(mask.args[1]):
        gate = mask.args[0]
        rectified = gate.kind == "maximum" and _is_zero(gate.args[1])
        if rectified and (gate.shape, gate.dtype) == (x.shape, x.dtype):
            return kernels.masked_by_positive, x, gate
    return kernels.masked, x, mask


def _sum(value: Value, users: Users) -> Call:
    x, dims, keepdims = value.args
    of_products = _is_only_for_this(x, "multiply", users) and x.args[0].shape == x.args[1].shape
    if of_products and not value.shape:
        return kernels.inner, *x.args
    if x.ndim == 2 and dims == (0,) and not keepdims and x.dtype.char in "fd":
        return kernels.sum_rows, x
    return summed, x, reduced(x.shape, dims, True), value.shape


def summed(x: Any, kept: tuple[int, ...], shape: tuple[int, ...]) -> Any:
    return kernels.sum_to(x, kept).reshape(shape)


_FINDERS: dict[str, Callable[[Value, Users], Call]] = {
    "add": _affine,
    "transpose": _transposed_once,
    "maximum": _positive_part,
    "where": _masked,
    "sum": _sum,
}
