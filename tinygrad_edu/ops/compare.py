"""Comparing and choosing. A comparison is flat almost everywhere, so it has no derivative."""

from typing import Any, overload

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import as_operand, choosing, common
from ..core.tensor import Tensor, wrap
from .arguments import Operand, public, require_tensors
from .creation import filled

__all__ = [
    "allclose",
    "eq",
    "equal",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "less",
    "less_equal",
    "lt",
    "masked_fill",
    "maximum",
    "minimum",
    "ne",
    "not_equal",
    "where",
]

MANY = 4096  # From this many elements on, a trick repays its setting up.


def _exact(name: str, operands: list[Any]) -> list[Any]:
    """Leaves a Python integer as it is, so that uint8 < 300 is not read as uint8 < 44."""
    x, y = common(name, operands)
    return [x, operands[1] if type(operands[1]) is int else y]


@op(promote=_exact)
def eq(input: Array, other: Array) -> Array:
    """Where `input == other`."""
    return input == other


@op(promote=_exact)
def ne(input: Array, other: Array) -> Array:
    """Where `input != other`."""
    return input != other


@op(promote=_exact)
def lt(input: Array, other: Array) -> Array:
    """Where `input < other`."""
    return input < other


@op(promote=_exact)
def le(input: Array, other: Array) -> Array:
    """Where `input <= other`."""
    return input <= other


@op(promote=_exact)
def gt(input: Array, other: Array) -> Array:
    """Where `input > other`."""
    return input > other


@op(promote=_exact)
def ge(input: Array, other: Array) -> Array:
    """Where `input >= other`."""
    return input >= other


not_equal, less, less_equal, greater, greater_equal = ne, lt, le, gt, ge


@op()
def isnan(x: Array) -> Array:
    """Where an element is NaN."""
    return np.isnan(x)


@op()
def isinf(x: Array) -> Array:
    """Where an element is infinite."""
    return np.isinf(x)


@op()
def isfinite(x: Array) -> Array:
    """Where an element is neither NaN nor infinite."""
    return np.isfinite(x)


@op(promote=common)
def _isclose(x: Array, y: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    return np.isclose(x, y, rtol, atol, equal_nan)


@public
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where `|input - other| <= atol + rtol * |other|`."""
    return _isclose(input, other, rtol, atol, equal_nan)


@public
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@public
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    require_tensors("equal", other)
    return input._array.shape == other._array.shape and bool(eq.apply(input, other).all())


@op(label="WhereBackward0")
def only_where(x: Array, mask: Any) -> Array:
    """`x` where the mask holds, and zero elsewhere, even if `x` is infinite or NaN there."""
    return kernels.masked(x, mask)


@only_where.derivative("x")
def _(grad: Array, mask: Any) -> Array:
    return only_where(grad, mask)


def _either(condition: Array, x: Array, y: Array) -> Array:
    """`np.where(condition, x, y)`, without the branch that it takes for each element."""
    if getattr(condition, "size", 1) < MANY:
        return np.where(condition, x, y)
    dtype = np.result_type(x, y)
    first, second = (np.asarray(z, dtype).view(f"u{dtype.itemsize}") for z in (x, y))
    bits = (first ^ second) * condition
    bits ^= second
    return bits.view(dtype)


@op(promote=choosing, label="WhereBackward0")
def choose(x: Array, y: Array, condition: Any) -> Array:
    return _either(condition, x, y)


@choose.derivative("x")
def _(grad: Array, condition: Any) -> Array:
    return only_where(grad, condition)


@choose.derivative("y")
def _(grad: Array, condition: Any) -> Array:
    return only_where(grad, ~condition)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
@public
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """`input` where the condition holds, and `other` elsewhere. Alone: its indices."""
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    _require_mask("where", condition)
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        input, other = as_operand("where", input), as_operand("where", other)
    return choose.apply(input, other, condition)


@public
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """A copy that holds `value` wherever the mask does."""
    _require_mask("masked_fill", mask)
    if isinstance(value, Tensor):
        return labelled(choose.apply(value.to(input.dtype), input, mask), "MaskedFillBackward1")
    number = value if type(value) in (int, float) else as_operand("masked_fill", value)
    filler = wrap(filled((), number, input._array.dtype))
    return labelled(choose.apply(filler, input, mask), "MaskedFillBackward0")


def _require_mask(name: str, mask: Tensor) -> None:
    if not isinstance(mask, Tensor) or mask._array.dtype.kind != "b":
        require_tensors(name, mask)
        raise RuntimeError(
            f"{name}: the condition must be a bool tensor, but it is {mask.dtype}. "
            "Write a comparison, such as mask != 0."
        )


@op(promote=common)
def maximum(input: Array, other: Array) -> Array:
    """The larger of two tensors, element by element."""
    return np.maximum(input, other)


@maximum.derivative("input")
def _(grad: Array, input: Array, other: Array) -> Array:
    return _share(grad, lost=input < other, tied=input == other)


@maximum.derivative("other")
def _(grad: Array, input: Array, other: Array) -> Array:
    return _share(grad, lost=other < input, tied=input == other)


@op(promote=common)
def minimum(input: Array, other: Array) -> Array:
    """The smaller of two tensors, element by element."""
    return np.minimum(input, other)


@minimum.derivative("input")
def _(grad: Array, input: Array, other: Array) -> Array:
    return _share(grad, lost=input > other, tied=input == other)


@minimum.derivative("other")
def _(grad: Array, input: Array, other: Array) -> Array:
    return _share(grad, lost=other > input, tied=input == other)


def _share(grad: Array, lost: Array, tied: Array) -> Array:
    """The winner takes the gradient, and a tie splits it."""
    return only_where(choose(grad / 2, grad, tied), ~lost)
