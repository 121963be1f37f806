"""Arithmetic. All of it broadcasts, and the engine undoes that, so no rule mentions it."""

from .. import kernels
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import as_operand, common, floating, result_type
from ..core.tensor import Tensor
from .arguments import Number, Operand, public
from .compare import only_where
from .creation import tensor
from .elementwise import log
from .rounding import floor_divide, trunc_divide

__all__ = [
    "add",
    "div",
    "divide",
    "mul",
    "multiply",
    "neg",
    "negative",
    "positive",
    "pow",
    "rsub",
    "square",
    "sub",
    "subtract",
    "true_divide",
]


@op(promote=common)
def _add(x: Array, y: Array) -> Array:
    return x + y


@_add.derivative("x")
@_add.derivative("y")
def _(grad: Array) -> Array:
    return grad


@op(promote=common)
def _sub(x: Array, y: Array) -> Array:
    return x - y


@_sub.derivative("x")
def _(grad: Array) -> Array:
    return grad


@_sub.derivative("y")
def _(grad: Array) -> Array:
    return -grad


@op(promote=common)
def _mul(x: Array, y: Array) -> Array:
    return x * y


@_mul.derivative("x")
def _(grad: Array, y: Array) -> Array:
    return grad * y


@_mul.derivative("y")
def _(grad: Array, x: Array) -> Array:
    return grad * x


@op(promote=floating)
def _div(x: Array, y: Array) -> Array:
    return x / y


@_div.derivative("x")
def _(grad: Array, y: Array) -> Array:
    return grad / y


@_div.derivative("y")
def _(grad: Array, x: Array, y: Array) -> Array:
    return -grad * (x / y / y)  # y * y could overflow.


@op(promote=common)
def neg(x: Array) -> Array:
    """`-x`"""
    return -x


@neg.derivative("x")
def _(grad: Array) -> Array:
    return -grad


@op(promote=common, label="PowBackward0")
def power(x: Array, exponent: Number) -> Array:
    return kernels.power(x, exponent)


@power.derivative("x")
def _(grad: Array, x: Array, exponent: Number) -> Array:
    if exponent == 0:  # The general rule would give 0 * inf at x = 0.
        return only_where(grad, False)
    return grad * (exponent * (x if exponent == 2 else power(x, exponent - 1)))


@op(promote=common, label="PowBackward1")
def _pow(x: Array, y: Array) -> Array:
    if x.dtype.kind == "i" and (y < 0).any():  # NumPy refuses. Fractions round to 0.
        return x ** abs(y) * ((y >= 0) | (abs(x) == 1))
    return x**y


# In both rules, adding a mask steers round a 0 * inf at x = 0, where the slope is really 0.


@_pow.derivative("x")
def _(grad: Array, x: Array, y: Array) -> Array:
    return grad * (y * x ** (y - 1 + ((x == 0) & (y == 0))))


@_pow.derivative("y")
def _(grad: Array, x: Array, y: Array, out: Array) -> Array:
    return grad * (out * log(x + ((x == 0) & (y >= 0))))


def add(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    """`input + alpha * other`"""
    return _add.apply(input, other if alpha == 1 else _scaled("add", input, other, alpha))


def sub(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    """`input - alpha * other`"""
    return _sub.apply(input, other if alpha == 1 else _scaled("sub", input, other, alpha))


def _scaled(name: str, input: Operand, other: Operand, alpha: Number) -> Operand:
    operand: Operand = other if isinstance(other, Tensor) else as_operand(name, other)
    if isinstance(operand, Tensor) and operand.dtype is not getattr(input, "dtype", None):
        operand = operand.to(result_type(as_operand(name, input), operand))
    return operand * alpha


def mul(input: Operand, other: Operand) -> Tensor:
    """`input * other`"""
    return _mul.apply(input, other)


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """`input / other`, rounded down if `rounding_mode` is "floor" and towards zero if "trunc"."""
    if rounding_mode is None:
        return _div.apply(input, other)
    if rounding_mode not in ("floor", "trunc"):
        raise RuntimeError(
            f"div: rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}."
        )
    return (floor_divide if rounding_mode == "floor" else trunc_divide).apply(input, other)


def pow(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`"""
    if type(exponent) in (int, float) and isinstance(input, Tensor) and input.is_floating_point():
        return power.apply(input, exponent)
    input, exponent = as_operand("pow", input), as_operand("pow", exponent)
    if not isinstance(input, Tensor):
        base = tensor(input, dtype=result_type(input, exponent))
        return labelled(_pow(base, exponent), "PowBackward2")
    if isinstance(exponent, Tensor):
        return _pow.apply(input, exponent)
    return power.apply(input.to(result_type(input, exponent)), exponent)


@public
def square(input: Tensor) -> Tensor:
    """`input ** 2`"""
    return pow(input, 2)


@public
def rsub(input: Tensor, other: Operand, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`"""
    return labelled(
        sub(other, input, alpha=alpha), f"RsubBackward{not isinstance(other, Tensor):d}"
    )


@public
def positive(input: Tensor) -> Tensor:
    """`+input`, which is the tensor itself."""
    return input


subtract, multiply, divide, true_divide, negative = sub, mul, div, div, neg
