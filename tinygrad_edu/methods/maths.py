"""The operators, and the methods that compute."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..core.op import Op, labelled
from ..core.tensor import Tensor
from ..ops import arithmetic
from ..ops.arguments import Operand
from ..ops.in_place import in_place

_OPERANDS = (Tensor, float, int, np.ndarray, np.generic)

Operator = Callable[[Tensor, Any], Tensor]


def _operator(op: Op) -> Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        return op.apply(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _reflected(op: Op, label: str | None = None) -> Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        result = op.apply(other, self)
        return result if label is None else labelled(result, label)

    return method


def _operand(other: Any) -> Any:
    return ops.from_numpy(other) if isinstance(other, np.ndarray) else other


class Maths:
    # Operators

    __add__ = _operator(arithmetic._add)
    __sub__ = _operator(arithmetic._sub)
    __mul__ = _operator(arithmetic._mul)
    __truediv__ = _operator(arithmetic._div)
    __and__ = _operator(ops.bitwise_and)
    __or__ = _operator(ops.bitwise_or)
    __xor__ = _operator(ops.bitwise_xor)
    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__
    __rsub__ = _reflected(arithmetic._sub, "RsubBackward1")
    __rtruediv__ = _reflected(arithmetic._div, "MulBackward0")
    __eq__ = _operator(ops.eq)  # type: ignore[assignment]
    __ne__ = _operator(ops.ne)  # type: ignore[assignment]
    __hash__ = object.__hash__  # By identity, although == compares elements.
    __lt__ = _operator(ops.lt)
    __le__ = _operator(ops.le)
    __gt__ = _operator(ops.gt)
    __ge__ = _operator(ops.ge)
    __pow__ = ops.pow
    __neg__ = ops.neg
    __abs__ = ops.abs
    __invert__ = ops.bitwise_not

    def __pos__(self: Any) -> Tensor:
        return self  # type: ignore[no-any-return]

    def __rpow__(self: Any, base: Operand) -> Tensor:
        return ops.pow(base, self)

    def __matmul__(self: Any, other: Tensor) -> Tensor:
        return ops.matmul(self, _operand(other))

    def __rmatmul__(self: Any, other: Tensor) -> Tensor:
        return ops.matmul(_operand(other), self)

    def where(self: Any, condition: Tensor, other: Operand) -> Tensor:
        return ops.where(condition, self, other)

    # Ops

    abs = ops.abs
    add = ops.add
    all = ops.all
    allclose = ops.allclose
    amax = ops.amax
    amin = ops.amin
    any = ops.any
    argmax = ops.argmax
    argmin = ops.argmin
    bitwise_and = ops.bitwise_and
    bitwise_not = ops.bitwise_not
    bitwise_or = ops.bitwise_or
    bitwise_xor = ops.bitwise_xor
    bmm = ops.bmm
    clamp = clip = ops.clamp
    cos = ops.cos
    div = ops.div
    dot = ops.dot
    eq = ops.eq
    equal = ops.equal
    exp = ops.exp
    ge = ops.ge
    gt = ops.gt
    isclose = ops.isclose
    isfinite = ops.isfinite
    isinf = ops.isinf
    isnan = ops.isnan
    le = ops.le
    log = ops.log
    lt = ops.lt
    masked_fill = ops.masked_fill
    matmul = ops.matmul
    max = ops.max
    maximum = ops.maximum
    mean = ops.mean
    min = ops.min
    minimum = ops.minimum
    mm = ops.mm
    mul = ops.mul
    mv = ops.mv
    ne = ops.ne
    neg = ops.neg
    pow = ops.pow
    relu = ops.relu
    sigmoid = ops.sigmoid
    sign = ops.sign
    sin = ops.sin
    sqrt = ops.sqrt
    square = ops.square
    sub = ops.sub
    sum = ops.sum
    tanh = ops.tanh

    # In place

    abs_ = in_place(ops.abs)
    add_ = __iadd__ = in_place(ops.add)
    bitwise_and_ = __iand__ = in_place(ops.bitwise_and)
    bitwise_or_ = __ior__ = in_place(ops.bitwise_or)
    bitwise_xor_ = __ixor__ = in_place(ops.bitwise_xor)
    clamp_ = clip_ = in_place(ops.clamp)
    cos_ = in_place(ops.cos)
    div_ = __itruediv__ = in_place(ops.div)
    exp_ = in_place(ops.exp)
    log_ = in_place(ops.log)
    masked_fill_ = in_place(ops.masked_fill)
    mul_ = __imul__ = in_place(ops.mul)
    neg_ = in_place(ops.neg)
    pow_ = __ipow__ = in_place(ops.pow)
    relu_ = in_place(ops.relu)
    sigmoid_ = in_place(ops.sigmoid)
    sin_ = in_place(ops.sin)
    sqrt_ = in_place(ops.sqrt)
    square_ = in_place(ops.square)
    sub_ = __isub__ = in_place(ops.sub)
    tanh_ = in_place(ops.tanh)
